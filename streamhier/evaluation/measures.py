"""The measures of `docs/evaluation.md`, from totals that are summed over batches of documents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhier.evaluation.names import MEASURES, RANKS, Figures, keys_at, rank_of
from streamhier.evaluation.ranks import Placed, mean_of, plain_terms, ratio, weighted_terms
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.hierarchy.ancestors import count_ancestors
from streamhier.sparse import F64, I32, I64, Bools, Lists, Ranking, group_by, is_among, owners_of, places_in

F1_RANK = 5
SHORT_SHARE = 0.001  # of the lists may be too short for a measure at k, which they then lower by at most that much
EVEN_WEIGHTS = np.ones(1)

CountShared = Callable[[Lists, Lists, Lists, I32, I32], None]  # a kernel such as `count_ancestors`


class Touched(NamedTuple):
    """The categories whose counts the documents of a batch raise: their predicted labels, and their missed ones."""

    owners: I32
    categories: I32
    raises: Bools  # with the rows of `Measures.counts`


def f1_of(counts: I64) -> NDArray:
    """Return each category's F1."""
    return ratio(2 * counts[2], counts[0] + counts[1])


class Measures:
    """Takes true and predicted labels, each distinct within a document.

    Indices from `taxonomy.n_categories` on stand for labels that the taxonomy lacks. They count like any other.
    Every measure at k is taken at each of the `ranks` too, with the labels' `weights` for PSP and PSnDCG.
    LCA-F is taken if its kernel is given, which training need then not compile.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        ranks: Sequence[int] = (),
        weights: F64 = EVEN_WEIGHTS,
        count_joined: CountShared | None = None,
    ) -> None:
        self.ranks, self.weights, self.count_joined = ranks, weights, count_joined
        self.keys = [key for key in dict.fromkeys([*MEASURES, *keys_at(ranks)]) if count_joined or key != "lca_f"]
        self.parents = self.acyclic_parents = group_by(taxonomy.children, taxonomy.parents, taxonomy.n_categories)
        if count_joined and taxonomy.closes_cycle.any():
            self.acyclic_parents = group_by(*taxonomy.acyclic_edges()[::-1], taxonomy.n_categories)
        self.n_documents = 0
        self.sums: dict[str, NDArray] = defaultdict(lambda: np.zeros(()))  # of the documents' terms
        # By category: true, predicted, both, and both within each of the ranks.
        self.counts = np.zeros((3 + len(ranks), taxonomy.n_categories), np.int64)

    def add(self, truth: Lists, ranking: Ranking) -> None:
        predicted = Lists(ranking.offsets, ranking.categories)
        self.widen(1 + max(truth.items.max(initial=-1), predicted.items.max(initial=-1)))
        is_hit = is_among(predicted, truth)
        touched = self.touched(truth, predicted, is_hit)
        for counts, is_raised in zip(self.counts, touched.raises, strict=True):
            np.add.at(counts, touched.categories[is_raised], 1)
        self.n_documents += len(truth.offsets) - 1
        for name, terms in self.document_terms(truth, predicted, is_hit).items():
            self.sums[name] += terms.sum()

    def widen(self, n_labels: int) -> None:
        """Make room for labels that the taxonomy lacks. They have no parents."""
        if (n_new := n_labels - self.counts.shape[1]) > 0:
            self.counts = np.pad(self.counts, ((0, 0), (0, n_new)))
            self.parents, self.acyclic_parents = (
                Lists(np.pad(offsets, (0, n_new), "edge"), items)
                for offsets, items in (self.parents, self.acyclic_parents)
            )

    def touched(self, truth: Lists, predicted: Lists, is_hit: Bools) -> Touched:
        is_missed, places = ~is_among(truth, predicted), places_in(predicted.offsets)
        of_predicted = np.array([is_hit, np.ones_like(is_hit), is_hit, *(is_hit & (places < k) for k in self.ranks)])
        raises = np.pad(of_predicted, ((0, 0), (0, int(is_missed.sum()))))
        raises[0, len(is_hit) :] = True
        owners = np.append(owners_of(predicted.offsets), owners_of(truth.offsets)[is_missed])
        return Touched(owners, np.append(predicted.items, truth.items[is_missed]), raises)

    def document_terms(self, truth: Lists, predicted: Lists, is_hit: Bools) -> dict[str, NDArray]:
        """Return what each document adds to the totals that are sums over documents."""
        hits, n_predicted = Placed.of(truth, predicted, is_hit), np.diff(predicted.offsets)
        n_true, n_hits = hits.n_true, np.bincount(hits.owners, minlength=len(n_predicted))

        def f1_with(count: CountShared, parents: Lists) -> NDArray:
            n_shared, n_summed = np.empty((2, len(n_true)), np.int32)
            count(parents, truth, predicted, n_shared, n_summed)
            return ratio(2 * n_shared, n_summed, empty=1.0)

        return {
            "n_documents": np.ones(len(n_true)),
            "n_true": n_true,
            "n_predicted": n_predicted,
            "n_hits": n_hits,
            "acc": ratio(n_hits, n_true + n_predicted - n_hits, empty=1.0),
            "ebf": ratio(2 * n_hits, n_true + n_predicted, empty=1.0),
            "hf": f1_with(count_ancestors, self.parents),
            **({"lca_f": f1_with(self.count_joined, self.acyclic_parents)} if self.count_joined else {}),
            f"f1@{F1_RANK}": ratio(2 * hits.sums(F1_RANK), n_true + np.minimum(n_predicted, F1_RANK)),
            **plain_terms(hits, {*RANKS.values(), *self.ranks}),
            **weighted_terms(truth, hits, self.ranks, self.weights),
        }

    def category_terms(self, counts: I64) -> dict[str, NDArray]:
        """Return what each category adds to the totals that are sums over the categories that occur in the truth."""
        true, predicted, hits = counts[:3]
        return {
            "n_categories": np.sign(true),
            "category_f1": f1_of(counts),
            "category_precision": ratio(hits, predicted),
            "category_recall": ratio(hits, true),
            **{f"coverage@{k}": np.sign(within) for k, within in zip(self.ranks, counts[3:], strict=True)},
        }

    def totals(self) -> dict[str, NDArray]:
        by_category = self.category_terms(self.counts[:, self.counts[0] > 0])
        return self.sums | {name: terms.sum() for name, terms in by_category.items()}

    def of_totals(self, totals: Mapping[str, NDArray]) -> dict[str, NDArray]:
        """Return the measures of these totals, which are numbers or arrays of one shape."""

        def share(numerator: str, denominator: str) -> NDArray:
            return ratio(totals[numerator], totals[denominator])

        macro_precision, macro_recall = (share(f"category_{name}", "n_categories") for name in ("precision", "recall"))
        pooled = {
            "lbmaf": share("category_f1", "n_categories"),
            "lbmif": ratio(2 * totals["n_hits"], totals["n_true"] + totals["n_predicted"]),
            "kaggle_maf": ratio(2 * macro_precision * macro_recall, macro_precision + macro_recall),
            "precision": share("n_hits", "n_predicted"),
            "recall": share("n_hits", "n_true"),
            "mean_labels": share("n_predicted", "n_documents"),
        }
        return {name: pooled[name] if name in pooled else mean_of(name, totals) for name in self.keys}

    def result(self) -> Figures:
        return {name: float(value) for name, value in self.of_totals(self.totals()).items()}


def measures_beyond(keys: Iterable[str], lengths: Counter[int], n_labels: int) -> list[str]:
    """Return the measures at k that lists of these lengths are too short for, if there are `n_labels` to give."""

    def n_short(k: int) -> int:
        return sum(count for length, count in lengths.items() if length < min(k, n_labels))

    return [key for key in keys if n_short(rank_of(key)) > SHORT_SHARE * lengths.total()]
