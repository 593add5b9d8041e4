"""Choosing a device and a preset, on machines that are only pretended."""

import contextlib
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import own_nets
import pytest
import torch
from helpers import filled_replay, new_learner, random_states

from gobblers.agents import SearchSettings, mixed_precision
from gobblers.agents.module_evaluator import ModuleEvaluator
from gobblers.agents.modules import checkpoint_of
from gobblers.env import GobblersError
from gobblers.support import devices
from gobblers.support.devices import compiler_trouble, pick_device
from gobblers.support.graphs import ReplayedStep
from gobblers.support.torch_state import seeded, using_torch
from gobblers.training import PRESETS, Replay, default_loss, doctor, learner, train
from gobblers.training.machine import check_machine
from gobblers.training.runs import state
from gobblers.training.selfplay import startup
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.games import new_games

NO_CODE = RuntimeError("CUDA error: no kernel image is available for execution on the device")
CPU, CUDA = torch.device("cpu"), torch.device("cuda:0")


def pretend(patch, cards=0, card=(9, 0), built="13.0", driver="13.0", error=None, **others):
    """Stand in for what torch and the driver say of the machine."""
    mps, compiling = others.get("mps", False), others.get("compiling")
    patch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    patch.setattr(torch.cuda, "device_count", lambda: cards)
    patch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    patch.setattr(torch.cuda, "get_device_name", lambda _: "a pretended card")
    patch.setattr(torch.backends.mps, "is_available", lambda: mps)
    patch.setattr(torch.version, "cuda", built)
    patch.setattr(devices, "trial_failure", lambda _: error)
    patch.setattr(devices, "find_spec", lambda _: True)
    patch.setattr(devices, "driver_version", lambda: driver)
    patch.setattr("gobblers.training.machine.check_device", mock.Mock(side_effect=compiling))
    patch.setattr(torch.cuda, "device", contextlib.nullcontext)


def test_auto_takes_cuda_but_not_mps_and_a_number_is_honoured(monkeypatch):
    pretend(monkeypatch, cards=2)
    names = (" Auto", "cuda", "CUDA:1")
    assert [str(pick_device(name)) for name in names] == ["cuda:0", "cuda:0", "cuda:1"]
    pretend(monkeypatch, mps=True)
    assert [pick_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]


def test_the_trial_is_a_real_operation():
    assert devices.trial_failure(CPU) is None
    assert devices.trial_failure(torch.device("meta")) is not None


@pytest.mark.parametrize(
    "command",
    [("train", "--out"), ("evaluate", "champion", "--mistakes"), ("tiers", "run", "--out")],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize(
    ("device", "cause"), [("cuda:99", "not available"), ("tpu", "unknown device")]
)
def test_a_missing_device_is_refused_before_any_work(command, device, cause, refused, tmp_path):
    assert cause in refused(*command, tmp_path / "out", "--device", device)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"driver": None}, "no NVIDIA driver"),
        ({"built": None}, "torch is a CPU build"),
        ({"driver": "12.4"}, "CUDA 13.0 finds no GPU under a driver for 12.4"),
        ({"cards": 1, "error": NO_CODE}, "no kernel image"),
    ],
)
def test_the_gpu_preset_says_why_there_is_no_gpu(machine, cause, monkeypatch, capsys):
    pretend(monkeypatch, **machine)
    assert pick_device("auto").type == "cpu"
    check_machine(PRESETS["default"].override({"device": "cpu"}))
    assert capsys.readouterr().err == ""
    check_machine(PRESETS["gpu"])
    assert cause in capsys.readouterr().err
    with pytest.raises(GobblersError, match=f"{cause}.*docs/gpu.md"):
        pick_device("cuda")


def test_a_missing_compiler_or_an_old_card_is_named(monkeypatch):
    pretend(monkeypatch, cards=1)
    assert compiler_trouble(CUDA) is None
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    assert "compiler is not installed" in compiler_trouble(CUDA)
    pretend(monkeypatch, cards=1, card=(6, 1))
    assert "older than Volta" in compiler_trouble(CUDA)


class Started(BaseException):
    """A run has chosen its settings."""


@pytest.mark.parametrize(
    ("machine", "flags", "preset"),
    [
        ({"cards": 1}, "", "gpu"),
        ({"cards": 1}, None, "gpu"),
        ({"cards": 2}, "--device cuda:1 --minutes 1", "gpu"),
        ({"cards": 1}, "--preset default", "default"),
        ({"cards": 1}, "--config default.toml", "default"),
        ({"cards": 1}, "--device cpu", "default"),
        ({"cards": 1}, "--engine threads", "default"),
        ({"cards": 1}, "--actors 1", "default"),
        ({"cards": 1, "card": (6, 1)}, "", "default"),
        ({"cards": 1, "error": NO_CODE}, "", "default"),
        ({"cards": 1, "compiling": RuntimeError("ptxas failed")}, "", "default"),
        ({"cards": 1, "compiling": RuntimeError("ptxas failed")}, "--preset gpu", "gpu"),
        ({"driver": None}, None, "default"),
    ],
)
def test_a_run_that_names_no_preset_takes_gpu_where_self_play_can_run_there(
    machine, flags, preset, cli, tmp_path, monkeypatch, capsys
):
    def started(folder, plan):
        raise Started(plan.record.settings)

    pretend(monkeypatch, **machine)
    monkeypatch.setattr(state, "open_state", started)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "default.toml").write_text('preset = "default"')
    with pytest.raises(Started) as caught:
        train("run") if flags is None else cli("train", "--out", "run", *flags.split())
    (stored,) = caught.value.args
    assert (stored.selfplay, stored.learner) == (PRESETS[preset].selfplay, PRESETS[preset].learner)
    assert stored.minutes == (1 if "--minutes" in (flags or "") else PRESETS[preset].minutes)
    assert ("takes the gpu preset" in capsys.readouterr().err) == (
        preset == "gpu" and flags != "--preset gpu"
    )


def test_probing_the_card_from_two_threads_leaves_warnings_on(monkeypatch):
    def is_available():
        both.wait(30)
        seen.append(list(warnings.filters))
        return False

    both, seen, before = threading.Barrier(2), [], list(warnings.filters)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(pick_device, ["auto"] * 2)) == {CPU}
    assert [*seen, warnings.filters] == [before] * 3


def test_a_card_takes_one_run_at_a_time(monkeypatch):
    def use(device):
        with using_torch(device, 1):
            return True

    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    with ThreadPoolExecutor(1) as pool:
        with using_torch(CUDA, 1):
            for _ in range(2):
                with pytest.raises(GobblersError, match="a run is using cuda:0"):
                    pool.submit(use, CUDA).result()
            assert pool.submit(use, torch.device("cuda:1")).result()
        assert pool.submit(use, CUDA).result()


def test_a_player_on_a_gpu_waits_until_a_capture_is_done(monkeypatch):
    def work():
        answers.append(pool.submit(evaluator, random_states(2)))
        with pytest.raises(TimeoutError):
            answers[0].result(0.3)

    evaluator, step, answers = (
        ModuleEvaluator(checkpoint_of(own_nets.Fixed)),
        ReplayedStep(CPU, ""),
        [],
    )
    evaluator._device = CUDA
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *_: tensor)
    monkeypatch.setattr("gobblers.agents.module_evaluator.stream_for", mock.Mock())
    for name in ("CUDAGraph", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    for name in ("graph", "stream"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: contextlib.nullcontext())
    with ThreadPoolExecutor(1) as pool:
        step.capture(work)
        assert answers[0].result(60)[0].shape == (2, 108)


class Card(str):
    """A device that says it is CUDA, and that torch takes for the CPU."""

    type = "cuda"


@pytest.fixture
def captures(monkeypatch):
    """The learner's attempts at a capture on a `Card`, all of which fail."""
    capture = mock.Mock(
        side_effect=RuntimeError("operation not permitted when stream is capturing")
    )
    monkeypatch.setattr(ReplayedStep, "capture", capture)
    monkeypatch.setattr(learner, "ReplayedStep", lambda _, purpose: ReplayedStep(CPU, purpose))
    monkeypatch.setattr(learner, "pick_device", Card)
    monkeypatch.setattr(learner, "working_on", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(mixed_precision, "precision", lambda _: torch.float32)
    monkeypatch.setattr(learner, "seeded", lambda seed, _: seeded(seed))
    ours = learner.MuonAndAdamW
    monkeypatch.setattr(learner, "MuonAndAdamW", lambda net, settings, _: ours(net, settings, CPU))
    return capture


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("own", [None, "model", "loss", "schedule", "optimiser"])
def test_a_step_that_runs_the_users_code_is_captured_only_if_they_ask(
    own, asked, untrained, captures, capsys
):
    parts = {
        "loss": lambda outputs, batch: default_loss(outputs, batch),  # noqa: PLW0108
        "schedule": abs,
        "optimiser": lambda module: torch.optim.SGD(module.parameters()),
    }
    first = checkpoint_of(own_nets.Conv) if own == "model" else untrained
    chosen = {name: part for name, part in parts.items() if name == own}
    ours = new_learner(first, parts=chosen, batch=8, graph_own_code=asked)
    replay = filled_replay(8)
    for _ in range(2):
        points = ours.learn(replay, steps=4)
    said, held_back = capsys.readouterr().err, own in {"model", "loss"} and not asked
    assert said.count("--learner.graph-own-code") == held_back
    assert captures.call_count == (own != "optimiser" and not held_back)
    assert said.count("launches each operation by itself") == captures.call_count
    assert (points["learner/steps"], bool(points["loss/policy"].isfinite())) == (4, True)


def test_a_graph_draws_from_one_replay_and_never_from_a_users_subclass(untrained, captures):
    class Mine(Replay):
        pass

    ours = new_learner(untrained, batch=8)
    ours.learn(filled_replay(8, replay=Mine(8)), steps=5)
    ours.learn(first := filled_replay(8), steps=2)
    ours.learn(filled_replay(8), steps=5)
    assert captures.call_count == 0
    ours.learn(first, steps=2)
    assert captures.call_count == 1


@pytest.mark.parametrize("engine", ["auto", "device"])
@pytest.mark.parametrize(("model", "rows"), [(None, 65_536), (own_nets.Fixed, 65_535)])
def test_a_model_gets_no_more_rows_than_attention_takes_and_needs_no_graph(
    model, rows, engine, untrained, monkeypatch, capsys
):
    pretend(monkeypatch, cards=1)
    monkeypatch.setattr(startup, "check_device", mock.Mock())
    monkeypatch.setattr(startup, "DeviceEngine", made := mock.Mock())
    made.return_value.capture.side_effect = RuntimeError("stream is capturing")
    settings = PRESETS["gpu"].override({"engine": engine})
    request = Request(new_games(2), settings.selfplay, SearchSettings())
    net = checkpoint_of(model) if model else untrained
    assert startup.open_engine(request, net, CUDA, settings, 1) is made.return_value
    assert made.call_args.args[0].settings.batch == rows
    assert "launches each step by itself" in capsys.readouterr().err


def test_if_its_kernels_fail_on_a_card_only_auto_turns_to_threads(untrained, monkeypatch, capsys):
    pretend(monkeypatch, cards=1)
    monkeypatch.setattr(
        startup, "check_device", mock.Mock(side_effect=RuntimeError("ptxas\nfailed"))
    )
    settings = PRESETS["smoke"]
    request = Request(new_games(2), settings.selfplay, SearchSettings())
    with contextlib.closing(startup.open_engine(request, untrained, CUDA, settings, 1)) as engine:
        assert engine.description == "1 thread"
    assert (
        "runs in threads, as the device engine cannot run: RuntimeError: ptxas failed"
        in capsys.readouterr().err
    )
    with pytest.raises(RuntimeError, match="ptxas"):
        startup.open_engine(request, untrained, CUDA, settings.override({"engine": "device"}), 1)


@pytest.mark.parametrize(
    ("graph", "finding"),
    [("sound", "differ by 0.0%"), ("idle", r"differ by [5-9]\d\.\d%"), (None, "not be captured")],
)
def test_doctor_holds_the_learners_graph_to_real_steps(graph, finding, captures, monkeypatch):
    def capture(step, work):
        step.graph = mock.Mock(replay=work if graph == "sound" else lambda: None)

    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: None)
    if graph:
        monkeypatch.setattr(ReplayedStep, "capture", capture)
    monkeypatch.setattr(doctor, "Replay", lambda capacity, _: Replay(capacity))
    monkeypatch.setattr(doctor, "check_device", lambda *_, **__: 1.0)
    settings = PRESETS["smoke"].override({"engine": "device"})
    of_self_play, of_learner = doctor._try_graphs(settings, Card("cpu"))
    assert (of_self_play.works, of_learner.works) == (True, graph == "sound")
    assert re.search(finding, of_learner.check)


def test_a_run_drops_its_graphs_when_it_closes_even_by_an_error(tmp_path, monkeypatch, unscored):
    def init(step, *arguments, real=ReplayedStep.__init__):
        real(step, *arguments)
        steps.append(step)

    def give_graphs_and_fail(report):
        for step in steps[:1] + steps[-1:]:  # the one between is the check's
            step.graph = object()
        raise KeyError

    steps = []
    monkeypatch.setattr(ReplayedStep, "__init__", init)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: None)
    with pytest.raises(KeyError):
        train(tmp_path, {"preset": "smoke", "engine": "device"}, on_iteration=give_graphs_and_fail)
    assert [step.graph for step in steps] == [None] * 3
