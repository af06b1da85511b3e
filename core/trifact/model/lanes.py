"""Eight float64 values as one Numba value, so that eight small problems run in lockstep.

Numba's own vectoriser gives up on loops as short as a row of a 50×50 matrix. LLVM lowers these
operations to whatever vector width the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from trifact.common.arrays import Floats

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FUSABLE = ("contract",)

Lanes = Any  # Such values exist only inside compiled code.


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@njit(cache=True)
def aligned_zeros(rows: int) -> Floats:
    """Room for `rows` values, from the start of a cache line: a load across two costs double."""
    buffer = np.zeros((rows + 1) * WIDTH)
    return buffer[-(np.int64(buffer.ctypes.data) // 8) % WIDTH :]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = builder.mul(arguments[1], ir.Constant(arguments[1].type, WIDTH))
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`, of a contiguous array with WIDTH columns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """`array[row] = value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _lanes(types.float64), emit


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.sqrt.v{WIDTH}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, prototype, name), arguments
        )

    return _lanes(_lanes), emit


def _define(symbol: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, pair: instruction(builder, *pair)

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, lambda builder, x, y: builder.fadd(x, y, flags=_FUSABLE))
_define(operator.sub, lambda builder, x, y: builder.fsub(x, y, flags=_FUSABLE))
_define(operator.mul, lambda builder, x, y: builder.fmul(x, y, flags=_FUSABLE))
_define(operator.truediv, lambda builder, x, y: builder.fdiv(x, y))
# x < y is 1.0 or 0.0 in each lane.
_define(operator.lt, lambda builder, x, y: builder.uitofp(builder.fcmp_ordered("<", x, y), _VECTOR))
