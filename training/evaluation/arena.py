"""Batched matches and round robins. Only the comparison with perfect play needs the solver."""

import dataclasses
import itertools
import types
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, pick, play_moves
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of, name_of
from gobblers.env.record import Recorder, Round
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError
from gobblers.support.files import AnyPath
from gobblers.support.settings import validated
from gobblers.training.evaluation.statistics import Rating, ratings

GameCount = Annotated[int, Field(ge=2, le=1_000_000, multiple_of=2)]  # half of them in each seat
OpeningPlies = Annotated[int, Field(ge=0, le=4)]  # no round can end this early
# The Elo of players that never change, from their round robin of 40,000 games a match, 0 plies in.
SCALE = {"random": 0.0, "casual": 412.0, "lookahead:2": 821.0, "lookahead:4": 1190.0}
_HEADINGS = "Player", "Against", "Won-drawn-lost", "Distinct games", "Score", "Perfect play's score"


class Rounds(NamedTuple):
    results: np.ndarray  # +1, 0 or -1, for the side that moved first
    moves: np.ndarray  # [N, 60], then -1
    states: States  # [N, 60], before each move, and then the empty board


def play_rounds(first: Player, second: Player, states: States, rng: np.random.Generator) -> Rounds:
    """Play all the states to their end, in lock step. `first` has the side to move."""
    rows, size = np.arange(len(states)), (len(states), rules.PLY_LIMIT)
    before = np.zeros(size, np.int64, order="F")  # so that plies never played take no memory
    rounds, ply = Rounds(np.zeros(len(rows), np.int8), np.full(size, -1, np.int8), before), 0
    while len(rows):
        actions = moves_of(second if ply % 2 else first, states, rng)
        rounds.states[rows, ply], rounds.moves[rows, ply] = states, actions
        results = outcomes(states := play_moves(states, actions))
        rounds.results[rows[results == rules.LOST]] = (-1) ** ply
        rounds.results[rows[results == rules.WON]] = -((-1) ** ply)
        states, rows = states[results == rules.UNDECIDED], rows[results == rules.UNDECIDED]
        ply += 1
    return rounds


def seated(player: Player, other: Player, starts: bool, games: int, seed: Any) -> Rounds:
    """Rounds from the empty board in one seat, as in a streak. The results are for `player`."""
    first, second = (player, other) if starts else (other, player)
    rounds = play_rounds(first, second, np.full(games, rules.start()), np.random.default_rng(seed))
    return rounds if starts else rounds._replace(results=-rounds.results)


class Match(Tabular):
    """The result of a match, for its first player."""

    wins: int
    draws: int
    losses: int
    score: float
    """Its share of the points, a draw counting half."""
    distinct_games: int
    """How many games differ in their opening, their seats or their moves."""
    perfect_score: float | None = None
    """What perfect play scored in its place, from the same openings, if that was asked for."""

    def points(self) -> tuple[float, float]:
        """Each side's points for a rating, in which copies of one game count once."""
        return self.score * self.distinct_games, (1 - self.score) * self.distinct_games


def match(
    player: Player | str,
    opponent: Player | str,
    games: int = 400,
    seed: int = 0,
    opening_plies: int = 2,
    *,
    record: AnyPath | None = None,
) -> Match:
    """Play each random opening twice, with the seats swapped. 0 plies is the empty board.

    `record` is a file to add the rounds to, for `gobblers review`.
    """
    recorder, rng = None if record is None else Recorder(record), np.random.default_rng(seed)
    games = validated("games", games, GameCount)
    plies = validated("opening_plies", opening_plies, OpeningPlies)
    a, b, states = load_player(player), load_player(opponent), np.full(4 * games, rules.start())
    for _ in range(plies):
        states = play_moves(states, pick(legal_masks(states), rng))
    states = np.resize(rng.permutation(np.unique(states)), games // 2)  # distinct, if enough are
    legs = play_rounds(a, b, states, rng), play_rounds(b, a, states, rng)
    if recorder:
        names = [name_of(a), name_of(b)][:: -1 if plies % 2 else 1]  # dark's first
        recorder.add(
            Round(state, moves[moves >= 0].tolist(), *seats)
            for leg, seats in zip(legs, (names, names[::-1]), strict=True)
            for state, moves in zip(states.tolist(), leg.moves, strict=True)
        )
    results = np.concatenate([legs[0].results, -legs[1].results])
    wins, draws, losses = (int((results == result).sum()) for result in (1, 0, -1))
    distinct = sum(len(set(zip(states, map(bytes, leg.moves), strict=True))) for leg in legs)
    return Match(wins, draws, losses, (wins + draws / 2) / games, distinct)


class Tournament(Tabular):
    """A round robin."""

    matches: dict[str, dict[str, Match]]
    """`matches[a][b]` is the result for `a`; each pair stands both ways round."""
    ratings: dict[str, Rating]
    """Elo by the Bradley-Terry model, with the first player at 0."""
    opening_plies: int = 0
    """The random plies with which each game began."""

    def tables(self) -> list[Table]:
        rows, plies = [], self.opening_plies
        for a, b in itertools.combinations(reversed(self.ratings), 2):
            m = self.matches[a][b]
            scores = (f"{each:.1%}" for each in (m.score, m.perfect_score) if each is not None)
            rows.append((a, b, f"{m.wins}-{m.draws}-{m.losses}", m.distinct_games, *scores))
        start = f"with the first {plies} plies at random" if plies else "from the empty board"
        ranked = sorted(self.ratings.items(), key=lambda row: -row[1].elo)
        return [
            Table(f"Arena, {start}", _HEADINGS[: len(rows[0])], rows),
            Table("Ratings", ("Player", "Elo (95% interval)"), ranked),
        ]


def round_robin(
    players: Mapping[str, Player | str],
    games: int = 400,
    seed: int = 0,
    opening_plies: int = 2,
    *,
    record: AnyPath | None = None,
    beside_perfect: bool = False,
) -> Tournament:
    """A match of `games` between every two of the named players. `record` is as in `match`.

    `beside_perfect` gives each match its `perfect_score`, for which it needs the solver.
    """
    if len(players) < 2:
        raise GobblersError("a round robin needs a dict of at least two players, by name")
    names, seeds = list(players), np.random.default_rng(seed)
    choices = {name: load_player(player).choose for name, player in players.items()}
    loaded = [types.SimpleNamespace(choose=choices[n], _gobblers_spec=str(n)) for n in names]
    matches: dict[str, dict[str, Match]] = {name: {} for name in names}
    points = np.zeros((len(names), len(names)))
    for b, a in itertools.combinations(range(len(names)), 2):
        terms = games, int(seeds.integers(2**63)), opening_plies
        won = match(loaded[a], loaded[b], *terms, record=record)
        lost = dataclasses.replace(won, wins=won.losses, losses=won.wins, score=1 - won.score)
        points[a, b], points[b, a] = won.points()
        for one, other, found in ((a, b, won), (b, a, lost)):
            ideal = match("perfect", loaded[other], *terms).score if beside_perfect else None
            matches[names[one]][names[other]] = dataclasses.replace(found, perfect_score=ideal)
    elos = dict(zip(names, [Rating(0.0, 0.0, 0.0), *ratings(points)], strict=True))
    return Tournament(matches, elos, int(opening_plies))


def rate(player: Player, games: int, seed: int) -> Rating:
    """A player's rating on the fixed `SCALE`, from a match against each of its players."""
    points = np.zeros((len(SCALE) + 1, len(SCALE) + 1))
    for n, name in enumerate(SCALE):
        points[-1, n], points[n, -1] = match(player, name, games, 4 * seed + n, 0).points()
    return ratings(points, list(SCALE.values()))[0]
