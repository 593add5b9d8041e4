"""What the commands share. A command's docstring is its help, and its fields are its flags."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import AfterValidator
from typing_extensions import TypedDict

from gobblers.agents.mcts.settings import Simulations
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.settings import Group, fields_of, flag_of, flat

Spec = Annotated[str, Parameter(metavar="SPEC")]
Code = Annotated[str, Parameter(metavar="py:MODULE:NAME")]
File = Annotated[Path, Parameter(metavar="FILE"), AfterValidator(user_path)]
Folder = Annotated[Path, Parameter(metavar="DIR"), AfterValidator(user_path)]
Device = Annotated[str, Parameter(metavar="DEVICE")]
SEVERAL = Parameter(consume_multiple=1)  # a flag that takes all the words that follow it


def positional(default: Any = dataclasses.MISSING) -> Any:
    return dataclasses.field(default=default, kw_only=False)


def listed(text: str) -> list[str]:
    """The items between commas, semicolons or spaces."""
    if re.search(r"[,;]\s*[,;]|\d,0\d\d\b", text):
        raise GobblersError(f"{quote(text)} lacks an item, or has a comma inside a number")
    return re.findall(r"[^,;\s]+", text)


def flags_of(settings: Group) -> Any:
    """The type of a dict with a flag for each setting. The dict gets only the flags given."""
    flags = {}
    for path, default in flat(settings).items():
        group_name, _, name = path.rpartition(".")
        field = fields_of(getattr(settings, group_name) if group_name else settings)[name]
        flags[path] = Annotated[
            field.annotation,
            Parameter(
                name=flag_of(path),
                negative=flag_of(path, on=False) if isinstance(default, bool) else (),
                help=field.description,
                show_default=str(default) if default is not None and name != "preset" else False,
                group=f"Settings: {group_name}" if group_name else "Settings",
            ),
        ]
    return TypedDict("Flags", flags, total=False)  # type: ignore[operator]


class Reporting(Group):
    """A command that prints results."""

    json: bool = False
    """Print JSON instead of tables."""


class WithNets(Group):
    """A command that loads players or a ladder."""

    ladder: Annotated[str | None, Parameter(metavar="FILE")] = None
    """The ladder that the tiers come from: a ladder file, or default or gentle."""
    model: Code | None = None
    """The model of your own that a net was trained with."""


class WithPlayers(WithNets):
    """A command whose players' budgets can be changed."""

    simulations: Simulations | None = None
    """Give a net this search budget instead of its own. With 0 it plays by its policy alone."""

    def load(self, spec: str, device: str = "cpu") -> Player:
        return load_player(spec, self.simulations, self.ladder, model=self.model, device=device)
