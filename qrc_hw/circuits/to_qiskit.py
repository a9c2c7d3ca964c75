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
READOUT_CHECK_ANGLES = np.array([[0, np.pi], [np.pi, 0]])  # they prepare 1010… and 0101…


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


def repeated_circuit(program: GateProgram, block: QuantumCircuit, n_blocks: int) -> QuantumCircuit:
    """The start and then this form of the block, each time with angles of its own."""
    # One vector, in the order of the array's axes: separate Parameters would bind alphabetically.
    angles = ParameterVector("angle", n_blocks * program.n_slots)
    circuit = start_circuit(program)
    for first in range(0, len(angles), program.n_slots):
        own = [angles[first + slot.index] for slot in block.parameters]
        circuit.compose(block.assign_parameters(own), inplace=True, copy=False)
    return circuit


def with_channels(program: GateProgram, rotations: QuantumCircuit) -> QuantumCircuit:
    """This form of a block's rotations, between the channels that stand before and after them."""
    places = [index for index, gate in enumerate(program.block) if isinstance(gate, Rotation)]
    block = QuantumCircuit(program.n_qubits)
    append_gates(block, program.block[: places[0]], ())
    block.compose(rotations, inplace=True)
    append_gates(block, program.block[places[-1] + 1 :], ())
    return block


def readout_check_circuit(n_qubits: int) -> QuantumCircuit:
    """Prepares two half-filled patterns, as our states are, with READOUT_CHECK_ANGLES."""
    circuit, angles = QuantumCircuit(n_qubits), ParameterVector("angle", 2)
    for qubit in range(n_qubits):  # an angle of 0 flips the qubit, and π leaves it
        circuit.sx(qubit)
        circuit.rz(angles[qubit % 2], qubit)
        circuit.sx(qubit)
    return circuit
