"""Numba's decorator, with this project's settings and with types that mypy can follow.

Arithmetic stays IEEE in all three: nothing is reordered.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
_SETTINGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk."""
    return cast(Function, numba.njit(cache=True, **_SETTINGS)(function))


def kernel(function: Function) -> Function:
    """The same for code that allocates nothing, which can then skip counting references."""
    return _compile_once(function, cache=True)


def subroutine(function: Function) -> Function:
    """A part of a kernel. Python cannot call it, which saves compiling a wrapper."""
    return _compile_once(function, no_cpython_wrapper=True)


def _compile_once(function: Function, **settings: bool) -> Function:
    """Numba would compile a copy for each constant or width of integer that a caller passes."""
    dispatcher = numba.njit(_nrt=False, **_SETTINGS, **settings)(function)
    template_for = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)

    dispatcher.get_call_template = lambda kinds, named: template_for([*map(widened, kinds)], named)
    return cast(Function, dispatcher)


def is_cached(function: Any) -> bool:
    """Whether calling a compiled function will find its code ready."""
    return bool(function.signatures or function._cache._cache_file._load_index())
