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

from streamhier.cluster.admission import WorkerAdmission
from streamhier.cluster.lease import Lease
from streamhier.cluster.orders import Order, TrainOrder
from streamhier.config import Settings
from streamhier.errors import StoreError
from streamhier.memory import Limit
from streamhier.progress import WARNINGS_ONLY, Progress
from streamhier.store.corpus import Corpus
from streamhier.store.group import committed
from streamhier.store.location import Location
from streamhier.store.segments import has_segment, segment_at
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import Pool, TrainingRows
from streamhier.training.finishing.finish import finish
from streamhier.training.planning.plan import Job
from streamhier.training.planning.prepare import prepare
from streamhier.training.run import begin_training
from streamhier.training.solving.tasks import train_job


class TrainingRun:
    def __init__(self, order: Order, dask_worker: Any, progress: Progress) -> None:
        assert isinstance(order.work, TrainOrder)
        self.order, self.progress, self.n_threads = order, progress, dask_worker.state.nthreads
        self.folder, self.work = order.work.folder, order.work.folder.work
        self.scratch = order.work.scratch or Path(dask_worker.local_directory)
        self.lease, self.corpus = Lease.of(self.work, order.token), Corpus(order.work.corpus)
        if self.corpus.group.digest != self.folder.recipe.corpus:
            raise StoreError(f"a worker finds other contents in {order.work.corpus} than the run began with")
        self.stopping, self.preparing = threading.Event(), threading.Lock()
        self.settings = Settings(**self.folder.recipe.settings)
        self.budget = TrainingBudget.of(self.corpus, self.settings, Limit(order.limit_bytes))
        self.kept_admission: WorkerAdmission | None = None
        self.early_pool: Pool | None = None

    @contextmanager
    def private_folder(self) -> Iterator[Location]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="streamhier-", dir=self.scratch) as folder:
            yield Location.of(folder)

    def admission(self, n_threads: int = 1, progress: Progress = WARNINGS_ONLY) -> WorkerAdmission:
        """Return the admission with its context, made once. This publishes the layout, if there is none yet."""
        self.lease.check()
        with self.preparing:
            if self.kept_admission is None:
                self.kept_admission = WorkerAdmission(
                    replace(self.prepared(n_threads, progress), stopping=self.stopping), self.n_threads
                )
            return self.kept_admission

    def prepared(self, n_threads: int, progress: Progress) -> Context:
        corpus, settings, budget, layout = self.corpus, self.settings, self.budget, self.work.child("layout")
        with self.private_folder() as built:
            if committed(layout, "layout"):  # `prepare` then only reads
                context = prepare(
                    corpus, settings, budget, self.work, self.scratch, n_threads, progress, self.folder.recipe
                )
                context.rows.kept = self.early_pool
                return context
            self.early_pool = None
            context = prepare(corpus, settings, budget, built, self.scratch, n_threads, progress, self.folder.recipe)
            self.lease.publish(built.child("layout"), layout)
        return context

    def warm_up(self) -> None:
        """While another worker lays out: compile and import the kernels, and read the corpus if it is to be kept."""
        with self.preparing:
            if self.budget.keeps_corpus and not (self.kept_admission or self.early_pool):
                rows = TrainingRows.fitted(
                    self.corpus, self.settings, Roles.of(self.corpus, self.settings, self.budget.n_held)
                )
                n_readers = min(self.n_threads, self.budget.least_finishing_bytes // self.budget.reader_bytes)
                self.early_pool = rows.load(np.arange(rows.n_documents, dtype=np.int32), n_readers)

    def lay_out(self, n_threads: int) -> list[list[int]]:
        """Returns the jobs that are left."""
        context = self.admission(n_threads, self.progress).context
        return [list(job) for job in begin_training(context, self.folder, self.n_threads, self.progress)]

    def train(self, jobs: list[list[int]]) -> None:
        for job in map(Job._make, jobs):
            admission = self.admission()
            if not has_segment(self.work, admission.context.fingerprint_of(job)):
                admission.run(job, partial(self.train_job, admission.context))
                self.progress.advance(job.effort)

    def train_job(self, context: Context, job: Job, pool: Pool | None) -> None:
        fingerprint = context.fingerprint_of(job)
        with self.private_folder() as built:
            train_job(context, job, pool, built)
            if not has_segment(self.work, fingerprint):
                self.lease.publish(segment_at(built, fingerprint), segment_at(self.work, fingerprint))

    def finish(self, n_threads: int) -> None:
        """Commit the draft. Its client then activates it."""
        draft = self.folder.draft
        if draft.is_committed():
            return
        admission = self.admission()
        with admission.alone(), self.private_folder() as private:
            finish(replace(admission.context, n_threads=n_threads), self.folder, self.progress, private)
            if not draft.store.is_hdf5:
                self.work.sync()
            self.lease.publish(draft.group_in(private), draft.group_in(self.work), durable=True)


begin = TrainingRun
