"""`update`, from the changed files to the model's answers. The corpus's side has tests of its own."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamhier
from streamhier.api.verify import verify
from streamhier.kernels.solver.weights import merge_weights, spread_weights
from streamhier.sparse import lane_matrix
from streamhier.store import generations, zarr_folder
from streamhier.store.group import GroupReader
from streamhier.training.planning import plan
from streamhier.updating.model import changes
from tests.helpers.basics import PROGRAM, run_cli, write
from tests.helpers.corpora import precision_at_1, predicted, random_corpus

TOPICS = {
    "pans": "pan skillet frying iron",
    "knives": "knife blade steel sharp",
    "saws": "saw teeth timber cut",
    "drills": "drill bit battery torque",
    "roses": "rose thorn bloom scent",
}
TREE = "parent,child\nkitchen,pans\nkitchen,knives\ntools,saws\ntools,drills\ngarden,roses\n"


def documents(label, words, n_documents, first=0):
    chance = random.Random(label)
    texts = (
        " ".join([*chance.sample(words.split(), 2), "item", f"w{chance.randrange(99)}"]) for _ in range(n_documents)
    )
    rows = ({"id": f"{label}-{number}", "text": text, "labels": [label]} for number, text in enumerate(texts, first))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write(folder / "train.jsonl", "".join(documents(label, words, 80) for label, words in TOPICS.items()))
    streamhier.ingest(folder / "train.jsonl", write(folder / "tree.csv", TREE), folder / "corpus.zarr")
    streamhier.train(folder / "corpus.zarr", folder / "model.zarr")
    return folder


@pytest.fixture
def shop(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def best(text, model="model.zarr"):
    return streamhier.load_model(model).predict(text).labels[0]


def all_labels(text):
    return streamhier.load_model().predict(text, top_k=50).labels


def state():
    return GroupReader("corpus.zarr").digest, GroupReader("model.zarr").digest


def test_the_command_adds_labels_and_words_once_and_takes_them_back(shop):
    write(
        shop / "new.jsonl",
        documents("tents", "canvas pole camping peg", 10) + documents("saws", "jigsaw scroll", 5, 80),
    )
    before = state()
    assert "15  documents added" in run_cli("update", "new.jsonl", "--add-labels", "--dry-run", cwd=shop).stdout
    assert state() == before
    assert "1  new labels" in run_cli("update", "new.jsonl", "--add-labels", cwd=shop).stdout
    assert [best(text) for text in ("canvas peg", "jigsaw", "frying pan")] == ["tents", "saws", "pans"]
    after = GroupReader("model.zarr").checksum
    assert "Nothing changed" in run_cli("update", "new.jsonl", cwd=shop).stdout
    assert GroupReader("model.zarr").checksum == after
    assert "up to date" in run_cli("train", cwd=shop).stdout
    assert json.loads(run_cli("update", "--undo", "--json", cwd=shop).stdout)["n_documents"] == 400
    assert state() == before
    assert "nothing to undo" in run_cli("update", "--undo", cwd=shop, ok=False).stderr


def test_corrected_and_removed_documents_are_unlearned(shop):
    write(shop / "fixed.jsonl", documents("roses", TOPICS["roses"], 80).replace('["roses"]', '["knives"]'))
    summary = streamhier.update("fixed.jsonl", remove=[f"drills-{number}" for number in range(80)])
    assert [summary.changes[f"{kind}_documents"][0] for kind in ("replaced", "removed")] == [80, 80]
    assert best("thorn bloom") == "knives"
    assert best("battery torque") != "drills"
    assert GroupReader("model.zarr").facts["n_leaves"] == 3
    assert summary.needs_training


@pytest.mark.parametrize(
    ("edit", "text", "label", "never"),
    [
        (("garden,roses", "kitchen,roses"), "thorn bloom", "roses", None),
        (("garden,roses\n", "garden,tulips\n"), "sharp blade", "knives", "roses"),
    ],
)
def test_a_moved_concept_stays_and_a_gone_one_is_never_predicted(shop, edit, text, label, never):
    streamhier.update(hierarchy=write(shop / "release.csv", TREE.replace(*edit)))
    assert best(text) == label
    assert never not in all_labels("rose thorn bloom roses")


def skos(concepts):
    prefixes = "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n@prefix d: <http://purl.org/dc/terms/> .\n"
    return prefixes + "".join(f"<http://x.org/{id_}> a s:Concept ; {about} .\n" for id_, about in concepts.items())


def test_renumbered_renamed_and_merged_concepts_keep_what_was_learned(shop):
    pytest.importorskip("pyoxigraph")
    concepts = {label: f's:prefLabel "{label} etc"@en' for label in TOPICS}
    write(shop / "train.jsonl", (shop / "train.jsonl").read_text().replace('["', '["http://x.org/'))
    streamhier.ingest("train.jsonl", write(shop / "old.ttl", skos(concepts)), overwrite=True)
    streamhier.train(overwrite=True)
    concepts["7"], concepts["knives"] = concepts.pop("pans"), 's:prefLabel "cutlery"@en'
    summary = streamhier.update(hierarchy=write(shop / "renumbered.ttl", skos(concepts)))
    assert (summary.n_solved, summary.n_adjusted, best("frying pan")) == (0, 0, "http://x.org/7")
    assert streamhier.load_model().predict("sharp blade").names[0] == "cutlery"
    concepts["drills"] += " ; <http://www.w3.org/2002/07/owl#deprecated> true ; d:isReplacedBy <http://x.org/saws>"
    streamhier.update(hierarchy=write(shop / "merged.ttl", skos(concepts)))
    assert best("drill battery") == "http://x.org/saws"
    assert not {"http://x.org/drills", "http://x.org/pans"} & set(all_labels("drill battery pan drills etc"))


def test_a_model_of_one_label_gains_a_second_and_loses_the_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    streamhier.ingest(write(tmp_path / "a.jsonl", documents("pans", TOPICS["pans"], 5)))
    streamhier.train()
    streamhier.update_data(["saw teeth"] * 3, ["saws"] * 3, ids="abc")
    assert [best("saw"), best("frying pan iron")] == ["saws", "pans"]
    streamhier.update(remove=[f"pans-{number}" for number in range(5)])
    assert best("iron") == "saws"


def test_other_presets_are_trained_in_full_and_other_stores_are_refused(shop):
    write(shop / "new.jsonl", documents("tents", "canvas pole camping peg", 10))
    streamhier.train(preset="lshtc3", overwrite=True)
    assert streamhier.update("new.jsonl", reading=streamhier.Reading(add_labels=True)).was_trained_in_full
    assert best("canvas peg") == "tents"
    streamhier.ingest("new.jsonl", corpus="other.zarr")
    with pytest.raises(streamhier.StoreError, match=r"was not trained on other\.zarr"):
        streamhier.update("train.jsonl", "other.zarr")


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    """Numeric documents for many nodes: old.txt, and new.txt with unseen labels and features."""
    folder = tmp_path_factory.mktemp("growing")
    random_corpus(folder, n_documents=4000, n_inner=30, n_leaves=300, n_features=3000, store="whole.zarr")
    lines = (folder / "train.txt").read_text().splitlines(keepends=True)
    is_new = [place >= 3800 or "77" in line.split()[0].split(",") for place, line in enumerate(lines)]
    write(folder / "old.txt", "".join(line for line, new in zip(lines, is_new, strict=True) if not new))
    write(folder / "new.txt", "".join(f"{line[:-1]} 9999:1\n" for line, new in zip(lines, is_new, strict=True) if new))
    return folder


def made_from_old(growing, corpus, model, **settings):
    streamhier.ingest(growing / "old.txt", growing / "hierarchy.txt", corpus)
    streamhier.train(corpus, model, **settings)
    return corpus, model


@pytest.mark.parametrize("preset", ["default", "best"])
def test_an_update_is_as_good_as_a_training_in_any_store_on_any_threads(growing, tmp_path, s3, monkeypatch, preset):
    monkeypatch.setattr(plan, "JOB_COSTS", (100_000, 100_000))
    monkeypatch.setattr(changes, "FREE_NONZEROS", 0)
    homes = [(tmp_path / "c.zarr", tmp_path / "m.zarr"), (tmp_path / "c.h5", tmp_path / "m.h5")]
    homes += [("s3://bucket/update/c.zarr", "s3://bucket/update/m.zarr")] * (preset == "default")
    answers, shard = [], growing / "test.txt"
    for threads, stores in enumerate(homes, 1):
        made_from_old(growing, *stores, preset=preset)
        before = predicted(stores[1], shard)
        summary = streamhier.update(growing / "new.txt", *stores, threads=threads)
        assert 0 < summary.n_solved < summary.n_adjusted
        assert verify(stores[1])[0] == "model"
        answers.append(predicted(stores[1], shard))
        streamhier.update((), *stores, undo=True)
        assert predicted(stores[1], shard) == before != answers[0] == answers[-1]
    streamhier.train(growing / "whole.zarr", tmp_path / "whole.zarr", preset=preset)
    assert precision_at_1(answers[0], shard) > precision_at_1(predicted(tmp_path / "whole.zarr", shard), shard) - 0.015
    assert any(row["labels"][0] == 77 for row in answers[0])


def test_untouched_segments_stay_where_they_are_and_the_stores_stop_growing(growing, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "JOB_COSTS", (30_000, 30_000))
    corpus, model = made_from_old(growing, tmp_path / "c.zarr", tmp_path / "m.zarr")
    before, sizes = predicted(model, growing / "test.txt", top_k=1), []
    for number in range(18):
        streamhier.update(write(tmp_path / "one.txt", f"100 {50_000 + number}:1\n"), corpus, model)
        sizes.append(GroupReader(model).location.size_bytes())
    weights = [record.path for name, record in GroupReader(model).records.items() if name.startswith("weights/")]
    assert sum(path.startswith("generations/1/") for path in weights) > len(weights) / 2
    assert max(sizes[12:]) < 1.02 * max(sizes[:12])  # patches grow, until their segments are written in full
    after = predicted(model, growing / "test.txt", top_k=1)
    assert np.mean([old["labels"] == new["labels"] for old, new in zip(before, after, strict=True)]) > 0.99


def test_a_node_is_solved_anew_once_it_is_stale(growing, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "STALE_SHARE", 0.04)
    monkeypatch.setattr(changes, "FREE_NONZEROS", 0)
    stores = made_from_old(growing, tmp_path / "c.zarr", tmp_path / "m.zarr")
    lines = (growing / "new.txt").read_text().splitlines(keepends=True)
    at_root = []
    for part in (lines[:110], lines[110:]):
        streamhier.update(write(tmp_path / "part.txt", "".join(part)), *stores)
        model = GroupReader(stores[1])
        at_root.append(model.get("history/n_changed")[model.get("tasks/nodes") == 0].max())
    assert at_root[0] >= 110
    assert at_root[1] == 0


def test_a_full_disk_at_any_write_leaves_the_old_model_and_the_same_call_carries_on(growing, tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    made_from_old(growing, tmp_path / "old/corpus.zarr", tmp_path / "old/model.zarr")
    written, room, write_file = [], [10**9], zarr_folder.write_file

    def write_or_fail(*arguments):
        if len(written) >= room[0]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written.append(write_file(*arguments))

    def in_a_copy(name, n_files):
        monkeypatch.chdir(shutil.copytree(tmp_path / "old", tmp_path / name))
        written.clear()
        room[0] = n_files
        return state()

    monkeypatch.setattr(zarr_folder, "write_file", write_or_fail)
    old = in_a_copy("unbroken", 10**9)
    streamhier.update(growing / "new.txt")
    new, n_files = state(), len(written)
    for trial, point in enumerate([n_files - 1, n_files - 2, *random.Random(0).sample(range(n_files), 6)]):
        in_a_copy(f"trial-{trial}", point)
        with pytest.raises(streamhier.StoreError, match="No space left"):
            streamhier.update(growing / "new.txt")
        assert state()[1] == old[1]
        room[0] = 10**9
        streamhier.update(undo=True) if trial == 1 else streamhier.update(growing / "new.txt")
        assert state() == (old if trial == 1 else new)


@pytest.mark.parametrize("ending", ["zarr", "h5"])
def test_the_same_call_removes_what_a_kill_just_after_the_commits_left(growing, tmp_path, monkeypatch, ending):
    def files_after_an_update(name):
        folder = tmp_path / name
        streamhier.update(growing / "new.txt", folder / f"corpus.{ending}", folder / f"model.{ending}")
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    (tmp_path / "killed").mkdir()
    made_from_old(growing, tmp_path / f"killed/corpus.{ending}", tmp_path / f"killed/model.{ending}")
    shutil.copytree(tmp_path / "killed", tmp_path / "unbroken")
    wanted = files_after_an_update("unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(generations, "remove_unused", lambda store: None)
        assert files_after_an_update("killed") > wanted
    assert files_after_an_update("killed") == wanted


@pytest.mark.parametrize("ending", ["zarr", "h5"])
def test_kills_at_seeded_moments_change_nothing(growing, tmp_path, ending):
    corpus, model = f"corpus.{ending}", f"model.{ending}"
    (tmp_path / "killed").mkdir()
    made_from_old(growing, tmp_path / "killed" / corpus, tmp_path / "killed" / model)
    shutil.copytree(tmp_path / "killed", tmp_path / "unbroken")
    old = GroupReader(tmp_path / "killed" / model).digest

    def run(folder, seconds):
        command = [*PROGRAM, "update", growing / "new.txt", "--corpus", corpus, "--model", model]
        with subprocess.Popen(
            command, cwd=tmp_path / folder, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as process:
            next(line for line in process.stderr if line.startswith((b"Reading", b"Finding")))
            started = time.perf_counter()
            try:
                assert process.wait(seconds) == 0
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGKILL)
        return time.perf_counter() - started

    seconds, new = run("unbroken", None), GroupReader(tmp_path / "unbroken" / model).digest
    for share in sorted(np.random.default_rng(0).uniform(0, 0.8, 4)):
        run("killed", share * seconds)
        assert verify(tmp_path / "killed" / model)
        assert GroupReader(tmp_path / "killed" / model).digest in (old, new)
    run("killed", None)
    assert GroupReader(tmp_path / "killed" / model).digest == new
    assert sorted(os.listdir(tmp_path / "killed")) == [corpus, model]


@given(st.integers(0, 10**6))
def test_spreading_and_merging_weights_agree_with_numpy(seed):
    chance = np.random.default_rng(seed)
    stored = (chance.integers(-999, 999, (30, 16)) * (chance.random((30, 16)) < 0.2)).astype(np.int16)
    keys, features = np.flatnonzero(stored).astype(np.uint32), np.flatnonzero(chance.random(30) < 0.4).astype(np.int32)
    weights = lane_matrix(len(features))
    spread_weights(keys, stored.ravel()[keys], 0.5, features, weights)
    np.testing.assert_array_equal(weights, 0.5 * stored[features])
    weights += chance.integers(-9, 9, weights.shape)
    merged = np.empty(480, np.uint32), np.empty(480, np.int16)
    n_merged = merge_weights(keys, stored.ravel()[keys], 0.5, features, weights, 5.0, 0.25, *merged)
    expected = 2 * stored
    expected[features] = np.where(np.abs(weights) > 5, 4 * weights, 0)
    assert merged[0][:n_merged].tolist() == np.flatnonzero(expected).tolist()
    assert merged[1][:n_merged].tolist() == expected[expected != 0].tolist()
