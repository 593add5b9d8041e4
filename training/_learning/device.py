"""Choosing a device and a precision, moving arrays to it, and torch's threads."""

import contextlib
import re
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gobblers._base import GobblersError, quote


def pick_device(name: str) -> torch.device:
    """The device of that name; for `auto`, the best one present."""
    name = name.strip().lower()
    cuda, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise GobblersError(f"unknown device {quote(name)}; use auto, cpu, cuda, cuda:N or mps")
    device = torch.device(name)
    if device.type == "cuda" and (not torch.cuda.is_available() or (device.index or 0) >= cuda):
        raise GobblersError(f"the device {name} is not available: torch finds {cuda} CUDA devices")
    if device.type == "mps" and not mps:
        raise GobblersError("the device mps is not available: torch finds no Apple GPU")
    return device


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. It has float32's range, so no loss needs scaling."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """Run matrix products in the device's `precision`."""
    dtype = precision(device)
    return (
        torch.autocast(device.type, dtype) if dtype != torch.float32 else contextlib.nullcontext()
    )


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy an array to the device. To CUDA it goes through pinned memory, without waiting."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The one place that sets torch's threads. No kernel of ours uses numba's thread pool."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
