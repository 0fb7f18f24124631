"""How suspect a document's labels are, from the scores of a model that has not seen it."""

from typing import NamedTuple

import numpy as np

from streamhier.sparse import F32, F64, I32, Lists, Ranking, is_among, only_items, owners_of

NONE = -1
FAINT = 0.001  # a label that scores less is no suggestion
COUNT_POWER = 0.5  # a low score counts for more if the label has many documents to learn from
SIZE_POWER = 2.0  # and for less among many labels, of which some are always minor
MISSING_WEIGHT = 3.0  # puts the log odds of a label that a document lacks on the scale of those that it has


class Doubts(NamedTuple):
    """An entry for each document."""

    scores: F32  # above 0, something looks wrong
    doubted: I32  # a label that it has, or NONE
    suggested: I32  # one that it lacks, or NONE


def doubts_of(given: Lists, log_scores: F64, ranking: Ranking, document_counts: I32, is_multilabel: bool) -> Doubts:
    """Compare each document's weakest label with the best that it lacks. Each has a label at least.

    A label that no training document had is never doubted.
    """
    others = only_items(ranking, ~is_among(Lists(*ranking[:2]), given))
    firsts = np.where(np.diff(others.offsets) > 0, others.offsets[:-1], len(others.scores))
    rivals, suggested = np.append(others.scores, 0)[firsts], np.append(others.categories, NONE)[firsts]
    suggested[rivals < FAINT] = NONE
    rivals = rivals.astype(np.float64).clip(FAINT, 1 - FAINT)

    owners, counts = owners_of(given.offsets), document_counts[given.items]
    gaps = np.log(rivals)[owners] - log_scores
    of_labels = np.where((gaps > 0) & (counts > 0), gaps + COUNT_POWER * np.log(counts.clip(1)), 0)
    weakest = np.lexsort((-of_labels, owners))[given.offsets[:-1]]
    wrong = of_labels[weakest] - SIZE_POWER * np.log(np.diff(given.offsets))
    missing = MISSING_WEIGHT * np.log(rivals / (1 - rivals)).clip(0) * is_multilabel
    scores = np.maximum(wrong, missing)
    return Doubts(
        scores.astype(np.float32),
        np.where(wrong > missing, given.items[weakest], NONE).astype(np.int32),
        np.where(scores > 0, suggested, NONE).astype(np.int32),
    )
