"""The ES module against the Python, in the Node that Playwright brings."""

import dataclasses
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import playwright
import pytest
from helpers import OWN, ROOT, START, after, random_states, states

from gobblers.agents import Checkpoint, Ladder, NetPlayer, NetShape, Style, Tier, load_player
from gobblers.agents.attention import write_saliences
from gobblers.agents.checkpoint import with_symmetry
from gobblers.env import GobblersError, parse_position, rules
from gobblers.env.batch import legal_masks, outcomes, pick, play_moves, plies_played, two_ply_values
from gobblers.env.notation import COLOURS, format_move, format_position, stacks, tray, winner
from gobblers.play.portable import ladder_files, module_source
from gobblers.training.evaluation import calibrate, people_report

NODE = next(Path(playwright.__file__).with_name("driver").glob("node*"))
PRELUDE = """
import { readFile } from "node:fs/promises";
import * as g from "./gobblers.js";
const input = JSON.parse(await readFile("input.json"));
const failure = async (work) => { try { await work(); } catch (error) { return error.message; } };
"""


@pytest.fixture
def node(tmp_path):
    """Run the body of a function beside a ladder's files, and return its result."""

    def call(body, given=None, ladder=None):
        nets, tiers = ladder_files(ladder or Ladder.load())
        for name, content in (
            nets | {"ladder.json": tiers, "gobblers.js": module_source()}
        ).items():
            (tmp_path / name).write_bytes(content)
        (tmp_path / "package.json").write_text('{"type": "module"}')
        (tmp_path / "input.json").write_text(json.dumps(given))
        program = f"{PRELUDE}console.log(JSON.stringify(await (async () => {{{body}}})()));"
        (tmp_path / "main.js").write_text(program)
        return json.loads(subprocess.check_output([NODE, "main.js"], cwd=tmp_path))

    return call


def as_objects(batch):
    return [
        {
            "stacks": [stack.strip(".") for stack in stacks(state)],
            "mover": COLOURS[rules.colour(state)],
            "plies": rules.plies(state),
        }
        for state in batch.tolist()
    ]


def ladder_of(*players):
    ends = [*range(len(players) - 1), None]
    return Ladder(tuple(map(Tier, range(len(players)), ends, players)))


def saliences(batch, attention):
    found = np.zeros((len(batch), rules.ACTIONS))
    write_saliences(batch, attention, found)
    return found


def probabilities(player, batch):
    """From the player's logits, biases and saliences. Under attention it takes temperature 0."""
    style = dataclasses.replace(player.style, opening_temperature=0)
    cold = player.with_manner(temperature=0, style=style, attention=None)
    least = player.style.opening_temperature * np.isin(plies_played(batch), range(2, 6))
    heat = np.maximum(least, player.temperature)[:, None]
    scores = (cold._evaluator(batch)[0] + cold._biases(batch, None)).astype(float)
    if player.attention is not None:
        assert not heat.any()
        blind = cold.with_manner(look_ahead=False)
        scores = blind._evaluator(batch)[0] + blind._biases(batch, None)
        order = np.lexsort((-scores, -rules.PREFERENCE[two_ply_values(batch)] * player.look_ahead))
        rates = np.take_along_axis(saliences(batch, player.attention), order, 1)
        overlooked = np.exp(-player.attention * np.pad(rates.cumsum(1), ((0, 0), (1, 0))))
        chances = -np.diff(overlooked) + overlooked[:, -1:] * rates / rates.sum(1, keepdims=True)
        return np.take_along_axis(chances, order.argsort(1), 1)
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / np.where(heat, heat, 1))
    odds = np.where(heat, odds, np.eye(rules.ACTIONS)[cold.choose(batch, None)])
    return odds / odds.sum(axis=1, keepdims=True)


def module_probabilities(node, ladder, batch):
    body = """
        const ladder = await g.loadLadder("ladder.json", readFile);
        const tiers = await Promise.all(ladder.tiers.map((t) => ladder.opponent(t.first_streak)));
        return tiers.map((tier) => input.map(tier.probabilities));"""
    return np.array(node(body, as_objects(batch), ladder))


def positions(count):
    """From all stages of a round, with either colour to move, and up to the move limit."""
    batch = random_states(count)
    batch[::2] ^= 1 << rules.COLOUR_BIT
    batch[::10] += (59 - np.arange(len(batch[::10])) % 3 - plies_played(batch[::10])) << 54
    return batch


def test_the_rules_agree_over_100_000_random_plies(node):
    rng = np.random.default_rng(0)
    rounds = [([rules.start(n % 2)], []) for n in range(7200)]
    going = np.arange(len(rounds))
    batch = np.array([seen[0] for seen, _ in rounds])
    while len(batch):
        moves = legal_masks(batch)
        values = two_ply_values(batch)
        quiet = (values == rules.OPEN) | (values == 0)
        patient = (going % 8 == 0) & quiet.any(axis=1)  # these reach the move limit
        actions = pick(np.where(patient[:, None], quiet, moves), rng)
        batch = play_moves(batch, actions)
        for index, state, action in zip(going, batch.tolist(), actions.tolist(), strict=True):
            rounds[index][0].append(state)
            rounds[index][1].append(action)
        going, batch = (each[outcomes(batch) == rules.UNDECIDED] for each in (going, batch))
    body = """
        return input.flatMap((moves, round) => {
          const seen = [g.start(round % 2 ? "light" : "dark")];
          for (const move of moves) seen.push(g.play(seen.at(-1), move));
          return seen.map((p) => [g.formatPosition(p), g.winner(p), g.legalMoves(p)]);
        });"""
    found = node(body, [moves for _, moves in rounds])
    seen = [state for round_, _ in rounds for state in round_]
    assert len(seen) - len(rounds) >= 100_000
    for answer, state, mask in zip(found, seen, legal_masks(seen), strict=True):
        assert answer == [format_position(state), winner(state), [*mask.nonzero()[0]]]
    assert {result for _, result, _ in found} == {"", "dark", "light", "draw"}
    assert any(all(rules.HAS_LINE[rules.tops(s[-1], side)] for side in (0, 1)) for s, _ in rounds)


def test_the_notation_trays_and_lines_agree(node):
    batch = np.append(positions(100), states("L,L,M/s,s,m/.,.,S light 7"))
    body = """
        const names = [...Array(108).keys()].map(g.formatMove);
        const trays = input.map((p) => [g.tray(p, "dark"), g.tray(p, "light")]);
        return [names, names.map(g.parseMove), trays, g.linesOf(input.at(-1), "dark")];"""
    names, moves, trays, lines = node(body, as_objects(batch))
    assert (names, moves) == ([*map(format_move, range(108))], [*range(108)])
    assert trays == [[tray(state, owner) for owner in (0, 1)] for state in batch.tolist()]
    assert lines == [[6, 7, 8]]


@pytest.mark.parametrize(
    ("name", "count"), [("default", 200), pytest.param("gentle", 2000, marks=pytest.mark.extended)]
)
def test_every_shipped_tier_has_the_same_probabilities(node, name, count):
    players = [tier.player.with_manner(temperature=0) for tier in Ladder.load(name).tiers]
    batch = positions(count)
    found = module_probabilities(node, ladder_of(*players), batch)
    expected = [probabilities(player, batch) for player in players]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


def test_a_temperature_under_attention_is_a_softmax_over_each_set_of_noticed_moves(node):
    player = load_player("tier:3").with_manner(attention=0.7, temperature=1.5)
    batch = states("L,l,M/sl,Sm,sL/m,M,. dark 12")
    moves = np.flatnonzero(legal_masks(batch))
    rates = saliences(batch, 0.7)[0, moves]
    odds = probabilities(player.with_manner(attention=None), batch)[0, moves]
    sets = (np.arange(2 ** len(moves))[:, None] >> np.arange(len(moves))) & 1
    chances = np.where(sets, 1 - np.exp(-0.7 * rates), np.exp(-0.7 * rates)).prod(1)
    weights = np.vstack([rates, sets[1:] * odds])  # with none in time, the earliest
    found = module_probabilities(node, ladder_of(player), batch)[0, 0, moves]
    assert len(moves) > 8
    np.testing.assert_allclose(found, chances @ (weights / weights.sum(1)[:, None]), atol=1e-9)


def test_so_has_any_shape_symmetry_style_temperature_and_attention(node):
    net = load_player("tier:4").checkpoint
    batch = positions(400)
    odd = dataclasses.replace(Checkpoint.untrained(NetShape(201, 3)), canonical=True)
    ladder = ladder_of(
        NetPlayer(with_symmetry(net, "mean"), 0, 0.3, Style(1.1, 2.2, 3.3)),
        NetPlayer(net, 0, 0, Style(1, 2, 3), attention=0),
        NetPlayer(net, 0, 0, Style(1, 2, 3), look_ahead=True, attention=0.2),
        NetPlayer(net, 0, 0, Style(-1, -1, -1, 1.5), look_ahead=True),
        NetPlayer(odd, 0, 0.05),
        NetPlayer(Checkpoint.untrained(NetShape(7, 1)), 0, 2, Style(0, 0, 0, 1), look_ahead=True),
    )
    expected = [probabilities(tier.player, batch) for tier in ladder.tiers]
    found = module_probabilities(node, ladder, batch)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


def test_both_draw_their_moves_by_those_probabilities(node):
    ladder = Ladder.load()
    draws = 4000
    late = [f"L,.,./.,m,./s,.,S dark {plies}" for plies in (2, 5, 6)]
    batch = states(".,.,./.,.,./.,.,. light 0", "l,l,./.,L,./.,.,S dark 4", *late)
    for tier, rows in zip(ladder.tiers, module_probabilities(node, ladder, batch), strict=True):
        moves = tier.player.choose(batch.repeat(draws), np.random.default_rng(0)).reshape(-1, draws)
        counts = np.array([np.bincount(row, minlength=108) for row in moves])
        assert not counts[rows == 0].any()
        assert (abs(counts - draws * rows) <= 4 * np.sqrt(draws * rows * (1 - rows)) + 2).all()
    body = """
        const tier = await (await g.loadLadder("ladder.json", readFile)).opponent(8);
        const evenly = [...Array(1000).keys()].map((n) => tier.choose(input, () => n / 1000));
        return [evenly, tier.choose(input, () => 1 - 2 ** -53), tier.choose(input)];"""
    evenly, *others = node(body, as_objects(batch)[2])
    np.testing.assert_allclose(np.bincount(evenly, minlength=108) / 1000, rows[2], atol=0.0011)
    assert rows[2, others].all()


def test_the_best_move_is_the_nets_favourite_among_those_that_two_plies_allow(node):
    body = """
        const ladder = await g.loadLadder("ladder.json", readFile);
        return input.map((await ladder.opponent(0)).best);"""
    best = load_player("tier:1").with_manner(attention=None, look_ahead=True)
    batch = positions(200)
    assert node(body, as_objects(batch)) == best.choose(batch, None).tolist()


def test_a_ladder_that_an_earlier_release_exported_still_plays(node):
    body = """
        const ladder = await g.loadLadder(input.file, readFile);
        return input.positions.map((await ladder.opponent(2)).probabilities);"""
    stored = ROOT / "tests/formats/v3"
    batch = positions(50)
    given = {"file": (stored / "site/ladder.json").as_uri(), "positions": as_objects(batch)}
    expected = probabilities(Ladder.load(stored / "ladder").opponent(2), batch)
    np.testing.assert_allclose(node(body, given), expected, rtol=1e-9)


@pytest.mark.extended
def test_a_ladder_made_from_the_champion_meets_its_chances_in_javascript(node):
    body = """
        let seed = 1;
        const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
        const rank = (position, move) => {
          const next = g.play(position, move), won = g.winner(next);
          if (won) return { dark: 3, draw: 2, light: 0 }[won];
          const replies = g.legalMoves(next).map((reply) => g.winner(g.play(next, reply)));
          return replies.includes("light") ? 1 : 2;
        };
        const lookahead = (position) => {
          const moves = g.legalMoves(position), ranks = moves.map((move) => rank(position, move));
          const best = moves.filter((_, index) => ranks[index] === Math.max(...ranks));
          return best[Math.floor(random() * best.length)];
        };
        const ladder = await g.loadLadder("ladder.json", readFile), wins = [0, 0];
        for (let round = 0; round < 2 * input; round++) {
          const ai = await ladder.opponent(round % 2);
          let p = g.start(round % 2 ? "light" : "dark");
          const players = { dark: lookahead, light: ai.choose };
          while (!g.winner(p)) p = g.play(p, players[p.mover](p, random));
          wins[round % 2] += g.winner(p) === "dark";
        }
        return wins;"""
    wins = node(body, 500, calibrate("champion", chances=[85, 40, 0]))
    assert np.array(wins) / 5 == pytest.approx([85, 40], abs=6)


def test_a_net_is_read_once_when_first_needed_and_again_after_a_failure(node):
    body = """
        const reads = [], read = async (url) => {
          const bytes = await readFile(url);
          return reads.push(url.href.split("/").at(-1)) === 2 ? bytes.subarray(1) : bytes;
        };
        const ladder = await g.loadLadder("ladder.json", read);
        const cut = await failure(() => ladder.opponent(0));
        await Promise.all([0, 0, 5, 6].map(ladder.opponent));
        return [cut, reads, [...Array(10).keys()].map(ladder.tierNumber), ladder.tiers];"""
    cut, reads, numbers, tiers = node(body)
    first, last = (tiers[index]["net"]["file"] for index in (0, 5))
    assert cut.startswith(f"{first} has ")
    assert sorted(reads) == sorted(["ladder.json", first, first, last])
    assert numbers == [*map(Ladder.load().tier_number, range(10))]
    assert max(map(len, ladder_files(Ladder.load()).nets.values())) < 220_000


def test_the_manuals_example_plays_a_round(node):
    shown = re.findall(r"```js\n(.*?)```", (ROOT / "docs/portable.md").read_text(), re.DOTALL)
    example = "".join(shown)
    body = """
        const printed = [], print = console.log;
        globalThis.fetch = async (url) => new Response(await readFile(url));
        console.log = (line) => printed.push(line);
        await (await import("node:fs/promises")).writeFile("example.js", input);
        await import("./example.js");
        console.log = print;
        return printed;"""
    *moves, result = node(body, example)
    assert winner(after(START, " ".join(moves))) == result != ""


def test_the_module_refuses_bad_input(node):
    body = """
        const ladder = await g.loadLadder("ladder.json", readFile), tier = await ladder.opponent(0);
        return Promise.all([
          () => g.play(g.start(), 0),
          () => g.play(input, 81),
          () => tier.choose(input),
          () => g.start("red"),
          () => g.parseMove("L@d4"),
          () => ladder.opponent(-1),
          () => g.loadLadder("ladder.json", async () => Buffer.from('{"version": 3}')),
        ].map(failure));"""
    found = node(body, as_objects(states("L,L,M/s,s,./.,.,. light 5"))[0])
    causes = ["illegal", "illegal", "is over", "not", "bad move", "no streak", "version 3"]
    assert all(cause in message for cause, message in zip(causes, found, strict=True))


@pytest.mark.extended
def test_a_ladder_that_needs_python_is_refused(model_run):
    with pytest.raises(GobblersError, match=r"tier 2 needs a search tree.* gobblers tiers SPEC"):
        ladder_files(ladder_of(load_player("tier:1"), load_player("tier:6", 8)))
    with pytest.raises(GobblersError, match="a model of your own"):
        ladder_files(ladder_of(load_player(model_run, 0, model=f"{OWN}:Conv")))


def test_the_module_gives_rounds_as_lines_of_a_log(node, tmp_path):
    body = """
        const ladder = await g.loadLadder("ladder.json", readFile);
        const won = "L@a1 S@a3 L@b1 S@b3 M@c1".split(" ");
        const lines = [
          { streak: 0, moves: won.map(g.parseMove) },
          { streak: 1, moves: won },
          { streak: 1, moves: won, human: "light", starter: "light" },
          { streak: 20, moves: ["L@b2"], gaveUp: true },
          { streak: 0, moves: won, practice: true },
        ].map(ladder.record);
        const bad = [{ moves: ["L@b2"] }, { moves: ["L@b2", "S@b2"] }, { moves: won, human: "me" }];
        const failures = bad.map((round) => failure(() => ladder.record({ streak: 0, ...round })));
        return [lines.join(""), await Promise.all(failures)];"""
    lines, failures = node(body, ladder=Ladder.load("gentle"))
    (tmp_path / "r.jsonl").write_text(lines)
    report = people_report(tmp_path / "r.jsonl")
    found = [(each.tier, each.human_starts, each.won.count) for each in report.pairings]
    assert found == [(1, True, 1), (2, False, 0), (2, True, 1), (10, True, 0)]
    assert (report.ladder, report.left_out, report.bad_lines) == ("gentle", {"in practice": 1}, [])
    assert all(failures)


def test_the_vectors_are_the_modules_probabilities(node, cli, tmp_path):
    styled = load_player("tier:4").with_manner(style=Style(1, 2, 0.5, 3), temperature=0.5)
    players = [tier.player for tier in Ladder.load().tiers]
    ladder = ladder_of(*players, styled, styled.with_manner(attention=None, look_ahead=True))
    flags = ("--ladder", ladder.save(tmp_path / "own"), "--vectors", tmp_path / "vectors.jsonl")
    assert cli("export", *flags).code == 0
    vectors = [json.loads(line) for line in (tmp_path / "vectors.jsonl").read_text().splitlines()]
    batch = np.array([parse_position(vector["position"]) for vector in vectors])
    assert len(batch) > 200
    assert {1, -1, -2} <= set(two_ply_values(batch).ravel().tolist())
    for tier, wanted in enumerate(module_probabilities(node, ladder, batch)):
        for vector, row in zip(vectors, wanted, strict=True):
            chances = vector["tiers"][tier]["probabilities"]
            np.testing.assert_allclose(chances, row[vector["actions"]], atol=1e-6)
