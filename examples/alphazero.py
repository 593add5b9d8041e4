"""AlphaZero as the textbook has it (Silver et al., 2018), in plain Python and torch.

    python examples/alphazero.py [--minutes 2] [--seed 0] [--scorecard runs/plain/seed-0]

A net guesses which moves are good and who is ahead. A Monte Carlo tree search improves on those
guesses by looking ahead. The program plays against itself with that search, and the net learns to
predict the search's choices and the games' results. A better net makes a better search, and so on.

Read it from the top. Gobblers lends only the rules, and an opponent to measure the net against.
docs/method.md explains the method, and what our own trainer does otherwise.
"""

import argparse
import collections
import math
import random
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents import Checkpoint, NetPlayer
from gobblers.env import format_position, legal_masks, observe, parse_position, play_moves, winner
from gobblers.training import Scorecard
from gobblers.training.evaluation import match

START = int(parse_position(".,.,./.,.,./.,.,. dark 0"))
ACTIONS = 108
GAMES = 256  # are played side by side, so that the net can answer about all of them at once
SIMULATIONS = 32  # for each move
C_PUCT = 1.25  # how much the search explores
NOISE_SHARE, NOISE_ALPHA = 0.25, 0.5  # of the Dirichlet noise in the root's priors
REPLAY, BATCH, STEPS, LEARNING_RATE = 40_000, 256, 40, 0.002

# From states [N] to the logits of their moves [N, 108] and their values [N].
Evaluator = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Sample = tuple[int, np.ndarray, float]  # a state, the search's policy there, and the game's result


class Net(nn.Module):
    """Gives a logit for each move, and a value: +1 if the side to move wins, -1 if it loses."""

    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(61, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.policy = nn.Linear(width, ACTIONS)
        self.value = nn.Linear(width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the values of a batch of observations."""
        hidden = self.body(observations)
        return self.policy(hidden), self.value(hidden).squeeze(1).tanh()

    @torch.no_grad()
    def evaluate(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for a batch of states, as the search asks."""
        logits, values = self(torch.from_numpy(observe(states)))
        return logits.numpy(), values.numpy()


class Node:
    """A position in the search tree, with what the search knows of each of its legal moves."""

    def __init__(self, state: int, actions: list[int], priors: list[float], value: float) -> None:
        self.state = state
        self.value = (
            value  # the net's guess for the side to move, or the result if the game is over
        )
        self.actions = actions  # none if the game is over
        self.priors = priors  # P: the net's probability of each move
        self.visits = [0] * len(actions)  # N: how many simulations have tried it
        self.totals = [0.0] * len(actions)  # W: the sum of the values that those found
        self.children: dict[int, Node] = {}  # by the move's place in these lists


def result_of(state: int) -> float:
    """The result of a finished game, for the side that would be to move."""
    side_to_move = format_position(state).split()[1]
    return {side_to_move: 1.0, "draw": 0.0}.get(winner(state), -1.0)


def expand(states: np.ndarray, evaluate: Evaluator) -> list[Node]:
    """Make a node for each state, with one call of the net."""
    logits, values = evaluate(states)
    nodes = []
    for state, legal, row, value in zip(
        states.tolist(), legal_masks(states), logits, values, strict=True
    ):
        if legal.any():
            odds = np.exp(row[legal] - row[legal].max())  # a softmax over the legal moves
            priors = (odds / odds.sum()).tolist()
            nodes.append(Node(state, np.flatnonzero(legal).tolist(), priors, float(value)))
        else:
            nodes.append(Node(state, actions=[], priors=[], value=result_of(state)))
    return nodes


def score_moves(node: Node) -> list[float]:
    """The selection rule, PUCT: a move's mean value so far, plus a bonus that shrinks as it is
    tried. The move with the highest score is tried next. To try another rule, change this."""
    exploration = C_PUCT * math.sqrt(1 + sum(node.visits))
    return [
        (total / visits if visits else 0.0) + exploration * prior / (1 + visits)
        for prior, visits, total in zip(node.priors, node.visits, node.totals, strict=True)
    ]


def descend(root: Node) -> list[tuple[Node, int]]:
    """Follow the best scores, to a move that is new or that ends the game. Returns each node on
    the way with the move that was taken there."""
    path = []
    node: Node | None = root
    while node is not None and node.actions:
        scores = score_moves(node)
        move = scores.index(max(scores))
        path.append((node, move))
        node = node.children.get(move)
    return path


def back_up(path: list[tuple[Node, int]], value: float) -> None:
    """Credit each move on a path with the value of the position at its end."""
    for node, move in reversed(path):
        value = -value  # what is good for one side is bad for the other
        node.visits[move] += 1
        node.totals[move] += value


def simulate(roots: list[Node], evaluate: Evaluator) -> None:
    """One simulation in each tree: descend, make a node of the position reached, and back up."""
    paths = [descend(root) for root in roots]
    ends = [path[-1] for path in paths]
    states = play_moves([node.state for node, _ in ends], [node.actions[m] for node, m in ends])
    for path, (node, move), leaf in zip(paths, ends, expand(states, evaluate), strict=True):
        node.children[move] = leaf
        back_up(path, leaf.value)


def search(states: np.ndarray, evaluate: Evaluator, simulations: int, noise: bool) -> np.ndarray:
    """Search each state, and return how often each of its moves was visited, [N, 108]."""
    roots = expand(states, evaluate)
    if noise:  # so that self-play also tries moves that the net dislikes
        for root in roots:
            dirichlet = np.random.dirichlet([NOISE_ALPHA] * len(root.priors))
            mixed = (1 - NOISE_SHARE) * np.array(root.priors) + NOISE_SHARE * dirichlet
            root.priors = mixed.tolist()
    for _ in range(simulations):
        simulate(roots, evaluate)
    visits = np.zeros((len(roots), ACTIONS), np.float32)
    for row, root in enumerate(roots):
        visits[row, root.actions] = root.visits
    return visits


def self_play(net: Net) -> list[Sample]:
    """Play some games to their end, and return a sample for every position in them."""
    samples = []
    games: list[tuple[int, list[tuple[int, np.ndarray]]]] = [(START, []) for _ in range(GAMES)]
    while games:
        states = np.array([state for state, _ in games])
        policies = search(states, net.evaluate, SIMULATIONS, noise=True) / SIMULATIONS
        going_on = []
        for (state, history), policy in zip(games, policies, strict=True):
            history.append((state, policy))
            [action] = random.choices(range(ACTIONS), weights=policy.tolist())
            after = int(play_moves(state, action)[0])
            if not winner(after):
                going_on.append((after, history))
                continue
            result = result_of(after)
            for position, its_policy in reversed(history):
                result = -result  # for the side that was to move there
                samples.append((position, its_policy, result))
        games = going_on
    return samples


def learn(net: Net, optimiser: torch.optim.Optimizer, replay: list[Sample]) -> float:
    """Take some gradient steps towards the search's policies and the results. Returns the loss."""
    for _ in range(STEPS):
        states, policies, results = map(
            np.array, zip(*random.choices(replay, k=BATCH), strict=True)
        )
        logits, values = net(torch.from_numpy(observe(states)))
        policy_loss = nn.functional.cross_entropy(logits, torch.from_numpy(policies))
        value_loss = nn.functional.mse_loss(values, torch.from_numpy(results).float())
        optimiser.zero_grad()
        torch.autograd.backward([policy_loss, value_loss])  # the gradient of their sum
        optimiser.step()
    return policy_loss.item() + value_loss.item()


def score_without_search(net: Net, opponent: str, games: int) -> float:
    """The share of the points that the net alone takes from an opponent."""
    player = NetPlayer(Checkpoint.of(net), simulations=0)
    return match(player, opponent, games, opening_plies=0).score


def train(minutes: float, seed: int, scorecard: Scorecard | None = None) -> Net:
    """Play and learn in turns for so many minutes. Measuring the net does not count as training."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    net = Net()
    optimiser = torch.optim.AdamW(net.parameters(), LEARNING_RATE)
    replay: collections.deque[Sample] = collections.deque(maxlen=REPLAY)
    seconds = next_report = 0.0
    while seconds < 60 * minutes:
        began = time.monotonic()
        replay.extend(self_play(net))
        loss = learn(net, optimiser, list(replay))
        seconds += time.monotonic() - began
        if seconds >= min(next_report, 60 * minutes):
            next_report += 60 * minutes / 8
            score = score_without_search(net, "casual", games=400)
            print(f"{seconds:4.0f} s   loss {loss:.2f}   {score:.0%} against casual", flush=True)
            if scorecard:
                scorecard.add(net, seconds=seconds)
    return net


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a net by the textbook's AlphaZero.")
    parser.add_argument("--minutes", type=float, default=2, help="how long to train")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the net and of its games")
    parser.add_argument(
        "--scorecard", metavar="DIR", help="keep exact measures, for gobblers report"
    )
    flags = parser.parse_args()
    torch.set_num_threads(1)  # the batches are too small to share
    card = Scorecard(flags.scorecard) if flags.scorecard else None
    trained = train(flags.minutes, flags.seed, card)
    final = score_without_search(trained, "casual", games=4000)
    print(f"Without search it scores {final:.0%} against casual.")
