"""Learning a table of word vectors, so that a document's sum points the way of its labels'.

A label's sum is of the words of its names, and perhaps of a vector of its own. The loss is a softmax of each true
label against the other labels of its batch and some random ones (as in Astec: Dahiya et al., WSDM 2021).
"""

from typing import NamedTuple

import numpy as np

from streamhier.kernels.basics.spans import taken_spans
from streamhier.kernels.evidence.word_vectors import (
    ROWS_AT_ONCE,
    add_sums,
    take_steps,
    write_product,
)
from streamhier.sparse import (
    F32,
    I64,
    LANES,
    U8,
    U16,
    F32Matrix,
    Lists,
    Rows,
    lane_matrix,
    owners_of,
    spans_within,
    taken,
)

BATCH_DOCUMENTS, BATCH_LABELS, N_RANDOM = 256, 1536, 256  # the most of a batch; the random labels that it gets besides
STEEPNESS = 12  # of the softmax over cosines
VALUE_UNIT = np.float32(1 / 255)


class Schedule(NamedTuple):
    """How one table is learned."""

    own_weight: float  # of a label's own vector, beside the unit row of its names
    n_passes: int
    rate: float


class PackedRows(NamedTuple):
    """Documents' rows in three bytes a feature."""

    offsets: I64
    features: U16
    values: U8  # in VALUE_UNIT

    def rows_of(self, chosen: I64) -> Rows:
        offsets, features, values = taken_spans(self.offsets, chosen, self.features, self.values)
        return Rows(offsets, features.astype(np.int32), values * VALUE_UNIT)


def vectors_for(n_rows: int, width: int) -> F32Matrix:
    return lane_matrix(n_rows * width // LANES).reshape(n_rows, width)


def product(left: F32Matrix, right: F32Matrix) -> F32Matrix:
    out = np.empty((len(left), right.shape[1]), np.float32)
    write_product(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


class WordTable(NamedTuple):
    vectors: F32Matrix
    squares: F32  # each vector's squared gradients so far, plus 1

    def directions(self, rows: Rows, multiple: int = 1) -> tuple[F32Matrix, F32]:
        """Return the rows' sums at unit length, filled up with zeros to a multiple, and the lengths that they had."""
        sums = vectors_for(-(-(len(rows.offsets) - 1) // multiple) * multiple, self.vectors.shape[1])
        add_sums(rows, self.vectors, sums)
        lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums))
        lengths[lengths < 1e-4] = np.inf
        sums /= lengths[:, None]
        return sums, lengths

    def step(self, documents: Rows, labels: Rows, truth: Lists, rate: float) -> None:
        """Take one step. `truth` has each document's places among the labels."""
        sides = self.directions(documents, ROWS_AT_ONCE), self.directions(labels, LANES)
        (of_texts, _), (of_labels, _) = sides
        slopes = product(of_texts, of_labels.T)
        slopes *= STEEPNESS
        np.exp(slopes, out=slopes)
        slopes[:, len(labels.offsets) - 1 :] = 0
        owners = owners_of(truth.offsets)
        odds, slopes[owners, truth.items] = slopes[owners, truth.items], 0
        of_rivals = slopes.sum(axis=1)[owners]
        shares = STEEPNESS / np.sqrt(np.diff(truth.offsets)[owners]) / (odds + of_rivals)
        slopes *= np.bincount(owners, shares, len(slopes)).astype(np.float32)[:, None]
        slopes[owners, truth.items] = -shares * of_rivals
        gradients = product(slopes, of_labels), product(slopes.T, of_texts)
        for rows, (units, lengths), gradient in zip((documents, labels), sides, gradients, strict=True):
            gradient -= units * np.einsum("ij,ij->i", gradient, units)[:, None]
            gradient /= lengths[:, None]
            take_steps(rows, gradient, np.einsum("ij,ij->i", gradient, gradient), rate, self.squares, self.vectors)

    def learn(
        self, documents: PackedRows, truth: Lists, labels: Rows, schedule: Schedule, random: np.random.Generator
    ) -> None:
        """Pass over the documents. `labels` has each category's row."""
        n_documents, possible = len(truth.offsets) - 1, np.flatnonzero(np.diff(labels.offsets))
        if not n_documents or not len(possible):
            return
        sizes = np.diff(truth.offsets).clip(BATCH_LABELS // BATCH_DOCUMENTS)
        for _ in range(schedule.n_passes):
            order = random.permutation(n_documents)
            for start, stop in spans_within(np.append(0, np.cumsum(sizes[order])), BATCH_LABELS):
                own = taken(truth, order[start:stop])
                chosen, places = np.unique(np.append(own.items, random.choice(possible, N_RANDOM)), return_inverse=True)
                rows = Rows(*taken_spans(labels.offsets, chosen, *labels[1:]))
                own = own._replace(items=places[: len(own.items)].astype(np.int32))
                self.step(documents.rows_of(order[start:stop]), rows, own, schedule.rate)
