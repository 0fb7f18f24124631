import csv
import errno
import gzip
import json
import os
import threading
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhier.errors import InUseError, SettingsError
from streamhier.formats.output_file import partial_path
from streamhier.formats.output_text import csv_cell, unguarded
from streamhier.hierarchy.paths import Paths
from streamhier.sparse import Ranking, offsets_of
from tests.helpers.basics import open_output, ranking_of, read_jsonl, taxonomy_of

EDGES = [(1, 2), (1, 3), (2, 10), (2, 11), (3, 12)]
TAXONOMY = taxonomy_of(EDGES)  # 10, 11 and 12 have the indices 3, 4 and 5
RANKING = ranking_of([{3: 0.91, 5: 0.4}, {}, {4: 1.0}])


def numbers():
    return map(str, count(1))


def written(path, format=None, taxonomy=TAXONOMY, ranking=RANKING, ids=None):
    with open_output(str(path), format, taxonomy) as output:
        output.write(ranking, ids or numbers())
    return path.read_text("utf-8")


def test_jsonl_has_a_line_for_each_document(tmp_path):
    assert written(tmp_path / "out").splitlines() == [
        '{"id": 1, "labels": [10, 12], "scores": [0.91, 0.4]}',
        '{"id": 2, "labels": [], "scores": []}',
        '{"id": 3, "labels": [11], "scores": [1.0]}',
    ]


def test_kaggle_and_lshtc(tmp_path):
    assert written(tmp_path / "out", "kaggle", ids=["7", "a,b", "9"]) == 'Id,Predicted\n7,10 12\n"a,b",\n9,11\n'
    assert written(tmp_path / "out", "lshtc") == "10 12\n\n11\n"


def test_csv_is_chosen_by_the_file_name_and_has_names_and_paths(tmp_path):
    taxonomy = taxonomy_of(EDGES, names={1: "Home", 2: "Kitchen", 10: 'Knives, "big"'})
    assert list(csv.reader(written(tmp_path / "out.CSV", taxonomy=taxonomy).splitlines())) == [
        ["id", "rank", "label", "name", "path", "score"],
        ["1", "1", "10", 'Knives, "big"', 'Home > Kitchen > Knives, "big"', "0.91"],
        ["1", "2", "12", "12", "Home > 3 > 12", "0.4"],
        ["2", "", "", "", "", ""],
        ["3", "1", "11", "11", "Home > Kitchen > 11", "1.0"],
    ]


def test_csv_rows_equal_those_spelled_one_by_one(tmp_path):
    taxonomy = taxonomy_of([(n, n + 1) for n in range(120)], names={n: f'é"{n}' for n in range(0, 120, 3)})
    random, paths = np.random.default_rng(0), Paths(taxonomy)
    rows = [{int(c): 0.5 for c in random.permutation(121)[:n]} for n in (0, 121, 1, 0, *random.integers(99, size=99))]
    expected = [
        [str(id_), *map(str, cells)]
        for id_, row in enumerate(rows, 1)
        for cells in [(rank, c, taxonomy.name_of(c), paths.path_of(c), 0.5) for rank, c in enumerate(row, 1)]
        or [[""] * 5]
    ]
    assert (
        list(csv.reader(written(tmp_path / "out.csv", None, taxonomy, ranking_of(rows)).splitlines()))[1:] == expected
    )


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"])
def test_formulas_stay_text(tmp_path, text):
    taxonomy = taxonomy_of([], extra=[text])
    lines = written(tmp_path / "out.csv", None, taxonomy, ranking_of([{0: 0.5}]), [text]).splitlines()
    assert next(csv.reader(lines[1:])) == [f"'{text}", "1", f"'{text}", f"'{text}", f"'{text}", "0.5"]


@given(st.text("'=-1 a,\";\n", min_size=1))
def test_a_cell_reads_back_as_its_text(text):
    assert unguarded(next(csv.reader([csv_cell(text)]))[0]) == text


def test_ids_and_labels_keep_their_spelling(tmp_path):
    taxonomy = taxonomy_of([('a"b', "é\n")], names={'a"b': "First"})
    ids = ["12", "007", "-3", "x", "1" * 30]
    written(tmp_path / "out", None, taxonomy, ranking_of([{0: 0.5, 1: 0.25}] * 5), ids)
    rows = read_jsonl(tmp_path / "out")
    assert [row["id"] for row in rows] == [12, "007", -3, "x", "1" * 30]
    assert (rows[0]["labels"], rows[0]["names"]) == (['a"b', "é\n"], ["First", "é\n"])


def test_many_batches_count_on_and_keep_every_score(tmp_path):
    random = np.random.default_rng(0)
    offsets = offsets_of(random.integers(0, 6, 5000))
    scores = np.exp(-20 * random.random(offsets[-1]) ** 4).astype(np.float32)
    ranking = Ranking(offsets, random.integers(0, 6, offsets[-1], np.int32), scores)
    with open_output(str(tmp_path / "out"), None, TAXONOMY) as output:
        ids = numbers()
        for batch in (ranking, ranking_of([]), ranking_of([{}]), ranking):
            output.write(batch, ids)
    rows = read_jsonl(tmp_path / "out")
    assert [row["id"] for row in rows] == list(range(1, 10_002))
    assert [len(row["labels"]) for row in rows[5001:]] == np.diff(offsets).tolist()
    assert [str(label) for row in rows[5001:] for label in row["labels"]] == [TAXONOMY.ids[c] for c in ranking[1]]
    assert np.array_equal(np.float32([score for row in rows[5001:] for score in row["scores"]]), scores)


def test_unusable_formats_are_refused(tmp_path):
    with pytest.raises(SettingsError, match="jsonl, kaggle, lshtc, csv"):
        written(tmp_path / "out", "xml")
    with pytest.raises(SettingsError, match="'Big knives'"):
        written(tmp_path / "out", "kaggle", taxonomy_of([("A", "Big knives")]))
    assert not os.listdir(tmp_path)


def test_a_failed_run_keeps_the_old_file_and_leaves_nothing(tmp_path):
    before = written(tmp_path / "out")
    with pytest.raises(KeyboardInterrupt), open_output(str(tmp_path / "out"), "lshtc", TAXONOMY) as output:
        output.write(RANKING, numbers())
        assert (tmp_path / "out").read_text() == before
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == before


def test_what_a_killed_run_left_is_cleaned(tmp_path):
    partial_path(tmp_path / "out").write_text("half a line" * 100)
    assert written(tmp_path / "out", "lshtc") == "10 12\n\n11\n"
    assert os.listdir(tmp_path) == ["out"]


def test_a_second_writer_is_refused(tmp_path):
    with open_output(str(tmp_path / "out"), "lshtc", TAXONOMY) as output:
        output.write(RANKING, numbers())
        with pytest.raises(InUseError, match="another process"):
            written(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "10 12\n\n11\n"


@pytest.mark.parametrize("out", ["-", "/dev/stdout"])
def test_stdout(capfd, out):
    with open_output(out, "lshtc", TAXONOMY) as output:
        output.write(RANKING, numbers())
    assert capfd.readouterr().out == "10 12\n\n11\n"


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append((tmp_path / "pipe").read_text()), daemon=True)
    reader.start()
    with open_output(str(tmp_path / "pipe"), "lshtc", TAXONOMY) as output:
        output.write(RANKING, numbers())
    reader.join(10)
    assert received == ["10 12\n\n11\n"]


def test_a_full_disk_names_the_file(tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError) as caught:
        written(tmp_path / "out")
    assert caught.value.filename == str(tmp_path / "out")
    assert not os.listdir(tmp_path)


def test_a_compressed_name_gives_a_compressed_file(tmp_path):
    with open_output(str(tmp_path / "new" / "out.jsonl.gz"), None, TAXONOMY) as output:
        output.write(RANKING, numbers())
    lines = gzip.decompress((tmp_path / "new" / "out.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line)["labels"] for line in lines] == [[10, 12], [], [11]]


def test_paths_are_shortest_and_survive_cycles_and_depth():
    paths = Paths(taxonomy_of([(0, 1), (1, 2), (2, 3), (0, 3), (4, 5), (5, 4)], closing=[(5, 4)]))
    assert [paths.path_of(category) for category in (0, 2, 3, 5)] == ["0", "0 > 1 > 2", "0 > 3", "4 > 5"]
    assert paths.depths.tolist() == [1, 2, 3, 2, 1, 2]
    deep = Paths(taxonomy_of([(n, n + 1) for n in range(5000)])).path_of(5000)
    assert deep.startswith("… > 4901 > ") and deep.endswith(" > 5000")
