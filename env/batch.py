"""The rules over arrays of states, and the observations that an agent sees.

A kernel cannot allocate, so most functions here come in pairs: a public one that checks its input
and makes the array for the answer, and a kernel that fills it.
"""

from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers.env import rules
from gobblers.env.checks import Actions, States, as_actions, as_state, as_states
from gobblers.env.notation import PLIES_MASK, format_move, format_position
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import inline, kernel, thread_count, thread_index

# An observation has the board's bits, then the trays, then the plies left. See `observe`.
_FIRST_TRAY_ENTRY = rules.BOARD_BITS
_PLIES_LEFT_ENTRY = _FIRST_TRAY_ENTRY + 2 * 3  # two sides, three sizes
OBSERVATION_SIZE = _PLIES_LEFT_ENTRY + 1


def plies_played(states: States) -> NDArray[np.int64]:
    """How many plies have been played in each state."""
    return (states >> rules.BOARD_BITS) & PLIES_MASK


@inline
def write_mask(state: int, mask: np.ndarray) -> None:
    """Fill `mask[108]` with 1 for each legal action. A finished round has none."""
    undecided = rules.outcome(state) == rules.UNDECIDED
    for source in range(rules.SOURCES):
        cells = rules.targets(state, source) if undecided else 0
        for target in range(rules.CELLS):
            mask[rules.CELLS * source + target] = (cells >> target) & 1


@kernel
def _write_masks(states: States, masks: np.ndarray) -> None:
    for row in range(len(states)):
        write_mask(states[row], masks[row])


def legal_masks(states: ArrayLike) -> NDArray[np.bool_]:
    """The legal actions of each state, as booleans `[N, 108]`. A finished round has none."""
    states = as_states(states)
    masks = np.empty((len(states), rules.ACTIONS), np.bool_)
    _write_masks(states, masks)
    return masks


@kernel
def _play_all(states: States, actions: Actions, after: States) -> int:
    """Play each action. Returns the row of the first illegal one, or -1."""
    for row, state in enumerate(states):
        if rules.outcome(state) != rules.UNDECIDED or not rules.is_legal(state, actions[row]):
            return row
        after[row] = rules.play(state, actions[row])
    return -1


def illegal_action(state: int, action: SupportsIndex) -> GobblersError:
    """The error for an action that cannot be played in a state. It names both in notation."""
    number = int(action)
    if 0 <= number < rules.ACTIONS:
        move = f"{format_move(number)} (action {number})"
    else:
        move = f"action {quote(number)}"
    return GobblersError(f"{move} is illegal in {format_position(state)}")


def play_moves(states: ArrayLike, actions: ArrayLike) -> States:
    """The states after one action each. An illegal action raises `GobblersError`."""
    states = as_states(states)
    actions = as_actions(actions)
    if len(states) != len(actions):
        raise GobblersError(f"{len(actions)} actions were given for {len(states)} positions")
    after = np.empty_like(states)
    illegal_row = _play_all(states, actions, after)
    if illegal_row >= 0:
        raise illegal_action(states[illegal_row], actions[illegal_row])
    return after


@kernel
def _play_in_turn(actions: Actions, states: States) -> int:
    """Play on from `states[0]`. Returns the ply of the first illegal action, or -1."""
    for ply, action in enumerate(actions):
        if rules.outcome(states[ply]) != rules.UNDECIDED or not rules.is_legal(states[ply], action):
            return ply
        states[ply + 1] = rules.play(states[ply], action)
    return -1


def play_line(start: int, actions: list[int]) -> States:
    """The state before each of a round's actions, and the one after the last."""
    states = np.full(len(actions) + 1, as_state(start))
    illegal_ply = _play_in_turn(np.array(actions, np.int64), states)
    if illegal_ply >= 0:
        raise illegal_action(states[illegal_ply], actions[illegal_ply])
    return states


@kernel
def _write_outcomes(states: States, results: np.ndarray) -> None:
    for row in range(len(states)):
        results[row] = rules.outcome(states[row])


def outcomes(states: ArrayLike) -> NDArray[np.int8]:
    """`UNDECIDED`, `WON`, `LOST` or `DRAWN` for the side to move in each state."""
    states = as_states(states)
    results = np.empty(len(states), np.int8)
    _write_outcomes(states, results)
    return results


def require_undecided(states: ArrayLike) -> States:
    """The states as a checked array. One whose round is over is refused, since it has no moves."""
    states = as_states(states)
    results = outcomes(states)
    if results.any():  # `UNDECIDED` is 0
        first_finished = states[results != rules.UNDECIDED][0]
        position = format_position(first_finished)
        raise GobblersError(f"the round is over in {position}, so there is no move to choose")
    return states


@kernel
def _write_two_ply_values(
    states: States, values: np.ndarray, actions: Actions, after: States
) -> None:
    """Fill in the values of the legal moves. `actions` and `after` are room for one state's."""
    for row in range(len(states)):
        move_count = rules.successors(states[row], actions, after)
        for move in range(move_count):
            values[row, actions[move]] = rules.two_ply_value(after[move])


def two_ply_values(states: States) -> NDArray[np.int8]:
    """The exact value of each move, `[N, 108]`, as far as it and the reply decide the round.

    Any other legal move is `OPEN`, and the rest are `ILLEGAL`.
    """
    values = np.full((len(states), rules.ACTIONS), rules.ILLEGAL, np.int8)
    actions = np.empty(rules.MAX_MOVES, np.int64)
    after = np.empty(rules.MAX_MOVES, np.int64)
    _write_two_ply_values(as_states(states), values, actions, after)
    return values


@kernel
def _write_picks(masks: np.ndarray, draws: np.ndarray, actions: Actions) -> None:
    """Pick the marked action that lies the share `draws[row]` of the way through a row's marks."""
    for row in range(len(masks)):
        marked = 0
        for action in range(rules.ACTIONS):
            marked += masks[row, action]
        to_skip = int(draws[row] * marked)
        action = -1
        while marked and to_skip >= 0:
            action += 1
            to_skip -= masks[row, action]  # in place of an `if`, which the CPU could not predict
        actions[row] = action


def pick(masks: NDArray[np.bool_], rng: np.random.Generator) -> Actions:
    """Draw one marked action from each row, uniformly; -1 where a row marks none."""
    actions = np.empty(len(masks), np.int64)
    _write_picks(masks, rng.random(len(masks)), actions)
    return actions


@inline
def write_observation(state: int, observation: np.ndarray) -> None:
    """Fill `observation[61]` with what the side to move sees. `observe` gives the layout."""
    for bit in range(rules.BOARD_BITS):
        observation[bit] = (state >> bit) & 1
    for side in range(2):
        for size in range(3):
            left = rules.in_tray(state, side, size)
            observation[_FIRST_TRAY_ENTRY + 3 * side + size] = 0.5 * left
    observation[_PLIES_LEFT_ENTRY] = 1 - rules.plies(state) / rules.PLY_LIMIT


@kernel
def write_observations(states: States, observations: np.ndarray) -> None:
    """Fill a row of `observations` for each state: in one loop on a CPU, a thread each on a GPU."""
    for row in range(thread_index(), len(states), thread_count()):
        write_observation(states[row], observations[row])


def observe(states: ArrayLike) -> NDArray[np.float32]:
    """The observation of each state from the mover's side, `[N, 61]`, all between 0 and 1.

    Side 0 is the mover and size 0 is small. Entry `27 * side + 9 * size + cell` is 1 where that
    piece stands, covered or not; `54 + 3 * side + size` is half the number left in the tray;
    entry 60 is the plies left, over 60.
    """
    states = as_states(states)
    observations = np.empty((len(states), OBSERVATION_SIZE), np.float32)
    write_observations(states, observations)
    return observations
