"""The ladder: which player a streak meets, and the TOML file that says so.

A *streak* is the number of rounds that a person has won in a row. A *tier* is the player for a
range of streaks, and the ladder is all the tiers in order. In its file a tier looks like this:

    [[tier]]
    streaks = "3-4"
    net = "net-1a2b.safetensors"
    simulations = 0
    attention = 0.5
"""

import dataclasses
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field, FiniteFloat

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer, Style
from gobblers.support import files
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import fields_of, tidy_keys, unknown, validated

VERSION = 4  # of the file's format
SHIPPED = Path(__file__).resolve().parents[1] / "checkpoints"
SHIPPED_LADDERS = {"default": SHIPPED / "ladder.toml", "gentle": SHIPPED / "gentle.toml"}
USUAL_HUMAN = "lookahead:2"  # the player that stands in for a person, unless a ladder names another
Chance = Annotated[float, Field(ge=0, le=99)]  # in percent

_FILE_NAME = "ladder.toml"  # of the ladder in a folder
_HEADING = "# The tiers that a win streak meets. The keys are in docs/evaluation.md.\n"
_MANNER_KEYS = ("simulations", "attention", "temperature", "look_ahead")
_STYLE_KEYS = tuple(fields_of(Style))
_TIER_KEYS = ("streaks", "net", *_MANNER_KEYS, *_STYLE_KEYS, "chance", "rating")
# `2`, `8+` or `3-4`, where an editor may have turned the hyphen into a dash.
_STREAKS = re.compile(r"(?P<first>[0-9]{1,6})(?:(?P<plus>\+)|[-\u2013](?P<last>[0-9]{1,6}))?")


@dataclasses.dataclass(frozen=True)
class Tier:
    """One rung: the streaks that meet it, and its player."""

    first_streak: int
    last_streak: int | None
    """None on the top tier, which has no end."""
    player: NetPlayer
    chance: float | None = None
    """The percentage of its rounds that `Ladder.human` should win, if it was made for one."""
    rating: float | None = None
    """Its Elo on the fixed scale of `ladder_rating`, if that was measured."""

    @property
    def streaks(self) -> str:
        """Its streaks as text: `2`, `3-4` or `8+`."""
        if self.last_streak is None:
            return f"{self.first_streak}+"
        if self.last_streak == self.first_streak:
            return f"{self.first_streak}"
        return f"{self.first_streak}-{self.last_streak}"


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Tiers, numbered from 1, that cover every streak once."""

    tiers: tuple[Tier, ...]
    human: str = USUAL_HUMAN
    """The SPEC of the player that the tiers' chances are for. Loading a ladder never loads it."""
    name: str = dataclasses.field(default="", compare=False)
    """`default` or `gentle`, if it was loaded from a shipped file."""

    def __post_init__(self) -> None:
        uncovered: int | None = 0  # the least streak that no tier so far covers
        for number, tier in enumerate(self.tiers, 1):
            if uncovered is None or tier.first_streak < uncovered:
                raise GobblersError(f"the streaks of tiers {number - 1} and {number} overlap")
            if tier.first_streak > uncovered:
                raise GobblersError(f"no tier covers streak {uncovered}")
            uncovered = None if tier.last_streak is None else tier.last_streak + 1
        if uncovered is not None:
            raise GobblersError(f'no tier covers streak {uncovered}; end the last one with "+"')

    def tier_number(self, streak: int) -> int:
        """The tier that a player with this streak meets."""
        return sum(tier.first_streak <= streak for tier in self.tiers)

    def opponent(self, streak: int) -> NetPlayer:
        """The player of the tier that this streak meets."""
        return self.tiers[self.tier_number(streak) - 1].player

    @classmethod
    def load(
        cls, path: AnyPath | None = None, *, model: Model | str | None = None, device: str = "cpu"
    ) -> "Ladder":
        """Read a ladder file, or the one in a folder, or `default` or `gentle`.

        `model` is what its nets were trained with, if that was a model of the user's own, and
        `device` is where that runs.
        """
        file = _file_to_read(path)
        name = _shipped_name(file)
        hint = "" if os.path.lexists(file) else f" (shipped: {', '.join(SHIPPED_LADDERS)})"
        with prefixed(f"cannot load the ladder {quote(file)}{hint}: "):
            placed_model = as_model(model, device)
            document = _read_document(file)
            tiers = _read_tiers(document, file.parent, placed_model)
            human = _read_human(document, file.parent)
            return cls(tiers, human, name)

    def save(self, path: AnyPath) -> Path:
        """Write the ladder into a folder or as a `.toml` file, and return the file's path.

        The nets go beside it, named by a digest, so ladders in one folder share them. So does a
        copy of the file of the player that its chances are for.
        """
        file = ladder_file(files.user_path(path))
        folder = file.parent
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            human = _save_human(self.human, folder)
        nets = {tier.player.checkpoint for tier in self.tiers}
        net_names = {net: _save_net(net, folder) for net in nets}

        text = _HEADING + tomli_w.dumps({"version": VERSION, "for": human})
        for number, tier in enumerate(self.tiers, 1):
            table = _tier_table(tier, net_names[tier.player.checkpoint])
            text += f"\n[[tier]]  # {number}\n{tomli_w.dumps(table)}"
        # The file comes last, so that a save which is cut short leaves the earlier ladder whole.
        files.write_atomically(file, text.encode(errors="replace"))
        return file


# Reading the file.


def _file_to_read(path: AnyPath | None) -> Path:
    """The file that `Ladder.load` means. As a string, a shipped ladder's name wins over a file."""
    file = files.user_path(path or SHIPPED)
    if isinstance(path, str) or not os.path.lexists(file):
        file = SHIPPED_LADDERS.get(str(path).strip().lower(), file)
    return file / _FILE_NAME if os.path.isdir(file) else file


def _shipped_name(file: Path) -> str:
    """The name of the shipped ladder that this file is, or else an empty string."""
    for name, shipped in SHIPPED_LADDERS.items():
        if shipped.resolve() == file.resolve():
            return name
    return ""


def _checked_table(
    table: object, *, known: tuple[str, ...], required: tuple[str, ...]
) -> dict[str, Any]:
    """A TOML table with tidy keys, which are all `known` and include all that are `required`."""
    tidied = tidy_keys(validated("it", table, dict))
    for key in tidied:
        if key not in known:
            raise unknown("key", key, known)
    for key in required:
        if key not in tidied:
            raise GobblersError(f"{key} is missing")
    return tidied


def _read_document(file: Path) -> dict[str, Any]:
    """The file's top table. Its version is checked first, as a newer one may have other keys."""
    document = tidy_keys(files.read_toml(file))
    files.check_version(document.get("version"), VERSION)
    return _checked_table(document, known=("version", "tier", "for"), required=("tier",))


def _read_tiers(document: dict[str, Any], folder: Path, model: Model | None) -> tuple[Tier, ...]:
    """The tiers of a file in `folder`. Those that name the same net share one copy of it."""

    @functools.cache
    def player_of(net: Path) -> NetPlayer:
        return NetPlayer(load_playable(folder / net, model))

    tiers = []
    for number, table in enumerate(validated("tier", document["tier"], list), 1):
        with prefixed(f"tier {number}: "):
            tiers.append(_read_tier(table, player_of))
    return tuple(tiers)


def _read_tier(table: object, player_of: Callable[[Path], NetPlayer]) -> Tier:
    """One `[[tier]]` table. `player_of` loads the net that it names."""
    given = _checked_table(table, known=_TIER_KEYS, required=("streaks", "net", "simulations"))
    first_streak, last_streak = _parse_streaks(str(given["streaks"]))
    net = str(given["net"]).strip().replace("\\", "/")  # it may have been written on Windows
    player = player_of(files.user_path(net))
    style = Style(**{key: given[key] for key in _STYLE_KEYS if key in given})
    manner = {key: given[key] for key in _MANNER_KEYS if key in given}
    return Tier(
        first_streak=first_streak,
        last_streak=last_streak,
        player=player.with_manner(style=style, **manner),
        chance=validated("chance", given.get("chance"), Chance | None),
        rating=validated("rating", given.get("rating"), FiniteFloat | None),
    )


def _parse_streaks(text: str) -> tuple[int, int | None]:
    """The first and the last streak of `2`, `3-4` or `8+`, which has no last."""
    text = "".join(text.split())
    match = _STREAKS.fullmatch(text)
    if match:
        first = int(match["first"])
        if match["plus"]:
            return first, None
        last = int(match["last"] or first)
        if first <= last:
            return first, last
    raise GobblersError(f'streaks must be like "2", "3-4" or "8+", not {quote(text)}')


def _read_human(document: dict[str, Any], folder: Path) -> str:
    """The SPEC that the ladder is `for`. A file beside the ladder gets its whole path."""
    human: str = validated("for", document.get("for", USUAL_HUMAN), str)
    if Path(human).suffix and os.path.isfile(folder / human):
        return str(folder.resolve() / human)
    return human


# Writing the file.


def ladder_file(path: Path) -> Path:
    """Where `Ladder.save` writes: a `.toml` path itself, or else `ladder.toml` in that folder."""
    return path if path.suffix.lower() == ".toml" else path / _FILE_NAME


def _save_human(human: str, folder: Path) -> str:
    """The SPEC to store for `human`. If that is a file's whole path, it is copied into `folder`."""
    if not (os.path.isabs(human) and os.path.isfile(human)):
        return human
    content = Path(human).read_bytes()
    suffix = Path(human).suffix or ".safetensors"
    name = f"net-{digest_of(content)}{suffix}"
    files.write_atomically(folder / name, content)
    return name


def _save_net(net: Checkpoint, folder: Path) -> str:
    """Write a net into `folder`, and return its name there, which is a digest of how it plays."""
    weights = [net.weights[name].tobytes() for name in sorted(net.weights)]
    name = f"net-{digest_of(repr(net.search), net.symmetry, *weights)}.safetensors"
    net.save(folder / name)
    return name


def _tier_table(tier: Tier, net_name: str) -> dict[str, Any]:
    """A tier as its table in the file, without what is None and what is 0 in its style."""
    manner = {key: getattr(tier.player, key) for key in _MANNER_KEYS}
    style = {key: value for key, value in vars(tier.player.style).items() if value}
    table = {
        "streaks": tier.streaks,
        "net": net_name,
        **manner,
        **style,
        "chance": tier.chance,
        "rating": tier.rating,
    }
    return {key: value for key, value in table.items() if value is not None}
