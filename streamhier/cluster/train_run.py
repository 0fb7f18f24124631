"""Training, as a worker does it. Each public method is a task, and may run any number of times."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamhier.cluster.lease import Lease
from streamhier.cluster.orders import Order, TrainOrder
from streamhier.cluster.room import Room
from streamhier.config import Settings
from streamhier.errors import StoreError
from streamhier.memory import Limit
from streamhier.progress import SILENT, Progress
from streamhier.store.corpus import Corpus
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.location import Location
from streamhier.store.segments import segment_name
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import Pool, TrainingRows
from streamhier.training.finishing.finish import assemble, write_store
from streamhier.training.planning.plan import Job
from streamhier.training.planning.prepare import prepare
from streamhier.training.run import begin_training
from streamhier.training.solving.tasks import train_job
from streamhier.training.workfolder import committed


def has_manifest(location: Location, kind: str) -> bool:
    try:
        GroupReader(location, kind)
    except StoreError:
        return False
    return True


class Run:
    def __init__(self, order: Order, dask_worker: Any, progress: Progress) -> None:
        assert isinstance(order.work, TrainOrder)
        self.order, self.progress, self.n_threads = order, progress, dask_worker.state.nthreads
        self.folder, self.work = order.work.folder, order.work.folder.work
        self.scratch = order.work.scratch or Path(dask_worker.local_directory)
        self.lease, self.corpus = Lease.of(self.work, order.token), Corpus(order.work.corpus)
        if self.corpus.group.digest != self.folder.recipe.corpus:
            raise StoreError(f"a worker finds other contents in {order.work.corpus} than the run began with")
        self.stopping, self.preparing = threading.Event(), threading.Lock()
        self.settings, group = Settings(**self.folder.recipe.settings), self.corpus.group
        self.budget = TrainingBudget.of(
            self.corpus.facts, group.n_bytes("taxonomy/"), self.settings, Limit(order.limit_bytes)
        )
        self.kept_room: Room | None = None
        self.early_pool: Pool | None = None

    @contextmanager
    def private_folder(self) -> Iterator[Location]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="streamhier-", dir=self.scratch) as folder:
            yield Location.of(folder)

    def room(self, n_threads: int = 1, progress: Progress = SILENT) -> Room:
        """The context, made once. If there is no layout yet, this chooses and publishes it."""
        self.lease.check()
        with self.preparing:
            if self.kept_room is None:
                self.kept_room = Room(
                    replace(self.prepared(n_threads, progress), stopping=self.stopping), self.n_threads
                )
            return self.kept_room

    def prepared(self, n_threads: int, progress: Progress) -> Context:
        corpus, settings, budget, layout = self.corpus, self.settings, self.budget, self.work.child("layout")
        with self.private_folder() as built:
            if committed(layout, "layout"):  # `prepare` then only reads
                context = prepare(corpus, settings, budget, self.work, self.scratch, n_threads, progress)
                context.rows.kept = self.early_pool
                return context
            self.early_pool = None
            context = prepare(corpus, settings, budget, built, self.scratch, n_threads, progress)
            self.lease.publish(built.child("layout"), layout)
        return context

    def warm_up(self) -> None:
        """While another worker lays out: compile and import the kernels, and read the corpus if it is to be kept."""
        with self.preparing:
            if self.budget.keeps_corpus and not (self.kept_room or self.early_pool):
                rows = TrainingRows.fitted(self.corpus, self.settings, Roles.of(self.corpus, self.settings))
                n_readers = min(self.n_threads, self.budget.least_finishing_bytes // self.budget.reader_bytes)
                self.early_pool = rows.load(np.arange(rows.n_documents, dtype=np.int32), n_readers)

    def lay_out(self, n_threads: int) -> list[list[int]]:
        """Returns the jobs that are left."""
        context = self.room(n_threads, self.progress).context
        return [list(job) for job in begin_training(context, self.folder, self.n_threads, self.progress)]

    def train(self, jobs: list[list[int]]) -> None:
        for job in map(Job._make, jobs):
            room, name = self.room(), f"weights/{segment_name(job.first_task)}"
            if not has_manifest(self.work.child(name), "segment"):
                room.run(job, partial(self.train_job, room.context, job, name))
                self.progress.advance(job.cost)

    def train_job(self, context: Context, job: Job, name: str, pool: Pool | None) -> None:
        with self.private_folder() as built:
            train_job(context, job, pool, built)
            if not has_manifest(self.work.child(name), "segment"):
                self.lease.publish(built.child(name), self.work.child(name))

    def finish(self, n_threads: int) -> None:
        """Write the model's manifest. Its client does the rest, which only renames and removes."""
        is_hdf5 = self.folder.model.is_hdf5
        if not is_hdf5 and has_manifest(self.work, "model"):
            return
        room = self.room()
        with room.alone(), self.private_folder() as private:
            model, segments, facts = assemble(replace(room.context, n_threads=n_threads), self.folder, self.progress)
            self.progress.start("Writing the model")
            built = private.child("model").beside("", is_hdf5)
            if not is_hdf5:
                GroupWriter(built.child("weights")).commit("weights", {})
                if segments:
                    self.work.child("weights").sync()
            write_store(built, room.context, model, segments, facts)
            self.lease.publish(built, self.folder.model if is_hdf5 else self.work, durable=True)
