"""SKOS concept schemes, in any RDF syntax. A concept's id is its URI."""

import re
from array import array
from collections.abc import Callable
from functools import partial
from sys import getsizeof, intern
from typing import Any

import numpy as np

from streamhier.formats.categories import ENTRY_BYTES, Categories
from streamhier.formats.taxonomy_readers.grid import Grid
from streamhier.formats.taxonomy_readers.rdf import statements_in, syntax_of
from streamhier.hierarchy.names import ALTERNATIVE, HIDDEN, PREFERRED

SKOS, XL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2008/05/skos-xl#"
RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
OWL, DCT = "http://www.w3.org/2002/07/owl#", "http://purl.org/dc/terms/"
KINDS = {"prefLabel": PREFERRED, "altLabel": ALTERNATIVE, "hiddenLabel": HIDDEN}
MADE_UP = re.compile("[0-9a-f]{20,32}")  # the random name that the parser gives to a blank node without one
XL_BYTES = 60  # an entry of the lists that join concepts to their SKOS-XL labels


class Scheme:
    """Keeps what matters of each statement, so that the whole graph is never held."""

    def __init__(self, categories: Categories) -> None:
        self.categories = categories
        self.n_own_bytes = 0  # held only until `finish`
        self.blank_ids: dict[str, str] = {}
        self.members: set[str] = set()  # of a scheme, whatever their type
        self.ancestors: dict[str, list[str]] = {}  # by broaderTransitive
        self.replaced: list[tuple[str, str]] = []  # old and new, by dcterms:replaces
        self.plain_labels: list[tuple[str, str, str]] = []  # by rdfs:label
        self.xl_owners: list[str] = []
        self.xl_kinds, self.xl_wanted, self.xl_stated = array("b"), array("q"), array("q")  # labels go by their hashes
        self.xl_texts: list[str] = []
        self.xl_languages: list[str] = []

    def keep(self, n_bytes: int) -> None:
        self.n_own_bytes += n_bytes
        self.categories.grow(n_bytes)

    def id_of(self, term: Any) -> str:
        """Blank nodes without names are numbered as they come, so that one file always gives the same ids."""
        if type(term).__name__ != "BlankNode":
            return getattr(term, "value", "")
        if not MADE_UP.fullmatch(term.value):
            return f"_:{term.value}"
        if term.value not in self.blank_ids:
            self.keep(2 * ENTRY_BYTES)
        return self.blank_ids.setdefault(term.value, f"_:{len(self.blank_ids) + 1}")

    def handlers(self) -> dict[str, Callable[[str, Any], object]]:
        """What to do with a statement's subject and object, by its predicate."""
        categories, id_of = self.categories, self.id_of
        return {
            f"{RDF}type": self.add_type,
            f"{SKOS}broader": lambda concept, parent: categories.link(id_of(parent), concept),
            f"{SKOS}narrower": lambda concept, child: categories.link(concept, id_of(child)),
            f"{SKOS}broaderTransitive": lambda concept, above: self.add_ancestor(concept, id_of(above)),
            f"{SKOS}narrowerTransitive": lambda concept, below: self.add_ancestor(id_of(below), concept),
            f"{SKOS}topConceptOf": lambda concept, _: categories[concept],
            f"{SKOS}hasTopConcept": lambda _, concept: categories[id_of(concept)],
            f"{SKOS}inScheme": self.add_member,
            f"{SKOS}notation": self.add_notation,
            **{f"{SKOS}{name}": partial(self.add_name, kind) for name, kind in KINDS.items()},
            **{f"{XL}{name}": partial(self.add_xl_label, kind) for name, kind in KINDS.items()},
            f"{XL}literalForm": self.add_xl_text,
            f"{RDFS}label": self.add_plain_label,
            f"{OWL}deprecated": lambda concept, flag: id_of(flag).lower() in ("true", "1") and self.deprecate(concept),
            f"{DCT}isReplacedBy": lambda old, new: categories.deprecate(old, id_of(new)),
            f"{DCT}replaces": self.add_replaced,
        }

    def deprecate(self, concept: str) -> bool:
        self.categories.deprecate(concept)
        return True

    def add_type(self, subject: str, kind: Any) -> None:
        if (name := self.id_of(kind)) == f"{SKOS}Concept":
            self.categories[subject]
        elif name.endswith("DeprecatedConcept"):
            self.categories.deprecate(subject)

    def add_member(self, subject: str, _scheme: Any) -> None:
        if subject not in self.categories:
            self.keep(ENTRY_BYTES + len(subject))
            self.members.add(subject)

    def add_ancestor(self, concept: str, ancestor: str) -> None:
        self.categories[concept], self.categories[ancestor]
        self.keep(ENTRY_BYTES * (concept not in self.ancestors) + 16)
        self.ancestors.setdefault(concept, []).append(intern(ancestor))

    def add_replaced(self, new: str, old: Any) -> None:
        self.keep(2 * ENTRY_BYTES)
        self.replaced.append((self.id_of(old), new))

    def add_name(self, kind: int, concept: str, text: Any) -> None:
        self.categories.add_name(concept, self.id_of(text).strip(), kind, getattr(text, "language", None) or "")

    def add_notation(self, concept: str, literal: Any) -> None:
        """Of several notations the lowest is shown. The others still find the concept."""
        shown, *others = sorted({self.id_of(literal).strip(), self.categories.notations.get(concept, "")} - {""}) or [
            ""
        ]
        self.categories.add_notation(concept, shown)
        self.categories.add_name(concept, "".join(others), HIDDEN)

    def add_plain_label(self, subject: str, text: Any) -> None:
        self.keep(ENTRY_BYTES + getsizeof(self.id_of(text)))
        self.plain_labels.append((subject, self.id_of(text).strip(), getattr(text, "language", None) or ""))

    def add_xl_label(self, kind: int, concept: str, label: Any) -> None:
        self.keep(XL_BYTES)
        self.xl_owners.append(intern(concept))
        self.xl_kinds.append(kind)
        self.xl_wanted.append(hash(self.id_of(label)))

    def add_xl_text(self, label: str, text: Any) -> None:
        self.xl_stated.append(hash(label))
        self.xl_texts.append(self.id_of(text).strip())
        self.xl_languages.append(intern(getattr(text, "language", None) or ""))
        self.keep(XL_BYTES + getsizeof(self.xl_texts[-1]))

    def join_xl_labels(self) -> None:
        order = np.argsort(self.xl_stated)
        stated = np.asarray(self.xl_stated)[order]
        starts, stops = (np.searchsorted(stated, self.xl_wanted, side) for side in ("left", "right"))  # type: ignore[call-overload,unused-ignore]
        for concept, kind, start, stop in zip(self.xl_owners, self.xl_kinds, starts, stops, strict=True):
            for at in order[start:stop]:
                self.categories.add_name(concept, self.xl_texts[at], kind, self.xl_languages[at])

    def link_nearest_ancestors(self) -> None:
        """A broaderTransitive is an edge unless the concept's other ancestors lead to it."""
        categories, ids = self.categories, list(self.categories)
        above = {concept: {*ancestors} - {concept} for concept, ancestors in self.ancestors.items()}
        for edge in categories.edges:
            above.setdefault(ids[edge & 0xFFFFFFFF], set()).add(ids[edge >> 32])
        for concept, ancestors in self.ancestors.items():
            nearest = {*above[concept]}
            for start in sorted(nearest, key=lambda id_: (-len(above.get(id_, ())), id_)):
                seen, waiting = {start, concept}, [start] * (start in nearest)
                while waiting and len(nearest) > 1:
                    new = above.get(waiting.pop(), set()) - seen
                    nearest -= new
                    seen |= new
                    waiting += new
            for parent in nearest.intersection(ancestors):
                categories.link(parent, concept)

    def finish(self) -> None:
        categories = self.categories
        self.join_xl_labels()
        if self.ancestors:
            self.keep(2 * ENTRY_BYTES * len(categories) + 100 * sum(map(len, self.ancestors.values())))
            self.link_nearest_ancestors()
        for old, new in self.replaced:
            if old in categories.successors:
                categories.deprecate(old, new)
        # Some schemes take the type skos:Concept away from what they deprecate.
        for old, successors in categories.successors.items():
            leads_on = any(new in categories or new in categories.successors for new in successors)
            if leads_on or old in self.members or old in categories.other_names:
                categories[old]
        unnamed = [
            label for label in self.plain_labels if label[0] in categories and not categories.shown_name(label[0])
        ]
        for concept, text, language in unnamed:
            categories.add_name(concept, text, PREFERRED, language)
        categories.grow(-self.n_own_bytes)


def fits(grid: Grid) -> bool:
    return syntax_of(grid.source) is not None


def read(grid: Grid, categories: Categories) -> str:
    scheme = Scheme(categories)
    handlers = scheme.handlers()
    last, id_ = None, ""
    for subject, predicate, value in statements_in(grid.source):
        if handle := handlers.get(predicate):
            if subject != last:  # one string then serves all that is kept of a subject
                last, id_ = subject, intern(scheme.id_of(subject))
            handle(id_, value)
    scheme.finish()
    if not categories:
        raise grid.source.error(None, "it has no skos:Concept, skos:broader or skos:narrower")
    return "SKOS"
