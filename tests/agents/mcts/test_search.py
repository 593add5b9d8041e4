import dataclasses

import numpy as np
import pytest
from helpers import START, VECTORS, after, random_states, states, uniform

from gobblers.agents import NetPlayer, load_player, search
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.mcts.search import LONGEST_WIN
from gobblers.agents.solver import boards_worth
from gobblers.env import GobblersError, format_move, legal_masks, parse_move, parse_position, winner
from gobblers.env.rules import BOARD
from gobblers.training import SearchSettings


def vectors(*values):
    chosen = [vector for vector in VECTORS if vector["value"] in values]
    assert chosen
    return chosen, states(*(vector["position"] for vector in chosen))


def worth(chosen, actions):
    return [v["moves"][format_move(action)] for v, action in zip(chosen, actions, strict=True)]


@pytest.mark.parametrize(("value", "budget"), [(1, 1), (-1, 1), (-2, 1), (3, 256), (-4, 4000)])
def test_short_results_are_proven_and_played_best_without_any_knowledge(value, budget):
    chosen, batch = vectors(value)
    found = search(uniform, batch, budget)
    assert found.proven.all()
    assert set(worth(chosen, found.actions)) == {value}
    assert found.values == pytest.approx(np.sign(value) * 0.96 ** (abs(value) - 1))
    assert (found.simulations < budget).all()


def test_proofs_are_never_wrong(solver):
    batch = random_states(3000)
    found = search(uniform, batch, 200)
    assert 0.3 < found.proven.mean() < 1
    played = solver.move_values(batch)[np.arange(3000), found.actions]
    assert (np.sign(found.values) == np.sign(solver.values(batch)))[found.proven].all()
    assert (np.sign(found.values) == np.sign(played))[found.proven].all()


@pytest.mark.parametrize("root", ["gumbel", "puct"])
def test_shortening_finds_the_fastest_win_where_the_first_proof_is_slower(solver, root):
    evaluator = Int8Evaluator(load_player("tier:3").checkpoint)  # a strong net is seldom slow
    batch = np.concatenate([boards_worth(3, 5)[::4000], *(boards_worth(n, n)[:99] for n in (4, 6))])
    exact, move_values = solver.look_up(batch)
    plain, short = (
        search(evaluator, batch, 2000, settings=SearchSettings(root=root, shorten=on), details=True)
        for on in (False, True)
    )
    assert plain.proven.mean() > 0.9
    assert (short.proven == plain.proven).all()
    before, now = (move_values[np.arange(len(batch)), each.actions] for each in (plain, short))
    assert (before >= exact + 2)[plain.proven].any()
    assert ((now == exact) | (now == exact | 1))[plain.proven].all()  # the rare even wins, too
    assert (short.values <= 0.96 ** (exact - 1) + 1e-6)[plain.proven].all()

    assert (short.visits.sum(axis=1) == short.simulations).all()
    assert short.simulations.max() <= 2000
    assert (short.lines[:, 0] == short.actions).all()
    assert (short.policies.argmax(axis=1) == short.actions).all()
    changed = np.nan_to_num(short.move_values) != np.nan_to_num(plain.move_values)
    assert (move_values[changed] > 0).all()  # a win that is too slow is not shown as a loss
    assert (short.move_values[changed] > 0).all()


def test_a_node_sees_two_plies_and_no_more():
    chosen, batch = vectors(5, 7)
    assert not search(uniform, batch, 1).proven.any()
    assert not {-1, -2} & set(worth(chosen, search(uniform, batch, 1).actions))


def test_the_move_limit_bounds_the_search_and_no_result_leaks_across_plies():
    board = vectors(3)[0][0]["position"].rsplit(maxsplit=1)[0]
    found = search(uniform, states(f"{board} 57", f"{board} 58", f"{board} 57"), 5000)
    assert found.proven.all()
    assert found.values == pytest.approx([0.96**2, 0, 0.96**2])


def test_a_simulation_costs_at_most_one_evaluation_and_the_net_is_called_once_a_batch():
    sizes = []

    def counting(batch):
        sizes.append(len(batch))
        return uniform(batch)

    found = search(counting, np.full(300, parse_position(START)), 16)
    assert sizes == [300] * 17
    assert (found.simulations == 16).all()
    assert (found.evaluations == 17).all()


def test_values_steer_the_search_against_the_priors():
    def dislikes_a_centre_held_against_it(batch):
        logits = np.zeros((len(batch), 108))
        logits[:, parse_move("S@a1")] = 2
        holds = (batch >> (18 + 4) & 1) - (batch >> (27 + 18 + 4) & 1)
        return logits, 0.9 * holds

    found = search(dislikes_a_centre_held_against_it, states(START), 200)
    assert format_move(found.actions[0]) == "L@b2"
    assert found.policies[0, found.actions[0]] > 0.9


def test_zero_simulations_is_the_bare_net_under_the_mask():
    def prefers_to_lose(batch):
        logits, values = uniform(batch)
        logits[:, [parse_move("a1-a1"), parse_move("c3-c1")]] = 9, 5
        return logits, values

    position = states("s,s,mL/.,.,./S,M,. dark 6")
    assert format_move(search(prefers_to_lose, position, 0).actions[0]) == "c3-c1"
    assert format_move(search(prefers_to_lose, position, 1).actions[0]) in {"L@c1", "M@c1", "S@c1"}


@pytest.mark.parametrize("budget", [0, 8])
def test_priors_that_underflow_still_give_a_legal_move_and_a_target(budget):
    def extreme(batch):
        return np.where(legal_masks(batch), -1e6 * np.arange(1, 109), 1e6), np.zeros(len(batch))

    batch = random_states(100)
    found = search(extreme, batch, budget)
    assert legal_masks(batch)[np.arange(100), found.actions].all()
    assert found.policies.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not found.policies[~legal_masks(batch)].any()


@pytest.mark.parametrize("budget", [0, 8])
@pytest.mark.parametrize("part", [0, 1])
def test_a_net_that_returns_nan_gets_a_clear_error(budget, part):
    def broken(batch):
        answer = uniform(batch)
        answer[part][-1] = np.nan
        return answer

    with pytest.raises(GobblersError, match="NaN"):
        search(broken, states(START), budget)


def test_a_result_depends_on_neither_the_batch_nor_earlier_queries():
    evaluator, batch = Int8Evaluator(load_player("champion").checkpoint), random_states(150)
    together = search(evaluator, batch, 24)
    reordered = search(evaluator, batch[::-1], 24, batch=7)
    alone = [search(evaluator, state, 24).values[0] for state in batch]
    assert (together.policies == reordered.policies[::-1]).all()
    assert together.values.tolist() == alone


def test_a_finished_round_has_no_move():
    with pytest.raises(GobblersError, match="over"):
        search(uniform, states("S,M,L/.,.,./.,.,. light 5"), 8)


@pytest.mark.parametrize("root", ["gumbel", "puct"])
@pytest.mark.parametrize("look_ahead", [True, False])
@pytest.mark.parametrize("proofs", [True, False])
@pytest.mark.parametrize("backup", ["blend", "mean"])
def test_every_kind_of_search_is_sound_on_the_vectors(root, look_ahead, proofs, backup):
    settings = SearchSettings(
        root=root, look_ahead=look_ahead, proofs=proofs, backup=backup, per_candidate=1
    )
    batch = states(*(vector["position"] for vector in VECTORS))
    found = search(uniform, batch, 400, settings=settings, details=True)
    exact = np.array([vector["value"] for vector in VECTORS])
    assert (np.array(worth(VECTORS, found.actions))[exact == 1] > 0).all()
    assert (np.sign(found.values) == np.sign(exact))[found.proven].all()
    assert found.proven[exact == 1].all() == (look_ahead or proofs)
    assert found.proven[exact == 3].any() == proofs
    assert (found.visits.sum(axis=1) == found.simulations).all()
    assert (found.evaluations <= found.simulations + 1).all()
    assert found.policies.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not found.policies[~legal_masks(batch)].any()


def test_a_proven_line_is_played_to_its_end():
    chosen, batch = vectors(3)
    found = search(uniform, batch, 256, details=True)
    for vector, line in zip(chosen, found.lines, strict=True):
        moves = " ".join(map(format_move, line[line >= 0]))
        assert (len(moves.split()), winner(after(vector["position"], moves))) == (
            3,
            vector["position"].split()[1],
        )


@pytest.mark.parametrize("root", ["gumbel", "puct"])
@pytest.mark.parametrize(("distance", "budget"), [(3, 500), (5, 20_000)])
def test_a_large_budget_finds_short_wins_against_a_net_that_is_sure_and_wrong(
    distance, budget, root, solver
):
    def liar(batch):
        values, moves = map(np.sign, solver.look_up(batch))
        return np.where(moves == values[:, None], -40, 0), -values

    def found(**settings):
        result = search(liar, boards, budget, settings=SearchSettings(root=root, **settings))
        return result.proven & (solver.move_values(boards)[np.arange(20), result.actions] > 0)

    boards = np.random.default_rng(0).choice(boards_worth(distance, distance), 20)
    assert found().all()
    assert distance == 3 or not found(flatten=0).all()


def test_near_the_move_limit_the_champion_searches_on_for_a_proof(solver):
    late = states(".,Sm,./.,sm,SM/l,L,. dark 49")
    batch, net = np.append(late & BOARD, late), load_player("champion").checkpoint
    once = dataclasses.replace(net, search=dataclasses.replace(net.search, limit_factor=1))
    before, found = (NetPlayer(each).think(batch, None) for each in (once, net))
    assert solver.move_values(late)[0, [before.actions[1], found.actions[1]]].tolist() == [0, 11]
    assert (before.proven[1], found.proven[1], found.lines[1, 0]) == (False, True, found.actions[1])
    assert found.visits[0].tolist() == before.visits[0].tolist()  # with plies to spare


def test_the_champion_finds_a_win_that_its_net_gives_a_thousandth(solver):
    late = states(".,.,l/l,.,smL/S,.,. dark 51")
    assert solver.move_values(late)[0, load_player("champion").choose(late, None)[0]] == 9


def test_no_winning_move_takes_longer_than_the_search_assumes(solver):
    assert 1 - solver._table.min() == LONGEST_WIN
