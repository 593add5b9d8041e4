"""`gobblers evaluate`: the measures of each player, and then an arena of them all.

The measures themselves are listed in `measures.py`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import table_path
from gobblers.agents.specs import load_player
from gobblers.cli.flags import SEVERAL, Device, File, Reporting, Specs, WithPlayers, positional
from gobblers.cli.measures import MEASURES, ON_REQUEST
from gobblers.env.logs import Recorder
from gobblers.env.notation import format_value
from gobblers.env.player import Player
from gobblers.support.display import Table, print_json, print_table
from gobblers.support.errors import GobblersError, log, printable
from gobblers.support.files import check_output, replacing
from gobblers.support.settings import Seed
from gobblers.training.evaluation.arena import (
    MATCH_GAMES,
    OPENING_PLIES,
    GameCount,
    OpeningPlies,
    Tournament,
    round_robin,
)
from gobblers.training.evaluation.exams import EXAM_SIZE, ExamSize
from gobblers.training.evaluation.mistakes import ExamResult
from gobblers.training.evaluation.positions import Split

JSON_VERSION = 1
_ALWAYS_IN_THE_ARENA = ("random", "lookahead:2")  # the first is rated 0

# The names that `--only` takes. The arena is no measure of one player, so it is not in `MEASURES`.
_USUAL = (*(name for name in MEASURES if name not in ON_REQUEST), "arena")
_ALL = (*_USUAL, *ON_REQUEST)


class _Measured(NamedTuple):
    """The findings of all the measures about one player, and the title to show them under."""

    title: str
    results: dict[str, object]
    tables: list[Table]
    headlines: list[str]


class Evaluate(WithPlayers, Reporting):
    """Examine players against perfect play, and play them against each other.

    Example: `gobblers evaluate runs/first --simulations 32`

    Usual flags: --simulations sets the search budget, with 0 for the net alone, and --only picks
    some of the measures.
    """

    players: Specs = positional()
    """The players to measure."""
    only: Annotated[tuple[Literal[_ALL], ...], SEVERAL] = _USUAL  # type: ignore[valid-type]
    """The measures to take; by default all but rating, which places a player on --ladder. That and
    the arena need no solver. Name certificate to see each of the 28."""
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
    openings: OpeningPlies = OPENING_PLIES
    """The random plies with which each game of the arena begins; 0 is the empty board."""
    device: Device = "auto"
    """Where a model of your own runs: auto, cpu, cuda, cuda:N or mps. Our net runs on the CPU."""

    def __post_init__(self) -> None:
        if self.record:
            self._require_measure("--record", "arena")
        if self.openings != OPENING_PLIES:
            self._require_measure("--openings", "arena")
        if self.mistakes:
            self._require_measure("--mistakes", "census", "exam")
        if self.census != "sample":
            self._require_measure("--census", "census")
        # A file that cannot be written is refused now, before the work.
        if self.record:
            Recorder(self.record)
        if self.mistakes:
            check_output(self.mistakes, ".txt")

    def _require_measure(self, flag: str, *measures: str) -> None:
        """Refuse a flag that would do nothing, because none of its measures is taken."""
        if not any(name in self.only for name in measures):
            raise GobblersError(f"{flag} needs {' or '.join(measures)} among --only")

    def is_asked_for(self, measure: str) -> bool:
        """Whether `--only` was given and names a measure, which is then shown in full."""
        return self.only != _USUAL and measure in self.only

    def run(self) -> None:
        """Measure each player, hold the arena, and print the results."""
        players = {spec.strip(): self.load(spec, self.device) for spec in self.players}
        # Printing into a closed pipe ends the command, so it waits until any files are finished.
        prints_at_the_end = bool(self.mistakes or self.record)

        measured: dict[str, _Measured] = {}
        for name, player in players.items():
            measured[name] = self._measure(name, player)
            if self.mistakes:
                self._write_mistakes(self.mistakes, list(measured.values()))
            if not prints_at_the_end:
                self._print(measured[name])
        arena = self._hold_arena(players) if "arena" in self.only else None

        if prints_at_the_end:
            for each in measured.values():
                self._print(each)
        if arena:
            self._print(_Measured("Against each other", {}, arena.tables(), headlines=[]))
        if self.json:
            print_json(self._as_json(measured, arena))

    def _measure(self, name: str, player: Player) -> _Measured:
        """Take all the measures of one player that `--only` asks for."""
        log.info(f"Measuring {name}")
        title = name
        results: dict[str, object] = {}
        tables = []
        headlines = []
        if isinstance(player, SearchPlayer):
            title = f"{name}, {player.simulations} simulations"
            results["simulations"] = player.simulations
        for measure_name, measure in MEASURES.items():
            if measure_name in self.only:
                findings = measure(player, self)
                results |= findings.results
                tables += findings.tables
                if findings.headline:
                    headlines.append(findings.headline)
        return _Measured(title, results, tables, headlines)

    def _hold_arena(self, players: dict[str, Player]) -> Tournament:
        """Play a round robin. It shows perfect play's scores only if the game is solved already."""
        is_solved = table_path().exists()
        if not is_solved:
            log.info("Once an exam has solved the game, perfect play's scores are shown too.")
        entrants = {name: load_player(name) for name in _ALWAYS_IN_THE_ARENA} | players
        return round_robin(
            entrants,
            games=self.games or MATCH_GAMES,
            seed=self.seed,
            opening_plies=self.openings,
            record=self.record,
            beside_perfect=is_solved,
        )

    def _print(self, measured: _Measured) -> None:
        """Print the headlines and the tables, unless there are none or JSON is wanted instead."""
        if self.json or not (measured.tables or measured.headlines):
            return
        print(f"== {printable(measured.title)} ==", *measured.headlines, sep="\n", end="\n\n")
        for table in measured.tables:
            print_table(*table)

    def _as_json(
        self, measured: dict[str, _Measured], arena: Tournament | None
    ) -> dict[str, object]:
        report: dict[str, object] = {
            "version": JSON_VERSION,
            "seed": self.seed,
            "players": {name: each.results for name, each in measured.items()},
            "census": self.census,
            "split": self.split,
        }
        if arena:
            report["arena"] = arena
        return report

    def _write_mistakes(self, path: Path, measured: list[_Measured]) -> None:
        """Replace a file with the mistakes of all the players so far, in each exam and census."""
        with replacing(path) as file:
            for player in measured:
                for name, result in player.results.items():
                    if not isinstance(result, ExamResult):
                        continue
                    which = f"census ({self.census})" if name == "census" else name
                    file.write(f"# {printable(player.title)}, {which}\n".encode())
                    for line in _mistake_lines(result):
                        file.write(line.encode())


def _mistake_lines(result: ExamResult) -> Iterator[str]:
    """Each mistake as a position that `analyse` and `move` read, with the move in a comment."""
    for mistake in result.all_mistakes():
        before = format_value(mistake.value)
        after = format_value(mistake.move_value)
        yield f"{mistake.position}  # worth {before}; played {mistake.move}, worth {after}\n"
