"""`gobblers evaluate`."""

import dataclasses
from typing import Annotated, Any, Literal, get_args

import tyro

from gobblers._base import GobblersError, notice
from gobblers._cli.options import PLAYER_HELP, Json, LadderFile, Simulations, parse
from gobblers._cli.tables import print_json, print_table
from gobblers.agents._players import NetPlayer, load_player
from gobblers.env._game import Player
from gobblers.training.evaluation._measures import (
    EXAM_SIZE,
    Certificate,
    ExamResult,
    Tournament,
    certificate,
    check_count,
    check_games,
    exam,
    habits,
    opening_certificates,
    round_robin,
)

Measure = Literal["exam", "certificate", "habits", "arena"]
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
    """The exam's size. A smaller exam is harder, so compare equal sizes only."""
    games: int = 400
    """Games in each match of the arena, which random and lookahead:2 always join."""
    seed: int = 0
    """The seed of the positions, the openings and the players' draws."""
    ladder: LadderFile = None
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def _measure(player: Player, options: Options) -> dict[str, Any]:
    results: dict[str, Any] = {}
    if isinstance(player, NetPlayer):
        results["simulations"] = player.simulations
    if "exam" in options.only:
        results["exam"] = exam(player, options.positions, options.seed)
    if "certificate" in options.only:
        results["deterministic"] = isinstance(player, NetPlayer) and not player.temperature
        results["certificates"] = {
            "start": certificate(player, seed=options.seed),
            **opening_certificates(player, options.seed),
        }
    if "habits" in options.only:
        results["habits"] = habits(player, seed=options.seed)
    return results


def _print_exam(result: ExamResult) -> None:
    rates = {"all": result.mistakes} | {f"win in {n}": r for n, r in result.by_distance.items()}
    rates |= {"all, with random weights": result.untrained} if result.untrained else {}
    rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
    print_table("Exam", ("Positions", "Asked", "Mistakes", "Rate (95% interval)"), rows)
    if result.worst:
        worst = [(m.position, f"{m.value:+}", m.move, f"{m.move_value:+}") for m in result.worst]
        print_table("Worst mistakes", ("Position", "Worth", "Played", "Worth"), worst)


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


def _print_player(name: str, results: dict[str, Any]) -> None:
    budget = f", {results['simulations']} simulations" if "simulations" in results else ""
    if results.keys() - {"simulations"}:
        print(f"== {name}{budget} ==\n")
    if "exam" in results:
        _print_exam(results["exam"])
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


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "evaluate", arguments)
    if not options.players or not options.only:
        raise GobblersError("name at least one player and one measure")
    check_games(options.games)
    check_count(options.positions)
    players = {
        spec.strip(): load_player(spec, options.simulations, options.ladder)
        for spec in options.players
    }
    report: dict[str, Any] = {"version": 1, "seed": options.seed, "players": {}}
    for name, player in players.items():
        notice(f"Measuring {name}")
        report["players"][name] = _measure(player, options)
        if not options.json:
            _print_player(name, report["players"][name])
    if "arena" in options.only:
        entrants = {name: load_player(name) for name in _ANCHORS} | players
        report["arena"] = round_robin(entrants, options.games, options.seed)
        if not options.json:
            _print_arena(report["arena"])
    if options.json:
        print_json(report)
