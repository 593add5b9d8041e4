"""`compare` on a Ray cluster of two hosts: network namespaces with a cable, and no way out."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import GOBBLERS

from gobblers.training import report

pytestmark = pytest.mark.extended
ADDRESSES = ("10.77.0.1", "10.77.0.2")
# As in our own start of Ray, the API server is left out, since it would look for a cloud.
HEAD = """
import sys, time, ray
from unittest import mock
with mock.patch("ray._private.node.Node.start_api_server"):
    ray.init("local", num_cpus=1, num_gpus=0, resources={"TPU": 0}, include_dashboard=False,
        object_store_memory=100 << 20, _node_ip_address=sys.argv[1], _temp_dir=sys.argv[2])
print(ray.get_runtime_context().gcs_address, flush=True)
while len(ray.nodes()) < 2:
    time.sleep(0.2)
print("joined", flush=True)
input()
"""
RECIPE = """
import os, pathlib, time

def schedule(progress):
    hosts = pathlib.Path(__file__).with_name("hosts")
    (hosts / str(os.stat("/proc/self/ns/net").st_ino)).touch()
    while len(list(hosts.iterdir())) < 2:
        time.sleep(0.1)
    return 1
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


@pytest.fixture
def hosts():
    """The words that run a command on each of the two."""
    names = [f"gob{os.getpid()}{letter}" for letter in "ab"]
    try:
        ip(f"netns add {names[0]}")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces need iproute2 and root")
    try:
        ip(f"netns add {names[1]}")
        ip(f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield [("ip", "netns", "exec", name) for name in names]
    finally:
        for name in names:
            subprocess.run(f"ip netns pids {name} | xargs -r kill -9", shell=True, check=False)
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_runs_are_tasks_on_both_hosts_and_share_a_folder(
    hosts, solver, start, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    scratch = tempfile.mkdtemp()  # since the paths of Ray's sockets must be short
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    head = start(*hosts[0], sys.executable, "-c", HEAD, ADDRESSES[0], scratch, **pipes)
    address = head.stdout.readline().strip()
    node = f"--address {address} --node-ip-address {ADDRESSES[1]} --num-cpus 1 --num-gpus 0"
    node += ' --resources {"TPU":0} --object-store-memory 104857600 --block'
    start(*hosts[1], Path(sys.executable).with_name("ray"), "start", *node.split())
    assert head.stdout.readline() == "joined\n"

    (tmp_path / "hosts").mkdir()
    (tmp_path / "recipe.py").write_text(RECIPE)
    flags = "--grid preset=smoke --seeds 2 --positions 50 --last-only --out out --jobs 2"
    command = [*hosts[0], *GOBBLERS, "compare", *flags.split(), "--recipe", "py:recipe.py"]
    subprocess.run([*command, "--ray-address", address], cwd=tmp_path, check=True, timeout=400)
    (arm,) = report(tmp_path / "out").arms.values()
    assert (arm.seeds, arm.made_by[0].cores) == ([0, 1], 1)
    assert len(list((tmp_path / "hosts").iterdir())) == 2
    shutil.rmtree(scratch, ignore_errors=True)
