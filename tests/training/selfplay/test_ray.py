"""Each test starts a real Ray of its own, on loopback, in a child process."""

import ipaddress
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
from helpers import GOBBLERS, ROOT, family, gone, run, wait_until

from gobblers.agents import Checkpoint

pytestmark = pytest.mark.extended
FLAGS = ("--preset", "smoke", "--actors", "2", "--iterations", "100")


def titled(processes, word):
    found = []
    for process in processes:
        try:
            found += [process] * (word in " ".join(process.cmdline()))
        except psutil.Error:
            continue
    return found


def playing(trainer):
    return titled(family(trainer), "_Worker.play")


def test_a_killed_actor_is_replaced_and_a_joined_cluster_gives_the_same_weights(start, tmp_path):
    trainer = start(*GOBBLERS, "train", "--out", tmp_path / "local", *FLAGS, stderr=subprocess.PIPE)
    victims = []
    wait_until(lambda: victims.extend(playing(trainer)) or victims)
    victims[0].kill()
    assert "Finished after 100 iterations" in trainer.communicate()[1]
    assert trainer.returncode == 0

    program = "from gobblers.training.selfplay.ray import connected\n"
    program += "with connected(None, 2) as ray:\n"
    program += "    print(ray.get_runtime_context().gcs_address, flush=True); input()"
    cluster = start(sys.executable, "-c", program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    address = cluster.stdout.readline().strip()
    assert address.startswith("127.0.0.1:")
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    joined = run(
        "train", "--out", tmp_path / "joined", *FLAGS, "--ray-address", address, env=on_loopback
    )
    assert joined.returncode == 0, joined.stderr
    cluster.stdin.write("\n")
    cluster.stdin.flush()
    cluster.wait()
    nets = (Checkpoint.load(tmp_path / name / "latest.safetensors") for name in ("local", "joined"))
    np.testing.assert_equal(*(net.weights for net in nets))


def test_a_local_ray_keeps_to_loopback_and_dies_with_the_trainer(start, tmp_path):
    trainer = start(*GOBBLERS, "train", "--out", tmp_path / "run", *FLAGS[:4], "--minutes", "30")
    wait_until(lambda: playing(trainer))
    processes = [psutil.Process(trainer.pid), *family(trainer)]
    numbers = {process.pid for process in processes}
    sockets = [socket for socket in psutil.net_connections("inet") if socket.pid in numbers]
    assert any(socket.status == psutil.CONN_LISTEN for socket in sockets)
    for socket in sockets:
        address = ipaddress.ip_address(socket.laddr.ip.removeprefix("::ffff:"))
        assert address.is_loopback, socket
    # Whatever Ray calls the process that gathers usage data, it is none of these.
    needed = ("gcs_server", "raylet", "log_monitor", "monitor.py", "agent", "Agent", "ray::IDLE")
    needed += ("ray::_Worker", "default_worker.py", "selfplay.ray", "gobblers train")
    known = {process for word in needed for process in titled(processes, word)}
    assert [
        process.cmdline() for process in set(titled(processes, "")) - known if not gone([process])
    ] == []
    assert titled(processes, "raylet")[0].environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    trainer.kill()
    wait_until(lambda: gone(processes), seconds=40)  # left alone, Ray's agents take 60


def test_a_model_in_files_that_the_actors_lack_trains_on_loopback_and_leaves_nothing_set(tmp_path):
    (tmp_path / "code").mkdir()
    shutil.copy(ROOT / "tests/own_nets.py", tmp_path / "code/parts.py")
    (tmp_path / "code/mine.py").write_text("import parts\ndef make():\n    return parts.Conv(4)\n")
    program = """
import dataclasses, os, shutil, sys, ray
sys.path.append("code")
import mine
shutil.rmtree("code")
from gobblers.training import PRESETS, train
settings = dataclasses.replace(PRESETS["smoke"], actors=2, iterations=3)
before = dict(os.environ)
show = lambda _: print(ray.nodes()[0]["NodeManagerAddress"])
train("run", settings, model=mine.make, on_iteration=show)
assert ray._private.ray_constants.ENABLE_RAY_CLUSTER and not ray.is_initialized()
ours = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"}
assert not ours & (os.environ.keys() - before)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["127.0.0.1"] * 3
    assert Checkpoint.load(tmp_path / "run/latest.safetensors").training["positions"] == 3 * 512
