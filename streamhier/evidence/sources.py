"""All of a model's sources together: fitting them, and gathering their candidates and inputs."""

from collections.abc import Iterator

import numpy as np

from streamhier.evidence.budget import LONGEST_TEXT, SLICE_BYTES, Kind, slice_documents
from streamhier.evidence.centroids import Centroids
from streamhier.evidence.embeddings import Embeddings
from streamhier.evidence.names import NameMatches
from streamhier.evidence.neighbours import Neighbours
from streamhier.evidence.network import aligned
from streamhier.evidence.relatives import Relatives
from streamhier.evidence.source import Examples, Leaves, Queries, Source, Zeros
from streamhier.evidence.trees import Trees
from streamhier.kernels.candidates import append_proposed
from streamhier.kernels.descent import Best
from streamhier.sparse import I32, F32Matrix, Lists, Strings, offsets_of, spans_within
from streamhier.store.model import Arrays, StoredModel

SOURCES: dict[str, type[Source]] = {
    "trees": Trees,  # first, so that a document's candidates begin with theirs
    "centroids": Centroids,
    "names": NameMatches,
    "neighbours": Neighbours,
    "relatives": Relatives,
    "embeddings": Embeddings,
}


def fit_sources(kinds: list[Kind], examples: Examples) -> dict[str, Arrays]:
    """Return the arrays of each of these sources, fitted on the examples."""
    return {kind.name: SOURCES[kind.name].fit(examples) for kind in kinds}


def refit_sources(fitted: dict[str, Arrays], fitted_on: I32, examples: Examples) -> dict[str, Arrays]:
    """Return the sources fitted on other documents of the same corpus. The old arrays are used up."""
    return {name: SOURCES[name].refit(arrays, fitted_on, examples) for name, arrays in fitted.items()}


def slices_of(batch: Queries) -> Iterator[Queries]:
    """Cut a batch into parts that are small enough to examine."""
    n_documents, texts = len(batch.merged.counts), batch.texts
    if n_documents <= 1:
        yield batch
        return
    least = SLICE_BYTES // slice_documents(batch.merged.nodes.shape[1])
    sizes = np.full(n_documents, least) if texts is None else np.diff(texts.offsets).clip(least, LONGEST_TEXT)
    for start, stop in spans_within(offsets_of(sizes), SLICE_BYTES):
        yield batch._replace(
            rows=batch.rows._replace(offsets=batch.rows.offsets[start : stop + 1]),
            texts=None if texts is None else Strings(texts.offsets[start : stop + 1], texts.data),
            vectors=None if batch.vectors is None else batch.vectors[start:stop],
            leaves=Leaves._make(part[start:stop] for part in batch.leaves),
            merged=Best._make(part[start:stop] for part in batch.merged),
        )


class Evidence:
    """A model's open sources. Any number of threads may call it."""

    def __init__(self, model: StoredModel) -> None:
        stored: dict[str, Arrays] = {"trees": {}, **model.evidence}
        self.sources = {
            name: kind(stored[name], model.document_counts, len(model.idf))
            for name, kind in SOURCES.items()
            if name in stored
        }
        self.inputs = tuple(f"{name}.{one}" for name, source in self.sources.items() for one in source.inputs)
        self.network = aligned(model.calibration.network, self.inputs) if model.calibration else None
        self.zeros = Zeros()

    def untrained_labels(self) -> I32:
        """Return the categories that can be given even if no document has them."""
        weighed = self.sources.values() if self.network else ()
        return np.concatenate([np.empty(0, np.int32), *(source.untrained_labels() for source in weighed)])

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
        return candidates, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
