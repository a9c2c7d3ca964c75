"""The start of one signal, for the tasks that follow a single one."""

import numpy as np

from qrc_hw.errors import InputError, check_integer
from qrc_hw.learning.signals import longest_run, present_steps, scale, whole_window_starts
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.tasks import Compare, Export


def chosen_signal(data: SignalSet, task: Compare | Export) -> np.ndarray:
    """The start of the signal that the task names, after scaling all of it to [−1, 1]."""
    if check_integer("signal", task.signal, 1) > len(data.signals):
        raise InputError(f"--signal is {task.signal}, but there are {len(data.signals)} signals")
    return first_steps(scale(data.signals[task.signal - 1], None), task.steps, task.usual_steps)


def first_steps(signal: np.ndarray, steps: int | None, usual: int) -> np.ndarray:
    """The first stretch without a gap: of so many steps, or else of at most the usual number."""
    present = present_steps(signal)
    longest = longest_run(present)
    if steps is not None and check_integer("steps", steps, 1) > longest:
        raise InputError(f"--steps is {steps:,}, but the signal has {longest:,} samples in a row")
    length = steps or min(usual, longest)
    start = whole_window_starts(present, length)[0]
    return signal[start : start + length]
