"""Ingest's share of the memory limit. What it needs shows only as the input is read."""

import threading

from streamhier.errors import MemoryLimitError
from streamhier.memory import BASE_BYTES, MB, Limit, format_size


class Budget:
    """The bytes that each part of the work holds. A part asks before it grows."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.parts: dict[str, int] = {}
        self.lock = threading.Lock()

    def free_bytes(self) -> int:
        return self.limit.n_bytes - BASE_BYTES - sum(self.parts.values())

    def hold(self, part: str, n_bytes: int) -> None:
        """From now on `part` holds that much. Refuses what passes the limit."""
        with self.lock:
            self.parts[part] = n_bytes
            if self.free_bytes() < 0:
                needed = self.limit.n_bytes - self.free_bytes()
                raise MemoryLimitError(
                    f"a memory limit of {format_size(self.limit.n_bytes)} is too small for this input's {part}. "
                    f"What has been read so far needs --mem-limit {-(-needed // MB)}M, and the rest may need more"
                )
