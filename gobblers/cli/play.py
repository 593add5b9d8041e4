"""The commands of the game: `play` and `export`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter
from pydantic import Field

from gobblers.agents.ladder import Ladder
from gobblers.agents.mcts.search import advance
from gobblers.agents.onnx import export_onnx
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.cli.flags import File, Folder, Spec, WithNets, WithPlayers, positional
from gobblers.display import log
from gobblers.env.checks import as_states
from gobblers.env.record import Recorder
from gobblers.env.rules import start
from gobblers.env.streak import OneOpponent, Opponents
from gobblers.errors import GobblersError, command_line, quote, require_extra
from gobblers.files import check_output
from gobblers.jit import is_cached
from gobblers.play.session import Session
from gobblers.play.site import export_site
from gobblers.play.stored import BestStreak, Setup, ladder_key
from gobblers.play.terminal import Terminal
from gobblers.play.texts import Message, cause_of, ladder_named, language_named, locale_language
from gobblers.settings import Seed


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

    def _opponents(self) -> Opponents:
        if self.player is not None:
            return OneOpponent(self.load(self.player))
        if self.simulations is not None:
            raise GobblersError("--simulations needs --player; the tiers have budgets of their own")
        return Ladder.load(self.ladder, model=self.model)

    def _play(self, chosen: str | None, language: str) -> None:
        opponents, recorder = self._opponents(), Recorder(self.record) if self.record else None
        best = BestStreak(ladder_key(opponents))
        setup = Setup(opponents, best, self.practice, self.seed, recorder)
        if self.web:
            require_extra("web", "flask", "waitress")
            from gobblers.play import web  # noqa: PLC0415 - an extra

            with web.listen(self.host, self.port) as listener:
                _warm_up(opponents, language)
                web.serve(listener, self.host, setup, chosen)
        else:
            _warm_up(opponents, language)
            Terminal(Session(setup), language).play()

    def run(self) -> None:
        chosen = None if self.lang is None else language_named(self.lang)
        language = chosen or locale_language()
        ladder = ladder_named(str(self.ladder)) or self.ladder
        try:
            dataclasses.replace(self, ladder=ladder)._play(chosen, language)
        except GobblersError as error:
            if language == "en":
                raise
            message = Message("failed", cause=cause_of(error))
            raise GobblersError(message.say(language)) from None


def _warm_up(opponents: Opponents, language: str) -> None:
    """Load the kernels now, so that no reply waits for them."""
    if not is_cached(advance):
        log.info(Message("compiling").say(language))
    rng = np.random.default_rng(0)
    for player in (opponents.opponent(0), load_player("tier:6", 1)):
        player.choose(as_states(start()), rng)


class Export(WithNets):
    """Write a net for other runtimes, or the streak game as a static site."""

    player: Spec | None = positional(None)
    """The player whose net --onnx writes."""
    onnx: File | None = None
    """Write the player's net to this file. It maps `observations` to `logits` and `values`."""
    web: Folder | None = None
    """Write the site into this folder, with the tiers of --ladder (by default, portable)."""

    def run(self) -> None:
        if self.player is not None and self.onnx and not self.web:
            self._net(self.player, self.onnx)
        elif self.web and self.player is None and not self.onnx:
            ladder = Ladder.load(self.ladder or "portable", model=self.model)
            export_site(ladder, self.web)
            serve = command_line("python", "-m", "http.server", "-d", self.web)
            log.info(f"Wrote {self.web}. Put it on any file host, or try it with: {serve}")
        else:
            raise GobblersError("give either SPEC --onnx FILE, or --web DIR with no SPEC")

    def _net(self, spec: str, file: Path) -> None:
        check_output(file, ".onnx")
        player = load_player(spec, ladder=self.ladder, model=self.model)
        if not isinstance(player, NetPlayer):
            raise GobblersError(f"{quote(spec)} has no net to export")
        export_onnx(player.checkpoint, file)
        log.info(f"Wrote {file}")
        if spec.strip().lower().startswith("tier:") and (left_out := _beyond_the_net(player)):
            log.info(
                f"The file holds the net alone, and leaves out this tier's {left_out}, so it "
                "plays differently. gobblers export --web DIR writes whole tiers."
            )


def _beyond_the_net(player: NetPlayer) -> str:
    style = ", ".join(f"{k} {v:g}" for k, v in dataclasses.asdict(player.style).items() if v)
    parts = {
        f"search ({player.simulations} simulations)": player.simulations,
        f"temperature ({player.temperature:g})": player.temperature,
        f"style ({style})": style,
        "look-ahead": player.look_ahead,
    }
    return ", ".join(part for part, used in parts.items() if used)
