"""Getting a node's rows ready for a learner: from the pool, renumbered if that pays, or as a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.basics.rows import ROW, START, STOP, Block, Spans, localise
from streamhier.scratch import ScratchFile
from streamhier.solver.problem import Problem
from streamhier.solver.rows import NodeRows, ResidentRows, StreamedRows, strips_of
from streamhier.sparse import F32, I32, LANES, U16, F32Matrix, lane_matrix, offsets_of
from streamhier.training.budget import LARGEST_BLOCK_BYTES, LOCAL_NONZEROS
from streamhier.training.context import Context
from streamhier.training.documents.row_file import RowFile
from streamhier.training.documents.rows import Pool, TrainingRows
from streamhier.training.planning.plan import Job


@dataclass(frozen=True)
class NodeData:
    """A node's documents and rows, with room for one problem at a time. Row i is `documents[i]`."""

    documents: I32
    rows: NodeRows
    costs: F32  # the documents' weights, or none if the corpus has none
    vocabulary: I32  # the model's number for each of the rows' features
    weights: F32Matrix
    duals: F32Matrix

    def problem(self, settings: Settings, signs: U16, lanes: int, seed: int) -> Problem:
        """A problem on this node, at zero. It takes over the arrays of the one before."""
        problem = Problem(settings, signs, self.costs, lanes, seed, self.weights, self.duals)
        problem.reset()
        return problem


class Workspace:
    """One job's buffers. A node reuses those of the node before, so small nodes work in warm memory."""

    def __init__(self, rows: TrainingRows, pool: Pool | None, scratch: Path | None, cache_bytes: int) -> None:
        self.rows, self.pool, self.scratch, self.cache_bytes = rows, pool, scratch, cache_bytes
        self.marks = np.zeros(rows.n_features // 64 + 1, np.uint64)
        self.n_before = np.empty(len(self.marks), np.int32)
        self.arena = np.empty(0, np.float32)

    @classmethod
    def of(cls, context: Context, job: Job, pool: Pool | None) -> "Workspace":
        cache_bytes = job.n_bytes - context.budget.streamed_bytes(int(context.plan.n_rows[job.first_task]))
        return cls(context.rows, pool, context.scratch, min(cache_bytes, LARGEST_BLOCK_BYTES))

    def carve(self, *lengths: int) -> list[np.ndarray]:
        """Float32 arrays of these lengths, side by side in the arena, each from the start of a cache line."""
        ends = np.cumsum([0, *(-(-length // LANES) * LANES for length in lengths)]).tolist()
        if len(self.arena) < ends[-1]:
            self.arena = np.empty(0, np.float32)
            self.arena = lane_matrix(ends[-1] // LANES).reshape(-1)
        return [self.arena[start : start + length] for start, length in zip(ends, lengths, strict=False)]

    @contextmanager
    def node(self, documents: I32) -> Iterator[NodeData]:
        """These ascending documents as a node. They stream if there is no pool, and must be in it otherwise."""
        if self.pool is not None:
            yield self.from_pool(self.pool, documents)
            return
        if len(documents) == self.rows.n_documents and (whole := self.rows.all_in_file()):
            yield self.with_all_features(documents, self.stream_in(whole))
            return
        with ScratchFile(self.scratch) as file:
            rows = StreamedRows.write(self.rows.stream(documents), file, self.cache_bytes)
            yield self.with_all_features(documents, rows)

    def stream_in(self, whole: RowFile) -> StreamedRows:
        """Return all rows as the stream that a copy of them would be."""
        offsets, pieces = offsets_of(whole.lengths), pairwise(whole.bounds.tolist())
        firsts = np.array(
            [start + first for start, stop in pieces for first, _ in strips_of(whole.lengths[start:stop])]
        )
        strip_rows, everyone = np.append(firsts, len(whole.lengths)), np.ones(len(whole.lengths), bool)
        return StreamedRows(
            whole.file, whole.places_of(firsts, offsets), offsets, strip_rows, self.cache_bytes, everyone
        )

    def with_all_features(self, documents: I32, rows: NodeRows) -> NodeData:
        n_features = self.rows.n_features
        weights, duals = self.carve(LANES * (n_features + 1), LANES * len(documents))
        vocabulary = np.arange(n_features, dtype=np.int32)
        costs = self.rows.costs_of(documents)
        return NodeData(documents, rows, costs, vocabulary, weights.reshape(-1, LANES), duals.reshape(-1, LANES))

    def spans_in(self, pool: Pool, documents: I32) -> Spans:
        """Return where the pool has these documents. It is filled a column at a time, to hold little else."""
        is_whole, spans = len(pool.documents) == self.rows.n_documents, np.empty((len(documents), 3), np.int32)
        spans[:, START] = pool.rows.offsets[documents if is_whole else np.searchsorted(pool.documents, documents)]
        spans[:, STOP] = spans[:, START] + self.rows.lengths[documents]
        spans[:, ROW] = np.arange(len(documents), dtype=np.int32)
        return spans

    def from_pool(self, pool: Pool, documents: I32) -> NodeData:
        spans = self.spans_in(pool, documents)
        n_nonzeros, n_features = int(self.rows.lengths[documents].sum(dtype=np.int64)), self.rows.n_features
        if n_nonzeros > LOCAL_NONZEROS * n_features:
            return self.with_all_features(documents, ResidentRows(Block(spans, pool.rows.features, pool.rows.values)))
        most = min(n_nonzeros, n_features)
        features, values, duals, vocabulary, weights = self.carve(
            n_nonzeros, n_nonzeros, LANES * len(documents), most, LANES * (most + 1)
        )
        block, vocabulary = Block(spans, features.view(np.int32), values), vocabulary.view(np.int32)
        n_used = localise(pool.rows, block, self.marks, self.n_before, vocabulary)
        return NodeData(
            documents,
            ResidentRows(block),
            self.rows.costs_of(documents),
            vocabulary[:n_used],
            weights.reshape(-1, LANES)[: n_used + 1],
            duals.reshape(-1, LANES),
        )
