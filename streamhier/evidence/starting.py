"""The starting rule: probabilities by weights that ship with the product, for a model with few documents or none.

A candidate's score is a weighted sum of its inputs. Its probability is the softmax over the document's candidates and
one more score, which stands for none of them. `tools/fit_starting_weights.py` makes the weights.
"""

import math
import tomllib
from collections.abc import Collection
from operator import mul
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamhier.sparse import F32, F32Matrix, Lists, owners_of

WEIGHTS_FILE = Path(__file__).with_name("starting_weights.toml")
NONE = "none"  # the name of the weight that is the score of no candidate
# Where labels recur, a fitted network learns that no other category is ever right. This keeps one its own name.
UNSEEN_NAME_WEIGHT = 12.0
WIDEST_LOGIT = 16.0


class Conditions(NamedTuple):
    """What a model's documents show of its task, which is 0 without any; and what its vocabulary does."""

    breadth: float  # nears 1 as they have more distinct labels
    recurrence: float  # the share of their labels that occur more than once
    names_failing: float  # how much less often than usual their nearest names are right
    synonymy: float  # the share of the categories that have several names


def shipped_weights(sources: Collection[str]) -> dict[str, list[float]]:
    """Return the weights of each input, for a model with these sources."""
    return tomllib.loads(WEIGHTS_FILE.read_text())["with_encoder" if "embeddings" in sources else "without_encoder"]


class StartingRule:
    def __init__(self, table: dict[str, list[float]], conditions: Conditions, inputs: tuple[str, ...]) -> None:
        """An input's weight is its first number in the table, plus each further one times its condition."""
        weights = {name: math.fsum(map(mul, row, (1, *conditions))) for name, row in table.items()}
        self.columns = [(column, weights[name]) for column, name in enumerate(inputs) if name in weights]
        self.none, self.unseen_name = weights[NONE], UNSEEN_NAME_WEIGHT * conditions.recurrence
        self.is_name, self.has_documents = inputs.index("profiles.is_name"), inputs.index("profiles.has_documents")

    def logits(self, candidates: Lists, inputs: F32Matrix) -> F32:
        scores, owners = np.full(len(inputs), -self.none), owners_of(candidates.offsets)
        for column, weight in self.columns:  # a matrix product would round by the size of the batch
            scores += weight * inputs[:, column]
        scores += self.unseen_name * inputs[:, self.is_name] * (1 - inputs[:, self.has_documents])
        odds = np.exp(scores.clip(-200, 200))
        others = (np.bincount(owners, odds)[owners] - odds).clip(0) + 1
        return (scores - np.log(others)).clip(-WIDEST_LOGIT, WIDEST_LOGIT).astype(np.float32)
