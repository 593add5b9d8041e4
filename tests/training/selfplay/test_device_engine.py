"""The device engine's own loop, on CPU tensors with the kernels compiled for the CPU."""

import dataclasses
import re
import threading

import numpy as np
import own_nets
import pytest
import torch
from helpers import on_both_engines, random_states
from torch.overrides import TorchFunctionMode

from gobblers.agents import Checkpoint, load_player
from gobblers.agents.modules import checkpoint_of, load_module
from gobblers.env import GobblersError, observe
from gobblers.training import (
    PRESETS,
    Replay,
    SearchSettings,
    SelfPlay,
    SelfPlaySettings,
    read_curves,
    snapshots,
    train,
)
from gobblers.training.evaluation import exam, match
from gobblers.training.runs.examiner import Examiner
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.reporting import Reporter
from gobblers.training.selfplay import device
from gobblers.training.selfplay import device_check as check
from gobblers.training.selfplay.arrays import Request, map_arrays
from gobblers.training.selfplay.games import new_games

CPU = torch.device("cpu")
SMOKE = dataclasses.replace(PRESETS["smoke"], engine="device", device="cpu")
REQUEST = Request(new_games(4), SelfPlaySettings(), SearchSettings())
SEARCHES = [
    SearchSettings(),
    PRESETS["alphazero"].search,
    SearchSettings(root="puct", dirichlet_weight=0.5),
    SearchSettings(look_ahead=False, policy_target="visits"),
]


@pytest.mark.parametrize("search", SEARCHES)
def test_given_the_same_net_outputs_it_matches_the_thread_engine(search):
    assert check.check_device(CPU, SelfPlaySettings(), search, graph=False) == 1


@pytest.mark.parametrize("target", ["search", "result"])
def test_whole_games_match_too_with_fewer_slots_than_games(target):
    (games, totals, values), threads = on_both_engines(target)
    np.testing.assert_equal(games, threads.games)
    assert totals[:-1] == list(threads.totals)[:-1]
    assert values == sorted(threads.samples.values.tolist())


@pytest.fixture
def miscompiled(monkeypatch):
    """A device whose step sees the values with the wrong sign."""

    def bind(kernel, place, threads, *tensors, real=device.bind):
        launch = real(kernel, place, threads, *tensors)
        return (lambda: (tensors[2].neg_(), launch())) if len(tensors) == 3 else launch

    monkeypatch.setattr(device, "bind", bind)


def test_a_device_that_searches_otherwise_is_refused_by_name(miscompiled, cli, tmp_path):
    done = cli("train", "--out", tmp_path / "run", "--preset", "smoke", "--engine", "device")
    assert done.code == 1
    assert re.search(r"only \d+ of 384 searches agree", done.err.splitlines()[-1])


def test_auto_means_threads_unless_the_learner_is_on_cuda(cli, tmp_path):
    flags = ("--preset", "smoke", "--iterations", 1, "--device", "cpu")
    assert re.search(
        r"self-play in \d+ thread", cli("train", "--out", tmp_path / "run", *flags).err
    )


@pytest.mark.extended
def test_iterations_average_games_times_plies_with_full_batches(tmp_path):
    selfplay = SelfPlaySettings(games=100, plies=4, simulations=16, batch=32)
    settings, sizes = dataclasses.replace(SMOKE, iterations=20, selfplay=selfplay), set()

    def model():
        net = own_nets.Conv()
        net.register_forward_pre_hook(lambda net, inputs: sizes.add((net.training, len(inputs[0]))))
        return net

    def hook(report):
        seen[report.iteration] = set(sizes)
        sizes.clear()

    seen = {}
    latest = train(tmp_path, settings, model=model, on_iteration=hook)
    assert Checkpoint.load(latest).training["positions"] == pytest.approx(20 * 400, rel=0.02)
    assert (True, 256) in seen[2]  # the first iteration gave samples
    assert seen[14] == {(False, 32), (True, 256)}  # an iteration without a snapshot


@pytest.mark.extended
def test_the_host_waits_once_an_iteration(tmp_path):
    """On a GPU, each of these would wait. Iterations 14 and 16 have no snapshot and no save."""
    reads = {
        "item",
        "tolist",
        "numpy",
        "cpu",
        "nonzero",
        "__bool__",
        "__int__",
        "__float__",
        "__index__",
        "__array__",
    }
    waits, counted = [], {}

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            name = getattr(function, "__name__", "")
            if name in reads or (name == "to" and "cpu" in args[1:2]):
                waits.append(name)
            return function(*args, **kwargs or {})

    def write_iteration(*given, real=Reporter.write_iteration):
        counted[len(counted) + 1] = list(waits)
        waits.clear()
        return real(*given)

    def add(replay, samples, real=Replay.add):
        """It reads only samples on a CPU. The replay's own tests hold it to that."""
        before = len(waits)
        real(replay, samples)
        del waits[before:]

    with pytest.MonkeyPatch.context() as patch, Watch():
        patch.setattr(Reporter, "write_iteration", write_iteration)
        patch.setattr(Replay, "add", add)
        train(tmp_path, dataclasses.replace(SMOKE, iterations=17))
    # Self-play's counts wait for all the device's work; the five losses are there by then.
    assert counted[14] == counted[16] == ["tolist"] + ["__float__"] * 5
    assert len(counted[15]) > 5  # a snapshot's copies are seen


@pytest.mark.parametrize("model", [None, own_nets.Conv])
def test_on_a_device_either_kind_of_net_answers_as_it_learns(model, untrained, monkeypatch):
    monkeypatch.setattr(device, "precision", lambda _: torch.float32)
    monkeypatch.setattr("gobblers.agents.mixed_precision.precision", lambda _: torch.float32)
    net, batch = checkpoint_of(model) if model else untrained, random_states(50)
    engine = device.DeviceEngine(REQUEST._replace(games={"states": batch}), net, CPU)
    wanted = load_module(net)(torch.from_numpy(observe(batch)))
    torch.testing.assert_close(engine._answer, wanted)


@pytest.mark.parametrize(
    ("free", "simulations", "slots"),
    [(80e9, 31, 65_536), (7e9, 31, 65_536), (3e9, 31, 16_384), (80e9, 512, 32_768), (1e6, 9999, 1)],
)
def test_the_games_searched_at_a_time_are_halved_to_fit_the_memory(free, simulations, slots):
    assert device.slots_within(int(free), 65_536, simulations) == slots


def test_their_arrays_fit_the_share_of_memory_that_is_meant_for_them(untrained, monkeypatch):
    monkeypatch.setattr(device, "free_memory", lambda _: 300_000_000)
    settings, sizes = PRESETS["gpu"].selfplay, []
    request = REQUEST._replace(games=new_games(settings.games), settings=settings, capacity=10)
    engine = device.DeviceEngine(request, untrained, CPU)
    map_arrays(lambda tensor: sizes.append(tensor.nbytes), (engine._work.trees, engine._answer))
    assert 30_000_000 < sum(sizes) < 100_000_000


@pytest.mark.parametrize("engine", ["threads", "device"])
@pytest.mark.parametrize("replay", [100_000, 100])
@pytest.mark.extended
def test_every_sample_is_kept_unless_the_replay_cannot_hold_it(engine, replay, tmp_path, capsys):
    """Here a position gives some twenty samples."""
    selfplay = SelfPlaySettings(
        games=8,
        plies=2,
        simulations=512,
        inner_visits=1,
        keep=1,
        restarts=0,
        walkers=0,
    )
    learner = dataclasses.replace(SMOKE.learner, replay=replay)
    train(
        tmp_path,
        dataclasses.replace(SMOKE, iterations=3, engine=engine, selfplay=selfplay, learner=learner),
    )
    made, dropped = (read_curves(tmp_path)[f"samples/{tag}"][1] for tag in ("made", "dropped"))
    saved = RunFolder(tmp_path).read_state()
    assert made.sum() > 12 * saved.tally.positions
    assert saved.replay["added"] == made.sum() - dropped.sum()
    assert (saved.replay["policies"].clip(0).sum(1) > 0.99).all()
    said = capsys.readouterr().err
    if replay == 100:
        assert dropped.tolist() == (made - 100).clip(0).tolist()
        assert said.count("--learner.replay") == 1
    else:
        assert (dropped.sum(), "replay" in said) == (0, False)


@pytest.mark.extended
def test_snapshots_are_measured_beside_training_and_all_reach_the_curves(tmp_path, monkeypatch):
    def strength(curves, net, *given, real=Examiner.scores, **options):
        if net.training.get("iteration"):  # no snapshot can be measured until training is over
            assert trained.wait(120)
        return real(curves, net, *given, **options)

    def measure(curves, net, real=Examiner.submit):
        real(curves, net)
        if net.training["iteration"] == SMOKE.iterations:
            trained.set()

    trained = threading.Event()
    monkeypatch.setattr(Examiner, "scores", strength)
    monkeypatch.setattr(Examiner, "submit", measure)
    train(tmp_path, SMOKE)
    steps, scores = read_curves(tmp_path)["score/random"]
    assert steps.tolist() == [int(path.stem) for path in snapshots(tmp_path)]
    assert scores[-1] == pytest.approx(
        match(load_player(tmp_path, 32), "random", 100).score, abs=0.05
    )


@pytest.mark.parametrize("preset", ["smoke", "alphazero"])
@pytest.mark.extended
def test_a_run_saved_under_one_engine_resumes_under_the_other(preset, cli, tmp_path):
    small = (
        "--selfplay.games",
        64,
        "--selfplay.simulations",
        4,
        "--learner.batch",
        32,
        "--learner.steps",
        1,
    )
    assert cli("train", "--out", tmp_path, "--preset", preset, *small, "--iterations", 2).code == 0
    for iterations, engine in [(4, "device"), (6, "threads")]:
        before = RunFolder(tmp_path).read_state()
        done = cli(
            "train", "--out", tmp_path, "--resume", "--engine", engine, "--iterations", iterations
        )
        saved = RunFolder(tmp_path).read_state()
        assert (done.code, saved.tally.iteration) == (0, iterations)
        assert engine.rstrip("s") in done.err
        assert saved.replay["added"] > before.replay["added"]


@pytest.mark.parametrize("engine", ["threads", "device"])
def test_a_net_whose_values_are_out_of_range_stops_the_run(engine, tmp_path):
    with pytest.raises(GobblersError, match="outside -1 to 1"):
        train(tmp_path, dataclasses.replace(SMOKE, engine=engine), model=own_nets.boastful)


@pytest.mark.extended
def test_forty_iterations_end_under_3_percent(solver, cli, tmp_path):
    flags = ("--engine", "device", "--device", "cpu", "--iterations", 40)
    assert cli("train", "--out", tmp_path / "run", *flags).code == 0
    assert exam(load_player(tmp_path / "run", 32), baseline=False).mistakes.high < 0.03


def test_a_first_iteration_stops_at_its_quota_although_proofs_end_its_searches_early(untrained):
    settings = PRESETS["gpu"].override(
        {"engine": "device", "device": "cpu", "selfplay.games": 512, "selfplay.batch": 512}
    )
    quota = 512 * settings.selfplay.plies
    positions = []
    with SelfPlay(settings) as selfplay:
        for _ in range(8):
            selfplay.play(untrained)
            positions.append(selfplay.totals.positions)
    assert quota <= positions[0] < quota + 512
    assert max(positions) < 1.5 * quota
    assert sum(positions) == pytest.approx(8 * quota, rel=0.15)
