"""A model's arrays, to the store and back. `docs/stores.md` describes each."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamhier.config import Settings
from streamhier.hierarchy.forest import Forest
from streamhier.sparse import F32, I32, I64, U64, Lists
from streamhier.store.arrays import ArrayReader
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.model_facts import ModelFacts, ModelStore
from streamhier.store.network import Network, read_network, write_network
from streamhier.store.weights import Tasks, Weights, read_tasks, segments_of, weights_in, write_tasks

SEEN = "history/word_hashes"  # of the documents that the weights have seen, ascending
TRAINED = "calibration/trained_network"
CORRECTIONS, BROADER = "calibration/corrections/", "calibration/broader/"
BROADER_INPUTS = "sum", "any", "highest", "own", "total", "share_of_total", "share_of_documents"
LARGE_ARRAYS = "embeddings/neighbours_vectors"  # which stay on disk when the weights do

Arrays = dict[str, Any]  # of one source of evidence, by name


class LeftOnDisk(NamedTuple):
    """Stands for an array of `LARGE_ARRAYS` that was not loaded."""

    group: GroupReader
    name: str

    def reader(self) -> ArrayReader:
        return self.group.array(self.name)


class Correction(NamedTuple):
    """A label with n training documents is ranked by its probability times (n + smoothing)^-power + floor."""

    smoothing: float
    power: float
    floor: float

    def weights(self, document_counts: I32) -> np.ndarray:
        return (document_counts + self.smoothing) ** -self.power + self.floor


class Broader(NamedTuple):
    """What backing off to broader categories needs."""

    network: Network | None  # gives their probabilities. None if there were too few to fit one
    obvious: I32  # the categories that nearly every document lies under
    cuts: F32  # descending probabilities
    precisions: F32  # promised for the deepest categories that reach each cut


@dataclass(frozen=True)
class Calibration:
    """What was fitted on held-out documents."""

    network: Network  # turns the evidence for a label into a probability
    thresholds: dict[str, float]  # by the measure that each maximises
    cuts: F32  # descending probabilities
    precisions: F32  # promised for the labels from each cut up
    corrections: dict[str, Correction]  # by measure. Its threshold is then one for corrected scores
    broader: Broader | None  # None in formats 1 and 2
    trained: Network | None = None  # after `calibrate`: the one of training, from which every later one starts


class Verdicts(NamedTuple):
    """What people have accepted and rejected for some texts."""

    text_keys: U64  # ascending
    offsets: I64
    items: I32  # an accepted category, or the complement of a rejected one


@dataclass(frozen=True)
class StoredModel:
    """All that prediction needs besides the categories' names."""

    settings: Settings
    forest: Forest
    tasks: Tasks
    weights: Weights
    idf: F32  # for each feature
    document_counts: I32  # for each category, the training documents that it labels
    n_candidates: int  # labels that each tree proposes for a document
    evidence: dict[str, Arrays]  # by the name of each source besides the trees
    calibration: Calibration | None
    verdicts: Verdicts | None = None
    starting_weights: dict[str, list[float]] | None = None  # by input, in a model with few documents

    @property
    def can_back_off(self) -> bool:
        return bool(self.calibration and self.calibration.broader)


def write_forest(group: GroupWriter, forest: Forest) -> None:
    group.put("forest/child_offsets", forest.children.offsets)
    group.put("forest/children", forest.children.items)
    group.put("forest/categories", forest.categories)
    group.put("forest/roots", forest.roots)


def read_forest(group: GroupReader) -> Forest:
    children = Lists(group.get("forest/child_offsets"), group.get("forest/children"))
    return Forest(children, group.get("forest/categories"), group.get("forest/roots"))


def read_evidence(group: GroupReader, sources: list[str], loads_large: bool) -> dict[str, Arrays]:
    evidence: dict[str, Arrays] = {source: {} for source in sources}
    for name in group.records:
        source, _, array = name.partition("/")
        if source in evidence:
            is_loaded = loads_large or not name.startswith(LARGE_ARRAYS)
            evidence[source][array] = group.get(name) if is_loaded else LeftOnDisk(group, name)
    return evidence


def write_calibration(group: GroupWriter, calibration: Calibration | None) -> dict[str, Any]:
    """Write the arrays under `calibration/`, and return the facts that belong with them."""
    if calibration is None:
        return {"thresholds": None, "inputs": None}
    write_network(group, calibration.network)
    group.put("calibration/cuts", calibration.cuts)
    group.put("calibration/precisions", calibration.precisions)
    for measure, correction in calibration.corrections.items():
        group.put(CORRECTIONS + measure, np.array(correction, np.float64))
    if broader := calibration.broader:
        if broader.network:
            write_network(group, broader.network, f"{BROADER}network")
        for name in Broader._fields[1:]:
            group.put(BROADER + name, getattr(broader, name))
    if calibration.trained:
        write_network(group, calibration.trained, TRAINED)
    return {"thresholds": calibration.thresholds, "inputs": list(calibration.network.inputs)}


def read_calibration(group: GroupReader, facts: ModelFacts) -> Calibration | None:
    if facts.thresholds is None:
        return None
    cuts, precisions = group.get("calibration/cuts"), group.get("calibration/precisions")
    trained = read_network(group, facts.inputs, TRAINED) if TRAINED in group else None
    corrected = (measure for measure in facts.thresholds if CORRECTIONS + measure in group)
    corrections = {measure: Correction(*group.get(CORRECTIONS + measure).tolist()) for measure in corrected}
    network = read_network(group, facts.inputs)
    return Calibration(network, facts.thresholds, cuts, precisions, corrections, read_broader(group), trained)


def read_broader(group: GroupReader) -> Broader | None:
    if f"{BROADER}cuts" not in group:
        return None
    name = f"{BROADER}network"
    network = read_network(group, list(BROADER_INPUTS), name) if name in group else None
    return Broader(network, *(group.get(BROADER + name) for name in Broader._fields[1:]))


def write_model(group: GroupWriter, model: StoredModel, feature_ids: U64) -> dict[str, Any]:
    """Write all but the taxonomy and the weights, and return the facts that belong in the manifest."""
    write_forest(group, model.forest)
    group.put("features/ids", feature_ids)
    group.put("features/idf", model.idf)
    group.put("taxonomy/document_counts", model.document_counts)
    for source, arrays in model.evidence.items():
        for name, values in arrays.items():
            group.put(f"{source}/{name}", values)
    for name, values in model.verdicts._asdict().items() if model.verdicts else ():
        group.put(f"verdicts/{name}", values)
    facts = write_tasks(group, model.tasks, model.weights) | write_calibration(group, model.calibration)
    return facts | {
        "settings": model.settings.model_dump(),
        "n_features": len(feature_ids),
        "n_nodes": model.forest.n_nodes,
        "n_trees": len(model.forest.roots),
        "n_classifiers": len(model.forest.children.items),
        "n_candidates": model.n_candidates,
        "sources": list(model.evidence),
        "starting_weights": model.starting_weights,
    }


def read_model(store: ModelStore, loads_large: bool = True) -> StoredModel:
    group, facts = store.group, store.facts
    return StoredModel(
        settings=facts.settings,
        forest=read_forest(group),
        tasks=read_tasks(group),
        weights=weights_in(segments_of(store), facts.n_features),
        idf=group.get("features/idf"),
        document_counts=group.get("taxonomy/document_counts"),
        n_candidates=facts.n_candidates,
        evidence=read_evidence(group, facts.sources, loads_large),
        calibration=read_calibration(group, facts),
        starting_weights=group.facts.get("starting_weights"),
        verdicts=Verdicts(*(group.get(f"verdicts/{name}") for name in Verdicts._fields))
        if "verdicts/items" in group
        else None,
    )
