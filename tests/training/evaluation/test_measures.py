import json

import numpy as np
import pytest
from helpers import START, VECTORS, after, states

from gobblers.agents import NetPlayer, PolicyPlayer, load_player
from gobblers.env import GobblersError, format_move, format_position, parse_move, winner
from gobblers.env.batch import pick, plies_played
from gobblers.env.notation import stacks, tray
from gobblers.env.rules import colour
from gobblers.training.evaluation import (
    certificate,
    exam,
    exam_positions,
    habits,
    match,
    round_robin,
)
from gobblers.training.evaluation.move_habits import occasions
from gobblers.training.evaluation.statistics import rate_of


def test_exam_positions_are_as_defined(solver):
    asked = exam_positions(5000, seed=3)
    moves = solver.move_values(asked)
    assert len({format_position(state).rsplit(maxsplit=1)[0] for state in asked}) == 5000
    assert plies_played(asked).min() == 2
    assert solver.values(asked).min() == 3
    assert ((moves <= 0) & (moves > -128)).any(axis=1).all()
    assert len({(colour(state) + plies_played(state)) % 2 for state in asked}) == 2
    assert (exam_positions(100, seed=3) == asked[:100]).all()
    assert (exam_positions(100, seed=4) != asked[:100]).any()


def test_the_exam_counts_the_moves_that_are_not_wins(solver):
    assert exam("perfect", 2000).mistakes.count == 0
    result, moves = exam("random", 2000), solver.move_values(exam_positions(2000))
    expected = 1 - ((moves > 0).sum(axis=1) / (moves > -128).sum(axis=1)).mean()
    assert result.mistakes.rate == pytest.approx(expected, abs=0.03)
    assert sum(rate.count for rate in result.by_distance.values()) == result.mistakes.count
    assert result.untrained is None
    for mistake in result.worst:
        row = solver.move_values(states(mistake.position))[0]
        assert (mistake.value, row[parse_move(mistake.move)]) == (3, mistake.move_value)
    assert exam("lookahead:3", 2000).by_distance[3].count == 0


def test_a_nets_exam_stands_beside_random_weights(solver):
    result = exam(load_player("champion", 8), 1000)
    assert result.untrained.low > 10 * result.mistakes.high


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


def test_habits_of_known_players(solver):
    perfect, one, two = (
        {k: r.rate for k, r in habits(spec, 500).items()}
        for spec in ("perfect", "lookahead:1", "lookahead:2")
    )
    assert (perfect["takes_wins"], perfect["defends"], perfect["punishes"]) == (1, 1, 1)
    assert perfect["wastes_large"] == 0 < one["wastes_large"]
    assert one["takes_wins"] == two["defends"] == 1
    assert one["defends"] < 0.5
    assert two["punishes"] < 1
    assert one["takes_centre"] == pytest.approx(1 / 9, abs=0.05)


def test_wandering_is_counted_by_the_round(solver):
    def preferring(*moves):
        """It plays the first of these that is legal, and else a piece from the tray, if it can."""
        order = np.arange(108.0) + 1
        order[[parse_move(move) for move in moves]] = 200 - np.arange(len(moves))
        return PolicyPlayer(lambda _, masks: (masks * order).argmax(1))

    def to_empty_cells(observations, masks):
        empty = observations[:, :54].reshape(-1, 6, 9).sum(1) == 0
        return (masks * (np.arange(108) + 1 + 1000 * np.tile(empty, 12))).argmax(1)

    tidy = habits(PolicyPlayer(to_empty_cells), 200)
    assert (tidy["moves_early"].count, tidy["moves_early"].total) == (0, 200)
    assert tidy["covers_own"].rate < 0.05
    assert habits(preferring("a1-b2", "a1-c3", "L@a1"), 200)["moves_early"].rate > 0.8
    assert habits(preferring("S@a1", "L@a1"), 200)["covers_own"].rate > 0.7


def test_habit_positions_are_as_defined(solver):
    uncovered = occasions("punishes", 200, 0)[0]
    for state, previous in zip(uncovered.states, uncovered.previous, strict=True):
        is_mine = str.islower if colour(state) else str.isupper
        pairs = zip(stacks(previous), stacks(state), strict=True)
        assert any(old[:-1] == new and is_mine(new[-1]) for old, new in pairs)
    for state in occasions("wastes_large", 200, 0)[0].states:
        assert tray(state, colour(state)).upper().count("L") == 1
    for state in occasions("takes_centre", 200, 0)[0].states:
        assert stacks(state)[4] == "."
        assert len(tray(state, colour(state))) == 6
    threatened = occasions("defends", 200, 0)[0].states
    passed = [
        format_position(s).replace(*(("light", "dark") if colour(s) else ("dark", "light")))
        for s in threatened
    ]
    assert set(solver.values(states(*passed))) == {1}


def test_a_match_swaps_seats_and_counts_its_distinct_games(untrained):
    player = NetPlayer(untrained, 0)
    varied, repeated = match(player, player, 400), match(player, player, 400, opening_plies=0)
    assert (varied.distinct_games, repeated.distinct_games) == (400, 2)
    assert varied.score == repeated.score == 0.5
    strong = match("lookahead:2", "random", 200)
    assert strong.wins > 180
    assert strong.wins + strong.draws + strong.losses == 200


def test_a_round_robin_orders_players():
    arena = round_robin({name: name for name in ("random", "lookahead:1", "lookahead:3")}, 200)
    first, second, third = arena.ratings.values()
    assert 0 == first.elo < second.low < second.elo < second.high < third.low
    assert (
        arena.matches["random"]["lookahead:1"].wins == arena.matches["lookahead:1"]["random"].losses
    )


def test_an_outside_agent_plays_and_its_illegal_moves_are_refused(solver):
    assert match(PolicyPlayer(lambda _, masks: masks.argmax(1)), "lookahead:2", 50).score < 0.2
    with pytest.raises(GobblersError, match="illegal"):
        exam(PolicyPlayer(lambda observations, _: np.zeros(len(observations))), 10)


def test_wilsons_interval_against_known_values():
    rate = rate_of(np.arange(100) < 10)
    assert (rate.low, rate.high) == pytest.approx((0.0552, 0.1744), abs=1e-4)


@pytest.mark.extended
def test_evaluate_prints_tables_or_json(solver, cli):
    flags = ("tier:2", "lookahead:3", "--positions", 300, "--games", 20)
    report = json.loads(cli("evaluate", *flags, "--json").out)
    measured = report["players"]["tier:2"]
    assert (measured["exam"]["mistakes"]["total"], len(measured["certificates"])) == (300, 28)
    assert len(measured["habits"]) == 7
    assert list(report["arena"]["ratings"]) == ["random", "lookahead:2", "tier:2", "lookahead:3"]
    tables = cli("evaluate", *flags).out
    assert f"{measured['exam']['mistakes']['rate']:.2%}" in tables
    assert measured["exam"]["worst"][0]["position"] in tables


def test_analyse_speaks_plainly_and_shows_the_net(solver, cli):
    text = cli("analyse", *START.split(), "--player", "champion", "--simulations", 8).out
    assert "dark wins in 13 plies" in text
    assert text.index("+13") < text.index("+15") < text.index("-14") < text.index("-12")
    line = text.partition("Best line: ")[2].splitlines()[0]
    assert (len(line.split()), winner(after(START, line))) == (13, "dark")
    answer = json.loads(cli("analyse", START, "--player", "tier:6", "--json").out)
    assert answer["moves"] == VECTORS[0]["moves"]
    assert sum(answer["player"]["policy"].values()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("count", "total", "shown"),
    [
        (0, 100, "0.00% "),
        (1, 3, "33.33% "),
        (1, 500, "0.20% "),
        (15, 200_000, "0.0075% (0.0045% "),
        (199_997, 200_000, "99.9985% "),
        (100, 100, "100.00% "),
    ],
)
def test_a_rate_near_none_or_all_keeps_two_digits(count, total, shown):
    assert str(rate_of(np.arange(total) < count)).startswith(shown)
