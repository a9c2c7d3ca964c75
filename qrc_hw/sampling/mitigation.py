"""Readout correction and post-selection, as a score for each measured outcome.

An observable's estimate is the sum of its scores over the shots, divided by the sum of their
weights. Shots stay independent, so the error bars carry the whole cost of mitigation.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qrc_hw.devices.device import Device
from qrc_hw.model.observables import observe

MITIGATIONS = ("auto", "readout", "postselect", "none")
# Selecting after correcting involves every bit of a shot. Past this gain, that adds more noise
# than it removes bias, and readout correction is used alone.
MOST_JOINT_GAIN = 4.0
_LEAST_CONTRAST = 0.1  # as for a published calibration, below this a readout does not work


@dataclass(frozen=True, eq=False)
class ReadoutErrors:
    """For each qubit of a chain, `up` is P(1|0) and `down` is P(0|1).

    Attributes:
        shots: how many shots each was measured with; None for published values.
        dead: the qubits whose readout was found not to tell 0 from 1.
        assumed: the occupation that those are given, whatever they read.
    """

    up: np.ndarray
    down: np.ndarray
    shots: int | None = None
    dead: tuple[int, ...] = ()
    assumed: float = 0.5

    @classmethod
    def published(cls, chain: Device) -> Self:
        """As the chain's calibration gives them."""
        up, down = np.array([(qubit.read_up, qubit.read_down) for qubit in chain.qubits]).T
        return cls(up, down)

    @classmethod
    def measured(cls, bits: np.ndarray) -> Self:
        """From bits (2, shots, n_qubits), read after preparing 1010… and then 0101…"""
        first, second = bits.mean(axis=1)
        first_was_one = np.arange(bits.shape[2]) % 2 == 0
        up = np.where(first_was_one, second, first)
        down = 1 - np.where(first_was_one, first, second)
        dead = np.flatnonzero(np.abs(1 - up - down) < _LEAST_CONTRAST)
        return cls(up, down, bits.shape[1], tuple(dead.tolist()))

    @property
    def contrast(self) -> np.ndarray:
        """How much more often each qubit reads 1 after |1⟩ than after |0⟩."""
        return 1 - self.up - self.down

    @property
    def noise_gain(self) -> float:
        """The factor by which correcting all of a shot's bits at once can raise a variance."""
        return math.inf if self.dead else float(np.prod(self.contrast**-2.0))

    def corrected(self, bits: np.ndarray) -> np.ndarray:
        """Each bit's quasi-probability of having been 1."""
        works = ~np.isin(np.arange(len(self.up)), self.dead)
        assumed = np.full(bits.shape, self.assumed)
        return np.divide(bits - self.up, self.contrast, out=assumed, where=works)

    def variations(self) -> Iterator[Self]:
        """Copies with some measured values lowered by their standard errors.

        An observable involves one qubit or two neighbours, so every other qubit moves at once.
        """
        if self.shots is None:
            return
        if self.dead:  # an occupation that is unknown is 1/2 ± 1/2
            yield replace(self, shots=None, assumed=0.0)
        for parity in (0, 1):
            moves = np.arange(len(self.up)) % 2 == parity
            up, down = (p - moves * np.sqrt(p * (1 - p) / self.shots) for p in (self.up, self.down))
            yield replace(self, shots=None, up=up)
            yield replace(self, shots=None, down=down)


def scores(
    bits: np.ndarray, readout: ReadoutErrors | None, n_particles: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Scores (n_outcomes, n_observables) and weights (n_outcomes,) for these measured bits.

    Args:
        readout: the errors to undo, if any.
        n_particles: the number to select on, if any. Selection follows the correction.
    """
    ones = bits.astype(float) if readout is None else readout.corrected(bits)
    if n_particles is None:
        return observe(ones), np.ones(len(bits))
    if readout is None:
        kept = (bits.sum(axis=1) == n_particles).astype(float)
        return observe(ones) * kept[:, None], kept

    # The quasi-probability of k particles is the coefficient of z^k in Π_j (1 − p_j + p_j·z), which
    # a Fourier sum picks out. These N + 1 points avoid z = −1, where a factor could vanish.
    n_points = bits.shape[1] + 1
    totals, weights = np.zeros((len(bits), 2 * n_points - 3)), np.zeros(len(bits))
    for z in np.exp(2j * np.pi * (np.arange(n_points) + 0.25) / n_points):
        factors = 1 - ones + ones * z
        whole = factors.prod(axis=1) / (n_points * z**n_particles)
        totals += (whole[:, None] * observe(ones * z / factors)).real
        weights += whole.real
    return totals, weights
