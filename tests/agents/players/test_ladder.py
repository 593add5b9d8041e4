import pickle
import re
import shutil

import numpy as np
import pytest
from helpers import START, random_states, states

from gobblers.agents import Checkpoint, Ladder, NetPlayer, SearchPlayer, Style, load_player
from gobblers.agents.ladder import SHIPPED, SHIPPED_LADDERS, check_unused
from gobblers.agents.players import identity_of, samples
from gobblers.env import GobblersError, format_move, legal_masks
from gobblers.env.batch import two_ply_values
from gobblers.env.rules import best_moves
from gobblers.training.evaluation import census, certificate, exam, opening_certificates


@pytest.fixture
def file(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "ladder") / "ladder.toml"


def described(ladder):
    return [
        (t.streaks, t.player.simulations, t.player.temperature, t.player.style, t.player.look_ahead)
        for t in ladder.tiers
    ]


def test_the_champion_holds_every_certificate_as_fast_as_perfect_play(solver):
    assert certificate("champion").last_ply == solver.values(states(START))[0] == 13
    values = solver.move_values(states(START))[0]
    fastest = {format_move(action): abs(values[action]) for action in range(81, 108)}
    proofs = opening_certificates("champion")
    assert {move: proof.last_ply for move, proof in proofs.items()} == fastest


@pytest.mark.parametrize(
    ("simulations", "size", "most"), [(0, 20_000, 0.007), (32, 10_000, 3e-4), (None, 300, 0)]
)
def test_the_champion_seldom_errs_and_at_its_own_budget_never(solver, simulations, size, most):
    champion = load_player("champion", simulations)
    for measure, which in ((exam, {}), (census, {"deep": True}), (census, {"drawn": True})):
        assert measure(champion, size, 77, baseline=False, **which).mistakes.rate <= most


@pytest.mark.parametrize("simulations", [256, None])
def test_the_champion_is_right_where_its_values_alone_would_mislead_it(solver, simulations):
    boards = states(
        ".,.,./.,SML,sm/sMl,.,. dark 0",
        ".,sm,./l,SML,./.,.,sMl dark 0",
        ".,l,./.,SML,sm/sMl,L,. dark 0",
        "sMl,.,./.,SML,./.,sm,l dark 0",
        "s,l,./l,SML,M/.,smL,. dark 0",
        ".,SM,l/sL,.,./.,l,sL dark 0",
    )
    values, moves = solver.look_up(boards)
    actions = load_player("champion", simulations).choose(boards, np.random.default_rng(0))
    assert np.sign(moves[range(len(boards)), actions]).tolist() == np.sign(values).tolist()


def test_the_shipped_nets_are_distinct_small_and_say_how_they_were_made():
    ladder = Ladder.load()
    assert [ladder.tier_number(streak) for streak in range(10)] == [1, 2, 3, 4, 4, 5, 5, 5, 6, 6]
    nets = [tier.player.checkpoint for tier in ladder.tiers] + [load_player("champion").checkpoint]
    assert len({net.weights["head.weight"].tobytes() for net in nets}) == 7
    assert all(net.training["command"] in (SHIPPED / "README.md").read_text() for net in nets)
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.safetensors")) < 15e6


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_ladder_saved_by_a_windows_editor_loads(file, encoding):
    text = "# Nível\n" + file.read_text().replace('"3-4"', '" 3 \u2013 4 "').replace(
        "net =", "  Net ="
    )
    text = text.replace("simulations = 256", 'simulations = "256"')
    file.write_bytes(text.replace("\n", "  \r\n").encode(encoding))
    assert described(Ladder.load(file)) == described(Ladder.load())


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("tier3.safetensors", "gone.safetensors", "tier 3: cannot load the checkpoint"),
        ('"3-4"', '"2-4"', "tiers 3 and 4 overlap"),
        ('"3-4"', '"4"', "no tier covers streak 3"),
        ('"8+"\n', '"8-9"\n', "no tier covers streak 10"),
        ('"5-7"', '"7-5"', "streaks must be like"),
        ("version = 1", "version = 4", "version 4"),
        ("version = 1", "", "version"),
        ("temperature =", "temprature =", "unknown key 'temprature'"),
        ("simulations = 0", "simulations = -3", "simulations must be"),
        ("simulations = 0", "", "simulations is missing"),
        ("avoid_centre = 0.0", 'avoid_centre = "a bit"', "avoid_centre must be a number"),
        ("save_large = 0.0", "look_ahead = 2", "look_ahead must be"),
        ("[[tier]]", "[[tier]", "not valid TOML"),
    ],
)
def test_a_broken_ladder_names_its_fault(file, old, new, fault, refused):
    file.write_text(file.read_text().replace(old, new))
    assert fault in refused("move", "--player", "tier:1", "--ladder", file, stdin=START)


@pytest.mark.parametrize(("name", "version"), [("default", 1), ("gentle", 2), ("portable", 3)])
def test_a_ladder_is_saved_in_the_first_version_that_holds_it(name, version, tmp_path):
    ladder = Ladder.load(name)
    saved = ladder.save(tmp_path)
    assert (ladder.name, described(Ladder.load(saved))) == (name, described(ladder))
    assert f"version = {version}\n" in saved.read_text()
    shipped = SHIPPED_LADDERS[name] / "ladder.toml"
    assert len({re.sub('net = ".*', "", each.read_text()) for each in (saved, shipped)}) == 1


def test_the_two_ply_look_stays_with_a_player():
    batch, rng = random_states(500), np.random.default_rng(0)
    best = best_moves(two_ply_values(batch))
    net = load_player("tier:1").checkpoint
    blind, looking = (NetPlayer(net, 0, 5, Style(9, 9, 9), look) for look in (False, True))
    copy, other = pickle.loads(pickle.dumps(looking)), looking.with_simulations(8)
    for player in (blind, looking, copy, looking.untrained(), other.with_simulations(0)):
        assert best[np.arange(500), player.choose(batch, rng)].all() == (player is not blind)
    assert identity_of(blind) != identity_of(looking) == identity_of(copy)

    def despising(leaves):  # every good move's logit is minus infinity, where there is a bad one
        good = best_moves(two_ply_values(leaves))
        bad = (legal_masks(leaves) & ~good).any(axis=1, keepdims=True)
        return np.where(good & bad, -np.inf, 0), np.zeros(len(leaves))

    assert best[
        np.arange(500), SearchPlayer(despising, 0, look_ahead=True).choose(batch, rng)
    ].all()


def test_an_opening_temperature_loosens_the_second_and_third_moves_alone():
    player = NetPlayer(load_player("tier:3").checkpoint, 0, style=Style(opening_temperature=3))
    batch = states(*(f"L,.,./.,m,./s,.,S dark {plies}" for plies in (1, 2, 5, 6))).repeat(50)
    moves = player.choose(batch, np.random.default_rng(0)).reshape(4, 50)
    assert [len(set(row)) > 1 for row in moves] == [False, True, True, False]
    assert samples(player)


def test_an_edited_ladder_takes_effect(file, cli):
    file.write_text(file.read_text().replace("avoid_centre = 3.0", "avoid_centre = -50"))
    moves = cli("move", "--player", "tier:1", "--ladder", file, stdin=f"{START}\n" * 20).out.split()
    assert {move[-2:] for move in moves} == {"b2"}


def test_a_failed_save_leaves_nothing_and_a_killed_one_nothing_in_the_way(tmp_path, monkeypatch):
    ladder, real, folder = Ladder.load(), Checkpoint.save, tmp_path / "new"

    def save(net, path):
        if path.name == "tier3.safetensors":
            shutil.copytree(folder, tmp_path / "killed")  # as a kill would leave it
            raise KeyboardInterrupt
        real(net, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save)
        ladder.save(folder)
    assert not list(folder.iterdir())
    check_unused(tmp_path / "killed")
    ladder.save(tmp_path / "killed")
    assert len(list((tmp_path / "killed").iterdir())) == 7
    for _ in range(2):  # a whole ladder, then someone's nets without one
        with pytest.raises(GobblersError, match="in use"):
            check_unused(tmp_path / "killed")
        (tmp_path / "killed/ladder.toml").unlink(missing_ok=True)
