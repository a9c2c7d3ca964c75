"""The calibration snapshots that come with qiskit-ibm-runtime.

They are read from its data files, since importing the package and building a backend takes seconds.
"""

import json
import warnings
from collections import defaultdict
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qrc_hw.devices.calibration import (
    ENTANGLERS,
    MEASURE_AND_RESET,
    MID_CIRCUIT_MEASURE,
    MID_CIRCUIT_RESET,
    RESET,
    RZZ,
    Calibration,
)
from qrc_hw.devices.faults import RawQubit, calibration_of, tidy
from qrc_hw.errors import InputError

Values = dict[str, float]  # by IBM's names, with times in seconds

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}


@cache
def snapshot_calibration(name: str) -> Calibration:
    """The same numbers that the snapshot's backend gives, such as `FakeKingston()`.

    Raises:
        InputError: if there is no such snapshot.
    """
    files = snapshot_files()
    if name.lower() not in files:
        raise InputError(
            f"{name!r} is neither a file nor a snapshot. Give a profile (.json), IBM's calibration "
            f"export (.csv), or one of: {', '.join(files)}"
        )
    name = name.lower()
    if name == "fake_nighthawk":
        warnings.warn(f"IBM says that {name}'s errors are not typical of that device", stacklevel=1)
    settings, records = (json.loads(path.read_bytes()) for path in files[name])
    gate = next((each for each in ENTANGLERS if each in settings["basis_gates"]), None)
    if gate is None:
        raise InputError(f"{name} has none of the two-qubit gates {', '.join(ENTANGLERS)}")
    qubits = [_values(entries) for entries in records["qubits"]]
    gates = _working_gates(settings, records, qubits)
    offered = {*settings.get("supported_instructions", [RESET]), *settings["basis_gates"]}
    offered |= {RZZ} if gates[RZZ] else set()
    delay_us = settings.get("default_rep_delay")
    return calibration_of(
        name,
        [_raw_qubit(q, values, gates) for q, values in enumerate(qubits)],
        [(a, b, *_error_and_ns(values)) for (a, b), values in gates[gate].items()],
        gate,
        None if delay_us is None else tidy(delay_us),
        datetime.fromisoformat(records["last_update_date"]),
        {pair: _error_and_ns(values)[0] for pair, values in gates[RZZ].items()},
        [instruction for instruction in (RESET, RZZ) if instruction not in offered],
    )


def snapshot_files() -> dict[str, tuple[Path, Path]]:
    """For each name, its configuration and its properties."""
    package = find_spec("qiskit_ibm_runtime")
    assert package is not None and package.origin is not None
    found = Path(package.origin).parent.glob("fake_provider/backends/*/props_*.json")
    return {
        f"fake_{path.parent.name}": (path.with_name(f"conf_{path.parent.name}.json"), path)
        for path in sorted(found)
    }


def _values(entries: list[dict[str, Any]]) -> Values:
    return {entry["name"]: entry["value"] * _SECONDS.get(entry["unit"], 1) for entry in entries}


def _working_gates(
    settings: dict[str, Any], records: dict[str, Any], qubits: list[Values]
) -> dict[str, dict[tuple[int, ...], Values]]:
    """By name and qubits. A gate that the device offers but has not calibrated has no values."""
    gates: dict[str, dict[tuple[int, ...], Values]] = defaultdict(dict)
    for offered in settings["gates"]:
        gates[offered["name"]] = {tuple(on): {} for on in offered.get("coupling_map") or ()}
    for record in records["gates"]:
        on, values = tuple(record["qubits"]), _values(record["parameters"])
        gates[record["gate"]][on] = values
        if not all(each.get("operational", 1) for each in (values, *(qubits[q] for q in on))):
            del gates[record["gate"]][on]
    return gates


def _raw_qubit(
    qubit: int, values: Values, gates: dict[str, dict[tuple[int, ...], Values]]
) -> RawQubit:
    def of_gate(name: str) -> tuple[float | None, float | None]:
        return _error_and_ns(gates[name].get((qubit,), {}))

    works = bool(values.get("operational", 1))
    t1, t2 = values.get("T1"), values.get("T2")
    sx_error, sx_ns = of_gate("sx" if gates["sx"] else "u2")
    mid_read_error, mid_read_ns = of_gate(MID_CIRCUIT_MEASURE)
    read_error, read_seconds = (
        values.get(name) if works else None for name in ("readout_error", "readout_length")
    )
    return {
        "t1_us": t1 and tidy(t1 * 1e6),
        "t2_us": t2 and tidy(t2 * 1e6),
        "sx_error": sx_error,
        "sx_ns": sx_ns,
        "read_up": values.get("prob_meas1_prep0", read_error),
        "read_down": values.get("prob_meas0_prep1", read_error),
        "read_ns": read_seconds and tidy(read_seconds * 1e9),
        "mid_read_error": mid_read_error,
        "mid_read_ns": mid_read_ns,
        "reset_ns": of_gate(MID_CIRCUIT_RESET)[1] or of_gate(RESET)[1],
        "read_reset_ns": of_gate(MEASURE_AND_RESET)[1],
        "usable": works,
    }


def _error_and_ns(values: Values) -> tuple[float | None, float | None]:
    error, seconds = values.get("gate_error"), values.get("gate_length")
    return None if error is None else float(error), seconds and tidy(seconds * 1e9)
