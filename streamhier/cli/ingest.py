"""`streamhier ingest`."""

from typing import Annotated

from typer import Argument, Option

from streamhier.cli.console import reporting
from streamhier.cli.options import CorpusOption, MemLimitOption, OverwriteOption, ScratchDirOption, ThreadsOption
from streamhier.cli.reading import (
    EncodingOption,
    IdColumnOption,
    InputFormatOption,
    LabelsColumnOption,
    LabelSeparatorOption,
    PathSeparatorOption,
    TextColumnOption,
    reading_of,
)
from streamhier.formats.options import DEFAULT_MAX_FEATURES


def ingest(
    paths: Annotated[
        list[str], Argument(metavar="TRAIN...", help="Labelled documents: JSONL, CSV, TSV, Parquet, LSHTC or LIBSVM.")
    ],
    hierarchy: Annotated[
        str | None, Option(metavar="FILE", help="The taxonomy: parent and child pairs, paths, or SKOS.")
    ] = None,
    corpus: CorpusOption = "corpus.zarr",
    names: Annotated[str | None, Option(metavar="FILE", help="Display names: lines of an id and its name.")] = None,
    word_pairs: Annotated[bool, Option("--word-pairs", help="Count each two words in a row as a term too.")] = False,
    max_features: Annotated[
        int | None,
        Option(metavar="N", help=f"Keep the N terms that most documents have. [default: {DEFAULT_MAX_FEATURES}]"),
    ] = None,
    input_format: InputFormatOption = None,
    encoding: EncodingOption = None,
    id_column: IdColumnOption = None,
    text_column: TextColumnOption = None,
    labels_column: LabelsColumnOption = None,
    label_separator: LabelSeparatorOption = None,
    path_separator: PathSeparatorOption = ">",
    mem_limit: MemLimitOption = None,
    threads: ThreadsOption = None,
    scratch_dir: ScratchDirOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Read labelled documents and a taxonomy into a corpus."""
    from streamhier.api.ingest import ingest as run

    with reporting(mem_limit) as progress:
        summary = run(
            paths,
            hierarchy,
            corpus,
            names=names,
            reading=reading_of(
                input_format, encoding, id_column, text_column, labels_column, label_separator, path_separator
            ),
            word_pairs=word_pairs,
            max_features=max_features,
            mem_limit=mem_limit,
            threads=threads,
            overwrite=overwrite,
            scratch_dir=scratch_dir,
            progress=progress,
        )
    print(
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
        "edges dropped to break cycles": summary.n_cycle_edges,
        "rare terms dropped": summary.n_dropped_features,
    }
    for name, count in (held | {name: count for name, count in settled.items() if count}).items():
        print(f"{count:>15,}  {name}")
