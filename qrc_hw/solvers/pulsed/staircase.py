"""A waveform as a staircase, on each of whose steps the equation has constant coefficients.

A stretch becomes two halves, whose levels keep the waveform's integral and the integral of that.
This is the commutator-free Magnus method of order four. Stretches are cut in two until a bound on
their error is within the tolerance, so flat parts cost little and edges get what they need.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.model.pulses.waveform import Waveform

_POINTS = (np.arange(16) + 0.5) / 16  # of a stretch, at which its error is judged
_AT_ONCE = 2**13  # stretches
_MOST_ROUNDS = 30


class Sensitivity(NamedTuple):
    """How a system feels an error in the phase that a pulse gives a site.

    Attributes:
        hopping: the largest amplitude with which an excitation moves.
        slow: the highest frequency of such a move within levels 0 and 1, without any pulse.
        fast: that of a move into a higher level.
        leaked: the amplitude that the higher levels hold.
    """

    hopping: float
    slow: float
    fast: float
    leaked: float


class Staircase(NamedTuple):
    """The edges of some steps. A step that `is_first_half` goes with the one after it."""

    edges: np.ndarray
    is_first_half: np.ndarray

    def levels(self, waveform: Waveform) -> np.ndarray:
        """The level of each step, (n_steps, n_signals, n_lines)."""
        first, second = waveform.integrals(self.edges)
        levels = np.diff(first, axis=0) / np.diff(self.edges)[:, None, None]
        begin = np.flatnonzero(self.is_first_half)
        length = (self.edges[begin + 2] - self.edges[begin])[:, None, None]
        mean, tilt = _mean_and_tilt(
            first[begin], first[begin + 2], second[begin + 2] - second[begin], length
        )
        levels[begin], levels[begin + 1] = mean + tilt, mean - tilt
        return levels


def staircase_for(
    probe: Waveform, times: np.ndarray, sensitivity: Sensitivity, tolerance: float
) -> Staircase:
    """The steps from the first of these times to the last, with an edge at each.

    They suit the roughest waveform, `probe`, so that no signal's result depends on another signal.
    """
    begins, ends, found = times[:-1], times[1:], []
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        parts = (slice(first, first + _AT_ONCE) for first in range(0, len(begins), _AT_ONCE))
        flat, halved = np.hstack([_errors(probe, begins[p], ends[p], sensitivity) for p in parts])
        is_done = (np.minimum(flat, halved) <= tolerance) | (rounds_left == 0)
        found.append((begins[is_done], ends[is_done], flat[is_done] > tolerance))
        if is_done.all():
            break
        cuts = _cuts(probe.edges, begins[~is_done], ends[~is_done])
        begins, ends = np.r_[begins[~is_done], cuts], np.r_[cuts, ends[~is_done]]
    begins, ends, is_halved = map(np.concatenate, zip(*found, strict=True))
    edges = np.sort(np.r_[begins, (begins + ends)[is_halved] / 2, times[-1]])
    return Staircase(edges, np.isin(edges[:-1], begins[is_halved]))


def _mean_and_tilt(
    before: np.ndarray, after: np.ndarray, area: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A stretch's mean, and how far above that its first half lies.

    Args:
        before, after: the waveform's integral at its ends.
        area: under that integral.
    """
    return (after - before) / length, 4 * (area - (before + after) / 2 * length) / length**2


def _errors(
    probe: Waveform, begins: np.ndarray, ends: np.ndarray, sensitivity: Sensitivity
) -> np.ndarray:
    """For each stretch, the error if it is one flat step, and if it is two halves."""
    times = begins + np.outer(np.r_[0, _POINTS, 1], ends - begins)
    first, second = (each.reshape(*times.shape, -1) for each in probe.integrals(times.ravel()))
    length = (ends - begins)[:, None]
    mean, tilt = _mean_and_tilt(first[0], first[-1], second[-1] - second[0], length)
    passed = _POINTS[:, None, None] * length
    flat = first[1:-1] - first[0] - mean * passed
    halved = flat - tilt * np.minimum(passed, length - passed)
    offset = passed - length / 2
    shifted = sensitivity.slow + 2 * np.abs(mean).max(axis=1, keepdims=True)

    def error(phase: np.ndarray, area: np.ndarray | float) -> np.ndarray:
        """A bound on ∫ phase·e^{iωt} dt from its moments, and the phase's own second order."""
        whole = np.abs(phase).mean(axis=0)
        skew = np.abs((phase * offset).mean(axis=0))
        rest = (np.abs(phase) * offset**2).mean(axis=0) / 2

        def at(frequency: np.ndarray) -> np.ndarray:
            return np.minimum(whole, area + frequency * skew + frequency**2 * rest)

        leaking = sensitivity.leaked * at(shifted + sensitivity.fast)
        felt = at(shifted) + leaking + (phase**2).mean(axis=0) / 2
        return sensitivity.hopping * (length * felt).sum(axis=1)

    return np.array([error(flat, np.abs(tilt) * length / 4), error(halved, 0.0)])


def _cuts(edges: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Where to cut each stretch: at the waveform's edge nearest to its middle, or in the middle."""
    middles = (begins + ends) / 2
    after = np.searchsorted(edges, middles).clip(1, len(edges) - 1)
    nearest = np.where(
        edges[after] - middles < middles - edges[after - 1], edges[after], edges[after - 1]
    )
    return np.where(np.abs(nearest - middles) < (1 - 1e-6) * (ends - begins) / 2, nearest, middles)
