"""Temporary files. They have no name, so the system removes them however the process ends."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamhier.errors import DiskError

PIECE_BYTES = 1 << 20


def pieces_of(path: str | Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


class ScratchFile:
    """Arrays appended by one thread and read back, by byte offset, by any. No page of it is ever mapped."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder or Path(tempfile.gettempdir())
        self.n_bytes = 0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self.failure(error) from None
        self.descriptor = file.fileno()
        self.close = weakref.finalize(self, file.close)

    def __enter__(self) -> "ScratchFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def discard(self) -> None:
        """Close the file on another thread, since the system takes a while to free a large one."""
        threading.Thread(target=self.close).start()

    def failure(self, error: OSError) -> DiskError:
        return DiskError(
            f"cannot write temporary files in {self.folder}: {error.strerror}. Free some space or pass --scratch-dir"
        )

    def append(self, array: NDArray) -> int:
        """Write the array at the end, and return the offset of its first byte."""
        start = self.n_bytes
        self.write(array, start)
        self.n_bytes += array.nbytes
        return start

    def append_bytes(self, content: bytes) -> None:
        self.append(np.frombuffer(content, np.uint8))

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        """Yield the bytes between two offsets."""
        for offset in range(start, stop, PIECE_BYTES):
            self.read_into(piece := np.empty(min(PIECE_BYTES, stop - offset), np.uint8), offset)
            yield piece.tobytes()

    def write(self, array: NDArray, offset: int) -> None:
        """Write the array at this offset, from any thread. It does not count towards `n_bytes`."""
        left = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        try:
            while len(left):
                written = os.pwrite(self.descriptor, left.data, offset)
                left, offset = left[written:], offset + written
        except OSError as error:
            raise self.failure(error) from None

    def read_into(self, out: NDArray, offset: int) -> None:
        """Fill the contiguous array `out` with the bytes from `offset` on."""
        left = out.reshape(-1).view(np.uint8)
        while len(left):
            got = os.preadv(self.descriptor, [left.data], offset)
            if not got:
                raise EOFError("read past the end of a temporary file")
            left, offset = left[got:], offset + got


class Spool:
    """Gives back the batches that it was given, in order and any number of times. Spools may share a file."""

    def __init__(self, file: ScratchFile) -> None:
        self.file = file
        self.dtypes: list[np.dtype] = []
        self.batches: list[tuple[int, ...]] = []  # where each starts in the file, and then its arrays' lengths

    def append(self, *arrays: NDArray) -> None:
        self.dtypes = [array.dtype for array in arrays]
        self.batches.append((self.file.n_bytes, *map(len, arrays)))
        for array in arrays:
            self.file.append(array)

    def __getitem__(self, batch: int) -> tuple[NDArray, ...]:
        start, *lengths = self.batches[batch]
        arrays = tuple(np.empty(length, dtype) for length, dtype in zip(lengths, self.dtypes, strict=True))
        for array in arrays:
            self.file.read_into(array, start)
            start += array.nbytes
        return arrays

    def __iter__(self) -> Iterator[tuple[NDArray, ...]]:
        return map(self.__getitem__, range(len(self.batches)))
