"""Steps through the review of a round in the terminal, a board at a time."""

import sys

from gobblers.agents.solver import Solver, build_table
from gobblers.play.console import Console
from gobblers.play.review import move_number, review
from gobblers.play.rounds import Played
from gobblers.play.texts import Message, meaning
from gobblers.support.errors import quote


def ensure_table(console: Console) -> bool:
    """Offer to build the solver's table if it is missing. Return whether it is there now."""
    if Solver.is_built():
        return True
    if not console.confirm(Message("review_ask")):
        return False
    line_end = "\r" if sys.stdout.isatty() else "\n"  # a terminal writes over the same line

    def show_progress(share: float) -> None:
        print(console.text("building"), f"{share:.0%}", end=line_end, flush=True)

    build_table(show_progress)
    return True


def _ask_for_step(console: Console, ply: int, plain: int | None) -> int | None:
    """Ask where to go from the step at `ply`. None means that the player leaves the review."""
    line = console.ask("prompt_review" if plain is None else "prompt_review_slip")
    command = meaning(line)
    if not line or command == "new":
        return ply + 1
    if command == "back":
        return max(ply - 1, 0)
    if command == "slip" and plain is not None:
        return plain
    if command == "quit":
        return None
    console.say(Message("not_understood", text=quote(line)))
    return ply


def show_review(console: Console, played: Played) -> None:
    """Show the move that decided a round, and let a player at a keyboard step on from there."""
    steps, lead, plain = review(played.states, played.actions)
    if plain is not None:
        steps[lead].messages.append(Message("plain_slip", number=move_number(plain)))
    ply: int | None = lead
    while ply is not None and ply < len(steps):
        console.show(steps[ply].state, panel=[], reveal=True)
        console.say(*steps[ply].messages)
        if not console.is_typed:
            return
        ply = _ask_for_step(console, ply, plain)
