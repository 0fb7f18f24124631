"""Turning texts into vectors."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from streamhier.encoder.files import TOKENIZER, WEIGHTS, EncoderFiles
from streamhier.encoder.graph import layers_session
from streamhier.encoder.record import BATCH_TOKENS
from streamhier.encoder.vectors import in_8_bits
from streamhier.errors import InputError
from streamhier.sparse import Strings, Vectors
from streamhier.system import trim_heap

BYTES_PER_TOKEN = 24  # no more of a text is tokenised than this for each token that the encoder reads
TABLE_ROWS = 4096  # of the words' embeddings, read at a time
POOL = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(0),
}


class Encoder:
    """Any number of threads may call it. A text's vector is the same to the bit in any batch."""

    def __init__(self, files: EncoderFiles) -> None:
        self.files = files
        try:
            self.load()
        except Exception as error:  # the three libraries raise many kinds on damaged files
            raise InputError(f"cannot load the encoder {files.record.name}: {error}") from None
        trim_heap()

    def load(self) -> None:
        files = self.files
        tokenizer = Tokenizer.from_file(files.folder / TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(files.max_tokens)
        self.tokenizer = tokenizer.compile()
        del tokenizer
        trim_heap()
        self.session = layers_session(files.config, self.tensor)
        n_words = files.config["vocab_size"]
        self.words, self.steps = np.empty((n_words, files.record.n_dimensions), np.int8), np.empty(n_words, np.float32)
        for rows in (slice(start, min(start + TABLE_ROWS, n_words)) for start in range(0, n_words, TABLE_ROWS)):
            self.words[rows], self.steps[rows] = in_8_bits(self.tensor("embeddings.word_embeddings.weight", rows))
        self.positions = self.tensor("embeddings.position_embeddings.weight")[files.first_position :]
        self.positions += self.tensor("embeddings.token_type_embeddings.weight")[0]

    def tensor(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """Read weights. The file is mapped anew each time, so that its pages do not add up."""
        with safe_open(self.files.folder / WEIGHTS, "numpy") as file:
            return np.array(file.get_slice(name)[rows], np.float32)

    def tokens_of(self, texts: Strings, prefix: str) -> list[list[int]]:
        longest, tokens = BYTES_PER_TOKEN * self.files.max_tokens, []
        for start, stop in pairwise(texts.offsets.tolist()):
            text = (prefix + str(texts.data[start : min(stop, start + longest)].data, errors="ignore")).strip()
            tokens.append(self.tokenizer.encode(text.lower() if self.files.is_lower_case else text).ids)
        return tokens

    def encode(self, texts: Strings, are_names: bool = False) -> Vectors:
        """Return each text's direction in 8 bits. Texts with equal numbers of tokens run together."""
        tokens = self.tokens_of(texts, self.files.name_prefix if are_names else self.files.document_prefix)
        pooled, pool = np.zeros((len(texts), self.files.record.n_dimensions), np.float32), POOL[self.files.pooling]
        by_length = defaultdict(list)
        for place, ids in enumerate(tokens):
            by_length[len(ids)].append(place)
        by_length.pop(0, None)
        for length, places in by_length.items():
            n_at_once = max(1, BATCH_TOKENS // length)
            for batch in (places[start : start + n_at_once] for start in range(0, len(places), n_at_once)):
                table = np.array([tokens[place] for place in batch])
                summed = self.words[table] * self.steps[table][..., None] + self.positions[:length]
                pooled[batch] = [pool(outputs) for outputs in self.session.run(None, {"x": summed})[0]]
        return in_8_bits(pooled)[0]
