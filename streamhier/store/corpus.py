"""Reading a corpus. `docs/stores.md` describes each array and fact."""

import os
from dataclasses import dataclass, fields
from typing import Any

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import Lists, Rows
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.taxonomy import read_taxonomy


@dataclass(frozen=True)
class CorpusFacts:
    """The facts in a corpus's manifest that training needs. The manifest may hold more."""

    n_documents: int
    n_features: int
    n_nonzeros: int
    longest_document: int  # in non-zeros
    n_categories: int
    n_edges: int
    n_leaves: int  # categories that label a document; an inner one has a leaf of its own
    n_labels: int  # summed over documents
    numeric_ids: bool
    text: dict[str, Any] | None  # how raw text became features; None for numeric input


class Corpus:
    """A finished corpus. Opening it reads the manifest alone."""

    def __init__(self, store: str | os.PathLike[str] | Location) -> None:
        self.group = GroupReader(store, "corpus")
        self.facts = CorpusFacts(**{field.name: self.group.facts[field.name] for field in fields(CorpusFacts)})

    def taxonomy(self) -> Taxonomy:
        return read_taxonomy(self.group)


class DocumentReader:
    """Reads ranges of a corpus's documents, best in ascending order. Each thread takes one of its own."""

    def __init__(self, corpus: Corpus) -> None:
        self.offsets = corpus.group.array("documents/offsets")
        self.features = corpus.group.array("documents/features")
        self.values = corpus.group.array("documents/values")
        self.label_offsets = corpus.group.array("documents/label_offsets")
        self.label_items = corpus.group.array("documents/labels")

    def rows(self, start: int, stop: int) -> Rows:
        """Raw values. Features index the array `features/ids`."""
        offsets = self.offsets.read(start, stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        return Rows(offsets - first, self.features.read(first, last), self.values.read(first, last))

    def labels(self, start: int, stop: int) -> Lists:
        """Each document's distinct categories."""
        offsets = self.label_offsets.read(start, stop + 1)
        return Lists(offsets - offsets[0], self.label_items.read(int(offsets[0]), int(offsets[-1])))
