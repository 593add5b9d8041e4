"""`gobblers review`: recorded rounds, with each move beside what perfect play would have done."""

import contextlib
import sys
from typing import NamedTuple

from gobblers.cli.flags import File, Reporting, positional
from gobblers.env import format_move, format_position, render_text, rules
from gobblers.env.logs import read_rounds
from gobblers.env.notation import COLOURS, format_value, value_in_words
from gobblers.env.record import Round
from gobblers.play.review import Step, review
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import GobblersError, log, printable, quote

JSON_VERSION = 1
_BEST_MOVES_NAMED = 3  # at most, in the remark on a move


class Review(Reporting):
    """Step through the rounds that --record saved, with each move's exact value.

    Example: `gobblers review rounds.jsonl --round 3`

    Usual flags: --round picks one round, and --json prints the values for a program.

    On a terminal it shows a board at a time; otherwise it prints a table for each round. For the
    totals of people's rounds, use: gobblers tiers --for FILE
    """

    file: File = positional()
    """The file of recorded rounds."""
    round: int | None = None
    """Show only this round, counted from 1."""

    def run(self) -> None:
        """Show the rounds. A bad line is passed over, and all are named at the end."""
        with contextlib.suppress(EOFError):  # the user's input ended, which is a way to quit
            self._show_rounds()

    def _show_rounds(self) -> None:
        number = 0
        faults = []
        for number, recorded in enumerate(read_rounds(self.file), 1):
            if self.round is not None and number != self.round:
                continue
            if isinstance(recorded, GobblersError):
                faults.append(recorded)
                continue
            wants_more = self._show(number, recorded)
            if not wants_more or number == self.round:
                return
        if faults:
            for fault in faults[:-1]:
                log.error(f"gobblers: {fault}")
            raise faults[-1]
        if number == 0:
            raise GobblersError(f"{quote(self.file)} holds no rounds")
        if self.round is not None:
            raise GobblersError(f"there is no round {self.round}; the file has 1 to {number}")

    def _show(self, number: int, recorded: Round) -> bool:
        """Show one round, and return whether the user wants the next."""
        states = recorded.states()
        reviewed = review(states, recorded.actions, ("dark", "light"))
        steps = reviewed.steps[:-1]  # the last is the final position, which has no move
        result = recorded.winner()
        if self.json:
            _print_as_json(number, recorded, result, steps)
            return True
        title = _title(number, recorded, result)
        if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            print(f"\n{title}\n\n{render_text(recorded.start)}")
            return _step_through(steps, states_after=states[1:])
        _print_as_table(f"{title}\nFrom {format_position(recorded.start)}", steps)
        return True


class _JudgedMove(NamedTuple):
    """A move of a round beside perfect play. The fields are keys of the JSON."""

    ply: int
    side: str
    position: str
    value: int
    move: str
    move_value: int
    best: list[str]


def _judged(step: Step) -> _JudgedMove:
    value, move_value = step.values
    return _JudgedMove(
        ply=rules.plies(step.state) + 1,
        side=COLOURS[rules.colour(step.state)],
        position=format_position(step.state),
        value=value,
        move=format_move(step.played or 0),
        move_value=move_value,
        best=[format_move(action) for action in step.best],
    )


def _remark_on(step: Step) -> str:
    """Say that a move was a best one, or else which were, and after a slip what went wrong."""
    value, move_value = step.values
    if move_value == value:
        return "best"
    best = " or ".join(format_move(action) for action in step.best[:_BEST_MOVES_NAMED])
    remark = f"{best} {value_in_words(value)}"
    if step.better is None:
        return remark
    slip = step.messages[1].say("en")  # the first message only names the move
    return f"{slip} Better: {remark}"


def _title(number: int, recorded: Round, result: str) -> str:
    """Who played a round and how it ended. `result` is as `winner` gives it."""
    if not result:
        ending = "unfinished"
    elif result == "draw":
        ending = "drawn"
    elif recorded.gave_up:
        ending = f"{result} won, as the other side gave up"
    else:
        ending = f"{result} won"
    return printable(f"Round {number}: {recorded.dark} (dark) against {recorded.light}; {ending}")


def _print_as_json(number: int, recorded: Round, result: str, steps: list[Step]) -> None:
    print_json(
        {
            "version": JSON_VERSION,
            "round": number,
            "dark": recorded.dark,
            "light": recorded.light,
            "winner": result,
            "gave_up": recorded.gave_up,
            "moves": [_judged(step)._asdict() for step in steps],
        }
    )


def _print_as_table(title: str, steps: list[Step]) -> None:
    rows = []
    for step in steps:
        move = _judged(step)
        value = format_value(move.move_value)
        rows.append((move.ply, move.side, move.move, value, _remark_on(step)))
    print_table(title, ("Ply", "Side", "Move", "Value", ""), rows)


def _step_through(steps: list[Step], states_after: list[int]) -> bool:
    """Show a move each time the user presses Enter, and return whether they want the next round."""
    for step, after in zip(steps, states_after, strict=True):
        answer = _ask("Enter for the next move, n for the next round, q to quit> ")
        if answer == "n":
            return True
        if answer == "q":
            return False
        move = _judged(step)
        result = f"{value_in_words(move.move_value)} ({format_value(move.move_value)})"
        remark = _remark_on(step)
        print(f"\n{render_text(after)}")
        print(f"Ply {move.ply}: {move.side} played {move.move}, which {result}; {remark}.")
    return _ask("Enter for the next round, q to quit> ") != "q"


def _ask(prompt: str) -> str:
    """The first letter of the user's answer, in lower case, or nothing after a bare Enter."""
    return input(prompt).strip().lower()[:1]
