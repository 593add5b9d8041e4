import shutil
import socket

import pytest
from helpers import Scripted

from gobblers.env.record import Recorder
from gobblers.env.streak import OneOpponent
from gobblers.play import web as web_games
from gobblers.play.stored import BestStreak, Setup
from gobblers.play.web import create_app


@pytest.fixture
def app():
    return create_app(
        Setup(OneOpponent(Scripted("L@a1 S@c3 S@c2")), BestStreak()), None, "127.0.0.1"
    )


@pytest.fixture
def browser(app):
    client = app.test_client()
    client.get("/api/game")
    return client


def move(browser, text, revision=0, **options):
    return browser.post("/api/move", json={"move": text, "revision": revision}, **options)


def test_a_reload_keeps_the_run_and_another_browser_has_its_own(app, browser):
    played = move(browser, "S@a1").json
    assert [step["move"]["name"] for step in played.pop("steps")] == ["S@a1", "L@a1"]
    assert browser.get("/api/game").json == played
    assert played["table"]["stacks"][0] == "l"  # the covered piece is not sent
    assert app.test_client().get("/api/game").json["table"]["stacks"][0] == ""


def test_a_double_tap_plays_once(browser):
    assert [move(browser, "S@b1").status_code for _ in range(2)] == [200, 409]
    assert browser.get("/api/game").json["table"]["dark"] == "SMMLL"


@pytest.mark.parametrize(
    ("route", "options", "status"),
    [
        ("move", {"json": {"move": "a1-b2", "revision": 0}}, 422),
        ("move", {"json": {"move": "<b>", "revision": 0}}, 400),
        ("move", {"json": {"move": "L@b2", "revision": 7}}, 409),
        ("move", {"json": {"move": "L@b2"}}, 400),
        ("move", {"json": {"move": 4, "revision": 0}}, 400),
        ("move", {"json": [1]}, 400),
        ("move", {"data": "{", "content_type": "application/json"}, 400),
        ("move", {"data": "[" * 1020, "content_type": "application/json"}, 400),
        ("move", {"data": {"move": "L@b2", "revision": 0}}, 415),
        ("move", {"json": {"move": " " * 2000 + "L@b2", "revision": 0}}, 413),
        ("next", {"json": {"revision": 0}}, 422),
        ("undo", {"json": {"revision": 0}}, 422),
        ("hint", {"json": {}}, 422),
        ("review", {"json": {"build": True}}, 422),
        ("language", {"json": {"language": "../en"}}, 400),
        ("load", {"json": {}}, 404),
    ],
)
def test_a_bad_request_gets_a_clear_4xx_and_changes_nothing(browser, route, options, status):
    before = browser.get("/api/game").json
    answer = browser.post(f"/api/{route}", **options)
    assert answer.status_code == status
    assert len(answer.json["error"]) > 10
    assert browser.get("/api/game").json == before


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
def test_other_sites_are_refused(browser, headers):
    assert move(browser, "L@b2", headers=headers).status_code == 403
    assert move(browser, "L@b2", headers={"Origin": "http://localhost"}).status_code == 200


def test_only_the_pages_own_files_are_served(app):
    client = app.test_client()
    assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]
    assert {
        client.get(path).status_code for path in ("/web.py", "/../web.py", "/static/game.js")
    } == {404}
    assert move(client, "L@b2").status_code == 404


def test_the_number_of_games_is_limited_without_dropping_a_run(app, browser, monkeypatch):
    monkeypatch.setattr(web_games, "MAX_GAMES", 2)
    move(browser, "S@b1")
    for _ in range(3):  # untouched games make room for each other
        last = app.test_client()
        assert last.get("/api/game").status_code == 200
    move(last, "S@b1")
    assert app.test_client().get("/api/game").status_code == 429
    assert browser.get("/api/game").json["revision"] == 1


def test_the_browsers_language_is_followed(app):
    view = app.test_client().get("/api/game", headers={"Accept-Language": "pt-BR,en;q=0.5"}).json
    assert view["news"] == ["Você começa."]


def test_a_busy_port_gets_a_clear_message(refused):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "already in use" in refused("play", "--web", "--port", busy.getsockname()[1])


def test_the_round_asked_for_outlives_undo_and_a_restart(solver, monkeypatch):
    def client():
        setup = Setup(OneOpponent(Scripted("S@a3 S@b3")), BestStreak(), practice=True)
        return create_app(setup, None, "127.0.0.1").test_client()

    first, second = client(), client()
    first.get("/api/game")
    for revision, text in enumerate(["L@a1", "L@b1", "M@c1"]):
        move(first, text, revision)
    with monkeypatch.context() as patch:
        patch.setattr("gobblers.agents.Solver.is_built", lambda: False)
        assert first.post("/api/review", json={"build": True, "wait": False}).json["needs_table"]
    assert first.post("/api/undo", json={"revision": 3}).json["can_review"]
    second.set_cookie("gobblers-80", first.get_cookie("gobblers-80").value)
    kept, again = (second.post("/api/review", json={"build": False}) for _ in range(2))
    assert (len(kept.json["steps"]), kept.json["earlier"], again.status_code) == (6, True, 422)


def test_a_round_that_cannot_be_recorded_is_told_in_the_games_language(tmp_path):
    recorder = Recorder(tmp_path / "rounds")
    setup = Setup(OneOpponent(Scripted("S@a3 S@b3")), BestStreak(), recorder=recorder)
    browser = create_app(setup, "pt", "127.0.0.1").test_client()
    browser.get("/api/game")
    (tmp_path / "rounds").unlink(missing_ok=True)
    (tmp_path / "rounds").mkdir()
    *_, won = (move(browser, text, n).json for n, text in enumerate(["L@a1", "L@b1", "M@c1"]))
    assert won["notices"] == [
        "Não é possível gravar a rodada: há uma pasta no lugar de um arquivo."
    ]


def test_errors_come_in_the_games_language(app, browser, home):
    browser.post("/api/language", json={"language": "pt"})
    assert "não é um lance" in move(browser, "<b>").json["error"]
    stranger = move(app.test_client(), "L@b2", headers={"Accept-Language": "pt"})
    assert "não está aberto" in stranger.json["error"]
    shutil.rmtree(home)
    home.write_text("a file where the folder should be")
    assert "no lugar de uma pasta" in move(browser, "L@b2").json["notices"][0]
