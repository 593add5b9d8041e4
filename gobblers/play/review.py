"""The review of a round: each move against perfect play, in words.

Every value here is exact and is for the side that moves: `+n` wins in n plies, `-n` loses in n
plies, and 0 draws. A position is worth as much as its best move.

A *slip* is a move that is worth pointing out: it gives away a win or a draw, or it overlooks
something within two moves. Those that a person can be expected to see are *plain*.
"""

import enum
from typing import NamedTuple

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env.batch import play_moves
from gobblers.env.notation import winner
from gobblers.env.rules import DARK, LIGHT, best_moves, colour, other_side
from gobblers.play.explain import Line, ending, in_words, line_name, winning_line
from gobblers.play.texts import Message

_WINS_NOW = 1
_WINS_IN_TWO_MOVES = 3  # plies: the move, the reply, and the winning move
_DRAWS = 0
_UNCOVERS_A_LINE = -1  # the only way to lose by one's own move
_A_WHOLE_MOVE = 2  # plies: one for each side

Name = Message | str
Names = tuple[Name, Name]  # of dark and of light
_HUMAN_AND_AI = Message("you"), Message("the_ai")


class Slip(enum.Enum):
    """The kinds of slip. Each one's value is the key of the text that tells of it."""

    UNCOVERED = "slip_uncovered"
    ALLOWED_NOW = "slip_allowed_now"
    ALLOWED_SOON = "slip_allowed_soon"
    ALLOWED_LATER = "slip_allowed_later"
    MISSED_NOW = "slip_missed_now"
    MISSED_SOON = "slip_missed_soon"
    MISSED_LATER = "slip_missed_later"

    @property
    def is_plain(self) -> bool:
        """Whether a person could see it by looking two moves ahead."""
        return self not in {Slip.ALLOWED_LATER, Slip.MISSED_LATER}


# The losses that a person can see coming, by the value of the move that allows them.
_QUICK_LOSSES = {
    _UNCOVERS_A_LINE: Slip.UNCOVERED,
    -2: Slip.ALLOWED_NOW,  # the other side wins with its next move
    -3: Slip.ALLOWED_SOON,  # after the other side's move, every move uncovers a line
    -4: Slip.ALLOWED_SOON,  # the other side wins with its second move
}


class Values(NamedTuple):
    """The exact values of a position, and of the move that was played in it."""

    position: int
    move: int


class Step(NamedTuple):
    """A position of the round, and what was played there. In the last one nothing was."""

    state: int
    messages: list[Message]
    """The move and, after a slip, what went wrong and what was better."""
    played: int | None = None
    """The action that was played."""
    values: Values = Values(0, 0)
    best: tuple[int, ...] = ()
    """The actions that a perfect player chooses from."""
    better: int | None = None
    """One of those, if the move was a slip."""
    threats: tuple[Line, ...] = ()
    """The lines that the other side is after, or on which the move stopped its threat."""
    slip: Slip | None = None
    """What kind of slip the move was, if any."""

    @property
    def stops_threats(self) -> bool:
        """Whether the `threats` are those that the move stopped, and not ones that it leaves."""
        return self.values.move not in _QUICK_LOSSES


class Review(NamedTuple):
    """The review of a whole round."""

    steps: list[Step]
    """A step for each ply, and one for the last position."""
    lead: int
    """The number of the step to show first."""
    plain: int | None
    """The number of the loser's last plain slip, if the step that leads is not one."""


def _slip(values: Values) -> Slip | None:
    """What kind of slip a move is, or None if it is none."""
    position, move = values
    if position == _WINS_NOW and move != _WINS_NOW:
        return Slip.MISSED_NOW
    if move in _QUICK_LOSSES:
        # In a lost position it is a slip only if the best defence lasts a whole move longer.
        is_lost_as_soon_anyway = move - _A_WHOLE_MOVE < position < _DRAWS
        return None if is_lost_as_soon_anyway else _QUICK_LOSSES[move]
    if position == _WINS_IN_TWO_MOVES and move <= _DRAWS:
        return Slip.MISSED_SOON
    if np.sign(move) < np.sign(position):
        return Slip.MISSED_LATER if move == _DRAWS else Slip.ALLOWED_LATER
    return None


def _best_actions(move_values: np.ndarray) -> list[int]:
    """The best actions in one position's row of move values."""
    actions: list[int] = np.flatnonzero(best_moves(move_values)).tolist()
    return actions


def _after(state: int, action: int) -> int:
    return int(play_moves(state, action)[0])


def _final_lines(solver: Solver, state: int) -> set[Line]:
    """The lines that a quick win can end on, if both sides play their best from this state."""
    if winner(state):
        return {winning_line(state)}
    actions = _best_actions(solver.move_values(state)[0])
    # Follow every defence and every winning move, but only one way to prepare the attack.
    if solver.values(state)[0] > _WINS_NOW:
        actions = actions[:1]
    lines: set[Line] = set()
    for action in actions:
        lines |= _final_lines(solver, _after(state, action))
    return lines


def _threats(solver: Solver, state: int, action: int, move_value: int) -> set[Line]:
    """The lines that soon win for the other side after a move, or else those it had to stop."""
    if move_value in _QUICK_LOSSES:
        return _final_lines(solver, _after(state, action))
    if move_value == _WINS_NOW:
        return set()
    after_a_pass = other_side(state)
    if solver.values(after_a_pass)[0] == _WINS_NOW:
        return _final_lines(solver, after_a_pass)
    return set()


def _winners_moves(value: int) -> int:
    """Within how many moves of its own the winner wins, after a position or move of this value."""
    return (abs(value) + 1) // 2


def _better_move(state: int, action: int, value: int, mover: Name) -> Message:
    """Say what a best move, which has this value, would have achieved."""
    if value == _WINS_NOW:
        key = "better_now"
    elif value > _DRAWS:
        key = "better_wins"
    elif value == _DRAWS:
        key = "better_draws"
    else:
        key = "better_lasts"
    return Message(key, better=in_words(state, action), moves=_winners_moves(value), mover=mover)


def _comments(step: Step, names: Names) -> list[Message]:
    """What there is to say about a move: what went wrong, what threatens, and what was better."""
    mover = colour(step.state)
    other_name = names[1 - mover]
    comments = []
    if step.values.move == _UNCOVERS_A_LINE:
        # That is the news, whatever else the move missed. The line has won, so it is no threat.
        comments.append(Message(Slip.UNCOVERED.value, other=other_name))
    else:
        if step.slip:
            moves = _winners_moves(step.values.move)
            comments.append(Message(step.slip.value, other=other_name, moves=moves))
        if step.threats:
            whose = "theirs" if mover == DARK else "yours"
            key = f"stopped_{whose}" if step.stops_threats else f"threat_{whose}"
            comments.append(Message(key, lines=", ".join(map(line_name, step.threats))))
    if step.better is not None:
        comments.append(_better_move(step.state, step.better, step.values.position, names[mover]))
    return comments


def _step(solver: Solver, state: int, action: int, ply: int, names: Names) -> Step:
    """Judge one move. `ply` counts from 0 at the start of the round."""
    move_values = solver.move_values(state)[0]
    best = _best_actions(move_values)
    values = Values(position=int(move_values[best[0]]), move=int(move_values[action]))
    slip = _slip(values)
    key = "move_yours" if colour(state) == DARK else "move_theirs"
    step = Step(
        state=state,
        messages=[Message(key, number=move_number(ply), move=in_words(state, action))],
        played=action,
        values=values,
        best=tuple(best),
        better=best[0] if slip else None,
        threats=tuple(sorted(_threats(solver, state, action, values.move))),
        slip=slip,
    )
    step.messages.extend(_comments(step, names))
    return step


def move_number(ply: int) -> int:
    """The number that a player knows a move by: each side's moves count from 1."""
    return ply // _A_WHOLE_MOVE + 1


def _had_a_chance(step: Step, result: str) -> bool:
    """Whether the position of a loser's step promised more than the round's result."""
    if result == "draw":
        return step.values.position > _DRAWS
    return step.values.position >= _DRAWS


def review(states: list[int], actions: list[int], names: Names = _HUMAN_AND_AI) -> Review:
    """Judge each move of a round, and choose the one to show first. It needs the solver's table.

    That is the move which threw the round away: the loser's last slip in a position that promised
    more than the result. A loser who never had a chance is shown their last slip, or else the last
    position. After a draw, and in an unfinished round, the human counts as the loser.
    """
    solver = Solver()
    result = winner(states[-1])
    steps = [_step(solver, states[ply], action, ply, names) for ply, action in enumerate(actions)]
    steps.append(Step(states[-1], messages=[ending(states[-1])] if result else []))

    loser = LIGHT if result == "dark" else DARK
    slips = {  # the loser's, by ply
        ply: step.slip
        for ply, step in enumerate(steps)
        if step.slip and colour(step.state) == loser
    }
    thrown_away = [ply for ply in slips if _had_a_chance(steps[ply], result)]
    if thrown_away:
        lead = thrown_away[-1]
        steps[lead].messages.insert(2, Message("thrown_away"))  # after the move and its slip
    else:
        lead = max(slips, default=len(actions))
        verdict = "review_no_chance" if loser == DARK else "review_flawless"
        steps[lead].messages.append(Message(verdict))

    plain_slips = [ply for ply, slip in slips.items() if slip.is_plain]
    plain = plain_slips[-1] if plain_slips and lead not in plain_slips else None
    return Review(steps, lead, plain)
