"""Which sources of evidence a model has, and their memory, as plain arithmetic. This module does not import numba."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from streamhier.memory import MB
from streamhier.store.corpus import CorpusFacts

if TYPE_CHECKING:
    from streamhier.config import Settings

SLICE_DOCUMENTS = 256  # the most that the sources examine at a time,
SLICE_BYTES = 1 << 18  # and the most text, unless one document has more
LONGEST_TEXT = 1 << 18  # bytes at the start of a text, in which names are looked for
TEXT_GROWTH = 30  # a slice's words and hits, over its text
MEMO_BYTES = 1 << 23  # of each thread, for the hits in the words that it has met
INPUT_BYTES = 10  # of one input of a candidate: the source's, the joined and the packed copy
SPARSE_VALUE_BYTES = 8
MOST_NEIGHBOURS = 2_000_000  # of a larger corpus, the last documents are kept
MOST_POSTINGS = 20_000_000
MOST_COMPANIONS = 16  # kept for each label
TRAINING_VECTORS = 100_000  # of documents, on which the labels' dense classifiers are trained
MOST_VECTORS = 400_000  # of documents in a model; the earlier ones of a larger corpus count only in the centroids
N_TREE_INPUTS = 13


def centroid_length(n_leaves: int) -> int:
    """Return how many features a label's centroid keeps."""
    return min(max(6_000_000 // n_leaves, 16), 128)


def centroid_values(facts: CorpusFacts) -> int:
    return min(facts.n_leaves * centroid_length(facts.n_leaves), facts.longest_document * facts.n_labels)


def features_per_neighbour(n_documents: int) -> int:
    return min(MOST_POSTINGS // max(1, n_documents), 96)


class Memory(NamedTuple):
    stored_bytes: int  # of the source's arrays
    fitting_bytes: int  # besides those, while it is fitted


def centroid_memory(facts: CorpusFacts, taxonomy_bytes: int) -> Memory:
    """Summing the centroids takes what training's budget gives it."""
    return Memory(SPARSE_VALUE_BYTES * centroid_values(facts) + 8 * facts.n_categories, 0)


def name_memory(facts: CorpusFacts, taxonomy_bytes: int) -> Memory:
    lexicon_and_index, records = 3 * taxonomy_bytes, 24 * facts.n_categories + MB
    words_of_names, labels = 6 * taxonomy_bytes, 8 * facts.n_labels + 32 * facts.n_documents
    return Memory(lexicon_and_index + records, max(words_of_names, labels + TEXT_GROWTH * SLICE_BYTES + MEMO_BYTES))


def neighbour_memory(facts: CorpusFacts, taxonomy_bytes: int) -> Memory:
    n_documents = min(facts.n_documents, MOST_NEIGHBOURS)
    postings = 4 * min(facts.n_nonzeros, n_documents * features_per_neighbour(n_documents)) + 5 * facts.n_features
    labels, ids = 4 * facts.n_labels + 12 * n_documents, 32 * n_documents
    return Memory(postings + labels + ids, max(16 * facts.n_features, labels + ids))


def relative_memory(facts: CorpusFacts, taxonomy_bytes: int) -> Memory:
    companions = SPARSE_VALUE_BYTES * MOST_COMPANIONS * facts.n_leaves + 12 * facts.n_categories
    labels_both_ways = 24 * facts.n_labels + 16 * facts.n_documents + 28 * facts.n_categories
    return Memory(companions, labels_both_ways)


def embedding_memory(facts: CorpusFacts, taxonomy_bytes: int) -> Memory:
    width, n_kept = (facts.embedding or {})["n_dimensions"], min(facts.n_documents, MOST_VECTORS)
    vector, labels = width + 12, 4 * facts.n_labels + 8 * facts.n_documents  # a vector has an id, a place and a scale
    indexes = vector * (facts.n_categories + 2 * facts.n_leaves + n_kept) + 4 * facts.n_categories + 2 * MB
    unsorted, sums = (vector + 40) * max(2 * facts.n_categories, n_kept), 5 * width * facts.n_leaves + 4 * labels
    training = (vector + 160) * min(facts.n_documents, TRAINING_VECTORS)  # with their rivals
    return Memory(indexes + labels, max(unsorted, sums + training) + 60_000 * width)


class Kind(NamedTuple):
    """A source besides the trees. Its name is that of its setting, and of its folder in a model."""

    name: str
    n_inputs: int
    n_proposed: int  # candidates for a document, at most
    memory: Callable[[CorpusFacts, int], Memory]  # given the bytes of the taxonomy
    reads_text: bool = False


CENTROIDS = Kind("centroids", 2, 0, centroid_memory)
NAMES = Kind("names", 34, 24, name_memory, reads_text=True)
NEIGHBOURS = Kind("neighbours", 10, 16, neighbour_memory)
RELATIVES = Kind("relatives", 11, 8, relative_memory)
EMBEDDINGS = Kind("embeddings", 22, 28, embedding_memory)  # it has no setting: a corpus with vectors calls for it
KINDS = CENTROIDS, NAMES, NEIGHBOURS, RELATIVES, EMBEDDINGS


def kinds_for(settings: "Settings", is_text: bool, has_vectors: bool = False) -> list[Kind]:
    """Return the sources that a model with these settings has. Only the rule `calibrated` can weigh any."""
    is_set = vars(settings) | {EMBEDDINGS.name: has_vectors}
    wanted = (kind for kind in KINDS if settings.rule == "calibrated" and is_set[kind.name])
    return [kind for kind in wanted if is_text or not kind.reads_text]


def n_inputs_of(kinds: list[Kind]) -> int:
    return N_TREE_INPUTS + sum(kind.n_inputs for kind in kinds)


def most_candidates(kinds: list[Kind], n_of_trees: int) -> int:
    return n_of_trees + sum(kind.n_proposed for kind in kinds)


def slice_documents(n_of_trees: int) -> int:
    """Return how many documents are examined at a time: fewer if the trees propose many labels."""
    return max(1, SLICE_DOCUMENTS * 32 // max(32, n_of_trees))


def examining_bytes(kinds: list[Kind]) -> int:
    """Return what one thread needs to examine a slice of documents."""
    inputs = INPUT_BYTES * n_inputs_of(kinds) * most_candidates(kinds, 32) * SLICE_DOCUMENTS
    return inputs + any(kind.reads_text for kind in kinds) * (TEXT_GROWTH * SLICE_BYTES + MEMO_BYTES)
