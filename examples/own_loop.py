"""A training loop of your own, in plain torch. Copy it and change it.

    python examples/own_loop.py [SETTINGS.toml]

The settings say how self-play searches, and whether it runs on threads, on Ray or on a GPU.
docs/own-loop.md adds prioritised replay, Reanalyse and a head for Q-values to this file.
"""

import sys

import torch

from gobblers.agents import Checkpoint, NetPlayer
from gobblers.agents.network import Canonical, Net
from gobblers.training import Replay, SelfPlay, default_loss, load_settings
from gobblers.training.evaluation import match

LEARNING_RATE = 0.004


def train(selfplay: SelfPlay) -> Checkpoint:
    """Play and learn in turns, for the settings' iterations or else 100, and return the net."""
    settings = selfplay.settings
    iterations = settings.iterations or 100
    torch.manual_seed(settings.seed)
    net = Canonical(Net(Checkpoint.untrained(settings.net, settings.seed)))
    net.to(selfplay.device)
    optimiser = torch.optim.AdamW(net.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, iterations)
    replay = Replay(settings.learner.replay, selfplay.device)

    for iteration in range(1, iterations + 1):
        replay.add(selfplay.play(net))
        for _ in range(settings.learner.steps):
            batch = replay.sample(settings.learner.batch)
            outputs = net(batch.observations)
            terms = default_loss(outputs, batch)
            optimiser.zero_grad()
            torch.autograd.backward(list(terms.values()))  # the gradient of their sum
            optimiser.step()
        schedule.step()
        if iteration % 10 == 0:
            print(iteration, {name: round(term.item(), 3) for name, term in terms.items()})
    return Checkpoint.of(net)


if __name__ == "__main__":
    with SelfPlay(load_settings(sys.argv[1]) if sys.argv[1:] else None) as selfplay:
        trained = train(selfplay)
    bare = NetPlayer(trained, simulations=0)
    print(f"Without search it scores {match(bare, 'casual').score:.0%} against casual.")
