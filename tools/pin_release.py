#!/usr/bin/env python3
"""Have the release write what `tests/test_release.py` holds the checkout to, into `tests/release/`.

    python -m tools.pin_release [--release FOLDER]

That is its interface, the examples of its Python page, and small stores with their descriptions and predictions.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from tools.release import CHECKOUT, add_release_option, python_in, release_folder, streamhier_in

PINNED = CHECKOUT / "tests" / "release"
PRESETS = ("default", "best", "lshtc3")
SHARDS = {"numeric": "test.txt", "text": "test.csv"}
MODELS = [  # each preset in each format, and for each kind of documents
    (kind, preset, ("zarr", "h5")[(row + column) % 2])
    for row, kind in enumerate(SHARDS)
    for column, preset in enumerate(PRESETS)
]
SELECTIONS = {"bare": (), "top": ("--top-k", 5)}
RANDOM_CORPUS = """
from pathlib import Path
from tests.corpora import random_corpus
random_corpus(Path(), n_documents=2400, n_inner=6, n_leaves=20, n_features=80, store="numeric.zarr")
"""


def write_stores(release: Path, folder: Path) -> None:
    def run(*arguments: object) -> str:
        return streamhier_in(release, *arguments, cwd=folder).stdout

    python_in(release, "-c", RANDOM_CORPUS, cwd=folder)
    run("ingest", "train.txt", "--hierarchy", "hierarchy.txt", "--corpus", "numeric.h5")
    for name in ("train.txt", "hierarchy.txt"):
        (folder / name).unlink()
    (folder / "test.txt").write_text("".join((folder / "test.txt").read_text().splitlines(keepends=True)[:30]))
    shutil.copy(release / "docs/tutorial/test.csv", folder)
    for ending in ("zarr", "h5"):
        run("ingest", release / "docs/tutorial/train.csv", "--corpus", f"text.{ending}")
    for kind, preset, ending in MODELS:
        model = f"{kind}-{preset}.{ending}"
        run("train", "--corpus", f"{kind}.{ending}", "--model", model, "--preset", preset, "--holdout", 0.05)
        for name, flags in SELECTIONS.items():
            run("predict", SHARDS[kind], "--model", model, "--out", f"{model}.{name}.jsonl", *flags)
    for store in [*folder.glob("*.zarr"), *folder.glob("*.h5")]:
        Path(f"{store}.json").write_text(run("info", store.name, "--json"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_release_option(parser)
    release = release_folder(parser.parse_args().release)
    (PINNED / "interface.json").write_text(python_in(release, CHECKOUT / "tools/interface.py").stdout)
    examples = re.findall(r"^```python\n(.*?)^```", (release / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)
    (PINNED / "examples.txt").write_text("\n".join(examples))
    with tempfile.TemporaryDirectory() as work:
        write_stores(release, Path(work))
        shutil.make_archive(str(PINNED / "stores"), "xztar", work, owner="root", group="root")
