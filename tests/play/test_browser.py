"""The page itself, in headless Chromium."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import GOBBLERS
from playwright.sync_api import expect, sync_playwright

from gobblers._play.best_streak import BestStreak
from gobblers._play.session import Session, Setup
from gobblers.agents import Ladder, load_player

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="no Chromium on PATH"),
]
SEED = 5
expect.set_options(timeout=30_000)


@pytest.fixture
def url():
    command = [*GOBBLERS, "play", "--web", "--port", "0", "--seed", str(SEED)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
        server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0


@pytest.fixture
def open_page(url):
    faults = []

    def open_one(**options):
        page = browser.new_page(**options)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(url) or faults.append(request.url)
        )
        page.goto(url)
        settle(page)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield open_one
    assert faults == []


def settle(page):
    expect(page.locator("#game")).to_have_attribute("aria-busy", "false")


def place(page, source):
    return page.locator(f"{'#board' if source < 9 else '#dark'} [data-source='{source}']")


def figure(page, key):
    return page.locator(f"[data-key='{key}'] dd")


def test_a_whole_run(solver, open_page):
    """A twin of the server's session, on the same seed, tells the simulated human the position."""
    page, rng = open_page(), np.random.default_rng(0)
    twin = Session(Setup(Ladder.load(), BestStreak(), True, SEED))
    while not twin.streak_over:
        if twin.streak.winner:
            expect(page.locator("#news")).to_contain_text("win the round")
            expect(page.locator(".line")).to_have_count(3)
            page.get_by_role("button", name="Next round").click()
            settle(page)
            twin.go_on()
            page.reload()
            settle(page)
        human = load_player("perfect" if twin.streak.wins < 2 else "random")
        action = int(human.choose(np.array([twin.streak.state]), rng)[0])
        place(page, action // 9).click()
        expect(page.locator(".target")).to_have_count(
            sum(a // 9 == action // 9 for a in twin.legal_actions())
        )
        place(page, action % 9).dblclick(force=True)
        twin.move(action)
        settle(page)
        expect(figure(page, "plies_left")).to_have_text(twin.figures()["plies_left"])
        expect(figure(page, "tier")).to_have_text(twin.figures()["tier"])
    expect(page.locator("#news")).to_contain_text(f"ends with a streak of {twin.streak.wins}")
    assert BestStreak().value == twin.streak.wins >= 2
    page.get_by_role("button", name="Review").click()
    expect(page.get_by_role("dialog")).to_contain_text("would have won")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="New run").click()
    expect(figure(page, "streak")).to_have_text("0")
    expect(figure(open_page(), "best")).to_have_text(str(twin.streak.wins))


def test_keyboard_practice_and_portuguese_on_a_phone(open_page):
    page = open_page(viewport={"width": 360, "height": 640}, locale="pt-BR")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Treino").click()
    settle(page)
    large = page.get_by_role("button", name="sua peça grande: 2")
    for targets in (9, 0, 9):  # a second tap cancels
        large.press("Enter")
        expect(page.locator(".target")).to_have_count(targets)
    for key in ("ArrowUp", "ArrowUp", "ArrowLeft", "Space"):
        page.keyboard.press(key)
    page.wait_for_selector(".flying")
    settle(page)
    expect(page.get_by_role("button", name="b2: sua peça grande")).to_be_focused()
    page.get_by_role("button", name="Dica").click()
    expect(page.locator(".target")).to_have_count(1)
    page.get_by_role("button", name="Desfazer").click()
    expect(figure(page, "plies_left")).to_have_text("60")
    page.get_by_role("button", name="English").click()
    expect(page.get_by_role("status")).to_have_text("You start.")
