"""The flags that say how files of documents are read. Ingest, predict and evaluate share them."""

from typing import Annotated

from typer import Option

from streamhier.formats.options import FORMATS, Reading

InputFormatOption = Annotated[
    str | None, Option("--input-format", metavar="NAME", help=f"One of {', '.join(FORMATS)}. [default: by content]")
]
EncodingOption = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="For files that are not in Unicode, such as cp1252.")
]
IdColumnOption = Annotated[
    str | None, Option("--id-column", metavar="NAME", help="The column of documents' ids. [default: id, if present]")
]
TextColumnOption = Annotated[
    list[str] | None,
    Option("--text-column", metavar="NAME", help="A column of text. Repeat it to join several. [default: text]"),
]
LabelsColumnOption = Annotated[
    str | None, Option("--labels-column", metavar="NAME", help="The column of labels. [default: labels or label]")
]
LabelSeparatorOption = Annotated[
    str | None,
    Option("--label-separator", metavar="TEXT", help="What divides the labels in one cell. [default: | ; or ,]"),
]
PathSeparatorOption = Annotated[
    str, Option("--path-separator", metavar="TEXT", help="What divides the steps of a path such as Home > Kitchen.")
]


def reading_of(
    input_format: str | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    text_column: list[str] | None = None,
    labels_column: str | None = None,
    label_separator: str | None = None,
    path_separator: str = ">",
) -> Reading:
    format_ = {"tsv": "csv", "libsvm": "svmlight", "lshtc": "svmlight"}.get(input_format or "", input_format)
    text_columns = tuple(text_column or Reading.text_columns)
    return Reading(format_, encoding, id_column, text_columns, labels_column, label_separator, path_separator)
