"""The commands that measure against the solver: `evaluate`, `dataset` and `tiers`."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from pydantic import Field

from gobblers.agents.ladder import USUAL_HUMAN, Ladder, ladder_file
from gobblers.agents.players import SearchPlayer
from gobblers.agents.saved_nets import snapshots
from gobblers.agents.solver import table_path
from gobblers.agents.specs import load_player
from gobblers.cli import flags
from gobblers.cli.flags import Device, File, Folder, Reporting, Spec, WithNets, WithPlayers
from gobblers.env.notation import format_value
from gobblers.env.player import Player
from gobblers.env.record import Recorder
from gobblers.support.display import Table, print_json, print_table
from gobblers.support.errors import (
    GobblersError,
    command_line,
    log,
    printable,
    quote,
    require_extra,
)
from gobblers.support.files import check_output, check_writable, replacing, user_path
from gobblers.support.settings import Group, Seed
from gobblers.training.evaluation.arena import GameCount, OpeningPlies, round_robin
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.censuses import census
from gobblers.training.evaluation.certificates import certificate, opening_certificates
from gobblers.training.evaluation.datasets import Source, dataset, replay_samples
from gobblers.training.evaluation.exams import EXAM_SIZE, exam
from gobblers.training.evaluation.mistakes import ExamResult
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.positions import MAX_POSITIONS, Split
from gobblers.training.evaluation.tier_rating import ladder_rating
from gobblers.training.evaluation.tier_report import ladder_report
from gobblers.training.evaluation.values import VALUE_SIZE, value_errors

ExamSize = Annotated[int, Field(ge=1, le=MAX_POSITIONS)]
Json = dict[str, Any]
_ANCHORS = ("random", "lookahead:2")
# The names that `--only` takes. Each but the arena is a method of `Evaluate`.
_USUAL = ("exam", "census", "values", "certificate", "habits", "arena")
_ALL = (*_USUAL, "rating")


class Evaluate(WithPlayers, Reporting):
    """Examine players against perfect play, and play them against each other."""

    players: Annotated[tuple[str, ...], Parameter(metavar="SPEC")] = flags.positional()
    """The players to measure."""
    only: Annotated[tuple[Literal[_ALL], ...], flags.SEVERAL] = _USUAL  # type: ignore[valid-type]
    """The measures to take; by default all but rating, which places a player on --ladder. That and
    the arena need no solver."""
    positions: ExamSize = EXAM_SIZE
    """The size of the exam and of a census sample. A smaller exam is harder, so compare equal
    sizes only."""
    census: Literal["sample", "whole", "deep-sample", "deep", "drawn-sample", "drawn"] = "sample"
    """Which census to take: a sample or the whole of all won boards, of the deep ones, or of the
    drawn ones. A long census that is stopped goes on where it was."""
    split: Split | None = None
    """Hold the exam, the census and the values to one side of the split that dataset uses."""
    seed: Seed = 0
    """The seed of the positions, the openings and the players' draws."""
    mistakes: File | None = None
    """Write every mistake of the exam and the census, as positions that analyse and move read."""
    record: File | None = None
    """Add the arena's rounds to this file, for gobblers review."""
    games: GameCount | None = None
    """The games in each match. By default 400 in the arena, which random and lookahead:2 always
    join, and 1,000 for a rating."""
    openings: OpeningPlies = 2
    """The random plies with which each game of the arena begins; 0 is the empty board."""
    device: Device = "auto"
    """Where a model of your own runs: auto, cpu, cuda, cuda:N or mps. Our net runs on the CPU."""

    def __post_init__(self) -> None:
        for flag, wanted, measures in (
            ("--record", self.record, {"arena"}),
            ("--openings", self.openings != 2, {"arena"}),
            ("--mistakes", self.mistakes, {"exam", "census"}),
            ("--census", self.census != "sample", {"census"}),
        ):
            if wanted and not measures & set(self.only):
                raise GobblersError(f"{flag} needs {' or '.join(sorted(measures))} among --only")
        if self.record:
            Recorder(self.record)
        if self.mistakes:
            check_output(self.mistakes, ".txt")

    def _print(self, sections: dict[str, list[Table]]) -> None:
        """Print some titled tables, and take them out of `sections`."""
        for title in [*sections]:
            if (tables := sections.pop(title)) and not self.json:
                print(f"== {printable(title)} ==\n")
                for table in tables:
                    print_table(*table)

    def _exam(self, player: Player, results: Json) -> list[Table]:
        results["exam"] = found = exam(player, self.positions, self.seed, split=self.split)
        return found.tables(f"Exam ({found.distinct:,} positions up to symmetry)")

    def _census(self, player: Player, results: Json) -> list[Table]:
        size = self.positions if self.census.endswith("sample") else None
        deep, drawn = (self.census.startswith(kind) for kind in ("deep", "drawn"))
        found = census(player, size, self.seed, deep=deep, drawn=drawn, split=self.split)
        results["census"] = found
        return found.tables(f"Census ({self.census.replace('-', ' ')})")

    def _values(self, player: Player, results: Json) -> list[Table]:
        size, rows = min(self.positions, VALUE_SIZE), []
        if isinstance(player, SearchPlayer):
            results["values"] = value_errors(player, size, self.seed, split=self.split)
        for kind, r in results.get("values", {}).items():
            errors = f"{r.error:.3f}", f"{r.searched_error:.3f}"
            rows.append((kind, f"{r.truth:+.2f}", f"{r.mean:+.2f}", *errors, r.wrong_side or ""))
        headings = ("Boards", "Truth", "Net's mean", "Its error", "Search's error", "Wrong side")
        title = "Values, from -1 to +1, and their mean absolute errors"
        return [Table(title, headings, rows)] if rows else []

    def _certificate(self, player: Player, results: Json) -> list[Table]:
        found = {"start": certificate(player, seed=self.seed)}
        found |= opening_certificates(player, self.seed)
        title = "Certificates, from the start and for the winning side after each opening"
        if not (deterministic := isinstance(player, SearchPlayer) and not player.samples_moves()):
            title += "\n(This player samples its moves, so they cover one draw of its strategy.)"
        results |= {"deterministic": deterministic, "certificates": found}
        rows = [(name, *proof.verdict()) for name, proof in found.items()]
        return [Table(title, ("From", "", "Proof, or escape"), rows)]

    def _habits(self, player: Player, results: Json) -> list[Table]:
        results["habits"] = found = habits(player, seed=self.seed)
        rows = [(name.replace("_", " "), rate) for name, rate in found.items()]
        return [Table("Habits", ("Habit", "Rate (95% interval)"), rows)]

    def _rating(self, player: Player, results: Json) -> list[Table]:
        ladder = Ladder.load(self.ladder, model=self.model, device=self.device)
        results["rating"] = found = ladder_rating(player, ladder, self.games or 1000, self.seed)
        return found.tables()

    def _arena(self, players: dict[str, Player]) -> Any:
        if not (solved := table_path().exists()):
            log.info("Once an exam has solved the game, perfect play's scores are shown too.")
        entrants = {name: load_player(name) for name in _ANCHORS} | players
        terms = self.games or 400, self.seed, self.openings
        return round_robin(entrants, *terms, record=self.record, beside_perfect=solved)

    def run(self) -> None:
        players = {spec.strip(): self.load(spec, self.device) for spec in self.players}
        report: Json = {"version": 1, "seed": self.seed, "players": {}}
        report |= {"census": self.census, "split": self.split}
        measures, sections = [key for key in _ALL if key in self.only and key != "arena"], {}
        for name, player in players.items():
            log.info(f"Measuring {name}")
            results, tables = report["players"].setdefault(name, {}), []
            if isinstance(player, SearchPlayer):
                results["simulations"] = player.simulations
            for key in measures:
                tables += getattr(self, f"_{key}")(player, results)
            if self.mistakes:
                _write_mistakes(self.mistakes, report)
            sections[_title(name, results)] = tables
            if not (self.mistakes or self.record):  # a closed pipe must not cut the files short
                self._print(sections)
        if "arena" in self.only:
            report["arena"] = self._arena(players)
            sections["Against each other"] = report["arena"].tables()
        self._print(sections)
        if self.json:
            print_json(report)


def _title(name: str, results: Json) -> str:
    return f"{name}, {results['simulations']} simulations" if "simulations" in results else name


def _write_mistakes(path: Path, report: Json) -> None:
    """Every mistake as a position, with a comment."""
    with replacing(path) as file:
        for name, results in report["players"].items():
            for measure in (key for key in results if isinstance(results[key], ExamResult)):
                which = f" ({report['census']})" if measure == "census" else ""
                file.write(f"# {printable(_title(name, results))}, {measure}{which}\n".encode())
                for m in results[measure].all_mistakes():
                    before, after = format_value(m.value), format_value(m.move_value)
                    note = f"worth {before}; played {m.move}, worth {after}"
                    file.write(f"{m.position}  # {note}\n".encode())


class Dataset(Group):
    """Write positions with their exact values, or with --replay a run's self-play samples."""

    out: File
    """The .npz file to write, for numpy.load."""
    positions: int = 100_000
    """The number of positions, up to 2,000,000. They are all distinct."""
    split: Split = "train"
    """The side of the split to draw from. No board, nor any image of one, is on both sides."""
    source: Source = "games"
    """Draw from games of best and random moves, as the exam does, or from the census of wins."""
    seed: Seed = 0
    """The seed of the draw. It does not change the split."""
    replay: Folder | None = None
    """Write this run's samples instead: states, observations, legal, policies and values."""

    def run(self) -> None:
        if self.replay is None:
            found = dataset(self.positions, self.split, self.seed, source=self.source, out=self.out)
        elif self == Dataset(out=self.out, replay=self.replay):
            found = replay_samples(self.replay, out=self.out)
        else:
            raise GobblersError("--replay writes all of a run's samples, so it takes only --out")
        log.info(f"Wrote {len(found['states']):,} positions to {self.out}")


class Tiers(WithNets, Reporting):
    """Make a ladder from a net and report on it, or report on a ladder that exists."""

    spec: Spec | None = flags.positional(None)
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
    games: GameCount = 1000
    """GameCount in each match, and in each seat of a simulated player."""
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
            if ladder_file(user_path(self.spec)).is_file() and not snapshots(self.spec):
                raise GobblersError(f"{quote(self.spec)} is a ladder; report on it with --ladder")
            self._unused_file(self.spec)  # before the work, and again when it is done
            chances = None if self.chances is None else flags.listed(self.chances.replace("%", ""))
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
            for table in report.tables():
                print_table(*table)
        unmet = [target.name for target in report.targets if not target.met]
        log.info(f"Targets not met: {'; '.join(unmet)}." if unmet else "Every target is met.")
