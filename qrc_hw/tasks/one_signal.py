"""The start of one signal, for the tasks that follow a single one."""

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.learning.signals import longest_run, present_steps, scale, whole_window_starts
from qrc_hw.workflow.data import LoadedDataset


def chosen_signal(data: LoadedDataset, number: int, steps: int | None, usual: int) -> np.ndarray:
    """The `first_steps` of a signal, counted from 1, after scaling all of it to [−1, 1]."""
    if number > len(data.signals):
        raise InputError(f"`signal` is {number}, but there are {len(data.signals)} signals")
    return first_steps(scale(data.signals[number - 1], None), steps, usual)


def first_steps(signal: np.ndarray, steps: int | None, usual: int) -> np.ndarray:
    """The first stretch without a gap: of so many steps, or else of at most the usual number."""
    present = present_steps(signal)
    longest = longest_run(present)
    if steps is not None and steps > longest:
        raise InputError(f"`steps` is {steps:,}, but the signal has {longest:,} samples in a row")
    length = steps or min(usual, longest)
    start = whole_window_starts(present, length)[0]
    return signal[start : start + length]
