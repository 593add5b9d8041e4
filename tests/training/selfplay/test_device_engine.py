"""The device engine's own loop, on CPU tensors with the kernels compiled for the CPU."""

import dataclasses
import re

import numpy as np
import own_nets
import pytest
import torch
from helpers import ROOT, on_both_engines
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gobblers.agents import Checkpoint, load_player
from gobblers.env import GobblersError
from gobblers.training import PRESETS, SearchSettings, SelfPlaySettings, train
from gobblers.training._runs.folder import RunFolder
from gobblers.training._selfplay import check, choice, device
from gobblers.training._selfplay.arrays import allocate, map_arrays, new_games
from gobblers.training.evaluation import exam

CPU = torch.device("cpu")
SMOKE = dataclasses.replace(PRESETS["smoke"], engine="device", device="cpu")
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
    assert totals == list(threads.totals)
    assert values == sorted(threads.samples.values.tolist())


@pytest.fixture
def miscompiled(monkeypatch):
    """A device whose step sees the values with the wrong sign."""

    def bind(kernel, place, threads, *tensors, real=device.bind):
        launch = real(kernel, place, threads, *tensors)
        return (lambda: (tensors[2].neg_(), launch())) if len(tensors) == 3 else launch

    monkeypatch.setattr(device, "bind", bind)


def test_a_device_that_searches_otherwise_is_refused_by_name_and_avoided_by_auto(
    miscompiled, untrained, cli, tmp_path, capsys
):
    done = cli("train", "--out", tmp_path / "run", "--preset", "smoke", "--engine", "device")
    assert done.code == 1
    assert re.search(r"only \d+ of 384 searches agree", done.err.splitlines()[-1])
    assert (
        choice.open_device_engine(
            new_games(4), SelfPlaySettings(), untrained, CPU, (0,), required=False
        )
        is None
    )
    assert re.fullmatch("Self-play runs in threads, because .*agree.*\n", capsys.readouterr().err)


@pytest.mark.parametrize("failing", ["compiling", "capture"])
def test_on_cuda_a_failure_leads_to_the_next_best_path(failing, untrained, monkeypatch, capsys):
    class Pretended:
        def __init__(self, *_):
            if failing == "compiling":
                raise RuntimeError("ptxas\nfailed")

        def capture(self):
            raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(choice, "DeviceEngine", Pretended)
    for name in ("check_device", "require_extra", "_still_works"):
        monkeypatch.setattr(choice, name, lambda *_, **__: True)
    arguments = new_games(4), SelfPlaySettings(), untrained, torch.device("cuda:0"), (0,)
    engine = choice.open_device_engine(*arguments, required=False)
    line = capsys.readouterr().err.splitlines()[-1]
    if failing == "compiling":
        assert (engine, "runs in threads" in line, "ptxas" in line) == (None, True, True)
    else:
        assert (type(engine), "each step by itself" in line, "capturing" in line) == (
            Pretended,
            True,
            True,
        )
    with pytest.raises(GobblersError, match=r"cannot .* on cuda:0: RuntimeError"):
        choice.open_device_engine(*arguments, required=True)


def test_auto_means_threads_unless_the_learner_is_on_cuda(cli, tmp_path):
    flags = ("--preset", "smoke", "--iterations", 1, "--device", "cpu")
    assert re.search(
        r"self-play in \d+ thread", cli("train", "--out", tmp_path / "run", *flags).err
    )


@pytest.mark.slow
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


@pytest.mark.slow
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

    def report(_, scalars):
        counted[len(counted) + 1] = list(waits)
        waits.clear()

    with pytest.MonkeyPatch.context() as patch, Watch():
        patch.setattr(
            "gobblers.training._runs.curves.Curves.add",
            lambda _, step, scalars: report(step, scalars),
        )
        train(tmp_path, dataclasses.replace(SMOKE, iterations=17))
    assert counted[14] == counted[16] == ["tolist"]
    assert len(counted[15]) > 1  # a snapshot's copies are seen


@pytest.mark.parametrize("preset", ["default", "gpu"])
def test_the_docs_give_the_launches_in_a_step(preset):
    class Count(TorchDispatchMode):
        launches = 2  # our own kernels

        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            self.launches += not operator.is_view
            return operator(*args, **kwargs or {})

    net = Checkpoint.untrained(PRESETS[preset].net)
    engine = device.DeviceEngine(new_games(4), SelfPlaySettings(), net, CPU, (0,))
    engine._net.to(torch.bfloat16)
    with Count() as count:
        engine.run(1)
    assert f"{count.launches} for `{preset}`" in (ROOT / "docs/gpu.md").read_text()


def test_the_gpu_preset_leaves_half_of_a_4_gb_card_free():
    settings, sizes = PRESETS["gpu"], []
    slots = device.slots_on_device(settings.selfplay)
    games = new_games(settings.selfplay.games)
    work = allocate(games, settings.selfplay, settings.search, (0,), slots, endless=True)
    map_arrays(lambda array: sizes.append(array.nbytes), work)
    replay = settings.learner.replay * (8 + 2 * 108 + 4)
    activations = (
        (settings.learner.batch * 4 * settings.net.blocks + slots * 2) * 2 * settings.net.width * 4
    )
    assert slots < settings.selfplay.games
    assert sum(sizes) + replay + activations < 2e9


@pytest.mark.parametrize("preset", ["smoke", "alphazero"])
@pytest.mark.slow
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
        before = RunFolder(tmp_path).read_state()[1]
        done = cli(
            "train", "--out", tmp_path, "--resume", "--engine", engine, "--iterations", iterations
        )
        header, parts = RunFolder(tmp_path).read_state()
        assert (done.code, header["tally"]["iteration"]) == (0, iterations)
        assert engine.rstrip("s") in done.err
        assert parts["replay"]["added"] > before["replay"]["added"]


@pytest.mark.parametrize("engine", ["threads", "device"])
def test_a_net_whose_values_are_out_of_range_stops_the_run(engine, tmp_path):
    with pytest.raises(GobblersError, match="outside -1 to 1"):
        train(tmp_path, dataclasses.replace(SMOKE, engine=engine), model=own_nets.boastful)


def test_forty_iterations_end_under_3_percent(solver, cli, tmp_path):
    flags = ("--engine", "device", "--device", "cpu", "--iterations", 40)
    assert cli("train", "--out", tmp_path / "run", *flags).code == 0
    assert exam(load_player(tmp_path / "run", 32), baseline=False).mistakes.high < 0.03
