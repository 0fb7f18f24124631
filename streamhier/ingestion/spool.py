"""Batches of arrays that wait in a scratch file."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamhier.scratch import ScratchFile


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

    def __getitem__(self, batch: int) -> list[NDArray]:
        start, *lengths = self.batches[batch]
        arrays = [np.empty(length, dtype) for length, dtype in zip(lengths, self.dtypes, strict=True)]
        for array in arrays:
            self.file.read_into(array, start)
            start += array.nbytes
        return arrays

    def __iter__(self) -> Iterator[list[NDArray]]:
        return map(self.__getitem__, range(len(self.batches)))
