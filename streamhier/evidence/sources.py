"""All of a model's sources together: fitting them, and gathering their candidates and inputs."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from streamhier.config import Settings
from streamhier.evidence.budget import LONGEST_TEXT, SLICE_BYTES, Sources, slice_documents
from streamhier.evidence.centroids import Centroids
from streamhier.evidence.embeddings import Embeddings
from streamhier.evidence.names import NameMatches
from streamhier.evidence.neighbours import Neighbours
from streamhier.evidence.network import aligned, starting_network
from streamhier.evidence.profiles import Profiles
from streamhier.evidence.relatives import Relatives
from streamhier.evidence.source import Examples, Leaves, Queries, Reasons, Source, Zeros
from streamhier.evidence.starting import StartingRule
from streamhier.evidence.token_vectors import TokenVectors
from streamhier.evidence.trees import Trees
from streamhier.evidence.word_vectors import WordVectors
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.basics.spans import taken_spans
from streamhier.kernels.evidence.candidates import append_proposed
from streamhier.kernels.trees.descent import Best
from streamhier.sparse import I32, I64, F32Matrix, Lists, Rows, Strings, offsets_of, spans_within
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.model import Arrays, StoredModel
from streamhier.store.network import STARTING

# The trees are first, so that a document's candidates begin with theirs.
SOURCES: tuple[type[Source], ...] = (
    Trees,
    Profiles,
    Centroids,
    NameMatches,
    Neighbours,
    WordVectors,
    Relatives,
    TokenVectors,
    Embeddings,
)


def sources_for(settings: Settings, corpus: CorpusFacts) -> list[type[Source]]:
    """Return the sources of a new model. Only the rule `calibrated` can weigh any but the trees."""
    return [
        one for one in SOURCES if one is Trees or (settings.rule == "calibrated" and one.is_wanted(settings, corpus))
    ]


def sources_named(names: Collection[str]) -> list[type[Source]]:
    """Return the trees, and the sources that a model stores under these names."""
    return [one for one in SOURCES if one is Trees or one.name in names]


def fit_sources(sources: Sources, examples: Examples) -> dict[str, Arrays]:
    """Return the arrays of each of these sources but the trees, fitted on the examples."""
    fitted = {one.name: one.fit(examples) for one in sorted(sources[1:], key=lambda one: not one.is_fitted_first)}
    return {source.name: fitted[source.name] for source in sources[1:]}


def refit_sources(fitted: dict[str, Arrays], fitted_on: I32, examples: Examples) -> dict[str, Arrays]:
    """Return the sources fitted on other documents of the same corpus. The old arrays are used up."""
    return {one.name: one.refit(fitted[one.name], fitted_on, examples) for one in sources_named(fitted)[1:]}


def slices_of(batch: Queries, order: I64 | None = None) -> Iterator[Queries]:
    """Cut a batch into parts that are small enough to examine. They may have the documents in another order."""
    n_documents, texts = len(batch.merged.counts), batch.texts
    if n_documents <= 1:
        yield batch
        return
    least = SLICE_BYTES // slice_documents(batch.merged.nodes.shape[1])
    sizes = np.full(n_documents, least) if texts is None else np.diff(texts.offsets).clip(least, LONGEST_TEXT)
    for start, stop in spans_within(offsets_of(sizes if order is None else sizes[order]), SLICE_BYTES):
        if order is None:
            some: Any = slice(start, stop)
            rows = batch.rows._replace(offsets=batch.rows.offsets[start : stop + 1])
            own_texts = texts and Strings(texts.offsets[start : stop + 1], texts.data)
        else:
            some = order[start:stop]
            rows = Rows(*taken_spans(batch.rows.offsets, some, *batch.rows[1:]))
            own_texts = texts and Strings(*taken_spans(texts.offsets, some, texts.data))
        yield batch._replace(
            rows=rows,
            texts=own_texts,
            stored=batch.stored and (batch.stored[0], batch.stored[1][some]),
            leaves=Leaves._make(part[some] for part in batch.leaves),
            merged=Best._make(part[some] for part in batch.merged),
        )


class Evidence:
    """A model's open sources. Any number of threads may call it."""

    def __init__(self, model: StoredModel) -> None:
        self.sources = {
            source.name: source(model.evidence.get(source.name, {}), model.document_counts, len(model.idf))
            for source in sources_named(model.evidence)
        }
        self.inputs = tuple(f"{name}.{one}" for name, source in self.sources.items() for one in source.inputs)
        self.starting = None
        if model.starting_weights and isinstance(profiles := self.sources[Profiles.name], Profiles):
            self.starting = StartingRule(model.starting_weights, profiles.conditions, self.inputs)
        self.inputs += (STARTING,) if self.starting else ()
        self.network = aligned(model.calibration.network, self.inputs) if model.calibration else None
        if self.starting and not self.network:
            self.network = starting_network(self.inputs)
        self.zeros = Zeros()

    def untrained_labels(self) -> I32:
        """Return the categories that can be given even if no document has them."""
        weighed = self.sources.values() if self.network else ()
        return np.concatenate([np.empty(0, np.int32), *(source.untrained_labels() for source in weighed)])

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        """Return what all the sources that the model weighs say about a category, for the batch's one document."""
        each = [source.explain(batch, taxonomy) for source in self.sources.values()] if self.network else []
        return lambda category: {field: value for reasons in each for field, value in reasons(category).items()}

    def examine(self, batch: Queries) -> tuple[Lists, F32Matrix]:
        """Return the candidates of each document in a slice, and a row of inputs for each candidate."""
        findings = [source.examine(batch) for source in self.sources.values()]
        proposals = [found.proposed for found in findings if found.proposed is not None]
        counts = np.zeros(len(batch.merged.counts), np.int32)
        table = np.empty((len(counts), sum(best.nodes.shape[1] for best in proposals)), np.int32)
        for proposed in proposals:
            append_proposed(proposed, batch.is_allowed, self.zeros.integers(len(batch.is_allowed)), table, counts)
        candidates = Lists(offsets_of(counts), table[np.arange(table.shape[1]) < counts[:, None]])
        parts = [np.zeros((len(candidates.items), len(source.inputs)), np.float32) for source in self.sources.values()]
        for found, inputs in zip(findings, parts, strict=True):
            found.describe(candidates, inputs)
        if self.starting is None:
            return candidates, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        inputs = np.concatenate([*parts, np.zeros((len(candidates.items), 1), np.float32)], axis=1)
        inputs[:, -1] = self.starting.logits(candidates, inputs)
        return candidates, inputs
