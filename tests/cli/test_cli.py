"""What the commands share: their input, their help, their errors and their files."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import GOBBLERS, ROOT, START, VECTORS, run

from gobblers.agents import Checkpoint, Ladder
from gobblers.cli import COMMANDS
from gobblers.env import legal_masks, observe, parse_move, parse_position
from gobblers.training import PRESETS, train

POSITIONS = [vector["position"] for vector in VECTORS]


@pytest.mark.parametrize("player", ["random", " Lookahead: 3", "Champion", "tier:1", "TIER:6"])
def test_move_answers_each_line_legally(player, cli, home):
    done = cli("move", "--player", player, "--simulations", 8, stdin="\n".join(POSITIONS))
    for position, move in zip(POSITIONS, done.out.splitlines(), strict=True):
        assert legal_masks(parse_position(position))[0, parse_move(move)]
    assert done.err == ""
    assert not home.exists()


def test_repeated_lines_are_independent_draws_that_a_seed_repeats(cli):
    def draw(player, *flags):
        return cli("move", "--player", player, *flags, stdin=f"{START}\n" * 60).out.split()

    assert len(set(draw("tier:3"))) > 3
    assert draw("tier:3", "--seed", 1) == draw("tier:3", "--seed", 1) != draw("tier:3", "--seed", 2)
    assert len(set(draw("champion", "--simulations", 16))) == 1


@pytest.mark.extended
def test_move_answers_without_waiting_for_more_input(smoke_run):
    command = [*GOBBLERS, "move", "--player", smoke_run]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as mover:
        for _ in range(2):
            mover.stdin.write(f"{START}\n".encode())
            assert parse_move(mover.stdout.readline().decode()) >= 81
        mover.stdin.write(b"x" * 5000)  # an oversized line is refused before it ends
        assert mover.wait() == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", "\n\n \n"])
def test_input_as_editors_save_it(encoding, newline, cli):
    flags = ("move", "--player", "lookahead:2", "--seed", 0)
    untidy = newline.join(
        f"  {line.replace('dark', 'Dark').replace(',', ', ')}\t" for line in POSITIONS
    )
    assert (
        cli(*flags, stdin=untidy.encode(encoding)).out
        == cli(*flags, stdin="\n".join(POSITIONS)).out
        != ""
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("L,L,./.,.,L/.,.,. light 5", "3 large"),
        ("Ls,.,./.,.,./.,.,. dark 2", "small piece cannot stand on a large"),
        (".,.,./.,.,. dark 0", "3 rows"),
        (".,.,./.,./.,.,. dark 0", "3 cells"),
        (".,.,./.,X,./.,.,. dark 0", "b2"),
        (".,.,./.,.,./.,.,. dark 61", "0 to 60"),
        (".,.,./.,.,./.,.,. dark 60", "already over"),
        ("S,M,L/.,.,./.,.,. light 5", "dark has won"),
        (".,.,./.,.,./.,.,. blue 0", "'dark' or 'light'"),
        pytest.param("x" * 3_000_000, "more than 1000 characters", id="oversized"),
        (b"\xff\x00\x1b[2J", "bad position"),
    ],
)
@pytest.mark.parametrize("command", [("move", "--player", "random"), ("analyse",)])
def test_a_bad_position_gets_one_line(command, line, cause, refused):
    error = refused(*command, stdin=line)
    assert cause in error
    assert "\x1b" not in error


def test_the_lines_before_a_bad_one_are_answered(cli):
    done = cli("move", "--player", "random", stdin=f"{START}\r\n\r\nnonsense\r\n{START}\r\n")
    assert (done.code, len(done.out.splitlines())) == (1, 1)
    assert "line 3" in done.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fly", "Unknown command"),
        ("move", "--player"),
        ("move --player grandmaster", "unknown player"),
        ("move --player tier:7", "no tier 7"),
        ("move --player lookahead:99", "1 to 8"),
        ("move --player random --simulations -1", "simulations"),
        ("move --player random --simulations many", "--simulations"),
        ("move --player random --seed -1", "--seed"),
        ("move --player random --frobnicate", "--frobnicate"),
        pytest.param("move --player " + "x" * 5000, "unknown player", id="long player"),
        pytest.param("move --player a/" + "x" * 5000, "too long", id="long path"),
        ("train --out run --preset huge", "--preset must be 'smoke', 'default'"),
        ("train --out run --minutes nan", "minutes"),
        ("train --out run --minutes 1 --iterations 5", "not both"),
        ("train --out run --net.width 0", "net.width must be greater than or equal to 1"),
        ("train --out run --learner.batch 2.000", "without a point"),
        ("compare --grid net.width=64 --budgets 1,000 --out run", "comma inside a number"),
        ("evaluate random --positions 20.000", "without a point"),
        ("dataset --out d.npz --replay missing", "is no run folder"),
        ("dataset --out d.npz --replay run --split test", "takes only --out"),
        ("train --out run --ray-address auto", "--actors"),
        ("evaluate random --games 3", "multiple of 2"),
        ("evaluate random --positions 0", "positions"),
        ("tiers missing", "unknown player"),
        ("tiers --plot picture.doc", ".png"),
        ("export random --onnx net.onnx", "no net"),
        ("play --lang fr", "unknown language"),
    ],
)
def test_a_bad_flag_gets_one_line(arguments, cause, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refused(*arguments.split(), stdin=START)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, cli):
    done = cli(command, "--help")
    assert (done.code, f"Usage: gobblers {command}" in done.out) == (0, True)


@pytest.mark.extended
def test_a_failure_has_no_traceback_in_a_real_process():
    done = run("move", "--player", "nobody")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


def test_a_file_that_a_users_code_left_open_is_written_at_exit(tmp_path):
    (tmp_path / "logs.py").write_text(
        "from gobblers.agents import load_player\n"
        "class Log:\n"  # only the garbage collector frees a class
        "    file = open('log.txt', 'w')\n"
        "Log.file.write('asked')\n"
        "def first():\n"
        "    return load_player('random')\n"
    )
    command = [*GOBBLERS, "move", "--player", "py:logs.py:first"]
    subprocess.run(command, input=START, text=True, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "log.txt").read_text() == "asked"


def test_lists_of_positions_may_hold_comments_and_quotes(cli):
    flags = ("move", "--player", "lookahead:2", "--seed", 0)
    forms = ['"{}"', "'{}',", "\u201c{}\u201d", "# a note\n{}  # another", '"{}" # ' + "x" * 2000]
    listed = [form.format(position) for form, position in zip(forms, POSITIONS, strict=False)]
    assert (
        cli(*flags, stdin="\n".join(listed)).out
        == cli(*flags, stdin="\n".join(POSITIONS[:5])).out
        != ""
    )


@pytest.mark.extended
def test_every_path_expands_a_tilde(solver, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "a.toml").write_text('preset = "smoke"')
    small = ("--games", 2, "--positions", 10)
    run = "~/My runs/run"
    for command in [
        ("train", "--out", run, "--config", "~/a.toml"),
        ("tiers", run, *small, "--plot", "~/plot.svg"),
        (
            "evaluate",
            run,
            "tier:1",
            "--ladder",
            f"{run}/ladder",
            *small,
            "--only",
            "exam",
            "arena",
            "--record",
            "~/r",
            "--mistakes",
            "~/m.txt",
        ),
        ("review", "~/r", "--round", 1),
        ("dataset", "--out", "~/d.npz", "--positions", 5),
    ]:
        assert cli(*command).code == 0, command
    ladder = tmp_path / "My runs/run/ladder/ladder.toml"
    net = next(ladder.parent.glob("net-*")).name
    ladder.write_text(ladder.read_text().replace(net, f"{run}/latest.safetensors"))
    Ladder.load(f"{run}/ladder").save("~/copy")
    Checkpoint.load(f"{run}/latest.safetensors").save("~/net.safetensors")
    assert not list(Path().iterdir())
    assert {"plot.svg", "r", "m.txt", "d.npz", "net.safetensors"} < {
        path.name for path in tmp_path.iterdir()
    }


@pytest.mark.parametrize(
    "command",
    [
        "tiers {run} --out {bad}/ladder",
        "tiers --plot {bad}/plot.png",
        "export champion --onnx {bad}/net.onnx",
        "dataset --out {bad}/data.npz",
        "dataset --out {bad}",
        "evaluate random --record {bad}/r.jsonl",
        "evaluate random --mistakes {bad}/m.txt",
        "play --record {bad}/r.jsonl",
        "compare {root}/benchmarks/ablations/default.toml --out {bad}/out",
        "train --out {bad}/run",
    ],
)
def test_every_command_checks_its_outputs_before_it_works(
    command, smoke_run, refused, tmp_path, home
):
    (tmp_path / "file").write_text("mine")
    words = (
        word.format(run=smoke_run, bad=tmp_path / "file", root=ROOT) for word in command.split()
    )
    assert re.search("cannot (write|use)|it is kept", refused(*words))
    assert (tmp_path / "file").read_text() == "mine"
    assert not home.exists()  # the table was never asked for


def test_control_characters_in_a_players_path_never_reach_the_terminal(untrained, cli, tmp_path):
    path = tmp_path / "a\x1b[2J\x07.safetensors"
    untrained.save(path)
    done = cli("evaluate", path, "--only", "arena", "--games", 2, "--simulations", 0)
    assert "a\\x1b[2J" in done.out
    assert not {"\x1b", "\x07"} & set(done.out + done.err)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("evaluate tier:1 --only exam --positions 50 --mistakes wrong.txt", "wrong.txt"),
        ("tiers --games 10 --positions 50 --plot tiers.png", "tiers.png"),
        ("compare arm.toml --seeds 1 --positions 50 --out runs", "runs/compare.png"),
    ],
)
def test_a_closed_pipe_costs_no_file(command, file, solver, tmp_path):
    (tmp_path / "arm.toml").write_text('preset = "smoke"\niterations = 2')
    program = [sys.executable, "-u", "-m", "gobblers", *command.split()]
    with subprocess.Popen(program, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdout.close()
    assert process.returncode
    assert (tmp_path / file).stat().st_size


def test_play_against_one_player_shows_no_best_streak(cli):
    assert "Best streak" in cli("play", stdin="quit\n").out.splitlines()[-1]
    last = cli("play", "--player", "random", "--seed", 3, stdin="quit\n").out.splitlines()[-1]
    assert "streak" not in last and "--seed 3" in last


def test_dataset_writes_a_runs_own_samples_oldest_first(cli, tmp_path):
    settings = PRESETS["smoke"].override({"selfplay.games": 8})
    written = []
    for capacity in (2000, 10):
        run = tmp_path / f"run{capacity}"
        out = tmp_path / f"{capacity}.npz"
        changes = {"iterations": 2, "learner.replay": capacity, "learner.learning_rate": 0}
        train(run, settings.override(changes))
        assert cli("dataset", "--replay", run, "--out", out).code == 0
        written.append(dict(np.load(out)))
    whole, ring = written
    assert (whole["legal"] == legal_masks(whole["states"])).all()
    assert (whole["observations"] == observe(whole["states"])).all()
    assert (whole["policies"] * whole["legal"]).sum(1) == pytest.approx(1, abs=0.01)
    assert np.abs(whole["values"]).max() <= 1
    assert len(ring["states"]) == 10 < len(whole["states"])
    assert ring["states"].tobytes() in whole["states"].tobytes()
