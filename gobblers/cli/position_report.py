"""What `analyse` finds out about a position, and how it shows that as text or as JSON."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gobblers.agents.mcts.search import SearchResult
from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver
from gobblers.env import format_move, format_position, play_moves, render_text, rules, winner
from gobblers.env.checks import States
from gobblers.env.notation import COLOURS, format_value, value_in_words
from gobblers.env.player import Player, moves_of
from gobblers.support.display import print_table

_DRAWN_LINE = 8  # the plies shown of a best line that goes nowhere
_DECIMALS = 4  # of a net's figures


class NetOpinion(NamedTuple):
    """What a net makes of a position before any search. The fields are keys of the JSON."""

    value: float
    policy: dict[str, float]


class SearchOpinion(NamedTuple):
    """What a search makes of a position. The fields are keys of the JSON."""

    searched_value: float
    visits: dict[str, float]
    move_values: dict[str, float]
    line: list[str]
    """The moves that it expects from both sides."""


class Opinion(NamedTuple):
    """A player's move, with what its net and its search think, if it has those."""

    move: str
    net: NetOpinion | None = None
    search: SearchOpinion | None = None

    def as_json(self) -> dict[str, object]:
        """The move and the figures that there are, side by side in one dict."""
        entries: dict[str, object] = {"move": self.move}
        if self.net:
            entries |= self.net._asdict()
        if self.search:
            entries |= self.search._asdict()
        return entries


class PositionReport(NamedTuple):
    """A position's exact value, that of each legal move, and a player's opinion if one is asked."""

    state: int
    value: int
    move_values: dict[str, int]
    opinion: Opinion | None

    def as_json(self) -> dict[str, object]:
        """The line that `analyse --json` prints for this position."""
        entries: dict[str, object] = {
            "position": format_position(self.state),
            "value": self.value,
            "moves": self.move_values,
        }
        if self.opinion:
            entries["player"] = self.opinion.as_json()
        return entries


def report_on(
    states: States, solver: Solver, player: Player | None, rng: np.random.Generator
) -> Iterator[PositionReport]:
    """A report on each of a batch of undecided states. The player is asked about all at once."""
    opinions = None if player is None else _opinions_of(player, states, rng)
    values, move_values = solver.look_up(states)
    for row, state in enumerate(states.tolist()):
        legal_values = {
            format_move(action): value
            for action, value in enumerate(move_values[row].tolist())
            if value != rules.ILLEGAL
        }
        yield PositionReport(
            state=state,
            value=int(values[row]),
            move_values=legal_values,
            opinion=opinions[row] if opinions else None,
        )


def _opinions_of(player: Player, states: States, rng: np.random.Generator) -> list[Opinion]:
    """Ask a player about each of the states."""
    if not isinstance(player, SearchPlayer):
        return [Opinion(format_move(action)) for action in moves_of(player, states, rng).tolist()]
    searched = player.think(states, rng)
    unsearched = player.with_simulations(0).think(states, rng)
    return [
        Opinion(
            move=format_move(action),
            net=_net_opinion(unsearched, row),
            search=_search_opinion(searched, row) if player.simulations else None,
        )
        for row, action in enumerate(searched.actions.tolist())
    ]


def _net_opinion(unsearched: SearchResult, row: int) -> NetOpinion:
    policy = unsearched.policies[row]
    return NetOpinion(
        value=round(float(unsearched.values[row]), _DECIMALS),
        policy=_by_move(policy, shown=policy > 0),
    )


def _search_opinion(searched: SearchResult, row: int) -> SearchOpinion:
    visits = searched.visits[row]
    move_values = searched.move_values[row]
    return SearchOpinion(
        searched_value=round(float(searched.values[row]), _DECIMALS),
        visits=_by_move(visits, shown=visits > 0),
        move_values=_by_move(move_values, shown=~np.isnan(move_values)),
        line=[format_move(action) for action in searched.lines[row].tolist() if action >= 0],
    )


def _by_move(figures: np.ndarray, shown: np.ndarray) -> dict[str, float]:
    """Those of the 108 actions' figures that a mask picks, rounded, by each move's notation."""
    return {
        format_move(action): round(figures[action].item(), _DECIMALS)
        for action in np.flatnonzero(shown).tolist()
    }


def print_report(report: PositionReport, solver: Solver) -> None:
    """Print the board, what perfect play and the player make of it, and a table of the moves."""
    state = report.state
    side = COLOURS[rules.colour(state)]
    result = f"{value_in_words(report.value)} ({format_value(report.value)})"
    print(f"{format_position(state)}\n\n{render_text(state)}\n")
    print(f"With perfect play, {side} {result}.")
    print(f"Best line: {_best_line(solver, state, report.value)}")
    if report.opinion:
        _print_opinion(report.opinion, report.move_values)
    columns = _move_columns(report)
    print_table("", columns.keys(), zip(*columns.values(), strict=True))


def _best_line(solver: Solver, state: int, value: int) -> str:
    """The moves of perfect play up to the end of the round, or the first few if it is drawn."""
    plies = _DRAWN_LINE if value == 0 else abs(value)
    line: list[str] = []
    while not winner(state) and len(line) < plies:
        action = int(rules.PREFERENCE[solver.move_values(state)[0]].argmax())
        line.append(format_move(action))
        state = int(play_moves(state, action)[0])
    if not winner(state):
        line.append("...")
    return " ".join(line)


def _print_opinion(opinion: Opinion, exact_values: dict[str, int]) -> None:
    print(f"The player moves {opinion.move}, which {value_in_words(exact_values[opinion.move])}.")
    if opinion.net:
        print(f"Its net values the position at {opinion.net.value:+.2f}, on a scale of -1 to +1.")
    if opinion.search:
        line = " ".join(opinion.search.line)
        print(f"Its search values it at {opinion.search.searched_value:+.2f}, and expects: {line}")


def _move_columns(report: PositionReport) -> dict[str, list[object]]:
    """The table of the moves, from the best down, as a column under each heading."""
    exact = report.move_values
    moves = sorted(exact, key=lambda move: -rules.PREFERENCE[exact[move]])
    columns: dict[str, list[object]] = {
        "Move": list(moves),
        "Value": [format_value(exact[move]) for move in moves],
        "Result": [value_in_words(exact[move]) for move in moves],
    }
    if report.opinion and report.opinion.net:
        policy = report.opinion.net.policy
        columns["Net's policy"] = [f"{policy.get(move, 0):6.1%}" for move in moves]
    if report.opinion and report.opinion.search:
        visits = report.opinion.search.visits
        searched = report.opinion.search.move_values
        columns["Visits"] = [visits.get(move, "") for move in moves]
        columns["Searched value"] = [
            f"{searched[move]:+.2f}" if move in searched else "" for move in moves
        ]
    return columns
