"""A tier: the player for a range of streaks, and its table in a ladder's file.

A *streak* is the number of rounds that a person has won in a row. A tier's table looks like this:

    [[tier]]
    streaks = "3-4"
    net = "net-1a2b.safetensors"
    simulations = 0
    attention = 0.5
"""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, FiniteFloat

from gobblers.agents.players import NetPlayer, Style
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.settings import checked_table, fields_of, validated

Chance = Annotated[float, Field(ge=0, le=99)]  # in percent

_PLAIN_KEYS = ("simulations", "attention", "temperature", "look_ahead")
_STYLE_KEYS = tuple(fields_of(Style))
MANNER_KEYS = (*_PLAIN_KEYS, *_STYLE_KEYS)
_TIER_KEYS = ("streaks", "net", *MANNER_KEYS, "chance", "rating", "rated")
_DIGEST_LENGTH = 16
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
    rated: str | None = None
    """A digest of the player that got the rating. Without one, the rating is not relied on."""

    @property
    def streaks(self) -> str:
        """Its streaks as text: `2`, `3-4` or `8+`."""
        if self.last_streak is None:
            return f"{self.first_streak}+"
        if self.last_streak == self.first_streak:
            return f"{self.first_streak}"
        return f"{self.first_streak}-{self.last_streak}"


# Digests. Best streaks and recorded rounds are stored under them, so they must never change.


def _figures_of(player: NetPlayer) -> list[object]:
    """A player's manner. What is turned off is left out, so a new setting changes no digest."""
    amounts = dataclasses.asdict(player.style)
    style = [(name, float(amount)) for name, amount in amounts.items() if amount]
    figures: list[object] = [player.simulations, float(player.temperature), style]
    if player.look_ahead:
        figures.append("look_ahead")
    if player.attention is not None:
        figures.append(float(player.attention))
    return figures


def players_digest(players: Iterable[tuple[str, NetPlayer]]) -> str:
    """A digest of all that decides how some players play. Each comes with a label, which counts."""
    digest = hashlib.sha256()
    for label, player in players:
        digest.update(repr((label, *_figures_of(player))).encode())
        weights = player.checkpoint.weights
        for name in sorted(weights):
            digest.update(weights[name].tobytes())
    return digest.hexdigest()[:_DIGEST_LENGTH]


def player_digest(player: NetPlayer) -> str:
    """A digest of one player's net and manner."""
    return players_digest([("", player)])


# Tables.


def manner_table(player: NetPlayer) -> dict[str, Any]:
    """A player's manner as keys of a table, without what is None and what is 0 in its style."""
    plain = {key: getattr(player, key) for key in _PLAIN_KEYS}
    style = {key: value for key, value in vars(player.style).items() if value}
    return {key: value for key, value in (plain | style).items() if value is not None}


def manner_in(table: dict[str, Any]) -> dict[str, Any]:
    """The manner that a table gives, as arguments for `with_manner`."""
    style = Style(**{key: table[key] for key in _STYLE_KEYS if key in table})
    return {"style": style} | {key: table[key] for key in _PLAIN_KEYS if key in table}


def tier_table(tier: Tier, net_name: str) -> dict[str, Any]:
    """A tier as its table in the file. `net_name` is the file of its net."""
    table = {
        "streaks": tier.streaks,
        "net": net_name,
        **manner_table(tier.player),
        "chance": tier.chance,
        "rating": tier.rating,
        "rated": tier.rated,
    }
    return {key: value for key, value in table.items() if value is not None}


def net_named_in(table: dict[str, Any]) -> Path:
    """The file of a table's net, relative to the ladder's. It may have been written on Windows."""
    return user_path(str(table["net"]).strip().replace("\\", "/"))


def read_tier(table: object, player_of: Callable[[Path], NetPlayer]) -> Tier:
    """The tier of a table. `player_of` loads the net that it names.

    A tier that was edited since it was rated has no rating.
    """
    given = checked_table(table, known=_TIER_KEYS, required=("streaks", "net", "simulations"))
    first_streak, last_streak = _parse_streaks(str(given["streaks"]))
    player = player_of(net_named_in(given)).with_manner(**manner_in(given))
    rating = validated("rating", given.get("rating"), FiniteFloat | None)
    rated = validated("rated", given.get("rated"), str | None)
    if rated is not None and rated != player_digest(player):
        rating = None
        rated = None
    return Tier(
        first_streak=first_streak,
        last_streak=last_streak,
        player=player,
        chance=validated("chance", given.get("chance"), Chance | None),
        rating=rating,
        rated=rated,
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
