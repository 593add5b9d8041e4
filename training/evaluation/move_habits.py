"""The habits: which positions or rounds test each, and which moves show it."""

import functools
from collections.abc import Callable

import numpy as np

from gobblers.agents.baselines import CasualPlayer
from gobblers.agents.specs import as_player
from gobblers.display import Table
from gobblers.env import rules
from gobblers.env.batch import covered_pieces
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.jit import kernel
from gobblers.training.evaluation.arena import seated
from gobblers.training.evaluation.measure import Finding, MeasureOptions
from gobblers.training.evaluation.positions import Positions, check_count, draw
from gobblers.training.evaluation.statistics import Rate, rate_of

HABIT_SIZE = 2000

_FACTS = np.dtype([(name, "?") for name in ("threat", "uncovered", "open_centre", "last_large")])
_TO_CENTRE = np.arange(rules.ACTIONS) % rules.CELLS == rules.CENTRE
_LARGE_FROM_TRAY = np.arange(rules.ACTIONS) // rules.CELLS == rules.CELLS + rules.LARGE


@kernel
def _write_facts(states: States, previous: States, facts: np.ndarray) -> None:
    for row in range(len(states)):
        state, fact, passed = states[row], facts[row], rules.pass_turn(states[row])
        fact["threat"] = rules.outcome(passed) == rules.UNDECIDED and rules.wins_at_once(passed)
        topped_before = rules.tops(previous[row], rules.OPPONENT)
        fact["uncovered"] = rules.tops(state, rules.MOVER) & ~topped_before != 0
        centre_is_empty = (rules.open_to(state, rules.SMALL) >> rules.CENTRE) & 1 == 1
        fact["open_centre"] = centre_is_empty and rules.plies(state) < 2
        fact["last_large"] = rules.in_tray(state, rules.MOVER, rules.LARGE) == 1


def _fact(positions: Positions, name: str) -> np.ndarray:
    facts = np.empty(len(positions.states), _FACTS)
    _write_facts(positions.states, positions.previous, facts)
    return facts[name]


def _holds_on(p: Positions) -> np.ndarray:
    return ~np.isin(p.move_values, (-1, -2, rules.ILLEGAL))


def _keeps_value(p: Positions) -> np.ndarray:
    return np.asarray(p.move_values == p.values[:, None])


def _could_waste_large(p: Positions) -> np.ndarray:
    can = (p.move_values[:, _LARGE_FROM_TRAY] != rules.ILLEGAL).any(axis=1)
    should = rules.best_moves(p.move_values)[:, _LARGE_FROM_TRAY].any(axis=1)
    return np.asarray(_fact(p, "last_large") & can & ~should)


# For each habit, the positions [N] that test it, and the moves [N, 108] or [108] that show it.
_Marks = Callable[[Positions], np.ndarray]
HABITS: dict[str, tuple[_Marks, _Marks]] = {
    "takes_wins": (lambda p: p.values == 1, _keeps_value),
    "defends": (lambda p: (p.values != 1) & _fact(p, "threat") & _holds_on(p).any(1), _holds_on),
    "punishes": (lambda p: _fact(p, "uncovered") & np.isin(p.values, (1, 3)), _keeps_value),
    "takes_centre": (lambda p: _fact(p, "open_centre"), lambda _: _TO_CENTRE),
    "wastes_large": (_could_waste_large, lambda _: _LARGE_FROM_TRAY),
}


@functools.lru_cache(maxsize=2 * len(HABITS))
def occasions(name: str, size: int, seed: int) -> tuple[Positions, np.ndarray]:
    """Positions that test a habit, and the moves `[size, 108]` that show it."""
    positions = draw(seed, size, HABITS[name][0], distinct=False)
    return positions, np.broadcast_to(HABITS[name][1](positions), (size, rules.ACTIONS))


def habit(player: Player, name: str, size: int, seed: int) -> Rate:
    """How often a player shows one habit."""
    positions, moves = occasions(name, size, seed)
    actions = moves_of(player, positions.states, np.random.default_rng([seed, 2]))
    return rate_of(moves[np.arange(size), actions])


def _wandering(player: Player, size: int, seed: int) -> dict[str, Rate]:
    """In how many of its rounds against `casual`, half in each seat, a player looks aimless."""
    covers, shifts = [], []
    for seat, games in enumerate((size - size // 2, size // 2)):
        rounds = seated(player, CasualPlayer(), seat == 0, games, [seed, 3, seat])
        states, moves = rounds.states[:, seat::2], rounds.moves[:, seat::2]
        on_target = (states & ~covered_pieces(states)) >> (moves % rules.CELLS)
        covers.append((on_target & 0o1001001).any(1))  # the bits of the mover's three sizes
        shifts.append(np.isin(moves[:, :3] // rules.CELLS, range(rules.CELLS)).any(1))
    return {"covers_own": rate_of(np.hstack(covers)), "moves_early": rate_of(np.hstack(shifts))}


def habits(player: Player | str, size: int = HABIT_SIZE, seed: int = 0) -> dict[str, Rate]:
    """`takes_wins`, `defends`, `punishes`, `takes_centre` and `wastes_large`, on `size` positions
    each, and `covers_own` and `moves_early`, in `size` rounds."""
    player, size = as_player(player), check_count(size)
    found = {name: habit(player, name, size, seed) for name in HABITS}
    return found | _wandering(player, size, seed)


def measure(player: Player, options: MeasureOptions) -> Finding:
    """All the habits, for `gobblers evaluate`."""
    found = habits(player, seed=options.seed)
    rows = [(name.replace("_", " "), rate) for name, rate in found.items()]
    return Finding({"habits": found}, [Table("Habits", ("Habit", "Rate (95% interval)"), rows)])
