import subprocess

import pytest
from helpers import GOBBLERS, START, VECTORS, run

from gobblers._cli.program import COMMANDS
from gobblers.env import legal_masks, parse_move, parse_position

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
        ("fly", "unknown command"),
        ("move", "--player"),
        ("move --player grandmaster", "unknown player"),
        ("move --player tier:7", "no tier 7"),
        ("move --player lookahead:99", "1 to 8"),
        ("move --player random --simulations -1", "simulations"),
        ("move --player random --simulations many", "--simulations"),
        ("move --player random --seed -1", "--seed"),
        ("move --player random --frobnicate", "--frobnicate"),
        pytest.param("move --player " + "x" * 5000, "unknown player", id="long player"),
        pytest.param("move --player a/" + "x" * 5000, "checkpoint", id="long path"),
        ("train --out run --preset huge", "unknown preset"),
        ("train --out run --minutes nan", "minutes"),
        ("train --out run --minutes 1 --iterations 5", "not both"),
        ("train --out run --net.width 100", "multiple of 64"),
        ("train --out run --ray-address auto", "--actors"),
        ("evaluate random --games 3", "even"),
        ("evaluate random --positions 0", "positions"),
        ("tiers missing", "snapshots"),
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
def test_every_command_has_help(command, cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert f"usage: gobblers {command}" in capsys.readouterr().out


def test_a_failure_has_no_traceback_in_a_real_process():
    done = run("move", "--player", "nobody")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
