"""From raw text to term counts. `text` is a store's fact of that name: the tokeniser's settings."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from streamhier.errors import StoreError
from streamhier.formats.batch import tidy_documents
from streamhier.formats.options import TOKENISER
from streamhier.kernels.tokens import GAP, INVISIBLE, LETTER, MARK, SPACELESS, hash_terms
from streamhier.sparse import I32, I64, U8, U64, Documents, Strings, offsets_of

SPACELESS_SCRIPTS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1AAF),  # Tai scripts
    (0x3005, 0x312F),  # kana, Bopomofo
    (0x31A0, 0x31FF),
    (0x3400, 0xA48F),  # Han, Yi
    (0xF900, 0xFAFF),
)
KIND_OF_CATEGORY = {"L": LETTER, "N": LETTER, "M": MARK}


@cache
def character_kinds(n_characters: int) -> U8:
    """The kind of each of the first characters. The last entry stands for all later ones."""
    categories = map(unicodedata.category, map(chr, range(min(n_characters, 0x20000))))
    kinds = np.zeros(n_characters, np.uint8)
    kinds[:0x20000] = [INVISIBLE if name == "Cf" else KIND_OF_CATEGORY.get(name[0], GAP) for name in categories]
    for first, last in SPACELESS_SCRIPTS:
        script = kinds[first : last + 1]
        script[script == LETTER] = SPACELESS
    kinds[0x200B:0x200C] = GAP  # the zero-width space
    kinds[0xFE00:0xFE10] = INVISIBLE  # variation selectors
    kinds[0x20000:0x40000] = SPACELESS  # rarer Han
    kinds[0x40000:] = INVISIBLE  # tags and more selectors
    return kinds


def folded(text: str) -> bytes:
    """UTF-8 in which letter case, and the several ways to write one character, no longer differ."""
    if text.isascii():
        return text.encode().lower()
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").encode(errors="replace")


def find_terms(encoded: list[bytes], text: dict[str, Any], with_spans: bool = False) -> tuple[I64, U64, I32]:
    if text["tokeniser"] != TOKENISER:
        raise StoreError("this model's text was tokenised by a newer streamhier. Upgrade to use it")
    joined = bytearray().join(encoded)
    kinds = character_kinds(0x80 if joined.isascii() else 0x40001)
    bounds = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    offsets, terms = np.zeros(len(bounds), np.int64), np.empty(len(joined), np.uint64)
    spans = np.empty(2 * len(joined) * with_spans, np.int32)
    hash_terms(np.frombuffer(joined, np.uint8), bounds, kinds, text["word_pairs"], offsets, terms, spans)
    return offsets, terms[: offsets[-1]], spans[: 2 * offsets[-1]]


def documents_of_texts(texts: Sequence[str], text: dict[str, Any], ids: Strings | None = None) -> Documents:
    """Each text's terms and their counts."""
    offsets, terms, _ = find_terms(list(map(folded, texts)), text)
    found = tidy_documents(offsets, terms, np.ones(len(terms), np.float32))
    raw = Strings.of_encoded([one.encode(errors="replace") for one in texts])  # JSON can hold half a surrogate pair
    return Documents(found.offsets, found.features.copy(), found.values.copy(), ids, raw)  # copies free the rest


def terms_of(text_: str, text: dict[str, Any]) -> dict[int, str]:
    """The readable term behind each feature id of one text."""
    encoded = folded(text_)
    _, terms, spans = find_terms([encoded], text, with_spans=True)
    spellings = (" ".join(encoded[start:stop].decode().split()) for start, stop in spans.reshape(-1, 2).tolist())
    return dict(zip(terms.tolist(), spellings, strict=True))
