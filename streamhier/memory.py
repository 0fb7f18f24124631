"""The memory limit: what the user asked for, what the machine has, and what a run used."""

import contextlib
import ctypes
import os
import re
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from streamhier.errors import MemoryLimitError, SettingsError
from streamhier.progress import SILENT, Progress

MB = 10**6
BASE_BYTES = 230 * MB  # the interpreter, the libraries and the loaded kernels
COMPILE_BYTES = 400 * MB  # the command and the child that compiles kernels, on a cold cache
DEFAULT_SHARE = 0.5  # of the machine, when no limit is given
USABLE_SHARE = 0.9  # of the machine, whatever the limit


@dataclass(frozen=True)
class Limit:
    """The effective ceiling on the resident memory of a run."""

    n_bytes: int

    @classmethod
    def resolve(cls, asked: str | int | None, progress: Progress = SILENT) -> "Limit":
        """The limit for `--mem-limit asked` on this machine."""
        machine = machine_bytes()
        if asked is None:
            return cls(max(int(machine * DEFAULT_SHARE), min(COMPILE_BYTES, machine)))
        wanted, usable = parse_size(asked), int(machine * USABLE_SHARE)
        if wanted > usable:
            progress.note(f"This machine offers {format_size(machine)}: using a limit of {format_size(usable)}.")
        return cls(min(wanted, usable))

    def spare(self, needed_bytes: int, work: str) -> int:
        """The bytes left over after the libraries and `needed_bytes`; refuses a limit too small for `work`."""
        smallest = max(BASE_BYTES + needed_bytes, COMPILE_BYTES)
        if smallest > self.n_bytes:
            raise MemoryLimitError(
                f"a memory limit of {format_size(self.n_bytes)} is too small to {work}. "
                f"The smallest that can work is --mem-limit {-(-smallest // MB)}M"
            )
        return self.n_bytes - BASE_BYTES - needed_bytes


def parse_size(size: str | int) -> int:
    """Bytes from text such as `450M`, `90G` (10⁹ each) or `2GiB`."""
    if re.fullmatch(r"\s*[\d.]+\s*[a-zA-Z]*\s*", str(size)):  # pydantic would read 1,5G as 1 byte
        with contextlib.suppress(ValidationError):
            return int(TypeAdapter(ByteSize).validate_python(size))
    raise SettingsError(f"cannot read the memory size {size!r}: write it as 450M, 1.5G or 2GiB")


def format_size(n_bytes: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= 0.9995 * scale:
            return f"{n_bytes / scale:.{3 if n_bytes < 999 * scale else 6}g} {unit}"
    return f"{n_bytes:.0f} B"


def machine_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the tightest limit of the cgroups that this process is in."""
    limits = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for name in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                    with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                        limits.append(int((root / "sys/fs/cgroup" / name).read_text()))
    return min(limits)


def resolve_threads(threads: int | None) -> int:
    """The threads asked for, or one for each core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise SettingsError(f"--threads must be 1 or more, not {threads}")
    return threads


def peak_bytes() -> int:
    """The most resident memory that this process has held."""
    if sys.platform == "linux":  # ru_maxrss would include the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def trim_heap() -> None:
    """Give back the free pages that lie between small blocks in use, where the C library is glibc."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def return_freed_memory() -> None:
    """Make glibc give large freed blocks back at once. Left alone, it keeps hundreds of megabytes."""
    mmap_threshold, trim_threshold, arena_max = -3, -1, -8
    with contextlib.suppress(AttributeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2 << 20)
        libc.mallopt(trim_threshold, 8 << 20)
        libc.mallopt(arena_max, 2)
