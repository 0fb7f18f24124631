"""What many tests need: the program as a subprocess, a tiny corpus, and the real corpora where they exist."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from streamhier.formats.output import opener_for
from streamhier.formats.output_file import open_destination
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.permissions import EVERYONE
from streamhier.sparse import Lists, Ranking, Strings, offsets_of

ROOT = Path(__file__).parents[2]
PROGRAM = [sys.executable, "-m", "streamhier"]

H = "1 2\n1 3\n2 10\n2 11\n3 12\n"  # a hierarchy
T = "10 1:1\n11 2:1\n12 3:1\n" * 20  # a training set for it


def run_cli(*arguments, cwd, ok=True, stdin=None, env=None):
    """Run the program. It must succeed or, unless `ok`, fail; either way without a traceback."""
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)],
        cwd=cwd,
        input=stdin or "",
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def write(path, text):
    """Save text, exactly as given, and return the path."""
    path.write_bytes(text.encode())
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def shared_data(name):
    """A file or folder of the real corpora, which are not part of the project. Skips the test without it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def taxonomy_of(edges, extra=(), names=None, closing=()):
    """A taxonomy from (parent, child) ids. `extra` ids have no edge, and the edges in `closing` close a cycle."""
    ids = sorted({*extra, *(category for edge in edges for category in edge)})
    place = {category: index for index, category in enumerate(ids)}
    edges = sorted(set(edges))
    return Taxonomy(
        ids=Strings.of(map(str, ids)),
        numeric_ids=all(isinstance(category, int) for category in ids),
        names=None if names is None else Strings.of(names.get(category, "") for category in ids),
        parents=np.array([place[parent] for parent, _ in edges], np.int32),
        children=np.array([place[child] for _, child in edges], np.int32),
        closes_cycle=np.array([edge in closing for edge in edges], np.bool_),
    )


def lists_of(rows):
    sizes = np.array([len(row) for row in rows], np.int64)
    return Lists(offsets_of(sizes), np.array([item for row in rows for item in row], np.int32))


def ranking_of(rows):
    """A ranking from one {category index: score} a document, best first."""
    return Ranking(*lists_of(rows), np.array([score for row in rows for score in row.values()], np.float32))


def kernels_imported_by(module):
    """The modules of kernels that a new process has once it imports this one."""
    code = f"import {module}; from streamhier.kernels.cache_folders import imported; print(*imported)"
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()


@contextmanager
def open_output(out, format, taxonomy):
    opener = opener_for(out, format, taxonomy)
    with open_destination(out, EVERYONE) as file, opener(out, file, ()) as output:
        yield output
