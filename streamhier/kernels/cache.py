"""Where compiled kernels are kept, and how they get there before the work starts.

numba's own cache misses an edit to a callee in another file, so each kernel module has a folder named
after all the sources that it imports. Compiling takes memory that LLVM never returns, so it happens in
child processes. This module does not import numba.
"""

import atexit
import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs
import psutil
import xxhash

from streamhier.memory import COMPILE_BYTES, Limit, resolve_threads
from streamhier.progress import SILENT, Progress

PACKAGE = Path(__file__).parents[1]
IMPORT = re.compile(r"^from (streamhier[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
compile_peak_bytes = 0  # the most that this process and its compiling children held together


@cache
def source_of(module: str) -> str:
    """The text of one of our modules, or nothing if there is no such file."""
    path = PACKAGE.parent / f"{module.replace('.', '/')}.py"
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def imported_by(module: str) -> list[str]:
    """The module and all of ours that importing it loads."""
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in found and source_of(name):
            found.add(name)
            for origin, names in IMPORT.findall(source_of(name)):
                waiting += [origin] if source_of(origin) else [f"{origin}.{n}" for n in re.findall(r"\w+", names)]
    return sorted(found)


@cache
def cache_root() -> Path:
    """`NUMBA_CACHE_DIR`, the user's cache folder or, if neither is writable, a folder that lasts for this run."""
    for choice in filter(None, (os.environ.get("NUMBA_CACHE_DIR"), platformdirs.user_cache_dir("streamhier"))):
        with contextlib.suppress(OSError):
            os.makedirs(choice, exist_ok=True)
            tempfile.TemporaryFile(dir=choice).close()
            return Path(choice).absolute()
    private = tempfile.mkdtemp(prefix="streamhier-kernels-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)


@cache
def target() -> str:
    """Everything besides our sources that compiled code depends on."""
    flags = ""
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    chosen = [os.environ.get(name) for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_BOUNDSCHECK")]
    return str((sys.version, version("numba"), platform.machine(), flags, chosen, PACKAGE))


@cache
def folder_of(module: str) -> Path:
    sources = [name for name in imported_by(module) if name.startswith(("streamhier.kernels.", "streamhier.sparse"))]
    digest = xxhash.xxh3_64_hexdigest((target() + "".join(map(source_of, sources))).encode())
    return cache_root() / f"{module}-{digest}"


def precompile(workflow: str, limit: Limit, progress: Progress = SILENT) -> None:
    """Fill the cache with every kernel that the module `workflow` imports. Call it before importing that module."""
    with_kernels = [name for name in imported_by(workflow) if "\n@kernel" in source_of(name)]
    missing = [name for name in with_kernels if not (folder_of(name) / "compiled").exists()]
    if not missing:
        return
    progress.start("Compiling kernels for this machine, once", len(missing))
    n_children = max(1, min(resolve_threads(None), len(missing), limit.n_bytes // COMPILE_BYTES))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_root()), "OPENBLAS_NUM_THREADS": "1"}

    def compile_in_child(module: str) -> None:
        global compile_peak_bytes
        search = f"import sys; sys.path[:] = sys.argv[1:]; from streamhier.kernels.jit import fill; fill({module!r})"
        command = [sys.executable, "-c", search, str(PACKAGE.parent), *sys.path]
        child = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if child.returncode == 0:  # otherwise the kernels compile on first use, where any error shows
            held = psutil.Process().memory_info().rss + n_children * int(child.stdout.split()[-1])
            compile_peak_bytes = max(compile_peak_bytes, held)
        progress.advance(1)

    with ThreadPoolExecutor(n_children) as pool:
        list(pool.map(compile_in_child, sorted(missing, key=lambda name: -len(source_of(name)))))
