"""Reading a corpus's documents as weighted rows in a model's feature numbers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamhier.config import Settings
from streamhier.features.space import FeatureSpace
from streamhier.kernels.basics.rows import copy_rows
from streamhier.sparse import F32, I32, Rows, offsets_of
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.training.documents.pieces import Pieces
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.row_file import RowFile

KEEP_NUMBERS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Pool:
    """The rows of some documents, in memory."""

    documents: I32  # ascending
    rows: Rows


class TrainingRows:
    def __init__(self, pieces: Pieces, space: FeatureSpace, keeps_all: bool = False) -> None:
        """With `keeps_all`, the first pool has every document, and serves for the rest of the run."""
        self.pieces, self.space, self.keeps_all = pieces, space, keeps_all
        self.corpus, self.lengths = pieces.corpus, pieces.lengths
        self.numbers = space.numbers_of(self.corpus.group.get("features/ids"))
        self.n_documents, self.n_features = len(self.lengths), len(space)
        self.costs = self.corpus.weights() if self.corpus.facts.has_weights else np.empty(0, np.float32)
        self.kept: Pool | None = None
        self.file: RowFile | None = None

    @classmethod
    def fitted(
        cls, corpus: Corpus, settings: Settings, roles: Roles, keeps_all: bool = False, n_readers: int = 1
    ) -> "TrainingRows":
        """Return the rows in a feature space that is fitted on all documents but those left out."""
        pieces, left_out = Pieces(corpus), roles.left_out
        counts, n_fitted = pieces.feature_counts(left_out, None, n_readers), corpus.facts.n_documents - len(left_out)
        is_shared = (pieces.feature_counts(roles.repeats, counts, n_readers) if roles.is_held.any() else counts) > 1
        ids = corpus.group.get("features/ids")
        space = FeatureSpace.fit(corpus.facts.tokeniser, ids, counts, n_fitted, settings, is_shared)
        return cls(pieces, space, keeps_all)

    def costs_of(self, documents: I32) -> F32:
        """Return the weights that the user gave these documents, or none if the corpus has none."""
        return self.costs[documents] if len(self.costs) else self.costs

    def read(self, reader: CorpusReader, chosen: I32, rows: Rows) -> None:
        """Read and weigh some ascending documents of one piece."""
        copy_rows(reader.rows(chosen[0], chosen[-1] + 1), chosen - chosen[0], self.numbers, rows)
        self.space.weigh(rows)

    def fill(self, reader: CorpusReader, documents: I32, rows: Rows) -> None:
        """Read these documents into the places that `rows.offsets` gives."""
        done = 0
        for start, _, chosen in self.pieces.of(documents):
            target = rows._replace(offsets=rows.offsets[done : done + len(chosen) + 1])
            if self.file:
                first, piece = self.file.piece_with(start, partial(self.read, reader))
                copy_rows(piece, chosen - np.int32(first), KEEP_NUMBERS, target)
            else:
                self.read(reader, chosen, target)
            done += len(chosen)

    def empty_rows(self, documents: I32) -> Rows:
        offsets = offsets_of(self.lengths[documents])
        return Rows(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))

    def all_in_file(self) -> RowFile | None:
        """Return the file of rows, if there is one, once it has them all."""
        reader = CorpusReader(self.corpus)
        if self.file:
            for first in self.file.bounds[:-1][~self.file.is_written[:-1]].tolist():
                self.file.piece_with(first, partial(self.read, reader))
        return self.file

    def stream(self, documents: I32) -> Iterator[Rows]:
        """Yield the rows of ascending documents, a piece at a time."""
        reader = CorpusReader(self.corpus)
        for _, _, chosen in self.pieces.of(documents):
            rows = self.empty_rows(chosen)
            self.fill(reader, chosen, rows)
            yield rows

    def pool_with(self, documents: I32, n_readers: int) -> Pool:
        """Return a pool that has these ascending documents, and perhaps others."""
        if self.keeps_all and self.kept is None:
            self.kept = self.load(np.arange(self.n_documents, dtype=np.int32), n_readers)
        return self.kept or self.load(documents, n_readers)

    def load(self, documents: I32, n_readers: int) -> Pool:
        """Return the rows of just these ascending documents, read in one sweep over the corpus."""
        rows = self.empty_rows(documents)
        if self.kept:
            copy_rows(self.kept.rows, documents, KEEP_NUMBERS, rows)
            return Pool(documents, rows)
        # Reading goes by pieces, however few of their documents are wanted.
        firsts = np.unique(np.searchsorted(documents, self.pieces.bounds))
        bounds = firsts[np.linspace(0, len(firsts) - 1, 1 + (4 * n_readers if n_readers > 1 else 1)).astype(int)]

        def fill_part(start: int, stop: int) -> None:
            self.fill(CorpusReader(self.corpus), documents[start:stop], rows._replace(offsets=rows.offsets[start:]))

        with ThreadPoolExecutor(n_readers) as threads:
            list(threads.map(fill_part, bounds[:-1], bounds[1:]))
        return Pool(documents, rows)
