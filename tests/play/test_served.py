"""What Python adds to the page: its flags, its players, its files and the review."""

import errno
import json
import re
import subprocess
import threading
import types

import pytest
from helpers import GOBBLERS, OWN
from playwright.sync_api import expect

from gobblers.agents import Ladder, NetPlayer, Tier
from gobblers.agents.solver import table_path
from gobblers.env import GobblersError
from gobblers.play.stored import BestStreak

pytestmark = pytest.mark.extended
ABOUT_TO_WIN = "L@a1 S@a3 L@b1 S@b3"
ABOUT_TO_UNCOVER = "S@c2 S@a3 L@a3 S@b3 S@b1 M@c3"


class Server:
    """`gobblers play --web`, which can be started again on its port."""

    def __init__(self):
        self.process = None
        self.port = 0

    def stop(self):
        if process := self.process:
            process.terminate()
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode == 0
        self.process = None

    def start(self, *flags):
        self.stop()
        command = [*GOBBLERS, "play", "--web", "--port", str(self.port), *map(str, flags)]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        found = next(
            filter(None, (re.search(r"http://\S+:(\d+)/", n) for n in self.process.stderr))
        )
        self.port = found[1]
        return found[0]


@pytest.fixture
def server():
    started = Server()
    yield started
    started.stop()


def test_an_open_page_sends_a_waiting_round_by_itself(visit, server, tmp_path):
    flags = ("--record", tmp_path / "rounds")
    tab = visit(server.start(*flags)).go_to(ABOUT_TO_WIN)
    server.stop()
    tab.play("M@c1")
    expect(tab.notice).to_contain_text("when it is back")
    server.start(*flags)
    expect(tab.notice).to_be_empty(timeout=20_000)
    assert len((tmp_path / "rounds").read_text().splitlines()) == 1


def test_a_round_won_while_the_server_is_down_is_recorded_later(visit, server, tmp_path):
    flags = ("--record", tmp_path / "rounds")
    tab = visit(server.start(*flags)).go_to(ABOUT_TO_WIN, wins=2)
    server.stop()
    tab.play("M@c1")
    expect(tab.notice).to_contain_text("It gets this round when it is back.")
    expect(tab.news).to_contain_text("You win!")

    server.start("--player", f"{OWN}:Highest", "--practice", "--lang", "pt")
    tab.button("Try again").press("Enter")  # the old tab plays into no other game
    expect(tab.locator("#difficulty")).to_contain_text("contra own_nets")
    expect(tab.button("Desfazer")).to_be_visible()
    assert BestStreak().value == 0

    server.start(*flags)
    with tab.expect_response("**/python/finished"):
        tab.reload()
    tab.reload()
    [recorded] = map(json.loads, (tmp_path / "rounds").read_text().splitlines())
    assert (recorded["light"], recorded["moves"]) == ("tier:3", [*ABOUT_TO_WIN.split(), "M@c1"])
    assert (BestStreak().value, tab.figures("streak", "best")) == (3, ["3", "3"])


def test_the_terminals_best_streak_is_the_pages(visit, served):
    url = served()
    BestStreak().record(4)
    tab = visit(url).go_to(ABOUT_TO_WIN)
    tab.play("M@c1")
    expect(tab.news).to_have_text("You win! Three in a row: a1-b1-c1.")
    assert tab.figures("best") == ["4"]


def test_a_seed_gives_each_browser_the_same_answers(visit, served):
    def answers(url):
        tab = visit(url)
        tab.play("L@b2 L@a1")
        return tab.saved()[0]

    url = served(seed=2**63 - 1)
    assert answers(url) == answers(url) != answers(served(seed=2))


def test_python_plays_a_ladder_that_searches_and_the_browser_the_others(untrained, visit, served):
    tab = visit(served(Ladder((Tier(0, None, NetPlayer(untrained, 8)),))))
    asked = []
    tab.on("request", lambda request: request.url.endswith("/move") and asked.append(request))
    expect(tab.locator("#difficulty")).to_have_text("Custom")
    tab.play("L@b2")
    tab.press("Give up")
    tab.get_by_label("Standard").click()
    tab.press("New run")
    tab.play("L@b2")
    assert (len(asked), tab.figures("plies_left", "tier")) == (1, ["58", "1/6"])


def test_rounds_against_one_player_go_on_after_a_loss(visit, served):
    tab = visit(served("L@a3 L@b3 M@c3"))
    tab.play("S@a1 S@b1 M@a2")
    expect(tab.news).to_have_text("The AI wins It made the line a3-b3-c3.")
    tab.press("Next round")
    assert tab.figures("score", "round", "plies_left") == ["0-0-1", "2", "59"]
    tab.press("Start again")
    expect(tab.dialog).to_contain_text("the score of 0-0-1")
    tab.dialog.get_by_role("button", name="Start again").click()
    expect(tab.figure("score")).to_have_text("0-0-0")


def test_a_slow_player_is_mentioned_and_its_answer_still_counts(visit, served):
    tab = visit(served("L@b2"))
    held = {}
    tab.route("**/python/move", lambda route: held.update(move=route))
    tab.clock.install()
    tab.make("S@a1")
    expect(tab.news).to_contain_text("thinking")
    tab.clock.run_for(21_000)
    expect(tab.notice).to_have_text("The server does not answer.")
    held["move"].continue_()
    expect(tab.figure("plies_left")).to_have_text("58")
    expect(tab.notice).to_be_empty()


def test_the_language_flag_beats_an_earlier_choice_but_not_a_later_one(visit, served):
    tab = visit(served(language="pt"))
    tab.store({"gobblers:language": {"version": 2, "language": "en"}})
    tab.press("English")
    tab.reload()
    expect(tab.news).to_contain_text("You are blue")


def test_the_streaks_of_an_earlier_release_carry_over_once_each(old_home, visit, served):
    url = served(seed=None)
    cookie = {"name": f"gobblers-{url.split(':')[2][:-1]}", "value": "a" * 32, "url": url}
    tab = visit(url, prepare=lambda page: page.context.add_cookies([cookie]))
    for streak, moves in [("1", "L@b3 L@b2 M@a3"), ("2", "L@c1 L@b2")]:  # default's, portable's
        expect(tab.locator("#difficulty")).to_have_text("Normal")
        assert (tab.figures("streak", "best"), tab.saved()[0]) == ([streak, "2"], moves.split())
        expect(tab.button("Revisar")).to_have_attribute("aria-disabled", "false")
        tab.press("Desistir")
        tab.press("Nova partida")
        tab.reload()
    assert tab.figures("streak", "plies_left") == ["0", "60"]


def test_the_review_opens_on_the_deciding_move_and_offers_the_plain_slip(solver, visit, served):
    tab = visit(served("L@b2 L@a2 M@c2"))
    tab.play("M@a1 S@c3 S@b1")
    tab.press("Review")
    expect(tab.dialog).to_contain_text("Your move 1: a medium piece on a1. That let the AI force")
    for part in (".cell.played", ".cell.better", "polygon.played", "polygon.better"):
        expect(tab.dialog.locator(part)).to_be_visible()
    tab.button("Forward").dblclick()  # here both taps count
    expect(tab.dialog).to_contain_text("Your move 2")
    tab.keyboard.press("ArrowLeft")
    expect(tab.dialog.locator(".tray .piece")).to_have_count(11)
    tab.press("Show the last plain slip")
    expect(tab.dialog).to_contain_text(re.compile("Your move 3: .* The AI threatens a2-b2-c2"))
    marked = tab.dialog.locator(".cell.threat")
    assert [cell.get_attribute("data-name") for cell in marked.all()] == ["a2", "b2", "c2"]


@pytest.mark.parametrize("change", ["Practice", "Difficulty"])
def test_a_lost_round_can_be_reviewed_after_a_change(change, solver, visit, served):
    tab = visit(served()).go_to(ABOUT_TO_UNCOVER)
    tab.play("a3-c1")
    tab.press(change)
    if change == "Difficulty":
        tab.get_by_label("Gentle").click()
        tab.dialog.get_by_role("button", name="New run").press("Enter")
    expect(tab.figure("plies_left")).to_have_text("60")
    tab.press("Review")
    expect(tab.dialog).to_contain_text("That uncovered a line for the AI")
    expect(tab.dialog).not_to_contain_text(re.compile("threat", re.IGNORECASE))


@pytest.fixture
def build(solver, monkeypatch):
    """The table is missing. A build stands at 40% until `end`, or raises one of the `failures`."""
    table = table_path()
    built = table_path().readlink()
    table.unlink()
    control = types.SimpleNamespace(end=threading.Event(), failures=[])

    def build_table(report):
        if control.failures:
            raise control.failures.pop()
        report(0.4)
        control.end.wait()
        table.parent.mkdir(parents=True, exist_ok=True)  # the test may have ended
        table.symlink_to(built)

    monkeypatch.setattr("gobblers.play.answers.build_table", build_table)
    yield control
    control.end.set()


def test_every_round_asked_for_while_the_table_builds_is_shown(build, visit, served):
    tab = visit(served()).go_to(ABOUT_TO_UNCOVER)
    tab.play("a3-c1")
    tab.press("Review")
    tab.press("Build it")
    expect(tab.notice).to_contain_text("You can play on.")
    tab.go_to(ABOUT_TO_WIN, wins=2).play("M@c1")
    expect(tab.locator("#badge")).to_have_text("40%")
    tab.locator("#review").click()
    expect(tab.notice).to_contain_text("You can play on.")
    tab.go_to(ABOUT_TO_WIN, wins=4).play("M@c1")
    build.end.set()
    expect(tab.notice).to_have_text("The review is ready.")
    for waiting, number in [("2", 1), ("1", 3), ("", 5)]:
        expect(tab.locator("#badge")).to_have_text(waiting)
        tab.locator("#review").press("Enter")
        expect(tab.dialog).to_contain_text(f"Review of round {number}")
        tab.press("Close")


def test_a_failed_build_is_told_in_portuguese_and_can_be_tried_again(build, visit, served):
    build.failures.append(GobblersError("the disk is too full"))
    build.failures[0].__cause__ = OSError(errno.ENOSPC, "")
    tab = visit(served("S@a3 S@b3"), locale="pt-BR")
    tab.play("L@a1 L@b1 M@c1")
    tab.press("Revisar")
    tab.press("Criar")
    expect(tab.notice).to_contain_text(re.compile(r"^Não é possível .*: o disco está cheio\.$"))
    tab.locator("#review").press("Enter")
    tab.press("Criar")
    expect(tab.locator("#badge")).to_have_text("40%")
    expect(tab.locator("main")).not_to_contain_text("disco")


def test_a_round_stays_unsent_while_the_server_hangs(visit, served):
    tab = visit(served()).go_to(ABOUT_TO_WIN, wins=2)
    held = []
    tab.route("**/python/finished", lambda route: held.append(route.request))
    tab.play("M@c1")
    assert (len(held), BestStreak().value) == (1, 0)
    other = visit(tab.url, beside=tab)  # as if the first had been closed
    expect(other.news).to_contain_text("A new best!")
    assert BestStreak().value == 3


def test_only_one_of_two_browsers_is_told_of_a_new_best(visit, served):
    url = served()
    tabs = [visit(url).go_to(ABOUT_TO_WIN, wins=2) for _ in range(2)]
    for tab in tabs:
        with tab.expect_response("**/python/finished"):
            tab.play("M@c1")
    expect(tabs[0].news).to_contain_text("A new best!")
    expect(tabs[1].news).to_have_text("You win! Three in a row: a1-b1-c1.")


def test_a_player_that_raises_is_not_called_a_silent_server(visit, served):
    tab = visit(served(types.SimpleNamespace(choose=lambda *_: 1 / 0)))
    tab.make("L@b2")
    expect(tab.notice).to_contain_text("failed with ZeroDivisionError")


def test_the_review_says_that_a_block_stopped_the_threat(solver, visit, served):
    tab = visit(served()).go_to("L@b2 S@a1 S@c2 L@a2 L@a3 S@b1")
    tab.play("M@c1")
    tab.press("Review")
    expect(tab.dialog).to_be_visible()
    for _ in range(7):
        tab.keyboard.press("ArrowLeft")
    for _ in range(4):
        tab.keyboard.press("ArrowRight")
    expect(tab.dialog).to_contain_text("That stopped the AI's threat on a1-a2-a3.")
    expect(tab.dialog.locator(".cell.threat")).to_have_count(0)
