"""Making a ladder, and the report on it."""

import dataclasses
import json
import re
import shutil

import gymnasium
import numpy as np
import pytest
from helpers import OWN, ROOT, TRAINED

from gobblers.agents import Ladder, Tier, load_player
from gobblers.agents.ladder import SHIPPED
from gobblers.agents.tier import player_digest
from gobblers.env import GobblersError
from gobblers.env.player import RandomPlayer
from gobblers.training.evaluation import calibrate, habits, ladder_report
from gobblers.training.evaluation.humans import human_of
from gobblers.training.evaluation.rating_scale import elo_of
from gobblers.training.evaluation.streaks import streak_report

SMALL = ("--games", 40, "--positions", 100)


def chances_of(ladder, human="lookahead:2", games=4000):
    """In percent, at each streak."""
    return 100 * np.array(streak_report(load_player(human), ladder, games, 77).chances)


@pytest.fixture
def run(tmp_path, untrained):
    """A run folder whose first three snapshots have learned nothing."""
    nets = [untrained] * 3 + [tier.player.checkpoint for tier in Ladder.load().tiers[1:]]
    (tmp_path / "run/snapshots").mkdir(parents=True)
    for number, net in enumerate(nets, 1):
        net.save(tmp_path / f"run/snapshots/{number:06}.safetensors")
    nets[-1].save(tmp_path / "run/latest.safetensors")
    return tmp_path / "run"


def test_bisection_meets_each_chance_in_its_seat_with_nets_of_rising_strength(run):
    ladder = calibrate(run, chances=[90, 70, 45, 20])
    *found, second, first = chances_of(ladder)
    assert [*found, (first + second) / 2] == pytest.approx([90, 70, 45, 20], abs=3)
    iterations = [tier.player.checkpoint.training["iteration"] for tier in ladder.tiers]
    shipped = [tier.player.checkpoint.training["iteration"] for tier in Ladder.load().tiers]
    assert iterations == sorted(iterations)
    assert (iterations[0], iterations[-1]) == (shipped[1], shipped[-1])
    assert {tier.player.simulations for tier in ladder.tiers} == {0}


def test_the_champion_can_let_casual_win_85_percent_and_can_be_at_its_best(capsys):
    ladder = calibrate("champion", 400, chances=[85, 0], human="casual")
    assert chances_of(ladder, "casual", 1500) == pytest.approx([85, 0, 0], abs=4)
    top = ladder.tiers[-1].player
    assert (top.attention, top.temperature, top.look_ahead) == (None, 0, True)
    assert "cannot be reached" not in capsys.readouterr().err


@pytest.mark.extended
def test_the_loosest_tier_still_takes_most_of_its_wins(solver):
    (tier,) = calibrate("champion", 200, chances=[99], human="casual").tiers
    rates = habits(tier.player)
    assert tier.player.attention < 0.002
    assert rates["takes_wins"].low > 0.6
    assert (rates["covers_own"].high < 0.05, rates["moves_early"].high < 0.25) == (True, True)


def test_a_chance_out_of_reach_and_a_weaker_tier_above_a_stronger_are_named(solver, cli, tmp_path):
    order = ("--chances", "20, 99%;1", "--for", "casual", "--games", 200, "--positions", 100)
    done = cli("tiers", TRAINED, "--out", tmp_path / "new", *order, "--json")
    assert "A chance of 99% for casual cannot be reached" in done.err
    assert "Tier 2 is rated no higher than tier 1" in done.err
    unmet = [target["name"] for target in json.loads(done.out)["targets"] if not target["met"]]
    assert unmet == ["casual beats tier 2", "tier 2 scores against the one below"]
    assert f"Targets not met: {'; '.join(unmet)}." in done.err
    assert "NOT MET" in cli("tiers", "--ladder", tmp_path / "new", *SMALL).out


def test_a_run_becomes_a_ladder_and_a_site(run, solver, cli, refused, tmp_path):
    done = cli("tiers", run, *SMALL, "--plot", tmp_path / "ladder.png")
    assert "perfect wins when tier 6 starts" in done.out
    assert (tmp_path / "ladder.png").read_bytes().startswith(b"\x89PNG")
    ladder = Ladder.load(run / "ladder")
    assert [tier.chance for tier in ladder.tiers] == [95, 80, 60, 35, 12, None]
    assert [tier.streaks for tier in ladder.tiers] == ["0", "1", "2", "3", "4", "5+"]
    assert "in use" in refused("tiers", run)
    assert cli("export", "--web", tmp_path / "site", "--ladder", run / "ladder").code == 0
    assert len(list((tmp_path / "site").glob("net-*.bin"))) == 5


def test_a_chance_of_0_is_a_target_too(untrained, solver, cli, tmp_path):
    net = tmp_path / "net.safetensors"
    untrained.save(net)
    flags = "--games", 100, "--positions", 20, "--out", tmp_path / "ladder"
    assert "not met: lookahead:2 beats tier 1" in cli("tiers", net, "--chances", 0, *flags).err


def test_a_ladder_that_appears_meanwhile_is_not_overwritten(cli, tmp_path, monkeypatch):
    def slow(*_, **__):
        (tmp_path / "mine.toml").write_text("another's")
        return Ladder.load()

    monkeypatch.setattr("gobblers.cli.tiers.calibrate", slow)
    assert "in use" in cli("tiers", "champion", "--out", tmp_path / "mine.toml").err
    assert (tmp_path / "mine.toml").read_text() == "another's"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("champion --chances 90,x", "a chance must be a valid number"),
        ("champion --chances 100", "99"),
        ("champion --chances 0.9,0.5", "a percentage"),
        ("champion --chances ,", "from 1 to 30"),
        ("champion --chances 50,,20", "lacks an item"),
        (f"{SHIPPED}", "report on it with --ladder"),
        ("champion --ladder gentle", "not both"),
        ("champion --games 3", "multiple of 2"),
        ("casual", "need a run folder"),
        ("missing", "unknown player"),
        ("--chances 50", "need a run folder"),
    ],
)
def test_a_bad_order_is_refused_and_leaves_nothing(words, cause, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refused("tiers", *words.split())
    assert not list(tmp_path.iterdir())


def test_a_ladder_for_a_file_works_in_any_folder_and_names_no_path(
    solver, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").mkdir()
    rival = load_player("tier:1").checkpoint
    dataclasses.replace(rival, simulations=0).save("private/latest.safetensors")
    assert cli("tiers", "tier:6", "--for", "private", "--chances", 50, *SMALL).code == 0
    assert "private" not in (tmp_path / "ladder/ladder.toml").read_text()
    shutil.rmtree("private")
    monkeypatch.chdir(shutil.move("ladder", tmp_path / "shared"))
    report = json.loads(cli("tiers", "--ladder", ".", *SMALL, "--json").out)
    assert report["targets"][0]["name"].endswith(".safetensors beats tier 1")


def test_a_ladder_for_code_names_no_folder_and_never_runs_it(solver, cli, tmp_path):
    code = tmp_path / "mine.py"
    small = ("--ladder", tmp_path / "new", *SMALL)
    code.write_text("from gobblers.agents import load_player\nme = load_player('casual')")
    calibrate(TRAINED, 20, chances=[50], human=f"py:{code}:me").save(tmp_path / "new")
    assert Ladder.load(tmp_path / "new").human == "py:mine.py:me"
    assert "name that player with --for" in cli("tiers", *small).err
    assert "mine.py:me beats tier 1" in cli("tiers", *small, "--for", f"py:{code}:me").out


def test_another_player_joins_the_report_without_taking_over_the_chances(solver):
    report = ladder_report(None, 20, 0, 20, human="lookahead:1")
    assert list(report.streaks)[-2:] == ["perfect", "lookahead:1"]
    assert report.targets[0].name == "lookahead:2 beats tier 1"


@pytest.mark.extended
def test_a_users_model_meets_its_chances_too(model_run):
    ladder = calibrate(model_run, 400, chances=[80, 40], human="casual", model=f"{OWN}:Conv")
    first, *top = chances_of(ladder, "casual", 2000)
    assert [first, np.mean(top)] == pytest.approx([80, 40], abs=5)


def test_a_mean_streak_follows_from_the_chances():
    ladder = Ladder((Tier(0, None, load_player("tier:3")),))
    found = streak_report(load_player("lookahead:2"), ladder, 500, 0)
    first, second = found.chances
    reached = np.cumprod([first, second] * 50)
    assert first > second
    assert (found.reached, found.mean_streak) == ([1, first], pytest.approx(reached.sum()))
    best = load_player("tier:6").with_manner(attention=None)
    blind = Ladder((Tier(0, None, load_player("tier:1").with_manner(attention=0)),))
    assert streak_report(best, blind, 10, 0).mean_streak is None


def test_a_game_in_which_the_person_always_starts_gets_its_chances(solver, cli, tmp_path):
    order = ("--chances", "85,60,30", "--for", "casual", "--positions", 100, "--json")
    done = cli("tiers", "tier:6", *order, "--starter", "human", "--out", tmp_path / "new")
    seats = json.loads(done.out)["seats"]["casual"]
    assert [each["starting"] for each in seats] == pytest.approx([0.85, 0.6, 0.3], abs=0.05)
    assert all(each["second"] < each["starting"] for each in seats)
    assert "the person always starts" in done.err
    env = gymnasium.make("gobblers:GobblersStreak-v0", ladder=tmp_path / "new").unwrapped
    env.reset(seed=0)
    env._streak.next_round()
    assert env._streak.state == 0  # the empty board, with dark to move


@pytest.mark.parametrize(
    "make",
    [
        lambda: load_player("tier:3").with_manner(attention=0.1),
        lambda: load_player("tier:3", ladder="gentle"),
        lambda: load_player("tier:3", simulations=2),
        lambda: load_player("tier:3"),
    ],
)
def test_a_ladder_keeps_the_very_player_that_it_is_for(make, tmp_path):
    calibrate(TRAINED, 20, chances=[50], human=make()).save(tmp_path / "first")
    Ladder.load(tmp_path / "first").save(tmp_path / "second")
    assert player_digest(human_of(Ladder.load(tmp_path / "second"))) == player_digest(make())


def test_a_class_that_is_named_like_a_built_in_player_is_not_taken_for_it():
    ladder = calibrate(TRAINED, 20, chances=[50], human=type("Perfect", (RandomPlayer,), {})())
    with pytest.raises(GobblersError, match="name that player with --for"):
        human_of(ladder)


def test_a_tier_after_for_is_one_of_the_reported_ladder(solver, cli):
    done = cli("tiers", "--ladder", "gentle", "--for", "tier:5", *SMALL, "--json")
    gentle = Ladder.load("gentle")
    wanted = streak_report(gentle.tiers[4].player, gentle, 40, 0)
    assert json.loads(done.out)["streaks"]["tier:5"]["chances"] == wanted.chances


@pytest.mark.parametrize("version", [4, 5])
def test_an_edited_tier_loses_its_stored_rating(version, tmp_path):
    file = Ladder.load().save(tmp_path)
    text = file.read_text().replace("attention = 0.129", "attention = 5")
    file.write_text(re.sub("rated = .*", "", text) if version == 4 else text)
    first, second = Ladder.load(file).tiers[:2]
    assert elo_of(first, 200) > 700
    assert (elo_of(second, 200) == second.rating) == (version == 5)


def test_a_ladder_for_an_old_checkpoint_holds_none_of_its_source(tmp_path):
    old = ROOT / "tests/formats/v3/recipe-run/latest.safetensors"
    assert b"def " in old.read_bytes()
    calibrate(TRAINED, 20, chances=[50], human=str(old)).save(tmp_path / "new")
    dataclasses.replace(Ladder.load(), human=str(old)).save(tmp_path / "new/other.toml")
    assert not any(b"import " in file.read_bytes() for file in (tmp_path / "new").iterdir())
