"""Files as released versions wrote them. They must keep opening, so never regenerate them."""

import dataclasses
import json
import shutil
import zlib

import numpy as np
import own_nets
import pytest
from helpers import ROOT, VECTORS, states

from gobblers.agents import Checkpoint, Ladder, NetPlayer, Style, load_player
from gobblers.play.stored import BestStreak
from gobblers.settings import updated
from gobblers.training import PRESETS, SearchSettings, load_settings, train
from gobblers.training.evaluation import dataset
from gobblers.training.folder import RunFolder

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


def test_the_program_or_command_that_started_a_version_1_run_resumes_it(stored, cli, refused):
    smoke = PRESETS["smoke"]
    selfplay = dataclasses.replace(smoke.selfplay, games=16)
    learner = dataclasses.replace(smoke.learner, replay=50)
    settings = dataclasses.replace(smoke, iterations=4, selfplay=selfplay, learner=learner)
    net = Checkpoint.load(train(stored / "run", settings, resume=True))
    assert (net.training["settings"]["selfplay"]["keep"], net.canonical) == (0.05, False)
    command = ("train", "--out", stored / "run", "--resume", "--iterations", 5, "--preset")
    assert cli(*command, "smoke", "--selfplay.games", 16, "--learner.replay", 50).code == 0
    assert "keeps its settings" in refused(*command, "long")
    assert "selfplay.keep cannot change" in refused(*command, "smoke", "--selfplay.keep", 0.5)


@pytest.mark.parametrize(
    ("release", "name"), [(n, name) for n in (1, 2) for name in pinned(f"v{n}/presets.json")]
)
def test_each_released_preset_is_as_it_was_and_resumes_by_its_name(release, name):
    """When this fails after a default has changed, `released.toml` lacks the earlier value."""
    table, then = pinned(f"v{release}/presets.json")[name], presets_of(release)[name]
    assert updated(then, table) == then
    settings, guessed = read_settings({"settings": table})
    assert (settings, settings.preset, guessed) == (then, name, release)
    assert as_begun(PRESETS[name], then, release) == then
    assert as_begun(PRESETS[name].override({"learner.batch": 7}), then, release).learner.batch == 7


@pytest.fixture
def second(tmp_path):
    return shutil.copytree(FORMATS / "v2", tmp_path / "v2")


def test_the_second_releases_settings_and_runs_open_and_go_on(second, solver, cli):
    settings = load_settings(second / "arm.toml")
    assert (settings.search.c_puct, settings.search.fpu) == (1.5, "draw")
    assert (settings.selfplay.td_lambda, settings.learner.ema_decay) == (0.5, 0.5)
    flags = ("--out", second / "comparison", "--seeds", 1, "--positions", 100, "--json")
    done = cli("compare", second / "arm.toml", *flags)
    assert "trained already" in done.err
    assert json.loads(done.out)["arms"]["arm"]["final"]["mistakes"]["mean"] == 0.31
    for run, changes, model in [
        ("comparison/arm/seed-0", {}, None),
        ("model-run", {"learner.optimiser": "adamw"}, own_nets.Conv),
    ]:
        longer = settings.override(changes | {"iterations": 3})
        history = Checkpoint.load(train(second / run, longer, resume=True, model=model)).training
        assert (history["iteration"], history["settings"]["search"]["exploration"]) == (3, 1.5)


def test_its_ladder_export_rounds_and_data_open(second, solver, cli):
    ladder, exported = Ladder.load(second / "ladder.toml"), load_player(second / "net.onnx")
    assert (ladder.human, [tier.chance for tier in ladder.tiers]) == ("casual", [90, 50])
    assert ladder.tiers[0].player.style == Style(avoid_threats=2)
    search = SearchSettings(c_puct=1.5, fpu="draw", flatten=0)
    assert exported.search == ladder.tiers[0].player.search == search
    assert cli("review", second / "rounds.jsonl", "--json").out.count("\n") == 6
    data = np.load(second / "data.npz")
    np.testing.assert_equal(dataset(8), {name: data[name] for name in data if name != "version"})


@pytest.mark.extended
def test_a_run_of_the_second_releases_gpu_preset_resumes_as_it_was_started(cli, solver, tmp_path):
    run = shutil.copytree(ROOT / "tests/formats/v2/gpu-run", tmp_path / "old/seed-0")
    before = RunFolder(run).read_record().settings
    (file := tmp_path / "old.toml").write_text(
        'preset = "gpu"\niterations = 2\nnet = {width = 64, blocks = 1}\nselfplay.games = 16\n'
        "learner = {batch = 8, replay = 50}"
    )
    done = cli("compare", file, "--out", tmp_path, "--seeds", 2, "--positions", 100)
    assert (done.code, done.err.count("trained already")) == (0, 1)
    added = RunFolder(tmp_path / "old/seed-1").read_record().settings
    assert added == dataclasses.replace(before, seed=1)
    assert cli("train", "--out", run, "--resume", "--config", file, "--iterations", 3).code == 0
    train(run, dataclasses.replace(load_settings(file), iterations=4), resume=True)
    assert RunFolder(run).read_record().settings == dataclasses.replace(before, iterations=4)
    assert Checkpoint.load(run / "latest.safetensors").training["iteration"] == 4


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
    assert dataclasses.asdict(presets_of(1)["default"]) == first | {"preset": "default"}
    settings = RunFolder(stored / "run").read_record().settings
    assert (settings.selfplay.canonical, settings.selfplay.games) == (False, 16)
    for search in (settings.search, Checkpoint.load(stored / "run/latest.safetensors").search):
        assert dataclasses.asdict(search) == first["search"]


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_the_released_nets_search_as_they_did(release):
    batch = states(*(vector["position"] for vector in VECTORS))
    for spec, checksum in pinned(f"{release}/searches.json").items():
        ladder, _, tier = spec.rpartition(":")
        if ladder in {"default", "gentle"}:
            player = load_player(f"tier:{tier}", ladder=ladder)
        else:
            player = load_player(FORMATS / release / spec if "/" in spec else spec)
        found = NetPlayer(player.checkpoint, 64).think(batch, None)
        parts = (found.actions, found.policies, found.values)
        assert zlib.crc32(b"".join(part.tobytes() for part in parts)) == checksum, spec
