"""The game in a terminal, and the files that it keeps."""

import errno
import json
import os
import re
import signal
import string
import subprocess
import sys
import types

import filelock
import numpy as np
import pytest
from helpers import OWN, ROOT, START, Scripted, after, run

from gobblers.agents import Ladder, NetPlayer, Tier, load_player
from gobblers.agents.ladder import SHIPPED_LADDERS
from gobblers.env import GobblersError, format_move, legal_masks, parse_move, parse_position
from gobblers.play import explain
from gobblers.play.session import Session
from gobblers.play.setup import Setup, with_shipped
from gobblers.play.stored import BestStreak, ladder_key, terminal_run_file
from gobblers.play.texts import RefusedError, catalogue, cause_of


def recorded_run(seed, wins):
    """The moves of a human who wins some rounds by the solver and then plays at random."""
    session = Session(Setup(Ladder.load(), True, seed))
    rng = np.random.default_rng(0)
    moves = []
    while not session.is_over:
        if session.streak.winner:
            session.go_on()
        human = load_player("perfect" if session.streak.wins < wins else "random")
        moves.append(format_move(human.choose(np.array([session.streak.state]), rng)[0]))
        session.move(parse_move(moves[-1]))
    assert session.streak.wins == wins
    return "\n".join(moves) + "\n"


def scripted(ai, human):
    session = Session(Setup(Scripted(ai), False, None))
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
    assert reason in refusal.value.say("en")


def test_each_ending_is_explained():
    assert "You win the round with a1-b1-c1" in news(scripted("S@a3 S@b3", "S@a1 S@b1 M@c1"))
    assert "AI wins the round with a3-b3-c3" in news(scripted("S@a3 S@b3 M@c3", "S@a1 S@b1 M@a2"))
    assert "You uncovered the AI's line a3-b3-c3" in news(
        scripted("S@a3 S@b3 M@c3", "S@c2 L@a3 S@b1 a3-c1")
    )
    assert "You made a line, but you also uncovered the AI's line a3-b3-c3" in news(
        scripted("S@a3 S@b3 M@c3", "S@a1 L@a3 S@b1 a3-c1")
    )
    assert "AI uncovered your line a1-b1-c1" in news(scripted("L@a1 S@a3 a1-a2", "S@a1 S@b1 M@c1"))
    assert "drawn" in explain.ending(after(START.replace("0", "59"), "S@a1")).say("en")


@pytest.fixture
def against(rival, monkeypatch):
    """The flags for an opponent that plays these moves."""

    def flags(moves):
        monkeypatch.setattr("gobblers.cli.flags.load_player", lambda *_, **__: rival(moves))
        return "--player", "rival"

    return flags


def test_covered_pieces_undo_and_hints_are_for_practice_only(cli, against):
    flags = against("L@a1 S@c3")
    lines = "S@a1\nS@b1\nundo\nhint\n"
    real, practice = (cli("play", *flags, *more, stdin=lines).out for more in ([], ["--practice"]))
    assert (real.count("for practice mode only"), "Covered" in real) == (2, False)
    assert re.findall(r"Moves left: (\d+)", practice) == ["60", "58", "56", "58"]
    assert "Covered: a1 S" in practice
    assert "Hint: try " in practice


@pytest.fixture
def typed(cli, monkeypatch):
    """`gobblers play`, with lines that it takes to come from a keyboard."""

    def play(lines, *flags):
        with monkeypatch.context() as patch:
            keyboard = types.SimpleNamespace(isatty=lambda: True)
            streams = types.SimpleNamespace(stdin=keyboard, stdout=sys.stdout)
            patch.setattr("gobblers.play.terminal.sys", streams)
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
    setup = Setup(Ladder.load(), True, 3)
    first = Session(setup)
    first.move(parse_move("L@b2"))
    second = Session.restore(setup, json.loads(json.dumps(first.stored())))
    while not first.streak.winner:
        for session in (first, second):
            session.move(legal_masks(session.streak.state)[0].argmax())
    assert first.stored() == second.stored()


def test_a_version_1_run_goes_on():
    stored = json.loads((ROOT / "tests/formats/v1/unfinished-run.json").read_text())
    session = Session.restore(Setup(Ladder.load(), False, None), stored)
    assert (session.ladder, session.streak.wins, len(session.streak.actions)) == ("gentle", 1, 1)


@pytest.mark.parametrize("junk", [None, [], "x", {"a": None}, 1.5])
def test_junk_under_any_key_of_an_unfinished_streak_is_read_or_set_aside(junk, typed):
    stored = json.loads((ROOT / "tests/formats/v1/unfinished-run.json").read_text())
    path = terminal_run_file(Setup(Ladder.load(), False, None).run_key, []).path
    path.parent.mkdir(parents=True)
    for key in stored:
        path.write_text(json.dumps(stored | {key: junk}))
        done = typed("\n")
        assert ("Go on with it?" in " ".join(done.out.split())) == path.exists()
        assert ("set aside" in done.err) != path.exists()


def test_the_portable_ladders_streaks_move_to_the_default_one(old_home, typed):
    assert "streak of 1 (ladder: Standard)" in typed("\ngiveup\ny\n\n").out
    assert json.loads((old_home / "best-streak.json").read_text())["best"] == 2
    assert "streak of 2 (ladder: Standard)" in typed("").out
    assert "Streak: 2" in typed("\ngiveup\ny\n\n").out
    assert "unfinished" not in typed("").out
    BestStreak().record(5)
    assert "Best: 5" in typed("").out


def test_the_keys_of_stored_ladders_stay_and_attention_is_part_of_a_key():
    files = "v1/ladder.toml", "v2/ladder.toml", "v3/ladder"
    keys = [ladder_key(Ladder.load(ROOT / "tests/formats" / file)) for file in files]
    assert keys == ["d412bfffbabaf48e", "7ce3494c9959cbef", "8e989efde26bcb2f"]
    net = load_player("tier:1").checkpoint
    tiers = [Tier(0, None, NetPlayer(net, 0, attention=value)) for value in (None, 0, 1)]
    assert len({ladder_key(Ladder((tier,))) for tier in tiers}) == 3


def test_a_failing_opponent_leaves_the_game_as_it_was(typed):
    done = typed("L@b2\nmoves\n", "--player", f"{OWN}:Cheat")
    assert ("illegal" in done.err, "L@b2" in done.out.partition("Your moves:")[2]) == (True, True)


def test_the_review_steps_both_ways_and_offers_the_plain_slip(solver, typed, against):
    lines = "M@a1\nS@c3\nS@b1\nreview\nback\n\nxx\nslip\nb\nq\nmoves\n"
    text = " ".join(typed(lines, *against("L@b2 L@a2 M@c2")).out.split())
    shown = "".join(f"{who[0]}{n} " for who, n in re.findall(r"(Your|AI's) move (\d):", text))
    assert shown == "Y1 Y1 A1 A1 Y3 A2 "
    for part in ("plain to see came at move 3", "'xx' is not one of those", "This round is over"):
        assert part in text


def test_a_lost_round_can_be_reviewed_after_a_change_of_ladder(solver, cli):
    moves = recorded_run(seed=1, wins=0)
    text = cli("play", "--seed", 1, stdin=moves + "ladder\nsuave\nreview\n").out
    assert "would have" in " ".join(text.partition("Ladder: Gentle")[2].split())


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
        tables = ("words", "ladders")
        texts = texts | {table: " ".join(f"{{{k}}}" for k in texts[table]) for table in tables}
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
    command = [sys.executable, ROOT / "play.py"]
    env = os.environ | {"TERM": "xterm"} | variables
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
    one = BestStreak()
    other = BestStreak()
    assert one.record(5)
    assert not other.record(2)
    assert BestStreak().value == 5
    file = home / "best-streak.json"
    file.write_bytes(b'\xef\xbb\xbf{"version": 1,\r\n "best": 7}\r\n')
    assert BestStreak().value == 7
    file.write_text('{"version": 2, "records": []}')
    notices = []
    newer = BestStreak("default", notices)
    newer.record(9)
    assert file.read_text() == '{"version": 2, "records": []}'
    assert [notice.key for notice in notices] == ["best_newer"]


def test_play_goes_on_where_the_best_streak_cannot_be_saved(home):
    home.write_text("a file where the folder should be")
    notices = []
    best = BestStreak("default", notices)
    assert best.record(1)
    assert [notice.key for notice in notices] == ["best_unsaved"]


@pytest.mark.extended
def test_only_the_first_launch_says_that_it_is_compiling(tmp_path):
    first, second = (run("play", env={"NUMBA_CACHE_DIR": str(tmp_path)}) for _ in range(2))
    assert "Compiling" in first.stderr
    assert (second.returncode, second.stderr) == (0, "")


def test_the_replay_hint_names_a_ladder_that_was_changed_to(typed):
    assert re.search(r"--seed \d+ --ladder gentle$", typed("ladder\n2\n").out)
    assert "--ladder" not in typed("", "--ladder", "gentle").out


def test_ladders_go_by_their_shown_names_and_failing_to_start_is_translated(cli, refused):
    assert "Ladder: Gentle" in cli("play", "--ladder", "Suave").out
    assert "Ladder: Standard" in cli("play", "--ladder", "standard").out
    assert "shipped: default, gentle" in refused("play", "--ladder", "easy")
    assert "'easy' não existe" in refused("play", "--ladder", "easy", "--lang", "pt")


def test_only_the_shipped_ladder_that_cannot_be_loaded_is_left_out(monkeypatch, tmp_path):
    own = Ladder((Tier(0, None, load_player("tier:1")),))
    assert list(with_shipped(own)) == ["custom", "default", "gentle"]
    monkeypatch.setitem(SHIPPED_LADDERS, "default", tmp_path / "gone.toml")
    assert list(with_shipped(own)) == ["custom", "gentle"]
