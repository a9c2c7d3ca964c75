"""Circuits of phases and hops alone, followed through the orbitals of a Slater state."""

import numpy as np

from qrc_hw.circuits.program import Circuits, GateArrays, Kind, gate_arrays
from qrc_hw.simd import kernel
from qrc_hw.solvers.slater import slater_probabilities


def orbital_probabilities(circuits: Circuits) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    return slater_probabilities(circuit_orbitals(circuits))


def circuit_orbitals(circuits: Circuits, start: np.ndarray | None = None) -> np.ndarray:
    """The orbitals at each stop, (n_circuits, n_stops, n_qubits, n_orbitals).

    They begin as `start`, by default the program's occupied qubits.
    """
    program = circuits.program
    if start is None:
        start = np.eye(program.n_qubits)[:, program.occupied]
    return _rotate(
        np.ascontiguousarray(start, dtype=complex),
        gate_arrays(program.block),
        circuits.parameters,
        circuits.stops,
    )


@kernel
def _rotate(
    start: np.ndarray, gates: GateArrays, parameters: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    n_qubits, n_orbitals = start.shape
    out = np.empty((len(parameters), len(stops), n_qubits, n_orbitals), np.complex128)
    angles = np.full(len(gates.kind), np.nan)
    cosines, sines = np.empty_like(angles), np.empty_like(angles)
    for circuit in range(len(parameters)):
        orbitals, stop = start.copy(), 0
        for block in range(stops[-1]):
            for gate in range(len(angles)):
                angle, q = gates.numbers[gate, 0], gates.qubit[gate]
                if gates.slot[gate] >= 0:
                    angle += gates.numbers[gate, 1] * parameters[circuit, block, gates.slot[gate]]
                hop = gates.kind[gate] == Kind.HOP.value
                if angle != angles[gate]:
                    angles[gate] = angle
                    turn = angle / 2 if hop else angle
                    cosines[gate], sines[gate] = np.cos(turn), np.sin(turn)
                c, s = cosines[gate], sines[gate]
                for k in range(n_orbitals):
                    x = orbitals[q, k]
                    y = orbitals[q + 1, k] if hop else x
                    orbitals[q, k] = complex(c * x.real + s * y.imag, c * x.imag - s * y.real)
                    if hop:
                        real, imaginary = c * y.real + s * x.imag, c * y.imag - s * x.real
                        orbitals[q + 1, k] = complex(real, imaginary)
            if block + 1 == stops[stop]:
                out[circuit, stop] = orbitals
                stop += 1
    return out
