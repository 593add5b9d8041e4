"""The plain AlphaZero in `examples/`, held to our own search."""

import importlib.util
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, random_states

from gobblers.agents import load_player, search
from gobblers.agents.players import evaluator_of
from gobblers.env import legal_masks
from gobblers.training import PRESETS

EXAMPLE = ROOT / "examples/alphazero.py"
NEAR_TIE = 1e-4  # our search computes in float32


@pytest.fixture
def plain():
    spec = importlib.util.spec_from_file_location("alphazero", EXAMPLE)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_its_visits_are_ours_under_the_alphazero_preset(plain):
    evaluator = evaluator_of(load_player("tier:2").checkpoint)

    def as_we_read_it(states):
        """Our softmax takes (1 + x / 256) ** 256 for exp(x), and the example's does not."""
        logits, values = evaluator(states)
        best = np.where(legal_masks(states), logits, -1e9).max(axis=1, keepdims=True)
        return 256 * np.log1p((logits - best).clip(-30, 0) / 256), values

    score_moves = plain.score_moves
    margins = []

    def noting_margins(node):
        scores = score_moves(node)
        second, best = sorted([-np.inf, *scores])[-2:]
        margins.append(best - second)
        return scores

    plain.score_moves = noting_margins
    states = random_states(400)
    ours = search(evaluator, states, 32, settings=PRESETS["alphazero"].search, details=True).visits
    compared = []
    for row in range(len(states)):
        margins.clear()
        [visits] = plain.search(states[row : row + 1], as_we_read_it, 32, noise=False)
        if min(margins) > NEAR_TIE:
            assert visits.tolist() == ours[row].tolist()
            compared.append(np.count_nonzero(visits))
    assert len(compared) > 200
    assert sum(moves >= 3 for moves in compared) > 20


def test_its_samples_have_the_results_of_their_games(plain):
    plain.GAMES, plain.SIMULATIONS = 1, 4
    *earlier, (first, policy, _) = samples = plain.self_play(plain.Net())
    assert (first, policy.sum()) == (plain.START, 1)
    last_move = earlier[0][1].nonzero()[0]
    ends = [
        s for s in plain.play_moves([earlier[0][0]] * len(last_move), last_move) if plain.winner(s)
    ]
    assert samples[0][2] in {-plain.result_of(state) for state in ends}
    assert [result for *_, result in samples] == [
        samples[0][2] * (-1) ** n for n in range(len(samples))
    ]


@pytest.mark.extended
def test_the_readmes_selection_rule_applies_learns_and_keeps_a_scorecard(solver, tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/alphazero.py").write_bytes(EXAMPLE.read_bytes())
    patch = re.search(r"```diff\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    flags = ["--minutes", "0.01", "--scorecard", "runs/other/seed-0"]
    command = [sys.executable, "examples/alphazero.py", *flags]
    assert "against casual." in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert json.loads((tmp_path / "runs/other/seed-0/scorecard.json").read_text())["rows"]


@pytest.mark.extended
def test_it_learns(plain):
    plain.torch.manual_seed(0)
    plain.random.seed(0)
    np.random.seed(0)
    net = plain.Net()
    before = plain.score_without_search(net, "random", 1000)
    optimiser = plain.torch.optim.AdamW(net.parameters(), plain.LEARNING_RATE)
    replay = []
    for _ in range(8):
        replay += plain.self_play(net)
        plain.learn(net, optimiser, replay)
    assert plain.score_without_search(net, "random", 1000) > max(before + 0.15, 0.75)
