"""The CUDA build of every kernel, without a GPU.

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
import types
from pathlib import Path

import pytest
import torch
from helpers import on_both_engines
from llvmlite import binding

from gobblers.agents import Checkpoint, NetShape
from gobblers.agents.features import write_all_features
from gobblers.env.batch import write_observations
from gobblers.support import jit as kernel_cache
from gobblers.training import PRESETS, SearchSettings, SelfPlaySettings
from gobblers.training.selfplay import device
from gobblers.training.selfplay import device_check as check
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.step import step

if not os.environ.get("GOBBLERS_NEEDS_CUDA_COMPILER"):
    pytest.importorskip("numba_cuda_mlir", reason="no cuda extra; see make test-all")

from numba_cuda_mlir import mlir_optimization

from gobblers.training.selfplay import cuda, cuda_build

pytestmark = pytest.mark.extended
CPU = torch.device("cpu")


@functools.cache
def arguments():
    """What the device engine gives each kernel on a GPU."""
    found = {write_observations: (torch.zeros(2, dtype=torch.int64), torch.zeros(2, 61))}

    def bind(kernel, _, threads, *tensors):
        found[kernel] = tensors
        return lambda: None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "bind", bind)
        request = Request(new_games(2), SelfPlaySettings(), SearchSettings())
        device.DeviceEngine(request, Checkpoint.untrained(NetShape(64, 1)), CPU)
    assert found.keys() == {step, write_all_features, write_observations}
    return found


@functools.cache
def compiled_for(number):
    """Each kernel, for `sm_<number>`."""
    return {
        kernel: cuda_build.build(kernel, cuda.example_of(tensors), divmod(number, 10))
        for kernel, tensors in arguments().items()
    }


@pytest.mark.parametrize("number", [75, 80, 90, 120])
def test_every_kernel_becomes_machine_code_without_spills(number, tmp_path, capsys):
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    ptxas = next(path for folder in folders for path in Path(folder).glob("*/bin/ptxas"))
    for kernel, result in compiled_for(number).items():
        ptx, cubin = result.metadata["ptx"].rstrip("\0").encode(), result.metadata["cubin"]
        assert cubin[:4] == b"\x7fELF"
        assert (b"ld.const" in ptx, b".nv.constant3" in cubin) == (True, False)  # the tables moved
        (tmp_path / "kernel.ptx").write_bytes(cuda_build.tuned(ptx))
        arch = re.search(rf"\.target (sm_{number}a?)\b", ptx.decode())[1]
        command = [ptxas, "-v", f"-arch={arch}"]
        report = subprocess.run(
            [*command, "kernel.ptx"], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stderr
        registers = int(re.search(r"Used (\d+) registers", report)[1])
        spills = sum(map(int, re.findall(r"(\d+) bytes spill stores", report)))
        with capsys.disabled():
            print(
                f"\nsm_{number} {kernel.__name__}: {registers} registers, {spills} bytes spilled",
                end="",
            )
        assert spills == 0


def test_machine_code_is_built_once_for_each_card_toolchain_and_kind_of_argument(
    tmp_path, monkeypatch
):
    def build(kernel, examples, capability):
        builds.append(None)
        return types.SimpleNamespace(metadata={"func_name": "f", "cubin": b"\0" * len(builds)})

    def number(tensors, capability=(9, 0)):
        name, cubin = cuda.machine_code(step, tensors, capability)
        assert name == b"f"
        return len(cubin)

    builds, rows = [], torch.zeros(4, 3)
    monkeypatch.setattr(kernel_cache, "_folder", lambda: tmp_path)
    monkeypatch.setattr(cuda_build, "build", build)
    assert [number((rows, 5)), number((torch.ones(9, 7), 6))] == [1, 1]
    others = [(rows[None], 5), (rows.double(), 5), (rows[0], 5), (rows, 5.0), (rows, True)]
    assert [number(tensors) for tensors in others] == [2, 3, 4, 5, 6]
    assert number((rows, 5), (7, 5)) == 7
    assert "numba_cuda_mlir" in {name.replace("-", "_") for name, _ in cuda._toolchain()}
    monkeypatch.setattr(cuda, "_toolchain", list)
    assert [number((rows, 5)), number((rows, 5))] == [8, 8]
    for entry in tmp_path.glob("*.step-*"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert [number((rows, 5)), number((rows, 5))] == [9, 9]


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


@pytest.fixture(scope="module", params=[90, 120])  # the compiler has one route for each
def as_for_cuda(request):
    with cuda_build.for_card(divmod(request.param, 10)):
        functions = {k: on_this_cpu(built) for k, built in compiled_for(request.param).items()}

    def bind(kernel, _, threads, *tensors):
        (function, thread, _), arguments, blocks = (
            functions[kernel],
            cuda.flattened(tensors),
            -(-threads // cuda.BLOCK),
        )

        def launch(keep=tensors):
            for block, index in itertools.product(range(blocks), range(cuda.BLOCK)):
                thread[:] = index, cuda.BLOCK, block, blocks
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
    assert totals[:-1] == list(threads.totals)[:-1]
    assert (games["states"] == threads.games["states"]).all()
    assert values == pytest.approx(sorted(threads.samples.values), abs=1e-6)
