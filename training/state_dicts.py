"""State dicts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers.support.errors import GobblersError, quote
from gobblers.support.tensor_files import Tensors


def packed(value: Any, tensors: dict[str, Tensor]) -> Any:
    """A `state_dict` for JSON: each container is tagged, and each tensor put into `tensors`."""
    if isinstance(value, Tensor) and value.is_sparse:  # as it is: the order of its sums matters
        parts = [value._indices(), value._values(), list(value.shape), value.is_coalesced()]
        return {"sparse": packed(parts, tensors)}
    if isinstance(value, Tensor):
        tensors[name := f"optimiser/{len(tensors)}"] = value
        return {"tensor": [name, str(value.dtype).removeprefix("torch.")]}
    if isinstance(value, dict):
        return {"dict": [[packed(part, tensors) for part in item] for item in value.items()]}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [packed(item, tensors) for item in value]}
    if not isinstance(value, int | float | str | np.generic | None):
        raise GobblersError(f"a state_dict holds {quote(value)}, which cannot be saved")
    return value.item() if isinstance(value, np.generic) else value


def unpacked(value: Any, arrays: Tensors) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "sparse":
        *parts, coalesced = unpacked(content, arrays)
        return torch.sparse_coo_tensor(*parts, is_coalesced=coalesced, check_invariants=True)
    if kind == "tensor":
        name, dtype = content
        return torch.tensor(arrays[name], dtype=getattr(torch, dtype))
    if kind == "dict":
        return {unpacked(key, arrays): unpacked(item, arrays) for key, item in content}
    return (list if kind == "list" else tuple)(unpacked(item, arrays) for item in content)
