"""Documents in JSON lines, in Parquet, and as plain lines of text."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from streamhier.formats.columns import Places, Record, Wanted, plain, record_of
from streamhier.formats.source import Source

PARQUET_ROWS = 128  # decoded at a time
ANNIF_LABELS = re.compile(r"(?:\s*<[^<>\s]+>)+\s*")


def parse_object(source: Source, number: int, line: str) -> dict[str, Any]:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        try:
            value = json.loads(line)  # Python writes NaN and half a surrogate pair, which strict JSON forbids
        except (ValueError, RecursionError):
            value = error
    if isinstance(value, dict):
        return value
    cause = (
        f"invalid JSON at column {value.colno} ({value.msg})"
        if isinstance(value, json.JSONDecodeError)
        else "no JSON object"
    )
    if line.lstrip().startswith("[") or line.strip() == "{":
        cause += ". Each line must be one whole object: jq -c '.[]' turns an array into that"
    raise source.error(number, cause)


def jsonl_records(source: Source, wanted: Wanted) -> Iterator[Record]:
    """A field that an object lacks counts as empty, if another object near the top has it and some text is left."""
    head = [(number, line) for number, line in enumerate(source.head.split("\n"), 1) if line.strip()]
    usual = {plain(name): name for number, line in head for name in parse_object(source, number, line)}
    known: dict[tuple[str, ...], Places] = {}
    for number, line in source.lines():
        if not line or line.isspace():
            continue
        fields = parse_object(source, number, line)
        names = tuple(fields)
        if names not in known:
            if len(known) > 1000:
                known.clear()
            try:
                known[names] = places_in_object(names, usual, wanted)
            except ValueError as error:
                raise source.error(number, str(error)) from None
        yield record_of(number, [*fields.values(), None], known[names])


def places_in_object(names: tuple[str, ...], usual: dict[str, str], wanted: Wanted) -> Places:
    """Absent fields get the place after the last."""
    present = {*map(plain, names)}
    id_, texts, labels = wanted.places_among([*names, *(name for key, name in usual.items() if key not in present)])
    if texts and min(texts) >= len(names):
        wanted.places_among(names)
    return Places(
        id_ and min(id_, len(names)), [min(text, len(names)) for text in texts], labels and min(labels, len(names))
    )


def parquet_records(source: Source, wanted: Wanted) -> Iterator[Record]:
    """Rows count as lines in messages."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise source.error(None, "reading Parquet needs pyarrow: pip install 'streamhier[parquet]'") from None
    if not source.file.seekable():
        raise source.error(None, "Parquet cannot be read from a pipe. Save it as a file first")
    with source.reading():
        file = parquet.ParquetFile(source.stream, buffer_size=1 << 20, pre_buffer=False)
    names = file.schema_arrow.names
    try:
        places = wanted.places_among(names)
    except ValueError as error:
        raise source.error(None, str(error)) from None
    names = [names[place] for place in dict.fromkeys([places.id, *places.texts, places.labels]) if place is not None]
    places, n_read = wanted.places_among(names), 0
    batches = file.iter_batches(PARQUET_ROWS, columns=names, use_threads=False)
    while True:
        with source.reading():
            batch = next(batches, None)
            if batch is None:
                return
            columns = [batch[name].to_pylist() for name in names]
        for number, values in enumerate(zip(*columns, strict=True), n_read + 1):
            yield record_of(number, values, places)
        n_read += len(batch)
        source.report(source.size_bytes * n_read // max(1, file.metadata.num_rows))
        if n_read % (64 * PARQUET_ROWS) == 0:
            pyarrow.default_memory_pool().release_unused()


def line_records(source: Source, wanted: Wanted) -> Iterator[Record]:
    """Each line that is not blank is a document without labels."""
    if wanted.needs_labels:
        raise source.error(None, "plain lines of text have no labels")
    return (Record(number, None, [line], None) for number, line in source.lines() if line.strip())


def looks_like_annif(head: str) -> bool:
    lines = [line for line in head.split("\n", 50)[:-1] if line.strip()]
    return bool(lines) and all(ANNIF_LABELS.fullmatch(line.partition("\t")[2]) for line in lines[:1])


def annif_records(source: Source, wanted: Wanted) -> Iterator[Record]:
    for number, line in source.lines():
        if line.strip():
            text, _, labels = line.rpartition("\t") if "\t" in line else (line, "", "")
            yield Record(number, None, [text], [label.strip("<>") for label in labels.split()])
