"""Our net on a CPU, in 8-bit integers and without torch. Read it from the top down:

    evaluator.py   from states to logits and values; all that other packages need
    cache.py       the answers that a thread remembers
    layers.py      the net's weights as integers, and its forward pass
    tile.py        the innermost loop of a layer, in vector instructions
    memory.py      arrays that start on a cache line

An answer depends on the board alone. Activations are scaled for each position on its own, so the
rest of the batch does not matter, and every instruction set computes the same bits.
"""
