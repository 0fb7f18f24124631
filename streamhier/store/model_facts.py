"""A model's store, and what its manifest says, with types. `docs/stores.md` describes each fact."""

import os
from dataclasses import dataclass
from typing import Any

from streamhier.config import Settings
from streamhier.store.corpus_facts import typed
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.manifest import digest_of
from streamhier.store.recipe import Recipe
from streamhier.tokeniser import Tokeniser

WORTHWHILE_SHARE = 0.5  # of the documents of the last full training, that may come or go before another pays


@dataclass(frozen=True)
class Drift:
    """How far a corpus has moved from the one on which the trees, the idf and the decision rule were fitted."""

    n_trained: int  # documents, at the last full training
    n_changed: int = 0  # documents that came or went since

    def after(self, n_arrived: int, n_before: int, n_now: int) -> "Drift":
        return Drift(self.n_trained, self.n_changed + n_arrived + max(0, n_before + n_arrived - n_now))

    @property
    def calls_for_training(self) -> bool:
        return self.n_changed >= WORTHWHILE_SHARE * self.n_trained


@dataclass(frozen=True)
class ModelFacts:
    settings: Settings
    recipe: Recipe
    tokeniser: Tokeniser | None
    has_texts: bool | None  # whether its corpus has
    n_documents: int
    n_features: int
    n_categories: int
    n_nodes: int
    n_trees: int
    n_classifiers: int
    n_capped: int
    n_weights: int
    largest_task: int  # in weights
    segments: list[int]  # the first task of each
    segment_features: list[int]  # the number of features when each was written
    n_candidates: int  # labels that each tree proposes for a document
    sources: list[str]  # of evidence, besides the trees. Each has a folder of that name
    inputs: list[str] | None  # of the calibrator
    thresholds: dict[str, float] | None
    holdout: dict[str, float | None] | None
    drift: Drift
    last_update: dict[str, int] | None  # its counts of tasks, unless it was a full training
    corpus_sizes: list[int] | None  # its documents, non-zeros and features at the last full training
    text_bytes: int | None  # of a document then, on average
    made_by: str | None  # "calibrate", or the recipe's command. None in formats 1 and 2
    is_recalibrated: bool  # whether the calibration comes from `calibrate`
    corpus_origin: str | None
    corpus_at: str | None  # as seen from the model's folder

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "ModelFacts":
        recipe, drift = Recipe.from_facts(stored["recipe"]), Drift(**stored["drift"])
        return typed(cls, stored, settings=Settings(**stored["settings"]), recipe=recipe, drift=drift)


class ModelStore:
    """A finished model. Opening it reads the manifest alone."""

    def __init__(self, store: "str | os.PathLike[str] | Location | GroupReader") -> None:
        self.group = store if isinstance(store, GroupReader) else GroupReader(store, "model")
        self.facts = ModelFacts.of(self.group.facts)

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides the model's predictions, the same in Zarr and in HDF5."""
        return digest_of(
            [self.group.digest, *(self.group.facts[name] for name in ("settings", "thresholds", "text", "inputs"))]
        )

    def close(self) -> None:
        self.group.close()
