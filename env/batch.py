"""The rules over arrays of states, and the observations that an agent sees."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers.env import rules
from gobblers.env.checks import Actions, States, as_actions, as_states
from gobblers.env.notation import format_move, format_position
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import inline, kernel, thread_count, thread_index

OBSERVATION_SIZE = rules.BOARD_BITS + 6 + 1


def plies_played(states: States) -> NDArray[np.int64]:
    return (states >> rules.BOARD_BITS) & 63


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
    """The legal actions of each state, `[N, 108]`."""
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


def illegal_action(state: int, action: Any) -> GobblersError:
    move = f"action {quote(action)}"
    if 0 <= action < rules.ACTIONS:
        move = f"{format_move(action)} (action {action})"
    return GobblersError(f"{move} is illegal in {format_position(state)}")


def play_moves(states: ArrayLike, actions: ArrayLike) -> States:
    """The states after one legal action each."""
    states, actions = as_states(states), as_actions(actions)
    if len(states) != len(actions):
        raise GobblersError(f"{len(actions)} actions were given for {len(states)} positions")
    after = np.empty_like(states)
    if (row := _play_all(states, actions, after)) >= 0:
        raise illegal_action(states[row], actions[row])
    return after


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
    states = as_states(states)
    if (results := outcomes(states)).any():
        position = format_position(states[(results != rules.UNDECIDED).argmax()])
        raise GobblersError(f"the round is over in {position}, so there is no move to choose")
    return states


@kernel
def _write_two_ply_values(
    states: States, values: np.ndarray, actions: Actions, after: States
) -> None:
    for row in range(len(states)):
        for move in range(rules.successors(states[row], actions, after)):
            values[row, actions[move]] = rules.two_ply_value(after[move])


def two_ply_values(states: States) -> NDArray[np.int8]:
    """Move values `[N, 108]` as far as two plies tell, `OPEN` beyond that."""
    values = np.full((len(states), rules.ACTIONS), rules.ILLEGAL, np.int8)
    _write_two_ply_values(as_states(states), values, *np.empty((2, rules.MAX_MOVES), np.int64))
    return values


@kernel
def _write_picks(masks: np.ndarray, draws: np.ndarray, actions: Actions) -> None:
    for row in range(len(masks)):
        count = 0
        for action in range(rules.ACTIONS):
            count += masks[row, action]
        skip, action = int(draws[row] * count), -1
        while count and skip >= 0:
            action += 1
            skip -= masks[row, action]
        actions[row] = action


def pick(masks: NDArray[np.bool_], rng: np.random.Generator) -> Actions:
    """Draw one marked action from each row, uniformly; -1 where a row marks none."""
    actions = np.empty(len(masks), np.int64)
    _write_picks(masks, rng.random(len(masks)), actions)
    return actions


@inline
def write_observation(state: int, observation: np.ndarray) -> None:
    for bit in range(rules.BOARD_BITS):
        observation[bit] = (state >> bit) & 1
    for side in range(2):
        for size in range(3):
            observation[rules.BOARD_BITS + 3 * side + size] = 0.5 * rules.in_tray(state, side, size)
    observation[OBSERVATION_SIZE - 1] = 1 - rules.plies(state) / rules.PLY_LIMIT


@kernel
def write_observations(states: States, observations: np.ndarray) -> None:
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
