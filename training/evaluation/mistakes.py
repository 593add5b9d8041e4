"""How often a player throws a won position away, on the exam and on the census.

The exam has positions from games. The census has every won board on which the win can be thrown
away, once up to symmetry, so it does not favour the positions that self-play meets.
"""

import contextlib
import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver, boards_worth, table_path
from gobblers.agents.specs import load_player
from gobblers.display import Table, Tabular, progress_bar
from gobblers.env.batch import plies_played
from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_position, format_value
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import ILLEGAL, PLY_LIMIT, PREFERENCE
from gobblers.env.symmetry import symmetry_classes
from gobblers.errors import GobblersError, log
from gobblers.files import read_tensors, write_tensors
from gobblers.training.evaluation.positions import Positions, Split, check_count, draw, on_side
from gobblers.training.evaluation.statistics import Rate, rate_of
from gobblers.user_code import digest_of

EXAM_SIZE = 20_000
_WORST_LISTED = 5
CENSUS_SIZE = 20_000
DEEP = 9  # plies to the win, at least
VERSION = 1  # of the file that holds an unfinished census
_AT_ONCE = 8192
_SECONDS_BETWEEN_SAVES = 10


class Mistake(Tabular):
    """A move worth `move_value`, played in a position worth `value`."""

    position: str
    move: str
    value: int
    move_value: int


class Answers(NamedTuple):
    states: States
    actions: np.ndarray
    values: np.ndarray
    move_values: np.ndarray

    def wrong(self) -> np.ndarray:
        return np.asarray(np.sign(self.move_values) < np.sign(self.values))


def _listed(wrong: Answers) -> Iterator[Mistake]:
    for state, action, value, move_value in zip(*wrong, strict=True):
        yield Mistake(format_position(state), format_move(action), int(value), int(move_value))


class ExamResult(Tabular):
    """A player's results on the exam or on a census."""

    mistakes: Rate
    by_distance: dict[int, Rate]
    """The mistakes by the plies that the win takes; 0 is a draw."""
    worst: list[Mistake]
    """The nearest wins that were thrown away, for the fastest losses."""
    untrained: Rate | None
    """For a net, the mistakes of the same search with random weights."""
    distinct: int | None = None
    """The positions up to symmetry, which is all that the intervals count."""
    wrong: dataclasses.InitVar[Answers | None] = None
    fastest: Rate | None = None
    """How often the move is a fastest win; None on drawn boards."""

    def __post_init__(self, wrong: Answers | None) -> None:
        vars(self)["wrong"] = wrong  # no field, since there may be millions

    def all_mistakes(self) -> Iterator[Mistake]:
        """Every mistake, the worst first."""
        wrong = vars(self)["wrong"]
        return iter(self.worst) if wrong is None else _listed(wrong)

    def _tables(self, title: str = "Mistakes") -> list[Table]:
        rates = {"all": self.mistakes}
        rates |= {f"win in {plies}": rate for plies, rate in self.by_distance.items() if plies}
        rates |= {"all, with random weights": self.untrained} if self.untrained else {}
        rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
        worth = format_value
        worst = [(m.position, worth(m.value), m.move, worth(m.move_value)) for m in self.worst]
        fastest = [[self.fastest]] if self.fastest else []
        return [
            Table(title, ("Positions", "Asked", "Mistakes", "Rate (95% interval)"), rows),
            Table("Fastest wins", ("Share of its moves",), fastest),
            Table("Worst mistakes", ("Position", "Worth", "Played", "Worth"), worst),
        ]


def grade(answers: Answers, untrained: Rate | None, *, has_images: bool) -> ExamResult:
    """Count the mistakes. With `has_images`, symmetric positions count once in the intervals."""
    wrong = answers.wrong()
    classes = symmetry_classes(answers.states) if has_images else None

    def distinct(rows: np.ndarray) -> int:
        return int(rows.sum()) if classes is None else len(np.unique(classes[rows]))

    groups = ((int(n), answers.values == n) for n in np.unique(answers.values))
    by_distance = {n: rate_of(wrong[rows], distinct(rows)) for n, rows in groups}
    count, rows = distinct(np.ones_like(wrong)), np.flatnonzero(wrong)
    rows = rows[np.lexsort((PREFERENCE[answers.move_values[rows]], answers.values[rows]))]
    ranked = Answers(*(column[rows] for column in answers))
    worst = list(itertools.islice(_listed(ranked), _WORST_LISTED))
    fastest = None if 0 in by_distance else rate_of(answers.move_values == answers.values, count)
    return ExamResult(rate_of(wrong, count), by_distance, worst, untrained, count, ranked, fastest)


def _is_question(positions: Positions) -> np.ndarray:
    throws_away = (positions.move_values <= 0) & (positions.move_values != ILLEGAL)
    won_later = (plies_played(positions.states) >= 2) & (positions.values >= 3)
    return np.asarray(won_later & throws_away.any(axis=1))


@functools.lru_cache(maxsize=2)
def questions(size: int, seed: int, split: Split | None = None) -> Positions:
    return draw(seed, size, lambda p: _is_question(p) & on_side(p.states, split), distinct=True)


def exam_positions(size: int = EXAM_SIZE, seed: int = 0, *, split: Split | None = None) -> States:
    """The states of an exam: won in 3 plies or more, with some move that throws the win away."""
    return questions(check_count(size), seed, split).states.copy()


def exam(
    player: Player | str,
    size: int = EXAM_SIZE,
    seed: int = 0,
    *,
    baseline: bool = True,
    split: Split | None = None,
) -> ExamResult:
    """Examine a player. A smaller exam is harder, so compare equal sizes only.

    `baseline=False` leaves out the run with random weights. `split="test"` holds the exam to the
    boards that no training set from `dataset` contains.
    """
    player = load_player(player)
    asked = questions(check_count(size), seed, split)
    actions = moves_of(player, asked.states, np.random.default_rng([seed, 1]))
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        untrained = exam(player.untrained(seed), size, seed, baseline=False, split=split).mistakes
    played = asked.move_values[np.arange(len(actions)), actions]
    return grade(Answers(asked.states, actions, asked.values, played), untrained, has_images=True)


@functools.lru_cache(maxsize=4)
def all_boards(lowest: int, highest: int = PLY_LIMIT) -> States:
    """The boards with a value in that range, as `boards_worth` lists them, kept in memory."""
    return boards_worth(lowest, highest)


def sample_of(boards: States, size: int | None, seed: int, split: Split | None) -> States:
    """So many of the boards on one side, drawn evenly; all of them if there are no more."""
    boards = np.asarray(boards[on_side(boards, split)])
    if size is None or size >= len(boards):
        return boards
    return np.asarray(np.random.default_rng(seed).choice(boards, size, replace=False))


def census_positions(
    size: int | None = CENSUS_SIZE,
    seed: int = 0,
    *,
    deep: bool = False,
    split: Split | None = None,
    drawn: bool = False,
) -> States:
    """An even sample of the census, or all of it if `size` is None.

    `deep` keeps to the boards worth +9 or more, and `split` to one side of `dataset`'s split.
    `drawn` takes the drawn census instead: every undecided board worth 0.
    """
    size = None if size is None else check_count(size, 10**9)
    if deep and drawn:
        raise GobblersError("a census is deep or drawn, not both")
    boards = all_boards(0, 0) if drawn else all_boards(DEEP if deep else 3)
    return sample_of(boards, size, seed, split)


def _progress_file(player: Player, states: States, seed: int) -> Path:
    """It is named after the player's code and net, and how it answers a spread of the positions."""
    some = states[:: len(states) // 1024]
    shown = moves_of(player, some, np.random.default_rng(seed))
    key = digest_of(player, seed, len(states), some.tobytes(), shown.tobytes())
    return table_path().with_name(f"census-{key}.safetensors")


def _answer(player: Player, states: States, seed: int) -> Answers:
    """The player's moves. A long census keeps them in a file until it is complete."""
    solver, columns, done = Solver(), np.empty((3, len(states)), np.int8), 0
    file = _progress_file(player, states, seed) if len(states) > CENSUS_SIZE else None
    if file:
        with contextlib.suppress(GobblersError):
            stored = read_tensors(file, "census", VERSION)[1]["answers"]
            columns[:, : (done := stored.shape[1])] = stored
            log.info(f"Resuming after {done:,} positions; to start afresh, delete {file}")
    last_save = time.monotonic()
    with progress_bar("Census", done / len(states), quiet=not file) as update:
        while done < len(states):
            part = states[done : done + _AT_ONCE]
            actions = moves_of(player, part, np.random.default_rng([seed, 3, done]))
            values, move_values = solver.look_up(part)
            played = move_values[np.arange(len(part)), actions]
            columns[:, done : done + len(part)] = actions, values, played
            done += len(part)
            mistakes = Answers(states[:done], *columns[:, :done]).wrong().sum()
            update(done / len(states), f"mistakes: {mistakes:,}")
            if file and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                try:
                    write_tensors(file, "census", VERSION, {}, {"answers": columns[:, :done]})
                    last_save = time.monotonic()
                except GobblersError as error:
                    log.info(f"The census goes on, but could not be resumed from here: {error}")
                    last_save = math.inf
    if file:
        with contextlib.suppress(OSError):
            file.unlink()
    return Answers(states, *columns)


def census(
    player: Player | str,
    size: int | None = CENSUS_SIZE,
    seed: int = 0,
    *,
    deep: bool = False,
    split: Split | None = None,
    baseline: bool = True,
    drawn: bool = False,
) -> ExamResult:
    """A player's mistakes on `census_positions`.

    One of more than 20,000 shows its progress, and goes on where it was if it is stopped and
    started again. Its baseline with random weights is taken on a sample of 20,000.
    """
    which: dict[str, Any] = {"deep": deep, "drawn": drawn, "split": split}
    player, states = load_player(player), census_positions(size, seed, **which)
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        few, novice = min(len(states), CENSUS_SIZE), player.untrained(seed)
        untrained = census(novice, few, seed, baseline=False, **which).mistakes
    return grade(_answer(player, states, seed), untrained, has_images=False)
