"""`gobblers evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from gobblers._base import (
    GobblersError,
    Range,
    Table,
    check_output,
    notice,
    printable,
    replacing,
    tables_of,
)
from gobblers._cli.command import File, Reporting, WithPlayers
from gobblers._cli.flags import POSITIONAL
from gobblers._cli.tables import print_json, print_table
from gobblers.agents._exact import table_path
from gobblers.agents._players import Ladder, SearchPlayer, load_player
from gobblers.env._game import Player, Recorder, format_value
from gobblers.training._runs import DeviceName
from gobblers.training.evaluation._measures import (
    MAX_OPENING_PLIES,
    MEASURES,
    ExamResult,
    Finding,
    MeasureOptions,
    check_games,
    round_robin,
)
from gobblers.training.evaluation._tiers import ladder_rating

_ANCHORS = ("random", "lookahead:2")
_USUAL = (*MEASURES, "arena")
_ALL = (*_USUAL, "rating")


class Evaluate(MeasureOptions, WithPlayers, Reporting):
    """Examine players against perfect play, and play them against each other."""

    players: Annotated[tuple[str, ...], POSITIONAL, "SPEC"]
    """Who is measured."""
    only: tuple[Literal[_ALL], ...] = _USUAL  # type: ignore[valid-type]
    """The measures to take; by default all but rating, which places a player on --ladder. That and
    the arena need no solver."""
    mistakes: File | None = None
    """Write every mistake of the exam and the census, as positions that analyse and move read."""
    record: File | None = None
    """Add the arena's rounds to this file, for gobblers review."""
    games: int | None = None
    """Games in each match: 400 in the arena, which random and lookahead:2 always join, and 1,000
    for a rating."""
    openings: Annotated[int, Range(0, MAX_OPENING_PLIES)] = 2
    """Random plies with which each game of the arena begins; 0 is the empty board."""
    device: DeviceName = "auto"
    """Where a model of your own runs. Our own net always runs in int8 on the CPU."""

    def _check(self) -> None:
        if self.games is not None:
            check_games(self.games)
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

    def _print(self, title: str, tables: list[Table]) -> None:
        if tables and not self.json:
            print(f"== {printable(title)} ==\n")
            for table in (table for table in tables if table.rows):
                print_table(*table)

    def _rating(self, player: Player, _: MeasureOptions) -> Finding:
        ladder = Ladder.load(self.ladder, model=self.model, device=self.device)
        found = ladder_rating(player, ladder, self.games or 1000, self.seed)
        return Finding({"rating": found}, tables_of(found))

    def _arena(self, players: dict[str, Player]) -> Any:
        if not (solved := table_path().exists()):
            notice("Once the game is solved, as by any exam, perfect play's scores are shown too.")
        entrants = {name: load_player(name) for name in _ANCHORS} | players
        terms = self.games or 400, self.seed, self.openings
        return round_robin(entrants, *terms, record=self.record, beside_perfect=solved)

    def writes_files(self) -> bool:
        return bool(self.record or self.mistakes)

    def main(self) -> None:
        players = {spec.strip(): self.load(spec, self.device) for spec in self.players}
        report: dict[str, Any] = {"version": 1, "seed": self.seed, "players": {}}
        report |= {"census": self.census, "split": self.split}
        measures = MEASURES | {"rating": self._rating}
        for name, player in players.items():
            notice(f"Measuring {name}")
            results, tables = report["players"].setdefault(name, {}), []
            if isinstance(player, SearchPlayer):
                results["simulations"] = player.simulations
            for finding in (measures[key](player, self) for key in measures if key in self.only):
                results |= finding.json
                tables += finding.tables
            if self.mistakes:
                _write_mistakes(self.mistakes, report)
            self._print(_title(name, results), tables)
        if "arena" in self.only:
            report["arena"] = self._arena(players)
            self._print("Against each other", tables_of(report["arena"]))
        if self.json:
            print_json(report)


def _title(name: str, results: dict[str, Any]) -> str:
    return f"{name}, {results['simulations']} simulations" if "simulations" in results else name


def _write_mistakes(path: Path, report: dict[str, Any]) -> None:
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
