"""Which category a label in a text file means. People type labels, so the spelling varies."""

import re
from functools import cached_property
from sys import getsizeof

from streamhier.formats.categories import ENTRY_BYTES, Categories, loosely
from streamhier.formats.source import quoted


class Matcher:
    """Matches labels to the categories that a hierarchy gave, and adds those that match none."""

    def __init__(self, categories: Categories) -> None:
        self.categories, self.n_given = categories, categories.n_given
        self.meanings: dict[str, str] = {}

    def is_exact(self, label: str) -> bool:
        return self.categories.get(label, self.n_given) < self.n_given

    def key_of(self, label: str) -> str:
        return loosely(self.categories.evenly_spaced(label))

    @cached_property
    def by_key(self) -> dict[str, list[str]]:
        """The categories by their loose ids or else, for a name or a URI's end, by that."""
        given = list(self.categories)[: self.n_given]
        self.categories.grow(sum(2 * (ENTRY_BYTES + getsizeof(id_)) for id_ in given))
        by_id: dict[str, list[str]] = {}
        by_name: dict[str, list[str]] = {}
        for id_ in given:
            by_id.setdefault(self.key_of(id_), []).append(id_)
            end = re.split("[/#]", id_)[-1] if "://" in id_ else ""
            for key in {self.key_of(name) for name in (self.categories.names.get(id_), end) if name}:
                by_name.setdefault(key, []).append(id_)
        by_name.update(by_id)
        return by_name

    @cached_property
    def edges(self) -> set[int]:
        self.categories.grow(100 * len(self.categories.edges))
        return set(self.categories.edges)

    def candidates(self, label: str) -> list[str]:
        """The categories that the label may mean. A path of names means where it leads in the hierarchy."""
        if self.is_exact(label):
            return [label]
        if not self.n_given or self.key_of(label) in self.by_key:
            return self.by_key.get(self.key_of(label), [])
        first, *steps = (self.by_key.get(self.key_of(step), []) for step in label.split(self.categories.separator))
        number = self.categories
        for step in steps:
            first = [child for child in step if any(number[id_] << 32 | number[child] in self.edges for id_ in first)]
        return first

    def meaning(self, label: str) -> str:
        """The id of the label's category. Raises ValueError if there are several."""
        if self.is_exact(label):
            return label
        if label not in self.meanings:
            first, *others = self.candidates(label) or [self.categories.add_path(label)]
            if others:
                raise ValueError(
                    f"the label {quoted(label)} could mean {quoted(first)} or {quoted(others[0])}. Give its id or path"
                )
            self.categories.grow(ENTRY_BYTES // 2 + getsizeof(label))
            self.meanings[label] = first
        return self.meanings[label]
