"""What a program is made of: gates, channels, readings and resets.

A gate acts on any one or two qubits, the first of which is the lowest bit of its matrix, as in
Qiskit. Each of its angles is linear in one slot. A slot is a number that is worked out anew for
every block, as any function of the inputs.

A new gate is a subclass of `Gate` with an `append_to`. Aer, samplers, devices and the emulator's
general solvers all take it from there.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import CZGate, XXPlusYYGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Kraus
from qiskit.synthesis import (
    OneQubitEulerDecomposer,
    TwoQubitBasisDecomposer,
    TwoQubitWeylDecomposition,
)
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import BasisTranslator, UnitarySynthesis

from qrc_hw.model.traits import Trait

Slots = Any  # indexed by slot: one block's numbers, or the Qiskit parameters that stand for them


class Angle(NamedTuple):
    """The angle offset + gain·slots[slot]. Without a slot it is constant."""

    offset: float = 0.0
    gain: float = 0.0
    slot: int = -1

    def value(self, slots: Slots) -> Any:
        """The angle in a block with these slots."""
        return self.offset + (self.gain * slots[self.slot] if self.slot >= 0 else 0.0)


@dataclass(frozen=True)
class Gate:
    """An ideal gate on one or two qubits."""

    qubits: tuple[int, ...]

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        """Write the gate in Qiskit's standard gates, or as a constant matrix."""
        raise NotImplementedError

    @property
    def trait(self) -> Trait | None:
        """What a solver has to handle to run it. Every solver has phases and neighbours' hops."""
        return Trait.GENERAL_GATES

    def append_from_cz(self, circuit: QuantumCircuit, slots: Slots) -> None:
        """Write the gate as CZ gates and rotations of single qubits."""
        own = circuit.copy_empty_like()
        self.append_to(own, slots)
        circuit.compose(_with_cz_alone(own), inplace=True)

    @cached_property
    def two_qubit_gates(self) -> int:
        """How many CZ it takes."""
        circuit, slots = QuantumCircuit(max(self.qubits) + 1), defaultdict[int, Parameter]()
        slots.default_factory = lambda: Parameter(f"slot{len(slots)}")
        self.append_from_cz(circuit, slots)
        return int(circuit.num_nonlocal_gates())

    def inverse(self) -> "Gate":
        """The gate that undoes it."""
        return _Inverse(self.qubits, self)


@dataclass(frozen=True)
class _Inverse(Gate):
    gate: Gate

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        forwards = circuit.copy_empty_like()
        self.gate.append_to(forwards, slots)
        circuit.compose(forwards.inverse(), inplace=True)

    @property
    def two_qubit_gates(self) -> int:
        return self.gate.two_qubit_gates


class Kind(IntEnum):
    """The operations that the fast kernels know. The first three are kinds of `Rotation`."""

    PHASE = 0  # exp(−i·angle·n_a)
    HOP = 1  # exp(−i·angle·(X_a·X_b + Y_a·Y_b)/4)
    PAIR = 2  # exp(−i·angle·n_a·n_b)
    RELAX = 3


@dataclass(frozen=True)
class Rotation(Gate):
    """A phase, a hop or an interaction: the gates that conserve the number of particles.

    A hop also applies exp(−i·pair·n_a·n_b), which costs one CZ more.
    """

    kind: Kind
    angle: Angle
    pair: float = 0.0

    @classmethod
    def at(
        cls,
        kind: Kind,
        qubit: int,
        offset: float = 0.0,
        gain: float = 0.0,
        slot: int = -1,
        pair: float = 0.0,
    ) -> Self:
        """The rotation of this qubit and, unless it is a phase, of the next one."""
        qubits = (qubit,) if kind == Kind.PHASE else (qubit, qubit + 1)
        return cls(qubits, kind, Angle(offset, gain, slot), pair)

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        angle = self.angle.value(slots)
        if self.kind == Kind.PHASE:
            circuit.rz(-angle, *self.qubits)
        elif self.kind == Kind.PAIR:
            circuit.cp(-angle, *self.qubits)
        else:
            circuit.append(XXPlusYYGate(angle), self.qubits)
            if self.pair:
                circuit.cp(-self.pair, *self.qubits)

    @property
    def trait(self) -> Trait | None:
        if self.kind == Kind.PHASE:
            return None
        is_driven_pair = self.kind == Kind.PAIR and self.angle.slot >= 0
        if self.qubits[1] != self.qubits[0] + 1 or is_driven_pair:
            return Trait.GENERAL_GATES
        return Trait.INTERACTION if self.kind == Kind.PAIR or self.pair else None

    @property
    def two_qubit_gates(self) -> int:
        if self.kind == Kind.PHASE:
            return 0
        return 3 if self.pair else 2

    def inverse(self) -> Self:
        offset, gain, slot = self.angle
        return replace(self, angle=Angle(-offset, -gain, slot), pair=-self.pair)


@dataclass(frozen=True)
class Unitary(Gate):
    """Any constant gate, by the entries of its matrix."""

    entries: tuple[complex, ...]

    @classmethod
    def at(cls, qubit: int, matrix: np.ndarray) -> Self:
        """The gate on this qubit or, for a 4 × 4 matrix, on it and the next one."""
        return cls.on((qubit,) if len(matrix) == 2 else (qubit, qubit + 1), matrix)

    @classmethod
    def on(cls, qubits: tuple[int, ...], matrix: np.ndarray) -> Self:
        """The gate that has this matrix on these qubits."""
        return cls(qubits, tuple(matrix.astype(complex).ravel().tolist()))

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.entries, (2 ** len(self.qubits), -1))

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        circuit.unitary(self.matrix, self.qubits)

    @cached_property
    def from_cz(self) -> QuantumCircuit:
        """A circuit of at most three CZ for a gate of two qubits. Do not modify it."""
        return _cz_decomposer()(self.matrix, approximate=False)

    @cached_property
    def two_qubit_gates(self) -> int:
        return self.from_cz.count_ops().get("cz", 0) if len(self.qubits) == 2 else 0

    def inverse(self) -> Self:
        return self.on(self.qubits, self.matrix.conj().T)


@dataclass(frozen=True)
class StandardGate(Gate):
    """One of Qiskit's standard gates, by its name, such as "ry", "cx" or "rzz"."""

    name: str
    angles: tuple[Angle, ...] = ()

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        kind = _standard_gates()[self.name].base_class
        circuit.append(kind(*(angle.value(slots) for angle in self.angles)), self.qubits)

    def append_from_cz(self, circuit: QuantumCircuit, slots: Slots) -> None:
        if len(self.qubits) == 1:
            self.append_to(circuit, slots)
            return
        template, angles = _from_cz(self.name), [angle.value(slots) for angle in self.angles]
        written = template.assign_parameters([angles[each.index] for each in template.parameters])
        circuit.compose(without_varying_phase(written), self.qubits, inplace=True)

    @property
    def two_qubit_gates(self) -> int:
        return _from_cz(self.name).num_nonlocal_gates() if len(self.qubits) == 2 else 0


@dataclass(frozen=True)
class Probe(Gate):
    """Lets a fresh ancilla, its second qubit, show the first one's bit with (1 + strength)/2."""

    strength: float

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        circuit.ry(math.acos(self.strength), self.qubits[1])
        circuit.cx(*self.qubits)


@dataclass(frozen=True)
class GeneralGate(Gate):
    """A gate that can be any matrix, and another in each block. On two qubits it takes three CZ.

    Its angles fill 3 slots from `first_slot` on, or N_SLOTS on two qubits. `slots_for` gives them.
    """

    first_slot: int

    N_SLOTS: ClassVar[int] = 15

    @property
    def two_qubit_gates(self) -> int:
        return 3 if len(self.qubits) == 2 else 0

    @staticmethod
    def slots_for(matrix: np.ndarray) -> list[float]:
        """The angles with which the gate is this matrix, up to a phase."""
        euler = OneQubitEulerDecomposer("U").angles
        if len(matrix) == 2:
            return list(euler(matrix))
        weyl = TwoQubitWeylDecomposition(matrix, fidelity=None)
        middle = [-2 * weyl.a, -2 * weyl.b, -2 * weyl.c]
        return [*euler(weyl.K2r), *euler(weyl.K2l), *middle, *euler(weyl.K1r), *euler(weyl.K1l)]

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        def three(group: int) -> list[Any]:
            return [slots[self.first_slot + 3 * group + index] for index in range(3)]

        for group, qubit in enumerate(self.qubits):
            circuit.u(*three(group), qubit)
        if len(self.qubits) == 2:
            (xx, yy, zz), (a, b) = three(2), self.qubits
            append_exchange(circuit, xx, yy, zz, a, b)
            for group, qubit in enumerate(self.qubits, 3):
                circuit.u(*three(group), qubit)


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

    @property
    def trait(self) -> Trait:
        return Trait.DEPHASING if self.t1 == math.inf else Trait.QUBIT_JUMPS

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        """Write the channel as one of Aer's error instructions."""
        from qiskit_aer.noise import thermal_relaxation_error  # so that others start without Aer

        t2 = min(self.t2, 2 * self.t1)
        error = thermal_relaxation_error(self.t1, t2, self.duration, self.excited_population)
        circuit.append(error, self.qubits)

    def transfer(self) -> np.ndarray:
        """Its Pauli transfer matrix, in the order I, X, Y, Z."""
        kept, coherence = math.exp(-self.duration / self.t1), math.exp(-self.duration / self.t2)
        transfer = np.diag([1, coherence, coherence, kept])
        transfer[3, 0] = (1 - kept) * (1 - 2 * self.excited_population)
        return transfer


@dataclass(frozen=True)
class Channel:
    """Any channel on one or two qubits, by the entries of each of its Kraus operators."""

    qubits: tuple[int, ...]
    operators: tuple[tuple[complex, ...], ...]

    trait = Trait.OWN_JUMPS

    @property
    def kraus(self) -> Kraus:
        return Kraus(list(np.reshape(self.operators, (-1, *[2 ** len(self.qubits)] * 2))))

    def append_to(self, circuit: QuantumCircuit, slots: Slots) -> None:
        """Write the channel as Qiskit's instruction, which Aer can run."""
        circuit.append(self.kraus, self.qubits)


@dataclass(frozen=True, eq=False)
class GateNoise:
    """Errors on a qubit and the next. Each solver keeps the part of them that its state can hold.

    `transfer` is their Pauli transfer matrix, in the order II, IX, IY, IZ, XI, …, with the lower
    qubit on the right. Only the fast kernels read it; the others have the native gates' errors.
    """

    qubit: int
    transfer: np.ndarray

    trait = Trait.GATE_NOISE

    @property
    def qubits(self) -> tuple[int, ...]:
        return self.qubit, self.qubit + 1


@dataclass(frozen=True)
class Read:
    """A measurement of these qubits in the basis Z. Their bits join the block's reading.

    Attributes:
        bits: their places in that, where they replace any earlier ones. By default the next ones.
    """

    qubits: tuple[int, ...]
    bits: tuple[int, ...] = ()

    trait = Trait.RESETS


@dataclass(frozen=True)
class Reset:
    """Sets these qubits to 0 and then flips the `ones` among them, while the other qubits wait."""

    qubits: tuple[int, ...]
    ones: tuple[int, ...] = ()

    trait = Trait.QUBIT_JUMPS  # it is a complete decay


Operation = Gate | Relaxation | Channel | GateNoise | Read | Reset


def append_exchange(circuit: QuantumCircuit, xx: Any, yy: Any, zz: Any, a: int, b: int) -> None:
    """Write RXX(xx)·RYY(yy)·RZZ(zz) on the qubits a and b, with three CZ.

    A CX turns XX, ZZ and YY into X_a, Z_b and −X_a·Z_b, and a CZ the last into −X_a. That CX and
    the first CZ together are a controlled Y, which is one CZ between √X gates.
    """
    circuit.sx(b)
    circuit.cz(a, b)
    circuit.sxdg(b)
    circuit.s(a)
    circuit.rx(-yy, a)
    circuit.cz(a, b)
    circuit.rx(xx, a)
    circuit.rz(zz, b)
    circuit.h(b)
    circuit.cz(a, b)
    circuit.h(b)


def without_varying_phase(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit, less any global phase that a translation has made depend on its slots.

    No measurement sees that phase, and Qiskit takes minutes to bind a long sum of them.
    """
    if isinstance(circuit.global_phase, ParameterExpression):
        circuit.global_phase = 0
    return circuit


def relocated(operation: Operation, place_of: Callable[[int], int]) -> Operation:
    """A gate or a channel on other qubits."""
    if isinstance(operation, Relaxation | GateNoise):
        return replace(operation, qubit=place_of(operation.qubit))
    return replace(operation, qubits=tuple(map(place_of, operation.qubits)))


def _with_cz_alone(circuit: QuantumCircuit) -> QuantumCircuit:
    basis = ["cz", "rx", "ry", "rz", "sx", "x"]
    translate = [UnitarySynthesis(basis), BasisTranslator(SessionEquivalenceLibrary, basis)]
    return without_varying_phase(PassManager(translate).run(circuit))


@lru_cache(maxsize=64)
def _from_cz(name: str) -> QuantumCircuit:
    """A standard gate of two qubits in CZ and rotations, with a vector of its angles."""
    gate, circuit = _standard_gates()[name], QuantumCircuit(2)
    circuit.append(gate.base_class(*ParameterVector("own", len(gate.params))), [0, 1])
    return _with_cz_alone(circuit)


@lru_cache(maxsize=1)
def _cz_decomposer() -> TwoQubitBasisDecomposer:
    return TwoQubitBasisDecomposer(CZGate(), euler_basis="ZSXX")


_standard_gates = lru_cache(maxsize=1)(get_standard_gate_name_mapping)
