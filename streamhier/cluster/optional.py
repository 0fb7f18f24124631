"""Connecting to a cluster, if one is asked for. A local run does not import Dask."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from streamhier.progress import Progress

if TYPE_CHECKING:
    from streamhier.cluster.connection import Cluster


def cluster_at(scheduler: Any, threads: int | None, progress: Progress) -> "AbstractContextManager[Cluster | None]":
    if scheduler is None:
        return nullcontext()
    from streamhier.cluster.connection import connected

    if threads is not None:
        progress.note("On a cluster --threads has no effect: each worker uses its own --nthreads.")
    return connected(scheduler, progress)
