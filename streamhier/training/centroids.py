"""What each label is about: the largest features of the sum of its documents."""

import numpy as np

from streamhier.kernels.clusters import first_documents, write_centroids
from streamhier.sparse import I32, Lists, Rows, offsets_of, spans_within
from streamhier.training.budget import MAX_READERS, NONZERO_BYTES, SAMPLE_DOCUMENTS, Budget, centroid_length
from streamhier.training.postings import LabelDocuments
from streamhier.training.source import TRAINING, Source


def label_centroids(source: Source, labelled: LabelDocuments, labels: I32, budget: Budget, n_threads: int) -> Rows:
    """One row for each of the labels. Held-out documents shape it only where the label has no others."""
    starts, stops = labelled.spans_of(labels)
    n_sampled = int(np.minimum(stops - starts, SAMPLE_DOCUMENTS).sum())
    samples = Lists(np.zeros(len(labels) + 1, np.int64), np.empty(n_sampled, np.int32))
    first_documents(labelled.file.descriptor, starts, stops, source.roles == TRAINING, SAMPLE_DOCUMENTS, samples)
    documents = samples.items[: samples.offsets[-1]]
    sizes = np.add.reduceat(source.lengths[documents], samples.offsets[:-1], dtype=np.int64)
    length = centroid_length(source.corpus.facts.n_leaves)
    room = int(np.minimum(sizes, length).sum())
    centroids = Rows(np.zeros(len(labels) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    place_of = np.full(source.n_features, -1, np.int32)
    free_bytes = budget.working_bytes - budget.centroid_bytes
    n_readers = int(
        np.clip((free_bytes - budget.kept_bytes) // (4 * budget.reader_bytes), 1, min(n_threads, MAX_READERS))
    )
    pool_bytes = free_bytes - (n_readers - 1) * budget.reader_bytes
    fits = source.keeps_all or source.corpus.facts.n_nonzeros + 4 * source.n_documents <= pool_bytes // NONZERO_BYTES
    costs = offsets_of(sizes + 4 * np.diff(samples.offsets))
    for start, stop in spans_within(costs, int(costs[-1]) if fits else pool_bytes // NONZERO_BYTES):
        wanted = documents[samples.offsets[start] : samples.offsets[stop]]
        is_wanted = np.zeros(source.n_documents, bool)
        is_wanted[wanted] = True
        pool = source.pool_with(np.flatnonzero(is_wanted).astype(np.int32), n_readers)
        rows = wanted if source.kept else (np.cumsum(is_wanted, dtype=np.int32) - np.int32(1))[wanted]
        members = Lists(samples.offsets[start : stop + 1] - samples.offsets[start], rows)
        write_centroids(pool.rows, members, length, place_of, centroids._replace(offsets=centroids.offsets[start:]))
        del pool
    return centroids
