"""Fitting the decision rule on documents that the model has not seen: probabilities, and where to cut them."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamhier.calibration.broader import fit_broader
from streamhier.calibration.misfit import misfit_of
from streamhier.calibration.network import fitted_network, logits_of_packed, packed, rescaled
from streamhier.calibration.priors import HeldLabels, fit_corrections
from streamhier.calibration.thresholds import MIN_HITS, best_thresholds, precision_curve
from streamhier.evidence.network import aligned
from streamhier.evidence.source import Queries
from streamhier.findings.base import judge
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.prediction.choice import Selection
from streamhier.prediction.predictor import Predictor
from streamhier.prediction.ranker import Ranker, likeliest
from streamhier.progress import WARNINGS_ONLY
from streamhier.scratch import ScratchFile
from streamhier.sparse import F32, I16, I32, Bools, Documents, Lists, is_among, joined, offsets_of, owners_of
from streamhier.store.model import Calibration, StoredModel
from streamhier.store.model_facts import ModelFacts
from streamhier.store.network import Network

FEW_HITS = 2500  # with fewer, a network flatters the documents that it was fitted on
N_PARTS = 3  # of the documents, when each is scored by a network that was fitted on the others
SLOPE_PULL = 10.0  # towards leaving the logits' scale as it is, against the summed log loss
N_NEWTON_STEPS = 25


class Described(NamedTuple):
    candidates: Lists  # of some documents
    start: int  # of their packed inputs in the scratch file


class Candidates:
    """The candidates of labelled documents. Their inputs wait in a scratch file."""

    def __init__(self, scratch: Path | None) -> None:
        self.file, self.lock, self.starts = ScratchFile(scratch), threading.Lock(), list[int]()
        self.names: tuple[str, ...] = ()
        self.found: list[Lists] = []
        self.labels: list[Lists] = []
        self.found_counts: list[I32] = []
        self.label_counts: list[I32] = []

    def described(self, ranker: Ranker, batch: Queries) -> list[Described]:
        """Examine some documents, and return what `add` takes. Any thread may call this."""
        parts = []
        for candidates, inputs in ranker.examine(batch):
            with self.lock:
                parts.append(Described(candidates, self.file.append(packed(inputs))))
        return parts

    def add(self, names: tuple[str, ...], parts: Iterable[Described], labels: Lists, document_counts: I32) -> None:
        """Add some documents' candidates, whose inputs have these names, and the documents' true labels.

        `document_counts` has each category's documents among those that the candidates' model has seen.
        """
        self.names = names
        for candidates, start in parts:
            self.starts.append(start)
            self.found.append(candidates)
            self.found_counts.append(document_counts[candidates.items])
        self.labels.append(labels)
        self.label_counts.append(
            document_counts.take(labels.items, mode="clip") * (labels.items < len(document_counts))
        )

    def inputs(self) -> I16:
        """Return the packed inputs, with a row for each candidate."""
        offsets = offsets_of(np.array([len(found.items) for found in self.found], np.int64))
        inputs = np.empty((offsets[-1], len(self.names)), np.int16)
        for start, (first, stop) in zip(self.starts, pairwise(offsets), strict=True):
            self.file.read_into(inputs[first:stop], start)
        return inputs


def calibrate(
    gathered: Candidates, model: StoredModel, taxonomy: Taxonomy, n_trained: int, kept: Network | None = None
) -> Calibration | None:
    """Return the calibration for a model of `n_trained` documents, or None if hardly any candidate is true.

    A network that is `kept` takes the gathered inputs. Only its scale and bias are fitted, so its order stays.
    """
    candidates, truth, seed = joined(gathered.found), joined(gathered.labels), model.settings.seed
    inputs, is_true = gathered.inputs(), is_among(candidates, truth)
    if is_true.sum() < MIN_HITS:
        return None
    network = kept or fitted_network(gathered.names, inputs, is_true, np.arange(len(inputs), dtype=np.int32), seed)
    logits = logits_of_packed(network, inputs)
    if kept is None and is_true.sum() < FEW_HITS:
        parts = owners_of(candidates.offsets) % N_PARTS
        for part in range(N_PARTS):
            others = fitted_network(
                gathered.names, inputs, is_true, np.flatnonzero(parts != part).astype(np.int32), seed
            )
            logits[parts == part] = logits_of_packed(others, inputs)[parts == part]
    slope, shift = logistic_fit(logits, is_true)
    places = Lists(candidates.offsets, np.arange(len(logits), dtype=np.int32))
    ranking = likeliest(places, np.float32(slope) * logits + np.float32(shift), model.n_candidates)
    counts = np.concatenate(gathered.found_counts)[ranking.categories]
    ranking = ranking._replace(categories=candidates.items[ranking.categories])
    is_true = is_among(Lists(ranking.offsets, ranking.categories), truth)
    held = HeldLabels(ranking, is_true, counts, truth, np.concatenate(gathered.label_counts))
    thresholds = best_thresholds(ranking, is_true, truth, ["micro-f1", "example-f1"])
    corrections, thresholds["macro-f1"] = fit_corrections(held, n_trained)
    thresholds["psp"] = thresholds["micro-f1"]  # PSP judges a ranking, so it has no threshold of its own
    broader = fit_broader(ranking, truth, taxonomy, model.document_counts, seed)
    cuts, precisions = precision_curve(ranking, is_true)
    return Calibration(rescaled(network, slope, shift), thresholds, cuts, precisions, corrections, broader)


def recalibrated(
    predictor: Predictor,
    labelled: Iterable[tuple[Documents, Lists]],
    scratch: Path | None,
    facts: ModelFacts,
    name: str,
) -> Calibration | None:
    """Return a calibration that is fitted on batches of new documents and their labels, or None if too few are found.

    A network that training fitted keeps its order of labels, and no earlier
    `calibrate` plays a part. A true label that the model lacks may have any number from that of its categories up.
    Refuses labels that do not fit their documents, in the files of this `name`.
    """
    model, evidence, ranker = predictor.model, predictor.evidence, predictor.ranker_for(Selection())
    gathered = Candidates(scratch)
    for documents, labels in labelled:
        batch = ranker.descend(predictor.rows_of(documents), documents.texts)
        gathered.add(evidence.inputs, gathered.described(ranker, batch), labels, model.document_counts)
    if not gathered.labels:
        return None
    old = model.calibration.trained if model.calibration else None
    old = model.calibration.network if model.calibration and not facts.is_recalibrated else old
    trained = aligned(old, evidence.inputs) if old else None
    candidates, logits = joined(gathered.found), logits_of_packed(trained, gathered.inputs()) if trained else None
    if misfit := misfit_of(name, candidates, logits, joined(gathered.labels)):
        judge(misfit, WARNINGS_ONLY)
    calibration = calibrate(gathered, model, predictor.taxonomy, facts.n_documents, trained)
    return calibration and replace(calibration, trained=trained)


def logistic_fit(logits: F32, is_true: Bools) -> tuple[float, float]:
    """Return the positive slope and the shift that make the logits likeliest (Platt, 1999), by Newton's method."""
    slope, shift = 1.0, 0.0
    for _ in range(N_NEWTON_STEPS):
        chances = 0.5 + 0.5 * np.tanh((slope * logits.astype(np.float64) + shift) / 2)
        errors, spreads = chances - is_true, chances * (1 - chances)
        by_slope, by_shift = (errors * logits).sum() + SLOPE_PULL * (slope - 1), errors.sum()
        first, mixed, last = (spreads * logits**2).sum() + SLOPE_PULL, (spreads * logits).sum(), spreads.sum() + 1e-3
        step = np.array([last * by_slope - mixed * by_shift, first * by_shift - mixed * by_slope])
        step /= first * last - mixed**2
        step /= max(1.0, 4 * abs(step[0]), abs(step[1]))  # a long step may overshoot
        slope, shift = max(0.05, slope - float(step[0])), shift - float(step[1])
        if np.abs(step).max() < 1e-3:
            break
    return slope, shift
