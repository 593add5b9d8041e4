"""The command `tiers`."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from gobblers.agents.ladder import USUAL_HUMAN, Ladder, ladder_file
from gobblers.agents.specs import load_player
from gobblers.cli.flags import Device, File, Folder, Reporting, Spec, WithNets, positional
from gobblers.display import log, print_json, print_table
from gobblers.errors import GobblersError, command_line, quote, require_extra
from gobblers.files import check_output, check_writable, replacing, user_path
from gobblers.settings import Seed
from gobblers.training.evaluation.arena import Games
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.evaluation.positions import check_count
from gobblers.training.evaluation.tiers import ladder_report


class Tiers(WithNets, Reporting):
    """Make a ladder from a net and report on it, or report on a ladder that exists."""

    spec: Spec | None = positional(None)
    """The net to make a ladder from: a run folder, a checkpoint or champion."""
    out: Folder | None = None
    """The new ladder's folder, or its .toml file; by default `ladder`, in the run's folder if there
    is one. No ladder is overwritten."""
    chances: Annotated[str | None, Parameter(metavar="95,90,...")] = None
    """Make a tier for each percentage: how often the player of --for should win the round at streak
    0, 1 and so on, the last at all higher streaks. 0 is the net at its best. By default they are
    95,80,60,35,12, and a top tier follows that perfect play beats now and then."""
    for_: Spec | None = None
    """The player that the chances are for; by default lookahead:2. It joins the report."""
    device: Device = "auto"
    """Where a model of your own runs. Our own net always runs in int8 on the CPU."""
    games: Games = 1000
    """Games in each match, and in each seat of a simulated player."""
    positions: int = EXAM_SIZE
    """The size of each tier's exam."""
    seed: Seed = 0
    """The seed of all the games. The report checks the chances on fresh ones."""
    plot: File | None = None
    """Also draw the report into a .png, .svg or .pdf file."""

    def __post_init__(self) -> None:
        check_count(self.positions)
        if self.spec is not None and self.ladder:
            raise GobblersError("give a net to calibrate or --ladder to report, not both")
        if self.spec is None and (self.out or self.chances is not None):
            raise GobblersError("--out and --chances need a run folder, a checkpoint or champion")
        if self.plot:
            require_extra("plot", "matplotlib")
            if self.plot.suffix.lower() not in {".png", ".svg", ".pdf"}:
                raise GobblersError("--plot takes a file that ends in .png, .svg or .pdf")
            check_output(self.plot)

    def _unused_file(self, spec: str) -> Path:
        run = user_path(spec) if os.path.isdir(user_path(spec)) else Path()
        if os.path.lexists(file := ladder_file(self.out or run / "ladder")):
            raise GobblersError(f"{quote(file)} is in use already; choose another with --out")
        check_writable(file.parent)
        return file

    def run(self) -> None:
        own: dict[str, Any] = {"model": self.model, "device": self.device}
        human, path = None if self.for_ is None else load_player(self.for_, **own), self.ladder
        if self.spec is not None:
            self._unused_file(self.spec)  # before the work, and again when it is done
            chances = None if self.chances is None else re.findall(r"[^,;%\s]+", self.chances)
            order: dict[str, Any] = own | {"chances": chances, "human": human or USUAL_HUMAN}
            made = calibrate(self.spec, self.games, self.seed, **order)
            path = str(made.save(self._unused_file(self.spec)))
            model = ["--model", self.model] if self.model else []
            log.info(f"To play it: {command_line('gobblers', 'play', '--ladder', path, *model)}")
        ladder = Ladder.load(path, **own)
        log.info("Measuring the ladder")
        report = ladder_report(ladder, self.games, self.seed, self.positions, human=human)
        if self.plot:
            from gobblers.training.evaluation.plots import plot_ladder  # noqa: PLC0415 - an extra

            with replacing(self.plot) as file:
                plot_ladder(report).savefig(file, format=self.plot.suffix[1:].lower())
        if self.json:
            print_json({"version": 2, **dataclasses.asdict(report)})
        else:
            for table in report._tables():
                print_table(*table)
        unmet = [target.name for target in report.targets if not target.met]
        log.info(f"Targets not met: {'; '.join(unmet)}." if unmet else "Every target is met.")
