"""`gobblers play`."""

import dataclasses
import os
from typing import Annotated

import numpy as np
import tyro

from gobblers._base import GobblersError, is_cached, notice, require_extra
from gobblers._cli.options import PLAYER_HELP, LadderFile, ModelName, RecordFile, Simulations, parse
from gobblers._play import (
    BestStreak,
    Message,
    Session,
    Setup,
    Terminal,
    cause_of,
    ladder_key,
    ladder_named,
    language_named,
    locale_language,
)
from gobblers.agents._players import SHIPPED_LADDERS, Ladder, load_player
from gobblers.agents._search import advance
from gobblers.env._game import OneOpponent, Opponents, Recorder, as_states, start


@dataclasses.dataclass
class Options:
    """Play a streak run against the ladder, or rounds against one player."""

    player: Annotated[
        str | None, tyro.conf.arg(metavar="SPEC", help=f"Play rounds against one. {PLAYER_HELP}")
    ] = None
    simulations: Simulations = None
    ladder: LadderFile = None
    model: ModelName = None
    lang: Annotated[str | None, tyro.conf.arg(metavar="{en,pt}")] = None
    """English or Brazilian Portuguese; by default, the locale's."""
    seed: int | None = None
    """Replay a run: the same moves then get the same answers."""
    practice: tyro.conf.FlagCreatePairsOff[bool] = False
    """Show covered pieces and allow undo and hints. It does not count for the best streak."""
    record: RecordFile = None
    web: tyro.conf.FlagCreatePairsOff[bool] = False
    """Play in a browser."""
    host: str = "127.0.0.1"
    """The address that --web listens on. Anyone who can reach it can play."""
    port: int = 8000
    """The port that --web listens on; 0 takes a free one."""


def _opponents(options: Options) -> Opponents:
    if options.player is not None:
        return OneOpponent(
            load_player(options.player, options.simulations, options.ladder, model=options.model)
        )
    if options.simulations is not None:
        raise GobblersError("--simulations needs --player; the tiers have budgets of their own")
    return Ladder.load(options.ladder, model=options.model)


def _warm_up(opponents: Opponents, language: str) -> None:
    """Load the kernels now, so that no reply waits for them."""
    if not is_cached(advance):
        notice(Message("compiling").say(language))
    rng = np.random.default_rng(0)
    for player in (opponents.opponent(0), load_player("champion", 1)):
        player.choose(as_states(start()), rng)


def _play(options: Options, chosen: str | None) -> None:
    language, opponents = chosen or locale_language(), _opponents(options)
    recorder = Recorder(options.record) if options.record else None
    setup = Setup(
        opponents, BestStreak(ladder_key(opponents)), options.practice, options.seed, recorder
    )
    if options.web:
        require_extra("web", "flask", "waitress")
        from gobblers._play import listen, serve  # noqa: PLC0415 - an extra

        with listen(options.host, options.port) as listener:
            _warm_up(opponents, language)
            serve(listener, options.host, setup, chosen)
    else:
        _warm_up(opponents, language)
        Terminal(Session(setup), language).play()


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "play", arguments)
    chosen = None if options.lang is None else language_named(options.lang)
    if (shipped := ladder_named(str(options.ladder))) and not os.path.lexists(str(options.ladder)):
        options.ladder = SHIPPED_LADDERS[shipped]
    try:
        _play(options, chosen)
    except GobblersError as error:
        if (language := chosen or locale_language()) == "en":
            raise
        raise GobblersError(Message("failed", cause=cause_of(error)).say(language)) from None
