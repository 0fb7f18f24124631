"""Writing a new corpus from pieces of labelled documents, wherever they come from."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.features.identity import HashedBatch, hashes_of, keys_of, parse_and_hash
from streamhier.findings.base import judge
from streamhier.formats.batch import Piece
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.categories import Categories
from streamhier.formats.options import Reading
from streamhier.hierarchy.labels import renumbered
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.hierarchy.wording import names_to_match
from streamhier.ingestion.checks import misfits, settled_points, unknown_labels
from streamhier.ingestion.features import AllFeatures, write_features
from streamhier.ingestion.index import IndexWriter
from streamhier.ingestion.pipeline import run_pieces
from streamhier.ingestion.repeats import IdCounter
from streamhier.ingestion.target import Target
from streamhier.ingestion.vocabulary import CommonestFeatures, Counted
from streamhier.scratch import ScratchFile, Spool
from streamhier.sparse import I32, I64, Bools, Lists
from streamhier.store.corpus import Origins
from streamhier.store.corpus_parts import WEIGHTS, PartsWriter, facts_of_parts
from streamhier.store.generations import next_generation
from streamhier.store.group import GroupWriter
from streamhier.store.taxonomy import write_taxonomy
from streamhier.tokeniser import Tokeniser

MOST_DOCUMENTS = 2**31 - 1


def check_count(n_documents: int) -> None:
    if n_documents > MOST_DOCUMENTS:
        raise InputError(f"there are more than {MOST_DOCUMENTS:,} documents, which is the limit")


def write_categories(group: GroupWriter, taxonomy: Taxonomy, origins: Origins) -> None:
    write_taxonomy(group, taxonomy)
    group.put("categories/is_listed", origins.is_listed)
    group.put("categories/is_own", origins.is_own)


def facts_of_taxonomy(taxonomy: Taxonomy, is_listed: Bools, counts: I64) -> dict[str, Any]:
    """Return the facts that follow from the taxonomy and each category's count of documents."""
    return {
        "n_categories": taxonomy.n_categories,
        "n_edges": len(taxonomy.parents),
        "n_leaves": int(np.count_nonzero(counts)),
        "n_inner_labels": int(np.count_nonzero(counts[taxonomy.has_children])),
        "n_unknown_labels": len(unknown_labels(is_listed, counts)),
        "n_cycle_edges": int(taxonomy.closes_cycle.sum()),
        "numeric_ids": taxonomy.numeric_ids,
    }


class CorpusWriter(ExitStack):
    """Writes one corpus. Numeric documents have no tokeniser.

    Once committed, it becomes the store's present generation when the `with` block ends. Labels and keys wait in a
    scratch file until the categories are all known.
    """

    def __init__(
        self, target: Target, categories: Categories, tokeniser: Tokeniser | None, budget: ReadingBudget
    ) -> None:
        super().__init__()
        if target.embedding and tokeniser is None:
            raise InputError("--embedding needs raw text, and these documents are numeric")
        self.target, self.categories, self.tokeniser, self.budget = target, categories, tokeniser, budget
        self.n_documents = self.n_labels = self.text_bytes = 0
        self.features: AllFeatures | CommonestFeatures
        with ExitStack() as stack:  # if a step is refused, it undoes those before
            self.file = stack.enter_context(ScratchFile(target.scratch_dir))
            self.waiting, self.repeats = Spool(self.file), IdCounter(self.file)
            self.group = stack.enter_context(next_generation(target.location, None, target.audience))
            self.parts = PartsWriter(self.group)
            if tokeniser is None:
                self.features = AllFeatures(self.parts.rows.append, budget)
            else:
                file = stack.enter_context(ScratchFile(target.scratch_dir))
                self.features = CommonestFeatures(
                    self.parts.rows.append, budget, file, tokeniser.max_features, n_threads=target.n_threads
                )
            self.push(stack.pop_all())

    def parse(self, piece: Piece) -> tuple[HashedBatch, Counted | None]:
        """Any thread may call this."""
        batch = parse_and_hash(piece)
        return batch, self.features.count(batch.documents) if isinstance(self.features, CommonestFeatures) else None

    def add(self, parsed: tuple[HashedBatch, Counted | None]) -> None:
        batch, counted = parsed
        self.n_documents += len(batch.documents)
        self.n_labels += len(batch.labels)
        check_count(self.n_documents)
        if counted and isinstance(self.features, CommonestFeatures):
            self.features.add(counted)
        else:
            self.features.add(batch.documents)
        self.parts.ids.append(batch.ids.offsets, batch.ids.data)
        if (texts := batch.documents.texts) is not None:
            self.text_bytes += int(texts.offsets[-1] - texts.offsets[0])
            self.parts.texts.append(texts.offsets, texts.data)
            self.parts.values["word_hashes"].append(batch.word_hashes)
        self.parts.values[WEIGHTS].append(np.ones(len(batch.documents)) if batch.weights is None else batch.weights)
        self.repeats.add(batch.ids, batch.id_hashes)
        numbers = self.categories.numbers_of(batch.labels).astype(np.int32)
        self.waiting.append(batch.label_offsets, numbers, batch.id_hashes, batch.content_hashes)

    def add_all(self, pieces: Iterable[Piece], name: str) -> None:
        """Add the documents of all pieces. `name` stands for the input in messages."""
        run_pieces(pieces, self.parse, self.add, self.target.n_threads, self.budget)
        if not self.n_labels:
            found = "no document has a label" if self.n_documents else "there are no documents"
            raise InputError.at(name, None, f"{found}, so there is nothing to learn from")

    def commit(self, may_be_numeric: bool, reading: Reading) -> dict[str, Any]:
        """Finish the corpus, and return its facts."""
        self.target.progress.start("Indexing")
        self.group.write_on(self.target.n_threads)
        facts = self.finish_features()
        if repeats := self.repeats.finding(self.budget):
            judge(repeats, self.target.progress)
        facts |= self.finish_labels(may_be_numeric, reading) | facts_of_parts(self.parts.finish())
        choice, n_labelled = self.target.embedding, self.n_documents - facts["n_unlabelled"]
        facts |= {
            "text": self.tokeniser and self.tokeniser.as_fact(),
            "has_texts": self.tokeniser is not None,
            "ingested_categories": facts["n_categories"],
            "fingerprint": self.target.fingerprint,
            "input_files": self.target.input_files,
            "embedding": choice and vars(choice.for_texts(n_labelled, self.n_documents, self.text_bytes)),
        }
        self.group.commit("corpus", facts)
        return facts

    def finish_features(self) -> dict[str, Any]:
        table = self.features.finish()
        write_features(self.group, table)
        n_dropped = self.features.n_dropped
        if isinstance(self.features, CommonestFeatures):
            self.features.file.discard()
        del self.features
        self.budget.release("distinct features")
        return {"n_features": len(table.ids), "n_dropped_features": n_dropped}

    def finish_labels(self, may_be_numeric: bool, reading: Reading) -> dict[str, Any]:
        taxonomy, final = self.categories.taxonomy(may_be_numeric)
        is_listed = np.zeros(taxonomy.n_categories, bool)
        is_listed[final[: self.categories.n_given]] = True
        write_categories(self.group, taxonomy, Origins(is_listed, ~is_listed, len(is_listed)))
        index = IndexWriter(self.file, taxonomy.n_categories, self.budget)
        given_counts = self.write_labels_and_keys(taxonomy, final, index)
        if not self.n_labels and not any(name for *_, name in names_to_match(taxonomy)):
            raise InputError("no category has a name, so there is nothing to learn from. Give --names, or documents")
        if not (counts := index.counts).any() and self.n_labels:
            raise InputError("every label is deprecated and has no successor, so there is nothing to learn from")
        for finding in chain(
            misfits(taxonomy, is_listed, counts, reading), settled_points(taxonomy, is_listed, counts)
        ):
            judge(finding, self.target.progress)
        index.write(self.group, taxonomy)
        n_lost = int(given_counts[taxonomy.label_map.is_lost].sum())
        settled = {"n_moved_labels": int(given_counts[taxonomy.deprecated].sum()) - n_lost, "n_lost_labels": n_lost}
        return facts_of_taxonomy(taxonomy, is_listed, counts) | index.facts() | settled

    def write_labels_and_keys(self, taxonomy: Taxonomy, final: I32, index: IndexWriter) -> I64:
        """Write the spooled labels and keys, and return how often each category was given.

        `final` has each category's number in the taxonomy, in the order met.
        """
        category_hashes, values = hashes_of(taxonomy.ids), self.parts.values
        counts = np.zeros(taxonomy.n_categories, np.int64)
        for offsets, numbers, id_hashes, content_hashes in self.waiting:
            labels = renumbered(Lists(offsets, numbers), final)
            values["keys"].append(keys_of(id_hashes, content_hashes, labels, category_hashes))
            values["content_hashes"].append(content_hashes)
            values["added_in"].append(np.zeros(len(id_hashes), np.int32))
            self.parts.labels.append(*labels)
            index.add(taxonomy.label_map.apply(labels))
            np.add.at(counts, labels.items, 1)
        return counts
