"""An open model that turns batches of documents into their labels."""

import math
import threading
from functools import cached_property, lru_cache, partial

from streamhier.evidence.sources import Evidence
from streamhier.features.space import FeatureSpace
from streamhier.prediction.broader import Broadener
from streamhier.prediction.budget import INPUT_NONZERO_BYTES, PredictionBudget, document_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.long_texts import LongTexts
from streamhier.prediction.priors import corrected
from streamhier.prediction.pruning import cut_short
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.scope import allowed_by
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.prediction.verdicts import overruled, verdicts_on
from streamhier.sparse import Documents, Ranking, Rows, Strings, joined, only_items, sliced
from streamhier.store.model import read_model
from streamhier.store.model_facts import ModelStore
from streamhier.store.taxonomy import read_taxonomy

N_SCOPES = 8  # whose masks are kept, each a byte for every category and node


class Predictor:
    """Any number of threads may call it."""

    def __init__(self, store: ModelStore, budget: PredictionBudget, language: str | None = None) -> None:
        self.budget, self.model = budget, read_model(store, budget.loads_weights)
        self.taxonomy = read_taxonomy(store.group).in_language(language)
        self.space = FeatureSpace.of_model(store, self.model)
        self.space.slots  # noqa: B018  (built now, and not by several threads at once)
        self.graph = graph_of(self.model, None)
        self.loaded = LoadedWeights.of(self.model, budget.n_threads) if budget.loads_weights else None
        self.evidence = Evidence(self.model)
        for source in self.evidence.sources.values():
            source.prepare()
        self.allowed = lru_cache(N_SCOPES)(partial(allowed_by, self.model, self.evidence, self.taxonomy, self.graph))
        self.long_texts = LongTexts.of(store.facts, self.space, budget.batch_bytes)
        self.own = threading.local()

    @cached_property
    def broadener(self) -> Broadener:
        """Only for a model that can back off."""
        assert self.model.calibration and self.model.calibration.broader
        return Broadener(self.taxonomy, self.model.document_counts, self.model.calibration.broader)

    def ranker_for(self, selection: Selection) -> Ranker:
        """Return a ranker on the calling thread's buffers, which gives only what the selection allows."""
        if not hasattr(self.own, "searcher"):
            self.own.searcher = Searcher(self.model, self.graph, self.loaded)
        is_allowed, self.own.searcher.graph = self.allowed(selection.searched_scope)
        n_labels = selection.n_candidates(self.model.n_candidates)
        return Ranker(self.own.searcher, self.evidence, is_allowed, n_labels, selection.n_needed)

    def rows_of(self, documents: Documents) -> Rows:
        """The documents in the model's feature numbers and weighting, without the features that it does not know."""
        return self.space.rows_of(documents)

    def document_bytes(self, selection: Selection) -> int:
        """Return what ranking one document takes, besides its features."""
        ranker = self.ranker_for(selection)
        return document_bytes(ranker.n_labels, ranker.beam, len(self.model.forest.roots))

    def adjusted(self, ranking: Ranking, texts: Strings | None, ranker: Ranker, selection: Selection) -> Ranking:
        """Return the ranking of whole documents with what long texts and the selection's measure call for."""
        ranking = self.long_texts.reranked(ranking, texts, ranker) if self.long_texts else ranking
        return corrected(ranking, selection, self.model)

    def label_rows(self, rows: Rows, texts: Strings | None, selection: Selection, n_pieces: int = 0) -> Ranking:
        """`label` for rows in the model's feature space, all in one search. The last may be the long texts' pieces."""
        model, cut, ranker = self.model, Cut.of(selection, self.model), self.ranker_for(selection)
        ranking = ranker.rank(rows, texts)
        texts = texts.sliced(0, len(texts) - n_pieces) if texts and n_pieces else texts
        ranking = self.adjusted(ranking, texts, ranker, selection)
        if selection.back_off:
            ranking = self.broadener.deepest(ranking, cut.threshold)
            if model.verdicts and texts:  # those on broader categories
                ranking = overruled(ranking, verdicts_on(model.verdicts, texts), ranker.is_allowed)
        if selection.scope != selection.searched_scope:
            ranking = only_items(ranking, self.allowed(selection.scope)[0][ranking.categories])
        return cut_short(ranking, cut)

    def label(self, documents: Documents, selection: Selection) -> Ranking:
        """Each document's labels. Global pruning, where the selection calls for it, is left to `pruned`."""
        rows = self.rows_of(documents)
        room = max(self.budget.batch_bytes - INPUT_NONZERO_BYTES * len(documents.values), self.budget.batch_bytes // 4)
        n_at_once = max(1, room // self.document_bytes(selection)) if len(documents) > 1 else 1
        if len(documents) <= n_at_once:
            return self.label_rows(rows, documents.texts, selection)
        parts, n_at_once = [], math.ceil(len(documents) / math.ceil(len(documents) / n_at_once))
        for start in range(0, len(documents), n_at_once):
            texts = None if documents.texts is None else documents.texts.sliced(start, start + n_at_once)
            parts.append(self.label_rows(sliced(rows, start, start + n_at_once), texts, selection))
        return joined(parts)
