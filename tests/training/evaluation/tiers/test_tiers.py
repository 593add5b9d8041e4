import json
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import OWN, states

from gobblers.agents import Ladder, NetPlayer, Style, load_player
from gobblers.env import format_move, play_moves
from gobblers.env.batch import two_ply_values
from gobblers.env.rules import other_side, wins_at_once
from gobblers.training.evaluation import ladder_report
from gobblers.training.evaluation.calibration import Targets, _improve
from gobblers.training.evaluation.goals import Gauge, goals


@pytest.mark.parametrize(("name", "punishes"), [("default", 1), ("portable", 0.99)])
def test_a_shipped_ladder_is_in_order_and_meets_its_targets(solver, name, punishes):
    report = ladder_report(Ladder.load(name), seed=77, positions=2000)
    assert [target for target in report.targets if not target.met] == []
    assert {t.name: t.low for t in report.targets}["top tier punishes"] == punishes
    ratings, mistakes = zip(*((t.rating.elo, -t.mistakes.rate) for t in report.tiers), strict=True)
    assert list(ratings) == sorted(ratings)
    assert list(mistakes) == sorted(mistakes)


def test_calibration_writes_a_ladder_and_says_what_it_could_not_meet(
    smoke_run, solver, cli, refused, tmp_path
):
    flags = ("--out", tmp_path / "new", "--games", 40, "--positions", 100, "--minutes", 0.05)
    done = cli("tiers", smoke_run, *flags, "--json", "--plot", tmp_path / "ladder.png")
    unmet = [target["name"] for target in json.loads(done.out)["targets"] if not target["met"]]
    assert unmet
    assert all(name in done.err for name in unmet)
    assert (tmp_path / "ladder.png").read_bytes().startswith(b"\x89PNG")
    nets = [tier.player.checkpoint for tier in Ladder.load(tmp_path / "new").tiers]
    assert len({net.training["iteration"] for net in nets}) == 6
    assert "in use" in refused("tiers", smoke_run, *flags)
    assert "NOT MET" in cli("tiers", "--ladder", tmp_path / "new", *flags[2:6]).out


@pytest.mark.parametrize("order", [(), ("--chances", "60,20,2")])
def test_a_portable_ladder_needs_no_tree(smoke_run, solver, cli, tmp_path, order):
    small = ("--games", 40, "--positions", 100, "--minutes", 0.05)
    done = cli("tiers", smoke_run, "--portable", "--out", tmp_path / "new", *small, *order)
    players = [tier.player for tier in Ladder.load(tmp_path / "new").tiers]
    assert {player.simulations for player in players} == {0}
    assert players[-1].look_ahead
    assert "look" in done.out.split()


def test_only_a_run_of_our_net_makes_a_portable_ladder(model_run, refused, tmp_path):
    for model in ((), ("--model", f"{OWN}:Conv")):
        error = refused("tiers", model_run, "--portable", "--out", tmp_path / "new", *model)
        assert "only our net is portable" in error
    assert "--portable needs a run" in refused("tiers", "--portable")


def test_the_gentle_ladder_meets_its_chances(solver):
    ladder = Ladder.load("gentle")
    assert [tier.chance for tier in ladder.tiers] == [95, 90, 84, 76, 66, 54, 40, 26, 14, 4]
    targets = list(goals(Gauge(1000, 77), ladder))
    assert (len(targets), [target for target in targets if not target.met]) == (21, [])


def test_a_ladder_to_order_has_its_own_targets(smoke_run, solver, cli, refused, tmp_path):
    small = ("--games", 40, "--positions", 100)
    order = ("--chances", "99, 50%;1", "--for", "random", "--minutes", 0.05)
    done = cli("tiers", smoke_run, "--out", tmp_path / "new", *order, *small, "--json")
    targets = json.loads(done.out)["targets"]
    assert [(t["low"], t["high"]) for t in targets[:4]] == [
        pytest.approx(b) for b in [(0.93, 0.99), (0.44, 0.56), (0.01, 0.07), (0.01, 0.07)]
    ]
    assert "not met: random wins at streak 0" in done.err
    ladder = Ladder.load(tmp_path / "new")
    assert ([tier.streaks for tier in ladder.tiers], ladder.human) == (["0", "1", "2+"], "random")
    for chances, cause in [("90,x", "must be a number"), ("100", "1 to 99"), ("", "from 1 to 30")]:
        assert cause in refused("tiers", smoke_run, "--out", tmp_path / "no", "--chances", chances)

    file, code = tmp_path / "new/ladder.toml", tmp_path / "code.py"
    code.write_text("raise SystemExit('it ran')")
    file.write_text(file.read_text().replace('"random"', json.dumps(f"py:{code}:Player")))
    assert "name that player with --for" in cli("tiers", "--ladder", file, *small).err


def test_the_casual_player_overlooks_moves_and_forgets_what_is_covered():
    def moves(spec, position):
        chosen = load_player(spec).choose(states(position).repeat(4000), np.random.default_rng(0))
        return two_ply_values(states(position))[0, chosen]

    covered = "l,l,mL/.,.,./.,.,. dark 7"  # lifting the large piece uncovers a line
    assert not (moves("lookahead:2", covered) == -1).any()
    assert 0.02 < (moves("casual", covered) == -1).mean() < 0.5
    one_win = "S,S,./.,.,./.,.,. dark 4"  # a medium or a large piece to c3
    assert (moves("casual", one_win) == 1).mean() == pytest.approx(1 - 0.2**2, abs=0.015)


def test_a_style_against_threats_spares_the_winning_move():
    net, rng = load_player("tier:3").checkpoint, np.random.default_rng(0)
    quiet, won = states("L,.,./.,.,./.,s,. dark 2", "L,L,./.,.,./.,s,s dark 4")
    timid = NetPlayer(net, 0, style=Style(avoid_threats=50))
    assert format_move(timid.choose([won], rng)[0]).endswith("@c3")
    after = play_moves(quiet, timid.choose([quiet], rng))
    assert not wins_at_once(other_side(after[0]))
    bold = NetPlayer(net, 0, style=Style(avoid_threats=-50))
    assert wins_at_once(other_side(play_moves(quiet, bold.choose([quiet], rng))[0]))


def test_a_deterministic_tier_falls_to_a_memorised_line(solver):
    net, gauge = load_player("tier:6").checkpoint, Gauge(100, 0)
    assert gauge.replayed(NetPlayer(net, 8), True) == 1
    assert gauge.replayed(NetPlayer(net, 8, 2.0), True) < 0.5


def test_the_bottom_tier_is_sought_from_the_first_snapshot_that_takes_wins(solver, untrained):
    nets = [untrained] * 15 + [load_player("tier:1").checkpoint] * 6

    def player(choice):
        return NetPlayer(nets[choice.snapshot], 0, choice.temperature, style=choice.style)

    aim = Targets(len(nets), player, Gauge(100, 0), False)
    assert aim._bottom(lambda share: None).snapshot == 15


@pytest.mark.parametrize(
    ("costs", "best"), [([1, 0.01, 0], 1), ([0.5, 0.2, 0.3], 1), ([0.5, 0.2, 0.1], 2)]
)
def test_calibration_starts_again_while_a_target_is_in_doubt(costs, best):
    aim = SimpleNamespace(
        enough=0,
        starts=lambda update, spent: [[0], [1], [2]],
        neighbours=lambda *_: (),
        costs=lambda ladder: [costs[ladder[0]]],
        rough_costs=lambda _: (),
        ladder=lambda choices: choices,
    )
    assert _improve(aim, 1) == [best]
