"""Cutting rankings short: document by document, or at one threshold that all documents decide together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamhier.prediction.choice import Cut
from streamhier.scratch import ScratchFile, Spool
from streamhier.sparse import F32, I64, Ranking, offsets_of, owners_of, places_in


def highest_scores(ranking: Ranking) -> F32:
    """Return each document's highest score, or 0 if it has none. They may be in any order."""
    highest, is_filled = np.zeros(len(ranking.offsets) - 1, np.float32), np.diff(ranking.offsets) > 0
    highest[is_filled] = np.maximum.reduceat(ranking.scores, ranking.offsets[:-1][is_filled])
    return highest


def order_by_score(ranking: Ranking) -> I64:
    """Return what sorts each document's categories by their scores, none of which is negative. Ties keep theirs."""
    keys = (owners_of(ranking.offsets).astype(np.int64) << 32) - ranking.scores.view(np.int32)
    return np.argsort(keys, kind="stable")


def best_first(ranking: Ranking) -> Ranking:
    order = order_by_score(ranking)
    return Ranking(ranking.offsets, ranking.categories[order], ranking.scores[order])


def cut_short(ranking: Ranking, cut: Cut) -> Ranking:
    if len(ranking.offsets) == 2:  # for one document, the number of NumPy calls is what takes time
        n_kept = max(np.count_nonzero(ranking.scores >= np.float32(cut.threshold)), cut.at_least)
        scores = ranking.scores[:n_kept][: cut.top_k]
        return Ranking(np.array([0, len(scores)]), ranking.categories[: len(scores)], scores)
    ranks = places_in(ranking.offsets)
    is_kept = (ranking.scores >= np.float32(cut.threshold)) | (ranks < cut.at_least)
    if cut.top_k is not None:
        is_kept &= ranks < cut.top_k
    counts = np.bincount(owners_of(ranking.offsets)[is_kept], minlength=len(ranking.offsets) - 1)
    return Ranking(offsets_of(counts), ranking.categories[is_kept], ranking.scores[is_kept])


def cut_for_mean(cut: Cut, rankings: Callable[[], Iterable[Ranking]], n_documents: int) -> Cut:
    """Return the cut with the threshold for its mean number of labels. The rankings may be asked for twice."""
    assert cut.mean_labels is not None
    return replace(cut, threshold=threshold_for_mean(rankings, n_documents, cut.mean_labels, cut.at_least))


def threshold_for_mean(
    rankings: Callable[[], Iterable[Ranking]], n_documents: int, mean_labels: float, at_least: int
) -> float:
    """The lowest threshold that leaves no more than this many labels a document. Runners-up tied at it all go.

    Scores are not negative, so their bits sort as they do. Two counting passes, over the high half of the
    bits and then the low half, find the best runner-up that must go.
    """
    n_allowed, prefix = int((mean_labels - at_least) * n_documents + 1e-6), 0
    for shift in (16, 0):
        counts = np.zeros(1 << 16, np.int64)
        for ranking in rankings():
            bits = ranking.scores[places_in(ranking.offsets) >= at_least].view(np.int32).astype(np.int64) >> shift
            counts += np.bincount(bits[bits >> 16 == prefix] & 0xFFFF, minlength=1 << 16)
        from_top = offsets_of(counts[::-1])
        if from_top[-1] <= n_allowed:
            return 0.0
        n_whole = int(np.searchsorted(from_top, n_allowed, "right")) - 1
        n_allowed, prefix = n_allowed - from_top[n_whole], (prefix << 16) + 0xFFFF - n_whole
    return float(np.int32(prefix + 1).view(np.float32))


def pruned(rankings: Iterable[Ranking], cut: Cut, scratch: Path | None) -> Iterator[Ranking]:
    """Apply what is left of a cut after `cut_short`: global pruning, if it asks for that."""
    if cut.mean_labels is None:
        yield from rankings
        return
    with ScratchFile(scratch) as file:
        spool, n_documents = Spool(file), 0
        for ranking in rankings:
            spool.append(*ranking)
            n_documents += len(ranking.offsets) - 1
        cut = cut_for_mean(cut, lambda: map(Ranking._make, spool), n_documents)
        yield from (cut_short(Ranking(*arrays), cut) for arrays in spool)


def pruned_together(ranking: Ranking, cut: Cut) -> Ranking:
    """`pruned` for a ranking that holds all the documents."""
    if cut.mean_labels is None:
        return ranking
    runners_up = np.sort(ranking.scores[places_in(ranking.offsets) >= cut.at_least])[::-1]
    n_allowed = int((cut.mean_labels - cut.at_least) * (len(ranking.offsets) - 1) + 1e-6)
    if len(runners_up) <= n_allowed:
        return ranking
    return cut_short(ranking, replace(cut, threshold=float(np.nextafter(runners_up[n_allowed], np.float32(np.inf)))))
