"""An open model that turns batches of documents into their labels."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np

from streamhier.kernels.rows import weigh
from streamhier.kernels.table import build_slots, find_places
from streamhier.prediction.budget import NONZERO_BYTES, Budget, document_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.pruning import Batch, cut_short
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.scope import allowed_by
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.sparse import Documents, Ranking, Rows, offsets_of, only_items
from streamhier.store.group import GroupReader
from streamhier.store.model import read_model
from streamhier.store.taxonomy import read_taxonomy

N_SCOPES = 8  # whose masks are kept, each a byte for every category and node


def joined(rankings: list[Ranking]) -> Ranking:
    if len(rankings) == 1:
        return rankings[0]
    counts, categories, scores = zip(*((np.diff(offsets), *rest) for offsets, *rest in rankings), strict=True)
    return Ranking(offsets_of(np.concatenate(counts)), np.concatenate(categories), np.concatenate(scores))


class Predictor:
    """Any number of threads may call it."""

    def __init__(self, store: GroupReader, budget: Budget, language: str | None = None) -> None:
        self.budget, self.model = budget, read_model(store)
        self.taxonomy = read_taxonomy(store).in_language(language)
        self.feature_ids = store.get("features/ids")
        self.slots = build_slots(self.feature_ids, len(self.feature_ids))
        self.graph = graph_of(self.model, None)
        self.loaded = LoadedWeights.of(self.model, budget.n_threads) if budget.loads_weights else None
        self.allowed = lru_cache(N_SCOPES)(partial(allowed_by, self.model, self.taxonomy, self.graph))
        self.own = threading.local()

    def searcher_for(self, selection: Selection) -> Searcher:
        """Return the calling thread's searcher, set to descend only towards the categories that may be given."""
        if not hasattr(self.own, "searcher"):
            self.own.searcher = Searcher(self.model, self.graph, self.loaded)
        self.own.searcher.graph = self.allowed(selection.scope).graph
        return self.own.searcher

    def searcher(self, leaves_only: bool = False) -> Searcher:
        return self.searcher_for(Selection(leaves_only=leaves_only))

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
        ranker = Ranker(self.searcher_for(selection), selection.n_candidates(model.n_candidates), cut.top_k)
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
