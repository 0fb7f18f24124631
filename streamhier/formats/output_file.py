"""Where results go: stdout, a pipe, or a file that appears under its name only when whole."""

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from streamhier.errors import SettingsError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
OPEN_STREAM = re.compile(r"/dev/std(out|err)|(/dev|/proc/\w+)/fd/\d+")  # these may lead to a file that is not ours


@contextmanager
def naming_failures(out: str) -> Iterator[None]:
    """Make a failed write name the file as the user did."""
    try:
        yield
    except OSError as error:
        error.filename = "stdout" if out == "-" else out
        raise


@contextmanager
def whole_file(out: str) -> Iterator[IO[bytes]]:
    """A hidden file beside `out` that takes its place on success. The next run reuses what a killed one left."""
    path = Path(out).expanduser().resolve()
    partial = path.with_name(f".{path.name}.partial")
    with naming_failures(out):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("ab", buffering=0)
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                f"another process is writing {out}. Wait for it to end, or choose another path"
            ) from None
        try:
            file.truncate(0)
            with open(file.fileno(), "ab", closefd=False) as buffered:
                yield buffered
            with naming_failures(out):
                os.fsync(file.fileno())
                with suppress(FileNotFoundError):
                    shutil.copymode(path, partial)
                partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


@contextmanager
def open_destination(out: str) -> Iterator[IO[bytes]]:
    """`-` is stdout. A name that ends in .gz, .bz2, .xz or .zst is compressed."""
    with ExitStack() as stack:
        if out == "-":
            file: IO[bytes] = sys.stdout.buffer
        elif OPEN_STREAM.fullmatch(out) or (os.path.exists(out) and not os.path.isfile(out)):
            file = stack.enter_context(open(out, "ab"))
        else:
            file = stack.enter_context(whole_file(out))
        if out.endswith(COMPRESSED):
            file = stack.enter_context(compr[infer_compression(out)](file, mode="wb"))
        yield file
