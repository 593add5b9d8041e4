"""The game's step, through the thread engine."""

import dataclasses
import threading

import numpy as np
import pytest
from helpers import START, VECTORS, after, random_states, self_play, states, uniform

from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.env import format_move, legal_masks, parse_move, parse_position, play_moves
from gobblers.env.batch import outcomes, plies_played, two_ply_values
from gobblers.env.rules import BOARD, LOST, OPEN
from gobblers.env.symmetry import symmetry_classes
from gobblers.training import PRESETS, SearchSettings, SelfPlaySettings
from gobblers.training.runs.curves import self_play_scalars
from gobblers.training.selfplay.arrays import Request, allocate
from gobblers.training.selfplay.games import new_games, split_games
from gobblers.training.selfplay.step import step
from gobblers.training.selfplay.threads import play

QUIET = {"random_moves": 0, "blunders": 0, "restarts": 0, "keep": 1, "canonical": False}
QUIET |= {"end_at_proof": 0, "inner_visits": 0, "scatter": 0, "random_boards": 0, "walkers": 0}
THREATENED = "s,s,./.,.,./L,.,. dark 3"  # light threatens c3
PLAIN = PRESETS["alphazero"].search


def following(position, moves, value=0.5):
    """An evaluator that insists on a line of play, and gives every position one value."""
    line = {
        after(position, " ".join(moves.split()[:ply])): move
        for ply, move in enumerate(moves.split())
    }

    def evaluator(batch):
        logits, values = uniform(batch)
        for row, state in enumerate(batch.tolist()):
            logits[row, parse_move(line.get(state, "a1-a1"))] = 50
        return logits, values + value

    return evaluator, list(line)


def targets_along(position, moves, plies, **settings):
    """The value targets of a scripted line, by a search of one simulation that knows no rules."""
    evaluator, line = following(position, moves)
    search = dataclasses.replace(PLAIN, discount=0.9, dirichlet_weight=0)
    settings = QUIET | {"plies": plies, "simulations": 1, "sampling_plies": 0} | settings
    samples = self_play(evaluator, line[:1], search, **settings).samples
    found = dict(zip(samples.states.tolist(), samples.values.tolist(), strict=True))
    return [found.get(state) for state in line]


@pytest.mark.parametrize(
    ("position", "moves", "last"),
    [
        (".,.,./.,.,./S,.,. dark 2", "S@b1 S@a3 M@c1", 1),
        ("s,.,mL/.,.,./.,.,. dark 6", "S@a1 S@b3 c3-c2", -1),
        (START.replace("0", "57"), "S@a1 S@b3 M@c1", 0),
    ],
    ids=["a line", "uncovering", "a draw"],
)
def test_returns_go_to_the_right_side(position, moves, last):
    returns = pytest.approx([last * 0.81, -last * 0.9, last])
    assert targets_along(position, moves, 3, td_lambda=1) == returns
    assert targets_along(position, moves, 3, value_target="result") == returns
    # The root's value is the mean of the net's 0.5 and the one move's -0.45, or its result.
    own = [0.025, 0.025, (0.5 + last) / 2]
    assert targets_along(position, moves, 3) == pytest.approx(own, abs=1e-6)
    third = (own[2] + last) / 2
    second = (own[1] - 0.9 * third) / 2
    halves = [(own[0] - 0.9 * second) / 2, second, third]
    assert targets_along(position, moves, 3, td_lambda=0.5) == pytest.approx(halves, abs=1e-6)


def test_a_return_stops_at_the_iterations_end_and_at_a_random_move():
    line = (".,.,./.,.,./S,.,. dark 2", "S@b1 S@a3 M@c1")
    assert targets_along(*line, 2, td_lambda=1)[:2] == pytest.approx([-0.0225, 0.025], abs=1e-6)
    assert targets_along(*line, 2, td_lambda=1, blunders=1)[0] == pytest.approx(0.025, abs=1e-6)


def test_results_wait_for_their_game_across_iterations_and_shares():
    settings = QUIET | {"plies": 2, "simulations": 4, "value_target": "result"}
    games, samples, positions = new_games(40), [], 0
    for seed in range(12):
        played = [
            self_play(uniform, share, PLAIN, seed, **settings)
            for share in split_games(games, 1 + seed % 3)
        ]
        games = {k: np.concatenate([each.games[k] for each in played]) for k in played[0].games}
        samples += [each.samples for each in played]
        positions += sum(each.totals.positions for each in played)
        assert (games["lengths"] == plies_played(games["states"])).all()
        assert (
            plies_played(games["trail_states"])
            == np.concatenate([*map(np.arange, games["lengths"])])
        ).all()
    batch, _, values, *_ = map(np.concatenate, zip(*samples, strict=True))
    assert len(batch) + games["lengths"].sum() == positions == 12 * 40 * 2
    assert set(values) == {-1, 1}
    goes_on = plies_played(batch)[:-1] > 0  # each game's samples run from its end to its start
    assert (values[1:] == -values[:-1])[goes_on].all()


def test_self_play_has_exact_targets_where_the_rules_decide():
    chosen = [next(v for v in VECTORS if v["value"] == value) for value in (1, -1, -2, 3)]
    games = states(*(v["position"] for v in chosen), START.replace("0", "59"))
    samples = self_play(uniform, games, plies=1, simulations=256, batch=1, **QUIET).samples
    assert samples.values == pytest.approx([1, -1, -0.96, 0.96**2, 0])
    assert ((samples.policies >= 0) == legal_masks(games)).all()
    winning = np.flatnonzero(samples.policies[0] > 0)
    assert set(outcomes(play_moves(games[:1].repeat(len(winning)), winning))) == {LOST}


def test_results_are_counted_by_seat_for_games_that_began_on_the_empty_board():
    games = states(
        "s,s,./.,.,./S,S,. dark 4",  # the starter wins
        "s,s,./.,.,./S,S,. light 5",
        "s,s,./.,.,./S,S,. dark 7",
        START.replace("0", "59"),
    )
    assert "games/length" not in self_play_scalars(
        self_play(uniform, games, plies=1, **QUIET).totals, 1
    )
    whole = {"states": games, "whole": np.ones(4)}
    scalars = self_play_scalars(self_play(uniform, whole, plies=1, **QUIET).totals, 1)
    measured = [
        scalars[f"games/{key}"] for key in ("length", "starter_wins", "second_wins", "draws")
    ]
    assert measured == [(5 + 6 + 8 + 60) / 4, 0.25, 0.5, 0.25]


def moves_played(position, logits, count=4000, **settings):
    """The share of each move when many games go one ply on from a position."""

    def evaluator(batch):
        row, values = uniform(batch)
        row[:, list(map(parse_move, logits))] = list(logits.values())
        return row, values

    settings, start = QUIET | {"plies": 1, "simulations": 1} | settings, states(position)
    games = self_play(evaluator, start.repeat(count), **settings).games["states"]
    legal = np.flatnonzero(legal_masks(start))
    return {format_move(a): (games == play_moves(start, a)).mean() for a in legal}


def test_exploration_draws_safe_moves_and_blunders_draw_any():
    safe = {format_move(a) for a in np.flatnonzero(two_ply_values(states(THREATENED)) == OPEN)}
    assert moves_played(THREATENED, {"L@c3": 50})["L@c3"] == 1
    shares = moves_played(THREATENED, {"L@c3": 50}, random_moves=0.5, blunders=0.25)
    assert 1 < len(safe) < len(shares) / 2
    for move, share in shares.items():
        wanted = 0.25 * (move == "L@c3") + 0.5 * (move in safe) / len(safe) + 0.25 / len(shares)
        assert share == pytest.approx(wanted, abs=4 * (wanted / 4000) ** 0.5), move


def test_moves_are_sampled_from_the_policy_until_the_sampling_plies_are_over():
    logits = dict(zip(("L@b2", "L@a1", "S@c3"), 30 + np.log([0.6, 0.3, 0.1]), strict=True))
    shares = moves_played(START, logits)
    assert [shares[move] for move in logits] == pytest.approx([0.6, 0.3, 0.1], abs=0.025)
    assert moves_played(START.replace("0", "6"), logits, sampling_plies=6)["L@b2"] == 1


@pytest.mark.parametrize("alpha", [0.05, 0.5, 5])
def test_dirichlet_noise_has_its_mean_and_variance(alpha):
    search = SearchSettings(dirichlet_weight=0.25, dirichlet_alpha=alpha, policy_target="visits")
    work = allocate(Request(new_games(3000), SelfPlaySettings(simulations=2), search), 3000)
    step(work, np.zeros((3000, 108), np.float32), np.zeros(3000, np.float32))
    priors = work.trees.edges.prior.reshape(3000, -1)[:, :27]
    noise = (priors - 0.75 / 27) / 0.25
    assert noise.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert noise.var() == pytest.approx(26 / 27**2 / (27 * alpha + 1), rel=0.05)


def test_doubt_draws_the_positions_that_look_even_and_never_a_proven_one():
    evaluator, line = following(".,.,./.,.,./S,.,. dark 2", "S@b1 S@a3 M@c1", 0)

    def sure_of_one(batch):
        return evaluator(batch)[0], np.where(batch == line[0], 1, 0)

    search = dataclasses.replace(PLAIN, dirichlet_weight=0, proofs=True)
    settings = QUIET | {"plies": 3, "simulations": 1, "sampling_plies": 0, "restarts": 0.5}
    games = self_play(sure_of_one, np.full(4000, line[0]), search, **settings).games["states"]
    # The searched values are 0.5, 0 and a proven 1, and the weights are the squares of 1 - |value|.
    assert [(games == state).mean() for state in line] == pytest.approx([0.1, 0.4, 0], abs=0.02)
    assert (games == parse_position(START)).mean() == pytest.approx(0.5, abs=0.03)


def restarted(**settings):
    """Where games start after a win on the spot, and the position that they had to restart from."""
    won, hard = states("S,S,./.,.,./s,.,. dark 4", "L,m,./.,sM,S/l,.,. light 9")
    games = {"states": np.full(4000, won), "revisits": np.full(4000, hard)}
    settings = QUIET | {"plies": 1, "restarts": 1} | settings
    return self_play(uniform, games, **settings).games["states"], hard


@pytest.mark.parametrize("scatter", [1, 2])
def test_a_restart_moves_so_many_pieces_and_gives_a_new_undecided_board(scatter):
    games, hard = restarted(scatter=scatter)
    assert set(np.bitwise_count(games ^ (hard & BOARD))) == set(range(1, 2 * scatter + 1))
    assert not outcomes(games).any()  # which also refuses what is no state
    assert len(set(games)) > 40**scatter / 2


def test_a_share_of_restarts_are_random_boards():
    games, hard = restarted(random_boards=0.25)
    boards = games[games != hard]
    assert len(boards) == len(set(boards)) == pytest.approx(1000, abs=100)
    assert not outcomes(boards).any()
    assert np.bitwise_count(boards).mean() > 9


def test_walkers_restart_after_every_search_and_never_on_the_empty_board():
    (even,) = states(".,.,./.,L,./.,.,. light 1")
    settings = QUIET | {"walkers": 0.25, "scatter": 1}
    played = self_play(uniform, np.full(400, even), plies=1, **settings)
    games = played.games["states"]
    assert set(np.bitwise_count(games[:100] ^ (even & BOARD))) == {1, 2}
    assert (plies_played(games[100:]) == 2).all()
    assert (len(played.samples.states), played.totals.games) == (400, 0)


def test_without_scatter_there_are_no_walkers_to_repeat_one_board():
    with_walkers, without = (
        self_play(uniform, random_states(50), plies=6, simulations=8, scatter=0, walkers=share)
        for share in (0.6, 0)
    )
    np.testing.assert_equal(with_walkers, without)


def as_whole(boards):
    """Games that count, as if they had come from the empty board."""
    return {"states": boards, "whole": np.ones(len(boards), np.int8)}


def test_a_walker_makes_no_move_and_so_ends_no_game():
    won = states(next(v["position"] for v in VECTORS if v["value"] == 1)) & BOARD
    walking = QUIET | {"walkers": 0.25, "scatter": 1}
    played = self_play(uniform, as_whole(won.repeat(400)), plies=1, **walking)
    assert (played.totals.positions, played.totals.games) == (400, 300)
    settings = walking | {"value_target": "result"}  # which a walker never has
    assert self_play(uniform, as_whole(won.repeat(400)), plies=1, **settings).totals.games == 400


def test_a_share_of_games_end_at_a_proof_and_count_for_its_winner():
    lost = states(next(v["position"] for v in VECTORS if v["value"] == -2)) & BOARD
    played = self_play(
        uniform, as_whole(lost.repeat(4000)), plies=1, **QUIET | {"end_at_proof": 0.25}
    )
    ended = (played.games["states"] == parse_position(START)).sum()
    assert ended == played.totals.games == played.totals.second_wins == pytest.approx(1000, abs=100)


def test_inner_nodes_are_samples_with_their_own_targets(solver):
    roots = states(*(v["position"] for v in VECTORS if v["value"] == 5)) & BOARD
    settings = QUIET | {"plies": 1, "simulations": 2000, "inner_visits": 10**5}  # proven ones only
    batch, policies, values, *_ = self_play(uniform, roots, **settings).samples
    inner = ~np.isin(batch, roots)
    exact, move_values = solver.look_up(batch[inner])
    assert inner.sum() > len(roots) > 0
    assert (np.sign(values[inner]) == np.sign(exact)).all()
    assert (move_values[(policies[inner] > 0) & (exact > 0)[:, None]] > 0).all()
    assert ((policies >= 0) == legal_masks(batch)).all()
    assert policies.clip(0).sum(1) == pytest.approx(1, abs=1e-4)
    for off in ({"inner_visits": 0}, {"value_target": "result"}):
        assert np.isin(self_play(uniform, roots, **settings | off).samples.states, roots).all()


def test_games_leaves_and_samples_all_stay_canonical():
    def evaluator(batch):
        seen.append(batch.copy())
        return uniform(batch)

    seen = []
    played = self_play(evaluator, new_games(30), plies=12, simulations=16)
    batch = np.concatenate([*seen, played.samples.states, played.games["states"]])
    assert len(set(batch)) > 1000
    assert (symmetry_classes(batch) == batch & BOARD).all()


def test_a_position_is_kept_with_a_chance_that_surprise_raises():
    won = states("S,S,./.,.,./s,.,. dark 4").repeat(4000)
    for value, share in [(1, 0.1), (0.4, 0.4), (-1, 1)]:
        evaluator, _ = following("S,S,./.,.,./s,.,. dark 4", "L@c3", value)
        kept = self_play(evaluator, won, plies=1, keep=0.1).samples
        assert len(kept.states) / 4000 == pytest.approx(share, abs=0.03)


def test_every_game_advances_exactly_and_alike_whatever_the_batch_and_the_path(untrained):
    int8 = Int8Evaluator(untrained)
    fused, stepped = (
        self_play(evaluator, random_states(150), plies=5, simulations=8, batch=batch)
        for evaluator, batch in ((int8, 512), (int8.__call__, 7))
    )
    np.testing.assert_equal(fused.games, stepped.games)
    assert fused.totals == stepped.totals
    assert fused.totals.positions == 750
    assert sorted(fused.samples.values) == sorted(stepped.samples.values)


def test_a_cancelled_worker_returns_at_once(untrained):
    cancelled = threading.Event()
    cancelled.set()
    settings = SelfPlaySettings(plies=1000, simulations=1000)
    request = Request(new_games(1000), settings, SearchSettings())
    assert not any(play(request, Int8Evaluator(untrained), cancelled).totals)


def test_the_mean_length_of_a_game_leaves_restarts_out():
    scalars = self_play_scalars(
        self_play(uniform, new_games(100), plies=40, simulations=4).totals, 1
    )
    assert scalars["games/length"] >= 5
