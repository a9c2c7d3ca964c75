"""Files of arrays, from NumPy and MATLAB."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from qrc_hw.datasets.choices import Choices, is_none, named
from qrc_hw.datasets.containers import Dataset
from qrc_hw.datasets.labels import checked_labels
from qrc_hw.datasets.readers.samples import checked_samples, unpadded
from qrc_hw.datasets.readers.signal_tables import table_signals
from qrc_hw.errors import InputError
from qrc_hw.storage.arrays import read_arrays
from qrc_hw.storage.documents import intact
from qrc_hw.storage.files import read_bytes, require_file, require_unpacked_size, suffix_of
from qrc_hw.storage.tables.table import MAX_CELLS, Table, typed_table

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
_MOST_BYTES = 8 * MAX_CELLS + 10**6
_Arrays = dict[str, np.ndarray]

_COMPRESSED = 15  # the type in the tag of a compressed MATLAB variable


def array_signals(path: Path, choices: Choices) -> Dataset:
    """Read a set of signals from a NumPy or MATLAB file.

    Each row of the array is a signal. Among several arrays, that of the signals is named X, signals
    or data, and that of their labels y or labels.
    """
    choices.require_only(path, "columns", "label_column", "layout", "group_column", "missing")
    choices.refuse_words(path)
    if choices.layout == "long":
        raise InputError(f'`Choices(layout="long")` applies to tables, and {path} holds arrays')
    if len(choices.columns) > 1:
        raise InputError(
            f"`Choices.columns` names the one array of signals in {path}, so give just one"
        )
    arrays, left_out = _load(path)
    group = named(choices.group_column)
    groups = None
    if group is not None and not group.isdecimal():
        cells = _label_cells(arrays.pop(_pick(path, arrays, (), group, "group_column")))
        groups, group = checked_labels(cells, lambda i: f"{path}, group {i + 1}", "group"), None
    data = _signals_of(path, arrays, left_out, replace(choices, group_column=group))
    if groups is None:
        return data
    if len(groups) != len(data.signals):
        raise InputError(f"{path} has {len(groups)} groups for {len(data.signals)} signals")
    return replace(data, groups=groups, source=f"{data.source}, groups in {choices.group_column}")


def _signals_of(path: Path, arrays: _Arrays, left_out: list[str], choices: Choices) -> Dataset:
    """Find the signals and their labels among a file's arrays."""
    if len(arrays) == 1 and not choices.columns:
        (key,) = arrays
    else:
        key = _pick(
            path, arrays, ("x", "signals", "data"), next(iter(choices.columns), None), "columns"
        )
    array, labels = arrays.pop(key), None
    if array.dtype.kind not in "biuf" or array.ndim > 3:
        raise InputError(
            f"{path} must hold real numbers on 1 to 3 axes, not {array.dtype} {array.shape}"
        )
    if array.ndim == 2 and (choices.label_column or "").isdecimal():
        table = _as_table(
            path, [""] * array.shape[1], list(array.T), [*left_out, *_remarks_on(arrays)]
        )
        return table_signals(table, replace(choices, columns=(), layout="rows"))
    if choices.group_column is not None:
        raise InputError(
            f"in {path}, `Choices.group_column` names an array, or a column if "
            "`Choices.label_column` does too"
        )
    if (arrays or choices.label_column) and not is_none(choices.label_column):
        name = _pick(path, arrays, ("y", "labels", "label"), choices.label_column, "label_column")
        labels = checked_labels(_label_cells(arrays.pop(name)), lambda i: f"{path}, label {i + 1}")

    array = _signals_first(path, array, choices.layout)
    if labels is not None and len(labels) != len(array):
        raise InputError(
            f"{path} has {len(labels)} labels for {len(array)} signals; if the signals are its "
            'columns, give `Choices(layout="columns")`'
        )
    values, notes = checked_samples(
        np.atleast_3d(np.array(array, float)),
        choices,
        lambda signal, step, _: f"{path}, signal {signal + 1}, sample {step + 1}",
    )
    signals = unpadded(values, lambda index: f"{path}, signal {index + 1}")
    read = f"the array {key}" if key else "its array"
    return Dataset(signals, labels, read, left_out=[*left_out, *_remarks_on(arrays)], notes=notes)


def array_table(path: Path, choices: Choices) -> Table:
    """Read a NumPy or MATLAB file that holds one series, as a table.

    It has vectors of equal length, or one matrix with time along its longer axis.
    """
    choices.refuse_words(path)
    arrays, left_out = _load(path)
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) == 1 and len(shape := shapes.pop()) <= 2:
        if len(shape) == 1:
            return _as_table(path, list(arrays), list(arrays.values()), left_out)
        if len(arrays) == 1:
            (matrix,) = arrays.values()
            columns = list(matrix if shape[0] < shape[1] else matrix.T)
            return _as_table(path, [""] * len(columns), columns, left_out)
    listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    raise InputError(f"{path} does not hold one series; it has {listed}")


def _load(path: Path) -> tuple[_Arrays, list[str]]:
    """A file's arrays, and remarks on the single values that are left out, such as a rate."""
    require_file(path, _MOST_BYTES)
    if suffix_of(path) == ".mat":
        arrays = _read_matlab(path, _MOST_BYTES)
    elif suffix_of(path) == ".npz":
        arrays = read_arrays(path, _MOST_BYTES)
    else:
        advice = "Arrays of Python objects are pickles, which are never loaded."
        with intact(path, advice):  # mapping checks the stated shape against the file's size
            arrays = {"": np.lib.format.open_memmap(path, mode="r")}
    single = {name: array for name, array in arrays.items() if array.size <= 1}
    arrays = {name: array for name, array in arrays.items() if name not in single}
    if not 0 < (size := sum(array.size for array in arrays.values())) <= MAX_CELLS:
        raise InputError(f"{path} holds {size:,} numbers in arrays; it may hold 2 to {MAX_CELLS:,}")
    return arrays, _remarks_on(single)


def _remarks_on(arrays: _Arrays) -> list[str]:
    return [f"the array {name}" for name in arrays]


def _pick(
    path: Path, arrays: _Arrays, usual: tuple[str, ...], chosen: str | None, choice: str
) -> str:
    """The name of the chosen array, or else of the only one that has a usual name."""
    found = [key for key in arrays if key == chosen]
    if chosen is None:
        found = [key for key in arrays if key.rpartition(".")[2].lower() in usual]
    if len(found) != 1:
        raise InputError(
            f"{path} holds the arrays {', '.join(arrays)}; choose one with `Choices.{choice}`"
        )
    return found[0]


def _label_cells(labels: np.ndarray) -> list[str]:
    """An array of labels as text. One-hot rows become the numbers of their columns, from 0."""
    is_matrix = labels.ndim == 2 and min(labels.shape) > 1 and labels.dtype.kind in "biuf"
    if is_matrix and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.dtype.kind == "f":
        return [str(value).removesuffix(".0") for value in labels.ravel()]
    return labels.ravel().astype(str).tolist()


def _signals_first(path: Path, array: np.ndarray, layout: str | None) -> np.ndarray:
    """The array with its axes in the order (signals, steps[, channels])."""
    if array.ndim == 3 and array.shape[2] > array.shape[1] > 1 and not layout:
        raise InputError(
            f'{path} has the shape {array.shape}: give `Choices(layout="rows")` if that is '
            '(signals, steps, channels), or `Choices(layout="columns")` if it is (signals, '
            "channels, steps)"
        )
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.reshape(1, -1)
    if layout == "columns" or (array.ndim == 3 and array.shape[1] == 1):
        return array.swapaxes(-1, -2)
    return array


def _as_table(
    path: Path, names: list[str], columns: list[np.ndarray], left_out: list[str]
) -> Table:
    return replace(typed_table(str(path), names, columns), left_out=left_out)


def _read_matlab(path: Path, limit: int) -> dict[str, np.ndarray]:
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
