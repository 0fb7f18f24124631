"""Finding the id, the text and the labels among a file's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamhier.formats.options import Reading
from streamhier.formats.source import quoted


class Record(NamedTuple):
    """One document's values, as the file has them. What was not asked for is None or empty."""

    line: int
    id: Any
    texts: list[Any]
    labels: Any


class Places(NamedTuple):
    id: int | None
    texts: list[int]
    labels: int | None


def plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class Wanted:
    """The columns that a command needs. Letter case and spacing in their names do not matter."""

    reading: Reading
    needs_text: bool
    needs_labels: bool

    @property
    def label_names(self) -> tuple[str, ...]:
        return (self.reading.labels_column,) if self.reading.labels_column else ("labels", "label")

    def count_among(self, names: Sequence[str]) -> int:
        """How many of our columns these names hold, needed or not."""
        ours = (self.reading.id_column or "id", *self.reading.text_columns, *self.label_names)
        return len({*map(plain, ours)} & {*map(plain, names)})

    def places_among(self, names: Sequence[str]) -> Places:
        """Raises ValueError if a column that is needed is missing."""

        def find(choices: Sequence[str], flag: str | None) -> int | None:
            for choice in choices:
                places = [place for place, name in enumerate(names) if name == choice]
                places = places or [place for place, name in enumerate(names) if plain(name) == plain(choice)]
                if len(places) > 1:
                    raise ValueError(f"{len(places)} columns are called {quoted(choice)}. Rename all but one")
                if places:
                    return places[0]
            if flag is None:
                return None
            found = ", ".join(map(quoted, names[:40])) + (", ..." if len(names) > 40 else "")
            raise ValueError(
                f"there is no column {quoted(choices[0])}. The columns found are {found}. Name one with {flag}"
            )

        texts = [find([name], "--text-column") for name in self.reading.text_columns if self.needs_text]
        return Places(
            id=find([self.reading.id_column or "id"], "--id-column" if self.reading.id_column else None),
            texts=[place for place in texts if place is not None],
            labels=find(self.label_names, "--labels-column") if self.needs_labels else None,
        )


def record_of(line: int, values: Sequence[Any], places: Places) -> Record:
    return Record(
        line,
        None if places.id is None else values[places.id],
        [values[place] for place in places.texts],
        None if places.labels is None else values[places.labels],
    )
