"""`gobblers review`."""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from gobblers._base import GobblersError, printable, quote_path
from gobblers._cli.options import Json, parse
from gobblers._cli.tables import in_words, print_json, print_table, signed
from gobblers.agents._exact import Solver
from gobblers.env._game import (
    COLOURS,
    Round,
    best_moves,
    colour,
    format_move,
    format_position,
    plies,
    read_rounds,
    render_text,
    winner,
)

_ALTERNATIVES = 3


@dataclasses.dataclass
class Options:
    """Step through the rounds that --record saved, with each move's exact value.

    On a terminal it shows a board at a time; otherwise it prints a table for each round.
    """

    file: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]
    """Recorded rounds."""
    round: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Only this round, counted from 1."""
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def _judged(recorded: Round) -> list[dict[str, Any]]:
    states = recorded.states()[:-1]
    values, move_values = Solver().look_up(states)
    return [
        {
            "ply": plies(state) + 1,
            "side": COLOURS[colour(state)],
            "position": format_position(state),
            "value": int(value),
            "move": format_move(action),
            "move_value": int(row[action]),
            "best": [format_move(best) for best in np.flatnonzero(best_moves(row)).tolist()],
        }
        for state, action, value, row in zip(
            states, recorded.actions, values, move_values, strict=True
        )
    ]


def _remark(move: dict[str, Any]) -> str:
    if move["move_value"] == move["value"]:
        return "best"
    best = " or ".join(move["best"][:_ALTERNATIVES]) + f" {in_words(move['value'])}"
    if np.sign(move["move_value"]) == np.sign(move["value"]):
        return best
    return f"THROWS AWAY THE {'WIN' if move['value'] > 0 else 'DRAW'}: {best}"


def _step_through(recorded: Round, moves: list[dict[str, Any]]) -> bool:
    """Show each position in turn. False if the user has had enough."""
    print(render_text(recorded.start))
    for move, after in zip(moves, recorded.states()[1:], strict=True):
        answer = input("Enter for the next move, n for the next round, q to quit> ").strip().lower()
        if answer[:1] in {"n", "q"}:
            return answer[0] == "n"
        worth = f"{in_words(move['move_value'])} ({signed(move['move_value'])})"
        print(f"\n{render_text(after)}")
        print("Ply {ply}: {side} played {move},".format(**move), f"which {worth}; {_remark(move)}.")
    return not input("Enter for the next round, q to quit> ").strip().lower().startswith("q")


def _show(number: int, recorded: Round, as_json: bool) -> bool:
    moves, result = _judged(recorded), winner(recorded.states()[-1])
    ending = {"": "unfinished", "draw": "drawn"}.get(result, f"{result} won")
    title = printable(f"Round {number}: {recorded.dark} (dark) against {recorded.light}; {ending}")
    if as_json:
        names = {"dark": recorded.dark, "light": recorded.light, "winner": result}
        print_json({"version": 1, "round": number, **names, "moves": moves})
    elif sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        print(f"\n{title}\n")
        return _step_through(recorded, moves)
    else:
        rows = [
            (m["ply"], m["side"], m["move"], signed(m["move_value"]), _remark(m)) for m in moves
        ]
        title += f"\nFrom {format_position(recorded.start)}"
        print_table(title, ("Ply", "Side", "Move", "Value", ""), rows)
    return True


def main(arguments: list[str]) -> None:
    """Run the command. A bad line is passed over, and the first is reported at the end."""
    options, number, fault = parse(Options, "review", arguments), 0, None
    with contextlib.suppress(EOFError):
        for number, recorded in enumerate(read_rounds(options.file), 1):
            if options.round not in {None, number}:
                continue
            if isinstance(recorded, GobblersError):
                fault = fault or recorded
            elif not _show(number, recorded, options.json) or options.round:
                return
        if fault or not number:
            raise fault or GobblersError(f"{quote_path(options.file)} holds no rounds")
        if options.round is not None:
            raise GobblersError(f"there is no round {options.round}; the file has 1 to {number}")
