"""The review of a round: each move against perfect play, in words."""

from typing import NamedTuple

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env import play_moves
from gobblers.env.notation import winner
from gobblers.env.rules import DARK, LIGHT, best_moves, colour, other_side
from gobblers.play.explain import ending, in_words, line_name, winning_line
from gobblers.play.texts import Message

# What a person can be expected to see: a win in two moves, for either side.
_ALLOWED = {-1: "slip_uncovered", -2: "slip_allowed_now"}
_BETTER = {1: "better_now", 0: "better_draws"}
_NO_THROW = {DARK: "review_no_chance", LIGHT: "review_flawless"}  # by the loser
Line = tuple[int, ...]
Names = tuple[Message | str, Message | str]  # of dark and of light
_HUMAN_AND_AI = Message("you"), Message("the_ai")


_ALLOWED |= dict.fromkeys((-3, -4), "slip_allowed_soon")


class Step(NamedTuple):
    """A position of the round and what was played there; nothing, in the last."""

    state: int
    messages: list[Message]  # the move and, after a slip, what went wrong and what was better
    played: int | None = None
    values: tuple[int, int] = (0, 0)  # exact, of the position and of the move
    best: tuple[int, ...] = ()
    better: int | None = None  # if the move was a slip
    threats: tuple[Line, ...] = ()  # the lines that the other side is after


class Review(NamedTuple):
    """A round's steps, the one to show first, and a plain slip if that one is hard to see."""

    steps: list[Step]
    lead: int
    plain: int | None


def _slip(value: int, played: int) -> str | None:
    """The text for a move worth `played` in a position worth `value`, if it is a slip."""
    if played in _ALLOWED and value != 1 and not played - 2 < value < 0:
        return _ALLOWED[played]
    if (value == 1 and played != 1) or (value == 3 and played <= 0):
        return "slip_missed_now" if value == 1 else "slip_missed_soon"
    if np.sign(played) < np.sign(value):
        return "slip_allowed_later" if played else "slip_missed_later"
    return None


def _last_lines(solver: Solver, state: int) -> set[Line]:
    """The lines that a short win can end on, over all the best defences to one attack."""
    if winner(state):
        return {winning_line(state)}
    best = np.flatnonzero(best_moves(solver.move_values(state)))
    moves = best[:1] if solver.values(state)[0] > 1 else best
    after = play_moves([state] * len(moves), moves)
    return {line for child in after for line in _last_lines(solver, int(child))}


def _threats(solver: Solver, state: int, action: int, played: int) -> tuple[Line, ...]:
    """The lines that soon win for the other side after a move, or else those it had to stop."""
    if played in _ALLOWED:
        state = int(play_moves(state, action)[0])
    elif played == 1 or solver.values(state := other_side(state))[0] != 1:
        return ()
    return tuple(sorted(_last_lines(solver, state)))


def _step(solver: Solver, state: int, action: int, number: int, names: Names) -> Step:
    move_values, is_dark = solver.move_values(state)[0], colour(state) == DARK
    best = tuple(np.flatnonzero(best_moves(move_values)).tolist())
    value, played = int(move_values[best[0]]), int(move_values[action])
    move = in_words(state, action)
    messages = [Message("move_yours" if is_dark else "move_theirs", number=number, move=move)]
    slip, threats = _slip(value, played), _threats(solver, state, action, played)
    if told := "slip_uncovered" if played == -1 else slip:
        messages.append(Message(told, other=names[is_dark], moves=(1 - played) // 2))
    if threats and played != -1:  # an uncovered line is no threat: it has won
        lines = ", ".join(map(line_name, threats))
        messages.append(Message("threat_theirs" if is_dark else "threat_yours", lines=lines))
    if slip:
        key = _BETTER.get(value, "better_wins" if value > 0 else "better_lasts")
        better, mover = in_words(state, best[0]), names[not is_dark]
        messages.append(Message(key, better=better, moves=(value + 1) // 2, mover=mover))
    return Step(state, messages, action, (value, played), best, best[0] if slip else None, threats)


def review(states: list[int], actions: list[int], names: Names = _HUMAN_AND_AI) -> Review:
    """It leads with the move that threw the round away: the loser's last from a position that
    promised more than the result. After a draw the human counts as the loser. One who never had a
    chance is shown their last slip. It needs the solver's table."""
    solver, result = Solver(), winner(states[-1])
    loser, got = LIGHT if result == "dark" else DARK, 0 if result == "draw" else -1
    steps = [_step(solver, states[n], a, n // 2 + 1, names) for n, a in enumerate(actions)]
    steps.append(Step(states[-1], [ending(states[-1])] if result else []))
    slips = [n for n, s in enumerate(steps) if s.better is not None and colour(s.state) == loser]
    thrown = [n for n in slips if np.sign(steps[n].values[0]) > got]
    lead = (thrown or slips or [len(actions)])[-1]
    plain = [n for n in slips if not steps[n].messages[1].key.endswith("_later")]
    verdict = "thrown_away" if thrown else _NO_THROW[loser]
    steps[lead].messages.insert(2 if thrown else len(steps[lead].messages), Message(verdict))
    return Review(steps, lead, plain[-1] if plain and lead not in plain else None)
