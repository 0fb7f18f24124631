"""A segment's weights as an update has changed them, and reading them as if they had been written anew.

A patch has the new weights, and a table of pieces: spans that, one after another, make up the segment. Their places
count through the weights as they were first written, and then on through the patch's.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamhier.kernels.basics.spans import copy_spans
from streamhier.sparse import I16, I64, LANES, U32, offsets_of, owners_of, places_in
from streamhier.store.arrays import ArrayReader
from streamhier.store.group import GroupReader
from streamhier.tokeniser import MOST_FEATURES

PATCH_CONSTANT = MOST_FEATURES  # the constant feature's number in a patch, however many features there are


class Segment(NamedTuple):
    whole: GroupReader  # as it was last written in full
    patch: GroupReader | None = None

    @property
    def n_tasks(self) -> int:
        return int((self.patch or self.whole).facts["n_tasks"])

    def task_table(self) -> I64:
        return (self.patch or self.whole).get("tasks")


def renumber_constant(keys: U32, old: int, new: int) -> None:
    """Give the constant feature, which follows all others, another number."""
    if old != new:
        keys[keys >= LANES * old] += np.uint32(LANES * (new - old) % 2**32)


def cut_at(bounds: I64, starts: I64, lengths: I64) -> tuple[I64, I64, I64, I64]:
    """Cut spans at ascending bounds. Returns for each part its span, the bound before it, its start and its length."""
    stops = starts + lengths
    firsts = np.searchsorted(bounds, starts, "right") - 1
    offsets = offsets_of((np.searchsorted(bounds, stops) - firsts) * (lengths > 0))
    spans = owners_of(offsets).astype(np.int64)
    cells = firsts[spans] + places_in(offsets)
    parts = np.maximum(starts[spans], bounds[cells])
    return spans, cells, parts, np.minimum(stops[spans], bounds[cells + 1]) - parts


def gather(reader: ArrayReader, starts: I64, lengths: I64, targets: I64, out: np.ndarray) -> None:
    """Copy ascending spans of a stored array to these places of `out`."""
    size, bounds = out.itemsize, reader.record.chunk_length * np.arange(len(reader.record.hashes) + 1)
    if len(starts) and (starts.min() < 0 or (starts + lengths).max() > len(reader)):
        raise reader.group.damaged(f"a patch points past the end of {reader.name}")
    spans, chunks, parts, lengths = cut_at(bounds, starts, lengths)
    table = size * np.stack([parts - bounds[chunks], lengths, targets[spans] + parts - starts[spans]])
    for first, stop in pairwise(np.flatnonzero(np.diff(chunks, prepend=-1, append=-1)).tolist()):
        chunk, own = np.require(reader.chunk(int(chunks[first])), requirements="W"), table[:, first:stop]
        copy_spans(chunk.view(np.uint8), own[0], own[1], own[2], out.view(np.uint8))


class Pieces(NamedTuple):
    starts: I64
    offsets: I64  # within the patched segment

    @classmethod
    def of(cls, segment: Segment) -> "Pieces":
        if segment.patch is None:
            return cls(np.zeros(1, np.int64), np.array([0, segment.whole.records["keys"].length]))
        starts, lengths = segment.patch.get("pieces").reshape(2, -1)
        return cls(starts, offsets_of(lengths))

    def stored_spans(self, starts: I64, lengths: I64) -> tuple[I64, I64]:
        """Return where these spans of the patched segment are stored, in their order."""
        _, pieces, parts, lengths = cut_at(self.offsets, starts, lengths)
        return self.starts[pieces] + parts - self.offsets[pieces], lengths


class SegmentReader:
    """One thread's reader of a segment's weights, for a space of `n_features`. It keeps the last chunks."""

    def __init__(self, segment: Segment, n_features: int) -> None:
        self.whole = segment.whole.array("keys"), segment.whole.array("values")
        self.patch = (segment.patch.array("keys"), segment.patch.array("values")) if segment.patch else None
        self.constant, self.n_features = segment.whole.facts["n_features"], n_features
        self.pieces = Pieces.of(segment)

    def __len__(self) -> int:
        return int(self.pieces.offsets[-1])

    def read_spans(self, keys: U32, values: I16, starts: I64, lengths: I64) -> None:
        """Fill both arrays with ascending spans of the weights."""
        outs: tuple[np.ndarray, ...] = keys, values
        if not self.patch:
            for reader, out in zip(self.whole, outs, strict=True):
                reader.read_spans(out, starts, lengths)
            renumber_constant(keys, self.constant, self.n_features)
            return
        (starts, lengths), n_whole = self.pieces.stored_spans(starts, lengths), len(self.whole[0])
        targets = offsets_of(lengths)[:-1]
        for readers, constant, first, is_own in (
            (self.whole, self.constant, 0, starts < n_whole),
            (self.patch, PATCH_CONSTANT, n_whole, starts >= n_whole),
        ):
            for reader, out in zip(readers, outs, strict=True):
                gather(reader, starts[is_own] - first, lengths[is_own], targets[is_own], out)
            renumber_constant(keys, constant, self.n_features)
