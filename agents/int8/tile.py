"""The net on a CPU, in 8-bit integers and without torch.

Weights have one scale for each output and activations one for each position, so a result never
depends on the rest of the batch. So each thread can remember its answers, which saves the work when
a search meets a board again.

numba's vectoriser does not find the byte dot-product instructions, so the inner loop, `tile`, is
written as LLVM vector code. Activations have 7 bits, which keeps AVX2's 16-bit pair sums from
saturating. Every instruction set therefore computes the same integers, and plays the same moves.
"""

import math
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

# A tile is as many sums as fit in the registers: ROWS positions by some vectors of outputs.
ROWS = 4
_TILES = {"avx512vnni": (16, 4), "avx2": (8, 2), "sdot": (4, 4), "plain": (4, 2)}  # lanes, vectors


def best_instructions(cpu: str, features: str) -> str:
    """The fastest of `_TILES` for a CPU, by LLVM's name for it and its features."""
    has = features.split(",")
    if "+dotprod" in has or cpu.startswith("apple-m"):  # on macOS, LLVM may list no features
        return "sdot"
    return next((name for name in ("avx512vnni", "avx2") if f"+{name}" in has), "plain")


_CHOSEN_FEATURES = getattr(config, "CPU_FEATURES", None)
INSTRUCTIONS = best_instructions(
    getattr(config, "CPU_NAME", None) or binding.get_host_cpu_name(),
    get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES,
)
COLUMNS = math.prod(_TILES[INSTRUCTIONS])

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return _shuffle(builder, vector, [0] * lanes)


def _add_dot_products(builder: Any, instructions: str, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add to each lane the dot product of its four input bytes and its four weight bytes."""
    if instructions == "avx512vnni":
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, inputs, weights)
    lanes = sums.type.count
    inputs, weights = (builder.bitcast(v, ir.VectorType(_I8, 4 * lanes)) for v in (inputs, weights))
    if instructions == "sdot":  # which takes signed inputs: 7 bits are the same either way
        sdot = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return _call(builder, sdot, sums.type, sums, inputs, weights)
    shorts = ir.VectorType(_I16, 2 * lanes)
    if instructions == "avx2":
        pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, inputs, weights)
        fours = _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, shorts([1] * 2 * lanes))
        return builder.add(sums, fours)
    wide = ir.VectorType(_I16, 4 * lanes)
    products = builder.mul(builder.zext(inputs, wide), builder.sext(weights, wide))
    evens, odds = (_shuffle(builder, products, [*range(at, 4 * lanes, 2)]) for at in range(2))
    pairs = builder.add(evens, odds)
    for at in range(2):
        half = _shuffle(builder, pairs, [*range(at, 2 * lanes, 2)])
        sums = builder.add(sums, builder.sext(half, sums.type))
    return sums


def emit_tile(
    builder: Any, instructions: str, rows: int, arrays: list[Any], depth: Any, accumulate: Any
) -> None:
    """The code of `tile`, for any CPU. Each array is a pointer and the bytes from row to row."""
    inputs, input_scales, weights, scales, biases, outputs = arrays
    lanes, vectors = _TILES[instructions]
    integers, floats = ir.VectorType(_I32, lanes), ir.VectorType(ir.FloatType(), lanes)

    def address(array: Any, kind: Any, offset: Any, row: int = 0) -> Any:
        skip = builder.mul(array[1], _I64(row))
        first = builder.bitcast(builder.gep(array[0], [offset]), _I8.as_pointer())
        return builder.bitcast(builder.gep(first, [skip]), kind.as_pointer())

    def load(array: Any, kind: Any, offset: Any, row: int = 0) -> Any:
        return builder.load(address(array, kind, offset, row), align=1)

    sums = [
        [cgutils.alloca_once_value(builder, integers(None)) for _ in range(vectors)]
        for _ in range(rows)
    ]
    with cgutils.for_range_slice(builder, _I64(0), depth, _I64(4)) as (at, _):
        first = builder.mul(at, _I64(lanes * vectors))
        columns = [
            load(weights, integers, builder.add(first, _I64(4 * lanes * vector)))
            for vector in range(vectors)
        ]
        for row in range(rows):
            four = _broadcast(builder, load(inputs, _I32, at, row), lanes)
            for total, column in zip(sums[row], columns, strict=True):
                more = _add_dot_products(builder, instructions, builder.load(total), four, column)
                builder.store(more, total)
    for row in range(rows):
        row_scale = _broadcast(builder, load(input_scales, ir.FloatType(), _I64(row)), lanes)
        for vector, total in enumerate(sums[row]):
            at = _I64(lanes * vector)
            value = builder.fmul(builder.sitofp(builder.load(total), floats), row_scale)
            value = builder.fmul(value, load(scales, floats, at))
            value = builder.fadd(value, load(biases, floats, at))
            summed = builder.fadd(value, load(outputs, floats, at, row))
            result = builder.select(accumulate, summed, value)
            builder.store(result, address(outputs, floats, at, row), align=1)


def _generate_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values = cgutils.unpack_tuple(builder, arguments[0])
    views = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[0], values, strict=True)
    )
    arrays = [(view.data, builder.extract_value(view.strides, 0)) for view in views]
    emit_tile(builder, INSTRUCTIONS, signature.args[3].literal_value, arrays, *arguments[1:3])
    return context.get_dummy_value()


def _type_tile(context: Any, arrays: Any, depth: Any, accumulate: Any, rows: Any) -> Any:
    """One tile of a layer: `outputs (+)= (inputs @ weights) * input_scales * scales + biases`.

    `arrays` are views that start at the tile: uint8 `inputs[rows, depth]`, `input_scales`, int8
    `weights[depth / 4, COLUMNS, 4]`, `scales`, `biases` and float32 `outputs[rows, COLUMNS]`.
    `rows` must be a constant.
    """
    return types.void(arrays, types.int64, types.boolean, rows), _generate_tile


tile: Any = intrinsic(prefer_literal=True)(_type_tile)
