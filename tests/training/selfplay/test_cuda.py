"""`make test-cuda`: the CUDA build of every kernel, without a GPU.

Each is compiled to machine code. The compiler's LLVM IR is also run on the CPU, a thread at a time,
which shows that it reads our source as numba does. NVIDIA's back end and driver stay untested.
"""

import ctypes
import ctypes.util
import functools
import importlib.util
import itertools
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import on_both_engines
from llvmlite import binding

from gobblers.agents._nets.features import write_all_features
from gobblers.env._game.observation import write_observations
from gobblers.training import PRESETS, SearchSettings, SelfPlaySettings
from gobblers.training._selfplay import check, device
from gobblers.training._selfplay.arrays import allocate, map_arrays, new_games
from gobblers.training._selfplay.game_step import step

if not os.environ.get("GOBBLERS_NEEDS_CUDA_COMPILER"):
    pytest.importorskip("numba_cuda_mlir", reason="no cuda extra; see make test-cuda")

from numba_cuda_mlir import compiler, mlir_optimization, tools
from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

from gobblers.training._selfplay import cuda

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
BLOCK = 64


def zeros(*shape, kind=np.float32):
    return np.zeros(shape, kind)


KERNELS = {
    step: (
        allocate(new_games(2), SelfPlaySettings(), SearchSettings(), (0,), 2),
        zeros(2, 108),
        zeros(2),
    ),
    write_all_features: (zeros(2, kind=np.int64), zeros(2, 192, kind=np.uint8)),
    write_observations: (zeros(2, kind=np.int64), zeros(2, 61)),
}


def pretending(number):
    """A stand-in for the compiler's one question to the driver."""
    answers = {tuple: divmod(number, 10), str: f"sm_{number}"}
    return mock.patch.object(
        tools, "get_gpu_compute_capability", lambda as_type=str: answers[as_type]
    )


@functools.cache
def compiled_for(number):
    """Each kernel, for `sm_<number>`."""
    binder, results = cuda.Compiler(CPU), {}
    with pretending(number):
        for kernel, arguments in KERNELS.items():
            given = [
                map_arrays(lambda a: cuda.DeviceArray(torch.from_numpy(a)), a) for a in arguments
            ]
            results[kernel] = compiler.compile_result(
                binder.twin(kernel, entry=True), tuple(map(typeof, given))
            )
    return binder, results  # the code points at the binder's tables


@pytest.mark.parametrize("number", [75, 80, 90, 120])
def test_every_kernel_becomes_machine_code_without_spills(number, tmp_path, capsys):
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    ptxas = next(path for folder in folders for path in Path(folder).glob("*/bin/ptxas"))
    for kernel, result in compiled_for(number)[1].items():
        ptx = result.metadata["ptx"].rstrip("\0")
        assert result.metadata["cubin"][:4] == b"\x7fELF"
        assert "ld.const" not in ptx
        (tmp_path / "kernel.ptx").write_text(ptx)
        arch = re.search(rf"\.target (sm_{number}a?)\b", ptx)[1]
        command = [ptxas, "-v", f"-arch={arch}", "kernel.ptx"]
        report = subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stderr
        registers = int(re.search(r"Used (\d+) registers", report)[1])
        spills = sum(map(int, re.findall(r"(\d+) bytes spill stores", report)))
        with capsys.disabled():
            print(
                f"\nsm_{number} {kernel.__name__}: {registers} registers, {spills} bytes spilled",
                end="",
            )
        assert spills == 0


def on_this_cpu(result):
    """A kernel's LLVM IR as a function of the CPU's, and the numbers that say which thread runs."""
    text = mlir_optimization.get_llvmir(result).replace("ptx_kernel ", "")
    text = re.sub(r"^(target |!nvvm|@llvm.used).*", "", text, flags=re.MULTILINE)
    for index, name in enumerate(("tid", "ntid", "ctaid", "nctaid")):
        text = re.sub(
            rf"^declare .*@llvm.nvvm.read.ptx.sreg.{name}.x.*", "", text, flags=re.MULTILINE
        )
        text = text.replace(f"@llvm.nvvm.read.ptx.sreg.{name}.x", f"@{name}")
        text = text.replace(f'asm "mov.u32 $0, %{name}.x;", "=r"', f"@{name}")
        place = f"getelementptr (i32, ptr @thread, i32 {index})"
        text += f"\ndefine i32 @{name}() {{\n %n = load i32, ptr {place}\n ret i32 %n\n}}"
    ctypes.CDLL(ctypes.util.find_library("m"), ctypes.RTLD_GLOBAL)
    module = binding.parse_assembly(
        text.replace("@__nv_", "@") + "\n@thread = global [4 x i32] zeroinitializer"
    )
    engine = binding.create_mcjit_compiler(
        module, binding.Target.from_default_triple().create_target_machine(opt=0)
    )
    engine.finalize_object()
    thread = (ctypes.c_int32 * 4).from_address(engine.get_global_value_address("thread"))
    return (
        ctypes.CFUNCTYPE(None)(engine.get_function_address(result.metadata["func_name"])),
        thread,
        engine,
    )


def flattened(value):
    """An argument as the compiler's kernels take it."""
    if isinstance(value, tuple):
        return [part for item in value for part in flattened(item)]
    if isinstance(value, torch.Tensor):
        return list(
            map(
                ctypes.c_int64,
                (value.data_ptr(), value.data_ptr(), 0, *value.shape, *value.stride()),
            )
        )
    kinds = {
        bool: ctypes.c_bool,
        int: ctypes.c_int64,
        float: ctypes.c_double,
        np.float32: ctypes.c_float,
    }
    return [kinds[type(value)](value)]


@pytest.fixture(scope="module", params=[90, 120])  # the compiler has one route for each
def as_for_cuda(request):
    with pretending(request.param):
        functions = {
            kernel: on_this_cpu(result) for kernel, result in compiled_for(request.param)[1].items()
        }

    def bind(kernel, _, threads, *tensors):
        (function, thread, _), arguments, blocks = (
            functions[kernel],
            flattened(tensors),
            -(-threads // BLOCK),
        )

        def launch(keep=tensors):
            for block, index in itertools.product(range(blocks), range(BLOCK)):
                thread[:] = index, BLOCK, block, blocks
                function(*arguments)

        return launch

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "bind", bind)
        patch.setattr(check, "bind", bind)
        yield


@pytest.mark.parametrize(
    "search",
    [
        SearchSettings(),
        PRESETS["alphazero"].search,
        SearchSettings(look_ahead=False, dirichlet_weight=0.3),
    ],
    ids=["default", "alphazero", "mixed"],
)
def test_the_cuda_compilers_code_searches_as_numbas_does(as_for_cuda, search):
    assert check.check_device(CPU, SelfPlaySettings(), search, graph=False) == 1


@pytest.mark.parametrize("target", ["search", "result"])
def test_and_plays_whole_games_as_numbas_does(as_for_cuda, target):
    (games, totals, values), threads = on_both_engines(target)
    assert totals == list(threads.totals)
    assert (games["states"] == threads.games["states"]).all()
    assert values == pytest.approx(sorted(threads.samples.values), abs=1e-6)
