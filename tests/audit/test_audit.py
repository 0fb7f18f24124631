"""`audit` finds planted errors with weights that never saw them, and resumes."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

import streamhier
from streamhier import MemoryLimitError, SettingsError, StoreError
from streamhier.auditing import folds, run
from streamhier.auditing.given import LabelPaths
from streamhier.cli.audit import audit
from streamhier.config import resolve_settings
from streamhier.formats.feedback import Decision, line_of
from streamhier.formats.options import Reading
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of, rule_of
from streamhier.progress import Gathered
from streamhier.service.upload import read_upload
from streamhier.sparse import Lists, Rows, offsets_of
from streamhier.store.corpus import Corpus
from streamhier.store.location import Location
from streamhier.training import run as training
from tests.helpers.basics import read_jsonl, write
from tests.helpers.corpora import context_of, random_corpus

TOPICS = {
    "Knives": "blade sharp steel chef carving edge",
    "Tents": "poles canvas pegs dome camping shelter",
    "Lamps": "bulb light shade glow bright desk",
    "Sofas": "cushion seat fabric lounge soft corner",
    "Couches": "cushion seat fabric lounge soft corner",
}
SWAPPED = {"Knives-3": "Tents", "Tents-5": "Lamps", "Lamps-8": "Knives"}
COPIED = "zyxwv qwrtp blade sharp steel carving"  # eight times as a tent, and once as a knife


def ingest(folder, rows):
    ids, texts, labels = zip(*rows, strict=True)
    streamhier.ingest_data(texts, labels, corpus=folder / "corpus.zarr", ids=ids)


def catalogue():
    random = np.random.default_rng(0)
    for topic, words in TOPICS.items():
        for number in range(60):
            id_, text = (
                f"{topic}-{number}",
                " ".join([*random.permutation(words.split())[:4], f"no{random.integers(10**6)}"]),
            )
            yield id_, text, [SWAPPED.get(id_, topic)]


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    copies = [(f"copy-{number}", COPIED + " " * number, ["Tents" if number else "Knives"]) for number in range(9)]
    ingest(folder, [*catalogue(), *copies, ("bare", "blade", []), ("only", "something else", ["Rugs"])])
    return folder, streamhier.audit(folder / "corpus.zarr", folder / "suspects.jsonl", threads=2)


@pytest.fixture
def folder(audited, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(audited[0], tmp_path / "shop"))
    return tmp_path / "shop"


def test_wrong_labels_come_first_however_often_their_text_is_repeated(audited):
    rows = read_jsonl(audited[0] / "suspects.jsonl")
    expected = {id_: (label, id_.partition("-")[0]) for id_, label in SWAPPED.items()}
    expected |= {f"copy-{number}": ("Tents", "Knives") for number in range(1, 9)}
    assert {row["id"]: (row["doubted"], row["suggested"]) for row in rows[:11]} == expected
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    by_id = {row["id"]: row for row in rows}
    assert by_id.keys().isdisjoint({"copy-0", "bare", "only"})
    assert by_id["Knives-3"]["reason"] == "Documents like this one have “Knives” rather than “Tents”."
    assert (by_id["Knives-3"]["row"], by_id["Knives-3"]["labels"]) == (4, ["Tents"])
    assert by_id["copy-1"]["reason"].endswith("A copy of its text has other labels.")


def test_the_summary_has_conflicting_copies_and_categories_that_look_alike(audited):
    folder, summary = audited
    (conflict,), (pair,) = summary.conflicts, summary.confused_pairs
    assert (summary.n_documents, summary.n_conflicts, conflict.text, conflict.n_documents) == (310, 1, COPIED, 9)
    assert [(copy.id, copy.labels) for copy in conflict.copies] == [("copy-0", ["Knives"]), ("copy-1", ["Tents"])]
    assert (pair.names, pair.n_documents) == (["Couches", "Sofas"], [60, 60])
    assert sorted(path.name for path in folder.iterdir()) == ["corpus.zarr", "suspects.jsonl"]


def test_a_missing_label_is_suggested_and_none_doubted(tmp_path):
    random, topics = np.random.default_rng(0), list(TOPICS)[:4]
    pairs = [random.permutation(topics)[:2].tolist() for _ in range(200)]
    texts = [" ".join(word for one in pair for word in random.permutation(TOPICS[one].split())[:4]) for pair in pairs]
    ingest(tmp_path, zip(range(200), texts, [pairs[0][:1], *pairs[1:]], strict=True))
    streamhier.audit(tmp_path / "corpus.zarr", tmp_path / "out.jsonl")
    first = read_jsonl(tmp_path / "out.jsonl")[0]
    assert (first["row"], first["doubted"], first["suggested"]) == (1, None, pairs[0][1])


def test_it_resumes_where_it_stopped_and_threads_change_nothing(folder, monkeypatch):
    solved, train_job, fold_doubts = [], training.train_job, run.fold_doubts

    def stop_in_second_fold(*arguments):
        if len(solved) == 2:
            raise KeyboardInterrupt
        return fold_doubts(*arguments)

    monkeypatch.setattr(training, "train_job", lambda *arguments: solved.append(train_job(*arguments)))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "fold_doubts", stop_in_second_fold)
        streamhier.audit(out="again.jsonl", threads=1)
    assert not (folder / "again.jsonl").exists()
    streamhier.audit(out="again.jsonl", threads=1)
    assert len(solved) == folds.N_FOLDS
    assert (folder / "again.jsonl").read_bytes() == (folder / "suspects.jsonl").read_bytes()
    assert not [*folder.glob(".*")]


def test_the_file_loads_for_review_and_a_decided_document_is_not_listed_again(folder):
    rows = read_jsonl(folder / "suspects.jsonl")
    upload = read_upload((folder / "suspects.jsonl").read_bytes(), "jsonl", Reading(), 10**6)
    assert upload.documents == [{"id": row["id"], "text": row["text"]} for row in rows]
    text = next(row["text"] for row in rows if row["id"] == "Knives-3")
    (folder / "feedback.jsonl").write_bytes(line_of(Decision("Knives-3", text, ["Tents"]), ["Tents"]))
    streamhier.train()
    streamhier.update("feedback.jsonl")
    app = Typer()
    app.command()(audit)
    shown = CliRunner().invoke(app).stdout
    assert re.search(r"1 text has copies.*copy-0, copy-1.*Couches +60 +Sofas +60", shown, re.DOTALL)
    summary = json.loads(CliRunner().invoke(app, ["--top", "10", "--json"]).stdout)
    assert {row["id"] for row in read_jsonl("suspects.jsonl")} == {row["id"] for row in rows[:11]} - {"Knives-3"}
    assert summary["n_listed"] == 10


def test_impossible_requests_are_refused(folder):
    write(folder / "mine.jsonl", '{"id": 1}\n')
    for wrong in ({"top": 0}, {"out": "mine.jsonl"}, {"out": "a.csv"}, {"out": "corpus.zarr/a.jsonl"}):
        with pytest.raises(SettingsError, match=r"--top|--out"):
            streamhier.audit(**wrong)
    with pytest.raises(MemoryLimitError, match="smallest that can work"):
        streamhier.audit(mem_limit="100M")
    with pytest.raises(StoreError, match="there is no corpus"):
        streamhier.audit("absent.zarr")


@pytest.mark.parametrize("labels", [["a"], ["a", "b"], ["a"] * 9])
def test_a_corpus_too_small_to_judge_has_no_suspects(tmp_path, labels):
    ingest(tmp_path, [(number, f"word{number}", [label]) for number, label in enumerate(labels)])
    assert streamhier.audit(tmp_path / "corpus.zarr", tmp_path / "out.jsonl").n_listed == 0


def test_a_row_loses_the_features_that_no_other_text_has():
    context = SimpleNamespace(space=SimpleNamespace(n_shared=2), settings=resolve_settings())
    rows = Rows(np.array([0, 3, 4]), np.int32([0, 1, 2, 3]), np.float32([0.3, 0.4, 0.9, 1]))
    folds.hide_own_features(rows, context)
    assert rows.values == pytest.approx([0.6, 0.8, 0, 0])


def test_a_given_label_scores_as_in_a_search_that_reaches_every_leaf(tmp_path):
    context = folds.context_without(context_of(Corpus(random_corpus(tmp_path)), resolve_settings(max_children=32)), 0)
    model = folds.solved_model(context, Location.of(tmp_path / "work"), "", Gathered())
    graph, paths = graph_of(model, None), LabelPaths(model.forest, len(model.document_counts))
    rows, rule = context.rows.load(np.arange(40, dtype=np.int32), 1).rows, rule_of(model.settings, True)
    for loaded in (LoadedWeights.of(model), None):
        searcher = Searcher(model, graph, loaded)
        found = searcher.search(rows, model.forest.roots[0], rule._replace(floor=0.0), 100, 100)
        is_found = np.arange(100) < found.counts[:, None]
        labels = Lists(offsets_of(found.counts), model.forest.categories[found.nodes[is_found]])
        assert found.counts.min() > 50
        assert paths.log_scores(searcher, rows, labels) == pytest.approx(np.log(found.scores[is_found]), abs=1e-5)
