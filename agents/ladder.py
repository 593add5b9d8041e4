"""The ladder: which player a streak meets, and its TOML file."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field, FiniteFloat

from gobblers.agents.checkpoint import Model
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer, Style
from gobblers.support import files
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import fields_of, tidy_keys, unknown, validated

VERSION = 4
SHIPPED = Path(__file__).resolve().parents[1] / "checkpoints"
SHIPPED_LADDERS = {"default": SHIPPED / "ladder.toml", "gentle": SHIPPED / "gentle.toml"}
USUAL_HUMAN = "lookahead:2"
Chance = Annotated[float, Field(ge=0, le=99)]

_STREAKS = re.compile(r"([0-9]{1,6})(?:(\+)|[-\u2013]([0-9]{1,6}))?")
_MANNER = ("simulations", "attention", "temperature", "look_ahead")
_KEYS = ("streaks", "net", *_MANNER, *fields_of(Style), "chance", "rating")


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
        first, last = self.first_streak, self.last_streak
        return f"{first}+" if last is None else f"{first}" if first == last else f"{first}-{last}"


def _checked_keys(table: Any, known: tuple[str, ...], required: tuple[str, ...]) -> dict[str, Any]:
    keys = tidy_keys(validated("it", table, dict))
    if strange := [key for key in keys if key not in known]:
        raise unknown("key", strange[0], known)
    if missing := [key for key in required if key not in keys]:
        raise GobblersError(f"{missing[0]} is missing")
    return keys


def _read_tier(table: Any, net: Callable[[Path], NetPlayer]) -> Tier:
    keys = _checked_keys(table, _KEYS, ("streaks", "net", "simulations"))
    match = _STREAKS.fullmatch(streaks := "".join(str(keys["streaks"]).split()))
    if not match or (last := int(match[3] or match[1])) < int(match[1]):
        raise GobblersError(f'streaks must be like "2", "3-4" or "8+", not {quote(streaks)}')
    player = net(files.user_path(str(keys["net"]).strip().replace("\\", "/"))).with_manner(
        style=Style(**{key: keys[key] for key in fields_of(Style) if key in keys}),
        **{key: keys[key] for key in _MANNER if key in keys},
    )
    chance = validated("chance", keys.get("chance"), Chance | None)
    rating = validated("rating", keys.get("rating"), FiniteFloat | None)
    return Tier(int(match[1]), None if match[2] else last, player, chance, rating)


def _read(file: Path, model: Model | None) -> tuple[tuple[Tier, ...], str]:
    net = functools.cache(lambda name: NetPlayer(load_playable(file.parent / name, model)))
    document, tiers = tidy_keys(files.read_toml(file)), []
    files.check_version(document.get("version"), VERSION)
    _checked_keys(document, ("version", "tier", "for"), ("tier",))
    for number, table in enumerate(validated("tier", document["tier"], list), 1):
        with prefixed(f"tier {number}: "):
            tiers.append(_read_tier(table, net))
    human = validated("for", document.get("for", USUAL_HUMAN), str)
    is_beside = Path(human).suffix and os.path.isfile(file.parent / human)
    return tuple(tiers), str(file.parent.resolve() / human) if is_beside else human


def ladder_file(path: Path) -> Path:
    """Where `Ladder.save` writes: a `.toml` path itself, or else `ladder.toml` in that folder."""
    return path if path.suffix.lower() == ".toml" else path / "ladder.toml"


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Tiers, numbered from 1, that cover every streak once."""

    tiers: tuple[Tier, ...]
    human: str = USUAL_HUMAN
    """The SPEC of the player that the tiers' chances are for. Loading a ladder never loads it."""
    name: str = dataclasses.field(default="", compare=False)
    """`default` or `gentle`, if it was loaded from a shipped file."""

    def __post_init__(self) -> None:
        expected: int | None = 0
        for number, tier in enumerate(self.tiers, 1):
            if expected is None or tier.first_streak < expected:
                raise GobblersError(f"the streaks of tiers {number - 1} and {number} overlap")
            if tier.first_streak > expected:
                raise GobblersError(f"no tier covers streak {expected}")
            expected = None if tier.last_streak is None else tier.last_streak + 1
        if expected is not None:
            raise GobblersError(f'no tier covers streak {expected}; end the last one with "+"')

    def tier_number(self, streak: int) -> int:
        """The tier that a player with this streak meets."""
        return sum(tier.first_streak <= streak for tier in self.tiers)

    def opponent(self, streak: int) -> NetPlayer:
        """That tier's player."""
        return self.tiers[self.tier_number(streak) - 1].player

    @classmethod
    def load(
        cls, path: AnyPath | None = None, *, model: Model | str | None = None, device: str = "cpu"
    ) -> "Ladder":
        """Read a ladder file, or the one in a folder, or `default` or `gentle`.

        `model` is what its nets were trained with, if that was a model of the user's own, and
        `device` is where that runs.
        """
        file = files.user_path(path or SHIPPED)
        if isinstance(path, str) or not os.path.lexists(file):
            file = SHIPPED_LADDERS.get(str(path).strip().lower(), file)
        file = file / "ladder.toml" if os.path.isdir(file) else file
        name = {each.resolve(): name for name, each in SHIPPED_LADDERS.items()}.get(file.resolve())
        hint = "" if os.path.lexists(file) else f" (shipped: {', '.join(SHIPPED_LADDERS)})"
        with prefixed(f"cannot load the ladder {quote(file)}{hint}: "):
            return cls(*_read(file, as_model(model, device)), name or "")

    def save(self, path: AnyPath) -> Path:
        """Write the ladder into a folder or as a `.toml` file, and return the file's path.

        The nets go beside it, named by a digest, so ladders in one folder share them. So does a
        copy of the file of the player that its chances are for.
        """
        file, human = ladder_file(files.user_path(path)), self.human
        with files.writing(file.parent):
            file.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isabs(human) and os.path.isfile(human):
                content = Path(human).read_bytes()
                human = f"net-{digest_of(content)}{Path(human).suffix or '.safetensors'}"
                files.write_atomically(file.with_name(human), content)
        names = {}
        for net in {tier.player.checkpoint for tier in self.tiers}:
            weights = (net.weights[name].tobytes() for name in sorted(net.weights))
            names[net] = f"net-{digest_of(repr(net.search), net.symmetry, *weights)}.safetensors"
            net.save(file.with_name(names[net]))
        text = "# The tiers that a win streak meets. The keys are in docs/evaluation.md.\n"
        text += tomli_w.dumps({"version": VERSION, "for": human})
        for number, tier in enumerate(self.tiers, 1):
            keys: dict[str, Any] = {"streaks": tier.streaks, "net": names[tier.player.checkpoint]}
            keys |= {key: getattr(tier.player, key) for key in _MANNER}
            keys |= {key: value for key, value in vars(tier.player.style).items() if value}
            keys |= {"chance": tier.chance, "rating": tier.rating}
            table = {key: value for key, value in keys.items() if value is not None}
            text += f"\n[[tier]]  # {number}\n{tomli_w.dumps(table)}"
        files.write_atomically(file, text.encode(errors="replace"))
        return file
