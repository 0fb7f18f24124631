"""Comparing two sets of predictions for the same documents.

The intervals come from the jackknife: the spread of a difference as each document is left out in turn. That needs the
final counts, so the numbered labels go to a scratch file, and are read a second time.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhier.evaluation.measures import Measures, f1_of
from streamhier.evaluation.names import CONFIDENCE
from streamhier.evaluation.ranks import ratio
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.scratch import ScratchFile, Spool
from streamhier.sparse import I32, Lists, Ranking, is_among, owners_of

N_LISTED = 10  # categories that gained, and as many that lost


def without_each(measures: Measures, totals: Mapping[str, NDArray], truth: Lists, predicted: Lists) -> NDArray:
    """Return the measures of all documents but one, for each of this batch in turn. Shape (measures, documents)."""
    is_hit = is_among(predicted, truth)
    terms = measures.document_terms(truth, predicted, is_hit)
    owners, categories, raises = measures.touched(truth, predicted, is_hit)
    counts = measures.counts[:, categories]
    fewer = measures.category_terms(counts - raises)
    for name, values in measures.category_terms(counts).items():
        terms[name] = np.bincount(owners, values - fewer[name], minlength=len(truth.offsets) - 1)
    return np.array(list(measures.of_totals({name: total - terms[name] for name, total in totals.items()}).values()))


def best_labels(predicted: Lists) -> I32:
    """Return each document's first label, or -1."""
    return np.where(np.diff(predicted.offsets) > 0, np.append(predicted.items, -1)[predicted.offsets[:-1]], -1)


class Comparison:
    """Takes each batch after `measures` has, together with the other predictions for its documents."""

    def __init__(self, measures: Measures, taxonomy: Taxonomy, scratch: ScratchFile) -> None:
        self.sides = measures, Measures(taxonomy, measures.ranks, measures.weights, measures.count_joined)
        self.taxonomy, self.saved = taxonomy, Spool(scratch)  # the taxonomy has the categories that may be listed
        self.n_changed: Counter[str] = Counter()

    def add(self, truth: Lists, ranking: Ranking, other_ranking: Ranking) -> None:
        self.sides[1].add(truth, other_ranking)
        ours, others = Lists(*ranking[:2]), Lists(*other_ranking[:2])
        self.saved.append(*truth, *ours, *others)
        n_shared = np.bincount(owners_of(ours.offsets)[is_among(ours, others)], minlength=len(truth.offsets) - 1)
        n_unshared = np.diff(ours.offsets) + np.diff(others.offsets) - 2 * n_shared
        self.n_changed["documents"] += int(np.count_nonzero(n_unshared))
        self.n_changed["best_label"] += int(np.count_nonzero(best_labels(ours) != best_labels(others)))
        self.n_changed["labels"] += int(n_unshared.sum())

    def batches(self) -> Iterator[tuple[Lists, ...]]:
        """Yield each batch again, as the truth and both predictions."""
        return (tuple(map(Lists, arrays[::2], arrays[1::2])) for arrays in self.saved)

    def margins(self, differences: NDArray) -> NDArray:
        """Return half the width of each measure's interval."""
        from scipy.special import stdtrit  # Student's t; only a comparison pays for the import

        (ours, others), n_documents = self.sides, self.sides[0].n_documents
        our_totals, other_totals = ours.totals(), others.totals()
        sums, squares = np.zeros((2, len(ours.keys)))
        for truth, predicted, other_predicted in self.batches():
            shifts = without_each(ours, our_totals, truth, predicted) - differences[:, None]
            shifts -= without_each(others, other_totals, truth, other_predicted)
            sums, squares = sums + shifts.sum(axis=1), squares + (shifts**2).sum(axis=1)
        variances = (n_documents - 1) / n_documents * np.maximum(squares - sums**2 / n_documents, 0)
        return stdtrit(n_documents - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variances)

    def differences(self) -> dict[str, dict[str, float | None]]:
        """Return each measure's other value, and the difference with its interval. One document gives no interval."""
        ours, others = (np.array(list(side.result().values())) for side in self.sides)
        differences = ours - others
        margins = self.margins(differences)
        rows = np.array([others, differences, differences - margins, differences + margins]).T.tolist()
        columns = ("other", "difference", "low", "high")
        return {
            name: {column: None if np.isnan(value) else value for column, value in zip(columns, row, strict=True)}
            for name, row in zip(self.sides[0].keys, rows, strict=True)
        }

    def shares_changed(self) -> dict[str, float]:
        n_documents, n_labels = self.sides[0].n_documents, sum(side.counts[1].sum() for side in self.sides)
        wholes = {"documents": n_documents, "best_label": n_documents, "labels": n_labels}
        return {name: float(ratio(self.n_changed[name], whole)) for name, whole in wholes.items()}

    def most_changed(self, sign: int) -> list[dict[str, Any]]:
        """Return the categories whose F1, weighted by their true labels, rose most, or for the sign -1 fell most."""
        occurring = np.flatnonzero(self.sides[0].counts[0, : self.taxonomy.n_categories])
        ours, others = (side.counts[:, occurring] for side in self.sides)
        f1, other_f1 = f1_of(ours), f1_of(others)
        gains = sign * ours[0] * (f1 - other_f1)
        return [
            {
                "label": self.taxonomy.label_of(occurring[place]),
                "name": self.taxonomy.name_of(occurring[place]),
                "n_true": int(ours[0, place]),
                "f1": float(f1[place]),
                "other_f1": float(other_f1[place]),
            }
            for place in np.argsort(-gains, kind="stable")[:N_LISTED]
            if gains[place] > 0
        ]

    def result(self, beyond: Sequence[str] = (), other_beyond: Sequence[str] = ()) -> dict[str, Any]:
        """The arguments are the measures that cannot be known for each file."""
        differences = self.differences()
        for name in {*beyond, *other_beyond}:
            other = None if name in other_beyond else differences[name]["other"]
            differences[name] = dict.fromkeys(differences[name]) | {"other": other}
        return {
            "measures": differences,
            "changed": self.shares_changed(),
            "gained": self.most_changed(1),
            "lost": self.most_changed(-1),
        }
