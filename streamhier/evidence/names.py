"""Names as evidence: whether a text has a category's names, and how often such a match was right in training."""

from array import array
from functools import partial

import numpy as np

from streamhier.evidence.budget import LONGEST_TEXT, SLICE_BYTES
from streamhier.evidence.source import (
    Examples,
    Memory,
    Queries,
    Reasons,
    Source,
    SourceFindings,
    Zeros,
    flattened,
    parts_of,
)
from streamhier.evidence.words import beginnings, hits_of, lexicon_of, without_qualifier, words_of
from streamhier.formats.folding import FoldedTexts
from streamhier.hierarchy.names import HIDDEN
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.hierarchy.wording import first_parents, names_to_match
from streamhier.kernels.evidence.name_inputs import COVERAGE, GRAM_BITS, N_MATCH_COLUMNS, describe_names
from streamhier.kernels.evidence.names import (
    MATCHED,
    N_CONTEXTS,
    N_STATES,
    RIGHT,
    NameIndex,
    Tallies,
    Tokens,
    choose_keys,
    count_matches,
    propose_names,
)
from streamhier.kernels.evidence.words import QUALITY_BITS, Lexicon
from streamhier.kernels.trees.descent import empty_best
from streamhier.memory import MB
from streamhier.results import NameMatch
from streamhier.sparse import (
    I32,
    ID_BYTES,
    F32Matrix,
    I32Matrix,
    Lists,
    Strings,
    group_by,
    offsets_of,
    owners_of,
    spans_within,
)
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays
from streamhier.threads import in_order

TEXT_GROWTH = 30  # a slice's words and hits, over its text
MEMO_BYTES = 1 << 23  # of each thread, for the hits in the words that it has met
INDEX_GROWTH, WORDS_GROWTH = 3, 6  # over the taxonomy: the lexicon with the index, and the names' words on their way
MOST_COUNTED = 500_000  # documents. Of a larger corpus every second is counted, or every third, and so on
PART_DOCUMENTS = 2000  # with fewer for each, more threads count no faster
RECORD_BYTES = 24  # of a category: two tallies, its parent and its first name
COUNTED_DOCUMENT_BYTES = 16  # its number, in the sets of those that come and go
MOST_NAMES_OF_KEY = 32  # a word that more names have is a key only to those that have no rarer one


def index_names(taxonomy: Taxonomy) -> Arrays:
    """Return the source's arrays for a taxonomy, with empty records."""
    numbers, texts = array("i"), []
    for *about, text in names_to_match(taxonomy):
        numbers.extend(about)
        texts.append(without_qualifier(text))
    words = words_of(FoldedTexts.of(texts))
    del texts
    lexicon, entries = lexicon_of(words)
    has_words, n_entries = np.diff(words.offsets) > 0, len(lexicon.hashes)
    categories, kinds, places = np.array(numbers, np.int32).reshape(-1, 3)[has_words].T.copy()
    name_starts, keys = np.unique(words.offsets).astype(np.int32), np.empty_like(entries)
    choose_keys(name_starts, entries, np.bincount(entries, minlength=n_entries), MOST_NAMES_OF_KEY, keys)
    keyed = group_by(keys[keys >= 0], owners_of(name_starts.astype(np.int64))[keys >= 0], 2 * n_entries)
    category_starts = offsets_of(np.bincount(categories, minlength=taxonomy.n_categories)).astype(np.int32)
    index = NameIndex(
        name_starts, entries, categories, kinds.astype(np.uint8), category_starts, keyed.offsets.astype(np.int32),
        keyed.items,
    )  # fmt: skip
    lengths = n_entries, taxonomy.n_categories, taxonomy.n_categories, N_CONTEXTS
    records = Tallies(*(np.zeros((length, 2), np.int32) for length in lengths))
    arrays = {"places": places, "parents": first_parents(taxonomy), "n_documents": np.zeros(1, np.int64)}
    arrays["has_children"] = taxonomy.has_children
    return arrays | flattened("lexicon", lexicon) | flattened("index", index) | flattened("record", records)


class NameMatches(Source):
    name, n_proposed, reads_text, slice_bytes = "names", 24, True, TEXT_GROWTH * SLICE_BYTES + MEMO_BYTES
    is_fitted_first = True
    reuses_arrays = True
    inputs = (
        "coverage", "promise", "head_coverage", "weakest_word", "is_exact", "is_phrase", "is_alternative", "brevity",
        "log_letters", "log_rarity", "log_missing", "log_occurrences", "earliness", "log_spread", "early_clause",
        "early_in_clause", "word_before", "word_after", "best_word", "log_matches", "precision", "head_precision",
        "recall", "novelty", "grams", "head_grams", "head_brevity", "parent", "share_of_top", "rank", "log_rivals",
        "wider_match", "closer_match", "log_homonyms",
    )  # fmt: skip

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        self.lexicon = Lexicon(*parts_of(arrays, "lexicon", Lexicon))
        self.index = NameIndex(*parts_of(arrays, "index", NameIndex))
        self.records = Tallies(*(part.reshape(-1, 2) for part in parts_of(arrays, "record", Tallies)))
        self.places, self.parents = arrays["places"], arrays["parents"]
        self.rarities = np.log((arrays["n_documents"] + 2) / (self.records.entries[:, MATCHED] + 1)).astype(np.float32)
        # Where no document has a category with children as its label, such categories are only headings.
        has_children = arrays["has_children"]
        self.is_label = ~has_children if has_children.any() and not document_counts[has_children].any() else None
        self.respells = "stride" in arrays  # the names of formats 1 and 2 were not
        self.memos = Zeros()  # these are not left zero
        totals = self.records.categories.sum(axis=0)
        self.usual_precision = float((totals[RIGHT] + 1) / (totals[MATCHED] + 10))

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        stored = INDEX_GROWTH * taxonomy_bytes + RECORD_BYTES * corpus.n_categories + MB
        counting = 2 * corpus.label_bytes + COUNTED_DOCUMENT_BYTES * corpus.n_documents + cls.slice_bytes
        return Memory(stored, counting, WORDS_GROWTH * taxonomy_bytes)

    @classmethod
    def open_bytes(cls, model: GroupReader) -> tuple[int, int]:
        return 0, N_STATES * ID_BYTES * model.records["names/lexicon_hashes"].length

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        stride = np.array([-(-len(examples.documents) // MOST_COUNTED) or 1])
        return cls.refit(index_names(examples.taxonomy) | {"stride": stride}, np.empty(0, np.int32), examples)

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Count the matches of the documents that have come, and take back those of the ones that have gone."""
        is_fitted, is_wanted = np.zeros((2, examples.n_in_corpus), bool)
        is_fitted[fitted_on], is_wanted[examples.documents] = True, True
        for amount, is_changed in ((1, is_wanted & ~is_fitted), (-1, is_fitted & ~is_wanted)):
            arrays = cls.counted(arrays, examples, np.flatnonzero(is_changed).astype(np.int32), amount)
        return arrays

    @classmethod
    def extend(cls, arrays: Arrays, arrivals: I32, examples: Examples) -> Arrays:
        """Count the arrivals' matches. Those of documents that have gone stay in the tallies."""
        return cls.counted(arrays, examples, arrivals, 1) if "stride" in arrays else cls.fit(examples)

    @classmethod
    def counted(cls, arrays: Arrays, examples: Examples, documents: I32, amount: int) -> Arrays:
        """Return the arrays with this amount added for each match in these documents."""
        names, documents = cls(arrays, examples.document_counts, 0), documents[documents % arrays["stride"][0] == 0]
        n_parts = min(
            examples.n_threads_within(cls.slice_bytes + 8 * len(arrays["record_entries"])),
            len(documents) // PART_DOCUMENTS + 1,
        )
        count = partial(names.count, examples, amount)
        for part in (
            in_order(count, np.array_split(documents, n_parts), n_parts) if len(documents) and len(names.places) else ()
        ):
            for total, own in zip(names.records, part, strict=True):
                total += own
        return arrays | {"n_documents": arrays["n_documents"] + amount * len(documents)}

    def count(self, examples: Examples, amount: int, documents: I32) -> Tallies:
        labels, done, records = examples.labels(documents), 0, Tallies(*map(np.zeros_like, self.records))
        found, marks = self.states(Zeros()), np.zeros(len(self.parents), np.int32)
        for piece in examples.texts(documents):
            for start, stop in spans_within(offsets_of(np.diff(piece.offsets).clip(max=LONGEST_TEXT)), SLICE_BYTES):
                texts = self.find(beginnings(Strings(piece.offsets[start : stop + 1], piece.data), self.respells))
                theirs = labels._replace(offsets=labels.offsets[done + start : done + stop + 1])
                count_matches(self.index, texts, theirs, amount, found, marks, records)
            done += len(piece)
        return records

    def find(self, texts: FoldedTexts) -> Tokens:
        words = words_of(texts)
        return Tokens(words, hits_of(self.lexicon, words, self.memos.integers(MEMO_BYTES // 4).view(np.uint32)))

    def states(self, zeros: Zeros) -> I32Matrix:
        return zeros.integers(N_STATES * len(self.rarities)).reshape(-1, N_STATES)

    def examine(self, batch: Queries) -> SourceFindings:
        n_documents = len(batch.merged.counts)
        texts = self.find(beginnings(batch.texts or Strings.blank(n_documents), self.respells))
        proposed = empty_best(n_documents, self.n_proposed)
        is_allowed = batch.is_allowed if self.is_label is None else batch.is_allowed & self.is_label
        propose_names(
            self.index, self.rarities, self.records, self.usual_precision, texts,
            is_allowed, self.states(batch.zeros), proposed,
        )  # fmt: skip

        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            self.describe(texts, candidates, batch.zeros, inputs)

        return SourceFindings(proposed, describe)

    def describe(self, texts: Tokens, candidates: Lists, zeros: Zeros, inputs: F32Matrix) -> I32Matrix:
        """Fill the inputs, and return each candidate's best name and where it is."""
        matches = np.zeros((len(inputs), N_MATCH_COLUMNS), np.int32)
        describe_names(
            self.index, self.lexicon.starts, self.lexicon.letters, self.rarities, self.records, self.usual_precision,
            self.document_counts, self.parents, texts, candidates, self.states(zeros),
            np.zeros(1 << GRAM_BITS, np.uint8), matches, inputs,
        )  # fmt: skip
        return matches

    def untrained_labels(self) -> I32:
        named = np.unique(self.index.categories)
        return named if self.is_label is None else named[self.is_label[named]]

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        texts = batch.texts
        return lambda category: {"match": self.match(texts, category, batch.zeros, taxonomy)} if texts else {}

    def match(self, text: Strings, category: int, zeros: Zeros, taxonomy: Taxonomy) -> NameMatch | None:
        """Return the best match of a category's names in the one text, if any of their words is in it."""
        beginning, inputs = beginnings(text, self.respells), np.zeros((1, len(self.inputs)), np.float32)
        words, hits = texts = self.find(beginning)
        [(name, start, stop)] = self.describe(texts, Lists(np.arange(2), np.array([category], np.int32)), zeros, inputs)
        if not inputs[0, COVERAGE]:
            return None
        first, nearby = hits.starts[start], hits.items[hits.starts[start] : hits.starts[stop]] >> QUALITY_BITS
        entries = self.index.entries[self.index.name_starts[name] : self.index.name_starts[name + 1]]
        places = (first + np.flatnonzero(nearby == entry) for entry in entries)
        best = [among[np.argmax(hits.items[among])] for among in places if len(among)]
        spans = words.spans.reshape(-1, 2)[np.unique(np.searchsorted(hits.starts, best, "right") - 1)]
        spelled = [beginning.data[begin:end].tobytes().decode() for begin, end in spans.tolist()]
        place, names = int(self.places[name]), taxonomy.all_names  # the words of an id have the place -1
        shown = names.texts[place] if place >= 0 and names.kinds[place] != HIDDEN else taxonomy.name_of(category)
        return NameMatch(shown, spelled, int(start) + 1, float(inputs[0, COVERAGE]))
