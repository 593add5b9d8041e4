"""Making a ladder from a net or a run: a tier for each chance that a player should have.

This module picks the nets and the goal of each tier. `bisection.py` then finds its attention.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import USUAL_HUMAN, Ladder, seats_of
from gobblers.agents.net_specs import is_built_in
from gobblers.agents.players import NetPlayer
from gobblers.agents.saved_nets import snapshots
from gobblers.agents.specs import load_player
from gobblers.agents.tier import Chance, Tier, player_digest
from gobblers.env.player import Player
from gobblers.env.streak import Starter
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import validated
from gobblers.training.evaluation.arena import GameCount, match
from gobblers.training.evaluation.bisection import Goal, fit_tier
from gobblers.training.evaluation.humans import kept_as
from gobblers.training.evaluation.rating_scale import RATING_GAMES, rate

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
    starter: Starter | None = None,
    ladder: Ladder | None = None,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Ladder:
    """Make a ladder from a run folder, a checkpoint or `champion`, as `gobblers tiers SPEC` does.

    `human` should win each percentage of `chances`: at streak 0, 1 and so on, and the last at all
    higher streaks. 0 is the net at its best. `starter="human"` is for a game in which the person
    starts every round. `ladder` is one to make again: its chances and its starter are then the
    defaults, and `human` may be its `tier:N`. `model` and `device` are as in `load_player`. It
    logs a chance that is out of reach, and a tier that is rated no higher than the one before.
    """
    games = validated("games", games, GameCount)
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    wanted = _chances_of(ladder) if chances is None else _checked_chances(chances)
    if starter is None:
        starter = ladder.starter if ladder else "alternate"
    starter = validated("starter", starter, Starter)
    newest = _load_policy(spec, model, device)
    human = load_player(human, ladder=ladder, model=newest.checkpoint.model)
    nets = _candidate_nets(_earlier_nets(spec, model, device), newest)

    tiers: list[Tier] = []
    with progress_bar("Calibrating") as show_progress:
        for streak, chance in enumerate(wanted):
            last_streak = None if streak == len(wanted) - 1 else streak
            if chance is None:
                perfect = load_player("perfect")
                goal = Goal(perfect, share=_PERFECT_PLAYS_SHARE, seats=(False,), games=games)
                player = fit_tier(nets[-1:], goal, rng)
            elif chance == 0:
                player = newest.with_manner(look_ahead=True, attention=None, temperature=0)
            else:
                seats = seats_of(streak, last_streak, starter)
                goal = Goal(human, share=chance / 100, seats=seats, games=games)
                player = fit_tier(nets[_first_net(streak, len(wanted)) :], goal, rng)

            rating = round(rate(player, games, seed).elo, 0)
            if tiers and rating <= (tiers[-1].rating or 0):
                log.warning(f"Tier {streak + 1} is rated no higher than tier {streak}.")
            rated = player_digest(player)
            tiers.append(Tier(streak, last_streak, player, chance, rating=rating, rated=rated))
            nets = _with_more_attention(nets, than=player)
            show_progress(len(tiers) / len(wanted))
    return Ladder(tuple(tiers), human=kept_as(human), starter=starter)


def _chances_of(ladder: Ladder | None) -> Sequence[float | None]:
    """The chance that a ladder has for each streak up to its top tier's, or else the usual ones."""
    if ladder is None:
        return _USUAL_CHANCES
    streaks = range(min(ladder.tiers[-1].first_streak + 1, _MOST_TIERS))
    chances = [ladder.tiers[ladder.tier_number(streak) - 1].chance for streak in streaks]
    was_ordered = chances[0] is not None and None not in chances[:-1]
    return chances if was_ordered else _USUAL_CHANCES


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


def _earlier_nets(spec: AnyPath, model: Model | str | None, device: str) -> list[NetPlayer]:
    """A run's snapshots before its newest, from the first that has learned the basics.

    There are none if `spec` is no run folder.
    """
    if is_built_in(spec):  # which wins over a folder of that name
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
