"""How far a corpus has moved from the one on which the trees, the idf and the decision rule were fitted."""

from dataclasses import dataclass
from typing import Any

WORTHWHILE_SHARE = 0.5  # of the documents of the last full training, that may come or go before another pays


@dataclass(frozen=True)
class Drift:
    n_trained: int  # documents, at the last full training
    n_changed: int = 0  # documents that came or went since

    @classmethod
    def of(cls, model_facts: dict[str, Any]) -> "Drift":
        return cls(**model_facts.get("drift", {"n_trained": model_facts["n_documents"]}))

    def after(self, n_arrived: int, n_before: int, n_now: int) -> "Drift":
        return Drift(self.n_trained, self.n_changed + n_arrived + max(0, n_before + n_arrived - n_now))

    @property
    def calls_for_training(self) -> bool:
        return self.n_changed >= WORTHWHILE_SHARE * self.n_trained
