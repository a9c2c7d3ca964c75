"""Independent flips of single bits: readout errors, and loss and gain that wait until readout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Flips(NamedTuple):
    """The chances of 0→1 and of 1→0, the same on every site, for each of some readings."""

    up: np.ndarray
    down: np.ndarray

    def on_occupations(self, occupations: np.ndarray) -> np.ndarray:
        """The occupations (…, n_readings, n_sites) after the flips."""
        return self.up[:, None] + (1 - self.up - self.down)[:, None] * occupations

    def on_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """The outcome probabilities (…, n_readings, 2^n_sites) after the flips."""
        n_sites = probabilities.shape[-1].bit_length() - 1
        return flip_bits(probabilities, [self.up] * n_sites, [self.down] * n_sites)


def flip_bits(
    probabilities: np.ndarray, up: Sequence[np.ndarray], down: Sequence[np.ndarray]
) -> np.ndarray:
    """Outcome probabilities (…, 2^n) once qubit q has flipped 0→1 with up[q] and 1→0 with down[q].

    Each chance is an array that broadcasts against the leading axes.
    """
    flipped = probabilities.copy()
    for qubit, (rises, falls) in enumerate(zip(up, down, strict=True)):
        view = flipped.reshape(*flipped.shape[:-1], -1, 2, 2**qubit)
        flow = falls[..., None, None] * view[..., 1, :] - rises[..., None, None] * view[..., 0, :]
        view[..., 0, :] += flow
        view[..., 1, :] -= flow
    return flipped
