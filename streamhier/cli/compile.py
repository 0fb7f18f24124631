"""`streamhier compile`."""

from streamhier.cli.console import reporting
from streamhier.cli.options import MemLimitOption
from streamhier.kernels.cache import compile_all
from streamhier.memory import Limit


def compile(mem_limit: MemLimitOption = None) -> None:
    """Compile every kernel now, for an image or a read-only install."""
    with reporting(mem_limit) as progress:
        limit = Limit.resolve(mem_limit, progress)
        limit.spare(0, "compile")
        root = compile_all(limit, progress)
    print(f"The kernels are in {root}.")
