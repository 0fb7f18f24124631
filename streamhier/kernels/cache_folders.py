"""Where compiled kernels are kept. This module does not import numba.

numba's own cache misses an edit to a callee in another file, so each kernel module has a folder named
after all the sources that it imports. The folder counts as whole once it lists the checksums of its files.
"""

import atexit
import json
import os
import platform
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

import platformdirs
import xxhash

PACKAGE = Path(__file__).parents[1]
INSTALLED_ROOT = Path(sys.prefix, "share", "streamhier", "kernels")  # only `streamhier compile` writes here
IMPORT = re.compile(r"^from (streamhier[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
CHECKSUMS = "checksums.json"
CANNOT_SAVE = 73  # the exit status of a compiling child that could not write its results
folders: dict[str, Path] = {}  # by module, once chosen
full_roots: set[Path] = set()  # the caches whose disk turned out to be full


@cache
def source_of(module: str) -> str:
    """Return the text of one of our modules, or nothing if there is no such file."""
    path = PACKAGE.parent / f"{module.replace('.', '/')}.py"
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def imports_of(module: str) -> list[str]:
    """Return the names that a module imports from this package, as modules."""
    found = []
    for origin, names in IMPORT.findall(source_of(module)):
        found += [origin] if source_of(origin) else [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
    return found


def imported_by(module: str) -> list[str]:
    """Return the module and all of ours that importing it loads."""
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in found and source_of(name):
            found.add(name)
            waiting += imports_of(name)
    return sorted(found)


def has_kernels(module: str) -> bool:
    return "\n@kernel" in source_of(module)


def kernel_modules() -> list[str]:
    names = (f"streamhier.kernels.{path.stem}" for path in (PACKAGE / "kernels").glob("*.py"))
    return sorted(filter(has_kernels, names))


@cache
def target() -> str:
    """Return everything besides our sources that compiled code depends on."""
    chosen = [os.environ.get(name) for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_BOUNDSCHECK")]
    processor = []
    if chosen[0] != "generic":
        with suppress(OSError), open("/proc/cpuinfo") as lines:
            first = takewhile(str.strip, lines)
            processor = [line for line in first if line.startswith(("flags", "Features", "model", "CPU part"))]
    return str((sys.version, version("numba"), platform.machine(), processor, chosen))


def folder_name(module: str) -> str:
    compiled = ("streamhier.kernels.", "streamhier.sparse", module)
    sources = [name for name in imported_by(module) if name.startswith(compiled) and name != __name__]
    return f"{module}-{xxhash.xxh3_64_hexdigest((target() + ''.join(map(source_of, sources))).encode())}"


def is_writable(root: Path) -> bool:
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
        return root not in full_roots
    return False


@cache
def private_root() -> Path:
    """Return a cache that lasts for this run."""
    private = tempfile.mkdtemp(prefix="streamhier-kernels-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)


def roots() -> list[Path]:
    """Return the caches, in the order in which they are searched."""
    first = Path(os.environ.get("NUMBA_CACHE_DIR") or INSTALLED_ROOT).absolute()
    return [first, Path(platformdirs.user_cache_dir("streamhier"))]


def checksum_of(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes())


def is_whole(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        listed = json.loads((folder / CHECKSUMS).read_bytes())
        return bool(listed) and listed == {name: checksum_of(folder / name) for name in listed}
    return False


def mark_whole(folder: Path) -> None:
    (folder / CHECKSUMS).write_text(json.dumps({path.name: checksum_of(path) for path in folder.glob("*.nb[ic]")}))


def folder_of(module: str) -> Path:
    """Return the folder of a module's kernels, in the first cache that has them whole or can take them."""
    if module not in folders:
        name = folder_name(module)
        usable = (root for root in roots() if is_whole(root / name) or (root != INSTALLED_ROOT and is_writable(root)))
        folders[module] = (next(usable, None) or private_root()) / name
    return folders[module]
