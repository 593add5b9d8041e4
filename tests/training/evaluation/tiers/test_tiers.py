import json

from gobblers.agents import Ladder, NetPlayer, load_player
from gobblers.training.evaluation import ladder_report
from gobblers.training.evaluation._tiers.gauge import Gauge


def test_the_shipped_ladder_is_in_order_and_meets_its_targets(solver):
    report = ladder_report(seed=77, positions=2000)
    assert [target for target in report.targets if not target.met] == []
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


def test_a_deterministic_tier_falls_to_a_memorised_line(solver):
    net, gauge = load_player("tier:6").checkpoint, Gauge(100, 0)
    assert gauge.replayed(NetPlayer(net, 8), True) == 1
    assert gauge.replayed(NetPlayer(net, 8, 2.0), True) < 0.5
