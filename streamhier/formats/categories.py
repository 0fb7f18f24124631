"""The categories met so far, in a taxonomy and among labels."""

import re
import threading
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, count, islice, repeat
from operator import getitem
from sys import getsizeof, intern

import numpy as np

from streamhier.formats.cells import with_usual_marks
from streamhier.formats.source import quoted
from streamhier.hierarchy.cycles import closing_edges
from streamhier.hierarchy.names import PREFERRED, Names, check_language, closeness, language_tag
from streamhier.hierarchy.successors import final_successors, lists_by_category
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import I32, Bools, Strings, distinct

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
DEEPEST_PATH = 200  # steps. Each has the path so far as its id, so the size grows with the square
LONGEST_DEFINITION = 400  # characters that are kept
ENTRY_BYTES, EDGE_BYTES = 160, 64  # at the peak, which is when the taxonomy is put together
NAME_BYTES = 130  # the same for an entry of `other_names`, without its text

Name = tuple[int, str, str]  # kind, language tag, text


class Categories(dict[str, int]):
    """Numbers ids in the order met: looking up a new id adds it. `hold` is told as the memory in use grows.

    A path that cannot be placed raises ValueError, for the reader to name its file and line.
    """

    def __init__(self, path_separator: str = ">", hold: Callable[[int], None] = lambda n_bytes: None) -> None:
        self.separator, self.hold = path_separator.strip(), hold
        self.names: dict[str, str] = {}  # the ones to show. A category that is not here shows one of its other names
        self.other_names: dict[str, list[Name]] = {}
        self.notations: dict[str, str] = {}
        self.definitions: dict[str, list[str]] = {}
        self.successors: dict[str, list[str]] = {}  # of each deprecated category
        self.language = ""  # of the names to show
        self.edges = array("q")  # parent << 32 | child
        self.paths: dict[str, str] = {}  # evenly spaced → as first spelled
        self.ids_of_paths: dict[str, str] = {}
        self.spellings: dict[str, str] = {}  # the same, for the few other ids that are not in that form
        self.n_given = 0  # the first categories, which a hierarchy gave
        self.n_bytes = self.n_bytes_held = 0
        self.adding = threading.Lock()  # the threads that read and that write both add ids

    @classmethod
    def of(
        cls, taxonomy: Taxonomy, path_separator: str, hold: Callable[[int], None] = lambda n_bytes: None
    ) -> "Categories":
        """All that a finished taxonomy holds, under the same numbers."""
        categories = cls(path_separator, hold)
        ids = list(taxonomy.ids)
        categories.grow(sum(ENTRY_BYTES + 2 * getsizeof(id_) for id_ in ids) + EDGE_BYTES * len(taxonomy.parents))
        categories.update((id_, number) for number, id_ in enumerate(ids))
        categories.edges.frombytes((taxonomy.parents.astype(np.int64) << 32 | taxonomy.children).tobytes())
        for id_, name in zip(ids, taxonomy.names or (), strict=False):
            if name:
                categories.name(id_, name)
        for id_, notation in zip(ids, taxonomy.notations or (), strict=False):
            categories.add_notation(id_, notation)
        for id_, definition in zip(ids, taxonomy.definitions or (), strict=False):
            categories.define(id_, definition)
        if names := taxonomy.listed_names:
            tags = list(names.tags)
            for category, text, kind, tag in zip(
                names.categories, names.texts, names.kinds, names.languages, strict=True
            ):
                categories.add_name(ids[category], text, int(kind), tags[tag])
        for old, successors in taxonomy.successors_by_id(as_stated=True).items():
            categories.deprecate(old, *successors)
        categories.n_given, categories.language = len(ids), taxonomy.language
        return categories

    def __missing__(self, id_: str) -> int:
        self.grow(ENTRY_BYTES + 2 * getsizeof(id_))
        with self.adding:
            return self.setdefault(id_, len(self))

    def grow(self, n_bytes: int) -> None:
        self.n_bytes += n_bytes
        if self.n_bytes > self.n_bytes_held:
            self.n_bytes_held = self.n_bytes + (1 << 20)
            self.hold(self.n_bytes_held)

    def link(self, parent: str, child: str) -> None:
        self.grow(EDGE_BYTES)
        self.edges.append(self[parent] << 32 | self[child])

    def reverse_edges(self) -> None:
        edges = np.array(self.edges)
        self.edges = array("q", ((edges & 0xFFFFFFFF) << 32 | edges >> 32).tobytes())

    def keep_only(self, is_kept: Bools) -> None:
        """Forget the other categories, which must have no edges."""
        ids, numbers, edges = list(compress(self, is_kept)), np.cumsum(is_kept) - 1, np.array(self.edges)
        self.clear()
        self.update(zip(ids, count()))
        self.edges = array("q", (numbers[edges >> 32] << 32 | numbers[edges & 0xFFFFFFFF]).tobytes())

    def name(self, id_: str, name: str) -> None:
        self.grow(ENTRY_BYTES // 2 + 2 * getsizeof(name))
        self.names[id_] = name

    def add_name(self, id_: str, text: str, kind: int = PREFERRED, language: str = "") -> None:
        """Note one more name. Like a notation or a successor, it counts only if the id turns out to be a category."""
        if text:
            self.grow(NAME_BYTES + 2 * getsizeof(text) + ENTRY_BYTES * (id_ not in self.other_names))
            self.other_names.setdefault(id_, []).append((kind, intern(language_tag(language)), text))

    def add_notation(self, id_: str, notation: str) -> None:
        if notation:
            self.grow(ENTRY_BYTES // 2 + 2 * getsizeof(notation))
            self.notations[id_] = notation

    def define(self, id_: str, text: str) -> None:
        """Note a definition or a scope note."""
        if text := text.strip()[:LONGEST_DEFINITION]:
            self.grow(ENTRY_BYTES + 2 * getsizeof(text))
            self.definitions.setdefault(id_, []).append(text)

    def definition_of(self, id_: str) -> str:
        return "\n".join(sorted({*self.definitions.get(id_, ())}))[:LONGEST_DEFINITION].strip()

    def deprecate(self, id_: str, *successors: str) -> None:
        self.grow(ENTRY_BYTES * (1 + len(successors)))
        self.successors.setdefault(id_, []).extend(successors)

    def shown_name(self, id_: str) -> str:
        """The name that was set, or else the preferred one in English or in the language whose tag sorts first."""
        if id_ in self.names or id_ not in self.other_names:
            return self.names.get(id_, "")
        preferred = (name for name in self.other_names[id_] if name[0] == PREFERRED)
        return min(preferred, key=lambda name: (name[1].partition("-")[0] != "en", name), default=("",))[-1]

    def choose_language(self, language: str | None) -> None:
        """Show the names in that language, if one is given. Raises SettingsError if there are none."""
        if language:
            self.language = language_tag(language)
            check_language(self.language, {name[1] for id_ in self for name in self.other_names.get(id_, ())})

    def name_in_language(self, id_: str) -> str:
        """The name that the finished taxonomy will show for this one category."""
        names = self.other_names.get(id_, ()) if self.language else ()
        ranked = ((-closeness(tag, self.language), tag, text) for kind, tag, text in names if kind == PREFERRED)
        rank, _, text = min(ranked, default=(0, "", ""))
        return text if rank else self.shown_name(id_)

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
        return self.separator.join(map(" ".join, map(str.split, steps)))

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
        parent = self.paths.get(self.evenly_spaced(self.separator.join(steps[:-1])), "") if len(steps) > 2 else ""
        n_known = len(steps) - 1 if parent else 0
        for depth, step in enumerate(steps[n_known:], n_known + 1):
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
        if isinstance(ids, NumberedLabels) and ids.categories is self:
            return ids.numbers
        return np.fromiter(map(getitem, repeat(self), ids), np.int64)

    def taxonomy(self, may_be_numeric: bool, n_kept: int = 0) -> tuple[Taxonomy, I32]:
        """The finished taxonomy, and each category's number in it. The first `n_kept` keep their numbers."""
        numeric_ids = may_be_numeric and all(map(INTEGER.fullmatch, self))
        ids = [*islice(self, n_kept), *sorted(islice(self, n_kept, None), key=int if numeric_ids else None)]
        final = np.empty(len(ids), np.int32)
        final[self.numbers_of(ids)] = np.arange(len(ids))
        edges = np.frombuffer(self.edges, np.int64)
        edges = distinct(final[edges >> 32].astype(np.int64) << 32 | final[edges & 0xFFFFFFFF])
        parents, children = (edges >> 32).astype(np.int32), edges.astype(np.int32)
        direct = {
            int(final[self[old]]): [int(final[self[new]]) for new in successors if new in self]
            for old, successors in self.successors.items()
            if old in self
        }
        has_chains = any(new in direct for successors in direct.values() for new in successors)
        taxonomy = Taxonomy(
            ids=Strings.of(ids),
            numeric_ids=numeric_ids,
            names=Strings.of(map(self.shown_name, ids)) if self.names or self.other_names else None,
            parents=parents,
            children=children,
            closes_cycle=closing_edges(parents, children, len(ids)),
            listed_names=self.listed_names(ids) if self.other_names else None,
            notations=Strings.of(self.notations.get(id_, "") for id_ in ids) if self.notations else None,
            definitions=Strings.of(map(self.definition_of, ids)) if self.definitions else None,
            deprecated=np.array(sorted(direct), np.int32),
            successors=final_successors(direct, len(ids), self.grow),
            stated_successors=lists_by_category(direct) if has_chains else None,
        )
        return taxonomy.in_language(self.language), final

    def listed_names(self, ids: list[str]) -> Names | None:
        """Every name of the categories with these ids, in that order."""
        found: list[Name] = []
        sizes = np.zeros(len(ids), np.int64)
        for category, id_ in enumerate(ids):
            own, shown = set(self.other_names.get(id_, ())), self.names.get(id_)
            if shown and not any(kind == PREFERRED and text == shown for kind, _, text in own):
                own.add((PREFERRED, "", shown))
            found += sorted(own)
            sizes[category] = len(own)
        if not found:
            return None
        tags = {tag: number for number, tag in enumerate(sorted({tag for _, tag, _ in found}))}
        return Names(
            texts=Strings.of(text for _, _, text in found),
            categories=np.repeat(np.arange(len(ids), dtype=np.int32), sizes),
            kinds=np.fromiter((kind for kind, _, _ in found), np.uint8, len(found)),
            languages=np.fromiter((tags[tag] for _, tag, _ in found), np.int32, len(found)),
            tags=Strings.of(tags),
        )


@dataclass(frozen=True)
class NumberedLabels:
    """A list of ids whose numbers are known already."""

    categories: Categories
    numbers: I32

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, span: slice) -> "NumberedLabels":
        return NumberedLabels(self.categories, self.numbers[span])

    def __iter__(self) -> Iterator[str]:
        return map(list(self.categories).__getitem__, self.numbers.tolist())


def loosely(label: str) -> str:
    """What stays of a label when it is typed again, or passes through a spreadsheet."""
    plain = label if label.isascii() else with_usual_marks(unicodedata.normalize("NFKC", label))
    loose = plain.casefold().strip('" ').removesuffix(".") or label
    return (loose.removesuffix(".0").lstrip("0") or "0") if loose.removesuffix(".0").isdigit() else loose
