"""The command `tiers`."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from gobblers.agents.ladder import USUAL_HUMAN, Ladder, check_unused
from gobblers.agents.models import checked_device
from gobblers.agents.specs import load_player
from gobblers.cli.flags import Device, File, Folder, Reporting, Spec, WithNets, positional
from gobblers.display import log, print_json, print_table
from gobblers.errors import GobblersError, command_line, require_extra
from gobblers.files import check_output, claimed, replacing
from gobblers.settings import Seed, validated
from gobblers.training.evaluation.arena import check_games
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.evaluation.positions import check_count
from gobblers.training.evaluation.tiers import ladder_report

_PLOT_TYPES = (".png", ".svg", ".pdf")


class Tiers(WithNets, Reporting):
    """Report on a ladder, or calibrate a new one from a run's snapshots and report on that."""

    run_dir: Folder | None = positional(None)
    """The training run to calibrate a ladder from."""
    out: Folder | None = None
    """The folder for the new ladder; by default DIR/ladder. No ladder is overwritten."""
    chances: Annotated[str | None, Parameter(metavar="95,90,...")] = None
    """Make a tier for each percentage: how often the player of --for should win the round at streak
    0, 1 and so on. The last is for all higher streaks."""
    for_: Spec | None = None
    """The player that the chances are for; by default lookahead:2. It joins the report."""
    portable: bool = False
    """Make tiers that need no search tree, and so can leave Python with `export --web`."""
    minutes: float = 5
    """The most time that calibration spends on improving the ladder."""
    device: Device = "auto"
    """Where a model of your own runs. Our own net always runs in int8 on the CPU."""
    games: int = 1000
    """Games in each match, and in each seat of a simulated player."""
    positions: int = EXAM_SIZE
    """The size of each tier's exam."""
    seed: Seed = 0
    """The seed of the report. Calibration derives another, so the report is a fresh sample."""
    plot: File | None = None
    """Also draw the report into a .png, .svg or .pdf file."""

    def __post_init__(self) -> None:
        check_games(self.games)
        check_count(self.positions)
        if self.run_dir and self.ladder:
            raise GobblersError("give a run to calibrate or --ladder to report, not both")
        for flag in ("out", "chances", "portable"):
            if getattr(self, flag) not in {None, False} and not self.run_dir:
                raise GobblersError(f"--{flag} needs a run's folder to calibrate from")
        if self.plot:
            require_extra("plot", "matplotlib")
            if self.plot.suffix.lower() not in _PLOT_TYPES:
                raise GobblersError(f"--plot takes a file that ends in {', '.join(_PLOT_TYPES)}")
            check_output(self.plot)

    def _calibrate(self, run: Path, human: Any, own: dict[str, Any]) -> Ladder:
        words = re.findall(r"[^,;%\s]+", self.chances or "")
        chances = None if self.chances is None else validated("a chance", words, list[float])
        return calibrate(
            run,
            self.games,
            self.seed,
            self.minutes,
            chances=chances,
            human=human,
            portable=self.portable,
            **own,
        )

    def run(self) -> None:
        own: dict[str, Any] = {"model": self.model, "device": checked_device(self.device)}
        human, path = None if self.for_ is None else load_player(self.for_, **own), self.ladder
        if self.run_dir:
            with claimed(folder := self.out or self.run_dir / "ladder", "another calibration"):
                check_unused(folder)
                path = str(self._calibrate(self.run_dir, human or USUAL_HUMAN, own).save(folder))
            model = ["--model", self.model] if self.model else []
            play = command_line("gobblers", "play", "--ladder", path, *model)
            log.info(f"Play the new ladder: {play}")
        ladder = Ladder.load(path, **own)
        log.info("Measuring the ladder")
        report = ladder_report(ladder, self.games, self.seed, self.positions, human=human)
        if self.plot:
            from gobblers.training.evaluation.plots import plot_ladder  # noqa: PLC0415 - an extra

            with replacing(self.plot) as file:
                plot_ladder(report).savefig(file, format=self.plot.suffix[1:].lower())
        if self.json:
            print_json({"version": 1, **dataclasses.asdict(report)})
        else:
            for table in report._tables():
                print_table(*table)
        unmet = [target.name for target in report.targets if not target.met]
        log.info(f"Targets not met: {'; '.join(unmet)}." if unmet else "Every target is met.")
