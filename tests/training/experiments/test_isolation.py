"""Each run of a comparison has a process of its own, and nothing is mixed or lost between them."""

import csv
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import GOBBLERS, ROOT, START, copy_source, family, gone, run, wait_until, weights
from loky import cpu_count

from gobblers.env import GobblersError
from gobblers.training import compare, read_curves
from gobblers.training.experiments.card import read_card

pytestmark = pytest.mark.extended
SHORT = {"preset": "smoke", "iterations": 3, "net.width": 16}
SMALL = {"positions": 50, "simulations": 2, "last_only": True}
FLAGS = ("--grid", "preset=smoke", "--positions", "50", "--simulations", "2")
COUNTING = """
from gobblers.training import default_loss
import common

steps = []

def loss(outputs, batch):
    steps.append(1)
    terms = default_loss(outputs, batch)
    return {"policy": terms["policy"] / len(steps), "n": terms["value"] * 0 + common.N}
"""


def rows(folder):
    """Without their seconds, which no two runs share."""
    found = csv.DictReader((folder / "results.csv").read_text().splitlines())
    return [row | {"seconds": None} for row in found]


def test_no_state_and_no_module_carries_over_from_one_run_to_the_next(solver, tmp_path):
    for name, number in [("a", 1), ("b", 2)]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "recipe.py").write_text(COUNTING)
        (tmp_path / name / "common.py").write_text(f"N = {number}")
    recipes = {arm: f"py:{tmp_path}/{arm[0]}/recipe.py" for arm in ("a", "again", "b")}
    compare(dict.fromkeys(recipes, SHORT), tmp_path / "out", 1, recipes=recipes, **SMALL)
    runs = [tmp_path / "out" / arm / "seed-0" for arm in recipes]
    np.testing.assert_equal(weights(runs[0]), weights(runs[1]))
    assert [read_curves(folder)["loss/n"][1][-1] for folder in runs] == [1, 1, 2]


def test_a_scripts_functions_are_arms_and_their_bugs_show_their_tracebacks(solver, tmp_path):
    (tmp_path / "script.py").write_text("""
import os
from gobblers.training import compare

def mine(scorecard, seed):
    print("seed", seed)
    scorecard.add(["random", "casual"][seed], flops=1e6)

def crashes(scorecard, seed):
    os.kill(os.getpid(), 9)

def buggy(scorecard, seed):
    return {}["missing"]

found = compare({"mine": mine, "crashes": crashes}, "out", 2, positions=50)
print(found.arms["mine"].seeds, found.left_out[0])
compare({"buggy": buggy}, "out", 1, positions=50)
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (
        done.stdout == "seed 0\nseed 1\n[0, 1] ('crashes', 0, 'its process ended with SIGKILL')\n"
    )
    assert 'return {}["missing"]' in done.stderr
    assert done.stderr.endswith("KeyError: 'missing'\n")


def test_one_diverging_seed_leaves_the_table_and_the_plot(solver, cli, tmp_path):
    (tmp_path / "arms.py").write_text("""
from gobblers.training import train

def arm(scorecard, seed):
    settings = {"preset": "smoke", "learner.learning_rate": [0.01, 1e6][seed]}
    scorecard.add(train(scorecard.folder / "run", settings), seconds=1)
""")
    arm = "--function", f"half=py:{tmp_path}/arms.py:arm"
    done = cli("compare", *FLAGS, *arm, "--seeds", 2, "--out", tmp_path / "out")
    assert (done.code, "NaN" in done.out, "no plot" in done.err) == (0, True, False)
    assert (tmp_path / "out/compare.png").exists()


@pytest.mark.skipif(cpu_count() < 2, reason="two jobs need two cores")
def test_jobs_run_on_cores_of_their_own_and_are_not_pooled_with_others(solver, tmp_path):
    def arm(scorecard, seed):
        (scorecard.folder / "cores").write_text(" ".join(map(str, os.sched_getaffinity(0))))
        both = [scorecard.folder.with_name(f"seed-{each}") / "cores" for each in (0, 1)]
        wait_until(lambda: all(file.exists() for file in both))
        scorecard.add("random")

    compare({"a": arm}, tmp_path, 2, positions=50, jobs=2)
    first, second = (set((tmp_path / f"a/seed-{n}/cores").read_text().split()) for n in (0, 1))
    assert first.isdisjoint(second)
    assert read_card(tmp_path / "a/seed-0").made_by[0].cores == cpu_count() // 2 == len(first)
    with pytest.raises(GobblersError, match="was timed on"):
        compare({"a": arm}, tmp_path, 3, positions=50)


def test_two_commands_on_one_folder_lose_no_row(solver, start, tmp_path):
    command = *GOBBLERS, "compare", *FLAGS, "--seeds", "2", "--last-only", "--out", tmp_path
    both = [start(*command, "--grid", f"net.width=8,{width}") for width in (16, 24)]
    assert [process.wait() for process in both] == [0, 0]
    assert sorted(row["net.width"] for row in rows(tmp_path)) == sorted(["8", "16", "24"] * 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_saves_the_run_and_leaves_no_process_behind(number, solver, start, tmp_path):
    command = *GOBBLERS, "compare", *FLAGS, "--grid", "minutes=9", "--out", tmp_path
    process = start(*command, stderr=subprocess.PIPE, start_new_session=True)
    next(line for line in process.stderr if "Learning on" in line)
    time.sleep(1)
    children = family(process)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: gone(children), seconds=30 if number == signal.SIGKILL else 0)
    assert "Traceback" not in process.stderr.read()
    assert (len(children), len(list(tmp_path.glob("*/seed-0/state.safetensors")))) == (2, 1)
    assert not list(tmp_path.rglob("*.unfinished"))


def test_a_sweep_that_is_killed_twenty_times_ends_with_the_same_rows(solver, start, tmp_path):
    flags = *FLAGS, "--grid", "net.width=8,16", "--grid", "iterations=6", "--seeds", "4"
    assert run("compare", *flags, "--out", tmp_path / "calm").returncode == 0
    delays = random.Random(0)
    for _ in range(20):
        command = *GOBBLERS, "compare", *flags, "--out", tmp_path / "killed"
        process = start(*command, stderr=subprocess.PIPE, start_new_session=True)
        next(line for line in process.stderr if re.search("Learning|is trained|rows are", line))
        time.sleep(delays.uniform(0, 1.2))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert run("compare", *flags, "--out", tmp_path / "killed").returncode == 0
    assert rows(tmp_path / "killed") == rows(tmp_path / "calm")
    assert not list(tmp_path.rglob("*.unfinished"))


@pytest.fixture
def checkout(tmp_path):
    """A copy of Gobblers: a function that runs its commands, and one that edits its files."""
    source = copy_source(tmp_path / "source")

    def edit(file, old, new):
        text = (source / file).read_text()
        assert old in text
        (source / file).write_text(text.replace(old, new))

    return (lambda *words, **options: run(*words, cwd=source, **options)), edit


def test_after_an_edit_of_gobblers_an_arm_takes_no_seed_and_is_labelled(checkout, solver, tmp_path):
    gobblers, edit = checkout
    command = "compare", *FLAGS, "--last-only", "--out", tmp_path / "out"
    assert gobblers(*command, "--seeds", 1).returncode == 0
    edit("training/loss.py", '."""\n', '. More words."""  # and a comment\n')
    assert "[code" not in gobblers("report", tmp_path / "out").stdout
    edit("training/loss.py", "\ndef default_loss", "\nWEIGHT = 2\n\n\ndef default_loss")
    done = gobblers(*command, "--seeds", 2)
    assert (done.returncode, "made by other code of Gobblers" in done.stderr) == (1, True)
    assert gobblers(*command, "--seeds", 1, "--grid", "net.width=64").returncode == 0
    shown = gobblers("report", tmp_path / "out", "--json").stdout
    assert shown.count(" [code ") == 2


def test_a_run_and_a_net_notice_other_rules(checkout, smoke_run, tmp_path):
    gobblers, edit = checkout
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    assert "other rules" not in gobblers("move", "--player", folder, stdin=START).stderr
    edit("env/rules.py", "& LINE_SETS) == LINE_SETS)", "& LINE_SETS[:6]) == LINE_SETS[:6])")
    for flag in ("--auto-resume", "--resume"):
        done = gobblers("train", "--out", folder, flag, "--iterations", 20)
        assert (done.returncode, "under other rules" in done.stderr) == (1, True)
    old = shutil.copytree(ROOT / "tests/formats/v4/warm-run", tmp_path / "old")
    assert "usual rules" in gobblers("train", "--out", old, "--auto-resume").stderr
    for player in (folder, "tier:1"):
        done = gobblers("move", "--player", player, "--simulations", 0, stdin=START)
        assert (done.returncode, "learned other rules" in done.stderr) == (0, True)
