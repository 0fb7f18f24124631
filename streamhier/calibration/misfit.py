"""Noticing labels that are not those of their documents, as when a column has slipped."""

import math

import numpy as np

from streamhier.findings.results import LabelsDoNotFit
from streamhier.prediction.ranker import likeliest
from streamhier.sparse import F32, Lists, is_among, offsets_of, owners_of

LARGEST_SLIP = 50  # rows
LEAST_SHARE = 0.15  # of the lead over chance that the model expects. Documents of a far other kind still reach a third
SLIP_GAIN = 1.1  # a slip is named if undoing it makes that many times as many labels right
SURE = 4  # standard errors


def misfit_of(name: str, candidates: Lists, logits: F32 | None, truth: Lists) -> LabelsDoNotFit | None:
    """Compare each document's best label with its own true ones, its neighbours' and everyone's.

    Without `logits`, the first candidate is the best, and nothing is known of how often it should be right.
    """
    order = -(np.arange(len(candidates.items)) - candidates.offsets[owners_of(candidates.offsets)]).astype(np.float32)
    best, n_documents = likeliest(candidates, order if logits is None else logits, 1), len(truth.offsets) - 1
    labels = np.full(n_documents, np.iinfo(np.int32).max - 1, np.int32)
    labels[np.diff(best.offsets) > 0] = best.categories
    one_each, slips = offsets_of(np.ones(n_documents, np.int64)), range(-LARGEST_SLIP, LARGEST_SLIP + 1)
    hits = {slip: int(is_among(Lists(one_each, np.roll(labels, slip)), truth).sum()) for slip in slips}
    slip = max(slips, key=lambda one: (hits[one], -abs(one)))
    if hits[slip] > SLIP_GAIN * hits[0] + SURE * math.sqrt(hits[slip] * (1 - hits[slip] / n_documents) + 1):
        return LabelsDoNotFit(name, n_documents, hits[0], slip, hits[slip])
    ordered = np.sort(truth.items)
    chance = float((np.searchsorted(ordered, labels, "right") - np.searchsorted(ordered, labels)).sum()) / n_documents
    noise = SURE * math.sqrt(chance * max(0, 1 - chance / n_documents) + 1)
    lead = 0.0 if logits is None else float(best.scores.sum()) - chance
    fails = hits[0] - chance < LEAST_SHARE * lead if logits is not None else hits[0] - chance < noise
    is_telling = lead > 2 * noise if logits is not None else chance < n_documents / 4 and hits[0] >= 1
    return LabelsDoNotFit(name, n_documents, hits[0], 0, round(chance)) if fails and is_telling else None
