"""Writing the features of text. Only the commonest terms are kept, and they are found out of core.

Terms are numbered and counted in a hash table. When that is full it goes to a file as a sorted run, where the
documents wait too, under the run's numbers. Terms are hashes, so their top bits cut the runs into even ranges that
are merged a few at a time. The counts are exact under any memory limit.
"""

import threading
from collections.abc import Iterator
from itertools import count
from queue import LifoQueue
from typing import NamedTuple

import numpy as np
from numcodecs import blosc

from streamhier.formats.budget import ReadingBudget
from streamhier.ingestion.features import NO_FEATURES, AllFeatures, FeatureTable, WriteRows
from streamhier.kernels.basics.table import build_slots
from streamhier.kernels.formats.ingest import find_features, renumber_rows
from streamhier.scratch import ScratchFile, Spool
from streamhier.sparse import I32, I64, U8, U64, Documents, Rows, spans_within
from streamhier.threads import in_order

SHORTEST_RUN, LONGEST_RUN = 1 << 19, 1 << 23  # distinct terms
FREE_BYTES_A_TERM = 500  # of a run, whose table then takes about a tenth of the free memory
THREAD_BYTES_A_TERM = 120  # so that the runs of all threads take a third of it
SORTING_BYTES = 36  # a run's term: its id and count before and after, and its place in the order, twice
MERGED = 1 << 19  # entries of runs merged at a time
MERGING_BYTES = 48  # an entry or a kept term: an id and a count in up to three copies, and an order or two slots
RANGE_STARTS = np.arange(1 << 10, dtype=np.uint64) << np.uint64(54)


class TermRun(NamedTuple):
    """Where the scratch file has a run's terms, ascending, with their counts and their numbers within the run."""

    ids_at: int
    counts_at: int
    numbers_at: int
    range_offsets: I32


def first_of_each(ordered: U64) -> I64:
    return np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))


def commonest(ids: U64, counts: I32, n_kept: int) -> tuple[U64, I32]:
    """Return the entries with the highest counts, in their order. Of equals, the first are kept."""
    if len(ids) <= n_kept or not n_kept:
        return ids[:n_kept], counts[:n_kept]
    lowest = np.partition(counts, len(ids) - n_kept)[len(ids) - n_kept]
    is_kept = counts > lowest
    is_kept[np.flatnonzero(counts == lowest)[: n_kept - np.count_nonzero(is_kept)]] = True
    return ids[is_kept], counts[is_kept]


def packed(values: np.ndarray) -> U8:
    return np.frombuffer(blosc.compress(values, b"lz4", 1, blosc.SHUFFLE) if len(values) else b"", np.uint8)


def unpacked(data: U8, dtype: type) -> np.ndarray:
    return np.frombuffer(bytearray(blosc.decompress(data) if len(data) else b""), dtype)


class Counted(NamedTuple):
    """Documents whose terms have the numbers of a run."""

    run: int
    packed: tuple[U8, ...]  # the arrays of their rows, which wait in about half the bytes


class CommonestFeatures:
    """Keeps the `known` terms under their numbers, and then the commonest others, up to `max_features` in all.

    Any thread may `count` documents, each in a run of its own. One then adds them, in their order.
    """

    def __init__(
        self,
        write_rows: WriteRows,
        budget: ReadingBudget,
        file: ScratchFile,
        max_features: int,
        known: FeatureTable = NO_FEATURES,
        n_threads: int = 1,
    ) -> None:
        self.write_rows, self.budget, self.file, self.known = write_rows, budget, file, known
        self.n_wanted = max(0, max_features - len(known.ids))
        self.run_length = min(max(SHORTEST_RUN, budget.free_bytes() // FREE_BYTES_A_TERM), LONGEST_RUN)
        self.n_threads = int(np.clip(budget.free_bytes() // (THREAD_BYTES_A_TERM * self.run_length), 1, n_threads))
        self.ended: dict[int, TermRun] = {}
        self.rows, self.run_of_batch = Spool(file), list[int]()
        self.n_dropped, self.numbers, self.lock = 0, count(), threading.Lock()
        self.free: LifoQueue[tuple[int, AllFeatures]] = LifoQueue()
        for slot in range(self.n_threads):
            self.free.put(self.new_run(f"distinct features{' ' * slot}"))

    @property
    def runs(self) -> list[TermRun]:
        return list(self.ended.values())

    def new_run(self, part: str) -> tuple[int, AllFeatures]:
        return next(self.numbers), AllFeatures(self.write_rows, self.budget, part=part)

    def count(self, documents: Documents) -> Counted:
        run, counter = taken = self.free.get()
        try:
            rows = counter.numbered(documents)
            if counter.n_features >= self.run_length:
                self.end_run(run, counter)
                taken = self.new_run(counter.part)
        finally:
            self.free.put(taken)
        return Counted(run, (packed(rows.offsets), packed(rows.features), packed(rows.values)))

    def add(self, documents: Documents | Counted) -> None:
        run, rows = documents if isinstance(documents, Counted) else self.count(documents)
        with self.lock:
            self.rows.append(*rows)
        self.run_of_batch.append(run)

    def end_run(self, run: int, counter: AllFeatures) -> None:
        ids, counts = counter.finish()
        self.budget.hold(counter.part, SORTING_BYTES * len(ids))
        order = np.argsort(ids)
        ids = ids[order]
        range_offsets = np.append(np.searchsorted(ids, RANGE_STARTS), len(ids)).astype(np.int32)
        columns: tuple[np.ndarray, ...] = ids, counts[order], order.astype(np.int32)
        with self.lock:
            ids_at, counts_at, numbers_at = map(self.file.append, columns)
        self.ended[run] = TermRun(ids_at, counts_at, numbers_at, range_offsets)

    def read(self, offset: int, start: int, stop: int, dtype: type) -> np.ndarray:
        items: np.ndarray = np.empty(stop - start, dtype)
        self.file.read_into(items, offset + items.itemsize * int(start))
        return items

    def merge(self, first_range: int, stop_range: int) -> tuple[U64, I32]:
        """Return the terms of these ranges, ascending, and how many documents have each."""
        spans = [(run, run.range_offsets[first_range], run.range_offsets[stop_range]) for run in self.runs]
        ids = np.concatenate([self.read(run.ids_at, start, stop, np.uint64) for run, start, stop in spans])
        counts = np.concatenate([self.read(run.counts_at, start, stop, np.int32) for run, start, stop in spans])
        if len(self.runs) == 1:
            return ids, counts
        order = np.argsort(ids)
        ids = ids[order]
        firsts = first_of_each(ids)
        return ids[firsts], np.add.reduceat(counts[order], firsts, dtype=np.int32)

    def choose(self) -> FeatureTable:
        """Return the known terms and the chosen ones, with their counts."""
        n_known = len(self.known.ids)
        self.budget.hold("distinct features", MERGING_BYTES * n_known)
        known_slots, known_counts = build_slots(self.known.ids, n_known), self.known.document_counts.copy()
        offsets = np.zeros(len(RANGE_STARTS) + 1, np.int64)
        for run in self.runs:
            offsets += run.range_offsets
        ids, counts, n_terms = np.empty(0, np.uint64), np.empty(0, np.int32), 0
        spans = list(spans_within(offsets, MERGED))
        n_merged = max((int(offsets[stop] - offsets[first]) for first, stop in spans), default=0) * (
            2 * self.n_threads - 1
        )
        for more_ids, more_counts in in_order(lambda span: self.merge(*span), spans, self.n_threads):
            self.budget.hold("distinct features", MERGING_BYTES * (n_known + len(ids) + n_merged))
            if n_known:
                places = find_features(known_slots, self.known.ids, more_ids)
                known_counts[places[places >= 0]] += more_counts[places >= 0]
                more_ids, more_counts = more_ids[places < 0], more_counts[places < 0]
            ids, counts = commonest(np.append(ids, more_ids), np.append(counts, more_counts), self.n_wanted)
            n_terms += len(more_ids)
        self.n_dropped = n_terms - len(ids)
        return FeatureTable(np.append(self.known.ids, ids), np.append(known_counts, counts))

    def finish(self) -> FeatureTable:
        """Write the documents with the terms that are kept, and return those."""
        while not self.free.empty():
            run, counter = self.free.get()
            if counter.n_features or run in self.run_of_batch or not self.ended:
                self.end_run(run, counter)
            self.budget.release(counter.part)
            del counter
        table = self.choose()
        longest_run = max(int(run.range_offsets[-1]) for run in self.runs)
        self.budget.hold("distinct features", SORTING_BYTES * (len(table.ids) + self.n_threads * longest_run))
        slots, last_batches = (
            build_slots(table.ids, len(table.ids)),
            {run: at for at, run in enumerate(self.run_of_batch)},
        )

        def numbers_of(run: TermRun) -> I32:
            numbers = np.empty(n_terms := int(run.range_offsets[-1]), np.int32)
            terms = self.read(run.ids_at, 0, n_terms, np.uint64)
            numbers[self.read(run.numbers_at, 0, n_terms, np.int32)] = find_features(slots, table.ids, terms)
            return numbers

        def batches() -> Iterator[tuple[int, I32]]:
            of_runs: dict[int, I32] = {}
            for batch, run in enumerate(self.run_of_batch):
                of_runs[run] = of_runs[run] if run in of_runs else numbers_of(self.ended[run])
                yield batch, of_runs.pop(run) if batch == last_batches[run] else of_runs[run]

        def renumbered(work: tuple[int, I32]) -> Rows:
            rows = Rows._make(map(unpacked, self.rows[work[0]], (np.int64, np.int32, np.float32)))
            renumber_rows(rows, work[1])
            return rows

        for rows in in_order(renumbered, batches(), self.n_threads):
            self.write_rows(*rows)
        return table
