"""What identifies a document: its key, its content's hash, and a hash that it shares with its copies."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhier.formats.batch import Piece
from streamhier.formats.categories import NumberedLabels
from streamhier.formats.folding import folded_texts
from streamhier.kernels.basics.identity import NO_ID, hash_rows, hash_strings, hash_with_labels
from streamhier.sparse import F32, I64, U64, Documents, Lists, Strings
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.corpus_parts import LABELS, ROWS, TEXTS


class HashedBatch(NamedTuple):
    """A batch of labelled documents, with the hashes that do not depend on the taxonomy."""

    documents: Documents
    label_offsets: I64
    labels: list[str] | NumberedLabels
    ids: Strings  # empty where a document has none
    id_hashes: U64  # NO_ID there
    content_hashes: U64
    word_hashes: U64  # those of the contents, if there are no texts
    weights: F32 | None = None


def hashes_of(strings: Strings) -> U64:
    return hash_strings(strings.offsets, strings.data)


def row_hashes(documents: Documents) -> U64:
    return hash_rows(documents.offsets, documents.features, documents.values.view(np.uint32))


def parse_and_hash(piece: Piece) -> HashedBatch:
    documents, label_offsets, labels, word_hashes, weights, _ = piece.parse()
    ids = documents.ids or Strings.blank(len(documents))
    contents = row_hashes(documents) if documents.texts is None else hashes_of(documents.texts)
    words = contents if word_hashes is None else word_hashes
    return HashedBatch(documents, label_offsets, labels, ids, hashes_of(ids), contents, words, weights)


def without_texts(batch: HashedBatch) -> HashedBatch:
    """Return the batch as a corpus that keeps no texts knows it."""
    if batch.documents.texts is None:
        return batch
    hashes = row_hashes(batch.documents)
    return batch._replace(documents=replace(batch.documents, texts=None), content_hashes=hashes, word_hashes=hashes)


def keys_of(id_hashes: U64, content_hashes: U64, labels: Lists, category_hashes: U64) -> U64:
    """Return the documents' keys. `category_hashes` are those of the taxonomy's ids."""
    return np.where(id_hashes == NO_ID, hash_with_labels(content_hashes, labels, category_hashes), id_hashes)


def part_values(corpus: Corpus, part: int, name: str) -> NDArray:
    """Return a column of one value a document, for the n-th part. What an earlier format lacks is worked out."""
    if corpus.prefixes[part] + name in corpus.group:
        return corpus.group.get(corpus.prefixes[part] + name)
    reader, (first, stop) = CorpusReader(corpus), corpus.bounds[part : part + 2]
    if name == "added_in":
        return np.zeros(stop - first, np.int32)
    if name == "keys":
        contents, categories = part_values(corpus, part, "content_hashes"), hashes_of(corpus.taxonomy().ids)
        return np.concatenate(
            [
                keys_of(
                    hashes_of(reader.ids(*span)),
                    contents[span[0] - first : span[1] - first],
                    reader.given_labels(*span),
                    categories,
                )
                for span in corpus.pieces(LABELS, part)
            ]
        )
    if name == "word_hashes" and corpus.facts.has_texts:
        return np.concatenate([folded_texts(reader.texts(*span)).word_hashes() for span in corpus.pieces(TEXTS, part)])
    if name == "word_hashes":
        return part_values(corpus, part, "content_hashes")
    ids, pieces = corpus.group.get("features/ids"), (reader.rows(*span) for span in corpus.pieces(ROWS, part))
    return np.concatenate([row_hashes(Documents(rows.offsets, ids[rows.features], rows.values)) for rows in pieces])


def corpus_hashes(corpus: Corpus, name: str) -> U64:
    """Return every document's "keys", "content_hashes" or "word_hashes"."""
    hashes = np.empty(corpus.facts.n_documents, np.uint64)
    for part, (start, stop) in enumerate(pairwise(corpus.bounds)):
        hashes[start:stop] = part_values(corpus, part, name)
    return hashes
