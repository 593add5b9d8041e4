"""The net's weights as 8-bit integers, and its forward pass.

It is the residual MLP of `network.py`:

    trunk = stem(features)
    for each block:
        branch = first(relu(trunk))
        trunk += second(relu(branch))
    outputs = head(relu(trunk))

Only the products are in integers. A number stands as an integer times a *scale*: weights have one
scale for each output, and a layer's inputs one for each position. Between layers all is float32.
"""

import math
from typing import NamedTuple

import numpy as np

from gobblers.agents.checkpoint import OUTPUTS, Checkpoint
from gobblers.agents.features import FEATURES
from gobblers.agents.int8.tile import COLUMNS, GROUP, ROWS, Operands, tile
from gobblers.env.symmetry import SYMMETRIES
from gobblers.support.jit import internal, kernel
from gobblers.support.memory import aligned_zeros

CHUNK = 32  # the rows that go through all the layers together, as so many fit in the L1 cache
PADDED_OUTPUTS = 128  # room for the head's `OUTPUTS` in whole tiles, of any instruction set

_LEVELS = np.float32(127)  # the integer that stands for the largest weight or input
_TINY = 1e-20  # keeps a scale above 0 where all the numbers are 0
_SMALLEST_NORMAL_BITS = np.int32(1 << 23)  # of the least float32 that has full precision

# Arguments of `_apply_layer`. They are NumPy's scalars, because numba would compile it anew for
# each Python constant that it is called with.
_STEM = np.int64(0)  # the first layer
_REPLACE = np.bool_(False)
_ADD = np.bool_(True)


class QuantisedNet(NamedTuple):
    """A checkpoint as kernels read it. Its layers are the stem, two for each block, and the head.

    Every layer is padded with zeros to the same square size, so that one array holds them all.
    """

    weights: np.ndarray
    """int8 `[layer, output // COLUMNS, input // GROUP, output % COLUMNS, input % GROUP]`, so that
    a tile reads its weights in one run."""
    scales: np.ndarray
    """float32 `[layer, output]`: what a weight of 1 stands for."""
    biases: np.ndarray
    """float32 `[layer, output]`."""
    width: int
    """The hidden units, rounded up to whole tiles. The further ones stay at 0."""
    images: int
    """How many images of a board, under the symmetries, its answer is the mean of: 1, or all 8."""
    canonical: bool
    """Whether the net is shown each board in its canonical orientation."""


class Activations(NamedTuple):
    """The numbers that pass from layer to layer, for a chunk of rows. Each is `[row, unit]`."""

    inputs: np.ndarray  # uint8, of the layer that runs next
    input_scales: np.ndarray  # float32 [row]: what an input of 1 stands for
    trunk: np.ndarray  # float32
    branch: np.ndarray  # float32


def quantise(checkpoint: Checkpoint) -> QuantisedNet:
    """Round the weights of our own net to integers, and lay them out for this CPU's tiles."""
    assert checkpoint.shape is not None
    names = list(checkpoint.shape.layers())
    width = math.ceil(checkpoint.shape.width / COLUMNS) * COLUMNS
    size = max(width, FEATURES)
    weights = np.zeros((len(names), size, size), np.int8)
    scales = aligned_zeros((len(names), size), np.float32)
    biases = aligned_zeros((len(names), size), np.float32)
    for layer, name in enumerate(names):
        weight = checkpoint.weights[f"{name}.weight"]
        outputs, inputs = weight.shape
        largest = np.maximum(np.abs(weight).max(axis=1), _TINY)
        scales[layer, :outputs] = largest / _LEVELS
        weights[layer, :outputs, :inputs] = np.rint(weight / scales[layer, :outputs, None])
        biases[layer, :outputs] = checkpoint.weights[f"{name}.bias"]
    return QuantisedNet(
        weights=_in_tiles(weights),
        scales=scales,
        biases=biases,
        width=width,
        images=SYMMETRIES if checkpoint.symmetry == "mean" else 1,
        canonical=checkpoint.canonical,
    )


def _in_tiles(weights: np.ndarray) -> np.ndarray:
    """From `[layer, output, input]` to the layout of `QuantisedNet.weights`."""
    layers, outputs, inputs = weights.shape
    split = weights.reshape(layers, outputs // COLUMNS, COLUMNS, inputs // GROUP, GROUP)
    reordered = split.swapaxes(2, 3)
    tiles = aligned_zeros(reordered.shape, np.int8)
    # This is `tiles[...] = reordered`, but it moves a whole group at a time, which is faster.
    tiles.view(np.int32)[...] = reordered.view(np.int32)
    return tiles


def new_activations(net: QuantisedNet) -> Activations:
    """Room for one thread to run `forward` with this net."""
    shape = (CHUNK, net.scales.shape[1])
    return Activations(
        inputs=aligned_zeros(shape, np.uint8),
        input_scales=np.zeros(CHUNK, np.float32),
        trunk=aligned_zeros(shape, np.float32),
        branch=aligned_zeros(shape, np.float32),
    )


@kernel
def _rectify(values: np.ndarray, rows: int, width: int, activations: Activations) -> None:
    """Make `relu(values)` the next layer's inputs, with each row's largest scaled to `_LEVELS`."""
    for row in range(rows):
        source = values[row]
        target = activations.inputs[row]
        # This finds `source.max()`. A maximum of floats does not vectorise, but one of integers
        # does, and positive floats are in the same order as their bits.
        bits = _SMALLEST_NORMAL_BITS
        for unit in range(width):
            bits = max(bits, np.float32(source[unit]).view(np.int32))
        largest = np.int32(bits).view(np.float32) + np.float32(_TINY)
        activations.input_scales[row] = largest / _LEVELS
        factor = _LEVELS / largest
        for unit in range(width):
            rectified = max(source[unit], np.float32(0))
            target[unit] = np.int32(rectified * factor + np.float32(0.5))  # the nearest integer


@kernel
def _apply_layer(
    net: QuantisedNet,
    layer: int | np.int64,
    rows: int,
    activations: Activations,
    outputs: np.ndarray,
    accumulate: np.bool_,
) -> None:
    """Run a layer on `activations.inputs`, tile by tile, and `_ADD` to or `_REPLACE` `outputs`."""
    is_stem = layer == _STEM
    is_head = layer == len(net.weights) - 1
    depth = FEATURES if is_stem else net.width
    columns = OUTPUTS if is_head else net.width
    for column in range(0, columns, COLUMNS):
        for row in range(0, rows, ROWS):
            operands = Operands(
                inputs=activations.inputs[row:],
                input_scales=activations.input_scales[row:],
                weights=net.weights[layer, column // COLUMNS],
                scales=net.scales[layer, column:],
                biases=net.biases[layer, column:],
                outputs=outputs[row:, column:],
            )
            if rows == 1:  # a search of one position, as in a game against a person
                tile(operands, depth, accumulate, rows=1)
            else:
                tile(operands, depth, accumulate, rows=ROWS)


@internal
def forward(net: QuantisedNet, rows: int, activations: Activations, outputs: np.ndarray) -> None:
    """Run the net on the features in the first `rows` rows of `activations.inputs`.

    `outputs` is `[CHUNK, PADDED_OUTPUTS]`. A row of it gets the logits, and then the value before
    it is squashed. Tiles are written whole, so a few rows beyond `rows` may be overwritten too.
    """
    trunk = activations.trunk
    branch = activations.branch
    head = len(net.weights) - 1
    for row in range(rows):
        activations.input_scales[row] = 1  # features are 0 or 1
    _apply_layer(net, _STEM, rows, activations, trunk, _REPLACE)
    for first in range(1, head, 2):
        _rectify(trunk, rows, net.width, activations)
        _apply_layer(net, first, rows, activations, branch, _REPLACE)
        _rectify(branch, rows, net.width, activations)
        _apply_layer(net, first + 1, rows, activations, trunk, _ADD)
    _rectify(trunk, rows, net.width, activations)
    _apply_layer(net, head, rows, activations, outputs, _REPLACE)
