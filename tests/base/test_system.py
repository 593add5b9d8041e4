"""Cores, files, messages and standard error."""

import contextlib
import errno
import os
import platform
import subprocess
import time

import pytest
from helpers import GOBBLERS

from gobblers import jit as threads
from gobblers.agents import Checkpoint
from gobblers.env import GobblersError
from gobblers.errors import command_line
from gobblers.files import write_atomically


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "400000 100000"}, 4),
        ({"cpu.max": "30000 100000"}, 1),
        ({"cpu.max": "9900000 100000"}, 16),
        ({"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ({"other/cpu.max": "100000 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "600000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_cores_respect_affinity_and_quotas(files, wanted, tmp_path, monkeypatch):
    for name, text in (files | {"ours": "0::/job/step\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "_OUR_CGROUPS", tmp_path / "ours")
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert threads.cpu_count() == wanted


@pytest.mark.parametrize("refusals", [3, 100])
def test_a_replace_that_a_reader_blocks_is_retried_briefly(refusals, tmp_path, monkeypatch):
    waits, real = [], os.replace

    def replace(source, target):
        if len(waits) < refusals:
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(time, "sleep", waits.append)
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(GobblersError, match="denied") if refusals > 3 else contextlib.nullcontext():
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        b"old" if refusals > 3 else b"new"
    ]
    assert sum(waits) < 3


@pytest.mark.parametrize(
    ("system", "word", "quoted"),
    [
        ("Linux", "my runs/it's", "'my runs/it'\"'\"'s'"),
        ("Linux", "a\x1b[2J", "'a\\x1b[2J'"),
        ("Windows", "runs\\first", "runs\\first"),
        ("Windows", "C:\\My runs\\it's", '"C:\\My runs\\it\'s"'),
        ("Windows", "a&b\\", '"a&b\\\\"'),
        ("Windows", "%TEMP%", '""^%"TEMP"^%""'),
    ],
)
def test_commands_are_quoted_for_the_systems_shell(system, word, quoted, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: system)
    assert command_line("gobblers", "--out", word) == f"gobblers --out {quoted}"


@pytest.mark.extended
@pytest.mark.parametrize("how", ["broken pipe", "closed"])
def test_training_goes_on_without_a_standard_error(how, tmp_path):
    command = [*GOBBLERS, "train", "--out", tmp_path / "run", "--preset", "smoke"]
    reading, writing = os.pipe()
    os.close(reading)
    closing = (lambda: os.close(2)) if how == "closed" else None
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=writing, preexec_fn=closing, check=False
    )
    os.close(writing)
    assert (done.returncode, done.stdout) == (0, b"")
    assert Checkpoint.load(tmp_path / "run/latest.safetensors").training["iteration"] == 12
