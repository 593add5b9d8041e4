"""Changing the opponent, and the adapters of other libraries."""

import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import NumpyToTorch
from stable_baselines3.common.vec_env import DummyVecEnv

from gobblers.env import GobblersEnv, GobblersError, legal_masks
from gobblers.env.sb3 import make_vec_env


class Lowest:
    """It plays the lowest action, and counts the positions that it was asked about."""

    asked = 0

    def choose(self, states, rng):
        self.asked += len(states)
        return legal_masks(states).argmax(axis=1)


def test_a_round_keeps_its_opponent_and_the_next_has_the_new_one():
    old = Lowest()
    new = Lowest()
    env = gymnasium.make("gobblers:Gobblers-v0", opponent=old, starter="light")
    env.reset()
    env.get_wrapper_attr("set_opponent")(new)
    env.step(103)
    assert (old.asked, new.asked) == (2, 0)
    env.reset()
    assert (old.asked, new.asked) == (2, 1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_each_game_of_a_vector_changes_its_opponent_at_its_own_reset(mode):
    first = Lowest()
    second = Lowest()
    third = Lowest()
    options = {"opponent": first, "starter": "light", "autoreset_mode": mode}
    envs = gymnasium.make_vec("gobblers:Gobblers-v0", 3, **options)
    envs.reset()
    for opponent, actions in ((second, [0, 103, 103]), (third, [103, 0, 107])):
        envs.set_opponent(opponent)
        ended = envs.step(np.array(actions))[2]  # 0 is illegal, and forfeits
        if mode == "Disabled":
            envs.reset(options={"reset_mask": ended})
    # The first meets three games, then two, then one. Under NextStep a restart takes a step.
    wanted = [6, 0, 1] if mode == "NextStep" else [6, 2, 1]
    assert [first.asked, second.asked, third.asked] == wanted


def test_a_spec_serves_in_copies_too_and_a_bad_one_changes_nothing():
    env = gymnasium.make("gobblers:Gobblers-v0", starter="light").unwrapped
    counted = Lowest()
    env.set_opponent(counted)
    with pytest.raises(GobblersError, match="no tier 9"):
        env.set_opponent("tier:9")
    env.reset()
    assert counted.asked == 1
    for other in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        other.set_opponent("tier:6")
        fresh = gymnasium.make("Gobblers-v0", opponent="tier:6", starter="light")
        assert other.reset(seed=1)[1]["position"] == fresh.reset(seed=1)[1]["position"]


def test_the_sb3_adapter_steps_as_dummy_vec_env_does():
    options = {"opponent": Lowest(), "starter": "light"}
    ours = make_vec_env(5, **options)
    theirs = DummyVecEnv([lambda: gymnasium.make("Gobblers-v0", **options)] * 5)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    rng = np.random.default_rng(0)
    episodes = 0
    for _ in range(30):
        masks = np.stack(ours.env_method("action_masks"))
        np.testing.assert_equal(masks, np.stack(theirs.env_method("action_masks")))
        actions = (masks * rng.random(masks.shape)).argmax(axis=1)
        *found, infos = ours.step(actions)
        *wanted, their_infos = theirs.step(actions)
        np.testing.assert_equal(found, wanted)
        for row in np.flatnonzero(found[2]):
            for key in ("terminal_observation", "TimeLimit.truncated"):
                np.testing.assert_equal(infos[row][key], their_infos[row][key])
            assert infos[row]["episode"]["r"] == found[1][row]
            episodes += 1
    assert episodes > 10


def test_the_sb3_adapter_is_seeded_and_changes_its_opponent():
    envs = make_vec_env(64, "random", starter="light")
    starts = [(envs.seed(seed), envs.reset())[1].tobytes() for seed in (1, 1, 2)]
    assert starts[0] == starts[1] != starts[2]
    for change in (envs.set_opponent, lambda spec: envs.env_method("set_opponent", spec)):
        counted = Lowest()
        change(counted)
        envs.reset()
        assert counted.asked == 64
    with pytest.raises(GobblersError, match="all the games"):
        envs.env_method("set_opponent", "random", indices=[0])


@pytest.mark.parametrize("name", ["Gobblers-v0", "GobblersSelfPlay-v0", "GobblersStreak-v0"])
def test_numpy_to_torch_wraps_an_environment_without_texts(name):
    env = NumpyToTorch(gymnasium.make(name, text_info=False))
    _, info = env.reset(seed=0)
    for action, illegal in ((info["action_mask"].argmax(), False), (torch.tensor(0), True)):
        observation, *_, info = env.step(action)
        assert isinstance(observation, torch.Tensor)
        assert info["illegal_action"] == illegal


def test_an_unknown_option_of_reset_is_refused():
    for env in (gymnasium.make("Gobblers-v0"), gymnasium.make_vec("Gobblers-v0", 2)):
        with pytest.raises(GobblersError, match="did you mean position"):
            env.reset(options={"postion": "x"})


def test_the_adapter_takes_the_number_of_games_and_a_seed():
    first, again, other = (make_vec_env(8, seed=seed, starter="light") for seed in (1, 1, 2))
    boards = [envs.reset().tolist() for envs in (first, again, other)]
    assert len(boards[0]) == 8
    assert boards[0] == boards[1] != boards[2]


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        (["Gobblers-v0"], {}),
        (["Gobblers-v0", 3], {}),
        (["Gobblers-v0"], {"n_envs": 3}),
        (["GobblersSelfPlay-v0"], {"n_envs": 3}),
        (["CartPole-v1"], {"n_envs": 3}),
        ([5], {"n_envs": 3}),
        ([], {"n_envs": 3}),
        ([], {"env_id": "Gobblers-v0"}),
    ],
)
def test_the_arguments_of_sb3s_own_function_are_refused_with_what_to_write(arguments, keywords):
    with pytest.raises(GobblersError, match=r"number of games first, as in make_vec_env\(8"):
        make_vec_env(*arguments, **keywords)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_vec_env(4, starter="light"),
        lambda: gymnasium.make_vec("Gobblers-v0", 4, "sync", starter="light"),
    ],
    ids=["sb3", "sync"],
)
def test_set_attr_changes_the_opponent(make):
    envs = make()
    counted = Lowest()
    envs.set_attr("opponent", counted)
    envs.reset()
    assert (counted.asked, envs.get_attr("opponent")[0]) == (4, counted)


def test_the_adapter_refuses_to_set_what_would_be_ignored():
    with pytest.raises(GobblersError, match="only opponent can be set, not 'starter'"):
        make_vec_env(2).set_attr("starter", "light")


def test_the_classes_take_a_spec_as_gymnasium_make_does():
    made = gymnasium.make("Gobblers-v0", opponent="tier:3", starter="light")
    direct = GobblersEnv("tier:3", "light")
    for seed in range(5):
        assert direct.reset(seed=seed)[1]["position"] == made.reset(seed=seed)[1]["position"]


LIST_AGENTS = "print(*[name for name in sys.modules if name.startswith('gobblers.agents')])"


def agents_loaded_by(program):
    """The modules of the agents that a new process has loaded once it has run a program."""
    command = [sys.executable, "-c", f"import sys, gymnasium\n{program}\n{LIST_AGENTS}"]
    return subprocess.check_output(command, text=True).split()


def test_the_environments_without_an_opponent_load_no_agent():
    program = """
single = gymnasium.make("gobblers:GobblersSelfPlay-v0")
single.reset()
single.step(103)
vector = gymnasium.make_vec("gobblers:GobblersSelfPlay-v0", 2)
vector.reset()
vector.step([103, 103])
from gobblers.env import aec
turns = aec.env()
turns.reset()
turns.step(103)
"""
    assert agents_loaded_by(program) == []


def test_an_environment_with_an_opponent_loads_the_agents():
    assert "gobblers.agents" in agents_loaded_by("gymnasium.make('gobblers:Gobblers-v0')")
