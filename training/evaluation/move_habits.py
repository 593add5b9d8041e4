"""The habits: which positions or rounds test each, and which moves show it."""

import functools

import numpy as np

from gobblers.agents.attention import threatens
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import plies_played
from gobblers.env.player import Player, moves_of
from gobblers.training.evaluation.arena import seated
from gobblers.training.evaluation.positions import Positions, check_count, draw
from gobblers.training.evaluation.statistics import Rate, rate_of

HABIT_SIZE = 2000
HABITS = ("takes_wins", "defends", "punishes", "takes_centre", "wastes_large")
_TO_CENTRE = np.arange(rules.ACTIONS) % rules.CELLS == rules.CENTRE
_LARGE_FROM_TRAY = np.arange(rules.ACTIONS) // rules.CELLS == rules.CELLS + rules.LARGE
_tops, _in_tray = np.vectorize(rules.tops), np.vectorize(rules.in_tray)


def _marks(name: str, p: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Which positions `[N]` test a habit, and which moves `[N, 108]` or `[108]` show it."""
    legal, keeps_value = p.move_values != rules.ILLEGAL, p.move_values == p.values[:, None]
    if name == "takes_wins":
        return p.values == 1, keeps_value
    if name == "defends":
        holds_on = legal & ~np.isin(p.move_values, (-1, -2))
        return (p.values != 1) & np.vectorize(threatens)(p.states) & holds_on.any(1), holds_on
    if name == "punishes":
        uncovered = _tops(p.states, rules.MOVER) & ~_tops(p.previous, rules.OPPONENT)
        return (uncovered != 0) & np.isin(p.values, (1, 3)), keeps_value
    if name == "takes_centre":  # which is empty if all three sizes may go there
        return (plies_played(p.states) < 2) & (legal[:, _TO_CENTRE].sum(axis=1) == 3), _TO_CENTRE
    can, should = ((m & _LARGE_FROM_TRAY).any(1) for m in (legal, rules.best_moves(p.move_values)))
    return (_in_tray(p.states, rules.MOVER, rules.LARGE) == 1) & can & ~should, _LARGE_FROM_TRAY


@functools.lru_cache(maxsize=2 * len(HABITS))
def occasions(name: str, size: int, seed: int) -> tuple[Positions, np.ndarray]:
    positions = draw(seed, size, lambda p: _marks(name, p)[0], distinct=False)
    return positions, np.broadcast_to(_marks(name, positions)[1], (size, rules.ACTIONS))


def habit(player: Player, name: str, size: int, seed: int) -> Rate:
    positions, moves = occasions(name, size, seed)
    actions = moves_of(player, positions.states, np.random.default_rng([seed, 2]))
    return rate_of(moves[np.arange(size), actions])


def habits(player: Player | str, size: int = HABIT_SIZE, seed: int = 0) -> dict[str, Rate]:
    """`takes_wins`, `defends`, `punishes`, `takes_centre` and `wastes_large`, on `size` positions
    each, and `covers_own` and `moves_early`, in `size` rounds against `casual` in either seat."""
    player, size, covers, early = load_player(player), check_count(size), [], []
    for seat in (0, 1):
        rounds = seated(player, load_player("casual"), seat == 0, (size + 1) // 2, [seed, 3, seat])
        sources, targets = np.divmod(rounds.moves[:, seat::2], rules.CELLS)
        covers += list(((_tops(rounds.states[:, seat::2], rules.MOVER) >> targets) & 1).any(axis=1))
        early += list(np.isin(sources[:, :3], range(rules.CELLS)).sum(axis=1) > 0)
    found = {name: habit(player, name, size, seed) for name in HABITS}
    return found | {"covers_own": rate_of(covers), "moves_early": rate_of(early)}
