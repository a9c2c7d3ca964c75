"""Gate programs as Qiskit circuits."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit_aer.noise import thermal_relaxation_error

from qrc_hw.circuits.program import (
    Circuits,
    Gate,
    GateProgram,
    Kind,
    Relaxation,
    Rotation,
)
from qrc_hw.memory import require_memory

_BYTES_PER_GATE = 2000  # with Aer's own copy, or the native gates that it becomes


def require_circuit_memory(program: GateProgram, n_blocks: int) -> None:
    """Raise InputError if a Qiskit circuit of so many blocks would not fit."""
    n_gates, advice = n_blocks * len(program.block), "Use a larger dt or a shorter input."
    require_memory("a Qiskit circuit", lambda n: n * _BYTES_PER_GATE, n_gates, "gates", advice)


def start_circuit(program: GateProgram) -> QuantumCircuit:
    circuit = QuantumCircuit(program.n_qubits)
    circuit.x(program.occupied)
    return circuit


def block_circuit(program: GateProgram) -> QuantumCircuit:
    """One block, with a vector of parameters, which binds in the order of its slots."""
    circuit = QuantumCircuit(program.n_qubits)
    append_gates(circuit, program.block, ParameterVector("theta", program.n_slots))
    return circuit


def angle_of(gate: Rotation, parameters: Any) -> Any:
    return gate.offset + (gate.gain * parameters[gate.slot] if gate.slot >= 0 else 0.0)


def append_gates(circuit: QuantumCircuit, gates: Sequence[Gate], parameters: Any) -> None:
    for gate in gates:
        pair = [gate.qubit, gate.qubit + 1]
        if isinstance(gate, Relaxation):
            error = thermal_relaxation_error(
                gate.t1, min(gate.t2, 2 * gate.t1), gate.duration, gate.excited_population
            )
            circuit.append(error, [gate.qubit])
        else:
            assert isinstance(gate, Rotation), "device noise is the emulator's alone"
            angle = angle_of(gate, parameters)
            if gate.kind == Kind.PHASE:
                circuit.rz(-angle, gate.qubit)
            elif gate.kind == Kind.HOP:
                circuit.append(XXPlusYYGate(angle), pair)
            else:
                circuit.cp(-angle, *pair)


def bound_blocks(block: QuantumCircuit, parameters: np.ndarray) -> Iterator[QuantumCircuit]:
    """The block with each row of parameters. A held input is bound only once."""
    for index, row in enumerate(parameters):
        if index == 0 or not np.array_equal(row, parameters[index - 1]):
            bound = block.assign_parameters([row[slot.index] for slot in block.parameters])
        yield bound


def full_circuit(circuits: Circuits, block: QuantumCircuit) -> QuantumCircuit:
    """The first of these circuits up to its last stop, built from this form of its block."""
    require_circuit_memory(circuits.program, circuits.parameters.shape[1])
    circuit = start_circuit(circuits.program)
    for bound in bound_blocks(block, circuits.parameters[0]):
        circuit.compose(bound, inplace=True, copy=False)
    return circuit
