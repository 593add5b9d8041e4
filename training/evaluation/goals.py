"""What a good ladder is, as figures with bounds."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gobblers.agents.ladder import Ladder
from gobblers.agents.players import NetPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, play_moves
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import DARK
from gobblers.env.streak import starter
from gobblers.training.evaluation.arena import Match, Rounds, match, play_rounds
from gobblers.training.evaluation.move_habits import habit
from gobblers.training.evaluation.statistics import Rate, Z, rate_of

SIMULATED_PLAYERS = ("random", "casual", "lookahead:2", "lookahead:4", "perfect")
SCRIPTS = 200
_SUBTLE = 7  # a slip is subtle if the win that it throws away is at least this many plies off
_ROUNDS, _REPLAY = range(2)  # streams of random numbers


class Slips(NamedTuple):
    """Of the rounds that a tier starts and loses to perfect play, where it first let go."""

    first_move: float
    subtle: float


class Gauge:
    """Measures players on one seed. Every round starts on the empty board."""

    def __init__(self, games: int, seed: int, humans: dict[str, Player] | None = None) -> None:
        """`humans` are further simulated players, by name."""
        self.games, self.seed = games, seed
        self.simulated = {name: load_player(name) for name in SIMULATED_PLAYERS} | (humans or {})
        for name in ("match", "habit", "rounds", "slips", "replayed"):
            setattr(self, name, functools.cache(getattr(self, name)))

    def match(self, player: Player, opponent: Player) -> Match:
        """A match with the seats swapped."""
        return match(player, opponent, self.games, self.seed, opening_plies=0)

    def habit(self, player: Player, name: str) -> Rate:
        """One habit, on twice as many positions as a match has games."""
        return habit(player, name, 2 * self.games, self.seed)

    def rounds(self, human: str, tier: Player, human_starts: bool) -> Rounds:
        """Rounds of a simulated player against a tier, with results for the simulated player."""
        rng = np.random.default_rng([self.seed, _ROUNDS, human_starts])
        states = np.full(self.games, rules.start(), np.int64)
        if human_starts:
            return play_rounds(self.simulated[human], tier, states, rng)
        results, moves = play_rounds(tier, self.simulated[human], states, rng)
        return Rounds(-results, moves)

    def chance(self, human: str, tier: Player, human_starts: bool) -> Rate:
        """How often a simulated player beats a tier from one seat."""
        return rate_of(self.rounds(human, tier, human_starts).results > 0)

    def slips(self, tier: Player) -> Slips:
        """How a tier loses the rounds that it starts against perfect play."""
        results, moves = self.rounds("perfect", tier, False)
        moves, solver = moves[results > 0], Solver()
        states = np.full(len(moves), rules.start(), np.int64)
        at_ply, distances = [], []
        for ply in range(rules.PLY_LIMIT):
            values, move_values = solver.look_up(states)
            played = move_values[np.arange(len(states)), moves[:, ply]]
            slipped = (played <= 0) & (ply % 2 == 0)
            at_ply += [ply] * slipped.sum()
            distances += values[slipped].tolist()
            moves = moves[~slipped]
            states = play_moves(states[~slipped], moves[:, ply])
        count = max(len(at_ply), 1)
        return Slips(at_ply.count(0) / count, sum(d >= _SUBTLE for d in distances) / count)

    def replayed(self, tier: Player, human_starts: bool) -> float:
        """The share of perfect play's wins against a tier whose moves win a second time."""
        results, moves = self.rounds("perfect", tier, human_starts)
        scripts, wins = moves[results > 0][:SCRIPTS].astype(np.int64), 0
        count, rng = len(scripts), np.random.default_rng([self.seed, _REPLAY])
        states = np.full(count, rules.start(), np.int64)
        for ply in range(rules.PLY_LIMIT):
            scripted = (ply % 2 == 0) == human_starts
            if scripted:
                actions = scripts[:, ply]
                usable = (actions >= 0) & legal_masks(states)[np.arange(len(states)), actions]
                states, scripts, actions = states[usable], scripts[usable], actions[usable]
            else:
                actions = moves_of(tier, states, rng)
            states = play_moves(states, actions)
            ended = outcomes(states)
            wins += int((ended == (rules.LOST if scripted else rules.WON)).sum())
            states, scripts = states[ended == rules.UNDECIDED], scripts[ended == rules.UNDECIDED]
        return wins / max(count, 1)


_FIRST_UNSCRIPTABLE = 3  # from this tier up, no memorised line may win
_JUST_UNDER_HALF = 0.4999
_PUNISHED_WITHOUT_A_TREE = 0.99  # a win in 3 plies is beyond the two-ply look
TOLERANCE = 0.06  # of a chance that was ordered
FEWEST_WINS_TAKEN = 0.6
STEP_SCORES = 0.62, 0.85  # of a tier against the one below


@dataclasses.dataclass(frozen=True)
class Goal:
    """A measured share, and the bounds that it should lie within."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    met: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "met", self.slack >= 0)

    @property
    def slack(self) -> float:
        """The distance to the nearer bound; negative outside."""
        above = math.inf if self.low is None else self.value - self.low
        return min(above, math.inf if self.high is None else self.high - self.value)

    @property
    def bounds(self) -> str:
        """The bounds in words."""
        if self.low is None or self.high is None:
            return f"at most {self.high:.1%}" if self.low is None else f"at least {self.low:.1%}"
        return f"{self.low:.0%} to {self.high:.0%}"


class TightGoal(Goal):
    """A goal on whose very bound a good ladder may sit."""


def streaks_to_show(ladder: Ladder) -> range:
    """The streaks from 0 until the top tier has been met in both seats."""
    return range(ladder.tiers[-1].first_streak + 2)


def chance_at(gauge: Gauge, ladder: Ladder, human: str, streak: int) -> Rate:
    """How often a simulated player wins the round at a streak, in the seat that it has there."""
    return gauge.chance(human, ladder.opponent(streak), starter(streak) == DARK)


def bottom_goals(gauge: Gauge, tier: Player) -> Iterator[Goal]:
    """Tier 1 is loose but not silly."""
    score = gauge.match(tier, gauge.simulated["random"]).score
    yield Goal("tier 1 scores against random", score, low=0.75)
    yield Goal("tier 1 takes the centre", gauge.habit(tier, "takes_centre").rate, high=0.25)
    yield Goal("tier 1 defends", gauge.habit(tier, "defends").rate, high=0.6)
    yield Goal("tier 1 takes wins", gauge.habit(tier, "takes_wins").rate, low=FEWEST_WINS_TAKEN)


def top_goals(gauge: Gauge, tier: NetPlayer) -> Iterator[Goal]:
    """The top tier misses no tactic. Yet it does not cap every streak, and its slips are subtle."""
    punishes = 1 if tier.simulations else _PUNISHED_WITHOUT_A_TREE
    for name, least in (("takes_wins", 1), ("defends", 1), ("punishes", punishes)):
        yield Goal(f"top tier {name.replace('_', ' ')}", gauge.habit(tier, name).rate, low=least)
    chance, slips = gauge.chance("perfect", tier, human_starts=False).rate, gauge.slips(tier)
    yield Goal("perfect wins when the top tier starts", chance, low=0.1, high=0.5)
    yield Goal("of those, lost on the first move", slips.first_move, high=0.5)
    yield Goal("of those, lost with the win 7 or more plies off", slips.subtle, low=0.9)


def _step_goals(gauge: Gauge, tiers: list[Player]) -> Iterator[Goal]:
    for number, (below, tier) in enumerate(itertools.pairwise(tiers), 2):
        score = gauge.match(tier, below).score
        yield Goal(f"tier {number} scores against tier {number - 1}", score, *STEP_SCORES)
        before, after = (gauge.habit(player, "defends").rate for player in (below, tier))
        yield TightGoal(f"tier {number} defends", after, low=before)


def _never_easier(gauge: Gauge, ladder: Ladder, human: str) -> Goal:
    """The largest rise in a player's chance over two streaks, against its sampling error."""
    chances = [chance_at(gauge, ladder, human, streak) for streak in streaks_to_show(ladder)]
    steps = []
    for before, after in zip(chances, chances[2:], strict=False):
        variance = sum(chance.rate * (1 - chance.rate) for chance in (before, after)) / gauge.games
        steps.append((after.rate - before.rate, Z * math.sqrt(variance)))
    rise, error = max(steps, key=lambda step: step[0] - step[1], default=(0.0, 0.0))
    return TightGoal(f"largest rise in {human}'s chance over two streaks", rise, high=error)


def chance_bounds(percent: float) -> tuple[float, float]:
    """The shares of won rounds that meet an ordered chance. No round is certain either way."""
    return max(percent / 100 - TOLERANCE, 0.01), min(percent / 100 + TOLERANCE, 0.99)


def _ordered_goals(gauge: Gauge, ladder: Ladder) -> Iterator[Goal]:
    for streak in streaks_to_show(ladder):
        wanted = ladder.tiers[ladder.tier_number(streak) - 1].chance
        assert wanted is not None
        chance = chance_at(gauge, ladder, ladder.human, streak).rate
        yield Goal(f"{ladder.human} wins at streak {streak}", chance, *chance_bounds(wanted))
    for number, tier in enumerate(ladder.tiers, 1):
        taken = gauge.habit(tier.player, "takes_wins").rate
        yield Goal(f"tier {number} takes wins", taken, low=FEWEST_WINS_TAKEN)


def goals(
    gauge: Gauge, ladder: Ladder, humans: Iterable[str] = SIMULATED_PLAYERS
) -> Iterator[Goal]:
    """Every goal of a ladder: the chances that it was made for, or else the default ladder's."""
    if ladder.tiers[0].chance is not None:
        yield from _ordered_goals(gauge, ladder)
        return
    tiers: list[Player] = [tier.player for tier in ladder.tiers]
    yield from bottom_goals(gauge, tiers[0])
    yield from _step_goals(gauge, tiers)
    yield from top_goals(gauge, ladder.tiers[-1].player)
    first, last = (gauge.habit(tier, "wastes_large").rate for tier in (tiers[0], tiers[-1]))
    yield Goal("top tier wastes a large", last, high=first / 2)
    for number, tier in enumerate(tiers[_FIRST_UNSCRIPTABLE - 1 :], _FIRST_UNSCRIPTABLE):
        again = max(gauge.replayed(tier, human_starts) for human_starts in (True, False))
        yield Goal(f"replayed lines beat tier {number}", again, high=_JUST_UNDER_HALF)
    yield from (_never_easier(gauge, ladder, human) for human in humans)
