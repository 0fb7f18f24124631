"""Finding each document's best leaves in one tree or DAG of a model."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.hierarchy.index import children_first
from streamhier.kernels.hierarchy.graph import longest_depths, subtree_sums
from streamhier.kernels.trees.descent import (
    ALWAYS,
    Best,
    Graph,
    Overrides,
    Rule,
    empty_best,
    expand,
    take_level,
)
from streamhier.kernels.trees.unpacking import Visits, Window
from streamhier.prediction.budget import WINDOW_WEIGHTS, table_rows
from streamhier.prediction.pages import WeightReader
from streamhier.sparse import I16, I32, I64, LANES, U32, Bools, Rows, lane_matrix
from streamhier.store.model import StoredModel

NO_OVERRIDES = Overrides(np.empty(0, np.int64), np.empty((0, LANES), np.float32))
FLOOR = 0.05  # the calibrated rule abandons a node below this share of its document's best score
FEATURE_WEIGHTS = 4_000  # can be read in one piece in the time that one feature's page takes
LARGEST_GAP = 1 << 18  # of weights that no visit needs, within one read


def graph_of(model: StoredModel, is_wanted: Bools | None) -> Graph:
    """The model's graph, ready to descend towards the wanted categories, or all."""
    forest, tasks = model.forest, model.tasks
    order, n_children = children_first(forest.children), forest.n_children
    ends = np.arange(forest.n_nodes, dtype=np.int32)
    ends[n_children == 1] = forest.children.items[forest.children.offsets[:-1][n_children == 1]]
    while not np.array_equal(further := ends[ends], ends):
        ends = further
    first_tasks = np.full(forest.n_nodes, -1, np.int32)
    starts = np.flatnonzero(np.diff(tasks.nodes, prepend=-1))
    first_tasks[tasks.nodes[starts]] = starts
    is_allowed = np.ones(forest.n_nodes, bool)
    if is_wanted is not None:
        wanted_leaves = (is_wanted[forest.categories] & (n_children == 0)).astype(np.int64)
        is_allowed = subtree_sums(forest.children, order, wanted_leaves) > 0
    levels = longest_depths(forest.children, order)
    return Graph(forest.children, ends, levels, first_tasks, is_allowed, tasks.offsets, tasks.steps, tasks.passing)


def n_tasks_of(graph: Graph, nodes: I32) -> I64:
    """Return how many tasks each node has: one for every LANES children, or part of that."""
    n_children = graph.children.offsets[nodes + 1] - graph.children.offsets[nodes]
    return (n_children + LANES - 1) // LANES


def rule_of(settings: Settings, follows_all: bool) -> Rule:
    """The settings' edge scores and, unless `follows_all`, their test for following an edge."""
    tests = {"lshtc3": (1.0, 2.0), "lshtc4": (settings.beta, 0.0)}
    lowest, gain = (-np.inf, 0.0) if follows_all or settings.rule not in tests else tests[settings.rule]
    floor = FLOOR if settings.rule == "calibrated" else 0.0
    return Rule(settings.rule == "lshtc3", settings.alpha, lowest, gain, floor, settings.leaf_edge, settings.bias)


@dataclass(frozen=True)
class LoadedWeights:
    keys: U32
    values: I16

    @classmethod
    def empty(cls, n_weights: int) -> "LoadedWeights":
        return cls(np.empty(n_weights, np.uint32), np.empty(n_weights, np.int16))

    @classmethod
    def of(cls, model: StoredModel, n_threads: int = 1) -> "LoadedWeights":
        offsets = model.tasks.offsets
        loaded, bounds = cls.empty(offsets[-1]), np.linspace(0, offsets[-1], n_threads + 1).astype(int).tolist()

        def read_part(start: int, stop: int) -> None:
            model.weights.read_into(loaded.keys[start:stop], loaded.values[start:stop], offsets, start, {})

        with ThreadPoolExecutor(n_threads) as threads:
            list(threads.map(read_part, bounds[:-1], bounds[1:]))
        return loaded


class Searcher:
    """One thread's buffers. Without `loaded` weights it reads those that each level needs from the store."""

    def __init__(self, model: StoredModel, graph: Graph, loaded: LoadedWeights | None) -> None:
        self.model, self.graph, self.is_loaded = model, graph, loaded is not None
        largest_task = int(np.diff(graph.offsets).max(initial=0))
        weights = loaded or LoadedWeights.empty(max(WINDOW_WEIGHTS, largest_task))
        row_of, table = np.zeros(len(model.idf) + 1, np.int32), lane_matrix(table_rows(len(model.idf), largest_task))
        marks, feature_of = np.zeros(len(row_of) // 64 + 1, np.uint64), np.zeros(len(table), np.int32)
        self.window = Window(
            0, len(graph.steps), weights.keys, weights.values, row_of, marks, table, feature_of, lane_matrix(1)
        )
        self.reader = WeightReader(model)
        self.page_offsets = np.zeros(0 if self.is_loaded else len(graph.offsets), np.int64)

    def search(
        self, rows: Rows, root: int, rule: Rule, beam: int, n_leaves: int, overrides: Overrides = NO_OVERRIDES
    ) -> Best:
        """Up to `n_leaves` leaves for each row, with at most `beam` nodes open at a time."""
        graph, n_documents = self.graph, len(rows.offsets) - 1
        opened, found = empty_best(n_documents, beam), empty_best(n_documents, n_leaves)
        first = found if graph.first_tasks[graph.ends[root]] < 0 else opened
        first.nodes[:, 0], first.scores[:, 0], first.outputs[:, 0], first.counts[:] = graph.ends[root], 1, ALWAYS, 1
        room = n_documents * beam
        visits = Visits(
            np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
        )
        while np.count_nonzero(opened.counts):
            level = visits._replace(keys=visits.keys[: take_level(graph, rule.floor, opened, found, visits)])
            level.keys.sort()
            pieces = [(graph, level, self.window)] if self.is_loaded else self.windows(level, rows)
            for located, part, window in pieces:
                expand(located, rule, rows, part, window, overrides, opened, found)
        return found

    def windows(self, level: Visits, rows: Rows) -> Iterator[tuple[Graph, Visits, Window]]:
        """Yield the weights that these visits need in pieces, each with the graph that locates them and its visits."""
        graph, offsets = self.graph, self.graph.offsets
        bounds = np.flatnonzero(np.diff(level.keys >> 32, prepend=-1, append=-1))  # of each node's visits
        nodes = level.nodes[level.keys[bounds[:-1]] & 0xFFFFFFFF]
        firsts = graph.first_tasks[nodes]
        stops = firsts + n_tasks_of(graph, nodes)
        before_gaps = np.append(np.flatnonzero(offsets[firsts[1:]] - offsets[stops[:-1]] > LARGEST_GAP), len(nodes) - 1)
        mean_length = (rows.offsets[-1] - rows.offsets[0]) / (len(rows.offsets) - 1)
        n_features = 1 + mean_length * np.diff(bounds)
        is_paged = offsets[stops] - offsets[firsts] > FEATURE_WEIGHTS * n_features * (stops - firsts)
        paged = np.append(firsts[is_paged], len(offsets))
        keys, values, low, task = self.window.keys, self.window.values, 0, 0
        while low < len(nodes):
            task = max(task, int(firsts[low]))
            fitting = int(np.searchsorted(offsets, offsets[task] + len(keys), "right")) - 1
            fitting = task + 1 if is_paged[low] else min(fitting, int(paged[np.searchsorted(paged, task)]))
            high = min(int(np.searchsorted(firsts, fitting)), before_gaps[np.searchsorted(before_gaps, low)] + 1)
            stop = min(fitting, int(stops[high - 1]))
            part = level._replace(keys=level.keys[bounds[low] : bounds[high]])
            if is_paged[low]:
                n_read = self.reader.read_pages(keys, values, task, rows, part.documents[part.keys & 0xFFFFFFFF])
                self.page_offsets[task : task + 2] = 0, n_read
                located = graph._replace(offsets=self.page_offsets)
            else:
                self.reader.read(keys, values, int(offsets[task]), int(offsets[stop]))
                located = graph
            yield located, part, self.window._replace(first_task=task, stop_task=stop)
            low, task = high - (stop < stops[high - 1]), stop
