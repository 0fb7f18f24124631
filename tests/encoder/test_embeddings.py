"""The sentence encoder, with the real all-MiniLM-L6-v2: its vectors, its evidence, and every command that uses it."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse, special

import streamhier
from streamhier.encoder.files import find_encoder, prefixes_of
from streamhier.encoder.hub import WEIGHTS
from streamhier.encoder.vectors import DOCUMENTS, read_vectors
from streamhier.errors import InputError, MemoryLimitError, StoreError
from streamhier.evidence.vector_index import VectorIndex, directions_of, index_arrays, rounded
from streamhier.kernels.evidence.vectors import STEEPNESS, train_classifiers, whiten_rows
from streamhier.kernels.trees.descent import empty_best
from streamhier.prediction.budget import PredictionBudget
from streamhier.prediction.choice import Selection
from streamhier.prediction.predictor import Predictor
from streamhier.sparse import Lists, Strings
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.model_facts import ModelStore
from tests.helpers.basics import ROOT, read_jsonl, run_cli, write
from tests.helpers.encoders import EXAMPLES, NAME, TEXTS, THINGS, UNSEEN, cosine, linked, opened
from tests.helpers.limits import peak_and_least_limit


@pytest.fixture(scope="module")
def encoder(files):
    return opened(files)


@pytest.fixture(scope="module")
def trained(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    lines = (json.dumps({"id": n, "text": text, "labels": [label]}) for n, (text, label) in enumerate(EXAMPLES))
    (folder / "train.jsonl").write_text("\n".join(lines))
    run_cli("ingest", "train.jsonl", "--embedding", linked(files, folder / "encoder"), "--threads", "2", cwd=folder)
    streamhier.train(folder / "corpus.zarr", folder / "model.zarr", threads=1)
    return folder


@pytest.fixture
def encoded(files, encoder, monkeypatch):
    """The texts that are encoded during a test. After `most` of them, the run is interrupted."""

    class Counting(list):
        most = 10**6

        def encode(self, texts, are_names):
            if len(self) >= self.most:
                raise KeyboardInterrupt
            self.extend(texts)
            return encoder.encode(texts, are_names)

    counting = Counting()
    monkeypatch.setattr("streamhier.encoder.corpus.Encoder", lambda _: counting)
    monkeypatch.setattr("streamhier.encoder.corpus.PIECE", 32)
    return counting


def last_layer(files, text):
    """BERT in plain NumPy, with the unrounded weights."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights, tokenizer = load_file(files.folder / WEIGHTS), Tokenizer.from_file(files.folder / "tokenizer.json")
    ids = tokenizer.compile().encode(text, padding=None).ids

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def linear(x, name):
        return np.einsum("ti,oi->to", x.astype(np.float32), weights[f"{name}.weight"]) + weights[f"{name}.bias"]

    word, position, kind = (
        weights[f"embeddings.{one}_embeddings.weight"] for one in ("word", "position", "token_type")
    )
    x = norm(word[ids] + position[: len(ids)] + kind[0], "embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(6)):
        q, k, v = (linear(x, f"{layer}.attention.self.{one}").reshape(-1, 12, 32) for one in ("query", "key", "value"))
        attention = special.softmax(np.einsum("thd,shd->hts", q, k) / np.sqrt(32), axis=-1)
        mixed = np.einsum("hts,shd->thd", attention, v).reshape(x.shape)
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = linear(x, f"{layer}.intermediate.dense")
        x = norm(x + linear(inner * special.ndtr(inner), f"{layer}.output.dense"), f"{layer}.output")
    return x


def test_vectors_are_those_of_plain_bert(files, encoder):
    for text, vector in zip(TEXTS, encoder.encode(Strings.of(TEXTS)), strict=True):
        assert cosine(vector, last_layer(files, text).mean(axis=0)) > (0.99 if text else 0.98)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [({"pooling_mode_cls_token": True}, lambda x: x[0]), ({"pooling_mode": "max"}, lambda x: x.max(axis=0))],
)
def test_pooling_and_prefixes_follow_the_settings(files, tmp_path, pooling, pool):
    prompts = {"prompts": {"query": "about cooking: ", "passage": "about money: "}}
    changed = {"1_Pooling/config.json": pooling, "config_sentence_transformers.json": prompts}
    encoder = opened(find_encoder(linked(files, tmp_path, changed)))
    for are_names, prefix in enumerate(prompts["prompts"].values()):
        [vector], outputs = encoder.encode(Strings.of(["rolls"]), are_names), last_layer(files, prefix + "rolls")
        assert cosine(vector, pool(outputs)) > 0.99 > cosine(vector, outputs.mean(axis=0))


def test_prefixes():
    assert prefixes_of(False, {}) == ["", ""]
    assert prefixes_of(True, {}) == ["query: ", "query: "]
    assert prefixes_of(True, {"prompts": {"topic": "Topic: "}, "default_prompt_name": "topic"}) == ["Topic: "] * 2


def test_a_vector_depends_on_neither_batch_nor_threads_nor_sign_of_weights(files, encoder, monkeypatch):
    texts = [*TEXTS, "word " * 5000, *(text for text, _ in EXAMPLES[:60])]
    together = encoder.encode(Strings.of(texts))
    with ThreadPoolExecutor(3) as threads:
        assert (np.vstack(list(threads.map(encoder.encode, (Strings.of([text]) for text in texts)))) == together).all()
    monkeypatch.setattr("streamhier.encoder.graph.signed_weights_are_exact", lambda: False)
    assert min(map(cosine, opened(files).encode(Strings.of(TEXTS)), together)) > 0.999


@pytest.mark.parametrize("n_vectors", [0, 5, 20_000])
def test_the_index_finds_what_a_full_search_does(n_vectors):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 32))[rng.integers(200, size=n_vectors + 50)] + rng.normal(size=(n_vectors + 50, 32))
    vectors, is_allowed = rounded(points.astype(np.float32)), np.arange(n_vectors) % 2 == 0
    index = VectorIndex(index_arrays("x", vectors[50:], np.arange(n_vectors, dtype=np.int32)), "x", 32, n_vectors)
    found = index.nearest(directions_of(vectors[:50]), 4, is_allowed)
    assert (found.counts == min(4, is_allowed.sum())).all()
    if n_vectors:
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = np.einsum("qd,sd->qs", units[:50], units[50:])
        assert (found.nodes[:, 0] == np.where(is_allowed, cosines, -2).argmax(axis=1)).mean() > 0.95
        assert np.allclose(found.scores[:, 0], cosines[np.arange(50), found.nodes[:, 0]], atol=1e-5)


def test_whitening_inverts_the_cholesky_factor():
    covariance, rows = np.cov(np.random.default_rng(0).normal(size=(6, 20))), np.eye(6)
    whiten_rows(covariance.copy(), rows)
    assert np.allclose(rows, np.linalg.inv(np.linalg.cholesky(covariance)))


@pytest.mark.parametrize("true", [[0], [1, 3]])
def test_a_classifiers_step_matches_its_numpy_twin(true):
    points = np.random.default_rng(0).normal(1, 0.3, (6, 16)).astype(np.float32)
    given, stored, rivals = directions_of(rounded(points[:1])), directions_of(rounded(points[1:])), empty_best(1, 4)
    rivals.nodes[:], rivals.counts[:] = [3, 2, 1, 0], 4
    exact, vector = stored.vectors * stored.scales[:, None], given.vectors[0] * given.scales[0]
    logits, gradient = STEEPNESS * exact @ vector, np.zeros(5)
    for label in true:
        compared = [label, *(rival for rival in range(4) if rival not in true)]
        gradient[compared] += (np.eye(len(compared))[0] - special.softmax(logits[compared])) / len(true)
    expected = exact + 0.5 * np.outer(gradient, vector)
    labels = Lists(np.array([0, len(true)]), np.array(true, np.int32))
    train_classifiers(given, labels, rivals, np.zeros(1, np.int32), 0.5, exact, stored)
    assert np.allclose(exact, expected, atol=1e-5)
    assert min(map(cosine, stored.vectors, expected)) > 0.9999


def test_unseen_words_get_their_labels_offline(trained):
    (trained / "new.jsonl").write_text("\n".join(json.dumps({"text": f"a {word}"}) for word in UNSEEN))
    run_cli("predict", "new.jsonl", cwd=trained, env={"HF_HUB_OFFLINE": "1"})
    found = read_jsonl(trained / "predictions.jsonl")
    assert [one["labels"][0] for one in found] == list(UNSEEN.values())
    model = streamhier.load_model(trained / "model.zarr")
    assert model.predict("a oboe").scores[0] == pytest.approx(found[-1]["scores"][0], abs=1e-3)
    right, wrong = (model.explain("a oboe", label=label)[0].meaning for label in ("Instruments", "Fruit"))
    assert right["names"] > wrong["names"] and right["documents"] > wrong["documents"]


def test_another_encoder_is_refused_by_name(trained):
    settings = trained / "encoder" / "sentence_bert_config.json"
    moved = settings.rename(trained / "moved")
    try:
        with pytest.raises(InputError, match=f"{trained / 'encoder'} is not the one"):
            streamhier.load_model(trained / "model.zarr")
        with pytest.raises(InputError, match="is not the one"):
            streamhier.update_data(["a fig"], ["Fruit"], trained / "corpus.zarr", trained / "model.zarr")
        assert Corpus(trained / "corpus.zarr").facts.n_documents == len(EXAMPLES)
    finally:
        moved.rename(settings)
    with pytest.raises(StoreError, match="another choice of --embedding"):
        streamhier.ingest(trained / "train.jsonl", corpus=trained / "corpus.zarr")


def test_what_cannot_work_is_refused_before_anything_is_written(files, trained, tmp_path):
    def ingest(model, documents=("a fig",), **options):
        streamhier.ingest_data(documents, ["Fruit"], corpus=tmp_path / "corpus.zarr", embedding=model, **options)

    with pytest.raises(MemoryLimitError, match=f"to run the encoder {NAME}"):
        ingest(NAME, mem_limit="420M")
    with pytest.raises(MemoryLimitError):
        streamhier.load_model(trained / "model.zarr", mem_limit="420M")
    with pytest.raises(InputError, match="needs raw text"):
        ingest(NAME, sparse.csr_array(np.ones((1, 2))))
    with pytest.raises(InputError, match="not a folder"):
        ingest(tmp_path / "absent")
    with pytest.raises(InputError, match="code of its own"):
        ingest(linked(files, tmp_path / "coded", {"config.json": files.config | {"auto_map": {}}}))
    (linked(files, tmp_path / "pickled") / WEIGHTS).rename(tmp_path / "pickled" / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        ingest(tmp_path / "pickled")
    assert not (tmp_path / "corpus.zarr").exists()


def assert_vectors_fit_texts(path, encoder):
    corpus = Corpus(path)
    stored = read_vectors(corpus.group, DOCUMENTS, np.arange(corpus.facts.n_documents)[::-1])[::-1]
    assert (stored == encoder.encode(CorpusReader(corpus).texts(0, len(stored)))).all()
    corpus.group.close()


@pytest.mark.parametrize("suffix", ["zarr", "h5"])
def test_ingest_and_update_resume_and_encode_each_text_once(trained, encoder, encoded, tmp_path, suffix):
    corpus, model = tmp_path / f"corpus.{suffix}", tmp_path / f"model.{suffix}"
    shutil.copy(trained / "train.jsonl", tmp_path)
    options = {"corpus": corpus, "embedding": NAME, "threads": 1}
    encoded.most = 60
    with pytest.raises(KeyboardInterrupt):
        streamhier.ingest(tmp_path / "train.jsonl", **options)
    with pytest.raises(StoreError, match="not fully encoded"):
        streamhier.train(corpus, model)
    encoded.most = 10**6
    assert not streamhier.ingest(tmp_path / "train.jsonl", **options).was_up_to_date
    assert streamhier.ingest(tmp_path / "train.jsonl", **options).was_up_to_date
    assert sorted(encoded) == sorted([*THINGS, *(text for text, _ in EXAMPLES)])
    assert not list(tmp_path.rglob("encoded-*/**/zarr.json"))
    streamhier.train(corpus, model, preset="best", holdout=0.1, threads=1)

    encoded.clear()
    encoded.most, change = 1, (["a bus", "a fig"], ["Vehicles", "Fruit"], corpus, model)
    with pytest.raises(KeyboardInterrupt):
        streamhier.update_data(*change, ids=["new", "3"], threads=1)
    encoded.most = 10**6
    assert streamhier.update_data(*change, ids=["new", "3"], threads=1).has_changed
    assert encoded == ["Vehicles", "a bus", "a fig"]
    assert_vectors_fit_texts(corpus, encoder)
    updated = streamhier.load_model(model)
    new, *old = (updated.explain("a lorry", label=label)[0].meaning for label in ("Vehicles", *THINGS))
    assert all(new[part] > one[part] for one in old for part in ("names", "documents"))
    assert streamhier.update(corpus=corpus, model=model, undo=True).n_documents == len(EXAMPLES)
    assert_vectors_fit_texts(corpus, encoder)


def test_without_an_encoder_no_runtime_is_imported(tmp_path):
    program = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
import streamhier
from streamhier.encoder.files import LIBRARIES
streamhier.ingest({str(ROOT / "docs/tutorial/train.csv")!r})
streamhier.train()
streamhier.load_model().explain("a tent")
assert not set(LIBRARIES) & set(sys.modules)
sys.modules["onnxruntime"] = None
streamhier.ingest_data(["a fig"], ["Fruit"], corpus="other.zarr", embedding="any")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "pip install 'streamhier[embeddings]'" in done.stderr.splitlines()[-1]


def test_vectors_on_disk_give_what_those_in_memory_do(trained, monkeypatch):
    store, selection = ModelStore(trained / "model.zarr"), Selection(top_k=4)
    monkeypatch.setattr("streamhier.evidence.vector_index.READ_BYTES", 20_000)
    loaded, on_disk = (Predictor(store, PredictionBudget(1, loads, 10**7)) for loads in (True, False))
    assert on_disk.evidence.sources["embeddings"].neighbours.loaded is None
    documents = loaded.space.documents_of([*UNSEEN, *TEXTS])
    assert all(map(np.array_equal, loaded.label(documents, selection), on_disk.label(documents, selection)))


@pytest.mark.parametrize("mode", ["full", "table"])
def test_every_command_stays_under_the_least_limit_that_it_takes(files, tmp_path, mode):
    texts = [*EXAMPLES[::3], *((f"{text} " * 200, label) for text, label in EXAMPLES[::40])]
    write(tmp_path / "train.jsonl", "".join(json.dumps({"text": text, "labels": [one]}) + "\n" for text, one in texts))
    write(tmp_path / "new.jsonl", json.dumps({"text": "a ripe fig " * 300, "labels": ["Fruit"]}))
    ingest = "ingest", "train.jsonl", "--embedding", NAME, "--embedding-mode", mode
    for command in ingest, ("train",), ("predict", "new.jsonl"), ("update", "new.jsonl"):
        peak, limit = peak_and_least_limit(command, tmp_path)
        assert peak <= limit <= 650 * 10**6
