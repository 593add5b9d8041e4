"""The split of all boards, and the data sets that keep to it."""

import zlib

import numpy as np
import pytest
from helpers import VECTORS, random_states, states

from gobblers.env import images, observe
from gobblers.env.rules import other_side
from gobblers.training.evaluation import census_positions, dataset, exam_positions
from gobblers.training.evaluation.positions import on_side


def classes(batch):
    """One number for each board and all its images, whatever the ply and the colour."""
    return images(batch & (2**54 - 1)).min(axis=1)


def test_the_split_never_changes_and_ignores_symmetry_colour_turn_and_ply():
    batch = random_states(2000)
    test = on_side(batch, "test")
    assert test.mean() == pytest.approx(0.2, abs=0.07)
    assert (on_side(batch, "train") == ~test).all()
    assert (on_side(images(batch).ravel(), "test").reshape(-1, 8) == test[:, None]).all()
    for twins in (batch & (2**54 - 1), np.array(list(map(other_side, batch)))):
        assert (on_side(twins, "test") == test).all()
    fixed = on_side(states(*(vector["position"] for vector in VECTORS)), "test")
    assert zlib.crc32(fixed.tobytes()) == 1349456424


@pytest.mark.extended
@pytest.mark.parametrize("source", ["games", "census"])
def test_data_sets_are_exact_and_never_meet_the_test_side(source, solver, cli, tmp_path):
    flags = ("--positions", 5000, "--split", "Train", "--seed", 4, "--source", source)
    assert cli("dataset", "--out", tmp_path / "train.npz", *flags).code == 0
    data = np.load(tmp_path / "train.npz")
    assert len(set(data["states"])) == 5000
    assert (data["observations"] == observe(data["states"])).all()
    np.testing.assert_equal((data["values"], data["move_values"]), solver.look_up(data["states"]))
    for held_out in (
        dataset(3000, "test", seed=9, source=source)["states"],
        exam_positions(3000, 4, split="test"),
        census_positions(3000, 4, split="test"),
    ):
        assert len(held_out) == 3000
        assert not set(classes(held_out)) & set(classes(data["states"]))
