"""The numbers that describe a device: its qubits, its couplers and their errors."""

import math
from dataclasses import field, replace
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, Strict

from qrc_hw.errors import InputError, check_integer
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Finite, Flag, Natural, NonNegative

Entangler = Literal["cz", "ecr", "cx"]
ENTANGLERS = get_args(Entangler)
# IBM's names of the short pulses for the middle of a circuit.
MID_CIRCUIT_MEASURE = "measure_2"
MID_CIRCUIT_RESET = "reset_2"
MEASURE_AND_RESET = "measure_reset_2"
OptionalInstruction = Literal["reset", "rzz"]  # not every device has these
RESET, RZZ = get_args(OptionalInstruction)
MAX_QUBITS = 5000
LEAST_READOUT_CONTRAST = 0.1  # with less of 1 − P(1|0) − P(0|1), a readout does not work

Lifetime = Annotated[float, Strict(), Field(gt=0)]  # it may be infinite
Chance = Annotated[NonNegative, Field(le=1)]


class Qubit(Settings):
    """Errors are average gate infidelities; `read_up` is P(1|0), and `read_down` P(0|1).

    `stray_phase` is for rehearsals: radians that the qubit turns by in every layer of rotations.
    The `mid_read` values are those of a measurement of its own for the middle of a circuit. They
    are None where there is none, as is `reset_ns` where it is not known. `read_reset_ns` is the
    duration of a joint measurement and reset, where there is one.
    """

    t1_us: Lifetime = math.inf
    t2_us: Lifetime = math.inf
    sx_error: NonNegative = 0.0
    sx_ns: NonNegative = 0.0
    read_up: NonNegative = 0.0
    read_down: NonNegative = 0.0
    read_ns: NonNegative = 0.0
    usable: Flag = True
    stray_phase: Finite = 0.0
    mid_read_error: NonNegative | None = None
    mid_read_ns: NonNegative | None = None
    reset_ns: NonNegative | None = None
    read_reset_ns: NonNegative | None = None

    def __post_init__(self) -> None:
        if self.t2_us > 2 * self.t1_us:
            raise InputError(f"T2 must lie in (0, 2·T1], got T1={self.t1_us} and T2={self.t2_us}")
        if self.usable and (self.sx_error >= 0.5 or self.read_up + self.read_down >= 1):
            raise InputError(f"a qubit with errors this large cannot be usable: {self}")

    def in_mid_circuit(self) -> Self:
        """With its mid-circuit measurement as its readout. That errs in the same proportions."""
        if self.mid_read_error is None:
            return self
        usual, total = self.read_up + self.read_down, min(1.0, 2 * self.mid_read_error)
        up = total * (self.read_up / usual if usual else 0.5)
        return replace(
            self,
            read_up=up,
            read_down=total - up,
            read_ns=self.mid_read_ns or self.read_ns,
            reset_ns=self.reset_ns or self.read_ns + self.sx_ns,
            usable=self.usable and total < 1 - LEAST_READOUT_CONTRAST,
        )

    @property
    def restart_ns(self) -> float:
        """The time to read it, reset it and flip it."""
        return self.read_and_reset_ns + self.sx_ns

    @property
    def read_and_reset_ns(self) -> float:
        """Jointly where it can be. A reset of unknown duration is a measurement and a flip."""
        return self.read_reset_ns or self.read_ns + (self.reset_ns or self.read_ns + self.sx_ns)


class Coupler(Settings):
    """A two-qubit gate, in its native direction. `rzz_error` is None where it is not known."""

    first: Natural
    second: Natural
    error: Chance = 0.0
    ns: NonNegative = 0.0
    rzz_error: Chance | None = None

    @property
    def usable(self) -> bool:
        return self.error < 0.5


class Calibration(Settings):
    """Qubits and couplers with their errors, as some source states them.

    Attributes:
        gate: the native two-qubit gate.
        rep_delay_us: the wait between shots, which dominates QPU time.
        notes: what was wrong or missing in the calibration, and what was done about it.
        drift: for rehearsals, a readout error that grows from 0 to this during a run, unknown to
            mitigation.
        published: what the provider states, if these numbers are a pessimistic guess at the truth.
        lacks: "reset" and "rzz", if the device is known to have no such instruction.
    """

    name: str
    qubits: Annotated[tuple[Qubit, ...], Field(min_length=1, max_length=MAX_QUBITS)] = field(
        repr=False
    )
    couplers: tuple[Coupler, ...] = field(repr=False)
    gate: Entangler = "cz"
    rep_delay_us: NonNegative = 250.0
    calibrated: str = ""
    notes: tuple[str, ...] = field(default=(), repr=False)
    drift: Annotated[NonNegative, Field(le=0.5)] = 0.0
    published: Self | None = field(default=None, repr=False)
    lacks: tuple[OptionalInstruction, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.published is not None and len(self.published.qubits) != len(self.qubits):
            raise InputError("the published calibration must have the same qubits")
        for coupler in self.couplers:
            for end in (coupler.first, coupler.second):
                check_integer("a coupler's qubit", end, 0, len(self.qubits) - 1)
