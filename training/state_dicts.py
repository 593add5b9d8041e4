"""Storing any `state_dict` without pickle: as a layout in JSON, and tensors by name.

In the layout a number or a text stands for itself. Everything else is an object with one key, which
names its kind: `{"tuple": [0.9, {"tensor": ["optimiser/7", "float32"]}]}`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers.support.errors import GobblersError, quote
from gobblers.support.tensor_files import Tensors


def packed(value: Any, tensors: dict[str, Tensor]) -> Any:
    """The layout of a value. Its tensors are added to `tensors`."""
    match value:
        case Tensor() if value.is_sparse:  # as it is, since the order of its sums matters
            parts = [value._indices(), value._values(), list(value.shape), value.is_coalesced()]
            return {"sparse": packed(parts, tensors)}
        case Tensor():
            name = f"optimiser/{len(tensors)}"
            tensors[name] = value
            return {"tensor": [name, str(value.dtype).removeprefix("torch.")]}
        case dict():  # as pairs, since JSON's keys are all text
            return {"dict": [[packed(k, tensors), packed(v, tensors)] for k, v in value.items()]}
        case list():
            return {"list": [packed(item, tensors) for item in value]}
        case tuple():
            return {"tuple": [packed(item, tensors) for item in value]}
        case np.generic():
            return value.item()
        case int() | float() | str() | None:
            return value
    raise GobblersError(f"a state_dict holds {quote(value)}, which cannot be saved")


def unpacked(layout: Any, arrays: Tensors) -> Any:
    """The value that has this layout, with its tensors from `arrays`."""
    match layout:
        case {"sparse": parts}:
            indices, values, shape, is_coalesced = unpacked(parts, arrays)
            return torch.sparse_coo_tensor(
                indices, values, shape, is_coalesced=is_coalesced, check_invariants=True
            )
        case {"tensor": [name, dtype]}:
            return torch.tensor(arrays[name], dtype=getattr(torch, dtype))
        case {"dict": pairs}:
            return {unpacked(key, arrays): unpacked(item, arrays) for key, item in pairs}
        case {"list": items}:
            return [unpacked(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(unpacked(item, arrays) for item in items)
    return layout
