"""Reading a pipe without waiting for lines that have not been written yet."""

import io
import select
from collections.abc import Iterator
from typing import Any

FIRST_PATIENCE, PATIENCE = 0.2, 0.002  # seconds of silence that end a block. The first block decides the format


class Pipe(io.RawIOBase):
    """The bytes of a pipe. When its writer falls silent at the end of a line, it acts as ended until asked again."""

    def __init__(self, file: Any) -> None:
        self.file, self.patience = file, FIRST_PATIENCE
        self.may_pause = self.is_paused = False
        self.is_caught_up = False  # whether only blank lines have arrived after the line that was given last

    def readable(self) -> bool:
        return True

    def is_silent(self) -> bool:
        return not select.select([self.file], [], [], self.patience)[0]

    def readinto(self, buffer: Any) -> int:
        self.is_paused = self.is_paused or (self.may_pause and self.is_silent())
        if self.is_paused:
            return 0
        data = self.file.read1(len(buffer))
        buffer[: len(data)] = data
        self.may_pause = data.endswith(b"\n")
        return len(data)

    def arrived(self, decoded: io.TextIOWrapper, length: int) -> str:
        """Up to `length` characters of what has arrived, waiting only if that is nothing."""
        text = decoded.read(length)
        while not text and self.is_paused:
            self.may_pause = self.is_paused = False
            text = decoded.read(length)
        self.patience = PATIENCE
        return text

    def marked(self, lines: list[str], first_number: int) -> Iterator[tuple[int, str]]:
        """A block's numbered lines, keeping `is_caught_up` true to them."""
        last = max((number for number, line in enumerate(lines, first_number) if line.strip()), default=0)
        is_silent = self.is_paused or self.is_silent()
        for number, line in enumerate(lines, first_number):
            self.is_caught_up = is_silent and number >= last
            yield number, line
