"""Damaged input is refused and never read in part. Input past a limit is refused with its cause, under the limit."""

import bz2
import gzip
import json
import lzma
import re
import subprocess
import sys

import pytest

import streamhier
from streamhier.errors import MemoryLimitError
from streamhier.formats import compression
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.document_readers import columns
from streamhier.formats.taxonomy_readers.nesting import Nesting
from streamhier.memory import Limit
from tests.helpers.basics import PROGRAM, T, run_cli, write
from tests.helpers.ingesting import contents_of, ingested, refusal, saved, taxonomy_in
from tools.measure import measure

zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
PACKERS = {"xz": lzma.compress, "bz2": bz2.compress, "gz": gzip.compress, "zst": zstd.compress}
ROWS = [("".join(f"{10 + n % 3} {n}:1\n" for n in range(start, start + 1000))).encode() for start in (0, 1000, 2000)]
SKOS = "http://www.w3.org/2004/02/skos/core#"
RDF = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:s="{SKOS}">'


def refused_within(limit_mb, folder, *arguments):
    run = measure([*PROGRAM, *arguments, "--mem-limit", f"{limit_mb}M"], folder, timeout=300)
    assert run.returncode in (3, 4) and run.peak_bytes < limit_mb * 10**6, run
    return run.stderr.splitlines()[-1]


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("place", [0, 5, 40, -3])
def test_every_stream_is_read_and_a_damaged_one_is_refused(tmp_path, ending, place):
    streams = [bytearray(PACKERS[ending](rows)) for rows in ROWS]
    assert len(contents_of(ingested(tmp_path, b"".join(streams), name=f"whole.{ending}"))) == 3000
    streams[1][place:] = b"" if place < 0 else bytes(byte ^ 0xFF for byte in streams[1][place:])
    path = saved(tmp_path, b"".join(streams), f"damaged.{ending}")
    assert f"damaged.{ending}" in refusal(streamhier.ingest, path, corpus=tmp_path / "other.zarr")


@pytest.mark.parametrize("n_zeros", [4, 8, 3 * compression.PIECE_BYTES])
def test_padding_between_xz_streams_is_skipped(tmp_path, n_zeros):
    content = b"".join(lzma.compress(rows) + bytes(n_zeros) for rows in ROWS)
    assert len(contents_of(ingested(tmp_path, content, name="padded.xz"))) == 3000


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv"])
@pytest.mark.parametrize("good", ["", '{"text": "a pan", "labels": ["x"]}\n'])
@pytest.mark.parametrize("n_zeros", [100, 4096, 300_000])
def test_zeros_in_place_of_text_are_refused_by_name(tmp_path, name, good, n_zeros):
    shards = (
        saved(tmp_path, "text,labels\na pan,x\n", "good.csv"),
        saved(tmp_path, good.encode() + bytes(n_zeros), name),
    )
    assert re.search(f"{name}, line .: it has NUL bytes", refusal(streamhier.ingest, shards, corpus=tmp_path / "c.h5"))


def test_predict_refuses_a_shard_of_zeros_and_names_an_empty_one(tiny):
    streamhier.ingest(tiny / "train.txt", corpus=tiny / "corpus.zarr")
    streamhier.train(tiny / "corpus.zarr", tiny / "model.zarr")
    assert "b.txt is empty" in run_cli("predict", "train.txt", write(tiny / "b.txt", ""), cwd=tiny).stderr
    done = run_cli("predict", "train.txt", write(tiny / "b.txt", "\0" * 9), cwd=tiny, ok=False)
    assert "b.txt, line 1: it has NUL bytes" in done.stderr


@pytest.mark.parametrize("row", ["a pan,x\n", "a cast-iron pan with a lid " * 40 + ",x\n", "ä\U0001f600,x\n"], ids=len)
def test_an_unclosed_quote_is_refused_with_its_line(tmp_path, row):
    write(tmp_path / "train.csv", 'text,labels\na saw,y\n"a knife,z\n' + row * (35_000_000 // len(row.encode())))
    assert "train.csv, line 3: a quote in the row" in refused_within(450, tmp_path, "ingest", "train.csv")


@pytest.mark.parametrize("n_lines", [3, 600_000])
def test_an_unclosed_long_string_in_turtle_is_named(tiny, n_lines):
    head = f'@prefix s: <{SKOS}> .\n<a> s:note """one\ntwo""" .\n<b> s:note """three .\n'
    write(tiny / "v.ttl", head + "<http://x.org/c1> s:broader <http://x.org/c2> .\n" * n_lines)
    assert "v.ttl, line 4: the text in triple quotes" in refused_within(
        450, tiny, "ingest", "train.txt", "--hierarchy", "v.ttl"
    )


def nested(ending, depth):
    if ending == "jsonld":
        levels = "".join(f'"@id": "http://x/{n}", "s:note": "}}]\\"", "s:narrower": {{' for n in range(depth))
        return f'{{"@context": {{"s": "{SKOS}"}}, {levels}"@id": "http://x/last"' + "}" * (depth + 1)
    if ending == "rdf":
        levels = "".join(f'<s:Concept rdf:about="http://x/{n}"><!-- </a></a> --><s:narrower>' for n in range(depth))
        return (
            f'{RDF}{levels}<s:Concept rdf:about="http://x/last"/>' + "</s:narrower></s:Concept>" * depth + "</rdf:RDF>"
        )
    return f"<a:a> <{SKOS}narrower> <a:b> . <a:a> <a:n> " + "<<( <a:a> <a:n> " * depth + "1" + " )>>" * depth + " ."


@pytest.mark.parametrize("ending", ["jsonld", "rdf", "ttl"])
def test_nesting_is_read_up_to_a_stated_depth(tiny, ending):
    assert len(taxonomy_in(tiny, nested(ending, 90), f"fine.{ending}").parents) == (1 if ending == "ttl" else 90)
    write(tiny / f"deep.{ending}", nested(ending, 100_000))
    message = refused_within(450, tiny, "ingest", "train.txt", "--hierarchy", f"deep.{ending}")
    assert "nested more than 200 deep" in message


@pytest.mark.parametrize(
    ("ending", "syntax", "depth"), [("jsonld", "JSON_LD", 8), ("rdf", "RDF_XML", 16), ("ttl", "N3", 7)]
)
@pytest.mark.parametrize("length", [1, 2, 3, 7, 1000])
def test_the_depth_does_not_depend_on_where_pieces_end(ending, syntax, depth, length):
    text, nesting = nested(ending, 7).replace("<!-- </a>", "<![CDATA[<b>]]><!-- </a>"), Nesting(syntax)
    assert max(nesting.deepest_in(text[start : start + length]) for start in range(0, len(text), length)) == depth


@pytest.mark.parametrize("cell", ["XFD1", "XFD2", "A1048576", "XFD1048576"])
def test_a_stray_cell_at_the_edge_of_a_sheet_is_read_or_named(tmp_path, cell):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("text", "labels"), *[("a pan", "x")] * 2000]:
        book.active.append(row)
    book.active[cell] = "note"
    book.save(path := tmp_path / "train.xlsx")
    if cell.startswith("A"):
        assert streamhier.ingest(path, corpus=tmp_path / "corpus.h5").n_documents == 2001
    else:
        assert f"the cell {cell} stands" in refusal(streamhier.ingest, path, corpus=tmp_path / "corpus.h5")


def test_a_large_dictionary_is_refused_with_the_limit_that_it_needs(tiny):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 512 << 20}]
    with lzma.open(tiny / "large.txt.xz", "wb", filters=filters) as file:
        file.writelines([T.encode(), *[b"# " + b"x" * 100_000 + b"\n"] * 3000])
    (tiny / "small.txt.xz").write_bytes(lzma.compress(T.encode(), filters=filters))
    run_cli("ingest", "small.txt.xz", "--mem-limit", "450M", cwd=tiny)
    streamhier.train(tiny / "corpus.zarr", tiny / "model.zarr")
    for command in (("ingest", "large.txt.xz", "--overwrite"), ("predict", "large.txt.xz")):
        message = refused_within(450, tiny, *command)
        assert "dictionary takes 538 MB" in message
        run_cli(*command, *re.search(r"--mem-limit \d+M", message)[0].split(), cwd=tiny)


def test_the_work_on_a_header_grows_as_its_columns_do(tmp_path, monkeypatch):
    calls, plain = [], columns.plain
    monkeypatch.setattr(columns, "plain", lambda name: calls.append(name) or plain(name))
    names = [f"c{n}" for n in range(1000)]
    rows = [["text", *names], *([f"word{n}", *("01"[n == at] for at in range(1000))] for n in range(20))]
    reading = streamhier.Reading(labels_column=names)
    corpus = ingested(tmp_path, "".join(",".join(row) + "\n" for row in rows), name="wide.csv", reading=reading)
    assert [labels for labels, _ in contents_of(corpus)] == [[name] for name in names[:20]]
    assert len(calls) < 50 * len(names)


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_closed_standard_streams_end_quietly(tiny, closing):
    for command in ("ingest train.txt", "train --json", "predict train.txt --out -", "info model.zarr"):
        shell = ["sh", "-c", f'"$@" {closing}', "sh", *PROGRAM, *command.split()]
        done = subprocess.run(shell, cwd=tiny, capture_output=True, text=True)
        assert "Traceback" not in done.stderr and "Error" not in done.stderr
    assert json.loads(run_cli("info", "model.zarr", "--json", cwd=tiny).stdout)["n_documents"] == 60


def test_what_one_part_was_refused_is_not_held_against_another():
    budget = ReadingBudget(Limit(450 * 10**6))
    with pytest.raises(MemoryLimitError, match="reader"):
        budget.hold("reader", 10**9)
    budget.hold("terms", 10**6)
    assert budget.parts == {"terms": 10**6}
