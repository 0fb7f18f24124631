"""The blocks of rows that layers pass to one another. Offsets are int64, ids int32 and values float32."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

# Contiguous, writable arrays. Kernels are compiled for exactly the types that they are annotated with.
Bools = Annotated[NDArray[np.bool_], "boolean[::1]"]
U8 = Annotated[NDArray[np.uint8], "uint8[::1]"]
U16 = Annotated[NDArray[np.uint16], "uint16[::1]"]
U32 = Annotated[NDArray[np.uint32], "uint32[::1]"]
U64 = Annotated[NDArray[np.uint64], "uint64[::1]"]
I16 = Annotated[NDArray[np.int16], "int16[::1]"]
I32 = Annotated[NDArray[np.int32], "int32[::1]"]
I64 = Annotated[NDArray[np.int64], "int64[::1]"]
F32 = Annotated[NDArray[np.float32], "float32[::1]"]
F64 = Annotated[NDArray[np.float64], "float64[::1]"]
I32Matrix = Annotated[NDArray[np.int32], "int32[:, ::1]"]
F32Matrix = Annotated[NDArray[np.float32], "float32[:, ::1]"]
F64Matrix = Annotated[NDArray[np.float64], "float64[:, ::1]"]
Vectors = Annotated[NDArray[np.int8], "int8[:, ::1]"]  # a direction in each row, on a scale of its own

Spanned = TypeVar("Spanned", bound=tuple)  # offsets, and the arrays that they cut into lists: Rows, Lists or Ranking

OFFSET_BYTES, ID_BYTES = 8, 4
NONZERO_BYTES = 8  # a feature and its value
LARGEST_VALUE = float(np.finfo(np.float32).max)
LANES = 16  # sibling edges solved together: their weights for one feature fill a cache line


class Rows(NamedTuple):
    """Sparse rows. Row i is `features[offsets[i]:offsets[i + 1]]` with the same span of `values`."""

    offsets: I64
    features: I32
    values: F32


NO_ROWS = Rows(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


class Lists(NamedTuple):
    """Lists of ids. List i is `items[offsets[i]:offsets[i + 1]]`."""

    offsets: I64
    items: I32


class Ranking(NamedTuple):
    """The labels of a batch of documents, best first, as indices into the taxonomy."""

    offsets: I64
    categories: I32
    scores: F32


@dataclass(frozen=True)
class Strings:
    """A table of strings. String i is the UTF-8 text `data[offsets[i]:offsets[i + 1]]`."""

    offsets: I64
    data: U8

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        return cls.of_encoded([string.encode() for string in strings])

    @classmethod
    def of_encoded(cls, encoded: list[bytes]) -> "Strings":
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(offsets_of(sizes), np.frombuffer(bytearray().join(encoded), np.uint8))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        first = self.offsets[0]
        data = self.data[first : self.offsets[-1]].tobytes()
        return (data[start:stop].decode() for start, stop in pairwise(self.offsets - first))

    @classmethod
    def blank(cls, n_strings: int) -> "Strings":
        return cls(np.zeros(n_strings + 1, np.int64), np.empty(0, np.uint8))

    @classmethod
    def joined(cls, parts: Iterable["Strings"]) -> "Strings":
        return cls(*joined([(part.offsets, part.data) for part in (cls.blank(0), *parts)]))

    def sliced(self, start: int, stop: int) -> "Strings":
        return Strings(*sliced((self.offsets, self.data), start, stop))

    def taken(self, chosen: NDArray[np.integer]) -> "Strings":
        """Unlike `taken` for lists, this holds no index for each byte."""
        starts, stops = self.offsets[chosen], self.offsets[chosen + 1]
        if len(chosen) > 1 and chosen[-1] - chosen[0] == len(chosen) - 1 and (np.diff(chosen) == 1).all():
            return self.sliced(int(chosen[0]), int(chosen[-1]) + 1)
        data = self.data.data
        pieces = (data[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True))
        return Strings(offsets_of(stops - starts), np.frombuffer(bytearray().join(pieces), np.uint8))


@dataclass(frozen=True)
class Documents:
    """A batch of documents as a reader gives them: the user's own 64-bit feature ids, and raw values.

    Within a document the ids ascend and are distinct, and no value is zero.
    """

    offsets: I64
    features: U64
    values: F32
    ids: Strings | None = None  # None when the input has no ids
    texts: Strings | None = None  # the raw texts; None when the input is numeric

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def sliced(self, start: int, stop: int) -> "Documents":
        ids, texts = (None if table is None else table.sliced(start, stop) for table in (self.ids, self.texts))
        return Documents(*sliced((self.offsets, self.features, self.values), start, stop), ids, texts)


def like(spans: Spanned, offsets: I64, items: Iterable[NDArray]) -> Spanned:
    return cast(Spanned, getattr(spans, "_make", tuple)((offsets, *items)))


def sliced(spans: Spanned, start: int, stop: int) -> Spanned:
    """Return a range of the lists, whose items are views."""
    offsets = spans[0][start : stop + 1]
    return like(spans, offsets - offsets[0], (items[offsets[0] : offsets[-1]] for items in spans[1:]))


def taken(spans: Spanned, chosen: NDArray[np.integer]) -> Spanned:
    """Return the lists with these numbers."""
    offsets, places = chosen_spans(spans[0], chosen)
    return like(spans, offsets, (items[places] for items in spans[1:]))


def marked(spans: Spanned, is_chosen: Bools) -> Spanned:
    """Return the lists that are marked."""
    if is_chosen.all():
        return spans
    lengths, used = np.diff(spans[0]), slice(spans[0][0], spans[0][-1])
    is_item = np.repeat(is_chosen, lengths)
    return like(spans, offsets_of(lengths[is_chosen]), (items[used][is_item] for items in spans[1:]))


def joined(parts: Sequence[Spanned]) -> Spanned:
    """Return the lists of one part or more, in turn. Each part's offsets must span all its items."""
    if len(parts) == 1:
        return parts[0]
    offsets, *items = zip(*parts, strict=True)
    return like(parts[0], offsets_of(np.concatenate(list(map(np.diff, offsets)))), map(np.concatenate, items))


def offsets_of(sizes: NDArray[np.integer] | Bools) -> I64:
    """The offsets of consecutive spans with these sizes, from 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def owners_of(offsets: I64) -> I32:
    """For each item, the number of the span that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def places_in(offsets: I64) -> I64:
    """Return each item's place in its list, from 0."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def is_among(labels: Lists, others: Lists) -> Bools:
    """Return for each item whether the list of the same number in `others` has it."""
    pairs = np.sort(owners_of(others.offsets).astype(np.int64) << 32 | others.items)
    return is_in_sorted(owners_of(labels.offsets).astype(np.int64) << 32 | labels.items, pairs)


def only_items(spans: Spanned, is_kept: Bools) -> Spanned:
    """Return the lists with only the marked items."""
    offsets = spans[0] - np.searchsorted(np.flatnonzero(~is_kept), spans[0])
    return like(spans, offsets, (items[is_kept] for items in spans[1:]))


def chosen_spans(offsets: I64, chosen: NDArray[np.integer]) -> tuple[I64, I64]:
    """The offsets of the chosen spans once they lie side by side, and where each of their items is now."""
    starts = offsets[chosen]
    sizes = offsets[chosen + 1] - starts
    packed = offsets_of(sizes)
    return packed, np.repeat(starts - packed[:-1], sizes) + np.arange(packed[-1])


def group_by(keys: NDArray[np.integer], items: NDArray[np.integer], n_keys: int) -> Lists:
    """For each key, its items in their given order."""
    order = np.argsort(keys, kind="stable")
    return Lists(offsets_of(np.bincount(keys, minlength=n_keys)), items[order].astype(np.int32, copy=False))


def spans_within(offsets: I64, capacity: int) -> Iterator[tuple[int, int]]:
    """Cut rows into consecutive ranges of at most `capacity` items. A longer row gets a range to itself."""
    start = 0
    while start < len(offsets) - 1:
        stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + capacity, "right")) - 1)
        yield start, stop
        start = stop


def lane_matrix(n_rows: int) -> F32Matrix:
    """Zeros of shape (n_rows, LANES), each row on a cache line of its own."""
    flat = np.zeros((n_rows + 1) * LANES, np.float32)
    skip = -flat.ctypes.data % 64 // 4
    return flat[skip : skip + n_rows * LANES].reshape(n_rows, LANES)


def distinct(values: np.ndarray) -> np.ndarray:
    """Sort in place, and return each value once. On large integers np.unique takes many times as long."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def is_in_sorted(values: np.ndarray, ordered: np.ndarray) -> Bools:
    """Return for each value whether the ascending array has it."""
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values
