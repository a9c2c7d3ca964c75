"""Physical units, and the control pulse that reaches the qubit."""

import math
from dataclasses import dataclass

import numpy as np

from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import Dissipation, Jumps, PerSite
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Positive


@dataclass(frozen=True)
class Waveform:
    """The input s(t) as it reaches the qubit.

    From edges[i] to edges[i + 1], it relaxes from starts[i] towards levels[i] at `rate`. Times are
    in units of 1/J, and `levels` and `starts` are (n_samples, n_channels).
    """

    edges: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    rate: float

    def __call__(self, times: np.ndarray) -> np.ndarray:
        sample = (np.searchsorted(self.edges, times, "right") - 1).clip(0, len(self.levels) - 1)
        left = np.exp(-self.rate * (times - self.edges[sample]))[:, None]
        return self.levels[sample] + (self.starts - self.levels)[sample] * left

    def after(self, time: float) -> "Waveform":
        """The rest of the waveform, from this time on."""
        first = int(np.searchsorted(self.edges, time * (1 + 1e-12), "right")) - 1
        starts = np.vstack(
            [self(np.array([max(time, self.edges[first])])), self.starts[first + 1 :]]
        )
        return Waveform(
            np.r_[time, self.edges[first + 1 :]], self.levels[first:], starts, self.rate
        )


class ControlLine(Settings):
    """A waveform generator and the line from it to the qubit.

    Args:
        j_mhz: the hopping as a frequency, J/2π. The model's unit of time, 1/J, is then
            1/(2π·j_mhz) µs: 31.8 ns for 5 MHz.
        sample_rate_mhz: the generator holds, for each of its samples, the input at that sample's
            start. None for one sample per input value.
        bandwidth_mhz: the 3 dB point of a first-order low-pass line, which starts at 0. None for
            an ideal line.
    """

    j_mhz: Positive = 5.0
    sample_rate_mhz: Positive | None = None
    bandwidth_mhz: Positive | None = None

    @property
    def time_unit_us(self) -> float:
        """The model's unit of time, 1/J, in µs."""
        return 1 / (2 * math.pi * self.j_mhz)

    def dissipation(
        self,
        t1_us: PerSite,
        t2_us: PerSite,
        excited_population: PerSite = 0.0,
        jumps: Jumps = "qubit",
    ) -> Dissipation:
        """The rates of qubits with these T1 and T2: one number for all sites, or one for each."""
        t1, t2 = (np.divide(times, self.time_unit_us).tolist() for times in (t1_us, t2_us))
        return Dissipation.from_times(t1, t2, excited_population, jumps)

    def waveform(self, signal: np.ndarray, hold: float) -> Waveform:
        """What the qubit sees of a signal, (n_steps, n_channels)."""
        per_step = (self.sample_rate_mhz or 0) * self.time_unit_us * hold or 1.0
        n_samples = math.ceil(len(signal) * per_step - 1e-9)
        require_memory("the waveform", lambda n: 32 * n * signal.shape[1], n_samples, "samples")
        steps = (np.arange(n_samples) / per_step + 1e-9).astype(np.int64)
        # Samples of one input value are one level, so a faster generator costs no more to solve.
        steps, first = np.unique(steps.clip(max=len(signal) - 1), return_index=True)
        edges, levels = np.append(first / per_step, len(signal)) * hold, signal[steps]
        if self.bandwidth_mhz is None:
            return Waveform(edges, levels, levels, 0.0)
        rate, starts = self.bandwidth_mhz / self.j_mhz, np.zeros(levels.shape)
        for i, left in enumerate(np.exp(-rate * np.diff(edges[:-1]))):
            starts[i + 1] = levels[i] + (starts[i] - levels[i]) * left
        return Waveform(edges, levels, starts, rate)
