"""The program: the one description of a circuit that the emulator, Aer and a device all read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np

from qrc_hw.circuits.operations import Gate, Operation, Read, Reset, Unitary
from qrc_hw.model.feed import Past
from qrc_hw.model.paulis import TO_Z, Z_BASIS
from qrc_hw.model.traits import Trait

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Program:
    """X on the `occupied` qubits, the `opening`, and then the `block` again and again.

    Each block has `n_slots` numbers of its own, from which its gates take their angles.

    If the block has a `Read`, every block gives a reading: the bits of its reads, in their order.
    One run of the circuit then holds all the readings. Otherwise a reading ends the run. It is the
    `closing`, and a measurement of every qubit.

    Attributes:
        opening: operations with constant angles, which come once, before the first block.
        closing: operations before the final measurement, with the last block's slots.
        prelude: operations before the first block, and again after every `period` blocks. They
            have the slots of the block that follows.

    Raises:
        ValueError: for a read outside the block, or a prelude or a closing with a block that reads.
    """

    n_qubits: int
    occupied: tuple[int, ...]
    block: tuple[Operation, ...]
    n_slots: int
    opening: tuple[Operation, ...] = ()
    closing: tuple[Operation, ...] = ()
    prelude: tuple[Operation, ...] = ()
    period: int = 1

    def __post_init__(self) -> None:
        if any(isinstance(each, Read) for each in self.opening + self.prelude + self.closing):
            raise ValueError("only a program's block can read")
        if (self.closing or self.prelude) and self.reads_each_block:
            raise ValueError("a program whose block reads has no closing, and no prelude")

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Programs are keys of many caches, and may have thousands of gates."""
        return hash((self.n_qubits, self.occupied, self.n_slots, len(self.block), self.operations))

    @property
    def operations(self) -> tuple[Operation, ...]:
        """The opening, the prelude, one block and the closing."""
        return self.opening + self.prelude + self.block + self.closing

    @cached_property
    def parts(self) -> tuple[Self, ...]:
        """The opening, prelude, block and closing, each as a program with only a block."""
        return tuple(map(self.part, (self.opening, self.prelude, self.block, self.closing)))

    def part(self, operations: Iterable[Operation]) -> Self:
        """A program with only this block, on the same qubits and with the same slots."""
        return replace(self, opening=(), prelude=(), block=tuple(operations), closing=())

    def with_parts(self, change: Callable[[Self], tuple[Operation, ...]]) -> Self:
        """The program with the operations that `change` gives for each of its parts."""
        opening, prelude, block, closing = map(change, self.parts)
        return replace(self, opening=opening, prelude=prelude, block=block, closing=closing)

    def total(self, measure: Callable[[Self], Number], n_blocks: int) -> Number:
        """The sum of some measure of its parts, over a circuit of so many blocks."""
        opening, prelude, block, closing = map(measure, self.parts)
        return opening + -(-n_blocks // self.period) * prelude + n_blocks * block + closing

    @cached_property
    def reads_each_block(self) -> bool:
        """Whether the block has a `Read`."""
        return Read in map(type, self.block)

    @cached_property
    def reads(self) -> list[Read]:
        """The block's reads, each with its `bits`. Do not modify the list."""
        reads, n_bits = [], 0
        for each in self.block:
            if isinstance(each, Read):
                next_bits = tuple(range(n_bits, n_bits + len(each.qubits)))
                reads.append(Read(each.qubits, each.bits or next_bits))
                n_bits += len(each.qubits)
        return reads

    @cached_property
    def read_qubits(self) -> tuple[int, ...]:
        """The qubit that each bit of a reading comes from."""
        last = {b: q for each in self.reads for b, q in zip(each.bits, each.qubits, strict=True)}
        return tuple(last[bit] for bit in sorted(last)) or tuple(range(self.n_qubits))

    @cached_property
    def renewed(self) -> tuple[int, ...]:
        """The qubits that every block ends by reading and putting back to their initial bits.

        The other qubits then hold all the memory, which the fastest solvers make use of. There are
        none if the program reads anywhere else, or resets or opens on those qubits too.
        """
        read, ending = self.read_qubits, self.block[-2:]
        if len(self.reads) != 1 or not isinstance(ending[0], Read):
            return ()
        others = (*self.opening, *(each for each in self.block[:-2] if isinstance(each, Reset)))
        are_left_alone = all(set(read).isdisjoint(each.qubits) for each in others)
        return read if ending[1:] == self.renewal(read)[1:] and are_left_alone else ()

    def renewal(self, qubits: tuple[int, ...]) -> tuple[Read, Reset]:
        """The operations that read these qubits and put them back to their initial bits."""
        return Read(qubits), Reset(qubits, tuple(q for q in qubits if q in self.occupied))

    @property
    def n_ancillas(self) -> int:
        """The qubits that a simulator adds, to keep the bits of a reading until the block ends."""
        steps: list[Step] = []
        reads = iter(self.reads)
        for each in self.block:
            if isinstance(each, Read):
                steps += [Step((q,), b) for q, b in zip(each.qubits, next(reads).bits, strict=True)]
            elif isinstance(each, Reset):
                steps += [Step((qubit,)) for qubit in each.qubits]
            else:
                steps.append(Step(each.qubits))
        return len(early_reads(steps))

    def measured_in(self, basis: str) -> Self:
        """The program with gates that turn this basis, a letter for each bit, into that of Z."""
        if basis == Z_BASIS:
            return self
        letters = iter(basis)

        def turns(qubits: Iterable[int]) -> list[Unitary]:
            each = [(qubit, next(letters)) for qubit in qubits]
            return [Unitary.at(qubit, TO_Z[letter]) for qubit, letter in each if letter != "Z"]

        if not self.reads_each_block:
            return replace(self, closing=(*self.closing, *turns(self.read_qubits)))
        block: list[Operation] = []
        for operation in self.block:
            before = turns(operation.qubits) if isinstance(operation, Read) else []
            block += [*before, operation]
            if not self.renewed:  # the qubits go on from the states that they were found in
                block += [turn.inverse() for turn in before]
        return replace(self, block=tuple(block))

    @cached_property
    def traits(self) -> frozenset[Trait]:
        """What it has beyond phases and hops between neighbours. Solvers are chosen by these."""
        traits = {each.trait for each in self.operations}
        n_pauses = sum(isinstance(each, Read | Reset) for each in self.operations)
        if n_pauses > (2 if self.renewed else 0):
            traits.add(Trait.MID_STEP)
        return frozenset(trait for trait in traits if trait)

    @property
    def is_unitary(self) -> bool:
        """Whether it has only gates."""
        return all(isinstance(each, Gate) for each in self.operations)

    @property
    def conserves_number(self) -> bool:
        """Whether its operations are all of kinds that keep the number of particles."""
        return self.traits <= {Trait.DEPHASING, Trait.INTERACTION}

    @cached_property
    def entangling_gates(self) -> list[Gate]:
        """The gates of one block that take any CZ. Do not modify the list."""
        return [each for each in self.block if isinstance(each, Gate) and each.two_qubit_gates]

    def layers(self) -> Iterator[list[Operation]]:
        """One block in pieces. None entangles a qubit twice, or reads after it entangles."""
        layer: list[Operation] = []
        busy: set[int] = set()
        for operation in self.block:
            entangles = isinstance(operation, Gate) and operation.two_qubit_gates
            is_blocked = entangles and not busy.isdisjoint(operation.qubits)
            if is_blocked or (busy and isinstance(operation, Read | Reset)):
                yield layer
                layer, busy = [], set()
            layer.append(operation)
            busy.update(operation.qubits if entangles else ())
        yield layer

    def folded(self, gain: int) -> Self:
        """The program with an odd number of times the noise, and the same ideal outcomes.

        Each layer of entangling gates is undone and done again, so waits are repeated too.
        """

        def fold(part: Self) -> tuple[Operation, ...]:
            operations: list[Operation] = []
            for layer in part.layers():
                gates = part.part(layer).entangling_gates
                again = [*(gate.inverse() for gate in gates), *gates] * (gain // 2)
                end = layer.index(gates[-1]) + 1 if gates else 0
                operations += [*layer[:end], *again, *layer[end:]]
            return tuple(operations)

        return self.with_parts(fold) if gain > 1 else self

    @property
    def gates_per_block(self) -> int:
        """How many CZ one block takes."""
        return sum(gate.two_qubit_gates for gate in self.entangling_gates)

    def two_qubit_gates(self, n_blocks: int) -> int:
        """How many CZ a whole circuit of so many blocks takes."""
        return self.total(lambda part: part.gates_per_block, n_blocks)


class Step(NamedTuple):
    """The qubits that an instruction acts on and, for a measurement, the bit that it writes."""

    qubits: tuple[int, ...]
    bit: int | None = None


def final_reads(steps: Sequence[Step]) -> dict[int, int]:
    """For each bit, in their order, the index of the last measurement that writes it."""
    last = {step.bit: index for index, step in enumerate(steps) if step.bit is not None}
    return dict(sorted(last.items()))


def early_reads(steps: Sequence[Step]) -> list[int]:
    """Of the `final_reads`, the indices of those whose qubit goes on to affect another."""
    finals, affecting, early = set(final_reads(steps).values()), set[int](), []
    for index in reversed(range(len(steps))):
        is_affecting = not affecting.isdisjoint(steps[index].qubits)
        if is_affecting and index in finals:
            early.append(index)
        if is_affecting or index in finals:
            affecting.update(steps[index].qubits)
    return early[::-1]


class Outline(NamedTuple):
    """A circuit without its angles: a program, and how often its block repeats."""

    program: Program
    n_blocks: int

    @property
    def two_qubit_gates(self) -> int:
        """How many CZ it takes."""
        return self.program.two_qubit_gates(self.n_blocks)

    def total(self, measure: Callable[[Program], Number]) -> Number:
        """The sum of some measure of its program's parts."""
        return self.program.total(measure, self.n_blocks)


@dataclass(frozen=True)
class Circuits:
    """One program, with the slots of many circuits.

    Attributes:
        slots: (n_circuits, n_blocks, n_slots).
        stops: after how many blocks each circuit's readings are wanted, ascending.
        past: for circuits that go on from kept states, and leave theirs after the last stop.
    """

    program: Program
    slots: np.ndarray
    stops: np.ndarray
    past: Past | None = None

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: slice | np.ndarray) -> "Circuits":
        return Circuits(self.program, self.slots[rows], self.stops, self.past and self.past[rows])
