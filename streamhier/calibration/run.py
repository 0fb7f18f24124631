"""Read the labelled documents, fit the decision rule on them, and commit it as the model's next generation."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from streamhier.calibration.sample import Sample
from streamhier.errors import InputError, StoreError
from streamhier.formats.categories import Categories
from streamhier.formats.options import Reading
from streamhier.formats.source import total_bytes
from streamhier.ingestion.budget import IngestBudget
from streamhier.ingestion.files import LabelledFiles
from streamhier.ingestion.identity import parse_and_hash
from streamhier.ingestion.labels import LabelMover, tidy_labels
from streamhier.memory import Limit
from streamhier.prediction.budget import NONZERO_BYTES, PredictionBudget, document_bytes
from streamhier.prediction.choice import Selection
from streamhier.prediction.predictor import Predictor
from streamhier.progress import Progress
from streamhier.sparse import U64, Documents, Lists, owners_of
from streamhier.store.corpus import Corpus
from streamhier.store.generations import next_generation
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import Calibration, settings_of, write_calibration
from streamhier.store.taxonomy import read_taxonomy
from streamhier.training.documents.roles import Roles
from streamhier.training.finishing.calibrate import MIN_HITS, recalibrated

ROLE_BYTES = 48  # for each document of the corpus: its key, its role and its content's hash, with their copies


def read_sample(
    paths: Sequence[str], reading: Reading, model: GroupReader, sample: Sample, limit: Limit, progress: Progress
) -> None:
    """Offer all the documents to the sample. Their labels are matched to the model's as ingest matches them."""
    budget, taxonomy, text = IngestBudget(limit), read_taxonomy(model), model.facts["text"]
    budget.hold("categories' names", model.n_bytes("taxonomy/") + sample.entries.nbytes)
    categories = Categories.of(taxonomy, reading.path_separator, partial(budget.hold, "categories"))
    mover = LabelMover(taxonomy)
    progress.start("Reading documents", total_bytes(paths))
    with closing(LabelledFiles(paths, reading, categories, budget, progress)) as files:
        if files.first and files.is_numeric != (text is None):
            given, wanted = ("raw text", "numeric documents")[:: -1 if files.is_numeric else 1]
            raise files.first[0].error(None, f"this file holds {given}, but the model was trained on {wanted}")
        for piece in files.pieces(text):
            budget.hold_input(piece.n_bytes)
            batch = parse_and_hash(piece)
            sample.add(batch, current_labels(Lists(batch.label_offsets, categories.numbers_of(batch.labels)), mover))
    if len(categories) > categories.n_given:
        progress.note(
            f"Labels that the model lacks count as missed: there are {len(categories) - categories.n_given:,}."
        )


def current_labels(labels: Lists, mover: LabelMover) -> Lists:
    """Return each document's distinct labels, with successors for deprecated ones. Those of no category stay."""
    owners, n_documents = owners_of(labels.offsets), len(labels.offsets) - 1
    items = labels.items.astype(np.int32)
    is_known = items < len(mover.is_deprecated)
    known = mover.move(tidy_labels(owners[is_known], items[is_known], n_documents))
    all_owners = np.append(owners_of(known.offsets), owners[~is_known])
    return tidy_labels(all_owners, np.append(known.items, items[~is_known]), n_documents)


def count_trained_on(hashes: U64, corpus: Location, model: GroupReader, limit: Limit) -> int | None:
    """Return how many of these contents the model was trained on, or None if that corpus cannot tell."""
    try:
        opened = Corpus(corpus)
    except StoreError:
        return None
    with closing(opened.group):
        is_own = opened.has_keys and opened.group.digest == model.facts["recipe"]["corpus"]
        if not is_own or ROLE_BYTES * opened.facts.n_documents > limit.spare(0, "calibrate"):
            return None
        is_trained = Roles.of(opened, settings_of(model), holds_out=False).is_trained
        trained = np.sort(opened.content_hashes()[is_trained])
    return int(np.count_nonzero(trained.take(np.searchsorted(trained, hashes), mode="clip") == hashes))


def fit(sample: Sample, model: GroupReader, budget: PredictionBudget, name: str, progress: Progress) -> Calibration:
    """Return the calibration for the sample's documents. `name` stands for their files in a message."""
    if not len(sample):
        raise InputError.at(name, None, "no document has a label, so there is nothing to calibrate on")
    predictor = Predictor(model, budget)
    ranker = predictor.ranker_for(Selection())
    extra_bytes = document_bytes(ranker.n_labels, ranker.beam, len(predictor.model.forest.roots))

    def batches() -> Iterator[tuple[Documents, Lists]]:
        for documents, labels in sample.batches(budget.batch_bytes, {"values": NONZERO_BYTES, "text": 1}, extra_bytes):
            yield documents, labels
            progress.advance(len(documents))

    progress.start("Fitting the decision rule", len(sample))
    calibration = recalibrated(predictor, batches(), len(sample))
    if calibration is None:
        cause = f"the model finds fewer than {MIN_HITS} of the true labels of these {len(sample):,} documents"
        raise InputError.at(name, None, f"{cause}, too few to calibrate on. Give more documents with its labels")
    return calibration


def commit(model: GroupReader, calibration: Calibration) -> None:
    """Make the model with this calibration the next generation. The writer's lock must be held."""
    with next_generation(model.location, model) as group:
        for name in model.records:
            if not name.startswith("calibration/"):
                group.keep(name)
        group.commit("model", model.facts | write_calibration(group, calibration))
