#!/usr/bin/env python3
"""Time a command and find the peak resident memory of its process tree, from outside. Needs Linux.

    python tools/measure.py COMMAND...

The peak is the larger of two readings: the most that the tree's processes held together at any sample, and the
highest mark that the kernel recorded for one of them. Pages that processes share count once for each.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    returncode: int | None  # None if it was stopped at the timeout
    stdout: str
    stderr: str

    def checked(self) -> "Measured":
        """End the calling tool if the command failed."""
        if self.returncode:
            raise SystemExit(f"a measured command failed with status {self.returncode}:\n{self.stderr[-3000:]}")
        return self


def tree_of(pid: int) -> list[int]:
    try:
        return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    except psutil.Error:
        return []


def sample(pids: Sequence[int]) -> int:
    resident, highest = 0, 0
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            status = Path(f"/proc/{pid}/status").read_text()
            now, mark = (1024 * int(status.split(field)[1].split()[0]) for field in ("VmRSS:", "VmHWM:"))
            resident, highest = resident + now, max(highest, mark)
    return max(resident, highest)


def measure(
    command: Sequence[object],
    cwd: Path | None = None,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
) -> Measured:
    """Run a command to its end, or kill it after `timeout` seconds. `env` adds to this process's variables."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        environment, before, started = {**os.environ, **(env or {})}, os.times(), time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        waiter, peak_bytes, n_samples = threading.Thread(target=process.wait), 0, 0  # it sees the end at once
        waiter.start()
        try:
            while waiter.is_alive() and (timeout is None or time.perf_counter() - started < timeout):
                if n_samples % 10 == 0:  # finding children costs far more than a sample, and takes the command's CPU
                    pids = tree_of(process.pid)
                peak_bytes, n_samples = max(peak_bytes, sample(pids)), n_samples + 1
                waiter.join(SAMPLE_SECONDS)
        finally:
            seconds, returncode = time.perf_counter() - started, process.returncode
            for pid in tree_of(process.pid) if returncode is None else ():
                with contextlib.suppress(psutil.Error):
                    psutil.Process(pid).kill()
            waiter.join()
        after = os.times()
        cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
        stdout.seek(0)
        stderr.seek(0)
        return Measured(seconds, cpu_seconds, peak_bytes, returncode, stdout.read(), stderr.read())


def streamhier(*arguments: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Measured:
    """Measure a streamhier command that must succeed."""
    return measure([sys.executable, "-m", "streamhier", *arguments], cwd, env=env).checked()


def size_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    run = measure(sys.argv[1:])
    sys.stdout.write(run.stdout)
    figures = {"seconds": round(run.seconds, 2), "cpu_seconds": round(run.cpu_seconds, 2), "peak_bytes": run.peak_bytes}
    print(run.stderr + json.dumps(figures), file=sys.stderr)
    sys.exit(run.returncode)
