"""The two decorators that compile our code, with one set of options.

A `@kernel` is called from Python. It is compiled once, for the types in its annotations, and releases
the GIL. A `@helper` is called from kernels only.
"""

import importlib
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast, get_type_hints

import numba
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from streamhier.kernels.cache import folder_of
from streamhier.memory import peak_bytes

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
MAKERS = {"empty", "zeros", "ones", "full", "arange", "copy"}
SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
loading = threading.RLock()


class LeanCache(FunctionCache):
    """Loads machine code without importing numba's compiler and SciPy, which would double our start-up time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def numba_type(hint: Any) -> types.Type:
    """The numba type of `int`, `float`, `bool`, an array alias from `sparse`, or a NamedTuple of those."""
    if hint in SCALARS:
        return SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        name, _, axes = hint.__metadata__[0].partition("[")
        return types.Array(getattr(types, name), 1 + axes.count(","), "C")
    return types.BaseTuple.from_types(field_types(hint), hint)


def field_types(annotated: Any) -> list[types.Type]:
    hints = get_type_hints(annotated, include_extras=True)
    return [numba_type(hint) for name, hint in hints.items() if name != "return"]


def options_for(function: Callable[..., Any]) -> dict[str, Any]:
    """Code that makes no array counts no references. Those are atomic, and numba leaves some in inner loops."""
    return OPTIONS | {"_nrt": not MAKERS.isdisjoint(function.__code__.co_names)}


def kernel(function: Function) -> Function:
    compiled = None

    def load() -> Any:
        nonlocal compiled
        with loading:
            if compiled is None:
                dispatcher = numba.njit(**options_for(function))(function)
                theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder_of(function.__module__))
                try:
                    dispatcher._cache = LeanCache(function)
                finally:
                    numba.config.CACHE_DIR = theirs
                dispatcher.compile(tuple(field_types(function)))
                dispatcher.disable_compile()
                compiled = dispatcher
        return compiled

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (compiled or load())(*arguments)

    call.load = load  # type: ignore[attr-defined]
    return cast(Function, call)


def helper(function: Function) -> Function:
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **options_for(function))(function))


def fill(module: str) -> None:
    """Compile a module's kernels into the cache, and print this process's peak memory for its parent."""
    for value in vars(importlib.import_module(module)).values():
        if hasattr(value, "load") and getattr(value, "__module__", None) == module:
            value.load()
    (folder_of(module) / "compiled").touch()
    print(peak_bytes())
