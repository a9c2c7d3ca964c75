"""The errors of a hop whose angle is known, followed exactly through its native gates."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM

from qrc_hw.circuits.program import GateProgram, Relaxation, Rotation
from qrc_hw.circuits.to_qiskit import bound
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block

# The qubits that a step makes errors on, its transfer matrix, and how many pulses each qubit waits.
_Step = tuple[tuple[int, ...], np.ndarray, list[int]]


@lru_cache(maxsize=1024)
def traced_noise(pair: Device, hop: Rotation) -> tuple[np.ndarray, np.ndarray]:
    """Transfer matrices for before the hop, and for after the interaction, on these two qubits."""
    (link,) = pair.couplers
    so_far, noise = np.eye(16), [np.eye(16), np.eye(16)]
    steps = _steps(replace(hop, qubit=0, slot=min(hop.slot, 0)), pair.gate, link.first)
    for index, (acts_on, turn, n_waits) in enumerate(steps):
        so_far = turn @ so_far
        if not acts_on and not any(n_waits):
            continue
        error = _gate_error(pair, acts_on) if acts_on else _waited(pair, tuple(n_waits))
        half = 2 * index // len(steps)
        noise[half] = so_far.T @ error @ so_far @ noise[half]
    return noise[0], so_far @ noise[1] @ so_far.T


@lru_cache(maxsize=1024)
def _gate_error(pair: Device, acts_on: tuple[int, ...]) -> np.ndarray:
    """Relaxation for the gate's duration, and depolarisation for the rest of its error."""
    (link,), alone, size = pair.couplers, pair.qubits[acts_on[0]], 2 ** len(acts_on)
    error, ns = (link.error, link.ns) if len(acts_on) == 2 else (alone.sx_error, alone.sx_ns)
    relaxed = _relaxed(pair, acts_on, ns)
    is_hit = np.any([np.arange(16) // 4**qubit % 4 for qubit in acts_on], axis=0)
    # An average infidelity e is a mean decay of e·(d + 1)/d over all Paulis.
    rest = max(0.0, error * (size + 1) / size - (1 - relaxed.trace() / 16))
    return relaxed * (1 - min(1.0, rest / is_hit.mean()) * is_hit)


@lru_cache(maxsize=1024)
def _waited(pair: Device, n_pulses: tuple[int, ...]) -> np.ndarray:
    lower, upper = (_relaxed(pair, (q,), n * pair.qubits[q].sx_ns) for q, n in enumerate(n_pulses))
    return lower @ upper


def _relaxed(pair: Device, qubits: tuple[int, ...], ns: float) -> np.ndarray:
    lower, upper = (
        Relaxation(q, ns / 1000 if q in qubits else 0.0, times.t1_us, times.t2_us).transfer()
        for q, times in enumerate(pair.qubits)
    )
    return np.kron(upper, lower)


@lru_cache(maxsize=64)
def _steps(hop: Rotation, gate: str, first: int) -> list[_Step]:
    """With any slot at 0. It is bound last, since a constant angle can take fewer pulses."""
    ideal = Device("", (Qubit(),) * 2, (Coupler(first, 1 - first),), gate)
    circuit = bound(native_block(GateProgram(2, (), (hop,), 1), ideal), [0.0])
    steps: list[_Step] = []
    pulses = [0, 0]
    for step in reversed(circuit.data):  # backwards, since every pulse comes as late as it can
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        if len(qubits) == 2:
            steps.append(((), np.eye(16), [max(pulses) - count for count in pulses]))
            pulses = [0, 0]
        elif step.name != "rz":
            pulses[qubits[0]] += 1
        if step.name != "barrier":
            single = QuantumCircuit(2)
            single.append(step.operation, qubits)
            steps.append((() if step.name == "rz" else qubits, PTM(single).data.real, [0, 0]))
    steps.append(((), np.eye(16), [max(pulses) - count for count in pulses]))
    return steps[::-1]
