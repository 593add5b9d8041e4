"""A checkpoint's file: what it keeps, and how a bad one is refused."""

import dataclasses
import pickle

import numpy as np
import pytest
import safetensors.numpy
from helpers import START

from gobblers.agents import Checkpoint
from gobblers.env import GobblersError
from gobblers.support.tensor_files import read_tensors, write_tensors


def test_a_checkpoint_keeps_its_weights_shape_and_history(smoke_run, tmp_path):
    first = Checkpoint.load(smoke_run / "latest.safetensors")
    assert first.training["command"] == "gobblers train --out DIR --preset smoke --seed 0"
    assert first.training["settings"]["selfplay"]["simulations"] == 8
    first.save(tmp_path / "copy.safetensors")
    second = Checkpoint.load(tmp_path / "copy.safetensors")
    np.testing.assert_equal(dataclasses.asdict(first), dataclasses.asdict(second))


def rewrite(path, change):
    """Change a checkpoint's header, and give it the checksum that fits."""
    header, weights = read_tensors(path, "checkpoint", 99)
    write_tensors(path, "checkpoint", 0, header | change, weights)


def replace(path, old, new):
    """Change some bytes of a file, and leave its checksum as it was."""
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def flip_the_last_bit(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


# What is done to the file at a path, and what the message must then say.
DAMAGE = {
    "empty": (lambda p: p.write_bytes(b""), "damaged"),
    "cut short": (lambda p: p.write_bytes(p.read_bytes()[:-9]), "damaged"),
    "one bit": (flip_the_last_bit, "checksum"),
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
