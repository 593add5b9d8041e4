"""Arrays in a safetensors file, with a header that has a version and a checksum."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from gobblers.support import migrations
from gobblers.support.errors import GobblersError, expecting
from gobblers.support.files import check_version, reading, write_atomically

Tensors = dict[str, np.ndarray]
_DAMAGED = "it is damaged, or not a safetensors file"


def _crc(tensors: Tensors, crc: int = 0) -> int:
    """Carry a CRC-32 on through the bytes of some arrays."""
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, crc)
    return crc


def _checksum(header: dict[str, Any], tensors: Tensors) -> int:
    """A CRC-32 of the header, and of the arrays with their names, types and shapes."""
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
    """The header and the tensors that `write_tensors` stored, in a version up to the `newest`.

    An error names only the cause, so that the caller can say what the file is.
    """
    try:
        with reading(path), expecting(_DAMAGED), safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(f"gobblers.{kind}")
            if text is None:
                raise GobblersError(f"it is a safetensors file, but not a Gobblers {kind}")
            header = json.loads(text)
            header["version"] = check_version(header["version"], newest)
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise GobblersError(_DAMAGED) from error
    checksum = header.pop("checksum", None)
    if checksum != _checksum(header, tensors) and migrations.tensors_crc(header) != _crc(tensors):
        raise GobblersError("it is damaged: its checksum does not match")
    return header, tensors
