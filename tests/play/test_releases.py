"""Exporting a site again under an installed worker, with slow, dropped and cached files."""

import functools
import http.server
import json
import shutil
import threading
import time

import pytest
from helpers import ROOT
from playwright.sync_api import expect

from gobblers.agents import Ladder, NetPlayer, Tier

pytestmark = pytest.mark.extended
UNDER_WAY = "L@a1 S@a3"
UNTIL_THE_NEW_COPY_IS_ALONE = """async () => {
    for (let tries = 0; tries < 400; tries++) {
        const names = await caches.keys();
        if (names.length === 1 && names[0].includes("release")) return;
        await new Promise((resolve) => setTimeout(resolve, 50));
    }
    throw new Error("the new worker never took over");
}"""


class Host:
    """A file host whose `fault(handler)` may answer in its place, by returning something."""

    def __init__(self, folder, running):
        self.folder = folder
        self.fault = lambda handler: None
        self.cache_control = "no-cache"
        self.ended = threading.Event()
        host = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                del self.headers["If-Modified-Since"]  # two exports may fall into one second
                if not host.fault(self):
                    super().do_GET()

            def end_headers(self):
                self.send_header("Cache-Control", host.cache_control)
                super().end_headers()

        handler = functools.partial(Handler, directory=folder.parent)
        self.url = running(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)) + "site/"

    def go_offline(self):
        self.fault = lambda handler: "hangs up"


@pytest.fixture
def host(exported, running, tmp_path):
    started = Host(shutil.copytree(exported, tmp_path / "site"), running)
    yield started
    started.ended.set()


@pytest.fixture
def install(visit):
    def open_and_wait(url, **options):
        tab = visit(url, service_workers="allow", **options)
        tab.wait_for_function("navigator.serviceWorker.controller")
        return tab

    return open_and_wait


@pytest.fixture
def export(cli, host):
    return lambda *flags: cli("export", "--web", host.folder, *flags)


@pytest.fixture
def own_ladder(untrained, tmp_path):
    return Ladder((Tier(0, None, NetPlayer(untrained, 0)),)).save(tmp_path / "own")


def shows(tab, difficulty, **figures):
    expect(tab.locator("#difficulty")).to_have_text(difficulty)
    for key, value in figures.items():
        expect(tab.figure(key)).to_have_text(str(value))
    tab.settle()


@pytest.mark.parametrize("late", ["/site.json", "/site-", "/ladder-", "/worker.js"])
def test_a_late_file_never_mixes_two_releases(late, host, install, export):
    tab = install(host.url)
    tab.store({"gobblers:default:best": {"version": 2, "best": 1}})
    export("--ladder", "gentle")
    host.fault = lambda handler: late in handler.path and time.sleep(3.5)
    tab.reload()
    shows(tab, "Standard", tier="1/6", best=1)  # the installed release, whole
    shows(tab, "Gentle", tier="1/10", best=0)
    tab.go_to("L@a1 S@a3 L@b1 S@b3", wins=6).play("M@c1")
    assert json.loads(tab.stored("gobblers:default:best"))["best"] == 1
    assert json.loads(tab.stored("gobblers:gentle:best"))["best"] == 7


@pytest.mark.parametrize("answer", [404, "another file"])
def test_a_release_with_a_dropped_file_waits_until_it_is_whole(
    answer, own_ladder, host, install, export
):
    tab = install(host.url)
    export("--ladder", own_ladder)
    asked = threading.Event()

    def drop_the_net(handler):
        if handler.path.endswith(".bin"):
            asked.set()
            handler.path = "/site/missing" if answer == 404 else "/site/index.html"

    host.fault = drop_the_net
    tab.reload()
    assert asked.wait(20)
    tab.go_to("L@b2", wins=8)  # the top tier's net is in the copy alone
    shows(tab, "Standard", plies_left=58)
    host.fault = lambda handler: None
    tab.page.reload()
    shows(tab, "Custom")


def test_a_cached_host_moves_on_and_stays_there_offline(host, install, visit, export):
    host.cache_control = "max-age=600"
    tab = install(host.url)
    export("--ladder", "gentle")
    second = visit(host.url, beside=tab, settle=False)
    shows(second, "Gentle")
    shows(tab, "Gentle")
    second.play("L@b2")
    host.go_offline()
    second.reload()
    shows(second, "Gentle", plies_left=58)


def test_without_a_worker_a_cached_page_moves_on_too(host, visit, export):
    host.cache_control = "max-age=600"
    tab = visit(host.url)
    export("--ladder", "gentle")
    shows(visit(host.url, beside=tab, settle=False), "Gentle", tier="1/10")


def test_a_run_goes_on_if_the_site_still_offers_its_ladder(host, install, export):
    tab = install(host.url).go_to(UNDER_WAY, wins=2)
    export("--ladder", "gentle")
    tab.page.reload()
    tab.wait_for_function("localStorage['gobblers:gentle:run']")
    shows(tab, "Standard", streak=2, plies_left=58)


def test_a_run_whose_ladder_is_gone_is_mentioned_and_kept(own_ladder, host, install, export):
    tab = install(host.url).go_to(UNDER_WAY, wins=2)
    export("--ladder", own_ladder)
    tab.page.reload()
    shows(tab, "Custom", streak=0)
    expect(tab.notice).to_contain_text("no longer has the difficulty of your run")
    export()
    tab.page.reload()
    shows(tab, "Standard", streak=2)


def test_the_copy_opens_without_waiting_for_a_host_that_never_answers(host, install):
    tab = install(host.url)
    host.fault = lambda handler: host.ended.wait()
    tab.goto(host.url, timeout=2900)  # a worker that asked the host first would need longer
    tab.play("L@b2")
    shows(tab, "Standard", plies_left=58)


def refuse_folders(handler):
    if handler.path.endswith("/"):
        handler.send_error(403)
        return True
    return False


def redirect_the_index(handler):
    if handler.path.endswith("/index.html"):
        handler.send_response(307)
        handler.send_header("Location", handler.path.removesuffix("index.html"))
        handler.end_headers()
        return True
    return False


@pytest.mark.parametrize("fault", [refuse_folders, redirect_the_index])
def test_it_plays_offline_whichever_address_the_host_gives_the_page(fault, host, install):
    host.fault = fault
    tab = install(host.url, page="index.html")
    host.go_offline()
    tab.goto(host.url + "index.html?from=a-link")
    tab.play("L@b2")
    shows(tab, "Standard", plies_left=58)


def test_the_copy_gives_way_to_another_site_at_its_address(host, install):
    tab = install(host.url)
    shutil.rmtree(host.folder)
    host.folder.mkdir()
    (host.folder / "index.html").write_text("<h1>My blog</h1>")
    tab.page.reload()
    expect(tab.locator("h1")).to_have_text("My blog")


@pytest.mark.parametrize("cache_control", ["no-cache", "max-age=600"])
def test_a_site_installed_from_version_0_2_moves_on_with_its_streaks(
    cache_control, host, install, visit, export
):
    """`installed-site` is that release's export of the shipped ladders, without their nets."""
    for file in host.folder.iterdir():
        if file.suffix != ".bin":
            file.unlink()
    shutil.copytree(ROOT / "tests/formats/v4/installed-site", host.folder, dirs_exist_ok=True)
    host.cache_control = cache_control
    tab = install(host.url).go_to(UNDER_WAY, wins=2)
    tab.store({"gobblers:default:best": {"version": 2, "best": 5}})
    assert export().code == 0
    assert not (host.folder / "main.js").exists()
    tab.goto(host.url)
    watcher = tab.context.new_page()  # which no worker loads again
    watcher.goto(host.url + "icon.png")
    watcher.evaluate(UNTIL_THE_NEW_COPY_IS_ALONE)
    watcher.close()
    host.go_offline()
    tab.context.new_cdp_session(tab.page).send("Network.clearBrowserCache")
    tab = visit(host.url, beside=tab)
    expect(tab.locator("#save")).to_be_visible()
    shows(tab, "Standard", streak=2, best=5, plies_left=58)
    assert tab.evaluate("fetch('./').then(() => 'online', () => 'offline')") == "offline"
