"""Writing documents' labels and the leaf-ID index. The labels wait in a file until the categories are all known."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from streamhier.formats.categories import distinct
from streamhier.hierarchy.index import index_leaves
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.ingest import deal_documents
from streamhier.scratch import ScratchFile
from streamhier.sparse import I32, I64, offsets_of, owners_of
from streamhier.store.group import GroupWriter

CATEGORY = 0xFFFFFFFF  # a pair is document << 32 | category
PIECE = 1 << 18  # items handled at a time


class LabelWriter:
    def __init__(self, group: GroupWriter, file: ScratchFile) -> None:
        self.group, self.file = group, file
        self.offsets = group.appender("documents/label_offsets", np.int64)
        self.offsets.append(np.zeros(1, np.int64))
        self.cuts = [0]  # between documents, counted in pairs
        self.n_documents = self.n_labels = self.n_unlabelled = 0

    def add(self, offsets: I64, categories: I64) -> None:
        """Take the labels of the next documents, as categories in the order met."""
        pairs = distinct(owners_of(offsets).astype(np.int64) << 32 | categories)
        sizes = np.bincount(pairs >> 32, minlength=len(offsets) - 1)
        self.offsets.append(offsets_of(sizes)[1:] + self.n_labels)
        self.file.append(pairs + (self.n_documents << 32))
        self.n_documents += len(sizes)
        self.n_labels += len(pairs)
        self.n_unlabelled += int(np.count_nonzero(sizes == 0))
        if self.n_labels - self.cuts[-1] >= PIECE:
            self.cuts.append(self.n_labels)

    def pairs(self) -> Iterator[I64]:
        for start, stop in pairwise([*self.cuts, self.n_labels]):
            pairs = np.empty(stop - start, np.int64)
            self.file.read_into(pairs, 8 * start)
            yield pairs

    def write_labels(self, final: I32) -> I64:
        """Write the labels under the categories' `final` numbers. Returns each category's count of documents."""
        labels = self.group.appender("documents/labels", np.int32, self.n_labels)
        counts = np.zeros(len(final), np.int64)
        for pairs in self.pairs():
            categories = np.sort(pairs & ~CATEGORY | final[pairs & CATEGORY]) & CATEGORY
            labels.append(categories)
            counts += np.bincount(categories, minlength=len(final))
        return counts

    def write_index(self, taxonomy: Taxonomy, final: I32, counts: I64, window_bytes: int) -> None:
        """Write node → leaves, then leaf → documents, with one sweep over the labels for each window of it."""
        with ScratchFile(self.file.folder) as file:
            leaves = index_leaves(taxonomy.acyclic_children(), counts > 0, file)
            runs = self.group.appender("index/runs", np.int32, file.n_bytes // 4)
            for start in range(0, file.n_bytes, 4 * PIECE):
                piece = np.empty(min(PIECE, (file.n_bytes - start) // 4), np.int32)
                file.read_into(piece, start)
                runs.append(piece)
        leaf_offsets = offsets_of(counts[leaves.leaf_nodes])
        self.group.put("index/leaf_categories", leaves.leaf_nodes)
        self.group.put("index/run_starts", leaves.run_starts)
        self.group.put("index/run_stops", leaves.run_stops)
        self.group.put("index/leaf_offsets", leaf_offsets)

        leaf_of = np.full(len(final), -1, np.int32)
        leaf_of[leaves.leaf_nodes] = np.arange(len(leaves.leaf_nodes))
        leaf_of = leaf_of[final]
        documents = self.group.appender("index/leaf_documents", np.int32, self.n_labels)
        window = np.empty(min(self.n_labels, window_bytes // 4), np.int32)
        for start in range(0, self.n_labels, len(window)):
            cursors = leaf_offsets.copy()
            for pairs in self.pairs():
                deal_documents(pairs, leaf_of, cursors, start, window)
            documents.append(window[: self.n_labels - start])
