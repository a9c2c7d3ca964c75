"""Programs in a device's own gates."""

from functools import lru_cache
from math import pi, remainder
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.synthesis import TwoQubitWeylDecomposition
from qiskit.transpiler import CouplingMap, PassManager, passes

from qrc_hw.circuits.operations import (
    Gate,
    Kind,
    Rotation,
    Unitary,
    append_exchange,
    without_varying_phase,
)
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.to_qiskit import slot_vector
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.model.paulis import TO_Z


class Basis(NamedTuple):
    """The names of some gates, and the directions in which the two-qubit ones may act.

    Without any `edges`, they may act on all pairs.
    """

    gates: tuple[str, ...]
    edges: tuple[tuple[int, int], ...]


def native_block(program: Program, chain: Device, fractional: bool = False) -> QuantumCircuit:
    """The block's gates on qubits 0 … N − 1 of a tile. Do not modify it."""
    edges = [(coupler.first, coupler.second) for coupler in chain.couplers]
    if chain.gate == "cz":  # it has no direction, so one template serves every tile
        edges = sorted([*edges, *((b, a) for a, b in edges)])
    gates = (chain.gate, "rz", "sx", "x")
    basis = Basis((*gates, "rzz") if fractional else gates, tuple(edges))
    return block_in(program, basis, fractional)


@lru_cache(maxsize=64)
def block_in(program: Program, basis: Basis, fractional: bool = False) -> QuantumCircuit:
    """The block's gates, written in this basis. Do not modify it.

    Raises:
        InputError: for a gate on two qubits that the basis does not couple.
    """
    coupled = {frozenset(edge) for edge in basis.edges}
    for gate in program.entangling_gates:
        if coupled and frozenset(gate.qubits) not in coupled:
            a, b = sorted(qubit + 1 for qubit in gate.qubits)
            raise InputError(f"a gate joins the sites {a} and {b}, whose qubits are not coupled")
    return translated(gates_circuit(program, fractional), basis)


def gates_circuit(program: Program, fractional: bool = False) -> QuantumCircuit:
    """The block's gates alone, entangled by CZ or, if `fractional`, by RZZ where they can be."""
    circuit, slots = QuantumCircuit(program.n_qubits), slot_vector(program.n_slots)
    for gate in program.block:
        if not isinstance(gate, Gate):
            continue
        if isinstance(gate, Rotation) and gate.two_qubit_gates:
            _rotation(circuit, gate, gate.angle.value(slots), fractional)
        elif isinstance(gate, Unitary) and len(gate.qubits) == 2:
            _unitary(circuit, gate, fractional)
        elif isinstance(gate, Rotation | Unitary):
            gate.append_to(circuit, slots)
        else:
            gate.append_from_cz(circuit, slots)
        # Without this the scheduler delays the last pulses, and qubits wait in a rotated basis,
        # where dephasing flips them.
        if gate.two_qubit_gates:
            circuit.barrier(gate.qubits)
    return circuit


def fractional_gates(program: Program) -> int:
    """How many two-qubit gates one block takes on a device that runs RZZ."""
    return gates_circuit(program, fractional=True).num_nonlocal_gates()


def translated(circuit: QuantumCircuit, basis: Basis) -> QuantumCircuit:
    """The circuit in these gates, on the same qubits.

    These are the passes of Qiskit's optimisation level 1; higher levels drop small entangling
    rotations. `transpile` would load every installed plugin first, and with them IBM's client.
    """
    gates = list(basis.gates)
    translate = [
        passes.UnitarySynthesis(gates),
        passes.BasisTranslator(SessionEquivalenceLibrary, gates),
    ]
    simplify = [passes.Optimize1qGatesDecomposition(gates), passes.InverseCancellation()]
    direct = [passes.GateDirection(CouplingMap(basis.edges)), *translate] if basis.edges else []
    native = PassManager([passes.InverseCancellation(), *translate, *direct]).run(circuit)
    while (shorter := PassManager(simplify).run(native)).size() < native.size():
        native = shorter
    return without_varying_phase(shorter)


def _rotation(circuit: QuantumCircuit, gate: Rotation, angle: float, fractional: bool) -> None:
    a, b = gate.qubits
    if gate.kind == Kind.PAIR:
        _pair(circuit, angle, a, b)
    elif fractional:
        _fractional_hop(circuit, angle, a, b)
        if gate.pair:
            _fractional_pair(circuit, gate.pair, a, b)
    elif gate.pair:
        append_exchange(circuit, angle / 2, angle / 2, gate.pair / 2, a, b)
        circuit.rz(-gate.pair / 2, [a, b])
    else:
        _hop(circuit, angle, a, b)


def _unitary(circuit: QuantumCircuit, gate: Unitary, fractional: bool) -> None:
    if fractional:
        _fractional_unitary(circuit, gate)
    else:
        circuit.compose(gate.from_cz, gate.qubits, inplace=True)


def _hop(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """Two CZ and four √X on each qubit, fewer pulses than Qiskit's own decomposition.

    The outer gates turn XX + YY into XZ + ZX, which CZ turns into X on each qubit.
    """
    circuit.rz(pi / 2, b)
    circuit.sx([a, b])
    circuit.rz(pi, b)
    circuit.cz(a, b)
    circuit.rx(angle / 2, [a, b])
    circuit.cz(a, b)
    circuit.rz(-pi, b)
    circuit.sxdg([a, b])
    circuit.rz(-pi / 2, b)


def _pair(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """exp(−i·angle·n_a·n_b), from two CZ."""
    circuit.h(b)
    circuit.cz(a, b)
    circuit.rx(angle / 2, b)
    circuit.cz(a, b)
    circuit.h(b)
    circuit.rz(-angle / 2, [a, b])


def _fractional_pair(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """exp(−i·angle·n_a·n_b), from one RZZ."""
    angle = remainder(angle, 2 * pi)
    _signed_rzz(circuit, angle / 2, a, b)
    circuit.rz(-angle / 2, [a, b])


def _signed_rzz(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """RZZ by any angle. A device takes only positive ones, and X on a qubit changes the sign."""
    if angle < 0:
        circuit.x(a)
    circuit.rzz(min(abs(angle), pi / 2), a, b)  # rounding can leave it just above
    if angle < 0:
        circuit.x(a)


def _fractional_unitary(circuit: QuantumCircuit, gate: Unitary) -> None:
    """Single-qubit gates around exp(i·(a·XX + b·YY + c·ZZ)), with an RZZ for each term."""
    weyl, (lower, upper) = TwoQubitWeylDecomposition(gate.matrix), gate.qubits
    circuit.unitary(weyl.K2r, lower)
    circuit.unitary(weyl.K2l, upper)
    for letter, angle in zip("XYZ", (weyl.a, weyl.b, weyl.c), strict=True):
        if abs(angle) > 1e-9:
            circuit.unitary(TO_Z[letter], lower)
            circuit.unitary(TO_Z[letter], upper)
            _signed_rzz(circuit, -2 * angle, lower, upper)
            circuit.unitary(TO_Z[letter].conj().T, lower)
            circuit.unitary(TO_Z[letter].conj().T, upper)
    circuit.unitary(weyl.K1r, lower)
    circuit.unitary(weyl.K1l, upper)


def _fractional_hop(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """Two RZZ, whose angle must be positive: Z on one qubit changes the sign of XX + YY."""
    negative = isinstance(angle, float) and angle < 0
    half, turn = (-angle / 2, pi) if negative else (angle / 2, 0.0)
    circuit.rz(turn, a)
    circuit.h([a, b])
    circuit.rzz(half, a, b)
    circuit.h([a, b])
    circuit.sx([a, b])
    circuit.rzz(half, a, b)
    circuit.sxdg([a, b])
    circuit.rz(turn, a)
