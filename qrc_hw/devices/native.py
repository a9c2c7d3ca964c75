"""Gate programs in a device's own gates."""

from functools import lru_cache
from math import pi

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.transpiler import CouplingMap

from qrc_hw.circuits.program import GateProgram, Kind, Rotation
from qrc_hw.circuits.to_qiskit import angle_of, append_gates
from qrc_hw.devices.device import Device


def native_block(program: GateProgram, chain: Device, fractional: bool = False) -> QuantumCircuit:
    """The block's rotations on qubits 0 … N − 1 of a chain, with no SWAP. Do not modify it."""
    edges = [(coupler.first, coupler.second) for coupler in chain.couplers]
    if chain.gate == "cz":  # it has no direction, so one template serves every tile
        edges = [pair for q in range(len(edges)) for pair in ((q, q + 1), (q + 1, q))]
    return _transpiled(program, chain.gate, tuple(edges), fractional)


@lru_cache(maxsize=64)
def _transpiled(
    program: GateProgram, entangler: str, edges: tuple[tuple[int, int], ...], fractional: bool
) -> QuantumCircuit:
    circuit, slots = QuantumCircuit(program.n_qubits), ParameterVector("theta", program.n_slots)
    for gate in program.block:
        if isinstance(gate, Rotation) and gate.kind != Kind.PHASE:
            hop, pair = _fractional_hop if fractional else _hop, (gate.qubit, gate.qubit + 1)
            (hop if gate.kind == Kind.HOP else _pair)(circuit, angle_of(gate, slots), *pair)
            # Without this the scheduler delays the last pulses, and qubits wait in a rotated
            # basis, where dephasing flips them.
            circuit.barrier(pair)
        elif isinstance(gate, Rotation):
            append_gates(circuit, [gate], slots)
    native = transpile(
        circuit,
        basis_gates=[entangler, "rz", "sx", "x", *["rzz"] * fractional],
        coupling_map=CouplingMap(edges),
        initial_layout=list(range(program.n_qubits)),
        routing_method="none",
        optimization_level=1,  # higher levels drop small entangling rotations
        seed_transpiler=0,
    )
    return QuantumCircuit(program.n_qubits).compose(native)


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


def _fractional_hop(circuit: QuantumCircuit, angle: float, a: int, b: int) -> None:
    """Two RZZ, whose angle must be positive: Z on one qubit changes the sign of XX + YY."""
    negative = isinstance(angle, float) and angle < 0
    half = (-angle if negative else angle) / 2
    circuit.rz(pi * negative, a)
    circuit.h([a, b])
    circuit.rzz(half, a, b)
    circuit.h([a, b])
    circuit.sx([a, b])
    circuit.rzz(half, a, b)
    circuit.sxdg([a, b])
    circuit.rz(pi * negative, a)
