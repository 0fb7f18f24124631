"""The feature space: the way from a text to its terms, to a model's numbers for them, and to a weighted row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamhier.config import Settings
from streamhier.formats.text import documents_of_texts, words_of_terms
from streamhier.kernels.basics.rows import scale_to_unit, weigh
from streamhier.kernels.basics.table import build_slots, find_places
from streamhier.sparse import F32, I32, U64, Bools, Documents, Rows, Strings, only_items
from streamhier.store.corpus import GOLDEN_RATIO
from streamhier.store.model import StoredModel
from streamhier.store.model_facts import ModelStore
from streamhier.tokeniser import Tokeniser


def idf_of(counts: I32, n_documents: int, settings: Settings) -> F32:
    """Return the idf of features that this many of the documents have. One that none has gets 0."""
    idf = 1 + np.log((settings.idf_smoothing + n_documents) / (settings.idf_smoothing + counts))
    return (idf**settings.idf_power * (counts > 0)).astype(np.float32)


def forget_features(ids: U64, is_forgotten: Bools) -> None:
    """Replace these features' ids, in place, by numbers that stand for their places. No term leads to them again."""
    places = np.flatnonzero(is_forgotten)
    ids[places] = ~(places.astype(np.uint64) + np.uint64(1)) * GOLDEN_RATIO


@dataclass(frozen=True)
class FeatureSpace:
    """A feature's key is its id, and its number is its place in `ids`."""

    tokeniser: Tokeniser | None  # None for numeric documents
    weighting: str
    ids: U64  # the user's numbers, or the hashes of terms
    idf: F32
    n_shared: int  # the features from this number on had one training document at most, and its copies

    @classmethod
    def fit(
        cls, tokeniser: Tokeniser | None, ids: U64, counts: I32, n_documents: int, settings: Settings, is_shared: Bools
    ) -> "FeatureSpace":
        """Return the space of these features, given how many of the documents have each, and whether two texts do.

        Frequent features come first, so that the weights in most use share pages and stay in the cache.
        """
        order = np.argsort(-np.where(is_shared, counts, counts.clip(max=1)), kind="stable")
        idf = idf_of(counts[order], n_documents, settings)
        return cls(tokeniser, settings.weighting, ids[order], idf, int(np.count_nonzero(is_shared)))

    @classmethod
    def of_model(cls, store: ModelStore, model: StoredModel) -> "FeatureSpace":
        """Return the space of a stored model. Which features had one document is not stored, so all count as shared."""
        return cls(
            store.facts.tokeniser, model.settings.weighting, store.group.get("features/ids"), model.idf, len(model.idf)
        )

    def extended(self, ids: U64, counts: I32, n_documents: int, settings: Settings) -> "FeatureSpace":
        """Return this space with those of the features appended that it lacks.

        The others keep their number, and their idf unless that is 0 because no training document had them.
        Those that no document has any more are forgotten, so that their weights never count again.
        """
        numbers, present_idf = self.numbers_of(ids), idf_of(counts, n_documents, settings)
        is_new, known = (numbers < 0) & (counts > 0), np.flatnonzero(numbers >= 0)
        idf = np.append(self.idf, present_idf[is_new])
        returned = known[idf[numbers[known]] == 0]
        idf[numbers[returned]] = present_idf[returned]
        is_forgotten = np.arange(len(idf)) < len(self.ids)
        is_forgotten[numbers[known[counts[known] > 0]]] = False
        all_ids, idf[is_forgotten] = np.append(self.ids, ids[is_new]), 0
        forget_features(all_ids, is_forgotten)
        return FeatureSpace(self.tokeniser, self.weighting, all_ids, idf, self.n_shared)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def slots(self) -> I32:
        return build_slots(self.ids, len(self.ids))

    def numbers_of(self, ids: U64) -> I32:
        """Return each id's number, or -1. The table that this builds is not kept."""
        return find_places(build_slots(self.ids, len(self.ids)), self.ids, ids)

    def documents_of(self, texts: Sequence[str] | Strings) -> Documents:
        """Return the terms of raw texts, and their counts."""
        assert self.tokeniser is not None
        return documents_of_texts(texts, self.tokeniser)

    def words_of(self, text: str) -> dict[int, dict[str, float]]:
        """Return, for the id of each term of a raw text, the whole words that it came from and their shares."""
        assert self.tokeniser is not None
        return words_of_terms(text, self.tokeniser)

    def weigh(self, rows: Rows) -> None:
        """Turn the raw values of rows in our numbers into weights, in place."""
        if self.weighting == "tfidf":
            weigh(rows, self.idf)
        elif self.weighting == "unit":
            scale_to_unit(rows)

    def rows_of(self, documents: Documents) -> Rows:
        """Return the documents' weighted rows, without the features that are not in this space."""
        features = find_places(self.slots, self.ids, documents.features)
        rows = only_items(Rows(documents.offsets, features, documents.values), features >= 0)
        self.weigh(rows)
        return rows
