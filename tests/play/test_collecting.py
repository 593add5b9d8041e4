"""The rounds that the terminal, the served page and the static site collect, and what they are for.

The players here are simulated.
"""

import dataclasses
import json

import numpy as np
import pytest
from playwright.sync_api import expect

from gobblers.agents import Ladder, load_player
from gobblers.env import format_move, winner
from gobblers.training.evaluation import people_report

ABOUT_TO_WIN = "L@a1 S@a3 L@b1 S@b3"


def rounds_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def always_starting(tmp_path):
    return dataclasses.replace(Ladder.load(), starter="human").save(tmp_path / "starting")


def test_the_terminal_records_the_ladder_practice_and_giving_up(cli, tmp_path):
    log = tmp_path / "r.jsonl"
    cli("play", "--record", log, stdin="giveup\n1\nL@b2\ngiveup\ny\ngentle\nL@b2\ngiveup\ny\n1\n")
    cli("play", "--record", log, "--practice", stdin="L@b2\ngiveup\ny\n1\n")
    default, gentle = (Ladder.load(name).digest for name in ("default", "gentle"))
    found = [(r["ladder"], r["practice"], r["gave_up"], r["winner"]) for r in rounds_in(log)]
    assert found == [
        (default, False, True, "light"),
        (gentle, False, True, "light"),
        (default, True, True, "light"),
    ]


@pytest.mark.extended
def test_the_served_page_records_giving_up(visit, served, tmp_path):
    tab = visit(served(record=tmp_path / "r.jsonl")).go_to("L@a1 S@a3", wins=2)
    tab.press("Give up")
    with tab.expect_response("**/python/finished"):
        tab.press("New run")
    [given_up] = rounds_in(tmp_path / "r.jsonl")
    assert (given_up["light"], given_up["gave_up"], given_up["winner"]) == ("tier:3", True, "light")


@pytest.mark.extended
def test_the_person_always_starts_on_a_ladder_made_for_that(always_starting, visit, served):
    tab = visit(served(Ladder.load(always_starting))).go_to(ABOUT_TO_WIN)
    tab.play("M@c1")
    tab.press("Next round")
    assert tab.figures("streak", "plies_left") == ["1", "60"]


def save_rounds(tab, path):
    with tab.expect_download() as download:
        tab.press("Save rounds")
    download.value.save_as(path)
    return path


@pytest.mark.extended
def test_a_static_site_saves_its_players_rounds_and_sends_nothing(visit, site, tmp_path):
    tab = visit(site)
    methods = set()
    tab.on("request", lambda request: methods.add(request.method))
    tab.press("Save rounds")
    expect(tab.notice).to_contain_text("Finish a round first")
    tab.go_to(ABOUT_TO_WIN, wins=2).play("M@c1")
    tab.go_to(ABOUT_TO_WIN, practice=True).play("M@c1")
    tab.go_to("L@a1 S@a3").press("Give up")
    tab.press("New run")
    report = people_report(save_rounds(tab, tmp_path / "mine.jsonl"))
    assert [(each.tier, each.won.count) for each in report.pairings] == [(1, 0), (3, 1)]
    assert (report.left_out, report.losses["gave_up"]) == ({"in practice": 1}, 1)
    assert methods == {"GET"}


@pytest.mark.extended
def test_from_a_simulated_players_rounds_on_a_site_to_a_retuned_site(
    always_starting, solver, cli, visit, hosted, tmp_path
):
    cli("export", "--web", tmp_path / "site", "--ladder", always_starting)
    tab = visit(hosted(tmp_path / "site"))
    tab.add_init_script("const wait = setTimeout; setTimeout = (f, ms) => wait(f, ms / 30)")
    tab.reload()
    player, rng = load_player("casual"), np.random.default_rng(0)
    for _ in range(32):
        while not winner(state := tab.saved()[1]):
            tab.play(format_move(player.choose(np.array([state]), rng)[0]))
        tab.locator("#next").press("Enter")
    log = save_rounds(tab, tmp_path / "rounds.jsonl")
    log.write_text(log.read_text() * 2)  # the same file, sent in twice

    played = ("--ladder", always_starting, "--for", log)
    looked = json.loads(cli("tiers", *played, "--json").out)["people"]
    assert (looked["rounds"], looked["left_out"]) == (32, {"repeated": 32})
    small = ("--games", 100, "--positions", 50, "--chances", "80,50")
    assert cli("tiers", "tier:6", *played, *small, "--out", tmp_path / "retuned").code == 0
    assert cli("export", "--web", tmp_path / "site", "--ladder", tmp_path / "retuned").code == 0
    tab.page.reload()
    expect(tab.figure("tier")).to_have_text("1/2")
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")
