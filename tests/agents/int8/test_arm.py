"""The int8 tile for ARM, cross-compiled, and run under qemu."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from llvmlite import binding, ir

from gobblers.agents.int8 import tile as simd

DEPTH, COLUMNS = 192, 16
TOOLS = shutil.which("qemu-aarch64"), shutil.which("aarch64-linux-gnu-ld")
# Call the tile, write its outputs, and exit.
MAIN = """
.text; .globl _start; _start: bl tile
mov x0, 1; ldr x1, =array5; mov x2, 256; mov x8, 64; svc 0
mov x0, 0; mov x8, 93; svc 0
"""


def program(arrays):
    """A function that runs one tile on some arrays of its own."""
    module, long = ir.Module(), ir.IntType(64)
    builder = ir.IRBuilder(
        ir.Function(module, ir.FunctionType(ir.VoidType(), []), "tile").append_basic_block()
    )
    pointers = []
    for number, array in enumerate(arrays):
        kind = ir.ArrayType(ir.IntType(8), array.nbytes)
        data = ir.GlobalVariable(module, kind, f"array{number}")
        data.initializer, data.align = kind(bytearray(array.tobytes())), 16
        item = ir.FloatType() if array.dtype == np.float32 else ir.IntType(8)
        pointers.append((builder.bitcast(data, item.as_pointer()), long(array.strides[0])))
    simd.emit_tile(builder, "sdot", simd.ROWS, pointers, long(DEPTH), ir.IntType(1)(1))
    builder.ret_void()
    return binding.parse_assembly(str(module))


@pytest.fixture
def arm():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple("aarch64-unknown-linux-gnu")
    return target.create_target_machine("neoverse-n1", "+dotprod", codemodel="small")


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    inputs = rng.integers(0, 128, (simd.ROWS, DEPTH), np.uint8)
    weights = rng.integers(-127, 128, (DEPTH // 4, COLUMNS, 4), np.int8)
    inputs[0], weights[:, 0], weights[:, 1] = 127, 127, -127
    shapes = simd.ROWS, COLUMNS, COLUMNS, (simd.ROWS, COLUMNS)
    input_scales, scales, biases, outputs = (rng.random(shape, np.float32) for shape in shapes)
    return [inputs, input_scales, weights, scales, biases, outputs]


@pytest.mark.parametrize(
    ("cpu", "features", "best"),
    [
        ("apple-m1", "", "sdot"),
        ("neoverse-n1", "+neon,+dotprod", "sdot"),
        ("cortex-a72", "+neon,-dotprod", "plain"),
        ("znver3", "+avx2,-avx512vnni", "avx2"),
        ("znver5", "+avx2,+avx512vnni", "avx512vnni"),
    ],
)
def test_each_cpu_gets_its_best_instructions(cpu, features, best):
    assert simd.best_instructions(cpu, features) == best


def test_the_loop_is_sdot_and_nothing_is_fused(arm, arrays):
    code = arm.emit_assembly(program(arrays))
    assert code.count("sdot") == 16
    assert "fmla" not in code


@pytest.mark.skipif(
    not all(TOOLS) and not os.environ.get("CI"), reason="no qemu-aarch64 and linker"
)
def test_it_computes_the_same_bits(arm, arrays, tmp_path):
    inputs, input_scales, weights, scales, biases, outputs = arrays
    sums = inputs.astype(np.int32) @ weights.swapaxes(1, 2).reshape(DEPTH, COLUMNS)
    wanted = sums.astype(np.float32) * input_scales[:, None] * scales + biases + outputs
    (tmp_path / "tile.s").write_text(arm.emit_assembly(program(arrays)) + MAIN)
    for command in ("as -march=armv8.2-a+dotprod -o tile.o tile.s", "ld -o tile tile.o"):
        subprocess.run(f"aarch64-linux-gnu-{command}".split(), cwd=tmp_path, check=True)
    assert (
        subprocess.check_output([TOOLS[0], "-cpu", "neoverse-n1", tmp_path / "tile"])
        == wanted.tobytes()
    )
