"""A round in Firefox and in WebKit, through the WebDriver commands that each takes."""

import itertools
import json
import os
import signal
import socket
import subprocess
import urllib.request

import numpy as np
import pytest
from helpers import START, after, wait_until

from gobblers.agents import load_player
from gobblers.env import format_move, winner

pytestmark = pytest.mark.extended
SEEDED = {"version": 2, "seed": 1, "results": {"dark": 0, "draw": 0, "light": 0}, "moves": []}


@pytest.fixture
def launch(tmp_path):
    """Start a program with an empty home, and end it and its children after the test."""
    started = []

    def start(*command):
        env = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
        started.append(subprocess.Popen(command, env=env, start_new_session=True))

    yield start
    for process in started:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


@pytest.fixture
def firefox(installed, launch, tmp_path):
    """Marionette's messages are JSON after their length and a colon."""
    preferences = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
    (tmp_path / "user.js").write_text(preferences)
    launch(installed("firefox-esr", "firefox"), "--headless", "--marionette", "--profile", tmp_path)
    port_file = tmp_path / "MarionetteActivePort"
    wait_until(lambda: port_file.exists() and port_file.read_text())
    address = "127.0.0.1", int(port_file.read_text())
    with socket.create_connection(address, 120) as connection, connection.makefile("rb") as stream:

        def receive():
            return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1), b":")))))

        def command(name, **parameters):
            message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
            connection.sendall(b"%d:%b" % (len(message), message))
            *_, error, result = receive()
            assert error is None
            return result.get("value")

        receive()
        command("NewSession")
        yield command


@pytest.fixture
def webkit(installed, launch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch(installed("xvfb-run"), "-a", installed("WebKitWebDriver"), f"--port={port}")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, body):
        url = f"http://127.0.0.1:{port}/session{path}"
        with direct.open(url, json.dumps(body).encode(), 120) as answer:
            return json.load(answer)["value"]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    session = post("", {"capabilities": {}})["sessionId"]
    paths = {"Navigate": "url", "ExecuteScript": "execute/sync", "PerformActions": "actions"}
    return lambda name, **parameters: post(f"/{session}/{paths[name]}", parameters)


@pytest.mark.parametrize("browser", ["firefox", "webkit"])
def test_a_round_is_won_by_taps_and_drags(browser, solver, site, request):
    command = request.getfixturevalue(browser)

    def value(expression):
        return command("ExecuteScript", script=f"return {expression}", args=[])

    def settle():
        wait_until(lambda: value("document.body?.ariaBusy") == "false", 60)

    def move_to(source):
        place = f"#table :is(.board, .tray.dark) [data-source='{source}']"
        box = value(f'document.querySelector("{place}").getBoundingClientRect().toJSON()')
        x = box["x"] + box["width"] / 2
        y = box["y"] + box["height"] / 2
        return {"type": "pointerMove", "x": int(x), "y": int(y), "duration": 50}

    def moves():
        return json.loads(value("localStorage['gobblers:default:run']"))["moves"]

    command("Navigate", url=site)
    value(f"localStorage['gobblers:default:run'] = '{json.dumps(SEEDED)}'")
    command("Navigate", url=site)
    settle()
    down, up = ({"type": f"pointer{kind}", "button": 0} for kind in ("Down", "Up"))
    human = load_player("perfect")
    rng = np.random.default_rng(0)
    for drags in itertools.cycle([False, True]):
        before = moves()
        state = after(START, " ".join(before))
        if winner(state):
            break
        action = int(human.choose(np.array([state]), rng)[0])
        source, target = map(move_to, divmod(action, 9))
        steps = [source, down, target, up] if drags else [source, down, up, target, down, up]
        command("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])
        wait_until(lambda known=before: moves() != known, 30)
        assert moves()[len(before)] == format_move(action)
        settle()
    assert "You win!" in value("document.getElementById('news').innerText")
    board = value("document.querySelector('.board').getBoundingClientRect().toJSON()")
    assert 200 < board["width"] == pytest.approx(board["height"])
    assert board["bottom"] < value("innerHeight")
