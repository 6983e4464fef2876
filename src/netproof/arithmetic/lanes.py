"""Sixteen binary64 numbers side by side, for kernels.

Numba's own vectoriser will not keep a sum in registers across a loop, which costs bound
propagation most of its speed. Each operation here is one LLVM instruction, correctly rounded in
every lane; `multiply_add` rounds once or twice, as the processor prefers.
"""

from collections.abc import Callable
from typing import Any, NewType, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from netproof.model.network import Floats

WIDTH = 16
Lanes = NewType("Lanes", object)

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LanesType: Any = type("_LanesType", (types.Type,), {"__module__": __name__})
LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_ARRAY = types.float64[::1]


def _address(context: Any, builder: Any, array: Any, at: Any) -> Any:
    data = context.make_array(_ARRAY)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, arguments: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments)


def _load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=8)

    return LANES(_ARRAY, types.int64), emit


def _store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, *arguments[:2]), align=8)

    return types.void(_ARRAY, types.int64, LANES), emit


def _splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return LANES(types.float64), emit


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return LANES(a, b, c), lambda _, builder, __, values: _call(builder, "fmuladd", values)


def _magnitude(_: Any, a: Any) -> Any:
    return LANES(a), lambda _, builder, __, values: _call(builder, "fabs", values)


def _by_sign(_: Any, sign: Any, nonnegative: Any, negative: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        test = builder.fcmp_ordered(">=", arguments[0], _VECTOR(None))
        return builder.select(test, *arguments[1:])

    return LANES(sign, nonnegative, negative), emit


load = cast(Callable[[Floats, int], Lanes], intrinsic(_load))
store = cast(Callable[[Floats, int, Lanes], None], intrinsic(_store))
splat = cast(Callable[[float], Lanes], intrinsic(_splat))
multiply_add = cast(Callable[[Lanes, Lanes, Lanes], Lanes], intrinsic(_multiply_add))
magnitude = cast(Callable[[Lanes], Lanes], intrinsic(_magnitude))
by_sign = cast(Callable[[Lanes, Lanes, Lanes], Lanes], intrinsic(_by_sign))
