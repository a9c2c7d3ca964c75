"""Sets of signals, which may differ in length: their checks, scaling, axes and gaps."""

from typing import Any, Literal

import numpy as np

from qrc_hw.errors import InputError, check_choice
from qrc_hw.model.feed import as_real_array, checked_signals, require_finite
from qrc_hw.settings.types import Finite, Listed
from qrc_hw.storage.documents import digest

InputScaling = Literal["auto", "per_signal", "per_channel"] | Listed[Finite] | None
DEFAULT_SCALING: InputScaling = "auto"
Signals = list[np.ndarray]  # each (n_steps, n_channels)

MIDDLE, LAST = 1, 2  # the axis of the channels: aeon's, and ours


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


def channel_axis_of(signals: Any, most_channels: int) -> int | None:
    """The axis of the channels: LAST, or MIDDLE as in aeon; None if the signals have none.

    An axis whose size varies is time. Otherwise an axis is time if it is too long to be channels.

    Raises:
        InputError: if either axis could be time.
    """
    if (sizes := _sizes(signals)) is None:
        return None
    middles, lasts = sizes
    if len(middles) > 1:
        return LAST
    middle, last = middles.pop(), max(lasts)
    if len(lasts) > 1:  # or else one signal has the wrong number of channels
        return MIDDLE if middle <= last else LAST
    if last <= min(middle, most_channels):
        return LAST
    if middle == 1 or middle <= most_channels < last:
        return MIDDLE
    raise InputError(
        f"each signal has the shape {(middle, last)}, and either number could be its channels. "
        "Give `channel_axis=2` for (signals, steps, channels), or `channel_axis=1` for aeon's "
        "(signals, channels, steps)"
    )


def channel_axis_for(signals: Any, n_channels: int) -> int:
    """The axis of signals that has so many channels: LAST, unless only MIDDLE has that size."""
    middles, lasts = _sizes(signals) or (None, None)
    return MIDDLE if middles == {n_channels} != lasts else LAST


def steps_first(signals: Any, channel_axis: int | None) -> Signals:
    """The checked signals, each (n_steps, n_channels)."""
    check_choice("channel_axis", channel_axis, (None, MIDDLE, LAST, -1))
    if channel_axis == MIDDLE and isinstance(signals, list | tuple):
        signals = [as_real_array(each, f"signal {i}").T for i, each in enumerate(signals)]
    elif channel_axis == MIDDLE and np.ndim(signals) == 3:
        signals = as_real_array(signals, "signals").swapaxes(1, 2)
    return signal_list(signals)


def _sizes(signals: Any) -> tuple[set[int], set[int]] | None:
    """The sizes found along the middle axis, and along the last; None unless signals have both."""
    if isinstance(signals, list | tuple):
        shapes = {as_real_array(each, f"signal {i}").shape for i, each in enumerate(signals)}
    else:
        shapes = {getattr(signals, "shape", ())[1:]}
    if {len(shape) for shape in shapes} != {2}:
        return None
    return {middle for middle, _ in shapes}, {last for _, last in shapes}


def present_steps(signal: np.ndarray) -> np.ndarray:
    """For each step of a signal (n_steps, n_channels), whether no channel is missing."""
    return ~np.isnan(signal).any(axis=1)


def whole_window_starts(present: np.ndarray, length: int) -> np.ndarray:
    """The steps at which a window of this length can start, and meet no gap."""
    if present.all():
        return np.arange(max(0, len(present) - length + 1))
    missing = np.r_[0, np.cumsum(~present)]
    return np.flatnonzero(missing[length:] == missing[:-length])


def longest_run(present: np.ndarray) -> int:
    """The most samples in a row without a gap."""
    return int(np.diff(np.r_[-1, np.flatnonzero(~present), len(present)]).max()) - 1


def without_missing_ends(signal: np.ndarray) -> np.ndarray:
    """The signal from its first complete step to its last; unchanged if it has none."""
    present = present_steps(signal)
    return signal[present.argmax() : len(signal) - present[::-1].argmax()]


def stretched(signal: np.ndarray, length: int) -> np.ndarray:
    """The signal up to its last sample, resampled to this length, with its gaps bridged."""
    steps = np.flatnonzero(present_steps(signal))
    grid = np.linspace(0, steps[-1], length)
    return np.column_stack([np.interp(grid, steps, channel) for channel in signal[steps].T])


def aligned(signals: list[np.ndarray]) -> np.ndarray:
    """The signals, each `stretched` to their median length."""
    length = int(np.median([np.flatnonzero(present_steps(each))[-1] + 1 for each in signals]))
    return np.array([stretched(signal, length) for signal in signals])


def linearly_bridged(signal: np.ndarray) -> np.ndarray:
    """The signal with straight lines across the gaps of each channel."""
    is_missing, steps = np.isnan(signal), np.arange(len(signal))
    if not is_missing.any():
        return signal
    channels = zip(signal.T, ~is_missing.T, strict=True)
    return np.column_stack([np.interp(steps, steps[has], values[has]) for values, has in channels])
