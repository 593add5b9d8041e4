"""From a checkpoint to a torch module and back, whether it holds our net or a user's model."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from gobblers.agents.checkpoint import Checkpoint, Model, with_symmetry
from gobblers.agents.copying import independent_copy
from gobblers.agents.mcts.evaluator import logits_and_values
from gobblers.agents.models import NEEDS_MODEL, Placed
from gobblers.agents.network import Net, unwrapped
from gobblers.env.batch import observe
from gobblers.env.rules import start
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, quote
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import plain_modes, seeded

HALF_PRECISIONS = (torch.bfloat16, torch.float16)


def to_arrays(tensors: Mapping[str, Tensor]) -> Tensors:
    """Copies of some tensors as numpy arrays. bfloat16, which numpy lacks, becomes float32."""
    arrays = {}
    for name, tensor in tensors.items():
        storable = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        arrays[name] = storable.detach().to("cpu", copy=True).numpy()
    return arrays


def plain_name(name: str) -> str:
    """A weight's name without what `torch.compile` adds to it."""
    return name.replace("_orig_mod.", "")


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A module's state, under names that do not tell whether it or a part of it is compiled."""
    return {plain_name(name): tensor for name, tensor in module.state_dict().items()}


def fitted(stored: Mapping[str, Any], wanted: Mapping[str, Any], taker: str) -> dict[str, Tensor]:
    """The stored arrays as tensors under the wanted names, if their names and shapes fit.

    `taker` says what wants them, for the error.
    """
    arrays = {plain_name(name): array for name, array in stored.items()}
    stored_shapes = {name: list(array.shape) for name, array in arrays.items()}
    wanted_shapes = {plain_name(name): list(tensor.shape) for name, tensor in wanted.items()}
    for name in sorted(stored_shapes | wanted_shapes):
        there = stored_shapes.get(name, "absent")
        here = wanted_shapes.get(name, "absent")
        if there != here:
            misfit = f"{quote(name)} is {there} there and {here} here"
            raise GobblersError(f"the stored weights do not fit {taker}: {misfit}")
    return {
        name: torch.asarray(arrays[plain_name(name)], device="cpu", copy=True) for name in wanted
    }


def checked_tensors(outputs: Any, count: int) -> tuple[Tensor, Tensor]:
    """The logits and values among a module's outputs about `count` positions, in float32."""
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
        if dtype in HALF_PRECISIONS and layer.__module__.startswith("torch.nn."):
            layer.register_forward_pre_hook(_cast_inputs)


def _module_from(model: Any) -> nn.Module:
    """The module that a model returns. A module is its own model."""
    module = model if isinstance(model, nn.Module) or not callable(model) else model()
    if not isinstance(module, nn.Module):
        raise GobblersError(f"a model must return a torch module, not {quote(module)}")
    return module


def _is_built_anew(module: nn.Module, model: Model) -> bool:
    """Whether a model's next module has none of the layers and weights of the one that it gave."""
    with torch.random.fork_rng(devices=[]):
        another = _module_from(model)
    parts = {id(part) for part in (*module.modules(), *module.parameters())}
    return parts.isdisjoint(map(id, (*another.modules(), *another.parameters())))


def _own_module(model: Model) -> nn.Module:
    """A model's module that nobody else holds. A model may return the same one every time."""
    module = _module_from(model)
    try:
        return independent_copy(module)
    except (RuntimeError, TypeError) as error:
        if _is_built_anew(module, model):
            return module
        advice = "keep that part outside it, or leave it out in __getstate__"
        raise GobblersError(f"the module cannot be copied: {quote(error)}; {advice}") from None


def _build(model: Model, seed: int = 0) -> tuple[nn.Module, bool]:
    """A model's module for us alone, without any `Canonical` around it; and whether it had one.

    It is on the CPU, in evaluation mode, and has been called once, so lazy layers have shapes.
    """
    while isinstance(model, Placed):
        model = model.func
    with plain_modes(), seeded(seed):
        module, is_canonical = unwrapped(_own_module(model))
        module.cpu().eval()
        _take_any_precision(module)
        observations = torch.from_numpy(observe([start()] * 3))
        with torch.no_grad():
            checked_tensors(module(observations), len(observations))
    return module, is_canonical


def checkpoint_of(model: Model, seed: int = 0) -> Checkpoint:
    """A user's model with the weights that it begins with, which `seed` draws."""
    module, is_canonical = _build(model, seed)
    weights = weights_of(module)
    for name, value in weights.items():
        if not isinstance(value, Tensor):
            raise GobblersError(f"the model's state {quote(name)} is no tensor to save")
    return Checkpoint(None, to_arrays(weights), model=model, canonical=is_canonical)


def module_digest(model: Model, *, as_script: bool = False) -> str:
    """A digest of the code and the options of the module that a model builds, however that model
    is wrapped. `as_script` gives the one that it had if its file was run as a script."""
    module, _ = _build(model)
    layers = [layer for layer in module.modules() if not hasattr(layer, "_orig_mod")]  # compiled
    described = [(type(layer), _options_of(layer)) for layer in layers]
    home = sys.modules.get(type(layers[0]).__module__)
    return digest_of(described, scripts=[getattr(home, "__file__", "")] if as_script else [])


def _options_of(layer: nn.Module) -> dict[str, Any]:
    """A layer's public attributes, such as the function that it was given. Those of torch's own
    layers vary with its version, so of them only functions count."""
    is_torchs = type(layer).__module__.startswith("torch.")
    return {
        name: value
        for name, value in vars(layer).items()
        if not name.startswith("_")
        and not isinstance(value, Tensor | nn.Module)
        and (callable(value) or not is_torchs)
    }


def _is_plain_net(module: nn.Module) -> bool:
    """Whether a module is our net as `Net` builds it, so that its weights tell all about it."""
    if type(module) is not Net:
        return False
    layers = (module.stem, *module.hidden, module.head)
    if not all(type(layer) is nn.Linear for layer in layers):
        return False
    for part in module.modules():
        if part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part):
            return False
    shapes = {name: tuple(weight.shape) for name, weight in module.state_dict().items()}
    return shapes == module.shape.weight_shapes()


def checkpoint_of_module(module: nn.Module) -> Checkpoint:
    """A module's weights as they are now: as our net if it is that, and else as a user's model."""
    inner, is_canonical = unwrapped(module)
    if not (isinstance(inner, Net) and _is_plain_net(inner)):
        return checkpoint_of(module)
    weights = {name: weight.float() for name, weight in weights_of(inner).items()}
    net = Checkpoint(inner.shape, to_arrays(weights))
    return with_symmetry(net, "canonical" if is_canonical else inner.symmetry)


def load_module(checkpoint: Checkpoint) -> nn.Module:
    """A new module with a checkpoint's weights, in evaluation mode. It applies no symmetry."""
    if checkpoint.shape:
        return Net(with_symmetry(checkpoint, "none")).eval()
    if checkpoint.model is None:
        raise GobblersError(f"the checkpoint {NEEDS_MODEL}")
    module, _ = _build(checkpoint.model)
    module.load_state_dict(fitted(checkpoint.weights, module.state_dict(), "the model"))
    return module


class LiveNet(NamedTuple):
    """A net whose weights are tensors. On a GPU they reach self-play without passing the host."""

    kind: Checkpoint  # all about it but its present weights
    weights: Mapping[str, Tensor]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "LiveNet":
        """A checkpoint in this form."""
        weights = checkpoint.weights.items()
        return cls(checkpoint, {plain_name(name): torch.tensor(array) for name, array in weights})

    def checkpoint(self) -> Checkpoint:
        """A copy of the net as it is now."""
        return dataclasses.replace(self.kind, weights=to_arrays(self.weights))


def size_of(checkpoint: Checkpoint) -> tuple[int, int]:
    """A net's parameters, and the floating-point operations of its products for one position."""
    module = load_module(checkpoint)
    parameters = sum(weight.numel() for weight in module.parameters())
    if checkpoint.shape:  # its features take products in torch, but are no part of the net
        layers = checkpoint.shape.layers().values()
        return parameters, sum(2 * outputs * inputs for outputs, inputs in layers)
    observations = torch.from_numpy(observe([start()] * 2))
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(observations)
    return parameters, counter.get_total_flops() // len(observations)
