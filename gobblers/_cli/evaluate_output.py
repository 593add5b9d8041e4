"""What `gobblers evaluate` prints and writes."""

from pathlib import Path
from typing import Any

from gobblers._base import printable, replacing
from gobblers._cli.tables import print_table, signed
from gobblers.training.evaluation._measures import Certificate, ExamResult, Tournament, ValueErrors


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


def print_player(name: str, results: dict[str, Any], which_census: str) -> None:
    """The tables of whatever was measured of one player."""
    budget = f", {results['simulations']} simulations" if "simulations" in results else ""
    if results.keys() - {"simulations"}:
        print(f"== {printable(name)}{budget} ==\n")
    if "exam" in results:
        _print_exam(
            f"Exam ({results['exam'].distinct:,} positions up to symmetry)", results["exam"]
        )
    if "census" in results:
        _print_exam(f"Census ({which_census.replace('-', ' ')})", results["census"])
    if "values" in results:
        _print_values(results["values"])
    if "certificates" in results:
        _print_certificates(results["certificates"], results["deterministic"])
    if "habits" in results:
        rows = [(habit.replace("_", " "), rate) for habit, rate in results["habits"].items()]
        print_table("Habits", ("Habit", "Rate (95% interval)"), rows)


def print_arena(arena: Tournament) -> None:
    """The matches and the ratings."""
    names = list(arena.ratings)
    rows = [
        (b, a, f"{m.wins}-{m.draws}-{m.losses}", f"{m.score:.1%}", m.distinct_games)
        for b in reversed(names)
        for a in names[: names.index(b)]
        for m in [arena.matches[b][a]]
    ]
    print_table("Arena", ("Player", "Against", "Won-drawn-lost", "Score", "Distinct games"), rows)
    print_table("Ratings", ("Player", "Elo (95% interval)"), arena.ratings.items())


def write_mistakes(path: Path, players: dict[str, dict[str, Any]]) -> None:
    """Every mistake as a position, with a comment."""
    with replacing(path) as file:
        for name, results in players.items():
            for measure in sorted(results.keys() & {"exam", "census"}, reverse=True):
                file.write(f"# {printable(name)}, {measure}\n".encode())
                for m in results[measure].all_mistakes():
                    note = f"worth {m.value:+}; played {m.move}, worth {signed(m.move_value)}"
                    file.write(f"{m.position}  # {note}\n".encode())
