"""Writing a corpus from pieces of labelled documents, wherever they come from."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.batch import Batch, Piece
from streamhier.formats.categories import Categories
from streamhier.ingestion.budget import Budget
from streamhier.ingestion.doubts import doubts_about
from streamhier.ingestion.features import AllFeatures, RowWriter
from streamhier.ingestion.labels import LabelWriter
from streamhier.ingestion.pipeline import run_pieces
from streamhier.ingestion.target import Target
from streamhier.ingestion.vocabulary import CommonestFeatures
from streamhier.memory import MB
from streamhier.scratch import ScratchFile
from streamhier.sparse import Documents, Strings
from streamhier.store.group import GroupWriter
from streamhier.store.taxonomy import write_taxonomy

MOST_DOCUMENTS = 2**31 - 1
SMALLEST_WINDOW_BYTES = 16 * MB  # of the index; sweeping the labels takes as much again


class IdWriter:
    """Writes documents' ids, once one has any. Documents without get their number, counted from 1."""

    def __init__(self, group: GroupWriter) -> None:
        self.group, self.n_written = group, 0

    def add(self, documents: Documents, n_before: int) -> None:
        if not len(documents) or (documents.ids is None and not self.n_written):
            return
        if not self.n_written:
            self.offsets = self.group.appender("documents/ids/offsets", np.int64)
            self.data = self.group.appender("documents/ids/data", np.uint8)
            self.offsets.append(np.zeros(1, np.int64))
        n_numbered = n_before + (len(documents) if documents.ids is None else 0)
        for start in range(self.n_written, n_numbered, 1 << 16):
            self.append(Strings.of(map(str, range(start + 1, min(start + (1 << 16), n_numbered) + 1))))
        if documents.ids is not None:
            self.append(documents.ids)

    def append(self, ids: Strings) -> None:
        self.offsets.append(ids.offsets[1:] + self.data.length)
        self.data.append(ids.data)
        self.n_written += len(ids)


class CorpusWriter(ExitStack):
    """Writes one corpus. `text` holds the tokeniser's settings, or is None for numeric documents."""

    def __init__(self, target: Target, categories: Categories, text: dict[str, Any] | None, budget: Budget) -> None:
        super().__init__()
        self.target, self.categories, self.text, self.budget = target, categories, text, budget
        label_file = self.enter_context(ScratchFile(target.scratch_dir))
        self.group = self.enter_context(GroupWriter(target.location))
        self.rows, self.ids = RowWriter(self.group), IdWriter(self.group)
        self.labels = LabelWriter(self.group, label_file)
        self.features: AllFeatures | CommonestFeatures
        if text is None:
            self.features = AllFeatures(self.rows, budget)
        else:
            file = self.enter_context(ScratchFile(target.scratch_dir))
            self.features = CommonestFeatures(self.rows, budget, file, text["max_features"])

    def add(self, batch: Batch) -> None:
        if self.labels.n_documents + len(batch.documents) > MOST_DOCUMENTS:
            raise InputError(f"there are more than {MOST_DOCUMENTS:,} documents, which is the limit")
        self.features.add(batch.documents)
        self.ids.add(batch.documents, self.labels.n_documents)
        self.labels.add(batch.label_offsets, self.categories.numbers_of(batch.labels))

    def add_all(self, pieces: Iterable[Piece], name: str) -> None:
        """`name` stands for the input in messages."""
        run_pieces(pieces, self.add, self.target.n_threads, self.budget)
        if not self.labels.n_labels:
            found = "no document has a label" if self.labels.n_documents else "there are no documents"
            raise InputError.at(name, None, f"{found}, so there is nothing to learn from")

    def commit(self, may_be_numeric: bool) -> dict[str, Any]:
        """Finish the corpus, and return its facts."""
        self.target.progress.start("Indexing")
        self.budget.release("longest document")
        self.budget.hold("labels", 2 * SMALLEST_WINDOW_BYTES)
        facts = self.finish_features() | self.finish_labels(may_be_numeric)
        facts |= {"text": self.text, "fingerprint": self.target.fingerprint}
        self.group.commit("corpus", facts)
        return facts

    def finish_features(self) -> dict[str, Any]:
        ids, counts = self.features.finish()
        self.group.put("features/ids", ids)
        self.group.put("features/document_counts", counts)
        n_dropped = self.features.n_dropped
        del self.features
        self.budget.release("distinct features")
        return {
            "n_features": len(ids),
            "n_nonzeros": self.rows.features.length,
            "longest_document": self.rows.longest,
            "n_featureless": self.rows.n_featureless,
            "n_dropped_features": n_dropped,
        }

    def finish_labels(self, may_be_numeric: bool) -> dict[str, Any]:
        taxonomy, final = self.categories.taxonomy(may_be_numeric)
        write_taxonomy(self.group, taxonomy)
        counts = self.labels.write_labels(final)
        self.labels.write_index(taxonomy, final, counts, SMALLEST_WINDOW_BYTES + self.budget.free_bytes())
        n_given = self.categories.n_given
        added = np.sort(final[n_given:] if n_given else final[:0])
        unknown = added[counts[added] > 0]
        for doubt in doubts_about(taxonomy, unknown, counts):
            self.target.progress.warn(doubt)
        return {
            "n_documents": self.labels.n_documents,
            "n_unlabelled": self.labels.n_unlabelled,
            "n_labels": self.labels.n_labels,
            "n_categories": taxonomy.n_categories,
            "n_edges": len(taxonomy.parents),
            "n_leaves": int(np.count_nonzero(counts)),
            "n_inner_labels": int(np.count_nonzero(counts[np.unique(taxonomy.acyclic_edges()[0])])),
            "n_unknown_labels": len(unknown),
            "n_cycle_edges": int(taxonomy.closes_cycle.sum()),
            "numeric_ids": taxonomy.numeric_ids,
        }
