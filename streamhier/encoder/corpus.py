"""Giving a corpus its vectors, after an ingest or an update has written all else.

They come as one more generation, which takes the place of the one without them. Until then each encoded piece is
committed in that generation's draft, so a run that was killed goes on where it stopped.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from streamhier.encoder.files import EncoderFiles
from streamhier.encoder.runtime import Encoder
from streamhier.encoder.tokens import TokenReader, longest_text, table_pieces
from streamhier.encoder.vectors import DOCUMENTS, NAME_HASHES, NAMES, TABLE, TABLE_STEPS, WINDOW, read_vectors
from streamhier.features.identity import hashes_of
from streamhier.hierarchy.wording import joined_names
from streamhier.progress import Progress
from streamhier.sparse import I64, U64, Strings
from streamhier.store.corpus import Corpus, CorpusReader
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.generations import Draft, GenerationWriter
from streamhier.store.group import GroupReader, GroupWriter, committed
from streamhier.store.location import Location

PIECE = 512  # texts that one thread encodes and commits


def places_in(old: U64, new: U64) -> I64:
    """Return where each new hash is among the old ones, or -1."""
    if not len(old):
        return np.full(len(new), -1)
    order = np.argsort(old)
    places = order.take(np.searchsorted(old[order], new), mode="clip")
    return np.where(old[places] == new, places, -1)


class VectorArray(NamedTuple):
    """An array of vectors that is to be written."""

    name: str
    old_places: I64  # of each text's vector in the generation before, or -1
    missing: I64  # the texts to encode. Any other without an old place gets zeros
    text_of: Callable[[int], bytes]


class Encoding:
    """One run. The caller holds the corpus's lock."""

    def __init__(self, corpus: Corpus, files: EncoderFiles, n_threads: int, progress: Progress) -> None:
        self.corpus, self.files, self.n_threads, self.progress = corpus, files, n_threads, progress
        self.previous, store = corpus.group.previous(), corpus.group.location
        marker = {"encoding": corpus.group.checksum}
        drafts = [draft for draft, facts in Draft.unfinished(store) if marker.items() <= facts.items()]
        self.draft = drafts[0] if drafts else Draft.begin(store, "corpus", marker)
        self.encoder = cache(lambda: TokenReader(files) if files.record.is_table else Encoder(files))

    def tables(self, names: Strings) -> list[VectorArray]:
        old_names = old_documents = np.empty(0, np.uint64)
        if self.previous and DOCUMENTS in self.previous:
            old_names, parts = (
                self.previous.get(NAME_HASHES),
                CorpusFacts.of(self.previous.facts, self.previous.records).parts,
            )
            old_documents = np.concatenate(
                [old_documents, *(self.previous.get(f"parts/{one.name}/content_hashes") for one in parts)]
            )
        reader, longest = CorpusReader(self.corpus), longest_text(self.files)

        def document(number: int) -> bytes:
            return reader.texts(number, number + 1).data[:longest].tobytes()

        of_names, of_documents = (
            places_in(old_names, hashes_of(names)),
            places_in(old_documents, self.corpus.content_hashes()),
        )
        new_names = np.flatnonzero((of_names < 0) & (np.diff(names.offsets) > 0))
        return [
            VectorArray(NAMES, of_names, new_names, lambda category: names[category].encode()),
            VectorArray(DOCUMENTS, of_documents, np.flatnonzero(of_documents < 0), document),
        ]

    def pieces(self, table: VectorArray) -> Iterator[tuple[Location, I64]]:
        for start in range(0, len(table.missing), PIECE):
            folder = self.draft.folder.child(f"encoded-{table.name.rpartition('/')[2]}-{start}")
            yield folder, table.missing[start : start + PIECE]

    def encode_piece(self, encoder: TokenReader, folder: Location, texts: Strings, are_names: bool) -> None:
        vectors = encoder.encode(texts, are_names)
        folder.remove()
        with GroupWriter(folder) as group:
            group.put("vectors", vectors.reshape(-1))
            group.commit("vectors", {}, durable=False)
        self.progress.advance(len(texts))

    def encode(self, table: VectorArray) -> None:
        """Encode the pieces that no earlier run has committed."""
        left = [(folder, texts) for folder, texts in self.pieces(table) if not committed(folder, "vectors")]
        n_left, what = sum(len(texts) for _, texts in left), "names" if table.name == NAMES else "documents"
        if n_left < len(table.missing):
            self.progress.note(f"Resuming: {len(table.missing) - n_left:,} {what} are encoded already.")
        if not left:
            return
        encoder = self.encoder()
        self.progress.start(f"Encoding the {what}", n_left)
        waiting: deque[Future[None]] = deque()
        with ThreadPoolExecutor(self.n_threads) as threads:
            for folder, numbers in left:
                texts = Strings.of_encoded(list(map(table.text_of, numbers.tolist())))
                if len(waiting) == self.n_threads:
                    waiting.popleft().result()
                waiting.append(threads.submit(self.encode_piece, encoder, folder, texts, table.name == NAMES))
            for future in waiting:
                future.result()

    def write(self, group: GroupWriter, table: VectorArray) -> None:
        """Write the old vectors and the new ones in their order."""
        width, n_texts = self.files.record.row_bytes, len(table.old_places)
        array = group.appender(table.name, np.int8, n_texts * width)
        new = (row for folder, _ in self.pieces(table) for row in GroupReader(folder).get("vectors").reshape(-1, width))
        for start in range(0, n_texts, WINDOW):
            old = table.old_places[start : start + WINDOW]
            vectors = np.zeros((len(old), width), np.int8)
            if self.previous and (old >= 0).any():
                vectors[old >= 0] = read_vectors(self.previous, table.name, old[old >= 0])
            for text in table.missing[slice(*np.searchsorted(table.missing, [start, start + WINDOW]))]:
                vectors[text - start] = next(new)
            array.append(vectors.reshape(-1))

    def write_table(self, group: GenerationWriter) -> None:
        if self.previous and TABLE in self.previous:
            group.keep(TABLE, self.previous)
            group.keep(TABLE_STEPS, self.previous)
            return
        table, all_steps = group.appender(TABLE, np.int8), group.appender(TABLE_STEPS, np.float32)
        for vectors, steps in table_pieces(self.files):
            table.append(vectors.reshape(-1))
            all_steps.append(steps)

    def run(self) -> None:
        base, names = self.corpus.group, joined_names(self.corpus.taxonomy())
        tables = self.tables(names)
        for table in tables:
            self.encode(table)
        self.encoder.cache_clear()
        self.progress.start("Writing the vectors")
        with GenerationWriter(self.draft, self.previous, base) as group:
            for name in base.records:
                group.keep(name)
            group.put(NAME_HASHES, hashes_of(names))
            for table in tables:
                self.write(group, table)
            if self.files.record.is_table:
                self.write_table(group)
            group.commit("corpus", base.facts | {"documents_generation": base.generation})
        for reader in filter(None, (base, self.previous)):
            reader.close()
        self.draft.activate()
