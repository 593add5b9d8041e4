"""Users' own models beside our net: naming one, placing it on a device, and evaluating either."""

import dataclasses
from typing import Any

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.int8 import Int8Evaluator
from gobblers.agents.mcts.evaluator import Evaluator
from gobblers.errors import GobblersError, quote
from gobblers.files import AnyPath
from gobblers.user_code import import_named

NEEDS_MODEL = "holds only the weights of a user's own model; give model= or --model py:MODULE:NAME"


@dataclasses.dataclass(frozen=True)
class Placed:
    """A model together with the device that its players are to run on."""

    func: Model  # named as in `functools.partial`
    device: str

    def __call__(self) -> Any:
        return self.func()


def checked_device(name: str) -> str:
    """A device's name in its clean form, if it is there. Only a GPU's name loads torch."""
    if (tidied := str(name).strip().lower()) in {"auto", "cpu"}:
        return tidied
    from gobblers.devices import pick_device  # noqa: PLC0415 - loads torch

    return str(pick_device(tidied))


def as_model(model: Model | str | None, device: str = "cpu") -> Model | None:
    """A model, given either itself or its name as `py:MODULE:NAME`, placed on a device."""
    device = checked_device(device)
    found = import_named(model) if isinstance(model, str) else model
    if found is not None and not callable(found):
        raise GobblersError(f"a model must be callable and return a module, not {quote(found)}")
    return found if found is None or device == "cpu" else Placed(found, device)


def on_device(checkpoint: Checkpoint, device: str) -> Checkpoint:
    """The checkpoint with its model placed on a device. Our own net stays on the CPU."""
    model = as_model(checkpoint.model, device)
    return checkpoint if model is checkpoint.model else dataclasses.replace(checkpoint, model=model)


def load_playable(path: AnyPath, model: Model | None) -> Checkpoint:
    """Load a checkpoint, and refuse the weights of a user's model if that model is not given."""
    checkpoint = Checkpoint.load(path, model)
    if checkpoint.shape is None and model is None:
        raise GobblersError(f"{quote(path)} {NEEDS_MODEL}")
    return checkpoint


def evaluator_of(checkpoint: Checkpoint) -> Evaluator:
    """A checkpoint as the search asks it: our net in int8, and a user's model in torch."""
    if checkpoint.shape:
        return Int8Evaluator(checkpoint)
    from gobblers.agents.modules import ModuleEvaluator  # noqa: PLC0415 - loads torch

    return ModuleEvaluator(checkpoint)
