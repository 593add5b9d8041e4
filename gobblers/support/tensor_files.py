"""Arrays in a safetensors file, with a header that has a version and a checksum."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from gobblers.support.errors import GobblersError, expecting
from gobblers.support.files import check_version, reading, write_atomically

Tensors = dict[str, np.ndarray]


def _crc(tensors: Tensors, crc: int = 0) -> int:
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, crc)
    return crc


def _checksum(header: dict[str, Any], tensors: Tensors) -> int:
    layout = sorted((name, array.dtype.str, array.shape) for name, array in tensors.items())
    return _crc(tensors, zlib.crc32(json.dumps([header, layout]).encode()))


def write_tensors(
    path: Path, kind: str, version: int, header: dict[str, Any], tensors: Tensors
) -> None:
    """Write a safetensors file, with a version and a checksum in the header `gobblers.<kind>`."""
    tensors = {name: np.require(array, requirements="C") for name, array in tensors.items()}
    header = {"version": version, **header}
    text = json.dumps(header | {"checksum": _checksum(header, tensors)})
    write_atomically(path, safetensors.numpy.save(tensors, {f"gobblers.{kind}": text}))


def read_tensors(path: Path, kind: str, newest: int) -> tuple[dict[str, Any], Tensors]:
    """The header and the tensors that `write_tensors` stored. An error names only the cause."""
    damaged = "it is damaged, or not a safetensors file"
    try:
        with reading(path), expecting(damaged), safetensors.safe_open(path, "numpy") as file:
            if (text := (file.metadata() or {}).get(f"gobblers.{kind}")) is None:
                raise GobblersError(f"it is a safetensors file, but not a Gobblers {kind}")
            header, names = json.loads(text), file.keys()
            header["version"] = check_version(header["version"], newest)
            tensors = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise GobblersError(damaged) from error
    stored = header.pop("checksum", None)  # older files have `crc32`, of their tensors alone
    if stored != _checksum(header, tensors) and header.get("crc32") != _crc(tensors):
        raise GobblersError("it is damaged: its checksum does not match")
    return header, tensors
