"""The shipped nets and ladders, and a ladder's file."""

import hashlib
import json
import pickle
import zlib
from unittest import mock

import numpy as np
import pytest
from helpers import ROOT, START, VECTORS, identity_of, random_states, states

from gobblers.agents import Checkpoint, Ladder, NetPlayer, SearchPlayer, Style, Tier, load_player
from gobblers.agents.ladder import SHIPPED, SHIPPED_LADDERS
from gobblers.env import format_move, legal_masks
from gobblers.env.batch import two_ply_values
from gobblers.env.rules import best_moves
from gobblers.training.evaluation import census, certificate, exam, opening_certificates

FORMATS = ROOT / "tests/formats"
KNOWN_STATES = states(*(vector["position"] for vector in VECTORS))


@pytest.fixture
def file(tmp_path):
    """A copy of the default ladder's file, with its nets beside it."""
    return Ladder.load().save(tmp_path / "ladder")


def described(ladder):
    """All that a ladder's tiers are, in a form that can be compared."""
    return [(t.streaks, t.chance, t.rating, identity_of(t.player)) for t in ladder.tiers]


@pytest.mark.extended
def test_the_champion_holds_every_certificate_as_fast_as_perfect_play(solver):
    assert certificate("champion").last_ply == solver.values(states(START))[0] == 13
    values = solver.move_values(states(START))[0]
    fastest = {format_move(action): abs(values[action]) for action in range(81, 108)}
    proofs = opening_certificates("champion")
    assert {move: proof.last_ply for move, proof in proofs.items()} == fastest


@pytest.mark.parametrize(
    ("simulations", "size", "most"), [(0, 20_000, 0.007), (32, 10_000, 3e-4), (None, 300, 0)]
)
@pytest.mark.extended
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


def test_the_shipped_nets_are_shared_small_and_say_how_they_were_made():
    tiers = [tier for name in SHIPPED_LADDERS for tier in Ladder.load(name).tiers]
    nets = [tier.player.checkpoint for tier in tiers] + [load_player("champion").checkpoint]
    files = list(SHIPPED.rglob("*.safetensors"))
    readme = (SHIPPED / "README.md").read_text()
    assert len({net.weights["head.weight"].tobytes() for net in nets}) == len(files) == 7
    assert all(net.training["command"] in readme for net in nets)
    assert sum(path.stat().st_size for path in files) < 15e6


def test_a_stored_ladder_plays_the_same_moves():
    tiers = Ladder.load(FORMATS / "v3/ladder").tiers
    moves = [tier.player.choose(KNOWN_STATES, np.random.default_rng(0)).tolist() for tier in tiers]
    assert moves == json.loads((FORMATS / "v3/ladder/moves.json").read_text())


@pytest.mark.parametrize(
    ("folder", "identities", "moves"),
    [
        ("v1", ["20287c5d", "fa2fb69a"], [3375639631, 2462777773]),
        ("v2", ["c06cc29e", "bd23edfe"], [975718234, 3634389328]),
        ("v3/ladder", ["a4d0315e", "cc6aa413"], [3367509440, 420459606]),
    ],
)
def test_stored_tiers_with_trees_and_styles_are_what_they_were(folder, identities, moves, tmp_path):
    """The digests are those that the last release gives."""
    stored = Ladder.load(FORMATS / folder)
    for ladder in (stored, Ladder.load(stored.save(tmp_path))):
        players = [tier.player for tier in ladder.tiers]
        played = (player.choose(KNOWN_STATES, np.random.default_rng(0)) for player in players)
        assert [zlib.crc32(each.astype("i1").tobytes()) for each in played] == moves
        digests = (hashlib.sha256(identity_of(player).encode()) for player in players)
        assert [digest.hexdigest()[:8] for digest in digests] == identities


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_ladder_saved_by_a_windows_editor_loads(file, encoding):
    text = "# Nível\n" + file.read_text()
    text = text.replace('"3"', '" 3 \u2013 3 "')
    text = text.replace("net =", "  Net =")
    text = text.replace("simulations = 0", 'simulations = "0"')
    file.write_bytes(text.replace("\n", "  \r\n").encode(encoding))
    assert described(Ladder.load(file)) == described(Ladder.load())


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"2"\nnet = "', '"2"\nnet = "gone-', "tier 3: cannot load the checkpoint"),
        ('"3"', '"2-3"', "tiers 3 and 4 overlap"),
        ('"3"', '"4"', "no tier covers streak 3"),
        ('"5+"', '"5-9"', "no tier covers streak 10"),
        ('"4"', '"7-4"', "streaks must be like"),
        ("version = 5", "version = 6", "version 6"),
        ("version = 5", "", "version"),
        ("attention =", "atention =", "unknown key 'atention'; did you mean attention"),
        ("attention = ", "attention = -", "attention must be"),
        ("simulations = 0", "simulations = -3", "simulations must be"),
        ("simulations = 0", "", "simulations is missing"),
        ("temperature = 0.0", 'avoid_centre = "a bit"', "avoid_centre must be a valid number"),
        ("look_ahead = false", "look_ahead = 2", "look_ahead must be"),
        ("chance = 95.0", "chance = 950", "chance must be"),
        ("rating = ", "rating = nan # ", "rating must be"),
        ("[[tier]]", "[[tier]", "not valid TOML"),
    ],
)
def test_a_broken_ladder_names_its_fault(file, old, new, fault, refused):
    file.write_text(file.read_text().replace(old, new))
    assert fault in refused("move", "--player", "tier:1", "--ladder", file, stdin=START)


def test_ladders_in_one_folder_share_their_nets_and_are_saved_as_they_are_shipped(tmp_path):
    for name, shipped in SHIPPED_LADDERS.items():
        ladder = Ladder.load(name)
        saved = ladder.save(tmp_path / shipped.name)
        assert ladder.name == name
        assert Ladder.load(saved).name == ""
        assert saved.read_text() == shipped.read_text()
    assert len(list(tmp_path.glob("*.safetensors"))) == 6


def test_a_net_that_1000_tiers_share_is_loaded_once(file, monkeypatch):
    net = next(file.parent.glob("*.safetensors")).name
    streaks = [*range(999), "999+"]
    tables = (f'[[tier]]\nstreaks = "{n}"\nnet = "{net}"\nsimulations = 0\n' for n in streaks)
    file.write_text("version = 4\n" + "".join(tables))
    load = mock.Mock(wraps=Checkpoint.load)
    monkeypatch.setattr(Checkpoint, "load", load)
    evaluators = [tier.player._evaluator for tier in Ladder.load(file).tiers]
    assert len(evaluators) == 1000
    assert len(set(evaluators)) == 1
    assert load.call_count == 1


def test_the_two_ply_look_stays_with_a_player():
    batch = random_states(500)
    rng = np.random.default_rng(0)
    best = best_moves(two_ply_values(batch))

    def keeps_to_the_best(player):
        return best[np.arange(500), player.choose(batch, rng)].all()

    net = load_player("tier:1").checkpoint
    blind = NetPlayer(net, 0, temperature=5, style=Style(9, 9, 9))
    looking = NetPlayer(net, 0, temperature=5, style=Style(9, 9, 9), look_ahead=True)
    copy = pickle.loads(pickle.dumps(looking))
    there_and_back = looking.with_simulations(8).with_simulations(0)
    assert not keeps_to_the_best(blind)
    for player in (looking, copy, looking.untrained(), there_and_back):
        assert keeps_to_the_best(player)
    assert identity_of(blind) != identity_of(looking) == identity_of(copy)

    def despising(leaves):  # every good move's logit is minus infinity, where there is a bad one
        good = best_moves(two_ply_values(leaves))
        bad = (legal_masks(leaves) & ~good).any(axis=1, keepdims=True)
        return np.where(good & bad, -np.inf, 0), np.zeros(len(leaves))

    assert keeps_to_the_best(SearchPlayer(despising, 0, look_ahead=True))


def test_an_opening_temperature_loosens_the_second_and_third_moves_alone():
    player = NetPlayer(load_player("tier:3").checkpoint, 0, style=Style(opening_temperature=3))
    batch = states(*(f"L,.,./.,m,./s,.,S dark {plies}" for plies in (1, 2, 5, 6))).repeat(50)
    moves = player.choose(batch, np.random.default_rng(0)).reshape(4, 50)
    assert [len(set(row)) > 1 for row in moves] == [False, True, True, False]
    assert player.samples_moves()


def test_an_edited_ladder_takes_effect(file, cli):
    file.write_text(file.read_text().replace("attention =", "avoid_centre = -50 #"))
    moves = cli("move", "--player", "tier:1", "--ladder", file, stdin=f"{START}\n" * 20).out.split()
    assert {move[-2:] for move in moves} == {"b2"}


def test_a_save_that_is_cut_short_leaves_the_earlier_ladder_whole(file, untrained, monkeypatch):
    other = Ladder((Tier(0, None, NetPlayer(untrained)),))
    real_save = Checkpoint.save

    def save(net, path):
        real_save(net, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save)
        other.save(file.parent)
    assert described(Ladder.load(file)) == described(Ladder.load())
