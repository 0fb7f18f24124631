"""A part's raw texts: their UTF-8 bytes side by side, cut into blocks of one size that zstd compresses one by one."""

import numpy as np
from numcodecs import zstd

from streamhier.sparse import U8
from streamhier.store.group import GroupReader, GroupWriter

BLOCK_BYTES = 1 << 18
LEVEL = 1


class TextWriter:
    """Appends bytes to the arrays `NAME/blocks` and `NAME/block_offsets`."""

    def __init__(self, group: GroupWriter, name: str) -> None:
        self.group, self.name = group, name
        self.blocks = group.appender(f"{name}/blocks", np.uint8)
        self.block_offsets = [0]
        self.pending = bytearray()

    def append(self, data: U8) -> None:
        while len(data):
            n_taken = BLOCK_BYTES - len(self.pending)
            self.pending += data[:n_taken].data
            data = data[n_taken:]
            if len(self.pending) == BLOCK_BYTES:
                self.write_block()

    def write_block(self) -> None:
        self.blocks.append(np.frombuffer(zstd.compress(self.pending, LEVEL), np.uint8))
        self.block_offsets.append(self.blocks.length)
        self.pending.clear()

    def finish(self) -> None:
        if self.pending:
            self.write_block()
        self.group.finish(f"{self.name}/blocks")
        self.group.put(f"{self.name}/block_offsets", np.array(self.block_offsets, np.int64))


class TextReader:
    """Reads ranges of what a `TextWriter` was given, and keeps the last block. Each thread takes one of its own."""

    def __init__(self, group: GroupReader, name: str) -> None:
        self.blocks, self.block_offsets = group.array(f"{name}/blocks"), group.array(f"{name}/block_offsets")
        self.last: tuple[int, U8] = -1, np.empty(0, np.uint8)

    def block(self, index: int) -> U8:
        if self.last[0] != index:
            packed = self.blocks.read(*self.block_offsets.read(index, index + 2))
            self.last = index, np.frombuffer(zstd.decompress(packed), np.uint8)
        return self.last[1]

    def read_into(self, out: U8, start: int) -> None:
        while len(out):
            index, skip = divmod(start, BLOCK_BYTES)
            piece = self.block(index)[skip : skip + len(out)]
            if not len(piece):
                raise IndexError(f"read past the end of {self.blocks.name}")
            out[: len(piece)] = piece
            out, start = out[len(piece) :], start + len(piece)
