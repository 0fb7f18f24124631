"""What the user asks of a prediction, and what that means for one model."""

import math
from dataclasses import dataclass

import numpy as np

from streamhier.errors import SettingsError
from streamhier.store.model import Model

MAX_LABELS = 1000
MEASURES = ("micro-f1", "macro-f1", "example-f1")


@dataclass(frozen=True)
class Selection:
    """The selection flags. With none, the model's own rule decides."""

    top_k: int | None = None
    threshold: float | None = None
    mean_labels: float | None = None
    min_precision: float | None = None
    optimize: str | None = None
    leaves_only: bool = False

    def __post_init__(self) -> None:
        ranges = {
            "top_k": (1, MAX_LABELS),
            "threshold": (0, 1),
            "mean_labels": (1, MAX_LABELS),
            "min_precision": (0, 1),
        }
        for name, (low, high) in ranges.items():
            if getattr(self, name) is not None and not low <= getattr(self, name) <= high:
                raise SettingsError(f"{flag(name)} must be from {low} to {high}, not {getattr(self, name)}")
        if self.optimize not in (None, *MEASURES):
            raise SettingsError(f"--optimize must be one of {', '.join(MEASURES)}, not {self.optimize!r}")
        given = [
            name
            for name in ("threshold", "mean_labels", "min_precision", "optimize")
            if getattr(self, name) is not None
        ]
        if len(given) > 1:
            raise SettingsError(f"{flag(given[0])} and {flag(given[1])} each set the threshold: give one of them")

    def n_candidates(self, of_model: int) -> int:
        """How many labels to rank for each document."""
        return max(of_model, self.top_k or 0, min(MAX_LABELS, math.ceil(4 * (self.mean_labels or 0))))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Cut:
    """Where each document's ranking ends."""

    top_k: int | None
    threshold: float = 0.0  # labels below it are dropped
    mean_labels: float | None = None  # if given, the threshold follows from all documents' scores
    keeps_best: bool = True  # whatever the threshold

    @classmethod
    def of(cls, selection: Selection, model: Model) -> "Cut":
        settings, top_k = model.settings, selection.top_k
        if selection.min_precision is not None:
            return cls(top_k, threshold_for_precision(model, selection.min_precision), keeps_best=False)
        if selection.optimize is not None and model.calibration is None:
            raise uncalibrated("--optimize")
        if selection.optimize is None and (top_k, selection.threshold, selection.mean_labels) != (None, None, None):
            return cls(top_k, selection.threshold or 0.0, selection.mean_labels)
        if model.calibration:
            return cls(top_k, model.calibration.thresholds[selection.optimize or settings.optimize])
        return (
            cls(None, mean_labels=settings.mean_labels) if settings.rule == "lshtc3" else cls(None, settings.threshold)
        )


def uncalibrated(asked: str) -> SettingsError:
    return SettingsError(
        f"{asked} needs a model that was calibrated on held-out documents. "
        "Train with the preset default or best on 2,000 documents or more, with labels that recur, or use --threshold"
    )


def threshold_for_precision(model: Model, precision: float) -> float:
    if model.calibration is None:
        raise uncalibrated("--min-precision")
    reached = np.flatnonzero(model.calibration.precisions >= precision)
    if not len(reached):
        most = math.floor(100 * model.calibration.precisions.max(initial=0)) / 100
        raise SettingsError(
            f"a precision of {precision} is out of this model's reach: held-out documents support {most} at most"
        )
    return float(model.calibration.cuts[reached[-1]])
