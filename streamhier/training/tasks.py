"""Running a job: a pure function from its tasks to one committed segment."""

import math
import threading
import time
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import xxhash

from streamhier.errors import SettingsError
from streamhier.hierarchy.forest import Forest
from streamhier.kernels.weights import largest_weight, take_weights
from streamhier.solver.learners import learner_for
from streamhier.solver.problem import outputs_of
from streamhier.sparse import I32, LANES
from streamhier.store.group import GroupWriter
from streamhier.store.location import Location
from streamhier.store.segments import SegmentWriter, segment_name
from streamhier.training.budget import Budget
from streamhier.training.nodes import NodeData, Workspace
from streamhier.training.plan import Job, Plan
from streamhier.training.postings import ForestIndex
from streamhier.training.source import HELD, Pool, Source

PIECE = 1 << 14  # features whose weights are listed at a time


class Stopped(Exception):
    """A job gave up between two tasks, because the run is ending."""


@dataclass(frozen=True)
class Context:
    """What every job of a run reads and none changes."""

    source: Source
    forest: Forest
    index: ForestIndex
    plan: Plan
    budget: Budget
    scratch: Path | None
    document_counts: I32  # for each category, the training documents that it labels
    n_threads: int = 1
    stopping: threading.Event = field(default_factory=threading.Event)

    def workspace(self, job: Job, pool: Pool | None) -> Workspace:
        cache_bytes = job.n_bytes - self.budget.streamed_bytes(int(self.plan.n_rows[job.first_task]))
        return Workspace(self.source, pool, self.scratch, cache_bytes)

    def tasks_by_node(self, job: Job) -> list[tuple[int, list[int]]]:
        """The job's nodes, each with the groups that the job solves."""
        tasks = range(job.first_task, job.stop_task)
        by_node = groupby(tasks, key=lambda task: int(self.plan.nodes[task]))
        return [(node, [int(self.plan.groups[task]) for task in members]) for node, members in by_node]

    def seed_of(self, node: int, group: int) -> int:
        return xxhash.xxh3_64_intdigest(f"{self.source.settings.seed} {node} {group}".encode()) >> 1


def train_job(context: Context, job: Job, pool: Pool | None, work: Location) -> None:
    started, n_visits = time.perf_counter(), 0
    workspace = context.workspace(job, pool)
    with GroupWriter(work.child(f"weights/{segment_name(job.first_task)}")) as store:
        segment = SegmentWriter(store, job.first_task)
        for node, groups in context.tasks_by_node(job):
            with workspace.node(context.index.documents(np.array([node], np.int32))) as data:
                for group in groups:
                    if context.stopping.is_set():
                        raise Stopped
                    n_visits += train_task(context, data, node, group, segment)
            del data  # or it would keep the arena alive while a larger one is made
        segment.commit(time.perf_counter() - started, n_visits)


def train_task(context: Context, data: NodeData, node: int, group: int, segment: SegmentWriter) -> int:
    """Solve one group of edges into the segment, and return the rows visited.

    Held-out documents join after a rough fit on the others has scored them. So they give honest scores
    to fit the decision rule on, and are not lost to the model.
    """
    settings, children = context.source.settings, context.forest.lanes_of(node, group)
    signs = context.index.signs(children, data.documents)
    passing = int(np.bitwise_and.reduce(signs)) if len(signs) else 0  # a cascade may send a node nothing
    lanes = ((1 << len(children)) - 1) & ~passing
    if not lanes or not len(signs):
        segment.end_task(0, passing, 0)
        return 0
    fit, problem = learner_for(settings), data.problem(settings, signs, lanes, context.seed_of(node, group))
    n_visits = 0
    is_held = context.source.roles[data.documents] == HELD
    if is_held.any():
        if not is_held.all():
            n_visits += fit(problem, data.rows.subset(~is_held), True).n_visits
        segment.add_held(data.documents[is_held], outputs_of(problem, data.rows.subset(is_held)))
    outcome = fit(problem, data.rows.subset(), False)
    segment.end_task(write_weights(context.source, data, segment), passing, outcome.n_capped)
    return n_visits + outcome.n_visits


def write_weights(source: Source, data: NodeData, segment: SegmentWriter) -> int:
    """Store the weights that are large enough, and return the exponent of their unit."""
    top = largest_weight(data.weights)
    if not math.isfinite(top):
        raise SettingsError("the weights overflowed. Scale the feature values down, or use --weighting tfidf")
    exponent = math.frexp(top * 1.001)[1] - 15
    step = 2.0**exponent
    room = LANES * min(PIECE, len(data.weights))
    keys, values = np.empty(room, np.uint32), np.empty(room, np.int16)

    def take(start: int, features: np.ndarray, smallest: float) -> None:
        n_taken = take_weights(data.weights[start:], features, max(smallest, step / 2), step, keys, values)
        segment.add_weights(keys[:n_taken], values[:n_taken])

    for start in range(0, len(data.vocabulary), PIECE):
        take(start, data.vocabulary[start : start + PIECE], source.min_weight)
    take(len(data.vocabulary), np.array([source.n_features], np.int32), 0)
    return exponent
