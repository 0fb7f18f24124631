"""Writing predictions as text, and choosing among all formats. `docs/output-formats.md` describes each."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, islice
from typing import IO, Protocol

import numpy as np
import orjson

from streamhier.errors import SettingsError
from streamhier.formats.output_file import COMPRESSED, check_ending, ending_of, naming_failures
from streamhier.formats.output_tables import PIECE, ParquetOutput, parquet_output, workbook_output
from streamhier.formats.output_text import FORMULA, csv_cell, join_scores, join_strings, spell_scores, table_of
from streamhier.hierarchy.paths import CUT, LONGEST_SHOWN, Paths
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.formats.csv_rows import CategoryCells, Texts, write_rows
from streamhier.sparse import Ranking, sliced, spans_within
from streamhier.terminal import printable_lines

INTEGER = re.compile(r"0|[1-9][0-9]{0,18}|-[1-9][0-9]{0,17}")  # canonical, and within 64 bits


def shown_names(taxonomy: Taxonomy) -> Iterator[str]:
    if taxonomy.names is None:
        return iter(taxonomy.ids)
    return (name or id_ for name, id_ in zip(taxonomy.names, taxonomy.ids, strict=True))


class Jsonl:
    header = b""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.labels = taxonomy.ids if taxonomy.numeric_ids else table_of(map(orjson.dumps, taxonomy.ids))
        self.names = None if taxonomy.names is None else table_of(map(orjson.dumps, shown_names(taxonomy)))

    def lines(self, ranking: Ranking, ids: list[str]) -> list[bytes]:
        template = b'{"id": %b, "labels": [%b], "scores": [%b]}\n'
        fields = [
            [id_.encode() if INTEGER.fullmatch(id_) else orjson.dumps(id_) for id_ in ids],
            join_strings(self.labels, ranking.categories, ranking.offsets, b", "),
            join_scores(ranking.scores, ranking.offsets),
        ]
        if self.names is not None:
            template = template.replace(b"}", b', "names": [%b]}')
            fields.append(join_strings(self.names, ranking.categories, ranking.offsets, b", "))
        return [template % row for row in zip(*fields, strict=True)]


class Lshtc:
    header = b""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.labels = taxonomy.ids
        if space := re.search(rb"\s", self.labels.data.data):
            category = int(np.searchsorted(self.labels.offsets, space.start(), "right")) - 1
            raise SettingsError(
                f"this format puts spaces between labels, but the category {self.labels[category]!r} "
                "has one inside. Use --format jsonl or --format csv"
            )

    def joined(self, ranking: Ranking) -> list[bytes]:
        return join_strings(self.labels, ranking.categories, ranking.offsets, b" ")

    def lines(self, ranking: Ranking, ids: list[str]) -> list[bytes]:
        return [labels + b"\n" for labels in self.joined(ranking)]


class Kaggle(Lshtc):
    header = b"Id,Predicted\n"

    def lines(self, ranking: Ranking, ids: list[str]) -> list[bytes]:
        rows = zip(ids, self.joined(ranking), strict=True)
        return [f"{csv_cell(id_)},{csv_cell(labels.decode())}\n".encode() for id_, labels in rows]


def cells_of(texts: Iterable[str]) -> Texts:
    table = table_of(csv_cell(text).encode() for text in texts)
    return Texts(table.offsets, table.data)


class Csv:
    """A row for each label, and an empty one for a document without any."""

    header = b"id,rank,label,name,path,score\n"

    def __init__(self, taxonomy: Taxonomy) -> None:
        paths = Paths(taxonomy)
        labels = Texts(taxonomy.ids.offsets, taxonomy.ids.data) if taxonomy.numeric_ids else cells_of(taxonomy.ids)
        names = labels if taxonomy.names is None else cells_of(shown_names(taxonomy))
        steps = table_of(chain(map(self.spell_step, shown_names(taxonomy), paths.depths == 1), [CUT.encode()]))
        self.cells = CategoryCells(labels, names, Texts(steps.offsets, steps.data), paths.parents)
        self.path, self.buffer = np.empty(LONGEST_SHOWN + 1, np.int32), np.empty(0, np.uint8)

    @staticmethod
    def spell_step(name: str, is_root: bool) -> bytes:
        """A name as it stands inside the quotes around a path. Only a root's can start a formula."""
        guard = "'" if is_root and FORMULA.match(f"{name} >") else ""
        return (guard + name.replace('"', '""')).encode()

    def lines(self, ranking: Ranking, ids: list[str]) -> list[bytes]:
        scores = np.frombuffer(bytearray(spell_scores(ranking.scores) + b","), np.uint8)
        arguments = cells_of(ids), Ranking(*map(np.ascontiguousarray, ranking)), scores, self.cells, self.path
        while (n_bytes := write_rows(*arguments, self.buffer)) > len(self.buffer):
            self.buffer = np.empty(n_bytes + n_bytes // 4, np.uint8)
        return [self.buffer[:n_bytes].tobytes()]


Layout = Jsonl | Lshtc | Csv
FORMATS: dict[str, type[Layout]] = {"jsonl": Jsonl, "kaggle": Kaggle, "lshtc": Lshtc, "csv": Csv}
TABLES: dict[str, Callable[[IO[bytes], Taxonomy], AbstractContextManager["Writer"]]] = {
    "parquet": parquet_output,
    "xlsx": workbook_output,
}
ENDINGS = {"jsonl": ".jsonl", "kaggle": ".csv", "lshtc": ".txt", "csv": ".csv"} | {name: f".{name}" for name in TABLES}


class Output:
    """Takes batches of rankings, in input order."""

    def __init__(self, out: str, file: IO[bytes], layout: Layout) -> None:
        self.out, self.file, self.layout = out, file, layout
        self.is_terminal = not out.endswith(COMPRESSED) and file.isatty()
        self.send(layout.header)

    def write(self, ranking: Ranking, ids: Iterable[str]) -> None:
        n_documents, spelled = len(ranking.offsets) - 1, iter(ids)
        for start, stop in spans_within(ranking.offsets + np.arange(n_documents + 1), PIECE):
            self.send(b"".join(self.layout.lines(sliced(ranking, start, stop), list(islice(spelled, stop - start)))))

    def send(self, text: bytes) -> None:
        with naming_failures(self.out):
            self.file.write(printable_lines(text.decode()).encode() if self.is_terminal else text)
            if not self.out.endswith(COMPRESSED):
                self.file.flush()


class Writer(Protocol):
    def write(self, ranking: Ranking, ids: Iterable[str]) -> None:
        """Take the next documents' labels."""


Opener = Callable[[str, IO[bytes], Sequence[str]], AbstractContextManager[Writer]]  # by a name, its file and its shards


def format_for(out: str, format: str | None) -> str:
    """Return the format that is asked for, or else that of the name's ending, or else jsonl."""
    if format is None:
        return {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}.get(ending_of(out), "jsonl")
    if format.lower() not in ENDINGS:
        raise SettingsError(f"there is no output format {format!r}. Choose one of {', '.join(ENDINGS)}")
    return format.lower()


def check_name(out: str, format: str | None) -> None:
    """Refuse a name for one file of predictions that would mislead."""
    if (format := format_for(out, format)) not in TABLES:
        written = f"these predictions are {format}. The formats are {', '.join(ENDINGS)}"
        check_ending(out, "--out", (".csv", ".json", ".jsonl"), written)
    elif out.endswith(COMPRESSED):
        raise SettingsError(f"{format} is compressed already. Choose another name than {out} for --out")
    elif format_for(out, None) != format:
        check_ending(out, "--out", (), f"--format is {format}")


def check_not_terminal(file: IO[bytes], what: str) -> None:
    if file.isatty():
        raise SettingsError(f"{what} is not written to a terminal. Give --out a file")


def opener_for(out: str, format: str | None, taxonomy: Taxonomy) -> Opener:
    if (format := format_for(out, format)) in FORMATS:
        layout = FORMATS[format](taxonomy)
        return lambda name, file, shards: nullcontext(Output(name, file, layout))
    if format == "parquet":
        ParquetOutput.check_installed()

    @contextmanager
    def open_table(name: str, file: IO[bytes], shards: Sequence[str]) -> Iterator[Writer]:
        check_not_terminal(file, format)
        with TABLES[format](file, taxonomy) as output:
            yield output

    return open_table
