"""`streamhier ingest`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamhier.cli.console import reporting
from streamhier.cli.options import (
    CorpusOption,
    JsonOption,
    MemLimitOption,
    OverwriteOption,
    ScratchDirOption,
    ThreadsOption,
)
from streamhier.cli.reading import DOCUMENT_FLAGS, TAXONOMY_FLAGS, reading_flags
from streamhier.cli.tables import print_json, print_line
from streamhier.formats.options import Reading
from streamhier.tokeniser import DEFAULT_MAX_FEATURES

if TYPE_CHECKING:
    from streamhier.api.ingest import IngestSummary


@reading_flags(DOCUMENT_FLAGS, TAXONOMY_FLAGS)
def ingest(
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="[TRAIN]...",
            help="Labelled documents: JSONL, CSV, TSV, xlsx, Parquet, Annif's or fastText's format, LSHTC or LIBSVM. "
            "Without any, the categories' names are all that a model learns from.",
        ),
    ] = None,
    hierarchy: Annotated[
        str | None, Option(metavar="FILE", help="The taxonomy: pairs, a table, codes, paths, RDF, OBO or JSON.")
    ] = None,
    corpus: CorpusOption = "corpus.zarr",
    names: Annotated[
        str | None, Option(metavar="FILE", help="The categories' names: lines of an id and its name, or a vocabulary.")
    ] = None,
    unlabelled: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Texts without labels, which help while few documents have any. May be repeated."),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="TAG", help="Show the categories' names in this language, such as de.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what is understood from the top of the files, and write nothing.")
    ] = False,
    terms: Annotated[
        str | None,
        Option(
            metavar="[subwords|words]",
            help="The terms of raw text: subwords (words, stems and parts of words, with more weight for the first "
            "words; the default), or words alone.",
        ),
    ] = None,
    word_pairs: Annotated[bool, Option("--word-pairs", help="Count each two words in a row as a term too.")] = False,
    max_features: Annotated[
        int | None,
        Option(metavar="N", help=f"Keep the N terms that most documents have. [default: {DEFAULT_MAX_FEATURES}]"),
    ] = None,
    embedding: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Encode the texts with this sentence encoder, a name on the Hugging Face hub or a folder. "
            "More accurate, and slower. Needs the extra embeddings.",
        ),
    ] = None,
    embedding_mode: Annotated[
        str | None,
        Option(
            metavar="MODE",
            help="full runs the encoder on every text. table takes only its tokens' vectors, and is far faster. "
            "auto, the default, takes the table for many long texts.",
        ),
    ] = None,
    reading: Reading | None = None,
    mem_limit: MemLimitOption = None,
    threads: ThreadsOption = None,
    scratch_dir: ScratchDirOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read a taxonomy, labelled documents or both into a corpus."""
    from streamhier.api.ingest import ingest as run

    with reporting(mem_limit) as progress:
        summary = run(
            paths or (),
            hierarchy,
            corpus,
            names=names,
            unlabelled=unlabelled or (),
            language=language,
            reading=reading,
            terms=terms,
            word_pairs=word_pairs,
            max_features=max_features,
            embedding=embedding,
            embedding_mode=embedding_mode,
            mem_limit=mem_limit,
            threads=threads,
            overwrite=overwrite,
            scratch_dir=scratch_dir,
            dry_run=dry_run,
            progress=progress,
        )
    if as_json:
        print_json(vars(summary), progress)
        return
    if dry_run:
        print("This is a dry run, so nothing was written.")
        print_counts({"categories": summary.n_categories, "edges": summary.n_edges} if summary.n_categories else {})
    else:
        print_summary(corpus, summary)
    for line in summary.understood:
        print_line(line)


def print_counts(counts: dict[str, int]) -> None:
    for name, count in counts.items():
        print(f"{count:>15,}  {name}")


def print_summary(corpus: str, summary: "IngestSummary") -> None:
    print_line(
        f"{corpus} is up to date: it was already made from these inputs."
        if summary.was_up_to_date
        else f"Wrote {corpus}."
    )
    held = {
        "documents": summary.n_documents,
        "features": summary.n_features,
        "non-zeros": summary.n_nonzeros,
        "categories": summary.n_categories,
        "categories with documents": summary.n_leaves,
        "edges": summary.n_edges,
    }
    settled = {
        "documents without a label": summary.n_unlabelled,
        "documents without a feature": summary.n_featureless,
        "labels not in the hierarchy": summary.n_unknown_labels,
        "labels or last steps such as nan, taken as missing": summary.n_null_labels,
        "labels matched to a code with other punctuation": summary.n_repunctuated_labels,
        "deprecated labels that count for their successors": summary.n_moved_labels,
        "deprecated labels out of use, having no successor": summary.n_lost_labels,
        "edges dropped to break cycles": summary.n_cycle_edges,
        "rare terms dropped": summary.n_dropped_features,
    }
    print_counts(held | {name: count for name, count in settled.items() if count})
