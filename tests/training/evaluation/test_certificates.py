"""Certificates, and the lines that escape them."""

import numpy as np
from helpers import START, after

from gobblers.agents import NetPlayer, load_player
from gobblers.env import format_move, format_position, winner
from gobblers.env.batch import pick, plies_played
from gobblers.training.evaluation import certificate


def test_a_certificate_holds_for_perfect_play_in_either_seat(solver):
    proof = certificate("perfect")
    assert (proof.holds, proof.last_ply, proof.escape) == (True, 13, [])
    second = certificate("perfect", format_position(after(START, "M@b2")))
    waiting = certificate("perfect", format_position(after(START, "L@b1")), player_moves=False)
    assert (second.last_ply, waiting.last_ply) == (12, 15)
    assert not certificate("perfect", player_moves=False).holds
    assert not certificate("perfect", START.replace("0", "48")).holds


def test_a_failed_certificate_shows_a_line_that_the_player_really_plays(solver, untrained):
    player = NetPlayer(untrained, 8)
    proof = certificate(player)
    assert not proof.holds
    assert winner(after(START, " ".join(proof.escape))) in {"light", "draw"}
    for ply in range(0, len(proof.escape), 2):
        state = after(START, " ".join(proof.escape[:ply]))
        assert format_move(player.choose(np.array([state]), None)[0]) == proof.escape[ply]


def test_one_slip_deep_in_the_tree_breaks_a_certificate(solver):
    class SlipsOnce:
        def choose(self, batch, rng):
            actions = load_player("perfect").choose(batch, rng)
            if plies_played(batch)[0] == 8:
                moves = solver.move_values(batch[-1:])
                actions[-1] = pick((moves <= 0) & (moves > -128), rng)[0]
            return actions

    assert not certificate(SlipsOnce()).holds
