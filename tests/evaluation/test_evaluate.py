import json
import os

import numpy as np
import pytest

from streamhier.api.evaluate import evaluate
from streamhier.errors import InputError, MemoryLimitError, SettingsError
from streamhier.evaluation import pairing
from streamhier.progress import Progress
from streamhier.store.group import GroupWriter
from streamhier.store.location import Location
from streamhier.store.taxonomy import write_taxonomy
from tests.helpers.basics import open_output, ranking_of, run_cli, taxonomy_of, write
from tools import score

TAXONOMY = taxonomy_of([(1, 2), (1, 3), (2, 10), (2, 11), (3, 12)])  # 10, 11 and 12 have the indices 3, 4 and 5
GOLD = "10, 12 1:1\n11 2:1\n99 3:1\n12 1:1\n"
RANKING = ranking_of([{3: 0.9, 4: 0.5, 5: 0.25}, {3: 0.6}, {5: 0.3}, {}])


def save_model(path, taxonomy, document_counts=None):
    """All of a model that evaluation reads."""
    with GroupWriter(Location.of(path)) as group:
        write_taxonomy(group, taxonomy)
        group.put("taxonomy/document_counts", np.int32(document_counts or [1] * taxonomy.n_categories))
        group.commit("model", {"numeric_ids": taxonomy.numeric_ids, "n_documents": 50})


def save_predictions(name, format=None, taxonomy=TAXONOMY, ranking=RANKING, ids=None):
    with open_output(name, format, taxonomy) as output:
        output.write(ranking, ids or map(str, range(1, len(ranking.offsets))))
    return name


def warnings_of(*arguments):
    warnings, progress = [], Progress()
    progress.warn = warnings.append
    evaluate(*arguments, progress=progress)
    return "\n".join(warnings)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("model.zarr", TAXONOMY)
    save_predictions("predictions.jsonl")
    write(tmp_path / "gold.txt", GOLD)
    return tmp_path


def test_the_command_agrees_with_the_independent_scorer(folder):
    done = run_cli("evaluate", "gold.txt", "--json", cwd=folder)
    result = json.loads(done.stdout)
    expected = score.score(score.read_truth([folder / "gold.txt"]), score.read_rankings(folder / "predictions.jsonl"))
    del expected["cut_mif"]
    expected |= {name: None for name in expected if "@" in name}  # one list in four is empty
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert result["hf"] == pytest.approx((10 / 11 + 2 / 3) / 4)
    assert "1 of 5 true labels are not in the model's taxonomy, such as '99'" in done.stderr


def test_the_command_reads_stdin_and_prints_a_table(folder):
    done = run_cli("evaluate", "gold.txt", "--predictions", "-", cwd=folder, stdin="10 12\n11\n10\n12\n")
    assert ["P@1", "0.7500"] in [line.split()[:2] for line in done.stdout.splitlines()]


@pytest.mark.parametrize("format", ["jsonl", "kaggle", "lshtc", "csv"])
@pytest.mark.parametrize("name", ["out", "out.gz", "out.zst"])
def test_every_format_scores_alike(folder, format, name):
    assert evaluate(["gold.txt"], save_predictions(name, format)) == evaluate(["gold.txt"])


def test_shards_and_batches_change_nothing(folder, monkeypatch):
    expected, lines = evaluate(["gold.txt"]), GOLD.splitlines(keepends=True)
    monkeypatch.setattr(pairing, "BATCH", 2)
    shards = [str(write(folder / name, "".join(part))) for name, part in (("a", lines[:1]), ("b", lines[1:]))]
    assert evaluate(shards) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff10 11 12\r\n10\r\n12\r\n\r\n\r\n",
        "10 11 10 12\n10\n12\n\n",
        '"id";"predicted"\n1;10 11 12\n\n2;10\n3;12\n4;',
        "ID;Rank;Label;Score;Checked\n1;1;10;0,9;y\n1;2;11;0,5;\n1;4;12;0,2;\n;;;;\n2;1;10;1;\n3;1;12;1;\n4;;;;\n",
        '"My run\nscore , label, rank, id\n0.9, "10", 1, 1\n1,11,2,1\n1,12,3,1\n  \n1,10,1,2\n1,12,1,3\n, , , 4\n',
        '\n{"labels": ["10", 11, 12]}\n\n{"labels": [10]}\n{"labels": [12]}\n{"labels": []}',
    ],
)
def test_predictions_that_passed_through_other_hands(folder, text):
    assert evaluate(["gold.txt"], str(write(folder / "out", text))) == evaluate(["gold.txt"])


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_awkward_names_and_repeated_ids_come_back(folder, format):
    labels = sorted(["=1+1", "'=2", 'a, "b"', "é; x"])
    taxonomy, ids = taxonomy_of([], extra=labels), ["=a", "=a", "007", "7"]
    save_model("named.h5", taxonomy)
    save_predictions("out", format, taxonomy, ranking_of([{index: 0.5} for index in range(4)]), ids)
    rows = [json.dumps({"id": id_, "text": "", "labels": [label]}) for id_, label in zip(ids, labels, strict=True)]
    write(folder / "gold.jsonl", "\n".join(rows))
    assert evaluate(["gold.jsonl"], "out", "named.h5")["acc"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10\n", "predictions for 1 documents, but the gold files have 4"),
        ("10\n" * 6, "predictions for 6 documents, but the gold files have 4"),
        ("", "predictions for 0 documents"),
        ('{"labels": [10]}\n{"labels": [1', "line 2: this is not a whole JSON object"),
        ('{"label": 10}\n', 'line 1: a prediction needs a list of "labels"'),
        ('{"labels": [10], "scores": ["high"]}\n', "line 1: .* one number for each label"),
        ("Id,Predicted\n1,10,12\n", "line 2: a row needs an id"),
        ('Id,Predicted\n1,"10\n', "line 2: this is not a whole CSV row"),
        ("id,rank,name\n", "line 1: the column 'label' is missing"),
        ("id,rank,label,score\n1,1,10,0.5\n2,1\n", "line 3: '2,1' lacks"),
    ],
)
def test_bad_predictions_are_refused(folder, text, message):
    write(folder / "out", text)
    with pytest.raises(InputError, match=f"^out.*{message}"):
        evaluate(["gold.txt"], "out")


def test_ids_must_agree_where_both_sides_have_them(folder):
    write(folder / "gold.csv", "id,labels\n1,10\n2,11\n4,12\n3,12\n")
    with pytest.raises(InputError, match="line 3: this is document '3', where the gold files have '4'"):
        evaluate(["gold.csv"])
    assert "paired by their order" in warnings_of(["gold.txt"], save_predictions("out", ids=["5", "6", "7", "8"]))


def test_suspicious_labels_get_a_warning(folder):
    write(folder / "gold.txt", "10 1:1\n 1:1\n")
    warnings = warnings_of(["gold.txt"], str(write(folder / "out", "10\n77\n")))
    assert "1 of 2 gold documents have no label" in warnings
    assert "such as '77'. Did another model" in warnings


def test_impossible_requests_are_refused(folder):
    with pytest.raises(InputError, match="no document has a label"):
        evaluate([str(write(folder / "unlabelled.txt", " 1:1\n" * 4))])
    with pytest.raises(InputError, match="--predictions"):
        evaluate(["gold.txt"], "absent.jsonl")
    with pytest.raises(MemoryLimitError, match="smallest that can work"):
        evaluate(["gold.txt"], mem_limit="100M")
    with pytest.raises(SettingsError, match="would replace the input"):
        evaluate(["gold.txt"], report=os.path.abspath("gold.txt"))
