"""From raw calibration values, with their gaps and faults, to a Calibration that reports them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime

from qrc_hw.devices.calibration import (
    LEAST_READOUT_CONTRAST,
    Calibration,
    Coupler,
    Entangler,
    OptionalInstruction,
    Qubit,
)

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
) -> Calibration:
    """From a backend's values, with a note on each fault."""
    qubits, notes = usable_qubits(raw_qubits)
    couplers, more = usable_couplers(raw_couplers, rzz_errors)
    if rep_delay_us is None:
        rep_delay_us = Calibration.rep_delay_us
        more.append(f"no rep_delay is given: {rep_delay_us:g} µs assumed")
    calibrated = "" if date is None else date.astimezone(UTC).isoformat(timespec="seconds")
    notes += more
    return Calibration(
        name, qubits, couplers, gate, rep_delay_us, calibrated, tuple(notes), lacks=tuple(lacks)
    )


def tidy(converted: float) -> float:
    """Without the stray last digits that a change of unit leaves."""
    return float(f"{converted:.12g}")


def usable_qubits(raw: Sequence[RawQubit]) -> tuple[tuple[Qubit, ...], list[str]]:
    """A qubit with a blank value is left out, unless no qubit has that value."""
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
