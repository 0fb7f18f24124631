"""What a full training and an update both put into a model, around its own arrays."""

from typing import Any, NamedTuple

import numpy as np

from streamhier.errors import StoreError
from streamhier.sparse import I32, U64
from streamhier.store.generations import GenerationWriter
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import SEEN
from streamhier.store.recipe import Recipe
from streamhier.store.weights import Weights, keep_segments
from streamhier.training.context import Context
from streamhier.training.documents.roles import trained_hashes


class History(NamedTuple):
    """What an update needs to know of how the weights came about. Prediction does not read it."""

    node_keys: U64
    fingerprints: U64  # of each task
    n_changed: I32  # for each task, the documents that came or went since it was last solved in full

    @classmethod
    def read(cls, model: GroupReader) -> "History":
        return cls(*(model.get(f"history/{name}") for name in cls._fields))


def finished_model(store: Location) -> GroupReader | None:
    """Return the store's present generation, if it has one that opens."""
    try:
        return GroupReader(store, "model")
    except StoreError:
        return None


def commit_model(
    group: GenerationWriter,
    context: Context,
    recipe: Recipe,
    weights: Weights,
    history: History,
    facts: dict[str, Any],
    seen: U64 | None = None,
) -> None:
    """Add the corpus's taxonomy, the weights and the history, and write the manifest.

    `seen` has the ascending hashes of the documents that the weights have seen, if those are not just the corpus's.
    """
    corpus = context.corpus
    for name in corpus.group.records:
        if name.startswith("taxonomy/"):
            group.copy(name, corpus.group.array(name))
    keep_segments(group, weights)
    for name, values in history._asdict().items():
        group.put(f"history/{name}", values)
    group.put(SEEN, trained_hashes(corpus, context.roles) if seen is None else seen)
    of_corpus = {name: getattr(corpus.facts, name) for name in ("has_texts", "numeric_ids", "n_categories", "n_edges")}
    own = {
        "recipe": vars(recipe),
        "input_files": corpus.group.facts.get("input_files"),
        "corpus_origin": corpus.origin,
        "made_by": recipe.command,
        "is_recalibrated": recipe.keeps_calibration,
        "corpus_at": corpus.group.location.seen_from(group.draft.store),
        "text": corpus.group.facts["text"],
        "n_leaves": int(np.count_nonzero(context.document_counts)),
        "n_documents": int(np.count_nonzero(context.roles.is_trained)),
    }
    group.commit("model", facts | of_corpus | own)
