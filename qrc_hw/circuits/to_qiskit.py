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

from qrc_hw.circuits.operations import Angle, Channel, Gate, Read, Relaxation, Reset
from qrc_hw.circuits.program import Circuits, Program, Step, early_reads, final_reads
from qrc_hw.memory import require_memory

_BYTES_PER_GATE = 2000  # with Aer's own copy, or the native gates that it becomes
READOUT_CHECK_ANGLES = np.array([[0, np.pi], [np.pi, 0]])  # they prepare 1010… and 0101…
_CHECK_ANGLES = ParameterVector("angle", 2)
_DEPHASING = Kraus([np.diag([1, 0]), np.diag([0, 1])])
_TO_ZERO = Kraus([np.array([[1, 0], [0, 0]]), np.array([[0, 1], [0, 0]])])

Writer = Callable[[Program], QuantumCircuit]  # gives a program's block in some form of gates


def require_circuit_memory(program: Program, n_blocks: int) -> None:
    """Raise InputError if a Qiskit circuit of so many blocks would not fit."""
    n_gates, advice = n_blocks * len(program.block), "Use a larger dt or a shorter input."
    require_memory("a Qiskit circuit", lambda n: n * _BYTES_PER_GATE, n_gates, "gates", advice)


class CircuitParts(NamedTuple):
    """A program's parts in some form of gates. `start` prepares its bits, and opens it."""

    start: QuantumCircuit
    prelude: QuantumCircuit
    block: QuantumCircuit
    closing: QuantumCircuit
    period: int

    def blocks(self, slots: Sequence[Any] | np.ndarray, first: int = 0) -> Iterator[QuantumCircuit]:
        """The blocks from this one on, with a row of slots each and any prelude before them."""
        for index, block in enumerate(bound_blocks(self.block, slots), first):
            if self.prelude.data and index % self.period == 0:
                yield bound(self.prelude, slots[index - first]).compose(block)
            else:
                yield block

    def whole(self, slots: Sequence[Any] | np.ndarray) -> QuantumCircuit:
        """The circuit with a block for each row of slots."""
        circuit = self.start.copy()
        _append_blocks(circuit, list(self.blocks(slots)))
        circuit.compose(bound(self.closing, slots[-1]), inplace=True)
        return circuit


@cache
def slot_vector(n_slots: int) -> ParameterVector:
    """The parameters that stand for a block's slots. All its pieces share them."""
    return ParameterVector("theta", n_slots)


def block_circuit(program: Program) -> QuantumCircuit:
    """A block of gates and channels, in Qiskit's standard gates and Aer's error instructions."""
    circuit, slots = QuantumCircuit(program.n_qubits), slot_vector(program.n_slots)
    for operation in program.block:
        assert isinstance(operation, Gate | Relaxation | Channel), "`_written` does the others"
        operation.append_to(circuit, slots)
    return circuit


def circuit_parts(program: Program, write: Writer = block_circuit) -> CircuitParts:
    """The program, with what lies between its reads and resets as `write` gives it."""
    opening, prelude, block, closing = (_written(part, write) for part in program.parts)
    start = QuantumCircuit(program.n_qubits)
    for qubit in program.occupied:
        start.x(qubit)
    return CircuitParts(start.compose(opening), prelude, block, closing, program.period)


def stretches(part: Program) -> Iterator[Program | Read | Reset]:
    """A block's reads with their bits, its resets, and as a program each the stretches between."""
    reads = iter(part.reads)
    for are_apart, run in groupby(part.block, lambda each: isinstance(each, Read | Reset)):
        if are_apart:
            yield from (each if isinstance(each, Reset) else next(reads) for each in run)
        else:
            yield part.part(run)


def _written(part: Program, write: Writer) -> QuantumCircuit:
    n_bits = len(part.read_qubits) if part.reads_each_block else 0
    circuit = QuantumCircuit(part.n_qubits, n_bits)
    for each in stretches(part):
        if isinstance(each, Read):
            append_reading(circuit, each.qubits, each.bits)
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


def bound_blocks(
    block: QuantumCircuit, slots: Sequence[Any] | np.ndarray
) -> Iterator[QuantumCircuit]:
    """The block with each row of slots. A held input is bound only once."""
    for index, row in enumerate(slots):
        if index == 0 or (block.num_parameters and not np.array_equal(row, slots[index - 1])):
            with_row = bound(block, row)
        yield with_row


def full_circuit(circuits: Circuits, write: Writer = block_circuit) -> QuantumCircuit:
    """The first of these circuits, up to its last stop."""
    require_circuit_memory(circuits.program, circuits.slots.shape[1])
    return circuit_parts(circuits.program, write).whole(circuits.slots[0])


def repeated_circuit(program: Program, write: Writer, n_blocks: int) -> QuantumCircuit:
    """The circuit of so many blocks, each with slots of its own that are still to be bound."""
    # One vector, in the order of the array's axes: separate Parameters would bind alphabetically.
    angles, n_slots = ParameterVector("angle", n_blocks * program.n_slots), program.n_slots
    rows = [angles[first : first + n_slots] for first in range(0, len(angles), n_slots)]
    return circuit_parts(program, write).whole(rows)


def _append_blocks(circuit: QuantumCircuit, blocks: Sequence[QuantumCircuit]) -> None:
    """Add these blocks. If they read, bit i of block t goes to bit t·n_bits + i of "meas"."""
    n_bits = blocks[0].num_clbits
    if n_bits:
        circuit.add_register(ClassicalRegister(n_bits * len(blocks), "meas"))
        blocks = [*blocks[:-1], _up_to_last_reading(blocks[-1])]
    for index, block in enumerate(blocks):
        bits = range(index * n_bits, (index + 1) * n_bits)
        circuit.compose(block, clbits=bits, inplace=True, copy=False)


def _up_to_last_reading(block: QuantumCircuit) -> QuantumCircuit:
    end = max(index for index, each in enumerate(block.data) if each.name == "measure") + 1
    before = block.copy_empty_like()
    for instruction in block.data[:end]:
        before.append(instruction, copy=False)
    return before


class DeferredBlock(NamedTuple):
    """A block without measurements, for a simulator that takes all of its reading at one moment.

    After `before`, the qubits `read` hold that reading. `averaging` sums over its outcomes, and
    clears any ancillas. `after` is the rest of the block.
    """

    before: QuantumCircuit
    read: tuple[int, ...]
    averaging: QuantumCircuit
    after: QuantumCircuit


def deferred(block: QuantumCircuit) -> DeferredBlock:
    """A written block, with its measurements brought together.

    A measured qubit keeps its bit until then, and whatever would act on it waits. If that would
    hold up another measurement, the bit is copied to an ancilla, which disturbs its qubit just as a
    measurement does. The ancillas follow the block's qubits, and are handled by matrices, to which
    no noise model attaches an error.
    """
    instructions = [each for each in block.data if each.name != "barrier"]
    steps = [
        Step(
            tuple(block.find_bit(qubit).index for qubit in each.qubits),
            block.find_bit(each.clbits[0]).index if each.clbits else None,
        )
        for each in instructions
    ]
    ancillas = {index: q for q, index in enumerate(early_reads(steps), block.num_qubits)}
    holders = {i: ancillas.get(i, steps[i].qubits[0]) for i in final_reads(steps).values()}
    before, averaging, after = (QuantumCircuit(block.num_qubits + len(ancillas)) for _ in range(3))
    waiting: set[int] = set()
    for index, (instruction, (qubits, bit)) in enumerate(zip(instructions, steps, strict=True)):
        if index in ancillas:
            before.unitary(CXGate().to_matrix(), [*qubits, ancillas[index]])
            averaging.append(_TO_ZERO, [ancillas[index]])
        elif index in holders:
            waiting.update(qubits)
            averaging.append(_DEPHASING, qubits)
        else:  # a measurement whose bit is replaced later only disturbs its qubit
            operation = instruction.operation if bit is None else _DEPHASING
            has_to_wait = not waiting.isdisjoint(qubits)
            waiting.update(qubits if has_to_wait else ())
            (after if has_to_wait else before).append(operation, qubits, copy=False)
    return DeferredBlock(before, tuple(holders.values()), averaging, after)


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


def append_reading(circuit: QuantumCircuit, qubits: Sequence[int], bits: Sequence[int]) -> None:
    """Measure these qubits at once, into these bits."""
    circuit.barrier()
    circuit.measure(qubits, bits)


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


def readout_check_rounds(read: Sequence[int]) -> Iterator[tuple[QuantumCircuit, Read]]:
    """The gates that READOUT_CHECK_ANGLES turn into two patterns of bits, and their reading.

    The patterns are half filled, as our states are. A qubit that gives several bits is reset and
    prepared again for each, in a further round.

    Args:
        read: the qubit of each bit.
    """
    turns = [read[:bit].count(qubit) for bit, qubit in enumerate(read)]
    for turn in range(max(turns) + 1):
        bits = tuple(bit for bit, own in enumerate(turns) if own == turn)
        circuit = QuantumCircuit(max(read) + 1)
        for bit in bits:  # an angle of 0 flips the qubit, and π leaves it
            if turn:
                circuit.reset(read[bit])
            circuit.sx(read[bit])
            circuit.rz(_CHECK_ANGLES[bit % 2], read[bit])
            circuit.sx(read[bit])
        yield circuit, Read(tuple(read[bit] for bit in bits), bits)
