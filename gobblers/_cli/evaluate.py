"""`gobblers evaluate`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import tyro

from gobblers._base import GobblersError, check_output, notice, printable, replacing
from gobblers._cli.options import (
    PLAYER_HELP,
    Json,
    LadderFile,
    ModelName,
    RecordFile,
    Simulations,
    parse,
)
from gobblers._cli.tables import print_json, print_table, signed
from gobblers.agents._players import SearchPlayer, load_player
from gobblers.env._game import Player, Recorder
from gobblers.training.evaluation._measures import (
    EXAM_SIZE,
    VALUE_SIZE,
    Certificate,
    ExamResult,
    Split,
    Tournament,
    ValueErrors,
    census,
    certificate,
    check_count,
    check_games,
    exam,
    habits,
    opening_certificates,
    round_robin,
    value_errors,
)

Measure = Literal["exam", "census", "values", "certificate", "habits", "arena"]
_ANCHORS = ("random", "lookahead:2")


@dataclasses.dataclass
class Options:
    """Examine players against perfect play, and play them against each other."""

    players: Annotated[
        tuple[str, ...],
        tyro.conf.Positional,
        tyro.conf.arg(metavar="SPEC [SPEC ...]", help=PLAYER_HELP),
    ]
    simulations: Simulations = None
    only: tuple[Measure, ...] = get_args(Measure)
    """The measures to take. The arena alone needs no solver."""
    positions: int = EXAM_SIZE
    """The size of the exam and of a census sample. A smaller exam is harder, so compare equal
    sizes only."""
    census: Literal["sample", "deep-sample", "deep", "whole"] = "sample"
    """Which census: a sample of it or of its deep part, or all of either. The last two go on where
    they were if they are stopped and started again."""
    split: Split | None = None
    """Hold the exam, the census and the values to one side of the split that dataset uses."""
    mistakes: Annotated[Path | None, tyro.conf.arg(metavar="FILE.txt")] = None
    """Write every mistake of the exam and the census, as positions that analyse and move read."""
    record: RecordFile = None
    games: int = 400
    """Games in each match of the arena, which random and lookahead:2 always join."""
    seed: int = 0
    """The seed of the positions, the openings and the players' draws."""
    ladder: LadderFile = None
    model: ModelName = None
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def _measure(player: Player, options: Options) -> dict[str, Any]:
    results: dict[str, Any] = {}
    if isinstance(player, SearchPlayer):
        results["simulations"] = player.simulations
    if "exam" in options.only:
        results["exam"] = exam(player, options.positions, options.seed, split=options.split)
    if "census" in options.only:
        size = options.positions if options.census.endswith("sample") else None
        deep = options.census.startswith("deep")
        results["census"] = census(player, size, options.seed, deep=deep, split=options.split)
    if "values" in options.only and isinstance(player, SearchPlayer):
        size = min(options.positions, VALUE_SIZE)
        results["values"] = value_errors(player, size, options.seed, split=options.split)
    if "certificate" in options.only:
        results["deterministic"] = isinstance(player, SearchPlayer) and not player.temperature
        results["certificates"] = {
            "start": certificate(player, seed=options.seed),
            **opening_certificates(player, options.seed),
        }
    if "habits" in options.only:
        results["habits"] = habits(player, seed=options.seed)
    return results


def _print_exam(title: str, result: ExamResult) -> None:
    rates = {"all": result.mistakes} | {f"win in {n}": r for n, r in result.by_distance.items()}
    rates |= {"all, with random weights": result.untrained} if result.untrained else {}
    rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
    print_table(title, ("Positions", "Asked", "Mistakes", "Rate (95% interval)"), rows)
    if result.worst:
        worst = [(m.position, f"{m.value:+}", m.move, signed(m.move_value)) for m in result.worst]
        print_table("Worst mistakes", ("Position", "Worth", "Played", "Worth"), worst)


def _print_values(results: dict[str, ValueErrors]) -> None:
    rows = [
        (
            kind,
            f"{r.truth:+.2f}",
            f"{r.mean:+.2f}",
            f"{r.error:.3f}",
            f"{r.searched_error:.3f}",
            r.wrong_side or "",
        )
        for kind, r in results.items()
    ]
    headings = (
        "Boards",
        "Truth",
        "Net's mean",
        "Its error",
        "Search's error",
        "Net favours wrong side",
    )
    print_table("Values, from -1 to +1, and their mean absolute errors", headings, rows)


def _write_mistakes(path: Path, players: dict[str, dict[str, Any]]) -> None:
    with replacing(path) as file:
        for name, results in players.items():
            for measure in sorted(results.keys() & {"exam", "census"}, reverse=True):
                file.write(f"# {printable(name)}, {measure}\n".encode())
                for m in results[measure].all_mistakes():
                    note = f"worth {m.value:+}; played {m.move}, worth {signed(m.move_value)}"
                    file.write(f"{m.position}  # {note}\n".encode())


def _print_certificates(certificates: dict[str, Certificate], deterministic: bool) -> None:
    rows = []
    for name, proof in certificates.items():
        if proof.holds:
            rows.append((name, "holds", f"by ply {proof.last_ply}, {proof.positions:,} positions"))
        elif proof.escape:
            rows.append((name, "fails", " ".join(proof.escape)))
        else:
            rows.append((name, "unknown", f"given up after {proof.positions:,} positions"))
    title = "Certificates, from the start and for the winning side after each opening"
    caveat = "\n(This player samples its moves, so they cover one draw of its strategy.)"
    print_table(title + caveat * (not deterministic), ("From", "", "Proof, or escape"), rows)


def _print_player(name: str, results: dict[str, Any], options: Options) -> None:
    budget = f", {results['simulations']} simulations" if "simulations" in results else ""
    if results.keys() - {"simulations"}:
        print(f"== {printable(name)}{budget} ==\n")
    if "exam" in results:
        _print_exam(
            f"Exam ({results['exam'].distinct:,} positions up to symmetry)", results["exam"]
        )
    if "census" in results:
        _print_exam(f"Census ({options.census.replace('-', ' ')})", results["census"])
    if "values" in results:
        _print_values(results["values"])
    if "certificates" in results:
        _print_certificates(results["certificates"], results["deterministic"])
    if "habits" in results:
        rows = [(habit.replace("_", " "), rate) for habit, rate in results["habits"].items()]
        print_table("Habits", ("Habit", "Rate (95% interval)"), rows)


def _print_arena(arena: Tournament) -> None:
    names = list(arena.ratings)
    rows = [
        (b, a, f"{m.wins}-{m.draws}-{m.losses}", f"{m.score:.1%}", m.distinct_games)
        for b in reversed(names)
        for a in names[: names.index(b)]
        for m in [arena.matches[b][a]]
    ]
    print_table("Arena", ("Player", "Against", "Won-drawn-lost", "Score", "Distinct games"), rows)
    print_table("Ratings", ("Player", "Elo (95% interval)"), arena.ratings.items())


def _check_outputs(options: Options) -> None:
    for flag, wanted, measures in (
        ("--record", options.record, {"arena"}),
        ("--mistakes", options.mistakes, {"exam", "census"}),
        ("--census", options.census != "sample", {"census"}),
    ):
        if wanted and not measures & set(options.only):
            raise GobblersError(f"{flag} needs {' or '.join(sorted(measures))} among --only")
    if options.record:
        Recorder(options.record)
    if options.mistakes:
        check_output(options.mistakes, ".txt")


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "evaluate", arguments)
    if not options.players or not options.only:
        raise GobblersError("name at least one player and one measure")
    check_games(options.games)
    check_count(options.positions)
    _check_outputs(options)
    players = {
        spec.strip(): load_player(spec, options.simulations, options.ladder, model=options.model)
        for spec in options.players
    }
    report: dict[str, Any] = {"version": 1, "seed": options.seed, "players": {}}
    for name, player in players.items():
        notice(f"Measuring {name}")
        report["players"][name] = _measure(player, options)
        if not options.json:
            _print_player(name, report["players"][name], options)
    if options.mistakes:
        _write_mistakes(options.mistakes, report["players"])
    if "arena" in options.only:
        entrants = {name: load_player(name) for name in _ANCHORS} | players
        report["arena"] = round_robin(entrants, options.games, options.seed, record=options.record)
        if not options.json:
            _print_arena(report["arena"])
    if options.json:
        print_json(report)
