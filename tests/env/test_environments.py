import copy
import pickle
import types

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from helpers import Scripted
from pettingzoo.test import api_test, render_test, seed_test

from gobblers.agents import load_player
from gobblers.env import (
    GobblersError,
    SelfPlayVectorEnv,
    StreakEnv,
    aec,
    observe,
    parse_move,
    parse_position,
)

NAMES = ["Gobblers-v0", "GobblersSelfPlay-v0", "GobblersStreak-v0"]
UNCOVERS = "s,s,mL/.,.,./S,M,. dark 6"


def make(name, **options):
    return gymnasium.make(f"gobblers:{name}", **options)


def legal_action(info, rng):
    return rng.choice(np.flatnonzero(info["action_mask"]))


@pytest.mark.parametrize("name", NAMES)
def test_check_env(name):
    check_env(make(name).unwrapped)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_game_plays_on_alike(name, clone):
    env = make(name, **({"opponent": "tier:2"} if name == "Gobblers-v0" else {}))
    rng = np.random.default_rng(0)
    env.reset(seed=1, options={"position": ".,.,./.,.,./S,M,. dark 4"})
    info = env.step(parse_move("L@c1" if "Streak" in name else "L@c3"))[4]
    assert info.get("streak", 1) == 1
    twin = clone(env)
    over = False
    while not over:
        action = legal_action(info, rng)
        *first, info = env.step(action)
        *second, twin_info = twin.step(action)
        np.testing.assert_equal((first, info), (second, twin_info))
        over = first[2]


@pytest.mark.parametrize(
    ("position", "move", "reward", "winner"),
    [
        (UNCOVERS, "L@c1", 1, "dark"),
        (UNCOVERS, "c3-c1", -1, "light"),
        ("s,s,./.,.,./S,M,. light 5", "L@c3", 1, "light"),
        (".,.,./.,.,./.,.,. dark 59", "L@c3", 0, "draw"),
    ],
)
def test_self_play_rewards_the_side_that_moved(position, move, reward, winner):
    env = make("GobblersSelfPlay-v0")
    env.reset(options={"position": position})
    _, got, terminated, truncated, info = env.step(parse_move(move))
    assert (got, terminated, truncated, info["winner"]) == (reward, True, False, winner)
    assert not info["action_mask"].any()


def test_the_opponent_replies_and_the_view_stays_darks():
    env = make("Gobblers-v0", opponent=Scripted("S@a1 S@b1 M@c1"), starter="Light")
    assert env.reset()[1]["position"] == ".,.,./.,.,./s,.,. dark 1"
    env.step(parse_move("L@a3"))
    _, reward, terminated, _, info = env.step(parse_move("L@b3"))
    assert (reward, terminated, info["winner"]) == (-1, True, "light")
    env.reset(options={"position": UNCOVERS})
    observation = env.step(parse_move("L@c1"))[0]
    assert (observation == observe(parse_position("s,s,mL/.,.,./S,M,L dark 7"))[0]).all()


def test_the_agent_gets_both_seats():
    env = make("Gobblers-v0")
    assert {env.reset(seed=seed)[1]["position"][-1] for seed in range(20)} == {"0", "1"}


@pytest.mark.parametrize("vector", [False, True])
def test_a_round_that_the_opponent_ends_at_reset_is_reported_by_the_first_step(vector):
    maker = gymnasium.make_vec if vector else gymnasium.make
    env = maker("gobblers:Gobblers-v0", opponent="lookahead:1")
    env.reset(options={"position": "s,s,./.,.,./.,.,. light 4"})
    _, reward, terminated, _, info = env.step([0] if vector else 0)
    assert (reward, terminated, info["illegal_action"]) == (-1, True, False)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("action", [0, -1, 108, 10**30])
def test_an_illegal_action_forfeits_or_raises(name, action):
    env = make(name, disable_env_checker=True)
    env.reset(options={"position": UNCOVERS})
    _, reward, terminated, _, info = env.step(action)
    assert (terminated, info["illegal_action"], info["winner"]) == (True, True, "light")
    assert reward == (0 if "Streak" in name else -1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    strict = make(name, illegal="raise", disable_env_checker=True)
    strict.reset(options={"position": UNCOVERS})
    with pytest.raises(GobblersError, match="illegal"):
        strict.step(action)
    assert strict.step(parse_move("L@c1"))[1] == 1


def test_a_streak_alternates_the_starter_and_ends_with_a_loss():
    ai = Scripted("S@a3 S@b3  S@a3 S@b3 M@a2  S@a3 S@b3 M@c3")
    env = StreakEnv(types.SimpleNamespace(opponent=lambda _: ai, starter="alternate"))
    steps = []
    env.reset()
    for move in ("L@a1", "L@b1", "M@c1") * 2 + ("L@a1", "L@b1", "M@a2"):
        _, reward, terminated, _, info = env.step(parse_move(move))
        steps.append((reward, terminated, info["streak"], info["winner"], info["position"][-1]))
    assert steps[2::3] == [
        (1, False, 1, "dark", "1"),
        (1, False, 2, "dark", "0"),
        (0, True, 2, "light", "6"),
    ]


@pytest.mark.parametrize("vector", [False, True])
def test_what_is_returned_is_the_callers_own(vector):
    env = (gymnasium.make_vec if vector else gymnasium.make)("gobblers:GobblersSelfPlay-v0")
    returned = [env.reset()]
    kept = copy.deepcopy(returned)
    for action in (100, 0):
        returned.append(env.step([action] if vector else action))
        kept.append(copy.deepcopy(returned[-1]))
    env.reset()
    np.testing.assert_equal(returned, kept)


@pytest.mark.parametrize("name", NAMES)
def test_rendering_draws_the_last_move(name):
    frames = {}
    for mode in ("ansi", "rgb_array"):
        env = make(name, render_mode=mode)
        env.reset(options={"position": UNCOVERS})
        before = env.render()
        env.step(parse_move("c3-c1"))
        frames[mode] = before, env.render()
    assert "light has won" in frames["ansi"][1]
    assert "1 |  S   M   L" in frames["ansi"][1]
    before, final = frames["rgb_array"]
    assert final.dtype == np.uint8
    assert (before[288, 240] != final[288, 240]).any()  # the middle of c1


def test_the_native_vector_environment_matches_the_sync_one_step_for_step():
    native = gymnasium.make_vec("gobblers:GobblersSelfPlay-v0", 16, text_info=True)
    sync = gymnasium.make_vec("gobblers:GobblersSelfPlay-v0", 16, vectorization_mode="sync")
    assert isinstance(native, SelfPlayVectorEnv)
    late = {"position": ".,.,./.,.,./.,.,. light 57"}
    ours = native.reset(seed=0, options=late)
    theirs = sync.reset(seed=0, options=late)
    rng = np.random.default_rng(0)
    endings = set()
    for step in range(300):
        np.testing.assert_equal(ours, theirs)
        assert [part.dtype for part in ours[:-1]] == [part.dtype for part in theirs[:-1]]
        endings |= set(zip(ours[-1]["winner"], ours[-1]["illegal_action"], strict=True))
        actions = (ours[-1]["action_mask"] + rng.random((16, 108))).argmax(1)
        actions[rng.random(16) < 0.02] = 0
        if step == 100:
            some = np.arange(16) % 3 == 0
            partly = [env.reset(options={"reset_mask": some})[0] for env in (native, sync)]
            np.testing.assert_equal(*partly)
        ours = native.step(actions)
        theirs = sync.step(actions)
    assert len(endings) == 6  # undecided, a draw, and each side's win by a line and by a forfeit


def test_the_vector_opponent_is_asked_once_a_step():
    class Counting:
        calls = 0

        def choose(self, states, rng):
            self.calls += 1
            return load_player("lookahead:2").choose(states, rng)

    opponent = Counting()
    rng = np.random.default_rng(0)
    total = 0
    env = gymnasium.make_vec("gobblers:Gobblers-v0", 64, opponent=opponent, text_info=True)
    info = env.reset(seed=0)[1]
    for _ in range(30):
        actions = (info["action_mask"] + rng.random((64, 108))).argmax(1)
        _, rewards, over, _, info = env.step(actions)
        assert all(" dark " in position for position in info["position"][~over])
        assert rewards.tolist() == [{"dark": 1, "light": -1}.get(w, 0) for w in info["winner"]]
        assert (env.action_masks() == info["action_mask"]).all()
        total += rewards.sum()
    assert opponent.calls <= 31
    assert total < -100
    assert "position" not in gymnasium.make_vec("gobblers:Gobblers-v0", 2).reset()[1]


def test_a_raising_vector_environment_changes_no_game():
    env = gymnasium.make_vec("gobblers:GobblersSelfPlay-v0", 2, illegal="raise")
    env.reset()
    with pytest.raises(GobblersError, match="illegal"):
        env.step([100, 0])
    assert not env.step([100, 100])[4]["illegal_action"].any()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_checks():
    api_test(aec.env(), num_cycles=200)
    seed_test(aec.env)


def test_pettingzoo_rewards_both_agents():
    env = aec.env()
    env.reset(options={"position": UNCOVERS})
    assert not env.observe("light")["action_mask"].any()
    env.step(parse_move("c3-c1"))
    rewards = {}
    for agent in env.agent_iter():
        rewards[agent] = env.last()[1]
        env.step(None)
    assert rewards == {"dark": -1, "light": 1}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 5])
def test_time_limits_and_autoreset_modes_match_the_sync_environment(mode, limit):
    name = "gobblers:GobblersSelfPlay-v0"
    options = {"max_episode_steps": limit}
    native = gymnasium.make_vec(name, 6, text_info=True, autoreset_mode=mode, **options)
    sync = gymnasium.make_vec(name, 6, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, SelfPlayVectorEnv)
    assert native.metadata["autoreset_mode"] is mode
    rng = np.random.default_rng(0)
    truncations = 0
    native.reset()
    sync.reset()
    for _ in range(60):
        actions = (native.action_masks() + rng.random((6, 108))).argmax(1)
        ours = native.step(actions)
        theirs = sync.step(actions)
        for info in (ours[4], theirs[4]):
            info["final_obs"] = list(info.get("final_obs", []))
        np.testing.assert_equal(ours, theirs)
        truncations += ours[3].sum()
        if mode is AutoresetMode.DISABLED and (ended := ours[2] | ours[3]).any():
            with pytest.raises(gymnasium.error.ResetNeeded):
                native.step(actions)
            np.testing.assert_equal(
                *(env.reset(options={"reset_mask": ended})[0] for env in (native, sync))
            )
    assert bool(truncations) == bool(limit)


def test_after_a_same_step_restart_the_opponent_has_opened():
    env = gymnasium.make_vec(
        "gobblers:Gobblers-v0",
        2,
        starter="light",
        max_episode_steps=1,
        autoreset_mode="same_step",
        text_info=True,
    )
    _, _, _, truncated, info = env.step(env.reset(seed=0)[1]["action_mask"].argmax(1))
    assert truncated.all()
    assert [text[-6:] for text in (*info["position"], *info["final_info"]["position"])] == [
        "dark 1"
    ] * 2 + ["dark 3"] * 2


def test_each_environment_has_its_own_metadata():
    name = "gobblers:GobblersStreak-v0"
    first, second = (
        gymnasium.make_vec(name, 1, "sync", {"autoreset_mode": mode})
        for mode in list(AutoresetMode)[:2]
    )
    assert first.metadata["autoreset_mode"] != second.metadata["autoreset_mode"]
    SelfPlayVectorEnv().metadata["render_modes"].clear()
    assert SelfPlayVectorEnv().metadata["render_modes"] == ["ansi", "rgb_array"]
    assert "autoreset_mode" not in gymnasium.make(name).metadata


@pytest.mark.parametrize(
    "mask", [np.array([0, 0, 0, 1]), np.ones(3, bool), True, "1111", [[True] * 4]]
)
def test_a_malformed_reset_mask_is_refused_and_changes_no_game(mask):
    env = SelfPlayVectorEnv(4)
    env.reset()
    env.step([103] * 4)
    with pytest.raises(GobblersError, match="4 booleans"):
        env.reset(options={"reset_mask": mask})
    observations = env.reset(options={"reset_mask": [False, False, False, True]})[0]
    assert (observations[:, 60] == 1).tolist() == [False, False, False, True]


def test_pettingzoo_renders_for_humans(capsys):
    render_test(aec.env)
    assert "dark tray: SSMMLL" in capsys.readouterr().out


@pytest.mark.extended
@pytest.mark.parametrize("form", [*NAMES, "same_step", "disabled", "pettingzoo"])
def test_a_masked_torchrl_rollout(form):
    from torchrl import envs  # noqa: PLC0415 - slow

    options = {"text_info": False}  # TorchRL learns the keys of `info` by unmasked random steps
    if form == "pettingzoo":
        env = envs.PettingZooWrapper(aec.env(**options), use_mask=True, categorical_actions=True)
        rollout = env.rollout(60)
        assert rollout["next", "done"][-1].all()
        assert not rollout["next", "light", "info", "illegal_action"].any()
        return
    plain = (
        gymnasium.make_vec("gobblers:Gobblers-v0", 3, autoreset_mode=form, **options)
        if form not in NAMES
        else make(form, **options)
    )
    env = envs.GymWrapper(plain, categorical_action_encoding=True)
    if not env.info_dict_reader:  # which it has already for same-step restarts
        env = env.auto_register_info_dict()

    def policy(tensordict):
        mask = tensordict["action_mask"]
        return tensordict.set("action", (mask + torch.rand(mask.shape)).argmax(-1))

    rollout = env.rollout(100, policy, break_when_any_done=False)
    assert rollout["next", "terminated"].sum() > 1
    assert not rollout["next", "illegal_action"].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"resetmask": [True] * 4}}, "did you mean reset_mask"),
        ({"options": {"Postion": UNCOVERS}}, "did you mean position"),
        ({"seed": [1, 2]}, "one for each game"),
    ],
)
def test_other_malformed_arguments_of_reset_are_refused(arguments, message):
    with pytest.raises(GobblersError, match=message):
        SelfPlayVectorEnv(4).reset(**arguments)
