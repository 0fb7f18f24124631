"""A model's arrays, to the store and back. `docs/stores.md` describes each."""

from dataclasses import dataclass
from typing import Any

from streamhier.config import EARLIER_MEANINGS, Settings, resolve_settings
from streamhier.hierarchy.forest import Forest
from streamhier.sparse import F32, I32, LANES, U64, F32Matrix, Lists, Rows
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.weights import Tasks, Weights, read_tasks, read_weights, write_tasks


@dataclass(frozen=True)
class Calibration:
    """What was fitted on held-out documents."""

    network: F32Matrix  # turns a label's path scores into a probability
    thresholds: dict[str, float]  # by the measure that each maximises
    cuts: F32  # descending probabilities
    precisions: F32  # promised for the labels from each cut up


@dataclass(frozen=True)
class Model:
    """All that prediction needs besides the categories' names."""

    settings: Settings
    forest: Forest
    tasks: Tasks
    weights: Weights
    idf: F32  # for each feature
    document_counts: I32  # for each category, the training documents that it labels
    n_candidates: int  # labels that each tree proposes for a document
    centroids: Rows | None  # a row for each category
    calibration: Calibration | None


def write_forest(group: GroupWriter, forest: Forest) -> None:
    group.put("forest/child_offsets", forest.children.offsets)
    group.put("forest/children", forest.children.items)
    group.put("forest/categories", forest.categories)
    group.put("forest/roots", forest.roots)


def read_forest(group: GroupReader) -> Forest:
    children = Lists(group.get("forest/child_offsets"), group.get("forest/children"))
    return Forest(children, group.get("forest/categories"), group.get("forest/roots"))


def write_centroids(group: GroupWriter, centroids: Rows | None) -> None:
    for name, values in centroids._asdict().items() if centroids else ():
        group.put(f"centroids/{name}", values)


def read_centroids(group: GroupReader) -> Rows | None:
    return Rows(*(group.get(f"centroids/{name}") for name in Rows._fields)) if "centroids/values" in group else None


def write_model(group: GroupWriter, model: Model, feature_ids: U64) -> dict[str, Any]:
    """Write all but the taxonomy and the weights, and return the facts that belong in the manifest."""
    write_forest(group, model.forest)
    group.put("features/ids", feature_ids)
    group.put("features/idf", model.idf)
    group.put("taxonomy/document_counts", model.document_counts)
    write_centroids(group, model.centroids)
    if model.calibration:
        group.put("calibration/network", model.calibration.network.reshape(-1))
        group.put("calibration/cuts", model.calibration.cuts)
        group.put("calibration/precisions", model.calibration.precisions)
    return write_tasks(group, model.tasks, model.weights) | {
        "settings": model.settings.model_dump(),
        "n_features": len(feature_ids),
        "n_nodes": model.forest.n_nodes,
        "n_trees": len(model.forest.roots),
        "n_classifiers": len(model.forest.children.items),
        "n_candidates": model.n_candidates,
        "thresholds": model.calibration.thresholds if model.calibration else None,
    }


def settings_of(group: GroupReader) -> Settings:
    """A model's settings. One that it does not record takes the value in force before the setting existed."""
    return resolve_settings(**EARLIER_MEANINGS | group.facts["settings"])


def read_model(group: GroupReader) -> Model:
    calibration = None
    if "calibration/network" in group:
        calibration = Calibration(
            group.get("calibration/network").reshape(-1, LANES),
            group.facts["thresholds"],
            group.get("calibration/cuts"),
            group.get("calibration/precisions"),
        )
    return Model(
        settings=settings_of(group),
        forest=read_forest(group),
        tasks=read_tasks(group),
        weights=read_weights(group),
        idf=group.get("features/idf"),
        document_counts=group.get("taxonomy/document_counts"),
        n_candidates=group.facts["n_candidates"],
        centroids=read_centroids(group),
        calibration=calibration,
    )
