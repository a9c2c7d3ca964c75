"""What circuits with several steps say about the limit dt → 0, without an exact solution."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qrc_hw.learning.statistics import rms

_ROUNDING = 1e-12


def needed_steps(dts: Sequence[float]) -> list[float]:
    """These steps and the finer ones that a `Ladder` of them needs, the largest first."""
    steps = {*dts, *(dt / 2 for dt in dts)}
    finest = min(dts)
    return sorted(steps if 2 * finest in steps else {*steps, finest / 4}, reverse=True)


class MultiProduct(NamedTuple):
    """A sum of the readings of several circuits, in which their leading errors cancel."""

    dts: Sequence[float]
    weights: np.ndarray

    def of(self, readings: Mapping[float, np.ndarray]) -> np.ndarray:
        """The sum, from the readings at each step."""
        return np.tensordot(self.weights, [readings[dt] for dt in self.dts], 1)


class Ladder:
    """The readings of one product formula at the `needed_steps`.

    Attributes:
        power: of dt in the leading error, as the finest steps show it. It can lie above the
            formula's order, where a symmetry hides an error, or below it, as under dissipation.
    """

    def __init__(self, order: int, readings: Mapping[float, np.ndarray]) -> None:
        self._readings, self.power = readings, order
        self._spacing = 1 if order == 1 else 2  # a symmetric formula has only even powers
        finest, fine, coarse = (readings[min(readings) * factor] for factor in (1, 2, 4))
        if (gap := rms(fine - finest)) > _ROUNDING:
            self.power = max(1, round(np.log2(max(rms(coarse - fine), gap) / gap)))

    def limit(self, dt: float) -> np.ndarray:
        """The readings at dt → 0, from this step and half of it."""
        return self._cancelling([dt, dt / 2]).of(self._readings)

    def multi_product(self, dts: Sequence[float]) -> MultiProduct | None:
        """The formula of these steps, the finest last; None where it would not beat that one.

        Coarse steps do not follow the power law yet, and would then add to the error.
        """
        formula, limit = self._cancelling(dts), self.limit(dts[-1])
        ours, plain = formula.of(self._readings), self._readings[dts[-1]]
        return formula if np.abs(ours - limit).max() < np.abs(plain - limit).max() else None

    def _cancelling(self, dts: Sequence[float]) -> MultiProduct:
        powers = [0, *(self.power + self._spacing * index for index in range(len(dts) - 1))]
        terms = (np.array(dts) / dts[-1]) ** np.array(powers)[:, None]
        return MultiProduct(dts, np.linalg.solve(terms, np.eye(len(dts))[0]))
