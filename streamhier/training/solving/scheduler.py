"""Running jobs on this machine's threads, as many at once as the working memory allows."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import groupby

import numpy as np

from streamhier.memory import trim_heap
from streamhier.training.context import Context
from streamhier.training.documents.rows import Pool
from streamhier.training.planning.plan import STREAMED, Job


def load_pool(context: Context, batch: int, n_readers: int) -> Pool:
    nodes = np.unique(context.plan.nodes[context.plan.batches == batch])
    return context.rows.pool_with(context.index.documents(nodes), n_readers)


def run_jobs(context: Context, jobs: Iterable[Job], run: Callable[[Job, Pool | None], None], n_threads: int) -> None:
    """Call `run` once for each job, in their order, with the pool of its batch. The first error ends the run."""
    budget = context.budget
    running: dict[Future[None], Job] = {}

    def free_bytes() -> int:
        return budget.working_bytes - sum(job.n_bytes for job in running.values())

    def wait_until(is_ready: Callable[[], bool]) -> None:
        while running and not is_ready():
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                future.result()

    threads = ThreadPoolExecutor(n_threads)
    pools: dict[int, Pool] = {}  # the current one; jobs look it up so that nothing else keeps it alive
    try:
        for batch, members in groupby(jobs, key=lambda job: job.batch):
            pool_bytes = 0
            if batch != STREAMED:
                pool_bytes = int(context.plan.batch_bytes[batch])
                wait_until(lambda: all(job.batch == STREAMED for job in running.values()))
                pools.clear()
                trim_heap()
                wait_until(lambda: len(running) < n_threads and free_bytes() >= pool_bytes + budget.reader_bytes)  # noqa: B023
                n_readers = min(n_threads - len(running), (free_bytes() - pool_bytes) // budget.reader_bytes)
                pools[batch] = load_pool(context, batch, max(1, n_readers))
            for job in members:
                wait_until(lambda: len(running) < n_threads and free_bytes() >= pool_bytes + job.n_bytes)  # noqa: B023
                running[threads.submit(lambda job: run(job, pools.get(job.batch)), job)] = job
        wait_until(lambda: False)
    except BaseException:
        context.stopping.set()
        raise
    finally:
        threads.shutdown()
