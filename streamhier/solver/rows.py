"""A node's rows as a learner sees them: one block in memory, or a stream of blocks from a scratch file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from streamhier.kernels.basics.rows import ROW, START, STOP, Block, Spans
from streamhier.scratch import ScratchFile
from streamhier.sparse import I32, I64, Bools, Rows, offsets_of, sliced, spans_within

STRIP_SIZE = 1 << 14  # read in one piece. Sizes count non-zeros, and ROW_SIZE more for each row
BLOCK_SIZE = 1 << 19
ROW_SIZE = 3


def spans_of(starts: I64, stops: I64, numbers: np.ndarray) -> Spans:
    spans = np.empty((len(starts), 3), np.int32)
    spans[:, START], spans[:, STOP], spans[:, ROW] = starts, stops, numbers
    return spans


def strips_of(lengths: I32) -> Iterator[tuple[int, int]]:
    """Cut rows of these lengths into strips."""
    return spans_within(offsets_of(lengths + ROW_SIZE), STRIP_SIZE)


def empty_block(n_rows: int, n_nonzeros: int) -> Block:
    return Block(np.empty((n_rows, 3), np.int32), np.empty(n_nonzeros, np.int32), np.empty(n_nonzeros, np.float32))


@dataclass(frozen=True)
class ResidentRows:
    block: Block
    is_subset: bool = False  # so its spans are not the node's own

    @property
    def numbers(self) -> np.ndarray:
        """The numbers, within the node, of the rows here."""
        return self.block.spans[:, ROW]

    def subset(self, is_chosen: Bools) -> "ResidentRows":
        """Return the rows that are chosen by their numbers."""
        return ResidentRows(self.block._replace(spans=self.block.spans.compress(is_chosen[self.numbers], 0)), True)

    def to_reorder(self) -> Block:
        """Return the rows with spans that no other task sees."""
        return self.block if self.is_subset else self.block._replace(spans=self.block.spans.copy())

    def blocks(self, random: np.random.Generator | None = None) -> Iterator[Block]:
        yield self.block


@dataclass(frozen=True)
class StreamedRows:
    """Rows in a file, as strips. A block mixes strips from all over, so sorted input does no harm."""

    file: ScratchFile
    places: I64  # the item of the file at which each strip's features start; and, in a second row, its values
    offsets: I64  # of all the node's rows
    strip_rows: I64  # each strip's first row, and last the number of rows
    cache_bytes: int  # what a learner may spend on keeping rows in memory
    is_chosen: Bools

    @classmethod
    def write(cls, pieces: Iterator[Rows], file: ScratchFile, cache_bytes: int) -> "StreamedRows":
        lengths, strip_rows, places, n_rows = [], [], [], 0
        for rows in pieces:
            lengths.append(np.diff(rows.offsets).astype(np.int32))
            for first, stop in strips_of(lengths[-1]):
                strip_rows.append(n_rows + first)
                places.append([file.append(items) // 4 for items in sliced(rows, first, stop)[1:]])
            n_rows += len(lengths[-1])
        offsets = offsets_of(np.concatenate(lengths))
        return cls(
            file, np.array(places).T, offsets, np.array([*strip_rows, n_rows]), cache_bytes, np.ones(n_rows, bool)
        )

    @property
    def numbers(self) -> np.ndarray:
        return np.flatnonzero(self.is_chosen)

    def subset(self, is_chosen: Bools) -> "StreamedRows":
        return replace(self, is_chosen=self.is_chosen & is_chosen)

    def blocks(self, random: np.random.Generator | None = None) -> Iterator[Block]:
        """Every row once, in random blocks if `random` is given. Each block overwrites the one before."""
        bounds = self.offsets[self.strip_rows]
        sizes = np.diff(bounds) + ROW_SIZE * np.diff(self.strip_rows)
        order = np.arange(len(sizes)) if random is None else random.permutation(len(sizes))
        _, features, values = empty_block(0, max(BLOCK_SIZE, sizes.max()))
        for first, stop in spans_within(offsets_of(sizes[order]), BLOCK_SIZE):
            at, numbers, shifts = 0, [], []
            for strip in order[first:stop].tolist():
                start, length = int(bounds[strip]), int(bounds[strip + 1] - bounds[strip])
                self.file.read_into(features[at : at + length], 4 * int(self.places[0, strip]))
                self.file.read_into(values[at : at + length], 4 * int(self.places[1, strip]))
                numbers.append(np.arange(self.strip_rows[strip], self.strip_rows[strip + 1]))
                shifts.append(at - start)
                at += length
            rows, shift = np.concatenate(numbers), np.repeat(shifts, list(map(len, numbers)))
            spans = spans_of(self.offsets[rows] + shift, self.offsets[rows + 1] + shift, rows)[self.is_chosen[rows]]
            if len(spans):
                yield Block(spans, features, values)


NodeRows = ResidentRows | StreamedRows
