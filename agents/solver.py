"""The exact solver: retrograde analysis of every board, and the table that keeps the result.

The table has one byte for each board: its exact value without a move limit. A finished board holds
0 and is never looked up.

The pieces of one size can stand in 1,423 *ways*, whatever the other sizes do, and a way's number is
its *rank*. Ways that are images of each other under the symmetries form a *class*. To find a board,
turn it so that its large pieces stand in their class's way of least rank. Its entry is then

    table[class of the large pieces, rank of the medium ones, rank of the small ones]

and all the entries for one class are a *block*.

Self-play and the learner may not import this module: the solver only examines.
"""

import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import numpy as np
import platformdirs
from loky import cpu_count
from numpy.typing import ArrayLike, NDArray

from gobblers.agents import table_file
from gobblers.env import rules
from gobblers.env.batch import require_undecided
from gobblers.env.checks import Actions, States
from gobblers.env.symmetry import SET_IMAGE, SYMMETRIES, transform
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import home, writing
from gobblers.support.jit import fingerprint, inline, kernel

# By rank, the cells that each side's pieces of one size stand on, and both as a state's small ones.
_AT_MOST_TWO = np.flatnonzero(rules.COUNT <= 2)
_MINE, _THEIRS = np.array([(a, b) for a in _AT_MOST_TWO for b in _AT_MOST_TWO if not a & b]).T
_LAYERS = _MINE | _THEIRS << rules.SIDE_BITS
WAYS = len(_LAYERS)

# From those two sets of cells back to the rank, by way of a number in base 3. That has a digit for
# each cell: 0 if it is empty, 1 if the mover's piece is there, and 2 if the opponent's is.
_TERNARY = (rules.MEMBERS @ 3 ** np.arange(rules.CELLS)).astype(np.int16)  # [set of cells]
_RANK = np.zeros(3**rules.CELLS, np.int16)
_RANK[_TERNARY[_MINE] + 2 * _TERNARY[_THEIRS]] = np.arange(WAYS)

# [symmetry, rank]: the rank of the way's image.
_RANK_IMAGE = np.ascontiguousarray(
    _RANK[_TERNARY[SET_IMAGE[:, _MINE]] + 2 * _TERNARY[SET_IMAGE[:, _THEIRS]]]
)
_UPRIGHT = _RANK_IMAGE.argmin(axis=0).astype(np.int8)  # [rank]: the symmetry to its least image
# Each class's least rank, and each rank's class.
_CLASS_RANKS, _CLASS = np.unique(_RANK_IMAGE.min(axis=0), return_inverse=True)

_BLOCKS = len(_CLASS_RANKS)
ENTRIES = _BLOCKS * WAYS * WAYS

_QUIET_SWEEPS = 2  # in a row that settle nothing end the analysis, as wins and losses take turns
_SWEEP_TIME_RATIO = 0.75  # each sweep takes about this share of the time of the one before


# The analysis. The table's file is named after a digest of `_sweep` and of all that it uses, with
# their names and docstrings. So any edit to these kernels, but for a comment, makes every user
# solve the game again. While the analysis runs, a board that is not settled yet holds `OPEN`.
# `actions` and `after` are room for `rules.successors` to list moves in.


# The rank of the way in which the pieces of one size stand. Here and in `_index`, an unsigned index
# spares numba's test for a negative one.
@inline
def _rank(state: int, size: int) -> int:
    mine, theirs = rules.pieces(state, rules.MOVER, size), rules.pieces(state, rules.OPPONENT, size)
    return int(_RANK[np.uint16(_TERNARY[mine] + 2 * _TERNARY[theirs])])


# A board's place in the table. `image` turns any rank as the large pieces have to be turned.
@inline
def _index(state: int) -> np.uint64:
    large = np.uint16(_rank(state, rules.LARGE))
    image = _RANK_IMAGE[np.uint8(_UPRIGHT[large])]
    medium = image[np.uint16(_rank(state, rules.MEDIUM))]
    small = image[np.uint16(_rank(state, rules.SMALL))]
    return np.uint64((_CLASS[large] * WAYS + medium) * WAYS + small)


@inline
def _move_value(table: np.ndarray, after: int) -> int:
    """The value of the move that led to `after`, without a move limit; `OPEN` if not known yet."""
    value = rules.terminal_value(after)
    if value == rules.OPEN and table[_index(after)] != rules.OPEN:
        return rules.one_ply_earlier(table[_index(after)])
    return value


# A board is won if some move wins within `distance` plies. A longer win has to wait for its own
# sweep, since a faster one may yet turn up. A board is lost once all its moves are known to lose,
# and then it has the value of the longest defence. Otherwise it stays `OPEN`.
@inline
def _settle(table: np.ndarray, state: int, distance: int, actions: Actions, after: States) -> int:
    """The state's value if the table, complete below `distance`, now determines it."""
    longest = 0
    for move in range(rules.successors(state, actions, after)):
        value = _move_value(table, after[move])
        if 0 < value <= distance:
            return value
        longest = min(longest, value) if value < 0 and longest != rules.OPEN else rules.OPEN
    return longest


# What the first sweep does in place of `_settle`. It needs the rules alone, and no table.
@inline
def _at_once(state: int, actions: Actions, after: States) -> int:
    """0 for a finished board, 1 if a move wins on the spot, -1 if all lose so, or else `OPEN`."""
    if rules.outcome(state) != rules.UNDECIDED:
        return 0
    if rules.wins_at_once(state):
        return 1
    for move in range(rules.successors(state, actions, after)):
        if rules.terminal_value(after[move]) != -1:
            return rules.OPEN
    return -1


# One sweep of one block, which puts each open board together from its three ranks.
@kernel
def _sweep(table: np.ndarray, block: int, distance: int, actions: Actions, after: States) -> int:
    """Settle what can be settled of one class of large pieces; return how many boards that was."""
    settled = 0
    large = _LAYERS[_CLASS_RANKS[block]] << (rules.CELLS * rules.LARGE)
    for medium in range(WAYS):
        row = table[(block * WAYS + medium) * WAYS :]
        for small in range(WAYS):
            if row[small] != rules.OPEN:
                continue
            state = large | _LAYERS[medium] << (rules.CELLS * rules.MEDIUM) | _LAYERS[small]
            if distance > 1:
                value = _settle(table, state, distance, actions, after)
            else:
                value = _at_once(state, actions, after)
            row[small] = value
            settled += value != rules.OPEN
    return settled


def _room_for_moves() -> tuple[Actions, States]:
    """The `actions` and `after` that the kernels take. Each thread needs its own."""
    return np.empty(rules.MAX_MOVES, np.int64), np.empty(rules.MAX_MOVES, np.int64)


def solve(report: Callable[[float], None]) -> np.ndarray:
    """Compute the whole table. `report` hears how many sweeps are done.

    Sweep n finds every result in n plies, and any loss whose moves are all known. Threads may read
    entries that another has just written: those are exact already, and a win is accepted only in
    its own sweep, so the result does not depend on their order.
    """
    table = np.full(ENTRIES, rules.OPEN, np.int8)
    distance = 0
    quiet_sweeps = 0

    def sweep_block(block: int) -> int:
        return _sweep(table, block, distance, *_room_for_moves())

    with ThreadPoolExecutor(cpu_count()) as pool:
        while quiet_sweeps < _QUIET_SWEEPS:
            distance += 1
            settled = 0
            for block, settled_in_block in enumerate(pool.map(sweep_block, range(_BLOCKS))):
                settled += settled_in_block
                report(distance - 1 + block / _BLOCKS)
            quiet_sweeps = 0 if settled else quiet_sweeps + 1
    for entries in table.reshape(_BLOCKS, -1):  # a block at a time, so that the mask is small
        entries[entries == rules.OPEN] = 0  # neither side can force a result
    return table


# Keeping the table.


def table_path() -> Path:
    """Where the table is kept. Its name changes with the code of the rules and of the solver."""
    key = fingerprint(inspect.unwrap(_sweep))
    return home(platformdirs.user_cache_path("gobblers")) / f"{table_file.STEM}-{key}.bin"


def build_table(report: Callable[[float], None] | None) -> None:
    """Build the table if it is missing.

    `report`, if given, hears the share of the work that is done, and replaces the progress bar.
    """
    path = table_path()
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_name(f"{table_file.STEM}.lock")):
            if table_file.read(path, ENTRIES) is not None:  # another process may have built it
                return
            table_file.make_room(path, ENTRIES)
            if report:
                table = _solve_reporting_shares(report)
            else:
                log.info(f"Solving the game once; the table is kept in {path}")
                with progress_bar("Solving") as update:
                    table = _solve_reporting_shares(update)
            table_file.write(path, table)


def _solve_reporting_shares(report: Callable[[float], None]) -> np.ndarray:
    """`solve`, with its progress as a share of the time that it will take."""
    table = solve(lambda sweeps: report(1 - _SWEEP_TIME_RATIO**sweeps))
    report(1)
    return table


@functools.cache
def _table(path: Path) -> np.ndarray:
    """The table at `table_path()`, mapped once in each process, and built first if need be."""
    table = table_file.read(path, ENTRIES)
    if table is None:
        build_table(None)
        table = table_file.read(path, ENTRIES)
    if table is None:
        raise GobblersError(f"cannot read back {quote(path)}")
    return table


# Reading the table.


@kernel
def _write_values(
    table: np.ndarray,
    states: States,
    values: np.ndarray,
    move_values: np.ndarray,
    actions: Actions,
    after: States,
) -> None:
    """Fill in the values of undecided states and of their legal moves, within the move limit."""
    for row in range(len(states)):
        plies_left = rules.PLY_LIMIT - rules.plies(states[row])
        best = -1  # losing at once, which no move is worse than
        for move in range(rules.successors(states[row], actions, after)):
            value = _move_value(table, after[move])
            if abs(value) > plies_left:
                value = 0
            move_values[row, actions[move]] = value
            if rules.PREFERENCE[value] > rules.PREFERENCE[best]:
                best = value
        values[row] = best


class Solver:
    """Exact values for the side to move: `+n` wins in n plies, `-n` loses in n, 0 is a draw.

    They honour the plies left. Creating a solver builds the table if it is missing.
    """

    def __init__(self) -> None:
        self._table = _table(table_path())

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # a copy maps the table again rather than carrying it

    @staticmethod
    def is_built() -> bool:
        """Whether a sound table is there, so that `Solver()` returns at once."""
        return table_file.read(table_path(), ENTRIES) is not None

    def values(self, states: ArrayLike) -> NDArray[np.int8]:
        """The value of each undecided state."""
        return self.look_up(states)[0]

    def move_values(self, states: ArrayLike) -> NDArray[np.int8]:
        """The value of each action, the move included, `[N, 108]`; -128 where it is illegal."""
        return self.look_up(states)[1]

    def look_up(self, states: ArrayLike) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """Both `values` and `move_values`, for the cost of one."""
        states = require_undecided(states)
        values = np.empty(len(states), np.int8)
        move_values = np.full((len(states), rules.ACTIONS), rules.ILLEGAL, np.int8)
        _write_values(self._table, states, values, move_values, *_room_for_moves())
        return values, move_values


@inline
def _has_a_lesser_twin(state: int, large_rank: int) -> bool:
    """Whether a board's block holds an image of it that is less, as a number.

    That can be so where a symmetry leaves the large pieces as they stand.
    """
    for symmetry in range(1, SYMMETRIES):
        keeps_the_large = _RANK_IMAGE[symmetry, large_rank] == large_rank
        if keeps_the_large and transform(state, symmetry) < state:
            return True
    return False


@inline
def _every_move_wins(table: np.ndarray, state: int, actions: Actions, after: States) -> bool:
    for move in range(rules.successors(state, actions, after)):
        if _move_value(table, after[move]) <= 0:
            return False
    return True


@kernel
def _list_boards(
    table: np.ndarray,
    block: int,
    lowest: int,
    highest: int,
    found: States,
    actions: Actions,
    after: States,
) -> int:
    """Write one block's part of `boards_worth` into `found`, and return how many boards that is."""
    count = 0
    large_rank = _CLASS_RANKS[block]
    large = _LAYERS[large_rank] << (rules.CELLS * rules.LARGE)
    for medium in range(WAYS):
        row = table[(block * WAYS + medium) * WAYS :]
        for small in range(WAYS):
            value = row[small]
            if not lowest <= value <= highest:
                continue
            state = large | _LAYERS[medium] << (rules.CELLS * rules.MEDIUM) | _LAYERS[small]
            if rules.outcome(state) != rules.UNDECIDED or _has_a_lesser_twin(state, large_rank):
                continue
            if value > 0 and _every_move_wins(table, state, actions, after):
                continue
            found[count] = state
            count += 1
    return count


def boards_worth(lowest: int, highest: int) -> States:
    """Every undecided board with a value in that range, once up to symmetry and with no ply played.

    Won boards on which no move throws the win away are left out. The order is fixed.
    """
    table = _table(table_path())

    def boards_in(block: int) -> States:
        found = np.empty(WAYS * WAYS, np.int64)
        count = _list_boards(table, block, lowest, highest, found, *_room_for_moves())
        return found[:count].copy()  # a view would keep all of `found` alive

    with ThreadPoolExecutor(cpu_count()) as pool:
        return np.concatenate(list(pool.map(boards_in, range(_BLOCKS))))
