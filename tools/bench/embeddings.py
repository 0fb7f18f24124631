"""Measure the preset `best` with and without a sentence encoder: accuracy, documents a CPU second, and the peak.

    python -m tools.bench.embeddings DATA WORK [clinc150 wordnet tib-gnd] [--modes none,auto] [--share 0.1]

DATA has a folder for each corpus. Encoding is slow, so each corpus and the figures of its ingest are kept in WORK, and
a second run only trains and predicts. Every command is a whole process on one thread.
"""

import argparse
import json
import lzma
import random
from pathlib import Path

from tools.measure import Measured, streamhier

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = {"clinc150": ENGLISH, "wordnet": ENGLISH, "tib-gnd": MULTILINGUAL}
FLAGS = "--threads", "1", "--mem-limit", "1500M"


def write_share(source: Path, target: Path, share: float) -> int:
    """Write a seeded random share of a file's lines, and return how many that is."""
    draws = random.Random(0)
    with lzma.open(source) as lines:
        chosen = [line for line in lines if draws.random() < share]
    target.write_bytes(b"".join(chosen))
    return len(chosen)


def ingested(data: Path, work: Path, encoder: str | None, mode: str) -> Measured:
    kept = work / "ingest.json"
    if not kept.exists():
        flags: list[object] = ["--embedding", encoder, "--embedding-mode", mode] if encoder else []
        for name in ("hierarchy", "names"):
            flags += [f"--{name}", data / f"{name}.tsv"] if (data / f"{name}.tsv").exists() else []
        kept.write_text(json.dumps(vars(streamhier("ingest", "train.jsonl", *flags, *FLAGS, "--overwrite", cwd=work))))
    return Measured(**json.loads(kept.read_text()))


def row(data: Path, work: Path, encoder: str | None, mode: str, share: float) -> str:
    work.mkdir(parents=True, exist_ok=True)
    n_train, n_test = (
        write_share(data / f"{split}.jsonl.xz", work / f"{split}.jsonl", share) for split in ("train", "test")
    )
    ingest = ingested(data, work, encoder, mode)
    train = streamhier("train", "--preset", "best", "--overwrite", *FLAGS, cwd=work)
    predict = streamhier("predict", "test.jsonl", "--top-k", "5", *FLAGS, cwd=work)
    scores = json.loads(streamhier("evaluate", "test.jsonl", "--json", cwd=work).stdout)
    cells = [
        f"`{data.name}`", mode if encoder else "none", f"{scores['p@1']:.3f}", f"{scores['ndcg@5']:.3f}",
        f"{n_train / ingest.cpu_seconds:,.0f}", f"{train.cpu_seconds:.0f}", f"{n_test / predict.cpu_seconds:,.0f}",
        " / ".join(f"{run.peak_bytes / 1e6:.0f}" for run in (ingest, train, predict)),
    ]  # fmt: skip
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("corpora", nargs="*", default=list(ENCODERS))
    parser.add_argument("--share", type=float, default=1.0, help="of the training and test documents")
    parser.add_argument("--modes", type=lambda text: text.split(","), default="none,auto", help="or full, or table")
    options = parser.parse_args()
    print(
        "| Corpus | Encoder | P@1 | nDCG@5 | Ingest, a CPU second | Train, CPU s | Predict, a CPU second | Peaks, MB |"
    )
    print("|---" * 8 + "|")
    for name in options.corpora:
        for mode in options.modes:
            work, encoder = options.work / f"{name}-{options.share}-{mode}", None if mode == "none" else ENCODERS[name]
            print(row(options.data.absolute() / name, work, encoder, mode, options.share), flush=True)


if __name__ == "__main__":
    main()
