"""What a corpus and a model keep about their encoder, and the memory that it needs. This imports no runtime."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamhier.memory import MB
from streamhier.sparse import U8
from streamhier.store.corpus_facts import CorpusFacts

BATCH_TOKENS = 512  # that one thread encodes at a time, unless one text has more
TABLE_TOKENS, TOKEN_ID_BYTES = 192, 3  # that are looked up for one text
LONG_TEXT, MANY_LONG, MANY_SHORT = 300, 1000, 500_000  # bytes on average; documents from which `auto` takes the table
LIBRARY_BYTES = 110 * MB
TOKENIZER_GROWTH = 40  # its tables, over its file
WEIGHT_BYTES = 5  # of a layer's 8-bit weight: the graph's copies while it is loaded, and the packed one
ONNX_GROWTH = 4  # its bytes, the parsed graph and the packed weights, over the file
TOKENS_BYTES = 10 * MB  # a piece of texts on their way to tokens, or to rows of those
TOKEN_BYTES = 200  # of a token on its way through a layer, for each dimension


@dataclass(frozen=True)
class EncoderRecord:
    name: str  # on the hub, or the absolute path of a folder
    revision: str | None  # the hub's commit
    digest: str  # SHA-256 of the weights, the tokenizer and the settings
    n_dimensions: int
    resident_bytes: int
    thread_bytes: int  # for each thread that encodes
    is_table: bool = False  # whether texts are only cut into tokens, whose vectors are looked up
    prefixes: list[str] | None = None  # of documents and of names. Format 2 has none, and goes by the encoder's name

    @property
    def row_bytes(self) -> int:
        """What a corpus keeps of one text: its vector or, for a table, its tokens."""
        return TOKEN_ID_BYTES * TABLE_TOKENS if self.is_table else self.n_dimensions

    def to_array(self) -> U8:
        return np.frombuffer(bytearray(json.dumps(vars(self)).encode()), np.uint8)

    @classmethod
    def from_array(cls, array: U8) -> "EncoderRecord":
        return cls(**json.loads(array.tobytes()))


class EncoderChoice(NamedTuple):
    """The forms in which an encoder may be used. One at least is given."""

    full: EncoderRecord | None
    table: EncoderRecord | None

    def for_texts(self, n_labelled: int, n_documents: int, text_bytes: int) -> EncoderRecord:
        """Return the table where the full encoder would take long, if it has documents to learn from."""
        is_much = n_labelled >= MANY_LONG and (text_bytes >= LONG_TEXT * n_documents or n_documents >= MANY_SHORT)
        chosen = (self.table if is_much else None) or self.full or self.table
        assert chosen
        return chosen

    def includes(self, stored: dict[str, Any]) -> bool:
        record = EncoderRecord(**stored)
        return any(one and (one.digest, one.is_table) == (record.digest, record.is_table) for one in self)


def encoder_record(corpus: CorpusFacts) -> EncoderRecord:
    assert corpus.embedding is not None
    return EncoderRecord(**corpus.embedding)
