"""Some of a corpus's labelled documents, as a source of evidence is fitted on them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.basics.spans import taken_spans
from streamhier.sparse import I32, I64, Bools, Lists, Rows, Strings, offsets_of, only_items, spans_within
from streamhier.store.corpus import CorpusReader
from streamhier.store.corpus_parts import IDS
from streamhier.training.context import Context
from streamhier.training.documents.postings import LabelDocuments
from streamhier.training.documents.roles import UNLABELLED
from streamhier.training.layout.centroids import label_centroids

PIECE_BYTES = 1 << 20  # of text that is read at a time


class CorpusExamples:
    """The training documents, but for the ascending ones in `without`."""

    def __init__(self, context: Context, taxonomy: Taxonomy, without: I32) -> None:
        self.context, self.taxonomy, self.pieces = context, taxonomy, context.rows.pieces
        self.store, self.n_in_corpus = context.corpus.group, context.rows.n_documents
        self.n_features, self.seed = len(context.space), context.settings.seed
        self.is_member: Bools = context.roles.is_trained
        self.is_member[without] = False
        self.documents = np.flatnonzero(self.is_member).astype(np.int32)
        theirs = np.bincount(self.labels(without).items, minlength=taxonomy.n_categories)
        self.document_counts = (context.document_counts - theirs).astype(np.int32)

    @property
    def labelled(self) -> I32:
        return np.flatnonzero(self.context.roles.is_trained).astype(np.int32)

    @property
    def unlabelled(self) -> I32:
        return np.flatnonzero(self.context.roles.codes == UNLABELLED).astype(np.int32)

    def n_threads_within(self, thread_bytes: int) -> int:
        budget = self.context.budget
        spare = budget.working_bytes - budget.kept_bytes - budget.evidence_bytes
        return int(np.clip(1 + spare // (thread_bytes + budget.reader_bytes), 1, self.context.n_threads))

    @cached_property
    def text_offsets(self) -> I64:
        return offsets_of(self.context.corpus.text_lengths())

    def labels(self, documents: I32) -> Lists:
        return self.pieces.labels_of(documents)

    def rows(self, documents: I32) -> Iterator[Rows]:
        rows = self.context.rows
        if not rows.kept:
            return rows.stream(documents)
        return (rows.load(chosen, 1).rows for _, _, chosen in self.pieces.of(documents))

    def rows_of(self, texts: Strings) -> Rows:
        return self.context.space.rows_of(self.context.space.documents_of(texts))

    def texts(self, documents: I32) -> Iterator[Strings]:
        reader, offsets = CorpusReader(self.context.corpus), self.text_offsets
        for start, stop in spans_within(offsets, PIECE_BYTES):
            chosen = documents[slice(*np.searchsorted(documents, np.array([start, stop], np.int32)))]
            if len(chosen):
                texts = reader.texts(int(chosen[0]), int(chosen[-1]) + 1)
                yield Strings(*taken_spans(texts.offsets, chosen - chosen[0], texts.data))

    def ids(self, documents: I32, longest: int) -> Strings:
        corpus = self.context.corpus
        reader, lengths, parts = CorpusReader(corpus), corpus.list_lengths(IDS), []
        for start, stop in spans_within(offsets_of(lengths), PIECE_BYTES):
            chosen = documents[slice(*np.searchsorted(documents, np.array([start, stop], np.int32)))]
            ids = reader.ids(start, stop).taken(chosen - start)
            parts.append(
                Strings(*only_items((ids.offsets, ids.data), np.repeat(lengths[chosen] <= longest, lengths[chosen])))
            )
        return Strings.joined(parts)

    def feature_counts(self) -> I32:
        numbers, counts = self.context.rows.numbers, np.zeros(len(self.context.space), np.int32)
        in_corpus = self.pieces.feature_counts(np.flatnonzero(~self.is_member).astype(np.int32))
        counts[numbers[numbers >= 0]] = in_corpus[numbers >= 0]
        return counts

    def centroids(self) -> Rows:
        context, labels = self.context, np.flatnonzero(self.document_counts).astype(np.int32)
        labelled = LabelDocuments(context.corpus, self.is_member, context.scratch)
        budget = replace(context.budget, limit_bytes=context.budget.limit_bytes - context.budget.beside_centroids_bytes)
        found = label_centroids(context.rows, self.is_member, labelled, labels, budget, context.n_threads)
        lengths, used = np.zeros(len(self.document_counts), np.int64), slice(found.offsets[-1])
        lengths[labels] = np.diff(found.offsets)
        return Rows(offsets_of(lengths), found.features[used], found.values[used])
