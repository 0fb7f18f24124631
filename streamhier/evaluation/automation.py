"""What share of the documents can be labelled without a review, at each precision."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamhier.evaluation.ranks import ratio
from streamhier.kernels.hierarchy.broader import Walk, mark_right
from streamhier.sparse import F32, I64, Bools, Lists, Ranking, is_among, only_items, sliced

N_SCORE_BINS = 1000
FEWEST_ANSWERS = 20  # a precision of fewer says nothing


class Broadens(Protocol):
    """What the report needs of prediction's `Broadener`."""

    def walk(self) -> Walk: ...

    def scored(self, ranking: Ranking) -> Iterator[tuple[Ranking, F32]]: ...


def bins_of(scores: F32) -> I64:
    return np.clip(scores.astype(float) * N_SCORE_BINS, 0, N_SCORE_BINS - 1).astype(np.int64)


class Curve(NamedTuple):
    """What is left at each threshold at which something changes, from the highest."""

    thresholds: NDArray
    precisions: NDArray
    recalls: NDArray  # the right answers, over the true labels
    answered: NDArray  # the share of the documents that get an answer
    n_answers: I64

    def answered_at(self, precision: float) -> float:
        """Return the largest share of the documents whose answers have this precision."""
        return float(self.answered[(self.precisions >= precision) & (self.n_answers >= FEWEST_ANSWERS)].max(initial=0))


class Answers:
    """By how much the answers, the right ones and the answered documents grow as the threshold falls to each bin."""

    def __init__(self) -> None:
        self.steps = np.zeros((3, N_SCORE_BINS), np.int64)

    def count(self, bins: I64, is_right: Bools, sign: int) -> None:
        for steps, chosen in zip(self.steps, (bins, bins[is_right]), strict=False):
            steps += sign * np.bincount(chosen, minlength=N_SCORE_BINS)

    def add(self, ranking: Ranking, is_right: Bools) -> None:
        bins = bins_of(ranking.scores)
        self.count(bins, is_right, 1)
        best = np.maximum.reduceat(bins, ranking.offsets[:-1][np.diff(ranking.offsets) > 0])
        self.steps[2] += np.bincount(best, minlength=N_SCORE_BINS)

    def curve(self, n_true: int, n_documents: int) -> Curve:
        bins = np.flatnonzero(self.steps.any(axis=0))[::-1]
        n_answers, n_right, n_answered = self.steps[:, bins].cumsum(axis=1)
        return Curve(
            bins / N_SCORE_BINS, ratio(n_right, n_answers), n_right / n_true, n_answered / n_documents, n_answers
        )


class Automation:
    """Without a `broadener` there is nothing to say of backing off."""

    def __init__(self, n_categories: int, broadener: Broadens | None) -> None:
        self.n_categories, self.broadener = n_categories, broadener
        self.labels, self.backing_off = Answers(), Answers()

    def add(self, truth: Lists, ranking: Ranking) -> None:
        ranking = only_items(ranking, ~np.isnan(ranking.scores))
        self.labels.add(ranking, is_among(Lists(*ranking[:2]), truth))
        if self.broadener:
            ranking = only_items(
                ranking._replace(scores=ranking.scores.clip(0, 1)), ranking.categories < self.n_categories
            )
            self.add_broader(only_items(truth, truth.items < self.n_categories), ranking, self.broadener)

    def add_broader(self, truth: Lists, ranking: Ranking, broadener: Broadens) -> None:
        """A category is an answer from its own score down, until a category under it takes its place."""
        walk, stop = broadener.walk(), 0
        for listed, below in broadener.scored(ranking):
            start, stop, is_right = stop, stop + len(listed.offsets) - 1, np.zeros(len(below), bool)
            mark_right(Lists(*listed[:2]), sliced(truth, start, stop), walk, is_right)
            self.backing_off.add(listed, is_right)
            self.backing_off.count(bins_of(below[below >= 0]), is_right[below >= 0], -1)
