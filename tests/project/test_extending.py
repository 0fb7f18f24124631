"""A reader, a learner and a source of evidence each take one file and one line, as `docs/architecture.md` says."""

import json
import shutil
import subprocess
import sys

from tests.helpers.basics import ROOT, write

READER = """
from streamhier.formats.document_readers.reader import Record, Records

def fits(source, reading):
    return "=>" in source.head

def read(source, wanted):
    parts = ((number, *line.strip().split("=>")) for number, line in source.lines())
    return Records("arrows", (Record(number, None, [text], [label]) for number, text, label in parts))
"""
LEARNER = """
from streamhier.solver.dcasvm import fit_dcasvm
from streamhier.solver.problem import Learner

LEARNER = Learner(lambda problem, rows, is_rough: fit_dcasvm(problem, rows, False))
"""
SOURCE = """
import numpy as np
from streamhier.evidence.source import Source, SourceFindings

class Parity(Source):
    name, inputs = "parity", ("is_odd",)

    @classmethod
    def fit(cls, examples):
        return {"is_odd": np.arange(len(examples.document_counts), dtype=np.float32) % 2}

    def __init__(self, arrays, document_counts, n_features):
        self.is_odd = arrays["is_odd"]

    def examine(self, batch):
        def describe(candidates, inputs):
            inputs[:, 0] = self.is_odd[candidates.items]

        return SourceFindings(None, describe)
"""
NEW_FILES = {"formats/document_readers/arrows.py": READER, "solver/exact.py": LEARNER, "evidence/parity.py": SOURCE}
NEW_LINES = [
    ("formats/options.py", "DOCUMENT_READERS = {", '"arrows": "arrows",'),
    ("config.py", "LEARNERS = {", '"exact": ("exact", DUAL),'),
    ("evidence/sources.py", "import numpy as np", "\nfrom streamhier.evidence.parity import Parity"),
    ("evidence/sources.py", "    Embeddings,", " Parity,"),
]


def test_the_three_work_together_in_a_copy_of_the_package(tmp_path):
    package = shutil.copytree(ROOT / "streamhier", tmp_path / "streamhier")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    for name, source in NEW_FILES.items():
        write(package / name, source)
    for name, place, line in NEW_LINES:
        write(package / name, (package / name).read_text().replace(place, place + line, 1))
    for name, numbers in {"train.txt": range(200), "new.txt": range(200, 210)}.items():
        write(tmp_path / name, "".join(f"thing{n % 4} number{n}=>kind{n % 4}\n" for n in numbers))

    def run(command):
        arguments = [sys.executable, "-m", "streamhier", *command.split(), "--json"]
        return json.loads(subprocess.check_output(arguments, cwd=tmp_path))

    for command in ("ingest train.txt", "train --learner exact", "update new.txt", "predict new.txt --top-k 1"):
        run(command)
    facts = run("info model.zarr")
    assert facts["settings"]["learner"] == "exact" and "parity" in facts["sources"]
    assert run("evaluate new.txt")["p@1"] == 1
