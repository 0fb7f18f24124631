"""A worker's memory during training: its threads wait here until their jobs fit beside the others."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from streamhier.memory import MB
from streamhier.training.context import Context
from streamhier.training.documents.rows import Pool
from streamhier.training.planning.plan import STREAMED, Job
from streamhier.training.solving.scheduler import load_pool

LATER_BYTES = 30 * MB  # kernels that are not yet loaded, and what Dask gathers
THREAD_BYTES = 15 * MB  # beside a job: what its thread's allocator keeps, and files on their way to the store


class Room:
    """Jobs enter in the order in which they come. A pool stays until a job that does not need it enters."""

    def __init__(self, context: Context, n_threads: int) -> None:
        self.context, self.n_threads, self.n_bytes = context, n_threads, context.budget.working_bytes
        self.door, self.changed = threading.Lock(), threading.Condition()
        self.running: list[Job] = []
        self.pools: dict[int, Pool] = {}

    def measure(self) -> None:
        """Between jobs. Dask's memory cannot change the plan, so it comes out of what jobs may use side by side."""
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)  # each of Dask's threads keeps freed memory of its own
        context, budget = self.context, self.context.budget
        rows = budget.kept_bytes if context.rows.kept else sum(context.plan.batch_bytes[list(self.pools)].tolist())
        held = psutil.Process().memory_info().rss - rows + LATER_BYTES
        self.n_bytes = min(self.n_bytes, budget.limit_bytes - held)

    def free_bytes(self, batch: int) -> int:
        """What the running jobs leave, with their pools and that of this batch."""
        batches = {batch, *(job.batch for job in self.running)} - {STREAMED}
        pools = sum(int(self.context.plan.batch_bytes[batch]) for batch in batches)
        return self.n_bytes - pools - sum(job.n_bytes + THREAD_BYTES for job in self.running)

    def run(self, job: Job, work: Callable[[Pool | None], None]) -> None:
        reader_bytes = self.context.budget.reader_bytes
        with self.door:
            with self.changed:
                needed = max(job.n_bytes, reader_bytes)
                self.changed.wait_for(lambda: not self.running or self.free_bytes(job.batch) >= needed)
                if not self.running:
                    self.measure()
                n_readers = min(self.n_threads - len(self.running), self.free_bytes(job.batch) // reader_bytes)
                self.running.append(job)
                self.pools = {
                    other.batch: self.pools[other.batch] for other in self.running if other.batch in self.pools
                }
            try:
                if job.batch != STREAMED and job.batch not in self.pools:
                    self.pools[job.batch] = load_pool(self.context, job.batch, max(1, n_readers))
            except BaseException:
                self.leave(job)
                raise
        try:
            work(self.pools.get(job.batch))
        finally:
            self.leave(job)

    def leave(self, job: Job) -> None:
        with self.changed:
            self.running.remove(job)
            self.changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """All of the memory, for finishing."""
        with self.door:
            with self.changed:
                self.changed.wait_for(lambda: not self.running)
            self.pools.clear()
            yield
