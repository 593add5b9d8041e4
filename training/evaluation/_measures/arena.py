"""Batched matches and round robins. They need no solver."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gobblers._base import GobblersError
from gobblers.agents._players import as_player
from gobblers.env._game import (
    LOST,
    PLY_LIMIT,
    UNDECIDED,
    WON,
    Player,
    States,
    legal_masks,
    outcomes,
    pick,
    play_moves,
    start,
)
from gobblers.training.evaluation._measures.statistics import Rating, ratings

MAX_GAMES = 1_000_000
MAX_OPENING_PLIES = 4  # no round can end this early


class Rounds(NamedTuple):
    """Finished rounds."""

    results: np.ndarray  # +1, 0 or -1, for the side that moved first
    moves: np.ndarray  # [N, 60], then -1


def play_rounds(first: Player, second: Player, states: States, rng: np.random.Generator) -> Rounds:
    """Play all the states to their end, in lock step. `first` has the side to move."""
    rounds = Rounds(np.zeros(len(states), np.int8), np.full((len(states), PLY_LIMIT), -1, np.int8))
    rows = np.arange(len(states))
    for ply in range(PLY_LIMIT):
        if not len(rows):
            break
        actions = (second if ply % 2 else first).choose(states, rng)
        states = play_moves(states, actions)
        rounds.moves[rows, ply] = actions
        results = outcomes(states)
        rounds.results[rows[results == LOST]] = (-1) ** ply
        rounds.results[rows[results == WON]] = -((-1) ** ply)
        states, rows = states[results == UNDECIDED], rows[results == UNDECIDED]
    return rounds


def openings(count: int, plies: int, rng: np.random.Generator) -> States:
    """Positions after some random plies, all different as far as there are enough."""
    states = np.full(8 * count if plies else 1, start(), np.int64)
    for _ in range(plies):
        states = play_moves(states, pick(legal_masks(states), rng))
    return np.resize(rng.permutation(np.unique(states)), count)


@dataclasses.dataclass(frozen=True)
class Match:
    """The result of a match, for its first player."""

    wins: int
    draws: int
    losses: int
    score: float
    """Its share of the points, a draw counting half."""
    distinct_games: int
    """How many games differ in their opening, their seats or their moves."""


def check_games(games: int) -> None:
    """Refuse a length that no match can have."""
    if not 2 <= games <= MAX_GAMES or games % 2:
        raise GobblersError(f"a match takes an even number of games, from 2 to {MAX_GAMES:,}")


def match(
    player: Player | str,
    opponent: Player | str,
    games: int = 400,
    seed: int = 0,
    opening_plies: int = 2,
) -> Match:
    """Play each random opening twice, with the seats swapped. 0 plies is the empty board."""
    check_games(games)
    if not 0 <= opening_plies <= MAX_OPENING_PLIES:
        raise GobblersError(f"an opening takes 0 to {MAX_OPENING_PLIES} plies")
    player, opponent, rng = as_player(player), as_player(opponent), np.random.default_rng(seed)
    states = openings(games // 2, opening_plies, rng)
    legs = play_rounds(player, opponent, states, rng), play_rounds(opponent, player, states, rng)
    results = np.concatenate([legs[0].results, -legs[1].results])
    wins, draws, losses = (int((results == result).sum()) for result in (1, 0, -1))
    distinct = sum(len(set(zip(states, map(bytes, leg.moves), strict=True))) for leg in legs)
    return Match(wins, draws, losses, (wins + draws / 2) / games, distinct)


@dataclasses.dataclass(frozen=True)
class Tournament:
    """A round robin."""

    matches: dict[str, dict[str, Match]]
    """`matches[a][b]` is the result for `a`; each pair stands both ways round."""
    ratings: dict[str, Rating]
    """Elo by the Bradley-Terry model, with the first player at 0."""


def tournament(names: list[str], play: Callable[[int, int], Match], seed: int) -> Tournament:
    """Gather and rate `play(a, b)` for every two players, a later in the list than b."""
    matches: dict[str, dict[str, Match]] = {name: {} for name in names}
    counts = {}
    for b, a in itertools.combinations(range(len(names)), 2):
        won = play(a, b)
        lost = dataclasses.replace(won, wins=won.losses, losses=won.wins, score=1 - won.score)
        matches[names[a]][names[b]], matches[names[b]][names[a]] = won, lost
        counts[a, b] = won.wins, won.draws, won.losses
    return Tournament(matches, dict(zip(names, ratings(counts, seed), strict=True)))


def round_robin(
    players: Mapping[str, Player | str], games: int = 400, seed: int = 0, opening_plies: int = 2
) -> Tournament:
    """A match of `games` between every two of the named players."""
    if len(players) < 2:
        raise GobblersError("a round robin needs at least two players")
    loaded, seeds = [as_player(player) for player in players.values()], np.random.default_rng(seed)

    def play(a: int, b: int) -> Match:
        return match(loaded[a], loaded[b], games, int(seeds.integers(2**63)), opening_plies)

    return tournament(list(players), play, seed)
