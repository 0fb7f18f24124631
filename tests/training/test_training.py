"""Whole training runs in this process: what a model is, and what does not change it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhier.api.ingest import ingest
from streamhier.api.train import plan_training, train
from streamhier.config import preset_names, resolve_settings
from streamhier.errors import InputError, MemoryLimitError, SettingsError, StoreError
from streamhier.progress import Progress
from streamhier.store.corpus import Corpus
from streamhier.store.group import GroupReader
from streamhier.store.model import read_model
from streamhier.store.model_facts import ModelStore
from streamhier.training import budget
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import TrainingRows
from streamhier.training.planning import plan
from tests.helpers.basics import T, write
from tests.helpers.corpora import context_of, precision_at_1, predicted, random_corpus, true_labels


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return random_corpus(tmp_path_factory.mktemp("training"), n_documents=3000, n_leaves=150, n_features=900)


def starve(monkeypatch, pool_bytes):
    """Make the pool that small, so that small nodes take turns in it and large ones stream."""
    monkeypatch.setattr(budget.TrainingBudget, "keeps_corpus", False)
    monkeypatch.setattr(budget.TrainingBudget, "pool_bytes", pool_bytes)


def dense_weights(model):
    """For each node and group, its weights as a matrix."""
    model = read_model(ModelStore(model))
    tasks, found = model.tasks, {}
    keys, values = np.empty(tasks.offsets[-1], np.uint32), np.empty(tasks.offsets[-1], np.int16)
    model.weights.read_into(keys, values, tasks.offsets, 0, {})
    for task, node in enumerate(tasks.nodes.tolist()):
        weights, span = np.zeros(16 * (len(model.idf) + 1)), slice(*tasks.offsets[task : task + 2])
        weights[keys[span]] = values[span] * tasks.steps[task]
        found[node, task - tasks.nodes.tolist().index(node)] = weights
    return found


@pytest.mark.parametrize("preset", ["default", "best", "lshtc3"])
def test_threads_and_store_formats_change_no_prediction(corpus, tmp_path, preset, monkeypatch):
    monkeypatch.setattr(plan, "JOB_COSTS", (30_000, 30_000))
    other = random_corpus(tmp_path, n_documents=3000, n_leaves=150, n_features=900, store="corpus.h5")
    train(corpus, tmp_path / "one.h5", preset=preset, threads=1)
    train(other, tmp_path / "two.zarr", preset=preset, threads=2)
    shard = tmp_path / "test.txt"
    rows = predicted(tmp_path / "one.h5", shard, threads=1)
    assert rows == predicted(tmp_path / "two.zarr", shard, threads=2)
    assert precision_at_1(rows, shard) > 0.75
    assert sorted(path.name for path in tmp_path.glob("[ot]??.*")) == ["one.h5", "two.zarr"]


@pytest.mark.parametrize("preset", preset_names())
def test_the_papers_keep_the_usual_idf_and_our_presets_steepen_it(corpus, preset):
    opened, chosen = Corpus(corpus), resolve_settings(preset)
    rows = TrainingRows.fitted(opened, chosen, Roles.of(opened, chosen, 10_000))
    counts = opened.group.get("features/document_counts")
    usual, steep = 1 + np.log(3001 / (counts + 1)), (1 + np.log(3010 / (counts + 10))) ** 1.5
    np.testing.assert_allclose(rows.space.idf[rows.numbers], usual if preset.startswith("lshtc") else steep, rtol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
def test_streaming_nodes_reach_the_same_weights(corpus, tmp_path, monkeypatch, loss):
    tight = {"loss": loss, "epsilon": 1e-3, "min_weight": 0, "max_children": 20, "max_passes": 10**5}
    train(corpus, tmp_path / "resident.zarr", **tight)
    starve(monkeypatch, 60_000)
    planned = plan_training(corpus, resolve_settings(**tight), None, 2, None)
    assert 0 < planned.n_streaming_tasks < planned.n_tasks
    train(corpus, tmp_path / "streamed.zarr", **tight)
    resident, streamed = dense_weights(tmp_path / "resident.zarr"), dense_weights(tmp_path / "streamed.zarr")
    assert resident.keys() == streamed.keys()
    for task, weights in resident.items():
        assert np.linalg.norm(streamed[task] - weights) <= 0.01 * np.linalg.norm(weights)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["given", "reshaped"]))
def test_a_nodes_documents_are_those_of_its_leaves(tmp_path_factory, seed, graph):
    folder = tmp_path_factory.mktemp("index")
    opened = Corpus(random_corpus(folder, n_documents=150, n_inner=25, seed=seed))
    chosen = resolve_settings(graph=graph, learned_trees=1, max_children=16)
    context = context_of(opened, chosen)
    forest, ids, truth = context.forest, list(map(int, opened.taxonomy().ids)), true_labels(folder / "train.txt")

    def labels_under(node):
        return set().union(*map(labels_under, forest.children_of(node))) or {ids[forest.categories[node]]}

    def documents_under(node):
        labels = labels_under(node)
        return [document for document, some in enumerate(truth) if some & labels]

    assert [labels_under(root) for root in forest.roots] == [set().union(*truth)] * 2
    assert graph == "given" or forest.n_children.max() <= 16
    for node, group, n_rows in zip(context.plan.nodes, context.plan.groups, context.plan.n_rows, strict=True):
        documents, children = context.index.documents(np.array([node], np.int32)), forest.lanes_of(node, group)
        assert documents.tolist() == documents_under(node)
        assert n_rows == len(documents)
        signs = context.index.signs(children, documents)
        for lane, child in enumerate(children):
            assert documents[signs >> lane & 1 == 1].tolist() == documents_under(child)


def test_fitted_scores_are_probabilities_and_keep_their_promises(corpus, tmp_path):
    train(corpus, tmp_path / "model.zarr")
    shard = corpus.with_name("test.txt")
    truth = true_labels(shard)

    def scored(**selection):
        rows = zip(predicted(tmp_path / "model.zarr", shard, **selection), truth, strict=True)
        return np.array(
            [
                (score, label in some)
                for row, some in rows
                for label, score in zip(row["labels"], row["scores"], strict=True)
            ]
        ).T

    def micro_f1(**selection):
        _, hits = scored(**selection)
        return 2 * hits.sum() / (len(hits) + sum(map(len, truth)))

    scores, hits = scored(top_k=5)
    assert np.abs(np.bincount(np.minimum(10 * scores, 9).astype(int), scores - hits)).sum() / len(hits) < 0.05
    assert micro_f1() > max(micro_f1(threshold=threshold) for threshold in (0.1, 0.3, 0.5, 0.7)) - 0.015
    assert scored(min_precision=0.95)[1].mean() > 0.92
    assert len(scored(min_precision=0.7)[1]) > len(scored(min_precision=0.95)[1])


def test_a_precision_out_of_reach_is_refused(tmp_path):
    random = np.random.default_rng(0)
    write(
        tmp_path / "noise.txt",
        "".join(f"{n % 9} {word}:1 {n + 9}:1\n" for n, word in enumerate(random.integers(9, size=2500))),
    )
    ingest([str(tmp_path / "noise.txt")], None, tmp_path / "corpus.zarr")
    train(tmp_path / "corpus.zarr", tmp_path / "model.zarr")
    with pytest.raises(SettingsError, match=r"0\.9 is out of this model's reach"):
        predicted(tmp_path / "model.zarr", tmp_path / "noise.txt", min_precision=0.9)


@pytest.mark.parametrize("preset", ["default", "lshtc3"])
def test_a_holdout_scores_like_unseen_documents(corpus, tmp_path, preset):
    summary = train(corpus, tmp_path / "model.zarr", holdout=0.2, preset=preset)
    shard = corpus.with_name("test.txt")
    assert summary.n_documents == pytest.approx(2400, abs=66)  # three standard deviations
    assert summary.holdout["p@1"] == pytest.approx(
        precision_at_1(predicted(tmp_path / "model.zarr", shard, top_k=5), shard), abs=0.06
    )


def test_two_labels_come_best_first(tiny):
    write(tiny / "train.txt", T + "10,12 1:1 3:1\n" * 20)
    ingest([str(tiny / "train.txt")], str(tiny / "hierarchy.txt"), tiny / "corpus.zarr")
    for preset in preset_names():
        train(tiny / "corpus.zarr", tiny / f"{preset}.zarr", preset=preset)
        (row,) = predicted(tiny / f"{preset}.zarr", write(tiny / "new.txt", "0 1:1 3:1\n"), top_k=2)
        assert sorted(row["labels"]) == [10, 12]
        assert row["scores"] == sorted(row["scores"], reverse=True)


def test_one_label_needs_no_weights(tmp_path):
    ingest([str(write(tmp_path / "train.txt", "7 1:1\n" * 2500))], None, tmp_path / "corpus.zarr")
    assert train(tmp_path / "corpus.zarr", tmp_path / "model.h5").n_weights == 0
    assert predicted(tmp_path / "model.h5", write(tmp_path / "new.txt", "0 2:1\n"), top_k=3)[0]["labels"] == [7]


def test_large_unweighted_values_keep_their_weights(tiny):
    write(tiny / "train.txt", T.replace(":1", ":5000"))
    ingest([str(tiny / "train.txt")], str(tiny / "hierarchy.txt"), tiny / "corpus.zarr")
    train(tiny / "corpus.zarr", tiny / "model.zarr", weighting="none")
    assert precision_at_1(predicted(tiny / "model.zarr", tiny / "train.txt"), tiny / "train.txt") == 1


def test_a_finished_model_is_replaced_only_when_asked(corpus, tmp_path):
    model = tmp_path / "model.zarr"
    assert not train(corpus, model).was_current
    assert train(corpus, model, threads=1).was_current
    with pytest.raises(StoreError, match=r"seed was 0 and is now 1.*--overwrite"):
        train(corpus, model, seed=1)
    train(corpus, model, seed=1, overwrite=True)
    assert GroupReader(model).facts["settings"]["seed"] == 1
    (tmp_path / "mine").mkdir()
    write(tmp_path / "mine" / "notes.txt", "keep")
    for other in (tmp_path / "mine", corpus):
        with pytest.raises(StoreError, match="Choose another path"):
            train(corpus, other, overwrite=True)


def test_capped_edges_are_reported(corpus, tmp_path):
    warnings, progress = [], Progress()
    progress.warn = warnings.append
    summary = train(corpus, tmp_path / "model.zarr", max_passes=1, progress=progress)
    assert summary.n_capped == summary.n_classifiers
    assert warnings == [f"{summary.n_capped} edges reached the cap of 1 passes before they converged."]


def test_a_limit_that_cannot_work_names_one_that_can(corpus, tmp_path):
    with pytest.raises(MemoryLimitError) as refusal:
        train(corpus, tmp_path / "model.zarr", mem_limit="100M")
    assert not list(tmp_path.iterdir())
    assert train(corpus, tmp_path / "model.zarr", mem_limit=str(refusal.value).split()[-1]).n_weights


def test_a_flag_wins_over_the_file_and_that_over_the_preset(tmp_path):
    config = write(tmp_path / "mine.toml", '\ufeffpreset = "lshtc3"\r\nC = 4\r\nMax-Passes = 7\r\nseed = 1\r\n')
    chosen = resolve_settings(None, config, seed=2, epsilon=None)
    assert (chosen.loss, chosen.c, chosen.max_passes, chosen.seed, chosen.epsilon) == ("hinge", 4, 7, 2, 0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epsilom = 1", "Did you mean epsilon"),
        ("c = -1", "c cannot be -1"),
        ("\nc = ", "line 2"),
        ('preset = "x"', "no preset"),
    ],
)
def test_a_bad_config_file_names_the_cause(tmp_path, text, message):
    with pytest.raises((SettingsError, InputError), match=message):
        resolve_settings(None, write(tmp_path / "mine.toml", text + "\n"))
