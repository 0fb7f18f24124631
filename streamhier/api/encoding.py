"""The encoder's part in ingest and update: refusing at once what cannot work, and then encoding."""

import os
from contextlib import closing

from streamhier.encoder.files import EncoderFiles, find_encoder, recorded_encoder
from streamhier.encoder.record import EncoderRecord
from streamhier.kernels.cache import precompile
from streamhier.memory import MB, Limit, trim_heap
from streamhier.progress import Progress
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.vectors import lacks_vectors

PIECES_BYTES = 30 * MB  # texts and vectors on their way from and to the store
TEXT_BYTES = 60  # a text's hashes and places, before and after an update
NAME_GROWTH = 4  # the categories' names as texts, over the stored taxonomy


def threads_for(record: EncoderRecord, limit: Limit, n_threads: int, tables_bytes: int = 0) -> int:
    """Return how many threads may encode. Refuses a limit that has room for none."""
    needed = record.resident_bytes + record.thread_bytes + PIECES_BYTES + tables_bytes
    return min(n_threads, 1 + limit.spare(needed, f"run the encoder {record.name}") // record.thread_bytes)


def chosen_encoder(model: str | os.PathLike[str], limit: Limit, progress: Progress) -> EncoderRecord:
    """Fetch an encoder, and check that it fits."""
    progress.start("Fetching the encoder")
    record = find_encoder(model).record
    threads_for(record, limit, 1)
    return record


def encoder_of(corpus: GroupReader, limit: Limit, n_threads: int) -> tuple[EncoderFiles, int]:
    """Return a corpus's encoder and the threads that may run it, or refuse."""
    facts, record = corpus.facts, EncoderRecord(**corpus.facts["embedding"])
    tables = TEXT_BYTES * (facts["n_documents"] + facts["n_categories"]) + NAME_GROWTH * corpus.n_bytes("taxonomy/")
    n_threads = threads_for(record, limit, n_threads, tables)
    return recorded_encoder(record), n_threads


def finish_encoding(store: Location, limit: Limit, n_threads: int, progress: Progress) -> bool:
    """Give a corpus the vectors that it lacks, and return whether it lacked any. The caller holds its lock."""
    with closing(GroupReader(store, "corpus")) as corpus:
        if not lacks_vectors(corpus):
            return False
        files, n_threads = encoder_of(corpus, limit, n_threads)
    trim_heap()
    precompile("streamhier.ingestion.encoding", limit, progress)
    from streamhier.ingestion.encoding import add_vectors

    add_vectors(store, files, n_threads, progress)
    trim_heap()
    return True
