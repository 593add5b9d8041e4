"""The ladder: which net, budget, temperature and style a streak meets, and its TOML file."""

import contextlib
import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.mcts.settings import check_simulations
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer, Style
from gobblers.errors import GobblersError, prefixed, quote
from gobblers.files import (
    UNFINISHED,
    AnyPath,
    check_version,
    check_writable,
    read_toml,
    replacing,
    user_path,
    writing,
)
from gobblers.settings import fields_of, tidy_keys, unknown, validated

VERSION = 3
SHIPPED = Path(__file__).resolve().parents[1] / "checkpoints"
SHIPPED_LADDERS = {"default": SHIPPED} | {name: SHIPPED / name for name in ("gentle", "portable")}
LADDER_FILE = "ladder.toml"
USUAL_HUMAN = "lookahead:2"

_LEFTOVERS = (f".{LADDER_FILE}.*{UNFINISHED}", f".tier*.safetensors.*{UNFINISHED}")
_STREAKS = re.compile(r"([0-9]{1,6})(?:(\+)|[-\u2013]([0-9]{1,6}))?")
# A tier's keys, each with the explanation that stands at the top of the file.
_TIER_KEYS = {
    "streaks": '"2", "3-4" or "8+"; together they cover every streak once',
    "net": "a checkpoint, relative to this file",
    "simulations": "the search budget; 0 is the net's policy alone",
    "temperature": "0 always plays the top move; higher samples more loosely",
    "avoid_centre": "style: logits taken off a first move to b2",
    "save_large": "style: logits taken off bringing out the last large piece",
    "avoid_threats": "style: logits taken off a move that threatens to win with the next",
    "opening_temperature": "style: the least temperature of its second and third moves",
    "chance": "the percentage of its rounds that the player named by `for` should win",
    "look_ahead": "whether it plays only the best moves by two plies of the rules",
}
Chance = Annotated[float, Field(ge=1, le=99)]  # a percentage of rounds that a tier can be made for


@dataclasses.dataclass(frozen=True)
class Tier:
    """One rung: the streaks that meet it, and its player."""

    first_streak: int
    last_streak: int | None
    """None on the top tier, which has no end."""
    player: NetPlayer
    chance: float | None = None
    """On a ladder made to order, the percentage of its rounds that `Ladder.human` should win."""

    def __post_init__(self) -> None:
        validated("a chance", self.chance, Chance | None)

    @property
    def streaks(self) -> str:
        """Its streaks as text: `2`, `3-4` or `8+`."""
        first, last = self.first_streak, self.last_streak
        return f"{first}+" if last is None else f"{first}" if first == last else f"{first}-{last}"


def _known_keys(table: Any, known: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise GobblersError("it must be a [[tier]] table")
    tidied = tidy_keys(table)
    if strange := [key for key in tidied if key not in known]:
        raise unknown("key", strange[0], known)
    return tidied


def _read_tier(table: Any, folder: Path, model: Model | None) -> Tier:
    keys = _known_keys(table, tuple(_TIER_KEYS))
    if missing := [key for key in ("streaks", "net", "simulations") if key not in keys]:
        raise GobblersError(f"{missing[0]} is missing")
    match = _STREAKS.fullmatch("".join(str(keys["streaks"]).split()))
    if not match or int(match[3] or match[1]) < int(match[1]):
        raise GobblersError(
            f'streaks must be like "2", "3-4" or "8+", not {quote(keys["streaks"])}'
        )
    player = NetPlayer(
        load_playable(folder / user_path(str(keys["net"]).strip().replace("\\", "/")), model),
        check_simulations(keys["simulations"]),
        keys.get("temperature", 0),
        Style(**{key: keys[key] for key in keys.keys() & fields_of(Style)}),
        validated("look_ahead", keys.get("look_ahead", False), bool),
    )
    last = None if match[2] else int(match[3] or match[1])
    return Tier(int(match[1]), last, player, validated("chance", keys.get("chance"), float | None))


def _read_tiers(path: Path, model: Model | None) -> tuple[tuple[Tier, ...], str]:
    document = tidy_keys(read_toml(path))
    check_version(document.get("version"), VERSION)
    if not isinstance(
        tables := _known_keys(document, ("version", "tier", "for")).get("tier"), list
    ):
        raise GobblersError("it has no [[tier]] table")
    tiers = []
    for number, table in enumerate(tables, 1):
        with prefixed(f"tier {number}: "):
            tiers.append(_read_tier(table, path.parent, model))
    return tuple(tiers), validated("for", document.get("for", USUAL_HUMAN), str)


def _file_of(path: AnyPath | None) -> Path:
    file = user_path(path or SHIPPED)
    if isinstance(path, str) or not os.path.lexists(file):
        file = SHIPPED_LADDERS.get(str(path).strip().lower(), file)
    return file / LADDER_FILE if os.path.isdir(file) else file


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Tiers, numbered from 1, that cover every streak once."""

    tiers: tuple[Tier, ...]
    human: str = USUAL_HUMAN
    """The SPEC of the player that the tiers' chances are for. Loading a ladder never loads it."""
    name: str = dataclasses.field(default="", compare=False)
    """`default`, `gentle` or `portable`, if it was loaded from a shipped file."""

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
        if len({tier.chance is None for tier in self.tiers}) > 1:
            raise GobblersError("either every tier has a chance, or none")

    def tier_number(self, streak: int) -> int:
        """The tier that a player with this streak meets."""
        return sum(tier.first_streak <= streak for tier in self.tiers)

    def opponent(self, streak: int) -> NetPlayer:
        """That tier's player."""
        return self.tiers[self.tier_number(streak) - 1].player

    @classmethod
    def load(
        cls,
        path: AnyPath | None = None,
        *,
        model: Model | str | None = None,
        device: str = "cpu",
    ) -> "Ladder":
        """Read a ladder file, or the one in a folder, or `default`, `gentle` or `portable`.

        `model` is what its nets were trained with, if that was a model of the user's own, and
        `device` is where that runs.
        """
        file = _file_of(path)
        names = {(folder / LADDER_FILE).resolve(): n for n, folder in SHIPPED_LADDERS.items()}
        try:
            return cls(*_read_tiers(file, as_model(model, device)), names.get(file.resolve(), ""))
        except GobblersError as error:
            shipped = "" if os.path.lexists(file) else f"; shipped: {', '.join(SHIPPED_LADDERS)}"
            message = f"cannot load the ladder {quote(file)}: {error}{shipped}"
            raise GobblersError(message) from None

    def save(self, folder: AnyPath) -> Path:
        """Write the nets and the ladder file into a folder, and return the file's path.

        A failure takes the new nets away again. A kill leaves a mark for `check_unused`.
        """
        folder, nets = user_path(folder), dict[Checkpoint, str]()
        with writing(folder), contextlib.ExitStack() as undo:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / LADDER_FILE) as file:  # whose unfinished form is that mark
                for number, tier in enumerate(self.tiers, 1):
                    checkpoint, net = tier.player.checkpoint, folder / f"tier{number}.safetensors"
                    if nets.setdefault(checkpoint, net.name) == net.name:  # tiers may share one
                        if not net.exists():
                            undo.callback(net.unlink, missing_ok=True)
                        checkpoint.save(net)
                file.write(_as_toml(self, nets).encode(errors="replace"))
            undo.pop_all()
            for pattern in _LEFTOVERS:
                for leftover in folder.glob(pattern):
                    leftover.unlink()
        return folder / LADDER_FILE


def _as_toml(ladder: Ladder, nets: dict[Checkpoint, str]) -> str:
    text = "# A Gobblers ladder: the tiers that a win streak meets, in order.\n"
    text += "".join(f"#   {key:19} {meaning}\n" for key, meaning in _TIER_KEYS.items())
    made_for = {} if ladder.tiers[0].chance is None else {"for": ladder.human}
    text += tomli_w.dumps({"version": VERSION} | made_for)
    for number, tier in enumerate(ladder.tiers, 1):
        player = tier.player
        table: dict[str, Any] = {"streaks": tier.streaks, "net": nets[player.checkpoint]}
        table |= {"simulations": player.simulations, "temperature": player.temperature}
        table |= vars(player.style) | {"look_ahead": player.look_ahead}
        table |= {} if tier.chance is None else {"chance": float(tier.chance)}
        text += f"\n[[tier]]  # {number}\n{tomli_w.dumps(table)}"
    return text


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a new ladder cannot be saved, or would replace something."""
    with writing(folder):
        cut_short = any(any(folder.glob(pattern)) for pattern in _LEFTOVERS)
        has_nets = any(folder.glob("tier*.safetensors")) and not cut_short
        if has_nets or (folder / LADDER_FILE).exists() or folder.is_file():
            raise GobblersError(f"{quote(folder)} is in use already; choose another with --out")
    check_writable(folder)
