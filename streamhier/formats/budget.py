"""The memory of reading files. What that needs shows only as they are read, so each part asks before it grows."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from streamhier.errors import MemoryLimitError
from streamhier.memory import BASE_BYTES, MB, Limit, format_size

DOCUMENT_GROWTH = 30  # the most memory that a byte of input takes on its way: it may be a term, held twice in sorting


class Room(NamedTuple):
    """Whom a file asks for memory. Either may refuse with MemoryLimitError."""

    for_document: Callable[[int], None]  # told the size of a long document as it grows
    for_reader: Callable[[int], None]  # told the memory that a reader is about to take besides
    has_spare_core: bool = False  # on which a file may be decompressed


ANY_ROOM = Room(lambda n_bytes: None, lambda n_bytes: None)


class ReadingBudget:
    """The bytes that each part of the work holds."""

    def __init__(self, limit: Limit, n_threads: int = 1) -> None:
        self.limit, self.n_threads = limit, n_threads
        self.parts: dict[str, int] = {}
        self.lock = threading.Lock()

    def free_bytes(self) -> int:
        return self.limit.n_bytes - BASE_BYTES - self.limit.taken_bytes - sum(self.parts.values())

    def release(self, part: str) -> None:
        self.parts.pop(part, None)

    def room(self, document: str = "longest document", growth: int = DOCUMENT_GROWTH, reader: str = "reader") -> Room:
        """Return the room of one file at a time. Files that are open side by side need parts of other names."""
        return Room(
            lambda n_bytes: self.hold(document, growth * n_bytes), partial(self.hold, reader), self.n_threads > 1
        )

    def hold(self, part: str, n_bytes: int) -> None:
        """Until it is released, `part` holds at least that much. Refuses what passes the limit.

        What is refused does not count, or another thread would be refused for it first, without knowing the cause.
        """
        with self.lock:
            parts = self.parts | {part: max(n_bytes, self.parts.get(part, 0))}
            if (needed := BASE_BYTES + self.limit.taken_bytes + sum(parts.values())) > self.limit.n_bytes:
                largest = max(parts, key=parts.__getitem__).strip()
                raise MemoryLimitError(
                    f"a memory limit of {format_size(self.limit.n_bytes)} is too small for this input's {largest}. "
                    f"What has been read so far needs --mem-limit {-(-needed // MB)}M, and the rest may need more"
                )
            self.parts[part] = parts[part]
