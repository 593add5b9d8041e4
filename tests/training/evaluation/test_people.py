"""Looking at a log of people's rounds, and retuning for it. Simulated players stand for people."""

import json

import numpy as np
import pytest
from helpers import ROOT, START

from benchmarks.stand_in import simulated_log
from gobblers.agents import Ladder, load_player
from gobblers.env import GobblersError
from gobblers.training.evaluation import fit_stand_in, ladder_rating, match, people_report
from gobblers.training.evaluation.streaks import streak_report

WON = "L@a1 S@a3 L@b1 S@b3 M@c1"
MISSES_A_THREAT = "S@a1 L@a3 S@c2 L@b3 M@b1 M@c3"
SMALL = ("--games", 200, "--positions", 100)


def line(moves=WON, **changes):
    usual = {"version": 2, "start": START, "dark": "human", "light": "tier:1", "ladder": "default"}
    return json.dumps(usual | {"moves": moves.split()} | changes)


@pytest.fixture
def log_of(tmp_path):
    def write(*lines):
        (tmp_path / "rounds.jsonl").write_text("\n".join(lines))
        return tmp_path / "rounds.jsonl"

    return write


def test_the_report_gives_a_simulated_players_own_figures(tmp_path):
    ladder = Ladder.load("gentle")
    report = people_report(simulated_log(tmp_path / "r.jsonl", "lookahead:2", ladder, 6000))
    truth = streak_report(load_player("lookahead:2"), ladder, 4000, 1)
    assert (report.ladder, report.rounds) == ("gentle", 6000)
    for pairing, chance in zip(report.pairings[:6], truth.chances, strict=False):
        assert pairing.human_starts == (pairing.tier % 2 == 1)
        assert pairing.ordered == ladder.tiers[pairing.tier - 1].chance / 100
        assert pairing.won.low - 0.02 < chance < pairing.won.high + 0.02
    assert report.streaks.mean_streak == pytest.approx(truth.mean_streak, abs=0.25)
    assert report.rating.elo == pytest.approx(ladder_rating("lookahead:2").rating.elo, abs=60)
    losses = report.losses  # it overlooks nothing within two plies
    assert losses["deeper"] > 100
    assert losses["missed_win"] == losses["missed_threat"] == losses["uncovering"] == 0


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (MISSES_A_THREAT, "missed_threat"),
        ("L@a1 S@a3 L@b1 S@b3 S@a2 M@c3", "missed_win"),
        ("S@c2 S@a3 L@a3 S@b3 S@b1 M@c3 a3-c1", "uncovering"),
        ("M@b3 S@a1 L@a1 S@a3 a1-b1 L@a2", "uncovering"),
        ("M@a1 L@b2 S@c2 L@a1 M@b1 M@c3", "missed_threat"),
        ("S@c3 M@c3 S@a2 M@a2 M@b1 L@c2 L@b3 S@b2", "deeper"),
    ],
)
def test_a_loss_gets_its_cause_in_either_colour(moves, cause, log_of):
    swapped = line(moves, dark="tier:1", light="human", start=START.replace("dark", "light"))
    losses = people_report(log_of(line(moves), swapped, line())).losses
    assert {name: count for name, count in losses.items() if count} == {cause: 2}


def test_streaks_end_where_the_log_does_and_are_not_taken_for_losses(log_of, cli):
    log = log_of(line(), line(), line(), line(MISSES_A_THREAT))
    report = people_report(log)
    assert (report.streaks.chances, report.streaks.reached) == ([0.75], [1, 0.75])
    shown = cli("tiers", "--for", log).out
    assert ("at least 0.75" in shown, "unknown" in shown, " 0.0%" in shown) == (True, True, False)
    assert not people_report(log_of(line(MISSES_A_THREAT))).is_cut_short
    without_the_first = people_report(log_of(line(light="tier:3")))
    assert (without_the_first.streaks.chances, without_the_first.is_cut_short) == ([], True)


def test_a_log_of_another_ladder_is_refused_with_both_names(log_of):
    with pytest.raises(GobblersError, match="names the ladder '0123abcd', and this one is default"):
        people_report(log_of(line(ladder="0123abcd")))


def test_each_real_round_against_the_ladder_counts_once(log_of):
    gentle = Ladder.load("gentle").digest
    log = log_of(
        line(id="a"),
        line(id="a"),
        line(MISSES_A_THREAT, id="a"),
        line(id="b", ladder=Ladder.load().digest),
        line("L@b2 S@a1", gave_up=True),
        line("L@b2 S@a1"),
        line(practice=True),
        line(ladder=gentle),
        line(ladder=None),
        line(light="champion"),
        line(light="tier:7"),
        line(dark="casual"),
        line("M@c1", start=".,.,./.,.,./L,L,. dark 4"),
    )
    report = people_report(log)
    assert (report.rounds, report.pairings[0].won.count, report.losses["gave_up"]) == (3, 2, 1)
    assert list(report.left_out.values()) == [1] * 10
    assert people_report(log, Ladder.load("gentle")).rounds == 1


def test_a_log_of_version_1_needs_its_ladder_named(log_of, cli, refused):
    old = {"version": 1, "start": START, "moves": WON.split(), "dark": "human", "light": "tier:8"}
    log = log_of(json.dumps(old), json.dumps(old))
    assert "2 that name no ladder (say which it was with --ladder)" in refused(
        "tiers", "--for", log
    )
    report = json.loads(cli("tiers", "--for", log, "--ladder", "gentle", "--json").out)["people"]
    assert (report["rounds"], report["pairings"][0]["tier"]) == (2, 8)
    assert "without one side" in refused("tiers", "--for", ROOT / "tests/formats/v2/rounds.jsonl")


@pytest.mark.parametrize(
    "written",
    [
        lambda a, b: f"\ufeff{a}\r\n\r\n\ufeff{b}\r\n".encode(),
        lambda a, b: f"{a}\n{b}\n".encode("utf-16"),
        lambda a, b: f"{a}{b}".encode(),
        lambda a, b: f"[\n  {a},\n  {b}\n]".encode(),
        lambda a, b: f"{a}\n{b}".upper().encode().replace(b"FALSE", b'"No"'),
        lambda a, b: f"{a}\n{b}".replace("tier:1", " Tier: 1").replace("false", "0").encode(),
    ],
)
def test_a_log_reads_the_same_as_people_write_it(written, log_of, tmp_path):
    lines = line(id=1, practice=False), line(MISSES_A_THREAT, id=2, winner="light", note={"a": 1})
    (tmp_path / "theirs.txt").write_bytes(written(*lines))
    assert people_report(tmp_path / "theirs.txt") == people_report(log_of(*lines))


def test_every_bad_line_is_named_and_hides_no_other(log_of, cli, solver):
    log = log_of("notes", line(), line()[:40] + line(), line(practice="maybe"), "[" * 9000 + "1")
    done = cli("tiers", "--for", log, "--json")
    assert json.loads(done.out)["people"]["rounds"] == 2
    for error in (done.err, cli("review", log).err):
        assert [f"line {n}:" in error for n in range(1, 6)] == [True, False, True, True, True]


def test_looking_needs_no_solver_and_draws_a_plot(cli, tmp_path, home):
    log = simulated_log(tmp_path / "rounds", "casual", Ladder.load(), 200)  # without a suffix
    done = cli("tiers", "--for", log, "--plot", tmp_path / "people.png")
    for words in ("They won (95% interval)", "Ordered", "Mean streak", "a missed threat"):
        assert words in done.out
    assert (tmp_path / "people.png").read_bytes().startswith(b"\x89PNG")
    assert not home.exists()


def test_a_match_records_the_ladder_of_an_unchanged_tier_only(tmp_path):
    tier = load_player("tier:2", ladder="gentle")
    for player in (tier, tier.with_manner(attention=9), load_player("tier:2", simulations=4)):
        match(player, "random", 2, record=tmp_path / "r.jsonl")
    rounds = [json.loads(each) for each in (tmp_path / "r.jsonl").read_text().splitlines()]
    assert [each["ladder"] for each in rounds[::2]] == [Ladder.load("gentle").digest, None, None]
    assert len({each["id"] for each in rounds}) == 6


def test_a_fit_finds_a_blends_own_levels_and_narrows_with_more_rounds(solver, tmp_path):
    small, large = (
        fit_stand_in(simulated_log(tmp_path / f"{n}.jsonl", "blend:2.3/1.5", Ladder.load(), n))
        for n in (300, 6000)
    )
    assert (large.starting.level, large.second.level) == pytest.approx((2.3, 1.5), abs=0.12)
    assert large.spec == f"blend:{large.starting.level:g}/{large.second.level:g}"
    assert large.second.high - large.second.low < (small.second.high - small.second.low) / 2


def test_a_fit_tells_a_strong_and_careless_player_from_a_weak_one(solver, tmp_path):
    log = simulated_log(tmp_path / "r.jsonl", "blend:3/3/0.3", Ladder.load(), 4000)
    stand_in = fit_stand_in(log)
    assert (stand_in.lapses >= 0.2, stand_in.starting.level > 2.3) == (True, True)


def test_too_few_rounds_are_refused_with_the_reason(log_of, refused, tmp_path):
    log = log_of(*[line()] * 40, *[line(practice=True)] * 9)
    error = refused("tiers", "champion", "--for", log, "--out", tmp_path / "new")
    assert "30 rounds that the tier started, and has 0" in error
    assert "9 in practice" in error
    assert not (tmp_path / "new").exists()
    with pytest.raises(GobblersError, match="is a log of rounds and no player"):
        load_player(log)


def test_a_ladder_is_retuned_for_a_simulated_player_and_keeps_nothing_of_the_log(
    solver, cli, tmp_path
):
    log = simulated_log(tmp_path / "secret.jsonl", "tier:3", Ladder.load(), 3000)
    flags = ("--for", log, "--chances", "80,55,30", "--out", tmp_path / "new", "--json")
    report = json.loads(cli("tiers", "tier:6", *flags, "--positions", 100).out)
    ladder = Ladder.load(tmp_path / "new")
    first, second, *top = streak_report(load_player("tier:3"), ladder, 3000, 9).chances
    assert [first, second, np.mean(top)] == pytest.approx([0.8, 0.55, 0.3], abs=0.08)
    assert ladder.human == report["stand_in"]["spec"]
    assert all(each["low"] < each["high"] for each in report["stand_in"]["ranges"])
    stored = b"".join(file.read_bytes() for file in (tmp_path / "new").iterdir())
    assert b"secret" not in stored
    assert json.loads(log.read_text().splitlines()[0])["id"].encode() not in stored
    assert f"{ladder.human} beats tier 1" in cli("tiers", "--ladder", tmp_path / "new", *SMALL).out


def test_retuning_keeps_the_ladders_order_and_its_starter(solver, cli, tmp_path):
    order = ("--chances", "80,40", "--starter", "human", "--out", tmp_path / "old")
    cli("tiers", "tier:6", *order, *SMALL)
    log = simulated_log(tmp_path / "r.jsonl", "casual", Ladder.load(tmp_path / "old"), 200)
    again = ("--ladder", tmp_path / "old", "--for", log, "--out", tmp_path / "new")
    assert "The stand-in, blend:" in cli("tiers", "tier:6", *again, *SMALL).out
    new = Ladder.load(tmp_path / "new")
    assert (new.starter, [tier.chance for tier in new.tiers]) == ("human", [80, 40])


@pytest.mark.parametrize(
    "spec", ["blend:5", "blend:1/2/3", "blend:1/2/0/0", "blend:1,5", "blend:-1", "blend:/"]
)
def test_a_bad_blend_is_refused(spec):
    with pytest.raises(GobblersError, match="one or two levels from 0 to 4"):
        load_player(spec)
