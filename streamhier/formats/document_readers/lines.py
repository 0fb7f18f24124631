"""Plain lines of text, each a document without labels. A blank one counts, so that output row n is input line n."""

from streamhier.formats.document_readers.reader import Record, Records, Wanted
from streamhier.formats.options import Reading
from streamhier.formats.source import InputFile


def fits(source: InputFile, reading: Reading) -> bool:
    """No content shows this format. It is what remains."""
    return False


def read(source: InputFile, wanted: Wanted) -> Records:
    if wanted.needs_labels:
        raise source.error(None, "plain lines of text have no labels")
    return Records("plain lines", (Record(number, None, [line], None) for number, line in source.lines()))
