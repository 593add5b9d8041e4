"""The report on how the people in a log fared against a ladder."""

import dataclasses

import numpy as np

from gobblers.agents.ladder import Ladder
from gobblers.agents.tier import Tier
from gobblers.env.streak import human_starts
from gobblers.support.display import Table, Tabular
from gobblers.support.files import AnyPath
from gobblers.training.evaluation.losses import CAUSES, count_losses
from gobblers.training.evaluation.people import Pairing, People, as_people
from gobblers.training.evaluation.rating_scale import RATING_GAMES, elo_of
from gobblers.training.evaluation.statistics import Rate, Rating, rate_of, ratings
from gobblers.training.evaluation.streaks import StreakReport, format_mean_streak, streaks_by


@dataclasses.dataclass(frozen=True)
class PairingReport:
    """How people fared against one tier in one seat."""

    tier: int
    human_starts: bool
    won: Rate
    ordered: float | None
    """The share that they should win, if the tier has a chance for this seat. For a tier that is
    met in both seats, it is the mean of the two."""


class PeopleReport(Tabular):
    """All that `gobblers tiers --for ROUNDS.jsonl` prints."""

    ladder: str
    """The name of the shipped ladder that they played, or the digest of another."""
    rounds: int
    """How many rounds count."""
    left_out: dict[str, int]
    """How many do not, by the reason."""
    bad_lines: list[str]
    pairings: list[PairingReport]
    rating: Rating
    """Of all of them together, on the scale of `ladder_rating`."""
    streaks: StreakReport
    """As they follow from the shares won, up to the first pairing that the log lacks."""
    is_cut_short: bool
    """Whether runs get as far as such a pairing. The mean streak is then a lower bound."""
    losses: dict[str, int]
    """The rounds that they did not win, by the cause."""

    def tables(self) -> list[Table]:
        """The rounds that count, the pairings, the rating, the streaks, and how they lose."""
        counts = [("that count", f"{self.rounds:,}")]
        counts += [(f"left out: {why}", f"{count:,}") for why, count in self.left_out.items()]
        if self.bad_lines:
            counts.append(("left out: on bad lines", f"{len(self.bad_lines):,}"))
        mean_streak = format_mean_streak(self.streaks.mean_streak)
        reached = [
            (str(streak), f"{share:.1%}") for streak, share in enumerate(self.streaks.reached)
        ]
        if self.is_cut_short:
            mean_streak = f"at least {mean_streak}"
            reached.append((f"{len(reached)} and up", "unknown: the log lacks those rounds"))
        strength = (self.rating, mean_streak)
        return [
            Table(f"The log, for the ladder {self.ladder}", ("Rounds", ""), counts),
            self._pairing_table(),
            Table("Their strength", ("Elo (95% interval)", "Mean streak"), [strength]),
            Table("Their streaks", ("Streak", "Runs that reach it"), reached[1:]),
            self._loss_table(),
        ]

    def _pairing_table(self) -> Table:
        rows = [
            (
                each.tier,
                "the person" if each.human_starts else "the tier",
                f"{each.won.total:,}",
                f"{each.won.rate:.0%} ({each.won.low:.0%} to {each.won.high:.0%})",
                "" if each.ordered is None else f"{each.ordered:.0%}",
            )
            for each in self.pairings
        ]
        headings = ("Tier", "Who starts", "Rounds", "They won (95% interval)", "Ordered")
        return Table("The people against each tier", headings, rows)

    def _loss_table(self) -> Table:
        total = sum(self.losses.values())
        rows = [
            (CAUSES[cause], f"{count:,}", f"{count / total:.0%}")
            for cause, count in self.losses.items()
            if total
        ]
        return Table("How they lose", ("By", "Rounds", "Share"), rows)


def people_report(
    rounds: People | AnyPath, ladder: Ladder | None = None, games: int = RATING_GAMES
) -> PeopleReport:
    """How the people in a log of rounds fared against a ladder. It needs no solver.

    Their side is named `human`. By default the ladder is the shipped one that the log names most;
    rounds that name none count only if one is given. `games` is for a tier that must be rated.
    """
    people = as_people(rounds, ladder)
    ladder = people.ladder
    results = people.results()
    won = {pairing: rate_of(np.array(each) > 0) for pairing, each in results.items()}
    streaks, is_cut_short = _streaks(won, ladder)
    return PeopleReport(
        ladder=ladder.name or ladder.digest,
        rounds=len(people.rounds),
        left_out=people.left_out,
        bad_lines=people.bad_lines,
        pairings=[PairingReport(*each, won[each], _ordered(ladder, each)) for each in results],
        rating=_rating(results, ladder, games),
        streaks=streaks,
        is_cut_short=is_cut_short,
        losses=count_losses(people.rounds),
    )


def _streaks(won: dict[Pairing, Rate], ladder: Ladder) -> tuple[StreakReport, bool]:
    """The streaks as far as the log tells them, and whether some runs go on beyond that."""

    def chance_against(tier: Tier, starts: bool) -> float:
        pairing = Pairing(ladder.tier_number(tier.first_streak), starts)
        return won[pairing].rate if pairing in won else 0.0  # which makes the mean a lower bound

    least = streaks_by(chance_against, ladder)
    for streak, share in enumerate(least.reached):
        if Pairing(ladder.tier_number(streak), human_starts(streak, ladder.starter)) not in won:
            known = StreakReport(
                least.chances[:streak], least.reached[: streak + 1], least.mean_streak
            )
            return known, share > 0
    return least, False


def _ordered(ladder: Ladder, pairing: Pairing) -> float | None:
    """The share of a pairing's rounds that the ladder was made to let a person win, if any."""
    tier = ladder.tiers[pairing.tier - 1]
    if tier.chance is None or pairing.human_starts not in ladder.seats(tier):
        return None
    return tier.chance / 100


def _rating(results: dict[Pairing, list[int]], ladder: Ladder, games: int) -> Rating:
    """The rating at which the people's points against the tiers are as expected."""
    numbers = sorted({pairing.tier for pairing in results})
    people = len(numbers)  # their row and column, after those of the tiers
    points = np.zeros((people + 1, people + 1))
    for pairing, each in results.items():
        taken = (sum(each) + len(each)) / 2  # a draw counts half
        points[people, numbers.index(pairing.tier)] += taken
        points[numbers.index(pairing.tier), people] += len(each) - taken
    (rating,) = ratings(points, fixed=[elo_of(ladder.tiers[n - 1], games) for n in numbers])
    return rating
