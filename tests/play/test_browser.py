"""The served page in a browser: whole runs, restarts, the review, and a server in trouble."""

import errno
import re
import subprocess
import threading
import types

import numpy as np
import pytest
from helpers import GOBBLERS
from playwright.sync_api import expect

from gobblers.agents import Ladder, load_player
from gobblers.agents.solver import table_path
from gobblers.env import GobblersError
from gobblers.play.session import Session
from gobblers.play.stored import BestStreak, Setup

SEED = 5


class Server:
    """`gobblers play --web`, which can be started again on its port."""

    def __init__(self):
        self.process, self.port = None, 0

    def stop(self):
        if process := self.process:
            process.terminate()
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode == 0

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
    yield (started := Server())
    started.stop()


def test_a_whole_run(solver, visit, server):
    """A twin of the server's session, on the same seed, tells the simulated human the position."""
    tab, rng = visit(url := server.start("--seed", SEED)), np.random.default_rng(0)
    twin = Session(Setup(Ladder.load(), BestStreak(), True, SEED))
    while not twin.streak_over:
        if twin.streak.winner:
            expect(tab.news).to_contain_text("win the round")
            expect(tab.locator(".line")).to_have_count(3)
            tab.press("Next round")
            twin.go_on()
            tab.reload()
        human = load_player("perfect" if twin.streak.wins < 2 else "random")
        action = int(human.choose(np.array([twin.streak.state]), rng)[0])
        tab.place(action // 9).click()
        expect(tab.locator(".target")).to_have_count(
            sum(a // 9 == action // 9 for a in twin.legal_actions())
        )
        tab.place(action % 9).click()
        twin.move(action)
        tab.settle()
        expect(tab.figure("plies_left")).to_have_text(twin.figures()["plies_left"])
        expect(tab.figure("tier")).to_have_text(twin.figures()["tier"])
    expect(tab.news).to_contain_text(f"ends with a streak of {twin.streak.wins}")
    assert BestStreak().value == twin.streak.wins >= 2
    tab.button("Review").click()
    expect(tab.dialog).to_contain_text("would have")
    tab.press("Close")
    tab.press("New run")
    expect(tab.figure("streak")).to_have_text("0")
    expect(visit(url).figure("best")).to_have_text(str(twin.streak.wins))


def test_a_run_outlives_the_server_and_an_old_tab_plays_into_no_other_game(visit, server):
    tab = visit(url := server.start("--seed", SEED), locale="pt-BR")
    tab.play("L@b2")
    server.start("--seed", SEED)
    tab.play("b2-a1" if not tab.place(0).locator(".piece").count() else "b2-c3")
    expect(tab.figure("plies_left")).to_have_text("56")

    server.start("--ladder", "gentle")
    visit(url, beside=tab)
    tab.place(11).click()
    tab.locator(".target").first.click()
    expect(tab.notice).to_contain_text("não está aberto")
    expect(tab.figure("plies_left")).to_have_text("60")

    server.start("--seed", SEED)
    tab.reload()
    expect(tab.figure("plies_left")).to_have_text("56")


def test_giving_up_asks_and_offers_the_ladders(visit, served):
    BestStreak().record(3)
    tab = visit(served())
    tab.play("L@b2")
    tab.button("Give up").press("Enter")
    tab.keyboard.press("Enter")
    tab.settle()
    assert [tab.figure(key).inner_text() for key in ("plies_left", "best")] == ["58", "3"]
    tab.button("Give up").click()
    tab.get_by_label("Gentle").check()
    tab.button("New run").click()
    expect(tab.figure("ladder")).to_have_text("Gentle")
    assert [tab.figure(key).inner_text() for key in ("plies_left", "best")] == ["60", "0"]


def test_the_review_opens_on_the_move_that_threw_the_round_away(solver, visit, served):
    tab = visit(served("L@b2 L@a2 M@c2"))
    tab.play("M@a1 S@c3 S@b1")
    tab.button("Review").click()
    expect(tab.dialog).to_contain_text("Your move 1: a medium piece on a1. That let the AI force")
    expect(tab.dialog).to_contain_text("threw the round away")
    for part in (".cell.played", ".cell.better", "polygon.played", "polygon.better"):
        expect(tab.dialog.locator(part)).to_be_visible()
    expect(tab.dialog.locator(".tray .piece")).to_have_count(12)
    tab.button("Forward").click()
    expect(tab.dialog).to_contain_text("The AI's move 1")
    expect(tab.dialog.locator(".tray .piece")).to_have_count(11)
    for _ in range(3):
        tab.keyboard.press("ArrowRight")
    expect(tab.dialog).to_contain_text(re.compile("Your move 3: .* The AI threatens a2-b2-c2"))
    marked = tab.dialog.locator(".cell.threat")
    assert [cell.get_attribute("data-name") for cell in marked.all()] == ["a2", "b2", "c2"]
    expect(tab.dialog.locator("polygon.threat")).to_be_visible()


@pytest.fixture
def build(solver, monkeypatch):
    """The table is missing. A build stands at 40% until `end`, or raises one of the `failures`."""
    table, built = table_path(), table_path().readlink()
    table.unlink()
    control = types.SimpleNamespace(end=threading.Event(), failures=[])

    def build_table(report):
        if control.failures:
            raise control.failures.pop()
        report(0.4)
        control.end.wait()
        table.symlink_to(built)

    monkeypatch.setattr("gobblers.play.review.build_table", build_table)
    yield control
    control.end.set()


@pytest.mark.parametrize("meanwhile", ["play on", "practice", "another ladder"])
def test_the_round_asked_for_waits_for_the_table(meanwhile, build, visit, served):
    tab = visit(served())
    tab.play("M@c1 M@b2 L@a1 b2-c3 L@a3")
    tab.button("Review").click()
    tab.press("Build it")
    tab.reload()
    expect(tab.locator("#review")).to_have_text("Review 40%")
    if meanwhile == "play on":
        tab.press("New run")
        while tab.locator("#next").is_hidden():
            tab.locator("#table button[aria-disabled='false']").last.click()
            tab.locator(".target").first.click()
            tab.settle()
    elif meanwhile == "practice":
        tab.press("Practice")
    else:
        tab.button("Difficulty").click()
        tab.get_by_label("Gentle").check()
        tab.dialog.get_by_role("button", name="New run").click()
        expect(tab.figure("ladder")).to_have_text("Gentle")
    build.end.set()
    expect(tab.notice).to_have_text("The review is ready.")
    tab.button("Review").click()
    expect(tab.dialog).to_contain_text("The round that you asked for")
    expect(tab.dialog).to_contain_text("Your move 4: the medium piece from b2 to c3.")


def test_a_failed_build_is_told_in_portuguese_and_forgotten_at_the_next(build, visit, served):
    build.failures.append(GobblersError("the disk is too full"))
    build.failures[0].__cause__ = OSError(errno.ENOSPC, "")
    tab = visit(served("S@a3 S@b3"), locale="pt-BR")
    tab.play("L@a1 L@b1 M@c1")
    tab.button("Revisar").click()
    tab.press("Criar")
    expect(tab.notice).to_contain_text(re.compile(r"^Não é possível .*: o disco está cheio\.$"))
    tab.button("Revisar").click()
    tab.press("Criar")
    expect(tab.locator("#review")).to_have_text("Revisar 40%")
    expect(tab.locator("main")).not_to_contain_text("disco")


def test_a_server_that_hangs_is_given_up_on(visit, served):
    tab = visit(served("L@b2"), viewport={"width": 360, "height": 640})
    tab.stop_time()
    held = tab.hold_move("S@a1")
    tab.clock.run_for(1000)
    expect(tab.news).to_have_text("The AI is thinking…")
    tab.button("How to play").click()
    expect(tab.dialog).to_contain_text("Practice has hints")
    tab.keyboard.press("Escape")
    held.fetch()  # the move is played, but its answer never comes
    tab.clock.run_for(20_000)
    expect(tab.notice).to_have_text("The server does not answer.")
    expect(tab.news).not_to_contain_text("thinking")
    tab.press("Try again")
    expect(tab.figure("plies_left")).to_have_text("58")
    expect(tab.notice).to_be_empty()


def test_a_retried_winning_move_and_a_second_enter_keep_the_result(visit, served):
    tab = visit(served("S@a3 S@b3 M@a2", practice=True))
    tab.play("L@a1 L@b1")
    tab.route("**/api/move", lambda route: (route.fetch(), route.abort()), times=1)
    tab.play("M@c1")
    expect(tab.notice).to_contain_text("does not answer")
    tab.play("M@c1")
    expect(tab.news).to_contain_text("You win the round")
    expect(tab.notice).to_be_empty()

    tab.press("Undo")
    tab.place(10).press("Enter")
    tab.place(2).press("Enter")
    tab.settle()
    tab.keyboard.press("Enter")
    tab.settle()
    expect(tab.news).to_contain_text("You win the round")


def test_the_page_explains_itself_against_one_player(visit, served):
    tab = visit(served("L@b2 b2-c3"))
    expect(tab.locator("#rules")).to_contain_text(tab.figure("opponent").inner_text()[:10])
    expect(tab.locator("#rules")).not_to_contain_text("streak")
    tab.play("S@a1")
    small = [tab.place(n).locator(".piece").first.bounding_box()["width"] for n in (0, 9)]
    assert small[0] == pytest.approx(small[1], abs=2)
    for source, reason in [(1, "no piece on b1"), (4, "is the AI's"), (9, ""), (4, "cannot cover")]:
        tab.place(source).click(force=True)
        expect(tab.news).to_contain_text(reason)
    tab.place(1).click()
    expect(tab.locator(".left")).to_have_attribute("data-name", "b2")
    tab.button("Practice").click()
    expect(tab.dialog).to_contain_text("erases the score")
    tab.dialog.get_by_role("button", name="Start again").click()
    expect(tab.news).to_contain_text("You ended that match at 0-0-0.")
