"""`streamhier evaluate`."""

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
) -> None:
    """Score predictions against the true labels."""
    from streamhier.api import evaluate as api

    reading = reading_of(input_format, encoding, id_column, text_column, labels_column, label_separator, path_separator)
    with reporting(mem_limit) as progress:
        measures = api.evaluate(
            gold, predictions, model, report=report, reading=reading, mem_limit=mem_limit, progress=progress
        )
    print_measures(measures, as_json)
