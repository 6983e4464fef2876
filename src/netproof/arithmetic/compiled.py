"""Numba's decorator, with this project's settings and with types that mypy can follow."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Arithmetic stays IEEE: nothing is reordered."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
