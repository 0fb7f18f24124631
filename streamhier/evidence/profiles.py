"""Profiles as evidence, for a model with few documents: how like all that is known of a category a text is spelled.

A category has up to three. One is of its names, its definition and its path; one of its documents; and one of the
unlabelled texts that were guessed to be its. Each is stored by gram, as postings.
"""

from array import array
from collections.abc import Iterator
from heapq import merge
from operator import itemgetter

import numpy as np

from streamhier.config import Settings
from streamhier.evidence.budget import SLICE_BYTES
from streamhier.evidence.grams import (
    all_spellings,
    as_rows,
    heaviest,
    in_pieces,
    matrix_of,
    members_of,
    rows_of,
    spellings_of,
    summed,
    transposed,
)
from streamhier.evidence.source import (
    FEWEST_DOCUMENTS,
    Examples,
    Memory,
    Queries,
    Reasons,
    Source,
    SourceFindings,
    Zeros,
    flattened,
    parts_of,
    side_by_side,
)
from streamhier.evidence.starting import Conditions
from streamhier.hierarchy.names import HIDDEN
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.hierarchy.wording import LONGEST_NAME, first_parents, names_to_match
from streamhier.kernels.evidence.profiles import (
    GRAMS_PER_LETTER,
    N_NAME_COLUMNS,
    NEAREST,
    Spellings,
    compare_names,
    compare_profiles,
    propose_profiles,
)
from streamhier.kernels.trees.descent import empty_best
from streamhier.memory import MB
from streamhier.sparse import (
    F32,
    I32,
    I64,
    NO_ROWS,
    NONZERO_BYTES,
    OFFSET_BYTES,
    U8,
    Bools,
    F32Matrix,
    Lists,
    Rows,
    Strings,
    joined,
    offsets_of,
    only_items,
    owners_of,
    places_in,
    sliced,
    spans_within,
)
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays

FEW_DOCUMENTS = 4000  # with labels. A model of more has no profiles
MOST_UNLABELLED = 20_000  # texts, evenly spread over those given
MOST_VALUES, SHORTEST, LONGEST = 8_000_000, 16, 1024  # grams of all profiles of one kind, and of one
TEXT_GRAMS = 256  # of a text, that count towards a profile
DEFINITION = HIDDEN + 1  # the kind of name that it counts as
PARENT_WEIGHT, GRANDPARENT_WEIGHT = 0.3, 0.15  # beside all of a category's names
N_ROUNDS, N_GUESSES = 4, 60  # of guessing the unlabelled texts' categories; the texts that a category takes
MOST_MULTIPLIED = 0.5  # a cosine in a product with a negative weight, which must not outweigh a close match
USUAL_LIKENESS = 0.2  # the cosine between two documents of a category
GUESS_SLACK = 1.0  # keeps the profile of a few guesses short
MOST_TRIED, USUAL_NAME_PRECISION = 300, 0.35  # documents on which the names are tried; what is expected before
LEAST_FAILING = -0.3  # further down, the starting weights would hold a category's documents against it
PRIOR_DOCUMENTS = 5  # with which an expectation counts
EXACT = 0.97  # the cosine from which a text is taken to be a name
PIECE_LETTERS = 1 << 16  # of names that are summed at a time
GRAM_TABLES_BYTES = 4 + 3 * OFFSET_BYTES  # its idf, and where its postings start
SPELLING_GROWTH, CATEGORY_BYTES = 3, 90  # the names' letters over the taxonomy; a category's offsets and marks
N_OF_KIND = {"names": 20, "documents": 8, "guesses": 8}  # candidates that each kind of profile proposes
COSINES = "names", "documents", "guesses", "nearest", "second", "preferred", "of_name", "of_text", "of_text_by_all"
SUMS = "with_documents", "with_guesses"  # to the names' profile and that other one, summed
GUESSES_WEIGHT = 2.0


def n_grams_for(n_categories: int, n_features: int) -> int:
    return 1 << min(max((8 * (128 * n_categories + n_features)).bit_length(), 14), 20)


def profile_length(n_profiles: int) -> int:
    return min(max(MOST_VALUES // max(1, n_profiles), SHORTEST), LONGEST)


def spelled_names(taxonomy: Taxonomy) -> tuple[Spellings, I64, U8]:
    """Return all names by category, each category's first one, and their kinds. A definition counts as one."""
    named = ((category, kind, name[:LONGEST_NAME]) for category, kind, _, name in names_to_match(taxonomy))
    defined = ((category, DEFINITION, text) for category, text in enumerate(taxonomy.definitions or ()))
    categories, kinds, sizes, data = array("i"), array("B"), array("i"), bytearray()
    for category, kind, text in merge(named, defined, key=itemgetter(0)):
        if encoded := text.encode():
            categories.append(category)
            kinds.append(kind)
            sizes.append(len(encoded))
            data += encoded
    names = all_spellings(Strings(offsets_of(np.array(sizes)), np.frombuffer(data, np.uint8)))
    return names, offsets_of(np.bincount(categories, minlength=taxonomy.n_categories)), np.array(kinds)


def name_counts(first_names: I64, kinds: U8) -> I64:
    return np.diff(offsets_of(kinds != DEFINITION)[first_names])


def name_sums(names: Spellings, first_names: I64, idf: F32) -> Iterator[Rows]:
    """Yield the sum of each category's names at unit length, for some categories at a time."""
    for start, stop in spans_within(names.starts[names.offsets[first_names]].astype(np.int64), PIECE_LETTERS):
        first, last = first_names[start], first_names[stop]
        rows, each = rows_of(names._replace(offsets=names.offsets[first : last + 1]), idf), np.arange(last - first)
        members = Rows(first_names[start : stop + 1] - first, each.astype(np.int32), np.ones(len(each), np.float32))
        yield summed(rows, members, len(idf))


def text_rows(examples: Examples, documents: I32, idf: F32) -> Iterator[Rows]:
    return (rows_of(spellings_of(piece), idf) for piece in in_pieces(examples.texts(documents)))


def short_rows(examples: Examples, documents: I32, idf: F32) -> Rows:
    return joined([NO_ROWS, *(heaviest(rows, TEXT_GRAMS) for rows in text_rows(examples, documents, idf))])


def gram_idf(names: Spellings, first_names: I64, examples: Examples, documents: I32) -> F32:
    """Return weights by which a gram is common if it is so either among the categories or among these texts."""
    n_categories, n_texts = len(first_names) - 1, len(documents)
    ones = np.ones(n_grams_for(n_categories, examples.store.facts["n_features"]), np.float32)
    of_names, of_texts = np.zeros((2, len(ones)), np.float32)
    for rows in name_sums(names, first_names, ones):
        np.add.at(of_names, rows.features, np.float32(1))
    for rows in text_rows(examples, documents, ones):
        np.add.at(of_texts, rows.features, np.float32(1))
    shares = np.maximum(of_names / (n_categories + 10), (of_texts - 1) / (n_texts + 10))
    return (0.5 - np.log(shares + 1 / (n_categories + n_texts + 10))).astype(np.float32)


def name_profiles(names: Spellings, first_names: I64, idf: F32, taxonomy: Taxonomy) -> Rows:
    """Return each category's profile of its names, its definition, and the names of its parent and grandparent."""
    length, parents = profile_length(taxonomy.n_categories), first_parents(taxonomy)
    rows, whole = joined([heaviest(sums, length) for sums in name_sums(names, first_names, idf)]), [NO_ROWS]
    paths = np.column_stack([np.arange(len(parents)), parents, np.where(parents < 0, -1, parents[parents])])
    weights = np.array([1, PARENT_WEIGHT, GRANDPARENT_WEIGHT], np.float32)
    for some in np.array_split(paths.astype(np.int32), len(paths) * length // (2 * PIECE_LETTERS) + 1):
        members = Rows(offsets_of((some >= 0).sum(axis=1)), some[some >= 0], weights[np.nonzero(some >= 0)[1]])
        whole.append(heaviest(summed(rows, members, len(idf)), length))
    del rows
    return joined(whole)


def postings_of(rows: Rows, members: Rows, n_grams: int, slack: float = 0.0) -> Rows:
    """Return the postings of the profiles that sum these members of the rows."""
    length = profile_length(int(np.count_nonzero(np.diff(members.offsets))))
    spans = spans_within(members.offsets, 2 * PIECE_LETTERS // TEXT_GRAMS)
    parts = [heaviest(summed(rows, sliced(members, *span), n_grams, slack), length) for span in spans]
    return transposed(joined(parts), n_grams)


def guessed_postings(texts: Rows, of_names: Rows, is_allowed: Bools) -> Rows:
    """Return profiles of unlabelled texts. A category takes those to which it is nearest by the widest lead.

    No label plays a part, so held-out documents stay unseen.
    """
    n_texts, n_grams, n_categories = len(texts.offsets) - 1, len(of_names.offsets) - 1, len(is_allowed)
    guessed, zeros = NO_ROWS._replace(offsets=np.zeros(n_grams + 1, np.int64)), np.zeros(n_categories, np.float32)
    for _ in range(N_ROUNDS if n_texts else 0):
        both, best = matrix_of(of_names, n_categories) + matrix_of(guessed, n_categories), empty_best(n_texts, 2)
        best.scores[:] = 0
        propose_profiles(as_rows(both), texts, is_allowed, zeros, best)
        del both
        placed = np.flatnonzero(best.counts).astype(np.int32)
        placed = placed[np.argsort(np.diff(best.scores[placed])[:, 0], kind="stable")]
        members = members_of(best.nodes[placed, 0], placed, np.ones(len(placed), np.float32), n_categories)
        members = only_items(members, places_in(members.offsets) < N_GUESSES)
        guessed = postings_of(texts, members, n_grams, GUESS_SLACK)
    return guessed


def profile_arrays(kind: str, postings: Rows, of_names: Rows, n_categories: int) -> Arrays:
    """Return the postings, with each profile's squared length and its product with that of the names."""
    products = as_rows(matrix_of(postings, n_categories).multiply(matrix_of(of_names, n_categories)).tocsr())
    sums = {"squares": (postings.features, postings.values**2), "products": products[1:]}
    return flattened(kind, postings) | {
        f"{kind}_{name}": np.bincount(owners, terms, n_categories).astype(np.float32)
        for name, (owners, terms) in sums.items()
    }


class Profiles(Source):
    name, n_proposed, reads_text, is_optional = "profiles", sum(N_OF_KIND.values()), True, True
    reuses_arrays, slice_bytes = True, (GRAMS_PER_LETTER * NONZERO_BYTES + 20) * SLICE_BYTES
    inputs = (
        *COSINES, *SUMS, *(f"{name}_of_best" for name in COSINES + SUMS),
        "documents_squared", "names_squared",
        "names_and_documents", "guesses_squared", "guesses_by_best_name",
        "is_name", "log_names", "has_children", "is_heading",
        "unused_kind", "has_documents", "log_documents", "log_prior",
    )  # fmt: skip

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        self.postings = {kind: Rows(*parts_of(arrays, kind, Rows)) for kind in N_OF_KIND}
        self.names, self.idf = Spellings(*parts_of(arrays, "spelled", Spellings)), arrays["idf"]
        self.first_names, self.kinds = arrays["first_names"], arrays["kinds"]
        self.has_children, self.n_names = arrays["has_children"], name_counts(self.first_names, self.kinds)
        self.name_room = GRAMS_PER_LETTER * int(np.diff(self.names.starts[self.names.offsets]).max(initial=0))
        n_labels, n_used = int(document_counts.sum()), np.count_nonzero(document_counts)
        are_headings = n_labels >= FEWEST_DOCUMENTS and not document_counts[self.has_children].any()
        self.is_label = ~(self.has_children & are_headings)
        self.inner_rarity = np.log((n_labels + 2) / (2 * document_counts[self.has_children].sum() + 2))
        # The count that a category without documents stands for: that of new labels (Good and Turing), shared out.
        self.unseen = min(1, (np.count_nonzero(document_counts == 1) + 1) / (len(document_counts) - n_used + 1))
        of_documents = np.sqrt(
            document_counts * (1 + USUAL_LIKENESS * (document_counts - 1).clip(0))
        )  # their sum's length
        self.sum_weights = np.column_stack([of_documents, np.full(len(of_documents), GUESSES_WEIGHT)]).astype("f4")
        squares, products = (
            np.column_stack([arrays[f"{kind}_{part}"] for kind in ("documents", "guesses")])
            for part in ("squares", "products")
        )
        self.sum_lengths = np.sqrt(1 + self.sum_weights * (2 * products + self.sum_weights * squares))
        n_right, n_tried = arrays["name_record"]
        failing = (USUAL_NAME_PRECISION * n_tried - n_right) / (n_tried + PRIOR_DOCUMENTS) * 2
        self.conditions = Conditions(
            breadth=float(n_used / (n_used + 4 * PRIOR_DOCUMENTS)),
            recurrence=float(document_counts[document_counts > 1].sum() / (n_labels + PRIOR_DOCUMENTS)),
            names_failing=max(LEAST_FAILING, float(failing)),
            synonymy=float(np.mean(self.n_names > 1)),
        )

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        return settings.names and corpus.has_texts and corpus.n_documents - corpus.n_unlabelled < FEW_DOCUMENTS

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        n_categories, n_unlabelled = corpus.n_categories, min(corpus.n_unlabelled, MOST_UNLABELLED)
        most = n_categories * profile_length(n_categories)
        named = min(most, 3 * GRAMS_PER_LETTER * taxonomy_bytes)
        of_texts = [TEXT_GRAMS * corpus.n_labels, TEXT_GRAMS * n_unlabelled]
        profiles = [named, *(min(n_values, n_categories * LONGEST, max(most, MOST_VALUES)) for n_values in of_texts)]
        tables = GRAM_TABLES_BYTES * n_grams_for(n_categories, corpus.n_features)
        stored = NONZERO_BYTES * sum(profiles) + tables + SPELLING_GROWTH * taxonomy_bytes
        copies = NONZERO_BYTES * 2 * (max(profiles) + max(of_texts))
        return Memory(stored + CATEGORY_BYTES * n_categories, copies + tables + cls.slice_bytes + 8 * MB)

    @classmethod
    def open_bytes(cls, model: GroupReader) -> tuple[int, int]:
        return model.n_bytes("profiles/first_names"), 2 * model.n_bytes("profiles/idf")

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        taxonomy, unlabelled = examples.taxonomy, examples.unlabelled
        unlabelled = unlabelled[:: len(unlabelled) // (MOST_UNLABELLED + 1) + 1]
        names, first_names, kinds = spelled_names(taxonomy)
        idf = gram_idf(names, first_names, examples, np.union1d(examples.labelled, unlabelled))
        of_names = transposed(name_profiles(names, first_names, idf, taxonomy), len(idf))
        has_children = taxonomy.has_children
        is_likely = ~taxonomy.is_deprecated & ~(has_children & (name_counts(first_names, kinds) <= 1))
        guessed = guessed_postings(short_rows(examples, unlabelled, idf), of_names, is_likely)
        arrays: Arrays = {"idf": idf, "first_names": first_names, "kinds": kinds, "has_children": has_children}
        arrays |= (
            flattened("spelled", names)
            | flattened("names", of_names)
            | profile_arrays("guesses", guessed, of_names, len(has_children))
        )
        return cls.refit(arrays, unlabelled[:0], examples)

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Only the documents' profiles depend on labels, and the record of how often the nearest names were right."""
        idf, labels = arrays["idf"], examples.labels(examples.documents)
        ones, n_categories = np.ones(len(labels.items), np.float32), len(examples.document_counts)
        members = members_of(labels.items, owners_of(labels.offsets), ones, n_categories)
        rows = short_rows(examples, examples.documents, idf)
        n_tried, zeros = min(len(examples.documents), MOST_TRIED), np.zeros(n_categories, np.float32)
        best, of_names = empty_best(n_tried, 1), Rows(*parts_of(arrays, "names", Rows))
        best.nodes[:] = -1
        propose_profiles(of_names, rows, ~examples.taxonomy.is_deprecated, zeros, best)
        tried = sliced(labels, 0, n_tried)
        record = np.array([np.count_nonzero(best.nodes[owners_of(tried.offsets), 0] == tried.items), n_tried])
        return (
            arrays
            | {"name_record": record}
            | profile_arrays("documents", postings_of(rows, members, len(idf)), of_names, n_categories)
        )

    def rows_in(self, batch: Queries) -> Rows:
        texts = spellings_of(batch.texts or Strings.blank(len(batch.merged.counts)))
        return rows_of(texts, self.idf, batch.zeros.floats(len(self.idf)))

    def examine(self, batch: Queries) -> SourceFindings:
        rows, proposed = self.rows_in(batch), [empty_best(len(batch.merged.counts), n) for n in N_OF_KIND.values()]
        is_allowed = batch.is_allowed & self.is_label
        for postings, best in zip(self.postings.values(), proposed, strict=True):
            if len(postings.values):
                propose_profiles(postings, rows, is_allowed, batch.zeros.floats(len(self.n_names)), best)

        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            if len(inputs):
                inputs[:] = self.inputs_of(candidates, self.cosines(rows, candidates, batch.zeros))

        return SourceFindings(side_by_side(proposed), describe)

    def cosines(self, rows: Rows, candidates: Lists, zeros: Zeros) -> F32Matrix:
        """Return a row for each candidate, with a column for each of `COSINES` and `SUMS`."""
        of_profiles = np.zeros((len(N_OF_KIND), len(candidates.items)), np.float32)
        for postings, out in zip(self.postings.values(), of_profiles, strict=True):
            if len(postings.values):
                compare_profiles(postings, rows, candidates, zeros.floats(len(self.n_names)), out)
        of_names = np.zeros((len(candidates.items), N_NAME_COLUMNS), np.float32)
        counts, dense = zeros.floats(2 * len(self.idf)).reshape(2, -1)
        room = np.empty(self.name_room, np.int32), np.empty(self.name_room, np.float32)
        compare_names(
            self.names, self.first_names, self.kinds, self.idf, rows, candidates, counts, dense, *room, of_names
        )
        sums = of_profiles[:1].T + of_profiles[1:].T * self.sum_weights[candidates.items]
        return np.hstack([of_profiles.T, of_names, sums / self.sum_lengths[candidates.items]])

    def inputs_of(self, candidates: Lists, cosines: F32Matrix) -> F32Matrix:
        sizes, categories = np.diff(candidates.offsets), candidates.items
        best = np.repeat(np.maximum.reduceat(cosines, candidates.offsets[:-1][sizes > 0]), sizes[sizes > 0], axis=0)
        has_children, n_names = self.has_children[categories], self.n_names[categories]
        counts = self.document_counts[categories]
        of_names, of_documents, of_guesses = 3 * cosines[:, : len(N_OF_KIND)].clip(max=MOST_MULTIPLIED).T
        others = (
            of_documents**2, 9 * cosines[:, 0] ** 2, of_names * of_documents, of_guesses**2,
            9 * cosines[:, 2] * best[:, 0],
            cosines[:, len(N_OF_KIND) + NEAREST] >= EXACT, np.log(n_names.clip(1)), has_children,
            has_children & (n_names <= 1), has_children * self.inner_rarity, counts > 0, np.log1p(counts),
            np.log1p(counts / self.unseen),
        )  # fmt: skip
        return np.column_stack([3 * cosines, cosines / (best + 0.05), *others])

    def untrained_labels(self) -> I32:
        return np.flatnonzero(self.is_label & (self.n_names > 0)).astype(np.int32)

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        rows = self.rows_in(batch)

        def reasons(category: int) -> dict[str, float]:
            cosines = self.cosines(rows, Lists(np.arange(2), np.array([category], np.int32)), batch.zeros)
            return {"likeness": float(cosines[0, COSINES.index("documents")])} if self.document_counts[category] else {}

        return reasons
