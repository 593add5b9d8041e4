"""Certificates: a player against every possible reply."""

import numpy as np

from gobblers.agents.baselines import PerfectPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, play_moves
from gobblers.env.checks import Actions, States, as_states
from gobblers.env.notation import format_move, format_position, parse_undecided
from gobblers.env.player import Player, moves_of
from gobblers.support.display import Tabular
from gobblers.training.evaluation.arena import play_rounds

START = ".,.,./.,.,./.,.,. dark 0"
MAX_PROOF = 2_000_000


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
        if self.holds:
            return "holds", f"by ply {self.last_ply}, {self.positions:,} positions"
        if self.escape:
            return "fails", " ".join(self.escape)
        return "unknown", f"given up after {self.positions:,} positions"


def _trace(trail: list[tuple[np.ndarray, Actions]], row: int) -> list[int]:
    """The actions that led to a row of the newest ply."""
    line = []
    for parents, actions in reversed(trail):
        line.append(int(actions[row]))
        row = parents[row]
    return line[::-1]


def _slipped(after: States, solver: Solver, player_moved: bool) -> np.ndarray:
    """Which moves leave the player without a forced win.

    The solver only cuts a doomed proof short. One that holds was played out by the rules.
    """
    results = outcomes(after)
    going = results == rules.UNDECIDED
    slipped: np.ndarray = ~going & (results != (rules.LOST if player_moved else rules.WON))
    if player_moved:
        slipped[going] = solver.values(after[going]) >= 0
    return slipped


def certificate(
    player: Player | str, position: str = START, *, player_moves: bool = True, seed: int = 0
) -> Certificate:
    """Try a player against every reply. It has the side to move unless `player_moves` is false.

    Each position is asked once. For a player that samples its moves, the result is therefore
    about one draw of its strategy, and proves nothing about the next.
    """
    player, solver, rng = load_player(player), Solver(), np.random.default_rng(seed)
    states, asked = as_states(parse_undecided(position)), 0
    position, last_ply = format_position(states[0]), rules.plies(states[0])
    trail: list[tuple[np.ndarray, Actions]] = []
    rows = np.zeros(1, np.int64)  # where each state stands in the newest ply of the trail
    while len(states):
        if player_moves:
            if asked + len(states) > MAX_PROOF:
                return Certificate(position, False, None, asked, [])
            asked += len(states)
            parents, actions = np.arange(len(states)), moves_of(player, states, rng)
        else:
            parents, actions = np.nonzero(legal_masks(states))
        after = play_moves(states[parents], actions)
        trail.append((rows[parents], actions))
        slips = np.flatnonzero(_slipped(after, solver, player_moves))
        if len(slips):
            slip = after[slips[:1]][outcomes(after[slips[:1]]) == rules.UNDECIDED]
            moves = play_rounds(PerfectPlayer(), player, slip, rng).moves
            rest = moves[moves >= 0].tolist()
            line = [format_move(action) for action in _trace(trail, slips[0]) + rest]
            return Certificate(position, False, None, asked, line)
        states, rows = np.unique(after, return_index=True)
        going = outcomes(states) == rules.UNDECIDED
        states, rows = states[going], rows[going]
        player_moves, last_ply = not player_moves, last_ply + 1
    return Certificate(position, True, last_ply, asked, [])


def opening_certificates(player: Player | str, seed: int = 0) -> dict[str, Certificate]:
    """A certificate after each of the 27 first moves, for the side that then has the win:
    the starter after a small or a large piece, the second player after a medium one."""
    player, values, found = load_player(player), Solver().move_values(rules.start())[0], {}
    for action in np.flatnonzero(legal_masks(rules.start())).tolist():
        after, is_lost = format_position(play_moves(rules.start(), action)), values[action] < 0
        found[format_move(action)] = certificate(player, after, player_moves=is_lost, seed=seed)
    return found
