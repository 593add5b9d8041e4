"""`gobblers analyse`."""

import dataclasses
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import tyro

from gobblers._base import notice
from gobblers._cli.options import Json, LadderFile, ModelName, Simulations, parse
from gobblers._cli.positions import unquoted, waiting_positions
from gobblers._cli.tables import in_words, print_json, print_table, signed
from gobblers.agents._exact import Solver
from gobblers.agents._players import SearchPlayer, load_player
from gobblers.env._game import (
    COLOURS,
    ILLEGAL,
    PREFERENCE,
    Player,
    States,
    as_states,
    colour,
    format_move,
    format_position,
    moves_of,
    parse_undecided,
    play_moves,
    render_text,
    tidy,
    winner,
)

_DRAWN_LINE = 8  # plies shown of a line that goes nowhere


@dataclasses.dataclass
class Options:
    """Show the exact value of positions and of every move. The first use solves the game."""

    positions: Annotated[
        tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="[POSITION ...]")
    ] = ()
    """Such as '.,.,./.,sL,./.,.,. light 2', in quotes. With none, standard input is read."""
    player: Annotated[str | None, tyro.conf.arg(metavar="SPEC")] = None
    """Set this player's move, and a net's policy, value and search, beside the truth."""
    simulations: Simulations = None
    seed: int = 0
    """For a player that samples its moves."""
    ladder: LadderFile = None
    model: ModelName = None
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def _best_line(solver: Solver, state: int, value: int) -> str:
    line: list[str] = []
    while not winner(state) and len(line) < (abs(value) or _DRAWN_LINE):
        action = int(PREFERENCE[solver.move_values(state)[0]].argmax())
        line.append(format_move(action))
        state = int(play_moves(state, action)[0])
    return " ".join(line) + ("" if winner(state) else " ...")


def _by_move(row: np.ndarray, shown: np.ndarray) -> dict[str, float]:
    return {format_move(a): round(row[a].item(), 4) for a in np.flatnonzero(shown).tolist()}


def _opinions(player: Player, states: States, rng: np.random.Generator) -> list[dict[str, Any]]:
    if not isinstance(player, SearchPlayer):
        return [{"move": format_move(action)} for action in moves_of(player, states, rng).tolist()]
    found, bare = player.think(states, rng), player.with_simulations(0).think(states, rng)
    opinions = []
    for row, action in enumerate(found.actions.tolist()):
        policy, visits, values = bare.policies[row], found.visits[row], found.move_values[row]
        opinion: dict[str, Any] = {
            "move": format_move(action),
            "value": round(float(bare.values[row]), 4),
        }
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
    print(f"With perfect play, {COLOURS[colour(state)]} {in_words(value)} ({signed(value)}).")
    print(f"Best line: {_best_line(solver, state, value)}")
    if opinion:
        print(f"The player moves {opinion['move']}, which {in_words(moves[opinion['move']])}.")
    rows = [
        [move, signed(moves[move]), in_words(moves[move])]
        for move in sorted(moves, key=lambda move: -PREFERENCE[moves[move]])
    ]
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


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "analyse", arguments)
    batches: Iterable[States] = waiting_positions()
    if options.positions:
        in_pieces = len(options.positions) == 3 and "/" not in "".join(options.positions[1:])
        texts = [" ".join(options.positions)] if in_pieces else options.positions
        batches = [as_states([parse_undecided(unquoted(tidy(text))) for text in texts])]
    elif sys.stdin and sys.stdin.isatty():
        notice("Type positions, one a line, such as: .,.,./.,.,./.,.,. dark 0")
    player = None
    if options.player is not None:
        player = load_player(
            options.player, options.simulations, options.ladder, model=options.model
        )
    rng = np.random.default_rng(options.seed)
    for states in batches:
        solver = Solver()
        opinions = _opinions(player, states, rng) if player else []
        rows = zip(*(part.tolist() for part in solver.look_up(states)), strict=True)
        for index, (value, row) in enumerate(rows):
            moves = {format_move(a): worth for a, worth in enumerate(row) if worth != ILLEGAL}
            analysis = {"position": format_position(states[index]), "value": value, "moves": moves}
            analysis |= {"player": opinions[index]} if opinions else {}
            if options.json:
                print_json(analysis)
            else:
                _print_analysis(solver, int(states[index]), analysis)
        sys.stdout.flush()
