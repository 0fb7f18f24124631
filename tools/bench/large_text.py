"""A large raw-text corpus, from its files to predictions and an update, beside the last release and two peers.

    python -m tools.bench.large_text CORPUS_DIR [--parts release,peers,resume,cores] [--peers-python peers/bin/python]

`release` compares each command with the last release. `predict` gets every tenth training document, and `update` the
first 100 test documents. `peers` adds Omikuji and fastText (`pip install fasttext-wheel`), for 30 minutes each at most.
`resume` kills a training at 75% of its time, and times the rest. `cores` projects onto more cores, as `cores.py` says.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tools import score
from tools.bench import cores
from tools.bench.peers.report import table
from tools.data.text_corpus import TextCorpus
from tools.measure import Measured, measure, size_bytes
from tools.release import CHECKOUT, add_release_option, release_folder, streamhier_in

PEER_SECONDS = 1800
COMMANDS = ("ingest", "train", "predict", "update")


def megabytes(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.0f} MB"


class Run:
    """One side's commands in a folder of its own. The first of them warm its kernel cache, and are not timed."""

    def __init__(self, tree: Path, corpus: TextCorpus, many: list, work: Path, flags: list[object]) -> None:
        work.mkdir()
        test = corpus.documents("test")
        for name, chosen in {"many": many, "few": test[:100], "warm": test[100:3000]}.items():
            lines = (json.dumps({"text": text, "labels": labels}) + "\n" for text, labels in chosen)
            (work / f"{name}.jsonl").write_text("".join(lines))

        def run(*arguments: object) -> Measured:
            return streamhier_in(tree, *arguments, *flags, cwd=work)

        stores, names = ("--corpus", "warm.zarr", "--model", "warm-model.zarr"), corpus.ingest_arguments()[1:]
        run("ingest", "warm.jsonl", *names, *stores[:2])
        run("train", *stores)
        run("predict", "few.jsonl", *stores[2:])
        run("update", "few.jsonl", *stores)
        self.steps = {"ingest": run("ingest", *corpus.ingest_arguments()), "train": run("train")}
        self.sizes = size_bytes(work / "corpus.zarr"), size_bytes(work / "model.zarr")
        self.testing = run("predict", corpus.jsonl("test"), "--top-k", 5)
        self.ndcg = corpus.scores(list(score.read_rankings(work / "predictions.jsonl")))["ndcg@5"]
        self.steps |= {"predict": run("predict", "many.jsonl", "--top-k", 5), "update": run("update", "few.jsonl")}

    @property
    def cores_busy(self) -> float:
        both = self.steps["ingest"], self.steps["train"]
        return sum(step.cpu_seconds for step in both) / sum(step.seconds for step in both)


def against_release(then: Run, now: Run) -> str:
    def cell(step: Measured) -> str:
        return f"{step.seconds:.1f} s, {megabytes(step.peak_bytes)}"

    rows = [
        [
            f"`{name}`",
            cell(then.steps[name]),
            cell(now.steps[name]),
            f"{then.steps[name].seconds / now.steps[name].seconds:.2f} times as fast",
        ]
        for name in COMMANDS
    ]
    rows.append(["Cores busy over `ingest` and `train`", f"{then.cores_busy:.2f}", f"{now.cores_busy:.2f}", ""])
    rows.append(
        [
            "Both stores",
            *(megabytes(sum(run.sizes)) for run in (then, now)),
            f"{sum(now.sizes) / sum(then.sizes):.2f} of the size",
        ]
    )
    rows.append(["nDCG@5", f"{then.ndcg:.4f}", f"{now.ndcg:.4f}", ""])
    return table(("Work", "Last release", "Now", "Ratio"), rows)


def against_peers(ours: Run, corpus: TextCorpus, python: Path, work: Path) -> str:
    def row(name: str, making: list[Measured], testing: Measured, n_bytes: int, ndcg: float) -> list[str]:
        peak, seconds = max(step.peak_bytes for step in (*making, testing)), sum(step.seconds for step in making)
        return [
            name,
            f"{seconds:.0f} s",
            f"{testing.seconds:.1f} s",
            megabytes(peak),
            megabytes(n_bytes),
            f"{ndcg:.3f}",
        ]

    rows = [row("streamhier", [ours.steps["ingest"], ours.steps["train"]], ours.testing, ours.sizes[1], ours.ndcg)]
    for name in ("Omikuji", "fastText"):
        (folder := work / name).mkdir()
        command = [python, Path(__file__).parent / "peers/run_on_text.py", name.lower()]
        training = measure([*command, "train", folder, corpus.jsonl("train")], timeout=PEER_SECONDS).checked()
        if training.returncode is None:
            rows.append([name, "Stopped at 30 minutes", "", megabytes(training.peak_bytes), "", ""])
            continue
        testing = measure([*command, "predict", folder, corpus.jsonl("test")]).checked()
        ndcg = corpus.scores(list(score.read_rankings(folder / "predictions.jsonl")))["ndcg@5"]
        rows.append(row(name, [training], testing, size_bytes(folder / "model"), ndcg))
        shutil.rmtree(folder)
    return table(("System", "From the files to a model", "Test split", "Peak", "Model", "nDCG@5"), rows)


def resumed(seconds: float, work: Path, flags: list[object]) -> str:
    """Both kinds of store are killed at 75% of the unbroken Zarr run's seconds, and compared with those."""
    rows = []
    for model in ("killed.zarr", "killed.h5"):
        command = [sys.executable, "-m", "streamhier", "train", "--model", model, *flags]
        if measure(command, work, timeout=0.75 * seconds).returncode is not None:
            raise SystemExit("the training ended before it was to be killed")
        rest = measure(command, work).checked().seconds
        rows.append([model, f"{rest:.1f} s", f"{rest / seconds:.0%}"])
    return table(("Model", "To finish", "Of an unbroken run"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS_DIR")
    add_release_option(parser)
    parser.add_argument("--parts", default="release", type=lambda text: text.split(","))
    parser.add_argument("--peers-python", type=Path)
    parser.add_argument("--mem-limit", default="1G")
    options = parser.parse_args()
    flags = ["--mem-limit", options.mem_limit, "--threads", 2]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        corpus = TextCorpus(options.corpus.resolve(), work)
        many = corpus.documents("train")[::10]
        ours = Run(CHECKOUT, corpus, many, work / "now", flags)
        if "release" in options.parts:
            print(
                against_release(Run(release_folder(options.release), corpus, many, work / "release", flags), ours),
                flush=True,
            )
        if "resume" in options.parts:
            print(resumed(ours.steps["train"].seconds, work / "now", flags), flush=True)
        if "cores" in options.parts:
            commands: list[list[object]] = [["ingest", *corpus.ingest_arguments()], ["train"]]
            print(cores.projection([[*command, *flags[:2]] for command in commands], work), flush=True)
        if "peers" in options.parts:
            print(against_peers(ours, corpus, options.peers_python, work))


if __name__ == "__main__":
    main()
