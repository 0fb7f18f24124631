"""Measured ≤ projected ≤ limit, on awkward shapes, for the program as a subprocess."""

import json
import sys

import numpy as np
import pytest

from tests.helpers.basics import PROGRAM, read_jsonl, write
from tests.helpers.limits import peak_and_least_limit
from tools.measure import measure

LIMIT = 400_000_000
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def lines_of(labels, length, n_features):
    """Each document has a feature that gives its label away, and random others."""
    words = np.random.default_rng(0).integers(10**6, 10**6 + n_features, size=(500, length))
    tails = ["".join(f" {word}:1" for word in some) for some in words[: len(labels)].tolist()]
    return "".join(f"{label} {label}:90{tails[place % 500]}\n" for place, label in enumerate(labels))


def huge_leaf():
    return [(0, 1), (0, 2), (0, 3)], lines_of([2, 3] * 500 + [1] * 150_000, 120, 5000), "default"


def wide_node():
    return [(0, leaf) for leaf in range(1, 100_001)], lines_of(range(1, 100_001), 2, 1000), "default"


def deep_chain(preset="lshtc3"):
    edges = [(node, node + 1) for node in range(100_000)] + [(100_000, 100_001), (100_000, 100_002)]
    return edges, lines_of([100_001, 100_002, 50_000] * 20, 2, 1000), preset


def labelled_chain():
    return deep_chain()[0], lines_of(range(1, 100_001, 4), 2, 1000), "default"


def many_parents():
    edges = [(1000 + parent, leaf) for parent in range(300) for leaf in range(parent % 7, 200, 7)]
    return edges, lines_of(list(range(200)) * 10, 5, 1000), "lshtc3"


def long_documents():
    return [(0, 1), (0, 2), (0, 3)], lines_of([1, 2, 3] * 10, 40_000, 300_000), "best"


@pytest.mark.parametrize("shape", [huge_leaf, wide_node, deep_chain, labelled_chain, many_parents, long_documents])
def test_the_peak_is_under_the_projection_and_that_under_the_limit(shape, tmp_path):
    edges, lines, preset = shape()
    write(tmp_path / "hierarchy.txt", "".join(f"{parent} {child}\n" for parent, child in edges))
    write(tmp_path / "train.txt", lines)
    sample = lines.splitlines(keepends=True)[:60]
    write(tmp_path / "test.txt", "".join(sample))

    def run(*arguments):
        done = measure([*PROGRAM, *arguments, "--mem-limit", LIMIT], tmp_path).checked()
        assert done.peak_bytes <= LIMIT
        return done

    run("ingest", "train.txt", "--hierarchy", "hierarchy.txt")
    planned = json.loads(run("train", "--preset", preset, "--dry-run", "--json").stdout)
    assert not (tmp_path / "model.zarr").exists()
    assert (planned["n_streaming_tasks"] > 0) == (shape is huge_leaf)
    assert run("train", "--preset", preset).peak_bytes <= planned["projected_peak_bytes"] <= LIMIT
    run("predict", "test.txt")
    best = [row["labels"][0] for row in read_jsonl(tmp_path / "predictions.jsonl")]
    assert np.mean([line.startswith(f"{label} ") for line, label in zip(sample, best, strict=True)]) > 0.8


def test_raw_text_is_trained_calibrated_and_updated_under_the_least_limit(tmp_path):
    random = np.random.default_rng(0)
    words = random.integers(97, 123, (60_000, 8), np.uint8).view("S8")[:, 0].astype(str)
    for name, n_documents in {"train": 25_000, "later": 6000, "new": 2000}.items():
        labels, others = random.integers(3000, size=n_documents), 60_000 * random.random((n_documents, 14)) ** 3
        texts = (" ".join(row) for row in words[np.column_stack([59_999 - labels, others.astype(int)])])
        lines = (f"{text},{words[-1 - label]}\n" for text, label in zip(texts, labels, strict=True))
        write(tmp_path / f"{name}.csv", "text,labels\n" + "".join(lines))
    for command in "ingest train.csv", "train --preset best", "calibrate later.csv", "update new.csv":
        peak, limit = peak_and_least_limit(command.split(), tmp_path)
        assert peak <= limit <= 500 * 10**6, command
