"""The gate program: what the emulator, Aer and a device all read."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple, Self, TypeVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import CZGate
from qiskit.synthesis import TwoQubitBasisDecomposer

from qrc_hw.model.paulis import TO_Z, Z_BASIS
from qrc_hw.model.traits import Trait

Number = TypeVar("Number", int, float)


class Kind(IntEnum):
    PHASE = 0  # exp(−i·angle·n_q)
    HOP = 1  # exp(−i·angle·(XX + YY)/4) on q and q + 1
    PAIR = 2  # exp(−i·angle·n_q·n_{q+1})
    RELAX = 3


@dataclass(frozen=True)
class Rotation:
    """A gate whose angle is offset + gain·parameters[slot]; without a slot it is constant.

    A hop also applies exp(−i·pair·n_q·n_{q+1}), which costs one CZ more.
    """

    kind: Kind
    qubit: int
    offset: float = 0.0
    gain: float = 0.0
    slot: int = -1
    pair: float = 0.0

    @property
    def qubits(self) -> tuple[int, ...]:
        return (self.qubit,) if self.kind == Kind.PHASE else (self.qubit, self.qubit + 1)

    @property
    def two_qubit_gates(self) -> int:
        """How many CZ it takes."""
        if self.kind == Kind.PHASE:
            return 0
        return 3 if self.pair else 2


@dataclass(frozen=True)
class Unitary:
    """Any constant gate on qubit q, or on q and q + 1 in Qiskit's order."""

    qubit: int
    entries: tuple[complex, ...]

    @classmethod
    def of(cls, qubit: int, matrix: np.ndarray) -> Self:
        return cls(qubit, tuple(matrix.astype(complex).ravel().tolist()))

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.entries, (math.isqrt(len(self.entries)), -1))

    @property
    def qubits(self) -> tuple[int, ...]:
        return (self.qubit,) if len(self.entries) == 4 else (self.qubit, self.qubit + 1)

    @cached_property
    def from_cz(self) -> QuantumCircuit:
        """A gate of two qubits, from at most three CZ. Do not modify it."""
        return _cz_decomposer()(self.matrix, approximate=False)

    @cached_property
    def two_qubit_gates(self) -> int:
        """How many CZ it takes."""
        return self.from_cz.count_ops().get("cz", 0) if len(self.qubits) == 2 else 0


@dataclass(frozen=True)
class Relaxation:
    """T1 and T2 acting on one qubit for a while."""

    qubit: int
    duration: float
    t1: float
    t2: float
    excited_population: float = 0.0

    @property
    def qubits(self) -> tuple[int, ...]:
        return (self.qubit,)

    def transfer(self) -> np.ndarray:
        """Its Pauli transfer matrix, in the order I, X, Y, Z."""
        kept, coherence = math.exp(-self.duration / self.t1), math.exp(-self.duration / self.t2)
        transfer = np.diag([1, coherence, coherence, kept])
        transfer[3, 0] = (1 - kept) * (1 - 2 * self.excited_population)
        return transfer


@dataclass(frozen=True, eq=False)
class GateNoise:
    """Errors on qubits q and q + 1. Each solver keeps the part of them that its state can hold.

    `transfer` is their Pauli transfer matrix, in the order II, IX, IY, IZ, XI, …, with qubit q on
    the right. Only the emulator reads this gate; Aer has the native gates' errors instead.
    """

    qubit: int
    transfer: np.ndarray

    @property
    def qubits(self) -> tuple[int, ...]:
        return self.qubit, self.qubit + 1


IdealGate = Rotation | Unitary
Gate = IdealGate | Relaxation | GateNoise


class GateArrays(NamedTuple):
    """A program as kernels read it. Its block runs from gate `opened` up to gate `closing`."""

    kind: np.ndarray
    qubit: np.ndarray
    slot: np.ndarray
    numbers: np.ndarray  # (offset, gain, pair) or (0→1, 1→0, coherence kept)
    opened: int
    closing: int


@dataclass(frozen=True)
class GateProgram:
    """X on the `occupied` qubits, then `block` again and again, with new parameters each time.

    Attributes:
        opening: gates with constant angles, which come once, before the first block.
        closing: gates that come just before a measurement, with the last block's parameters.
        resets: the qubits that are read after every block, and put back to their initial bits.
            Such a program has neither an opening nor a closing.
    """

    n_qubits: int
    occupied: tuple[int, ...]
    block: tuple[Gate, ...]
    n_slots: int
    opening: tuple[Gate, ...] = ()
    closing: tuple[Gate, ...] = ()
    resets: tuple[int, ...] = ()

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The circuit of a single block."""
        return self.opening + self.block + self.closing

    @property
    def parts(self) -> tuple[Self, Self, Self]:
        """The opening, the block and the closing, each as a program with only a block."""
        return self.part(self.opening), self.part(self.block), self.part(self.closing)

    def part(self, gates: Iterable[Gate]) -> Self:
        """These gates alone, on the same qubits and with the same slots."""
        return replace(self, opening=(), block=tuple(gates), closing=())

    def with_parts(self, change: Callable[[Self], tuple[Gate, ...]]) -> Self:
        """With the gates that `change` gives for each of its parts."""
        opening, block, closing = map(change, self.parts)
        return replace(self, opening=opening, block=block, closing=closing)

    def measured_in(self, basis: str) -> Self:
        """With gates that turn this basis into that of Z, just before each reading."""
        if basis == Z_BASIS:
            return self
        letters = zip(self.resets or range(self.n_qubits), basis, strict=True)
        return self.ending_with([Unitary.of(q, TO_Z[own]) for q, own in letters if own != "Z"])

    def ending_with(self, gates: Iterable[Gate]) -> Self:
        """With these gates just before each reading."""
        if self.resets:
            return replace(self, block=(*self.block, *gates))
        return replace(self, closing=(*self.closing, *gates))

    def total(self, measure: Callable[[Self], Number], n_blocks: int) -> Number:
        """The sum of some measure of its parts, over a circuit of so many blocks."""
        opening, block, closing = map(measure, self.parts)
        return opening + n_blocks * block + closing

    @property
    def is_unitary(self) -> bool:
        return not self.resets and all(isinstance(gate, IdealGate) for gate in self.gates)

    @cached_property
    def traits(self) -> frozenset[Trait]:
        """What its gates have beyond phases and hops, which keep a Slater state one."""
        traits = {Trait.RESETS} if self.resets else set()
        for gate in self.gates:
            if isinstance(gate, GateNoise):
                traits.add(Trait.GATE_NOISE)
            elif isinstance(gate, Relaxation):
                traits.add(Trait.DEPHASING if gate.t1 == math.inf else Trait.QUBIT_JUMPS)
            elif isinstance(gate, Unitary):
                traits.add(Trait.PAULI_TERMS)
            elif gate.kind == Kind.PAIR or gate.pair:
                traits.add(Trait.INTERACTION)
        return frozenset(traits)

    @property
    def conserves_number(self) -> bool:
        return self.traits <= {Trait.DEPHASING, Trait.INTERACTION}

    @property
    def two_qubit_rotations(self) -> list[IdealGate]:
        """Those of one block."""
        return [g for g in self.block if isinstance(g, IdealGate) and g.two_qubit_gates]

    @property
    def gates_per_block(self) -> int:
        """The two-qubit gates of one block."""
        return sum(gate.two_qubit_gates for gate in self.two_qubit_rotations)

    def two_qubit_gates(self, n_blocks: int) -> int:
        """Those of a whole circuit of so many blocks."""
        return self.total(lambda part: part.gates_per_block, n_blocks)


@lru_cache(maxsize=1)
def _cz_decomposer() -> TwoQubitBasisDecomposer:
    return TwoQubitBasisDecomposer(CZGate(), euler_basis="ZSXX")


def gate_arrays(program: GateProgram) -> GateArrays:
    kinds, slots, numbers = [], [], []
    for gate in program.gates:
        slots.append(gate.slot if isinstance(gate, Rotation) else -1)
        if isinstance(gate, Rotation):
            kinds.append(gate.kind)
            numbers.append((gate.offset, gate.gain, gate.pair))
        else:
            assert isinstance(gate, Relaxation), "a solver joins gate noise to its hops first"
            redrawn = -math.expm1(-gate.duration / gate.t1)
            up = redrawn * gate.excited_population
            kinds.append(Kind.RELAX)
            numbers.append((up, redrawn - up, math.exp(-gate.duration / gate.t2)))
    return GateArrays(
        np.array(kinds, np.int64),
        np.array([gate.qubit for gate in program.gates], np.int64),
        np.array(slots, np.int64),
        np.array(numbers).reshape(-1, 3),
        len(program.opening),
        len(program.opening) + len(program.block),
    )


@dataclass(frozen=True)
class Circuits:
    """One program with many sets of parameters.

    Attributes:
        parameters: (n_circuits, n_blocks, n_slots).
        stops: after how many blocks each circuit is read, ascending.
    """

    program: GateProgram
    parameters: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, rows: slice | np.ndarray) -> "Circuits":
        return Circuits(self.program, self.parameters[rows], self.stops)
