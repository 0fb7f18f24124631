"""Finding the nearest of many vectors. They lie in cells around centres, and a query visits only the nearest cells."""

import numpy as np

from streamhier.encoder.vectors import in_8_bits
from streamhier.kernels.evidence.vectors import Directions, add_to_sums, search_cells, write_scales
from streamhier.kernels.trees.descent import Best, empty_best
from streamhier.sparse import I32, Bools, F32Matrix, Lists, Vectors, group_by
from streamhier.store.model import Arrays

N_VISITED = 32  # cells, by one query
CELL_SIZE = 256  # the least, on average
MOST_CELLS = 1024
SAMPLE_SIZE = 24  # for each cell, of the vectors that place the centres
N_ROUNDS = 4  # of k-means
COSINE_INPUTS = "cosine", "gap", "softmax", "rank"  # that `describe_cosines` writes
ALL_ALLOWED = np.empty(0, bool)


def directions_of(vectors: Vectors) -> Directions:
    directions = Directions(vectors, np.empty(len(vectors), np.float32))
    write_scales(*directions)
    return directions


def rounded(rows: F32Matrix) -> Vectors:
    """Return the rows' directions in 8 bits."""
    return in_8_bits(rows)[0]


def nearest_centres(queries: Directions, centres: Directions, n_wanted: int) -> Best:
    n_queries, n_centres = len(queries.scales), len(centres.scales)
    best, everyone = empty_best(n_queries, n_wanted), Lists(np.array([0, n_queries]), np.arange(n_queries, dtype="i4"))
    best.nodes[:] = 0
    numbers, bounds = np.arange(n_centres, dtype=np.int32), np.array([0, n_centres], np.int32)
    search_cells(queries, centres, numbers, ALL_ALLOWED, bounds, everyone, best)
    return best


def centres_for(vectors: Vectors) -> Vectors:
    """Return the centres of the cells, by spherical k-means on an even sample. Few vectors get a single cell."""
    n_cells = min(len(vectors) // CELL_SIZE, MOST_CELLS)
    if n_cells <= N_VISITED:
        return np.ones((1, vectors.shape[1]), np.int8)
    sample = directions_of(vectors[np.linspace(0, len(vectors) - 1, SAMPLE_SIZE * n_cells).astype(int)])
    centres = sample.vectors[::SAMPLE_SIZE].copy()
    for _ in range(N_ROUNDS):
        cells, sums = nearest_centres(sample, directions_of(centres), 1).nodes[:, 0], np.zeros(centres.shape, "f4")
        add_to_sums(sample, Lists(np.arange(len(cells) + 1), cells), sums)
        centres = rounded(sums)
    return centres


def index_arrays(name: str, vectors: Vectors, ids: I32) -> Arrays:
    """Return the arrays of an index over vectors that have these ids."""
    centres = centres_for(vectors)
    cells = nearest_centres(directions_of(vectors), directions_of(centres), 1).nodes[:, 0]
    starts, order = group_by(cells, np.arange(len(ids), dtype=np.int32), len(centres))
    parts: Arrays = {
        "vectors": vectors[order],
        "ids": ids[order],
        "centres": centres,
        "starts": starts.astype(np.int32),
    }
    return {f"{name}_{part}": values.reshape(-1) for part, values in parts.items()}


class VectorIndex:
    def __init__(self, arrays: Arrays, name: str, width: int, n_ids: int) -> None:
        self.stored = directions_of(arrays[f"{name}_vectors"].reshape(-1, width))
        self.centres = directions_of(arrays[f"{name}_centres"].reshape(-1, width))
        self.ids, self.starts = arrays[f"{name}_ids"], arrays[f"{name}_starts"]
        self.places = np.full(n_ids, -1, np.int32)  # of each id's vector
        self.places[self.ids] = np.arange(len(self.ids))

    def nearest(
        self, queries: Directions, n_wanted: int, is_allowed: Bools = ALL_ALLOWED, n_visited: int = N_VISITED
    ) -> Best:
        """Return each query's nearest allowed ids, with their cosines."""
        n_queries, n_cells = len(queries.scales), len(self.centres.scales)
        cells = nearest_centres(queries, self.centres, min(n_visited, n_cells)).nodes
        best = empty_best(n_queries, n_wanted)
        visitors = group_by(cells.reshape(-1), np.arange(n_queries, dtype=np.int32).repeat(cells.shape[1]), n_cells)
        search_cells(queries, self.stored, self.ids, is_allowed, self.starts, visitors, best)
        return best
