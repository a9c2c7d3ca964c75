"""Programs as Qiskit circuits."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Instruction, ParameterExpression, ParameterVector
from qiskit.circuit.library import CXGate
from qiskit.quantum_info import Kraus

from qrc_hw.circuits.operations import (
    Angle,
    Gate,
    Read,
    Relaxation,
    Reset,
)
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.memory import require_memory

_BYTES_PER_GATE = 2000  # with Aer's own copy, or the native gates that it becomes
READOUT_CHECK_ANGLES = np.array([[0, np.pi], [np.pi, 0]])  # they prepare 1010… and 0101…

Writer = Callable[[Program], QuantumCircuit]  # gives a program's block in some form of gates


def require_circuit_memory(program: Program, n_blocks: int) -> None:
    """Raise InputError if a Qiskit circuit of so many blocks would not fit."""
    n_gates, advice = n_blocks * len(program.block), "Use a larger dt or a shorter input."
    require_memory("a Qiskit circuit", lambda n: n * _BYTES_PER_GATE, n_gates, "gates", advice)


class CircuitParts(NamedTuple):
    """A program's three parts in some form of gates. `start` prepares its bits, and opens it."""

    start: QuantumCircuit
    block: QuantumCircuit
    closing: QuantumCircuit


@cache
def slot_vector(n_slots: int) -> ParameterVector:
    """The parameters that stand for a block's slots. All its pieces share them."""
    return ParameterVector("theta", n_slots)


def block_circuit(program: Program) -> QuantumCircuit:
    """A block of gates and channels, in Qiskit's standard gates and Aer's error instructions."""
    circuit, slots = QuantumCircuit(program.n_qubits), slot_vector(program.n_slots)
    for operation in program.block:
        assert isinstance(operation, Gate | Relaxation), "`circuit_parts` writes reads and resets"
        operation.append_to(circuit, slots)
    return circuit


def circuit_parts(program: Program, write: Writer = block_circuit) -> CircuitParts:
    """The program, with what lies between its reads and resets as `write` gives it."""
    opening, block, closing = (_written(part, write) for part in program.parts)
    start = QuantumCircuit(program.n_qubits)
    for qubit in program.occupied:
        start.x(qubit)
    return CircuitParts(start.compose(opening), block, closing)


def stretches(part: Program) -> Iterator[Program | Read | Reset]:
    """A block's reads and resets and, as a program each, the stretches between them."""
    for are_apart, run in groupby(part.block, lambda each: isinstance(each, Read | Reset)):
        if are_apart:
            yield from (each for each in run if isinstance(each, Read | Reset))
        else:
            yield part.part(run)


def _written(part: Program, write: Writer) -> QuantumCircuit:
    n_bits = len(part.read_qubits) if part.reads_each_block else 0
    circuit, first_bit = QuantumCircuit(part.n_qubits, n_bits), 0
    for each in stretches(part):
        if isinstance(each, Read):
            append_reading(circuit, each.qubits, first_bit)
            first_bit += len(each.qubits)
        elif isinstance(each, Reset):
            circuit.reset(each.qubits)
            for qubit in each.ones:
                circuit.x(qubit)
            circuit.barrier()
        else:
            circuit.compose(write(each), inplace=True)
    return circuit


def bound(part: QuantumCircuit, row: Any) -> QuantumCircuit:
    """A part of a program, with this row of slots."""
    return part.assign_parameters([row[slot.index] for slot in part.parameters])


def bound_blocks(block: QuantumCircuit, slots: np.ndarray) -> Iterator[QuantumCircuit]:
    """The block with each row of slots. A held input is bound only once."""
    for index, row in enumerate(slots):
        if index == 0 or not np.array_equal(row, slots[index - 1]):
            with_row = bound(block, row)
        yield with_row


def full_circuit(circuits: Circuits, write: Writer = block_circuit) -> QuantumCircuit:
    """The first of these circuits, up to its last stop."""
    require_circuit_memory(circuits.program, circuits.slots.shape[1])
    circuit, block, closing = circuit_parts(circuits.program, write)
    append_blocks(circuit, list(bound_blocks(block, circuits.slots[0])))
    circuit.compose(bound(closing, circuits.slots[0, -1]), inplace=True)
    return circuit


def repeated_circuit(program: Program, write: Writer, n_blocks: int) -> QuantumCircuit:
    """The circuit of so many blocks, each with slots of its own that are still to be bound."""
    # One vector, in the order of the array's axes: separate Parameters would bind alphabetically.
    angles, n_slots = ParameterVector("angle", n_blocks * program.n_slots), program.n_slots
    rows = [angles[first : first + n_slots] for first in range(0, len(angles), n_slots)]
    circuit, block, closing = circuit_parts(program, write)
    append_blocks(circuit, [bound(block, row) for row in rows])
    circuit.compose(bound(closing, rows[-1]), inplace=True)
    return circuit


def append_blocks(circuit: QuantumCircuit, blocks: Sequence[QuantumCircuit]) -> None:
    """Add these blocks. If they read, bit i of block t goes to bit t·n_bits + i of "meas"."""
    n_bits = blocks[0].num_clbits
    if n_bits:
        circuit.add_register(ClassicalRegister(n_bits * len(blocks), "meas"))
        blocks = [*blocks[:-1], _split_after_reading(blocks[-1])[0]]
    for index, block in enumerate(blocks):
        bits = range(index * n_bits, (index + 1) * n_bits)
        circuit.compose(block, clbits=bits, inplace=True, copy=False)


def _split_after_reading(block: QuantumCircuit) -> tuple[QuantumCircuit, QuantumCircuit]:
    """A block up to its last measurement, and what comes after that."""
    end = max(index for index, each in enumerate(block.data) if each.name == "measure") + 1
    before, after = block.copy_empty_like(), block.copy_empty_like()
    for index, instruction in enumerate(block.data):
        (before if index < end else after).append(instruction, copy=False)
    return before, after


class DeferredBlock(NamedTuple):
    """A block without measurements, for a simulator that follows all of its outcomes at once.

    After `before`, the qubits `read` hold the block's reading. `after` prepares the next block.
    """

    before: QuantumCircuit
    read: tuple[int, ...]
    after: QuantumCircuit


def deferred(block: QuantumCircuit, program: Program) -> DeferredBlock:
    """The program's written block, with its measurements put off to its end.

    Renewed qubits keep their bits until then. Any other bit is copied to an ancilla, which
    disturbs its qubit just as a measurement does. The ancillas follow the program's qubits, and are
    handled by matrices, to which no noise model attaches an error.
    """
    n_qubits = program.n_qubits
    before, after = (QuantumCircuit(n_qubits + program.n_ancillas) for _ in range(2))
    ancillas = tuple(range(n_qubits, before.num_qubits))
    halves = (block,) if ancillas else _split_after_reading(block)
    for half, target in zip(halves, (before, after), strict=False):
        for instruction in half.data:
            qubits = [half.find_bit(qubit).index for qubit in instruction.qubits]
            if instruction.name != "measure":
                target.append(instruction.operation, qubits, copy=False)
            elif ancillas:
                ancilla = ancillas[half.find_bit(instruction.clbits[0]).index]
                target.unitary(CXGate().to_matrix(), [*qubits, ancilla])
    for ancilla in ancillas:
        after.append(Kraus([np.array([[1, 0], [0, 0]]), np.array([[0, 1], [0, 0]])]), [ancilla])
    return DeferredBlock(before, ancillas or program.renewed, after)


def elementary(
    circuit: QuantumCircuit, places: Sequence[int] | None = None
) -> Iterator[tuple[Instruction, tuple[int, ...], Angle | None]]:
    """Each instruction with its qubits, split up so that none depends on more than one slot.

    Such a gate comes with its `Angle`, which takes the place of its own; a constant one with None.

    Args:
        places: the number that each of the circuit's qubits goes by, if it is not its index.
    """
    places = places or range(circuit.num_qubits)
    for instruction in circuit.data:
        if instruction.name == "barrier":
            continue
        qubits = tuple(places[circuit.find_bit(qubit).index] for qubit in instruction.qubits)
        operation = instruction.operation
        if not instruction.is_parameterized():
            yield operation, qubits, None
        elif len(operation.params) == 1:  # two such rotations in a row add their angles
            yield from ((operation, qubits, angle) for angle in _summands(operation.params[0]))
        else:
            yield from elementary(_in_single_angles(operation), qubits)


def _in_single_angles(gate: Instruction) -> QuantumCircuit:
    if gate.name != "u":
        return gate.definition
    circuit, (theta, phi, lam) = QuantumCircuit(1), gate.params
    circuit.rz(lam, 0)
    circuit.ry(theta, 0)
    circuit.rz(phi, 0)
    return circuit


def _summands(angle: ParameterExpression) -> Iterator[Angle]:
    """An angle for each slot of an expression that is linear in them. The first has the offset."""
    zeros = dict.fromkeys(sorted(angle.parameters, key=lambda slot: slot.index), 0)
    offset = float(angle.bind(zeros))
    for index, slot in enumerate(zeros):
        gain = float(angle.bind(zeros | {slot: 1})) - offset
        yield Angle(0.0 if index else offset, gain, slot.index)


def append_reading(circuit: QuantumCircuit, qubits: Sequence[int], first_bit: int) -> None:
    """Measure these qubits at once."""
    circuit.barrier()
    circuit.measure(qubits, range(first_bit, first_bit + len(qubits)))


def measured(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with every qubit measured at the end, unless it is read as it goes."""
    return circuit if circuit.num_clbits else circuit.measure_all(inplace=False)


def with_channels(program: Program, write_gates: Writer) -> QuantumCircuit:
    """One block, with its gates as `write_gates` gives them, and its channels between those."""
    block = QuantumCircuit(program.n_qubits)
    for are_gates, gates in groupby(program.block, lambda gate: isinstance(gate, Gate)):
        write = write_gates if are_gates else block_circuit
        block.compose(write(program.part(gates)), inplace=True)
    return block


def readout_check_circuit(n_qubits: int) -> QuantumCircuit:
    """The circuit that READOUT_CHECK_ANGLES turn into two patterns, half filled as our states."""
    circuit, angles = QuantumCircuit(n_qubits), ParameterVector("angle", 2)
    for qubit in range(n_qubits):  # an angle of 0 flips the qubit, and π leaves it
        circuit.sx(qubit)
        circuit.rz(angles[qubit % 2], qubit)
        circuit.sx(qubit)
    return circuit
