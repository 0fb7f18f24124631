"""A few lines that show how the files were understood, so that a misread is seen at once."""

import numpy as np

from streamhier.formats.categories import Categories
from streamhier.formats.source import InputFile, TextBlock, quoted
from streamhier.formats.svmlight import SizesHeader, find_header, parse_block
from streamhier.kernels.hierarchy.paths import breadth_first
from streamhier.sparse import group_by

MOST_LAYOUTS, MOST_LABELS, MOST_STEPS, SHOWN_FEATURES, LONGEST_TEXT = 4, 5, 12, 8, 90  # that are shown


def shortened(items: list[str], most: int, between: str = ", ") -> str:
    return between.join(items[:most] + ["..."] * (len(items) > most))


def shape_of(categories: Categories, liked: list[str]) -> tuple[list[int], list[str]]:
    """Return the count at each depth, and the end of a deepest path: to one of the `liked`, if that is as deep."""
    edges, ids = np.array(categories.edges), list(categories)
    edges = edges[edges >> 32 != edges & 0xFFFFFFFF]
    children = group_by(edges >> 32, edges & 0xFFFFFFFF, len(ids))
    roots = np.flatnonzero(np.bincount(children.items, minlength=len(ids)) == 0)
    parents, depths = breadth_first(children, (roots if len(roots) else np.zeros(1)).astype(np.int32))
    path = [max([*(categories[id_] for id_ in liked if id_ in categories), int(depths.argmax())], key=depths.item)]
    while len(path) <= MOST_STEPS and parents[path[-1]] >= 0:
        path.append(int(parents[path[-1]]))
    return np.bincount(depths)[1:].tolist(), [ids[category] for category in reversed(path)]


class Preview:
    def __init__(self) -> None:
        self.files: dict[tuple[str, str], str] = {}  # a role and a layout → the first file that has them
        self.first_text = self.language = ""  # the latter if it was chosen by the texts
        self.first_labels: list[str] = []

    def add_file(self, role: str, source: InputFile, layout: str) -> None:
        name = f"the sheet {source.sheet!r} of {source.name}" if source.sheet else source.name
        self.files.setdefault((role, layout), name)

    def add_numeric(self, source: InputFile) -> None:
        header = find_header(source.head)
        layout = "numeric lines of labels and feature:value" + ", after an id" * header.has_ids
        self.add_file(
            "Documents", source, layout + (f", under the header {quoted(header.text)}" if header.text else "")
        )
        lines = source.head.split("\n", header.n_lines + 50)[header.n_lines : -1]
        for number, line in enumerate(lines, header.n_lines + 1):
            if not self.first_text and line != header.text:
                self.add_numeric_line(source, TextBlock(number, line + "\n"), header)

    def add_numeric_line(self, source: InputFile, line: TextBlock, header: SizesHeader) -> None:
        source.room.for_document(len(line.text))
        documents, _, labels, *_ = parse_block(line, header, source.name)
        pairs = zip(documents.features[: SHOWN_FEATURES + 1], documents.values, strict=False)
        self.first_text = shortened([f"{feature}:{value:g}" for feature, value in pairs], SHOWN_FEATURES, " ")
        self.first_labels = list(labels)

    def lines(self, categories: Categories) -> tuple[str, ...]:
        def named(id_: str) -> str:
            if 0 < categories.n_given <= categories.get(id_, categories.n_given):
                return f"{quoted(id_)} (not in the taxonomy)"
            name = categories.name_in_language(id_)
            return quoted(id_) + (f" ({quoted(name)})" if name and not id_.endswith(name) else "")

        rows = [(role, f"{name}, as {layout}") for (role, layout), name in self.files.items()][: 2 + MOST_LAYOUTS]
        text = " ".join(self.first_text[: 10 * LONGEST_TEXT].split())
        rows.append(("First document", repr(text[:LONGEST_TEXT] + "..." * (len(text) > LONGEST_TEXT))))
        rows.append(
            ("Its labels", shortened(list(map(named, self.first_labels[: MOST_LABELS + 1])), MOST_LABELS) or "none")
        )
        if self.language:
            rows.append(("Names shown", f"in {self.language!r}, which fits the texts best. --language picks another"))
        if categories.n_given and not categories.edges:
            rows.append(("Edges", "none, so training learns a tree"))
        if categories.edges:
            counts, path = shape_of(categories, self.first_labels[:MOST_LABELS])
            rows.append(("At each depth", shortened([f"{count:,}" for count in counts], 2 * MOST_STEPS, " / ")))
            steps = [quoted(categories.name_in_language(id_) or id_)[1:-1] for id_ in path]
            rows.append(("A deepest path", " > ".join(["..."] * (len(steps) > MOST_STEPS) + steps[-MOST_STEPS:])))
        return tuple(f"{title + ':':<16}{content}" for title, content in rows)
