import errno
import json
import os
import re
import signal
import socket
import string
import subprocess
import sys

import filelock
import numpy as np
import pytest
from helpers import ROOT, START, Scripted, after, run

from gobblers.agents import Ladder, Tier, load_player
from gobblers.env import GobblersError, format_move, parse_move, parse_position
from gobblers.env.streak import OneOpponent
from gobblers.play import explain
from gobblers.play.session import Session
from gobblers.play.stored import BestStreak, Setup, ladder_key
from gobblers.play.texts import RefusedError, catalogue, cause_of


def recorded_run(seed, wins):
    """The moves of a human who wins some rounds by the solver and then plays at random."""
    session, rng = Session(Setup(Ladder.load(), BestStreak(), True, seed)), np.random.default_rng(0)
    moves = []
    while not session.streak_over:
        if session.streak.winner:
            session.go_on()
        human = load_player("perfect" if session.streak.wins < wins else "random")
        moves.append(format_move(human.choose(np.array([session.streak.state]), rng)[0]))
        session.move(parse_move(moves[-1]))
    assert session.streak.wins == wins
    return "\n".join(moves) + "\n"


def scripted(ai, human, practice=False):
    session = Session(Setup(OneOpponent(Scripted(ai)), BestStreak(), practice))
    for move in human.split():
        session.move(parse_move(move))
    return session


def news(session):
    return " ".join(message.say("en") for message in session.news())


def test_a_seed_replays_a_run_whose_best_streak_is_kept(solver, cli, home):
    moves = recorded_run(seed=5, wins=3)
    assert not (home / "best-streak.json").exists()  # that was practice
    text = cli("play", "--seed", 5, stdin=moves + "review\nquit\n").out
    assert list(dict.fromkeys(re.findall(r"Tier: (\d)", text))) == ["1", "2", "3", "4"]
    assert text.count("You start.") == 2
    last = " ".join(text.split()).partition("The run ends with a streak of 3.")[2]
    assert re.search(r"Your move \d+: .* would have", last)
    assert json.loads((home / "best-streak.json").read_text()) == {"version": 1, "best": 3}
    assert "Best: 3" in cli("play").out
    assert max(len(line) for line in text.splitlines()) <= 80


def test_play_needs_no_table_and_the_review_asks_before_building_one(cli, home):
    clumsy = "".join(f"{size}{cell}\n" for size in "sml" for cell in ("a1", "b3", "c2", "a2"))
    shuffles = "".join(f"{a}{b}\n" for a in ("a1", "b3", "c2", "a2") for b in ("c1", "a1", "b3"))
    text = cli(
        "play",
        "--player",
        "lookahead:4",
        "--seed",
        1,
        stdin=f"review\n{clumsy}{shuffles}review\nno\n",
    ).out
    assert "Finish a round first" in text
    assert "Build it now?" in text
    assert "Round: 2" in text
    assert not home.exists()


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("L@c1", "no large piece left"),
        ("c1-c2", "no piece on c1"),
        ("c3-c2", "is the AI's"),
        ("b2-b2", "another cell"),
        ("b2-a3", "medium piece cannot cover the large piece on a3"),
        ("S@c3", "small piece cannot cover the small piece on c3"),
    ],
)
def test_an_illegal_move_says_why(move, reason):
    with pytest.raises(RefusedError) as refusal:
        explain.check_move(parse_position("L,L,s/.,M,./.,.,. dark 6"), parse_move(move))
    assert reason in refusal.value.message.say("en")


def test_each_ending_is_explained():
    assert "You win the round with a1-b1-c1" in news(scripted("S@a3 S@b3", "S@a1 S@b1 M@c1"))
    assert "AI wins the round with a3-b3-c3" in news(scripted("S@a3 S@b3 M@c3", "S@a1 S@b1 M@a2"))
    assert "You uncovered the AI's line a3-b3-c3" in news(
        scripted("S@a3 S@b3 M@c3", "S@a1 L@a3 S@b1 a3-c1")
    )
    assert "AI uncovered your line a1-b1-c1" in news(scripted("L@a1 S@a3 a1-a2", "S@a1 S@b1 M@c1"))
    assert "drawn" in explain.ending(after(START.replace("0", "59"), "S@a1")).say("en")


def test_covered_pieces_undo_and_hints_are_for_practice_only():
    real, practice = (scripted("L@a1 S@c3 S@c2", "S@a1 S@b1", mode) for mode in (False, True))
    assert [s.visible_stacks(s.streak.state)[0] for s in (real, practice)] == ["l", "Sl"]
    for aid in (real.undo, real.hint):
        with pytest.raises(RefusedError):
            aid()
    practice.undo()
    assert practice.streak.state == after(START, "S@a1 L@a1")
    assert practice.hint()[0] in practice.legal_actions()


@pytest.fixture
def typed(cli, monkeypatch):
    """`gobblers play`, with lines that it takes to come from a keyboard."""

    def play(lines, *flags):
        with monkeypatch.context() as patch:
            patch.setattr("gobblers.play.terminal.is_typed", lambda: True)
            return cli("play", *flags, stdin=lines)

    return play


def test_the_terminal_offers_its_run_again_unless_seeded_or_piped(typed, cli, home):
    assert "unfinished" not in typed("ladder\ngentle\nL@b2\n").out
    [file] = home.glob("unfinished/*.json")
    saved = file.read_bytes()
    for done in (cli("play", stdin="L@a1\n"), typed("L@a1\n", "--seed", 1), typed("n\n")):
        assert ("Moves left: 60" in done.out, file.read_bytes()) == (True, saved)
    text = typed("\n").out
    assert ("(ladder: Gentle)" in text, "Moves left: 60" in text) == (True, False)
    assert "Moves left: 60" not in typed("\ngive up\nno\n").out
    text = typed("\nGiveUp\ny\nwhat\n1\n").out
    assert "Ladder: Standard" in text.partition("You ended that run with a streak of 0.")[2]
    assert "unfinished" not in typed("").out
    file.write_bytes(saved.replace(b"L@b2", b"a1-b2"))
    assert "set aside" in typed("").err


def test_a_restored_run_gets_the_answers_that_it_would_have_got():
    setup = Setup(Ladder.load(), BestStreak(), practice=True, seed=3)
    first = Session(setup)
    first.move(parse_move("L@b2"))
    second = Session.restore(setup, json.loads(json.dumps(first.stored())))
    while not first.streak.winner:
        for session in (first, second):
            session.move(session.legal_actions()[-1])
    assert first.stored() == second.stored()


def test_a_version_1_run_goes_on():
    stored = json.loads((ROOT / "tests/formats/v1/unfinished-run.json").read_text())
    session = Session.restore(Setup(Ladder.load(), BestStreak()), stored)
    assert (session.ladder_name, session.streak.wins, len(session.streak.actions)) == (
        "gentle",
        1,
        1,
    )


def test_the_terminals_review_steps_both_ways(solver, typed):
    text = typed("M@c1\nM@b2\nL@a1\nb2-c3\nL@a3\nreview\n" + "b\n" * 9 + "\nq\n", "--seed", 12).out
    shown = re.findall(r"(Your|AI's) move (\d):", text)
    assert shown[-2:] == [("Your", "1"), ("AI's", "1")]


def test_each_ladder_has_its_own_best_streak(tmp_path, cli):
    shipped = Ladder.load()
    easy = Ladder((Tier(0, None, shipped.tiers[0].player),))
    moved = [Ladder.load(easy.save(tmp_path / name)) for name in "ab"]
    keys = [ladder_key(ladder) for ladder in (shipped, Ladder.load(" Gentle"), *moved)]
    assert keys[:2] == ["default", "gentle"] != keys[2:] == [keys[2]] * 2
    BestStreak(keys[2]).record(7)
    shown = [cli("play", "--ladder", name).out for name in ("default", "gentle", tmp_path / "b")]
    assert ["Best: 7" in text for text in shown] == [False, False, True]


def test_the_terminal_forgives_and_explains(cli):
    text = cli(
        "play",
        "--seed",
        1,
        stdin=f"\ufeffHELP\r\nmoves\nzzz\n{'x' * 200_000}\nundo\n l @ B2 \nb2b2\nquit\nL@a1\n",
    ).out
    for part in (
        "Remember what lies underneath",
        "S@a1 S@b1",
        "'zzz' is neither",
        "start the game with --practice",
        "another cell",
    ):
        assert part in text
    assert text.count("is neither") == 2
    assert text.count("The AI played") == 1
    assert "\x1b" not in text


@pytest.mark.parametrize("how", [("--lang", "pt-BR"), ()])
def test_portuguese_by_flag_or_locale(how, cli, monkeypatch):
    monkeypatch.setenv("LANG", "en_GB.UTF-8" if how else "pt_BR.UTF-8")
    text = cli("play", *how, stdin="ajuda\nL b2\nsair\n").out
    assert all(word in text for word in ("Sequência", "lance", "Rodada"))
    assert "Streak" not in text


@pytest.mark.parametrize("on_page", [False, True])
def test_the_languages_have_the_same_texts(on_page):
    def fields(language):
        texts = catalogue(language, on_page)
        texts = texts | dict.fromkeys(texts["words"], "") | {"words": ""}
        return {
            key: {part[1] for part in string.Formatter().parse(text)} - {None}
            for key, text in texts.items()
        }

    assert fields("en") == fields("pt")
    said = str([*catalogue("en", on_page).values(), *catalogue("pt", on_page).values()])
    assert re.findall("plies|jogada|the opponent|[ad]o adversário", said, re.IGNORECASE) == []


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (OSError(errno.ENOSPC, "No space left"), "o disco está cheio."),
        (OSError(errno.EIO, "Input/output error"), "o sistema informa o erro EIO."),
        (filelock.Timeout("best-streak.lock"), "outro programa está usando o arquivo."),
    ],
)
def test_whatever_the_system_refuses_is_told_in_portuguese(cause, words):
    error = GobblersError("in English")
    error.__cause__ = cause
    assert cause_of(error).say("pt") == cause_of(cause).say("pt") == words


def test_an_ascii_console_gets_ascii_shapes():
    text = run("play", "--lang", "pt", stdin="L@b2\n", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "### L ###" in text
    assert "Sequencia" in text
    assert "?" not in text


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
@pytest.mark.extended
def test_play_py_on_a_real_terminal_ends_cleanly_on_ctrl_c(variables, coloured):
    ours, theirs = os.openpty()
    command, env = [sys.executable, ROOT / "play.py"], os.environ | {"TERM": "xterm"} | variables
    options = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE, "env": env}
    # A test run in the background would hand an ignored SIGINT down to the game.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, **options) as game:
        os.close(theirs)
        shown = b""
        while b"Your move> " not in shown:
            shown += os.read(ours, 10_000)
        game.send_signal(signal.SIGINT)
        assert b"Traceback" not in game.stderr.read()
    os.close(ours)
    assert (game.returncode, b"\x1b[" in shown) == (0, coloured)


@pytest.mark.parametrize("content", [b"", b"{", b"[1]", b'{"version": 1, "best": -2}', b"\xff\x00"])
def test_a_damaged_best_streak_is_set_aside(content, home, cli):
    home.mkdir()
    for _ in range(2):
        (home / "best-streak.json").write_bytes(content)
        assert "set aside" in cli("play").err
    assert [path.read_bytes() for path in home.glob("*.damaged-*")] == [content] * 2


def test_a_best_streak_is_never_lowered_and_a_newer_file_never_touched(home):
    one, other = BestStreak(), BestStreak()
    assert one.record(5)
    assert not other.record(2)
    assert BestStreak().value == 5
    file = home / "best-streak.json"
    file.write_bytes(b'\xef\xbb\xbf{"version": 1,\r\n "best": 7}\r\n')
    assert BestStreak().value == 7
    file.write_text('{"version": 2, "records": []}')
    newer = BestStreak()
    newer.record(9)
    assert file.read_text() == '{"version": 2, "records": []}'
    assert [notice.key for notice in newer.take_notices()] == ["best_newer"]


def test_play_goes_on_where_the_best_streak_cannot_be_saved(home):
    home.write_text("a file where the folder should be")
    best = BestStreak()
    assert best.record(1)
    assert [notice.key for notice in best.take_notices()] == ["best_unsaved"]


@pytest.mark.extended
def test_only_the_first_launch_says_that_it_is_compiling(tmp_path):
    first, second = (run("play", env={"NUMBA_CACHE_DIR": str(tmp_path)}) for _ in range(2))
    assert "Compiling" in first.stderr
    assert (second.returncode, second.stderr) == (0, "")


def test_a_typo_does_not_end_the_review(solver, typed):
    text = typed("M@c1\nM@b2\nL@a1\nb2-c3\nL@a3\nreview\nxx\nq\nmoves\n", "--seed", 12).out
    assert "'xx' is not one of those" in text
    assert "This round is over" in text


def test_the_replay_hint_names_a_ladder_that_was_changed_to(typed):
    assert re.search(r"--seed \d+ --ladder gentle$", typed("ladder\n2\n").out)
    assert "--ladder" not in typed("", "--ladder", "gentle").out


def test_ladders_go_by_their_shown_names_and_failing_to_start_is_translated(cli, refused):
    assert "Ladder: Gentle" in cli("play", "--ladder", "Suave").out
    assert "Ladder: Standard" in cli("play", "--ladder", "standard").out
    assert "shipped: default, gentle" in refused("play", "--ladder", "easy")
    assert "'easy' não existe" in refused("play", "--ladder", "easy", "--lang", "pt")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ("--web", "--port", taken.getsockname()[1], "--lang", "pt")
        assert "a porta já está em uso" in refused("play", *flags)
