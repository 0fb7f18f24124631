"""Ontologies in OBO 1.2 and 1.4: the terms, with their is_a edges, names, synonyms and successors."""

import re

from streamhier.formats.categories import Categories
from streamhier.formats.taxonomy_readers.grid import Grid
from streamhier.hierarchy.names import ALTERNATIVE, HIDDEN

START = re.compile(r"^(format-version:|\[Term\]\s*$)", re.MULTILINE | re.IGNORECASE)
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
TRAILER = re.compile(r"(?<=\s)(?:!|\{[\w:]++\s*=).*")  # a comment, or modifiers such as {source="x"}
ESCAPE = re.compile(r"\\(.)")
SYNONYMS = ("synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym")


def unescaped(text: str) -> str:
    return ESCAPE.sub(lambda found: " " if found[1] in "ntW" else found[1], text).strip()


def fits(grid: Grid) -> bool:
    return grid.source.suffix == ".obo" or bool(START.search(grid.source.head))


def add_clause(categories: Categories, id_: str, tag: str, value: str) -> None:
    """An alt_id is the id of a term that was merged into this one, so it serves as a hidden name."""
    if tag in SYNONYMS:
        if text := QUOTED.match(value):
            categories.add_name(id_, unescaped(text[1]), ALTERNATIVE)
        return
    value = unescaped(TRAILER.sub("", value))
    if tag == "name":
        categories.name(id_, value)
    elif tag == "is_a" and value:
        categories.link(value.split()[0], id_)
    elif tag == "alt_id":
        categories.add_name(id_, value, HIDDEN)
    elif tag == "replaced_by":
        categories.deprecate(id_, value)
    elif tag == "is_obsolete" and value.lower() == "true":
        categories.deprecate(id_)


def read(grid: Grid, categories: Categories) -> str:
    is_term, id_ = False, ""
    for number, line in grid.source.lines():
        tag, colon, value = line.strip().partition(":")
        if tag[:1] == "[":
            is_term, id_ = tag.lower().startswith("[term]"), ""
        elif not is_term or tag[:1] in ("", "!"):
            continue
        elif not colon or (tag.lower() == "id") == bool(id_) or not (id_ or value.strip()):
            raise grid.source.error(
                number, "expected [Term], then its id, and then lines of a tag, a colon and a value"
            )
        elif id_:
            add_clause(categories, id_, tag.lower(), value.strip())
        else:
            categories[id_ := unescaped(value.split()[0])]
    return "OBO, with is_a as the edges"
