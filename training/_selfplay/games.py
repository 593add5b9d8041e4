"""Self-play: games in lock step, turned into training targets. Needs no torch."""

import dataclasses
import time
from typing import NamedTuple

import numpy as np

from gobblers.agents._search import DISCOUNT, Evaluator, SearchResult, gumbel_noise, search
from gobblers.env._game import (
    DRAWN,
    LOST,
    OPEN,
    UNDECIDED,
    WON,
    Actions,
    States,
    legal_masks,
    outcomes,
    pick,
    play_moves,
    plies_played,
    start,
    two_ply_values,
)
from gobblers.training._selfplay.settings import SelfPlaySettings

_REWARDS = np.zeros(4, np.float32)  # for the side that moved, by the outcome that it left
_REWARDS[[WON, LOST]] = -1, 1


class Samples(NamedTuple):
    """Positions and what the net should say about them."""

    states: States
    policies: np.ndarray  # float16 [N, 108], -1 where the action is illegal
    values: np.ndarray  # float32 [N]


@dataclasses.dataclass
class Rollout:
    """One iteration of self-play."""

    samples: Samples
    games: States  # where the games stand now
    endings: States  # the final states of those that ended
    positions: int
    simulations: int
    seconds: float
    net_seconds: float


def new_games(count: int) -> States:
    """Games at the start. The net sees the mover's side, so one colour serves."""
    return np.full(count, start(), np.int64)


def in_iteration(settings: SelfPlaySettings, iteration: int) -> SelfPlaySettings:
    """The settings as they apply in an iteration, counted from 0."""
    early = 1 - iteration / settings.blunder_iterations if settings.blunder_iterations else 0
    return dataclasses.replace(settings, blunders=max(settings.blunders, early))


def value_targets(
    values: np.ndarray, trusted: np.ndarray, results: np.ndarray, td_lambda: float
) -> np.ndarray:
    """TD(lambda) returns over the search's `values[plies, games]`, each for its side to move.

    `results` is the outcome that each move left. A ply leans on what followed it only where it is
    `trusted`: its move was the search's, and its value is no proof already.
    """
    targets = values.copy()
    for ply in reversed(range(len(values))):
        following = -DISCOUNT * targets[ply + 1] if ply + 1 < len(values) else values[ply]
        following = np.where(results[ply] == UNDECIDED, following, _REWARDS[results[ply]])
        targets[ply] += trusted[ply] * td_lambda * (following - values[ply])
    return targets


def _explore(
    states: States, found: SearchResult, settings: SelfPlaySettings, rng: np.random.Generator
) -> Actions:
    actions, draws = found.actions.copy(), rng.random(len(states))
    wandering = np.flatnonzero(draws < settings.random_moves)
    safe = pick(two_ply_values(states[wandering]) == OPEN, rng)
    actions[wandering] = np.where(safe >= 0, safe, actions[wandering])
    blundering = draws >= 1 - settings.blunders
    actions[blundering] = pick(legal_masks(states[blundering]), rng)
    return actions


def _restart(
    count: int, states: States, surprises: np.ndarray, share: float, rng: np.random.Generator
) -> States:
    weights = surprises.astype(np.float64) ** 2 + 1e-9
    revisited = rng.choice(states, count, p=weights / weights.sum())
    return np.where(rng.random(count) < share, revisited, new_games(count))


def self_play(
    evaluator: Evaluator, games: States, settings: SelfPlaySettings, rng: np.random.Generator
) -> Rollout:
    """Advance every game by `settings.plies`, starting a new one wherever one ends."""
    started = time.perf_counter()
    shape = (settings.plies, len(games))
    values, trusted = np.empty(shape, np.float32), np.empty(shape, np.bool_)
    results, kept = np.empty(shape, np.int8), np.empty(shape, np.bool_)
    states, policies, endings, simulations, net_seconds = [], [], [], 0, 0.0
    for ply in range(settings.plies):
        noise = gumbel_noise(rng, len(games))
        found = search(evaluator, games, settings.simulations, biases=noise, batch=settings.batch)
        simulations += int(found.simulations.sum())
        net_seconds += found.net_seconds
        kept[ply] = rng.random(len(games)) < settings.keep + found.surprises
        states.append(games[kept[ply]])
        policies.append(np.where(legal_masks(states[-1]), found.policies[kept[ply]], -1))

        actions = _explore(games, found, settings, rng)
        after = play_moves(games, actions)
        values[ply], results[ply] = found.values, outcomes(after)
        trusted[ply] = (actions == found.actions) & ~found.proven
        over = results[ply] != UNDECIDED
        endings.append(after[over])
        after[over] = _restart(int(over.sum()), games, found.surprises, settings.restarts, rng)
        games = after
    samples = Samples(
        np.concatenate(states),
        np.concatenate(policies).astype(np.float16),
        value_targets(values, trusted, results, settings.later_values)[kept],
    )
    seconds = time.perf_counter() - started
    return Rollout(
        samples, games, np.concatenate(endings), values.size, simulations, seconds, net_seconds
    )


def game_statistics(endings: States) -> dict[str, float]:
    """The length of the games that ended, and their results by seat."""
    if not len(endings):
        return {}
    lengths, results = plies_played(endings), outcomes(endings)
    decided, starter_to_move = results != DRAWN, lengths % 2 == 0
    starter_won = (results == WON) == starter_to_move
    return {
        "games/length": float(lengths.mean()),
        "games/starter_wins": float((decided & starter_won).mean()),
        "games/second_wins": float((decided & ~starter_won).mean()),
        "games/draws": float(1 - decided.mean()),
    }
