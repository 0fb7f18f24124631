"""The measures that look at the first k labels of each ranking."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhier.sparse import F64, I32, I64, Bools, Lists, owners_of, places_in


def ratio(numerators: NDArray | float, denominators: NDArray | float, empty: float = 0.0) -> NDArray:
    """Return the quotients, with `empty` where the denominator is 0."""
    out = np.full(np.shape(numerators), empty)
    return np.divide(numerators, denominators, out=out, where=np.not_equal(denominators, 0))


class Placed(NamedTuple):
    """The true labels in the rankings of a batch."""

    n_true: I64  # of each document, ranked or not
    owners: I32
    places: I64
    categories: I32

    @classmethod
    def of(cls, truth: Lists, predicted: Lists, is_hit: Bools) -> "Placed":
        owners, places = owners_of(predicted.offsets), places_in(predicted.offsets)
        return cls(np.diff(truth.offsets), owners[is_hit], places[is_hit], predicted.items[is_hit])

    def sums(self, k: int, values: F64 | None = None) -> NDArray:
        """Return each document's sum of the labels' values, or else their number, within its first k."""
        is_within = self.places < k
        return np.bincount(self.owners[is_within], None if values is None else values[is_within], len(self.n_true))

    @property
    def discounts(self) -> F64:
        return 1 / np.log2(2 + self.places)

    def ideal_gains(self, k: int) -> F64:
        n_counted = np.minimum(self.n_true, k)
        return np.append(0, np.cumsum(1 / np.log2(2 + np.arange(n_counted.max(initial=0)))))[n_counted]


def plain_terms(hits: Placed, ranks: Iterable[int]) -> dict[str, NDArray]:
    """Return each document's precision, recall and nDCG at each k."""
    terms, discounts = {}, hits.discounts
    for k in ranks:
        n_hits = hits.sums(k)
        terms[f"p@{k}"], terms[f"recall@{k}"] = n_hits / k, ratio(n_hits, hits.n_true)
        terms[f"ndcg@{k}"] = ratio(hits.sums(k, discounts), hits.ideal_gains(k))
    return terms


def weighted_terms(truth: Lists, hits: Placed, ranks: Iterable[int], weights: F64) -> dict[str, NDArray]:
    """Return what each document adds to PSP and PSnDCG at each k, and what it would with the best ranking there is.

    The last of the weights stands for all further labels.
    """
    owners = owners_of(truth.offsets)
    heaviest_first = truth.items[np.lexsort((-weights.take(truth.items, mode="clip"), owners))]
    terms, best = {}, Placed(hits.n_true, owners, places_in(truth.offsets), heaviest_first)
    for prefix, placed in (("", hits), ("best_", best)):
        values = weights.take(placed.categories, mode="clip")
        gains = values * placed.discounts
        for k in ranks:
            terms[f"{prefix}psp@{k}"] = placed.sums(k, values)
            terms[f"{prefix}psndcg@{k}"] = ratio(placed.sums(k, gains), placed.ideal_gains(k))
    return terms


def mean_of(name: str, totals: Mapping[str, NDArray]) -> NDArray:
    """Return a measure that is the total of its name, over the best possible, the true categories or the documents."""
    whole = "n_categories" if name.startswith("coverage@") else "n_documents"
    return ratio(totals[name], totals.get(f"best_{name}", totals[whole]))
