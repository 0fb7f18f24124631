"""A model's tasks and their weights, to the store and back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamhier.sparse import F32, I16, I32, I64, U16, U32, offsets_of
from streamhier.store.generations import GenerationWriter
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.manifest import sealed, write_manifest
from streamhier.store.model_facts import ModelStore
from streamhier.store.patches import Segment, SegmentReader
from streamhier.store.segments import SEGMENTS, TaskRecords

ARRAYS = ("keys", "values", "tasks")  # of a segment, that a model keeps
PATCH, PATCH_ARRAYS = "patch/", (*ARRAYS, "pieces")
READ_AT_ONCE = 1 << 20  # weights

Readers = dict[int, SegmentReader]  # a caller's last one, by its segment


class Tasks(NamedTuple):
    """An entry for each task. A node's tasks follow each other, each with the next LANES of its children."""

    nodes: I32
    offsets: I64  # of the task's weights, counting through all segments
    steps: F32  # a stored value times this is the weight
    passing: U16  # the lanes whose edges always pass


@dataclass(frozen=True)
class Weights:
    """The weights of all tasks, as if the segments were one array of keys and one of values."""

    segments: list[Segment]
    first_tasks: I64  # of each segment
    n_features: int  # the number of the constant feature, which follows the others

    def read_into(self, keys: U32, values: I16, offsets: I64, start: int, readers: Readers) -> None:
        """Fill both arrays from the weight `start` on. `readers` keeps the caller's last chunks between calls."""
        while len(keys):
            reader, skip = self.open_at(start, offsets, readers)
            n_read = min(len(keys), len(reader) - skip, READ_AT_ONCE)
            if n_read <= 0:
                raise self.segments[0].whole.damaged("its tasks have more weights than are stored")
            reader.read_spans(keys[:n_read], values[:n_read], np.array([skip]), np.array([n_read]))
            keys, values, start = keys[n_read:], values[n_read:], start + n_read

    def read_spans(self, keys: U32, values: I16, offsets: I64, starts: I64, lengths: I64, readers: Readers) -> None:
        """Fill both arrays with ascending spans of one task's weights."""
        reader, skip = self.open_at(int(starts[0]), offsets, readers)
        reader.read_spans(keys, values, starts - starts[0] + skip, lengths)

    def open_at(self, weight: int, offsets: I64, readers: Readers) -> tuple[SegmentReader, int]:
        """Return the reader of a weight's segment, and the weight's place there."""
        segment_starts = offsets[self.first_tasks]
        segment = int(np.searchsorted(segment_starts, weight, "right")) - 1
        if segment not in readers:
            readers.clear()
            readers[segment] = SegmentReader(self.segments[segment], self.n_features)
        return readers[segment], int(weight - segment_starts[segment])


def weights_name(first_task: int, name: str) -> str:
    """Return what a model calls a segment's array."""
    return f"weights/{first_task:09d}/{name}"


def first_tasks_of(segments: list[Segment]) -> I64:
    return offsets_of(np.array([segment.n_tasks for segment in segments], np.int64))[:-1]


def tasks_of(nodes: I32, records: TaskRecords) -> Tasks:
    steps = np.exp2(records.exponents).astype(np.float32)
    return Tasks(nodes, offsets_of(records.n_weights), steps, records.passing.astype(np.uint16))


def records_of(segments: list[Segment]) -> TaskRecords:
    """Return the columns of the segments' arrays `tasks`, one after another."""
    table = np.concatenate([np.empty(0, np.int64), *(segment.task_table() for segment in segments)])
    return TaskRecords(*table.reshape(-1, len(TaskRecords._fields)).T)


def weights_in(segments: list[Segment], n_features: int) -> Weights:
    """Return the segments' weights, for a feature space of this size."""
    return Weights(segments, first_tasks_of(segments), n_features)


def segments_of(model: ModelStore) -> list[Segment]:
    """Return a finished model's segments."""
    firsts, group = model.facts.segments, model.group

    def segment(first: int, stop: int, constant: int) -> Segment:
        facts, patch = {"n_tasks": stop - first, "n_features": constant}, weights_name(first, PATCH)
        whole = group.part(weights_name(first, ""), ARRAYS, facts)
        return Segment(whole, group.part(patch, PATCH_ARRAYS, facts) if f"{patch}pieces" in group else None)

    stops = [*firsts[1:], group.records["tasks/nodes"].length]
    return list(map(segment, firsts, stops, model.facts.segment_features))


def keep_segments(group: GenerationWriter, weights: Weights) -> None:
    """Make the weights the model's."""
    if weights.segments and not group.location.is_hdf5:
        write_manifest(group.location.child(SEGMENTS), sealed(SEGMENTS, {}, {}))  # so that plain Zarr finds them
    for first_task, (whole, patch) in zip(weights.first_tasks.tolist(), weights.segments, strict=True):
        for name in ARRAYS:
            group.keep(weights_name(first_task, name), whole, name)
        for name in PATCH_ARRAYS if patch else ():
            group.keep(weights_name(first_task, PATCH + name), patch, name)


def write_tasks(group: GroupWriter, tasks: Tasks, weights: Weights) -> dict[str, Any]:
    """Write the table of tasks, and return the facts that belong in the manifest."""
    for name, values in tasks._asdict().items():
        group.put(f"tasks/{name}", values)
    return {
        "n_weights": int(tasks.offsets[-1]),
        "largest_task": int(np.diff(tasks.offsets).max(initial=0)),
        "segments": weights.first_tasks.tolist(),
        "segment_features": [segment.whole.facts["n_features"] for segment in weights.segments],
    }


def read_tasks(group: GroupReader) -> Tasks:
    return Tasks(*(group.get(f"tasks/{name}") for name in Tasks._fields))
