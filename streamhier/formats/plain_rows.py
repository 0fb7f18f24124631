"""Reading whole blocks of plainly written rows at once. Any other row is left to its format's reader."""

import numpy as np

from streamhier.formats.batch import PlainRows
from streamhier.formats.categories import NumberedLabels
from streamhier.formats.document_readers.reader import PlainShape
from streamhier.formats.labels import LabelReader
from streamhier.formats.source import TextBlock
from streamhier.kernels.basics.identity import hash_strings
from streamhier.kernels.basics.table import build_slots
from streamhier.kernels.formats import plain_rows as kernels
from streamhier.kernels.formats.ingest import number_features
from streamhier.kernels.formats.plain_rows import ABSENT, DIGITS, FORM, N_COLUMNS, START, STOP, Names
from streamhier.sparse import I32, I64, U8, Bools, I32Matrix, Strings, chosen_spans

MOST_TOKENS = 1 << 17  # whose meaning is kept
MOST_CELLS = 4  # for each byte of a block. A table of very many empty columns is left to its reader
LONGEST_LABELS = 100_000  # bytes in the cell of a plain row


class TokenMeanings:
    """The categories of the labels and cells met so far, by their hashes. The label reader is asked once for each."""

    def __init__(self, reader: LabelReader) -> None:
        self.reader = reader
        self.clear(MOST_TOKENS)

    def clear(self, capacity: int) -> None:
        self.hashes, self.counts = np.empty(capacity, np.uint64), np.zeros(capacity, np.int32)
        self.slots, self.n_known = build_slots(self.hashes[:0], capacity), 0
        self.offsets, self.numbers = np.zeros(capacity + 1, np.int64), np.empty(capacity, np.int32)
        self.tallies = np.zeros((capacity, 3), np.int32)  # what each adds to the reader's own

    def ids_of(self, tokens: Strings, is_cell: Bools, starts: I64) -> tuple[I64, NumberedLabels]:
        """Return the labels of rows whose tokens begin at `starts`. Raises ValueError, with nothing counted."""
        if self.n_known + len(tokens) > len(self.hashes):
            self.clear(max(MOST_TOKENS, 4 * len(tokens)))
        hashes, places = hash_strings(tokens.offsets, tokens.data) + is_cell, np.empty(len(tokens), np.int32)
        n_before, reader, before = self.n_known, self.reader, self.reader.tallies
        _, self.n_known = number_features(self.slots, self.hashes, self.counts, n_before, hashes, places)
        new = np.flatnonzero(places >= n_before)
        try:
            for token in new[np.unique(places[new], return_index=True)[1]].tolist():
                reader.tallies, place = (0, 0, 0), places[token]
                ids = reader.ids_of(tokens[token] if is_cell[token] else [tokens[token]])
                stop = self.offsets[place + 1] = self.offsets[place] + len(ids)
                self.numbers = self.numbers if stop <= len(self.numbers) else np.resize(self.numbers, 2 * stop)
                self.numbers[self.offsets[place] : stop], self.tallies[place] = (
                    reader.categories.numbers_of(ids),
                    reader.tallies,
                )
        except ValueError:
            self.clear(MOST_TOKENS)
            raise
        finally:
            reader.tallies = before
        reader.tallies = tuple((before + self.tallies[places].sum(axis=0)).tolist())
        offsets, items = chosen_spans(self.offsets, places)
        return offsets[starts], NumberedLabels(reader.categories, self.numbers[items])


class PlainReader:
    """Reads blocks of one file. With a label reader it reads the labels too."""

    def __init__(self, shape: PlainShape, labels: LabelReader | None) -> None:
        self.shape, self.labels, self.meanings = shape, labels, labels and TokenMeanings(labels)
        names = Strings.of(shape.names)
        self.names, self.width = Names(names.offsets, names.data), len(names)

    def cells_of(self, data: U8, n_lines: int) -> tuple[I32Matrix, I32]:
        """Return the cells of the first rows that are plain, and where each of those ends."""
        shape, cells, ends = (
            self.shape,
            np.zeros((n_lines * self.width, N_COLUMNS), np.int32),
            np.empty(n_lines, np.int32),
        )
        if shape.delimiter:
            n_rows = kernels.find_table_cells(data, ord(shape.delimiter), self.names, cells, ends)
        else:
            n_rows = kernels.find_json_cells(data, self.names, cells, ends)
        table = cells[: n_rows * self.width].reshape(n_rows, self.width, N_COLUMNS)
        forms = table[:, shape.texts, FORM]
        is_other = (forms > DIGITS).any(axis=1) | (forms == ABSENT).all(axis=1)
        if shape.id is not None:
            starts, stops, forms = table[:, shape.id].T
            edges = np.stack([data[starts], data[stops - 1]])
            is_other |= (
                (forms > DIGITS)
                | (forms == kernels.ESCAPED)
                | ((stops > starts) & ((edges <= 32) | (edges > 126)).any(axis=0))
            )
        for column in shape.labels:
            is_other |= table[:, column, STOP] - table[:, column, START] > LONGEST_LABELS
        if shape.has_uris:  # to its reader, a quote in a text is a letter, unless it opens a cell of several lines
            is_other |= data[np.append(0, ends[: n_rows - 1])[:n_rows]] == kernels.QUOTE
        return cells, ends[: int(np.argmax(np.append(is_other, True)))]

    def joined(self, data: U8, cells: I32Matrix, n_rows: int, columns: list[int]) -> Strings:
        offsets, out = np.zeros(n_rows + 1, np.int64), np.empty(len(columns) * (len(data) + n_rows) + 1, np.uint8)
        if columns:
            kernels.join_cells(data, cells, self.width, np.array(columns, np.int32), offsets, out)
        return Strings(offsets, out[: offsets[-1]].copy())

    def read(self, block: TextBlock) -> tuple[PlainRows, TextBlock] | None:
        """Return the block's first rows that are plain, if there are any, and the rest of it."""
        shape, data, n_lines = (
            self.shape,
            np.frombuffer(bytearray(block.text, "utf-8"), np.uint8),
            block.text.count("\n"),
        )
        if n_lines * self.width > MOST_CELLS * len(data):
            return None
        cells, ends = self.cells_of(data, n_lines)
        n_rows, label_offsets = len(ends), np.zeros(len(ends) + 1, np.int64)
        labels: list[str] | NumberedLabels = []
        if shape.has_uris or self.meanings:
            own = np.ascontiguousarray(cells[shape.labels[0] :: self.width][:n_rows])
            room = int((own[:, STOP] - own[:, START]).sum()) + n_rows + 1
            tokens, is_cell = Names(np.zeros(room + 1, np.int64), np.empty(room, np.uint8)), np.zeros(room, bool)
            divides = bool(self.labels and self.labels.splitter.divides_at_bars)
            n_rows = kernels.split_labels(data, own, shape.has_uris, divides, label_offsets, tokens, is_cell)
            starts, label_offsets = label_offsets[: n_rows + 1], np.zeros(n_rows + 1, np.int64)
            found = Strings(tokens.offsets[: starts[-1] + 1], tokens.data)
            try:
                if self.meanings:
                    label_offsets, labels = self.meanings.ids_of(found, is_cell[: len(found)], starts)
                    is_divided = (own[:n_rows, FORM] != kernels.LIST) & ~is_cell[starts[:-1]] & (not shape.has_uris)
                    self.meanings.reader.n_cells += int(np.count_nonzero(np.diff(label_offsets)[is_divided]))
            except ValueError:  # the format's reader will name the line
                return None
        if not n_rows:
            return None
        ids, texts = (
            self.joined(data, cells, n_rows, columns)
            for columns in ([] if shape.id is None else [shape.id], shape.texts)
        )
        rest = data[ends[n_rows - 1] :].tobytes().decode()
        return PlainRows(ids, texts, label_offsets, labels), TextBlock(
            block.first_line + n_lines - rest.count("\n"), rest
        )
