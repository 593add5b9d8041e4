"""`gobblers tiers`: making a ladder, and the report on one."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gobblers.agents.ladder import USUAL_HUMAN, Chance, Ladder, ladder_file
from gobblers.agents.saved_nets import snapshots
from gobblers.agents.specs import load_player
from gobblers.cli.flags import Device, File, Folder, Reporting, Spec, WithNets, listed, positional
from gobblers.env.player import Player
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import GobblersError, command_line, log, quote, require_extra
from gobblers.support.files import check_output, check_writable, replacing, user_path
from gobblers.support.settings import Seed, validated
from gobblers.training.evaluation.arena import GameCount
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.exams import EXAM_SIZE, ExamSize
from gobblers.training.evaluation.rating_scale import RATING_GAMES
from gobblers.training.evaluation.tier_report import LadderReport, ladder_report

JSON_VERSION = 2


class Tiers(WithNets, Reporting):
    """Make a ladder from a net and report on it, or report on a ladder that exists."""

    spec: Spec | None = positional(None)
    """The net to make a ladder from: a run folder, a checkpoint or champion."""
    out: Folder | None = None
    """The new ladder's folder, or its .toml file; by default `ladder`, in the run's folder if there
    is one. No ladder is overwritten."""
    chances: Annotated[str | None, Parameter(metavar="95,90,...")] = None
    """Make a tier for each percentage up to 99: how often the player of --for should win at streak
    0, 1 and so on, the last at all higher streaks. 0 is the net at its best. By default they are
    95,80,60,35,12, and a top tier follows that perfect play beats now and then."""
    for_: Spec | None = None
    """The player that the chances are for; by default lookahead:2. It joins the report."""
    device: Device = "auto"
    """Where a model of your own runs. Our own net always runs in int8 on the CPU."""
    games: GameCount = RATING_GAMES
    """Games in each match, and in each seat of a simulated player."""
    positions: ExamSize = EXAM_SIZE
    """The size of each tier's exam."""
    seed: Seed = 0
    """The seed of all the games. The report checks the chances on fresh ones."""
    plot: File | None = None
    """Also draw the report into a .png, .svg or .pdf file."""

    def __post_init__(self) -> None:
        if self.spec is not None and self.ladder:
            raise GobblersError("give a net to calibrate or --ladder to report, not both")
        if self.spec is None and (self.out or self.chances is not None):
            raise GobblersError("--out and --chances need a run folder, a checkpoint or champion")
        if self.plot:
            require_extra("plot", "matplotlib")
            if self.plot.suffix.lower() not in {".png", ".svg", ".pdf"}:
                raise GobblersError("--plot takes a file that ends in .png, .svg or .pdf")
            check_output(self.plot)

    def run(self) -> None:
        """Make and save a ladder if a net is named, and then report on it or on `--ladder`."""
        human = None
        if self.for_ is not None:
            human = load_player(self.for_, model=self.model, device=self.device)
        path = self.ladder if self.spec is None else self._make_ladder(self.spec, human)
        ladder = Ladder.load(path, model=self.model, device=self.device)

        log.info("Measuring the ladder")
        report = ladder_report(
            ladder, games=self.games, seed=self.seed, positions=self.positions, human=human
        )
        if self.plot:  # before any printing, since a closed pipe ends the command
            _save_plot(report, self.plot)
        self._print(report)

    def _make_ladder(self, spec: str, human: Player | None) -> str:
        """Calibrate a ladder from a net, save it, and return the path of its file."""
        if ladder_file(user_path(spec)).is_file() and not snapshots(spec):
            raise GobblersError(f"{quote(spec)} is a ladder; report on it with --ladder")
        self._unused_file(spec)  # which is checked before the work, and again when it is done
        ladder = calibrate(
            spec,
            games=self.games,
            seed=self.seed,
            chances=self._read_chances(),
            human=human or USUAL_HUMAN,
            model=self.model,
            device=self.device,
        )
        path = str(ladder.save(self._unused_file(spec)))
        model = ["--model", self.model] if self.model else []
        log.info(f"To play it: {command_line('gobblers', 'play', '--ladder', path, *model)}")
        return path

    def _read_chances(self) -> list[float] | None:
        """The percentages of `--chances`, with or without percent signs; None if not given."""
        if self.chances is None:
            return None
        words = listed(self.chances.replace("%", ""))
        chances: list[float] = validated("a chance", words, list[Chance])
        return chances

    def _unused_file(self, spec: str) -> Path:
        """The file for a new ladder. It is an error if that exists or cannot be written."""
        source = user_path(spec)
        if self.out:
            file = ladder_file(self.out)
        elif os.path.isdir(source):
            file = ladder_file(source / "ladder")
        else:
            file = ladder_file(Path("ladder"))
        if os.path.lexists(file):
            raise GobblersError(f"{quote(file)} is in use already; choose another with --out")
        check_writable(file.parent)
        return file

    def _print(self, report: LadderReport) -> None:
        """Print the report, and then name the targets that are not met."""
        if self.json:
            print_json({"version": JSON_VERSION, **dataclasses.asdict(report)})
        else:
            for table in report.tables():
                print_table(*table)
        unmet = [target.name for target in report.targets if not target.met]
        if unmet:
            log.info(f"Targets not met: {'; '.join(unmet)}.")
        else:
            log.info("Every target is met.")


def _save_plot(report: LadderReport, path: Path) -> None:
    """Draw the report into a file, in the format that its suffix names."""
    from gobblers.training.evaluation.plots import plot_ladder  # noqa: PLC0415 - an extra

    with replacing(path) as file:
        plot_ladder(report).savefig(file, format=path.suffix.removeprefix(".").lower())
