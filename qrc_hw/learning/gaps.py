"""Signals with gaps: where whole windows are left, and how to bridge the rest."""

import numpy as np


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
