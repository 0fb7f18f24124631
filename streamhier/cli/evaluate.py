"""`streamhier evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamhier.cli.console import reporting
from streamhier.cli.options import JsonOption, MemLimitOption, ModelOption
from streamhier.cli.reading import (
    EncodingOption,
    IdColumnOption,
    InputFormatOption,
    LabelsColumnOption,
    LabelSeparatorOption,
    PathSeparatorOption,
    reading_of,
)
from streamhier.cli.tables import print_measures


def evaluate(
    gold: Annotated[list[str], Argument(metavar="GOLD...", help="The documents with their true labels, in order.")],
    predictions: Annotated[
        str, Option(metavar="FILE", help="What predict wrote, in any format, or - for standard input.")
    ] = "predictions.jsonl",
    against: Annotated[
        str | None, Option(metavar="FILE", help="Other predictions for these documents: say whether the change helped.")
    ] = None,
    model: ModelOption = "model.zarr",
    as_json: JsonOption = False,
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Also write a page that shows where the model goes wrong.")
    ] = None,
    input_format: InputFormatOption = None,
    encoding: EncodingOption = None,
    id_column: IdColumnOption = None,
    text_column: Annotated[list[str] | None, Option(hidden=True)] = None,  # so that one set of flags suits all commands
    labels_column: LabelsColumnOption = None,
    label_separator: LabelSeparatorOption = None,
    path_separator: PathSeparatorOption = ">",
    mem_limit: MemLimitOption = None,
    scratch_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Where --against keeps a temporary file. [default: the system's]")
    ] = None,
) -> None:
    """Score predictions against the true labels."""
    from streamhier.api import evaluate as api

    reading = reading_of(input_format, encoding, id_column, text_column, labels_column, label_separator, path_separator)
    with reporting(mem_limit) as progress:
        measures = api.evaluate(
            gold, predictions, model, against=against, report=report, reading=reading,
            mem_limit=mem_limit, scratch_dir=scratch_dir, progress=progress,
        )  # fmt: skip
    print_measures(measures, as_json)
