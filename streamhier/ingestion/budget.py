"""Ingest's share of the memory limit. What it needs shows only as the input is read."""

import threading

from streamhier.errors import MemoryLimitError
from streamhier.memory import BASE_BYTES, MB, Limit, format_size

GROWTH = 30  # the most memory that a byte of input takes on its way: it may be a term, held twice in sorting


class IngestBudget:
    """The bytes that each part of the work holds. A part asks before it grows."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.parts: dict[str, int] = {}
        self.lock = threading.Lock()

    def free_bytes(self) -> int:
        return self.limit.n_bytes - BASE_BYTES - sum(self.parts.values())

    def release(self, part: str) -> None:
        self.parts.pop(part, None)

    def hold_input(self, n_bytes: int) -> None:
        """Make room for that much input to be read, parsed and written at one time."""
        self.hold("longest document", GROWTH * n_bytes)

    def hold(self, part: str, n_bytes: int) -> None:
        """Until it is released, `part` holds at least that much. Refuses what passes the limit."""
        with self.lock:
            self.parts[part] = max(n_bytes, self.parts.get(part, 0))
            if self.free_bytes() < 0:
                needed = self.limit.n_bytes - self.free_bytes()
                largest = max(self.parts, key=self.parts.__getitem__)
                raise MemoryLimitError(
                    f"a memory limit of {format_size(self.limit.n_bytes)} is too small for this input's {largest}. "
                    f"What has been read so far needs --mem-limit {-(-needed // MB)}M, and the rest may need more"
                )
