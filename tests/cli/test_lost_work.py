"""No command gives a wrong answer in silence, or loses what it has done."""

import errno
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import GOBBLERS, ROOT, START, run

from gobblers.agents import Ladder, NetPlayer, Tier, load_player
from gobblers.support.errors import GobblersError
from gobblers.training import load_settings
from gobblers.training.evaluation import census, census_progress, match

PLAYER = """
from gobblers.env import legal_masks
import os
class Player:
    asked = 0
    def choose(self, states, rng):
        self.asked += len(states)
        if self.asked > int(os.environ["STOP_AT"]):
            raise KeyboardInterrupt
        return legal_masks(states).argmax(1)
"""


def test_a_census_starts_afresh_once_its_players_code_is_edited(solver, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(census_progress, "SECONDS_BETWEEN_SAVES", 0)
    file = tmp_path / "edited_player.py"
    command = "evaluate", f"py:{file}:Player", "--only", "census", "--positions", 40_000

    def stopped_run():
        monkeypatch.setenv("STOP_AT", "10000")
        done = cli(*command)
        assert done.code == 130
        return done.err

    file.write_text(PLAYER)
    stopped_run()
    assert "Resuming" in stopped_run()
    file.write_text(f"{PLAYER}\n# a comment")
    assert "Resuming" in stopped_run()
    file.write_text(f"{PLAYER}\nPlayer.depth = 2  # an edit that no sample of its moves shows")
    assert "Resuming" not in stopped_run()


def test_a_census_that_cannot_save_its_progress_gives_its_result(solver, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    wanted = census("lookahead:1", 30_000)
    monkeypatch.setattr(census_progress, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(os, "fsync", full)
    assert census("lookahead:1", 30_000) == wanted
    assert capsys.readouterr().err.count("No space left") == 1


@pytest.mark.parametrize("name", ["casual", "random", "champion", "tier:1"])
def test_a_built_in_name_wins_over_a_file(name, untrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = load_player(name)
    untrained.save(name)
    found = load_player(name)
    assert type(found) is type(usual)
    assert not isinstance(found, NetPlayer) or found.checkpoint.shape != untrained.shape
    for path in (f"./{name}", Path(name)):
        assert load_player(path).checkpoint.shape == untrained.shape


def test_a_shipped_ladders_name_wins_over_a_folder(untrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Ladder((Tier(0, None, NetPlayer(untrained)),)).save("gentle")
    assert [len(Ladder.load(name).tiers) for name in ("gentle", "./gentle")] == [10, 1]


def into_a_closed_pipe(*arguments, **options):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        command = [*GOBBLERS, *map(str, arguments)]
        return subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False, **options)


@pytest.mark.extended
def test_a_closed_pipe_stops_answers_but_lets_files_be_finished(solver, cli, tmp_path):
    def command(name):
        files = "--record", tmp_path / f"{name}.jsonl", "--mistakes", tmp_path / f"{name}.txt"
        sizes = "--games", 4, "--positions", 50
        return "evaluate", "casual", "lookahead:1", "--only", "exam", "arena", *sizes, *files

    def without_ids(name):
        return re.sub(r'"id": "\w+"', "", (tmp_path / name).read_text())

    assert cli(*command("whole")).code == 0
    cut = into_a_closed_pipe(*command("cut"))
    assert (cut.returncode, b"Traceback" in cut.stderr) == (141, False)
    for suffix in ("jsonl", "txt"):
        assert without_ids(f"cut.{suffix}") == without_ids(f"whole.{suffix}")
    endless = [sys.executable, "-c", f"while True: print({START!r})"]
    with subprocess.Popen(endless, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as source:
        stopped = into_a_closed_pipe("move", "--player", "random", stdin=source.stdout, timeout=120)
    assert stopped.returncode == 141


def test_a_full_disk_leaves_a_record_with_whole_lines(tmp_path):
    file = tmp_path / "rounds.jsonl"
    match("random", "random", 2, record=file)
    before = file.read_bytes()
    limit = (file.stat().st_size + 100,) * 2
    done = run(
        *("evaluate", "random", "--only", "arena", "--games", 4, "--record", file),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert file.read_bytes() == before


def test_any_name_gives_a_ladder_file_that_parses(untrained, tmp_path):
    name = 'py:a\x7f\x1b"\\\n.py:P'
    file = Ladder((Tier(0, None, NetPlayer(untrained), 50),), name).save(tmp_path)
    assert tomllib.loads(file.read_text())["for"] == Ladder.load(file).human == name


@pytest.mark.parametrize("part", ["a", '"a"', " 'a' "])
@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
def test_a_key_of_thousands_of_parts_is_refused_unparsed(part, form, tmp_path, monkeypatch):
    (tmp_path / "long.toml").write_text(form.format(".".join([part] * 20_000)))
    monkeypatch.setattr(tomllib, "loads", None)
    for load in (load_settings, Ladder.load):
        with pytest.raises(GobblersError, match="more than 16 dotted parts"):
            load(tmp_path / "long.toml")


def test_what_is_unambiguous_in_a_file_is_taken(solver, cli, tmp_path):
    (tmp_path / "s.toml").write_text('[learner]\nbatch = "256"\naugment = "False"')
    learner = load_settings(tmp_path / "s.toml").learner
    assert (learner.batch, learner.augment) == (256, False)
    (tmp_path / "r").write_text(json.dumps({"version": 1.0, "start": START, "moves": ["L@b2"]}))
    assert "L@b2" in cli("review", tmp_path / "r").out


def test_a_number_of_thousands_of_digits_in_a_record_is_refused(refused, tmp_path):
    (tmp_path / "r").write_text(f'{{"version": {"9" * 5000}}}')
    assert "line 1" in refused("review", tmp_path / "r")


@pytest.mark.extended
def test_a_players_name_is_text_in_a_plot(solver, cli, tmp_path):
    name = tmp_path / r"$\frac$.safetensors"
    shutil.copy(ROOT / "tests/formats/v1/tier6.safetensors", name)
    sizes = "--games", 2, "--positions", 10
    assert cli("tiers", "--for", name, "--plot", tmp_path / "p.svg", *sizes).code == 0
    assert r"$\frac$" in (tmp_path / "p.svg").read_text()


def test_a_wrong_choice_names_its_flag_once_and_the_choices(refused, tmp_path):
    message = refused("train", "--out", tmp_path, "--learner.optimiser", "sgd")
    assert message.startswith("gobblers: --learner.optimiser must be 'muon' or 'adamw', not 'sgd'")
