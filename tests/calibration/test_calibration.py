import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss

from streamhier.calibration.fitting import logistic_fit
from streamhier.calibration.network import fitted_network, packed
from streamhier.calibration.thresholds import best_thresholds, precision_curve
from streamhier.evidence.network import aligned, logits_of
from streamhier.kernels.evidence.candidates import describe_likeness, merge_trees
from streamhier.kernels.trees.descent import empty_best
from streamhier.prediction.ranker import likeliest
from streamhier.prediction.ranker import ranking_of as ranking_of_best
from streamhier.sparse import Lists, is_among
from streamhier.store.network import FORMAT_1_INPUTS, network_of_format_1
from tests.helpers.basics import lists_of, ranking_of
from tests.helpers.problems import random_task, rows_of


def twin(weights, inputs):
    n_blocks = (len(weights) - 3) // (inputs.shape[1] + 17)
    first = np.hstack(np.split(weights[: n_blocks * (inputs.shape[1] + 1)], n_blocks))
    units = np.maximum(inputs @ first[:-1] + first[-1], 0)
    return np.maximum(units @ weights[-3 - 16 * n_blocks : -3] + weights[-3], 0) @ weights[-2] + weights[-1].sum()


def candidates(n_documents, width):
    return lists_of(n_documents * [range(width)])


def test_the_network_learns_a_curve_and_ranks_as_its_twin():
    random, names = np.random.default_rng(0), tuple("abcde")
    inputs = random.normal(size=(20_000, 5)).astype(np.float32) + np.float32([0, 0, 0, 3, 0])
    chances = expit(inputs[:, 1] + 2 * np.abs(inputs[:, 2]) - 4)
    is_true = random.random(20_000) < chances
    network = fitted_network(names, packed(inputs), is_true, np.arange(20_000, dtype=np.int32), 0)
    logits = twin(network.weights, inputs)
    assert log_loss(is_true, expit(logits)) < log_loss(is_true, chances) + 0.005
    ranking, expected = likeliest(candidates(10, 4), logits_of(network, inputs[:40]), 3), logits[:40].reshape(10, 4)
    np.testing.assert_array_equal(ranking.categories, np.argsort(-expected)[:, :3].ravel())
    np.testing.assert_allclose(ranking.scores, expit(-np.sort(-expected))[:, :3].ravel(), rtol=1e-4)


def test_a_network_of_format_1_gives_its_logits_whatever_the_order_and_number_of_inputs():
    random = np.random.default_rng(0)
    stored, inputs = random.normal(size=(18, 16)).astype(np.float32), random.normal(size=(50, 16)).astype(np.float32)
    inputs[:, 0], inputs[:, -1] = 1, 0
    expected = np.maximum(inputs @ stored[:16], 0) @ stored[16] + inputs @ stored[17]
    network = aligned(network_of_format_1(stored), (*FORMAT_1_INPUTS[-2::-1], "new.input"))
    np.testing.assert_allclose(logits_of(network, inputs[:, -2::-1].copy()), expected, atol=1e-4)


def test_the_slope_and_shift_are_those_of_logistic_regression():
    random = np.random.default_rng(0)
    logits = random.normal(-2, 3, 50_000).astype(np.float32)
    is_true = random.random(len(logits)) < expit(0.4 * logits - 2)
    reference = LogisticRegression(C=1e6).fit(logits[:, None], is_true)
    assert logistic_fit(logits, is_true) == pytest.approx(
        (reference.coef_.item(), reference.intercept_.item()), abs=0.01
    )


def test_trees_are_pooled_by_their_mean_score():
    categories, scores = np.array([[3, 1, -1, 1, 2, 0]], np.int32), np.array([[0.8, 0.5, 9, 0.7, 0.2, 0.1]], np.float32)
    merged, totals = empty_best(1, 3), np.zeros(4, np.float32)
    merge_trees(categories, scores, 2, totals, merged)
    assert ranking_of_best(merged).categories.tolist() == [1, 3, 2]
    np.testing.assert_allclose(merged.scores, [[0.6, 0.4, 0.1]])
    assert not totals.any()


def test_likeness_is_the_cosine_to_the_centroid():
    (documents, _), (centroids, _) = random_task(5, 20, density=0.5), random_task(3, 20, seed=1, density=0.5)
    inputs = np.zeros((15, 2), np.float32)
    describe_likeness(candidates(5, 3), rows_of(3 * documents), rows_of(centroids), np.zeros(20, "f"), inputs)
    cosines = (documents @ centroids.T).toarray()
    np.testing.assert_allclose(inputs[:, -2], 5 * np.sqrt(cosines.ravel()) - 2, atol=1e-5)
    np.testing.assert_allclose(inputs[:, -1], 2 * (cosines / cosines.max(1, keepdims=True)).ravel() - 1, atol=1e-5)


def test_fitted_thresholds_and_precisions_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores = (random.random((1500, 8)) ** np.arange(2, 10)).astype(np.float32)
    is_true = random.random(scores.shape) < scores
    scores, is_true = scores[is_true.any(1)], is_true[is_true.any(1)]
    ranking = ranking_of([{label: row[label] for label in np.argsort(-row)} for row in scores])
    truth = lists_of([np.flatnonzero(row) for row in is_true])
    hits = is_among(Lists(ranking.offsets, ranking.categories), truth)
    fitted = best_thresholds(ranking, hits, truth)
    for measure, average in (("micro-f1", "micro"), ("macro-f1", "macro"), ("example-f1", "samples")):
        cuts = (fitted[measure], 0.1, 0.3, 0.4, 0.5, 0.7)
        said = ((scores >= cut) | (scores == scores.max(1, keepdims=True)) for cut in cuts)
        ours, *others = (f1_score(is_true, labels, average=average) for labels in said)
        assert ours > max(others) - 0.004
    for cut, promised in zip(*precision_curve(ranking, hits), strict=True):
        said = scores >= cut
        precision, n_documents = is_true[said].mean(), said.any(1).sum()
        # The score test rejects this precision, over that many documents, at 2.5 standard errors.
        least = brentq(lambda p: precision - p - 2.5 * np.sqrt(p * (1 - p) / n_documents), 0, 1 - 1e-9)  # noqa: B023
        assert promised == pytest.approx(min(precision - is_true[said].std() / said.sum() ** 0.5, least + 0.03), 1e-5)


@pytest.mark.parametrize(("n_documents", "n_labels", "is_promised"), [(35, 1, False), (35, 10, False), (350, 1, True)])
def test_a_high_precision_needs_many_documents(n_documents, n_labels, is_promised):
    ranking = ranking_of(n_documents * [dict.fromkeys(range(n_labels), 0.95)])
    _, promised = precision_curve(ranking, np.ones(n_documents * n_labels, bool))
    assert (promised.max() >= 0.9) == is_promised
