"""The int8 tile for ARM, cross-compiled, and run under qemu."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from llvmlite import binding, ir

from gobblers.agents.int8.tile import GROUP, ROWS, Operands, Pointer, best_instructions, emit_tile

DEPTH = 192
COLUMNS = 16  # of a tile with sdot
QEMU = shutil.which("qemu-aarch64")
LINKER = shutil.which("aarch64-linux-gnu-ld")
# Call the tile, write the 256 bytes of its outputs to standard output, and exit.
MAIN = """
.text; .globl _start; _start: bl tile
mov x0, 1; ldr x1, =outputs; mov x2, 256; mov x8, 64; svc 0
mov x0, 0; mov x8, 93; svc 0
"""


def program(arrays):
    """A module with the arrays as its global variables, and a function that runs a tile on them."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), []), "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    int64 = ir.IntType(64)
    pointers = {}
    for name, array in arrays._asdict().items():
        as_bytes = ir.ArrayType(ir.IntType(8), array.nbytes)
        variable = ir.GlobalVariable(module, as_bytes, name)
        variable.initializer = as_bytes(bytearray(array.tobytes()))
        variable.align = 16
        item = ir.FloatType() if array.dtype == np.float32 else ir.IntType(8)
        data = builder.bitcast(variable, item.as_pointer())
        pointers[name] = Pointer(data, row_bytes=int64(array.strides[0]))
    true = ir.IntType(1)(1)
    emit_tile(builder, "sdot", Operands(**pointers), rows=ROWS, depth=int64(DEPTH), accumulate=true)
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
    inputs = rng.integers(0, 128, (ROWS, DEPTH), np.uint8)
    weights = rng.integers(-127, 128, (DEPTH // GROUP, COLUMNS, GROUP), np.int8)
    # The largest and the smallest sums that there can be.
    inputs[0] = 127
    weights[:, 0] = 127
    weights[:, 1] = -127
    return Operands(
        inputs=inputs,
        input_scales=rng.random(ROWS, np.float32),
        weights=weights,
        scales=rng.random(COLUMNS, np.float32),
        biases=rng.random(COLUMNS, np.float32),
        outputs=rng.random((ROWS, COLUMNS), np.float32),
    )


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
    assert best_instructions(cpu, features) == best


def test_the_loop_is_sdot_and_nothing_is_fused(arm, arrays):
    code = arm.emit_assembly(program(arrays))
    assert code.count("sdot") == 16
    assert "fmla" not in code


@pytest.mark.skipif(
    not (QEMU and LINKER) and not os.environ.get("CI"), reason="no qemu-aarch64 and linker"
)
def test_it_computes_the_same_bits(arm, arrays, tmp_path):
    inputs, input_scales, weights, scales, biases, outputs = arrays
    sums = inputs.astype(np.int32) @ weights.swapaxes(1, 2).reshape(DEPTH, COLUMNS)
    wanted = sums.astype(np.float32) * input_scales[:, None] * scales + biases + outputs
    (tmp_path / "tile.s").write_text(arm.emit_assembly(program(arrays)) + MAIN)
    for command in ("as -march=armv8.2-a+dotprod -o tile.o tile.s", "ld -o tile tile.o"):
        subprocess.run(f"aarch64-linux-gnu-{command}".split(), cwd=tmp_path, check=True)
    written = subprocess.check_output([QEMU, "-cpu", "neoverse-n1", tmp_path / "tile"])
    assert written == wanted.tobytes()
