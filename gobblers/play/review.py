"""A finished round, move by move, with the slips and what would have been better."""

import threading
from typing import NamedTuple

import numpy as np

from gobblers.agents.solver import Solver, build_table, table_path
from gobblers.env import rules
from gobblers.env.batch import play_moves
from gobblers.env.notation import winner
from gobblers.env.rules import DARK, LIGHT, best_moves, colour
from gobblers.errors import GobblersError
from gobblers.play import explain
from gobblers.play.texts import Message, RefusedError, cause_of

# What a person can be expected to see: a win in two moves, for either side.
_MISSED = {1: "slip_missed_now", 3: "slip_missed_soon"}
_ALLOWED = {-1: "slip_uncovered", -2: "slip_allowed_now"}
_ALLOWED |= dict.fromkeys((-3, -4), "slip_allowed_soon")

Line = tuple[int, ...]
Names = tuple[Message | str, Message | str]  # of dark and of light
_HUMAN_AND_AI = Message("you"), Message("the_ai")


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
    """A round's steps, and the one to show first."""

    steps: list[Step]
    lead: int


def _slip(value: int, played: int) -> str | None:
    """The text for a move worth `played` in a position worth `value`, if it is a slip."""
    if played in _ALLOWED and value != 1 and not played - 2 < value < 0:
        return _ALLOWED[played]
    if (value == 1 and played != 1) or (value == 3 and played <= 0):
        return _MISSED[value]
    if np.sign(played) < np.sign(value):
        return "slip_allowed_later" if played else "slip_missed_later"
    return None


def _remedy(state: int, better: int, value: int, mover: Message | str) -> Message:
    key = "better_wins" if value > 1 else {1: "better_now", 0: "better_draws"}.get(value)
    move = explain.in_words(state, better)
    return Message(key or "better_lasts", better=move, moves=(value + 1) // 2, mover=mover)


def _last_lines(solver: Solver, state: int) -> set[Line]:
    """The lines that a short win can end on, over all the best defences to one attack."""
    if winner(state):
        return {explain.winning_line(state)}
    best = np.flatnonzero(best_moves(solver.move_values(state)))
    moves = best[:1] if solver.values(state)[0] > 1 else best
    after = play_moves([state] * len(moves), moves)
    return {line for child in after for line in _last_lines(solver, int(child))}


def _threats(solver: Solver, state: int, action: int, played: int) -> tuple[Line, ...]:
    """The lines that soon win for the other side after a move, or else those it had to stop."""
    if played in _ALLOWED:
        state = int(play_moves(state, action)[0])
    elif played == 1 or solver.values(state := rules.other_side(state))[0] != 1:
        return ()
    return tuple(sorted(_last_lines(solver, state)))


def _step(solver: Solver, state: int, action: int, number: int, names: Names) -> Step:
    move_values, is_dark = solver.move_values(state)[0], colour(state) == DARK
    best = tuple(np.flatnonzero(best_moves(move_values)).tolist())
    value, played = int(move_values[best[0]]), int(move_values[action])
    move = explain.in_words(state, action)
    messages = [Message("move_yours" if is_dark else "move_theirs", number=number, move=move)]
    if slip := _slip(value, played):
        messages.append(Message(slip, other=names[is_dark], moves=(1 - played) // 2))
    if threats := _threats(solver, state, action, played):
        lines = ", ".join(map(explain.line_name, threats))
        messages.append(Message("threat_theirs" if is_dark else "threat_yours", lines=lines))
    if slip:
        messages.append(_remedy(state, best[0], value, names[not is_dark]))
    return Step(state, messages, action, (value, played), best, best[0] if slip else None, threats)


def review(states: list[int], actions: list[int], names: Names = _HUMAN_AND_AI) -> Review:
    """It leads with the move that threw the round away: the loser's last from a position that
    promised more than the result. After a draw the human counts as the loser. One who never had a
    chance is shown their last slip. It needs the solver's table."""
    solver, result = Solver(), winner(states[-1])
    loser, got = LIGHT if result == "dark" else DARK, 0 if result == "draw" else -1
    steps = [_step(solver, states[n], a, n // 2 + 1, names) for n, a in enumerate(actions)]
    steps.append(Step(states[-1], [explain.ending(states[-1])] if result else []))
    slips = [n for n, s in enumerate(steps) if s.better is not None and colour(s.state) == loser]
    if thrown := [n for n in slips if np.sign(steps[n].values[0]) > got]:
        lead = thrown[-1]
        steps[lead].messages.insert(2, Message("thrown_away"))
    else:
        lead = slips[-1] if slips else len(actions)
        steps[lead].messages.append(
            Message("review_no_chance" if loser == DARK else "review_flawless")
        )
    return Review(steps, lead)


def table_failure(error: Exception) -> RefusedError:
    """Why the table could not be built."""
    return RefusedError("table_failed", 400, path=table_path().parent, cause=cause_of(error))


class TableBuild:
    """One build at a time, for all of a server's games."""

    def __init__(self) -> None:
        self.progress: float | None = None  # the share that is done, while one is under way
        self.failure: RefusedError | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Unless one is under way. The caller holds a lock."""
        if self.progress is None:
            self.progress, self.failure = 0, None
            self._thread = threading.Thread(target=self._build, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        """Until the build has ended."""
        if self._thread:
            self._thread.join()

    def _report(self, share: float) -> None:
        self.progress = share

    def _build(self) -> None:
        try:
            build_table(self._report)
        except (GobblersError, MemoryError) as error:
            self.failure = table_failure(error)
        except RuntimeError:  # the program is ending, and takes no more work for threads
            if threading.main_thread().is_alive():
                raise
        finally:
            self.progress = None
