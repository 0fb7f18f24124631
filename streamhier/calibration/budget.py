"""The memory of `calibrate`, as plain arithmetic. This module does not import numba."""

from dataclasses import dataclass
from typing import NamedTuple

from streamhier.evidence.budget import KINDS, most_candidates, n_inputs_of
from streamhier.memory import Limit
from streamhier.prediction.budget import MIN_BATCH_BYTES, READING_BYTES, PredictionBudget, resident_bytes, thread_bytes
from streamhier.store.group import GroupReader
from streamhier.store.model import sources_in

MOST_DOCUMENTS = 20_000  # more would take time and change nothing
FEWEST_DOCUMENTS = 2000  # that the limit must have room for
PACKED_INPUT_BYTES = 2
CANDIDATE_BYTES = 80  # its category, its logit, and the copies that sorting and Newton's method make
ENTRY_BYTES = 200  # a document's place in the sample, and its labels


@dataclass(frozen=True)
class Remainder(Limit):
    """A limit of which a part is taken already."""

    taken_bytes: int

    def spare(self, needed_bytes: int, work: str) -> int:
        return super().spare(needed_bytes + self.taken_bytes, work)


class CalibrationBudget(NamedTuple):
    n_documents: int  # the most that the rule is fitted on
    predicting: PredictionBudget

    @classmethod
    def of(cls, model: GroupReader, limit: Limit, n_threads: int) -> "CalibrationBudget":
        kinds = [kind for kind in KINDS if kind.name in sources_in(model)]
        candidate_bytes = CANDIDATE_BYTES + PACKED_INPUT_BYTES * n_inputs_of(kinds)
        each = ENTRY_BYTES + candidate_bytes * most_candidates(kinds, model.facts["n_candidates"])
        predicting = resident_bytes(model) + READING_BYTES + thread_bytes(model) + 2 * MIN_BATCH_BYTES
        spare = limit.spare(predicting + FEWEST_DOCUMENTS * each, "calibrate this model")
        n_documents = min(MOST_DOCUMENTS, FEWEST_DOCUMENTS + spare // 2 // each)
        return cls(n_documents, PredictionBudget.of(model, Remainder(limit.n_bytes, n_documents * each), n_threads))
