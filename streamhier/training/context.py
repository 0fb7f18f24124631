"""What every job of a run reads and none changes."""

import threading
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import xxhash

from streamhier.config import Settings
from streamhier.features.space import FeatureSpace
from streamhier.hierarchy.forest import Forest
from streamhier.sparse import I32, U64
from streamhier.store.corpus import Corpus
from streamhier.training.budget import TrainingBudget
from streamhier.training.documents.postings import ForestIndex
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import TrainingRows
from streamhier.training.planning.plan import Job, Plan


class Stopped(Exception):
    """A job gave up between two tasks, because the run is ending."""


@dataclass(frozen=True)
class Context:
    settings: Settings
    roles: Roles
    rows: TrainingRows
    forest: Forest
    index: ForestIndex
    plan: Plan
    budget: TrainingBudget
    scratch: Path | None
    document_counts: I32  # for each category, the training documents that it labels
    node_keys: U64
    fingerprints: U64  # of each of the plan's tasks
    min_weight: float  # smaller weights are not stored
    n_threads: int = 1
    inputs: str = ""  # a hash of all else that decides the weights: the recipe
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def corpus(self) -> Corpus:
        return self.rows.corpus

    @property
    def space(self) -> FeatureSpace:
        return self.rows.space

    def tasks_by_node(self, job: Job) -> list[tuple[int, list[int]]]:
        """Return the job's nodes, each with the groups that the job solves."""
        tasks = range(job.first_task, job.stop_task)
        by_node = groupby(tasks, key=lambda task: int(self.plan.nodes[task]))
        return [(node, [int(self.plan.groups[task]) for task in members]) for node, members in by_node]

    def seed_of(self, node: int, group: int) -> int:
        return xxhash.xxh3_64_intdigest(f"{self.settings.seed} {self.node_keys[node]} {group}".encode()) >> 1

    def fingerprint_of(self, job: Job) -> str:
        """Return the fingerprint of the job's segment."""
        return self.fingerprint_from(self.fingerprints[job.first_task : job.stop_task], "solved")

    def fingerprint_from(self, of_tasks: U64, made: str) -> str:
        """Return the fingerprint of a segment with these tasks. `made` says how their weights come about."""
        return xxhash.xxh3_128_hexdigest(f"{self.inputs} {made}".encode() + of_tasks.tobytes())

    def check_running(self) -> None:
        """Raise `Stopped` if the run is ending."""
        if self.stopping.is_set():
            raise Stopped
