"""What ingest and update call: refusing at once what cannot work, and then encoding."""

import os
from contextlib import closing

from streamhier.encoder.files import EncoderFiles, find_encoder, recorded_encoder
from streamhier.encoder.record import EncoderChoice, EncoderRecord, encoder_record
from streamhier.encoder.vectors import lacks_vectors
from streamhier.errors import SettingsError
from streamhier.kernels.cache import compile_imported
from streamhier.memory import MB, Limit
from streamhier.progress import Progress
from streamhier.store.corpus import Corpus
from streamhier.store.location import Location
from streamhier.system import trim_heap

MODES = "auto", "full", "table"
PIECES_BYTES = 30 * MB  # texts and vectors on their way from and to the store
TEXT_BYTES = 60  # a text's hashes and places, before and after an update
NAME_GROWTH = 4  # the categories' names as texts, over the stored taxonomy


def threads_for(record: EncoderRecord, limit: Limit, n_threads: int, tables_bytes: int = 0) -> int:
    """Return how many threads may encode. Refuses a limit that has room for none."""
    needed = record.resident_bytes + record.thread_bytes + PIECES_BYTES + tables_bytes
    return min(n_threads, 1 + limit.spare(needed, f"run the encoder {record.name}") // record.thread_bytes)


def chosen_encoder(
    model: str | os.PathLike[str] | None, mode: str | None, limit: Limit, progress: Progress
) -> EncoderChoice | None:
    """Fetch an encoder, and check that it fits and runs in each form that the mode allows."""
    if (mode := mode and mode.lower()) not in (None, *MODES):
        raise SettingsError(f"--embedding-mode is one of {', '.join(MODES)}, not {mode!r}")
    if model is None:
        if mode:
            raise SettingsError("--embedding-mode goes with --embedding, which names the encoder")
        return None
    progress.start("Fetching the encoder")
    files = find_encoder(model)
    choice = EncoderChoice(None if mode == "table" else files.record, None if mode == "full" else files.as_table())
    if not (larger := choice.full or choice.table):
        raise SettingsError(
            f"the encoder {files.record.name} has no table that can be read. Leave out --embedding-mode"
        )
    threads_for(larger, limit, 1)
    if choice.full:
        from streamhier.encoder.runtime import Encoder

        Encoder(files).check()
        trim_heap()
    return choice


def encoder_of(corpus: Corpus, limit: Limit, n_threads: int) -> tuple[EncoderFiles, int] | None:
    """Return a corpus's encoder, if it has one, and the threads that may run it. Refuses if it cannot run."""
    if (facts := corpus.facts).embedding is None:
        return None
    tables = TEXT_BYTES * (facts.n_documents + facts.n_categories) + NAME_GROWTH * corpus.group.n_bytes("taxonomy/")
    n_threads = threads_for(encoder_record(facts), limit, n_threads, tables)
    return recorded_encoder(encoder_record(facts)), n_threads


def finish_encoding(store: Location, limit: Limit, n_threads: int, progress: Progress) -> bool:
    """Give a corpus the vectors that it lacks, and return whether it lacked any. The caller holds its lock."""
    with closing(Corpus(store)) as corpus:
        if not lacks_vectors(corpus.group) or not (encoder := encoder_of(corpus, limit, n_threads)):
            return False
        trim_heap()
        from streamhier.encoder.corpus import Encoding  # only now are the extra's libraries needed

        compile_imported(limit, progress)
        Encoding(corpus, *encoder, progress).run()
    trim_heap()
    return True
