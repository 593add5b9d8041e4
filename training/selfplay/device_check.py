"""Before the device engine trains, it must search some positions as the CPU does."""

import contextlib

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.network_check import TRIALS, trial_positions
from gobblers.agents.players import evaluator_of
from gobblers.env.checks import States
from gobblers.env.rules import ACTIONS, BOARD_BITS
from gobblers.support.errors import GobblersError
from gobblers.support.settings import updated
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay.arrays import Request, SampleArrays, map_arrays
from gobblers.training.selfplay.device import FEATURE_INPUTS, OBSERVATION_INPUTS, DeviceEngine, bind
from gobblers.training.selfplay.threads import play

# A GPU fuses multiplications and additions, so a near tie may now and then fall the other way.
_AGREEMENT = 0.97
_ROUNDING = 1e-3  # by which two samples may differ and still agree
_MOST_SIMULATIONS = 32  # which keeps the check quick


class _ExactNet(nn.Module):
    """A net whose sums need so few bits that every device gives the same outputs."""

    def __init__(self) -> None:
        super().__init__()
        steps = np.random.default_rng(0).integers(-127, 128, (BOARD_BITS, ACTIONS + 1))
        self.weights = nn.Parameter(torch.tensor(steps / 256, dtype=torch.float32))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(observations.device.type, enabled=False):  # bfloat16 has too few
            outputs = observations[:, :BOARD_BITS] @ self.weights
        return outputs[:, :ACTIONS], (outputs[:, ACTIONS] / 2).clamp(-1, 1)


def _check_inputs(device: torch.device, states: States) -> None:
    """The kernels that write a net's inputs must write the same there as on the CPU."""
    for inputs in (FEATURE_INPUTS, OBSERVATION_INPUTS):
        here: np.ndarray = np.zeros((len(states), inputs.columns), inputs.dtype)
        there = torch.tensor(here, device=device)
        inputs.write(states, here)
        launch = bind(inputs.write, device, len(states), torch.tensor(states, device=device), there)
        launch()
        if not np.allclose(there.cpu().numpy(), here, atol=1e-6):
            raise GobblersError("the net's inputs differ from the CPU's")


def _have_equals(ours: SampleArrays, theirs: SampleArrays) -> np.ndarray:
    """Mark those of our samples that are among theirs, in any order and but for rounding."""
    rows, others = np.nonzero(ours.states[:, None] == theirs.states)
    gaps = np.abs(ours.policies[rows] - theirs.policies[others]).max(axis=1)
    gaps += np.abs(ours.values[rows] - theirs.values[others])
    return np.isin(np.arange(len(ours.states)), rows[gaps < _ROUNDING])


def _require_agreement(agree: np.ndarray, what: str) -> None:
    if agree.mean() < _AGREEMENT:
        raise GobblersError(f"only {agree.sum()} of {len(agree)} {what} agree with the CPU's")


def check_device(
    device: torch.device, settings: SelfPlaySettings, search: SearchSettings, *, graph: bool
) -> float:
    """Search some positions and move, there and on the CPU, with the same net outputs and noise.

    Raises if too few of the moves or of the samples agree, and returns the latter's share.
    """
    states = trial_positions()
    _check_inputs(device, states)
    simulations = min(settings.simulations, _MOST_SIMULATIONS)
    one_search_each = {"plies": 1, "batch": TRIALS, "simulations": simulations}
    every_root_a_sample = {"keep": 1, "value_target": "search"}
    settings = updated(settings, one_search_each | every_root_a_sample)
    request = Request({"states": states}, settings, search)
    net = checkpoint_of(_ExactNet)

    with contextlib.closing(DeviceEngine(request, net, device, endless=False)) as engine:
        if graph:
            engine.capture()
        engine.run(simulations)
        samples_there = map_arrays(lambda tensor: tensor.cpu().numpy(), engine.collect().samples)
        states_there = engine.games()["states"]
    here = play(request, evaluator_of(net))

    _require_agreement(states_there == here.games["states"], "searches")
    matched = _have_equals(here.samples, samples_there)
    _require_agreement(matched, "samples")
    return float(matched.mean())
