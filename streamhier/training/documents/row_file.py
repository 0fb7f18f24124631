"""The weighted rows of a corpus that does not stay in memory, in a scratch file.

Training sweeps such a corpus once for each pool and each streaming node. Only the first decompresses and weighs it.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from streamhier.scratch import ScratchFile
from streamhier.sparse import I32, I64, Rows, offsets_of
from streamhier.training.documents.pieces import Pieces


class RowFile:
    """Each piece's features and then its values, written when the piece is first asked for. Any thread may ask."""

    def __init__(self, pieces: Pieces, scratch: Path | None) -> None:
        self.bounds, self.lengths, self.file = pieces.bounds, pieces.lengths, ScratchFile(scratch)
        self.starts = 8 * offsets_of(np.add.reduceat(self.lengths, self.bounds[:-1], dtype=np.int64))
        self.is_written = np.zeros(len(self.starts), bool)

    def places_of(self, documents: I64, offsets: I64) -> I64:
        """Return the items of the file at which these documents' features start, and those of their values.

        `offsets` are those of all rows.
        """
        pieces = np.searchsorted(self.bounds, documents, "right") - 1
        return offsets[documents] + self.starts[[pieces, pieces + 1]] // 8

    def piece_with(self, document: int, read: Callable[[I32, Rows], None]) -> tuple[int, Rows]:
        """Return the first document and the rows of this document's piece. `read` fills rows from the corpus."""
        piece = int(np.searchsorted(self.bounds, document, "right")) - 1
        first, stop = self.bounds[piece : piece + 2].tolist()
        offsets = offsets_of(self.lengths[first:stop])
        both = np.empty((2, offsets[-1]), np.int32)
        rows = Rows(offsets, both[0], both[1].view(np.float32))
        if self.is_written[piece]:
            self.file.read_into(both, int(self.starts[piece]))
        else:
            read(np.arange(first, stop, dtype=np.int32), rows)
            self.file.write(both, int(self.starts[piece]))
            self.is_written[piece] = True
        return first, rows
