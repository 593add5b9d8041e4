"""The server's routes, without a browser."""

import errno
import socket

import own_nets
import pytest

from gobblers.agents import Ladder, load_player
from gobblers.env.logs import Recorder
from gobblers.play.setup import Setup
from gobblers.play.stored import BestStreak
from gobblers.play.web import create_app

WON = ["L@a1", "S@a3", "L@b1", "S@b3", "M@c1"]


def client_of(setup):
    """A client whose `ask(route, **question)` asks as the page does."""
    client = create_app(setup, None, "127.0.0.1").test_client()
    usual = {"game": client.get("/site.json").json["python"]["game"]}
    usual["ladder"] = next(iter(setup.opponents))
    client.ask = lambda route, headers=None, **question: client.post(
        f"/python/{route}", json=usual | question, headers=headers
    )
    return client


@pytest.fixture
def client():
    return client_of(Setup(Ladder.load(), False, None))


def test_it_serves_the_files_that_an_export_writes_and_no_others(client, exported):
    for file in exported.iterdir():
        if not file.name.startswith(("site", "index", "worker", "gobblers-export")):
            assert client.get(f"/{file.name}").data == file.read_bytes()
    assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]
    assert client.get("/gobblers.js").mimetype.endswith("/javascript")
    others = ("/web.py", "/../web.py", "/static/game.js", "/api/game")
    assert {client.get(path).status_code for path in others} == {404}


def test_a_move_depends_on_the_question_alone():
    client = client_of(Setup(load_player("random"), False, None))
    moves = [client.ask("move", moves=["L@b2"], seed=seed).json["move"] for seed in (1, 2, 3, 1)]
    assert moves[0] == moves[3]
    assert len(set(moves)) > 1
    assert client.ask("hint", moves=WON[:4]).json["move"].endswith("@c1")


def test_only_a_won_round_outside_practice_raises_the_best(client):
    lost = ["S@a1", "S@a3", "S@b1", "S@b3", "M@a2", "M@c3"]
    client.ask("finished", moves=lost, streak=8)
    client.ask("finished", moves=WON, streak=6, practice=True)
    assert client.ask("finished", moves=WON, streak=2).json["bests"] == {"default": 3, "gentle": 0}
    assert BestStreak().value == 3


@pytest.mark.parametrize(
    ("route", "question", "status"),
    [
        ("move", {"moves": ["a1-b2"]}, 400),
        ("move", {"moves": ["<b>"]}, 400),
        ("move", {"moves": 4}, 400),
        ("move", {"moves": WON}, 400),
        ("move", {"start": "nowhere"}, 400),
        ("move", {"streak": -1}, 400),
        ("move", {"seed": 2**70}, 400),
        ("move", {"revision": 0}, 400),
        ("move", {"moves": ["L@b2"] * 200}, 413),
        ("move", {"game": "another"}, 409),
        ("move", {"ladder": "portable"}, 409),
        ("hint", {"moves": WON}, 400),
        ("finished", {"moves": WON[:4]}, 400),
        ("review", {"language": "../en"}, 400),
        ("_build", {}, 404),
    ],
)
def test_a_bad_question_gets_a_clear_4xx_and_changes_nothing(client, route, question, status, home):
    answer = client.ask(route, **question)
    assert (answer.status_code, len(answer.json["error"]) > 10) == (status, True)
    assert not home.exists()


@pytest.mark.parametrize("body", ["{", "[1]", "{}", "[" * 1020])
def test_a_body_that_is_no_question_is_refused(client, body):
    answer = client.post("/python/move", data=body, content_type="application/json")
    assert (answer.status_code, len(answer.json["error"]) > 10) == (400, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("/site.json", headers=headers).status_code == 403
    assert client.ask("start", headers=headers).status_code == 403
    assert client.ask("start", headers={"Origin": "http://localhost"}).status_code == 200


def test_an_old_run_goes_only_to_its_browser_and_only_once(old_home, client):
    client.set_cookie("gobblers-80", "b" * 32)
    assert "run" not in client.ask("start").json
    client.set_cookie("gobblers-80", "a" * 32)
    assert "run" not in client.ask("start", streak=1).json  # it has one of its own
    runs = [client.ask("start").json.get("run") for _ in range(3)]
    assert [run and run["earlier_wins"] for run in runs] == [1, 2, None]


def test_a_busy_port_gets_a_clear_message(refused):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags = ("play", "--web", "--port", busy.getsockname()[1])
        assert "the port is in use; choose another with --port" in refused(*flags)
        assert "a porta já está em uso" in refused(*flags, "--lang", "pt")


def test_trouble_is_told_in_the_pages_language(tmp_path):
    setup = Setup(own_nets.Cheat(), False, None)
    setup.recorder = Recorder(tmp_path / "rounds")
    (tmp_path / "rounds").mkdir()
    client = client_of(setup)
    assert client.ask("finished", moves=WON, language="pt").json["notices"] == [
        "Não é possível gravar a rodada: há uma pasta no lugar de um arquivo."
    ]
    assert "Não deu certo" in client.ask("move", moves=["L@b2"], language="pt").json["error"]


def test_a_round_that_comes_again_is_recorded_once_and_keeps_its_verdict(tmp_path):
    def start_server():
        setup = Setup(Ladder.load(), False, None)
        setup.recorder = Recorder(tmp_path / "rounds")
        return client_of(setup)

    client = start_server()
    verdicts = [client.ask("finished", moves=WON, id=name).json["new_best"] for name in "aba"]
    assert verdicts == [True, False, True]
    assert start_server().ask("finished", moves=WON, id="b").json["kept"]
    assert len((tmp_path / "rounds").read_text().splitlines()) == 2


def test_a_best_that_another_game_has_beaten_meanwhile_is_no_new_best(client):
    BestStreak().record(5)
    assert not client.ask("finished", moves=WON, streak=3, id="a").json["new_best"]


def test_a_best_that_a_full_disk_refused_is_written_later(client, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch:
        patch.setattr("gobblers.play.stored.write_atomically", full)
        answers = [client.ask("finished", moves=WON, streak=2, id="a").json for _ in range(2)]
    assert [(each["kept"], len(each["notices"])) for each in answers] == [(False, 1), (False, 0)]
    assert BestStreak().value == 0
    client.ask("start")
    assert BestStreak().value == 3


def test_a_player_that_raises_shows_its_traceback_on_the_terminal_only(capsys):
    class Broken:
        def choose(self, states, rng):
            raise KeyError("secret")

    answer = client_of(Setup(Broken(), False, None)).ask("move", moves=["L@b2"])
    assert (answer.status_code, "KeyError" in answer.text) == (500, True)
    assert "secret" not in answer.text
    assert 'raise KeyError("secret")' in capsys.readouterr().err
