"""fastText's format: the words that start with __label__ are labels, and the rest of the line is the text."""

import re
from collections.abc import Iterator

from streamhier.formats.document_readers.columns import count_known
from streamhier.formats.document_readers.reader import Record, Records, Wanted
from streamhier.formats.options import Reading
from streamhier.formats.source import InputFile
from streamhier.formats.svmlight import looks_numeric

PREFIX = "__label__"
LABEL = re.compile(rf'"?{PREFIX}((?:(?!"?{PREFIX})\S)*)')


def fits(source: InputFile, reading: Reading) -> bool:
    """Such labels before numeric features, or in a table's column, are not this format."""
    lines = source.first_lines()
    if 2 * sum(PREFIX in line for line in lines) < max(1, len(lines)) or looks_numeric(source.head, is_table=True):
        return False
    above = next(place for place, line in enumerate(lines) if PREFIX in line)
    return not any(count_known(re.split("[\t,;|]", line.replace('"', "")), reading) for line in lines[:above])


def records_of(source: InputFile) -> Iterator[Record]:
    for number, line in source.lines():
        if line.strip():
            pieces = LABEL.split(line)
            labels = [label.rstrip(',;"') for label in pieces[1::2]]
            yield Record(number, None, [" ".join(filter(None, map(str.strip, pieces[::2])))], labels)


def read(source: InputFile, wanted: Wanted) -> Records:
    return Records(f"fastText's format, with {PREFIX} before each label", records_of(source))
