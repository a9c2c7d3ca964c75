"""Physical units, and the settings of the generator and the line."""

import math
from dataclasses import fields

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.model.dissipation import Dissipation, Jumps, PerSite
from qrc_hw.model.pulses.response import ResponseSetting
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Finite, Flag, Listed, Positive


class ControlLine(Settings):
    """A waveform generator, and the line from it to each qubit. All lines respond alike.

    A pulse shifts its qubit's frequency from the working point, which a constant bias sets.

    Args:
        j_mhz: the hopping as a frequency, J/2π. The model's unit of time, 1/J, is then
            1/(2π·j_mhz) µs: 31.8 ns for 5 MHz.
        sample_rate_mhz: the generator holds, for each of its samples, the input at that sample's
            start. None for one sample per input value.
        bandwidth_mhz: the 3 dB point of a first-order low-pass line. None for an ideal line.
        impulse_response: in place of a bandwidth, an `ImpulseResponse` or the file that holds one.
        predistort: whether the generator's samples make up for the line, and for their own timing.
            They look ahead, but no further than to the reading.
        range_mhz: the largest shift that the generator can give, either way. Predistortion is as
            strong as fits for inputs within ±1, and what still goes beyond is cut off.
        idle_mhz: each site's shift while it is prepared and measured. One number parks the odd
            sites above the working point and the even ones below it.
        ramp_ns: how long the straight ramps from and to `idle_mhz` take. The first ends as the
            input begins. The second begins at a reading, and the qubits are measured at its end.
        mhz_per_volt: for all sites or for each, to give waveforms in volts too.

    Raises:
        InputError: for both a bandwidth and a response, for only one of `idle_mhz` and `ramp_ns`,
            and for ramps or predistortion without a sample rate.
    """

    j_mhz: Positive = 5.0
    sample_rate_mhz: Positive | None = None
    bandwidth_mhz: Positive | None = None
    impulse_response: ResponseSetting = None
    predistort: Flag = False
    range_mhz: Positive | None = None
    idle_mhz: Finite | Listed[Finite] | None = None
    ramp_ns: Positive | None = None
    mhz_per_volt: Finite | Listed[Finite] | None = None

    def __post_init__(self) -> None:
        if self.bandwidth_mhz and self.impulse_response:
            raise InputError(
                "a measured `impulse_response` includes the line's bandwidth, so leave out "
                "`bandwidth_mhz`"
            )
        if (self.idle_mhz is None) != (self.ramp_ns is None):
            raise InputError("the ramps need both `idle_mhz` and `ramp_ns`")
        if (self.predistort or self.ramp_ns) and not self.sample_rate_mhz:
            what = "predistortion is" if self.predistort else "ramps are"
            raise InputError(f"{what} made of the generator's samples, so give `sample_rate_mhz`")
        if self.mhz_per_volt is not None and not np.all(self.mhz_per_volt):
            raise InputError("`mhz_per_volt` cannot be 0")

    def __str__(self) -> str:
        given = ((each.name, getattr(self, each.name)) for each in fields(self))
        return f"ControlLine({', '.join(f'{name}={value}' for name, value in given if value)})"

    @property
    def time_unit_us(self) -> float:
        """The model's unit of time, 1/J, in µs."""
        return 1 / (2 * math.pi * self.j_mhz)

    @property
    def time_unit_ns(self) -> float:
        """The model's unit of time, 1/J, in ns."""
        return 1000 * self.time_unit_us

    @property
    def is_ideal(self) -> bool:
        """Whether the qubits see the input itself, and nothing else."""
        return not (self.sample_rate_mhz or self.bandwidth_mhz or self.impulse_response)

    def dissipation(
        self,
        t1_us: PerSite,
        t2_us: PerSite,
        excited_population: PerSite = 0.0,
        jumps: Jumps = "qubit",
    ) -> Dissipation:
        """The rates of qubits with these T1 and T2: one number for all sites, or one for each.

        Args:
            t1_us: the relaxation time, in µs.
            t2_us: the coherence time, in µs.
            excited_population: the occupation of a site in its own steady state.
            jumps: "qubit" or "fermionic".
        """
        Dissipation.from_times(t1_us, t2_us)  # so that a refusal names the times as they were given
        t1, t2 = (np.divide(times, self.time_unit_us).tolist() for times in (t1_us, t2_us))
        return Dissipation.from_times(t1, t2, excited_population, jumps)
