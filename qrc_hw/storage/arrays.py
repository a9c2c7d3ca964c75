"""Named arrays in .npz files: checked on reading, and never pickled."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.storage.documents import intact, write_atomically
from qrc_hw.storage.files import require_file, require_unpacked_size


def packed_arrays(arrays: dict[str, Any]) -> bytes:
    """The contents of an .npz file."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write named arrays to an .npz file, atomically."""
    write_atomically(path, packed_arrays(arrays))


def checked_array(
    arrays: dict[str, np.ndarray], name: str, kinds: str, shape: tuple[int | None, ...]
) -> np.ndarray:
    """The named array, for use inside `intact`.

    Args:
        kinds: the kinds of dtype that it may have, as NumPy's letters, such as "iu".
        shape: None for an axis of any length but 0.
    """
    array = arrays[name]
    if array.dtype.kind not in kinds:
        raise ValueError(f"the array {name!r} has the wrong type, {array.dtype}")
    axes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(n not in (None, m) for m, n in axes):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"the array {name!r} has the shape {array.shape}, not ({wanted})")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"the array {name!r} holds NaN or infinity")
    return array


def read_arrays(path: Path, most_bytes: float = math.inf) -> dict[str, np.ndarray]:
    """The named arrays of an .npz file. Raises InputError if it is damaged or too large."""
    require_file(path, math.inf)
    with intact(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        require_unpacked_size(path, size, most_bytes)
        require_memory(f"unpacking {path}", lambda n: n * 10**6, size // 10**6, "MB")
        return {name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()}


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    try:
        return np.lib.format.read_array(archive.open(name))
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        array = name.removesuffix(".npy")
        raise InputError(
            f"the array {array} holds Python objects, which are pickles and are never loaded. Save "
            f"text as {array}.astype(str), and pad signals of unequal lengths with NaN"
        ) from error
