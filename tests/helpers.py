"""What several test files share."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import psutil

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.players import evaluator_of
from gobblers.env import legal_masks, parse_move, parse_position, play_moves
from gobblers.env.batch import outcomes, pick
from gobblers.training import Samples, SearchSettings, SelfPlaySettings
from gobblers.training.runs.folder import RunFolder
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.threads import play

ROOT = Path(__file__).resolve().parent.parent
START = ".,.,./.,.,./.,.,. dark 0"
VECTORS = [json.loads(line) for line in (ROOT / "tests/positions.jsonl").read_text().splitlines()]
PACKAGES = ("env", "agents", "training", "gobblers", "checkpoints")
SOURCES = (*PACKAGES, "pyproject.toml", "README.md", "LICENSE")
OWN = f"py:{ROOT / 'tests/own_nets.py'}"
TRAINED = ROOT / "tests/formats/v1/tier6.safetensors"  # a small net that never changes
GOBBLERS = [sys.executable, "-m", "gobblers"]


def states(*positions):
    return np.array([parse_position(position) for position in positions])


def after(position, moves):
    """The state after some moves in notation."""
    state = parse_position(position)
    for move in moves.split():
        state = int(play_moves(state, parse_move(move))[0])
    return state


def random_states(count, seed=0):
    """Undecided states from all stages of random games."""
    rng, found, games = np.random.default_rng(seed), [], np.zeros(count, np.int64)
    while len(games):
        found.append(games)
        games = play_moves(games, pick(legal_masks(games), rng))
        games = games[outcomes(games) == 0]
    return rng.choice(np.concatenate(found), count, replace=False)


def uniform(batch):
    """An evaluator that knows nothing."""
    return np.zeros((len(batch), 108)), np.zeros(len(batch))


class Scripted:
    """A player that plays the given moves in order."""

    def __init__(self, moves):
        self.moves = moves.split()

    def choose(self, batch, rng):
        return np.array([parse_move(self.moves.pop(0))])


def run(*arguments, stdin=b"", env=None, **options):
    """Run `gobblers` in a process of its own."""
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    command, env = [*GOBBLERS, *map(str, arguments)], os.environ | (env or {})
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=env, check=False, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def gone(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def copy_source(folder):
    """The source as a checkout without symbolic links has it."""

    def links(parent, names):
        return [n for n in names if os.path.islink(os.path.join(parent, n)) or n == "__pycache__"]

    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=links)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def python_with(*arguments, path, stdin="", **variables):
    """Run Python with our dependencies, but with Gobblers only from `path`."""
    variables["PYTHONPATH"] = os.pathsep.join([str(path), sysconfig.get_path("purelib")])
    command, env = [sys.executable, "-S", "-B", *map(str, arguments)], os.environ | variables
    return subprocess.check_output(command, input=stdin, text=True, env=env, cwd=path.parent)


def identity_of(player):
    """A net player's settings and a digest of its weights, in the text that 0.1.0 gave."""
    net = player.checkpoint
    digest = hashlib.sha256(bytes([net.canonical, net.average_symmetries]))
    for name in sorted(net.weights):
        digest.update(net.weights[name].tobytes())
    manner = (value for value in player.manner().values() if value is not None)
    return repr((*manner, player.search, digest.digest())).replace("limit_factor=1, ", "")


def self_play(evaluator, games, search=None, seed=0, iteration=0, **settings):
    """An iteration of the thread engine's work. `games` are states, or games as they are stored."""
    stored = games if isinstance(games, dict) else {"states": np.asarray(games)}
    settings = SelfPlaySettings(**settings)
    return play(Request(stored, settings, search or SearchSettings(), seed, iteration), evaluator)


def on_both_engines(target):
    """Whole games on the device engine (its games, totals and sorted values) and on threads."""
    import torch  # noqa: PLC0415 - slow, and most users of this file need none

    from gobblers.training.selfplay import device_check as check  # noqa: PLC0415

    settings = {"plies": 14, "simulations": 6, "batch": 16}
    settings |= {"value_target": target, "td_lambda": 0.5}
    net, games = check.checkpoint_of(check._ExactNet), new_games(40)
    request = Request(games, SelfPlaySettings(**settings), net.search)
    engine = check.DeviceEngine(request, net, torch.device("cpu"), endless=False)
    engine.run(3 * 14 * 7)
    played = engine.collect()
    on_device = engine.games(), list(played.totals), sorted(played.samples.values.tolist())
    return on_device, self_play(evaluator_of(net), games, **settings)


def some_samples(count, seed=0):
    """Random positions with even policies, and with values that rise from -1 to 1."""
    batch = random_states(count, seed)
    legal = legal_masks(batch)
    policies = (legal / legal.sum(1, keepdims=True)).astype(np.float32)
    return Samples(batch, policies, np.linspace(-1, 1, count, dtype=np.float32))


def filled_replay(count, device="cpu", replay=None):
    """A replay buffer with so many more samples."""
    from gobblers.training import Replay  # noqa: PLC0415 - loads torch

    replay = Replay(1000, device) if replay is None else replay
    replay.add(some_samples(count))
    return replay


def new_learner(net, device="cpu", parts=None, **settings):
    """A learner with some of the user's own `parts`, and some of the `learner` settings."""
    from gobblers.training import Learner, Settings  # noqa: PLC0415 - loads torch

    return Learner(net, Settings(device=str(device), learner=settings), **parts or {})


def saved_arrays(folder):
    """The learner, the replay and the games in a run's saved state."""
    saved = RunFolder(folder).read_state()
    return saved.learner, saved.replay, saved.games


def weights(folder):
    """Of a run's newest net."""
    return Checkpoint.load(folder / "latest.safetensors").weights
