"""Gate programs in a device's own gates."""

from functools import lru_cache
from math import pi, remainder
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.synthesis import TwoQubitWeylDecomposition
from qiskit.transpiler import CouplingMap, PassManager, passes

from qrc_hw.circuits.program import GateProgram, Kind, Rotation, Unitary
from qrc_hw.circuits.to_qiskit import angle_of, append_gates, slot_vector
from qrc_hw.devices.device import Device
from qrc_hw.model.paulis import TO_Z


class Basis(NamedTuple):
    """The names of some gates, and the directions in which the two-qubit ones may act."""

    gates: tuple[str, ...]
    edges: tuple[tuple[int, int], ...]


def line_basis(entangler: str, n_qubits: int) -> Basis:
    """IBM's single-qubit gates, and this entangler in both directions along a line."""
    edges = [pair for q in range(n_qubits - 1) for pair in ((q, q + 1), (q + 1, q))]
    return Basis((entangler, "rz", "sx", "x"), tuple(edges))


def native_block(program: GateProgram, chain: Device, fractional: bool = False) -> QuantumCircuit:
    """The block's rotations on qubits 0 … N − 1 of a chain, with no SWAP. Do not modify it."""
    gates, edges = line_basis(chain.gate, program.n_qubits)
    if chain.gate != "cz":  # CZ has no direction, so there one template serves every tile
        edges = tuple((coupler.first, coupler.second) for coupler in chain.couplers)
    if fractional:
        gates = (*gates, "rzz")
    return block_in(program, Basis(gates, edges), fractional)


@lru_cache(maxsize=64)
def block_in(program: GateProgram, basis: Basis, fractional: bool = False) -> QuantumCircuit:
    """The block's rotations in these gates. Do not modify it."""
    return translated(rotations_circuit(program, fractional), basis)


def rotations_circuit(program: GateProgram, fractional: bool = False) -> QuantumCircuit:
    """The block's rotations, from CZ gates or, if `fractional`, from RZZ gates."""
    circuit, slots = QuantumCircuit(program.n_qubits), slot_vector(program.n_slots)
    for gate in program.block:
        if isinstance(gate, Unitary):
            _unitary(circuit, gate, fractional)
        if not isinstance(gate, Rotation):
            continue
        if gate.kind == Kind.PHASE:
            append_gates(circuit, [gate], slots)
            continue
        angle, pair = angle_of(gate, slots), (gate.qubit, gate.qubit + 1)
        if gate.kind == Kind.PAIR:
            _pair(circuit, angle, *pair)
        elif fractional:
            _fractional_hop(circuit, angle, *pair)
            if gate.pair:
                _fractional_pair(circuit, gate.pair, *pair)
        elif gate.pair:
            _hop_and_pair(circuit, angle, gate.pair, *pair)
        else:
            _hop(circuit, angle, *pair)
        # Without this the scheduler delays the last pulses, and qubits wait in a rotated basis,
        # where dephasing flips them.
        circuit.barrier(pair)
    return circuit


def fractional_gates(program: GateProgram) -> int:
    """The two-qubit gates of one block, on a device that runs RZZ."""
    return rotations_circuit(program, fractional=True).num_nonlocal_gates()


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
    direct = passes.GateDirection(CouplingMap(basis.edges))
    native = PassManager([passes.InverseCancellation(), *translate, direct, *translate]).run(
        circuit
    )
    while (shorter := PassManager(simplify).run(native)).size() < native.size():
        native = shorter
    return shorter


def _unitary(circuit: QuantumCircuit, gate: Unitary, fractional: bool) -> None:
    if len(gate.qubits) == 1:
        circuit.unitary(gate.matrix, gate.qubits)
    elif fractional:
        _fractional_unitary(circuit, gate)
    else:
        circuit.compose(gate.from_cz, gate.qubits, inplace=True)
    if gate.two_qubit_gates:
        circuit.barrier(gate.qubits)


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


def _hop_and_pair(circuit: QuantumCircuit, angle: float, pair: float, a: int, b: int) -> None:
    """Three CZ. A CX turns XX, ZZ and YY into X_a, Z_b and −X_a·Z_b, and a CZ the last into −X_a.

    That CX and the first CZ together are a controlled Y, which is one CZ between √X gates.
    """
    circuit.sx(b)
    circuit.cz(a, b)
    circuit.sxdg(b)
    circuit.s(a)
    circuit.rx(-angle / 2, a)
    circuit.cz(a, b)
    circuit.rx(angle / 2, a)
    circuit.rz(pair / 2, b)
    circuit.h(b)
    circuit.cz(a, b)
    circuit.h(b)
    circuit.rz(-pair / 2, [a, b])


def _fractional_pair(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """exp(−i·angle·n_a·n_b), from one RZZ."""
    angle = remainder(angle, 2 * pi)
    _signed_rzz(circuit, angle / 2, a, b)
    circuit.rz(-angle / 2, [a, b])


def _signed_rzz(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """A device takes only positive angles, and X on one qubit changes the sign of ZZ."""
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
