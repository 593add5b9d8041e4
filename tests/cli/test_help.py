"""What a newcomer meets: the help, the hints, and what a run and an exam say first."""

import importlib
import re
import shlex

import pytest

from gobblers.cli import COMMANDS, parse
from gobblers.training import read_curves


def test_the_help_says_where_to_start(cli):
    assert re.search(
        r"Where to start.*gobblers train --out.*Commands", cli("--help").out, re.DOTALL
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_begins_with_an_example_and_its_usual_flags(name, cli):
    text = getattr(importlib.import_module(f"gobblers.cli.{name}"), name.title()).__doc__
    _, example, usual, *_ = text.split("\n\n")
    words = shlex.split(example.split("`")[1].partition("<")[0])
    assert type(parse(words[1:])).__name__ == name.title()
    beginning, _, flags = cli(name, "--help").out.partition("╭")
    assert "Example: gobblers" in beginning
    named = re.findall(r"--[\w-]+", usual)
    assert named
    assert all(flag in flags for flag in named)


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("evaluate", "evaluate needs the players to work on; try: gobblers evaluate runs/first"),
        ("train", "train needs --out; try: gobblers train --out"),
        ("train --out", "--out needs a value"),
        ("train --lr 0.01", "did you mean --learner.learning-rate?"),
        ("train --out x --learner.wd 0", "did you mean --learner.weight-decay?"),
        ("train --out x --batch-size 8", "--learner.batch"),
    ],
)
def test_a_common_slip_gets_a_hint(command, hint, refused):
    assert hint in refused(*command.split())


def test_a_run_ends_with_its_strength_and_a_picture_and_needs_no_solver(cli, tmp_path, home):
    flags = ("--out", tmp_path / "run", "--preset", "smoke", "--selfplay.simulations", 32)
    said = cli("train", *flags, "--iterations", 60).err
    before, after = map(int, re.search(r"went from (-?\d+) to (-?\d+) Elo", said).groups())
    assert before + 200 < after == round(read_curves(tmp_path / "run")["strength/elo"][1][-1])
    assert re.search(r"nearest to tier [2-5] of 6", said)
    assert (tmp_path / "run/curves.png").read_bytes().startswith(b"\x89PNG")
    assert not home.exists()

    (tmp_path / "run/curves.png").write_text("annotated")
    said = cli("train", "--out", tmp_path / "run", "--resume", "--iterations", 62).err
    assert f"went from {before} to" in said
    assert (tmp_path / "run/curves.png").read_text() == "annotated"


def test_the_progress_shows_the_strength(cli, tmp_path, monkeypatch):
    notes = []
    monkeypatch.setattr("rich.progress.Progress.update", lambda *_, **kw: notes.append(kw))
    cli("train", "--out", tmp_path / "run", "--preset", "smoke", "--iterations", 80)
    assert re.fullmatch(r"-?\d+ Elo, [\d,]+ simulations/s", notes[-1]["description"])


def test_evaluate_opens_with_a_headline_and_lists_certificates_on_request(solver, cli):
    flags = ("tier:6", "--positions", 200, "--games", 2)
    out = cli("evaluate", *flags).out
    headline = out.split("\n\n")[0].splitlines()
    assert [line.split()[0] for line in headline] == [
        "==",
        "Exam:",
        "Census",
        "Certificates:",
        "Habits:",
    ]
    assert "of 28 openings" in headline[3]
    assert "M@b2 " not in out.partition("Habits\n")[0].partition("Values")[2]
    listed = cli("evaluate", *flags, "--only", "certificate").out
    assert len(re.findall(r" (holds|fails) ", listed)) == 28
