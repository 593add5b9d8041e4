"""A user's own model: finding it by name, and placing it on a device. This loads no torch."""

import dataclasses
from typing import Any

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.env.rules_digest import rules_digest
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath
from gobblers.support.user_code import import_named

NEEDS_MODEL = "holds only the weights of a user's own model; give model= or --model py:MODULE:NAME"


@dataclasses.dataclass(frozen=True)
class Placed:
    """A model, with the device on which its players are to run it."""

    func: Model  # named as in `functools.partial`
    device: str

    def __call__(self) -> Any:
        """The model's module, which is not on the device yet."""
        return self.func()


def checked_device(name: str) -> str:
    """A device's name in its clean form, if it is there. Only a GPU's name loads torch."""
    tidied = str(name).strip().lower()
    if tidied in {"auto", "cpu"}:
        return tidied
    from gobblers.support.devices import pick_device  # noqa: PLC0415 - loads torch

    return str(pick_device(tidied))


def as_model(model: Model | str | None, device: str = "cpu") -> Model | None:
    """A model, given either itself or its name as `py:MODULE:NAME`, placed on a device."""
    device = checked_device(device)
    found: Model | None = import_named(model) if isinstance(model, str) else model
    if found is None:
        return None
    if not callable(found):
        raise GobblersError(f"a model must be callable and return a module, not {quote(found)}")
    return found if device == "cpu" else Placed(found, device)


def on_device(checkpoint: Checkpoint, device: str) -> Checkpoint:
    """The checkpoint with its model placed on a device. Our own net stays on the CPU."""
    model = as_model(checkpoint.model, device)
    return checkpoint if model is checkpoint.model else dataclasses.replace(checkpoint, model=model)


def load_playable(path: AnyPath, model: Model | None) -> Checkpoint:
    """Read a checkpoint, and refuse it if it needs a `model` and has none.

    It warns of a net that has learned other rules, or with other code than its model has now.
    """
    checkpoint = Checkpoint.load(path, model)
    if checkpoint.shape is None and model is None:
        raise GobblersError(f"{quote(path)} {NEEDS_MODEL}")
    note_other_rules(path, checkpoint.rules)
    if not _is_the_code_that_learned(checkpoint):
        doubt = "so it may play otherwise"
        log.warning(
            f"WARNING: the model's code is not the one that learned {quote(path)}, {doubt}."
        )
    return checkpoint


def note_other_rules(path: AnyPath, rules: str | None) -> None:
    """Say so if a stored net has learned another variant of the game than this one."""
    if rules not in {None, rules_digest()}:
        log.warning(f"WARNING: {quote(path)} has learned other rules than these.")


def _is_the_code_that_learned(checkpoint: Checkpoint) -> bool:
    """True also if that is not known, as for our own net and for one of an earlier release."""
    learned: str | None = checkpoint.training.get("module")
    model = checkpoint.model
    if learned is None or model is None:
        return True
    from gobblers.agents.modules import module_digest  # noqa: PLC0415 - loads torch

    return learned == module_digest(model) or learned == module_digest(model, as_script=True)
