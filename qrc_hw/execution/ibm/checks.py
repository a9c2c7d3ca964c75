"""The checks of a job's circuits that IBM's client leaves out."""

import io
import zlib
from collections import Counter
from math import pi

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qrc_hw.devices import cost
from qrc_hw.devices.calibration import (
    MEASURE_AND_RESET,
    MID_CIRCUIT_MEASURE,
    MID_CIRCUIT_RESET,
    RESET,
)
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.circuits import SamplerPub, sampler_pubs
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import Job
from qrc_hw.execution.plan import Plan

# The control instructions that each gate takes.
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, MID_CIRCUIT_MEASURE: 10}
_INSTRUCTIONS |= dict.fromkeys((RESET, MID_CIRCUIT_RESET, MEASURE_AND_RESET), 17)
_TWO_QUBIT_GATE, _INITIALISATION = 5, 50


def checked_pubs(
    settings: RunSettings, device: Device, job: Job, backend: BackendV2 | None
) -> list[SamplerPub]:
    """The job's circuits. Without a backend, it is not known which gates that has.

    Raises:
        InputError: unless the backend has every gate, and the job is within IBM's limits.
    """
    plan = settings.plan(device, job.tiles)
    pubs = sampler_pubs(plan, job, backend, settings.dynamical_decoupling)
    _check_job(pubs, plan, job.qpu_seconds, backend.target if backend else None)
    return pubs


def _check_job(
    pubs: list[SamplerPub], plan: Plan, qpu_seconds: float, target: Target | None
) -> None:
    instructions: Counter[int] = Counter()
    payload = 0
    for circuit, values in pubs:
        _check_angles(circuit, values)
        n_sets = len(values) * plan.n_twirls
        gates = Counter(
            (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
            for step in circuit.data
            if step.name != "barrier"
        )
        for (name, qubits), count in gates.items():
            if target is not None and not target.instruction_supported(name, qubits):
                raise InputError(f"the backend has no {name} gate on qubit(s) {list(qubits)}")
            each = _INSTRUCTIONS.get(name, _TWO_QUBIT_GATE)
            instructions.update(dict.fromkeys(qubits, each * count * n_sets))
        used = {qubit for _, qubits in gates for qubit in qubits}
        instructions.update(dict.fromkeys(used, _INITIALISATION * n_sets))
        written = io.BytesIO()
        qpy.dump(circuit, written)
        payload += (len(zlib.compress(written.getvalue())) + values.nbytes) * 4 // 3

    executions = sum(len(values) for _, values in pubs) * plan.billed_shots_per_set
    for what, size, limit in [
        ("executions", executions, cost.MAX_EXECUTIONS),
        ("control instructions on one qubit", max(instructions.values()), cost.MAX_INSTRUCTIONS),
        ("bytes", payload, cost.MAX_PAYLOAD_BYTES),
        ("seconds", qpu_seconds, cost.MAX_JOB_SECONDS),
    ]:
        if size > limit:
            raise InputError(
                f"even the smallest job would have {size:,.0f} {what}, over IBM's limit of "
                f"{limit:,}; use shallower circuits, fewer shots or fewer tiles"
            )


def _check_angles(circuit: QuantumCircuit, values: np.ndarray) -> None:
    """Each angle is linear in one parameter, so its extremes are at that parameter's extremes."""
    if not np.isfinite(values).all():
        raise InputError("a circuit has an angle that is not finite")
    if "rzz" not in circuit.count_ops():
        return
    for extreme in (values.min(axis=0), values.max(axis=0)):
        for step in circuit.assign_parameters(extreme).get_instructions("rzz"):
            if not 0 < (angle := float(step.params[0])) <= pi / 2:
                raise InputError(
                    f"RZZ needs 0 < θ ≤ π/2, and one has {angle:.3g}; use a smaller dt"
                )
