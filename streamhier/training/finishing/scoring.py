"""Running the new model over the documents that were held back: to fit its decision rule, and for `--holdout`."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from streamhier.evaluation.measures import Measures
from streamhier.prediction.budget import WEIGHT_BYTES, document_bytes, searcher_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.pruning import cut_short, pruned
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.progress import Progress
from streamhier.sparse import I32, Rows, offsets_of, spans_within
from streamhier.store.group import GroupReader
from streamhier.store.model import Model
from streamhier.training.budget import NONZERO_BYTES
from streamhier.training.context import Context
from streamhier.training.finishing.calibrate import calibrate, held_candidates

Result = TypeVar("Result")


class Rankers:
    """As many rankers as the threads and the memory allow. How documents are dealt to them changes no result."""

    def __init__(self, context: Context, model: Model) -> None:
        self.rows, budget, offsets = context.rows, context.budget, model.tasks.offsets
        each = searcher_bytes(len(model.idf), len(model.document_counts), int(np.diff(offsets).max(initial=0)))
        n_rankers = int(np.clip(budget.finishing_bytes // (each + 2 * budget.reader_bytes), 1, context.n_threads))
        room = budget.finishing_bytes - n_rankers * (each + budget.reader_bytes)
        loads = WEIGHT_BYTES * offsets[-1] < room // 2
        graph, loaded = graph_of(model, None), LoadedWeights.of(model, n_rankers) if loads else None
        self.batch_bytes = max(room // 2 // n_rankers, budget.reader_bytes // 2)
        self.rankers = [Ranker(Searcher(model, graph, loaded), model.n_candidates) for _ in range(n_rankers)]
        self.document_bytes = document_bytes(model.n_candidates, self.rankers[0].beam, len(model.forest.roots))

    def map(self, work: Callable[[Ranker, I32, Rows], Result], documents: I32, extra_bytes: int) -> Iterator[Result]:
        """`work` on batches of the documents, in their order. It takes `extra_bytes` more for each document."""
        sizes = NONZERO_BYTES * self.rows.lengths[documents].astype(np.int64) + self.document_bytes + extra_bytes
        capacity = min(self.batch_bytes, int(sizes.sum()) // len(self.rankers) + int(sizes.max()))
        batches = (documents[start:stop] for start, stop in spans_within(offsets_of(sizes), capacity))

        def run(ranker: Ranker, batch: I32) -> Result:
            return work(ranker, batch, self.rows.load(batch, 1).rows)

        with ThreadPoolExecutor(len(self.rankers)) as threads:
            while some := list(islice(batches, len(self.rankers))):
                yield from threads.map(run, self.rankers, some)


def fit_and_score(
    context: Context, model: Model, segments: list[GroupReader], progress: Progress
) -> tuple[Model, dict[str, float] | None]:
    """The model with its decision rule fitted, and its measures on the documents that `--holdout` left out."""
    held, left_out = context.roles.held, context.roles.left_out
    if not len(held) and not len(left_out):
        return model, None
    rankers = Rankers(context, model)
    if len(held):
        progress.start("Fitting the decision rule")
        truth = context.rows.pieces.labels_of(held)
        # A document's own label must not count towards how common that label is: the count would give it away.
        counts = model.document_counts - np.bincount(truth.items, minlength=len(model.document_counts))
        overrides_bytes = math.ceil(3 * sum(segment.n_bytes("held") for segment in segments) / len(held))
        parts = rankers.map(
            partial(held_candidates, segments, counts.astype(np.int32), context.space.n_shared), held, overrides_bytes
        )
        model = replace(model, calibration=calibrate(parts, truth, model.settings.seed))
    if not len(left_out):
        return model, None

    progress.start("Scoring the documents left out", len(left_out))
    for ranker in rankers.rankers:
        ranker.model = model
    cut, measures, done = Cut.of(Selection(), model), Measures(context.corpus.taxonomy()), 0
    rankings = rankers.map(lambda ranker, _, rows: (cut_short(ranker.rank(rows), cut), None), left_out, 0)
    for ranking, _ in pruned(rankings, cut, context.scratch):
        documents = left_out[done : done + len(ranking.offsets) - 1]
        measures.add(context.rows.pieces.labels_of(documents), ranking)
        done += len(documents)
        progress.advance(len(documents))
    return model, measures.result()
