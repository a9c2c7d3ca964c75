"""Ideal circuits with an interaction, on the amplitudes of a fixed number of particles."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.operations import Kind
from qrc_hw.circuits.program import Circuits
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.loop import GateArrays, Span, gate_arrays, run_each_circuit, turn_of


class _Sector(NamedTuple):
    """The states as bit masks, and for each qubit q some positions among them."""

    states: np.ndarray
    filled: np.ndarray  # where q is occupied
    movers: np.ndarray  # where q is occupied and q + 1 is empty
    twins: np.ndarray  # the same states after the hop
    pairs: np.ndarray  # where both are occupied


def amplitude_probabilities(circuits: Circuits, chain: None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    program = circuits.program
    sector = _sector(program.n_qubits, len(program.occupied))
    start = (sector.states == sum(1 << qubit for qubit in program.occupied)).astype(complex)
    return _run(sector, start, gate_arrays(program), circuits.slots, circuits.stops)


@lru_cache(maxsize=2)
def _sector(n_qubits: int, n_particles: int) -> _Sector:
    states = np.flatnonzero(np.bitwise_count(np.arange(2**n_qubits)) == n_particles)

    def where(bits: int, pattern: int, n_places: int) -> np.ndarray:
        return np.array([np.flatnonzero(states >> q & bits == pattern) for q in range(n_places)])

    movers, twins, pairs = (where(3, pattern, n_qubits - 1) for pattern in (1, 2, 3))
    return _Sector(states, where(1, 1, n_qubits), movers, twins, pairs)


@kernel
def _run(
    sector: _Sector, start: np.ndarray, gates: GateArrays, slots: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    out = np.zeros((len(slots), len(stops), 1 << len(sector.filled)))
    context = sector, gates, np.full((len(gates.kind), 3), np.nan)
    run_each_circuit(_apply, _observe, context, start, gates.parts, slots, stops, out)
    return out


@kernel
def _observe(context: tuple, state: np.ndarray, out: np.ndarray) -> None:
    for at, outcome in enumerate(context[0].states):
        out[outcome] = state[at].real ** 2 + state[at].imag ** 2


@kernel
def _apply(context: tuple, state: np.ndarray, span: Span, row: np.ndarray) -> None:
    sector, gates, turns = context
    for gate in range(*span):
        (c, s), q = turn_of(gates, gate, row, turns), gates.qubit[gate]
        if gates.kind[gate] == Kind.PHASE.value:
            _multiply(state, sector.filled, q, complex(c, -s))
        elif gates.kind[gate] == Kind.PAIR.value:
            _multiply(state, sector.pairs, q, complex(c, -s))
        else:
            for index in range(sector.movers.shape[1]):
                a, b = sector.movers[q, index], sector.twins[q, index]
                x, y = state[a], state[b]
                state[a] = complex(c * x.real + s * y.imag, c * x.imag - s * y.real)
                state[b] = complex(c * y.real + s * x.imag, c * y.imag - s * x.real)
            if gates.numbers[gate, 2]:
                _multiply(state, sector.pairs, q, np.exp(-1j * gates.numbers[gate, 2]))


@kernel
def _multiply(state: np.ndarray, places: np.ndarray, q: int, factor: complex) -> None:
    for index in range(places.shape[1]):
        state[places[q, index]] *= factor
