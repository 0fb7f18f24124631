"""Read the labelled documents, fit the decision rule on them, and commit it as the model's next generation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from streamhier.calibration.budget import CalibrationBudget
from streamhier.calibration.fitting import recalibrated
from streamhier.calibration.sample import Sample
from streamhier.calibration.thresholds import MIN_HITS
from streamhier.calibration.unseen import UnseenFilter
from streamhier.errors import InputError
from streamhier.features.identity import parse_and_hash
from streamhier.findings.base import judge
from streamhier.findings.results import SeenDocuments
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.categories import Categories
from streamhier.formats.documents import DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import Reading
from streamhier.hierarchy.labels import LabelMap, tidy_labels
from streamhier.kernels.cache import compile_imported
from streamhier.memory import Limit
from streamhier.prediction.budget import INPUT_NONZERO_BYTES, PredictionBudget
from streamhier.prediction.choice import Selection
from streamhier.prediction.predictor import Predictor
from streamhier.progress import Progress
from streamhier.scratch import ScratchFile
from streamhier.sparse import Documents, Lists, owners_of
from streamhier.store.generations import next_generation
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import Calibration, write_calibration
from streamhier.store.model_facts import ModelStore
from streamhier.store.taxonomy import read_taxonomy
from streamhier.system import trim_heap


@dataclass(frozen=True)
class CalibrateSummary:
    """What `calibrate` read and fitted."""

    n_documents: int  # with labels
    n_used: int  # of those: each unseen text once, drawn at random if there are too many
    n_trained_on: int  # of those with labels. They are left out
    thresholds: dict[str, float]  # by the measure that each maximises
    highest_precision: float  # that `min_precision` can ask for


def calibrate_model(
    paths: Sequence[str],
    reading: Reading,
    model: ModelStore,
    corpus: Location,
    limit: Limit,
    n_threads: int,
    scratch: Path | None,
    progress: Progress,
) -> CalibrateSummary:
    """The caller holds the model's lock."""
    budget = CalibrationBudget.of(model, limit, n_threads)
    compile_imported(limit, progress)
    with ScratchFile(scratch) as file:
        sample = Sample(file, budget.n_documents, model.facts.settings.seed)
        n_labelled, n_seen = read_sample(paths, reading, model, corpus, sample, limit, progress)
        trim_heap()
        calibration = fit(sample, model, budget.predicting, ", ".join(paths[:3]), n_seen, progress)
    if n_seen:
        judge(SeenDocuments(n_seen, n_labelled), progress)
    commit(model.group, calibration)
    highest = math.floor(100 * calibration.precisions.max(initial=0)) / 100
    return CalibrateSummary(n_labelled, len(sample), n_seen, calibration.thresholds, highest)


def read_sample(
    paths: Sequence[str],
    reading: Reading,
    model: ModelStore,
    corpus: Location,
    sample: Sample,
    limit: Limit,
    progress: Progress,
) -> tuple[int, int]:
    """Offer the sample the documents that the model has not seen. Labels are matched as ingest matches them.

    Returns how many documents have labels, and how many of those the model was trained on.
    """
    budget, taxonomy = ReadingBudget(limit), read_taxonomy(model.group)
    budget.hold("categories' names", model.group.n_bytes("taxonomy/") + sample.entries.nbytes)
    categories = Categories.of(taxonomy, reading.path_separator, partial(budget.hold, "categories"))
    unseen = UnseenFilter(model, corpus, budget)
    reader = LabelReader(categories, reading.label_separator, progress)
    with DocumentFiles(paths, reading, progress, budget.room(), lambda is_numeric: reader) as files:
        progress.start("Reading documents", files.n_bytes)
        for piece in files.pieces(model.facts.tokeniser):
            budget.room().for_document(piece.n_bytes)
            batch = parse_and_hash(piece)
            labels = current_labels(Lists(batch.label_offsets, categories.numbers_of(batch.labels)), taxonomy.label_map)
            sample.add(batch.documents, labels, unseen.chosen(batch, np.flatnonzero(np.diff(labels.offsets))))
    if len(categories) > categories.n_given:
        progress.note(
            f"Labels that the model lacks count as missed: there are {len(categories) - categories.n_given:,}."
        )
    return unseen.n_labelled, unseen.n_seen


def current_labels(labels: Lists, label_map: LabelMap) -> Lists:
    """Return each document's distinct labels, with successors for deprecated ones. Those of no category stay."""
    owners, n_documents = owners_of(labels.offsets), len(labels.offsets) - 1
    items = labels.items.astype(np.int32)
    is_known = items < len(label_map.is_deprecated)
    known = label_map.apply(tidy_labels(owners[is_known], items[is_known], n_documents))
    all_owners = np.append(owners_of(known.offsets), owners[~is_known])
    return tidy_labels(all_owners, np.append(known.items, items[~is_known]), n_documents)


def fit(
    sample: Sample, model: ModelStore, budget: PredictionBudget, name: str, n_seen: int, progress: Progress
) -> Calibration:
    """Return the calibration for the sample's documents. Their files have the `name`, and `n_seen` others besides."""
    seen = f"the model was trained on {n_seen:,} of these documents, which are left out, and " if n_seen else ""
    advice = "Give more documents with its labels" + ", which it has not seen" * bool(n_seen)
    if not len(sample) and n_seen:
        raise InputError.at(name, None, f"{seen}no others are left to calibrate on. {advice}")
    if not len(sample):
        raise InputError.at(name, None, "no document has a label, so there is nothing to calibrate on")
    predictor = Predictor(model, budget)
    extra_bytes = predictor.document_bytes(Selection())

    def batches() -> Iterator[tuple[Documents, Lists]]:
        for documents, labels in sample.batches(
            budget.batch_bytes, {"values": INPUT_NONZERO_BYTES, "text": 1}, extra_bytes
        ):
            yield documents, labels
            progress.advance(len(documents))

    progress.start("Fitting the decision rule", len(sample))
    calibration = recalibrated(predictor, batches(), sample.file.folder, model.facts, name)
    if calibration is None:
        cause = f"{seen}the model finds fewer than {MIN_HITS} of the true labels of {len(sample):,} distinct documents"
        raise InputError.at(name, None, f"{cause}, too few to calibrate on. {advice}")
    return calibration


def commit(model: GroupReader, calibration: Calibration) -> None:
    """Make the model with this calibration the next generation."""
    own = {"made_by": "calibrate", "is_recalibrated": True}
    with next_generation(model.location, model) as group:
        for name in model.records:
            if not name.startswith("calibration/"):
                group.keep(name)
        group.commit("model", model.facts | write_calibration(group, calibration) | own)
