"""Our net in int8 as an evaluator."""

import threading
from typing import NamedTuple

import numpy as np

from gobblers.agents.checkpoint import OUTPUTS, Checkpoint
from gobblers.agents.features import FEATURES, write_features
from gobblers.agents.int8.tile import COLUMNS, ROWS, tile
from gobblers.agents.mcts.evaluator import Answer
from gobblers.env.checks import States
from gobblers.env.rules import ACTIONS, BOARD
from gobblers.env.symmetry import ACTION_IMAGE, SYMMETRIES, canonical_symmetry, transform
from gobblers.support.jit import inline, kernel, widen

_CHUNK = 32  # positions that go through all the layers together, while they fit in the L1 cache
_REMEMBERED = 1 << 14  # answers, in 8 MB; a power of 2
_HEAD = 128  # the outputs, in whole tiles
_LEVELS = np.float32(127)


class _Layers(NamedTuple):
    """The stem, the blocks' layers and the head, each padded to the largest."""

    weights: np.ndarray  # int8 [layer, outputs / COLUMNS, inputs / 4, COLUMNS, 4]
    scales: np.ndarray  # [layer, outputs]
    biases: np.ndarray  # [layer, outputs]
    width: int
    symmetries: int  # how many symmetries of each position are averaged
    canonical: bool


class _Scratch(NamedTuple):
    inputs: np.ndarray  # uint8 [_CHUNK, size]
    input_scales: np.ndarray  # [_CHUNK]
    trunk: np.ndarray  # [_CHUNK, size]
    branch: np.ndarray  # [_CHUNK, size]
    asked: np.ndarray  # [_CHUNK], the states' rows that wait for the net
    answers: np.ndarray  # [_REMEMBERED, _HEAD], a ring that the head writes into
    symmetries: np.ndarray  # by which each one's board was turned
    boards: np.ndarray  # that each is about, or -1; neither plies nor colour reach the net
    places: np.ndarray  # in the ring, by a hash of the board
    next: np.ndarray  # [1], the place to write next


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line; a vector that straddles two loads at half the speed."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _quantise_layers(checkpoint: Checkpoint) -> _Layers:
    assert checkpoint.shape is not None
    names = list(checkpoint.shape.layers())
    width = -(-checkpoint.shape.width // COLUMNS) * COLUMNS  # the further units stay at 0
    size = max(width, FEATURES)
    weights = np.zeros((len(names), size, size), np.int8)
    scales, biases = _aligned((2, len(names), size), np.float32)
    for layer, name in enumerate(names):
        weight = checkpoint.weights[f"{name}.weight"]
        outputs, inputs = weight.shape
        scales[layer, :outputs] = np.maximum(np.abs(weight).max(axis=1), 1e-20) / _LEVELS
        weights[layer, :outputs, :inputs] = np.rint(weight / scales[layer, :outputs, None])
        biases[layer, :outputs] = checkpoint.weights[f"{name}.bias"]
    tiles = weights.reshape(len(names), size // COLUMNS, COLUMNS, size // 4, 4).swapaxes(2, 3)
    packed = _aligned(tiles.shape, np.int8)
    packed.view(np.int32)[...] = tiles.view(np.int32)
    symmetries = SYMMETRIES if checkpoint.symmetry == "mean" else 1
    return _Layers(packed, scales, biases, width, symmetries, checkpoint.canonical)


@kernel
def _rectify(values: np.ndarray, rows: int, width: int, scratch: _Scratch) -> None:
    """ReLU, scaled to 7 bits, as the next layer's inputs."""
    for row in range(rows):
        source, target = values[row], scratch.inputs[row]
        bits = np.int32(1 << 23)  # positive floats order as their bits do, and integers vectorise
        for column in range(width):
            bits = max(bits, np.float32(source[column]).view(np.int32))
        largest = np.int32(bits).view(np.float32) + np.float32(1e-20)
        scratch.input_scales[row] = largest / _LEVELS
        factor = _LEVELS / largest
        for column in range(width):
            target[column] = np.int32(max(source[column], np.float32(0)) * factor + np.float32(0.5))


@kernel
def _apply(
    net: _Layers, layer: int, rows: int, scratch: _Scratch, out: np.ndarray, accumulate: bool
) -> None:
    depth = FEATURES if layer == 0 else net.width
    for column in range(0, OUTPUTS if layer == len(net.weights) - 1 else net.width, COLUMNS):
        for row in range(0, rows, ROWS):
            arrays = (
                scratch.inputs[row:],
                scratch.input_scales[row:],
                net.weights[layer, column // COLUMNS],
                net.scales[layer, column:],
                net.biases[layer, column:],
                out[row:, column:],
            )
            if rows == 1:  # a search of one position, as in a game against a person
                tile(arrays, depth, accumulate, 1)
            else:
                tile(arrays, depth, accumulate, ROWS)


@inline
def _forward(net: _Layers, rows: int, scratch: _Scratch, outputs: np.ndarray) -> None:
    for layer in range(len(net.weights)):
        opens_block = layer % 2 == 1  # the head, too, reads the trunk
        if layer > 0:
            _rectify(scratch.trunk if opens_block else scratch.branch, rows, net.width, scratch)
        out = scratch.branch if opens_block else scratch.trunk
        out = outputs if layer == len(net.weights) - 1 else out
        _apply(net, layer, rows, scratch, out, layer > 0 and not opens_block)


@inline
def _hash(board: int, scratch: _Scratch) -> int:
    mixed = np.uint64(board) * np.uint64(0x2545F4914F6CDD1D)  # a signed product must not overflow
    return widen(mixed >> np.uint64(44)) & (len(scratch.places) - 1)


@inline
def _recall(scratch: _Scratch, place: int, answer: Answer, row: int) -> None:
    remembered, symmetry, logits = scratch.answers[place], scratch.symmetries[place], answer[0][row]
    for action in range(0 if symmetry else ACTIONS):  # which vectorises
        logits[action] = remembered[action]
    for action in range(ACTIONS if symmetry else 0):
        logits[action] = remembered[ACTION_IMAGE[symmetry, action]]
    answer[1][row] = remembered[ACTIONS]


@kernel
def _compute(net: _Layers, scratch: _Scratch, states: States, count: int, answer: Answer) -> None:
    """Run the net on the first `count` states that are `asked`, and remember its answers."""
    rows = count * net.symmetries
    start = scratch.next[0] if scratch.next[0] + _CHUNK <= len(scratch.boards) else 0
    for row in range(rows):
        state = states[scratch.asked[row // net.symmetries]]
        symmetry = canonical_symmetry(state) if net.canonical else row % net.symmetries
        write_features(transform(state, symmetry) if symmetry else state, scratch.inputs[row])
        scratch.input_scales[row], scratch.symmetries[start + row] = 1, symmetry
    scratch.boards[start : start + _CHUNK], scratch.next[0] = -1, start + rows
    _forward(net, rows, scratch, scratch.answers[start:])
    for index, row in enumerate(scratch.asked[:count]):
        board, place = states[row] & BOARD, start + index * net.symmetries
        scratch.boards[place], scratch.places[_hash(board, scratch)] = board, place
        result = scratch.answers[place]
        for symmetry in range(1, net.symmetries):
            for action in range(ACTIONS):
                result[action] += scratch.answers[place + symmetry, ACTION_IMAGE[symmetry, action]]
            result[ACTIONS] += scratch.answers[place + symmetry, ACTIONS]
        for output in range(OUTPUTS if net.symmetries > 1 else 0):
            result[output] /= np.float32(SYMMETRIES)
        result[ACTIONS] /= np.sqrt(np.float32(1) + result[ACTIONS] * result[ACTIONS])
        _recall(scratch, place, answer, row)


@kernel
def evaluate_int8(net: _Layers, scratch: _Scratch, states: States, answer: Answer) -> None:
    """Write the answer about `states` into the first rows of `answer`."""
    count = 0
    for row, state in enumerate(states):
        place = scratch.places[_hash(state & BOARD, scratch)]
        if scratch.boards[place] == state & BOARD:
            _recall(scratch, place, answer, row)
        else:
            scratch.asked[count], count = row, count + 1
        if count and (count == _CHUNK // net.symmetries or row == len(states) - 1):
            _compute(net, scratch, states, count, answer)
            count = 0


class _PerThread(threading.local):
    """Working memory. `__init__` runs again in each thread that asks for it."""

    def __init__(self, size: int) -> None:
        trunk, branch = _aligned((2, _CHUNK, size), np.float32)
        inputs, scales = _aligned((_CHUNK, size), np.uint8), np.zeros(_CHUNK, np.float32)
        answers, asked = _aligned((_REMEMBERED, _HEAD), np.float32), np.zeros(_CHUNK, np.int64)
        ring = answers, np.zeros(_REMEMBERED, np.uint8), np.full(_REMEMBERED, -1, np.int64)
        index = np.zeros(4 * _REMEMBERED, np.uint16), np.zeros(1, np.int64)
        self.scratch = _Scratch(inputs, scales, trunk, branch, asked, *ring, *index)


def empty_answer(count: int) -> Answer:
    return np.empty((count, ACTIONS), np.float32), np.empty(count, np.float32)


class Int8Evaluator:
    """Evaluates positions with a checkpoint of our net. Threads may share it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._layers = _quantise_layers(checkpoint)
        self._memory = _PerThread(self._layers.scales.shape[1])

    def arrays(self) -> tuple[_Layers, _Scratch]:
        return self._layers, self._memory.scratch

    def __call__(self, states: States) -> Answer:
        evaluate_int8(*self.arrays(), states, answer := empty_answer(len(states)))
        return answer
