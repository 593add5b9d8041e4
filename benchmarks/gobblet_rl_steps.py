"""Steps a second of the `gobblet-rl` package. It runs in a virtual environment of its own."""

import time

import numpy as np
from gobblet_rl import gobblet_v1


def main(seconds: float = 5) -> None:
    """Play random legal moves and print the rate. Choosing them is not timed."""
    game, rng = gobblet_v1.env(render_mode=None), np.random.default_rng(0)
    game.reset()
    steps, spent, action = 0, 0.0, None
    while spent < seconds:
        started = time.perf_counter()
        if action is None:
            game.reset()
        else:
            game.step(action)
            steps += 1
        observation, _, terminated, truncated, _ = game.last()
        spent += time.perf_counter() - started
        legal = np.flatnonzero(observation["action_mask"])
        action = None if terminated or truncated else int(rng.choice(legal))
    print(steps / spent)


if __name__ == "__main__":
    main()
