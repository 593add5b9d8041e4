"""Files as released versions wrote them. They must keep opening, so never regenerate them."""

import csv
import dataclasses
import json
import re
import shutil
import sys
import zlib

import numpy as np
import own_nets
import pytest
from helpers import ROOT, VECTORS, run, states

from gobblers.agents import Checkpoint, Ladder, NetPlayer, Style, load_player
from gobblers.play.stored import BestStreak
from gobblers.support.settings import flat
from gobblers.training import SearchSettings, Settings, load_settings, report, train
from gobblers.training.evaluation import dataset
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.provenance import trainer_digest

FORMATS = ROOT / "tests/formats"


def pinned(name):
    return json.loads((FORMATS / name).read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")


def test_a_version_1_checkpoint_gives_the_same_answers(stored):
    player = NetPlayer(Checkpoint.load(stored / "run/latest.safetensors"), 0)
    answer = json.loads((stored / "answer.json").read_text())
    found = player.think(states(answer["position"]), None)
    assert found.values[0] == pytest.approx(answer["value"], abs=1e-4)
    np.testing.assert_allclose(found.policies[0], answer["policy"], atol=1e-4)


def test_a_version_1_run_resumes(stored):
    settings = dataclasses.replace(RunFolder(stored / "run").read_record().settings, iterations=4)
    history = Checkpoint.load(train(stored / "run", settings, resume=True)).training
    assert (history["iteration"], history["positions"]) == (4, 4 * 16 * 4)


def under_todays_names(table):
    """A release's settings by dotted names, without those that no longer exist."""
    names = {"exploration": "c_puct", "unvisited": "fpu"}
    names |= {"averaging": "ema_decay", "later_values": "td_lambda"}
    parts = ((path.rpartition("."), value) for path, value in flat(table).items())
    renamed = {group + dot + names.get(name, name): value for (group, dot, name), value in parts}
    return {path: value for path, value in renamed.items() if path in flat(Settings())}


@pytest.mark.parametrize(
    ("release", "name"), [(n, name) for n in (1, 2) for name in pinned(f"v{n}/presets.json")]
)
def test_a_run_of_each_released_preset_keeps_its_own_settings(release, name, tmp_path):
    table = pinned(f"v{release}/presets.json")[name]
    (tmp_path / "settings.json").write_text(json.dumps({"version": release, "settings": table}))
    settings = flat(RunFolder(tmp_path).read_record().settings)
    assert len(under_todays_names(table)) > 20
    assert under_todays_names(table).items() <= settings.items()


@pytest.fixture
def second(tmp_path):
    return shutil.copytree(FORMATS / "v2", tmp_path / "v2")


def test_the_second_releases_settings_and_runs_open_and_go_on(second):
    settings = load_settings(second / "arm.toml")
    assert (settings.search.c_puct, settings.search.fpu) == (1.5, "draw")
    assert (settings.selfplay.td_lambda, settings.learner.ema_decay) == (0.5, 0.5)
    for name, model in [("comparison/arm/seed-0", None), ("model-run", own_nets.Conv)]:
        longer = RunFolder(second / name).read_record().settings.override({"iterations": 3})
        history = Checkpoint.load(train(second / name, longer, resume=True, model=model)).training
        assert (history["iteration"], history["settings"]["search"]["c_puct"]) == (3, 1.5)


def test_its_ladder_export_rounds_and_data_open(second, solver, cli):
    ladder, exported = Ladder.load(second / "ladder.toml"), load_player(second / "net.onnx")
    assert (ladder.human, [tier.chance for tier in ladder.tiers]) == ("casual", [90, 50])
    assert ladder.tiers[0].player.style == Style(avoid_threats=2)
    search = SearchSettings(c_puct=1.5, fpu="draw", flatten=0)
    assert exported.search == ladder.tiers[0].player.search == search
    assert cli("review", second / "rounds.jsonl", "--json").out.count("\n") == 6
    data = np.load(second / "data.npz")
    np.testing.assert_equal(dataset(8), {name: data[name] for name in data if name != "version"})


@pytest.mark.parametrize("stored", ["v2/gpu-run", "v3/comparison/arm/seed-0"])
def test_a_run_with_settings_that_are_gone_resumes_with_a_notice(stored, tmp_path):
    folder = shutil.copytree(FORMATS / stored, tmp_path / "run")
    before = RunFolder(folder).read_record().settings
    done = run("train", "--out", folder, "--resume", "--iterations", 3)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("selfplay.blunder_iterations no longer exists") == 1
    assert RunFolder(folder).read_record().settings == dataclasses.replace(before, iterations=3)
    assert Checkpoint.load(folder / "latest.safetensors").training["iteration"] == 3


def test_a_first_run_is_told_that_its_way_of_restarting_is_gone(stored):
    done = run("train", "--out", stored / "run", "--resume", "--iterations", 4)
    assert (done.returncode, done.stderr.count("selfplay.revisit no longer exists")) == (0, 1)


def test_the_third_releases_settings_and_export_open():
    settings = load_settings(FORMATS / "v3/arm.toml")
    assert (settings.search.c_puct, settings.selfplay.td_lambda) == (1.5, 0.5)
    assert load_player(FORMATS / "v3/net.onnx").search == settings.search


def test_a_version_1_ladder_loads(stored):
    low, high = Ladder.load(stored / "ladder.toml").tiers
    assert (low.streaks, low.player.temperature, low.player.style) == ("0-2", 0.5, Style(3.0, 1.0))
    assert (high.streaks, high.player.simulations) == ("3+", 8)


def test_a_version_1_best_streak_loads(stored, monkeypatch):
    monkeypatch.setenv("GOBBLERS_HOME", str(stored))
    assert BestStreak().value == 4


def test_a_missing_key_means_the_first_release_whatever_the_defaults_are(stored):
    first = pinned("v1/meanings.json")
    first["search"]["flatten"] = 0  # which came later
    written = flat(json.loads((stored / "run/settings.json").read_text())["settings"])
    missing = under_todays_names({k: v for k, v in flat(first).items() if k not in written})
    settings = RunFolder(stored / "run").read_record().settings
    assert "selfplay.canonical" in missing
    assert missing.items() <= flat(settings).items()
    assert Checkpoint.load(stored / "run/latest.safetensors").search == settings.search


@pytest.mark.parametrize("release", ["v1", "v2", "v3", "v4"])
def test_the_released_nets_search_as_they_did(release):
    batch = states(*(vector["position"] for vector in VECTORS))
    for spec, checksum in pinned(f"{release}/searches.json").items():
        found = NetPlayer(Checkpoint.load(FORMATS / release / spec), 64).think(batch, None)
        parts = (found.actions, found.policies, found.values)
        assert zlib.crc32(b"".join(part.tobytes() for part in parts)) == checksum, spec


@pytest.fixture
def fourth(tmp_path):
    return shutil.copytree(FORMATS / "v4", tmp_path / "v4")


def test_the_fourth_releases_settings_ladder_and_export_open(fourth):
    search = SearchSettings(c_puct=1.5, limit_factor=2)
    assert load_settings(fourth / "arm.toml").search == search
    assert load_player(fourth / "net.onnx").search == SearchSettings()
    batch = states(*(vector["position"] for vector in VECTORS))
    tiers = Ladder.load(fourth / "ladder").tiers
    moves = [tier.player.choose(batch, np.random.default_rng(0)).tolist() for tier in tiers]
    assert moves == pinned("v4/ladder/moves.json")


def test_its_run_of_a_users_model_answers_as_it_did_and_goes_on_as_unedited(fourth, cli):
    folder, recipe = fourth / "model-run", f"py:{fourth / 'recipe.py'}"
    answer = pinned("v4/model-answer.json")
    found = load_player(folder, 0, model=f"{recipe}:model").think(states(answer["position"]), None)
    assert found.values[0] == pytest.approx(answer["value"], abs=1e-4)
    np.testing.assert_allclose(found.policies[0], answer["policy"], atol=1e-4)
    # A digest changes with Python's minor version, and this one was made under 3.11.
    resume = "--auto-resume" if sys.version_info[:2] == (3, 11) else "--resume"
    done = cli("train", "--out", folder, resume, "--iterations", 4, "--recipe", recipe)
    assert done.code == 0, done.err
    net = Checkpoint.load(folder / "latest.safetensors")
    assert (net.training["iteration"], net.canonical) == (4, False)


@pytest.mark.parametrize("name", ["warm-run", "comparison/arm/seed-0"])
def test_its_runs_of_our_net_go_on(name, fourth):
    before = Checkpoint.load(fourth / name / "latest.safetensors").training
    after = Checkpoint.load(train(fourth / name, {"iterations": 3}, resume=True)).training
    assert (after["iteration"], after["positions"]) == (3, 3 * 16 * 4)
    assert after.get("init") == before.get("init")


def csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("release", ["v3", "v4"])
def test_a_comparison_opens_with_every_row_and_its_original_is_kept(release, cli, tmp_path, home):
    stored = FORMATS / release / "comparison"
    folder = shutil.copytree(stored, tmp_path / "old")
    for _ in range(2):
        done = cli("report", folder)
        assert (done.code, "arm [unknown code]" in done.out) == (0, True)
        rows = csv_rows(folder / "results.csv")
        assert len(rows) == len(csv_rows(stored / "results.csv"))
        for old in csv_rows(stored / "results.csv"):
            assert any(old.items() <= new.items() for new in rows), old
    original = (stored / "results.csv").read_bytes()
    assert (folder / "before-scorecards/results.csv").read_bytes() == original
    assert not home.exists()  # where an exam would have built the solver's table


def test_the_first_comparisons_open_too(tmp_path):
    found = report(shutil.copytree(FORMATS / "v2/comparison", tmp_path / "old"))
    final = {name: figure.mean for name, figure in found.arms["arm"].final.items()}
    assert (final["mistakes"], final["deep_mistakes"], final["bare_mistakes"]) == (0.31, 0.13, 0.78)
    assert [point.mistakes for point in found.arms["arm"].curves[0]] == [0.36, 0.31]


def test_an_old_comparison_that_a_spreadsheet_saved_opens_and_stays_in_place(fourth):
    file = fourth / "comparison/results.csv"
    rows = list(csv.reader(file.read_text().splitlines()))
    with file.open("w", encoding="utf-8-sig", newline="") as saved:
        cells = [[re.sub(r"^(\d+)\.", r"\1,", cell) for cell in row] for row in rows]
        csv.writer(saved, delimiter=";").writerows(cells)
    content = file.read_bytes()
    found = report(file.parent)
    assert (len(found.rows), found.arms["arm"].final["mistakes"].values[0]) == (len(rows) - 1, 0.24)
    assert (file.read_bytes(), file.with_name("results-2.csv").exists()) == (content, True)


@pytest.mark.extended
def test_compare_shows_an_old_arm_although_the_defaults_moved_and_adds_no_seed(
    solver, cli, tmp_path
):
    folder = shutil.copytree(FORMATS / "v3/comparison", tmp_path / "old")
    command = "compare", FORMATS / "v3/arm.toml", "--out", folder, "--positions", 100
    done = cli(*command, "--seeds", 1)
    assert (done.code, "arm [unknown code]  27.00" in done.out) == (0, True)
    assert "made by an earlier release" in cli(*command, "--seeds", 2).err


def test_a_run_resumes_across_an_upgrade_and_its_record_says_so(fourth):
    history = Checkpoint.load(train(fourth / "warm-run", {"iterations": 3}, resume="auto")).training
    assert [each["trainer"] for each in history["made_by"]] == [None, trainer_digest()]
