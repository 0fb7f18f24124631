"""Turning texts into vectors, by all of an encoder's layers."""

from collections import defaultdict
from functools import partial

import numpy as np

from streamhier.encoder.files import EncoderFiles
from streamhier.encoder.graph import layers_session, session_of
from streamhier.encoder.hub import ONNX
from streamhier.encoder.record import BATCH_TOKENS
from streamhier.encoder.tokens import TokenReader, loading, table_pieces, tensor
from streamhier.encoder.vectors import in_8_bits
from streamhier.errors import InputError
from streamhier.sparse import F32Matrix, Strings, Vectors

POOL = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(0),
}
PROBES = "a red chair", "the price of oil", "how do I reset my password", "plant cells", "a history of Rome", "jazz"
LEAST_COSINE = 0.995  # between what sets a probe's vector apart from the others, and the same in 8 bits


class BuiltLayers:
    """A BERT's layers in 8 bits."""

    batch_tokens = BATCH_TOKENS

    def __init__(self, files: EncoderFiles) -> None:
        self.session, shape = layers_session(files.config, partial(tensor, files)), files.config["vocab_size"]
        self.words, self.steps, start = np.empty((shape, files.record.n_dimensions), "i1"), np.empty(shape, "f4"), 0
        for words, steps in table_pieces(files):
            self.words[start : start + len(steps)], self.steps[start : start + len(steps)] = words, steps
            start += len(steps)
        self.positions = tensor(files, "embeddings.position_embeddings.weight")[files.first_position :]
        self.positions += tensor(files, "embeddings.token_type_embeddings.weight")[0]

    def outputs(self, tokens: np.ndarray) -> np.ndarray:
        summed = self.words[tokens] * self.steps[tokens][..., None] + self.positions[: tokens.shape[1]]
        return self.session.run(None, {"x": summed})[0]


class ShippedLayers:
    """The ONNX file of the encoder's makers. It takes one text at a time, so that no batch changes a rounding."""

    batch_tokens = 1

    def __init__(self, files: EncoderFiles) -> None:
        self.session = session_of((files.folder / ONNX).read_bytes())

    def outputs(self, tokens: np.ndarray) -> np.ndarray:
        tokens = tokens.astype(np.int64)
        known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        return self.session.run(None, {one.name: known[one.name] for one in self.session.get_inputs()})[0]


class Encoder(TokenReader):
    """Any number of threads may call it. A text's vector is the same to the bit in any batch."""

    def __init__(self, files: EncoderFiles) -> None:
        super().__init__(files)
        with loading(files):
            self.layers = BuiltLayers(files) if files.tensor_names else ShippedLayers(files)

    def pooled(self, texts: Strings, are_names: bool) -> F32Matrix:
        """Texts with equal numbers of tokens run together."""
        assert self.files.record.prefixes
        tokens, by_length = self.tokens_of(texts, self.files.record.prefixes[are_names]), defaultdict(list)
        pooled, pool = np.zeros((len(texts), self.files.record.n_dimensions), np.float32), POOL[self.files.pooling]
        for place, ids in enumerate(tokens):
            by_length[len(ids)].append(place)
        by_length.pop(0, None)
        for length, places in by_length.items():
            n_at_once = max(1, self.layers.batch_tokens // length)
            for batch in (places[start : start + n_at_once] for start in range(0, len(places), n_at_once)):
                pooled[batch] = list(map(pool, self.layers.outputs(np.array([tokens[place] for place in batch]))))
        return pooled

    def encode(self, texts: Strings, are_names: bool = False) -> Vectors:
        """Return each text's direction in 8 bits."""
        return in_8_bits(self.pooled(texts, are_names))[0]

    def check(self) -> None:
        """Refuse an encoder that does not run, or in whose vectors a few components leave no bits for the others."""
        with loading(self.files):
            exact = self.pooled(Strings.of(PROBES), False)
        vectors, steps = in_8_bits(exact)
        first, second = (one - one.mean(axis=0) for one in (exact, vectors * steps[:, None]))
        if not (first * second).sum() >= LEAST_COSINE * np.sqrt(np.square(first).sum() * np.square(second).sum()):
            raise InputError(
                f"the encoder {self.files.record.name} has a few components that dwarf the others, so 8 bits would "
                "lose what sets texts apart. Choose one made to compare sentences, or --embedding-mode table"
            )
