"""`gobblers analyse`."""

import dataclasses
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import tyro

from gobblers._base import notice
from gobblers._cli.options import Json, LadderFile, Simulations, parse
from gobblers._cli.positions import waiting_positions
from gobblers._cli.tables import print_json, print_table
from gobblers.agents._exact import Solver
from gobblers.agents._players import NetPlayer, load_player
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
    parse_undecided,
    play_moves,
    render_text,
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
    """Set this player's move, and a net's policy and value, beside the truth."""
    simulations: Simulations = None
    seed: int = 0
    """For a player that samples its moves."""
    ladder: LadderFile = None
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def _in_words(value: int) -> str:
    if value == 0:
        return "draws"
    when = "on the spot" if abs(value) == 1 else f"in {abs(value)} plies"
    return f"{'wins' if value > 0 else 'loses'} {when}"


def _best_line(solver: Solver, state: int, value: int) -> str:
    line: list[str] = []
    while not winner(state) and len(line) < (abs(value) or _DRAWN_LINE):
        action = int(PREFERENCE[solver.move_values(state)[0]].argmax())
        line.append(format_move(action))
        state = int(play_moves(state, action)[0])
    return " ".join(line) + ("" if winner(state) else " ...")


def _opinions(player: Player, states: States, rng: np.random.Generator) -> list[dict[str, Any]]:
    opinions: list[dict[str, Any]] = [
        {"move": format_move(action)} for action in player.choose(states, rng).tolist()
    ]
    if isinstance(player, NetPlayer):
        bare = NetPlayer(player.checkpoint, 0).think(states, rng)
        for opinion, value, policy in zip(opinions, bare.values, bare.policies, strict=True):
            shares = {format_move(a): round(p, 4) for a, p in enumerate(policy.tolist()) if p}
            opinion |= {"value": round(float(value), 4), "policy": shares}
    return opinions


def _print_analysis(solver: Solver, state: int, analysis: dict[str, Any]) -> None:
    value, moves, opinion = analysis["value"], analysis["moves"], analysis.get("player", {})
    print(f"{analysis['position']}\n\n{render_text(state)}\n")
    exact = f"{value:+}" if value else "0"
    print(f"With perfect play, {COLOURS[colour(state)]} {_in_words(value)} ({exact}).")
    print(f"Best line: {_best_line(solver, state, value)}")
    if opinion:
        print(f"The player moves {opinion['move']}, which {_in_words(moves[opinion['move']])}.")
    rows = [
        [move, f"{moves[move]:+}" if moves[move] else "0", _in_words(moves[move])]
        for move in sorted(moves, key=lambda move: -PREFERENCE[moves[move]])
    ]
    headings = ["Move", "Value", "Result"]
    if "policy" in opinion:
        print(f"Its net values the position at {opinion['value']:+.2f}, on a scale of -1 to +1.")
        headings.append("Net's policy")
        for row in rows:
            row.append(f"{opinion['policy'].get(row[0], 0):6.1%}")
    print_table("", headings, rows)


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "analyse", arguments)
    batches: Iterable[States] = waiting_positions()
    if options.positions:
        unquoted = len(options.positions) == 3 and "/" not in "".join(options.positions[1:])
        texts = [" ".join(options.positions)] if unquoted else options.positions
        batches = [as_states([parse_undecided(text) for text in texts])]
    elif sys.stdin and sys.stdin.isatty():
        notice("Type positions, one a line, such as: .,.,./.,.,./.,.,. dark 0")
    player = None
    if options.player is not None:
        player = load_player(options.player, options.simulations, options.ladder)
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
