"""Headless Chromium, and the two things that it can open: a server's page and the static site."""

import functools
import http.server
import json
import os
import shutil
import threading

import pytest
from helpers import ROOT, START, after
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from gobblers.agents import Ladder
from gobblers.env import legal_masks, parse_move
from gobblers.env.logs import Recorder
from gobblers.play.setup import Setup, with_shipped
from gobblers.play.site_folder import export_site
from gobblers.play.web import create_app

expect.set_options(timeout=20_000)
RUN_KEY = """async () => {
    const name = document.querySelector("meta[name=site]")?.content ?? "site.json";
    const { python, ladders } = await (await fetch(name)).json();
    return `gobblers:${python?.game ?? ladders[0].key}:run`;
}"""


class Tab:
    """A page as a player uses it. The rest is Playwright's `Page`."""

    def __init__(self, page):
        self.page = page
        self.news = page.locator("#news")
        self.notice = page.locator("#notice")
        self.dialog = page.get_by_role("dialog")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        """Wait until it is the player's turn, or the round has ended."""
        expect(self.locator("body")).to_have_attribute("aria-busy", "false")

    def reload(self):
        self.page.reload()
        self.settle()

    def place(self, source):
        return self.locator(f"#table :is(.board, .tray.dark) [data-source='{source}']")

    def figure(self, key):
        return self.locator(f"#{key} dd")

    def figures(self, *keys):
        return [self.figure(key).inner_text() for key in keys]

    def button(self, name):
        return self.get_by_role("button", name=name, exact=True)

    def press(self, name):
        """By key, which is never taken for half of a double tap."""
        self.button(name).press("Enter")
        self.wait_for_timeout(50)
        self.settle()

    def make(self, move):
        for source in divmod(parse_move(move), 9):
            self.place(source).press("Enter")

    def play(self, moves):
        for move in moves.split():
            self.make(move)
            self.settle()

    def centre(self, target):
        box = (self.place(target) if isinstance(target, int) else target).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def store(self, entries):
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in entries.items()}
        self.evaluate("texts => void Object.assign(localStorage, texts)", texts)
        self.reload()

    def stored(self, key):
        return self.evaluate("key => localStorage.getItem(key)", key)

    @property
    def run_key(self):
        return self.evaluate(RUN_KEY)

    def go_to(self, moves, wins=0, practice=False):
        """Go on from these moves of both sides, after so many won rounds."""
        run = {"version": 2, "seed": 1, "practice": practice, "moves": moves.split()}
        self.store({self.run_key: run | {"results": {"dark": wins, "draw": 0, "light": 0}}})
        return self

    def saved(self):
        """The moves of this round, and the state that they lead to."""
        run = json.loads(self.stored(self.run_key) or '{"results": {}, "moves": []}')
        ai_starts = run.get("starter") != "human" and sum(run["results"].values()) % 2
        start = START.replace("dark", "light") if ai_starts else START
        return run["moves"], after(start, " ".join(run["moves"]))


@pytest.fixture(scope="session")
def installed():
    """The path of one of some programs. Without any, the test is skipped, except in CI."""

    def find(*names):
        path = next(filter(None, map(shutil.which, names)), None)
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {names[0]} on the PATH")
        return path

    return find


@pytest.fixture(scope="module")
def chromium(installed):
    path = installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium):
    """Open a URL in a new browser, or beside another tab, after `prepare(page)`.

    The page may raise no error, and ask for nothing outside that URL.
    """
    faults = []

    def is_a_fault(message):
        """The browser also logs each file and worker that it could not fetch, which tests cause."""
        no_worker = message.text == "An unknown error occurred when fetching the script."
        return message.type == "error" and "to load" not in message.text and not no_worker

    def open_one(url, beside=None, prepare=lambda page: None, settle=True, page="", **options):
        options = {"reduced_motion": "reduce", "service_workers": "block"} | options
        address = url + page
        page = (beside.context if beside else chromium.new_context(**options)).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: is_a_fault(message) and faults.append(message))
        page.on(
            "request", lambda r: r.url.removeprefix("blob:").startswith(url) or faults.append(r.url)
        )
        prepare(page)
        page.goto(address)
        tab = Tab(page)
        if settle:
            tab.settle()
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


@pytest.fixture
def rival():
    class Rival:
        """Plays the first legal move of a list."""

        def __init__(self, moves):
            self.actions = list(map(parse_move, moves.split()))

        def choose(self, states, rng):
            legal = legal_masks(states)[0]
            return [next((action for action in self.actions if legal[action]), legal.argmax())]

    return Rival


@pytest.fixture
def served(running, rival):
    """The URL of a server for a player, a ladder or a rival's moves; by default, the ladder."""

    def serve(against=None, practice=False, seed=12, record=None, language=None):
        against = rival(against) if isinstance(against, str) else against or Ladder.load()
        setup = Setup(against, practice, seed)
        setup.recorder = record and Recorder(record)
        app = create_app(setup, language, "127.0.0.1")
        return running(make_server("127.0.0.1", 0, app, threaded=True))

    return serve


@pytest.fixture
def hosted(running):
    """The URL of a folder, as a sub-path of a plain file server."""

    def host(folder):
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
        url = running(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        return f"{url}{folder.name.replace(' ', '%20')}/"

    return host


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host") / "my game"
    export_site(with_shipped(Ladder.load()), folder)
    return folder


@pytest.fixture
def site(exported, hosted):
    return hosted(exported)


@pytest.fixture(params=["served", "site"])
def either(request):
    """The URL of each in turn."""
    found = request.getfixturevalue(request.param)
    return found() if callable(found) else found


@pytest.fixture
def old_home(home):
    """What version 0.1.0 saved for the terminal, and for a browser whose cookie is 32 `a`s: a
    streak of 1 on `default`, and one of 2 on `portable`."""
    return shutil.copytree(ROOT / "tests/play/home-v1", home, dirs_exist_ok=True)
