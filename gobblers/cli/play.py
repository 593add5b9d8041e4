"""`gobblers play`: the game, in a terminal or in a browser."""

import dataclasses
import signal
from typing import Annotated

import numpy as np
from cyclopts import Parameter
from pydantic import Field

from gobblers.agents import Checkpoint, Ladder, NetPlayer, NetShape, Player
from gobblers.agents.mcts.lock_step import advance
from gobblers.cli.flags import File, Spec, WithPlayers
from gobblers.env.logs import Recorder
from gobblers.env.rules import start
from gobblers.play.setup import Setup
from gobblers.play.terminal import Terminal
from gobblers.play.texts import Message, cause_of, language_named
from gobblers.support.errors import GobblersError, log, require_extra
from gobblers.support.jit import is_cached
from gobblers.support.settings import Seed


class Play(WithPlayers):
    """Play for a streak against the ladder, or rounds against one player.

    Example: `gobblers play --web --ladder gentle`

    Usual flags: --web plays in a browser, --ladder picks the difficulty, --practice gives hints and
    undo, and --player names one opponent.
    """

    player: Spec | None = None
    """Play endless rounds against this player instead of a streak."""
    lang: Annotated[str | None, Parameter(metavar="{en,pt}")] = None
    """The language: English or Brazilian Portuguese. By default it follows the locale."""
    seed: Seed | None = None
    """Replay a streak: the same moves then get the same answers."""
    practice: bool = False
    """Show covered pieces and allow undo and hints. It does not count for the best streak."""
    record: File | None = None
    """Add the finished rounds to this file, for gobblers review and gobblers tiers --for."""
    web: bool = False
    """Play in a browser."""
    host: Annotated[str, Parameter(metavar="ADDRESS")] = "127.0.0.1"
    """The address that --web listens on. Anyone who can reach it can play."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """The port that --web listens on; 0 takes a free one."""

    def run(self) -> None:
        """Play until the user leaves. An error is told in the language of the game."""
        language = language_named(self.lang)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave as on Ctrl-C
        try:
            self._play(language)
        except GobblersError as error:
            if language == "en":
                raise
            raise GobblersError(Message("failed", cause=cause_of(error)).say(language)) from None

    def _play(self, language: str) -> None:
        against = self._load_opponents()
        setup = Setup(against, self.practice, self.seed)
        if self.record:
            setup.recorder = Recorder(self.record)
        if not is_cached(advance):
            log.info(Message("compiling").say(language))
        _warm_up(against)
        if self.web:
            self._serve(setup, language)
        else:
            Terminal(setup, language).play()

    def _load_opponents(self) -> Ladder | Player:
        """The one player of `--player`, or else the ladder."""
        if self.player is None and self.simulations is not None:
            raise GobblersError("--simulations needs --player; the tiers have budgets of their own")
        if self.player is None:
            return Ladder.load(self.ladder, model=self.model)
        return self.load(self.player)

    def _serve(self, setup: Setup, language: str) -> None:
        """Serve the game's page until the user stops the server."""
        require_extra("web", "flask", "waitress")
        from gobblers.play.web import create_app, serve  # noqa: PLC0415 - an extra

        # An English locale may be no choice at all, so the page then follows the browser.
        is_chosen = self.lang or language != "en"
        app = create_app(setup, language if is_chosen else None, self.host)
        serve(app, self.host, self.port, language)


def _warm_up(against: Ladder | Player) -> None:
    """Load or compile the kernels before the game starts, so that no reply waits for one.

    The first opponent may not use them all, so a net that has attention and searches moves too.
    It is untrained, because the shipped nets no longer load once the net's features are changed.
    """
    first_opponent = against.opponent(0) if isinstance(against, Ladder) else against
    net = dataclasses.replace(Checkpoint.untrained(NetShape()), canonical=True)
    stand_in = NetPlayer(net, simulations=1, attention=1.0)
    for player in (first_opponent, stand_in):
        player.choose(np.array([start()]), np.random.default_rng(0))
