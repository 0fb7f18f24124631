"""Compile every kernel into the cache, so that tests and benchmarks do not each pay for it."""

from concurrent.futures import ThreadPoolExecutor

from streamhier.kernels.cache import PACKAGE, precompile
from streamhier.memory import Limit, resolve_threads


def warm() -> None:
    limit = Limit.resolve(None)
    largest_first = sorted((PACKAGE / "kernels").glob("*.py"), key=lambda path: -path.stat().st_size)
    with ThreadPoolExecutor(min(4, resolve_threads(None))) as pool:
        list(pool.map(lambda path: precompile(f"streamhier.kernels.{path.stem}", limit), largest_first))


if __name__ == "__main__":
    warm()
