"""From path scores to probabilities: merging the trees' candidates, and a network with one hidden unit a lane.

A path score alone is a poor probability: what it is worth depends on the document's other candidates, on
how common the label is, and on whether the trees agree. The network sees those.
"""

import math

import numpy as np

from streamhier.kernels.descent import Best, offer
from streamhier.kernels.jit import helper, kernel
from streamhier.kernels.random import below
from streamhier.kernels.simd import above, load, maximum, multiply_add, splat, store, where
from streamhier.sparse import F32, I32, I64, LANES, U64, Bools, F32Matrix, I32Matrix, Rows

# Rows of a network: one for each input, to the hidden units; then the hidden units' and the inputs' own weights.
FROM_HIDDEN, FROM_INPUTS, N_NETWORK_ROWS = LANES, LANES + 1, LANES + 2
N_RIVALS = 10  # the best candidates, which every candidate is compared with
BATCH = 64


@kernel
def merge_trees(categories: I32Matrix, scores: F32Matrix, n_trees: int, totals: F32, merged: Best) -> None:
    """Rank each document's categories by their mean score. Each row has the trees' candidates, or -1, side by side.

    `totals` has a zero for each category.
    """
    for document in range(len(categories)):
        for place in range(categories.shape[1]):
            if categories[document, place] >= 0:
                totals[categories[document, place]] += scores[document, place] / n_trees
        for place in range(categories.shape[1]):
            category = categories[document, place]
            if category >= 0:
                offer(merged, document, category, totals[category], np.float32(0))
                totals[category] = 0


@kernel
def describe(
    merged: Best, categories: I32Matrix, scores: F32Matrix, outputs: F32Matrix, n_trees: int,
    document_counts: I32, row_offsets: I64, inputs: F32Matrix,
) -> None:  # fmt: skip
    """The network's inputs, of about unit size, for one merged candidate after another."""
    at, width = 0, categories.shape[1] // n_trees
    for document in range(len(categories)):
        top, rivals = merged.scores[document, 0] + 1e-6, 1e-6
        for rank in range(min(N_RIVALS, merged.counts[document])):
            rivals += merged.scores[document, rank]
        length = math.log(1 + row_offsets[document + 1] - row_offsets[document])
        for rank in range(merged.counts[document]):
            category, score = merged.nodes[document, rank], merged.scores[document, rank]
            n_found, first, output = 0, 0.0, 0.0
            for place in range(categories.shape[1]):
                if categories[document, place] == category:
                    first = scores[document, place] if place < width else first
                    n_found += 1
                    output += min(max(outputs[document, place], -2.0), 2.0)
            for column, value in enumerate((
                1.0,
                math.log(score + 1e-5) / 2 + 1.5,
                3.0 * score,
                2.0 * score / top,
                3.0 * score / rivals,
                math.log(score / top + 1e-3) / 2 + 1,
                math.log(top) / 2 + 1,
                math.log(rivals + 1e-2),
                2.0 / (1 + rank),
                math.log(1 + document_counts[category]) / 2 - 1.5,
                length - 3.5,
                2 * output / n_found + 1,
                2.0 * n_found / n_trees - 2,
                3.0 * (math.sqrt(first) - math.sqrt(score)),
                0.0,  # these two are for `describe_likeness`
                0.0,
            )):  # fmt: skip
                inputs[at, column] = value
            at += 1


@kernel
def describe_likeness(merged: Best, rows: Rows, centroids: Rows, counts: I32, dense: F32, inputs: F32Matrix) -> None:
    """The last two inputs: the cosine to the label's centroid, alone and against the document's best.

    A label with no documents in `counts` has no centroid. `dense` has a zero for each feature.
    """
    at = 0
    for document in range(len(merged.counts)):
        square, best = 1e-30, 1e-3
        for item in range(rows.offsets[document], rows.offsets[document + 1]):
            dense[rows.features[item]] = rows.values[item]
            square += np.float64(rows.values[item]) ** 2
        for rank in range(merged.counts[document]):
            category, product = merged.nodes[document, rank], np.float32(0)
            for item in range(centroids.offsets[category], centroids.offsets[category + 1]):
                product += centroids.values[item] * dense[np.uint32(centroids.features[item])]
            cosine = max(float(product) / math.sqrt(square), 0.0) if counts[category] else 0.0
            inputs[at + rank, -1], best = cosine, max(best, cosine if rank < N_RIVALS else 0.0)
        for _ in range(merged.counts[document]):
            inputs[at, -2], inputs[at, -1] = 5 * math.sqrt(inputs[at, -1]) - 2, 2 * min(inputs[at, -1] / best, 2) - 1
            at += 1
        for item in range(rows.offsets[document], rows.offsets[document + 1]):
            dense[rows.features[item]] = 0


@helper
def forward(network: F32Matrix, inputs: F32Matrix, row: int, terms: F32Matrix):  # type: ignore[no-untyped-def]
    """The probability, and the hidden units as a vector."""
    hidden = splat(0.0)
    for column in range(LANES):
        hidden = multiply_add(splat(inputs[row, column]), load(network, column), hidden)
    hidden = maximum(hidden, splat(0.0))
    store(terms, 0, hidden * load(network, FROM_HIDDEN) + load(inputs, row) * load(network, FROM_INPUTS))
    logit = np.float32(0)
    for lane in range(LANES):
        logit += terms[0, lane]
    return np.float32(1) / (np.float32(1) + math.exp(-logit)), hidden


@kernel
def rank_by_probability(network: F32Matrix, inputs: F32Matrix, merged: Best) -> None:
    """Replace the merged scores by probabilities, and sort each document's candidates again."""
    terms, at = np.empty((1, LANES), np.float32), 0
    for document in range(len(merged.counts)):
        n_candidates, merged.counts[document] = merged.counts[document], 0
        for rank in range(n_candidates):
            probability, _ = forward(network, inputs, at, terms)
            offer(merged, document, merged.nodes[document, rank], probability, np.float32(0))
            at += 1


@kernel
def fit_network(network: F32Matrix, inputs: F32Matrix, is_true: Bools, n_steps: int, decay: float, random: U64) -> None:
    """Minimise the mean log loss plus decay/2 × the hidden layer's squared weights, with Adam (Kingma and Ba, 2015)."""
    terms, slopes = np.empty((1, LANES), np.float32), np.zeros(network.shape, np.float32)
    means, squares = np.zeros(network.shape, np.float32), np.zeros(network.shape, np.float32)
    for step in range(n_steps):
        for _ in range(BATCH):
            row = below(random, len(inputs))
            probability, hidden = forward(network, inputs, row, terms)
            error = splat((probability - is_true[row]) / BATCH)
            back = where(above(hidden, splat(0.0)), error * load(network, FROM_HIDDEN), splat(0.0))
            for column in range(LANES):
                store(slopes, column, multiply_add(splat(inputs[row, column]), back, load(slopes, column)))
            store(slopes, FROM_HIDDEN, multiply_add(error, hidden, load(slopes, FROM_HIDDEN)))
            store(slopes, FROM_INPUTS, multiply_add(error, load(inputs, row), load(slopes, FROM_INPUTS)))
        rate = np.float32(0.01 * (1 - step / n_steps) * math.sqrt(1 - 0.99 ** (step + 1)))
        for row in range(N_NETWORK_ROWS):
            pull = np.float32(0 if row == FROM_INPUTS else decay)
            for lane in range(LANES):
                slope, slopes[row, lane] = slopes[row, lane] + pull * network[row, lane] + np.float32(1e-12), 0
                means[row, lane] += np.float32(0.1) * (slope - means[row, lane])
                squares[row, lane] += np.float32(0.01) * (slope * slope - squares[row, lane])
                network[row, lane] -= rate * means[row, lane] / (math.sqrt(squares[row, lane]) + np.float32(1e-8))
