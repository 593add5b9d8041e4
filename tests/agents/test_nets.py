import dataclasses
import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch
from helpers import ROOT, START, TRAINED, random_states, states

from gobblers.agents import Checkpoint, load_player
from gobblers.agents.features import FEATURES, write_features
from gobblers.agents.int8 import evaluator as int8
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.int8.tile import INSTRUCTIONS
from gobblers.agents.network import Features, Net
from gobblers.env import ACTION_IMAGE, GobblersError, images, legal_masks, observe, rules
from gobblers.support.tensor_files import read_tensors, write_tensors

CANONICAL = ROOT / "benchmarks/default.safetensors"


@pytest.fixture(params=["averaged", "plain", "canonical"])
def checkpoint(request):
    """A trained net for each way of treating the symmetries."""
    net = load_player(CANONICAL if request.param == "canonical" else TRAINED).checkpoint
    return dataclasses.replace(net, average_symmetries=request.param == "averaged")


def torch_outputs(checkpoint, batch):
    with torch.no_grad():
        return [part.numpy() for part in Net(checkpoint)(torch.tensor(observe(batch)))]


def test_the_kernels_features_are_the_torch_nets():
    batch, written = random_states(500), np.empty((500, FEATURES), np.uint8)
    for state, row in zip(batch, written, strict=True):
        write_features(state, row)
    assert (Features()(torch.tensor(observe(batch))).numpy() == written).all()


def test_int8_inference_is_close_to_torch(checkpoint):
    batch = random_states(501)
    (logits, values), (exact, exact_values) = (
        Int8Evaluator(checkpoint)(batch),
        torch_outputs(checkpoint, batch),
    )
    legal = legal_masks(batch)
    assert np.abs(logits - exact)[legal].mean() < 0.05 * exact[legal].std()
    assert np.abs(values - exact_values).mean() < 0.02


def test_a_position_alone_gets_the_same_bits_as_in_a_batch(checkpoint):
    evaluator, batch = Int8Evaluator(checkpoint), random_states(50)
    alone = zip(*(evaluator(state) for state in batch[:, None]), strict=True)
    np.testing.assert_equal([np.concatenate(part) for part in alone], list(evaluator(batch)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs named here are x86")
@pytest.mark.extended
def test_every_instruction_set_computes_the_same_bits(tmp_path):
    program = """
import zlib
from gobblers.agents import load_player
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.int8.tile import INSTRUCTIONS
from helpers import random_states
evaluator = Int8Evaluator(load_player("champion").checkpoint)
answers = *evaluator(random_states(99)), *evaluator(random_states(1, seed=3))
print(INSTRUCTIONS, zlib.crc32(b"".join(part.tobytes() for part in answers)))
"""
    cpus = [{}, {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}]
    if INSTRUCTIONS == "avx512vnni":
        cpus.append({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"})
    results = dict(
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | cpu, cwd=ROOT / "tests"
        ).split()
        for cpu in cpus
    )
    assert b"plain" in results
    assert INSTRUCTIONS.encode() in results
    assert len(set(results.values())) == 1


def test_averaging_makes_the_net_symmetric(untrained):
    turned = images(random_states(1, seed=3))[0]
    logits, values = Int8Evaluator(dataclasses.replace(untrained, average_symmetries=True))(turned)
    assert np.take_along_axis(logits, ACTION_IMAGE, 1) == pytest.approx(logits[[0] * 8], abs=1e-5)
    assert np.ptp(values) < 1e-5 < np.ptp(Int8Evaluator(untrained)(turned)[1])


def test_a_canonical_net_gives_all_images_one_answer(untrained, tmp_path):
    dataclasses.replace(untrained, canonical=True).save(tmp_path / "net")
    net, turned = Checkpoint.load(tmp_path / "net"), images(states("L,m,./.,.,sM/.,.,S dark 5"))[0]
    for logits, values in (Int8Evaluator(net)(turned), torch_outputs(net, turned)):
        assert np.take_along_axis(logits, ACTION_IMAGE, 1) == pytest.approx(logits[[0] * 8])
        assert np.ptp(values) < 1e-6


def test_a_checkpoint_keeps_its_weights_shape_and_history(smoke_run, tmp_path):
    first = Checkpoint.load(smoke_run / "latest.safetensors")
    assert first.training["command"] == "gobblers train --out DIR --preset smoke --seed 0"
    assert first.training["settings"]["selfplay"]["simulations"] == 8
    first.save(tmp_path / "copy.safetensors")
    second = Checkpoint.load(tmp_path / "copy.safetensors")
    np.testing.assert_equal(dataclasses.asdict(first), dataclasses.asdict(second))


def test_every_tensor_that_the_net_uses_moves_with_it(checkpoint):
    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            given = torch.utils._pytree.tree_leaves((args, kwargs))
            devices.update(item.device.type for item in given if isinstance(item, torch.Tensor))
            return function(*args, **kwargs or {})

    net, devices = Net(checkpoint).to("meta"), set()
    with Watch():
        logits, values = net(torch.zeros(3, 61, device="meta"))
    assert (devices, logits.shape, values.shape) == ({"meta"}, (3, 108), (3,))


def rewrite(path, change):
    header, weights = read_tensors(path, "checkpoint", 99)
    write_tensors(path, "checkpoint", 0, header | change, weights)


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


DAMAGE = {
    "empty": (lambda p: p.write_bytes(b""), "damaged"),
    "cut short": (lambda p: p.write_bytes(p.read_bytes()[:-9]), "damaged"),
    "one bit": (
        lambda p: p.write_bytes(p.read_bytes()[:-1] + bytes([p.read_bytes()[-1] ^ 1])),
        "checksum",
    ),
    "a pickle": (lambda p: p.write_bytes(pickle.dumps({"a": 1})), "not a safetensors"),
    "foreign": (lambda p: safetensors.numpy.save_file({"a": np.ones(2)}, p), "not a Gobblers"),
    "newer": (lambda p: rewrite(p, {"version": 50}), "version 50"),
    "other shape": (lambda p: rewrite(p, {"shape": {"width": 128, "blocks": 1}}), "shape"),
    "huge shape": (lambda p: rewrite(p, {"shape": {"width": 64, "blocks": 10**12}}), "blocks"),
    "other features": (lambda p: rewrite(p, {"features": "planes"}), "features 'planes'"),
    "a digit of the header": (lambda p: replace(p, b"0.96", b"0.86"), "checksum"),
    "the type of a tensor": (lambda p: replace(p, b'"F16"', b'"I16"'), "checksum"),
    "missing": (lambda p: p.unlink(), "No such file"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_checkpoint_names_its_fault(kind, untrained, tmp_path, refused):
    untrained.save(tmp_path / "net.safetensors")
    damage, cause = DAMAGE[kind]
    damage(tmp_path / "net.safetensors")
    error = refused("move", "--player", tmp_path / "net.safetensors", stdin=START)
    assert cause in error
    assert "net.safetensors" in error


def test_weights_must_be_numbers(untrained):
    with pytest.raises(GobblersError, match="NaN"):
        Checkpoint(untrained.shape, untrained.weights | {"head.bias": np.full(109, np.nan)})


@pytest.mark.extended
def test_onnx_runtime_matches_torch_at_any_batch_size(checkpoint, cli, tmp_path):
    checkpoint.save(tmp_path / "net.safetensors")
    assert cli("export", tmp_path / "net.safetensors", "--onnx", tmp_path / "net.onnx").code == 0
    assert str(ROOT).encode() not in (tmp_path / "net.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    for size in (1, 37):
        batch = random_states(size)
        outputs = session.run(["logits", "values"], {"observations": observe(batch)})
        for got, wanted in zip(outputs, torch_outputs(checkpoint, batch), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-3)


def test_remembered_answers_are_the_computed_ones(checkpoint, monkeypatch):
    """Boards repeat within a batch, with other plies, and after the ring has gone round."""
    monkeypatch.setattr(int8, "_REMEMBERED", 64)
    boards, evaluator = random_states(300), Int8Evaluator(checkpoint)
    batch = np.concatenate([boards.repeat(2), boards[::-1], boards & rules.BOARD])
    alone = [Int8Evaluator(checkpoint)(board[None]) for board in boards]
    rows = np.r_[np.arange(300).repeat(2), 299:-1:-1, :300]
    for found, wanted in zip(evaluator(batch), zip(*alone, strict=True), strict=True):
        assert found.tobytes() == np.concatenate(wanted)[rows].tobytes()
    evaluator.arrays()[0].biases[:] += 1  # which only a new evaluation notices
    assert evaluator(boards[-1:])[1] == alone[-1][1]
    assert evaluator(boards[100:101])[1] != alone[100][1]
