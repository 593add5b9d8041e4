"""The census, the values, the split and the data sets."""

import dataclasses
import json
import zlib

import numpy as np
import own_nets
import pytest
from helpers import OWN, VECTORS, random_states, states, uniform

from gobblers.agents import PolicyPlayer, SearchPlayer, load_player
from gobblers.agents.solver import boards_worth
from gobblers.env import GobblersError, images, observe, parse_move
from gobblers.env.batch import plies_played
from gobblers.env.rules import other_side
from gobblers.training.evaluation import (
    census,
    census_positions,
    census_progress,
    certificate,
    dataset,
    exam,
    exam_positions,
    habits,
    match,
    round_robin,
    value_errors,
)
from gobblers.training.evaluation.positions import on_side
from gobblers.training.evaluation.statistics import mean_of, ratings


def classes(batch):
    return images(batch & (2**54 - 1)).min(axis=1)


@pytest.mark.extended
def test_the_census_has_the_known_counts(solver):
    deep, whole = census_positions(None, deep=True), census_positions(None)
    assert len(np.unique(classes(deep))) == len(deep) == 347_639
    assert 10_000_000 < len(whole) < 10_749_709  # those are all the wins in 3 plies or more
    assert len(boards_worth(0, 0)) == 104_224
    assert [len(boards_worth(value, value)) for value in (19, -20, 21, -22, 23, -24)] == [
        317,
        126,
        46,
        33,
        5,
        1,
    ]
    sample = census_positions(20_000, seed=1)
    values, moves = solver.look_up(sample)
    assert (values.min(), plies_played(sample).max(), len(set(classes(sample)))) == (3, 0, 20_000)
    assert ((moves <= 0) & (moves > -128)).any(axis=1).all()
    assert (values >= 9).mean() == pytest.approx(len(deep) / len(whole), abs=0.005)


def test_it_counts_by_distance_and_lists_every_mistake(solver):
    assert census("perfect", 2000).mistakes.count == 0
    result = census("lookahead:3", 2000)
    assert result.by_distance[3].count == 0 < result.by_distance[5].count
    listed = list(result.all_mistakes())
    assert (len(listed), listed[:5]) == (result.mistakes.count, result.worst)
    values, moves = solver.look_up(states(*(mistake.position for mistake in listed)))
    assert [(m.value, m.move_value) for m in listed] == [
        (v, row[parse_move(m.move)]) for v, row, m in zip(values, moves, listed, strict=True)
    ]
    assert min(census("random", 500, deep=True).by_distance) == 9
    assert json.loads(json.dumps(dataclasses.asdict(result)))["distinct"] == 2000


@pytest.mark.extended
def test_a_long_census_goes_on_where_it_was_stopped(solver, home, monkeypatch, capsys):
    class Counting:
        asked, limit = 0, 30_000

        def choose(self, batch, rng):
            self.asked += len(batch)
            if self.asked > self.limit:
                raise KeyboardInterrupt
            return load_player("lookahead:2").choose(batch, rng)

    monkeypatch.setattr(census_progress, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        census(Counting(), 40_000)
    other = census("lookahead:1", 40_000)
    assert "Resuming" not in capsys.readouterr().err
    assert census(Counting(), 40_000) == census("lookahead:2", 40_000) != other
    assert "Resuming after 24,576" in capsys.readouterr().err
    assert not list(home.glob("census*"))


@pytest.mark.extended
def test_the_exams_interval_counts_twins_once(solver):
    result = exam("lookahead:2")
    assert result.distinct == len(set(classes(exam_positions()))) == pytest.approx(13_600, abs=300)
    rate = result.mistakes
    assert rate.total == 20_000
    assert rate.high - rate.low == pytest.approx(
        2 * 1.96 * (rate.rate * (1 - rate.rate) / result.distinct) ** 0.5, rel=0.01
    )


@pytest.mark.extended
def test_value_errors_against_known_nets(solver):
    def truth(batch):
        exact = solver.values(batch)
        return uniform(batch)[0], np.sign(exact) * 0.96 ** (np.abs(exact) - 1.0)

    exact = value_errors(SearchPlayer(truth, 0), 300)
    assert [kind.error for kind in exact.values()] == pytest.approx([0, 0, 0], abs=1e-6)
    hopeful = value_errors(SearchPlayer(lambda b: (uniform(b)[0], np.full(len(b), 0.5)), 8), 300)
    won, drawn, lost = hopeful.values()
    assert (won.error, drawn.error, lost.error) == pytest.approx(
        (won.truth - 0.5, 0.5, 0.5 - lost.truth), abs=1e-3
    )
    assert (won.wrong_side.rate, drawn.wrong_side, lost.wrong_side.rate) == (0, None, 1)
    assert lost.searched_error < lost.error
    with pytest.raises(GobblersError, match="no net"):
        value_errors("random")


def test_the_split_never_changes_and_ignores_symmetry_colour_turn_and_ply():
    batch = random_states(2000)
    test = on_side(batch, "test")
    assert test.mean() == pytest.approx(0.2, abs=0.07)
    assert (on_side(batch, "train") == ~test).all()
    assert (on_side(images(batch).ravel(), "test").reshape(-1, 8) == test[:, None]).all()
    for twins in (batch & (2**54 - 1), np.array(list(map(other_side, batch)))):
        assert (on_side(twins, "test") == test).all()
    fixed = on_side(states(*(vector["position"] for vector in VECTORS)), "test")
    assert zlib.crc32(fixed.tobytes()) == 1349456424


@pytest.mark.extended
@pytest.mark.parametrize("source", ["games", "census"])
def test_data_sets_are_exact_and_never_meet_the_test_side(source, solver, cli, tmp_path):
    flags = ("--positions", 5000, "--split", "Train", "--seed", 4, "--source", source)
    assert cli("dataset", "--out", tmp_path / "train.npz", *flags).code == 0
    data = np.load(tmp_path / "train.npz")
    assert len(set(data["states"])) == 5000
    assert (data["observations"] == observe(data["states"])).all()
    np.testing.assert_equal((data["values"], data["move_values"]), solver.look_up(data["states"]))
    for held_out in (
        dataset(3000, "test", seed=9, source=source)["states"],
        exam_positions(3000, 4, split="test"),
        census_positions(3000, 4, split="test"),
    ):
        assert len(held_out) == 3000
        assert not set(classes(held_out)) & set(classes(data["states"]))


@pytest.mark.extended
def test_evaluate_takes_the_new_measures_and_writes_mistakes_that_analyse_reads(
    solver, cli, tmp_path
):
    flags = ("tier:3", "--only", "exam", "Census", "values", "--positions", 200, "--split", "test")
    flags += ("--census", "deep-sample", "--mistakes", tmp_path / "wrong.txt")
    report = json.loads(cli("evaluate", *flags, "--json").out)
    measured = report["players"]["tier:3"]
    assert (report["census"], report["split"]) == ("deep-sample", "test")
    assert "# tier:3, 0 simulations, census (deep-sample)\n" in (tmp_path / "wrong.txt").read_text()
    assert list(measured["values"]) == ["won", "drawn", "lost"]
    assert "9" in measured["census"]["by_distance"] and "3" not in measured["census"]["by_distance"]
    analysed = cli("analyse", "--json", stdin=(tmp_path / "wrong.txt").read_text()).out.splitlines()
    assert len(analysed) == sum(measured[key]["mistakes"]["count"] for key in ("exam", "census"))
    assert on_side(states(*(json.loads(line)["position"] for line in analysed)), "test").all()
    assert f"{measured['values']['won']['error']:.3f}" in cli("evaluate", *flags).out


@pytest.mark.parametrize(
    "measure", [exam, census, habits, certificate, lambda p: match(p, "random")]
)
def test_an_illegal_move_names_the_player_the_position_and_the_move(measure, solver):
    with pytest.raises(
        GobblersError,
        match=r"'Cheat' failed: a1-a1 \(action 0\) is illegal in \S+ (dark|light) \d+",
    ):
        measure(own_nets.Cheat())


def test_intervals_over_seeds_against_known_values():
    assert dataclasses.astuple(mean_of([9, 10, 11], 100))[:3] == pytest.approx(
        (10, 7.516, 12.484), abs=1e-3
    )
    for count, quantile in [(6, 2.571), (11, 2.228), (31, 2.042)]:
        values = 100 + np.arange(count)
        assert mean_of(values, 1000).high - values.mean() == pytest.approx(
            quantile * values.std(ddof=1) / count**0.5, rel=1e-3
        )
    assert mean_of([3]).low is None


@pytest.mark.parametrize("games", [2, 20, 200])
def test_a_rating_lies_within_its_own_interval(games):
    *middle, top = ratings(games * np.tri(7, k=-1))  # each beats all those before it
    for rating in middle:
        assert rating.low <= rating.elo <= rating.high
        assert rating.high - rating.low > 50
    assert (top.low < top.elo, top.high) == (True, None)


def test_in_a_round_robin_a_failing_player_has_its_own_name():
    players = {
        "good": PolicyPlayer(lambda _, m: m.argmax(1)),
        "mine": PolicyPlayer(lambda _, m: m.argmax(1) + 0.5),
    }
    with pytest.raises(GobblersError, match=r"'mine' failed: "):
        round_robin(players, 4)


@pytest.mark.extended
def test_the_drawn_census_counts_the_moves_that_lose(solver, cli, tmp_path):
    boards = census_positions(None, drawn=True)
    assert (len(boards), solver.values(boards).any()) == (104_224, False)
    assert census("perfect", 500, drawn=True).mistakes.count == 0
    flags = "--census", "drawn-sample", "--positions", 500, "--mistakes", tmp_path / "m.txt"
    done = cli("evaluate", f"{OWN}:highest", "--only", "census", *flags, "--json")
    ((_, found),) = json.loads(done.out)["players"].items()
    values = solver.move_values(census_positions(500, drawn=True))
    lost = sum(row[row != -128][-1] < 0 for row in values)
    assert 0 < found["census"]["mistakes"]["count"] == lost < 500
    assert (tmp_path / "m.txt").read_text().count("# worth 0; played") == lost


def test_a_slower_win_is_no_mistake_and_no_fastest_win(solver):
    class Slowest:
        def choose(self, batch, rng):
            return solver.move_values(batch).argmax(axis=1)

    values = solver.move_values(census_positions(500, deep=True))
    slow, fast = (census(player, 500, deep=True) for player in (Slowest(), "perfect"))
    assert (slow.mistakes.count, fast.fastest.count) == (0, 500)
    assert slow.fastest.count == sum(len(set(row[row > 0])) == 1 for row in values) < 500
