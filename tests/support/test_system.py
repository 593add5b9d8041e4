"""Files, commands in messages, and standard error."""

import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import GOBBLERS

from gobblers.agents import Checkpoint
from gobblers.support.errors import command_line
from gobblers.support.files import waiting_lines, write_atomically


def test_writing_to_a_symbolic_link_replaces_its_target(tmp_path):
    (tmp_path / "target").write_bytes(b"old")
    (tmp_path / "link").symlink_to("target")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_a_short_first_line_is_handed_over_without_waiting_for_more():
    reading, writing = os.pipe()
    with (
        open(reading, "rb") as lines,
        ThreadPoolExecutor() as pool,
        open(writing, "wb", buffering=0) as keyboard,
    ):
        keyboard.write(b"q\n")
        first = pool.submit(next, waiting_lines(lines))
        assert first.result(timeout=30) == ["q"]


def test_a_command_in_a_message_can_be_pasted_and_holds_no_control_characters():
    assert shlex.split(command_line("gobblers", "my runs/it's")) == ["gobblers", "my runs/it's"]
    assert "\x1b" not in command_line("gobblers", "a\x1b[2J")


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
    assert done.returncode == 0
    assert done.stdout == b""
    assert Checkpoint.load(tmp_path / "run/latest.safetensors").training["iteration"] == 12


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_that_kills_a_writer_leaves_the_old_file_and_no_unfinished_one(name, tmp_path):
    (tmp_path / "data").write_text("old")
    program = f"""
import pathlib, signal
from gobblers.support.files import replacing
with replacing(pathlib.Path("data")) as file:
    file.write(b"new")
    signal.raise_signal(signal.{name})
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False)
    assert done.returncode == -getattr(signal, name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("data", "old")]
