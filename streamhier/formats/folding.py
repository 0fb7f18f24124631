"""Texts in the form in which their words are compared: one letter case, and one spelling for one word."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from streamhier.formats.cells import unescaped
from streamhier.kernels.formats.folding import AS_IT_IS, fold_texts
from streamhier.kernels.formats.tokens import GAP, INVISIBLE, LETTER, MARK, SPACELESS, hash_words
from streamhier.sparse import I64, U8, U32, U64, Strings, offsets_of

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
N_TABLED = 0x3100  # characters, up to the kana
MANY_BYTES = 1 << 17  # of texts, from which making the table of folded characters pays
RESPELLED_BYTES = re.compile(rb"&[#a-z][a-z\d]{1,31};|\xc4\xb1|[\xd8-\xdb]")  # an entity, a dotless i, or Arabic


@cache
def character_kinds(n_characters: int) -> U8:
    """The kind of each of the first characters. The last entry stands for all later ones."""
    categories = map(unicodedata.category, map(chr, range(min(n_characters, 0x20000))))
    kinds = np.zeros(n_characters, np.uint8)
    kind_of = cache(lambda name: INVISIBLE if name == "Cf" else KIND_OF_CATEGORY.get(name[0], GAP))
    kinds[:0x20000] = np.frombuffer(bytes(map(kind_of, categories)), np.uint8)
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


@cache
def spellings() -> dict[int, str]:
    """Return what becomes of the letters that one word is written with or without, by Unicode's data."""
    table = {ord("ı"): "i", ord("ـ"): "", ord("ى"): "ي", ord("ی"): "ي", ord("ک"): "ك", ord("ٱ"): "ا"}
    table[ord("ة")] = "ه"
    for character in map(chr, range(0x600, 0x700)):
        if unicodedata.category(character) == "Mn":  # vowel marks
            table[ord(character)] = ""
        elif character.isdecimal():
            table[ord(character)] = str(int(character))
        elif (base := unicodedata.normalize("NFD", character)[0]) != character:  # a hamza or a madda
            table[ord(character)] = "ه" if base == "ە" else base
    return table


def respelled(text: bytes) -> bytes:
    """Return folded text with HTML's entities as characters, and with one spelling in Turkish, Arabic and Persian."""
    if not RESPELLED_BYTES.search(text):
        return text
    return folded(unescaped(text.decode())).decode().translate(spellings()).encode()


@cache
def folding_table() -> U32:
    table = np.zeros(N_TABLED, np.uint32)
    for number in range(0x80, N_TABLED):
        character = chr(number)
        first, own = unicodedata.normalize("NFKD", character)[0], character.encode()
        may_join = unicodedata.category(first)[0] == "M" or 0x1100 <= ord(first) < 0x1200  # Hangul's letters
        if not may_join and len(result := folded(character)) <= len(own):
            table[number] = AS_IT_IS if result == own else int.from_bytes(result, "little")
    return table


class FoldedTexts(NamedTuple):
    """Folded texts side by side, as the kernels take them."""

    data: U8
    bounds: I64
    kinds: U8  # of the characters

    @classmethod
    def of(cls, encoded: list[bytes]) -> "FoldedTexts":
        return cls.of_strings(Strings.of_encoded(encoded))

    @classmethod
    def of_strings(cls, texts: Strings) -> "FoldedTexts":
        return cls(texts.data, texts.offsets, character_kinds(0x80 if texts.data.max(initial=0) < 0x80 else 0x40001))

    def word_hashes(self) -> U64:
        return hash_words(*self)

    def with_texts(self, changed: dict[int, bytes]) -> "FoldedTexts":
        """Return the texts with others in some places, which ascend."""
        if not changed:
            return self
        lengths, pieces, done = np.diff(self.bounds), list[bytes | memoryview](), 0
        for place, text in changed.items():
            pieces += [self.data[done : self.bounds[place]].data, text]
            lengths[place], done = len(text), self.bounds[place + 1]
        data = bytearray().join([*pieces, self.data[done:].data])
        return FoldedTexts.of_strings(Strings(offsets_of(lengths), np.frombuffer(data, np.uint8)))

    def respelled(self) -> "FoldedTexts":
        data = self.data
        starts = np.flatnonzero((data == ord("&")) | ((data >= 0xD8) & (data <= 0xDB)))
        if len(self.kinds) > 0x80:
            starts = np.append(starts, np.flatnonzero((data[:-1] == 0xC4) & (data[1:] == 0xB1)))
        places = np.unique(np.searchsorted(self.bounds, starts, "right") - 1).tolist() if len(starts) else []
        texts = ((place, data[self.bounds[place] : self.bounds[place + 1]].tobytes()) for place in places)
        return self.with_texts({place: new for place, text in texts if (new := respelled(text)) is not text})


def folded_texts(texts: Strings | Iterable[str]) -> FoldedTexts:
    if not isinstance(texts, Strings) or texts.offsets[-1] - texts.offsets[0] < MANY_BYTES:
        return FoldedTexts.of(list(map(folded, texts)))
    bounds, is_left = np.zeros(len(texts) + 1, np.int64), np.zeros(len(texts), bool)
    out = np.empty(texts.offsets[-1] - texts.offsets[0], np.uint8)
    fold_texts(texts.offsets, texts.data, folding_table(), bounds, out, is_left)
    found = FoldedTexts.of_strings(Strings(bounds, out[: bounds[-1]]))
    return found.with_texts({place: folded(texts[place]) for place in np.flatnonzero(is_left).tolist()})
