"""The table of exact values: a perfect-hash index over all boards, and its retrograde analysis.

The pieces of one size can stand in 1,423 ways, whatever the other sizes do. A board's index is
(class of its large pieces under symmetry, medium pieces, small pieces), in the image in which the
large pieces stand as their class does. An entry is one byte: the value without a move limit.
A finished board holds 0 and is never looked up.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gobblers._base import cores, inline, kernel
from gobblers.env._game import (
    CELLS,
    COUNT,
    LARGE,
    MAX_MOVES,
    MEDIUM,
    MEMBERS,
    MOVER,
    OPEN,
    OPPONENT,
    PLY_LIMIT,
    PREFERENCE,
    SET_IMAGE,
    SIDE_BITS,
    SMALL,
    SYMMETRIES,
    UNDECIDED,
    Actions,
    States,
    one_ply_earlier,
    outcome,
    pieces,
    plies,
    successors,
    terminal_value,
    transform,
    wins_at_once,
)

_FEW = np.flatnonzero(COUNT <= 2)
_MINE, _THEIRS = np.array([(a, b) for a in _FEW for b in _FEW if not a & b]).T
_LAYERS = _MINE | _THEIRS << SIDE_BITS  # every way that one size can stand, as a state
WAYS = len(_LAYERS)

_TERNARY = (MEMBERS @ 3 ** np.arange(CELLS)).astype(np.int16)
_RANK = np.zeros(3**CELLS, np.int16)
_RANK[_TERNARY[_MINE] + 2 * _TERNARY[_THEIRS]] = np.arange(WAYS)
_RANK_IMAGE = np.ascontiguousarray(
    _RANK[_TERNARY[SET_IMAGE[:, _MINE]] + 2 * _TERNARY[SET_IMAGE[:, _THEIRS]]]
)
_UPRIGHT = _RANK_IMAGE.argmin(axis=0).astype(np.int8)
_CLASS_RANKS, _CLASS = np.unique(_RANK_IMAGE.min(axis=0), return_inverse=True)

ENTRIES = len(_CLASS_RANKS) * WAYS * WAYS


@inline
def _rank(state: int, size: int) -> int:
    mine, theirs = pieces(state, MOVER, size), pieces(state, OPPONENT, size)
    return int(_RANK[np.uint16(_TERNARY[mine] + 2 * _TERNARY[theirs])])


@inline
def _index(state: int) -> np.uint64:
    large = np.uint16(_rank(state, LARGE))
    image = _RANK_IMAGE[np.uint8(_UPRIGHT[large])]
    medium, small = image[np.uint16(_rank(state, MEDIUM))], image[np.uint16(_rank(state, SMALL))]
    return np.uint64((_CLASS[large] * WAYS + medium) * WAYS + small)


@inline
def _move_value(table: np.ndarray, after: int) -> int:
    """The value of the move that led to `after`, without a move limit; `OPEN` if not known yet."""
    value = terminal_value(after)
    if value == OPEN and table[_index(after)] != OPEN:
        return one_ply_earlier(table[_index(after)])
    return value


@inline
def _settle(table: np.ndarray, state: int, distance: int, actions: Actions, after: States) -> int:
    """The state's value if the table, complete below `distance`, now determines it."""
    longest = 0
    for move in range(successors(state, actions, after)):
        value = _move_value(table, after[move])
        if 0 < value <= distance:
            return value
        longest = min(longest, value) if value < 0 and longest != OPEN else OPEN
    return longest


@inline
def _at_once(state: int, actions: Actions, after: States) -> int:
    """0 for a finished board, 1 if a move wins on the spot, -1 if all lose so, or else `OPEN`."""
    if outcome(state) != UNDECIDED:
        return 0
    if wins_at_once(state):
        return 1
    for move in range(successors(state, actions, after)):
        if terminal_value(after[move]) != -1:
            return OPEN
    return -1


@kernel
def _sweep(table: np.ndarray, block: int, distance: int, actions: Actions, after: States) -> int:
    """Settle what can be settled of one class of large pieces; return how many boards that was."""
    settled = 0
    large = _LAYERS[_CLASS_RANKS[block]] << (CELLS * LARGE)
    for medium in range(WAYS):
        row = table[(block * WAYS + medium) * WAYS :]
        for small in range(WAYS):
            if row[small] != OPEN:
                continue
            state = large | _LAYERS[medium] << (CELLS * MEDIUM) | _LAYERS[small]
            if distance > 1:
                value = _settle(table, state, distance, actions, after)
            else:
                value = _at_once(state, actions, after)
            row[small] = value
            settled += value != OPEN
    return settled


def solve(report: Callable[[float], None]) -> np.ndarray:
    """Compute the whole table. `report` hears how many sweeps are done.

    Sweep n finds every result in n plies, and any loss whose moves are all known. Threads may read
    entries that another has just written: those are exact already, and a win is accepted only in
    its own sweep, so the result does not depend on their order.
    """
    table = np.full(ENTRIES, OPEN, np.int8)
    distance, quiet_sweeps = 0, 0

    def sweep(block: int) -> int:
        return _sweep(table, block, distance, *np.empty((2, MAX_MOVES), np.int64))

    with ThreadPoolExecutor(cores()) as pool:
        while quiet_sweeps < 2:
            distance, quiet_sweeps = distance + 1, quiet_sweeps + 1
            for block, settled in enumerate(pool.map(sweep, range(len(_CLASS_RANKS)))):
                report(distance - 1 + block / len(_CLASS_RANKS))
                if settled:
                    quiet_sweeps = 0
    for part in table.reshape(len(_CLASS_RANKS), -1):
        part[part == OPEN] = 0  # neither side can force a result
    return table


@kernel
def look_up(
    table: np.ndarray,
    states: States,
    values: np.ndarray,
    move_values: np.ndarray,
    actions: Actions,
    after: States,
) -> None:
    """Fill in the values of undecided states and of their legal moves, within the move limit."""
    for row in range(len(states)):
        best = -1
        for move in range(successors(states[row], actions, after)):
            value = _move_value(table, after[move])
            if abs(value) > PLY_LIMIT - plies(states[row]):
                value = 0
            move_values[row, actions[move]] = value
            if PREFERENCE[value] > PREFERENCE[best]:
                best = value
        values[row] = best


@kernel
def _list_boards(
    table: np.ndarray,
    block: int,
    bounds: tuple[int, int],
    found: States,
    actions: Actions,
    after: States,
) -> int:
    """List the undecided boards of one class of large pieces whose values lie within `bounds`, each
    once up to symmetry; return how many. A won board counts only if some move throws the win away.
    """
    count, large = 0, _LAYERS[_CLASS_RANKS[block]] << (CELLS * LARGE)
    for medium in range(WAYS):
        row = table[(block * WAYS + medium) * WAYS :]
        for small in range(WAYS):
            if not bounds[0] <= row[small] <= bounds[1]:
                continue
            state = large | _LAYERS[medium] << (CELLS * MEDIUM) | _LAYERS[small]
            wanted = outcome(state) == UNDECIDED
            for symmetry in range(1, SYMMETRIES * wanted):  # twins whose large pieces stand alike
                if _RANK_IMAGE[symmetry, _CLASS_RANKS[block]] == _CLASS_RANKS[block]:
                    wanted &= transform(state, symmetry) >= state
            if wanted and row[small] > 0:
                wanted = False
                for move in range(successors(state, actions, after)):
                    wanted = wanted or _move_value(table, after[move]) <= 0
            found[count] = state
            count += wanted
    return count


def boards(table: np.ndarray, lowest: int, highest: int) -> States:
    """`_list_boards` for every class, in a fixed order, with dark to move and no ply played."""

    def of_class(block: int) -> States:
        found, scratch = np.empty(WAYS * WAYS + 1, np.int64), np.empty((2, MAX_MOVES), np.int64)
        return found[: _list_boards(table, block, (lowest, highest), found, *scratch)].copy()

    with ThreadPoolExecutor(cores()) as pool:
        return np.concatenate(list(pool.map(of_class, range(len(_CLASS_RANKS)))))
