import csv
import functools
import itertools
import json
import re
import shutil

import numpy as np
import own_nets
import pytest
import torch
from helpers import OWN, ROOT, weights

from gobblers.agents import load_player
from gobblers.env import GobblersError
from gobblers.training import PRESETS, compare, train
from gobblers.training.evaluation import census, exam
from gobblers.training.evaluation.statistics import mean_of
from gobblers.training.runs.folder import RunFolder

TINY = 'preset = "smoke"\niterations = 4\n'
SHORT = PRESETS["smoke"].override({"iterations": 2, "net.width": 16})
SMALL = {"positions": 50, "simulations": 2}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", f"mlps={OWN}:Conv"), "did you mean mlp?"),
        (("--model", f"mlp={OWN}:Column"), "a net must return"),
        (("--model", "Conv"), "ARM=py:"),
        (("--recipe", f"mlp=py:{ROOT}/tests/helpers.py"), "defines none of model, loss"),
        (("--grid", "learner.bach=1,2"), "did you mean learner.batch?"),
        (("--grid", "learner.batch=1,x"), "must be a valid integer"),
        (("--grid", "net.width=8,16"), "net.width has no effect with your own model"),
        (("--grid", "seed=1,2"), "--seeds says how many"),
        (("--grid", "learner.augment=true,false"), "since the net sees only the canonical"),
        (("--grid", "search.dirichlet_alpha=0.1,1"), "since search.dirichlet_weight is 0"),
        (("--jobs", 999), "needs a core"),
        (("--against", "time"), "'seconds', 'simulations' or 'flops'"),
        (("--function", f"mlp={OWN}:Conv"), "a name of its own"),
        (("--seeds", 0), "seeds must be greater than"),
        (("--search", "random"), "has no search"),
    ],
)
def test_compare_refuses_before_it_trains(flags, message, command, refused, tmp_path, home):
    assert message in refused(*command, *flags)
    assert not (tmp_path / "out").exists()
    assert not home.exists()


@pytest.mark.extended
def test_a_grid_gives_a_tidy_row_for_each_arm_seed_snapshot_and_budget(solver, cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    grid = "--grid", "net.width=8, 16", "--grid", "Search.C-Puct=1,2"
    sizes = "--seeds", 2, "--positions", 50, "--simulations", 2, "--budgets", "0,4"
    assert cli("compare", tmp_path / "tiny.toml", *grid, *sizes, "--out", tmp_path).code == 0
    rows = table(tmp_path / "results.csv")
    keys = "net.width", "search.c_puct", "seed", "iteration", "budget"
    assert sorted(tuple(float(row[key]) for key in keys) for row in rows) == list(
        itertools.product((8, 16), (1, 2), (0, 1), (1, 2, 3, 4), (0, 2, 4))
    )
    last = rows[-1]
    assert ",".join(last) == (
        "arm,net.width,search.c_puct,seed,iteration,seconds,positions,simulations,parameters,"
        "flops,budget,search,exam_size,exam_mistakes,deep_mistakes,drawn_mistakes,bare_mistakes,"
        "bare_takes_wins,failure,code,own_code,cores"
    )
    player = load_player(tmp_path / last["arm"] / "seed-1", 4)
    assert (player.checkpoint.shape.width, player.search.c_puct) == (16, 2)
    assert float(last["exam_mistakes"]) == exam(player, 50).mistakes.rate
    assert float(last["deep_mistakes"]) == census(player, 50, deep=True).mistakes.rate
    assert float(last["drawn_mistakes"]) == census(player, 50, drawn=True).mistakes.rate
    assert float(last["bare_mistakes"]) == exam(player.with_simulations(0), 50).mistakes.rate
    products, history = 16 * (192 + 16 + 16 + 109), player.checkpoint.training
    assert int(last["parameters"]) == products + 3 * 16 + 109
    assert history["positions"] <= history["evaluations"] <= 9 * history["positions"]
    assert int(last["flops"]) == 2 * products * (history["evaluations"] + 3 * 12 * 256)


@pytest.mark.extended
def test_a_recipe_is_for_one_arm_and_an_edit_to_it_is_noticed(command, solver, cli, tmp_path):
    (file := tmp_path / "frozen_recipe.py").write_text(
        "LR = 0\ndef schedule(progress):\n    return LR\n"
    )
    command = *command[:-2], "--seeds", 1, "--last-only"
    assert cli(*command, "--recipe", f"mlp=py:{file}").code == 0
    nets = [load_player(tmp_path / f"out/{arm}/seed-0").checkpoint for arm in ("mlp", "Conv")]
    assert [net.weights["head.bias"].any() for net in nets] == [False, True]
    assert len((tmp_path / "out/results.csv").read_text().splitlines()) == 3
    file.write_text("LR = 1\ndef schedule(progress):\n    return LR\n")
    assert "another schedule" in cli(*command, "--recipe", f"mlp=py:{file}").err


def test_override_gives_a_validated_copy():
    changed = PRESETS["smoke"].override({"learner.batch": 512, "net": {"width": 8}, "minutes": 1})
    assert (changed.learner.batch, changed.net.width, changed.net.blocks) == (512, 8, 1)
    assert (changed.iterations, changed.preset, PRESETS["smoke"].net.width) == (None, "smoke", 64)
    with pytest.raises(GobblersError, match=r"learner\.batch must be greater than"):
        changed.override({"learner.batch": 0})


def test_a_rates_interval_stays_between_0_and_1():
    assert (mean_of([0.1, 0.9]).low, mean_of([0.1, 0.9]).high) == (0, 1)


def sgd(module, rate):
    return torch.optim.SGD(module.parameters(), rate)


@pytest.mark.extended
def test_results_of_different_code_are_never_mixed(solver, tmp_path):
    def go(rate, first_seed=0):
        recipes = {"a": {"optimiser": functools.partial(sgd, rate=rate)}}
        return compare(
            {"a": SHORT.override({"seed": first_seed})}, tmp_path, 1, recipes=recipes, **SMALL
        )

    assert go(0.1) == go(0.1)
    with pytest.raises(GobblersError, match="seed-0' was trained with another optimiser"):
        go(0.2, first_seed=1)
    for iterations, rate in [(3, 0.2), (2, 0.2)]:
        own = functools.partial(sgd, rate=rate)
        train(tmp_path / "a/seed-0", {"iterations": iterations}, resume=True, optimiser=own)
    with pytest.raises(GobblersError, match="another iterations"):
        go(0.2)
    with pytest.raises(GobblersError, match="two versions of its code"):
        recipes = {"a": {"optimiser": own}}
        compare({"a": SHORT.override({"iterations": 3})}, tmp_path, 1, recipes=recipes, **SMALL)
    shutil.rmtree(tmp_path / "a")
    go(0.2, first_seed=1)
    assert {row["seed"] for row in table(tmp_path / "results.csv")} == {"1"}


@pytest.mark.extended
def test_each_run_starts_with_the_loss_as_it_was_given(solver, tmp_path):
    compare({"a": SHORT}, tmp_path, 2, recipes={"a": {"loss": own_nets.Weighted()}}, **SMALL)
    train(tmp_path / "alone", SHORT.override({"seed": 1}), loss=own_nets.Weighted())
    np.testing.assert_equal(weights(tmp_path / "a/seed-1"), weights(tmp_path / "alone"))


@pytest.mark.extended
def test_an_arm_that_diverges_is_recorded_and_the_others_go_on(solver, cli, tmp_path):
    (tmp_path / "a.toml").write_text(TINY)
    flags = tmp_path / "a.toml", "--seeds", 1, "--positions", 50, "--last-only", "--out", tmp_path
    done = cli("compare", *flags, "--grid", "learner.learning_rate=1e6,0.01")
    failed, trained = table(tmp_path / "results.csv")
    assert ("NaN" in failed["failure"], failed["exam_mistakes"]) == (True, "")
    assert (trained["failure"], 0 < float(trained["exam_mistakes"]) < 1) == ("", True)
    assert (done.code, bool(re.search("Runs that failed.*NaN", done.out, re.DOTALL))) == (0, True)
    done = cli("compare", *flags, "--grid", "learner.learning_rate=1e6")
    assert (done.code, "every run has failed" in done.err) == (1, True)
    assert sorted(table(tmp_path / "results.csv"), key=str) == sorted([failed, trained], key=str)


@pytest.mark.extended
def test_a_grid_of_presets_keeps_the_arms_own_settings(solver, cli, tmp_path):
    """Its batch is the default preset's, and so no change to that."""
    (tmp_path / "a.toml").write_text("iterations = 2\nlearner.batch = 2048\nnet.width = 8")
    flags = "--grid", "preset=smoke", "--seeds", 1, "--positions", 20, "--out", tmp_path
    assert cli("compare", tmp_path / "a.toml", *flags).code == 0
    compare(
        {"b": PRESETS["gpu"].override({"iterations": 2})},
        tmp_path,
        1,
        grid={"preset": ["smoke"]},
        **SMALL,
    )
    changes = {"a": {"learner.batch": 2048, "net.width": 8}, "b": {}}
    for arm, own in changes.items():
        stored = RunFolder(tmp_path / f"{arm},preset=smoke/seed-0").read_record().settings
        assert stored == PRESETS["smoke"].override({"iterations": 2, **own})


@pytest.fixture
def two_arms(solver, tmp_path):
    arms = {"gumbel": SHORT, "puct": SHORT.override({"search.root": "puct"})}
    return arms, compare(arms, tmp_path, 2, positions=200, simulations=8)


@pytest.mark.extended
def test_a_common_search_and_the_differences_between_arms(two_arms, tmp_path):
    arms, own = two_arms
    common = compare(
        arms, tmp_path, 2, positions=200, simulations=8, search=tmp_path / "gumbel/seed-0"
    )
    assert common.arms["gumbel"] == own.arms["gumbel"]
    rates = {name: np.array(arm.final["mistakes"].values) for name, arm in common.arms.items()}
    assert rates["puct"].tolist() != own.arms["puct"].final["mistakes"].values
    player = load_player(tmp_path / "puct/seed-1", 8)
    player.search = SHORT.search
    assert rates["puct"][1] == exam(player, 200).mistakes.rate
    assert {row["search"] for row in own.rows} == {"default", "root=puct"}
    searches = {row["search"] for row in table(tmp_path / "results.csv") if row["arm"] == "puct"}
    assert searches == {"default", "root=puct"}  # the earlier measurements are kept

    row, *others = table(tmp_path / "differences.csv")
    assert (row["arm"], row["baseline"], row["measure"], len(others)) == (
        "puct",
        "gumbel",
        "exam_mistakes",
        4,
    )
    gaps = rates["puct"] - rates["gumbel"]
    half = 12.706 * abs(gaps[0] - gaps[1]) / 2
    found = [float(row[column]) for column in ("low", "difference", "high")]
    assert found == pytest.approx(gaps.mean() + np.array([-half, 0, half]))


def test_compare_trains_examines_and_skips_what_is_finished(command, solver, cli, tmp_path):
    found = json.loads(cli(*command, "--seeds", 2, "--json").out)["arms"]
    for name, seed in itertools.product(("mlp", "Conv"), range(2)):
        player = load_player(tmp_path / f"out/{name}/seed-{seed}", 4, model=f"{OWN}:Conv")
        assert (
            (player.checkpoint.shape is None) == (player.search.root == "puct") == (name == "Conv")
        )
        assert found[name]["final"]["mistakes"]["values"][seed] == exam(player, 200).mistakes.rate
        assert [point["iteration"] for point in found[name]["curves"][seed]] == [1, 2, 3, 4]
    assert (tmp_path / "out/compare.png").read_bytes().startswith(b"\x89PNG")

    before = (tmp_path / "out/results.csv").read_text()
    shutil.rmtree(tmp_path / "out/mlp/seed-0/snapshots")
    for file in (tmp_path / "out/mlp/seed-0").glob("*.safetensors"):
        file.unlink()
    done = cli(*command, "--seeds", 2)
    assert ("4 are done already" in done.err, "Run 1" in done.err) == (True, False)
    assert (tmp_path / "out/results.csv").read_text() == before
    assert f"{100 * found['mlp']['final']['mistakes']['mean']:.2f} ±" in done.out
    assert f"{100 * found['Conv']['differences']['mistakes']['mean']:+z.2f} ±" in done.out
    assert done.out == cli("report", tmp_path / "out").out
    assert "has no nets to examine again" in cli(*command, "--budgets", 0).err
    assert "another model" in cli(*command, "--model", f"conv={OWN}:wide").err
    (tmp_path / "mlp.toml").write_text(f"{TINY}learner.batch = 8")
    assert "another learner.batch" in cli(*command).err
