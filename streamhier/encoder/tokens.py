"""Cutting texts into an encoder's tokens, and reading its weights. None of this runs the encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from streamhier.encoder.files import WORD_TABLE, EncoderFiles
from streamhier.encoder.hub import TOKENIZER, WEIGHTS
from streamhier.encoder.record import TABLE_TOKENS
from streamhier.encoder.vectors import in_8_bits, spelled_tokens
from streamhier.errors import InputError
from streamhier.sparse import F32, Strings, Vectors
from streamhier.system import trim_heap

BYTES_PER_TOKEN, TABLE_BYTES_PER_TOKEN = 24, 7  # no more of a text is tokenised than this for each token that is read
TABLE_ROWS = 4096  # of the tokens' vectors, read at a time


@contextmanager
def loading(files: EncoderFiles) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the three libraries raise many kinds on damaged files
        raise InputError(f"cannot load the encoder {files.record.name}: {error}") from None
    trim_heap()


def tensor(files: EncoderFiles, name: str, rows: slice = slice(None)) -> np.ndarray:
    """Read weights. The file is mapped anew each time, so that its pages do not add up."""
    with safe_open(files.folder / WEIGHTS, "numpy") as file:
        return np.array(file.get_slice(files.tensor_names[name])[rows], np.float32)


def table_pieces(files: EncoderFiles) -> Iterator[tuple[Vectors, F32]]:
    """Yield the tokens' vectors in 8 bits with their steps, as wide as the record says."""
    n_tokens = files.config["vocab_size"]
    for start in range(0, n_tokens, TABLE_ROWS):
        rows = tensor(files, WORD_TABLE, slice(start, min(start + TABLE_ROWS, n_tokens)))
        yield in_8_bits(rows[:, : files.record.n_dimensions])


def longest_text(files: EncoderFiles) -> int:
    """Return how many bytes at the start of a text are read."""
    return TABLE_BYTES_PER_TOKEN * TABLE_TOKENS if files.record.is_table else BYTES_PER_TOKEN * files.max_tokens


class TokenReader:
    """Any number of threads may call it."""

    def __init__(self, files: EncoderFiles) -> None:
        self.files = files
        with loading(files):
            tokenizer = Tokenizer.from_file(files.folder / TOKENIZER)
            tokenizer.padding = None
            tokenizer.truncation = Truncation(TABLE_TOKENS if files.record.is_table else files.max_tokens)
            self.tokenizer = tokenizer.compile()
            del tokenizer

    def tokens_of(self, texts: Strings, prefix: str = "") -> list[list[int]]:
        """Only the full encoder gets its marks of a text's start and end."""
        files, longest, tokens = self.files, longest_text(self.files), []
        for start, stop in pairwise(texts.offsets.tolist()):
            text = (prefix + str(texts.data[start : min(stop, start + longest)].data, errors="ignore")).strip()
            text = text.lower() if files.is_lower_case else text
            tokens.append(self.tokenizer.encode(text, add_special_tokens=not files.record.is_table).ids)
        return tokens

    def encode(self, texts: Strings, are_names: bool = False) -> Vectors:
        """Return what a corpus keeps of each text, if it uses the table."""
        return spelled_tokens(self.tokens_of(texts))
