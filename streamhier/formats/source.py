"""A user's file as numbered lines of text, whatever its compression, encoding and line ends."""

import io
import json
import os
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from fsspec.compression import compr
from fsspec.utils import infer_compression

from streamhier.errors import InputError, MemoryLimitError, StreamhierError
from streamhier.progress import SILENT, Progress

LONGEST_LINE = 32_000_000  # characters
HEAD_LENGTH = 1 << 16  # characters that decide a file's layout

Room = Callable[[int], None]


class Block(NamedTuple):
    first_line: int
    text: str  # whole lines, each ended by \n


def total_bytes(paths: Sequence[str]) -> int | None:
    """The size of these files, or None if one is a pipe. Refuses what cannot be read."""
    if not paths:
        raise InputError("no input file was given")
    for path in paths:
        if path == "-":
            continue
        if not os.path.exists(path):
            raise InputError.at(path, None, "there is no such file")
        if os.path.isdir(path):
            raise InputError.at(path, None, f"this is a folder. Name the files in it, as in {path.rstrip('/')}/*")
        if not os.access(path, os.R_OK):
            raise InputError.at(path, None, "you have no permission to read this file")
    if all(path != "-" and os.path.isfile(path) for path in paths):
        return sum(map(os.path.getsize, paths))
    return None


def weight_of(text: str) -> int:
    """About how many bytes the text takes in UTF-8."""
    return len(text) * (1 if text.isascii() else 3)


def quoted(text: str) -> str:
    """A piece of a user's file, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


class Source(ExitStack):
    """An open file, or standard input for "-". It reports the stored bytes that it has read to `progress`.

    `make_room` is told the size of a long line as it grows, and may refuse it with MemoryLimitError.
    """

    def __init__(
        self, path: str, encoding: str | None = None, progress: Progress = SILENT, make_room: Room | None = None
    ) -> None:
        super().__init__()
        self.name = "standard input" if path == "-" else path
        self.encoding, self.progress, self.make_room = encoding, progress, make_room
        self.n_lines = self.n_reported = 0
        with self.reading(), ExitStack() as opened:
            self.file: Any = sys.stdin.buffer if path == "-" else opened.enter_context(open(path, "rb"))
            self.stream, inner_name = self.unpacked(path)
            self.size_bytes = os.path.getsize(path) if path != "-" else 0
            self.push(opened.pop_all())
        self.suffix = PurePath(inner_name).suffix.lower()

    def unpacked(self, path: str) -> tuple[Any, str]:
        """The file's content, and its name without the compression."""
        compression = infer_compression(path)
        if compression is None:
            return self.file, path
        if compression != "zip":
            return compr[compression](self.file, mode="rb"), PurePath(path).stem
        archive = zipfile.ZipFile(self.file)
        names = [name for name in archive.namelist() if not name.endswith("/") and not PurePath(name).match(".*")]
        if len(names) != 1:
            raise self.error(None, f"the archive holds {len(names)} files, not one. Unpack it and name those to read")
        return archive.open(names[0]), names[0]

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError.at(self.name, line, cause)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (StreamhierError, MemoryError):
            raise
        except Exception as error:  # each decompressor raises kinds of its own
            where = f" past line {self.n_lines}" if self.n_lines else ""
            cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
            raise self.error(None, f"cannot read this file{where}: {cause}") from None

    def report(self, n_bytes: int) -> None:
        self.progress.advance(n_bytes - self.n_reported)
        self.n_reported = n_bytes

    @cached_property
    def decoded(self) -> io.TextIOWrapper:
        encoding = self.encoding or json.detect_encoding(self.stream.peek(4)[:4])
        text = io.TextIOWrapper(self.stream, encoding, errors="surrogateescape")
        self.callback(text.detach)  # standard input stays open
        return text

    def rest_of_line(self, number: int) -> str:
        """A line too long for the memory is still read to its end, and not kept, so that the refusal knows its size."""
        pieces, length, n_bytes, refusal = [], 0, 0, None
        while piece := self.decoded.readline(1 << 20):
            length, n_bytes = length + len(piece), n_bytes + weight_of(piece)
            if length > LONGEST_LINE:
                raise self.error(number, f"the line is longer than the limit of {LONGEST_LINE:,} characters")
            try:
                if self.make_room:
                    self.make_room(n_bytes)
                pieces.append(piece)
            except MemoryLimitError as error:
                refusal = error
            if piece[-1] == "\n":
                break
        if refusal:
            raise MemoryLimitError(f"{self.name}, line {number}: {refusal}")
        return "".join(pieces)

    def next_block(self, length: int) -> Block:
        with self.reading():
            text = self.decoded.read(length)
            n_ended = text.count("\n")
            rest = self.rest_of_line(self.n_lines + n_ended + 1)
        is_open = bool(text) and (rest or text)[-1] != "\n"
        block = Block(self.n_lines + 1, "".join((text, rest, "\n" * is_open)))
        self.n_lines += n_ended + (bool(rest) or is_open)
        self.report(self.file.tell() if self.file.seekable() else self.n_reported + len(block.text))
        return block if block.text.isascii() else self.checked(block)

    def checked(self, block: Block) -> Block:
        """The block, if all of it was decoded, without the byte-order marks that joining files leaves."""
        try:
            block.text.encode()
        except UnicodeEncodeError as error:
            line = block.first_line + block.text.count("\n", 0, error.start)
            cause = f"byte {ord(block.text[error.start]) & 255:#x} is not {self.encoding or 'UTF-8'} text"
            remedy = "Name the file's encoding, as in --encoding cp1252"
            if "\0" in block.text:
                remedy = "If the file is compressed, its name must end in .gz, .bz2, .xz, .zst or .zip"
            raise self.error(line, f"{cause}. {remedy}") from None
        return block._replace(text=block.text.replace("\ufeff", ""))

    @cached_property
    def head(self) -> str:
        """The first lines. Looking at them does not use them up."""
        with self.reading():
            start = self.stream.peek(4)[:4]
        if start == b"PK\3\4" or self.suffix in (".xls", ".tar", ".tgz"):
            raise self.error(None, "this is a workbook or an archive, not text. Save it as CSV, or unpack it")
        return self.next_block(HEAD_LENGTH).text

    def blocks(self, length: int) -> Iterator[Block]:
        """The whole file, once, in blocks of about `length` characters."""
        block = Block(1, self.head)
        if len(block.text) < length:
            block = Block(1, block.text + self.next_block(length - len(block.text)).text)
        while block.text:
            yield block
            block = self.next_block(length)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The whole file, once, as numbered lines without their ends."""
        for block in self.blocks(1 << 18):
            yield from enumerate(block.text[:-1].split("\n"), block.first_line)
