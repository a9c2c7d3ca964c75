"""Circuits of phases and hops alone, followed through the orbitals of a Slater state."""

import numpy as np

from qrc_hw.circuits.program import Circuits, GateArrays, GateProgram, Kind, gate_arrays
from qrc_hw.devices.device import Device
from qrc_hw.model.observables import Pairs
from qrc_hw.simd import kernel
from qrc_hw.solvers.direct import DirectSolver
from qrc_hw.solvers.slater import slater_moments, slater_probabilities, slater_shots
from qrc_hw.streams import uniforms


class Orbitals(DirectSolver):
    """For ideal gates, where all shots of a reading share one state."""

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        orbitals = circuit_orbitals(circuits)
        bits = np.empty((*keys.shape, n_shots, circuits.program.n_qubits), np.uint8)
        for at in np.ndindex(keys.shape):
            bits[at] = slater_shots(orbitals[at], uniforms(keys[at], n_shots, orbitals.shape[-1]))
        return bits

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        return slater_moments([circuit_orbitals(circuits)], pairs)[:, :, None]

    def reading_bytes(self, program: GateProgram, n_moments: int) -> int:
        return 16 * program.n_qubits * len(program.occupied) + 32 * n_moments


def orbital_probabilities(circuits: Circuits, chain: None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    return slater_probabilities(circuit_orbitals(circuits))


def circuit_orbitals(circuits: Circuits) -> np.ndarray:
    """The orbitals at each stop, (n_circuits, n_stops, n_qubits, n_orbitals)."""
    program = circuits.program
    start = np.eye(program.n_qubits)[:, program.occupied]
    return _rotate(
        np.ascontiguousarray(start, dtype=complex),
        gate_arrays(program),
        circuits.parameters,
        circuits.stops,
    )


@kernel
def _rotate(
    start: np.ndarray, gates: GateArrays, parameters: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    out = np.empty((len(parameters), len(stops), *start.shape), np.complex128)
    turns = np.full((len(gates.kind), 3), np.nan)
    for circuit, rows in enumerate(parameters):
        orbitals, stop = start.copy(), 0
        _apply(orbitals, gates, 0, gates.opened, rows[0], turns)
        for block in range(stops[-1]):
            _apply(orbitals, gates, gates.opened, gates.closing, rows[block], turns)
            if block + 1 == stops[stop]:
                out[circuit, stop] = orbitals
                _apply(out[circuit, stop], gates, gates.closing, len(turns), rows[block], turns)
                stop += 1
    return out


@kernel
def turn_of(
    gates: GateArrays, gate: int, row: np.ndarray, turns: np.ndarray
) -> tuple[float, float]:
    """The cosine and sine that a gate turns by. `turns` keeps them, with the angle, for reuse."""
    angle = gates.numbers[gate, 0]
    if gates.slot[gate] >= 0:
        angle += gates.numbers[gate, 1] * row[gates.slot[gate]]
    if angle != turns[gate, 0]:
        turn = angle / 2 if gates.kind[gate] == Kind.HOP.value else angle
        turns[gate, 0], turns[gate, 1], turns[gate, 2] = angle, np.cos(turn), np.sin(turn)
    return turns[gate, 1], turns[gate, 2]


@kernel
def _apply(
    orbitals: np.ndarray,
    gates: GateArrays,
    first: int,
    end: int,
    row: np.ndarray,
    turns: np.ndarray,
) -> None:
    for gate in range(first, end):
        (c, s), q = turn_of(gates, gate, row, turns), gates.qubit[gate]
        hop = gates.kind[gate] == Kind.HOP.value
        for k in range(orbitals.shape[1]):
            x = orbitals[q, k]
            y = orbitals[q + 1, k] if hop else x
            orbitals[q, k] = complex(c * x.real + s * y.imag, c * x.imag - s * y.real)
            if hop:
                orbitals[q + 1, k] = complex(c * y.real + s * x.imag, c * y.imag - s * x.real)
