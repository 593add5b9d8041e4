"""`gobblers tiers`: making a ladder, and the reports on one and on the people who played it."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from gobblers.agents.ladder import USUAL_HUMAN, Ladder, ladder_file
from gobblers.agents.net_specs import is_built_in
from gobblers.agents.saved_nets import snapshots
from gobblers.agents.specs import load_player
from gobblers.agents.tier import Chance
from gobblers.cli.flags import Device, File, Folder, Reporting, Spec, WithNets, listed, positional
from gobblers.env.logs import is_log
from gobblers.env.player import Player
from gobblers.env.streak import Starter
from gobblers.support.display import Table, print_json, print_table
from gobblers.support.errors import GobblersError, command_line, log, quote, require_extra
from gobblers.support.files import check_output, check_writable, replacing, user_path
from gobblers.support.settings import Seed, validated
from gobblers.training.evaluation.arena import GameCount
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.exams import EXAM_SIZE, ExamSize
from gobblers.training.evaluation.people import read_people
from gobblers.training.evaluation.people_reports import people_report
from gobblers.training.evaluation.rating_scale import RATING_GAMES
from gobblers.training.evaluation.stand_in import StandIn, fit_stand_in
from gobblers.training.evaluation.tier_report import ladder_report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_VERSION = 2


class Tiers(WithNets, Reporting):
    """Make a ladder from a net, report on a ladder, or see how people fared against one.

    Example: `gobblers tiers champion --chances 85,60,30 --for casual --out easy`

    Usual flags: --chances orders the difficulty, --for says for whom, and --out names the new
    ladder. Without a net, --ladder reports on one, and --for ROUNDS.jsonl shows how people fared
    against it.
    """

    spec: Spec | None = positional(None)
    """The net to make a ladder from: a run folder, a checkpoint or champion."""
    out: Folder | None = None
    """The new ladder's folder, or its .toml file; by default `ladder`, in the run's folder if there
    is one. No ladder is overwritten."""
    chances: Annotated[str | None, Parameter(metavar="95,90,...")] = None
    """Make a tier for each percentage up to 99: how often the player of --for should win at streak
    0, 1 and so on, the last at all higher streaks. 0 is the net at its best. By default they are
    those of --ladder, or 95,80,60,35,12 and a top tier that perfect play beats now and then."""
    for_: Spec | None = None
    """The player that the chances are for; by default lookahead:2. It joins the report. Or a log
    of people's rounds against --ladder: without a net, see how they fared; with one, make the new
    ladder for them."""
    starter: Starter | None = None
    """Who starts the rounds of the new ladder: the two sides in turn (alternate), or always the
    person (human). By default it is as in --ladder, or alternate."""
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
        if self.spec is not None and self.ladder and self.for_ is None:
            raise GobblersError(
                "give a net to calibrate or --ladder to report, not both, unless --for says "
                "whom to make that ladder again for"
            )
        if self.spec is None and (self.out or self.chances is not None or self.starter):
            flags = "--out, --chances and --starter"
            raise GobblersError(f"{flags} need a run folder, a checkpoint or champion")
        if self.plot:
            require_extra("plot", "matplotlib")
            if self.plot.suffix.lower() not in {".png", ".svg", ".pdf"}:
                raise GobblersError("--plot takes a file that ends in .png, .svg or .pdf")
            check_output(self.plot)

    def run(self) -> None:
        """Make a ladder if a net is named. Else report on `--ladder`, or on those who played it."""
        given = self._load(self.ladder) if self.ladder else None
        if self.spec is not None:
            self._make_ladder(self.spec, given)
        elif self.for_ is not None and self._is_for_a_log():
            self._report_on_people(self.for_, given)
        else:
            self._report_on_ladder(given or self._load(None), self._load_human(given))

    def _load(self, ladder: str | Path | None) -> Ladder:
        return Ladder.load(ladder, model=self.model, device=self.device)

    def _is_for_a_log(self) -> bool:
        return not is_built_in(self.for_) and is_log(self.for_)

    def _load_human(self, ladder: Ladder | None) -> Player | None:
        """The player of `--for`, if there is one. `tier:N` is a tier of the `ladder`."""
        if self.for_ is None:
            return None
        return load_player(self.for_, ladder=ladder, model=self.model, device=self.device)

    def _make_ladder(self, spec: str, given: Ladder | None) -> None:
        """Calibrate a ladder from a net, save it, and report on it."""
        if not is_built_in(spec) and ladder_file(user_path(spec)).is_file() and not snapshots(spec):
            raise GobblersError(f"{quote(spec)} is a ladder; report on it with --ladder")
        self._unused_file(spec)  # which is checked before the work, and again when it is done
        chances = self._read_chances()
        stand_in = None
        if self.for_ is not None and self._is_for_a_log():
            people = read_people(self.for_, given)
            given = people.ladder
            both_seats = (self.starter or given.starter) == "alternate"
            stand_in = fit_stand_in(people, seed=self.seed, both_seats=both_seats)
            log.info(people.summary())
            log.info(f"The stand-in for these people is the simulated player {stand_in.spec}.")
            human: Player | None = load_player(stand_in.spec)
        else:
            human = self._load_human(given)

        ladder = calibrate(
            spec,
            games=self.games,
            seed=self.seed,
            chances=chances,
            human=human or USUAL_HUMAN,
            starter=self.starter,
            ladder=given,
            model=self.model,
            device=self.device,
        )
        path = ladder.save(self._unused_file(spec))
        model = ["--model", self.model] if self.model else []
        log.info(f"To play it: {command_line('gobblers', 'play', '--ladder', path, *model)}")
        self._report_on_ladder(self._load(path), human, stand_in)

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
        elif os.path.isdir(source) and not is_built_in(spec):
            file = ladder_file(source / "ladder")
        else:
            file = ladder_file(Path("ladder"))
        if os.path.lexists(file):
            raise GobblersError(f"{quote(file)} is in use already; choose another with --out")
        check_writable(file.parent)
        return file

    def _report_on_people(self, rounds: str, ladder: Ladder | None) -> None:
        report = people_report(rounds, ladder, games=self.games)
        if self.plot:
            from gobblers.training.evaluation.plots import plot_people  # noqa: PLC0415 - an extra

            _save_plot(plot_people(report), self.plot)
        self._print({"people": report}, report.tables())

    def _report_on_ladder(
        self, ladder: Ladder, human: Player | None, stand_in: StandIn | None = None
    ) -> None:
        """Measure a ladder, print the report, and then name the targets that are not met."""
        log.info("Measuring the ladder")
        report = ladder_report(
            ladder, games=self.games, seed=self.seed, positions=self.positions, human=human
        )
        results = dataclasses.asdict(report)
        tables = report.tables()
        if stand_in:
            stand_in = stand_in.with_ranges(ladder, games=self.games, seed=self.seed)
            results["stand_in"] = stand_in
            tables += stand_in.tables()
        if self.plot:  # before any printing, since a closed pipe ends the command
            from gobblers.training.evaluation.plots import plot_ladder  # noqa: PLC0415 - an extra

            _save_plot(plot_ladder(report), self.plot)
        self._print(results, tables)

        unmet = [target.name for target in report.targets if not target.met]
        if unmet:
            log.info(f"Targets not met: {'; '.join(unmet)}.")
        elif ladder.starter == "human":
            log.info("Every target is met, in a game where the person always starts.")
        else:
            log.info("Every target is met, in a game where the sides take turns to start.")

    def _print(self, results: dict[str, object], tables: list[Table]) -> None:
        if self.json:
            print_json({"version": JSON_VERSION, **results})
        else:
            for table in tables:
                print_table(*table)


def _save_plot(figure: "Figure", path: Path) -> None:
    """Write a plot into a file, in the format that its suffix names."""
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.removeprefix(".").lower())
    log.info(f"The plot is {path}.")
