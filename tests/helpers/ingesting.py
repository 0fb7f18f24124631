"""Ingesting small files in this process, and reading the corpus back as plain Python data."""

import itertools
from dataclasses import dataclass, field

import pytest

from streamhier.api.ingest import ingest
from streamhier.errors import StreamhierError
from streamhier.evaluation.gold import read_gold
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.documents import DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import Reading
from streamhier.formats.taxonomies import read_categories
from streamhier.memory import Limit
from streamhier.progress import WARNINGS_ONLY, Progress
from streamhier.store.corpus import Corpus, CorpusReader
from tests.helpers.basics import taxonomy_of

numbers = itertools.count()


@dataclass
class Heard(Progress):
    warnings: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    total: float | None = None
    done: float = 0

    def start(self, stage, total=None):
        self.total = total or self.total

    def advance(self, amount):
        self.done += amount

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings.append(message)


def saved(folder, content, name="train.txt"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def ingested(folder, content, hierarchy=None, name="train.txt", **options):
    """The corpus made from this content. HDF5 is the quicker store for tiny ones."""
    store = folder / f"corpus-{next(numbers)}.h5"
    ingest(saved(folder, content, name), hierarchy and saved(folder, hierarchy, "hierarchy.txt"), store, **options)
    return Corpus(store)


def refusal(call, *arguments, **options):
    with pytest.raises(StreamhierError) as caught:
        list(call(*arguments, **options) or ())
    return str(caught.value)


def rows_in(batches):
    """One {feature id: value} a document."""
    return [
        dict(zip(batch.features[start:stop].tolist(), batch.values[start:stop].tolist(), strict=True))
        for batch in batches
        for start, stop in itertools.pairwise(batch.offsets)
    ]


def contents_of(corpus):
    """One (labels, {feature id: value}) a document."""
    reader, n_documents = CorpusReader(corpus), corpus.facts.n_documents
    rows, labels, ids = reader.rows(0, n_documents), reader.labels(0, n_documents), list(corpus.taxonomy().ids)
    features = rows_in([rows._replace(features=corpus.group.get("features/ids")[rows.features])])
    names = [[ids[item] for item in labels.items[start:stop]] for start, stop in itertools.pairwise(labels.offsets)]
    return list(zip(names, features, strict=True))


def edges_of(taxonomy, dropped=False):
    pairs = zip(taxonomy.parents, taxonomy.children, taxonomy.closes_cycle, strict=True)
    return {(taxonomy.ids[parent], taxonomy.ids[child]) for parent, child, closes in pairs if closes == dropped}


def taxonomy_in(folder, content, name="hierarchy.txt", names=None, **reading):
    names = names and saved(folder, names, "names.txt")
    categories = read_categories(saved(folder, content, name), names, Reading(**reading), ReadingBudget(Limit(10**9)))
    return categories.taxonomy(True)[0]


def names_of(taxonomy):
    """Each category's names, with + before an alternative one, - before a hidden one, and @ before the language."""
    names, found = taxonomy.all_names, {}
    for category, text, kind, language in zip(names.categories, names.texts, names.kinds, names.languages, strict=True):
        tag = names.tags[language]
        found.setdefault(taxonomy.ids[category], []).append(("", "+", "-")[kind] + text + (tag and f"@{tag}"))
    return found


def successors_of(taxonomy):
    offsets, items = taxonomy.successors
    lists = ([taxonomy.ids[item] for item in items[start:stop]] for start, stop in itertools.pairwise(offsets))
    return dict(zip((taxonomy.ids[category] for category in taxonomy.deprecated), lists, strict=True))


def labelled(path, hierarchy=None, names=None, progress=WARNINGS_ONLY, **options):
    """One (id, text, labels) a document, as ingest reads them."""
    reading, budget = Reading(**options), ReadingBudget(Limit(10**9))
    labels = LabelReader(read_categories(hierarchy, names, reading, budget), reading.label_separator, progress)
    with DocumentFiles([path], reading, progress, budget.room(), lambda _: labels) as files:
        rows = [row[:3] for row in files.rows()]
    labels.judge_labels()
    return rows


def texts_in(paths):
    with DocumentFiles(paths, Reading(), WARNINGS_ONLY) as files:
        return list(files.rows())


def read_documents(paths, reading, tokeniser, progress, piece_bytes):
    """Yield the batches of some files, as predict reads them."""
    with DocumentFiles(paths, reading, progress) as files:
        batches = (piece.parse() for piece in files.pieces(tokeniser, piece_bytes=piece_bytes))
        yield from (batch.documents for batch in batches if len(batch.documents))


def workbook(folder, **sheets):
    """The path of a workbook with these rows. A cell that is a tuple is a number and its format."""
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(number, column, value).number_format = number_format
    book.save(path := str(folder / "book.xlsx"))
    return path


def gold_of(paths, reading, progress, taxonomy=None):
    return list(read_gold(paths, reading, taxonomy or taxonomy_of([(1, 2)]), ReadingBudget(Limit(10**9)), progress))
