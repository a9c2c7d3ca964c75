"""Cuts the windows of many picks from one signal, and turns them into input values."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qrc_hw.learning.protocols.views import VIEWS, Pick
from qrc_hw.simd import inlined, kernel

_FLAT = 1e-6  # a window this much smaller than the input range is rounding error, and stays small
_VALUES, _SIZINGS = ("mean", "sample", "difference"), ("window", "root", "signal")
_MEAN, _SAMPLE, _DIFFERENCE = range(3)
_WINDOW, _ROOT, _SIGNAL = range(3)


class PickTable(NamedTuple):
    """The stride of each pick, and the attributes of its `View`, with words as their numbers."""

    stride: np.ndarray
    values: np.ndarray
    is_centred: np.ndarray
    sizing: np.ndarray
    gain: np.ndarray
    alternates: np.ndarray

    @classmethod
    def of(cls, picks: Sequence[Pick]) -> Self:
        views = [VIEWS[pick.view] for pick in picks]
        return cls(
            np.array([pick.stride for pick in picks]),
            np.array([_VALUES.index(view.values) for view in views]),
            np.array([view.is_centred for view in views]),
            np.array([_SIZINGS.index(view.sizing) for view in views]),
            np.array([view.gain for view in views]),
            np.array([view.alternates for view in views]),
        )


@kernel
def windows_of(
    signal: np.ndarray, picks: PickTable, centres: np.ndarray, counts: np.ndarray, length: int
) -> np.ndarray:
    """The input values (n_windows, length, n_channels), from a signal without gaps.

    Beyond its ends, the signal keeps its first and last values.

    Args:
        centres: of each window, pick after pick.
        counts: how many windows each pick has.
    """
    out, sums = np.empty((len(centres), length, signal.shape[1])), np.empty(len(signal))
    for channel in range(signal.shape[1]):
        samples, total, first = signal[:, channel], 0.0, 0
        for step, sample in enumerate(samples):
            total += sample
            sums[step] = total
        for pick, count in enumerate(counts):
            stride, windows = picks.stride[pick], out[first : first + count, :, channel]
            for window in range(count):
                start = centres[first + window] - length * stride // 2
                _fill(windows[window], samples, sums, start, stride, picks.values[pick])
            _normalise(windows, picks, pick)
            first += count
    return out


@inlined
def _fill(
    window: np.ndarray, samples: np.ndarray, sums: np.ndarray, start: int, stride: int, values: int
) -> None:
    """Write the value of each block of a window, given the samples' running sums."""
    for block in range(len(window)):
        first = start + block * stride
        if values == _SAMPLE:
            window[block] = samples[_inside(first + stride // 2, samples)]
        elif values == _DIFFERENCE:
            after, before = _inside(first + stride, samples), _inside(first, samples)
            window[block] = samples[after] - samples[before]
        else:
            through = _sum_up_to(first + stride - 1, samples, sums)
            window[block] = (through - _sum_up_to(first - 1, samples, sums)) * (1 / stride)


@inlined
def _inside(step: int, samples: np.ndarray) -> np.uint64:
    return np.uint64(min(max(step, 0), len(samples) - 1))


@inlined
def _sum_up_to(step: int, samples: np.ndarray, sums: np.ndarray) -> float:
    """The running sum, which goes on in straight lines beyond the ends."""
    inside = _inside(step, samples)
    return sums[inside] + (step - np.int64(inside)) * samples[inside]


@inlined
def _normalise(windows: np.ndarray, picks: PickTable, pick: int) -> None:
    """Give one pick's windows (n_windows, length) their signs, means and sizes."""
    (n_windows, length), sizing, all_squares = windows.shape, picks.sizing[pick], 0.0
    for window in windows:
        if picks.alternates[pick]:
            for block in range(1, length, 2):
                window[block] = -window[block]
        mean, squares = 0.0, 0.0
        if picks.is_centred[pick]:
            for value in window:
                mean += value
            mean /= length
        for block in range(length):
            window[block] -= mean
            squares += window[block] ** 2
        all_squares += squares
        if sizing != _SIGNAL:
            size = np.sqrt(squares / length) + _FLAT
            _scale(window, picks.gain[pick] / (np.sqrt(size) if sizing == _ROOT else size))
    if sizing == _SIGNAL:
        size = np.sqrt(all_squares / (n_windows * length)) + _FLAT
        for window in windows:
            _scale(window, picks.gain[pick] / size)


@inlined
def _scale(window: np.ndarray, factor: float) -> None:
    for block in range(len(window)):
        window[block] *= factor
