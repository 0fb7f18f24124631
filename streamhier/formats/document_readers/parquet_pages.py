"""The sizes of a Parquet column's pages. pyarrow unpacks a page whole, and does not tell beforehand how large it is.

A page starts with a header in Thrift's compact protocol, as parquet.thrift defines it.
"""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

DICTIONARY_PAGE = 2
KIND, UNPACKED_SIZE, PACKED_SIZE, N_VALUES = 1, 2, 3, 1  # the numbers of fields
DETAILS = (5, 7, 8)  # the fields that describe a data page, a dictionary page, and a data page of version 2
TRUE, FALSE, INTEGERS, BINARY, STRUCT = 1, 2, (4, 5, 6), 8, 12  # the types that a page's header uses


class Page(NamedTuple):
    is_dictionary: bool
    unpacked_bytes: int
    packed_bytes: int
    n_values: int


def read_varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def read_struct(stream: IO[bytes]) -> dict[int, Any]:
    """The structs and the integers by field number. No integer that matters here is negative."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := stream.read(1)[0]:
        number, kind = number + (byte >> 4) if byte >> 4 else read_varint(stream) >> 1, byte & 15
        if kind in INTEGERS:
            fields[number] = read_varint(stream) >> 1
        elif kind == STRUCT:
            fields[number] = read_struct(stream)
        elif kind == BINARY:
            stream.seek(read_varint(stream), 1)
        elif kind not in (TRUE, FALSE):
            raise ValueError("a page has an unknown header")
    return fields


def pages_of(stream: IO[bytes], chunk: Any) -> Iterator[Page]:
    """`chunk` is pyarrow's metadata of one column in one row group."""
    position = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    end = position + chunk.total_compressed_size
    while position < end:
        stream.seek(position)
        header = read_struct(stream)
        n_values = sum(header[field][N_VALUES] for field in DETAILS if field in header)
        position = stream.tell() + header[PACKED_SIZE]
        yield Page(header[KIND] == DICTIONARY_PAGE, header[UNPACKED_SIZE], header[PACKED_SIZE], n_values)
