"""Why a move is illegal, how a round ended, and where it was lost."""

from typing import NamedTuple

import numpy as np

from gobblers._play.texts import Message, RefusedError
from gobblers.agents._exact import Solver
from gobblers.env._game import (
    CELL_NAMES,
    CELLS,
    COLOURS,
    DARK,
    LINES,
    SIZES,
    best_moves,
    colour,
    format_move,
    is_legal,
    plies,
    stacks,
    tray,
    winner,
)

_ALTERNATIVES = 3


def _size(letter: str) -> int:
    return "SML".index(letter.upper())


def whole_stacks(state: int) -> list[str]:
    """Each cell's pieces from the bottom up, covered ones included; `""` where it is empty."""
    return [stack.strip(".") for stack in stacks(state)]


def check_move(state: int, action: int) -> None:
    """Refuse an illegal move of the human's, with the reason."""
    if winner(state):
        raise RefusedError("round_over")
    if is_legal(state, action):
        return
    source, target = divmod(action, CELLS)
    tops = [stack[-1] for stack in stacks(state)]
    if source >= CELLS:
        size = source - CELLS
        if "SML"[size] not in tray(state, DARK):
            raise RefusedError("none_in_tray", size=Message(SIZES[size]))
    elif not tops[source].isupper():
        key = "empty_source" if tops[source] == "." else "not_yours"
        raise RefusedError(key, source=CELL_NAMES[source])
    elif source == target:
        raise RefusedError("same_cell")
    else:
        size = _size(tops[source])
    other = Message(SIZES[_size(tops[target])])
    raise RefusedError(
        "too_small", size=Message(SIZES[size]), other=other, target=CELL_NAMES[target]
    )


def winning_line(state: int) -> tuple[int, ...]:
    """The cells of the line that decided a round, or none."""
    owns = {"dark": str.isupper, "light": str.islower}.get(winner(state))
    tops = [stack[-1] for stack in stacks(state)]
    return next((line for line in LINES if owns and all(owns(tops[c]) for c in line)), ())


def ending(state: int) -> Message:
    """How a finished round ended."""
    result = winner(state)
    if result == "draw":
        return Message("drawn")
    key = "won" if result == "dark" else "lost"
    uncovered = result == COLOURS[colour(state)]  # the winner is not the side that moved
    line = "-".join(CELL_NAMES[cell] for cell in winning_line(state))
    return Message(key + "_by_uncovering" * uncovered, line=line)


class Review(NamedTuple):
    """The turning point of a round. Without one, it has only messages."""

    messages: list[Message]
    state: int | None = None  # before the move
    played: int | None = None
    better: int | None = None


def review(states: list[int], actions: list[int]) -> Review:
    """The loser's last move that gave a win away, or failing that a draw. After a drawn round,
    the human counts as the loser. It builds the solver's table if that is missing."""
    result, solver = winner(states[-1]), Solver()
    loser = int(result == "dark")
    values, move_values = solver.look_up(states[:-1])
    slips = [
        (values[ply], ply)
        for ply, action in enumerate(actions)
        if colour(states[ply]) == loser and np.sign(move_values[ply, action]) < np.sign(values[ply])
    ]
    if not slips:
        return Review([Message("review_no_chance" if loser == DARK else "review_flawless")])
    ply = max(slips, key=lambda slip: (slip[0] > 0, slip[1]))[1]
    best = np.flatnonzero(best_moves(move_values[ply]))[:_ALTERNATIVES].tolist()
    blame = {"light": "review_you", "draw": "review_you_drew", "dark": "review_ai"}[result]
    remedy = {0: "review_draw", 1: "review_win_now"}.get(values[ply], "review_win")
    messages = [
        Message(blame, move=format_move(actions[ply]), ply=plies(states[ply]) + 1),
        Message(remedy, better=" / ".join(map(format_move, best)), plies=values[ply]),
    ]
    return Review(messages, states[ply], actions[ply], best[0])
