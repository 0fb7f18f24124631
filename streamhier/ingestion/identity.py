"""What identifies a document: the user's id, or else its content and labels."""

from typing import NamedTuple

import numpy as np

from streamhier.formats.batch import Piece
from streamhier.kernels.identity import NO_ID, hash_rows, hash_strings, hash_with_labels
from streamhier.sparse import I64, U64, Documents, Lists, Strings


class HashedBatch(NamedTuple):
    """A batch of labelled documents, with the hashes that do not depend on the taxonomy."""

    documents: Documents
    label_offsets: I64
    labels: list[str]
    ids: Strings  # empty where a document has none
    id_hashes: U64  # NO_ID there
    content_hashes: U64


def no_strings(n_documents: int) -> Strings:
    """Return an empty string for each document."""
    return Strings(np.zeros(n_documents + 1, np.int64), np.empty(0, np.uint8))


def hashes_of(strings: Strings) -> U64:
    return hash_strings(strings.offsets, strings.data)


def parse_and_hash(piece: Piece) -> HashedBatch:
    batch = piece.parse()
    documents = batch.documents
    ids = documents.ids or no_strings(len(documents))
    if documents.texts is None:
        content_hashes = hash_rows(documents.offsets, documents.features, documents.values.view(np.uint32))
    else:
        content_hashes = hashes_of(documents.texts)
    return HashedBatch(documents, batch.label_offsets, batch.labels, ids, hashes_of(ids), content_hashes)


def keys_of(id_hashes: U64, content_hashes: U64, labels: Lists, category_hashes: U64) -> U64:
    """Return the documents' keys. `category_hashes` are those of the taxonomy's ids."""
    return np.where(id_hashes == NO_ID, hash_with_labels(content_hashes, labels, category_hashes), id_hashes)
