#!/usr/bin/env python3
"""Time and peak memory under a limit, measured from outside, on the synthetic corpora of `tools/synth.py`.

    python -m tools.bench_memory FOLDER [CASE...] [--minutes 20]

Corpora that FOLDER lacks are generated there. Prints a Markdown row for each command. The cases are:

    large         Large-sized, default, under 1G and 16G; and scale 0.1 under 1G, for the growth in time
    large-0.2     scale 0.2 under 1G; then runs killed at 35%, 25% and 20% of that time, and the last one, in 7 rounds
    medium        Medium-sized, default, under 450M from Zarr (on a cold kernel cache) and HDF5, and under 90G
    medium-best   Medium-sized, best, under 500M
    medium-lshtc3, large-0.1-lshtc3
    large-lshtc3  under 2G, killed after --minutes and resumed for a tenth of that
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streamhier.memory import parse_size
from tools import synth
from tools.measure import Measured, measure

N_ROUNDS = 7  # of kills: the runs are so short that the machine's drift decides a single round


@dataclass
class Bench:
    folder: Path
    minutes: float
    cache: str | None = None  # a NUMBA_CACHE_DIR to use instead of the usual one

    def run(self, title: str, limit: str, *arguments: object, timeout: float | None = None) -> Measured:
        command = [sys.executable, "-m", "streamhier", *arguments, "--mem-limit", limit]
        done = measure(command, self.folder, timeout, {"NUMBA_CACHE_DIR": self.cache} if self.cache else None).checked()
        notes = [line for line in done.stderr.splitlines() if line.startswith("Resuming") or "tasks, of which" in line]
        notes += ["killed"] * (done.returncode is None) + ["OVER THE LIMIT"] * (done.peak_bytes > parse_size(limit))
        notes += [f"P@1 {json.loads(done.stdout)['p@1']:.4f}"] if arguments[0] == "evaluate" else []
        cells = (
            title,
            arguments[0],
            limit,
            f"{done.seconds:.1f} s",
            f"{done.cpu_seconds:.0f} s",
            f"{done.peak_bytes / 1e6:.0f} MB",
            " ".join(notes),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        return done

    def ingest(self, name: str, limit: str, suffix: str = "zarr") -> str:
        shape, _, scale = name.partition("-")
        if not (self.folder / name).exists():
            synth.write(synth.scaled(synth.SHAPES[shape], float(scale or 1)), self.folder / name, 0)
        files = f"{name}/train.txt", "--hierarchy", f"{name}/hierarchy.txt"
        self.run(f"{name}, {suffix}", limit, "ingest", *files, "--corpus", f"{name}.{suffix}", "--overwrite")
        return f"{name}.{suffix}"

    def train(self, corpus: str, limit: str, preset: str, timeout: float | None = None, fresh: bool = True) -> float:
        model = self.folder / f"{preset}-{corpus}"
        if fresh:
            shutil.rmtree(model, ignore_errors=True)
            model.unlink(missing_ok=True)
        flags = "--corpus", corpus, "--model", model.name, "--preset", preset
        return self.run(f"{corpus}, {preset}", limit, "train", *flags, timeout=timeout).seconds

    def score(self, corpus: str, limit: str, preset: str = "default") -> float:
        """Train, predict and evaluate. Returns the seconds of training."""
        seconds, model = self.train(corpus, limit, preset), f"{preset}-{corpus}"
        shards = sorted((self.folder / corpus.rpartition(".")[0]).glob("test-*.txt"))
        self.run(f"{corpus}, {preset}", limit, "predict", *shards, "--model", model, "--out", f"{model}.jsonl")
        self.run(
            f"{corpus}, {preset}",
            limit,
            "evaluate",
            *shards,
            "--model",
            model,
            "--predictions",
            f"{model}.jsonl",
            "--json",
        )
        return seconds


def large(bench: Bench) -> None:
    small = bench.train(bench.ingest("large-0.1", "1G"), "1G", "default")
    corpus = bench.ingest("large", "1G")
    print(f"From scale 0.1 to 1, training time grows {bench.score(corpus, '1G') / small:.1f} times.", flush=True)
    bench.score(corpus, "16G")


def large_fifth(bench: Bench) -> None:
    corpus, lasts = bench.ingest("large-0.2", "1G"), []
    bench.score(corpus, "1G")
    for _ in range(N_ROUNDS):
        whole = bench.train(corpus, "1G", "default")
        for share in (0.35, 0.25, 0.2):
            bench.train(corpus, "1G", "default", share * whole, fresh=share == 0.35)
        lasts.append(bench.train(corpus, "1G", "default", fresh=False) / whole)
    print("The last runs take", *(f"{last:.0%}" for last in sorted(lasts)), "of an unbroken one.", flush=True)


def medium(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as empty:
        cold = Bench(bench.folder, bench.minutes, empty)
        cold.score(cold.ingest("medium", "450M"), "450M")
    bench.score(bench.ingest("medium", "450M", "h5"), "450M")
    bench.score("medium.zarr", "90G")


def large_lshtc3(bench: Bench) -> None:
    corpus = bench.ingest("large", "2G")
    bench.train(corpus, "2G", "lshtc3", 60 * bench.minutes)
    bench.train(corpus, "2G", "lshtc3", 6 * bench.minutes, fresh=False)


CASES: dict[str, Callable[[Bench], object]] = {
    "large": large,
    "large-0.2": large_fifth,
    "medium": medium,
    "medium-best": lambda bench: bench.score(bench.ingest("medium", "500M"), "500M", "best"),
    "medium-lshtc3": lambda bench: bench.score(bench.ingest("medium", "1G"), "1G", "lshtc3"),
    "large-0.1-lshtc3": lambda bench: bench.score(bench.ingest("large-0.1", "450M"), "450M", "lshtc3"),
    "large-lshtc3": large_lshtc3,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Corpus | Command | Limit | Time | CPU | Peak | Notes |\n|---|---|---|---|---|---|---|")
    for case in options.cases or CASES:
        CASES[case](Bench(options.folder.absolute(), options.minutes))
