"""The numbers that describe a device: its qubits, its couplers and their errors."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from qrc_hw.errors import InputError, check_choice, check_finite, check_integer, check_non_negative

ENTANGLERS = ("cz", "ecr", "cx")
# IBM's names of the short pulses for the middle of a circuit.
MID_CIRCUIT_MEASURE = "measure_2"
MID_CIRCUIT_RESET = "reset_2"
MEASURE_AND_RESET = "measure_reset_2"
RESET, RZZ = "reset", "rzz"  # the instructions that not every device has
MAX_QUBITS = 5000
LEAST_READOUT_CONTRAST = 0.1  # with less of 1 − P(1|0) − P(0|1), a readout does not work


@dataclass(frozen=True)
class Qubit:
    """Errors are average gate infidelities; `read_up` is P(1|0), and `read_down` P(0|1).

    `stray_phase` is for rehearsals: radians that the qubit turns by in every layer of rotations.
    The `mid_read` values are those of a measurement of its own for the middle of a circuit. They
    are None where there is none, as is `reset_ns` where it is not known. `read_reset_ns` is the
    duration of a joint measurement and reset, where there is one.
    """

    t1_us: float = math.inf
    t2_us: float = math.inf
    sx_error: float = 0.0
    sx_ns: float = 0.0
    read_up: float = 0.0
    read_down: float = 0.0
    read_ns: float = 0.0
    usable: bool = True
    stray_phase: float = 0.0
    mid_read_error: float | None = None
    mid_read_ns: float | None = None
    reset_ns: float | None = None
    read_reset_ns: float | None = None

    def __post_init__(self) -> None:
        check_finite("stray_phase", self.stray_phase)
        if not 0 < self.t2_us <= 2 * self.t1_us:
            raise InputError(f"T2 must lie in (0, 2·T1], got T1={self.t1_us} and T2={self.t2_us}")
        for name in ("sx_error", "sx_ns", "read_up", "read_down", "read_ns"):
            check_non_negative(name, getattr(self, name))
        for name in ("mid_read_error", "mid_read_ns", "reset_ns", "read_reset_ns"):
            check_non_negative(name, getattr(self, name) or 0.0)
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


@dataclass(frozen=True)
class Coupler:
    """A two-qubit gate, in its native direction. `rzz_error` is None where it is not known."""

    first: int
    second: int
    error: float = 0.0
    ns: float = 0.0
    rzz_error: float | None = None

    def __post_init__(self) -> None:
        check_non_negative("a coupler's duration", self.ns)
        for error in (self.error, self.rzz_error or 0.0):
            if check_non_negative("a coupler's error", error) > 1:
                raise InputError(f"a coupler's error cannot exceed 1, got {error}")

    @property
    def usable(self) -> bool:
        return self.error < 0.5


@dataclass(frozen=True)
class Calibration:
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
    qubits: tuple[Qubit, ...] = field(repr=False)
    couplers: tuple[Coupler, ...] = field(repr=False)
    gate: str = "cz"
    rep_delay_us: float = 250.0
    calibrated: str = ""
    notes: tuple[str, ...] = field(default=(), repr=False)
    drift: float = 0.0
    published: "Calibration | None" = field(default=None, repr=False)
    lacks: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for name in ("qubits", "couplers", "notes", "lacks"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for instruction in self.lacks:
            check_choice("lacks", instruction, (RESET, RZZ))
        check_integer("the number of qubits", len(self.qubits), 1, MAX_QUBITS)
        check_choice("gate", self.gate, ENTANGLERS)
        check_non_negative("rep_delay_us", self.rep_delay_us)
        if check_non_negative("drift", self.drift) > 0.5:
            raise InputError(f"drift cannot exceed 0.5, got {self.drift}")
        if self.published is not None and len(self.published.qubits) != len(self.qubits):
            raise InputError("the published calibration must have the same qubits")
        for coupler in self.couplers:
            for end in (coupler.first, coupler.second):
                check_integer("a coupler's qubit", end, 0, len(self.qubits) - 1)
