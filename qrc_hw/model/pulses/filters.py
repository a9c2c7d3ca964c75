"""What a line does to the generator's samples, and the filters that make up for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.pulses.waveform import Waveform

_TIME_CONSTANTS = 36  # after which a first-order line has settled to rounding
_FINEST_NS = 0.02  # of the grid on which a measured response is followed
_MOST_TAPS, _MOST_LEAD = 8192, 64
_SLOW = 3.0  # in J: below this frequency, a reservoir feels every error in the pulse alike
_CUTOFFS = 1.5 * 0.85 ** np.arange(30)  # in rad for each sample


class LineFilter(ABC):
    """A line that is fed samples, `period` apart. Times are in 1/J.

    Attributes:
        memory: for how many samples one sample is felt.
        n_parts: into how many stretches it cuts a sample.
    """

    memory: int
    n_parts = 1

    def __init__(self, period: float) -> None:
        self.period = period

    @staticmethod
    def of(line: ControlLine, period: float) -> "LineFilter":
        """The filter of this line."""
        return _Measured(line, period) if line.impulse_response else _LowPass(line, period)

    @abstractmethod
    def passed(self, samples: np.ndarray, first: int, differs: np.ndarray) -> Waveform:
        """What arrives of these samples, (n_samples, n_signals, n_lines), from a settled line.

        Args:
            first: the number of the first sample. Sample 0 starts at time 0.
            differs: for each sample, whether it may differ from the one before.
        """

    def kernel(self) -> np.ndarray:
        """The mean of what arrives in each period, from one sample of size 1."""
        lone = np.eye(min(self.memory, _MOST_TAPS) + 3, 1, -1)[:, None]
        arriving = self.passed(lone, -1, np.ones(len(lone), bool))
        areas, _ = arriving.integrals(self.period * np.arange(len(lone)))
        return np.diff(areas.ravel()) / self.period


class _LowPass(LineFilter):
    """A first-order line, or an ideal one."""

    def __init__(self, line: ControlLine, period: float) -> None:
        super().__init__(period)
        self._rate = (line.bandwidth_mhz or 0.0) / line.j_mhz
        self.memory = math.ceil(_TIME_CONSTANTS / (self._rate * period)) if self._rate else 0

    def passed(self, samples: np.ndarray, first: int, differs: np.ndarray) -> Waveform:
        # Equal samples are one level, so a faster generator costs no more to solve.
        kept = np.flatnonzero(differs)
        edges, levels = self.period * (first + np.append(kept, len(samples))), samples[kept]
        starts = levels.copy()
        if self._rate:
            for i, left in enumerate(np.exp(-self._rate * np.diff(edges[:-1]))):
                starts[i + 1] = levels[i] + (starts[i] - levels[i]) * left
        return Waveform(edges, levels, starts, self._rate)


class _Measured(LineFilter):
    """A measured line. Its step response is straight between times that divide the period."""

    def __init__(self, line: ControlLine, period: float) -> None:
        super().__init__(period)
        response, period_ns = line.impulse_response, period * line.time_unit_ns
        assert response is not None
        self.n_parts = math.ceil(period_ns / max(response.step_ns, _FINEST_NS) - 1e-6)
        self.memory = math.ceil(response.length_ns / period_ns)
        times_ns = period_ns / self.n_parts * np.arange(self.memory * self.n_parts + 1)
        self._taps = np.diff(response.risen(times_ns))

    def passed(self, samples: np.ndarray, first: int, differs: np.ndarray) -> Waveform:
        ends = filtered(self._taps, samples.repeat(self.n_parts, axis=0))
        edges = self.period * (first + np.arange(len(ends) + 1) / self.n_parts)
        return Waveform(edges, ends, np.concatenate([samples[:1], ends[:-1]]), 0.0)


def filtered(taps: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Samples through a causal filter, along their first axis. The first has always been there."""
    from scipy.signal import fftconvolve  # only here, since it is slow to import

    along = taps[: len(samples)].reshape(-1, *[1] * (samples.ndim - 1))
    changes = fftconvolve(samples - samples[0], along, axes=0)[: len(samples)]
    return taps.sum() * samples[0] + changes


def lead_of(kernel: np.ndarray) -> int:
    """How many samples ahead predistortion looks: about twice the line's rise."""
    return min(_MOST_LEAD, 2 * int(np.argmax(kernel.cumsum() >= 0.9)) + 4)


def predistortions(kernel: np.ndarray, period: float, lead: int) -> Iterator[np.ndarray]:
    """The taps of filters that make up for this `LineFilter.kernel`, up to ever lower frequencies.

    Each is a Wiener filter, and gets the wanted pulse `lead` samples early. A qubit sums its
    frequency into a phase, and hopping sums that again, so an error at the frequency ω has the
    weight 1/ω⁴. A penalty on departing from the plain samples outweighs that beyond the cutoff.
    """
    from scipy.linalg import solve_toeplitz

    slow = np.clip(_SLOW * period, 0.02, 0.3)
    n_taps = min(_MOST_TAPS, 2 * len(kernel) + lead + math.ceil(4 / slow))
    frequencies = 2 * np.pi * np.fft.rfftfreq(8 * n_taps)
    response = np.fft.rfft(kernel, 8 * n_taps)
    weight = (1 + (frequencies / slow) ** 2) ** -2
    power = weight * np.abs(response) ** 2
    autocorrelation, overlap = np.fft.irfft([power, weight * response.conj()])
    for penalty in np.interp(_CUTOFFS, frequencies, np.minimum.accumulate(power)).clip(min=1e-12):
        column, wanted = autocorrelation[:n_taps].copy(), np.roll(overlap, lead)[:n_taps]
        column[0] += penalty
        wanted[lead] += penalty
        taps = solve_toeplitz(column, wanted)
        yield taps / taps.sum()
