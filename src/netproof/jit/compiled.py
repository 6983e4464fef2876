"""Numba's decorator, with this project's settings and with types that mypy can follow.

Arithmetic stays IEEE in every variant: nothing is reordered.

A curve's formula is compiled when a network first needs it, so no kernel takes longer to compile
for all the curves that there are. An address is good only in the process that asked for it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, overload

from netproof.jit.cache import cached
from netproof.jit.pipelines import KernelCompiler, SubroutineCompiler
from netproof.model.smooth import MOST_PARAMETERS, erfc

Function = TypeVar("Function", bound=Callable[..., object])
_SETTINGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPERANDS = types.float64, types.UniTuple(types.float64, MOST_PARAMETERS)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. It may not allocate, so it counts no references."""
    dispatcher = cached(_compile_once(function, KernelCompiler), function)
    dispatcher.__class__, dispatcher.as_part = _Kernel, subroutine(function)
    return cast(Function, dispatcher)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Another kernel calls it as a subroutine, so that it needs no machine code of its own."""

    @property
    def _numba_type_(self) -> Any:
        return self.as_part._numba_type_


def subroutine(function: Function) -> Function:
    """A part of a kernel. Python cannot call it, which saves compiling a wrapper."""
    return _compile_once(function, SubroutineCompiler, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A subroutine that is always inlined, since a call would pass its lanes through memory."""
    return _compile_once(function, SubroutineCompiler, no_cpython_wrapper=True, forceinline=True)


def _compile_once(function: Function, compiler: type, **settings: bool) -> Function:
    """Numba would compile a copy for each constant or width of integer that a caller passes."""
    dispatcher = numba.njit(_nrt=False, pipeline_class=compiler, **_SETTINGS, **settings)(function)
    template_for = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)

    dispatcher.get_call_template = lambda kinds, named: template_for([*map(widened, kinds)], named)
    return cast(Function, dispatcher)


def _erfc(z: Any) -> Callable[[Any], Any]:
    def compiled(z: Any) -> Any:
        return math.erfc(z)

    return compiled


overload(erfc)(_erfc)


@functools.cache  # which also keeps the code in memory
def _compiled(formula: Callable[[Any, Any], Any]) -> Any:
    function = CFunc(formula, (_OPERANDS, types.float64), {}, {"error_model": "numpy"})
    cached(function, formula).compile()
    return function


def address_of(formula: Callable[[Any, Any], Any]) -> int:
    return int(_compiled(formula).address)


def _call_at(_: Any, address: Any, z: Any, p: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *operands = arguments
        kind = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), operands)

    return types.float64(types.int64, *_OPERANDS), write


call_at: Callable[[int, float, tuple[float, ...]], float] = intrinsic(_call_at)
