"""A Dask cluster on this machine's loopback address, from Dask's own commands. For benchmarks and tests."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

# Without a host, Dask would listen on every interface, and look for a route to the internet to learn its address.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
START_SECONDS = 120


class LoopbackCluster(ExitStack):
    """A scheduler and workers that run in `folder`, where their logs are too. Leaving it ends them."""

    def __init__(self, folder: Path, threads: list[int], env: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.folder, self.env, self.n_started = folder, {**os.environ, **(env or {})}, 0
        self.file = folder / "scheduler.json"
        folder.mkdir(parents=True, exist_ok=True)
        self.file.unlink(missing_ok=True)
        try:
            self.scheduler = self.start("scheduler", "--port", "0")
            self.workers = [self.start_worker(n_threads) for n_threads in threads]
            self.address = self.read_address()
            self.client = self.enter_context(Client(self.address, set_as_default=False))
            if threads:
                self.client.wait_for_workers(len(threads), START_SECONDS)
        except BaseException:
            self.close()
            raise

    def start(self, role: str, *flags: str) -> subprocess.Popen[bytes]:
        self.n_started += 1
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", str(self.file), *LOOPBACK, *flags]
        with open(self.folder / f"{role}-{self.n_started}.log", "wb") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_worker(self, n_threads: int) -> subprocess.Popen[bytes]:
        flags = ["--nthreads", str(n_threads), "--memory-limit", "0", "--local-directory", str(self.folder)]
        return self.start("worker", "--no-nanny", *flags)

    def read_address(self) -> str:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self.scheduler.poll() is None:
            try:
                return json.loads(self.file.read_text())["address"]
            except (FileNotFoundError, ValueError):
                time.sleep(0.05)
        raise RuntimeError(f"the scheduler did not start: see the logs in {self.folder}")
