"""Train sb3-contrib's MaskablePPO up the ladder, then rate it and examine it like our own nets.

It needs the `sb3` extra: pip install ".[sb3]"
"""

import argparse
import time

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from gobblers.agents import PolicyPlayer
from gobblers.env.sb3 import make_vec_env
from gobblers.training.evaluation import exam, ladder_rating, match

GAMES_AT_ONCE = 256
STEPS_EACH = 16  # of each game, between two updates
ROLLOUT = GAMES_AT_ONCE * STEPS_EACH
STAGE = 8 * ROLLOUT  # the steps between two matches for promotion
PROMOTION = 0.6  # the score against a tier that brings the next
TOP_TIER = 6  # of the shipped ladder


def new_agent(envs: VecEnv) -> MaskablePPO:
    """Make an untrained PPO agent with a small net."""
    return MaskablePPO(
        "MlpPolicy",
        envs,
        learning_rate=1e-3,
        n_steps=STEPS_EACH,
        batch_size=512,
        n_epochs=4,
        ent_coef=0.02,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
        seed=0,
    )


def as_player(agent: MaskablePPO) -> PolicyPlayer:
    """Wrap an agent as a player, which our matches and exams can ask for its best moves."""

    def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        actions, _ = agent.predict(observations, action_masks=masks, deterministic=True)
        return actions

    return PolicyPlayer(policy)


def train_up_the_ladder(steps: int, games: int) -> PolicyPlayer:
    """Train against tier 1, and against the next tier whenever a match of `games` goes well."""
    tier = 1
    envs = make_vec_env(GAMES_AT_ONCE, opponent=f"tier:{tier}")
    agent = new_agent(envs)
    player = as_player(agent)
    while agent.num_timesteps < steps:
        agent.learn(min(steps, STAGE), reset_num_timesteps=False)
        if tier == TOP_TIER:
            continue
        score = match(player, f"tier:{tier}", games, opening_plies=0).score
        if score >= PROMOTION:
            tier += 1
            envs.env_method("set_opponent", f"tier:{tier}")
            print(f"After {agent.num_timesteps:,} steps it meets tier {tier}")
    return player


def steps_a_second(envs: VecEnv, steps: int) -> float:
    """Measure how fast an agent trains on these environments, its gradient steps included."""
    agent = new_agent(envs)
    agent.learn(ROLLOUT)  # so that everything is loaded before the clock starts
    started = time.perf_counter()
    agent.learn(steps)
    return agent.num_timesteps / (time.perf_counter() - started)


def compare_speeds(steps: int) -> None:
    """Print the speed of training on our vector environment, and on SB3's loop over single ones."""

    def single_env() -> gymnasium.Env[np.ndarray, int]:
        return gymnasium.make("gobblers:Gobblers-v0", opponent="tier:1")

    native_envs = make_vec_env(GAMES_AT_ONCE, opponent="tier:1")
    dummy_envs = VecMonitor(DummyVecEnv([single_env] * GAMES_AT_ONCE))
    native = steps_a_second(native_envs, steps)
    dummy = steps_a_second(dummy_envs, steps)
    print(f"Steps a second against tier 1: {native:,.0f}, and {dummy:,.0f} under DummyVecEnv")


def main(steps: int = 2_000_000, positions: int = 20_000, games: int = 1000) -> None:
    """Train for `steps`, then take an exam of `positions` and play matches of `games`."""
    torch.set_num_threads(1)
    player = train_up_the_ladder(steps, games)
    rated = ladder_rating(player, games=games)
    print(f"Elo {rated.rating}, nearest to tier {rated.nearest_tier}")
    print("Exam mistakes:", exam(player, positions).mistakes)
    compare_speeds(min(steps, STAGE))


if __name__ == "__main__":
    # A flag that is left out is suppressed, so that the default of `main` holds.
    parser = argparse.ArgumentParser(description=main.__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--positions", type=int)
    parser.add_argument("--games", type=int)
    main(**vars(parser.parse_args()))
