"""Arrays in a safetensors file, with a header that has a version and a checksum."""

import json
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors

from gobblers.support import migrations
from gobblers.support.errors import GobblersError, expecting
from gobblers.support.files import check_version, reading, replacing

Tensors = dict[str, np.ndarray]
_DAMAGED = "it is damaged, or not a safetensors file"
_ALIGNMENT = 8  # bytes


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _crc(tensors: Tensors, crc: int = 0) -> int:
    """Carry a CRC-32 on through the bytes of some arrays."""
    for name in sorted(tensors):
        crc = zlib.crc32(_bytes_of(tensors[name]), crc)
    return crc


def _checksum(header: dict[str, Any], tensors: Tensors) -> int:
    """A CRC-32 of the header, and of the arrays with their names, types and shapes."""
    layout = sorted((name, array.dtype.str, array.shape) for name, array in tensors.items())
    return _crc(tensors, zlib.crc32(json.dumps([header, layout]).encode()))


def _stream(file: BinaryIO, metadata: dict[str, str], tensors: Tensors) -> None:
    """Write the safetensors format: the length of a table of contents, that table, and the arrays.

    The library's `save` would copy them twice while it holds the GIL, which stops a run for a
    second. Its `save_file` leaves a temporary file behind if it is killed.
    """
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))  # so all are aligned
    contents: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name in names:
        array = tensors[name]
        kind = array.dtype.kind.upper()  # Float, Integer, Unsigned, Complex or Boolean
        dtype = "BOOL" if kind == "B" else f"{kind}{8 * array.itemsize}"
        offsets = [start, start + array.nbytes]
        contents[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        start += array.nbytes
    table = json.dumps(contents, separators=(",", ":")).encode()
    table += b" " * (-len(table) % _ALIGNMENT)
    file.write(len(table).to_bytes(8, "little") + table)
    for name in names:
        file.write(_bytes_of(tensors[name]))


def write_tensors(
    path: Path, kind: str, version: int, header: dict[str, Any], tensors: Tensors
) -> None:
    """Write a safetensors file, with a version and a checksum in the header `gobblers.<kind>`."""
    tensors = {name: np.require(array, requirements="C") for name, array in tensors.items()}
    header = {"version": version, **header}
    text = json.dumps(header | {"checksum": _checksum(header, tensors)})
    with replacing(path) as file:
        _stream(file, {f"gobblers.{kind}": text}, tensors)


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
