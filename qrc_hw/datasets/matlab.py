"""MATLAB's files, up to version 7."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from qrc_hw.errors import InputError
from qrc_hw.storage.files import read_bytes, require_unpacked_size
from qrc_hw.storage.tables.table import MAX_CELLS

_COMPRESSED = 15  # the type of a variable's tag


def read_matlab(path: Path, limit: int) -> dict[str, np.ndarray]:
    """The variables of a MATLAB file up to version 7, and the fields of its structs.

    A cell array of vectors becomes a matrix that is padded with NaN.
    """
    data = read_bytes(path, limit)
    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path} is in MATLAB's version 7.3; save it with save(…, '-v7')")
    try:
        require_unpacked_size(path, _unpacked_size(data), limit)
        variables = loadmat(io.BytesIO(data), simplify_cells=True)
        return dict(_arrays({k: v for k, v in variables.items() if not k.startswith("__")}))
    except InputError:
        raise
    except Exception as error:  # SciPy's reader raises whatever a garbled file leads it to
        raise InputError(f"{path} is damaged or cut short: {error}") from error


def _unpacked_size(data: bytes) -> int:
    """The bytes that a MATLAB file's tags say it unpacks to. SciPy has no limit of its own."""
    tag, total, position = struct.Struct(">II" if data[126:128] == b"MI" else "<II"), 0, 128
    while data.startswith(b"MATLAB") and position + tag.size < len(data):
        kind, size = tag.unpack_from(data, position)
        start, position = position + tag.size, position + tag.size + size
        if kind == _COMPRESSED:
            _, size = tag.unpack(
                zlib.decompressobj().decompress(data[start : start + 4096], tag.size)
            )
        total += size
    return total


def _arrays(variables: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each MATLAB variable, or field of a struct, as a named array."""
    for name, value in variables.items():
        if isinstance(value, dict):
            for field, array in _arrays(value):
                yield f"{name}.{field}", array
        elif (array := np.asarray(value)).dtype != object or array.ndim != 1:
            yield name, array
        elif all(isinstance(cell, str) for cell in array):
            yield name, array.astype(str)
        elif all(np.ndim(cell) == 1 for cell in array):
            longest = max(map(len, array))
            if longest * len(array) > MAX_CELLS:
                raise InputError(f"the cell array {name} would hold over {MAX_CELLS:,} numbers")
            yield name, np.array([np.r_[cell, [np.nan] * (longest - len(cell))] for cell in array])
        else:
            yield name, array
