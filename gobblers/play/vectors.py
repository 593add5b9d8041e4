"""Test vectors for a port of the tiers: positions, with each tier's chance of each move."""

import json
from pathlib import Path

import numpy as np

from gobblers.agents.attention import write_saliences
from gobblers.agents.ladder import Ladder
from gobblers.agents.move_chances import logits_of, move_chances
from gobblers.agents.players import NetPlayer
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, pick, play_moves, two_ply_values
from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_position
from gobblers.play.portable import manner_without_a_tree
from gobblers.support.files import write_atomically

VERSION = 1
_ROUNDS = 8  # from which the positions come, half of them started by each side
_CARELESS_SHARE = 0.15  # of their moves may allow a win, so that wins and threats come up too


def _positions() -> States:
    """Positions from every ply up to the limit, from rounds of random moves that nobody wins."""
    rng = np.random.default_rng(0)
    states = np.array([rules.start(number % 2) for number in range(_ROUNDS)])
    found = []
    while len(states):
        found.append(states)
        values = two_ply_values(states)
        is_careless = rng.random((len(states), 1)) < _CARELESS_SHARE
        goes_on = (values == rules.OPEN) | (is_careless & (values == -2))  # -2 allows a win
        moves = np.where(goes_on.any(axis=1, keepdims=True), goes_on, legal_masks(states))
        states = play_moves(states, pick(moves, rng))
        states = states[outcomes(states) == rules.UNDECIDED]
    return np.array(list(dict.fromkeys(np.concatenate(found).tolist())))


def _columns(player: NetPlayer, states: States) -> dict[str, np.ndarray]:
    """What a tier works out for each move, `[N, 108]`, in the order in which it does so."""
    columns = {"logits": logits_of(player, states)}
    if player.attention is not None:
        columns["saliences"] = np.zeros((len(states), rules.ACTIONS))
        write_saliences(states, player.attention, columns["saliences"])
    columns["probabilities"] = move_chances(player, states)
    return columns


def export_vectors(ladder: Ladder, path: Path) -> None:
    """Write JSON Lines with one position on each. A tier that searches raises `GobblersError`."""
    for number, tier in enumerate(ladder.tiers, 1):
        manner_without_a_tree(tier, number)
    states = _positions()
    tiers = [_columns(tier.player, states) for tier in ladder.tiers]
    lines = []
    for row, legal in enumerate(legal_masks(states)):
        actions = np.flatnonzero(legal).tolist()
        vector = {
            "version": VERSION,
            "ladder": ladder.digest,
            "position": format_position(states[row]),
            "actions": actions,
            "moves": [format_move(action) for action in actions],
            "tiers": [
                {name: column[row, legal].tolist() for name, column in columns.items()}
                for columns in tiers
            ],
        }
        lines.append(json.dumps(vector) + "\n")
    write_atomically(path, "".join(lines).encode())
