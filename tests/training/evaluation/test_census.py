"""The census, and how a long one goes on after a stop."""

import dataclasses
import json

import numpy as np
import pytest
from helpers import OWN, states

from gobblers.agents import load_player
from gobblers.agents.solver import boards_worth
from gobblers.env import images, parse_move
from gobblers.env.batch import plies_played
from gobblers.training.evaluation import census, census_positions, census_progress


def classes(batch):
    """One number for each board and all its images, whatever the ply and the colour."""
    return images(batch & (2**54 - 1)).min(axis=1)


@pytest.mark.extended
def test_the_census_has_the_known_counts(solver):
    deep = census_positions(None, deep=True)
    whole = census_positions(None)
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
        asked = 0
        limit = 30_000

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
