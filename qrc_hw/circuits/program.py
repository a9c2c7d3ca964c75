"""The gate program: what the emulator, Aer and a device all read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qrc_hw.model.traits import Trait


class Kind(IntEnum):
    PHASE = 0  # exp(−i·angle·n_q)
    HOP = 1  # exp(−i·angle·(XX + YY)/4) on q and q + 1
    PAIR = 2  # exp(−i·angle·n_q·n_{q+1})
    RELAX = 3
    PAULI = 4


@dataclass(frozen=True)
class Rotation:
    """A gate whose angle is offset + gain·parameters[slot]; without a slot it is constant."""

    kind: Kind
    qubit: int
    offset: float = 0.0
    gain: float = 0.0
    slot: int = -1


@dataclass(frozen=True)
class Relaxation:
    """T1 and T2 acting on one qubit for a while."""

    qubit: int
    duration: float
    t1: float
    t2: float
    excited_population: float = 0.0


@dataclass(frozen=True)
class PauliNoise:
    """Pauli errors on qubits q and q + 1, averaged over a common Z rotation of the two.

    `kept` is the share of each Pauli operator that survives: II, IX, IY, IZ, XI, …, with qubit q
    on the right. `drift` is what T1 adds to ⟨Z⟩ on each qubit. Only the emulator reads this gate;
    Aer has the native gates' errors instead.
    """

    qubit: int
    kept: tuple[float, ...]
    drift: tuple[float, ...]


Gate = Rotation | Relaxation | PauliNoise


class GateArrays(NamedTuple):
    """Gates as kernels read them."""

    kind: np.ndarray
    qubit: np.ndarray
    slot: np.ndarray
    numbers: np.ndarray  # (offset, gain, 0) or (0→1, 1→0, coherence kept)


@dataclass(frozen=True)
class GateProgram:
    """X on the `occupied` qubits, then `block` again and again, with new parameters each time."""

    n_qubits: int
    occupied: tuple[int, ...]
    block: tuple[Gate, ...]
    n_slots: int

    @property
    def is_unitary(self) -> bool:
        return all(isinstance(gate, Rotation) for gate in self.block)

    @cached_property
    def traits(self) -> frozenset[Trait]:
        """What its gates have beyond phases and hops, which keep a Slater state one."""
        traits = set()
        for gate in self.block:
            if isinstance(gate, PauliNoise):
                traits.add(Trait.GATE_NOISE)
            elif isinstance(gate, Relaxation):
                traits.add(Trait.DEPHASING if gate.t1 == math.inf else Trait.QUBIT_JUMPS)
            elif gate.kind == Kind.PAIR:
                traits.add(Trait.INTERACTION)
        return frozenset(traits)

    @property
    def conserves_number(self) -> bool:
        return self.traits.isdisjoint({Trait.GATE_NOISE, Trait.QUBIT_JUMPS})

    @property
    def two_qubit_rotations(self) -> list[Rotation]:
        return [g for g in self.block if isinstance(g, Rotation) and g.kind != Kind.PHASE]

    @property
    def two_qubit_gates(self) -> int:
        """CZ gates in one block: two for each rotation."""
        return 2 * len(self.two_qubit_rotations)


def gate_arrays(gates: Sequence[Gate]) -> GateArrays:
    kinds, slots, numbers = [], [], []
    for gate in gates:
        slots.append(gate.slot if isinstance(gate, Rotation) else -1)
        if isinstance(gate, Rotation):
            kinds.append(gate.kind)
            numbers.append((gate.offset, gate.gain, 0.0))
        elif isinstance(gate, Relaxation):
            redrawn = -math.expm1(-gate.duration / gate.t1)
            up = redrawn * gate.excited_population
            kinds.append(Kind.RELAX)
            numbers.append((up, redrawn - up, math.exp(-gate.duration / gate.t2)))
        else:
            kinds.append(Kind.PAULI)
            numbers.append((0.0, 0.0, 0.0))
    return GateArrays(
        np.array(kinds, np.int64),
        np.array([gate.qubit for gate in gates], np.int64),
        np.array(slots, np.int64),
        np.array(numbers).reshape(-1, 3),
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
