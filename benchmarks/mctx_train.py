"""The peer for training: Gumbel AlphaZero on mctx, with our net, features and orientation.

It follows the recipe of pgx's example: whole games, the search's improved policy and the game's
result as targets, and Adam. To that it adds our mask of safe moves, random openings, a replay of
some iterations, and a rate that falls. Each core plays a share of the games.
"""

import dataclasses
import functools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from loky import cpu_count

from benchmarks.jax_rules import Array, Games, from_states, step
from benchmarks.machine import run_with_flags
from benchmarks.mctx_search import (
    MASKED,
    Tuning,
    Weights,
    action_of,
    apply_net,
    gumbel_search,
    jax_weights,
    safe_moves,
)
from gobblers.agents import Checkpoint, NetShape
from gobblers.env import play_moves, rules
from gobblers.env.batch import outcomes, pick, two_ply_values
from gobblers.training.runs.folder import RunFolder

_SNAPSHOT_GROWTH = 1.2  # as in our own runs
_FINAL_RATE = 0.01  # as a share of the peak
_SEARCH = Tuning(candidates=4, depth=4, value_scale=0.3, rescale_values=False)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The peer's settings, tuned by its mistakes after 20 seconds."""

    games: int = 256
    """The games that each core has under way."""
    plies: int = 16
    """The plies that each game advances in an iteration."""
    simulations: int = 4
    """The search budget for each move."""
    opening_plies: int = 16
    """A game begins after up to so many random safe moves."""
    search_share: float = 0.0
    """The weight of the search's value in the value target, beside the game's result."""
    replay: int = 100_000
    """The newest samples, from which batches are drawn."""
    batch: int = 512
    """The samples in a gradient step."""
    reuse: float = 2
    """How often a sample is drawn, on average."""
    learning_rate: float = 0.007
    """Adam's first rate, which falls in a line."""
    weight_decay: float = 0.1
    """Adam's decoupled weight decay."""
    search: Tuning = _SEARCH
    """mctx's own settings."""


class Samples(NamedTuple):
    """Positions and their targets. Policies are over the moves of `safe_moves`."""

    games: Games
    policies: Array
    values: Array


def _openings(count: int, most_plies: int, rng: np.random.Generator) -> Games:
    """Positions after 0 to `most_plies` random moves that neither win nor allow a win."""
    states = np.full(count, rules.start(), np.int64)
    lengths = rng.integers(most_plies + 1, size=count)
    for ply in range(most_plies):
        actions = pick(two_ply_values(states) == rules.OPEN, rng)
        moves_on = (lengths > ply) & (actions >= 0)
        states[moves_on] = play_moves(states[moves_on], actions[moves_on])
    assert (outcomes(states) == rules.UNDECIDED).all()
    return from_states(states)


def _where(condition: Array, chosen: Games, other: Games) -> Games:
    boards = jnp.where(condition[:, None, None], chosen.boards, other.boards)
    return Games(boards, jnp.where(condition, chosen.plies, other.plies))


@functools.partial(jax.jit, static_argnums=0)
def _self_play(
    recipe: Recipe, weights: Weights, games: Games, openings: Games, key: Array
) -> tuple[Games, Samples]:
    """Advance the games by `recipe.plies`. One that ends starts again from that ply's opening.

    A game that is unfinished at the end takes the last search's value as its result.
    """
    cast = jax.tree.map(lambda array: array.astype(recipe.search.precision), weights)
    net = functools.partial(apply_net, cast, is_canonical=True)

    def play_ply(games: Games, given: tuple[Games, Array]) -> tuple[Games, Any]:
        opening, key = given
        found = gumbel_search(net, games, recipe.simulations, recipe.search, key)
        after, rewards, over = step(games, action_of(games, found.action))
        searched = found.search_tree.summary().value
        return _where(over, opening, after), (games, found.action_weights, searched, rewards, over)

    keys = jax.random.split(key, recipe.plies)
    games, played = jax.lax.scan(play_ply, games, (openings, keys))
    positions, policies, searched, rewards, over = played

    def back_up(later: Array, ply: tuple[Array, Array]) -> tuple[Array, Array]:
        reward, is_over = ply
        result = jnp.where(is_over, reward, -recipe.search.discount * later)
        return result, result

    _, results = jax.lax.scan(back_up, -searched[-1], (rewards, over), reverse=True)
    values = recipe.search_share * searched + (1 - recipe.search_share) * results
    return games, jax.tree.map(jnp.concatenate, Samples(positions, policies, values))


def _loss(weights: Weights, batch: Samples) -> Array:
    logits, values = apply_net(weights, batch.games, is_canonical=True)
    actions, safe, _ = safe_moves(batch.games)
    logits = jnp.where(safe, jnp.take_along_axis(logits, actions, 1), MASKED)
    cross_entropy = optax.softmax_cross_entropy(logits, batch.policies * safe)
    return cross_entropy.mean() + jnp.square(values - batch.values).mean()


@functools.partial(jax.jit, static_argnums=0)
def _learn(
    recipe: Recipe, weights: Weights, moments: Any, batches: Samples, rate: Array
) -> tuple[Weights, Any]:
    """Take a gradient step on each of some batches."""
    optimiser = optax.adamw(rate, weight_decay=recipe.weight_decay)

    def take_step(state: tuple[Weights, Any], batch: Samples) -> tuple[Any, None]:
        weights, moments = state
        updates, moments = optimiser.update(jax.grad(_loss)(weights, batch), moments, weights)
        return (optax.apply_updates(weights, updates), moments), None

    state: tuple[Weights, Any] = jax.lax.scan(take_step, (weights, moments), batches)[0]
    return state


class Trainer:
    """The peer's net, games and replay."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._recipe = recipe
        self._rng = np.random.default_rng(seed)
        self._weights = jax_weights(Checkpoint.untrained(NetShape(), seed), "float32")
        self._moments = optax.adamw(0).init(self._weights)
        self._games = [self._new_games(recipe.games) for _ in range(cpu_count())]
        self._replay: Samples | None = None
        self.positions = 0

    def _new_games(self, count: int) -> Games:
        return _openings(count, self._recipe.opening_plies, self._rng)

    def _play(self) -> list[Samples]:
        recipe = self._recipe
        with ThreadPoolExecutor(len(self._games)) as pool:
            shares = []
            for games in self._games:
                flat = self._new_games(recipe.plies * recipe.games)
                openings = jax.tree.map(lambda a: a.reshape(recipe.plies, -1, *a.shape[1:]), flat)
                key = jax.random.key(self._rng.integers(2**31))
                play = functools.partial(_self_play, recipe, self._weights, games, openings, key)
                shares.append(pool.submit(lambda play: jax.device_get(play()), play))
        self._games = [share.result()[0] for share in shares]
        return [share.result()[1] for share in shares]

    def iterate(self, progress: float) -> None:
        """Play, and then learn at the rate for this `progress` from 0 to 1."""
        recipe = self._recipe
        parts = self._play()
        made = sum(len(part.values) for part in parts)
        self.positions += made
        if self._replay is not None:
            parts.append(self._replay)
        replay = jax.tree.map(lambda *columns: np.concatenate(columns)[: recipe.replay], *parts)
        self._replay = replay

        steps = max(1, round(recipe.reuse * made / recipe.batch))
        rows = self._rng.integers(len(replay.values), size=(steps, recipe.batch))
        batches = jax.tree.map(lambda column: column[rows], replay)
        rate = recipe.learning_rate * max(1 - progress, _FINAL_RATE)
        learned = _learn(recipe, self._weights, self._moments, batches, rate)
        self._weights, self._moments = jax.block_until_ready(learned)

    def checkpoint(self, history: dict[str, Any]) -> Checkpoint:
        """The net as one of ours, so that our search examines it."""
        weights = {name: np.array(array).T for name, array in self._weights.items()}
        return Checkpoint(NetShape(), weights, training=history, canonical=True)


def main(out: Path, seed: int = 0, minutes: float = 5, recipe: Recipe = Recipe()) -> None:
    """Train the peer, and leave its snapshots as a run of ours would. Compiling is not timed.

    Args:
        out: The folder for the snapshots.
        seed: The seed of the first weights and of every draw.
        minutes: The length of the run.
        recipe: The peer's settings.
    """
    warm_up = Trainer(recipe, seed)
    for _ in range(2):
        warm_up.iterate(0)
    trainer = Trainer(recipe, seed)
    folder = RunFolder(out)
    folder.snapshot(0).parent.mkdir(parents=True, exist_ok=True)

    length = 60 * minutes
    seconds = 0.0
    iteration = last_snapshot = 0
    while seconds < length:
        started = time.perf_counter()
        trainer.iterate(seconds / length)
        seconds += time.perf_counter() - started
        iteration += 1
        if iteration >= _SNAPSHOT_GROWTH * last_snapshot or seconds >= length:
            last_snapshot = iteration
            history = {"seconds": seconds, "simulations": trainer.positions * recipe.simulations}
            trainer.checkpoint(history).save(folder.snapshot(iteration))


if __name__ == "__main__":
    run_with_flags(main)
