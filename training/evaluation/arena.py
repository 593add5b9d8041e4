"""Batched matches and round robins. Only the comparison with perfect play needs the solver."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gobblers.agents.baselines import PerfectPlayer
from gobblers.agents.specs import as_player
from gobblers.display import Table, Tabular
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, pick, play_moves
from gobblers.env.checks import States
from gobblers.env.player import Named, Player, moves_of, name_of
from gobblers.env.record import Recorder, Round
from gobblers.errors import GobblersError
from gobblers.files import AnyPath
from gobblers.settings import validated
from gobblers.training.evaluation.statistics import Rating, ratings

MAX_GAMES = 1_000_000
OpeningPlies = Annotated[int, Field(ge=0, le=4)]  # no round can end this early


class Rounds(NamedTuple):
    """Finished rounds."""

    results: np.ndarray  # +1, 0 or -1, for the side that moved first
    moves: np.ndarray  # [N, 60], then -1


def play_rounds(first: Player, second: Player, states: States, rng: np.random.Generator) -> Rounds:
    """Play all the states to their end, in lock step. `first` has the side to move."""
    rounds = Rounds(
        np.zeros(len(states), np.int8), np.full((len(states), rules.PLY_LIMIT), -1, np.int8)
    )
    rows = np.arange(len(states))
    for ply in range(rules.PLY_LIMIT):
        if not len(rows):
            break
        actions = moves_of(second if ply % 2 else first, states, rng)
        states = play_moves(states, actions)
        rounds.moves[rows, ply] = actions
        results = outcomes(states)
        rounds.results[rows[results == rules.LOST]] = (-1) ** ply
        rounds.results[rows[results == rules.WON]] = -((-1) ** ply)
        states, rows = states[results == rules.UNDECIDED], rows[results == rules.UNDECIDED]
    return rounds


def openings(count: int, plies: int, rng: np.random.Generator) -> States:
    """Positions after some random plies, all different as far as there are enough."""
    states = np.full(8 * count if plies else 1, rules.start(), np.int64)
    for _ in range(plies):
        states = play_moves(states, pick(legal_masks(states), rng))
    return np.resize(rng.permutation(np.unique(states)), count)


@dataclasses.dataclass(frozen=True)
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

    _HEADINGS = ("Won-drawn-lost", "Score", "Distinct games")

    def _cells(self) -> tuple[str, str, int]:
        return f"{self.wins}-{self.draws}-{self.losses}", f"{self.score:.1%}", self.distinct_games

    def _tables(self) -> list[Table]:
        return [Table("", self._HEADINGS, [self._cells()])]


def check_games(games: int) -> int:
    """Refuse a length that no match can have."""
    if not 2 <= (games := validated("games", games, int)) <= MAX_GAMES or games % 2:
        raise GobblersError(f"a match takes an even number of games, from 2 to {MAX_GAMES:,}")
    return int(games)


def _record(recorder: Recorder, starts: States, rounds: Rounds, names: list[str]) -> None:
    """`names` are those of the side to move and of the other."""
    recorder.add(
        Round(state, moves[moves >= 0].tolist(), *names[:: -1 if rules.colour(state) else 1])
        for state, moves in zip(starts.tolist(), rounds.moves, strict=True)
    )


def _match(
    players: list[Player], games: int, seed: int, plies: int, record: Recorder | None
) -> Match:
    games, rng = check_games(games), np.random.default_rng(seed)
    states = openings(games // 2, validated("opening_plies", plies, OpeningPlies), rng)
    legs = [play_rounds(players[seat], players[1 - seat], states, rng) for seat in (0, 1)]
    if record:
        names = list(map(name_of, players))
        _record(record, states, legs[0], names)
        _record(record, states, legs[1], names[::-1])
    results = np.concatenate([legs[0].results, -legs[1].results])
    wins, draws, losses = (int((results == result).sum()) for result in (1, 0, -1))
    distinct = sum(len(set(zip(states, map(bytes, leg.moves), strict=True))) for leg in legs)
    return Match(wins, draws, losses, (wins + draws / 2) / games, distinct)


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
    recorder = None if record is None else Recorder(record)
    return _match([as_player(player), as_player(opponent)], games, seed, opening_plies, recorder)


@dataclasses.dataclass(frozen=True)
class Tournament(Tabular):
    """A round robin."""

    matches: dict[str, dict[str, Match]]
    """`matches[a][b]` is the result for `a`; each pair stands both ways round."""
    ratings: dict[str, Rating]
    """Elo by the Bradley-Terry model, with the first player at 0."""
    opening_plies: int = 0
    """The random plies with which each game began."""

    def _tables(self) -> list[Table]:
        rows, headings = [], ("Player", "Against", *Match._HEADINGS, "Perfect play's score")
        for a, b in itertools.combinations(reversed(self.ratings), 2):
            found = self.matches[a][b]
            best = [] if found.perfect_score is None else [f"{found.perfect_score:.1%}"]
            rows.append((a, b, *found._cells(), *best))
        title = "Arena, from the empty board"
        if self.opening_plies:
            title = (
                f"Arena, with the first {self.opening_plies} plies of each game at random\n"
                "(They often decide it, so even perfect play loses games against a fair opponent.)"
            )
        ranked = sorted(self.ratings.items(), key=lambda row: -row[1].elo)
        return [
            Table(title, headings[: len(rows[0])], rows),
            Table("Ratings", ("Player", "Elo (95% interval)"), ranked),
        ]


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
    recorder = None if record is None else Recorder(record)
    names, seeds = list(players), np.random.default_rng(seed)
    loaded: list[Player] = [Named(as_player(players[name]), str(name)) for name in names]
    perfect_scores = {}

    def play(a: int, b: int) -> Match:
        own_seed = int(seeds.integers(2**63))
        for replaced, other in ((a, b), (b, a)) if beside_perfect else ():
            ideal = _match([PerfectPlayer(), loaded[other]], games, own_seed, opening_plies, None)
            perfect_scores[names[replaced], names[other]] = ideal.score
        return _match([loaded[a], loaded[b]], games, own_seed, opening_plies, recorder)

    found = tournament(names, play, seed)
    for (a, b), score in perfect_scores.items():
        found.matches[a][b] = dataclasses.replace(found.matches[a][b], perfect_score=score)
    return dataclasses.replace(found, opening_plies=int(opening_plies))
