"""Our environments beside pgx and gobblet-rl, on one core, observations and masks included.

All play random legal moves, and choosing those is not timed. Only real moves count as steps: the
time that ours spends on restarting games is counted, and the restarts are not.
"""

import subprocess
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from benchmarks.machine import keep_to_one_core, print_results, run_with_flags
from gobblers.env.batch import pick
from gobblers.support.display import print_table

BATCH = 1024
SINGLE_GOAL = 50_000
_SECONDS = 3
_WARM_UP = 20  # calls that compile, and are not timed


def vector_rate(name: str, **options: Any) -> float:
    """Steps a second of one of our native vector environments."""
    games, rng = gymnasium.make_vec(f"gobblers:{name}", BATCH, **options), np.random.default_rng(0)
    info, over = games.reset(seed=0)[1], np.zeros(BATCH, np.bool_)
    calls, steps, spent = 0, 0, 0.0
    while spent < _SECONDS:
        actions, moving = pick(info["action_mask"] > 0, rng), BATCH - int(over.sum())
        started = time.perf_counter()
        _, _, over, _, info = games.step(actions)
        calls += 1
        if calls > _WARM_UP:
            steps, spent = steps + moving, spent + time.perf_counter() - started
    return steps / spent


def single_rate() -> float:
    """Steps a second of `gymnasium.make("GobblersSelfPlay-v0")`, with its default wrappers."""
    game, rng = gymnasium.make("gobblers:GobblersSelfPlay-v0"), np.random.default_rng(0)
    info, steps, spent = game.reset(seed=0)[1], -_WARM_UP, 0.0
    while spent < _SECONDS:
        action = int(rng.choice(np.flatnonzero(info["action_mask"])))
        started = time.perf_counter()
        _, _, over, _, info = game.step(action)
        if over:
            info = game.reset()[1]
        steps += 1
        spent += (time.perf_counter() - started) * (steps > 0)
    return steps / spent


def pgx_rate(name: str) -> float:
    """Steps a second of a pgx game, compiled and vectorised, with its own automatic reset."""
    import jax  # noqa: PLC0415 - only once the core is pinned
    import pgx  # noqa: PLC0415
    from pgx.experimental import auto_reset  # noqa: PLC0415

    game, rng = pgx.make(name), np.random.default_rng(0)
    step = jax.jit(jax.vmap(auto_reset(game.step, game.init)))
    keys = jax.random.split(jax.random.key(0), BATCH)
    state, calls, spent = jax.jit(jax.vmap(game.init))(keys), -_WARM_UP, 0.0
    while spent < _SECONDS:
        masks = np.asarray(state.legal_action_mask)
        actions = jax.device_put((rng.random(masks.shape) + masks).argmax(1).astype(np.int32))
        started = time.perf_counter()
        state = jax.block_until_ready(step(state, actions, keys))
        calls += 1
        spent += (time.perf_counter() - started) * (calls > 0)
    return calls * BATCH / spent


def main(gobblet_python: Path | None = None) -> None:
    """Measure them all. `gobblet_python` is a Python that has gobblet-rl installed."""
    keep_to_one_core()
    rates = {
        "GobblersSelfPlay-v0, vector": vector_rate("GobblersSelfPlay-v0"),
        "Gobblers-v0, vector, against random": vector_rate("Gobblers-v0"),
        "Gobblers-v0, vector, against tier:1": vector_rate("Gobblers-v0", opponent="tier:1"),
        "Gobblers-v0, vector, against lookahead:2": vector_rate(
            "Gobblers-v0", opponent="lookahead:2"
        ),
        "pgx tic_tac_toe": pgx_rate("tic_tac_toe"),
        "pgx connect_four": pgx_rate("connect_four"),
        "GobblersSelfPlay-v0, single": single_rate(),
    }
    if gobblet_python:
        command = [gobblet_python, "-I", Path(__file__).with_name("gobblet_rl_steps.py")]
        rates["gobblet-rl"] = float(subprocess.check_output(list(map(str, command))).split()[-1])
    print_table("Steps a second", ("", ""), [(n, f"{rate:,.0f}") for n, rate in rates.items()])
    ratios = {
        "ratio": rates["GobblersSelfPlay-v0, vector"] / rates["pgx connect_four"],
        "single_over_goal": rates["GobblersSelfPlay-v0, single"] / SINGLE_GOAL,
    }
    print_results({**ratios, "steps_per_second": rates})


if __name__ == "__main__":
    run_with_flags(main)
