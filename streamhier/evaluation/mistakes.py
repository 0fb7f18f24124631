"""Where predictions go wrong: over thresholds, along edges and between categories. Memory stays bounded."""

import numpy as np
from numpy.typing import NDArray

from streamhier.evaluation.automation import Automation, Broadens
from streamhier.evaluation.measures import Measures
from streamhier.hierarchy.paths import Paths
from streamhier.kernels.hierarchy.ancestors import find_lost_edges
from streamhier.sparse import I32, Lists, Ranking, is_among, offsets_of, owners_of, places_in

MOST_PAIRS = 200_000  # distinct pairs that a tally keeps


class PairTally:
    """Counts pairs of categories. Past `capacity` distinct pairs the rarest are forgotten, and counts may run low."""

    def __init__(self, capacity: int = MOST_PAIRS) -> None:
        self.capacity = capacity
        self.keys, self.counts = np.empty(0, np.int64), np.empty(0, np.int64)

    def add(self, firsts: I32, seconds: I32) -> None:
        keys = np.concatenate((self.keys, firsts.astype(np.int64) << 32 | seconds))
        order = np.argsort(keys, kind="stable")
        keys, counts = keys[order], np.pad(self.counts, (0, len(firsts)), constant_values=1)[order]
        starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        self.keys, self.counts = keys[starts], np.add.reduceat(counts, starts)
        if len(self.keys) > self.capacity:
            kept = np.sort(self.ranked()[: self.capacity // 2])
            self.keys, self.counts = self.keys[kept], self.counts[kept]

    def ranked(self) -> NDArray[np.intp]:
        return np.argsort(-self.counts, kind="stable")

    def most_common(self, n_pairs: int) -> list[tuple[int, int, int]]:
        """Each as (first, second, count)."""
        best = self.ranked()[:n_pairs]
        keys, counts = self.keys[best].tolist(), self.counts[best].tolist()
        return [(key >> 32, key & 0xFFFFFFFF, count) for key, count in zip(keys, counts, strict=True)]


class Mistakes:
    """Takes each batch after `measures` has."""

    def __init__(self, measures: Measures, paths: Paths, broadener: Broadens | None = None) -> None:
        self.measures, self.paths = measures, paths
        self.automation = Automation(paths.taxonomy.n_categories, broadener)
        self.n_leading = np.zeros(paths.taxonomy.n_categories, np.int64)  # hits within as many labels as are true
        self.lost_edges = PairTally()  # the tail is -1 above a root
        self.confusions = PairTally()  # a missed label, and its document's best wrong label
        self.n_passed = 0  # missed labels with a predicted label below them
        self.n_unknown = 0  # missed labels that the taxonomy lacks

    def add(self, truth: Lists, ranking: Ranking) -> None:
        n_documents, predicted = len(truth.offsets) - 1, Lists(ranking.offsets, ranking.categories)
        self.automation.add(truth, ranking)
        is_hit, is_missed = is_among(predicted, truth), ~is_among(truth, predicted)
        is_leading = places_in(predicted.offsets) < np.diff(truth.offsets)[owners_of(predicted.offsets)]
        np.add.at(self.n_leading, predicted.items[is_hit & is_leading & (predicted.items < len(self.n_leading))], 1)

        missed, owners = truth.items[is_missed], owners_of(truth.offsets)[is_missed]
        self.add_lost_edges(Lists(offsets_of(np.bincount(owners, minlength=n_documents)), missed), predicted)

        best_wrong = np.full(n_documents, -1, np.int32)
        erring, firsts = np.unique(owners_of(predicted.offsets)[~is_hit], return_index=True)
        best_wrong[erring] = predicted.items[~is_hit][firsts]
        instead = best_wrong[owners]
        self.confusions.add(missed[instead >= 0], instead[instead >= 0])

    def add_lost_edges(self, missed: Lists, predicted: Lists) -> None:
        tails, heads = np.empty((2, len(missed.items)), np.int32)
        find_lost_edges(self.measures.parents, missed, predicted, tails, heads)
        is_unknown, is_passed = missed.items >= len(self.paths.roots), tails == missed.items
        self.n_unknown += int(is_unknown.sum())
        self.n_passed += int(is_passed.sum())
        is_astray = (tails < 0) & ~is_unknown
        heads[is_astray] = self.paths.roots[missed.items[is_astray]]
        is_lost = ~is_unknown & ~is_passed
        self.lost_edges.add(tails[is_lost], heads[is_lost])
