"""What is wrong with more than one document: equal texts with different labels, and categories that look alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamhier.auditing.doubts import NONE, Doubts
from streamhier.evaluation.mistakes import PairTally
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.results import Label
from streamhier.sparse import I32, I64, U64, Bools, owners_of
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.corpus_parts import LABELS
from streamhier.training.documents.roles import originals_of

MOST_LISTED = 100  # texts, and pairs
MOST_VERSIONS, SHOWN_CHARACTERS = 10, 200  # of a listed text
FEWEST_CONFUSED, LEAST_SHARE = 5, 0.5  # documents; and of the smaller category's
PIECE = 1 << 17  # documents whose pairs are counted at a time


@dataclass(frozen=True)
class LabelledCopy:
    """The first document that has a text with these labels."""

    id: str | None
    row: int  # its number in the corpus, from 1
    labels: list[Label]


@dataclass(frozen=True)
class Conflict:
    """Documents that have the same words, and different labels."""

    text: str  # its start
    n_documents: int
    copies: list[LabelledCopy]


@dataclass(frozen=True)
class ConfusedPair:
    """Two categories between which a model does little better than by always choosing the larger."""

    labels: list[Label]
    names: list[str]
    n_documents: list[int]  # of each, counting copies once
    n_confused: int  # those of one that look more like the other


class Copies(NamedTuple):
    originals: I32  # for each document, the first with its words
    label_hashes: U64
    text_counts: I64  # for each category, the originals that it labels

    @classmethod
    def of(cls, corpus: Corpus) -> "Copies":
        originals, reader = originals_of(corpus, corpus.label_counts() > 0), CorpusReader(corpus)
        of_categories = np.random.default_rng(0).integers(2**64, size=corpus.facts.n_categories, dtype=np.uint64)
        hashes, counts = np.zeros(len(originals), np.uint64), np.zeros(len(of_categories), np.int64)
        for start, stop in corpus.pieces(LABELS):
            offsets, labels = reader.labels(start, stop)
            owners = start + owners_of(offsets)
            np.add.at(hashes, owners, of_categories[labels])
            np.add.at(counts, labels[originals[owners] == owners], 1)
        return cls(originals, hashes, counts)

    @property
    def is_in_conflict(self) -> Bools:
        is_marked = np.zeros(len(self.originals), bool)
        is_marked[self.originals[self.label_hashes != self.label_hashes[self.originals]]] = True
        return is_marked[self.originals]


def conflicts_in(corpus: Corpus, taxonomy: Taxonomy, copies: Copies) -> tuple[int, list[Conflict]]:
    """Return how many texts have several sets of labels, and those with most documents."""
    reader, found = CorpusReader(corpus), []
    originals, sizes = np.unique(copies.originals[copies.is_in_conflict], return_counts=True)

    def copy_at(row: int) -> LabelledCopy:
        labels = [taxonomy.label_of(category) for category in reader.labels(row, row + 1).items]
        return LabelledCopy(reader.ids(row, row + 1)[0] or None, row + 1, labels)

    for original in originals[np.argsort(-sizes, kind="stable")[:MOST_LISTED]].tolist():
        rows = np.flatnonzero(copies.originals == original)
        firsts = np.sort(rows[np.unique(copies.label_hashes[rows], return_index=True)[1]])[:MOST_VERSIONS]
        text = reader.texts(original, original + 1)[0][:SHOWN_CHARACTERS]
        found.append(Conflict(text, len(rows), list(map(copy_at, firsts.tolist()))))
    return len(originals), found


def confused_pairs(taxonomy: Taxonomy, doubts: Doubts, copies: Copies) -> list[ConfusedPair]:
    """Return the pairs with most confused documents, among those for which these are many of the smaller category's."""
    tally = PairTally()
    for start in range(0, len(copies.originals), PIECE):
        rows = np.arange(start, min(start + PIECE, len(copies.originals)))
        pairs = np.array([doubts.doubted[rows], doubts.suggested[rows]])
        tally.add(*np.sort(pairs[:, (pairs != NONE).all(axis=0) & (copies.originals[rows] == rows)], axis=0))
    return [
        ConfusedPair([taxonomy.label_of(one) for one in pair], list(map(taxonomy.name_of, pair)), sizes, count)
        for *pair, count in tally.most_common(int(np.count_nonzero(tally.counts >= FEWEST_CONFUSED)))
        if count >= LEAST_SHARE * min(sizes := copies.text_counts[pair].tolist())
    ][:MOST_LISTED]
