"""The arrays that self-play's kernel works on, for either engine. This needs no torch."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from gobblers.agents.mcts.settings import SearchSettings, search_params
from gobblers.agents.mcts.tree import Trees, allocate_trees
from gobblers.env.rules import ACTIONS, PLY_LIMIT
from gobblers.support.settings import kernel_fields, kernel_tuple
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import LearnerSettings, SelfPlaySettings
from gobblers.training.selfplay.games import Games, unpack
from gobblers.training.selfplay.randomness import new_streams

T = TypeVar("T")
AT_ROOT, AT_LEAF = range(2)  # what a slot has asked the net about
DONE = -1  # in `Slots.rows`
_SELF_PLAY_STREAM = 1  # sets its random numbers apart from the learner's

SelfPlayParams = kernel_tuple(
    __name__,
    "SelfPlayParams",
    SelfPlaySettings(),
    "walking",  # the number of walkers, which are the first games
    "endless",  # whether a slot goes round its games for ever
    "details",  # whether samples get each move's value, visits and proof
)


class Request(NamedTuple):
    """An iteration, or one worker's part of it. With the weights, it determines the result."""

    games: Tensors  # packed
    settings: SelfPlaySettings
    search: SearchSettings
    seed: int = 0
    iteration: int = 0
    part: int = 0  # the worker's number
    capacity: int = LearnerSettings().replay  # the most samples to keep
    details: bool = False


class SampleArrays(NamedTuple):
    """`Samples` as the kernel writes them, in arrays or in tensors."""

    states: Any  # int64 [N]
    policies: Any  # float32 [N, 108], with -1 where the action is illegal
    values: Any  # float32 [N]
    move_values: Any  # float32 [N, 108] if details are wanted, or else [N, 0], like the next two
    visits: Any
    move_proofs: Any

    def first(self, count: int) -> "SampleArrays":
        """The first so many samples, or all if there are no more."""
        return SampleArrays(*(column[:count] for column in self))


class Slots(NamedTuple):
    """The games that are being searched. Of S slots, slot s takes games s, s + S, ... in turn."""

    games: np.ndarray  # the game that each slot has
    plies: np.ndarray  # that its game has advanced since it took it
    stages: np.ndarray  # `AT_ROOT` or `AT_LEAF`
    rows: np.ndarray  # the slot that each row of the net's batch belongs to, or `DONE`
    leaves: np.ndarray  # by row: what the net is to evaluate


class Totals(NamedTuple):
    """What an iteration of self-play has counted."""

    samples: int
    """The samples that it made, with any that did not fit `learner.replay`."""
    positions: int
    """The positions that it searched."""
    simulations: int
    """The simulations in all those searches."""
    games: int
    """The games that ended, of those that began on the empty board."""
    plies: int
    """The plies in those games."""
    starter_wins: int
    """How many of them the starter won."""
    second_wins: int
    """How many of them the other side won."""
    faults: int
    """The answers of the net that were no numbers, or out of range. Any raises an error."""
    evaluations: int
    """The positions that the net was asked about."""


# The kernel counts in an array that has the order of `Totals`.
SAMPLES, POSITIONS, SIMULATIONS, GAMES, PLIES, STARTER_WINS, SECOND_WINS, FAULTS, EVALS = range(9)


class Work(NamedTuple):
    """All that the kernel reads and writes, but for the net's answers."""

    trees: Trees
    games: Games
    streams: np.ndarray  # of random numbers, one for each game
    slots: Slots
    params: Any  # `SelfPlayParams`
    samples: SampleArrays
    totals: Any  # the counts of `Totals`, in an array or a tensor


def _params(request: Request, endless: bool) -> Any:
    settings = request.settings
    params = SelfPlayParams(
        **kernel_fields(settings),
        walking=round(settings.walkers * len(request.games["states"])),
        endless=endless,
        details=request.details,
    )
    if settings.value_target == "result":  # which neither a walker nor an inner node ever has
        return params._replace(walking=0, inner_visits=0)
    if settings.scatter == 0:  # which is how a walker gets on; it would repeat one board
        return params._replace(walking=0)
    return params


def _most_samples(params: Any, games: Games) -> int:
    """An upper bound on an iteration's samples: what its trajectories hold, and each node that
    the net can see."""
    searches = len(games.states) * params.plies
    if params.endless:  # its steps may allow for more searches, and those under way can end too
        searches = 2 * (searches + len(games.states))
    each = params.simulations + 1 if params.endless or params.inner_visits else 1
    return int(searches * each + games.trajectories.states.size)


def _empty_samples(count: int, details: bool) -> SampleArrays:
    by_move = (count, ACTIONS if details else 0)
    return SampleArrays(
        states=np.empty(count, np.int64),
        policies=np.empty((count, ACTIONS), np.float32),
        values=np.empty(count, np.float32),
        move_values=np.empty(by_move, np.float32),
        visits=np.empty(by_move, np.int32),
        move_proofs=np.empty(by_move, np.int8),
    )


def _first_slots(count: int, games: Games) -> Slots:
    """Slots that have taken the first games, and wait for the net's answers about those."""
    return Slots(
        games=np.arange(count),
        plies=np.zeros(count, np.int64),
        stages=np.full(count, AT_ROOT),
        rows=np.arange(count),
        leaves=games.states[:count].copy(),
    )


def allocate(request: Request, slots: int, *, endless: bool = False) -> Work:
    """The arrays for a request, in which `slots` of its games are searched at a time."""
    settings = request.settings
    longest_trajectory = PLY_LIMIT if settings.value_target == "result" else settings.plies
    games = unpack(request.games, longest_trajectory, details=request.details)
    slots = min(slots, len(games.states))
    params = _params(request, endless)
    search = search_params(request.search, settings.simulations, canonical=settings.canonical)
    seed = (request.seed, request.iteration, _SELF_PLAY_STREAM, request.part)
    room = min(request.capacity, _most_samples(params, games))
    return Work(
        trees=allocate_trees(slots, search._replace(flatten=np.float32(0))),
        games=games,
        streams=new_streams(len(games.states), seed),
        slots=_first_slots(slots, games),
        params=params,
        samples=_empty_samples(room, request.details),
        totals=np.zeros(len(Totals._fields), np.int64),
    )


def map_arrays(convert: Callable[[Any], Any], record: T) -> T:
    """A copy of some nested tuples, with each array or tensor converted."""
    if isinstance(record, tuple):
        make = getattr(record, "_make", tuple)  # a named tuple keeps its type
        return cast(T, make(map_arrays(convert, part) for part in record))
    is_array = getattr(record, "ndim", 0) > 0
    return convert(record) if is_array else record
