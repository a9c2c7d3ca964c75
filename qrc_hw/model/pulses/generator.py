"""From signals to the generator's samples, and to what the qubits see of those."""

import math
import warnings
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.pulses.filters import LineFilter, filtered, lead_of, predistortions
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.pulses.waveform import Waveform
from qrc_hw.model.pulses.wiring import Wiring
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import one_for_each

if TYPE_CHECKING:
    from pandas import DataFrame

_ROUNDING = 1e-9  # of a sample or an input value
_MOST_OVERSHOOT = 20.0  # of predistortion over the plain pulse, where no range is given
_PROBED_VALUES = 12


class Generator:
    """The pulses of one reservoir. Times are in 1/J, and the input begins at 0.

    `inputs` are signals as they are put on the lines, (n_steps, n_signals, n_lines), in J.

    Attributes:
        ramp: how long a ramp takes; 0 if there are none. The qubits are prepared at −ramp.
        readings_part: whether each reading ends a pulse of its own. Its input is 0 from the reading
            on, so that predistortion, which looks ahead, gives away no later value.
    """

    def __init__(self, reservoir: Reservoir, line: ControlLine, n_channels: int) -> None:
        self.line, self.hold = line, reservoir.hold
        self.wiring = Wiring.of(reservoir, line, n_channels)
        rate = line.sample_rate_mhz
        self.period = 1 / (rate * line.time_unit_us) if rate else self.hold
        self.ramp = (line.ramp_ns or 0.0) / line.time_unit_ns
        self._range = (line.range_mhz or math.inf) / line.j_mhz
        self._filter = LineFilter.of(line, self.period)
        self._lead = lead_of(self._filter.kernel()) if line.predistort else 0
        self.readings_part = bool(self.ramp or line.predistort)

    def inputs(self, signals: np.ndarray) -> np.ndarray:
        """Signals as `inputs`. Raises InputError if they or the ramps leave the range."""
        inputs = signals.swapaxes(0, 1) @ self.wiring.gains.T
        needed = max(np.abs(inputs).max(), np.abs(self.wiring.idle).max())
        if needed > self._range * (1 + _ROUNDING):
            raise InputError(
                f"the pulses need a range of {needed * self.line.j_mhz:.4g} MHz, and `range_mhz` "
                f"is {self.line.range_mhz:g}"
            )
        return inputs

    def probe(self, n_steps: int) -> np.ndarray:
        """The roughest `inputs` that a signal within ±1 can give."""
        # A slow generator skips values, so the sign then changes with each of its samples.
        changes = np.arange(n_steps) * min(1.0, self.hold / self.period)
        signs = (-1.0) ** np.ceil(changes - _ROUNDING)
        return signs[:, None, None] * np.abs(self.wiring.gains).sum(axis=1)

    def numbers_per_signal(self, n_steps: int) -> int:
        """Roughly how many numbers describe what the qubits see of one signal."""
        n_samples = math.ceil((n_steps * self.hold + 2 * self.ramp) / self.period)
        return n_samples * self._filter.n_parts * len(self.wiring.gains)

    def parting(self, reading: float) -> float:
        """The time from which the pulse for a reading at this time is its own."""
        early = (self._lead + 1) * self.period if self.readings_part else 0.0
        return max(-self.ramp, reading - early)

    def seen(
        self, inputs: np.ndarray, begin: float, end: float, reading: float = math.inf
    ) -> Waveform:
        """What the qubits see from `begin` to `end`, in the pulse for a reading at this time."""
        memory = self._filter.memory + (len(self._taps[0]) if self.line.predistort else 0)
        first = max(self._first_sample, math.floor(begin / self.period) - memory - 2)
        numbers = self._numbers(first, end, inputs[0].size)
        samples, differs = self._samples(inputs, numbers, reading)
        return self._filter.passed(samples, first, differs)

    def frame(self, signal: np.ndarray) -> "DataFrame":
        """The table of `DynamicsEngine.waveforms`."""
        import pandas as pd

        line, wiring, end = self.line, self.wiring, len(signal) * self.hold
        settled = end + self.ramp + (self._lead + 1) * self.period if self.readings_part else end
        numbers = self._numbers(self._first_sample, settled, len(wiring.gains))
        samples, _ = self._samples(self.inputs(signal[None]), numbers, end)
        in_mhz = line.j_mhz * samples[:, 0] @ wiring.carries.T
        per_volt = one_for_each("mhz_per_volt", line.mhz_per_volt or 1.0, len(wiring.names), "site")
        columns = {"time_ns": (numbers * self.period * line.time_unit_ns).round(9)}
        for output in np.flatnonzero(wiring.carries.any(axis=1)):
            columns[f"{wiring.names[output]}_mhz"] = in_mhz[:, output]
            if line.mhz_per_volt is not None:
                columns[f"{wiring.names[output]}_volts"] = in_mhz[:, output] / per_volt[output]
        return pd.DataFrame(columns)

    @property
    def _first_sample(self) -> int:
        """The number of the last sample before anything changes."""
        return -math.ceil(self.ramp / self.period) - self._lead - 1

    def _numbers(self, first: int, end: float, per_sample: int) -> np.ndarray:
        """The numbers of the samples from this one up to that time."""
        stop = max(first + 1, math.ceil(end / self.period - _ROUNDING))
        size = 100 * per_sample * self._filter.n_parts
        require_memory("the waveform", lambda n: n * size, stop - first, "samples")
        return np.arange(first, stop)

    def _samples(
        self, inputs: np.ndarray, numbers: np.ndarray, reading: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The samples with these numbers, and whether each may differ from the one before."""
        if self.line.predistort:
            wanted = self._wanted(inputs, numbers, reading)
            by_line = [filtered(taps, wanted[..., line]) for line, taps in enumerate(self._taps)]
            samples = np.stack(by_line, axis=2)
            return samples.clip(-self._range, self._range), np.ones(len(numbers), bool)
        steps, parked = self._steps(numbers, reading), self._parked(numbers, reading)
        held = np.where(steps[:, None, None] < 0, 0.0, inputs[steps.clip(max=len(inputs) - 1)])
        differs = np.r_[True, (np.diff(steps) != 0) | (np.diff(parked) != 0)]
        samples = held + parked[:, None, None] * self.wiring.idle
        return samples.clip(-self._range, self._range), differs

    def _steps(self, numbers: np.ndarray, reading: float) -> np.ndarray:
        """The input value that each sample starts in; −1 before the first and after the reading."""
        steps = np.floor(numbers * self.period / self.hold + _ROUNDING).astype(np.int64)
        return np.where((numbers >= 0) & (numbers < reading / self.period - _ROUNDING), steps, -1)

    def _parked(self, numbers: np.ndarray, reading: float) -> np.ndarray:
        """How far along a ramp the middle of each sample is: 1 when parked, and 0 at work."""
        if not self.ramp:
            return np.zeros(len(numbers))
        middles = (numbers + 0.5) * self.period
        return (np.maximum(-middles, middles - reading) / self.ramp).clip(0, 1)

    def _wanted(self, inputs: np.ndarray, numbers: np.ndarray, reading: float) -> np.ndarray:
        """What predistortion aims at: the ideal pulse's mean over the samples `_lead` later."""
        numbers = numbers + self._lead
        edges = np.append(numbers, numbers[-1] + 1) * self.period
        times = edges.clip(0, min(reading, len(inputs) * self.hold))
        first, last = (times[[0, -1]] // self.hold).astype(int).clip(max=len(inputs) - 1)
        levels = inputs[first : last + 1]
        ideal = Waveform(self.hold * np.arange(first, last + 2), levels, levels, 0.0)
        means = np.diff(ideal.integrals(times)[0], axis=0) / self.period
        return means + self._parked(numbers, reading)[:, None, None] * self.wiring.idle

    @cached_property
    def _taps(self) -> list[np.ndarray]:
        """For each line, the strongest predistortion that the `probe` leaves within the range."""
        probe, end = self.probe(_PROBED_VALUES), _PROBED_VALUES * self.hold
        numbers = self._numbers(self._first_sample, end + 3 * self.ramp + self.hold, probe[0].size)
        plain = np.maximum(np.abs(probe[0, 0]), np.abs(self.wiring.idle))
        allowed = self._range if self.line.range_mhz else _MOST_OVERSHOOT * plain
        chosen: dict[int, np.ndarray] = {}
        wanted = self._wanted(probe, numbers, end)
        for taps in predistortions(self._filter.kernel(), self.period, self._lead):
            samples = filtered(taps, wanted)
            for line in np.flatnonzero(np.abs(samples).max(axis=(0, 1)) <= allowed):
                chosen.setdefault(int(line), taps)
            if len(chosen) == len(plain):
                break
        else:
            warnings.warn(
                "`range_mhz` leaves no room for predistortion, so it does little", stacklevel=1
            )
        return [chosen.get(line, taps) for line in range(len(plain))]
