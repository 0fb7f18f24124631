"""The names of categories, of every kind and in every language."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streamhier.errors import SettingsError
from streamhier.sparse import I32, U8, Strings

PREFERRED, ALTERNATIVE, HIDDEN = 0, 1, 2  # a hidden name, such as a common misspelling, is matched but never shown


def language_tag(spelled: str) -> str:
    """A language tag as it is stored and compared: `en_GB` becomes `en-gb`."""
    return spelled.strip().lower().replace("_", "-")


def closeness(tag: str, wanted: str) -> int:
    """3 for the wanted tag itself, 2 for its bare language, 1 for any other variant of that, and otherwise 0."""
    bare = wanted.partition("-")[0]
    return (tag == wanted) + (tag in (wanted, bare)) + (tag.partition("-")[0] == bare)


def check_language(wanted: str, tags: Iterable[str]) -> None:
    """Raise SettingsError if names state their languages, and the wanted one is not among them."""
    stated = sorted(filter(None, tags))
    if stated and not any(closeness(tag, wanted) for tag in stated):
        raise SettingsError(f"no category has a name in {wanted!r}. Choose from {', '.join(stated)}")


@dataclass(frozen=True)
class Names:
    """One entry a name, sorted by category, kind, language and text."""

    texts: Strings
    categories: I32
    kinds: U8
    languages: I32  # indices into `tags`
    tags: Strings  # sorted, and empty for names whose language is not known

    @classmethod
    def of_shown(cls, shown: Strings) -> "Names":
        """The names of a taxonomy that has at most one for each category, in no stated language."""
        named = np.flatnonzero(np.diff(shown.offsets)).astype(np.int32)
        texts = Strings(np.append(shown.offsets[named], shown.offsets[-1]), shown.data)
        return cls(texts, named, np.full(len(named), PREFERRED, np.uint8), np.zeros_like(named), Strings.of([""]))

    def __len__(self) -> int:
        return len(self.categories)

    def preferred_in(self, language: str, n_categories: int) -> I32:
        """For each category the entry of its preferred name in that language, or -1."""
        ranks = [closeness(tag, language) for tag in self.tags]
        rank_of_name = np.array(ranks, np.int8)[self.languages] * (self.kinds == PREFERRED)
        chosen = np.full(n_categories, -1, np.int32)
        for rank in (1, 2, 3):
            entries = np.flatnonzero(rank_of_name == rank)
            named, firsts = np.unique(self.categories[entries], return_index=True)
            chosen[named] = entries[firsts]
        return chosen
