"""A user's file as numbered lines of text, whatever its compression, encoding and line ends."""

import io
import json
import os
import re
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from streamhier.errors import InputError, MemoryLimitError, StreamhierError
from streamhier.formats.budget import ANY_ROOM, Room
from streamhier.formats.compression import DECODERS, decompressed
from streamhier.formats.folders import files_of
from streamhier.formats.pipe import Pipe
from streamhier.formats.streams import stream_of
from streamhier.formats.workbook import Sheet, is_workbook, sheet_as_text
from streamhier.memory import format_size
from streamhier.progress import WARNINGS_ONLY, Progress
from streamhier.threads import ahead

LONGEST_LINE = 32_000_000  # characters
HEAD_LENGTH = 1 << 16  # characters that decide a file's layout
TOP_BYTES = 512
PIECES_AHEAD = 8  # of decompressed bytes
LINES_LENGTH = 1 << 18  # characters that are read at a time
ZEROS = "\0" * 64  # more than text has in a row. A crash or a failed copy leaves them
FENCE = re.compile(r"^[ \t]*(?:```|~~~)[`~]*[ \w-]*[,;\t]*$", re.MULTILINE)  # around text copied from Markdown
COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "xz",
    ".lzma": "lzma",
    ".lz4": "lz4",
    ".zst": "zstd",
    ".zip": "zip",
}
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
UNDECODED = re.compile("[\udc80-\udcff]")  # what stands for a byte that is not text
LINE_START = '{"saved": "'  # of every line of a feedback file


class TextBlock(NamedTuple):
    first_line: int
    text: str  # whole lines, each ended by \n


class BadRow(NamedTuple):
    file: str
    line: int | None  # on which it starts. None for a document of a folder
    cause: str
    raw: str | None  # as the file has it, with \xe9 for a byte that is not text


def total_bytes(paths: Sequence[str]) -> int | None:
    """The size of these files, or None if one is a pipe. Refuses what cannot be read."""
    if not paths:
        raise InputError("no input file was given")
    for path in paths:
        if path == "-":
            continue
        if not os.path.exists(path):
            raise InputError.at(path, None, "there is no such file")
        if not os.access(path, os.R_OK):
            raise InputError.at(path, None, "you have no permission to read this file")
    if all(path != "-" and (os.path.isfile(path) or os.path.isdir(path)) for path in paths):
        return sum(os.path.getsize(file) for path in paths for file in files_of(path))
    return None


def weight_of(text: str) -> int:
    """About how many bytes the text takes in UTF-8."""
    return len(text) * (1 if text.isascii() else 3)


def quoted(text: str) -> str:
    """A piece of a user's file, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


class InputFile(ExitStack):
    """An open file, or standard input for "-". It reports the stored bytes that it has read to `progress`.

    It asks its `room` for memory. If `is_live`, the lines of a pipe are given as they arrive.
    A workbook reads as one of its sheets saved as tab-separated text. A folder has no lines.
    With `keeps_returns`, `ended_lines` has the line ends as they are stored, which in a quoted cell may be text.
    With `on_bad_row`, a row that cannot be read goes there and raises nothing.
    """

    def __init__(
        self,
        path: str,
        encoding: str | None = None,
        progress: Progress = WARNINGS_ONLY,
        room: Room = ANY_ROOM,
        *,
        sheet: str | None = None,
        sheet_flag: str = "--sheet",
        is_live: bool = False,
        keeps_returns: bool = False,
        on_bad_row: Callable[[BadRow], None] | None = None,
    ) -> None:
        super().__init__()
        self.name = "standard input" if path == "-" else path
        self.encoding, self.progress, self.room = encoding, progress, room
        self.n_lines = self.n_reported = 0
        self.keeps_returns, self.held = keeps_returns, dict[str, int]()
        self.is_folder, self.is_fenced = path != "-" and os.path.isdir(path), False
        self.is_feedback = False  # whether it begins with a saved decision
        self.stops_before: Callable[[int], bool] = lambda line: False  # whether `lines` ends where a block starts
        self.left: TextBlock | None = None  # with which `lines` carries on, once it has ended so
        self.on_bad_row = on_bad_row
        self.undecoded: deque[tuple[int, str, str]] = deque()  # lines whose rows are still to be rejected, as in BadRow
        self.given: tuple[int, list[str]] = 1, []  # the lines that `lines` is giving, and the number of the first
        self.pipe: Pipe | None = None
        self.sheet_found: Sheet | None = None
        with self.reading(), ExitStack() as opened:
            stored = os.devnull if self.is_folder else path
            self.file: Any = sys.stdin.buffer if path == "-" else opened.enter_context(open(stored, "rb"))
            self.stream, inner_name = self.unpacked(stored)
            self.suffix = PurePath(inner_name).suffix.lower()
            self.size_bytes = os.path.getsize(stored) if path != "-" else 0
            if is_live and self.stream is self.file and not self.file.seekable():
                self.pipe = Pipe(self.file)
                self.stream = io.BufferedReader(self.pipe)
            elif self.file.seekable() and is_workbook(self.stream):
                self.sheet_found, self.stream = sheet_as_text(self.stream, self.name, sheet, sheet_flag, self.hold)
                self.suffix, self.encoding = ".tsv", "utf-8"
            self.push(opened.pop_all())

    @property
    def sheet(self) -> str | None:
        return self.sheet_found.title if self.sheet_found else None

    def unpacked(self, path: str) -> tuple[Any, str]:
        """The file's content, and its name without the compression."""
        compression = COMPRESSIONS.get(PurePath(path).suffix.lower())
        if compression is None:
            return self.file, path
        if compression in DECODERS:
            pieces = decompressed(
                self.file, compression, lambda n_bytes: self.hold(n_bytes, "its compression's dictionary")
            )
            if self.room.has_spare_core and self.file.seekable():
                pieces = ahead(pieces, PIECES_AHEAD)
            return stream_of(pieces), PurePath(path).stem
        if compression != "zip":
            from fsspec.compression import compr  # a plain file saves the time that this takes

            if compression not in compr:
                raise self.error(None, f"reading it needs the package {compression}: pip install {compression}")
            return compr[compression](self.file, mode="rb"), PurePath(path).stem
        archive = zipfile.ZipFile(self.file)
        names = [name for name in archive.namelist() if not name.endswith("/") and not PurePath(name).match(".*")]
        if len(names) != 1:
            raise self.error(None, f"the archive holds {len(names)} files, not one. Unpack it and name those to read")
        return archive.open(names[0]), names[0]

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError.at(self.name, line, cause)

    def reject(self, line: int | None, cause: str, raw: str | None = None) -> None:
        """Report a row that the caller then leaves out, or raise if bad rows are not taken. `raw` is all its lines."""
        if not self.on_bad_row:
            raise self.error(line, cause) from None
        if line and self.rejects_undecoded(line, raw):
            return
        first, lines = self.given
        if raw is None and line and 0 <= line - first < len(lines):
            raw = lines[line - first]
        self.on_bad_row(BadRow(self.name, line, cause, raw))

    def rejects_undecoded(self, line: int, raw: str | None = None) -> bool:
        """Report the row that starts on this line if it has bytes that are not text, and return whether it has."""
        lines, causes = (raw or "").split("\n"), []
        while self.undecoded and self.undecoded[0][0] < line + len(lines):
            number, cause, spelled = self.undecoded.popleft()
            if number >= line:
                lines[number - line] = spelled
                causes.append(cause)
        if causes and self.on_bad_row:
            self.on_bad_row(BadRow(self.name, line, causes[0], "\n".join(lines)))
        return bool(causes)

    def hold(self, n_bytes: int, what: str) -> None:
        """Ask for the memory that reading `what` takes."""
        self.held[what] = n_bytes
        try:
            self.room.for_reader(sum(self.held.values()))
        except MemoryLimitError as error:
            raise MemoryLimitError(f"{self.name}: reading {what} takes {format_size(n_bytes)}, and {error}") from None

    def lacks(self, format_: str, package: str, extra: str) -> InputError:
        return self.error(None, f"reading {format_} needs {package}: pip install 'streamhier[{extra}]'")

    @cached_property
    def top(self) -> bytes:
        """The first bytes of the content, or those that have arrived."""
        with self.reading():
            return self.stream.peek(TOP_BYTES)[:TOP_BYTES]

    @cached_property
    def magic(self) -> bytes:
        return self.top[:4]

    def byte_pieces(self) -> Iterator[bytes]:
        """The whole content, once, for a format that has no lines."""
        while True:
            with self.reading():
                if self.pipe:
                    self.pipe.may_pause = self.pipe.is_paused = False
                piece = self.stream.read(LINES_LENGTH)
            if not piece:
                return
            self.report(self.file.tell() if self.file.seekable() else self.n_reported + len(piece))
            yield piece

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
        encoding = self.encoding or json.detect_encoding(self.magic if any(self.magic) else b"")
        text = io.TextIOWrapper(self.stream, encoding, "surrogateescape", "" if self.keeps_returns else None)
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
                self.room.for_document(n_bytes)
                pieces.append(piece)
            except MemoryLimitError as error:
                refusal = error
            if piece[-1] == "\n":
                break
        if refusal:
            raise MemoryLimitError(f"{self.name}, line {number}: {refusal}")
        return "".join(pieces)

    def next_block(self, length: int) -> TextBlock:
        with self.reading():
            text = self.pipe.arrived(self.decoded, length) if self.pipe else self.decoded.read(length)
            n_ended = text.count("\n")
            rest = self.rest_of_line(self.n_lines + n_ended + 1)
        is_open = bool(text) and (rest or text)[-1] != "\n"
        block = TextBlock(self.n_lines + 1, "".join((text, rest, "\n" * is_open)))
        self.n_lines += n_ended + (bool(rest) or is_open)
        self.report(self.file.tell() if self.file.seekable() else self.n_reported + len(block.text))
        block = block if block.text.isascii() else self.checked(block)
        if block.first_line == 1:
            self.is_feedback = block.text.startswith(LINE_START)
        if "\0" in block.text:
            self.check_zeros(block)
        if block.first_line == 1 and (fence := FENCE.search(block.text, 0, 1000)):
            above = block.text[: fence.start()]
            self.is_fenced = above.count("\n") < 10 and '"' not in above  # otherwise it may lie in a quoted cell
        return block._replace(text=FENCE.sub("", block.text)) if self.is_fenced else block

    def check_zeros(self, block: TextBlock) -> None:
        """Refuse zeros that stand where text should be, but for those in the feedback file's unfinished last line."""
        place = block.text.find(ZEROS) if block.text.strip("\0\n") else block.text.find("\0")
        if place >= 0 and not self.is_feedback:
            line = block.first_line + block.text.count("\n", 0, place)
            raise self.error(
                line, "it has NUL bytes in place of text, as after a crash or a failed copy. Restore the file"
            )

    def checked(self, block: TextBlock) -> TextBlock:
        """The block without the byte-order marks that joining files leaves, and with only text."""
        try:
            block.text.encode()
        except UnicodeEncodeError:
            encoding, remedy = self.encoding or "UTF-8", "Name the file's encoding, as in --encoding cp1252"
            if is_binary := "\0" in block.text:
                remedy = "If the file is compressed, its name must end in .gz, .bz2, .xz, .zst or .zip"
            for number, line in enumerate(block.text.split("\n"), block.first_line):
                if found := UNDECODED.search(line):
                    cause = f"byte {ord(found[0]) & 255:#x} is not {encoding} text. {remedy}"
                    if not self.on_bad_row or (is_binary and block.first_line == 1):
                        raise self.error(number, cause) from None
                    self.undecoded.append((number, cause, UNDECODED.sub(lambda c: f"\\x{ord(c[0]) & 255:x}", line)))
            block = block._replace(text=UNDECODED.sub("\ufffd", block.text))
        return block._replace(text=block.text.replace("\ufeff", ""))

    @cached_property
    def head(self) -> str:
        """The first lines. Looking at them does not use them up."""
        if self.suffix in OTHER_WORKBOOKS or self.magic == b"\xd0\xcf\x11\xe0":
            raise self.error(None, "this workbook is not a plain .xlsx. Save it as one, without a password, or as CSV")
        if self.magic == b"PK\3\4" or self.suffix in (".tar", ".tgz"):
            raise self.error(None, "this is an archive, or a workbook that is damaged or in a pipe. Unpack or save it")
        return self.next_block(HEAD_LENGTH).text

    def blocks(self, length: int) -> Iterator[TextBlock]:
        """The whole file, once, in blocks of about `length` characters."""
        block = TextBlock(1, self.head)
        if len(block.text) < length and not self.pipe:
            block = TextBlock(1, block.text + self.next_block(length - len(block.text)).text)
        while block.text:
            yield block
            block = self.next_block(length)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The whole file, once, as numbered lines without their ends."""
        if self.keeps_returns:
            yield from enumerate((line.rstrip("\r\n") for line in self.ended_lines()), 1)
            return
        block, self.left = self.left or next(self.blocks(LINES_LENGTH), TextBlock(1, "")), None
        while block.text:
            lines = block.text[:-1].split("\n")
            self.given = block.first_line, lines
            yield from self.pipe.marked(lines, block.first_line) if self.pipe else enumerate(lines, block.first_line)
            block = self.next_block(LINES_LENGTH)
            if block.text and self.stops_before(block.first_line):
                self.left = block
                return

    def ended_lines(self) -> Iterator[str]:
        """The whole file, once, as lines with their ends."""
        return (line for block in self.blocks(1 << 18) for line in io.StringIO(block.text, newline=""))

    def first_lines(self, n_lines: int = 50) -> list[str]:
        """Those of the first lines that are not blank."""
        return [line for line in self.head.split("\n", n_lines)[:-1] if line.strip()]
