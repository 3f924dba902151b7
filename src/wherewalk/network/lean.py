"""The decorator for the inner loops of this package."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def lean_kernel(function: _Function) -> _Function:
    """Like `core.arrays.kernel`, for a function that allocates nothing.

    Such a function need not count references to its arrays, which otherwise costs more than its work.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))
