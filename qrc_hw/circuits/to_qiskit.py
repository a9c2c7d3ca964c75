"""Gate programs as Qiskit circuits."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.circuit.library import XXPlusYYGate

from qrc_hw.circuits.program import (
    Circuits,
    Gate,
    GateProgram,
    IdealGate,
    Kind,
    Relaxation,
    Rotation,
    Unitary,
)
from qrc_hw.memory import require_memory

_BYTES_PER_GATE = 2000  # with Aer's own copy, or the native gates that it becomes
READOUT_CHECK_ANGLES = np.array([[0, np.pi], [np.pi, 0]])  # they prepare 1010… and 0101…

Writer = Callable[[GateProgram], QuantumCircuit]  # gives a program's block in some form of gates


def require_circuit_memory(program: GateProgram, n_blocks: int) -> None:
    """Raise InputError if a Qiskit circuit of so many blocks would not fit."""
    n_gates, advice = n_blocks * len(program.block), "Use a larger dt or a shorter input."
    require_memory("a Qiskit circuit", lambda n: n * _BYTES_PER_GATE, n_gates, "gates", advice)


class CircuitParts(NamedTuple):
    """A program in some form of gates. `start` also prepares its bits."""

    start: QuantumCircuit
    block: QuantumCircuit
    closing: QuantumCircuit


@cache
def slot_vector(n_slots: int) -> ParameterVector:
    """The parameters of every block, so that its pieces can be joined. It binds in their order."""
    return ParameterVector("theta", n_slots)


def block_circuit(program: GateProgram) -> QuantumCircuit:
    """One block, in Qiskit's standard gates."""
    circuit = QuantumCircuit(program.n_qubits)
    append_gates(circuit, program.block, slot_vector(program.n_slots))
    return circuit


def circuit_parts(program: GateProgram, write: Writer) -> CircuitParts:
    """The program, with the gates of each part as `write` gives them."""
    opening, block, closing = (
        write(part) if part.block else QuantumCircuit(program.n_qubits) for part in program.parts
    )
    start = QuantumCircuit(program.n_qubits)
    for qubit in program.occupied:
        start.x(qubit)
    return CircuitParts(start.compose(opening), block, closing)


def angle_of(gate: Rotation, parameters: Any) -> Any:
    return gate.offset + (gate.gain * parameters[gate.slot] if gate.slot >= 0 else 0.0)


def linear_angle(angle: ParameterExpression) -> tuple[int, float, float]:
    """The slot, offset and gain of an angle in a Qiskit circuit."""
    (slot,) = angle.parameters
    at_0, at_1 = (float(angle.bind({slot: value})) for value in (0, 1))
    return slot.index, at_0, at_1 - at_0


def append_gates(circuit: QuantumCircuit, gates: Sequence[Gate], parameters: Any) -> None:
    for gate in gates:
        pair = [gate.qubit, gate.qubit + 1]
        if isinstance(gate, Relaxation):
            from qiskit_aer.noise import thermal_relaxation_error

            error = thermal_relaxation_error(
                gate.t1, min(gate.t2, 2 * gate.t1), gate.duration, gate.excited_population
            )
            circuit.append(error, [gate.qubit])
        elif isinstance(gate, Unitary):
            circuit.unitary(gate.matrix, gate.qubits)
        else:
            assert isinstance(gate, Rotation), "device noise is the emulator's alone"
            angle = angle_of(gate, parameters)
            if gate.kind == Kind.PHASE:
                circuit.rz(-angle, gate.qubit)
            elif gate.kind == Kind.HOP:
                circuit.append(XXPlusYYGate(angle), pair)
                if gate.pair:
                    circuit.cp(-gate.pair, *pair)
            else:
                circuit.cp(-angle, *pair)


def bound(part: QuantumCircuit, row: Any) -> QuantumCircuit:
    """A part of a program, with this row of parameters."""
    return part.assign_parameters([row[slot.index] for slot in part.parameters])


def bound_blocks(block: QuantumCircuit, parameters: np.ndarray) -> Iterator[QuantumCircuit]:
    """The block with each row of parameters. A held input is bound only once."""
    for index, row in enumerate(parameters):
        if index == 0 or not np.array_equal(row, parameters[index - 1]):
            with_row = bound(block, row)
        yield with_row


def full_circuit(circuits: Circuits, write: Writer = block_circuit) -> QuantumCircuit:
    """The first of these circuits, up to its last stop."""
    require_circuit_memory(circuits.program, circuits.parameters.shape[1])
    circuit, block, closing = circuit_parts(circuits.program, write)
    append_blocks(circuit, list(bound_blocks(block, circuits.parameters[0])), circuits.program)
    circuit.compose(bound(closing, circuits.parameters[0, -1]), inplace=True)
    return circuit


def repeated_circuit(program: GateProgram, write: Writer, n_blocks: int) -> QuantumCircuit:
    """The circuit of so many blocks, each with angles of its own that are still to be bound."""
    # One vector, in the order of the array's axes: separate Parameters would bind alphabetically.
    angles, n_slots = ParameterVector("angle", n_blocks * program.n_slots), program.n_slots
    rows = [angles[first : first + n_slots] for first in range(0, len(angles), n_slots)]
    circuit, block, closing = circuit_parts(program, write)
    append_blocks(circuit, [bound(block, row) for row in rows], program)
    circuit.compose(bound(closing, rows[-1]), inplace=True)
    return circuit


def append_blocks(
    circuit: QuantumCircuit, blocks: Sequence[QuantumCircuit], program: GateProgram
) -> None:
    """With resets, each is read into the register "meas": bit i of step t goes to t·n_read + i."""
    n_read = len(program.resets)
    if n_read:
        circuit.add_register(ClassicalRegister(n_read * len(blocks), "meas"))
    for step, block in enumerate(blocks):
        if n_read and step:
            append_reset(circuit, program)
        circuit.compose(block, inplace=True, copy=False)
        if n_read:
            append_reading(circuit, program.resets, step * n_read)


def append_reading(circuit: QuantumCircuit, qubits: Sequence[int], first_bit: int) -> None:
    """Measure these qubits at once."""
    circuit.barrier()
    circuit.measure(qubits, range(first_bit, first_bit + len(qubits)))


def append_reset(circuit: QuantumCircuit, program: GateProgram) -> None:
    """Put the qubits that were read back to their initial bits, while the others wait."""
    circuit.reset(program.resets)
    for qubit in sorted({*program.resets} & {*program.occupied}):
        circuit.x(qubit)
    circuit.barrier()


def measured(circuit: QuantumCircuit) -> QuantumCircuit:
    """With every qubit measured at the end, unless it is read as it goes."""
    return circuit if circuit.num_clbits else circuit.measure_all(inplace=False)


def with_channels(program: GateProgram, write_rotations: Writer) -> QuantumCircuit:
    """One block, with its rotations in this form and its channels between them."""
    block = QuantumCircuit(program.n_qubits)
    for are_rotations, gates in groupby(program.block, lambda gate: isinstance(gate, IdealGate)):
        write = write_rotations if are_rotations else block_circuit
        block.compose(write(program.part(gates)), inplace=True)
    return block


def readout_check_circuit(n_qubits: int) -> QuantumCircuit:
    """With READOUT_CHECK_ANGLES, it prepares two half-filled patterns, as our states are."""
    circuit, angles = QuantumCircuit(n_qubits), ParameterVector("angle", 2)
    for qubit in range(n_qubits):  # an angle of 0 flips the qubit, and π leaves it
        circuit.sx(qubit)
        circuit.rz(angles[qubit % 2], qubit)
        circuit.sx(qubit)
    return circuit
