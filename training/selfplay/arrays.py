"""The arrays that self-play's kernel works on, for either engine. Needs no torch."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from gobblers.agents.mcts.settings import SearchSettings, search_params
from gobblers.agents.mcts.tree import Trees, allocate_trees
from gobblers.env.rules import ACTIONS, PLY_LIMIT, start
from gobblers.support.settings import kernel_fields, kernel_tuple
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import LearnerSettings, SelfPlaySettings

T = TypeVar("T")
AT_ROOT, AT_LEAF = range(2)  # what a slot has asked the net about
_SELF_PLAY = 1  # its stream of random numbers, beside the learner's
# `walking` is the number of walkers, and with `endless` a slot goes round its games for ever.
SelfPlayParams = kernel_tuple(__name__, "SelfPlayParams", SelfPlaySettings(), "walking", "endless")


class Samples(NamedTuple):
    """Positions and their learning targets, as arrays or as tensors."""

    states: Any  # int64 [N]
    policies: Any  # float32 [N, 108], -1 where the action is illegal
    values: Any  # float32 [N]

    def first(self, count: int) -> "Samples":
        return Samples(*(column[:count] for column in self))


class Request(NamedTuple):
    """An iteration, or one worker's part of it. With the weights, it determines the result."""

    games: Tensors
    settings: SelfPlaySettings
    search: SearchSettings
    seed: int = 0
    iteration: int = 0
    part: int = 0
    capacity: int = LearnerSettings().replay  # the most samples to keep


class Trajectories(NamedTuple):
    """The positions whose value targets wait for later plies, as `[games, plies]`."""

    states: np.ndarray
    policies: np.ndarray  # and [108]
    values: np.ndarray  # the search's
    td_lambdas: np.ndarray  # how far the target leans on what follows
    kept: np.ndarray  # whether it will be a sample


class Games(NamedTuple):
    """The games under way, one in each row. They last from one iteration to the next."""

    states: np.ndarray
    revisits: np.ndarray  # a recent position, to restart from
    revisit_weights: np.ndarray  # the sum of the weights that it was drawn from
    whole: np.ndarray  # whether the game began on the empty board; only those are counted
    lengths: np.ndarray  # of the trajectories
    trajectories: Trajectories


class Slots(NamedTuple):
    """The games that are being searched. Of S slots, slot s takes games s, s + S, ... in turn."""

    games: np.ndarray
    plies: np.ndarray  # that its game has advanced since it took it
    stages: np.ndarray
    rows: np.ndarray  # the slot that each row of the net's batch belongs to; -1 once it is done
    leaves: np.ndarray  # by row: what the net is to evaluate


class Totals(NamedTuple):
    """What an iteration counted. The kernel adds to an array in this order."""

    samples: int  # those beyond the capacity too
    positions: int
    simulations: int
    games: int  # that ended, of those that began on the empty board
    plies: int  # of those
    starter_wins: int
    second_wins: int
    faults: int  # answers of the net that were no numbers, or out of range
    evaluations: int  # of the net; the engine counts these


SAMPLES, POSITIONS, SIMULATIONS, GAMES, PLIES, STARTER_WINS, SECOND_WINS, FAULTS, EVALS = range(9)


class SelfPlay(NamedTuple):
    """All that the kernel reads and writes, but for the net's answers."""

    trees: Trees
    games: Games
    streams: np.ndarray
    slots: Slots
    params: Any  # `SelfPlayParams`
    samples: Samples
    totals: np.ndarray


def new_streams(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).integers(1 << 62, size=count)


def new_games(count: int) -> Tensors:
    """Games on the empty board, in their stored form. One colour serves, as the net sees sides."""
    return {"states": np.full(count, start(), np.int64)}


def pack(games: Games) -> Tensors:
    """Games as they are stored and sent: the trajectories' rows in use follow each other."""
    used = np.arange(games.trajectories.states.shape[1]) < games.lengths[:, None]
    packed = dict(zip(Games._fields, games[:-1], strict=False))
    return packed | {
        f"trail_{name}": rows[used] for name, rows in games.trajectories._asdict().items()
    }


def _unpack(stored: Tensors, plies: int) -> Games:
    states, count = stored["states"].copy(), len(stored["states"])
    lengths = stored.get("lengths", np.zeros(count, np.int32)).copy()
    shape = (count, max(plies, lengths.max() + 1))
    trajectories = Trajectories(
        np.empty(shape, np.int64),
        np.empty((*shape, ACTIONS), np.float32),
        *(np.empty(shape, kind) for kind in ("f4", "f4", "i1")),
    )
    if lengths.any():
        for name, rows in trajectories._asdict().items():
            rows[np.arange(shape[1]) < lengths[:, None]] = stored[f"trail_{name}"]
    weights = stored.get("revisit_weights", np.zeros(count, np.float32)).copy()
    whole = stored.get("whole", states == start()).astype(np.int8)
    return Games(
        states, stored.get("revisits", states).copy(), weights, whole, lengths, trajectories
    )


def split_games(stored: Tensors, parts: int) -> list[Tensors]:
    count = len(stored["states"])
    cuts = np.arange(1, parts) * count // parts
    trail_cuts = np.cumsum(stored["lengths"])[cuts - 1] if "lengths" in stored else cuts
    columns = {
        name: np.split(column, trail_cuts if name.startswith("trail_") else cuts)
        for name, column in stored.items()
    }
    return [{name: shares[part] for name, shares in columns.items()} for part in range(parts)]


def allocate(request: Request, slots: int, *, endless: bool = False) -> SelfPlay:
    """Arrays in which `slots` of the games are searched at a time. They hold all the samples that
    an iteration can make, up to the request's capacity."""
    settings = request.settings
    until_result = settings.value_target == "result"
    games = _unpack(request.games, PLY_LIMIT if until_result else settings.plies)
    count, slots = len(games.states), min(slots, len(games.states))
    params = SelfPlayParams(
        **kernel_fields(settings),
        walking=0 if until_result else round(settings.walkers * count),
        endless=endless,
    )._replace(inner_visits=0 if until_result else settings.inner_visits)
    # A sample is a node that the net has seen. Without an end, the steps may allow for more
    # searches than were wanted, and each of those that were under way can end.
    searches = 2 * count * (settings.plies + 1) if endless else count * settings.plies
    each = settings.simulations + 1 if endless or params.inner_visits else 1
    size = min(request.capacity, searches * each + games.trajectories.states.size)
    search = search_params(request.search, settings.simulations, canonical=settings.canonical)
    search = search._replace(flatten=np.float32(0))
    numbers, zeros = np.arange(slots), np.zeros(slots, np.int64)
    return SelfPlay(
        allocate_trees(slots, search),
        games,
        new_streams(count, (request.seed, request.iteration, _SELF_PLAY, request.part)),
        Slots(numbers, zeros, zeros.copy(), numbers.copy(), games.states[:slots].copy()),
        params,
        Samples(np.empty(size, "i8"), np.empty((size, ACTIONS), "f4"), np.empty(size, "f4")),
        np.zeros(len(Totals._fields), np.int64),
    )


def map_arrays(convert: Callable[[Any], Any], record: T) -> T:
    """A copy of some nested tuples, with each array or tensor converted."""
    if isinstance(record, tuple):
        parts = (map_arrays(convert, part) for part in record)
        return cast(T, getattr(record, "_make", tuple)(parts))
    return convert(record) if getattr(record, "ndim", 0) else record
