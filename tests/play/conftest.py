"""Headless Chromium, and the two things that it can open: a server's page and the static site."""

import functools
import http.server
import os
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from gobblers.agents import Ladder
from gobblers.cli.play import _warm_up
from gobblers.env import legal_masks, parse_move
from gobblers.env.streak import OneOpponent
from gobblers.play.site import export_site
from gobblers.play.stored import BestStreak, Setup
from gobblers.play.web import create_app

expect.set_options(timeout=30_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames:
            item.add_marker(pytest.mark.extended)


class Tab:
    """A page as a player uses it. The rest is Playwright's `Page`."""

    def __init__(self, page):
        self.page, self.news, self.notice = page, page.locator("#news"), page.locator("#notice")
        self.dialog = page.get_by_role("dialog")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        expect(self.locator("body")).to_have_attribute("aria-busy", "false")

    def reload(self):
        self.page.reload()
        self.settle()

    def place(self, source):
        return self.locator(f"{'#board' if source < 9 else '#dark'} [data-source='{source}']")

    def figure(self, key):
        return self.locator(f"[data-key='{key}'] dd")

    def button(self, name):
        return self.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def play(self, moves):
        for move in moves.split():
            for source in divmod(parse_move(move), 9):
                self.place(source).click()
            self.settle()

    def hold_move(self, move):
        """Tap a move, and return its request, which has not been sent on."""
        held = {}
        self.route("**/api/move", lambda route: held.update(route=route), times=1)
        for source in divmod(parse_move(move), 9):
            self.place(source).click()
        while not held:
            self.wait_for_timeout(10)
        return held["route"]

    def stop_time(self):
        """Timers then wait for `clock.run_for`, however slow the machine is."""
        self.clock.install(time=0)
        self.clock.pause_at(3600)


@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium):
    """Open a URL in a new browser, or beside another tab, after `prepare(page)`.

    The page may raise no error, and ask for nothing outside that URL.
    """
    faults = []

    def open_one(url, beside=None, prepare=lambda page: None, **options):
        options.setdefault("reduced_motion", "reduce")
        page = (beside.context if beside else chromium.new_context(**options)).new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda m: m.type == "error" and "to load" not in m.text and faults.append(m)
        )
        page.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
        prepare(page)
        page.goto(url)
        (tab := Tab(page)).settle()
        return tab

    yield open_one
    for context in chromium.contexts:
        context.close()
    assert faults == []


@pytest.fixture
def running():
    """Run a server in a thread until the test ends, and return its URL."""
    servers = []

    def run(server):
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_address[1]}/"

    yield run
    for server in servers:
        server.shutdown()
        server.server_close()


class Rival:
    """Plays the first legal move of a list."""

    def __init__(self, moves):
        self.actions = list(map(parse_move, moves.split()))

    def choose(self, states, rng):
        legal = legal_masks(states)[0]
        return [next((action for action in self.actions if legal[action]), legal.argmax())]


@pytest.fixture
def served(running):
    """The URL of a server that plays these moves, or else the default ladder on a seed."""
    _warm_up(Ladder.load(), "en")  # as `play` does, or the page gives up while kernels compile

    def serve(moves=None, practice=False, seed=12):
        opponents = OneOpponent(Rival(moves)) if moves else Ladder.load()
        app = create_app(Setup(opponents, BestStreak(), practice, seed), None, "127.0.0.1")
        return running(make_server("127.0.0.1", 0, app, threaded=True))

    return serve


@pytest.fixture(scope="session")
def file_host(tmp_path_factory):
    export_site(Ladder.load("portable"), (root := tmp_path_factory.mktemp("host")) / "my games/g")
    return root


@pytest.fixture
def site(file_host, running):
    """The URL of the exported site, under a sub-path of a plain file server."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=file_host)
    return running(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)) + "my%20games/g/"


@pytest.fixture(params=["served", "site"])
def either(request):
    """The URL of each in turn."""
    found = request.getfixturevalue(request.param)
    return found() if callable(found) else found
