"""The inner loop of int8 inference, as LLVM vector code for the CPU at hand.

numba's vectoriser does not find the byte dot-product instructions, so this module asks for them.
Activations have 7 bits, which keeps AVX2's 16-bit pair sums from saturating. All three versions
therefore compute the same integers, and a net plays the same moves on every CPU.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_CHOSEN_FEATURES = getattr(config, "CPU_FEATURES", None)
_FEATURES = (get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES).split(",")
INSTRUCTIONS = next((name for name in ("avx512vnni", "avx2") if f"+{name}" in _FEATURES), "plain")

# A tile is as many sums as fit in the registers: ROWS positions by COLUMNS outputs.
ROWS = 4
_LANES, _VECTORS = {"avx512vnni": (16, 4), "avx2": (8, 2), "plain": (4, 2)}[INSTRUCTIONS]
COLUMNS = _LANES * _VECTORS

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_SUMS = ir.VectorType(_I32, _LANES)
_BYTES = ir.VectorType(_I8, 4 * _LANES)
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _select(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _broadcast(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, _LANES)(None), value, _I32(0))
    return _select(builder, vector, [0] * _LANES)


def _add_dot_products(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add to each lane the dot product of its four input bytes and its four weight bytes."""
    if INSTRUCTIONS == "avx512vnni":
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", _SUMS, sums, inputs, weights)
    inputs, weights = builder.bitcast(inputs, _BYTES), builder.bitcast(weights, _BYTES)
    shorts = ir.VectorType(_I16, 2 * _LANES)
    if INSTRUCTIONS == "avx2":
        pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, inputs, weights)
        fours = _call(builder, "llvm.x86.avx2.pmadd.wd", _SUMS, pairs, shorts([1] * 2 * _LANES))
        return builder.add(sums, fours)
    wide = ir.VectorType(_I16, 4 * _LANES)
    products = builder.mul(builder.zext(inputs, wide), builder.sext(weights, wide))
    evens, odds = (_select(builder, products, [*range(at, 4 * _LANES, 2)]) for at in range(2))
    pairs = builder.add(evens, odds)
    for at in range(2):
        half = _select(builder, pairs, [*range(at, 2 * _LANES, 2)])
        sums = builder.add(sums, builder.sext(half, _SUMS))
    return sums


def _generate_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    inputs, input_scales, weights, scales, biases, outputs = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:6], arguments[:6], strict=True)
    )
    depth, accumulate = arguments[6:]

    def address(array: Any, kind: Any, offset: Any, row: int = 0) -> Any:
        skip = builder.mul(builder.extract_value(array.strides, 0), _I64(row))
        first = builder.bitcast(builder.gep(array.data, [offset]), _I8.as_pointer())
        return builder.bitcast(builder.gep(first, [skip]), kind.as_pointer())

    def load(array: Any, kind: Any, offset: Any, row: int = 0) -> Any:
        return builder.load(address(array, kind, offset, row), align=1)

    sums = [
        [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(_VECTORS)]
        for _ in range(ROWS)
    ]
    with cgutils.for_range_slice(builder, _I64(0), depth, _I64(4)) as (at, _):
        first = builder.mul(at, _I64(COLUMNS))
        columns = [
            load(weights, _SUMS, builder.add(first, _I64(4 * _LANES * vector)))
            for vector in range(_VECTORS)
        ]
        for row in range(ROWS):
            four = _broadcast(builder, load(inputs, _I32, at, row))
            for total, column in zip(sums[row], columns, strict=True):
                builder.store(_add_dot_products(builder, builder.load(total), four, column), total)
    for row in range(ROWS):
        row_scale = _broadcast(builder, load(input_scales, ir.FloatType(), _I64(row)))
        for vector, total in enumerate(sums[row]):
            at = _I64(_LANES * vector)
            value = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), row_scale)
            value = builder.fmul(value, load(scales, _FLOATS, at))
            value = builder.fadd(value, load(biases, _FLOATS, at))
            summed = builder.fadd(value, load(outputs, _FLOATS, at, row))
            result = builder.select(accumulate, summed, value)
            builder.store(result, address(outputs, _FLOATS, at, row), align=1)
    return context.get_dummy_value()


def _type_tile(
    context: Any,
    inputs: Any,
    input_scales: Any,
    weights: Any,
    scales: Any,
    biases: Any,
    outputs: Any,
    depth: Any,
    accumulate: Any,
) -> Any:
    """One tile of a layer: `outputs (+)= (inputs @ weights) * input_scales * scales + biases`.

    Each array is a view that starts at the tile: uint8 `inputs[ROWS, depth]`, int8
    `weights[depth / 4, COLUMNS, 4]` and float32 `outputs[ROWS, COLUMNS]`.
    """
    arrays = (inputs, input_scales, weights, scales, biases, outputs)
    return types.void(*arrays, types.int64, types.boolean), _generate_tile


tile: Any = intrinsic(_type_tile)
