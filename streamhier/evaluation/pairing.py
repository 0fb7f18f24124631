"""Pairing each document's true labels with its predicted ones, in batches of category indices."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat, zip_longest

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.predictions import Predicted
from streamhier.formats.source import quoted
from streamhier.progress import Progress
from streamhier.sparse import Lists, Ranking, offsets_of

BATCH = 1 << 16  # labels and documents

Gold = tuple[str | None, list[str]]
Pair = tuple[list[str], Predicted]


def pair_up(gold: Iterable[Gold], predictions: Iterable[Predicted], name: str, progress: Progress) -> Iterator[Pair]:
    """Documents pair up by their order. Where both sides have ids, those must agree."""
    pairs, has_warned = zip_longest(gold, predictions), False
    for number, (true, predicted) in enumerate(pairs, 1):
        if true is None or predicted is None:
            n_more = sum(1 for pair in chain([(true, predicted)], pairs) if not is_blank_line(*pair))
            if n_more:
                counts = number - 1 + n_more * (true is None), number - 1 + n_more * (true is not None)
                cause = "it has predictions for {:,} documents, but the gold files have {:,}".format(*counts)
                raise InputError.at(name, None, f"{cause}. Give evaluate the files that predict had")
        elif predicted.id is not None and true[0] not in (None, predicted.id):
            cause = f"this is document {quoted(predicted.id)}, where the gold files have {quoted(true[0])}"
            raise InputError.at(name, predicted.line, f"{cause}. Give evaluate the files that predict had, in order")
        else:
            if true[0] is None and predicted.id not in (None, str(number)) and not has_warned:
                cause = f"document {number:,} has the id {quoted(predicted.id)}, which the gold files cannot confirm"
                progress.warn(f"{name}, line {predicted.line}: {cause}. Documents are paired by their order.")
                has_warned = True
            yield true[1], predicted


def is_blank_line(true: Gold | None, predicted: Predicted | None) -> bool:
    return true is None and predicted is not None and predicted.id is None and not predicted.labels


def in_batches(pairs: Iterable[Pair], numbers: Mapping[str, int]) -> Iterator[tuple[Lists, Ranking]]:
    """A label counts once in a document. Scores are NaN where the predictions have none."""
    truth: list[Iterable[str]] = []
    rankings: list[dict[str, float]] = []
    size = 0
    for true, predicted in pairs:
        ranking: dict[str, float] = {}
        for label, score in zip(predicted.labels, predicted.scores or repeat(math.nan), strict=False):
            ranking.setdefault(label, score)
        truth.append(dict.fromkeys(true))
        rankings.append(ranking)
        size += 1 + len(true) + len(ranking)
        if size >= BATCH:
            yield as_arrays(truth, rankings, numbers)
            truth, rankings, size = [], [], 0
    yield as_arrays(truth, rankings, numbers)


def as_arrays(truth: list, rankings: list[dict[str, float]], numbers: Mapping[str, int]) -> tuple[Lists, Ranking]:
    def numbered(rows: list) -> Lists:
        sizes = np.fromiter(map(len, rows), np.int64)
        return Lists(offsets_of(sizes), np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int32))

    scores = np.fromiter(chain.from_iterable(map(dict.values, rankings)), np.float32)
    return numbered(truth), Ranking(*numbered(rankings), scores)
