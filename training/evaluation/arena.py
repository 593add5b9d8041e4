"""Matches between two players, and round robins between several.

Only the comparison with perfect play needs the solver.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks, pick, play_moves
from gobblers.env.checks import Actions, States
from gobblers.env.logs import Recorder
from gobblers.env.player import Player, name_of, origin_of, set_origin
from gobblers.env.record import Round
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError
from gobblers.support.files import AnyPath
from gobblers.support.settings import validated
from gobblers.training.evaluation.rounds import Rounds, play_rounds
from gobblers.training.evaluation.statistics import Rating, ratings

GameCount = Annotated[int, Field(ge=2, le=1_000_000, multiple_of=2)]  # half of them in each seat
OpeningPlies = Annotated[int, Field(ge=0, le=4)]  # no round can end this early

MATCH_GAMES = 400
OPENING_PLIES = 2
_DRAWS_PER_OPENING = 8  # random openings repeat, so more are drawn than a match needs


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
    games: int = MATCH_GAMES,
    seed: int = 0,
    opening_plies: int = OPENING_PLIES,
    *,
    record: AnyPath | None = None,
) -> Match:
    """Play each random opening twice, with the seats swapped. 0 plies is the empty board.

    `record` is a file to add the rounds to, for `gobblers review`.
    """
    recorder = None if record is None else Recorder(record)
    rng = np.random.default_rng(seed)
    games = validated("games", games, GameCount)
    opening_plies = validated("opening_plies", opening_plies, OpeningPlies)
    player = load_player(player)
    opponent = load_player(opponent)

    openings = _random_openings(games // 2, opening_plies, rng)
    player_first = play_rounds(player, opponent, openings, rng)
    opponent_first = play_rounds(opponent, player, openings, rng)
    if recorder:
        recorder.add(
            itertools.chain(
                _for_the_record(player_first, first=player, second=opponent),
                _for_the_record(opponent_first, first=opponent, second=player),
            )
        )

    results = np.concatenate([player_first.results, -opponent_first.results])
    wins = int((results > 0).sum())
    draws = int((results == 0).sum())
    return Match(
        wins=wins,
        draws=draws,
        losses=int((results < 0).sum()),
        score=(wins + draws / 2) / games,
        distinct_games=_count_distinct(player_first) + _count_distinct(opponent_first),
    )


def _random_openings(count: int, plies: int, rng: np.random.Generator) -> States:
    """Positions after some random plies. They are distinct, unless too few such were drawn."""
    states = np.full(_DRAWS_PER_OPENING * count, rules.start())
    for _ in range(plies):
        states = play_moves(states, pick(legal_masks(states), rng))
    distinct = rng.permutation(np.unique(states))
    return np.resize(distinct, count)


def _count_distinct(rounds: Rounds) -> int:
    """How many of the rounds differ in their opening or their moves."""
    openings = rounds.states[:, 0].tolist()
    return len(set(zip(openings, map(bytes, rounds.moves), strict=True)))


def _for_the_record(rounds: Rounds, first: Player, second: Player) -> Iterator[Round]:
    """The rounds as a record holds them. `first` had the side to move in their openings."""
    ladder = origin_of(first).ladder or origin_of(second).ladder
    for row, opening in enumerate(rounds.states[:, 0].tolist()):
        dark, light = (first, second) if rules.colour(opening) == rules.DARK else (second, first)
        actions = rounds.actions_of(row)
        yield Round(opening, actions, dark=name_of(dark), light=name_of(light), ladder=ladder)


class Tournament(Tabular):
    """The results of a round robin: every match, and the ratings that follow from them."""

    matches: dict[str, dict[str, Match]]
    """`matches[a][b]` is the result for `a`; each pair stands both ways round."""
    ratings: dict[str, Rating]
    """Elo by the Bradley-Terry model, with the first player at 0."""
    opening_plies: int = 0
    """The random plies with which each game began."""

    def tables(self) -> list[Table]:
        """A table with a row for each match, and one of the ratings from the highest down."""
        ranked = sorted(self.ratings.items(), key=lambda row: -row[1].elo)
        return [self._match_table(), Table("Ratings", ("Player", "Elo (95% interval)"), ranked)]

    def _match_table(self) -> Table:
        rows = []
        for name, other in itertools.combinations(reversed(self.ratings), 2):
            result = self.matches[name][other]
            tally = f"{result.wins}-{result.draws}-{result.losses}"
            row = [name, other, tally, result.distinct_games, f"{result.score:.1%}"]
            if result.perfect_score is not None:
                row.append(f"{result.perfect_score:.1%}")
            rows.append(tuple(row))

        headings = ["Player", "Against", "Won-drawn-lost", "Distinct games", "Score"]
        if len(rows[0]) > len(headings):
            headings.append("Perfect play's score")
        if self.opening_plies:
            title = f"Arena, with the first {self.opening_plies} plies at random"
        else:
            title = "Arena, from the empty board"
        return Table(title, tuple(headings), rows)


class _Entrant:
    """A player under the name that it has in a round robin, which errors and records then use."""

    def __init__(self, name: str, player: Player) -> None:
        self._player = player
        set_origin(self, origin_of(player)._replace(spec=str(name)))

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        return self._player.choose(states, rng)


def round_robin(
    players: Mapping[str, Player | str],
    games: int = MATCH_GAMES,
    seed: int = 0,
    opening_plies: int = OPENING_PLIES,
    *,
    record: AnyPath | None = None,
    beside_perfect: bool = False,
) -> Tournament:
    """A match of `games` between every two of the named players. `record` is as in `match`.

    `beside_perfect` gives each match its `perfect_score`, for which it needs the solver.
    """
    if len(players) < 2:
        raise GobblersError("a round robin needs a dict of at least two players, by name")
    seeds = np.random.default_rng(seed)
    entrants = {name: _Entrant(name, load_player(player)) for name, player in players.items()}

    matches: dict[str, dict[str, Match]] = {name: {} for name in players}
    for earlier, later in itertools.combinations(players, 2):
        match_seed = int(seeds.integers(2**63))
        result = match(
            entrants[later], entrants[earlier], games, match_seed, opening_plies, record=record
        )
        matches[later][earlier] = result
        matches[earlier][later] = _for_the_opponent(result)
        if beside_perfect:
            for name, other in ((later, earlier), (earlier, later)):
                ideal = match("perfect", entrants[other], games, match_seed, opening_plies)
                own = matches[name][other]
                matches[name][other] = dataclasses.replace(own, perfect_score=ideal.score)
    return Tournament(matches, _ratings_of(matches), int(opening_plies))


def _for_the_opponent(result: Match) -> Match:
    """The same match, as its second player sees it."""
    return dataclasses.replace(
        result, wins=result.losses, losses=result.wins, score=1 - result.score
    )


def _ratings_of(matches: dict[str, dict[str, Match]]) -> dict[str, Rating]:
    """The ratings that follow from the matches of a round robin, with its first player at 0."""
    names = list(matches)
    points = np.zeros((len(names), len(names)))
    for earlier, later in itertools.combinations(range(len(names)), 2):
        result = matches[names[later]][names[earlier]]
        points[later, earlier], points[earlier, later] = result.points()
    first = Rating(elo=0.0, low=0.0, high=0.0)
    return dict(zip(names, [first, *ratings(points)], strict=True))
