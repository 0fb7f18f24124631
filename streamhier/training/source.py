"""The corpus as training sees it: a role for each document, and rows that are renumbered and weighted."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.rows import copy_rows, weigh, weigh_as_unseen
from streamhier.sparse import I32, Rows, chosen_spans, offsets_of
from streamhier.store.corpus import Corpus, DocumentReader
from streamhier.training.budget import most_held

UNLABELLED, TRAINING, HELD, LEFT_OUT = range(4)  # HELD fits the decision rule; LEFT_OUT is `--holdout`
HELD_SHARE = 0.1
MIN_HELD = 200  # a rule fitted on fewer documents is worse than a fixed one
USUAL_NONZEROS = 128  # of a document; up to here the setting `min_weight` holds as it is
PIECE_SIZE = 1 << 18  # non-zeros and rows read at a time


@dataclass(frozen=True)
class Pool:
    """The rows of some documents, in memory."""

    documents: I32  # ascending
    rows: Rows


class Source:
    def __init__(self, corpus: Corpus, settings: Settings, keeps_all: bool = False) -> None:
        """With `keeps_all`, the first pool has every document, and serves for the rest of the run."""
        self.keeps_all = keeps_all
        self.kept: Pool | None = None
        self.corpus, self.settings = corpus, settings
        self.n_documents, self.n_features = corpus.facts.n_documents, corpus.facts.n_features
        self.lengths = np.diff(corpus.group.get("documents/offsets")).astype(np.int32)
        ends = np.cumsum(self.lengths + 1, dtype=np.int64)
        cuts = np.searchsorted(ends, np.arange(PIECE_SIZE, ends[-1], PIECE_SIZE))
        self.piece_bounds = np.unique(np.concatenate([[0], cuts, [self.n_documents]]))
        del ends
        self.roles = self.assign_roles()
        counts = self.document_counts()
        # Frequent features come first, so that the weights in most use share pages and stay in the cache.
        by_frequency = np.argsort(-counts, kind="stable")
        self.ranks = np.empty(self.n_features, np.int32)
        self.ranks[by_frequency] = np.arange(self.n_features, dtype=np.int32)
        counts = counts[by_frequency]
        del by_frequency
        self.n_shared = int(np.count_nonzero(counts > 1))  # the features from here on have one document at most
        n_fitted = self.n_documents - np.count_nonzero(self.roles == LEFT_OUT)
        idf = 1 + np.log((settings.idf_smoothing + n_fitted) / (settings.idf_smoothing + counts))
        self.idf = (idf**settings.idf_power * (counts > 0)).astype(np.float32)
        # Weights shrink as rows get longer, and as their length spreads over more features.
        spread = max(1.0, corpus.facts.n_nonzeros / self.n_documents / USUAL_NONZEROS) ** 0.5
        self.min_weight = settings.min_weight / spread / (1 if settings.weighting == "tfidf" else self.typical_length())

    def typical_length(self) -> float:
        """The length of the first rows, at least 1."""
        rows = next(self.stream(np.arange(self.piece_bounds[1], dtype=np.int32)))
        return max(1.0, float(np.sqrt(np.square(rows.values, dtype=np.float64).sum() / self.piece_bounds[1])))

    def assign_roles(self) -> np.ndarray:
        roles = (np.diff(self.corpus.group.get("documents/label_offsets")) > 0).astype(np.uint8)
        labelled = np.flatnonzero(roles).astype(np.int32)
        np.random.default_rng(self.settings.seed).shuffle(labelled)
        n_left_out = min(int(np.ceil(self.settings.holdout * len(labelled))), len(labelled) - 1)
        n_held = min(int(HELD_SHARE * (len(labelled) - n_left_out)), most_held(self.corpus.facts, self.settings))
        roles[labelled[:n_left_out]] = LEFT_OUT
        if self.settings.rule == "calibrated" and n_held >= MIN_HELD:
            roles[labelled[n_left_out : n_left_out + n_held]] = HELD
        return roles

    def document_counts(self) -> I32:
        """For each feature, the documents that have it and are not left out."""
        counts = self.corpus.group.get("features/document_counts")
        reader = DocumentReader(self.corpus)
        for start, stop, chosen in self.pieces(self.documents_in(LEFT_OUT)):
            rows = reader.rows(start, stop)
            np.subtract.at(counts, rows.features[chosen_spans(rows.offsets, chosen - start)[1]], np.int32(1))
        return counts

    def documents_in(self, role: int) -> I32:
        return np.flatnonzero(self.roles == role).astype(np.int32)

    def pieces(self, documents: I32) -> Iterator[tuple[int, int, I32]]:
        """Cut ascending documents into pieces that are quick to read: a range, and the documents within it."""
        for chosen in np.split(documents, np.searchsorted(documents, self.piece_bounds[1:-1].astype(np.int32))):
            if len(chosen):
                yield int(chosen[0]), int(chosen[-1]) + 1, chosen

    def fill(self, reader: DocumentReader, documents: I32, rows: Rows) -> None:
        """Read these documents into the places that `rows.offsets` gives."""
        done = 0
        for start, stop, chosen in self.pieces(documents):
            target = rows._replace(offsets=rows.offsets[done : done + len(chosen) + 1])
            copy_rows(reader.rows(start, stop), chosen - np.int32(start), self.ranks, target)
            if self.settings.weighting == "tfidf":
                weigh(target, self.idf)
                weigh_as_unseen(target, self.roles[chosen] == HELD, self.n_shared)
            done += len(chosen)

    def empty_rows(self, documents: I32) -> Rows:
        offsets = offsets_of(self.lengths[documents])
        return Rows(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))

    def stream(self, documents: I32) -> Iterator[Rows]:
        """The rows of ascending documents, a piece at a time."""
        reader = DocumentReader(self.corpus)
        for _, _, chosen in self.pieces(documents):
            rows = self.empty_rows(chosen)
            self.fill(reader, chosen, rows)
            yield rows

    def pool_with(self, documents: I32, n_readers: int) -> Pool:
        """A pool that has these ascending documents, and perhaps others."""
        if self.keeps_all and self.kept is None:
            self.kept = self.load(np.arange(self.n_documents, dtype=np.int32), n_readers)
        return self.kept or self.load(documents, n_readers)

    def load(self, documents: I32, n_readers: int) -> Pool:
        """The rows of just these ascending documents, in one sweep over the corpus."""
        rows = self.empty_rows(documents)
        if self.kept:
            copy_rows(self.kept.rows, documents, np.arange(self.n_features, dtype=np.int32), rows)
            return Pool(documents, rows)
        bounds = np.linspace(0, len(documents), n_readers + 1).astype(int)

        def fill_part(start: int, stop: int) -> None:
            self.fill(DocumentReader(self.corpus), documents[start:stop], rows._replace(offsets=rows.offsets[start:]))

        with ThreadPoolExecutor(n_readers) as threads:
            list(threads.map(fill_part, bounds[:-1], bounds[1:]))
        return Pool(documents, rows)
