"""Ranking the documents of many pieces together, since each search reads and unpacks much of the model."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamhier.errors import StreamhierError
from streamhier.formats.batch import Piece
from streamhier.prediction.budget import INPUT_NONZERO_BYTES
from streamhier.prediction.choice import Selection
from streamhier.prediction.labelled import Labelled, ShardEnd
from streamhier.prediction.predictor import Predictor
from streamhier.sparse import I64, Rows, Strings, joined, sliced
from streamhier.system import trim_heap


class Waiting(NamedTuple):
    """What is kept of documents besides their rows and texts."""

    n_documents: int
    ids: Strings | None
    row_numbers: I64 | None
    n_unknown: int


@dataclass
class Gathering:
    """One thread's documents that wait for a search, with the ends of their shards between them."""

    predictor: Predictor
    selection: Selection
    entries: list[Waiting | ShardEnd] = field(default_factory=list)
    rows: list[Rows] = field(default_factory=list)
    texts: list[Strings] = field(default_factory=list)
    held_bytes: int = 0
    ranking_bytes: int = 0  # that their search will take

    def label(self, items: deque[Piece | ShardEnd]) -> Iterator[Labelled | ShardEnd]:
        """Yield the labels of these pieces, which are used up."""
        try:
            while items:
                if isinstance(item := items.popleft(), ShardEnd):
                    self.entries.append(item)
                else:
                    yield from self.add(item)
        except StreamhierError:
            yield from self.ranked()
            raise
        yield from self.ranked()

    def add(self, piece: Piece) -> Iterator[Labelled | ShardEnd]:
        budget, document_bytes = self.predictor.budget, self.predictor.document_bytes(self.selection)
        if piece.n_bytes > budget.input_bytes(is_text=True) // 2:  # parsing it may take all the room
            yield from self.ranked()
        batch = piece.parse()
        documents, numbers = batch.documents, batch.row_numbers
        room = max(budget.gathering_bytes - INPUT_NONZERO_BYTES * len(documents.values), budget.gathering_bytes // 4)
        n_at_once = max(1, room // document_bytes)
        for start in range(0, len(documents), n_at_once):
            part = documents.sliced(start, start + n_at_once) if len(documents) > n_at_once else documents
            rows, texts = self.predictor.rows_of(part), part.texts
            n_bytes = sum(array.nbytes for array in rows) + sum(len(one.data) for one in (texts, part.ids) if one)
            held, ranking = self.held_bytes + n_bytes, self.ranking_bytes + document_bytes * len(part)
            if held + max(held, ranking) > room:  # joining copies what is held
                yield from self.ranked()
            self.held_bytes += n_bytes
            self.ranking_bytes += document_bytes * len(part)
            self.rows.append(rows)
            self.texts += [] if texts is None else [texts]
            own_numbers = None if numbers is None else numbers[start : start + n_at_once]
            n_unknown = int(np.count_nonzero(np.diff(rows.offsets) == 0))
            self.entries.append(Waiting(len(part), part.ids, own_numbers, n_unknown))

    def add_pieces(self) -> int:
        """Let the pieces of a few long texts share the search, and return their number."""
        predictor, held = self.predictor, self.held_bytes
        spare = predictor.budget.gathering_bytes - held - max(held, self.ranking_bytes)
        if not (pieces := predictor.long_texts and predictor.long_texts.all_pieces(self.texts, spare)):
            return 0
        assert pieces.texts
        self.rows.append(predictor.rows_of(pieces))
        self.texts.append(pieces.texts)
        return len(pieces)

    def ranked(self) -> Iterator[Labelled | ShardEnd]:
        """Yield all that waits, and begin anew."""
        entries, self.entries, start = self.entries, [], 0
        if self.rows:
            n_pieces = self.add_pieces()
            rows, texts, n_parts = joined(self.rows), Strings.joined(self.texts) if self.texts else None, len(self.rows)
            self.rows, self.texts, self.held_bytes, self.ranking_bytes = [], [], 0, 0
            if n_parts > 1:
                trim_heap()
            ranking = self.predictor.label_rows(rows, texts, self.selection, n_pieces)
            del rows, texts
        for entry in entries:
            if isinstance(entry, ShardEnd):
                yield entry
            else:
                yield Labelled(sliced(ranking, start, start + entry.n_documents), *entry[1:])
                start += entry.n_documents
