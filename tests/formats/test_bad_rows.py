"""Where bad rows are taken, each costs only itself. A document may have a weight."""

import gzip
import json

import numpy as np
import pytest

from streamhier.formats import source
from streamhier.formats.categories import Categories
from streamhier.formats.documents import DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import Reading
from streamhier.progress import WARNINGS_ONLY
from streamhier.tokeniser import Tokeniser
from tests.helpers.ingesting import refusal, saved, workbook

TEXT = Tokeniser.of(terms="words")
KINDS = {  # the header, a good row, and bad rows with their causes
    "a.jsonl": (
        b"",
        b'{"text": "word%d"}',
        {
            b'{"text": "a': "invalid JSON",
            b'{"': "invalid JSON",
            b"7": "no JSON object",
            b'{"body": "a"}': "no column 'text'",
            b'{"id": {"en": "a"}, "text": "a"}': "must be text",
            b'{"text": "caf\xe9"}': "byte 0xe9",
            b'{"text": \xff': "byte 0xff",
        },
    ),
    "a.csv": (
        b"text,note\n",
        b"word%d,x",
        {
            b"a,b,c": "3 cells",
            b"a": "1 cell",
            b'"a\nb",c,d': "3 cells",
            b'"open,x': "a quote",
            b"a,caf\xe9": "byte 0xe9",
            b'"a\n\xe9",x': "byte 0xe9",
        },
    ),
    "a.tsv": (b"", b"word%d\t<http://x/1>", {b"a\tb": "expected URIs", b"\xe9\t<http://x/1>": "byte 0xe9"}),
    "lines": (b"", b"word%d", {b"caf\xe9": "byte 0xe9"}),
    "numeric": (b"", b"1 %d:1", {b"1 2:x": "finite number", b"1 2": "feature:value", b"\xe9 1:1": "byte 0xe9"}),
}


def read(paths, tokeniser, on_bad_row=None):
    """Return each document's number and features."""
    rows = []
    with DocumentFiles(paths, Reading(), WARNINGS_ONLY, on_bad_row=on_bad_row) as files:
        for batch in (piece.parse() for piece in files.pieces(tokeniser, piece_bytes=900)):
            documents = batch.documents
            features = [tuple(documents.sliced(at, at + 1).features) for at in range(len(documents))]
            rows += zip(batch.row_numbers, features, strict=True) if on_bad_row else features
    return rows


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("step", [7, 97])
def test_a_bad_row_costs_one_row(tmp_path, monkeypatch, name, step):
    monkeypatch.setattr(source, "LINES_LENGTH", 200)
    monkeypatch.setattr(source, "HEAD_LENGTH", 400)
    (header, good, faults), tokeniser = KINDS[name], None if name == "numeric" else TEXT
    rows = [good % n for n in range(800)]
    whole = read([saved(tmp_path, header + b"\n".join(rows), name)], tokeniser) * 2
    places = [*range(step, 800, step), 798, 799]
    for count, place in enumerate(places := sorted(set(places))):
        rows[place] = list(faults)[count % len(faults)]
    path, bad = saved(tmp_path, header + b"\n".join(rows), name), []
    kept = [(at + 1, features) for at, features in enumerate(whole) if at % 800 not in places]
    assert read([path, path], tokeniser, bad.append) == kept
    lines = np.cumsum([1 + header.count(b"\n"), *(row.count(b"\n") + 1 for row in rows)])
    assert [(one.file, one.line, one.raw) for one in bad] == 2 * [
        (path, lines[place], rows[place].decode(errors="backslashreplace")) for place in places
    ]
    assert all(faults[rows[place]] in one.cause for place, one in zip(places, bad, strict=False))
    assert f"{name}, line " in refusal(read, [path], tokeniser)


def ids_and_numbers(paths, tokeniser, on_bad_row):
    with DocumentFiles(paths, Reading(), WARNINGS_ONLY, on_bad_row=on_bad_row) as files:
        batches = [piece.parse() for piece in files.pieces(tokeniser, piece_bytes=900)]
    return [(one.documents.ids[at], number) for one in batches for at, number in enumerate(one.row_numbers)]


def test_own_ids_stay_and_the_first_row_may_be_bad(tmp_path):
    path, bad = saved(tmp_path, '{"\n{"id": "k", "text": "a"}\n{"text": "b"}\n', "a.jsonl"), []
    assert ids_and_numbers([path], TEXT, bad.append) == [("k", 2), ("", 3)]
    path = saved(tmp_path, "Id,Data\n7 0 1:1\n8,0 1:1\n")
    assert ids_and_numbers([path], None, bad.append) == [("8", 2)]
    assert [one.line for one in bad] == [1, 2]


def test_a_bad_document_of_a_folder_or_of_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    (folder := tmp_path / "texts").mkdir()
    saved(folder, b"caf\xe9", "1.txt"), saved(folder, "tea", "2.txt")
    parquet.write_table(arrow.table({"text": [b"\xe9", b"tea"]}), path := str(tmp_path / "a.parquet"))
    bad = []
    assert ids_and_numbers([str(folder), path], TEXT, bad.append) == [("2", 2), ("", 4)]
    assert [(one.line, one.raw) for one in bad] == [(None, None), (1, None)] and "1.txt" in bad[0].cause


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("id,body\n1,a\n", "a.csv", "no column 'text'"),
        ('[\n{"text": "a"}\n]\n', "a.json", "jq -c"),
        (gzip.compress(b"a pan\n" * 99)[:-9], "a.gz", "truncated"),
        (gzip.compress(b"a pan\n"), "a.txt", "compressed"),
    ],
    ids=range(4),
)
def test_a_fault_of_the_whole_file_still_raises(tmp_path, content, name, cause):
    assert cause in refusal(read, [saved(tmp_path, content, name)], TEXT, [].append)


def weights_in(path, column="w", tokeniser=TEXT):
    labels = LabelReader(Categories(), None, WARNINGS_ONLY)
    with DocumentFiles([path], Reading(weight_column=column), WARNINGS_ONLY, labels=lambda _: labels) as files:
        return [piece.parse().weights for piece in files.pieces(tokeniser)]


def test_weights_in_every_format_with_columns(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rows = [{"w": weight, "text": "a", "labels": "x"} for weight in (2, 0.5, 1e-3)]
    parquet.write_table(arrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    for path in (
        str(tmp_path / "a.parquet"),
        saved(tmp_path, "\n".join(map(json.dumps, rows)), "a.jsonl"),
        saved(tmp_path, 'text,labels,W\na,x,2\na,x," 0.5"\na,x,1e-3\n', "a.csv"),
        workbook(tmp_path, Rows=[list(rows[0]), *(row.values() for row in rows)]),
    ):
        [weights] = weights_in(path)
        assert weights.dtype == np.float32 and weights.tolist() == np.float32([2, 0.5, 1e-3]).tolist()
        assert weights_in(path, None) == [None]


def test_weights_hold_far_down_a_file(tmp_path):
    path = saved(tmp_path, "text,labels,w\n" + "".join(f"a pan with a lid,x,{n}\n" for n in range(1, 30_000)))
    assert np.concatenate(weights_in(path)).tolist() == list(range(1, 30_000))


@pytest.mark.parametrize(
    "weight", [0, -1, "nan", "inf", 1e39, 1e-50, "", None, True, [2], "0,5", 10**30 * 10**30], ids=repr
)
def test_a_bad_weight_is_refused_with_its_line(tmp_path, weight):
    path = saved(tmp_path, "".join(json.dumps({"text": "a", "labels": "x", "w": one}) + "\n" for one in (1, weight)))
    assert "train.txt, line 2: the weight must be a number from 0.000001 to 1000000" in refusal(weights_in, path)


@pytest.mark.parametrize(
    ("content", "tokeniser"), [("text,labels\na,x\n", TEXT), ("a\t<http://x/1>\n", TEXT), ("1 1:1\n", None)]
)
def test_a_file_without_the_column_of_weights_is_refused(tmp_path, content, tokeniser):
    assert "--weight-column" in refusal(weights_in, saved(tmp_path, content), tokeniser=tokeniser)
