"""What reaches the qubits, as a function of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Waveform:
    """The value on each control line, for each signal. Times are in 1/J, and values in J.

    From edges[i] to edges[i + 1], it relaxes from starts[i] towards levels[i] at `rate`. If the
    rate is 0, it goes from the one to the other in a straight line.

    Attributes:
        levels, starts: (n_edges − 1, n_signals, n_lines).
    """

    edges: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    rate: float

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """The values at these times, (n_times, n_signals, n_lines)."""
        stretch, passed = self._located(times)
        left = np.exp(-self.rate * passed) if self.rate else 1 - passed / self._lengths[stretch]
        return self.levels[stretch] + (self.starts[stretch] - self.levels[stretch]) * left

    def integrals(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its integral from the first edge to these times, and the integral of that."""
        stretch, passed = self._located(times)
        first_before, second_before = (each[stretch] for each in self._integrals_at_edges)
        first, second = self._integrals_within(stretch, passed)
        return first_before + first, second_before + first_before * passed + second

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.diff(self.edges)[:, None, None]

    @cached_property
    def _integrals_at_edges(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = self._integrals_within(np.arange(len(self.levels)), self._lengths)
        first_before = first.cumsum(axis=0) - first
        second += first_before * self._lengths
        return first_before, second.cumsum(axis=0) - second

    def _integrals_within(
        self, stretch: np.ndarray, passed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.rate:
            left_once = -np.expm1(-self.rate * passed) / self.rate
            left_twice = (passed - left_once) / self.rate
        else:
            share = passed / self._lengths[stretch]
            left_once, left_twice = passed * (1 - share / 2), passed**2 * (1 / 2 - share / 6)
        level = self.levels[stretch]
        gap = self.starts[stretch] - level
        return level * passed + gap * left_once, level * passed**2 / 2 + gap * left_twice

    def _located(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The stretch that each time lies in, and how much of it has passed."""
        stretch = (np.searchsorted(self.edges, times, "right") - 1).clip(0, len(self.levels) - 1)
        return stretch, (times - self.edges[stretch])[:, None, None]
