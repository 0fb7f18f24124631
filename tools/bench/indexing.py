"""Compare streamhier with Annif on raw text, and show what each kind of evidence adds.

    python -m tools.bench.indexing CORPUS_DIR... --parts presets,evidence,annif --annif annif/bin/annif
    python -m tools.bench.indexing            (the tables from results/indexing.json alone)

`tools/data/text_corpus.py` says what a corpus folder holds. Results are added to OUT/indexing.json as they come, so
corpora and parts can run one at a time. Times are whole commands with a warm kernel cache. Annif has its own
environment:

    python3.11 -m venv annif
    annif/bin/pip install "annif[omikuji]==1.4.3"
    annif/bin/python -m nltk.downloader punkt_tab
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tools.bench.peers import quality
from tools.bench.peers.report import Result, Results, each, figure, table
from tools.bench.peers.run_annif import STEMMERS, run_annif
from tools.data.text_corpus import TextCorpus
from tools.measure import Measured, size_bytes
from tools.release import CHECKOUT, streamhier_in
from tools.score import read_rankings
from tools.warm import warm

LANGUAGES = {"tib-gnd": "de", "yso-fi": "fi"}  # of the names, where it is not English


class System(NamedTuple):
    title: str
    settings: str = ""  # the lines of a config file
    terms: tuple[str, ...] = ()  # flags of ingest


PRESETS = {
    "default": System("`default`"),
    "best": System("`best`", "preset='best'"),
}
EVIDENCE = {
    "words": System("Words alone", "names=false", ("--terms", "words")),
    "subwords": System("Subwords", "names=false"),
    "default": System("and names: `default`"),
    "neighbours": System("and neighbours", "neighbours=true"),
    "relatives": System("and related labels", "neighbours=true\nrelatives=true"),
    "vectors": System("and word vectors", "neighbours=true\nrelatives=true\nword_vectors=true\nfolds=5"),
    "best": System("and centroids and two more trees: `best`", "preset='best'"),
}
PARTS = {"presets": PRESETS, "evidence": EVIDENCE}
ANNIF_TITLES = {
    "annif-omikuji": "Annif, Omikuji",
    "annif-mllm": "Annif, MLLM",
    "annif-1-1": "Annif, both, 1 : 1",
    "annif-3-1": "Annif, both, 3 : 1",
}


def costs_of(runs: Mapping[str, Sequence[Measured]]) -> Result:
    result: Result = {}
    for step, commands in runs.items():
        result[f"{step}_seconds"] = sum(run.seconds for run in commands)
        result[f"{step}_cpu_seconds"] = sum(run.cpu_seconds for run in commands)
        result[f"{step}_peak_bytes"] = max(run.peak_bytes for run in commands)
    return result


class Bench:
    """Runs systems on one corpus. Those with the same terms share an ingest, and its time counts for each."""

    def __init__(self, corpus: TextCorpus, options: argparse.Namespace) -> None:
        self.corpus, self.options = corpus, options
        self.ingested: dict[str, Measured] = {}

    def run(self, system: System) -> Result:
        work, options = self.corpus.work, self.options
        shared = "--threads", options.threads, "--mem-limit", options.mem_limit
        store = f"corpus-{len(system.terms)}.zarr"
        if store not in self.ingested:
            arguments = [*self.corpus.ingest_arguments(), *system.terms, "--corpus", store]
            self.ingested[store] = streamhier_in(CHECKOUT, "ingest", *arguments, *shared, cwd=work)
        (work / "settings.toml").write_text(system.settings)
        training = streamhier_in(CHECKOUT, "train", "--corpus", store, "--config", "settings.toml", *shared, cwd=work)
        predicting = streamhier_in(CHECKOUT, "predict", self.corpus.jsonl("test"), "--top-k", 5, *shared, cwd=work)
        rankings, size = read_rankings(work / "predictions.jsonl"), size_bytes(work / "model.zarr")
        shutil.rmtree(work / "model.zarr")
        result = costs_of({"train": [self.ingested[store], training], "predict": [predicting]})
        error = quality.calibration_error(self.corpus.truth, rankings)
        return result | self.corpus.scores(rankings) | {"model_bytes": size, "calibration_error": error}


def markdown(results: Results) -> str:
    def ratio(corpus: str, system: str, base: str, key: str) -> str:
        runs = results[corpus]
        return f"{runs[system][key] / runs[base][key]:.2f}×" if base in runs else ""

    titles = {name: system.title for name, system in PRESETS.items()} | ANNIF_TITLES
    figures = {"ndcg@5": "nDCG@5", "f1@5": "F1@5", "p@1": "P@1", "train_seconds": "Ingest and train"}
    figures |= {"predict_seconds": "Predict", "train_peak_bytes": "Peak in training", "model_bytes": "Model"}
    figures |= {"calibration_error": "Calibration error"}
    times = ("train_seconds", "predict_seconds")
    sections = {
        "Side by side:": table(
            ["Corpus", "System", *figures.values()],
            [[c, titles[s], *(figure(r, key) for key in figures)] for c, s, r in each(results, titles)],
        ),
        "What each kind of evidence adds, with times over those of words alone:": table(
            ["Corpus", "Evidence", "nDCG@5", "Ingest and train", "Predict", "Model"],
            [
                [
                    c,
                    EVIDENCE[s].title,
                    figure(r, "ndcg@5"),
                    *(ratio(c, s, "words", key) for key in times),
                    figure(r, "model_bytes"),
                ]
                for c, s, r in each(results, EVIDENCE)
                if "words" in results[c]
            ],
        ),
    }
    return "\n".join(f"{title}\n\n{rows}" for title, rows in sections.items() if rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--parts", type=lambda text: text.split(","), default="presets,evidence,annif")
    parser.add_argument("--annif", type=Path, metavar="PROGRAM")
    parser.add_argument("--language", choices=STEMMERS, help="of the names, for Annif [default: by the folder's name]")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--mem-limit", default="2G")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "annif"}:
        parser.error(f"unknown parts: {', '.join(unknown)}")
    if options.corpora and "annif" in options.parts and not options.annif:
        parser.error("the part annif needs --annif")
    return options


def main() -> None:
    options = parse_arguments()
    warm()
    options.out.mkdir(parents=True, exist_ok=True)
    saved = options.out / "indexing.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}

    def record(folder: Path, name: str, result: dict[str, Any]) -> None:
        print(f"{folder.name}: {name} has an nDCG@5 of {result['ndcg@5']:.4f}", file=sys.stderr, flush=True)
        results.setdefault(folder.name, {})[name] = result
        saved.write_text(json.dumps(results, indent=1))

    systems = {name: system for part in options.parts for name, system in PARTS.get(part, {}).items()}
    for folder in options.corpora:
        with tempfile.TemporaryDirectory(dir=options.out) as work:
            bench = Bench(TextCorpus(folder.absolute(), Path(work).absolute()), options)
            for name, system in sorted(systems.items(), key=lambda item: item[0] == "best"):
                record(folder, name, bench.run(system))
            if "annif" in options.parts:
                language = options.language or LANGUAGES.get(folder.name, "en")
                for name, runs, rest in run_annif(options.annif.absolute(), bench.corpus, language, options.threads):
                    record(folder, name, costs_of(runs) | rest)
    print(markdown(results))


if __name__ == "__main__":
    main()
