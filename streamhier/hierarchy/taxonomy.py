"""The user's categories, what they are called, and the edges between them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from streamhier.hierarchy.labels import LabelMap
from streamhier.hierarchy.names import Names, check_language, language_tag
from streamhier.sparse import I32, Bools, Lists, Strings, group_by


@dataclass(frozen=True)
class Taxonomy:
    """The graph as the user gave it, plus the labels that it lacks, as categories without parents.

    Ingest numbers categories by sorted id, so nothing depends on the order of the user's lines. An update appends
    its new ones, so the ids need not be sorted. Edges are sorted by (parent, child).
    """

    ids: Strings  # as the user's files spell them
    numeric_ids: bool  # whether output spells them as numbers
    names: Strings | None  # the name shown for each category, empty where it has none
    parents: I32  # one entry an edge
    children: I32
    closes_cycle: Bools  # edges that training drops; the rest form a DAG
    listed_names: Names | None = None  # None if the shown names are the only ones. Read `all_names` instead
    notations: Strings | None = None  # each category's code in its scheme, empty where it has none
    definitions: Strings | None = None  # each category's definition or scope note, empty where it has none
    deprecated: I32 = field(default_factory=lambda: np.zeros(0, np.int32))  # ascending. These are never predicted
    # For each entry of `deprecated`, the categories that replace it. None of those is deprecated.
    successors: Lists = field(default_factory=lambda: Lists(np.zeros(1, np.int64), np.zeros(0, np.int32)))
    stated_successors: Lists | None = None  # the same before chains were followed, if that makes a difference
    language: str = ""  # of the shown names, if one was asked for

    @property
    def n_categories(self) -> int:
        return len(self.ids)

    def label_of(self, category: int) -> int | str:
        """Return the id as output spells it."""
        return int(self.ids[category]) if self.numeric_ids else self.ids[category]

    def name_of(self, category: int) -> str:
        return (self.names[category] if self.names else "") or self.ids[category]

    def notation_of(self, category: int) -> str:
        return self.notations[category] if self.notations else ""

    @cached_property
    def all_names(self) -> Names:
        """Every preferred, alternative and hidden name, the shown ones among them."""
        return self.listed_names or Names.of_shown(self.names or Strings.of([]))

    @property
    def languages(self) -> list[str]:
        """The tags of the languages that names are stated to be in."""
        return [tag for tag in self.listed_names.tags if tag] if self.listed_names else []

    def in_language(self, language: str | None) -> "Taxonomy":
        """Return the taxonomy showing its preferred names in that language. A category with none keeps its name.

        Raises SettingsError if the names state their languages, and this is not among them.
        """
        if not language:
            return self
        tag = language_tag(language)
        if not self.languages:
            return replace(self, language=tag)
        check_language(tag, self.languages)
        entries = self.all_names.preferred_in(tag, self.n_categories).tolist()
        present = self.names or [""] * self.n_categories
        shown = (self.all_names.texts[at] if at >= 0 else name for at, name in zip(entries, present, strict=True))
        return replace(self, names=Strings.of(shown), language=tag)

    @cached_property
    def label_map(self) -> LabelMap:
        return LabelMap(self.n_categories, self.deprecated, self.successors)

    @property
    def is_deprecated(self) -> Bools:
        return self.label_map.is_deprecated

    def successors_by_id(self, as_stated: bool = False) -> dict[str, list[str]]:
        """The id of each deprecated category, with the ids of its successors."""
        offsets, items = (self.stated_successors if as_stated else None) or self.successors
        spans = zip(self.deprecated, offsets[:-1], offsets[1:], strict=True)
        return {self.ids[old]: [self.ids[new] for new in items[start:stop]] for old, start, stop in spans}

    def acyclic_edges(self) -> tuple[I32, I32]:
        return self.parents[~self.closes_cycle], self.children[~self.closes_cycle]

    @property
    def has_children(self) -> Bools:
        return np.bincount(self.acyclic_edges()[0], minlength=self.n_categories) > 0

    def acyclic_children(self) -> Lists:
        return group_by(*self.acyclic_edges(), self.n_categories)
