"""The errors of a hop whose angle is known, followed exactly through its native gates."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM

from qrc_hw.circuits.program import GateProgram, Rotation
from qrc_hw.circuits.to_qiskit import bound
from qrc_hw.devices.calibration import Coupler, Entangler, Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.gate_errors import gate_error, relaxed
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
        error = _error_on_pair(pair, acts_on) if acts_on else _waited(pair, tuple(n_waits))
        half = 2 * index // len(steps)
        noise[half] = so_far.T @ error @ so_far @ noise[half]
    return noise[0], so_far @ noise[1] @ so_far.T


@lru_cache(maxsize=1024)
def _error_on_pair(pair: Device, acts_on: tuple[int, ...]) -> np.ndarray:
    if len(acts_on) == 2:
        return gate_error(pair, (0, 1))
    error = gate_error(pair, acts_on)
    return np.kron(error, np.eye(4)) if acts_on == (1,) else np.kron(np.eye(4), error)


@lru_cache(maxsize=1024)
def _waited(pair: Device, n_pulses: tuple[int, ...]) -> np.ndarray:
    return relaxed((q, n * q.sx_ns) for q, n in zip(pair.qubits, n_pulses, strict=True))


@lru_cache(maxsize=64)
def _steps(hop: Rotation, gate: Entangler, first: int) -> list[_Step]:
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
