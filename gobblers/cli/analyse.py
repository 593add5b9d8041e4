"""The commands about positions and rounds: `move`, `analyse` and `review`."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from gobblers.agents.mcts.inspection import tree_picture
from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver
from gobblers.cli.flags import File, Reporting, Spec, WithPlayers, positional
from gobblers.env import format_move, format_position, play_moves, render_text, rules, winner
from gobblers.env.checks import States, as_states
from gobblers.env.notation import COLOURS, format_value, parse_undecided, tidy, value_in_words
from gobblers.env.player import Player, moves_of
from gobblers.env.record import Round, read_rounds
from gobblers.play.review import Step, review
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import GobblersError, log, printable, quote
from gobblers.support.files import check_output, waiting_lines, write_atomically
from gobblers.support.settings import Seed

_QUOTED = re.compile("[\"'`\u2018\u201c](.*)[\"'`\u2019\u201d] ?[,;]?")
_DRAWN_LINE = 8  # plies shown of a line that goes nowhere


def unquoted(text: str) -> str:
    """A position without the quotes that a shell, a spreadsheet or a list of strings puts on it."""
    match = _QUOTED.fullmatch(text)
    return match[1] if match else text


def waiting_positions() -> Iterator[States]:
    """Batches of undecided states. The lines before a bad one are handed over before its error."""
    number = 0
    for lines in waiting_lines():
        states, fault = [], None
        for line in lines:
            number += 1
            try:
                if text := unquoted(tidy(line.partition("#")[0])):
                    states.append(parse_undecided(text))
            except GobblersError as error:
                fault = GobblersError(f"line {number}: {error}")
                break
        if states:
            yield as_states(states)
        if fault:
            raise fault


class Move(WithPlayers):
    """Read positions on standard input, one a line, and write one move a line."""

    player: Spec
    """The player that answers."""
    seed: Seed | None = None
    """The seed of a player that samples its moves."""

    def run(self) -> None:
        player, rng = self.load(self.player), np.random.default_rng(self.seed)
        for states in waiting_positions():
            print("\n".join(map(format_move, moves_of(player, states, rng).tolist())), flush=True)


class Analyse(WithPlayers, Reporting):
    """Show the exact value of positions and of every move. The first use solves the game."""

    positions: Annotated[tuple[str, ...], Parameter(metavar="POSITION")] = positional(())
    """Positions in quotes, such as '.,.,./.,sL,./.,.,. light 2'. By default, standard input's."""
    player: Spec | None = None
    """Also show this player's move, and for a net its policy, its value and its search."""
    seed: Seed = 0
    """The seed of a player that samples its moves."""
    picture: File | None = None
    """Draw one position into this .svg file, with the search of --player, by default champion."""

    def __post_init__(self) -> None:
        if self.picture and check_output(self.picture, ".svg").suffix.lower() != ".svg":
            raise GobblersError("--picture takes a file that ends in .svg")

    def _batches(self) -> Iterable[States]:
        if not self.positions:
            if sys.stdin and sys.stdin.isatty():
                log.info("Type positions, one a line, such as: .,.,./.,.,./.,.,. dark 0")
            return waiting_positions()
        in_pieces = len(self.positions) == 3 and "/" not in "".join(self.positions[1:])
        texts = [" ".join(self.positions)] if in_pieces else self.positions
        return [as_states([parse_undecided(unquoted(tidy(text))) for text in texts])]

    def run(self) -> None:
        batches, rng = self._batches(), np.random.default_rng(self.seed)
        spec = "champion" if self.picture and self.player is None else self.player
        player = None if spec is None else self.load(spec)
        if self.picture:
            batches = list(batches)
            if (count := sum(map(len, batches))) != 1:
                raise GobblersError(f"--picture takes one position, not {count}")
            if not isinstance(player, SearchPlayer):
                raise GobblersError(f"--picture needs a player with a net, unlike {quote(spec)}")
        for states in batches:
            solver, opinions = Solver(), _opinions(player, states, rng) if player else []
            rows = zip(*(part.tolist() for part in (states, *solver.look_up(states))), strict=True)
            for index, (state, value, row) in enumerate(rows):
                moves = {format_move(a): v for a, v in enumerate(row) if v != rules.ILLEGAL}
                found = {"position": format_position(state), "value": value, "moves": moves}
                found |= {"player": opinions[index]} if opinions else {}
                if self.picture and isinstance(player, SearchPlayer):
                    root = player.tree(state, np.random.default_rng(self.seed))
                    drawn = tree_picture(root, moves, opinions[index]["move"])
                    write_atomically(self.picture, drawn.encode())
                if self.json:
                    print_json(found)
                else:
                    _print_analysis(solver, state, found)
            sys.stdout.flush()


def _best_line(solver: Solver, state: int, value: int) -> str:
    line: list[str] = []
    while not winner(state) and len(line) < (abs(value) or _DRAWN_LINE):
        action = int(rules.PREFERENCE[solver.move_values(state)[0]].argmax())
        line.append(format_move(action))
        state = int(play_moves(state, action)[0])
    return " ".join(line) + ("" if winner(state) else " ...")


def _by_move(row: np.ndarray, shown: np.ndarray) -> dict[str, float]:
    return {format_move(a): round(row[a].item(), 4) for a in np.flatnonzero(shown).tolist()}


def _opinions(player: Player, states: States, rng: np.random.Generator) -> list[dict[str, Any]]:
    if not isinstance(player, SearchPlayer):
        return [{"move": format_move(action)} for action in moves_of(player, states, rng).tolist()]
    found, net = player.think(states, rng), player.with_simulations(0).think(states, rng)
    opinions = []
    for row, action in enumerate(found.actions.tolist()):
        policy, visits, values = net.policies[row], found.visits[row], found.move_values[row]
        opinion: dict[str, Any] = {"move": format_move(action)}
        opinion["value"] = round(float(net.values[row]), 4)
        opinion["policy"] = _by_move(policy, policy > 0)
        if player.simulations:
            opinion["searched_value"] = round(float(found.values[row]), 4)
            opinion["visits"] = _by_move(visits, visits > 0)
            opinion["move_values"] = _by_move(values, ~np.isnan(values))
            opinion["line"] = [format_move(a) for a in found.lines[row].tolist() if a >= 0]
        opinions.append(opinion)
    return opinions


def _print_analysis(solver: Solver, state: int, analysis: dict[str, Any]) -> None:
    value, moves, opinion = analysis["value"], analysis["moves"], analysis.get("player", {})
    print(f"{analysis['position']}\n\n{render_text(state)}\n")
    side = COLOURS[rules.colour(state)]
    print(f"With perfect play, {side} {value_in_words(value)} ({format_value(value)}).")
    print(f"Best line: {_best_line(solver, state, value)}")
    if opinion:
        result = value_in_words(moves[opinion["move"]])
        print(f"The player moves {opinion['move']}, which {result}.")
    ranked = sorted(moves.items(), key=lambda each: -rules.PREFERENCE[each[1]])
    rows = [[move, format_value(worth), value_in_words(worth)] for move, worth in ranked]
    headings = ["Move", "Value", "Result"]
    if "policy" in opinion:
        print(f"Its net values the position at {opinion['value']:+.2f}, on a scale of -1 to +1.")
        headings.append("Net's policy")
        for row in rows:
            row.append(f"{opinion['policy'].get(row[0], 0):6.1%}")
    if "line" in opinion:
        searched = opinion["move_values"]
        line = " ".join(opinion["line"])
        print(f"Its search values it at {opinion['searched_value']:+.2f}, and expects: {line}")
        headings += ["Visits", "Searched value"]
        for row in rows:
            row.append(opinion["visits"].get(row[0], ""))
            row.append(f"{searched[row[0]]:+.2f}" if row[0] in searched else "")
    print_table("", headings, rows)


class Review(Reporting):
    """Step through the rounds that --record saved, with each move's exact value.

    On a terminal it shows a board at a time; otherwise it prints a table for each round.
    """

    file: File = positional()
    """The file of recorded rounds."""
    round: int | None = None
    """Show only this round, counted from 1."""

    def run(self) -> None:
        """A bad line is passed over, and the first is reported at the end."""
        number, fault = 0, None
        with contextlib.suppress(EOFError):
            for number, recorded in enumerate(read_rounds(self.file), 1):
                if self.round not in {None, number}:
                    continue
                if isinstance(recorded, GobblersError):
                    fault = fault or recorded
                elif not self._show(number, recorded) or self.round:
                    return
            if fault or not number:
                raise fault or GobblersError(f"{quote(self.file)} holds no rounds")
            if self.round is not None:
                raise GobblersError(f"there is no round {self.round}; the file has 1 to {number}")

    def _show(self, number: int, recorded: Round) -> bool:
        """Show one round, and return whether the user wants the next."""
        *steps, last = review(recorded.states(), recorded.actions, ("dark", "light")).steps
        result, dark, light = winner(last.state), recorded.dark, recorded.light
        ending = {"": "unfinished", "draw": "drawn"}.get(result, f"{result} won")
        title = printable(f"Round {number}: {dark} (dark) against {light}; {ending}")
        if self.json:
            names = {"round": number, "dark": dark, "light": light, "winner": result}
            print_json({"version": 1, **names, "moves": list(map(_facts, steps))})
        elif sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            print(f"\n{title}\n\n{render_text(recorded.start)}")
            return _step_through(steps, recorded.states()[1:])
        else:
            title += f"\nFrom {format_position(recorded.start)}"
            print_table(title, ("Ply", "Side", "Move", "Value", ""), map(_row, steps))
        return True


def _facts(step: Step) -> dict[str, Any]:
    return {
        "ply": rules.plies(step.state) + 1,
        "side": COLOURS[rules.colour(step.state)],
        "position": format_position(step.state),
        "value": step.values[0],
        "move": format_move(step.played or 0),
        "move_value": step.values[1],
        "best": list(map(format_move, step.best)),
    }


def _row(step: Step) -> tuple[object, ...]:
    facts, (value, played) = _facts(step), step.values
    remark = f"{' or '.join(facts['best'][:3])} {value_in_words(value)}"
    if step.better is not None:
        remark = f"{step.messages[1].say('en')} Better: {remark}"
    remark = "best" if played == value else remark
    return facts["ply"], facts["side"], facts["move"], format_value(played), remark


def _step_through(steps: list[Step], afterwards: list[int]) -> bool:
    for step, after in zip(steps, afterwards, strict=True):
        answer = input("Enter for the next move, n for the next round, q to quit> ").strip().lower()
        if answer[:1] in {"n", "q"}:
            return answer[0] == "n"
        line = "Ply {}: {} played {}, which {words} ({}); {}."
        print(f"\n{render_text(after)}")
        print(line.format(*_row(step), words=value_in_words(step.values[1])))
    return not input("Enter for the next round, q to quit> ").strip().lower().startswith("q")
