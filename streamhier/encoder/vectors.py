"""A corpus's vectors, which its encoder made of the documents and of the categories' names."""

import numpy as np

from streamhier.encoder.record import TABLE_TOKENS, TOKEN_ID_BYTES, EncoderRecord
from streamhier.errors import StoreError
from streamhier.sparse import F32, Lists, Vectors, offsets_of
from streamhier.store.group import GroupReader

DOCUMENTS, NAMES, NAME_HASHES = "embeddings/documents", "embeddings/names", "embeddings/name_hashes"
TABLE, TABLE_STEPS = "embeddings/table", "embeddings/table_steps"  # each token's vector, if only those are used
WINDOW = 2048  # vectors that are read at a time


def in_8_bits(rows: np.ndarray) -> tuple[Vectors, F32]:
    """Return the rows as int8, and the step of each."""
    vectors, steps = np.empty(rows.shape, np.int8), np.empty(len(rows), np.float32)
    for piece in (slice(start, start + WINDOW) for start in range(0, len(rows), WINDOW)):
        steps[piece] = np.abs(rows[piece]).max(axis=1).clip(1e-20) / np.float32(127)
        vectors[piece] = np.rint(rows[piece] / steps[piece, None])
    return vectors, steps


def spelled_tokens(texts: list[list[int]]) -> Vectors:
    """Return a row of bytes for each text: those of its tokens' ids plus 1, the lowest of all first, and then zeros."""
    ids = np.zeros((len(texts), TABLE_TOKENS), "<u4")
    for row, tokens in zip(ids, texts, strict=True):
        row[: len(tokens)] = np.add(tokens, 1)
    planes = ids.view(np.int8).reshape(-1, TABLE_TOKENS, 4).swapaxes(1, 2)[:, :TOKEN_ID_BYTES]
    return planes.reshape(-1, TOKEN_ID_BYTES * TABLE_TOKENS)


def tokens_in(rows: Vectors) -> Lists:
    """Undo `spelled_tokens`."""
    planes = rows.view(np.uint8).reshape(-1, TOKEN_ID_BYTES, TABLE_TOKENS)
    ids = planes[:, 0].astype(np.int32)
    for plane in range(1, TOKEN_ID_BYTES):
        ids |= planes[:, plane].astype(np.int32) << 8 * plane
    return Lists(offsets_of(np.count_nonzero(ids, axis=1)), ids[ids > 0] - np.int32(1))


def lacks_vectors(corpus: GroupReader) -> bool:
    """Return whether a corpus has an encoder, which has not finished."""
    return bool(corpus.facts.get("embedding")) and DOCUMENTS not in corpus


def check_vectors(corpus: GroupReader) -> None:
    if lacks_vectors(corpus):
        raise StoreError(f"{corpus.location} is not fully encoded. Run its last ingest or update again to finish it")


def read_vectors(corpus: GroupReader, name: str, places: np.ndarray) -> Vectors:
    """Return the vectors at these places of an array, in any order."""
    reader, record = corpus.array(name), EncoderRecord(**corpus.facts["embedding"])
    width = record.n_dimensions if name == TABLE else record.row_bytes
    out, order = np.empty((len(places), width), np.int8), np.argsort(places, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(places[order] // WINDOW)) + 1) if len(places) else ():
        first, last = int(places[rows[0]]), int(places[rows[-1]])
        out[rows] = reader.read(first * width, (last + 1) * width).reshape(-1, width)[places[rows] - first]
    return out


def documents_generation(corpus: GroupReader) -> int:
    """Return the generation that wrote a corpus's documents. Their vectors come in a later one."""
    return corpus.facts.get("documents_generation", corpus.generation) if DOCUMENTS in corpus else corpus.generation
