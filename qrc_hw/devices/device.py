"""A device's calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

from qiskit.providers import BackendV2

from qrc_hw.errors import InputError, check_choice, check_integer, check_non_negative
from qrc_hw.storage import write_atomically

DEFAULT_DEVICE = "fake_kingston"
ENTANGLERS = ("cz", "ecr", "cx")
MAX_QUBITS = 5000


@dataclass(frozen=True)
class Qubit:
    """Errors are average gate infidelities; `read_up` is P(1|0), and `read_down` P(0|1)."""

    t1_us: float = math.inf
    t2_us: float = math.inf
    sx_error: float = 0.0
    sx_ns: float = 0.0
    read_up: float = 0.0
    read_down: float = 0.0
    read_ns: float = 0.0
    usable: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.t2_us <= 2 * self.t1_us:
            raise InputError(f"T2 must lie in (0, 2·T1], got T1={self.t1_us} and T2={self.t2_us}")
        for name in ("sx_error", "sx_ns", "read_up", "read_down", "read_ns"):
            check_non_negative(name, getattr(self, name))
        if self.usable and (self.sx_error >= 0.5 or self.read_up + self.read_down >= 1):
            raise InputError(f"a qubit with errors this large cannot be usable: {self}")


@dataclass(frozen=True)
class Coupler:
    """A working two-qubit gate, in its native direction."""

    first: int
    second: int
    error: float = 0.0
    ns: float = 0.0

    def __post_init__(self) -> None:
        check_non_negative("a coupler's duration", self.ns)
        if check_non_negative("a coupler's error", self.error) > 1:
            raise InputError(f"a coupler's error cannot exceed 1, got {self.error}")

    @property
    def usable(self) -> bool:
        return self.error < 0.5


@dataclass(frozen=True)
class Device:
    """Qubits and couplers with their errors.

    Attributes:
        gate: the native two-qubit gate.
        rep_delay_us: the wait between shots, which dominates QPU time.
        notes: what was wrong or missing in the calibration, and what was done about it.
        drift: for rehearsals, a readout error that grows from 0 to this during a run, unknown to
            mitigation.
    """

    name: str
    qubits: tuple[Qubit, ...] = field(repr=False)
    couplers: tuple[Coupler, ...] = field(repr=False)
    gate: str = "cz"
    rep_delay_us: float = 250.0
    calibrated: str = ""
    notes: tuple[str, ...] = field(default=(), repr=False)
    drift: float = 0.0

    def __post_init__(self) -> None:
        for name in ("qubits", "couplers", "notes"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        check_integer("the number of qubits", len(self.qubits), 1, MAX_QUBITS)
        check_choice("gate", self.gate, ENTANGLERS)
        check_non_negative("rep_delay_us", self.rep_delay_us)
        if check_non_negative("drift", self.drift) > 0.5:
            raise InputError(f"drift cannot exceed 0.5, got {self.drift}")
        for coupler in self.couplers:
            for end in (coupler.first, coupler.second):
                check_integer("a coupler's qubit", end, 0, len(self.qubits) - 1)

    @staticmethod
    def load(source: "str | Path | BackendV2" = DEFAULT_DEVICE) -> "Device":
        """From a snapshot's name, a backend, IBM's calibration CSV, or a profile from `save`."""
        from qrc_hw.devices.sources import load_device

        return load_device(source)

    def save(self, path: str | Path) -> None:
        """Write a profile: versioned JSON with a line for each qubit and coupler."""
        from qrc_hw.devices.profile import profile_text

        write_atomically(Path(path), profile_text(self).encode())

    @cached_property
    def links(self) -> dict[tuple[int, int], Coupler]:
        """The usable couplers between usable qubits, under both orders of their qubits."""
        return {
            pair: c
            for c in self.couplers
            if c.usable and self.qubits[c.first].usable and self.qubits[c.second].usable
            for pair in ((c.first, c.second), (c.second, c.first))
        }

    def has_chain(self, qubits: Sequence[int]) -> bool:
        """Whether these qubits, in this order, are usable and joined by usable couplers."""
        return all(pair in self.links for pair in pairwise(qubits))

    def chain(self, qubits: Sequence[int]) -> Self:
        """These qubits alone, as a line numbered from 0."""
        couplers = []
        for index in range(len(qubits) - 1):
            a, b = qubits[index : index + 2]
            if (link := self.links.get((a, b))) is None:
                raise InputError(f"{self.name} has no usable coupler between qubits {a} and {b}")
            ends = (index, index + 1) if link.first == a else (index + 1, index)
            couplers.append(Coupler(*ends, link.error, link.ns))
        chosen = tuple(self.qubits[qubit] for qubit in qubits)
        return replace(self, qubits=chosen, couplers=tuple(couplers), notes=())
