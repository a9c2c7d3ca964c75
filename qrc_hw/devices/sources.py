"""Calibrations from Qiskit backends, and the choice between all sources."""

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
    Calibration,
)
from qrc_hw.devices.faults import RawCoupler, RawQubit, RzzErrors, calibration_of, tidy
from qrc_hw.devices.profile import read_profile
from qrc_hw.devices.snapshots import snapshot_calibration
from qrc_hw.errors import InputError


def load_calibration(source: str | Path | BackendV2) -> Calibration:
    if isinstance(source, BackendV2):
        return from_backend(source)
    if not isinstance(source, str | Path):
        raise InputError(f"a device is a name, a file or a Qiskit BackendV2; got {source!r}")
    path = Path(source)
    if path.suffix.lower() == ".json":
        return read_profile(path)
    if path.suffix or path.is_file():
        from qrc_hw.devices.ibm_csv import read_ibm_csv  # only here, since it loads pandas

        return read_ibm_csv(path)
    return snapshot_calibration(str(source))


def from_backend(backend: BackendV2) -> Calibration:
    # IBM's own records add the two directions of readout error, and what is out of service.
    records = backend.properties() if hasattr(backend, "properties") else None
    return from_target(backend, backend.target, records)


def from_target(backend: BackendV2, target: Target, records: Any) -> Calibration:
    """The backend as this target and these `BackendProperties`, if any, describe it."""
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
    """A snapshot has them in its records alone."""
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
