"""Recording rounds, and reviewing them."""

import json
import re
import types

import pytest
from helpers import OWN, START, after

from gobblers.env import parse_move, winner
from gobblers.training.evaluation import match

ROUND = {"version": 1, "start": START, "moves": ["L@b2", "S@a3", "L@a1", "S@b3", "S@c1", "M@c3"]}
ROUND |= {"dark": "me\x1b[2J", "light": "you", "winner": "light"}


def rounds_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_arena_records_every_round_with_the_right_names(cli, tmp_path):
    flags = (
        "lookahead:3",
        "--only",
        "arena",
        "--games",
        10,
        "--record",
        tmp_path / "r.jsonl",
        "--json",
    )
    wins = json.loads(cli("evaluate", *flags).out)["arena"]["matches"]["lookahead:3"]["random"][
        "wins"
    ]
    odd = match("lookahead:3", "random", 10, opening_plies=1, record=tmp_path / "r.jsonl")
    rounds = rounds_in(tmp_path / "r.jsonl")
    assert len(rounds) == 40
    for each in rounds:
        assert set(each) == {*ROUND, "id", "ladder", "practice", "gave_up"}
        assert winner(after(each["start"], " ".join(each["moves"]))) == each["winner"]
    theirs = [each for each in rounds if {each["dark"], each["light"]} == {"lookahead:3", "random"}]
    assert sum(each.get(each["winner"]) == "lookahead:3" for each in theirs) == wins + odd.wins


def test_play_adds_its_finished_rounds_to_the_file(cli, tmp_path):
    file = tmp_path / "r.jsonl"
    file.write_text(json.dumps(ROUND))  # without a last line break
    flags = ("--player", f"{OWN}:Highest", "--record", file)
    assert "You win" in cli("play", *flags, stdin="S@a1\nS@b1\nM@c1\nS@a1\n").out
    old, new = rounds_in(file)
    assert (old, new["dark"], new["light"], new["winner"]) == (
        ROUND,
        "human",
        f"{OWN}:Highest",
        "dark",
    )
    assert new["moves"][::2] == ["S@a1", "S@b1", "M@c1"]


def test_another_kind_of_file_is_never_added_to(refused, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "it is kept" in refused("play", "--record", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_review_gives_each_moves_exact_value(encoding, solver, cli, tmp_path):
    (tmp_path / "r.jsonl").write_bytes(f"\r\n {json.dumps(ROUND)}\r\n".encode(encoding))
    (judged,) = map(json.loads, cli("review", tmp_path / "r.jsonl", "--json").out.splitlines())
    for ply, move in enumerate(judged["moves"]):
        row = solver.move_values(after(START, " ".join(ROUND["moves"][:ply])))[0]
        assert move["move_value"] == row[parse_move(ROUND["moves"][ply])]
    text = cli("review", tmp_path / "r.jsonl", "--round", 1).out
    assert re.search(
        r"5 +dark +S@c1 +-2 +That missed a win on the spot. .*c3.* wins on the spot", text
    )
    assert "\x1b" not in text


def test_on_a_terminal_it_steps_a_board_at_a_time(solver, cli, tmp_path, monkeypatch):
    (tmp_path / "r.jsonl").write_text(f"{json.dumps(ROUND)}\n" * 3)
    terminal = types.SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(
        "gobblers.cli.review.sys", types.SimpleNamespace(stdin=terminal, stdout=terminal)
    )
    text = cli("review", tmp_path / "r.jsonl", stdin="\n\nN\n\nq\n").out
    assert re.findall(r"Round \d|Ply \d", text) == ["Round 1", "Ply 1", "Ply 2", "Round 2", "Ply 1"]
    assert "dark played L@b2, which wins in 13 plies (+13); best." in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"moves": ["L@b2", "S@b2"]}, "S@b2 (action 85) is illegal"),
        ({"moves": 3}, "moves must be a valid list"),
        ({"start": None}, "must be text"),
        ({"winner": "dark"}, "its moves give light"),
    ],
)
def test_a_bad_round_names_its_line_and_fault(change, message, refused, tmp_path):
    (tmp_path / "r.jsonl").write_text("\n" + json.dumps(ROUND | change))
    error = refused("review", tmp_path / "r.jsonl")
    assert "line 2" in error
    assert message in error


def test_a_line_that_a_kill_cut_short_hides_no_later_round(solver, cli, tmp_path):
    line = json.dumps(ROUND)
    (tmp_path / "r.jsonl").write_text(f"{line}\n{line[:30]}\n{line}\n")
    done = cli("review", tmp_path / "r.jsonl", "--json")
    assert [json.loads(each)["round"] for each in done.out.splitlines()] == [1, 3]
    assert (done.code, "line 2" in done.err) == (1, True)
    assert cli("review", tmp_path / "r.jsonl", "--round", 3).code == 0
