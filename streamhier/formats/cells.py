"""What a record's values mean: its id, its text and its labels. A value that cannot be read raises ValueError."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any

from streamhier.formats.categories import Categories
from streamhier.formats.matching import Matcher
from streamhier.formats.source import quoted

STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
ITEM = re.compile(rf"{STRING.pattern}|-?[\d.]++")
PRINTED_LIST = re.compile(rf"[\[({{](?:[\s,]*+(?:{ITEM.pattern}))*+[\s,]*+[\])}}]")


def string_of(value: Any, what: str) -> str:
    """A single value as text. A missing one is empty."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes NaN for a missing value
        return ""
    if isinstance(value, dict | list | tuple | set):
        raise ValueError(f"{what} must be text or a number, not {quoted(str(value))}")
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def name_of(value: Any, what: str) -> str:
    """An id or a label. Unlike text it is stored, so it must be whole Unicode."""
    name = (value if isinstance(value, str) else string_of(value, what)).strip()
    return name if name.isascii() else name.encode(errors="replace").decode()


def text_of(values: list[Any]) -> str:
    """The text columns, joined. A column may hold a list, of keywords say."""
    if len(values) == 1 and isinstance(values[0], str):
        return values[0]
    parts = (part for value in values for part in (value if isinstance(value, list) else [value]))
    return "\n".join(string_of(part, "the text") for part in parts)


def items_of(printed: str) -> list[str]:
    """The items of a list as JSON, Python or NumPy prints it."""
    try:
        return json.loads(printed)
    except ValueError:
        try:
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in ITEM.findall(printed)]
        except SyntaxError:
            raise ValueError(f"cannot read the list of labels {quoted(printed)}") from None


class LabelReader:
    """Turns a list of labels, or a cell that holds several, into the ids of categories."""

    def __init__(self, categories: Categories, separator: str | None, warn: Callable[[str], None]) -> None:
        self.matcher, self.path_separator = Matcher(categories), categories.separator
        self.separator, self.warn = separator, warn
        self.has_warned = False

    def ids_of(self, value: Any) -> list[str]:
        labels = value if isinstance(value, list | tuple) else self.split(name_of(value, "a label"))
        return [self.matcher.meaning(name) for label in labels if (name := name_of(label, "a label"))]

    def split(self, cell: str) -> list[str]:
        if self.matcher.is_exact(cell):
            return [cell]
        if PRINTED_LIST.fullmatch(cell):
            return items_of(cell)
        if self.separator:
            return cell.split(self.separator)
        for marks in ("|\n", ";"):  # a label may well hold a semicolon, where bars divide labels
            marks = marks.replace(self.path_separator, "")
            if any(mark in cell for mark in marks) and not self.matcher.candidates(cell):
                return re.split(f"[{marks}]", cell)
        if "," in cell:
            return [cell] if self.matcher.candidates(cell) else self.split_at_commas(cell)
        words = cell.split()
        if len(words) > 1 and all(word.isdigit() or self.matcher.is_exact(word) for word in words):
            return [cell] if self.matcher.candidates(cell) else words
        return [cell]

    def split_at_commas(self, cell: str) -> list[str]:
        """Commas divide labels, but names have them too. The hierarchy settles which, if it can."""
        parts = [part.strip() for part in cell.split(",") if part.strip()]
        if all(part.isdigit() or self.matcher.candidates(part) for part in parts):
            return parts
        is_path = [self.path_separator in part for part in parts]
        if len(parts) > 1 and all(is_path):
            raise ValueError(
                f"{quoted(cell)} could be one path or several. Pass --label-separator ',' if commas divide labels, "
                "and --label-separator '|' if they do not"
            )
        if any(is_path):
            return [cell]
        if not self.has_warned:
            self.has_warned = True
            self.warn(
                f"Labels are split at commas, as in {quoted(cell)}. If that is one label, pass --label-separator '|'."
            )
        return parts
