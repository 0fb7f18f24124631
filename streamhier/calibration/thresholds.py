"""Where to cut rankings of probabilities: the threshold for each F1, and the precision at each cut."""

from collections.abc import Sequence

import numpy as np

from streamhier.sparse import F32, Bools, Lists, Ranking, group_by, owners_of, places_in

THRESHOLDS = np.arange(1, 100) / 100
MIN_HITS = 50  # true ones among the candidates, before a network is fitted on them
MIN_LABELS = 30  # above a cut, before its precision means anything
SHORTFALL = 0.03  # of a promised precision
SURENESS = 2.5  # standard errors between the measured precision and that shortfall


def best_thresholds(
    ranking: Ranking, is_true: Bools, truth: Lists, measures: Sequence[str] = ("micro-f1", "macro-f1", "example-f1")
) -> dict[str, float]:
    """For each kind of F1, the threshold that maximises it when each document keeps its best label."""
    bins = np.searchsorted(THRESHOLDS, np.where(places_in(ranking.offsets) == 0, 1, ranking.scores), "right")
    labels, true_labels = np.unique(truth.items, return_inverse=True)
    label_of = np.where(np.isin(ranking.categories, labels), np.searchsorted(labels, ranking.categories), len(labels))
    groupings = {  # each candidate's group, and each group's true labels
        "micro-f1": (np.zeros(len(bins), np.int64), np.array([len(truth.items)])),
        "macro-f1": (label_of, np.bincount(true_labels)),
        "example-f1": (owners_of(ranking.offsets), np.diff(truth.offsets)),
    }
    members = group_by(bins, np.arange(len(bins)), len(THRESHOLDS) + 1)

    def best_threshold(groups: np.ndarray, n_true: np.ndarray) -> float:
        n_said, n_hits, curve = np.zeros(len(n_true) + 1), np.zeros(len(n_true) + 1), np.empty(len(THRESHOLDS))
        for place in range(len(THRESHOLDS), 0, -1):
            added = members.items[members.offsets[place] : members.offsets[place + 1]]
            np.add.at(n_said, groups[added], 1.0)
            np.add.at(n_hits, groups[added[is_true[added]]], 1.0)
            curve[place - 1] = np.mean(2 * n_hits[:-1] / (n_said[:-1] + n_true))
        window = np.ones(9)  # the top is flat, so a smooth curve finds its middle and not its noise
        smooth = np.convolve(curve, window, "same") / np.convolve(np.ones(len(curve)), window, "same")
        return float(np.median(THRESHOLDS[smooth >= smooth.max() - 1e-9]))

    return {measure: best_threshold(*groupings[measure]) for measure in measures}


def precision_curve(ranking: Ranking, is_true: Bools) -> tuple[np.ndarray, np.ndarray]:
    """Descending cuts, and the precision that can be promised for the labels from each up."""
    order = np.argsort(-ranking.scores, kind="stable")
    scores, places = ranking.scores[order], np.geomspace(min(MIN_LABELS, len(order)), len(order), 1000).astype(int)
    cuts = np.unique(scores[places.clip(1) - 1])[::-1].copy()
    n_said = np.searchsorted(-scores, -cuts, "right")
    n_documents = np.searchsorted(np.sort(-ranking.scores[places_in(ranking.offsets) == 0]), -cuts, "right")
    return cuts, promised(np.cumsum(is_true[order])[n_said - 1], n_said, n_documents)


def promised(n_hits: np.ndarray, n_said: np.ndarray, n_documents: np.ndarray) -> F32:
    """Return the precision that can be promised where so many labels of so many documents were said, and right.

    That is their precision less its standard error. Where they are few, it is lower still, so that new documents
    hardly ever miss it by SHORTFALL. That bound counts documents, since one document's labels err together.
    """
    precisions = n_hits / n_said
    usual = precisions - np.sqrt(precisions * (1 - precisions) / n_said)
    return np.minimum(usual, wilson_bound(precisions, n_documents) + SHORTFALL).astype(np.float32)


def wilson_bound(shares: np.ndarray, n_trials: np.ndarray) -> np.ndarray:
    """The lower end of each share's score interval (Wilson, 1927)."""
    pull = SURENESS**2 / n_trials
    return (shares + pull / 2 - np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)) / (1 + pull)
