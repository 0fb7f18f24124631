"""Where and how a corpus is to be written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamhier.encoder.record import LIBRARY_BYTES, EncoderChoice
from streamhier.formats.budget import ReadingBudget
from streamhier.memory import Limit
from streamhier.permissions import EVERYONE, Audience
from streamhier.progress import Progress
from streamhier.store.location import Location


@dataclass(frozen=True)
class Target:
    location: Location
    limit: Limit
    n_threads: int
    scratch_dir: Path | None
    progress: Progress
    fingerprint: str | None  # of the inputs and options, if they can be read again
    embedding: EncoderChoice | None = None  # for a new corpus
    audience: Audience = EVERYONE  # who may read the input
    input_files: list[dict[str, Any]] | None = None  # as `described_files` gives them

    def reading_budget(self) -> ReadingBudget:
        """The libraries of an encoder that was tried stay in memory."""
        return ReadingBudget(self.limit.less(LIBRARY_BYTES if self.embedding else 0), self.n_threads)
