"""Calibrations from Qiskit backends, and from the snapshots that come with qiskit-ibm-runtime.

Snapshots are read from that package's data files, since importing it and building a backend takes
seconds.
"""

import json
import warnings
from collections import defaultdict
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qrc_hw.devices.calibration import (
    ENTANGLERS,
    MEASURE_AND_RESET,
    MID_CIRCUIT_MEASURE,
    MID_CIRCUIT_RESET,
    RESET,
    RZZ,
    RawCoupler,
    RawQubit,
    RzzErrors,
    calibration_of,
    tidy,
)
from qrc_hw.errors import InputError
from qrc_hw.settings.base import SettingsTable


def from_backend(backend: BackendV2) -> SettingsTable:
    """The arguments of the `Device` that stands for this backend."""
    # IBM's own records add the two directions of readout error, and what is out of service.
    records = backend.properties() if hasattr(backend, "properties") else None
    return from_target(backend, backend.target, records)


def from_target(backend: BackendV2, target: Target, records: Any) -> SettingsTable:
    """The arguments of a `Device`, from this target and these `BackendProperties`, if any."""
    gate = next((name for name in ENTANGLERS if name in target.operation_names), None)
    if gate is None:
        raise InputError(f"{backend.name} has none of the two-qubit gates {', '.join(ENTANGLERS)}")
    n_qubits = target.num_qubits or backend.num_qubits
    qubits = [_raw_qubit(target, records, q) for q in range(n_qubits)]
    pairs = target.qargs_for_operation_name(gate) or [(q, q + 1) for q in range(n_qubits - 1)]
    couplers: list[RawCoupler] = [(a, b, *_error_and_ns(target, gate, (a, b))) for a, b in pairs]
    settings = backend.configuration() if hasattr(backend, "configuration") else None
    delay = getattr(settings, "default_rep_delay", None)
    date = getattr(records, "last_update_date", None)
    rzz_errors = _rzz_errors(target, records)
    lacks = [] if RESET in target else [RESET]
    # IBM's client hides fractional gates unless it was asked for them.
    is_hidden = getattr(backend.options, "use_fractional_gates", None) is False
    if not (rzz_errors or RZZ in target or is_hidden):
        lacks.append(RZZ)
    delay_us = delay and tidy(delay * 1e6)
    return calibration_of(backend.name, qubits, couplers, gate, delay_us, date, rzz_errors, lacks)


def _rzz_errors(target: Any, records: Any) -> RzzErrors:
    """The error of each fractional gate. A fake backend has those in its records alone."""
    if RZZ in target:
        return {pair: gate and gate.error for pair, gate in target[RZZ].items() if pair}
    pairs = [tuple(gate.qubits) for gate in getattr(records, "gates", ()) if gate.gate == RZZ]
    return {pair: records.gate_property(RZZ, pair).get("gate_error", [None])[0] for pair in pairs}


def _raw_qubit(target: Any, records: Any, qubit: int) -> RawQubit:
    times = target.qubit_properties[qubit] if target.qubit_properties else None
    t1, t2 = (getattr(times, name, None) for name in ("t1", "t2"))
    sx_error, sx_ns = _error_and_ns(target, "sx" if "sx" in target else "u2", (qubit,))
    read_error, read_ns = _error_and_ns(target, "measure", (qubit,))
    mid_read_error, mid_read_ns = _error_and_ns(target, MID_CIRCUIT_MEASURE, (qubit,))
    reset_ns, short_reset_ns, read_reset_ns = (
        _error_and_ns(target, name, (qubit,))[1]
        for name in (RESET, MID_CIRCUIT_RESET, MEASURE_AND_RESET)
    )
    record = records.qubit_property(qubit) if records else {}
    return {
        "t1_us": t1 and tidy(t1 * 1e6),
        "t2_us": t2 and tidy(t2 * 1e6),
        "sx_error": sx_error,
        "sx_ns": sx_ns,
        "read_up": record.get("prob_meas1_prep0", [read_error])[0],
        "read_down": record.get("prob_meas0_prep1", [read_error])[0],
        "read_ns": read_ns,
        "mid_read_error": mid_read_error,
        "mid_read_ns": mid_read_ns,
        "reset_ns": short_reset_ns or reset_ns,
        "read_reset_ns": read_reset_ns,
        "usable": not records or records.is_qubit_operational(qubit),
    }


def _error_and_ns(
    target: Any, gate: str, qubits: tuple[int, ...]
) -> tuple[float | None, float | None]:
    found = target[gate].get(qubits) if gate in target else None
    if found is None:
        return None, None
    return found.error, found.duration and tidy(found.duration * 1e9)


Values = dict[str, float]  # by IBM's names, with times in seconds

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}


def snapshot_calibration(name: str) -> SettingsTable:
    """The arguments of a `Device`, as the snapshot's backend gives them.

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
        [_snapshot_qubit(q, values, gates) for q, values in enumerate(qubits)],
        [(a, b, *_snapshot_error_and_ns(values)) for (a, b), values in gates[gate].items()],
        gate,
        None if delay_us is None else tidy(delay_us),
        datetime.fromisoformat(records["last_update_date"]),
        {pair: _snapshot_error_and_ns(values)[0] for pair, values in gates[RZZ].items()},
        [instruction for instruction in (RESET, RZZ) if instruction not in offered],
    )


def snapshot_files() -> dict[str, tuple[Path, Path]]:
    """The files of each snapshot's configuration and properties, by its name."""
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
    """Each gate's values, by its name and qubits. One that is not calibrated has none."""
    gates: dict[str, dict[tuple[int, ...], Values]] = defaultdict(dict)
    for offered in settings["gates"]:
        gates[offered["name"]] = {tuple(on): {} for on in offered.get("coupling_map") or ()}
    for record in records["gates"]:
        on, values = tuple(record["qubits"]), _values(record["parameters"])
        gates[record["gate"]][on] = values
        if not all(each.get("operational", 1) for each in (values, *(qubits[q] for q in on))):
            del gates[record["gate"]][on]
    return gates


def _snapshot_qubit(
    qubit: int, values: Values, gates: dict[str, dict[tuple[int, ...], Values]]
) -> RawQubit:
    def of_gate(name: str) -> tuple[float | None, float | None]:
        return _snapshot_error_and_ns(gates[name].get((qubit,), {}))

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


def _snapshot_error_and_ns(values: Values) -> tuple[float | None, float | None]:
    error, seconds = values.get("gate_error"), values.get("gate_length")
    return None if error is None else float(error), seconds and tidy(seconds * 1e9)
