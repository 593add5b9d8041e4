"""Certificates: the proof that a player wins against every possible reply, or a line that escapes.

The proof goes a ply at a time. Where the player is to move it follows the player's one move, and
where the opponent is to move it follows all the legal ones.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gobblers.agents.baselines import PerfectPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, play_moves
from gobblers.env.checks import Actions, States, as_states
from gobblers.env.notation import format_move, format_position, parse_undecided
from gobblers.env.player import Player, moves_of
from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.rounds import play_rounds

START = ".,.,./.,.,./.,.,. dark 0"
MAX_PROOF = 2_000_000  # positions; a player that wins slowly can make a proof too large to finish


class Certificate(Tabular):
    """Whether a player wins from `position` whatever the opponent does."""

    position: str
    holds: bool
    last_ply: int | None
    """If it holds, the ply of the round on which the slowest branch ends."""
    positions: int
    """In how many positions the player was asked for a move."""
    escape: list[str]
    """If it fails, a line that the player does not win. Empty if the proof grew past its limit."""

    def verdict(self) -> tuple[str, str]:
        """`holds`, `fails` or `unknown`, and then the size of the proof or the escaping line."""
        if self.holds:
            return "holds", f"by ply {self.last_ply}, {self.positions:,} positions"
        if self.escape:
            return "fails", " ".join(self.escape)
        return "unknown", f"given up after {self.positions:,} positions"


class _Ply(NamedTuple):
    """All the moves that a proof follows on one ply."""

    actions: Actions
    parents: np.ndarray
    """For each of them, the row of the move that led to it, in the ply before."""


def certificate(
    player: Player | str, position: str = START, *, player_moves: bool = True, seed: int = 0
) -> Certificate:
    """Try a player against every reply. It has the side to move unless `player_moves` is false.

    Each position is asked once. For a player that samples its moves, the result is therefore
    about one draw of its strategy, and proves nothing about the next.
    """
    player = load_player(player)
    solver = Solver()
    rng = np.random.default_rng(seed)
    states = as_states(parse_undecided(position))
    position = format_position(states[0])
    first_ply = rules.plies(states[0])

    asked = 0
    plies: list[_Ply] = []
    reached_by = np.zeros(1, np.int64)  # for each state, the row of its move in the newest ply
    while len(states):
        if player_moves:
            if asked + len(states) > MAX_PROOF:
                return Certificate(position, holds=False, last_ply=None, positions=asked, escape=[])
            asked += len(states)
            rows = np.arange(len(states))
            actions = moves_of(player, states, rng)
        else:
            rows, actions = np.nonzero(legal_masks(states))
        after = play_moves(states[rows], actions)
        plies.append(_Ply(actions, parents=reached_by[rows]))

        escapes = np.flatnonzero(_escapes(after, solver, player_moved=player_moves))
        if len(escapes):
            row = escapes[0]
            line = _line_to(plies, row) + _played_out(after[row], player, rng)
            escape = [format_move(action) for action in line]
            return Certificate(position, holds=False, last_ply=None, positions=asked, escape=escape)

        states, reached_by = _distinct_undecided(after)
        player_moves = not player_moves
    last_ply = first_ply + len(plies)
    return Certificate(position, holds=True, last_ply=last_ply, positions=asked, escape=[])


def _escapes(after: States, solver: Solver, player_moved: bool) -> np.ndarray:
    """Which of the states after a ply leave the player without a forced win.

    The solver only cuts a doomed proof short. One that holds was played out by the rules.
    """
    outcome = outcomes(after)  # for the side that is now to move
    players_win = rules.LOST if player_moved else rules.WON
    going = outcome == rules.UNDECIDED
    escapes: np.ndarray = ~going & (outcome != players_win)
    if player_moved:
        escapes[going] = solver.values(after[going]) >= 0
    return escapes


def _distinct_undecided(states: States) -> tuple[States, np.ndarray]:
    """The undecided states, each once, and the row in which each first appears."""
    distinct, rows = np.unique(states, return_index=True)
    going = outcomes(distinct) == rules.UNDECIDED
    return distinct[going], rows[going]


def _line_to(plies: list[_Ply], row: int) -> list[int]:
    """The actions from the start of the proof up to one move of its newest ply."""
    line = []
    for ply in reversed(plies):
        line.append(int(ply.actions[row]))
        row = ply.parents[row]
    return line[::-1]


def _played_out(state: int, player: Player, rng: np.random.Generator) -> list[int]:
    """The rest of a round in which the player has just thrown its win away, against perfect play.

    It is empty if the round is over already.
    """
    states = as_states(state)
    if outcomes(states)[0] != rules.UNDECIDED:
        return []
    return play_rounds(PerfectPlayer(), player, states, rng).actions_of(0)


def opening_certificates(player: Player | str, seed: int = 0) -> dict[str, Certificate]:
    """A certificate after each of the 27 first moves, for the side that then has the win:
    the starter after a small or a large piece, the second player after a medium one."""
    player = load_player(player)
    move_values = Solver().move_values(rules.start())[0]
    certificates = {}
    for action in np.flatnonzero(legal_masks(rules.start())).tolist():
        position = format_position(play_moves(rules.start(), action))
        starter_loses = move_values[action] < 0
        certificates[format_move(action)] = certificate(
            player, position, player_moves=starter_loses, seed=seed
        )
    return certificates


def certificate_table(certificates: Mapping[str, Certificate], *, deterministic: bool) -> Table:
    """A row for the certificate from the start and for that after each opening, by their names.

    Unless the player is `deterministic`, the title warns that they prove little.
    """
    title = "Certificates, from the start and for the winning side after each opening"
    if not deterministic:
        title += "\n(This player samples its moves, so they cover one draw of its strategy.)"
    rows = [(name, *proof.verdict()) for name, proof in certificates.items()]
    return Table(title, ("From", "", "Proof, or escape"), rows)
