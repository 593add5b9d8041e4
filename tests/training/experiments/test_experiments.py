import csv
import itertools
import json
import re
import signal

import pytest
import torch
from helpers import OWN

from gobblers.agents import load_player
from gobblers.env import GobblersError
from gobblers.training import PRESETS
from gobblers.training import experiments as arms
from gobblers.training import experiments as examining
from gobblers.training.evaluation import census, exam
from gobblers.training.evaluation.statistics import mean_of

TINY = 'preset = "smoke"\niterations = 4\n'


@pytest.fixture
def command(tmp_path):
    (tmp_path / "mlp.toml").write_text(TINY)
    (tmp_path / "Conv.toml").write_text(f'{TINY}search.root = "puct"')
    files = tmp_path / "mlp.toml", tmp_path / "Conv.toml"
    return (
        "compare",
        *files,
        "--out",
        tmp_path / "out",
        "--positions",
        200,
        "--simulations",
        4,
        "--model",
        f"conv={OWN}:Conv",
    )


def test_compare_trains_examines_survives_a_stop_and_skips_what_is_finished(
    command, solver, cli, tmp_path, monkeypatch
):
    def interrupted(*arguments, real=arms.train, **options):
        def hook(report):
            if "seed-1" in str(arguments[0]) and report.iteration == 2:
                signal.raise_signal(signal.SIGINT)

        return real(*arguments, **options, on_iteration=hook)

    with monkeypatch.context() as patch:
        patch.setattr(arms, "train", interrupted)
        assert cli(*command, "--seeds", 2).code == 130
    done = cli(*command, "--seeds", 2, "--json")
    assert (done.err.count("trained already"), "Resuming after iteration 2" in done.err) == (
        2,
        True,
    )
    found = json.loads(done.out)["arms"]
    for name, seed in itertools.product(("mlp", "Conv"), range(2)):
        player = load_player(tmp_path / f"out/{name}/seed-{seed}", 4, model=f"{OWN}:Conv")
        assert (player.checkpoint.shape is None, player.search.root == "puct") == (
            name == "Conv",
        ) * 2
        assert found[name]["final"]["mistakes"]["values"][seed] == exam(player, 200).mistakes.rate
        assert [point["iteration"] for point in found[name]["curves"][seed]] == [1, 2, 3, 4]
    assert (tmp_path / "out/compare.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(arms, "train", None)
    monkeypatch.setattr(examining, "_MEASURES", {})
    mean = found["mlp"]["final"]["mistakes"]
    assert (
        f"{mean['mean']:.2%} ({100 * mean['low']:.2f}-{100 * mean['high']:.2f})"
        in cli(*command, "--seeds", 2).out
    )
    assert "one seed" in cli(*command, "--seeds", 1).out
    assert "another model" in cli(*command, "--model", f"conv={OWN}:wide").err
    (tmp_path / "mlp.toml").write_text(f"{TINY}learner.batch = 8")
    assert "another learner.batch" in cli(*command).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", f"mpl={OWN}:Conv"), "did you mean mlp?"),
        (("--model", f"mlp={OWN}:Column"), "a net must return"),
        (("--model", "Conv"), "ARM=py:"),
        (("--recipe", f"mlp={OWN}"), "defines none of model, loss"),
        (("--grid", "learner.bach=1,2"), "did you mean learner.batch?"),
        (("--grid", "learner.batch=1,x"), "must be a whole number"),
        (("--grid", "net.width=8,16"), "net.width has no effect with your own model"),
        (("--grid", "seed=1,2"), "--seeds says how many"),
        (("--seeds", 0), "seeds must be 1 to"),
    ],
)
def test_compare_refuses_before_it_trains(flags, message, command, refused, tmp_path, home):
    assert message in refused(*command, *flags)
    assert not (tmp_path / "out").exists()
    assert not home.exists()


@pytest.mark.extended
def test_doctor_checks_each_engine_and_says_what_would_fix_a_missing_gpu(cli, monkeypatch):
    monkeypatch.setattr("gobblers.training.doctor._SECONDS", 0.01)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    found = json.loads(cli("doctor", "--json").out)
    assert found["versions"]["torch"] == torch.__version__
    engines = [(each["engine"], each["device"], each["works"]) for each in found["engines"]]
    assert engines == [
        ("threads", "cpu", True),
        ("device", "cpu", True),
        ("device", "cuda:0", False),
    ]
    assert all(each["simulations_per_second"] > 0 for each in found["engines"][:2])
    monkeypatch.setattr("gobblers.training.selfplay.startup._AGREEMENT", 2)
    text = cli("doctor").out
    assert re.search("device +cpu +UNAVAILABLE .*agree", text)
    assert f"To use cuda:0: {found['engines'][2]['remedy']}" in text


def test_a_grid_gives_a_tidy_row_for_each_arm_seed_snapshot_and_budget(solver, cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    grid = "--grid", "net.width=8, 16", "--grid", "Search.Exploration=1,2"
    sizes = "--seeds", 2, "--positions", 50, "--simulations", 2, "--budgets", "0,4"
    assert cli("compare", tmp_path / "tiny.toml", *grid, *sizes, "--out", tmp_path).code == 0
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    keys = "net.width", "search.c_puct", "seed", "iteration", "budget"
    assert sorted(tuple(float(row[key]) for key in keys) for row in rows) == list(
        itertools.product((8, 16), (1, 2), (0, 1), (1, 2, 3, 4), (0, 2, 4))
    )
    last = rows[-1]
    assert ",".join(last) == (
        "arm,net.width,search.c_puct,seed,iteration,seconds,positions,simulations,parameters,"
        "flops,budget,exam_mistakes,deep_mistakes"
    )
    player = load_player(tmp_path / last["arm"] / "seed-1", 4)
    assert (player.checkpoint.shape.width, player.search.c_puct) == (16, 2)
    assert float(last["exam_mistakes"]) == exam(player, 50).mistakes.rate
    assert float(last["deep_mistakes"]) == census(player, 50, deep=True).mistakes.rate
    products, history = 16 * (192 + 16 + 16 + 109), player.checkpoint.training
    assert int(last["parameters"]) == products + 3 * 16 + 109
    assert history["positions"] <= history["evaluations"] <= 9 * history["positions"]
    assert int(last["flops"]) == 2 * products * (history["evaluations"] + 3 * 12 * 256)


def test_a_recipe_is_for_one_arm_and_an_edit_to_it_is_noticed(command, solver, cli, tmp_path):
    (file := tmp_path / "frozen_recipe.py").write_text("def schedule(progress):\n    return 0\n")
    command = *command[:-2], "--seeds", 1, "--last-only"
    assert cli(*command, "--recipe", f"mlp=py:{file}").code == 0
    nets = [load_player(tmp_path / f"out/{arm}/seed-0").checkpoint for arm in ("mlp", "Conv")]
    assert [net.weights["head.bias"].any() for net in nets] == [False, True]
    assert len((tmp_path / "out/results.csv").read_text().splitlines()) == 3
    file.write_text("def schedule(progress):\n    return 1.0\n")
    assert "another schedule" in cli(*command, "--recipe", f"mlp=py:{file}").err


def test_override_gives_a_validated_copy():
    changed = PRESETS["smoke"].override({"learner.batch": 512, "net": {"width": 8}, "minutes": 1})
    assert (changed.learner.batch, changed.net.width, changed.net.blocks) == (512, 8, 1)
    assert (changed.iterations, changed.preset, PRESETS["smoke"].net.width) == (None, "smoke", 64)
    with pytest.raises(GobblersError, match=r"learner\.batch must be 1 to"):
        changed.override({"learner.batch": 0})


def test_a_rates_interval_stays_between_0_and_1():
    assert (mean_of([0.1, 0.9]).low, mean_of([0.1, 0.9]).high) == (0, 1)
