"""Segments: the immutable weights of a range of tasks, each a group that its tasks' fingerprint identifies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streamhier.sparse import I16, I32, I64, LANES, U32, F32Matrix
from streamhier.store.group import GroupReader, GroupWriter, committed
from streamhier.store.location import Location

SEGMENTS = "segments"
HELD_UNIT = 2.0**-12  # outputs for held-out documents are stored as multiples of this
HELD_WIDTH = 2 + LANES  # a row of the array `held`: the task within its segment, the document, and the outputs
HELD_ROWS = 1 << 14  # read at a time


class TaskRecords(NamedTuple):
    """The columns of a segment's array `tasks`."""

    n_weights: I64
    exponents: I64  # a stored value times 2 to this power is the weight
    passing: I64  # the lanes whose edges have no negatives, and always pass
    n_capped: I64


@dataclass
class SegmentWriter:
    group: GroupWriter
    tasks: list[list[int]] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    n_weights: int = 0

    def __post_init__(self) -> None:
        self.keys, self.values = self.group.appender("keys", np.uint32), self.group.appender("values", np.int16)

    def add_weights(self, keys: U32, values: I16) -> None:
        self.keys.append(keys)
        self.values.append(values)
        self.n_weights += len(keys)

    def add_held(self, documents: I32, outputs: F32Matrix) -> None:
        """Record the current task's outputs for documents that it had not yet seen."""
        table = np.empty((len(documents), HELD_WIDTH), np.int32)
        table[:, 0], table[:, 1] = len(self.tasks), documents
        table[:, 2:] = np.rint(np.clip(outputs, -1e5, 1e5) / HELD_UNIT)
        (self.group.open_arrays.get("held") or self.group.appender("held", np.int32)).append(table.reshape(-1))

    def end_task(self, exponent: int, passing: int, n_capped: int) -> None:
        self.tasks.append([self.n_weights, exponent, passing, n_capped])
        self.n_weights = 0

    def end_tasks(self, table: I64) -> None:
        """End several tasks at once, given their rows of the array `tasks`."""
        self.tasks += table.tolist()
        self.n_weights = 0


def segment_at(work: Location, fingerprint: str) -> Location:
    return work.child(f"{SEGMENTS}/{fingerprint}")


@contextmanager
def writing_segment(work: Location, fingerprint: str, n_features: int) -> Iterator[SegmentWriter]:
    """Give a writer, and commit the segment when the block ends. It replaces what a killed run left there."""
    location = segment_at(work, fingerprint)
    location.clear()
    with GroupWriter(location) as group:
        segment = SegmentWriter(group)
        yield segment
        group.put("tasks", np.array(segment.tasks, np.int64).reshape(-1))
        facts = {"fingerprint": fingerprint, "n_tasks": len(segment.tasks), "n_features": n_features}
        group.commit("segment", segment.facts | facts, durable=False)


def has_segment(work: Location, fingerprint: str) -> bool:
    """Return whether a whole segment with this fingerprint is there. Its name alone proves nothing."""
    segment = committed(segment_at(work, fingerprint), "segment")
    return segment is not None and segment.facts.get("fingerprint") == fingerprint


def open_segment(work: Location, fingerprint: str) -> GroupReader:
    segment = GroupReader(segment_at(work, fingerprint), "segment")
    if segment.facts.get("fingerprint") != fingerprint:
        raise segment.damaged("a segment holds the weights of other tasks")
    return segment


def held_outputs(segments: list[GroupReader], documents: I32) -> tuple[I64, F32Matrix]:
    """Return what the tasks of all segments gave these ascending held-out documents before they trained on them.

    With the outputs come their keys, ascending: the task × 2³², plus the place in `documents`.
    """
    tables, first_task = [np.empty((0, HELD_WIDTH), np.int32)], 0
    is_wanted = np.zeros(int(documents.max(initial=0)) + 2, bool)
    is_wanted[documents] = True
    for segment in segments:
        held = segment.array("held") if "held" in segment else None
        for start in range(0, len(held) if held else 0, HELD_WIDTH * HELD_ROWS):
            assert held is not None
            table = held.read(start, min(len(held), start + HELD_WIDTH * HELD_ROWS)).reshape(-1, HELD_WIDTH)
            table[:, 0] += first_task
            tables.append(table[is_wanted.take(table[:, 1], mode="clip")])
        first_task += segment.facts["n_tasks"]
    table = np.concatenate(tables)
    tables.clear()
    keys = (table[:, 0].astype(np.int64) << 32) + np.searchsorted(documents, table[:, 1])
    return keys, np.multiply(table[:, 2:], HELD_UNIT, dtype=np.float32)
