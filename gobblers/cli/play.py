"""The commands of the game: `play` and `export`."""

import signal
from typing import Annotated

import numpy as np
from cyclopts import Parameter
from pydantic import Field

from gobblers.agents import Ladder, NetPlayer, Player, load_player
from gobblers.agents.mcts.search import advance
from gobblers.agents.onnx import export_onnx
from gobblers.cli.flags import File, Folder, Spec, WithNets, WithPlayers, positional
from gobblers.env.record import Recorder
from gobblers.env.rules import start
from gobblers.play.setup import Setup, with_shipped
from gobblers.play.site import export_site
from gobblers.play.terminal import Terminal
from gobblers.play.texts import Message, cause_of, language_named, meaning
from gobblers.support.errors import GobblersError, command_line, log, quote, require_extra
from gobblers.support.files import check_output
from gobblers.support.jit import is_cached
from gobblers.support.settings import Seed


class Play(WithPlayers):
    """Play for a streak against the ladder, or rounds against one player."""

    player: Spec | None = None
    """Play endless rounds against this player instead of a streak."""
    lang: Annotated[str | None, Parameter(metavar="{en,pt}")] = None
    """The language: English or Brazilian Portuguese. By default it follows the locale."""
    seed: Seed | None = None
    """Replay a streak: the same moves then get the same answers."""
    practice: bool = False
    """Show covered pieces and allow undo and hints. It does not count for the best streak."""
    record: File | None = None
    """Add the finished rounds to this file, for gobblers review."""
    web: bool = False
    """Play in a browser."""
    host: Annotated[str, Parameter(metavar="ADDRESS")] = "127.0.0.1"
    """The address that --web listens on. Anyone who can reach it can play."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """The port that --web listens on; 0 takes a free one."""

    def _play(self, chosen: str | None, language: str) -> None:
        if self.player is None and self.simulations is not None:
            raise GobblersError("--simulations needs --player; the tiers have budgets of their own")
        ladder = meaning(self.ladder or "", "ladders") or self.ladder
        against: Ladder | Player = (
            Ladder.load(ladder, model=self.model)
            if self.player is None
            else load_player(self.player, self.simulations, ladder, model=self.model)
        )
        setup = Setup(against, self.practice, self.seed)
        setup.recorder = Recorder(self.record) if self.record else None
        if not is_cached(advance):
            log.info(Message("compiling").say(language))
        first = against.opponent(0) if isinstance(against, Ladder) else against
        for player in (first, load_player("tier:1", 1)):  # so that no reply waits for a kernel
            player.choose(np.array([start()]), np.random.default_rng(0))
        if self.web:
            require_extra("web", "flask", "waitress")
            from gobblers.play.web import create_app, serve  # noqa: PLC0415 - an extra

            serve(create_app(setup, chosen, self.host), self.host, self.port, language)
        else:
            Terminal(setup, language).play()

    def run(self) -> None:
        language = language_named(self.lang)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            # An English locale may be no choice at all, so the page then follows the browser.
            self._play(language if self.lang or language != "en" else None, language)
        except GobblersError as error:
            if language == "en":
                raise
            raise GobblersError(Message("failed", cause=cause_of(error)).say(language)) from None


class Export(WithNets):
    """Write a net for other runtimes, or the streak game as a static site."""

    player: Spec | None = positional(None)
    """The player whose net --onnx writes."""
    onnx: File | None = None
    """Write the player's net to this file. It maps `observations` to `logits` and `values`."""
    web: Folder | None = None
    """Write the site into this folder: with both shipped ladders, or your own from --ladder."""

    def run(self) -> None:
        if self.player is not None and self.onnx and not self.web:
            check_output(self.onnx, ".onnx")
            player = load_player(self.player, ladder=self.ladder, model=self.model)
            if not isinstance(player, NetPlayer):
                raise GobblersError(f"{quote(self.player)} has no net to export")
            export_onnx(player.checkpoint, self.onnx)
            log.info(f"Wrote {self.onnx}")
            if self.player.strip().lower().startswith("tier:"):
                log.info("It is the net alone, which plays unlike the tier. --web writes tiers.")
        elif self.web and self.player is None and not self.onnx:
            ladder = Ladder.load(self.ladder, model=self.model)
            export_site(with_shipped(ladder) if ladder.name else {"custom": ladder}, self.web)
            serve = command_line("python", "-m", "http.server", "-d", self.web)
            log.info(f"Wrote {self.web}. Put it on any file host, or try it with: {serve}")
        else:
            raise GobblersError("give either SPEC --onnx FILE, or --web DIR with no SPEC")
