"""The exact values, and the file that keeps them."""

import errno
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import START, VECTORS, random_states, states

from gobblers.agents import Solver, load_player
from gobblers.agents import solver as solver_file
from gobblers.agents.solver import boards_worth
from gobblers.env import GobblersError, format_move, images, parse_move
from gobblers.env.rules import ILLEGAL


def test_the_known_positions_have_their_known_values(solver, cli):
    done = cli("analyse", "--json", stdin="\n".join(vector["position"] for vector in VECTORS))
    wanted = [{key: vector[key] for key in ("position", "value", "moves")} for vector in VECTORS]
    assert [json.loads(line) for line in done.out.splitlines()] == wanted


def test_the_starter_wins_in_13_plies_and_no_result_takes_more_than_24(solver):
    assert solver.values(states(START, START.replace("dark", "light"))).tolist() == [13, 13]
    row = solver.move_values(states(START))[0]
    table = [[row[parse_move(f"{size}@{cell}")] for cell in ("a1", "b1", "b2")] for size in "SML"]
    assert table == [[15, 13, 15], [-14, -12, -12], [13, 15, 13]]
    assert max(solver._table.max(), -solver._table.min()) == 24


def test_values_are_the_same_under_symmetry(solver):
    values = solver.values(images(random_states(2000))).reshape(-1, 8)
    assert (values == values[:, :1]).all()


def test_a_win_that_needs_more_plies_than_remain_is_a_draw(solver):
    late = states(START.replace("0", "47"), START.replace("0", "48"))
    assert solver.values(late).tolist() == [13, 0]
    assert ILLEGAL in solver.move_values(late)


def test_perfect_plays_every_best_move_and_no_other(solver):
    player = load_player("perfect")
    rng = np.random.default_rng(0)
    for vector in VECTORS:
        played = set(map(format_move, player.choose(states(vector["position"]).repeat(500), rng)))
        assert played == {m for m, value in vector["moves"].items() if value == vector["value"]}


@pytest.fixture
def builds(monkeypatch):
    """A tiny stand-in for the analysis, to test the file around it. Lists each build."""
    log = []

    def solve(report):
        log.append(threading.get_ident())
        time.sleep(0.2)
        return np.arange(100, dtype=np.int8)

    monkeypatch.setattr(solver_file, "ENTRIES", 100)
    monkeypatch.setattr(solver_file, "solve", solve)
    return log


def open_afresh():
    """The table as a new process would get it, which has not mapped it yet."""
    return solver_file._table.__wrapped__(solver_file.table_path())


def test_the_table_is_built_once_and_then_mapped(builds, home):
    assert not Solver.is_built()
    assert open_afresh().tolist() == open_afresh().tolist() == list(range(100))
    assert Solver.is_built()
    assert len(builds) == 1
    assert not open_afresh().flags.owndata
    assert solver_file.table_path().parent == home


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:-1] + b"\0",
        lambda content: content.replace(b'"version": 2', b'"version": 1'),
    ],
    ids=["empty", "cut short", "one byte", "older version"],
)
def test_a_bad_table_is_noticed_and_rebuilt(builds, damage, home):
    open_afresh()
    path = solver_file.table_path()
    path.write_bytes(damage(path.read_bytes()))
    interrupted = home / f".{path.name}.123.unfinished"
    interrupted.touch()
    assert not Solver.is_built()
    assert open_afresh().tolist() == list(range(100))
    assert len(builds) == 2
    assert not interrupted.exists()


def test_other_rules_get_a_table_of_their_own_and_only_the_last_two_are_kept(
    builds, home, monkeypatch
):
    for rules in ("first", "second", "first", "third"):
        monkeypatch.setattr(solver_file, "fingerprint", lambda _, key=rules: key)
        open_afresh()
    assert len(builds) == 3
    kept = {path.stem for path in home.glob("*.bin")}
    assert kept == {"exact-values-second", "exact-values-third"}


def test_two_that_start_together_build_it_once(builds):
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(lambda _: open_afresh().tolist(), range(2)))
    assert tables == [list(range(100))] * 2
    assert len(builds) == 1


def test_a_full_disk_is_reported_before_or_while_writing(builds, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        with pytest.raises(GobblersError, match="disk is too full"):
            open_afresh()
    assert not builds

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(GobblersError, match="No space left"):
        open_afresh()
    assert [path.suffix for path in home.iterdir()] in ([], [".lock"])


@pytest.mark.extended
def test_every_stored_value_is_that_of_the_best_move(solver):
    """The boards worth -1 break the pattern of odd wins, and so do all that rest on them."""
    assert solver.values(states("Sl,.,./S,.,./smL,sMl,mL dark 0")) == 2
    for value in (-1, 2, 3, -3, 4, -4, 5):
        boards = boards_worth(value, value)
        assert set(solver.values(boards[:: 1 + len(boards) // 300_000])) == {value}
