"""Writing an updated segment in one of two ways: in full, or as a patch on the weights that are stored."""

import numpy as np

from streamhier.sparse import I16, I64, LANES, U32, offsets_of, places_in
from streamhier.store.patches import PATCH_CONSTANT, Pieces, Segment, renumber_constant
from streamhier.store.segments import SegmentWriter, TaskRecords
from streamhier.store.weights import Readers, records_of, weights_in
from streamhier.updating.model.adjust import Adjustment, TaskWeights

COPIED_AT_ONCE = 1 << 18  # weights
MOST_PATCHED, MOST_PIECES = 1 << 19, 1 << 16  # of one patch
PATCHED_SHARE = 0.25  # of a segment's weights, that a patch may add, and that it may drop
PATCHED_BYTES = 40  # of a weight on its way: two copies, its place, and its share of the pieces


def patch_bytes(n_weights: int) -> int:
    """Return the most that making one patch holds, in a model of this size."""
    return PATCHED_BYTES * min(MOST_PATCHED, int(PATCHED_SHARE * n_weights))


class StoredTasks:
    """The tasks of some segments, in a feature space that may have grown since."""

    def __init__(self, segments: list[Segment], n_features: int) -> None:
        self.segments, self.weights, self.records = segments, weights_in(segments, n_features), records_of(segments)
        self.offsets = offsets_of(self.records.n_weights)

    def read(self, start: int, stop: int, readers: Readers) -> tuple[U32, I16]:
        keys, values = np.empty(stop - start, np.uint32), np.empty(stop - start, np.int16)
        self.weights.read_into(keys, values, self.offsets, start, readers)
        return keys, values

    def task(self, task: int, readers: Readers) -> TaskWeights:
        return TaskWeights(
            *self.read(self.offsets[task], self.offsets[task + 1], readers), int(self.records.exponents[task])
        )

    def table(self, first: int, stop: int) -> I64:
        return np.stack([column[first:stop] for column in self.records], axis=1)


class WholeSegment:
    """Takes a segment's tasks in their order, and writes all their weights."""

    def __init__(self, old: StoredTasks, segment: SegmentWriter) -> None:
        self.old, self.segment = old, segment

    def copy(self, stored: StoredTasks, first: int, stop: int, readers: Readers) -> None:
        """Append a range of tasks as they are."""
        end = int(stored.offsets[stop])
        for start in range(stored.offsets[first], end, COPIED_AT_ONCE):
            self.segment.add_weights(*stored.read(start, min(start + COPIED_AT_ONCE, end), readers))
        self.segment.end_tasks(stored.table(first, stop))

    def adjust(self, task: int, change: Adjustment) -> None:
        """Append one of the old tasks, with this change."""
        self.segment.add_weights(*change.merged()[:2])
        self.segment.end_task(change.exponent, 0, int(self.old.records.n_capped[task]))


class PatchTooLarge(Exception):
    """The segment is better written in full."""


class PatchedSegment:
    """Takes what `WholeSegment` does, and keeps only what the old segment at `place` lacks."""

    def __init__(self, old: StoredTasks, place: int) -> None:
        self.old, self.first = old, int(old.offsets[old.weights.first_tasks[place]])
        whole, patch = old.segments[place]
        self.pieces, self.n_whole = Pieces.of(old.segments[place]), whole.records["keys"].length
        self.keys = [patch.get("keys") if patch else np.empty(0, np.uint32)]
        self.values = [patch.get("values") if patch else np.empty(0, np.int16)]
        self.n_old, self.n_added, self.n_spans = len(self.keys[0]), 0, 0
        # Of the old segment as it reads, and then on through the added weights.
        self.spans, self.tables = [np.empty((0, 2), np.int64)], [np.empty((0, len(TaskRecords._fields)), np.int64)]

    def check_room(self, n_weights: int) -> None:
        is_long = self.n_old + self.n_added + n_weights > min(MOST_PATCHED, PATCHED_SHARE * self.n_whole)
        if is_long or self.n_spans + len(self.pieces.starts) > MOST_PIECES:
            raise PatchTooLarge

    def add(self, keys: U32, values: I16) -> int:
        """Keep new weights, and return the place of the first."""
        self.check_room(len(keys))
        renumber_constant(keys, self.old.weights.n_features, PATCH_CONSTANT)
        self.keys.append(keys)
        self.values.append(values)
        self.n_added += len(keys)
        return int(self.pieces.offsets[-1]) + self.n_added - len(keys)

    def end_tasks(self, spans: np.ndarray, table: np.ndarray) -> None:
        self.spans.append(spans.reshape(-1, 2))
        self.tables.append(table)
        self.n_spans += len(self.spans[-1])

    def copy(self, stored: StoredTasks, first: int, stop: int, readers: Readers) -> None:
        start, end = stored.offsets[[first, stop]].tolist()
        self.check_room(0 if stored is self.old else end - start)
        place = start - self.first if stored is self.old else self.add(*stored.read(start, end, readers))
        self.end_tasks(np.array([place, end - start]), stored.table(first, stop))

    def adjust(self, task: int, change: Adjustment) -> None:
        if change.exponent != change.old.exponent:  # every value changes
            raise PatchTooLarge
        own, start = change.own(), self.old.offsets[task] - self.first
        bounds = (LANES * np.add.outer(change.features.astype(np.int64), [0, 1])).astype(np.uint32).reshape(-1)
        kept = start + np.concatenate([[0], np.searchsorted(change.old.keys, bounds), [len(change.old.keys)]])
        added = np.append(np.searchsorted(own.keys, bounds), [0, 0]) + self.add(own.keys, own.values)
        spans = np.hstack([kept.reshape(-1, 2), added.reshape(-1, 2)]).reshape(-1, 2)
        spans[:, 1] -= spans[:, 0]
        self.end_tasks(spans, np.array([[spans[:, 1].sum(), change.exponent, 0, self.old.records.n_capped[task]]]))

    def arrays(self) -> tuple[U32, I16, I64, I64]:
        """Return the patch's keys, values, pieces and tasks. It holds no weight that no piece has."""
        offsets = np.append(self.pieces.offsets, self.pieces.offsets[-1] + self.n_added)
        pieces = Pieces(np.append(self.pieces.starts, self.n_whole + self.n_old), offsets)
        starts, lengths = pieces.stored_spans(*np.concatenate(self.spans).T)
        is_added = starts >= self.n_whole
        if lengths[~is_added].sum() < (1 - PATCHED_SHARE) * self.n_whole:
            raise PatchTooLarge
        offsets = offsets_of(lengths[is_added])
        places = np.repeat(starts[is_added] - self.n_whole, lengths[is_added]) + places_in(offsets)
        starts[is_added] = self.n_whole + offsets[:-1]
        is_first = np.append(True, (starts[1:] != (starts + lengths)[:-1]) | (is_added[1:] != is_added[:-1]))
        firsts = np.flatnonzero(is_first[: len(starts)])
        table = np.append(starts[firsts], np.diff(offsets_of(lengths)[[*firsts, -1]]))
        return np.concatenate(self.keys)[places], np.concatenate(self.values)[places], table, np.vstack(self.tables)
