"""Why a document gets its labels: the routes through the model's trees, with each edge's score and heaviest words."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamhier.errors import SettingsError
from streamhier.formats.text import terms_of
from streamhier.hierarchy.paths import Paths
from streamhier.kernels.descent import edge_score
from streamhier.prediction.choice import Selection
from streamhier.prediction.labeller import Labeller
from streamhier.prediction.results import Explanation, Label, Route, Step, Words
from streamhier.prediction.search import LoadedWeights
from streamhier.sparse import F64, I32, LANES, Documents, Lists, group_by, owners_of
from streamhier.store.arrays import ArrayReader

MOST_ROUTES = 1000  # of a DAG to one leaf, that are tried in search of the one taken
ROUNDING = 1e-4  # by which the search's 32-bit scores may differ from ours
N_EXAMPLES = 3  # categories that stand for a made-up node


class Edge(NamedTuple):
    """What one edge makes of one document."""

    child: int
    output: float | None
    score: float
    places: np.ndarray  # of the document's features that the edge has weights for
    amounts: F64  # that each of those adds to the output


class Explainer:
    """The tables that all explanations with one model share."""

    def __init__(self, labeller: Labeller) -> None:
        self.labeller, self.forest, self.taxonomy = labeller, labeller.model.forest, labeller.taxonomy
        self.paths, self.sources = Paths(self.taxonomy), owners_of(self.forest.children.offsets)
        self.is_leaf = self.forest.n_children == 0

    @cached_property
    def edges_into(self) -> Lists:
        children = self.forest.children.items
        return group_by(children, np.arange(len(children)), self.forest.n_nodes)

    def explain(
        self, document: Documents, text: str | None, selection: Selection, label: Label | None, n_words: int
    ) -> list[Explanation]:
        """The labels that the selection gives the one document, or else `label`. `text` is what it was made from."""
        if n_words < 0:
            raise SettingsError(f"--words must be 0 or more, not {n_words}")
        trace = Trace(self, document, text, selection, n_words)
        if label is not None:
            return [trace.explanation(self.category_of(str(label)))]
        return list(map(trace.explanation, self.labeller.rank(iter([document]), selection).categories.tolist()))

    def category_of(self, label: str) -> int:
        """The label with this id or, in any letter case, this id or name."""
        ids, name_of, wanted = self.taxonomy.ids, self.taxonomy.name_of, label.strip().casefold()
        given = self.labeller.label_categories.tolist()
        found = [one for one in given if ids[one] == label]
        found = found or [one for one in given if wanted in (ids[one].casefold(), name_of(one).casefold())]
        if not found:
            raise SettingsError(f"the model has no label {label!r}. It knows those that its training documents had")
        if len(found) > 1:
            raise SettingsError(f"the label {label!r} could mean {ids[found[0]]!r} or {ids[found[1]]!r}. Give its id")
        return found[0]

    def examples_under(self, node: int) -> str:
        """The first categories that a made-up node leads to."""
        names: list[str] = []
        waiting = deque([node])
        while waiting and len(names) <= N_EXAMPLES:
            node = waiting.popleft()
            if self.forest.categories[node] >= 0:
                names.append(self.taxonomy.name_of(self.forest.categories[node]))
            else:
                waiting.extend(self.forest.children_of(node).tolist())
        return ", ".join(names[:N_EXAMPLES] + ["…"] * (len(names) > N_EXAMPLES))


class Trace:
    """One document's way through the model."""

    def __init__(self, explainer: Explainer, document: Documents, text: str | None, selection: Selection, n_words: int):
        self.explainer, self.labeller, self.n_words = explainer, explainer.labeller, n_words
        labeller = self.labeller
        self.rows = labeller.rows_of(document)
        ranker = labeller.ranker_for(selection)
        self.rule, self.proposals = ranker.rule, ranker.descend(self.rows, document.texts).leaves
        ranking = ranker.rank(self.rows, document.texts)
        self.scores = dict(zip(ranking.categories.tolist(), ranking.scores.tolist(), strict=True))
        terms = {} if text is None or labeller.text is None else terms_of(text, labeller.text)
        self.words: list[str | int] = [terms.get(id_, id_) for id_ in labeller.feature_ids[self.rows.features].tolist()]
        self.edges: dict[int, Edge] = {}
        self.readers: dict[int, list[ArrayReader]] = {}

    def explanation(self, category: int) -> Explanation:
        explainer, forest = self.explainer, self.explainer.forest
        leaves = np.flatnonzero((forest.categories == category) & explainer.is_leaf).tolist()  # a tree at a time
        categories, scores = (part.reshape(len(forest.roots), -1) for part in self.proposals[:2])
        routes, totals = [], np.zeros(len(self.words))
        for tree, leaf in enumerate(leaves):
            proposed = scores[tree][categories[tree] == category]
            edges = self.route_to(leaf, float(proposed[0]) if len(proposed) else 1.0)
            routes.append(Route(list(map(self.step, edges)), math.prod(e.score for e in edges), len(proposed) > 0))
            for edge in edges:
                totals[edge.places] += edge.amounts / len(leaves)
        label, name = self.labeller.spelling(category)
        words = self.heaviest(np.flatnonzero(totals), totals[totals != 0])
        return Explanation(label, name, self.scores.get(category), explainer.paths.path_of(category), words, routes)

    def route_to(self, leaf: int, most: float) -> list[Edge]:
        """The best route that scores no more than `most`. In a DAG, the search may have missed better ones."""
        for score, edges in islice(self.routes_to(leaf), MOST_ROUTES):
            if score <= most * (1 + ROUNDING):
                return edges
        return next(self.routes_to(leaf))[1]

    def routes_to(self, leaf: int) -> Iterator[tuple[float, list[Edge]]]:
        """All routes from the root, best first: A* upwards, guided by each node's best score from above."""
        sources, into = self.explainer.sources, self.explainer.edges_into
        above, waiting = {}, [leaf]
        while waiting:
            if (node := waiting.pop()) not in above:
                above[node] = into.items[into.offsets[node] : into.offsets[node + 1]].tolist()
                waiting += sources[above[node]].tolist()
        best: dict[int, float] = {}
        for node in sorted(above, key=self.labeller.graph.levels.__getitem__):
            best[node] = max((best[sources[edge]] * self.edge(edge).score for edge in above[node]), default=1.0)
        # An entry: minus the best score that it can reach, the newest first, its top node, its score, its edges.
        heap: list[tuple[float, int, int, float, tuple]] = [(-best[leaf], 0, leaf, 1.0, ())]
        age = 0
        while heap:
            bound, _, node, score, below = heapq.heappop(heap)
            for number in above[node]:
                edge, source, age = self.edge(number), int(sources[number]), age - 1
                share = best[source] * edge.score / best[node] if best[node] else 1.0  # exactly 1 for the best edge
                heapq.heappush(heap, (bound * share, age, source, score * edge.score, (edge, below)))
            if not above[node]:
                edges = []
                while below:
                    edge, below = below
                    edges.append(edge)
                yield score, edges

    def edge(self, number: int) -> Edge:
        """The edge with this place among the forest's children, scored as `kernels.descent` scores it."""
        if number not in self.edges:
            children, graph, rule = self.explainer.forest.children, self.labeller.graph, self.rule
            node, child = self.explainer.sources[number], int(children.items[number])
            group, lane = divmod(number - int(children.offsets[node]), LANES)
            task = int(graph.first_tasks[node]) + group
            if children.offsets[node + 1] - children.offsets[node] == 1 or graph.passing[task] >> lane & 1:
                return Edge(child, None, 1.0, np.empty(0, np.int64), np.empty(0))
            features = np.append(self.rows.features, np.int32(len(self.labeller.model.idf)))  # and the constant one
            amounts = np.append(self.rows.values, rule.bias) * self.weights_of(task, lane, features)
            output, places = float(amounts.sum()), np.flatnonzero(amounts[:-1])
            score = edge_score(rule, output, bool(self.explainer.is_leaf[child]))
            self.edges[number] = Edge(child, output, score, places, amounts[places])
        return self.edges[number]

    def weights_of(self, task: int, lane: int, features: I32) -> F64:
        model, loaded = self.labeller.model, self.labeller.loaded
        start, stop = model.tasks.offsets[task : task + 2].tolist()
        if start == stop:
            return np.zeros(len(features))
        if loaded is None:
            weights = LoadedWeights.empty(stop - start)
            model.weights.read_into(weights.keys, weights.values, model.tasks.offsets, start, self.readers)
        else:
            weights = LoadedWeights(loaded.keys[start:stop], loaded.values[start:stop])
        wanted = features.astype(np.uint32) * np.uint32(LANES) + np.uint32(lane)
        places = np.searchsorted(weights.keys, wanted).clip(max=stop - start - 1)
        return np.where(weights.keys[places] == wanted, weights.values[places] * float(model.tasks.steps[task]), 0.0)

    def step(self, edge: Edge) -> Step:
        explainer, words = self.explainer, self.heaviest(edge.places, edge.amounts)
        category = int(explainer.forest.categories[edge.child])
        if category < 0:
            return Step(None, explainer.examples_under(edge.child), edge.output, edge.score, words)
        return Step(*self.labeller.spelling(category), edge.output, edge.score, words)

    def heaviest(self, places: np.ndarray, amounts: F64) -> Words:
        order = np.argsort(-np.abs(amounts), kind="stable")[: self.n_words]
        return {self.words[places[item]]: float(amounts[item]) for item in order}
