"""Flags and figures mean what they say."""

import json
import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest

import streamhier
from streamhier.config import PRESETS, preset_names, resolve_settings
from streamhier.formats.output_file import MARK
from streamhier.store.corpus import Corpus
from streamhier.training.documents.roles import Roles
from tests.helpers.basics import PROGRAM, run_cli, write
from tests.helpers.corpora import predicted, random_corpus


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    streamhier.train(random_corpus(folder, n_documents=2000), folder / "model.zarr")
    return folder


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))
    return tmp_path / "copy"


def test_a_threshold_holds_for_every_label_unless_some_must_stay(folder):
    def scores(**selection):
        return [row["scores"] for row in predicted("model.zarr", folder / "test.txt", **selection)]

    ranked = scores(threshold=0)
    above = [[score for score in row if score >= 0.9] for row in ranked]
    assert scores(threshold=0.9) == above and [] in above
    for n in (1, 2):
        assert all(
            len(row) == max(n, len(sure)) for row, sure in zip(scores(threshold=0.9, at_least=n), above, strict=True)
        )
    assert all(scores()) and min(map(len, scores(at_least=3))) == 3
    lengths = list(map(len, scores(at_least=2, mean_labels=2.5)))
    assert min(lengths) == 2 and np.mean(lengths) == pytest.approx(2.5, abs=0.01)
    lines = run_cli("predict", "test.txt", "--threshold", 0.9, "--at-least", 1, "--out", "-", cwd=folder).stdout
    assert [json.loads(line)["scores"][0] for line in lines.splitlines()] == [row[0] for row in ranked]
    for selection in ({"min_precision": 0.8}, {"top_k": 1}, {"mean_labels": 1.5}):
        with pytest.raises(streamhier.SettingsError, match="--at-least"):
            scores(at_least=2, **selection)


def test_a_precision_holds_within_a_part_of_the_taxonomy(folder):
    whole, part = (predicted("model.zarr", folder / "test.txt", min_precision=0.8, under=one) for one in (None, 3))
    allowed = {
        label for row in predicted("model.zarr", folder / "test.txt", top_k=100, under=3) for label in row["labels"]
    }
    assert [row["labels"] for row in part] == [[one for one in row["labels"] if one in allowed] for row in whole]
    assert any(row["labels"] for row in part) and part != whole


def test_no_figure_is_given_at_a_k_that_the_lists_are_too_short_for(folder):
    streamhier.predict("test.txt", out="five.jsonl", top_k=5)
    streamhier.predict("test.txt")
    bare, five = streamhier.evaluate("test.txt"), streamhier.evaluate("test.txt", "five.jsonl")
    assert all((bare[name] is not None) == name.endswith("@1") for name in bare if "@" in name)
    assert {name.partition("@")[2] for name in five if five[name] is None} == {"10", "20"}
    against = streamhier.evaluate("test.txt", against="five.jsonl", report="report.html")["against"]["measures"]
    assert against["p@5"] == {"other": five["p@5"], "difference": None, "low": None, "high": None}
    assert re.search(r"nDCG@5 +n/a .*--top-k 5", run_cli("evaluate", "test.txt", cwd=folder).stdout)


@pytest.mark.parametrize("preset", ["default", "lshtc3"])
def test_a_holdout_ranks_fully(folder, preset):
    holdout = streamhier.train(preset=preset, holdout=0.2, overwrite=True).holdout
    left_out = Roles.of(Corpus("corpus.zarr"), resolve_settings(holdout=0.2), 10_000).left_out
    write(folder / "out.txt", "".join(np.array((folder / "train.txt").read_text().splitlines(keepends=True))[left_out]))
    for selection, names in (({"top_k": 20}, ("ndcg@5", "ndcg@20", "p@3")), ({}, ("lbmif", "mean_labels"))):
        streamhier.predict("out.txt", **selection)
        measures = streamhier.evaluate("out.txt")
        assert [holdout[name] for name in names] == pytest.approx([measures[name] for name in names], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", "id,text,labels\n1,a pan,Pans\n"),
        (
            "feedback.jsonl",
            '{"saved": "2025-03-01T09:30:00+00:00", "id": "a", "text": "a", "labels": [], "rejected": []}\n',
        ),
        (
            "mixed.jsonl",
            '{"id": 1, "labels": [], "scores": []}\n{"id": 2, "labels": [5], "scores": [], "note": "mine"}\n',
        ),
        ("edited.csv", "id,rank,label,name,path,score\n1,1,5,5,5,0.5,checked\n"),
        ("pairs.txt", "10 12\n"),
        ("binary.gz", "\x00\x01"),
    ],
)
def test_a_file_of_the_users_is_replaced_only_on_request(folder, name, content):
    path = write(folder / name, content)
    with pytest.raises(streamhier.SettingsError, match="--overwrite"):
        streamhier.predict("test.txt", out=name)
    assert path.read_bytes() == content.encode()
    streamhier.predict("test.txt", out=name, overwrite=True)
    assert streamhier.evaluate("test.txt", name)["p@1"] > 0.5


@pytest.mark.parametrize(("name", "format_"), [("a.jsonl", None), ("a.csv.gz", None), ("a", "kaggle"), ("a", "lshtc")])
def test_our_own_predictions_are_replaced_until_they_are_edited(folder, name, format_):
    for _ in range(2):
        streamhier.predict("test.txt", out=name, format=format_)
    if format_ != "lshtc":  # as in a copy, or a file of an earlier version
        os.removexattr(name, MARK)
        streamhier.predict("test.txt", out=name, format=format_)
    (folder / name).write_bytes((folder / name).read_bytes().replace(b"1", b"2", 1))
    assert "--overwrite" in run_cli("predict", "test.txt", "--out", name, cwd=folder, ok=False).stderr
    run_cli("predict", "test.txt", "--out", name, "--overwrite", cwd=folder)


def test_a_report_replaces_only_a_report(folder):
    streamhier.predict("test.txt")
    with pytest.raises(streamhier.SettingsError, match="--overwrite"):
        streamhier.evaluate("test.txt", report=write(folder / "index.html", "<!doctype html>\n<title>Mine</title>"))
    streamhier.evaluate("test.txt", report="index.html", overwrite=True)
    os.removexattr("index.html", MARK)
    assert streamhier.evaluate("test.txt", report="index.html")


@pytest.mark.parametrize("name", ["p.ods", "p.MRC", "p.tsv.gz", "p.zip"])
def test_an_ending_of_a_format_that_we_do_not_write_is_refused(folder, name):
    with pytest.raises(streamhier.SettingsError, match="The formats are"):
        streamhier.predict("test.txt", out=name)
    assert not (folder / name).exists()


@pytest.mark.parametrize(
    ("flags", "config", "name"),
    [
        (["--learner", "pegasos", "--loss", "squared-hinge"], "", "loss"),
        (["--preset", "lshtc4", "--epsilon", 0.1], "", "epsilon"),
        (["--preset", "lshtc3", "--optimize", "macro-f1"], "", "optimize"),
        ([], "steps_per_document = 7", "steps_per_document"),
        (["--preset", "lshtc3"], "neighbours = true", "neighbours"),
        (["--weighting", "none"], "idf_power = 2", "idf_power"),
        ([], "mean_labels = 3", "mean_labels"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused_by_name(folder, flags, config, name):
    done = run_cli("train", *flags, "--config", write(folder / "my.toml", config), "--overwrite", cwd=folder, ok=False)
    assert f"{name} does nothing with" in done.stderr


@pytest.mark.parametrize("preset", preset_names())
def test_a_copy_of_a_preset_is_taken(preset):
    settings = resolve_settings(preset)
    assert resolve_settings(**settings.model_dump()) == settings
    assert resolve_settings(config=PRESETS / f"{preset}.toml") == settings.model_copy(update={"preset": "default"})


@pytest.mark.parametrize("flags", [["--terms", "words"], ["--edge-order", "child-first"], ["--name-column", "x"]])
def test_a_flag_of_ingest_that_would_do_nothing_is_refused_by_name(tiny, flags):
    assert flags[0] in run_cli("ingest", "train.txt", *flags, cwd=tiny, ok=False).stderr


@pytest.mark.parametrize("format_", ["csv", "jsonl"])
def test_our_own_file_reads_back_whatever_its_labels_hold(tmp_path, monkeypatch, format_):
    monkeypatch.chdir(tmp_path)
    labels = {"pan": "a\rb", "knife": "a\nb", "tent": "c\r\nd", "saw": "e\u2028f\x85g"}
    rows = [
        {"id": f"x\r{n}{text}", "text": text, "labels": [label]} for n in range(9) for text, label in labels.items()
    ]
    write(tmp_path / "train.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    streamhier.ingest("train.jsonl")
    streamhier.train()
    streamhier.predict("train.jsonl", out="out", format=format_, top_k=1)
    assert streamhier.evaluate("train.jsonl", "out")["p@1"] == 1


def test_no_command_lets_users_text_steer_the_terminal(tmp_path):
    evil = "\x1b]0;x\x07\x9b2J\u202e"
    rows = [
        {"id": f"{text}{evil}{n}", "text": text, "labels": [text + evil]} for n in range(9) for text in ("pan", "saw")
    ]
    write(tmp_path / "train.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write(tmp_path / "new.jsonl", json.dumps({"id": evil, "text": "tent", "labels": ["tent" + evil]}))
    write(tmp_path / "other.jsonl", '{"labels": []}\n' * len(rows))
    write(tmp_path / f"{evil}.jsonl", "")
    shown = ""
    for command in (
        ["ingest", "train.jsonl", f"{evil}.jsonl"],
        ["train"],
        ["predict", "train.jsonl"],
        ["evaluate", "train.jsonl", "--against", "other.jsonl"],
        ["explain", "train.jsonl"],
        ["update", "new.jsonl"],
    ):
        done = run_cli(*command, cwd=tmp_path)
        shown += done.stdout + done.stderr
    shown += run_cli("predict", evil, cwd=tmp_path, ok=False).stderr
    screen, terminal = pty.openpty()
    command = [*PROGRAM, "predict", "new.jsonl", "--out", "-", "--format", "csv"]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    shown += os.read(screen, 10_000).decode()
    assert not set(shown) & set("\x1b\x07\x9b\u202e") and shown.count("\\u001b") > 6
