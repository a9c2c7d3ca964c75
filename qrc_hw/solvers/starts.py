"""Initial states for the kernels that hold one run in each lane."""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import Lanes, kernel


class Starts(NamedTuple):
    """The elements that are not zero: their places, and a row of values for each run or for all."""

    places: np.ndarray
    values: np.ndarray


@kernel
def load_starts(state: np.ndarray, starts: Starts, first: int, lanes: Lanes) -> None:
    """Fill the lanes with the starts of the runs from `first` on."""
    state[:] = 0.0
    for lane in range(len(lanes)):
        row = starts.values[min(first + lane, len(starts.values) - 1)]
        for index, at in enumerate(starts.places):
            state[at * len(lanes) + lane] = row[index]
