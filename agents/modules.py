"""A checkpoint as a torch module, whether it holds our net or a user's model."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from gobblers.agents.checkpoint import Checkpoint, Model, with_symmetry
from gobblers.agents.mcts.evaluator import Answer, logits_and_values
from gobblers.agents.models import NEEDS_MODEL, Placed
from gobblers.agents.network import Net, Symmetries
from gobblers.env.batch import observe
from gobblers.env.checks import States
from gobblers.env.rules import start
from gobblers.support.devices import GPU_TURN, pick_device, stream_for
from gobblers.support.errors import GobblersError, quote
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import plain_modes, seeded


def to_arrays(tensors: Mapping[str, Tensor]) -> Tensors:
    """Copies of some tensors as numpy arrays. bfloat16, which numpy lacks, becomes float32."""
    return {
        name: (t.float() if t.dtype == torch.bfloat16 else t).detach().to("cpu", copy=True).numpy()
        for name, t in tensors.items()
    }


def _own_copy(module: nn.Module) -> nn.Module:
    """Copy a module, since a model may return the same one every time. Not all can be copied."""
    with contextlib.suppress(RuntimeError, TypeError):
        copied = copy.deepcopy(module)
        if all(parameter.is_leaf for parameter in copied.parameters()):  # not so in TorchScript
            return copied
    return module


def checked_tensors(outputs: Any, count: int) -> tuple[Tensor, Tensor]:
    logits, values = logits_and_values(outputs, count)
    for part in (logits, values):
        if not isinstance(part, Tensor) or part.is_complex():
            kind = f"{type(part).__name__}s of {part.dtype}"
            raise GobblersError(f"a module must return tensors of real numbers, not {kind}")
    return logits.float(), values.float()


def _cast_inputs(layer: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    dtype = layer.weight.dtype
    return tuple(x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs)


def _take_any_precision(module: nn.Module) -> None:
    """Have torch's 16-bit layers cast their inputs, since observations are float32."""
    for layer in module.modules():
        dtype = getattr(getattr(layer, "weight", None), "dtype", None)
        if dtype in {torch.bfloat16, torch.float16} and layer.__module__.startswith("torch.nn."):
            layer.register_forward_pre_hook(_cast_inputs)


def _build(model: Model, seed: int = 0) -> nn.Module:
    """Build a model's module, and call it once, so that its lazy layers get their shapes."""
    while isinstance(model, Placed):
        model = model.func
    with plain_modes(), seeded(seed):
        built = model if isinstance(model, nn.Module) or not callable(model) else model()
        if not isinstance(built, nn.Module):
            raise GobblersError(f"a model must return a torch module, not {quote(built)}")
        _take_any_precision(module := _own_copy(built).cpu().eval())
        with torch.no_grad():
            checked_tensors(module(torch.from_numpy(observe([start()] * 3))), 3)
    return module


def plain_name(name: str) -> str:
    """A weight's name without what `torch.compile` adds to it."""
    return name.replace("_orig_mod.", "")


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A module's state, under names that do not tell whether it or a part of it is compiled."""
    return {plain_name(name): tensor for name, tensor in module.state_dict().items()}


def fitted(stored: Mapping[str, Any], wanted: Mapping[str, Any], taker: str) -> dict[str, Tensor]:
    """The stored arrays as tensors under the wanted names, if their names and shapes fit."""
    have, need = ({plain_name(k): v for k, v in side.items()} for side in (stored, wanted))
    for name in sorted({*have, *need}):
        has, needs = (list(side[name].shape) if name in side else "absent" for side in (have, need))
        if has != needs:
            misfit = f"{quote(name)} is {has} there and {needs} here"
            raise GobblersError(f"the stored weights do not fit {taker}: {misfit}")
    return {name: torch.asarray(have[plain_name(name)], device="cpu", copy=True) for name in wanted}


def checkpoint_of(model: Model, seed: int = 0) -> Checkpoint:
    state = weights_of(_build(model, seed))
    if strange := [name for name, value in state.items() if not isinstance(value, Tensor)]:
        raise GobblersError(f"the model's state {quote(strange[0])} is no tensor to save")
    return Checkpoint(None, to_arrays(state), model=model)


def load_module(checkpoint: Checkpoint) -> nn.Module:
    """A new module with a checkpoint's weights, in evaluation mode. It applies no symmetry."""
    if checkpoint.shape:
        return Net(with_symmetry(checkpoint, "none")).eval()
    if checkpoint.model is None:
        raise GobblersError(f"the checkpoint {NEEDS_MODEL}")
    module = _build(checkpoint.model)
    module.load_state_dict(fitted(checkpoint.weights, module.state_dict(), "the model"))
    return module


def size_of(checkpoint: Checkpoint) -> tuple[int, int]:
    """A net's parameters, and the floating-point operations of its products for one position."""
    module = load_module(checkpoint)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(torch.from_numpy(observe([start()] * 2)))
    flops = counter.get_total_flops() // 2
    if checkpoint.shape:  # its features take a product in torch, but are no part of the net
        flops = sum(2 * weight.numel() for weight in module.parameters() if weight.ndim == 2)
    return sum(weight.numel() for weight in module.parameters()), flops


class PlayingModule(nn.Module):
    """A module as it plays: with its checkpoint's symmetry, and two outputs in float32."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.module, self.symmetries = load_module(checkpoint), Symmetries(checkpoint.symmetry)
        self.eval()

    def forward(self, observations: Tensor) -> Any:
        return self.symmetries(lambda o: checked_tensors(self.module(o), o.shape[0]), observations)


class ModuleEvaluator:
    """Evaluates positions with a user's model. Threads may share it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        model = checkpoint.model
        self._device = pick_device(model.device if isinstance(model, Placed) else "cpu")
        with plain_modes():
            module = PlayingModule(checkpoint)  # outside its turn, as it may wait for a learner
            with self._turn():
                self._module = module.to(self._device)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """On CUDA it has a stream of its own, so as not to queue behind a learner's work."""
        with contextlib.ExitStack() as stack:
            if self._device.type != "cpu":
                stack.enter_context(GPU_TURN)
            if self._device.type == "cuda":
                stream = stream_for(self._device, "players", urgent=True)
                stack.enter_context(torch.cuda.stream(stream))
            yield

    def __call__(self, states: States) -> Answer:
        with self._turn(), torch.no_grad():
            logits, values = self._module(torch.from_numpy(observe(states)).to(self._device))
            return logits.detach().cpu().numpy(), values.detach().cpu().numpy()
