"""The people in a log: which of its rounds count for a ladder, and how those went."""

import collections
import dataclasses
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from gobblers.agents.ladder import SHIPPED_LADDERS, Ladder
from gobblers.agents.net_specs import tier_named
from gobblers.env import rules
from gobblers.env.logs import read_rounds
from gobblers.env.notation import COLOURS
from gobblers.env.record import HUMAN, Round
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath, user_path

_EMPTY_BOARDS = (rules.start(rules.DARK), rules.start(rules.LIGHT))
_BAD_LINES_LOGGED = 50  # a file that is no log at all would fill the screen


class Pairing(NamedTuple):
    """A tier, by its number, and the person's seat against it."""

    tier: int
    human_starts: bool


class CountedRound(NamedTuple):
    """A person's real round against a tier."""

    pairing: Pairing
    result: int
    """For the person: +1 for a win, 0 for a draw and -1 for a loss."""
    recorded: Round


@dataclasses.dataclass(frozen=True)
class People:
    """What a log holds about the people who played one ladder."""

    ladder: Ladder
    rounds: list[CountedRound]
    left_out: dict[str, int]
    """How many rounds do not count, by the reason."""
    bad_lines: list[str]
    """What is wrong with each line that is no round."""

    def results(self) -> dict[Pairing, list[int]]:
        """The results of each pairing that was played, from the lowest tier up."""
        found = collections.defaultdict(list)
        for counted in self.rounds:
            found[counted.pairing].append(counted.result)
        return dict(sorted(found.items()))

    def summary(self) -> str:
        """How many rounds count, and how many were left out for which reason."""
        reasons = [f"{count:,} {reason}" for reason, count in self.left_out.items()]
        if self.bad_lines:
            reasons.append(f"{len(self.bad_lines):,} on bad lines")
        left_out = f" Left out: {', '.join(reasons)}." if reasons else ""
        return f"Rounds that count: {len(self.rounds):,}.{left_out}"


class _LeftOutError(Exception):
    """A round does not count. The message is the reason, worded to follow a number of rounds."""


def _check_ladder(recorded: Round, ladder: Ladder, is_given: bool) -> None:
    """Leave out a round of another ladder. One that names none needs the user to give a ladder."""
    if recorded.ladder is None:
        if not is_given:
            raise _LeftOutError("that name no ladder (say which it was with --ladder)")
    elif not recorded.ladder:
        raise _LeftOutError("against no ladder")
    elif recorded.ladder not in {ladder.digest, ladder.name}:
        raise _LeftOutError("against another ladder (give that one as --ladder)")


def _counted(recorded: Round, ladder: Ladder, is_given: bool) -> CountedRound:
    """A round as it counts for a ladder. If it does not, this raises `_LeftOutError`."""
    side = recorded.side_of_human()
    if side is None:
        raise _LeftOutError(f"without one side named {HUMAN}")
    tier = tier_named(recorded.light if side == "dark" else recorded.dark)
    if tier is None:
        raise _LeftOutError("against no tier")
    if recorded.practice:
        raise _LeftOutError("in practice")
    _check_ladder(recorded, ladder, is_given)
    if not 1 <= tier <= len(ladder.tiers):
        raise _LeftOutError("against a tier that the ladder lacks")
    if recorded.start not in _EMPTY_BOARDS:
        raise _LeftOutError("not from the empty board")
    winner = recorded.winner()
    if not winner:
        raise _LeftOutError("unfinished")
    starts = COLOURS[rules.colour(recorded.start)] == side
    result = {side: 1, "draw": 0}.get(winner, -1)
    return CountedRound(Pairing(tier, starts), result, recorded)


def _check_is_new(recorded: Round, by_id: dict[str, Round]) -> None:
    """Leave out a round whose id is in `by_id`, and else put it there."""
    if recorded.id is None:
        return
    first = by_id.setdefault(recorded.id, recorded)
    if first is not recorded:
        is_copy = first.actions == recorded.actions
        raise _LeftOutError("repeated" if is_copy else "with the id of another round")


def _most_played_shipped(rounds: Iterable[Round]) -> Ladder:
    """The shipped ladder that most of the rounds name; the default one if they name neither."""
    named = collections.Counter(recorded.ladder for recorded in rounds)
    shipped = [Ladder.load(name) for name in SHIPPED_LADDERS]
    return max(shipped, key=lambda ladder: named[ladder.digest] + named[ladder.name])


def _ladders_named(rounds: Iterable[Round], played: Ladder) -> str:
    """A sentence on the other ladder that the rounds name most, or nothing if they name none."""
    ours = {played.digest, played.name}
    others = [each.ladder for each in rounds if each.ladder and each.ladder not in ours]
    if not others:
        return ""
    return (
        f" The log names the ladder {quote(statistics.mode(others))}, and this one is "
        f"{played.name or played.digest}; an edit of its tiers makes a ladder another one."
    )


def _log_bad_lines(bad_lines: list[str]) -> None:
    for fault in bad_lines[:_BAD_LINES_LOGGED]:
        log.warning(fault)
    if len(bad_lines) > _BAD_LINES_LOGGED:
        log.warning(f"{len(bad_lines) - _BAD_LINES_LOGGED:,} more lines are bad.")


def read_people(path: AnyPath, ladder: Ladder | None = None) -> People:
    """Take each real round that a person played against a ladder from a log, once.

    By default the ladder is the shipped one that the log names most. Rounds that name no ladder,
    as in version 1, count only if one is given. It logs the bad lines, and refuses a log in which
    no round counts.
    """
    entries = list(read_rounds(user_path(path)))
    rounds = [entry for entry in entries if isinstance(entry, Round)]
    bad_lines = [str(entry) for entry in entries if isinstance(entry, GobblersError)]
    if bad_lines and not rounds:
        raise GobblersError(f"no line of the log is a round: {bad_lines[0]}")
    _log_bad_lines(bad_lines)
    played = ladder or _most_played_shipped(rounds)

    counted = []
    left_out: collections.Counter[str] = collections.Counter()
    by_id: dict[str, Round] = {}
    for recorded in rounds:
        try:
            candidate = _counted(recorded, played, is_given=ladder is not None)
            _check_is_new(recorded, by_id)
            counted.append(candidate)
        except _LeftOutError as reason:
            left_out[str(reason)] += 1
    people = People(played, counted, dict(left_out.most_common()), bad_lines)
    if not counted:
        reasons = people.summary() + _ladders_named(rounds, played)
        raise GobblersError(f"{quote(path)} has no usable rounds. {reasons}")
    return people


def as_people(rounds: People | AnyPath, ladder: Ladder | None) -> People:
    """The people of a log, which may have been read already."""
    return rounds if isinstance(rounds, People) else read_people(rounds, ladder)
