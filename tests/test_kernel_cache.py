import os
import subprocess
import sys
from pathlib import Path

import pytest

from streamhier.kernels import cache

USE_A_KERNEL = """
import sys
from streamhier.kernels import cache
from streamhier.memory import Limit

cache.precompile("streamhier.hierarchy.paths", Limit(10**9))
assert "numba" not in sys.modules
from streamhier.kernels.paths import breadth_first

print(cache.cache_root(), cache.compile_peak_bytes > 0, sum(breadth_first.load().stats.cache_hits.values()))
"""


def use_a_kernel(**variables):
    """The cache's folder, whether a child compiled, and whether the kernel then came from the cache."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    folder, compiled, hits = subprocess.check_output([sys.executable, "-c", USE_A_KERNEL], env=environment).split()
    return Path(folder.decode()), compiled == b"True", hits == b"1"


def test_numba_cache_dir_is_filled_once_by_a_child(tmp_path):
    assert use_a_kernel(NUMBA_CACHE_DIR=tmp_path) == (tmp_path, True, True)
    assert list(tmp_path.rglob("*.nbc"))
    assert use_a_kernel(NUMBA_CACHE_DIR=tmp_path) == (tmp_path, False, True)


def test_with_nothing_writable_the_cache_lasts_for_one_run(tmp_path):
    blocked = tmp_path / "file"  # not even root can make a folder under a file
    blocked.touch()
    folder, *rest = use_a_kernel(NUMBA_CACHE_DIR=blocked / "a", XDG_CACHE_HOME=blocked / "b", HOME=blocked)
    assert rest == [True, True]
    assert not folder.exists()


@pytest.mark.parametrize(
    ("edited", "matters"), [("streamhier.kernels.random", True), ("streamhier.kernels.graph", False)]
)
def test_only_an_edit_to_an_imported_module_changes_a_kernels_folder(monkeypatch, edited, matters):
    before, source_of = cache.folder_of("streamhier.kernels.table"), cache.source_of
    monkeypatch.setattr(cache, "source_of", lambda name: source_of(name) + "# edit" * (name == edited))
    assert (cache.folder_of.__wrapped__("streamhier.kernels.table") != before) == matters


def test_another_processor_gets_another_folder(monkeypatch):
    before = cache.target.__wrapped__()
    monkeypatch.setenv("NUMBA_CPU_NAME", "another")
    assert cache.target.__wrapped__() != before
