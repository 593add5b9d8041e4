"""The measures that `gobblers evaluate` takes of each player.

To add one, write a function from a player and the command's flags to `Findings`, and give it a name
in `MEASURES`. That name is then a choice of `--only`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gobblers.agents.ladder import Ladder
from gobblers.agents.players import SearchPlayer
from gobblers.env.player import Player
from gobblers.support.display import Table
from gobblers.training.evaluation.censuses import census
from gobblers.training.evaluation.certificates import (
    certificate,
    certificate_table,
    opening_certificates,
)
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.mistakes import ExamResult
from gobblers.training.evaluation.move_habits import habit_table, habits
from gobblers.training.evaluation.rating_scale import RATING_GAMES
from gobblers.training.evaluation.tier_rating import ladder_rating
from gobblers.training.evaluation.values import VALUE_SIZE, value_errors, value_table

if TYPE_CHECKING:
    from gobblers.cli.evaluate import Evaluate


class Findings(NamedTuple):
    """What was found out about one player, in both of the forms that the command prints."""

    results: dict[str, object]
    """The entries under the player's name in the JSON. A value may be a dataclass."""
    tables: list[Table]
    headline: str = ""
    """The gist, in a sentence that is printed before all the tables."""


def _mistakes_in_words(name: str, result: ExamResult, drawn: bool = False) -> str:
    """A headline such as: Exam: it throws away 0.08% of 20,000 won positions."""
    what = "loses {} of {:,} drawn" if drawn else "throws away {} of {:,} won"
    share = f"{100 * result.mistakes.rate:.3g}%" if result.mistakes.count else "none"
    sentence = f"{name}: it {what.format(share, result.mistakes.total)} positions"
    if result.untrained is None:
        return f"{sentence}."
    return f"{sentence} (with random weights, {100 * result.untrained.rate:.3g}%)."


def measure_exam(player: Player, flags: "Evaluate") -> Findings:
    """How often the player throws a win away, in positions from games."""
    result = exam(player, size=flags.positions, seed=flags.seed, split=flags.split)
    title = f"Exam ({result.distinct:,} positions up to symmetry)"
    return Findings({"exam": result}, result.tables(title), _mistakes_in_words("Exam", result))


def measure_census(player: Player, flags: "Evaluate") -> Findings:
    """How often the player makes a mistake, on the boards that `--census` names."""
    words = flags.census.split("-")  # such as deep and sample
    result = census(
        player,
        size=flags.positions if "sample" in words else None,
        seed=flags.seed,
        deep="deep" in words,
        drawn="drawn" in words,
        split=flags.split,
    )
    title = f"Census ({' '.join(words)})"
    headline = _mistakes_in_words(title, result, drawn="drawn" in words)
    return Findings({"census": result}, result.tables(title), headline)


def measure_values(player: Player, flags: "Evaluate") -> Findings:
    """How far the net's values are from the truth. A player without a net is passed over."""
    if not isinstance(player, SearchPlayer):
        return Findings(results={}, tables=[])
    size = min(flags.positions, VALUE_SIZE)
    errors = value_errors(player, size=size, seed=flags.seed, split=flags.split)
    return Findings({"values": errors}, [value_table(errors)])


def measure_certificates(player: Player, flags: "Evaluate") -> Findings:
    """Whether the player wins against every reply, from the start and after each opening."""
    certificates = {"start": certificate(player, seed=flags.seed)}
    certificates |= opening_certificates(player, seed=flags.seed)
    deterministic = isinstance(player, SearchPlayer) and not player.samples_moves()
    held = sum(each.holds for each in certificates.values())
    headline = (
        f"Certificates: it wins against every reply in {held} of {len(certificates)} openings"
    )
    if not deterministic:
        headline += ", for one draw of its moves"
    tables = []
    if flags.is_asked_for("certificate"):
        tables = [certificate_table(certificates, deterministic=deterministic)]
    else:
        headline += " (see --only certificate)"
    results = {"deterministic": deterministic, "certificates": certificates}
    return Findings(results, tables, f"{headline}.")


def measure_habits(player: Player, flags: "Evaluate") -> Findings:
    """How often the player takes its wins, defends, takes the centre and so on."""
    rates = habits(player, seed=flags.seed)
    takes, defends = (rates[name].rate for name in ("takes_wins", "defends"))
    headline = f"Habits: it takes {takes:.1%} of its wins, and stops {defends:.1%} of threats."
    return Findings({"habits": rates}, [habit_table(rates)], headline)


def measure_rating(player: Player, flags: "Evaluate") -> Findings:
    """The player's Elo on the fixed scale, and its place among the tiers of `--ladder`."""
    ladder = Ladder.load(flags.ladder, model=flags.model, device=flags.device)
    rating = ladder_rating(player, ladder, games=flags.games or RATING_GAMES, seed=flags.seed)
    headline = f"Rating: {rating.rating} Elo, which is nearest to tier {rating.nearest_tier}."
    return Findings({"rating": rating}, rating.tables(), headline)


# By the names that `--only` takes, in the order in which they are taken and shown.
MEASURES: dict[str, Callable[[Player, "Evaluate"], Findings]] = {
    "exam": measure_exam,
    "census": measure_census,
    "values": measure_values,
    "certificate": measure_certificates,
    "habits": measure_habits,
    "rating": measure_rating,
}
ON_REQUEST = ("rating",)  # these are left out unless `--only` names them
