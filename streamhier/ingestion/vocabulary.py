"""Writing the features of text. Only the commonest terms are kept, and they are found out of core.

The documents wait in a file, between sorted runs of term counts. Terms are hashes, so their top bits cut
the runs into even parts that are merged a few at a time. The counts are exact under any memory limit.
"""

import numpy as np

from streamhier.ingestion.budget import IngestBudget
from streamhier.ingestion.features import NO_FEATURES, FeatureTable, WriteRows
from streamhier.ingestion.spool import Spool
from streamhier.kernels.ingest import find_features
from streamhier.kernels.table import build_slots
from streamhier.scratch import ScratchFile
from streamhier.sparse import I32, I64, U64, Documents, offsets_of, spans_within

RUN = 1 << 20  # terms counted at a time
MERGED = 1 << 19  # entries of runs merged at a time
PART_STARTS = np.arange(1 << 10, dtype=np.uint64) << np.uint64(54)
WORK_BYTES, FEATURE_BYTES = 40 * RUN, 48


def first_of_each(ordered: U64) -> I64:
    return np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))


def commonest(ids: U64, counts: I32, n_kept: int) -> tuple[U64, I32]:
    """The entries with the highest counts, in their order. Of equals, the first are kept."""
    if len(ids) <= n_kept or not n_kept:
        return ids[:n_kept], counts[:n_kept]
    lowest = np.partition(counts, len(ids) - n_kept)[len(ids) - n_kept]
    is_kept = counts > lowest
    is_kept[np.flatnonzero(counts == lowest)[: n_kept - np.count_nonzero(is_kept)]] = True
    return ids[is_kept], counts[is_kept]


class CommonestFeatures:
    """Keeps the `known` terms under their numbers, and then the commonest others, up to `max_features` in all."""

    def __init__(
        self,
        write_rows: WriteRows,
        budget: IngestBudget,
        file: ScratchFile,
        max_features: int,
        known: FeatureTable = NO_FEATURES,
    ) -> None:
        self.write_rows, self.budget, self.file, self.known = write_rows, budget, file, known
        self.n_wanted = max(0, max_features - len(known.ids))
        self.batches = Spool(file)
        self.runs: list[tuple[int, int, I32]] = []  # where its ids and its counts start, and its parts' offsets
        self.uncounted: list[U64] = []
        self.n_dropped = 0
        budget.hold("distinct features", WORK_BYTES)

    def add(self, documents: Documents) -> None:
        self.batches.append(documents.offsets, documents.features, documents.values)
        self.uncounted.append(documents.features.copy())
        if sum(map(len, self.uncounted)) >= RUN:
            self.write_run()

    def write_run(self) -> None:
        terms, self.uncounted = np.concatenate([np.empty(0, np.uint64), *self.uncounted]), []
        terms.sort()
        firsts = first_of_each(terms)
        ids, counts = terms[firsts], np.diff(firsts, append=len(terms)).astype(np.int32)
        parts = np.append(np.searchsorted(ids, PART_STARTS), len(ids)).astype(np.int32)
        self.runs.append((self.file.append(ids), self.file.append(counts), parts))

    def read(self, offset: int, n_items: int, dtype: type) -> np.ndarray:
        items: np.ndarray = np.empty(n_items, dtype)
        self.file.read_into(items, offset)
        return items

    def merge(self, first_part: int, stop_part: int) -> tuple[U64, I32]:
        """The terms of these parts, ascending, and how many documents have each."""
        spans = [(ids, counts, int(cuts[first_part]), int(cuts[stop_part])) for ids, counts, cuts in self.runs]
        ids = np.concatenate([self.read(at + 8 * start, stop - start, np.uint64) for at, _, start, stop in spans])
        counts = np.concatenate([self.read(at + 4 * start, stop - start, np.int32) for _, at, start, stop in spans])
        order = np.argsort(ids)
        ids = ids[order]
        firsts = first_of_each(ids)
        return ids[firsts], np.add.reduceat(counts[order], firsts, dtype=np.int32)

    def choose(self) -> FeatureTable:
        self.write_run()
        n_known = len(self.known.ids)
        self.budget.hold("distinct features", WORK_BYTES + FEATURE_BYTES * n_known)
        known_slots, known_counts = build_slots(self.known.ids, n_known), self.known.document_counts.copy()
        offsets = np.zeros(len(PART_STARTS) + 1, np.int64)
        for _, _, parts in self.runs:
            offsets += parts
        ids, counts, n_terms = np.empty(0, np.uint64), np.empty(0, np.int32), 0
        for first_part, stop_part in spans_within(offsets, MERGED):
            n_merged = int(offsets[stop_part] - offsets[first_part])
            self.budget.hold("distinct features", WORK_BYTES + FEATURE_BYTES * (n_known + len(ids) + n_merged))
            more_ids, more_counts = self.merge(first_part, stop_part)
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
        ids, counts = self.choose()
        slots = build_slots(ids, len(ids))
        for offsets, terms, values in self.batches:
            places = find_features(slots, ids, terms)
            if self.n_dropped:
                is_kept = places >= 0
                offsets, places, values = offsets_of(is_kept.view(np.uint8))[offsets], places[is_kept], values[is_kept]
            self.write_rows(offsets, places, values)
        return FeatureTable(ids, counts)
