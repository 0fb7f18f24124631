"""All that only Linux or glibc offers. Each function does without it on another system."""

import ctypes
import math
import os
import platform
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path


def cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroups and of those above them, in version 2 and in version 1."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / (controller if controllers else "") / folder


def machine_bytes(root: Path = Path("/")) -> int:
    """Return the machine's memory, or the tightest limit of the cgroups that this process is in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in cgroup_folders(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # absent, or "max"
                limits.append(int((folder / name).read_text()))
    return min(limits)


def machine_cores(root: Path = Path("/")) -> int:
    """Return the cores that this process may run on, or fewer if a cgroup's quota keeps fewer busy."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in cgroup_folders(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # absent, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def processor() -> list[str]:
    """Return lines that tell this kind of processor from others."""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        return [
            line for line in takewhile(str.strip, lines) if line.startswith(("flags", "Features", "model", "CPU part"))
        ]
    return [platform.processor()]


def status_bytes(field: str) -> int:
    """Return a size from this process's status, or else its peak, which may include its parent's."""
    with suppress(OSError, IndexError):
        return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def resident_bytes() -> int:
    """Return the memory that this process holds now."""
    return status_bytes("VmRSS")


def peak_bytes() -> int:
    """Return the most resident memory that this process has held."""
    return status_bytes("VmHWM")


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def trim_heap() -> None:
    """Give back the free pages that lie between small blocks in use, where the C library is glibc."""
    with suppress(AttributeError):
        libc().malloc_trim(0)


def return_freed_memory() -> None:
    """Make glibc give large freed blocks back at once. Left alone, it keeps hundreds of megabytes."""
    mmap_threshold, trim_threshold, arena_max = -3, -1, -8
    with suppress(AttributeError):
        libc().mallopt(mmap_threshold, 2 << 20)
        libc().mallopt(trim_threshold, 8 << 20)
        libc().mallopt(arena_max, 2)


def attribute_of(path: Path, name: str) -> bytes | None:
    """Return a file's extended attribute, if it has that one."""
    with suppress(OSError, AttributeError):
        return os.getxattr(path, name)
    return None


def set_attribute(path: Path, name: str, value: bytes) -> None:
    with suppress(OSError, AttributeError):
        os.setxattr(path, name, value)


def start_writing_back(descriptor: int) -> None:
    """Have the system begin to put a file on the disk, so that a later sync finds little left to wait for."""
    with suppress(AttributeError):
        libc().sync_file_range(descriptor, ctypes.c_int64(0), ctypes.c_int64(0), 2)
