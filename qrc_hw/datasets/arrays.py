"""NumPy's files."""

from pathlib import Path

import numpy as np

from qrc_hw.datasets.columns import Choices
from qrc_hw.datasets.dataset import Dataset, stacked
from qrc_hw.datasets.labels import checked_labels
from qrc_hw.datasets.ucr import unpadded
from qrc_hw.errors import InputError
from qrc_hw.storage import intact, read_arrays
from qrc_hw.tables import MAX_CELLS, require_file

_MOST_BYTES = 8 * MAX_CELLS + 10**6
_ADVICE = "Arrays of Python objects are pickles, which are never loaded."


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    require_file(path, _MOST_BYTES)
    if path.suffix.lower() == ".npz":
        arrays = read_arrays(path, _MOST_BYTES)
    else:
        with intact(path, _ADVICE):  # mapping checks the stated shape against the file's size
            arrays = {"": np.lib.format.open_memmap(path, mode="r")}
    if not 0 < (size := sum(array.size for array in arrays.values())) <= MAX_CELLS:
        raise InputError(f"{path} holds {size:,} numbers; it may hold 1 to {MAX_CELLS:,}")
    return arrays


def array_signals(path: Path, choices: Choices) -> Dataset:
    """Rows are signals. An .npz names them X, signals or data, and their labels y or labels."""
    arrays = load_arrays(path)
    key = _pick(
        path, arrays, ("x", "signals", "data"), next(iter(choices.columns), None), "--column"
    )
    array = arrays.pop(key)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3:
        raise InputError(
            f"{path} must hold real numbers on 1 to 3 axes, not {array.dtype} {array.shape}"
        )
    labels = None
    if arrays and choices.label_column != "none":
        labels = arrays[
            _pick(path, arrays, ("y", "labels", "label"), choices.label_column, "--label-column")
        ]

    if array.ndim == 3 and array.shape[2] > array.shape[1] > 1 and not choices.layout:
        raise InputError(
            f"{path} has the shape {array.shape}: give --layout rows if that is (signals, steps, "
            "channels), or --layout columns if it is (signals, channels, steps)"
        )
    if array.ndim == 1 or array.shape[1:] == (1,):
        array = array.reshape(1, -1)
    elif choices.layout == "columns" or (array.ndim == 3 and array.shape[1] == 1):
        array = array.swapaxes(-1, -2)
    if labels is not None and labels.size != len(array):
        raise InputError(
            f"{path} has {labels.size} labels for {len(array)} signals; if the signals are its "
            "columns, give --layout columns"
        )
    signals = [unpadded(row.astype(float), f"{path}, signal {n}") for n, row in enumerate(array, 1)]
    if labels is not None:
        labels = checked_labels(
            path, labels.ravel().astype(str).tolist(), np.arange(1, len(array) + 1)
        )
    return Dataset(
        stacked(signals),
        labels,
        f"{path.name}: array {key} of shape {array.shape}".replace("  ", " "),
    )


def _pick(
    path: Path,
    arrays: dict[str, np.ndarray],
    usual: tuple[str, ...],
    chosen: str | None,
    option: str,
) -> str:
    found = [key for key in arrays if (key == chosen if chosen else key.lower() in usual)]
    if len(found) == 1 or (not chosen and len(arrays) == 1 and option == "--column"):
        return (found or list(arrays))[0]
    raise InputError(f"{path} holds the arrays {', '.join(arrays)}; choose one with {option}")
