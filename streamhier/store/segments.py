"""Segments: the immutable weights of a range of tasks, each a group with its own commit record."""

from dataclasses import dataclass, field, fields

import numpy as np

from streamhier.sparse import I16, I32, LANES, U32, F32Matrix
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.location import Location

HELD_UNIT = 2.0**-12  # outputs for held-out documents are stored as multiples of this


@dataclass(frozen=True)
class TaskRecord:
    """One row of a segment's array `tasks`."""

    n_weights: int
    exponent: int  # a stored value times 2 to this power is the weight
    passing: int  # the lanes whose edges have no negatives, and always pass
    n_capped: int


TASK_COLUMNS = [column.name for column in fields(TaskRecord)]


def segment_name(first_task: int) -> str:
    return f"{first_task:09d}"


@dataclass
class SegmentWriter:
    group: GroupWriter
    first_task: int
    tasks: list[list[int]] = field(default_factory=list)
    n_weights: int = 0

    def __post_init__(self) -> None:
        self.keys, self.values = self.group.appender("keys", np.uint32), self.group.appender("values", np.int16)

    def add_weights(self, keys: U32, values: I16) -> None:
        self.keys.append(keys)
        self.values.append(values)
        self.n_weights += len(keys)

    def add_held(self, documents: I32, outputs: F32Matrix) -> None:
        """The current task's outputs for documents that it had not yet seen."""
        table = np.empty((len(documents), 2 + LANES), np.int32)
        table[:, 0], table[:, 1] = self.first_task + len(self.tasks), documents
        table[:, 2:] = np.rint(np.clip(outputs, -1e5, 1e5) / HELD_UNIT)
        (self.group.open_arrays.get("held") or self.group.appender("held", np.int32)).append(table.reshape(-1))

    def end_task(self, exponent: int, passing: int, n_capped: int) -> None:
        self.tasks.append([self.n_weights, exponent, passing, n_capped])
        self.n_weights = 0

    def commit(self, seconds: float, n_visits: int) -> None:
        self.group.put("tasks", np.array(self.tasks, np.int64).reshape(-1))
        facts = {"first_task": self.first_task, "n_tasks": len(self.tasks), "seconds": seconds, "n_visits": n_visits}
        self.group.commit("segment", facts, durable=False)


def open_segment(work: Location, first_task: int) -> GroupReader:
    return GroupReader(work.child(f"weights/{segment_name(first_task)}"), "segment")
