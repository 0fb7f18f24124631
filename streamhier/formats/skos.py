"""SKOS concept schemes, through rdflib. A concept's id is its URI, and its name its preferred label."""

import os
from typing import Any

from streamhier.errors import StreamhierError
from streamhier.formats.categories import Categories
from streamhier.formats.source import Source

SKOS_FORMATS = {".ttl": "turtle", ".nt": "nt", ".rdf": "xml", ".xml": "xml", ".owl": "xml", ".skos": "xml"}
SKOS = "http://www.w3.org/2004/02/skos/core#"
TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
LIBRARY_BYTES = 20_000_000


class Concepts:
    """Keeps what matters of each statement, so that the whole graph is never held."""

    def __init__(self, categories: Categories) -> None:
        self.categories = categories
        self.best_names: dict[str, tuple[int, str, str]] = {}

    def take(self, subject: str, predicate: str, value: Any) -> None:
        if predicate == f"{SKOS}broader":
            self.categories.link(str(value), subject)
        elif predicate == f"{SKOS}narrower":
            self.categories.link(subject, str(value))
        elif predicate == TYPE and str(value) == f"{SKOS}Concept":
            self.categories[subject]
        elif predicate == f"{SKOS}prefLabel":
            language = getattr(value, "language", None) or ""
            name = (0 if language.partition("-")[0] == "en" else 1, language, str(value))
            self.best_names[subject] = min(name, self.best_names.get(subject, name))
            self.categories.grow(200 + len(name[2]))


def read_skos(source: Source, categories: Categories) -> None:
    try:
        import rdflib
    except ImportError:
        raise source.error(None, "reading SKOS needs rdflib: pip install 'streamhier[skos]'") from None
    concepts, format_ = Concepts(categories), SKOS_FORMATS[source.suffix]

    class Sink(rdflib.Graph):
        def add(self, triple: Any) -> Any:
            concepts.take(str(triple[0]), str(triple[1]), triple[2])
            return self

    categories.grow(LIBRARY_BYTES)
    content = bytearray()
    with source.reading():
        while format_ == "turtle" and (piece := source.stream.read(1 << 20)):  # rdflib holds all of it, decoded too
            categories.grow(7 * len(piece))
            content += piece
    given: dict[str, Any] = (
        {"data": bytes(content).removeprefix(b"\xef\xbb\xbf")} if content else {"source": source.stream}
    )
    del content
    try:
        Sink().parse(format=format_, publicID=f"file:///{os.path.basename(source.name)}", **given)
    except (StreamhierError, MemoryError):
        raise
    except Exception as error:  # each of rdflib's parsers raises kinds of its own
        raise source.error(None, f"cannot read it as SKOS in {format_}: {' '.join(str(error).split())[:200]}") from None
    for concept, (_, _, name) in concepts.best_names.items():
        if concept in categories:
            categories.name(concept, name)
    if not categories:
        raise source.error(None, "it has no skos:Concept, skos:broader or skos:narrower")
