"""The innermost loop of a layer: one tile of its matrix product, in vector instructions.

A *tile* is as many sums as fit in the CPU's registers: `ROWS` positions by `COLUMNS` outputs.
In NumPy it would be

    sums = inputs @ weights    # bytes times bytes, added up in 32 bits
    outputs = sums * input_scales[:, None] * scales + biases

numba's vectoriser does not find the instructions that multiply bytes, so this module writes the
loop as LLVM code. Its functions do not compute: they run once, while numba compiles a kernel that
calls `tile`, and each appends instructions to a `builder`. They are plain functions, because the
kernel cache would not notice an edit to a method.

Every instruction set computes the same bits, and so plays the same moves. The sums are exact, as
inputs have only 7 bits, which keeps two products within the 16 bits that AVX2 adds them in. And no
multiplication of floats is fused with an addition, which would round differently.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

ROWS = 4  # the positions in a tile
GROUP = 4  # the inputs that one instruction multiplies for each output: the bytes of a 32-bit lane


class _Registers(NamedTuple):
    """The vector registers that hold one position's sums."""

    lanes: int  # the 32-bit sums in a register
    vectors: int  # the registers


_REGISTERS = {
    "avx512vnni": _Registers(lanes=16, vectors=4),
    "avx2": _Registers(lanes=8, vectors=2),
    "sdot": _Registers(lanes=4, vectors=4),  # ARM's dot product
    "plain": _Registers(lanes=4, vectors=2),  # for any CPU
}


def best_instructions(cpu: str, features: str) -> str:
    """The fastest instruction set that we can use on a CPU.

    `cpu` and `features` are as LLVM names them, such as `znver3` and `+avx2,-avx512vnni`.
    """
    listed = features.split(",")
    if "+dotprod" in listed or cpu.startswith("apple-m"):  # on macOS, LLVM may list no features
        return "sdot"
    if "+avx512vnni" in listed:
        return "avx512vnni"
    if "+avx2" in listed:
        return "avx2"
    return "plain"


def _target_instructions() -> str:
    """The best set for the CPU that numba compiles for: this one, unless the user names another."""
    cpu = getattr(config, "CPU_NAME", None) or binding.get_host_cpu_name()
    features = getattr(config, "CPU_FEATURES", None)
    if features is None:
        features = get_host_cpu_features()
    return best_instructions(cpu, features)


INSTRUCTIONS = _target_instructions()
COLUMNS = _REGISTERS[INSTRUCTIONS].lanes * _REGISTERS[INSTRUCTIONS].vectors  # a tile's outputs


class Operands(NamedTuple):
    """The arrays of a tile, each starting where the tile does.

    A kernel passes NumPy views. While the code is being written, each is a `Pointer`.
    """

    inputs: Any  # uint8 [rows, depth], from 0 to 127
    input_scales: Any  # float32 [rows]
    weights: Any  # int8 [depth / GROUP, COLUMNS, GROUP], in the order in which they are read
    scales: Any  # float32 [COLUMNS]
    biases: Any  # float32 [COLUMNS]
    outputs: Any  # float32 [rows, COLUMNS]


class Pointer(NamedTuple):
    """An array as LLVM sees it."""

    data: ir.Value  # the address of its first item
    row_bytes: ir.Value  # from the start of one row to that of the next


_I8 = ir.IntType(8)
_I16 = ir.IntType(16)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_F32 = ir.FloatType()


# Single operations.


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's built-in functions, each of which stands for one instruction."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments)


def _pick_lanes(builder: ir.IRBuilder, vector: ir.Value, lanes: list[int]) -> ir.Value:
    """`vector[lanes]`."""
    mask = ir.Constant(ir.VectorType(_I32, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _every_other_lane(builder: ir.IRBuilder, vector: ir.Value, first: int) -> ir.Value:
    """`vector[first::2]`."""
    return _pick_lanes(builder, vector, list(range(first, vector.type.count, 2)))


def _broadcast(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """A vector with `value` in every lane."""
    zeros = ir.Constant(ir.VectorType(value.type, lanes), None)
    vector = builder.insert_element(zeros, value, _I32(0))
    return _pick_lanes(builder, vector, [0] * lanes)


def _address(
    builder: ir.IRBuilder, array: Pointer, kind: ir.Type, index: ir.Value, row: int = 0
) -> ir.Value:
    """The address of `array[row, index]`, as that of a value of the type `kind`."""
    skipped_bytes = builder.mul(array.row_bytes, _I64(row))
    in_first_row = builder.bitcast(builder.gep(array.data, [index]), _I8.as_pointer())
    return builder.bitcast(builder.gep(in_first_row, [skipped_bytes]), kind.as_pointer())


def _load(
    builder: ir.IRBuilder, array: Pointer, kind: ir.Type, index: ir.Value, row: int = 0
) -> ir.Value:
    """Read a value of the type `kind`, such as a whole vector, from `array[row, index]` on."""
    return builder.load(_address(builder, array, kind, index, row), align=1)


# The dot product of bytes, in each instruction set.


def _add_dot_products(
    builder: ir.IRBuilder, instructions: str, sums: ir.Value, inputs: ir.Value, weights: ir.Value
) -> ir.Value:
    """Add to each lane of `sums` the dot product of that lane's bytes in `inputs` and `weights`."""
    if instructions == "avx512vnni":
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, inputs, weights)
    as_bytes = ir.VectorType(_I8, GROUP * sums.type.count)
    inputs = builder.bitcast(inputs, as_bytes)
    weights = builder.bitcast(weights, as_bytes)
    if instructions == "sdot":  # which takes signed inputs: 7 bits are the same either way
        sdot = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return _call(builder, sdot, sums.type, sums, inputs, weights)
    if instructions == "avx2":
        return _add_with_avx2(builder, sums, inputs, weights)
    return _add_plainly(builder, sums, inputs, weights)


def _add_with_avx2(
    builder: ir.IRBuilder, sums: ir.Value, inputs: ir.Value, weights: ir.Value
) -> ir.Value:
    """AVX2 adds neighbouring products in pairs. Doing so again, with ones, adds up the pairs."""
    shorts = ir.VectorType(_I16, 2 * sums.type.count)
    ones = ir.Constant(shorts, [1] * shorts.count)
    pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, inputs, weights)
    groups = _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, ones)
    return builder.add(sums, groups)


def _add_plainly(
    builder: ir.IRBuilder, sums: ir.Value, inputs: ir.Value, weights: ir.Value
) -> ir.Value:
    """Multiply in 16 bits, add neighbours in pairs, and add each lane's two pairs to its sum."""
    shorts = ir.VectorType(_I16, inputs.type.count)
    products = builder.mul(builder.zext(inputs, shorts), builder.sext(weights, shorts))
    evens = _every_other_lane(builder, products, first=0)
    odds = _every_other_lane(builder, products, first=1)
    pairs = builder.add(evens, odds)
    for first in range(2):
        one_pair_a_lane = _every_other_lane(builder, pairs, first)
        sums = builder.add(sums, builder.sext(one_pair_a_lane, sums.type))
    return sums


# The tile.

_Sums = list[list[ir.Value]]  # [row][vector]: variables, which LLVM will keep in registers


def _emit_sums(
    builder: ir.IRBuilder, instructions: str, operands: Operands, rows: int, depth: ir.Value
) -> _Sums:
    """Write the loop for `inputs @ weights`. Each pass takes in one `GROUP` of inputs."""
    lanes, vectors = _REGISTERS[instructions]
    integers = ir.VectorType(_I32, lanes)
    zeros = ir.Constant(integers, None)
    sums = [
        [cgutils.alloca_once_value(builder, zeros) for _ in range(vectors)] for _ in range(rows)
    ]
    with cgutils.for_range_slice(builder, _I64(0), depth, _I64(GROUP)) as (first_input, _):
        # This group's weights are loaded once, and serve every row.
        first_weight = builder.mul(first_input, _I64(lanes * vectors))
        weights = []
        for vector in range(vectors):
            index = builder.add(first_weight, _I64(GROUP * lanes * vector))
            weights.append(_load(builder, operands.weights, integers, index))
        for row in range(rows):
            group = _load(builder, operands.inputs, _I32, first_input, row)
            inputs = _broadcast(builder, group, lanes)
            for vector in range(vectors):
                before = builder.load(sums[row][vector])
                after = _add_dot_products(builder, instructions, before, inputs, weights[vector])
                builder.store(after, sums[row][vector])
    return sums


def _emit_outputs(
    builder: ir.IRBuilder, instructions: str, operands: Operands, sums: _Sums, accumulate: ir.Value
) -> None:
    """Write the code that scales the integer sums to floats, adds the biases and stores them."""
    lanes = _REGISTERS[instructions].lanes
    floats = ir.VectorType(_F32, lanes)
    for row, row_sums in enumerate(sums):
        input_scale = _load(builder, operands.input_scales, _F32, _I64(row))
        input_scales = _broadcast(builder, input_scale, lanes)
        for vector, total in enumerate(row_sums):
            column = _I64(lanes * vector)
            value = builder.sitofp(builder.load(total), floats)
            value = builder.fmul(value, input_scales)
            value = builder.fmul(value, _load(builder, operands.scales, floats, column))
            value = builder.fadd(value, _load(builder, operands.biases, floats, column))
            added = builder.fadd(value, _load(builder, operands.outputs, floats, column, row))
            result = builder.select(accumulate, added, value)
            builder.store(result, _address(builder, operands.outputs, floats, column, row), align=1)


def emit_tile(
    builder: ir.IRBuilder,
    instructions: str,
    operands: Operands,
    *,
    rows: int,
    depth: ir.Value,
    accumulate: ir.Value,
) -> None:
    """Write the code of `tile` in an instruction set, which need not be this CPU's."""
    sums = _emit_sums(builder, instructions, operands, rows, depth)
    _emit_outputs(builder, instructions, operands, sums, accumulate)


def _generate_tile(
    context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]
) -> ir.Value:
    """numba calls this in place of a call of `tile`, with the arguments as LLVM's values."""
    arrays, depth, accumulate, _ = arguments
    array_types, _, _, rows_type = signature.args
    pointers = []
    for kind, value in zip(array_types, cgutils.unpack_tuple(builder, arrays), strict=True):
        array = context.make_array(kind)(context, builder, value)
        pointers.append(Pointer(array.data, row_bytes=builder.extract_value(array.strides, 0)))
    emit_tile(
        builder,
        INSTRUCTIONS,
        Operands(*pointers),
        rows=rows_type.literal_value,
        depth=depth,
        accumulate=accumulate,
    )
    return context.get_dummy_value()


def _type_tile(
    context: Any, operands: types.Type, depth: types.Type, accumulate: types.Type, rows: types.Type
) -> tuple[Any, Callable[..., ir.Value]]:
    """numba calls this with the types of `tile`'s arguments, for its signature and its code."""
    return types.void(operands, types.int64, types.boolean, rows), _generate_tile


tile: Callable[..., None] = intrinsic(prefer_literal=True)(_type_tile)
"""`tile(operands, depth, accumulate, rows)` computes one tile, inside a kernel.

`depth` is the number of inputs. With `accumulate` the results are added to the outputs, and
otherwise they replace them. `rows` must be a constant, as the code is written out for each row.
"""
