"""The ladder: which tier a streak meets, who starts its round, and the TOML file that says so."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import tomli_w

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer
from gobblers.agents.tier import (
    MANNER_KEYS,
    Tier,
    manner_table,
    net_named_in,
    players_digest,
    read_tier,
    tier_table,
)
from gobblers.env.streak import Starter, human_starts
from gobblers.support import files
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import checked_table, tidy_keys, validated

VERSION = 5  # of the file's format
SHIPPED = Path(__file__).resolve().parents[1] / "checkpoints"
SHIPPED_LADDERS = {"default": SHIPPED / "ladder.toml", "gentle": SHIPPED / "gentle.toml"}
USUAL_HUMAN = "lookahead:2"  # the player that stands in for a person, unless a ladder names another

_FILE_NAME = "ladder.toml"  # of the ladder in a folder
_HEADING = "# The tiers that a win streak meets. The keys are in docs/tiers.md.\n"
_KEYS = ("version", "for", "for_manner", "starter", "tier")


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Tiers, numbered from 1, that cover every streak once."""

    tiers: tuple[Tier, ...]
    human: str | NetPlayer = USUAL_HUMAN
    """The player that the tiers' chances are for: its SPEC, or a net that is yet to be saved.
    Loading a ladder never loads it."""
    name: str = dataclasses.field(default="", compare=False)
    """`default` or `gentle`, if it was loaded from a shipped file."""
    starter: Starter = "alternate"
    """Who starts a round: the person at even streaks (`alternate`), or always (`human`)."""
    human_manner: dict[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    """How the net that `human` names plays, in the keys of a tier's table."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "starter", validated("starter", self.starter, Starter))  # frozen
        uncovered: int | None = 0  # the least streak that no tier so far covers
        for number, tier in enumerate(self.tiers, 1):
            if uncovered is None or tier.first_streak < uncovered:
                raise GobblersError(f"the streaks of tiers {number - 1} and {number} overlap")
            if tier.first_streak > uncovered:
                raise GobblersError(f"no tier covers streak {uncovered}")
            uncovered = None if tier.last_streak is None else tier.last_streak + 1
        if uncovered is not None:
            raise GobblersError(f'no tier covers streak {uncovered}; end the last one with "+"')

    @functools.cached_property
    def digest(self) -> str:
        """What recorded rounds know it by. It covers all that decides how hard the ladder is."""
        starter = "" if self.starter == "alternate" else self.starter
        return players_digest((tier.streaks + starter, tier.player) for tier in self.tiers)

    def tier_number(self, streak: int) -> int:
        """The tier that a player with this streak meets."""
        return sum(tier.first_streak <= streak for tier in self.tiers)

    def opponent(self, streak: int) -> NetPlayer:
        """The player of the tier that this streak meets."""
        return self.tiers[self.tier_number(streak) - 1].player

    def seats(self, tier: Tier) -> tuple[bool, ...]:
        """For each seat in which a person meets one of the tiers, whether the person starts."""
        return seats_of(tier.first_streak, tier.last_streak, self.starter)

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
            with prefixed("for_manner: "):
                manner = checked_table(document.get("for_manner", {}), known=MANNER_KEYS)
            return cls(
                tiers=_read_tiers(document, file.parent, placed_model),
                human=_read_human(document, file.parent),
                name=name,
                starter=document.get("starter", "alternate"),
                human_manner=manner,
            )

    def save(self, path: AnyPath) -> Path:
        """Write the ladder into a folder or as a `.toml` file, and return the file's path.

        The nets go beside it, named by a digest, so ladders in one folder share them. So does the
        net of the player that its chances are for.
        """
        file = ladder_file(files.user_path(path))
        folder = file.parent
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            human, manner = _save_human(self, folder)
        nets = {tier.player.checkpoint for tier in self.tiers}
        net_names = {net: _save_net(net, folder) for net in nets}

        top = {"version": VERSION, "for": human, "starter": self.starter}
        if manner:
            top["for_manner"] = manner
        text = _HEADING + tomli_w.dumps(top)
        for number, tier in enumerate(self.tiers, 1):
            table = tier_table(tier, net_names[tier.player.checkpoint])
            text += f"\n[[tier]]  # {number}\n{tomli_w.dumps(table)}"
        # The file comes last, so that a save which is cut short leaves the earlier ladder whole.
        files.write_atomically(file, text.encode(errors="replace"))
        return file


def seats_of(first_streak: int, last_streak: int | None, starter: Starter) -> tuple[bool, ...]:
    """For each seat that a person has within a range of streaks, whether the person starts."""
    streaks = [first_streak] if last_streak == first_streak else [first_streak, first_streak + 1]
    return tuple(sorted({human_starts(streak, starter) for streak in streaks}, reverse=True))


# Reading the file.


def _file_to_read(path: AnyPath | None) -> Path:
    """The file that `Ladder.load` means. As a string, a shipped ladder's name wins over a file."""
    file = files.user_path(path or SHIPPED)
    if isinstance(path, str) or not os.path.lexists(file):
        file = SHIPPED_LADDERS.get(str(path).strip().lower(), file)
    return file / _FILE_NAME if os.path.isdir(file) else file


def net_file_of(path: AnyPath | None, number: int) -> Path:
    """The file of a tier's net, in the ladder that `Ladder.load(path)` has read."""
    file = _file_to_read(path)
    return file.parent / net_named_in(tidy_keys(_read_document(file)["tier"][number - 1]))


def _shipped_name(file: Path) -> str:
    """The name of the shipped ladder that this file is, or else an empty string."""
    for name, shipped in SHIPPED_LADDERS.items():
        if shipped.resolve() == file.resolve():
            return name
    return ""


def _read_document(file: Path) -> dict[str, Any]:
    """The file's top table. Its version is checked first, as a newer one may have other keys."""
    document = tidy_keys(files.read_toml(file))
    files.check_version(document.get("version"), VERSION)
    return checked_table(document, known=_KEYS, required=("tier",))


def _read_tiers(document: dict[str, Any], folder: Path, model: Model | None) -> tuple[Tier, ...]:
    """The tiers of a file in `folder`. Those that name the same net share one copy of it."""

    @functools.cache
    def player_of(net: Path) -> NetPlayer:
        return NetPlayer(load_playable(folder / net, model))

    tiers = []
    for number, table in enumerate(validated("tier", document["tier"], list), 1):
        with prefixed(f"tier {number}: "):
            tiers.append(read_tier(table, player_of))
    return tuple(tiers)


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


def _save_human(ladder: Ladder, folder: Path) -> tuple[str, dict[str, Any]]:
    """The SPEC and the manner to store for a ladder's `human`, whose net goes into `folder`."""
    human = ladder.human
    if isinstance(human, NetPlayer):
        return _save_net(human.checkpoint, folder), manner_table(human)
    if not (os.path.isabs(human) and os.path.isfile(human)):
        return human, ladder.human_manner
    if human.lower().endswith(".onnx"):
        content = Path(human).read_bytes()
        name = f"net-{digest_of(content)}.onnx"
        files.write_atomically(folder / name, content)
        return name, ladder.human_manner
    # It is written anew and not copied, since an old checkpoint may hold the user's source code.
    net = Checkpoint.load(human)
    return _save_net(net, folder), {"simulations": net.simulations} | ladder.human_manner


def _save_net(net: Checkpoint, folder: Path) -> str:
    """Write a net into `folder`, and return its name there, which is a digest of how it plays."""
    weights = [net.weights[name].tobytes() for name in sorted(net.weights)]
    name = f"net-{digest_of(repr(net.search), net.symmetry, *weights)}.safetensors"
    net.save(folder / name)
    return name
