"""What surrounds the evolution in a step: preparing, writing the input, and reading by ancillas."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from qrc_hw.circuits.operations import Angle, Operation, Probe, Read, Reset, StandardGate
from qrc_hw.circuits.program import Program
from qrc_hw.model.initial_state import is_prepared, preparation
from qrc_hw.model.own_circuit.angles import Formula, as_line
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.own_circuit.instructions import MEASURE, RESET, Instruction
from qrc_hw.model.reservoir import Reservoir


def preparing(reservoir: Reservoir) -> tuple[Operation, ...]:
    """The gates of a prepared initial state, which follow the X on each occupied site."""
    if not is_prepared(reservoir.initial_state):
        return ()
    return tuple(operations_of(preparation(reservoir.initial_state), ()))


def writing(reservoir: Reservoir, n_channels: int) -> tuple[Operation, ...]:
    """The operations of the encoding "state". Each channel's slot holds its `written_angles`."""
    if reservoir.encoding != "state":
        return ()
    channels, qubits = (each.tolist() for each in reservoir.inputs(n_channels))
    turns = [
        StandardGate((qubit,), "ry", (Angle(0.0, 1.0, channel),))
        for channel, qubit in zip(channels, qubits, strict=True)
    ]
    return (Reset(tuple(qubits)), *turns)


def with_ancillas(program: Program, reservoir: Reservoir) -> Program:
    """The program with the reservoir's ancillas, if it has any, which end each block."""
    if not reservoir.ancillas:
        return program
    ancillas, strength = reservoir.measured_qubits, reservoir.ancillas.strength
    probes = [Probe(pair, strength) for pair in zip(reservoir.read_qubits, ancillas, strict=True)]
    block = (*program.block, *probes, *program.renewal(ancillas))
    return replace(program, n_qubits=reservoir.n_qubits, block=block)


def operations_of(circuit: OwnCircuit, in_slots: Sequence[Formula]) -> list[Operation]:
    """A circuit's instructions as operations, whose slots hold these formulas."""
    slots = {formula: slot for slot, formula in enumerate(in_slots)}
    places = {bit: place for place, bit in enumerate(circuit.measured)}

    def angle_of(angle: float | Formula) -> Angle:
        if not isinstance(angle, str):
            return Angle(angle)
        offset, gain, formula = as_line(angle)
        return Angle(offset, gain, slots[formula])

    operations: list[Operation] = []
    for are_pauses, run in groupby(circuit.instructions, lambda i: i.name in (MEASURE, RESET)):
        if are_pauses:
            operations += _side_by_side(run, places)
        else:
            operations += [
                StandardGate(i.qubits, i.name, tuple(map(angle_of, i.angles))) for i in run
            ]
    return operations


def _side_by_side(pauses: Iterable[Instruction], places: dict[int, int]) -> Iterator[Read | Reset]:
    """Measurements and resets in a row, joined wherever their order allows.

    A device then does them at once, and the other qubits wait only for the slowest.
    """
    reads: dict[int, int] = {}  # the qubit of each bit
    resets: set[int] = set()

    def joined() -> Iterator[Read | Reset]:
        bits = sorted(reads)
        if reads:
            yield Read(tuple(reads[bit] for bit in bits), tuple(bits))
        if resets:
            is_renewal = resets == set(reads.values())
            yield Reset(tuple(reads[bit] for bit in bits) if is_renewal else tuple(sorted(resets)))

    for name, (qubit,), _, bit in pauses:
        if name == RESET:
            resets.add(qubit)
            continue
        if qubit in resets or qubit in reads.values() or places[bit] in reads:
            yield from joined()
            reads, resets = {}, set()
        reads[places[bit]] = qubit
    yield from joined()
