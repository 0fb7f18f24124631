"""Reading chosen documents of a corpus, in pieces of a bounded size."""

import threading
from collections.abc import Iterator

import numpy as np

from streamhier.sparse import I32, Lists, joined, taken
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.corpus_parts import ROWS
from streamhier.threads import in_order

PIECE_SIZE = 1 << 18  # non-zeros and rows read at a time
ROW_FEATURES = ROWS._replace(items={"features": np.int32})


class Pieces:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.lengths = corpus, corpus.lengths()
        ends = np.cumsum(self.lengths + 1, dtype=np.int64)
        cuts = np.searchsorted(ends, np.arange(PIECE_SIZE, ends.max(initial=0), PIECE_SIZE))
        self.bounds = np.unique(np.concatenate([[0], cuts, [len(ends)]])).astype(np.int32)

    def of(self, documents: I32) -> Iterator[tuple[int, int, I32]]:
        """Cut ascending documents into pieces that are quick to read: a range, and the documents within it."""
        for chosen in np.split(documents, np.searchsorted(documents, self.bounds[1:-1])):
            if len(chosen):
                yield int(chosen[0]), int(chosen[-1]) + 1, chosen

    def labels_of(self, documents: I32) -> Lists:
        """Return the labels of these ascending documents."""
        reader = CorpusReader(self.corpus)
        parts = (taken(reader.labels(start, stop), chosen - start) for start, stop, chosen in self.of(documents))
        return joined([Lists(np.zeros(1, np.int64), np.empty(0, np.int32)), *parts])

    def feature_counts(self, without: I32, among: I32 | None = None, n_threads: int = 1) -> I32:
        """Return, for each of the corpus's features, how many documents have it besides these ascending ones.

        `among` has the counts to start from, if not all documents are to count.
        """
        counts = self.corpus.group.get("features/document_counts") if among is None else among.copy()
        own = threading.local()

        def features_of(piece: tuple[int, int, I32]) -> I32:
            reader = vars(own).setdefault("reader", CorpusReader(self.corpus))
            offsets, [features] = reader.lists(ROW_FEATURES, *piece[:2])
            return taken((offsets, features), piece[2] - piece[0])[1]

        for features in in_order(features_of, self.of(without), n_threads):
            np.subtract.at(counts, features, np.int32(1))
        return counts
