"""Checking a set of signals, which may differ in length, and scaling them to the input range."""

from typing import Any, Literal

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.model.feed import as_real_array, checked_signals, require_finite
from qrc_hw.settings.types import Finite, Listed
from qrc_hw.storage.documents import digest

InputScaling = Literal["auto", "per_signal", "per_channel"] | Listed[Finite] | None
DEFAULT_SCALING: InputScaling = "auto"
Signals = list[np.ndarray]  # each (n_steps, n_channels)


def signal_list(signals: Any) -> Signals:
    """Checked signals, from an array, a table or a list of any lengths. NaN marks a gap."""
    if not isinstance(signals, list | tuple) and getattr(signals, "shape", ())[1:]:
        return list(checked_signals(signals, allow_gaps=True))
    if not hasattr(signals, "__len__") or len(signals) == 0:
        raise InputError(f"signals must be a non-empty array or list of arrays, got {signals!r}")
    checked: Signals = []
    for index, signal in enumerate(signals):
        array = as_real_array(signal, f"signal {index}")
        if array.ndim not in (1, 2) or array.size == 0:
            raise InputError(
                f"signal {index} must have the shape (n_steps,) or (n_steps, n_channels), got "
                f"{array.shape}; pass a single signal as [signal]"
            )
        require_finite(array, index, allow_gaps=True)
        checked.append(array.reshape(len(array), -1))
        if checked[-1].shape[1] != checked[0].shape[1]:
            raise InputError(
                f"signal {index} has {checked[-1].shape[1]} channel(s), but signal 0 has "
                f"{checked[0].shape[1]}"
            )
    return checked


def content_of(signal: np.ndarray) -> str:
    """A digest of a signal's samples, whichever bits spell its zeros and its gaps."""
    return digest(np.nan_to_num(signal + 0.0, nan=np.inf))


def fit_range(scaling: InputScaling, training: Signals) -> np.ndarray | None:
    """The (2, n_channels) values that become −1 and 1; None where each signal sets its own."""
    n_channels = training[0].shape[1]
    if depends_on_training_data(scaling, n_channels):
        return _extremes(np.concatenate([_extremes(signal) for signal in training]))
    if isinstance(scaling, str):
        if scaling in ("per_signal", "auto"):
            return None
    else:
        ends = as_real_array((-1, 1) if scaling is None else scaling, "input_scaling")
        if ends.shape == (2,) and np.isfinite(ends).all() and ends[0] < ends[1]:
            return np.repeat(ends[:, None], n_channels, axis=1)
    raise InputError(
        'input_scaling must be "auto", "per_signal", "per_channel", a range (low, high) with '
        f"low < high, or None; got {scaling!r}"
    )


def depends_on_training_data(scaling: InputScaling, n_channels: int) -> bool:
    """Whether a scaling is fitted to the training signals, as "auto" is for several channels."""
    return isinstance(scaling, str) and (
        scaling == "per_channel" or (scaling == "auto" and n_channels > 1)
    )


def scale(signal: np.ndarray, ends: np.ndarray | None) -> np.ndarray:
    """Map `ends` to [−1, 1]. A channel whose ends coincide becomes 0, and a gap stays one."""
    low, high = _extremes(signal) if ends is None else ends
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    return np.divide(
        signal - middle, reach, out=np.where(np.isnan(signal), np.nan, 0.0), where=reach > 0
    )


def _extremes(signal: np.ndarray) -> np.ndarray:
    return np.array([np.fmin.reduce(signal), np.fmax.reduce(signal)])
