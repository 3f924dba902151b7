"""The decorators that compile kernels, and their cache on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function of arrays on first use. It is cached on disk and releases the GIL."""
    return _compiled(function)


def lean_kernel(function: _Function) -> _Function:
    """A `kernel` that makes no array of its own, and so need not count references to those that it is given.

    Counting is atomic, and dominates a small function that takes many arrays and runs for every record.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def inlined(function: _Function) -> _Function:
    """A part of a `lean_kernel` that only kernels call. With no entry from Python it compiles much sooner."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(_Function, register_jitable(**options)(function))


def callback(function: Callable[..., Any], signature: Any, lean: bool = False) -> Any:
    """Compile a function now, for a kernel to call by its address. A user's own is not cached."""
    options = {"error_model": "numpy", "_nrt": not lean}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options)
    if function.__module__.startswith("wherewalk."):
        _attach_cache(compiled, function)
    compiled.compile()
    return compiled


def _compiled(function: _Function, **options: bool) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        _attach_cache(compiled, function)
    return cast(_Function, compiled)


def _attach_cache(compiled: Any, function: Callable[..., Any]) -> None:
    """Numba stamps a kernel with its own file alone, though it holds the code of all that it calls."""
    with suppress(RuntimeError):  # no folder can be written to
        stored = FunctionCache(function)
        # As part of the version, since an index of another version is not unpickled: its types may be gone.
        stored._cache_file._version = (numba.__version__, _sources_digest())
        compiled._cache = stored


@cache
def _sources_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
