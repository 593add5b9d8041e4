import shutil

import pytest
from helpers import START, states

from gobblers.agents import Checkpoint, Ladder, load_player
from gobblers.agents._players.ladder import SHIPPED, check_unused
from gobblers.env import GobblersError, format_move
from gobblers.training.evaluation import census, certificate, exam, opening_certificates


@pytest.fixture
def file(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "ladder") / "ladder.toml"


def described(ladder):
    return [
        (t.streaks, t.player.simulations, t.player.temperature, t.player.style)
        for t in ladder.tiers
    ]


def test_the_champion_holds_every_certificate_as_fast_as_perfect_play(solver):
    assert certificate("champion").last_ply == solver.values(states(START))[0] == 13
    values = solver.move_values(states(START))[0]
    fastest = {format_move(action): abs(values[action]) for action in range(81, 108)}
    proofs = opening_certificates("champion")
    assert {move: proof.last_ply for move, proof in proofs.items()} == fastest


@pytest.mark.parametrize(
    ("simulations", "on_exam", "on_deep"), [(0, 25e-4, 0.07), (32, 2e-4, 4e-3)]
)
def test_the_champion_seldom_errs(solver, simulations, on_exam, on_deep):
    champion = load_player("champion", simulations)
    assert exam(champion, seed=77, baseline=False).mistakes.rate <= on_exam
    assert census(champion, seed=77, deep=True, baseline=False).mistakes.rate <= on_deep


def test_the_shipped_nets_are_distinct_small_and_say_how_they_were_made():
    ladder = Ladder.load()
    assert [ladder.tier_number(streak) for streak in range(10)] == [1, 2, 3, 4, 4, 5, 5, 5, 6, 6]
    nets = [tier.player.checkpoint for tier in ladder.tiers] + [load_player("champion").checkpoint]
    assert len({net.weights["head.weight"].tobytes() for net in nets}) == 7
    assert all(net.training["command"] in (SHIPPED / "README.md").read_text() for net in nets)
    assert sum(path.stat().st_size for path in SHIPPED.glob("*.safetensors")) < 14e6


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
        ("version = 1", "version = 3", "version 3"),
        ("version = 1", "", "version"),
        ("temperature =", "temprature =", "unknown key 'temprature'"),
        ("simulations = 0", "simulations = -3", "simulations must be"),
        ("simulations = 0", "", "simulations is missing"),
        ("avoid_centre = 0.0", 'avoid_centre = "a bit"', "avoid_centre must be a number"),
        ("[[tier]]", "[[tier]", "not valid TOML"),
    ],
)
def test_a_broken_ladder_names_its_fault(file, old, new, fault, refused):
    file.write_text(file.read_text().replace(old, new))
    assert fault in refused("move", "--player", "tier:1", "--ladder", file, stdin=START)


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
