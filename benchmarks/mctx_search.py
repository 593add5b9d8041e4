"""mctx's Gumbel policy on our game, with our net."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx

from benchmarks.jax_rules import Array, Games, bits, canonical, exposed, legal, step, two_ply_values
from gobblers.agents import Checkpoint, SearchSettings
from gobblers.agents.features import FeatureTables, feature_tables
from gobblers.env.rules import ACTIONS, CELLS
from gobblers.env.symmetry import ACTION_IMAGE

Weights = dict[str, Array]
JaxNet = Callable[[Games], tuple[Array, Array]]
MASKED = -1e9  # the logit of a move that is not offered


def _features(boards: Array) -> Array:
    tables = FeatureTables(*(jnp.asarray(table, jnp.float32) for table in feature_tables()))
    count = len(boards)
    pieces = bits(boards.reshape(-1, 6)).reshape(count, -1)
    codes, placed = jnp.split(pieces @ jnp.hstack([tables.codes, tables.placed]), [9], axis=1)
    cells = tables.stack_features[jnp.int32(codes)].reshape(count, -1)
    lines = tables.line_features[jnp.int32(cells @ tables.tallies)].reshape(count, -1)
    trays = (tables.tray_limits - placed).clip(0, 1)
    return jnp.concatenate([cells, lines, trays], 1)


def apply_net(weights: Weights, games: Games, *, is_canonical: bool) -> tuple[Array, Array]:
    """Our net's logits and values, computed in the type of the `weights`."""

    def apply(layer: str, inputs: Array) -> Array:
        return inputs @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    if is_canonical:
        games, symmetries = canonical(games)
    trunk = apply("stem", _features(games.boards).astype(weights["stem.weight"].dtype))
    hidden_layers = len(weights) // 2 - 2
    for first in range(0, hidden_layers, 2):
        branch = apply(f"hidden.{first}", jax.nn.relu(trunk))
        trunk += apply(f"hidden.{first + 1}", jax.nn.relu(branch))
    outputs = apply("head", jax.nn.relu(trunk)).astype(jnp.float32)
    logits = outputs[:, :ACTIONS]
    values = outputs[:, ACTIONS]
    if is_canonical:
        logits = jnp.take_along_axis(logits, jnp.int32(ACTION_IMAGE)[symmetries], 1)
    return logits, values * jax.lax.rsqrt(1 + values * values)


def jax_weights(checkpoint: Checkpoint, precision: str) -> Weights:
    """A checkpoint's weights, with each matrix as `[inputs, outputs]`."""
    return {name: jnp.asarray(array.T, precision) for name, array in checkpoint.weights.items()}


def make_net(checkpoint: Checkpoint, precision: str) -> JaxNet:
    """From positions to logits and values."""
    weights = jax_weights(checkpoint, precision)
    return functools.partial(apply_net, weights, is_canonical=checkpoint.canonical)


def _moves(games: Games) -> tuple[Array, Array]:
    """The actions that take each of the mover's 6 pieces to each cell, and which are legal.

    mctx's cost grows with the number of actions, so it gets these instead of our 108.
    """
    on_top = exposed(games.boards)[:, 0]
    first = on_top & -on_top
    second = on_top ^ first
    trays = jnp.where(second > 0, jnp.bitwise_count(second - 1), CELLS + jnp.arange(3))
    sources = jnp.concatenate([jnp.bitwise_count(jnp.maximum(first, 1) - 1), trays], 1)
    actions = (CELLS * sources[:, :, None] + jnp.arange(CELLS)).reshape(len(sources), -1)
    present = jnp.concatenate([first > 0, jnp.ones_like(first, bool)], 1).repeat(CELLS, 1)
    return actions, present & jnp.take_along_axis(legal(games), actions, 1)


def safe_moves(games: Games) -> tuple[Array, Array, Array]:
    """`_moves`, masked as our search masks them, and the position's value if that decides it."""
    actions, allowed = _moves(games)
    values = two_ply_values(games, actions)
    ranks = jnp.where(allowed, jnp.where(values < 0, -3 - values, values), -3)
    best = ranks.max(1)
    return actions, ranks == best[:, None], jnp.sign(best)


@dataclasses.dataclass(frozen=True)
class Tuning:
    """mctx's settings."""

    batch: int = 128
    precision: str = "float32"
    candidates: int = 16
    value_scale: float = 0.1
    rescale_values: bool = True
    depth: int = 8  # a simulation costs the whole batch as much as its deepest path
    discount: float = SearchSettings().discount


def action_of(games: Games, moves: Array) -> Array:
    """Our action for one of each position's `_moves`."""
    return jnp.take_along_axis(_moves(games)[0], moves[:, None], 1)[:, 0]


def safe_logits(net: JaxNet, games: Games) -> tuple[Array, Array, Array]:
    """The logits of `_moves`, the value by the rules or else by the net, and the safe moves."""
    logits, values = net(games)
    actions, safe, decided = safe_moves(games)
    logits = jnp.where(safe, jnp.take_along_axis(logits, actions, 1), MASKED)
    return logits, jnp.where(decided, decided, values), safe


def gumbel_search(
    net: JaxNet, games: Games, simulations: int, tuning: Tuning, key: Array = None
) -> Any:
    """mctx's `PolicyOutput` for some positions. With a random `key` it samples its moves."""

    def expand(_: None, key: Array, moves: Array, games: Games) -> tuple[object, Games]:
        after, rewards, over = step(games, action_of(games, moves))
        logits, values, _ = safe_logits(net, after)
        output = mctx.RecurrentFnOutput(
            reward=rewards,
            discount=jnp.where(over, 0.0, -tuning.discount),
            prior_logits=logits,
            value=jnp.where(over, 0.0, values),
        )
        return output, after

    logits, values, safe = safe_logits(net, games)
    return mctx.gumbel_muzero_policy(
        None,
        jax.random.key(0) if key is None else key,
        mctx.RootFnOutput(prior_logits=logits, value=values, embedding=games),
        expand,
        simulations,
        invalid_actions=~safe,
        max_depth=tuning.depth,
        max_num_considered_actions=tuning.candidates,
        gumbel_scale=0.0 if key is None else 1.0,
        qtransform=functools.partial(
            mctx.qtransform_completed_by_mix_value,
            value_scale=tuning.value_scale,
            rescale_values=tuning.rescale_values,
        ),
    )


def make_search(
    checkpoint: Checkpoint, simulations: int, tuning: Tuning
) -> Callable[[Games], Array]:
    """A compiled function from positions to our actions, without noise."""
    net = make_net(checkpoint, tuning.precision)
    tuning = dataclasses.replace(tuning, discount=checkpoint.search.discount)

    def search(games: Games) -> Array:
        return action_of(games, gumbel_search(net, games, simulations, tuning).action)

    compiled: Callable[[Games], Array] = jax.jit(search)
    return compiled
