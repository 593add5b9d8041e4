"""The static site: exporting it, and playing it from a plain file server."""

import json
import re

import numpy as np
import pytest
from helpers import ROOT, START, after
from playwright.sync_api import expect

from gobblers.agents import Ladder, NetPlayer, Tier, load_player
from gobblers.env import format_move, parse_move, parse_position, winner
from gobblers.play.session import Session
from gobblers.play.stored import BestStreak, Setup
from gobblers.play.web import game_view

RUN, BEST = "gobblers:portable:run", "gobblers:portable:best"
SEEDED = "let seed = 1; Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;"


def stored(tab, key):
    return tab.evaluate("key => localStorage.getItem(key)", key)


def store(tab, entries):
    tab.evaluate("entries => Object.assign(localStorage, entries)", entries)
    tab.reload()


def twin_of(tab):
    """The Python's session in the position that the browser has saved."""
    run = json.loads(stored(tab, RUN) or '{"wins": 0, "moves": []}')
    twin = Session(Setup(Ladder.load("portable"), BestStreak()))
    twin.streak.round_number = twin.streak.earlier_wins = run["wins"]
    twin.streak.states = [parse_position(START.replace("dark", ("dark", "light")[run["wins"] % 2]))]
    for move in run["moves"]:
        twin.streak.play(parse_move(move))
    return twin


def shows_what_the_server_would(tab):
    here = tab.evaluate("import('./server.js').then(({ call }) => call('game'))")
    there = json.loads(json.dumps(game_view(twin_of(tab), "en")))
    here["news"] = [news for news in here["news"] if news != "A new best!"]
    for view in (here, there):
        figures = {figure["key"]: figure["value"] for figure in view["figures"]}
        view["figures"] = [figures[key] for key in ("streak", "tier", "round", "plies_left")]
    for key in there.keys() - {"ladders", "can_review"}:
        assert here[key] == there[key], key


def test_a_whole_run(solver, visit, site):
    tab = visit(site, prepare=lambda page: page.add_init_script(SEEDED))
    rng = np.random.default_rng(0)
    while not (twin := twin_of(tab)).streak_over:
        if twin.streak.winner:
            expect(tab.news).to_contain_text(f"Your streak is {twin.streak.wins}. A new best!")
            expect(tab.locator(".line")).to_have_count(3)
            tab.press("Next round")
            tab.reload()
        else:
            human = load_player("perfect" if twin.streak.wins < 2 else "random")
            tab.play(format_move(human.choose(np.array([twin.streak.state]), rng)[0]))
        shows_what_the_server_would(tab)
    assert twin.streak.wins >= 2
    expect(tab.news).to_contain_text(f"The run ends with a streak of {twin.streak.wins}.")
    expect(tab.button("Review")).to_have_count(0)
    tab.press("New run")
    tab.reload()
    assert [tab.figure(key).inner_text() for key in ("streak", "best")] == [
        "0",
        str(twin.streak.wins),
    ]


@pytest.mark.parametrize(
    ("moves", "result"),
    [
        ("S@c2 S@a3 L@a3 S@b3 S@b1 M@c3 a3-c1", "light"),
        ("S@a1 L@a1 S@b1 S@a3 M@c1 a1-a2", "dark"),
        ("L@a1 L@c3" + " a1-b1 c3-b3 b1-a1 b3-c3" * 14 + " a1-b1 c3-b3", "draw"),
    ],
    ids=["uncovered by the player", "uncovered by the AI", "drawn"],
)
def test_rare_endings_read_as_on_the_server(moves, result, visit, site):
    assert winner(after(START, moves)) == result
    run = {"version": 1, "wins": 0, "moves": moves.split(), "revision": 3}
    store(tab := visit(site), {RUN: json.dumps(run)})
    assert json.loads(stored(tab, RUN)) == run
    shows_what_the_server_would(tab)


def test_under_500_kb_load_before_the_first_move_is_answered(visit, site):
    got = {}
    tab = visit(site, prepare=lambda page: page.on("response", lambda r: got.update({r: r.url})))
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")
    assert sum(url.endswith(".bin") for url in got.values()) == 1
    assert sum(len(response.body()) for response in got) < 500_000


def test_practice_shows_covered_pieces_and_sets_no_record(visit, site):
    run = {"version": 1, "wins": 0, "practice": True, "revision": 1}
    run["moves"] = ["S@a1", "S@b1", "L@b1", "S@a3"]
    store(tab := visit(site), {RUN: json.dumps(run)})
    expect(tab.place(1).locator(".covered")).to_be_visible()
    tab.play("M@c1")
    expect(tab.news).to_have_text("You win the round with a1-b1-c1. Your streak is 1.")
    assert stored(tab, BEST) is None
    for left in ("56", "58", "60", "60"):
        tab.press("Undo")
        expect(tab.figure("plies_left")).to_have_text(left)
    expect(tab.notice).to_contain_text("no move of yours")


def test_what_version_1_saved_goes_on(visit, site):
    entries = json.loads((ROOT / "tests/play/storage-v1.json").read_text())
    store(tab := visit(site), {key: json.dumps(entry) for key, entry in entries.items()})
    shown = [tab.figure(key).inner_text() for key in ("streak", "best", "plies_left")]
    assert (shown, tab.locator("html").get_attribute("lang")) == (["3", "4", "57"], "pt-BR")


def test_bad_data_in_the_browser_never_breaks_the_game(visit, site):
    tab, good = visit(site), {"version": 1, "wins": 0, "moves": [], "revision": 0}
    faults = [{"wins": -1}, {"wins": "2"}, {"moves": ["a1-b2"]}, {"moves": ["L@b2"]}, {"moves": 3}]
    for bad in ["{", "null", "[]", '{"version": 0}', *(json.dumps(good | f) for f in faults)]:
        store(tab, dict.fromkeys((RUN, BEST, "gobblers:language"), bad))
        expect(tab.notice).to_contain_text("could not be read")
        assert [tab.figure(key).inner_text() for key in ("best", "plies_left")] == ["0", "60"]
    store(tab, {RUN: (newer := '{"version": 2}')})
    expect(tab.notice).to_contain_text("newer version")
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")
    assert stored(tab, RUN) == newer


@pytest.mark.parametrize(
    "script",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })",
        "Storage.prototype.setItem = () => { throw new Error('full'); }",
    ],
    ids=["denied", "full"],
)
def test_a_browser_that_saves_nothing_plays_all_the_same(script, visit, site):
    tab = visit(site, prepare=lambda page: page.add_init_script(script))
    told = tab.notice.inner_text()
    tab.play("L@b2")
    assert "does not let the game save" in told + tab.notice.inner_text()
    tab.press("Português")
    expect(tab.news).to_contain_text("Sua vez.")
    expect(tab.figure("plies_left")).to_have_text("58")


def test_a_net_that_fails_to_load_costs_no_move(visit, site):
    tab = visit(site, prepare=lambda page: page.route("**/*.bin", lambda route: route.abort()))
    tab.play("L@b2")
    expect(tab.notice).to_have_text("The server does not answer.")
    tab.unroute("**/*.bin")
    tab.press("Try again")
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_export_refreshes_its_own_files_and_no_others(untrained, cli, refused, tmp_path):
    own = Ladder((Tier(0, None, NetPlayer(untrained, 0)),)).save(tmp_path / "own")
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text("mine")
    assert "index.html' is not as an export wrote it" in refused("export", "--web", folder)
    assert contents(folder) == {"index.html": b"mine"}

    (folder / "index.html").rename(folder / "about.html")
    assert cli("export", "--web", folder).code == 0
    assert cli("export", "--web", folder, "--ladder", own).code == 0
    assert cli("export", "--web", tmp_path / "new/site", "--ladder", own).code == 0
    assert contents(folder) == contents(tmp_path / "new/site") | {"about.html": b"mine"}

    (folder / "page.css").write_text("edited")
    assert "page.css" in refused("export", "--web", folder)
    (folder / "gobblers-export.json").write_text("[]")
    assert "no record of an export" in refused("export", "--web", folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--web site --ladder default", "gobblers tiers RUN_DIR --portable"),
        ("--web file/site", "cannot write"),
        ("--web file", "cannot write"),
        ("tier:1 --web site", "give either"),
        ("tier:1", "give either"),
        ("--onnx net.onnx", "give either"),
    ],
)
def test_a_bad_export_gets_one_line_and_writes_nothing(
    arguments, cause, refused, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    assert cause in refused("export", *arguments.split())
    assert contents(tmp_path) == {"file": b"mine"}


def test_an_onnx_export_of_a_tier_says_what_it_leaves_out(cli, tmp_path):
    def said(*arguments):
        return cli("export", *arguments, "--onnx", tmp_path / "net.onnx").err

    assert re.search(r"leaves out .*search \(256 .*temperature.*style.* --web", said("tier:6"))
    assert "look-ahead" in said("tier:6", "--ladder", "portable")
    assert "leaves out" not in said(ROOT / "checkpoints/tier6.safetensors")
