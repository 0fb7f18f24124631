"""Word vectors: the kernels against NumPy, one step against its loss, and the source in a model."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, special

import streamhier
from streamhier.config import resolve_settings
from streamhier.encoder.vectors import in_8_bits
from streamhier.evidence import word_vectors
from streamhier.evidence.learned_vectors import heaviest_of
from streamhier.evidence.word_table import STEEPNESS, WordTable, product, vectors_for
from streamhier.kernels.evidence.word_vectors import add_stored_sums
from streamhier.memory import Limit
from streamhier.prediction.choice import Selection
from streamhier.sparse import Lists, Rows
from streamhier.store.corpus import Corpus
from streamhier.store.group import GroupReader
from streamhier.training.budget import TrainingBudget

RANDOM = np.random.default_rng(0)


def rows_of(dense):
    matrix = sparse.csr_array(dense.astype(np.float32))
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


def test_the_kernels_match_numpy():
    left, right = RANDOM.normal(size=(8, 21)).astype("f4"), RANDOM.normal(size=(32, 21)).astype("f4").T
    assert np.allclose(product(left, right), left @ right, atol=1e-5)
    dense, (table, steps) = left.clip(0), in_8_bits(right[:15])
    add_stored_sums(rows_of(dense), table, steps, sums := np.zeros((8, 32), "f4"))
    assert np.allclose(sums, dense[:, :15] @ (table * steps[:, None]), atol=1e-4)
    offsets, features, values = heaviest_of(rows_of(dense), np.arange(21) < 15, 3)
    assert [sorted(one) for one in np.split(features, offsets[1:-1])] == np.sort(
        np.argsort(-dense[:, :15])[:, :3]
    ).tolist()
    assert np.allclose(values[:3], dense[0, features[:3]] / np.linalg.norm(dense[0]))


def test_a_step_goes_down_the_gradient_of_the_softmax_loss():
    documents, labels, truth = RANDOM.random((3, 9)).round(), RANDOM.random((5, 9)) + np.eye(5, 9), [[0], [1, 4], [1]]
    table = WordTable(vectors_for(9, 16), np.full(9, 1e8, np.float32))  # so that AdaGrad scales every step alike
    table.vectors[:] = before = RANDOM.normal(size=(9, 16)).astype(np.float32)

    def loss(vectors):
        texts, named = (
            sums / np.linalg.norm(sums, axis=1, keepdims=True) for sums in (documents @ vectors, labels @ vectors)
        )
        return sum(
            -special.log_softmax(np.append(logits[one], np.delete(logits, true)))[0] / len(true) ** 0.5
            for logits, true in zip(STEEPNESS * texts @ named.T, truth, strict=True)
            for one in true
        )

    shifts = 1e-5 * np.eye(before.size).reshape(-1, *before.shape)
    gradient = np.reshape([(loss(before + shift) - loss(before - shift)) / 2e-5 for shift in shifts], before.shape)
    table.step(rows_of(documents), rows_of(labels), Lists(np.array([0, 1, 3, 4]), np.int32([0, 1, 4, 1])), 1e4)
    assert np.allclose(before - table.vectors, gradient, atol=1e-3)


def word(chance):
    return "".join(chance.choices("bdfgklmnprstaeiou", k=7))


@pytest.fixture(scope="module")
def translated(tmp_path_factory):
    """Labels that name a pair of things in a language that few of the texts have. One pair has no text."""
    chance, folder = random.Random(0), tmp_path_factory.mktemp("translated")
    ours, theirs = ([word(chance) for _ in range(12)] for _ in range(2))
    names = {f"p{a}-{b}": f"{theirs[a]} {theirs[b]}" for a in range(6) for b in range(6, 12)}
    pairs = [(a, b) for a in range(6) for b in range(6, 12) if (a, b) != (2, 9)] * 30
    languages = chance.choices([ours, theirs], [9, 1], k=len(pairs))
    texts = [f"{words[a]} {words[b]} {word(chance)}" for words, (a, b) in zip(languages, pairs, strict=True)]
    labels, edges = [f"p{a}-{b}" for a, b in pairs], [("all", label) for label in names]
    streamhier.ingest_data(texts, labels, edges, folder / "corpus.zarr", names=names)
    return folder, f"{ours[2]} {ours[9]}"


def test_words_are_tied_to_names_in_another_language_on_any_threads_and_after_an_update(translated, monkeypatch):
    (folder, text), digests = translated, set()
    monkeypatch.setattr(word_vectors, "FEW_DOCUMENTS", 100)
    monkeypatch.setattr("streamhier.evidence.profiles.FEW_DOCUMENTS", 100)
    monkeypatch.setattr("streamhier.evidence.word_table.BATCH_LABELS", 96)
    stores = folder / "corpus.zarr", folder / "model.zarr"
    for threads in (1, 2):
        streamhier.train(*stores, preset="best", threads=threads, overwrite=True)
        digests.add(GroupReader(stores[1]).digest)
    assert len(digests) == 1

    def nearest_name():
        labeller = streamhier.load_model(stores[1])._labeller
        documents = labeller.space.documents_of([text])
        batch = labeller.ranker_for(Selection()).descend(labeller.rows_of(documents), documents.texts)
        source = labeller.evidence.sources["word_vectors"]
        _, second = source.sums_of(batch.rows)
        cosines = source.of_names.vectors @ second.vectors[0].astype(int) * source.of_names.scales
        return labeller.taxonomy.ids[int(np.argmax(cosines))]

    assert nearest_name() == "p2-9"
    assert not streamhier.update_data([f"{text} too"], ["p2-9"], *stores).was_trained_in_full
    assert nearest_name() == "p2-9"


def test_a_tight_limit_holds_fewer_documents_out_and_then_drops_the_vectors(translated):
    facts = replace(
        Corpus(translated[0] / "corpus.zarr").facts, n_documents=10**5, n_features=10**6, n_nonzeros=2 * 10**7
    )
    limit, seen = 2 * 10**9, []
    for _ in range(5):
        budget = TrainingBudget.checked(resolve_settings("best"), Limit(limit), facts, 10**6)
        seen.append((budget.n_held, word_vectors.WordVectors in budget.sources))
        limit = budget.least_bytes - 1
    assert seen == [(20_000, True), (16_000, True), (13_000, True), (10_000, True), (10_000, False)]
