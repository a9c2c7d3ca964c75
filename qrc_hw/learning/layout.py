"""Which axis of a set of signals holds the channels: ours is the last, and aeon's the middle."""

from typing import Any

import numpy as np

from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.scaling import Signals, signal_list
from qrc_hw.model.feed import as_real_array

MIDDLE, LAST = 1, 2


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
