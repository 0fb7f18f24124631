"""Fitting the decision rule on held-out documents: probabilities, thresholds, and precision at each cut."""

from collections.abc import Iterator

import numpy as np

from streamhier.kernels.calibration import BATCH, FROM_INPUTS, N_NETWORK_ROWS, fit_network, rank_by_probability
from streamhier.kernels.descent import Best, Overrides
from streamhier.prediction.pruning import ranks_of
from streamhier.prediction.ranker import Ranker, ranking_of
from streamhier.sparse import I32, LANES, Bools, F32Matrix, Lists, Ranking, Rows, group_by, only_items, owners_of
from streamhier.store.group import GroupReader
from streamhier.store.model import Calibration
from streamhier.store.segments import held_outputs

N_EPOCHS = 6
MIN_STEPS = 2000
DECAY = 5.0  # on the summed log loss
THRESHOLDS = np.arange(1, 100) / 100
MIN_HITS = 100
MIN_LABELS = 30  # above a cut, before its precision means anything
SHORTFALL = 0.03  # of a promised precision
SURENESS = 2.5  # standard errors between the measured precision and that shortfall


def overrides_for(segments: list[GroupReader], documents: I32) -> Overrides:
    """The outputs that tasks gave these ascending held-out documents before they trained on them."""
    return Overrides(*held_outputs(segments, documents))


def held_candidates(
    segments: list[GroupReader], document_counts: I32, n_shared: int, ranker: Ranker, documents: I32, rows: Rows
) -> tuple[Best, F32Matrix]:
    """The labels that these held-out documents would have got unseen, and the network's inputs for each."""
    rows = only_items(rows, rows.features < n_shared)
    if ranker.model.settings.weighting != "none":
        owners = owners_of(rows.offsets)
        rows.values[:] /= np.sqrt(np.bincount(owners, np.square(rows.values)).clip(1e-30))[owners]
    proposals = ranker.propose(rows, overrides_for(segments, documents))
    merged = ranker.merge(proposals)
    return merged, ranker.describe(rows, proposals, merged, document_counts)


def calibrate(parts: Iterator[tuple[Best, F32Matrix]], truth: Lists, seed: int) -> Calibration | None:
    """`parts` come from `held_candidates`, and `truth` has their documents' labels.

    There is nothing to fit if hardly any true label was found, as when each label has one document.
    """
    candidates, described = zip(*parts, strict=True)
    merged, inputs = Best(*map(np.concatenate, zip(*candidates, strict=True))), np.concatenate(described)
    del candidates, described
    is_true = hits_of(ranking_of(merged), truth)
    if is_true.sum() < MIN_HITS:
        return None
    network = fitted_network(inputs, is_true, seed)
    rank_by_probability(network, inputs, merged)
    ranking = ranking_of(merged)
    is_true = hits_of(ranking, truth)
    return Calibration(network, best_thresholds(ranking, is_true, truth), *precision_curve(ranking, is_true))


def hits_of(ranking: Ranking, truth: Lists) -> Bools:
    said = (owners_of(ranking.offsets).astype(np.int64) << 32) + ranking.categories
    return np.isin(said, (owners_of(truth.offsets).astype(np.int64) << 32) + truth.items)


def fitted_network(inputs: F32Matrix, is_true: Bools, seed: int) -> F32Matrix:
    network = np.random.default_rng(seed).normal(0, 0.2, (N_NETWORK_ROWS, LANES)).astype(np.float32)
    network[FROM_INPUTS] = 0
    network[FROM_INPUTS, :2] = -3, 2  # begin near the path score itself
    n_steps = max(MIN_STEPS, N_EPOCHS * len(inputs) // BATCH)
    fit_network(network, inputs, is_true, n_steps, DECAY / len(inputs), np.array([seed], np.uint64))
    return network


def best_thresholds(ranking: Ranking, is_true: Bools, truth: Lists) -> dict[str, float]:
    """For each kind of F1, the threshold that maximises it when each document keeps its best label."""
    bins = np.searchsorted(THRESHOLDS, np.where(ranks_of(ranking) == 0, 1, ranking.scores), "right")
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

    return {measure: best_threshold(*grouping) for measure, grouping in groupings.items()}


def precision_curve(ranking: Ranking, is_true: Bools) -> tuple[np.ndarray, np.ndarray]:
    """Descending cuts, and the precision that can be promised for the labels from each up.

    That is their precision less its standard error. Where they are few, it is lower still, so that new documents
    hardly ever miss it by SHORTFALL. That bound counts documents, since one document's labels err together.
    """
    order = np.argsort(-ranking.scores, kind="stable")
    scores, places = ranking.scores[order], np.geomspace(min(MIN_LABELS, len(order)), len(order), 1000).astype(int)
    cuts = np.unique(scores[places.clip(1) - 1])[::-1].copy()
    n_said = np.searchsorted(-scores, -cuts, "right")
    n_documents = np.searchsorted(np.sort(-ranking.scores[ranks_of(ranking) == 0]), -cuts, "right")
    precisions = np.cumsum(is_true[order])[n_said - 1] / n_said
    usual = precisions - np.sqrt(precisions * (1 - precisions) / n_said)
    return cuts, np.minimum(usual, wilson_bound(precisions, n_documents) + SHORTFALL).astype(np.float32)


def wilson_bound(shares: np.ndarray, n_trials: np.ndarray) -> np.ndarray:
    """The lower end of each share's score interval (Wilson, 1927)."""
    pull = SURENESS**2 / n_trials
    return (shares + pull / 2 - np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)) / (1 + pull)
