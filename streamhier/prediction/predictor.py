"""An open model that turns batches of documents into their labels."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import numpy as np

from streamhier.errors import SettingsError
from streamhier.kernels.descent import Graph
from streamhier.kernels.rows import weigh
from streamhier.kernels.table import build_slots, find_places
from streamhier.prediction.budget import NONZERO_BYTES, Budget, document_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.pruning import Batch, cut_short
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.sparse import Documents, Ranking, Rows, offsets_of, only_items
from streamhier.store.group import GroupReader
from streamhier.store.model import read_model
from streamhier.store.taxonomy import read_taxonomy


def joined(rankings: list[Ranking]) -> Ranking:
    if len(rankings) == 1:
        return rankings[0]
    counts, categories, scores = zip(*((np.diff(offsets), *rest) for offsets, *rest in rankings), strict=True)
    return Ranking(offsets_of(np.concatenate(counts)), np.concatenate(categories), np.concatenate(scores))


class Predictor:
    """Any number of threads may call it."""

    def __init__(self, store: GroupReader, budget: Budget) -> None:
        self.budget, self.model, self.taxonomy = budget, read_model(store), read_taxonomy(store)
        self.feature_ids = store.get("features/ids")
        self.slots = build_slots(self.feature_ids, len(self.feature_ids))
        self.graph = graph_of(self.model, None)
        self.loaded = LoadedWeights.of(self.model, budget.n_threads) if budget.loads_weights else None
        self.own = threading.local()

    @cached_property
    def graph_to_leaves(self) -> Graph:
        """The graph in which only categories without children may be given."""
        is_leaf = np.bincount(self.taxonomy.acyclic_edges()[0], minlength=self.taxonomy.n_categories) == 0
        graph = graph_of(self.model, is_leaf)
        if not graph.is_allowed[self.model.forest.roots].all():
            raise SettingsError("--leaves-only leaves nothing to predict: no training document had a leaf as its label")
        return graph

    def searcher(self, leaves_only: bool = False) -> Searcher:
        """This thread's."""
        if not hasattr(self.own, "searcher"):
            self.own.searcher = Searcher(self.model, self.graph, self.loaded)
        self.own.searcher.graph = self.graph_to_leaves if leaves_only else self.graph
        return self.own.searcher

    def rows_of(self, documents: Documents) -> Rows:
        """The documents in the model's feature numbers and weighting, without the features that it does not know."""
        features = find_places(self.slots, self.feature_ids, documents.features)
        rows = only_items(Rows(documents.offsets, features, documents.values), features >= 0)
        if self.model.settings.weighting == "tfidf":
            weigh(rows, self.model.idf)
        return rows

    def label(self, documents: Documents, selection: Selection) -> Ranking:
        """Each document's labels. Global pruning, where the selection calls for it, is left to `pruned`."""
        model, rows, cut = self.model, self.rows_of(documents), Cut.of(selection, self.model)
        ranker = Ranker(self.searcher(selection.leaves_only), selection.n_candidates(model.n_candidates), cut.top_k)
        room = max(self.budget.batch_bytes - NONZERO_BYTES * len(documents.values), self.budget.batch_bytes // 4)
        n_at_once = max(1, room // document_bytes(ranker.n_labels, ranker.beam, len(model.forest.roots)))
        parts = (rows.offsets[start : start + n_at_once + 1] for start in range(0, max(1, len(documents)), n_at_once))
        return joined([cut_short(ranker.rank(rows._replace(offsets=part)), cut) for part in parts])

    def label_all(self, batches: Iterable[Documents], selection: Selection) -> Iterator[Batch]:
        """`label` on all threads, in input order."""
        waiting: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(self.budget.n_threads) as threads:
            for batch in batches:
                if len(waiting) == self.budget.n_threads:
                    waiting[0].result()
                waiting.append(threads.submit(lambda batch: (self.label(batch, selection), batch.ids), batch))
                del batch
                while waiting and waiting[0].done():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
