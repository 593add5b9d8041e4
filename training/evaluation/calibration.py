"""Making a ladder from a net or a run: a tier for each chance that a player should have.

This module picks the nets and the goal of each tier. `bisection.py` then finds its attention.
"""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import USUAL_HUMAN, Chance, Ladder, Tier
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.saved_nets import LATEST, snapshots
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, name_of
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath, user_path
from gobblers.support.settings import validated
from gobblers.training.evaluation.arena import GameCount, match
from gobblers.training.evaluation.bisection import Goal, fit_tier
from gobblers.training.evaluation.rating_scale import RATING_GAMES, rate
from gobblers.training.evaluation.streaks import human_starts

# In percent, by streak. None stands for a top tier that is fitted to perfect play instead.
_USUAL_CHANCES = (95.0, 80.0, 60.0, 35.0, 12.0, None)
# What perfect play wins of the rounds that such a tier starts. Above 0, no streak is capped.
_PERFECT_PLAYS_SHARE = 0.25
_MOST_TIERS = 30

_NETS_FROM_A_RUN = 6  # one for each tier of the usual ladder
_BASICS_SCORE = 0.85  # against `lookahead:2`, of a bare policy that has learned the basics
_LAST_RESORT_TEMPERATURE = 0.3  # keeps a memorised line from beating that net every time

# A tier first tries a little more attention than the one below, so that near ties stay in order.
_ATTENTION_GROWTH = 1.04
_ATTENTION_DECIMALS = 3  # as many as the least attention has

_RANDOM_STREAM = 4  # keeps these games apart from those on which the report checks the chances


def calibrate(
    spec: AnyPath,
    games: int = RATING_GAMES,
    seed: int = 0,
    *,
    chances: Sequence[float] | None = None,
    human: Player | str = USUAL_HUMAN,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Ladder:
    """Make a ladder from a run folder, a checkpoint or `champion`, as `gobblers tiers SPEC` does.

    `human` should win each percentage of `chances`: at streak 0, 1 and so on, and the last at all
    higher streaks. 0 is the net at its best. `model` and `device` are as in `load_player`. It logs
    a chance that is out of reach, and a tier that is rated no higher than the one before.
    """
    games = validated("games", games, GameCount)
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    wanted = _USUAL_CHANCES if chances is None else _checked_chances(chances)
    newest = _load_policy(spec, model, device)
    human = load_player(human, model=newest.checkpoint.model)
    nets = _candidate_nets(_earlier_nets(spec, newest, model, device), newest)

    tiers: list[Tier] = []
    with progress_bar("Calibrating") as show_progress:
        for streak, chance in enumerate(wanted):
            is_top = streak == len(wanted) - 1
            if chance is None:
                perfect = load_player("perfect")
                goal = Goal(perfect, share=_PERFECT_PLAYS_SHARE, seats=(False,), games=games)
                player = fit_tier(nets[-1:], goal, rng)
            elif chance == 0:
                player = newest.with_manner(look_ahead=True, attention=None, temperature=0)
            else:
                seats = (True, False) if is_top else (human_starts(streak),)
                goal = Goal(human, share=chance / 100, seats=seats, games=games)
                player = fit_tier(nets[_first_net(streak, len(wanted)) :], goal, rng)

            rating = round(rate(player, games, seed).elo, 0)
            if tiers and rating <= (tiers[-1].rating or 0):
                log.warning(f"Tier {streak + 1} is rated no higher than tier {streak}.")
            last_streak = None if is_top else streak
            tiers.append(Tier(streak, last_streak, player, chance=chance, rating=rating))
            nets = _with_more_attention(nets, than=player)
            show_progress(len(tiers) / len(wanted))
    return Ladder(tuple(tiers), human=_shareable_spec(human))


def _checked_chances(chances: Sequence[float]) -> list[float]:
    """The chances as numbers. One between 0 and 1 is refused, as it was surely meant as a share."""
    checked: list[float] = validated("a chance", chances, list[Chance])
    if not 1 <= len(checked) <= _MOST_TIERS or any(0 < chance < 1 for chance in checked):
        raise GobblersError(
            f"each chance is 0 or a percentage from 1 to 99; give from 1 to {_MOST_TIERS}"
        )
    return checked


def _load_policy(spec: AnyPath, model: Model | str | None, device: str) -> NetPlayer:
    """A net that plays by its policy alone, as every tier does."""
    player = load_player(spec, simulations=0, model=model, device=device)
    if not isinstance(player, NetPlayer):
        raise GobblersError(f"tiers need a run folder, a checkpoint or champion, not {quote(spec)}")
    return player


def _is_champion(player: Player) -> bool:
    """Whether a player was loaded by that name, which wins over a file or a folder that has it."""
    return name_of(player).lower() == "champion"


def _earlier_nets(
    spec: AnyPath, newest: NetPlayer, model: Model | str | None, device: str
) -> list[NetPlayer]:
    """A run's snapshots before its newest, from the first that has learned the basics.

    There are none if `spec` is no run folder.
    """
    if _is_champion(newest):
        return []
    nets = (_load_policy(path, model, device) for path in snapshots(spec)[:-1])
    return list(itertools.dropwhile(_lacks_the_basics, nets))


def _lacks_the_basics(net: NetPlayer) -> bool:
    return match(net, USUAL_HUMAN).score < _BASICS_SCORE


def _candidate_nets(earlier: list[NetPlayer], newest: NetPlayer) -> list[NetPlayer]:
    """The nets that tiers may use, from weak to strong.

    They are spread evenly over the run, and repeat if it has too few. The last is the last resort:
    the newest net again, which now looks two plies ahead.
    """
    usable = [*earlier, newest]
    places = np.linspace(0, len(usable) - 1, _NETS_FROM_A_RUN)
    nets = [usable[round(place)] for place in places]
    last_resort = newest.with_manner(look_ahead=True, temperature=_LAST_RESORT_TEMPERATURE)
    return [*nets, last_resort]


def _first_net(streak: int, tier_count: int) -> int:
    """Which candidate a tier tries first: the lowest tier the oldest, the top tier the newest."""
    return round((_NETS_FROM_A_RUN - 1) * streak / max(tier_count - 1, 1))


def _with_more_attention(nets: list[NetPlayer], than: NetPlayer) -> list[NetPlayer]:
    """The nets with the attention that the next tier tries first.

    After a tier that notices every move it is 0, which `fit_tier` does not try.
    """
    attention = round(_ATTENTION_GROWTH * (than.attention or 0), _ATTENTION_DECIMALS)
    return [net.with_manner(attention=attention) for net in nets]


def _shareable_spec(player: Player) -> str:
    """A SPEC for the player that holds in any folder.

    A net's file gets its absolute path, from which `Ladder.save` copies it. Code loses its folder,
    so `py:some/folder/mine.py:me` becomes `py:mine.py:me`.
    """
    name = name_of(player)
    path = user_path(name)
    if isinstance(player, SearchPlayer) and not _is_champion(player) and path.exists():
        file = path / LATEST if path.is_dir() else path
        return str(file.resolve())
    return re.sub(r"(?<=:).*[/\\]", "", name)
