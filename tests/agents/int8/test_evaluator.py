"""Our net in int8: it is close to torch, and an answer depends on the board alone."""

import dataclasses
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, random_states, states

from gobblers.agents import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.int8.tile import INSTRUCTIONS
from gobblers.env import ACTION_IMAGE, images, legal_masks, rules

# A batch and a single position, which take different tiles.
PRINT_THE_BITS = """
import zlib
from gobblers.agents import load_player
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.int8.tile import INSTRUCTIONS
from helpers import random_states
evaluator = Int8Evaluator(load_player("champion").checkpoint)
answers = *evaluator(random_states(99)), *evaluator(random_states(1, seed=3))
print(INSTRUCTIONS, zlib.crc32(b"".join(part.tobytes() for part in answers)))
"""


def joined(answers):
    """Several answers as one."""
    logits, values = zip(*answers, strict=True)
    return np.concatenate(logits), np.concatenate(values)


def upright(logits):
    """The logits of a board's 8 images, each turned back."""
    return np.take_along_axis(logits, ACTION_IMAGE, axis=1)


def test_int8_inference_is_close_to_torch(checkpoint, torch_outputs):
    batch = random_states(501)
    logits, values = Int8Evaluator(checkpoint)(batch)
    exact_logits, exact_values = torch_outputs(checkpoint, batch)
    legal = legal_masks(batch)
    assert np.abs(logits - exact_logits)[legal].mean() < 0.05 * exact_logits[legal].std()
    assert np.abs(values - exact_values).mean() < 0.02


def test_a_position_alone_gets_the_same_bits_as_in_a_batch(checkpoint):
    batch = random_states(50)
    evaluator = Int8Evaluator(checkpoint)
    alone = joined(evaluator(state) for state in batch[:, None])
    np.testing.assert_equal(alone, evaluator(batch))
    np.testing.assert_equal(alone, Int8Evaluator(checkpoint)(batch))  # which remembers none


def test_states_need_not_lie_side_by_side_or_be_writable(untrained):
    every_other = random_states(20)[::2]
    every_other.flags.writeable = False
    wanted = Int8Evaluator(untrained)(every_other.copy())
    np.testing.assert_equal(Int8Evaluator(untrained)(every_other), wanted)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs named here are x86")
@pytest.mark.extended
def test_every_instruction_set_computes_the_same_bits():
    this_cpu = {}
    cpus = [this_cpu, {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}]
    if INSTRUCTIONS == "avx512vnni":
        cpus.append({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"})
    command = [sys.executable, "-c", PRINT_THE_BITS]
    checksums = {}
    for cpu in cpus:
        printed = subprocess.check_output(
            command, env=os.environ | cpu, cwd=ROOT / "tests", text=True
        )
        instructions, checksum = printed.split()
        checksums[instructions] = checksum
    assert "plain" in checksums
    assert INSTRUCTIONS in checksums
    assert len(set(checksums.values())) == 1


def test_averaging_makes_the_net_symmetric(untrained):
    turned = images(random_states(1, seed=3))[0]
    averaged = dataclasses.replace(untrained, average_symmetries=True)
    logits, values = Int8Evaluator(averaged)(turned)
    assert upright(logits) == pytest.approx(logits[[0] * 8], abs=1e-5)
    _, plain_values = Int8Evaluator(untrained)(turned)
    assert np.ptp(values) < 1e-5 < np.ptp(plain_values)


def test_a_canonical_net_gives_all_images_one_answer(untrained, torch_outputs, tmp_path):
    dataclasses.replace(untrained, canonical=True).save(tmp_path / "net")
    net = Checkpoint.load(tmp_path / "net")
    turned = images(states("L,m,./.,.,sM/.,.,S dark 5"))[0]
    for logits, values in (Int8Evaluator(net)(turned), torch_outputs(net, turned)):
        assert upright(logits) == pytest.approx(logits[[0] * 8])
        assert np.ptp(values) < 1e-6


def test_remembered_answers_are_the_computed_ones(checkpoint, monkeypatch):
    """Boards repeat within a batch, with other plies, and after the ring has gone round."""
    monkeypatch.setattr("gobblers.agents.int8.evaluator.REMEMBERED", 64)
    boards = random_states(300)
    logits, values = joined(Int8Evaluator(checkpoint)(board[None]) for board in boards)

    each_twice = np.arange(300).repeat(2)
    backwards = np.arange(300)[::-1]
    batch = np.concatenate([boards[each_twice], boards[backwards], boards & rules.BOARD])
    rows = np.concatenate([each_twice, backwards, np.arange(300)])
    evaluator = Int8Evaluator(checkpoint)
    found_logits, found_values = evaluator(batch)
    assert found_logits.tobytes() == logits[rows].tobytes()
    assert found_values.tobytes() == values[rows].tobytes()

    net, _ = evaluator.arrays()
    net.biases[:] += 1  # which only a new evaluation notices
    _, remembered = evaluator(boards[-1:])
    _, forgotten = evaluator(boards[100:101])
    assert remembered == values[-1]
    assert forgotten != values[100]
