"""Finding the nearest of many vectors. They lie in cells around centres, and a query visits only the nearest cells."""

import numpy as np

from streamhier.encoder.vectors import in_8_bits
from streamhier.kernels.evidence.vectors import Directions, add_to_sums, search_cells, write_scales
from streamhier.kernels.trees.descent import Best, empty_best
from streamhier.sparse import I32, Bools, F32Matrix, Lists, Vectors, group_by
from streamhier.store.model import Arrays, LeftOnDisk

N_VISITED = 32  # cells, by one query
CELL_SIZE = 256  # the least, on average
MOST_CELLS = 1024
SAMPLE_SIZE = 24  # for each cell, of the vectors that place the centres
N_ROUNDS = 4  # of k-means
COSINE_INPUTS = "cosine", "gap", "softmax", "rank"  # that `describe_cosines` writes
READ_BYTES = 1 << 20  # of vectors on disk, at a time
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


def cosine_to(queries: Directions, stored: Directions, place: int) -> float:
    """Return the first query's cosine to one stored vector."""
    return float(queries.vectors[0].astype(int) @ stored.vectors[place] * queries.scales[0] * stored.scales[place])


class CellSearch:
    """An index whose vectors may have stayed in the store."""

    def __init__(self, arrays: Arrays, name: str, width: int) -> None:
        self.vectors: np.ndarray | LeftOnDisk = arrays[f"{name}_vectors"]
        self.loaded = None if isinstance(self.vectors, LeftOnDisk) else directions_of(self.vectors.reshape(-1, width))
        self.centres, self.width = directions_of(arrays[f"{name}_centres"].reshape(-1, width)), width
        self.ids, self.starts = arrays[f"{name}_ids"], arrays[f"{name}_starts"]

    def nearest(
        self, queries: Directions, n_wanted: int, is_allowed: Bools = ALL_ALLOWED, n_visited: int = N_VISITED
    ) -> Best:
        """Return each query's nearest allowed ids, with their cosines."""
        n_queries, n_cells = len(queries.scales), len(self.centres.scales)
        cells = nearest_centres(queries, self.centres, min(n_visited, n_cells)).nodes
        best = empty_best(n_queries, n_wanted)
        visitors = group_by(cells.reshape(-1), np.arange(n_queries, dtype=np.int32).repeat(cells.shape[1]), n_cells)
        if self.loaded:
            search_cells(queries, self.loaded, self.ids, is_allowed, self.starts, visitors, best)
            return best
        assert isinstance(self.vectors, LeftOnDisk)
        reader, n_at_once = self.vectors.reader(), READ_BYTES // self.width
        for cell in np.unique(cells).tolist():
            own = visitors._replace(offsets=visitors.offsets[cell : cell + 2])
            for start in range(self.starts[cell], self.starts[cell + 1], n_at_once):
                stop = min(start + n_at_once, int(self.starts[cell + 1]))
                stored = directions_of(reader.read(start * self.width, stop * self.width).reshape(-1, self.width))
                search_cells(
                    queries, stored, self.ids[start:stop], is_allowed, np.array([0, stop - start], "i4"), own, best
                )
        return best


class VectorIndex(CellSearch):
    """An index in memory, whose vectors can also be looked up by their ids."""

    def __init__(self, arrays: Arrays, name: str, width: int, n_ids: int) -> None:
        super().__init__(arrays, name, width)
        assert self.loaded
        self.stored, self.places = self.loaded, np.full(n_ids, -1, np.int32)  # of each id's vector
        self.places[self.ids] = np.arange(len(self.ids))
