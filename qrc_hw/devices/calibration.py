"""The numbers that describe a device's qubits and couplers, and the faults in raw ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, Strict

from qrc_hw.errors import InputError
from qrc_hw.settings.base import Settings, SettingsTable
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
USUAL_REP_DELAY_US = 250.0
LEAST_READOUT_CONTRAST = 0.1  # with less of 1 − P(1|0) − P(0|1), a readout does not work

Lifetime = Annotated[float, Strict(), Field(gt=0)]  # it may be infinite
Chance = Annotated[NonNegative, Field(le=1)]


class Qubit(Settings):
    """One qubit of a device: its lifetimes, and the errors and durations of its operations.

    Errors are average gate infidelities; `read_up` is P(1|0), and `read_down` P(0|1).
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

    @property
    def read_error(self) -> float:
        """The mean of its two readout errors."""
        return (self.read_up + self.read_down) / 2

    def in_mid_circuit(self) -> Self:
        """The qubit with its mid-circuit measurement, which errs in proportion, as readout."""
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
        """The time to read and reset it. A reset of unknown length is a measurement and a flip."""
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


RawQubit = Mapping[str, float | None]  # Qubit's fields; None where a value is blank
RawCoupler = tuple[int, int, float | None, float | None]
RzzErrors = Mapping[tuple[int, ...], float | None]  # for the pairs that have a fractional gate

_LABELS = {
    "t1_us": "T1",
    "t2_us": "T2",
    "sx_error": "√X error",
    "read_up": "P(1|0)",
    "read_down": "P(0|1)",
}


def calibration_of(
    name: str,
    raw_qubits: Sequence[RawQubit],
    raw_couplers: Sequence[RawCoupler],
    gate: Entangler,
    rep_delay_us: float | None,
    date: datetime | None,
    rzz_errors: RzzErrors,
    lacks: Iterable[OptionalInstruction],
) -> SettingsTable:
    """The arguments of a `Device`, from a backend's values, with a note on each fault."""
    qubits, notes = usable_qubits(raw_qubits)
    couplers, more = usable_couplers(raw_couplers, rzz_errors)
    if rep_delay_us is None:
        rep_delay_us = USUAL_REP_DELAY_US
        more.append(f"no rep_delay is given: {rep_delay_us:g} µs assumed")
    calibrated = "" if date is None else date.astimezone(UTC).isoformat(timespec="seconds")
    return {
        "name": name,
        "qubits": qubits,
        "couplers": couplers,
        "gate": gate,
        "rep_delay_us": rep_delay_us,
        "calibrated": calibrated,
        "notes": (*notes, *more),
        "lacks": tuple(lacks),
    }


def tidy(converted: float) -> float:
    """The number without the stray last digits that a change of unit leaves."""
    return float(f"{converted:.12g}")


def usable_qubits(raw: Sequence[RawQubit]) -> tuple[tuple[Qubit, ...], list[str]]:
    """The qubits, and notes on them. One with a blank is left out, unless all have that blank."""
    known = [name for name in _LABELS if any(qubit.get(name) is not None for qubit in raw)]
    found: dict[str, list[int]] = defaultdict(list)
    qubits = []
    for index, given in enumerate(raw):
        values = {f.name: v for f in fields(Qubit) if (v := given.get(f.name)) is not None}
        faults = [] if values.pop("usable", True) else ["out of service"]
        for time in ("t1_us", "t2_us"):
            if values.get(time) == 0:
                del values[time]
        if blank := [_LABELS[name] for name in known if name not in values]:
            faults.append(f"no value for {' or '.join(blank)}")
        if values.get("sx_error", 0) >= 0.5:
            faults.append("its gates do not work")
        if values.get("read_up", 0) + values.get("read_down", 0) >= 1 - LEAST_READOUT_CONTRAST:
            faults.append("its readout does not work")
        limit = 2 * values.get("t1_us", math.inf)
        if faults:
            found[f"left out, {faults[0]}"].append(index)
        elif limit < values.get("t2_us", 0):
            found["T2 > 2·T1, so lowered to 2·T1"].append(index)
        values["t2_us"] = min(values.get("t2_us", math.inf), limit)
        qubits.append(Qubit(**values, usable=not faults))

    notes = [f"qubit(s) {_listed(indices)}: {what}" for what, indices in found.items()]
    if unknown := [label for name, label in _LABELS.items() if name not in known]:
        notes.append(f"no qubit gives {', '.join(unknown)}: taken as ideal")
    return tuple(qubits), notes


def usable_couplers(
    raw: Sequence[RawCoupler], rzz_errors: RzzErrors
) -> tuple[tuple[Coupler, ...], list[str]]:
    """One coupler for each pair, in its better direction. A blank error counts as dead."""
    blank = 1.0 if any(error is not None for _, _, error, _ in raw) else 0.0
    rzz = {pair: float(error) for pair, error in rzz_errors.items() if error is not None}
    best: dict[tuple[int, int], Coupler] = {}
    for first, second, error, ns in sorted(raw, key=lambda coupler: coupler[:2]):
        rzz_error = rzz.get((first, second), rzz.get((second, first), 1.0)) if rzz else None
        coupler = Coupler(first, second, blank if error is None else error, ns or 0.0, rzz_error)
        pair = min(first, second), max(first, second)
        if pair not in best or coupler.error < best[pair].error:
            best[pair] = coupler
    couplers = tuple(best[pair] for pair in sorted(best))
    dead = [f"{c.first}-{c.second}" for c in couplers if not c.usable]
    notes = [f"coupler(s) {_listed(dead)}: left out, dead or without an error"] if dead else []
    if not blank:
        notes.append("no coupler gives an error: taken as ideal")
    return couplers, notes


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
