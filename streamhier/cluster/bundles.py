"""Which jobs go to Dask as one task."""

from collections.abc import Sequence

MOST_JOBS = 16
TASKS_A_THREAD = 3  # Dask hands a thread its next task early, so at least this many must be left for each


def bundles_of(batches: Sequence[int], costs: Sequence[int], n_threads: int) -> list[range]:
    """Ranges of jobs. One worker runs a range, so the others need not load its pool. They shrink towards the end."""
    bundles, start, cost_left = [], 0, sum(costs)
    has_one_pool = len({batch for batch in batches if batch >= 0}) <= 1
    while start < len(costs):
        most_cost = 0 if has_one_pool or batches[start] < 0 else cost_left // (TASKS_A_THREAD * n_threads)
        stop, last = start + 1, min(len(costs), start + MOST_JOBS)
        while stop < last and batches[stop] == batches[start] and sum(costs[start : stop + 1]) <= most_cost:
            stop += 1
        bundles.append(range(start, stop))
        start, cost_left = stop, cost_left - sum(costs[start:stop])
    return bundles
