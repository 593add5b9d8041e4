"""Making a ladder: each tier's attention is found by bisection."""

import functools
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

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
from gobblers.training.evaluation.arena import GameCount, match, rate, seated
from gobblers.training.evaluation.statistics import sampling_error

_USUAL_CHANCES = (95.0, 80.0, 60.0, 35.0, 12.0, None)
_TOP_SHARE = 0.25  # for None: what perfect play wins of the rounds that the tier starts
_NETS = 6  # the most that a ladder takes from a run
_BASICS = 0.85  # the score against `lookahead:2` of a policy that has learned them
_LEAST, _AMPLE, _MOST = 1e-3, 10.0, 1e3  # attention; a net that needs more than ample is too weak


def _bisect(
    nets: list[NetPlayer], human: Player, seats: list[bool], share: float, games: int, rng: Any
) -> NetPlayer:
    """The first net that is able, with the attention at which `human` wins a share of its rounds.
    `seats` says whether it starts them. The nets' own attention is preferred if it is near."""

    def excess(tier: NetPlayer) -> float:
        """By how much `human` wins too often. It plays only until that is clear."""
        won: list[bool] = []
        for _ in range(8):
            won += [r > 0 for s in seats for r in seated(human, tier, s, games // 2, rng).results]
            if abs(found := sum(won) / len(won) - share) > 1.5 * sampling_error(share, len(won)):
                break
        return found

    able = (net for net in nets[:-1] if excess(net.with_manner(attention=_AMPLE)) < 0)
    net, low, high = next(able, nets[-1]), _LEAST, _MOST
    if net.attention and -0.015 < excess(net) < 0.003:
        return net
    for _ in range(12):
        tier = net.with_manner(attention=(middle := float(f"{(low * high) ** 0.5:.3g}")))
        if abs(found := excess(tier)) < sampling_error(share, 4 * games) / 3:
            return tier
        may_rise = middle < _AMPLE or net is nets[-1]  # noticing more can make a poor net weaker
        low, high = (middle, high) if found > 0 and may_rise else (low, middle)
    if low == _LEAST or high == _MOST:
        nearest = f"the nearest is {share + found:.0%}"
        log.warning(f"A chance of {share:.0%} for {name_of(human)} cannot be reached; {nearest}.")
    return tier


def _shareable_spec(player: Player) -> str:
    """A SPEC that holds in any folder: `Ladder.save` copies a file, and code loses its path."""
    path = user_path(name := name_of(player))
    if isinstance(player, SearchPlayer) and name.lower() != "champion" and path.exists():
        return str((path / LATEST if path.is_dir() else path).resolve())
    return re.sub(r"(?<=:).*[/\\]", "", name)


def calibrate(
    spec: AnyPath,
    games: int = 1000,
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
    games, rng = validated("games", games, GameCount), np.random.default_rng([seed, 4])
    wanted = _USUAL_CHANCES if chances is None else validated("a chance", chances, list[Chance])
    if not 1 <= len(wanted) <= 30 or any(chance and chance < 1 for chance in wanted):
        raise GobblersError("each chance is 0 or a percentage from 1 to 99; give from 1 to 30")
    load = functools.partial(load_player, simulations=0, model=model, device=device)
    if not isinstance(final := load(spec), NetPlayer):
        raise GobblersError(f"tiers need a run folder, a checkpoint or champion, not {quote(spec)}")
    human, tiers = load_player(human, model=final.checkpoint.model), list[Tier]()
    earlier = map(load, [] if name_of(final).lower() == "champion" else snapshots(spec)[:-1])
    usable = [*dropwhile(lambda n: match(n, USUAL_HUMAN).score < _BASICS, earlier), final]
    nets: list[Any] = [usable[round(n)] for n in np.linspace(0, len(usable) - 1, _NETS)]
    # The last resort looks ahead, and its temperature keeps a memorised line from beating it.
    nets.append(final.with_manner(look_ahead=True, temperature=0.3))
    with progress_bar("Calibrating") as update:
        for streak, chance in enumerate(wanted):
            is_last = streak == len(wanted) - 1
            if chance is None:
                player = _bisect(nets[-1:], load_player("perfect"), [False], _TOP_SHARE, games, rng)
            elif chance == 0:
                player = final.with_manner(look_ahead=True, attention=None, temperature=0)
            else:
                seats = [True, False] if is_last else [streak % 2 == 0]
                first = round((_NETS - 1) * streak / max(len(wanted) - 1, 1))
                player = _bisect(nets[first:], human, seats, chance / 100, games, rng)
            step = round(1.04 * (player.attention or 0), 3)  # so that a near tie keeps its order
            nets = [net.with_manner(attention=step) for net in nets]
            rating = round(rate(player, games, seed).elo, 0)
            if tiers and rating <= (tiers[-1].rating or 0):
                log.warning(f"Tier {streak + 1} is rated no higher than tier {streak}.")
            tiers.append(Tier(streak, None if is_last else streak, player, chance, rating))
            update(len(tiers) / len(wanted))
    return Ladder(tuple(tiers), _shareable_spec(human))
