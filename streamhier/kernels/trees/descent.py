"""Moving a batch of documents down a model's graph, one level at a time.

A visit is a document at a node. Visits are sorted by node, so a task's weights are unpacked once for all
its documents. What happens to one document never depends on the others in its batch.
"""

import math
from typing import NamedTuple

import numpy as np

from streamhier.kernels.basics.simd import above, load, lowest_bit, prefetch, splat, store
from streamhier.kernels.jit import helper, kernel
from streamhier.kernels.trees.unpacking import (
    CACHED_ROWS,
    MARKED,
    PACKED,
    Visits,
    Window,
    clear,
    first_at_least,
    prefetch_visit,
    prefetch_weights,
    sum_packed,
    sum_unpacked,
    unmark,
    unpack_for,
)
from streamhier.sparse import F32, I32, I64, LANES, U16, Bools, F32Matrix, I32Matrix, Lists, Rows

ALWAYS = 4.0  # the output recorded for an edge that always passes


class Best(NamedTuple):
    """For each document its best nodes so far, best first."""

    nodes: I32Matrix
    scores: F32Matrix  # the product of the edge scores from the root
    outputs: F32Matrix  # of the last edge
    counts: I32


def empty_best(n_documents: int, width: int) -> Best:
    shape = n_documents, width
    return Best(
        np.empty(shape, np.int32),
        np.empty(shape, np.float32),
        np.empty(shape, np.float32),
        np.zeros(n_documents, np.int32),
    )


class Graph(NamedTuple):
    children: Lists
    ends: I32  # for each node: itself or, if it has one child, the node where that chain of only children ends
    levels: I32  # every edge leads to a higher level
    first_tasks: I32  # -1 for a leaf
    is_allowed: Bools  # whether the node leads to a label that may be given
    offsets: I64  # these three are the model's `Tasks`
    steps: F32
    passing: U16


class Rule(NamedTuple):
    is_clipped: bool  # an edge scores (clip(g, -1, 1) + 1) / 2, or else sigmoid(alpha × g)
    alpha: float
    lowest_output: float  # an edge is followed when g > lowest_output - confidence_gain × the parent's confidence
    confidence_gain: float
    floor: float  # a node is abandoned below this share of the document's best score
    leaf_edge: bool
    bias: float


class Overrides(NamedTuple):
    """Outputs to use instead of the weights', for held-out documents."""

    keys: I64  # ascending: task × 2³² + document
    outputs: F32Matrix


@helper
def lowest_kept(best: Best, document: int) -> float:
    width = best.nodes.shape[1]
    return best.scores[document, width - 1] if best.counts[document] == width else -1.0


@helper
def prefetch_best(best: Best, document: int) -> None:
    first, last = document * best.nodes.shape[1], (document + 1) * best.nodes.shape[1] - 1
    prefetch(best.counts, document)
    for place in (first, last):
        prefetch(best.nodes, place)
        prefetch(best.scores, place)
        prefetch(best.outputs, place)


@helper
def offer(best: Best, document: int, node: int, score: np.float32, output: np.float32) -> None:
    """Insert a node in its place, if it has one. A node reached by several paths keeps its best."""
    nodes, scores, outputs, count = best.nodes, best.scores, best.outputs, best.counts[document]
    place = count
    for held in range(count):
        if nodes[document, held] == node:
            place = held
    if place == nodes.shape[1]:
        place -= 1
    if place == count:
        best.counts[document] += 1
    elif (score, output) <= (scores[document, place], outputs[document, place]):
        return
    while place and (score, output) > (scores[document, place - 1], outputs[document, place - 1]):
        nodes[document, place], scores[document, place] = nodes[document, place - 1], scores[document, place - 1]
        outputs[document, place] = outputs[document, place - 1]
        place -= 1
    nodes[document, place], scores[document, place], outputs[document, place] = node, score, output


@kernel
def take_level(graph: Graph, floor: float, opened: Best, found: Best, visits: Visits) -> int:
    """Move the open nodes of the lowest level into `visits`, unsorted, and return how many there are.

    Scores only fall on the way down, so a node is dropped if it could not enter `found`. So is one that
    scores under `floor` times the best node of its document.
    """
    level = (1 << 31) - 1
    for document in range(len(opened.counts)):
        for place in range(opened.counts[document]):
            level = min(level, graph.levels[opened.nodes[document, place]])
    n_visits = 0
    for document in range(len(opened.counts)):
        if not opened.counts[document]:
            continue
        best = max(opened.scores[document, 0], found.scores[document, 0] if found.counts[document] else 0)
        n_left, needed = 0, max(floor * best, lowest_kept(found, document))
        for place in range(opened.counts[document]):
            node, score = opened.nodes[document, place], opened.scores[document, place]
            if graph.levels[node] > level:
                opened.nodes[document, n_left], opened.scores[document, n_left] = node, score
                opened.outputs[document, n_left] = opened.outputs[document, place]
                n_left += 1
            elif score >= needed:
                visits.keys[n_visits] = (np.int64(graph.first_tasks[node]) << 32) + n_visits
                visits.nodes[n_visits], visits.documents[n_visits], visits.scores[n_visits] = node, document, score
                n_visits += 1
        opened.counts[document] = n_left
    return n_visits


@helper
def lowest_useful_output(rule: Rule, score: float, needed: float) -> float:
    """The output at or below which an edge is not followed, or surely leads to a score under `needed`."""
    lowest = rule.lowest_output - rule.confidence_gain * score
    if needed <= 0 or not rule.leaf_edge:
        return lowest
    share = min(0.999 * needed / score, 0.999)
    return max(lowest, 2.0 * share - 1.001 if rule.is_clipped else math.log(share / (1 - share)) / rule.alpha)


@helper
def score_edge(rule: Rule, output: np.float32, leads_to_leaf: bool) -> np.float32:
    if leads_to_leaf and not rule.leaf_edge:
        return np.float32(1)
    if rule.is_clipped:
        return np.float32((min(max(float(output), -1.0), 1.0) + 1) / 2)
    return np.float32(1) / (np.float32(1) + math.exp(np.float32(-rule.alpha) * output))


@kernel
def edge_score(rule: Rule, output: float, leads_to_leaf: bool) -> float:
    """Return the score from 0 to 1 that the search gives an edge with this output."""
    return float(score_edge(rule, np.float32(output), leads_to_leaf))


@helper
def follow_edges(
    graph: Graph, rule: Rule, first_edge: int, n_edges: int, passing: int, inner: int, outputs: F32Matrix,
    document: int, score: np.float32, opened: Best, found: Best,
) -> None:  # fmt: skip
    """`inner` has the lanes that lead to no leaf, and so need a place among the open nodes too."""
    needed = lowest_kept(found, document)
    lanes = above(load(outputs, 0), splat(lowest_useful_output(rule, float(score), needed)))
    if lanes & inner and lowest_kept(opened, document) > needed:
        lowest = lowest_useful_output(rule, float(score), lowest_kept(opened, document))
        lanes &= ~inner | above(load(outputs, 0), splat(lowest))
    lanes = (lanes | passing) & ((1 << n_edges) - 1)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        child, output = graph.children.items[first_edge + lane], outputs[0, lane]
        if passing >> lane & 1:
            output, factor = np.float32(ALWAYS), np.float32(1)
        else:
            factor = score_edge(rule, output, graph.children.offsets[child] == graph.children.offsets[child + 1])
        end = graph.ends[child]
        best = found if graph.first_tasks[end] < 0 else opened
        if graph.is_allowed[end] and score * factor >= lowest_kept(best, document):
            offer(best, document, end, score * factor, output)


@kernel
def expand(
    graph: Graph,
    rule: Rule,
    rows: Rows,
    visits: Visits,
    window: Window,
    overrides: Overrides,
    opened: Best,
    found: Best,
) -> None:
    """Score the visits' edges that belong to the window's tasks, and offer each child to its document."""
    outputs, bias, base = window.outputs, np.float32(rule.bias), graph.offsets[window.first_task]
    keys, high = visits.keys, 0
    while high < len(keys):
        low, first_task, node = high, keys[high] >> 32, visits.nodes[keys[high] & 0xFFFFFFFF]
        n_nonzeros = 0
        while high < len(keys) and keys[high] >> 32 == first_task:
            document = visits.documents[keys[high] & 0xFFFFFFFF]
            n_nonzeros, high = n_nonzeros + rows.offsets[document + 1] - rows.offsets[document], high + 1
        first_edge, stop_edge = graph.children.offsets[node], graph.children.offsets[node + 1]
        stop_task, are_marked = first_task + (stop_edge - first_edge + LANES - 1) // LANES, False
        for task in range(max(first_task, window.first_task), min(stop_task, window.stop_task)):
            start, stop = graph.offsets[task] - base, graph.offsets[task + 1] - base
            edge, begun = first_edge + (task - first_task) * LANES, low
            n_edges, passing = min(LANES, stop_edge - edge), graph.passing[task]
            inner = 0
            for lane in range(n_edges):
                inner |= (graph.first_tasks[graph.ends[graph.children.items[edge + lane]]] >= 0) << lane
            while begun < high:
                form, ended, last_row = unpack_for(
                    rows, visits, begun, high, n_nonzeros, window, start, stop, are_marked
                )
                for visit in range(begun, ended):
                    prefetch_visit(rows, visits, visit + 4, ended)
                    if last_row > CACHED_ROWS:
                        prefetch_weights(rows, visits, visit + 1, ended, window)
                    if visit + 2 < ended:
                        prefetch_best(found, visits.documents[keys[visit + 2] & 0xFFFFFFFF])
                        prefetch_best(opened, visits.documents[keys[visit + 2] & 0xFFFFFFFF])
                    at = keys[visit] & 0xFFFFFFFF
                    document, score = visits.documents[at], visits.scores[at]
                    if form == PACKED:
                        sum_packed(rows, document, window, start, stop, bias, outputs)
                    else:
                        sum_unpacked(rows, document, window, bias, outputs)
                    store(outputs, 0, load(outputs, 0) * splat(graph.steps[task]))
                    place = first_at_least(overrides.keys, 0, len(overrides.keys), (task << 32) + document)
                    if place < len(overrides.keys) and overrides.keys[place] == (task << 32) + document:
                        store(outputs, 0, load(overrides.outputs, place))
                    follow_edges(graph, rule, edge, n_edges, passing, inner, outputs, document, score, opened, found)
                clear(window, last_row)
                if form == MARKED and ended - begun == high - low:
                    are_marked = True
                elif form == MARKED:
                    unmark(rows, visits, begun, ended, n_nonzeros, window)
                begun = ended
        if are_marked:
            unmark(rows, visits, low, high, n_nonzeros, window)
