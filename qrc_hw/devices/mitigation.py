"""Readout correction and post-selection, as a score for each measured outcome.

An observable's estimate is the sum of its scores over the shots, divided by the sum of their
weights. Shots stay independent, so the error bars carry the whole cost of mitigation.
"""

import numpy as np

from qrc_hw.devices.device import Device
from qrc_hw.model.observables import observe

MITIGATIONS = ("auto", "readout", "postselect", "none")
# Selecting after correcting involves every bit of a shot. Past this gain, that adds more noise
# than it removes bias, and readout correction is used alone.
MOST_JOINT_GAIN = 4.0


def noise_gain(chain: Device) -> float:
    """The factor by which correcting all of a shot's bits at once can raise a variance."""
    return float(np.prod([(1 - q.read_up - q.read_down) ** -2.0 for q in chain.qubits]))


def scores(
    bits: np.ndarray, chain: Device | None, n_particles: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Scores (n_outcomes, n_observables) and weights (n_outcomes,) for these measured bits.

    Args:
        chain: whose readout errors to undo, if any.
        n_particles: the number to select on, if any. Selection follows the correction.
    """
    ones = bits.astype(float)
    if chain is not None:
        up, down = np.array([(qubit.read_up, qubit.read_down) for qubit in chain.qubits]).T
        ones = (ones - up) / (1 - up - down)  # each bit's quasi-probability of having been 1
    if n_particles is None:
        return observe(ones), np.ones(len(bits))
    if chain is None:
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
