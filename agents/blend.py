"""The blend: a simulated player of any strength between `random` and `perfect`."""

import numpy as np

from gobblers.agents.baselines import CasualPlayer, LookaheadPlayer, PerfectPlayer
from gobblers.env.batch import plies_played, require_undecided
from gobblers.env.checks import Actions, States
from gobblers.env.player import Player, RandomPlayer
from gobblers.support.errors import GobblersError, quote

_RUNGS: tuple[Player, ...] = (  # the players of the whole levels, from 0 up
    RandomPlayer(),
    CasualPlayer(),
    LookaheadPlayer(2),
    LookaheadPlayer(4),
    PerfectPlayer(),
)
TOP_LEVEL = len(_RUNGS) - 1
_LARGEST = (TOP_LEVEL, TOP_LEVEL, 1)  # of the three numbers in a SPEC


class BlendPlayer:
    """A player with a *level* for the rounds that it starts, and one for the others.

    Levels 0 to 4 are `random`, `casual`, `lookahead:2`, `lookahead:4` and `perfect`. Between two of
    them each move is by one of the two: at 1.25, a quarter of the moves are by `lookahead:2`.
    Whatever its level, a share of its moves are *lapses*, which are random.
    """

    def __init__(self, starting: float, second: float, lapses: float = 0) -> None:
        self.starting = starting
        self.second = second
        self.lapses = lapses

    @classmethod
    def named(cls, spec: str) -> "BlendPlayer":
        """The player of `blend:1.6/1.4`, of `blend:1.6/1.4/0.1`, which has lapses, or of
        `blend:1.5`, which has one level for both seats."""
        try:
            numbers = [float(word) for word in spec.removeprefix("blend:").split("/")]
        except ValueError:
            numbers = []
        is_in_range = all(0 <= each <= most for each, most in zip(numbers, _LARGEST, strict=False))
        if not (1 <= len(numbers) <= len(_LARGEST) and is_in_range):
            wanted = f"one or two levels from 0 to {TOP_LEVEL}, and then any lapses from 0 to 1"
            raise GobblersError(f"a blend takes {wanted}, like blend:1.6/1.4; not {quote(spec)}")
        return cls(numbers[0], numbers[0]) if len(numbers) == 1 else cls(*numbers)

    @property
    def spec(self) -> str:
        """The SPEC that names it."""
        levels = f"blend:{self.starting:g}/{self.second:g}"
        return f"{levels}/{self.lapses:g}" if self.lapses else levels

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """For each undecided state, the move of one of the two players around its level."""
        states = require_undecided(states)
        has_started = plies_played(states) % 2 == 0
        levels = np.where(has_started, self.starting, self.second)
        rungs = np.floor(levels) + (rng.random(len(states)) < levels % 1)
        rungs[rng.random(len(states)) < self.lapses] = 0
        actions = np.empty(len(states), np.int64)
        for rung, player in enumerate(_RUNGS):
            rows = rungs == rung
            if rows.any():  # so that only a blend above level 3 needs the solver
                actions[rows] = player.choose(states[rows], rng)
        return actions
