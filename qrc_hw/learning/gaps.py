"""Where a signal with gaps still has whole windows."""

import numpy as np


def present_steps(signal: np.ndarray) -> np.ndarray:
    """For a signal (n_steps, n_channels), the steps at which no channel is missing."""
    return ~np.isnan(signal).any(axis=1)


def whole_window_starts(present: np.ndarray, length: int) -> np.ndarray:
    """Where a window of this length meets no gap."""
    if present.all():
        return np.arange(max(0, len(present) - length + 1))
    missing = np.r_[0, np.cumsum(~present)]
    return np.flatnonzero(missing[length:] == missing[:-length])


def longest_run(present: np.ndarray) -> int:
    """The most samples in a row."""
    return int(np.diff(np.r_[-1, np.flatnonzero(~present), len(present)]).max()) - 1
