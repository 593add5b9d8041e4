"""Opening an engine. The device engine is first checked against the CPU's search."""

import dataclasses

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.players import evaluator_of
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, pick, play_moves, plies_played
from gobblers.env.checks import States
from gobblers.support.devices import GPU_ADVICE, compiler_trouble, falling_back
from gobblers.support.errors import GobblersError, log
from gobblers.support.jit import is_cached
from gobblers.support.settings import updated
from gobblers.training.config import SelfPlaySettings, Settings
from gobblers.training.selfplay.arrays import Request, Samples, map_arrays
from gobblers.training.selfplay.device import FEATURE_INPUTS, OBSERVATION_INPUTS, DeviceEngine, bind
from gobblers.training.selfplay.engine import Engine, self_play_memory
from gobblers.training.selfplay.step import step
from gobblers.training.selfplay.threads import ThreadEngine, play

_TRIALS = 384
# A GPU fuses multiplications and additions, so a near tie may now and then fall the other way.
_AGREEMENT = 0.97
_MOST_ROWS = 65_535  # that flash attention accepts, which a user's model may call


class _ExactNet(nn.Module):
    """A net whose sums need so few bits that every device gives the same outputs."""

    def __init__(self) -> None:
        super().__init__()
        steps = np.random.default_rng(0).integers(-127, 128, (rules.BOARD_BITS, rules.ACTIONS + 1))
        self.weights = nn.Parameter(torch.tensor(steps / 256, dtype=torch.float32))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        outputs = observations[:, : rules.BOARD_BITS] @ self.weights
        return outputs[:, : rules.ACTIONS], (outputs[:, rules.ACTIONS] / 2).clamp(-1, 1)


def trial_positions() -> States:
    """Distinct undecided positions from random games, some of them near the move limit."""
    rng, games, found = np.random.default_rng(0), np.full(_TRIALS, rules.start(), np.int64), []
    for _ in range(10):
        games = play_moves(games, pick(legal_masks(games), rng))
        found.append(games := games[outcomes(games) == rules.UNDECIDED])
    states = rng.choice(np.unique(np.concatenate(found)), _TRIALS, replace=False)
    states[::16] += (rules.PLY_LIMIT - 3 - plies_played(states[::16])) << rules.BOARD_BITS
    return np.unique(states)


def _check_inputs(device: torch.device, states: States) -> None:
    for write, columns, dtype in (FEATURE_INPUTS, OBSERVATION_INPUTS):
        wanted: np.ndarray = np.zeros((len(states), columns), dtype)
        written = torch.tensor(wanted, device=device)
        write(states, wanted)
        bind(write, device, len(states), torch.tensor(states, device=device), written)()
        if not np.allclose(written.cpu().numpy(), wanted, atol=1e-6):
            raise GobblersError("the net's inputs differ from the CPU's")


def _have_equals(ours: Samples, theirs: Samples) -> np.ndarray:
    """Which of our samples are among theirs, in any order and but for rounding."""
    rows, others = np.nonzero(ours.states[:, None] == theirs.states)
    gaps = np.abs(ours.policies[rows] - theirs.policies[others]).max(axis=1)
    gaps += np.abs(ours.values[rows] - theirs.values[others])
    return np.isin(np.arange(len(ours.states)), rows[gaps < 1e-3])


def check_device(
    device: torch.device, settings: SelfPlaySettings, search: SearchSettings, *, graph: bool
) -> float:
    """Search some positions and move, there and on the CPU, with the same net outputs and noise.

    Raises if too few of the moves or of the samples agree, and returns the latter's share.
    """
    states, net = trial_positions(), dataclasses.replace(checkpoint_of(_ExactNet), search=search)
    _check_inputs(device, states)
    budget = min(settings.simulations, 32)
    changes = {"plies": 1, "batch": _TRIALS, "keep": 1, "value_target": "search"}
    settings = updated(settings, changes | {"simulations": budget})
    request = Request({"states": states}, settings, search)
    engine = DeviceEngine(request, net, device, endless=False)
    if graph:
        engine.capture()
    engine.run(budget)
    there = map_arrays(lambda tensor: tensor.cpu().numpy(), engine.collect().samples)
    here = play(request, evaluator_of(net))
    for name, same in (
        ("searches", engine.games()["states"] == here.games["states"]),
        ("samples", matched := _have_equals(here.samples, there)),
    ):
        if same.mean() < _AGREEMENT:
            raise GobblersError(f"only {same.sum()} of {len(same)} {name} agree with the CPU's")
    return float(matched.mean())


@self_play_memory
def open_engine(
    request: Request, net: Checkpoint, device: torch.device, settings: Settings, threads: int
) -> Engine:
    """The engine that the settings ask for, with its kernels loaded."""
    if not is_cached(step):
        log.info("The first start compiles for some seconds.")
    if net.model is not None and request.settings.batch > _MOST_ROWS:
        request = request._replace(settings=updated(request.settings, {"batch": _MOST_ROWS}))
    if settings.actors:
        from gobblers.training.selfplay.ray import RayEngine  # noqa: PLC0415

        return RayEngine(request, net, settings.actors, settings.ray_address)
    if settings.engine == "device":
        return _device_engine(request, net, device)
    if settings.engine == "auto" and device.type == "cuda":
        with falling_back(device, "Self-play runs in threads, as the device engine cannot run"):
            return _device_engine(request, net, device)
    # With MPS a user's model plays on the CPU, so that one thread alone drives the GPU.
    return ThreadEngine(request, net, threads, str(device).replace("mps", "cpu"))


def _device_engine(request: Request, net: Checkpoint, device: torch.device) -> Engine:
    """A device engine that has passed its check, with a CUDA graph if one can be captured."""
    if device.type not in {"cpu", "cuda"}:
        raise GobblersError(f"the device engine runs on CUDA or the CPU, not on {device}")
    if device.type == "cuda" and (trouble := compiler_trouble(device)):
        raise GobblersError(f"{trouble}; {GPU_ADVICE}")
    check_device(device, request.settings, request.search, graph=False)
    engine = DeviceEngine(request, net, device)
    if device.type == "cuda":
        with falling_back(device, "Self-play launches each step by itself, as a CUDA graph fails"):
            check_device(device, request.settings, request.search, graph=True)
            engine.capture()
    return engine
