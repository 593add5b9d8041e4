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
from gobblers.cli.names import read_ladder, read_spec, read_specs
from gobblers.env.player import Player
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.settings import Group, fields_of, flag_of, flat

# Types for flags. `metavar` is the word that stands for the flag's value in the help.
Spec = Annotated[str, Parameter(metavar="SPEC", converter=read_spec)]
Specs = Annotated[tuple[str, ...], Parameter(metavar="SPEC", converter=read_specs)]
Code = Annotated[str, Parameter(metavar="py:MODULE:NAME")]
File = Annotated[Path, Parameter(metavar="FILE"), AfterValidator(user_path)]
Folder = Annotated[Path, Parameter(metavar="DIR"), AfterValidator(user_path)]
Device = Annotated[str, Parameter(metavar="DEVICE")]
SEVERAL = Parameter(consume_multiple=1)  # a flag that takes all the words that follow it

_MISSING_ITEM = re.compile(r"[,;]\s*[,;]")
_THOUSANDS_COMMA = re.compile(r"\d,0\d\d\b")  # as in 1,000, which would be read as 1 and 0
_ITEM = re.compile(r"[^,;\s]+")


def positional(default: Any = dataclasses.MISSING) -> Any:
    """Declare a field of a command that can be given by its place, without a flag."""
    return dataclasses.field(default=default, kw_only=False)


def listed(text: str) -> list[str]:
    """The items of a list that was typed with commas, semicolons or spaces between them."""
    if _MISSING_ITEM.search(text) or _THOUSANDS_COMMA.search(text):
        raise GobblersError(f"{quote(text)} lacks an item, or has a comma inside a number")
    return _ITEM.findall(text)


def flags_of(settings: Group) -> Any:
    """The type of a dict with a flag for each setting. The dict gets only the flags given.

    Its keys are paths such as `learner.batch`, and the help shows `settings` as the defaults.
    """
    flags = {path: _flag_type(settings, path, default) for path, default in flat(settings).items()}
    return TypedDict("Flags", flags, total=False)  # type: ignore[operator]


def _flag_type(settings: Group, path: str, default: object) -> Any:
    """The type of one setting, annotated with all that the parser needs to make it a flag."""
    group_name, _, name = path.rpartition(".")
    group = getattr(settings, group_name) if group_name else settings
    field = fields_of(group)[name]
    has_default = default is not None and name != "preset"  # the usual preset depends on the device
    parameter = Parameter(
        name=flag_of(path),
        negative=flag_of(path, on=False) if isinstance(default, bool) else (),
        help=field.description,
        show_default=str(default) if has_default else False,
        group=f"Settings: {group_name}" if group_name else "Settings",
    )
    return Annotated[field.annotation, parameter]


class Reporting(Group):
    """A command that prints results."""

    json: bool = False
    """Print JSON instead of tables."""


class WithNets(Group):
    """A command that loads players or a ladder."""

    ladder: Annotated[str | None, Parameter(metavar="FILE", converter=read_ladder)] = None
    """The ladder that the tiers come from: a ladder file, or default or gentle."""
    model: Code | None = None
    """The model of your own that a net was trained with."""


class WithPlayers(WithNets):
    """A command whose players' budgets can be changed."""

    simulations: Simulations | None = None
    """Give a net this search budget instead of its own. With 0 it plays by its policy alone."""

    def load(self, spec: str, device: str = "cpu") -> Player:
        """Load the player that a SPEC names, as this command's flags modify it."""
        return load_player(
            spec, simulations=self.simulations, ladder=self.ladder, model=self.model, device=device
        )
