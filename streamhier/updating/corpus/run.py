"""Updating a corpus: reading what was given, deciding what changes, and writing the next generation."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from streamhier.errors import InputError
from streamhier.features.identity import parse_and_hash
from streamhier.features.space import forget_features
from streamhier.findings.base import judge
from streamhier.findings.results import LabelsWouldGo
from streamhier.formats.batch import Piece, text_pieces
from streamhier.formats.categories import Categories
from streamhier.formats.documents import PIECE_BYTES, DocumentFiles
from streamhier.formats.feedback import Decision
from streamhier.formats.frames import plain_data
from streamhier.formats.labels import LabelReader
from streamhier.formats.matrices import is_matrix
from streamhier.ingestion.arrays import Annotations, data_pieces
from streamhier.ingestion.corpus import check_count, facts_of_taxonomy, write_categories
from streamhier.ingestion.features import AllFeatures, FeatureTable, WriteRows, write_features
from streamhier.ingestion.index import IndexWriter
from streamhier.ingestion.inputs import described_files
from streamhier.ingestion.pipeline import run_pieces
from streamhier.ingestion.target import Target
from streamhier.ingestion.vocabulary import CommonestFeatures
from streamhier.scratch import ScratchFile
from streamhier.sparse import marked
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.corpus_parts import ROWS, facts_of_parts
from streamhier.store.generations import GenerationWriter, next_generation
from streamhier.store.group import n_bytes_of
from streamhier.tokeniser import MOST_FEATURES
from streamhier.updating.corpus.categories import UpdatedCategories
from streamhier.updating.corpus.changes import Change, CorpusChanges
from streamhier.updating.corpus.checks import findings_of_update
from streamhier.updating.corpus.comparison import DOCUMENT_BYTES, DocumentChanges
from streamhier.updating.corpus.decisions import DecisionUpdate
from streamhier.updating.corpus.erasure import without_unused_labels
from streamhier.updating.corpus.incoming import IncomingDocuments
from streamhier.updating.corpus.parts import PartsUpdate
from streamhier.updating.corpus.removals import ids_to_remove
from streamhier.updating.corpus.request import UpdateRequest

FEATURE_GROWTH = 2  # updates may take a corpus of text to this many times its `max_features`
KINDS = {True: "numeric documents", False: "raw text"}


class Follower(NamedTuple):
    """The model that is to follow an update."""

    marks: list[str]  # by which `undo` knows it: hashes of its path and of its present generation
    check: Callable[[CorpusFacts, int], object]  # refuses a corpus with these facts and bytes of taxonomy


def update_corpus(request: UpdateRequest, target: Target, follower: Follower | None = None) -> CorpusChanges:
    """Change the corpus at `target.location`, as one new generation if anything changes. The caller holds its lock."""
    corpus = Corpus(target.location)
    with closing(corpus), ScratchFile(target.scratch_dir) as file:
        return CorpusUpdate(corpus, request, target, file).run(follower)


class CorpusUpdate:
    """Making one reads the input and compares it with the corpus. `run` then writes what differs."""

    def __init__(self, corpus: Corpus, request: UpdateRequest, target: Target, file: ScratchFile) -> None:
        self.corpus, self.request, self.target, self.file = corpus, request, target, file
        self.files = described_files(request.paths, request.hierarchy, request.names, request.remove)  # they may grow
        self.budget = budget = target.reading_budget()
        budget.hold("number of documents", DOCUMENT_BYTES * corpus.facts.n_documents)
        removals = ids_to_remove(request.remove, request.reading, budget, corpus)
        if request.has_release:
            target.progress.start("Reading the vocabulary")
        self.categories = UpdatedCategories(corpus, request, budget, target.progress)
        self.incoming = IncomingDocuments(file, self.categories.categories, budget, corpus.facts.has_texts)
        self.decisions: list[Decision] = []
        run_pieces(self.pieces(self.categories.categories), parse_and_hash, self.incoming.add, target.n_threads, budget)
        target.progress.start("Comparing with the corpus")
        self.review = DecisionUpdate(corpus, self.categories, self.incoming, self.decisions)
        self.n_from_files, self.reviewed = len(self.incoming), self.review.rows(self.incoming)
        if self.reviewed and (tokeniser := corpus.facts.tokeniser):
            reader = LabelReader(self.categories.categories, None, target.progress)
            rows = (row._replace(labels=reader.ids_of(row.labels)) for row in self.reviewed)
            run_pieces(
                text_pieces(rows, tokeniser, PIECE_BYTES),
                parse_and_hash,
                self.incoming.add,
                target.n_threads,
                budget,
            )
        numbers = self.categories.finish()
        self.incoming.identify(self.categories.taxonomy, numbers)
        self.comparison = DocumentChanges(
            corpus, self.categories.old, self.categories.taxonomy, self.incoming, removals, self.review.dropped_keys()
        )
        self.feature_changes: dict[str, Change] = {}

    def pieces(self, categories: Categories) -> Iterator[Piece]:
        request, tokeniser, progress = self.request, self.corpus.facts.tokeniser, self.target.progress
        if request.paths:
            reader = LabelReader(categories, request.reading.label_separator, progress)
            with DocumentFiles(request.paths, request.reading, progress, self.budget.room(), lambda _: reader) as files:
                files.decisions = self.decisions
                progress.start("Reading documents", files.n_bytes)
                yield from files.pieces(tokeniser, "the corpus holds")
        if request.data is not None:
            documents, labels, ids, weights = plain_data(*request.data, request.reading.for_store(tokeniser))
            if isinstance(documents, str | bytes):
                raise InputError("the documents are a single string. Pass a list of texts")
            if is_matrix(documents) != (tokeniser is None):
                raise InputError(
                    f"these are {KINDS[tokeniser is not None]}, but the corpus holds {KINDS[tokeniser is None]}"
                )
            yield from data_pieces(documents, Annotations(labels, ids, categories), tokeniser, weights)

    def run(self, follower: Follower | None) -> CorpusChanges:
        comparison = self.comparison
        n_documents = int(np.count_nonzero(comparison.is_kept) + np.count_nonzero(comparison.is_written))
        check_count(n_documents)
        for finding in findings_of_update(self.categories, comparison, self.request):
            judge(finding, self.target.progress)
        if not comparison.leaves_a_label():
            raise InputError(
                "this update would leave no document with a label, so there would be nothing to learn from"
            )
        changes = comparison.changes() | self.categories.changes | self.review.changes
        is_rejected = [
            bool(one and one.rejected) for one in (self.review.ledger.by_id.get(row.id or "") for row in self.reviewed)
        ]
        bared, n_labels = comparison.bared(np.append(np.zeros(self.n_from_files, bool), np.array(is_rejected, bool)))
        if bared and not self.request.drop_labels:
            judge(
                LabelsWouldGo(bared.count, n_labels, ", ".join(bared.examples), self.request.dry_run),
                self.target.progress,
            )
        changes["dropped_labels"] = Change(n_labels, bared.examples)
        has_changed = comparison.has_changed or self.categories.has_changed or self.review.has_changed
        if self.request.dry_run:
            self.write_rows(lambda *rows: None)
        elif has_changed or self.request.erase:
            self.target.progress.start("Writing the corpus")
            with next_generation(self.target.location, self.corpus.group, self.target.audience) as group:
                facts = (
                    self.corpus.group.facts
                    | self.write(group)
                    | {"updated_for": follower and follower.marks, "origin": self.corpus.origin}
                )
                if follower:
                    follower.check(CorpusFacts.of(facts, group.records), n_bytes_of(group.records, "taxonomy/"))
                group.commit("corpus", facts)
        return CorpusChanges(has_changed, n_documents, **changes, **self.feature_changes)

    def features_left(self) -> FeatureTable:
        """Return the corpus's features, counted over the documents that stay."""
        corpus, is_kept = self.corpus, self.comparison.is_kept
        counts, reader = corpus.group.get("features/document_counts"), CorpusReader(corpus)
        for start, stop in () if is_kept.all() else corpus.pieces(ROWS):
            if not is_kept[start:stop].all():
                np.subtract.at(counts, marked(reader.rows(start, stop), ~is_kept[start:stop]).features, np.int32(1))
        return FeatureTable(corpus.group.get("features/ids"), counts)

    def write_rows(self, write_rows: WriteRows) -> FeatureTable:
        """Number the features of the new documents and write their rows. Returns all features."""
        tokeniser, known = self.corpus.facts.tokeniser, self.features_left()
        features: AllFeatures | CommonestFeatures
        if tokeniser is None:
            features = AllFeatures(write_rows, self.budget, known)
        else:
            most = min(FEATURE_GROWTH * tokeniser.max_features, MOST_FEATURES)
            features = CommonestFeatures(write_rows, self.budget, self.file, most, known, self.target.n_threads)
        del known
        for documents in self.incoming.documents(self.comparison.is_written):
            features.add(documents)
        table = features.finish()
        self.feature_changes["added_features"] = Change(len(table.ids) - self.corpus.facts.n_features)
        self.feature_changes["dropped_features"] = Change(features.n_dropped)
        forget_features(table.ids, table.document_counts == 0)
        return table

    def write(self, group: GenerationWriter) -> dict[str, Any]:
        """Write or keep every array, and return the facts that may have changed."""
        taxonomy, origins = self.categories.taxonomy, self.categories.origins
        if self.request.erase:
            taxonomy, origins = without_unused_labels(taxonomy, origins, np.add(*self.comparison.label_uses()))
        index = IndexWriter(self.file, taxonomy.n_categories, self.budget)
        parts = PartsUpdate(group, self.comparison, index)
        last = parts.write_old()
        features = self.write_rows(last.rows.append)
        write_features(group, features)
        facts = facts_of_parts(parts.write_new(last)) | facts_of_taxonomy(taxonomy, origins.is_listed, index.counts)
        facts |= index.facts()
        n_dropped = self.corpus.facts.n_dropped_features + self.feature_changes["dropped_features"].count
        facts |= {"n_features": len(features.ids), "n_dropped_features": n_dropped, "fingerprint": None}
        earlier = self.corpus.group.facts.get("input_files") or []
        facts["input_files"] = earlier + [file | {"role": f"an update's {file['role']}"} for file in self.files]
        del features
        removed = self.comparison.removed_keys if self.corpus.facts.tokeniser else np.empty(0, np.uint64)
        facts |= self.review.records.write(group, self.review.changed, self.review.new, removed)
        self.budget.release("distinct features")
        write_categories(group, taxonomy, origins)
        if not (self.categories.has_changed or self.request.erase) and index.has_leaves(
            leaves := self.corpus.group.get("index/leaf_categories")
        ):
            for name in ("leaf_categories", "run_starts", "run_stops", "runs"):
                group.keep(f"index/{name}")
            index.write_documents(group, leaves)
        else:
            index.write(group, taxonomy)
        return facts
