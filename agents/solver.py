"""The exact solver: retrograde analysis of every board, and the table that keeps the result.

The pieces of one size can stand in 1,423 ways, whatever the other sizes do. A board's index is
(class of its large pieces under symmetry, medium pieces, small pieces), in the image in which the
large pieces stand as their class does. An entry is one byte: the value without a move limit.
A finished board holds 0 and is never looked up.

Self-play and the learner may not import this module: the solver only examines.
"""

import contextlib
import errno
import functools
import inspect
import json
import os
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import numpy as np
import platformdirs
from loky import cpu_count
from numpy.typing import ArrayLike, NDArray

from gobblers.env import rules
from gobblers.env.batch import require_undecided
from gobblers.env.checks import Actions, States
from gobblers.env.symmetry import SET_IMAGE, SYMMETRIES, transform
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import home, remove_unfinished, replacing, writing
from gobblers.support.jit import fingerprint, inline, kernel

_FEW = np.flatnonzero(rules.COUNT <= 2)
_MINE, _THEIRS = np.array([(a, b) for a in _FEW for b in _FEW if not a & b]).T
_LAYERS = _MINE | _THEIRS << rules.SIDE_BITS  # every way that one size can stand, as a state
WAYS = len(_LAYERS)

_TERNARY = (rules.MEMBERS @ 3 ** np.arange(rules.CELLS)).astype(np.int16)
_RANK = np.zeros(3**rules.CELLS, np.int16)
_RANK[_TERNARY[_MINE] + 2 * _TERNARY[_THEIRS]] = np.arange(WAYS)
_RANK_IMAGE = np.ascontiguousarray(
    _RANK[_TERNARY[SET_IMAGE[:, _MINE]] + 2 * _TERNARY[SET_IMAGE[:, _THEIRS]]]
)
_UPRIGHT = _RANK_IMAGE.argmin(axis=0).astype(np.int8)
_CLASS_RANKS, _CLASS = np.unique(_RANK_IMAGE.min(axis=0), return_inverse=True)

ENTRIES = len(_CLASS_RANKS) * WAYS * WAYS
VERSION = 2
_HEADER_BYTES = 4096


@inline
def _rank(state: int, size: int) -> int:
    mine, theirs = rules.pieces(state, rules.MOVER, size), rules.pieces(state, rules.OPPONENT, size)
    return int(_RANK[np.uint16(_TERNARY[mine] + 2 * _TERNARY[theirs])])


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


def solve(report: Callable[[float], None]) -> np.ndarray:
    """Compute the whole table. `report` hears how many sweeps are done.

    Sweep n finds every result in n plies, and any loss whose moves are all known. Threads may read
    entries that another has just written: those are exact already, and a win is accepted only in
    its own sweep, so the result does not depend on their order.
    """
    table = np.full(ENTRIES, rules.OPEN, np.int8)
    distance, quiet_sweeps = 0, 0

    def sweep(block: int) -> int:
        return _sweep(table, block, distance, *np.empty((2, rules.MAX_MOVES), np.int64))

    with ThreadPoolExecutor(cpu_count()) as pool:
        while quiet_sweeps < 2:
            distance, quiet_sweeps = distance + 1, quiet_sweeps + 1
            for block, settled in enumerate(pool.map(sweep, range(len(_CLASS_RANKS)))):
                report(distance - 1 + block / len(_CLASS_RANKS))
                if settled:
                    quiet_sweeps = 0
    for part in table.reshape(len(_CLASS_RANKS), -1):
        part[part == rules.OPEN] = 0  # neither side can force a result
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
        for move in range(rules.successors(states[row], actions, after)):
            value = _move_value(table, after[move])
            if abs(value) > rules.PLY_LIMIT - rules.plies(states[row]):
                value = 0
            move_values[row, actions[move]] = value
            if rules.PREFERENCE[value] > rules.PREFERENCE[best]:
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
    count, large = 0, _LAYERS[_CLASS_RANKS[block]] << (rules.CELLS * rules.LARGE)
    for medium in range(WAYS):
        row = table[(block * WAYS + medium) * WAYS :]
        for small in range(WAYS):
            if not bounds[0] <= row[small] <= bounds[1]:
                continue
            state = large | _LAYERS[medium] << (rules.CELLS * rules.MEDIUM) | _LAYERS[small]
            wanted = rules.outcome(state) == rules.UNDECIDED
            for symmetry in range(1, SYMMETRIES * wanted):  # twins whose large pieces stand alike
                if _RANK_IMAGE[symmetry, _CLASS_RANKS[block]] == _CLASS_RANKS[block]:
                    wanted &= transform(state, symmetry) >= state
            if wanted and row[small] > 0:
                wanted = False
                for move in range(rules.successors(state, actions, after)):
                    wanted = wanted or _move_value(table, after[move]) <= 0
            found[count] = state
            count += wanted
    return count


def boards_worth(lowest: int, highest: int) -> States:
    """Every undecided board with a value in that range, once up to symmetry and with no ply played.

    Won boards on which no move throws the win away are left out. The order is fixed.
    """
    table = _table(table_path())

    def of_class(block: int) -> States:
        found = np.empty(WAYS * WAYS + 1, np.int64)
        scratch = np.empty((2, rules.MAX_MOVES), np.int64)
        return found[: _list_boards(table, block, (lowest, highest), found, *scratch)].copy()

    with ThreadPoolExecutor(cpu_count()) as pool:
        return np.concatenate(list(pool.map(of_class, range(len(_CLASS_RANKS)))))


def table_path() -> Path:
    """Where the table is kept. Its name changes with the code of the rules and of the solver."""
    key = fingerprint(inspect.unwrap(_sweep))
    return home(platformdirs.user_cache_path("gobblers")) / f"exact-values-{key}.bin"


def _header(table: np.ndarray) -> bytes:
    described = {"format": "gobblers.table", "version": VERSION, "crc32": zlib.crc32(table.data)}
    return json.dumps(described).encode().ljust(_HEADER_BYTES)


def _open_table(path: Path) -> np.ndarray | None:
    """The table, mapped into memory, unless it is missing, cut short, damaged or outdated."""
    try:
        if path.stat().st_size != _HEADER_BYTES + ENTRIES:
            return None
        mapped = np.asarray(np.memmap(path, np.int8, "r"))
    except OSError:
        return None
    table = mapped[_HEADER_BYTES:]
    return table if mapped[:_HEADER_BYTES].tobytes() == _header(table) else None


def _write_table(path: Path, report: Callable[[float], None] | None) -> None:
    remove_unfinished(path.parent, "exact-values*")
    path.unlink(missing_ok=True)
    for other in sorted(path.parent.glob("exact-values*.bin"), key=os.path.getmtime)[:-1]:
        other.unlink()  # the newest stays, for whoever goes back from a variant of the rules
    free = shutil.disk_usage(path.parent).free
    if free < _HEADER_BYTES + ENTRIES:
        raise GobblersError(
            f"the disk is too full: the table of exact values needs {ENTRIES // 10**6 + 1} MB in "
            f"{quote(path.parent)} and {free // 10**6} MB are free; "
            "GOBBLERS_HOME chooses another folder"
        ) from OSError(errno.ENOSPC, "")
    if not report:
        log.info(f"Solving the game once; the table is kept in {path}")
    with contextlib.nullcontext(report) if report else progress_bar("Solving") as update:
        # Each sweep takes about three quarters of the time of the one before.
        table = solve(lambda sweeps: update(1 - 0.75**sweeps))
        update(1)
    with replacing(path) as file:
        file.write(_header(table))
        file.write(table.data)


def build_table(report: Callable[[float], None] | None) -> None:
    """Build the table if it is missing. `report`, if given, replaces the progress bar."""
    with writing(path := table_path()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_name("exact-values.lock")):
            if _open_table(path) is None:  # else another process built it meanwhile
                _write_table(path, report)


@functools.cache
def _table(path: Path) -> np.ndarray:
    if (table := _open_table(path)) is None:
        build_table(None)
        if (table := _open_table(path)) is None:
            raise GobblersError(f"cannot read back {quote(path)}")
    return table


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
        return _open_table(table_path()) is not None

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
        look_up(self._table, states, values, move_values, *np.empty((2, rules.MAX_MOVES), np.int64))
        return values, move_values
