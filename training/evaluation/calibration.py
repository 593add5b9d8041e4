"""Calibration: giving each tier of a ladder a net, and finding its attention by bisection."""

import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from gobblers.agents.checkpoint import LATEST, Model, snapshots
from gobblers.agents.ladder import USUAL_HUMAN, Chance, Ladder, Tier
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.specs import as_player, load_player
from gobblers.display import log, progress_bar
from gobblers.env.player import Player, name_of
from gobblers.env.rules import DARK
from gobblers.env.streak import starter
from gobblers.errors import GobblersError, quote
from gobblers.files import AnyPath, user_path
from gobblers.settings import validated
from gobblers.training.evaluation.arena import check_games, match, rate, seated
from gobblers.training.evaluation.targets import TOLERANCE, sampling_error

USUAL_CHANCES = (95, 80, 60, 35, 12)
MAX_TIERS = 30
_TOP_CHANCE = 25  # for perfect play, when the usual ladder's top tier starts
_NETS = 6  # the most that a ladder takes from a run
_BASICS = 0.85  # the score against `lookahead:2` of a policy that has learned them
_LEAST, _AMPLE, _MOST = 0.001, 10, 1000  # attention; past the ample, a stronger net does better
_HALVINGS = 12


def path_of(player: Player) -> Path | None:
    """The file or run folder that a player was loaded from, if it was."""
    name = name_of(player)
    is_file = isinstance(player, SearchPlayer) and os.path.exists(user_path(name))
    return user_path(name).resolve() if is_file and name.lower() != "champion" else None


def _rising(final: NetPlayer, load: Callable[[Path], Player], seed: int) -> list[NetPlayer]:
    """A few of a run's nets, from the first that has learned the basics to its final one."""
    earlier = map(load, snapshots(run)[:-1] if (run := path_of(final)) else [])
    nets = [
        *itertools.dropwhile(lambda n: match(n, USUAL_HUMAN, seed=seed).score < _BASICS, earlier)
    ]
    return [[*nets, final][round(index)] for index in np.linspace(0, len(nets), _NETS)]


def _excess(
    human: Player,
    seats: set[bool],
    share: float,
    games: int,
    rng: np.random.Generator,
    tier: Player,
) -> float:
    """How much more than `share` of its rounds `human` wins. It plays only until that is clear."""
    won: list[bool] = []
    while True:
        for starts in seats:
            won += list(seated(human, tier, starts, -(-games // 2 // len(seats)), rng).results > 0)
        excess = float(np.mean(won)) - share
        if len(won) >= 4 * games or abs(excess) > 1.5 * sampling_error(share, len(won)):
            return excess


def _bisect(excess: Callable[[Player], float], net: NetPlayer, enough: float) -> NetPlayer:
    """The net with the attention at which the excess is 0, or as near to that as there is."""
    low, high = _LEAST, _MOST
    for _ in range(_HALVINGS):
        tier = net.with_manner(attention=(middle := float(f"{math.sqrt(low * high):.3g}")))
        if abs(found := excess(tier)) < enough:
            break
        low, high = (middle, high) if found > 0 else (low, middle)
    return tier


def _checked(chances: Sequence[float]) -> list[float]:
    if not 1 <= len(chances) <= MAX_TIERS:
        raise GobblersError(f"give from 1 to {MAX_TIERS} chances, one for each tier")
    found = [validated("a chance", chance, Chance) for chance in chances]
    if any(0 < chance < 1 for chance in found):
        raise GobblersError("a chance is a percentage from 1 to 99, or 0 for the net at its best")
    return found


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
    """Make a ladder from a run folder, a checkpoint or `champion`. No tier searches.

    `human` should win each percentage of `chances`: at streak 0, 1 and so on, the last at all higher
    streaks. 0 is the net at its best. By default they are 95, 80, 60, 35 and 12, and a top tier
    follows that perfect play beats now and then. A chance that is out of reach is logged, and so is
    a tier that is weaker than the one below. `model` and `device` are as in `load_player`.
    """
    games, rng = check_games(games), np.random.default_rng([seed, 4])  # no report plays these games
    wanted = [*USUAL_CHANCES, None] if chances is None else _checked(chances)
    load = functools.partial(load_player, simulations=0, model=model, device=device)
    if not isinstance(final := load(spec), NetPlayer):
        raise GobblersError(f"tiers need a run folder, a checkpoint or champion, not {quote(spec)}")
    human, nets, tiers = as_player(human, final.checkpoint.model), _rising(final, load, seed), []
    best = final.with_manner(look_ahead=True, attention=None, temperature=0)
    nets.append(best.with_manner(temperature=0.3))  # so that no memorised line beats it
    with progress_bar("Calibrating") as update:
        for streak, chance in enumerate(wanted):
            last = streak == len(wanted) - 1
            seats = {True, False} if last else {starter(streak) == DARK}
            rival = (
                (human, seats, chance)
                if chance is not None
                else (as_player("perfect"), {False}, _TOP_CHANCE)
            )
            excess = functools.partial(_excess, *rival[:2], share := rival[2] / 100, games, rng)
            first = (
                _NETS if chance is None else round((_NETS - 1) * streak / max(len(wanted) - 1, 1))
            )
            able = (net for net in nets[first:-1] if excess(net.with_manner(attention=_AMPLE)) < 0)
            player = (
                _bisect(excess, next(able, nets[-1]), sampling_error(share, 4 * games) / 3)
                if share
                else best
            )
            if abs(missed := excess(player)) > TOLERANCE:
                log.warning(
                    f"Tier {streak + 1} cannot reach {share:.0%}; it gives {share + missed:.0%}."
                )
            elo = round(rate(player, games, seed)[0].elo)
            if tiers and elo < tiers[-1].rating:
                log.warning(f"Tier {streak + 1} is rated below tier {streak}.")
            tiers.append(Tier(streak, None if last else streak, player, chance, elo))
            update(len(tiers) / len(wanted))
    file = path_of(human)
    name = re.sub(r"(?<=:).*[/\\]", "", name_of(human))  # code, without its folder
    return Ladder(tuple(tiers), str(file / LATEST if file.is_dir() else file) if file else name)
