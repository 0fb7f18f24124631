"""The categories met so far, in a taxonomy and among labels."""

import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable
from sys import getsizeof

import numpy as np

from streamhier.formats.source import quoted
from streamhier.hierarchy.cycles import closing_edges
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import I32, Strings

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
DEEPEST_PATH = 200  # steps. Each has the path so far as its id, so the size grows with the square
ENTRY_BYTES, EDGE_BYTES = 160, 64  # at the peak, which is when the taxonomy is put together


class Categories(dict[str, int]):
    """Numbers ids in the order met: looking up a new id adds it. `hold` is told as the memory in use grows.

    A path that cannot be placed raises ValueError, for the reader to name its file and line.
    """

    def __init__(self, path_separator: str = ">", hold: Callable[[int], None] = lambda n_bytes: None) -> None:
        self.separator, self.hold = path_separator.strip(), hold
        self.names: dict[str, str] = {}
        self.edges = array("q")  # parent << 32 | child
        self.paths: dict[str, str] = {}  # evenly spaced → as first spelled
        self.ids_of_paths: dict[str, str] = {}
        self.spellings: dict[str, str] = {}  # the same, for the few other ids that are not in that form
        self.n_given = 0  # the first categories, which a hierarchy gave
        self.n_bytes = self.n_bytes_held = 0

    @classmethod
    def of(cls, taxonomy: Taxonomy, path_separator: str) -> "Categories":
        """The categories of a finished taxonomy, to look labels up in."""
        categories = cls(path_separator)
        categories.update((id_, number) for number, id_ in enumerate(taxonomy.ids))
        categories.names = dict(zip(categories, taxonomy.names or (), strict=False))
        categories.edges.frombytes((taxonomy.parents.astype(np.int64) << 32 | taxonomy.children).tobytes())
        categories.n_given = len(categories)
        return categories

    def __missing__(self, id_: str) -> int:
        self.grow(ENTRY_BYTES + 2 * getsizeof(id_))
        return self.setdefault(id_, len(self))

    def grow(self, n_bytes: int) -> None:
        self.n_bytes += n_bytes
        if self.n_bytes > self.n_bytes_held:
            self.n_bytes_held = self.n_bytes + (1 << 20)
            self.hold(self.n_bytes_held)

    def link(self, parent: str, child: str) -> None:
        self.grow(EDGE_BYTES)
        self.edges.append(self[parent] << 32 | self[child])

    def name(self, id_: str, name: str) -> None:
        self.grow(ENTRY_BYTES // 2 + 2 * getsizeof(name))
        self.names[id_] = name

    def alias(self, id_: str, path: str) -> None:
        """Note the id that a file gives to a path."""
        self.grow(ENTRY_BYTES)
        if self.ids_of_paths.setdefault(path, id_) != id_:
            raise ValueError(f"the path {quoted(path)} has the id {quoted(self.ids_of_paths[path])} already")

    def adopt_aliases(self) -> None:
        """Call the paths that have ids by those. The paths then serve as names, and as other spellings."""
        paths, edges, names = list(self), self.edges, self.names
        ids = [self.ids_of_paths.get(path, path) for path in paths]
        self.clear()
        self.edges, self.names = array("q"), {}
        for path, id_ in zip(paths, ids, strict=True):
            self[id_]
            self.names[id_] = names.get(id_) or names.get(path, path)
        for edge in edges:
            self.link(ids[edge >> 32], ids[edge & 0xFFFFFFFF])
        self.paths = {key: self.ids_of_paths.get(path, path) for key, path in self.paths.items()}

    def evenly_spaced(self, label: str) -> str:
        steps = unicodedata.normalize("NFC", label).split(self.separator)
        return self.separator.join(" ".join(step.split()) for step in steps)

    def first_spelling(self, id_: str) -> str:
        """Ids that differ only in spacing, or in how accents are encoded, are one id."""
        usual = " ".join(unicodedata.normalize("NFC", id_).split())
        if usual in self or usual == id_:
            return self.spellings.get(usual, usual)
        return self.spellings.setdefault(usual, id_)

    def add_path(self, path: str) -> str:
        """Add a path's steps, each under the one before and with the path so far as its id. Returns the last id."""
        steps = path.split(self.separator)
        if len(steps) > DEEPEST_PATH:
            raise ValueError(f"the path has more than {DEEPEST_PATH} steps. Give so deep a taxonomy as pairs")
        while len(steps) > 1 and not steps[-1].strip():
            steps.pop()
        parent = ""
        for depth, step in enumerate(steps, 1):
            if not step.strip() and depth < len(steps):
                continue
            spelled = self.separator.join(steps[:depth]).strip() or path
            key = self.evenly_spaced(spelled)
            if key not in self.paths:
                self.grow(ENTRY_BYTES // 2 + getsizeof(key))
                self.paths[key] = spelled
                if spelled not in self:
                    self[spelled]
                    if parent:
                        self.link(parent, spelled)
                        self.name(spelled, self.names.get(spelled) or step.strip())
            parent = self.paths[key]
        return parent

    def numbers_of(self, ids: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, ids), np.int64)

    def taxonomy(self, may_be_numeric: bool) -> tuple[Taxonomy, I32]:
        """The finished taxonomy, and each category's number in it."""
        numeric_ids = may_be_numeric and all(map(INTEGER.fullmatch, self))
        ids = sorted(self, key=int) if numeric_ids else sorted(self)
        final = np.empty(len(ids), np.int32)
        final[self.numbers_of(ids)] = np.arange(len(ids))
        edges = np.frombuffer(self.edges, np.int64)
        edges = distinct(final[edges >> 32].astype(np.int64) << 32 | final[edges & 0xFFFFFFFF])
        parents, children = (edges >> 32).astype(np.int32), edges.astype(np.int32)
        names = Strings.of(self.names.get(id_, "") for id_ in ids) if self.names else None
        closes_cycle = closing_edges(parents, children, len(ids))
        return Taxonomy(Strings.of(ids), numeric_ids, names, parents, children, closes_cycle), final


def loosely(label: str) -> str:
    """What stays of a label when it is typed again, or passes through a spreadsheet."""
    loose = unicodedata.normalize("NFKC", label).casefold().strip('" ').removesuffix(".") or label
    return (loose.removesuffix(".0").lstrip("0") or "0") if loose.removesuffix(".0").isdigit() else loose


def distinct(values: np.ndarray) -> np.ndarray:
    """Sort in place, and return each value once. On large integers np.unique takes many times as long."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values
