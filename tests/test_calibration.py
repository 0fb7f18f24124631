import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import f1_score, log_loss

from streamhier.kernels.calibration import describe_likeness, merge_trees, rank_by_probability
from streamhier.prediction.ranker import ranking_of as ranking_of_best
from streamhier.prediction.search import empty_best
from streamhier.training.finishing.calibrate import best_thresholds, fitted_network, hits_of, precision_curve
from tests.problems import random_task, rows_of
from tests.support import lists_of, ranking_of


def twin(network, inputs):
    return 1 / (1 + np.exp(-(np.maximum(inputs @ network[:16], 0) @ network[16] + inputs @ network[17])))


def candidates(n_documents, width):
    best = empty_best(n_documents, width)
    best.nodes[:], best.counts[:] = np.arange(width), width
    return best


def test_the_network_learns_a_curve_and_ranks_as_its_twin():
    random = np.random.default_rng(0)
    inputs = np.c_[np.ones(20_000), random.normal(size=(20_000, 15))].astype(np.float32)
    chances = 1 / (1 + np.exp(1 - inputs[:, 1] - 2 * np.abs(inputs[:, 2])))
    is_true = random.random(20_000) < chances
    network = fitted_network(inputs, is_true, 0)
    assert log_loss(is_true, twin(network, inputs)) < log_loss(is_true, chances) + 0.005
    merged, expected = candidates(10, 4), twin(network, inputs[:40]).reshape(10, 4)
    rank_by_probability(network, inputs, merged)
    np.testing.assert_array_equal(merged.nodes, np.argsort(-expected))
    np.testing.assert_allclose(merged.scores, -np.sort(-expected), rtol=1e-4)


def test_trees_are_pooled_by_their_mean_score():
    categories, scores = np.array([[3, 1, -1, 1, 2, 0]], np.int32), np.array([[0.8, 0.5, 9, 0.7, 0.2, 0.1]], np.float32)
    merged, totals = empty_best(1, 3), np.zeros(4, np.float32)
    merge_trees(categories, scores, 2, totals, merged)
    assert ranking_of_best(merged).categories.tolist() == [1, 3, 2]
    np.testing.assert_allclose(merged.scores, [[0.6, 0.4, 0.1]])
    assert not totals.any()


def test_likeness_is_the_cosine_to_the_centroid():
    (documents, _), (centroids, _) = random_task(5, 20, density=0.5), random_task(3, 20, seed=1, density=0.5)
    inputs, counts = np.zeros((15, 16), np.float32), np.array([4, 0, 1], np.int32)
    describe_likeness(candidates(5, 3), rows_of(3 * documents), rows_of(centroids), counts, np.zeros(20, "f"), inputs)
    cosines = (documents @ centroids.T).toarray() * (counts > 0)
    np.testing.assert_allclose(inputs[:, -2], 5 * np.sqrt(cosines.ravel()) - 2, atol=1e-5)
    np.testing.assert_allclose(inputs[:, -1], 2 * (cosines / cosines.max(1, keepdims=True)).ravel() - 1, atol=1e-5)


def test_fitted_thresholds_and_precisions_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores = (random.random((1500, 8)) ** np.arange(2, 10)).astype(np.float32)
    is_true = random.random(scores.shape) < scores
    scores, is_true = scores[is_true.any(1)], is_true[is_true.any(1)]
    ranking = ranking_of([{label: row[label] for label in np.argsort(-row)} for row in scores])
    truth = lists_of([np.flatnonzero(row) for row in is_true])
    hits = hits_of(ranking, truth)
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
