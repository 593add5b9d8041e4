"""Each public function that takes a net, a player or a file takes every good one. A bad name, file
or answer gets our error, in one line."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import own_nets
import pytest
from helpers import OWN, ROOT, START, states, uniform
from hypothesis import given, settings
from hypothesis import strategies as st

from gobblers import agents, env, training
from gobblers.agents import Checkpoint, Ladder, NetPlayer, NetShape, load_player, search
from gobblers.env import GobblersError, legal_masks
from gobblers.env.sb3 import make_vec_env
from gobblers.training import PRESETS, evaluation, train

RNG, BATCH = np.random.default_rng(0), states(START)
NET = Checkpoint.untrained(NetShape(8, 1))
TINY = PRESETS["smoke"].override({"iterations": 2, "selfplay.games": 8, "net.width": 8})


@contextlib.contextmanager
def refusal():
    with pytest.raises(GobblersError) as caught:
        yield
    assert len(str(caught.value).splitlines()) == 1
    assert len(str(caught.value)) < 600


def one_tier(player):
    return Ladder((agents.Tier(0, None, player),))


def after_set_opponent(made, spec):
    made.set_opponent(spec)
    return made.reset()


AS_LIGHT = {"starter": "light"}
TAKES_PLAYERS = {
    "exam": lambda p: evaluation.exam(p, 5, baseline=False),
    "census": lambda p: evaluation.census(p, 5, baseline=False),
    "habits": lambda p: evaluation.habits(p, 5),
    "certificate": evaluation.certificate,
    "opening_certificates": evaluation.opening_certificates,
    "match": lambda p: evaluation.match(p, "random", 2),
    "round_robin": lambda p: evaluation.round_robin({"a": "random", "b": p}, 2),
    "ladder_rating": lambda p: evaluation.ladder_rating(p, one_tier(NetPlayer(NET, 0)), 2),
    "ladder_report": lambda p: evaluation.ladder_report(
        one_tier(NetPlayer(NET, 0)), 2, 0, 5, human=p
    ),
    "make": lambda p: gymnasium.make("Gobblers-v0", opponent=p, **AS_LIGHT).reset(),
    "make_vec": lambda p: gymnasium.make_vec("Gobblers-v0", opponent=p, **AS_LIGHT).reset(),
    "make_vec_env": lambda p: make_vec_env(2, p, **AS_LIGHT).reset(),
    "set_opponent": lambda p: after_set_opponent(gymnasium.make_vec("Gobblers-v0", **AS_LIGHT), p),
    "GobblersEnv": lambda p: env.GobblersEnv(p, **AS_LIGHT).reset(),
    "GobblersVectorEnv": lambda p: env.GobblersVectorEnv(2, p, **AS_LIGHT).reset(),
}
BAD_CODE = [f"{OWN}:{name}" for name in ("Cheat", "in_numpy", "boastful", "Column")]


@pytest.mark.extended
@pytest.mark.parametrize("name", TAKES_PLAYERS)
def test_players(name, solver):
    for good in [own_nets.highest, NetPlayer(NET, 2), "casual", own_nets.Fixed()]:
        TAKES_PLAYERS[name](good)
    for bad in ["no such thing", own_nets.Cheat(), *BAD_CODE]:
        with refusal():
            TAKES_PLAYERS[name](bad)


def spoiled(part, value):
    def evaluator(batch):
        logits, values = uniform(batch)
        if part == "legal":
            return np.where(legal_masks(batch), value, logits), values
        return (logits + value, values) if part == "logits" else (logits, values + value)

    return evaluator


TAKES_EVALUATORS = {
    "search": lambda net, budget: search(net, BATCH, budget),
    "SearchPlayer": lambda net, budget: agents.SearchPlayer(net, budget).choose(BATCH, RNG),
    "tree": lambda net, budget: agents.SearchPlayer(net, budget).tree(BATCH),
}
BAD_EVALUATORS = st.one_of(
    st.builds(spoiled, st.just("values"), st.floats().filter(lambda v: not abs(v) < 1.001)),
    st.builds(
        spoiled, st.sampled_from(["logits", "values"]), st.sampled_from([1j, np.nan, np.inf])
    ),
    st.just(spoiled("legal", -np.inf)),
    st.sampled_from([7, None, "ab", (), (1, 2), {}]).map(lambda answer: lambda _: answer),
)


@pytest.mark.filterwarnings("ignore:overflow")
@given(st.floats(-1, 1), BAD_EVALUATORS, st.sampled_from([0, 3]))
def test_evaluators(value, bad, budget):
    for function in TAKES_EVALUATORS.values():
        function(spoiled("values", value), budget)
        with refusal():
            function(bad, budget)


@pytest.mark.extended
def test_models(model_run, solver, tmp_path):
    Ladder.save(one_tier(load_player(model_run, model=own_nets.Conv)), tmp_path / "ladder")
    for function in [
        lambda model, _: load_player(model_run, model=model),
        lambda model, _: Ladder.load(tmp_path / "ladder", model=model),
        lambda model, _: NetPlayer(Checkpoint.load(model_run / "latest.safetensors", model)),
        lambda model, _: evaluation.calibrate(model_run, 2, 0, model=model, chances=[50]),
        lambda model, out: train(out, TINY, model=model),
        lambda model, out: training.compare({"a": TINY}, out, 1, models={"a": model}, positions=5),
    ]:
        function(own_nets.Conv, Path(tempfile.mkdtemp(dir=tmp_path)))
        for bad in ["no such thing", own_nets.number, own_nets.in_numpy, own_nets.Column]:
            with refusal():
                function(bad, tmp_path / "never")
    assert not (tmp_path / "never").exists()


TAKES_FILES = {  # with the file of a run or a ladder that each reads
    "Checkpoint.load": ("latest.safetensors", Checkpoint.load),
    "load_player": ("latest.safetensors", load_player),
    "train": ("latest.safetensors", lambda file: train(file.parent / "new", TINY, init=file)),
    "resume": ("settings.json", lambda file: train(file.parent, resume=True)),
    "state": ("state.safetensors", lambda file: train(file.parent, resume=True)),
    "Ladder.load": ("ladder.toml", Ladder.load),
    "make": ("ladder.toml", lambda file: gymnasium.make("GobblersStreak-v0", ladder=file)),
    "load_settings": ("settings.toml", training.load_settings),
    "record": ("rounds.jsonl", lambda file: evaluation.match("random", "random", 2, record=file)),
    "onnx": ("net.onnx", lambda file: load_player(file, 2).choose(BATCH, RNG)),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = train(tmp_path_factory.mktemp("files"), TINY).parent
    one_tier(NetPlayer(NET)).save(folder)
    (folder / "settings.toml").write_text('preset = "smoke"\n[learner]\nbatch = 64\n')
    evaluation.match("random", "random", 2, record=folder / "rounds.jsonl")
    shutil.copy(ROOT / "tests/formats/v2/net.onnx", folder / "net.onnx")
    return folder


PIECES = [b"", b"null", b"[]", b"{}", b'"', b"-1", b"1e999", b"9" * 5000, b"\xff\x00", b"\n[a]\n"]


@pytest.mark.extended
@pytest.mark.parametrize("name", TAKES_FILES)
def test_files(name, files, tmp_path):
    file_name, function = TAKES_FILES[name]
    whole = (files / file_name).read_bytes()

    def fresh(content):
        folder = shutil.copytree(files, Path(tempfile.mkdtemp(dir=tmp_path), "files"))
        (folder / file_name).write_bytes(content)
        return folder / file_name

    function(fresh(whole))
    for bad in [b"\x89PNG\r\n\x1a\n\x00", json.dumps({"version": 999}).encode()]:
        with refusal():
            function(fresh(bad))

    @settings(max_examples=40)
    @given(st.integers(0, min(len(whole), 3000)), st.integers(0, 8), st.sampled_from(PIECES))
    def damaged(start, length, piece):
        with contextlib.suppress(GobblersError):  # some damage is harmless
            function(fresh(whole[:start] + piece + whole[start + length :]))

    damaged()


TAKES_PATHS = {
    "Checkpoint.load": Checkpoint.load,
    "Checkpoint.save": NET.save,
    "Ladder.load": Ladder.load,
    "Ladder.save": one_tier(NetPlayer(NET)).save,
    "load_player": load_player,
    "load_settings": training.load_settings,
    "train": lambda path: train(path, TINY),
    "compare": lambda path: training.compare({"a": TINY}, path),
    "calibrate": evaluation.calibrate,
    "dataset": lambda path: evaluation.dataset(5, out=path),
    "match": lambda path: evaluation.match("random", "random", 2, record=path),
}


@pytest.mark.parametrize("name", TAKES_PATHS)
def test_a_path_that_the_system_refuses(name, tmp_path):
    (tmp_path / "file").touch()
    for bad in [tmp_path / "file/below", tmp_path / ("x" * 300)]:
        with refusal():
            TAKES_PATHS[name](bad)


def test_values_need_a_net(solver):
    assert evaluation.value_errors(NetPlayer(NET, 2), 5)
    for bad in ["random", *BAD_CODE]:
        with refusal():
            evaluation.value_errors(bad, 5)
