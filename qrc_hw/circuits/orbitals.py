"""The orbitals of closed, free fermions: how they evolve, and the gates that prepare them.

Each orbital obeys dψ/dt = −i·h(t)·ψ.

Any Slater state of k particles comes from |1…10…0⟩ by k(N − k) hops, each followed by a phase.
Orbital i starts on qubit i and is spread over the next N − k qubits, one hop at a time. The last
orbital goes first, and each of the others follows one layer behind.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.chebyshev import Expansion, bound_on, by_amplitude, plan_expansion
from qrc_hw.circuits.operations import Angle, Kind, Rotation
from qrc_hw.circuits.orbital_table import OrbitalTable, evolve_by_table, orbital_table
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import Lanes, fma, kernel, lanes_of, load, splat, store, vectors

_LANES = lanes_of(8)
_TOLERANCE = 1e-14  # per step; in a closed chain nothing damps the errors that add up


class _Hops(NamedTuple):
    """h_jk off the diagonal. Those of site j run from start[j] up to start[j + 1]."""

    start: np.ndarray
    target: np.ndarray
    real: np.ndarray
    imaginary: np.ndarray  # empty if h is real


@lru_cache(maxsize=16)
def one_body_energies(reservoir: Reservoir) -> np.ndarray:
    """The energy of each orbital without input, ascending."""
    return np.linalg.eigvalsh(reservoir.one_body())


@lru_cache(maxsize=16)
def _hops_of(reservoir: Reservoir) -> _Hops:
    h = csr_array(reservoir.one_body() - np.diag(reservoir.potential))
    imaginary = h.data.imag.copy() if h.data.imag.any() else np.zeros(0)
    start, target = (indices.astype(np.uint64) for indices in (h.indptr, h.indices))
    return _Hops(start, target, h.data.real.copy(), imaginary)


def evolve_orbitals(
    reservoir: Reservoir, feed: Feed, orbitals: np.ndarray, kicks: np.ndarray | None = None
) -> np.ndarray:
    """The orbitals at each reading, (n_signals, n_readings, n_sites, n_orbitals), up to a phase.

    They start as `orbitals`, which all signals share unless it has a first axis for those.
    `kicks`, (n_signals, n_kicks, n_sites), are extra phases at the start of equal stretches of
    time, which end at the last reading and divide the time between readings.
    """
    kicks = np.empty((len(feed), 0, reservoir.n_sites)) if kicks is None else kicks
    per_node = kicks.shape[1] // int(feed.read_at[-1] + 1)
    start = np.ascontiguousarray(orbitals, dtype=complex).reshape(-1, *orbitals.shape[-2:])
    if not per_node and (table := _table_for(reservoir, feed, np.abs(feed.signals).max())):
        return evolve_by_table(table, start, feed.signals, feed.read_at, reservoir.n_nodes)
    evolved = np.empty((len(feed), len(feed.read_at), *start.shape[1:]), complex)
    for amplitude, rows in by_amplitude(feed.signals):
        evolve = orbital_evolver(reservoir, feed, amplitude, per_node)
        own = start if len(start) == 1 else start[rows]
        evolved[rows] = evolve(own, feed.signals[rows], np.exp(1j * kicks[rows]))
    return evolved


def orbital_evolver(
    reservoir: Reservoir, like: Feed, amplitude: float, kicks_per_node: int = 0
) -> Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    """What evolves orbitals under signals like this feed's, of at most this amplitude.

    It takes complex orbitals (1 or n_signals, n_sites, n_orbitals), the signals, and exp(i·kicks).
    """
    if not kicks_per_node and (table := _table_for(reservoir, like, amplitude)):
        read_at, n_nodes = like.read_at, reservoir.n_nodes
        return lambda start, signals, _: evolve_by_table(table, start, signals, read_at, n_nodes)
    lowest, highest = one_body_energies(reservoir)[[0, -1]]
    potential, hops = np.array(reservoir.potential) - (lowest + highest) / 2, _hops_of(reservoir)
    (channels, qubits), kappa = reservoir.inputs(like.n_channels), reservoir.kappa
    frequency = (highest - lowest) / 2 + abs(kappa) * amplitude
    expansion = plan_expansion(
        frequency, 0.0, reservoir.hold, reservoir.n_nodes, _TOLERANCE, kicks_per_node
    )
    stops = expansion.stops(like.read_at, reservoir.n_nodes)

    def evolve(start: np.ndarray, signals: np.ndarray, turns: np.ndarray) -> np.ndarray:
        drive = kappa * signals.take(channels, axis=2)
        return _evolve(start, hops, potential, qubits, drive, turns, expansion, stops, _LANES)

    return evolve


def _table_for(reservoir: Reservoir, feed: Feed, amplitude: float) -> OrbitalTable | None:
    """The table with the longest stretches that end at all readings, if there can be one."""
    if feed.n_channels > 1:
        return None
    n_nodes = math.gcd(reservoir.n_nodes, np.gcd.reduce(feed.read_at + 1))
    return orbital_table(reservoir, n_nodes, float(bound_on(amplitude)))


@kernel
def _evolve(
    start: np.ndarray,
    hops: _Hops,
    potential: np.ndarray,
    qubits: np.ndarray,
    drive: np.ndarray,
    turns: np.ndarray,
    expansion: Expansion,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    _, n_sites, n_orbitals = start.shape
    n_rows, n_terms = expansion.coefficients.shape
    width, n_pieces = len(lanes), stops[-1] // n_rows + 1
    pieces_per_turn = n_pieces // max(1, turns.shape[1])
    size = 2 * n_sites  # real and imaginary parts
    out = np.empty((len(drive), len(stops), n_sites, n_orbitals), np.complex128)
    terms, summed = vectors(n_terms * size, lanes), vectors(size, lanes)
    energies = vectors(n_sites, lanes)
    for site in range(n_sites):
        store(energies, site, splat(potential[site], lanes))

    # Each lane has one orbital of one signal.
    n_runs = len(drive) * n_orbitals
    signal_of, orbital_of = np.empty(width, np.int64), np.empty(width, np.int64)
    for first in range(0, n_runs, width):
        live, reading = min(width, n_runs - first), 0
        for lane in range(live):
            signal_of[lane], orbital_of[lane] = divmod(first + lane, n_orbitals)
            for site in range(n_sites):
                at, own = 2 * site * width + lane, min(signal_of[lane], len(start) - 1)
                amplitude = start[own, site, orbital_of[lane]]
                terms[at], terms[at + width] = amplitude.real, amplitude.imag
        for piece in range(n_pieces):
            if turns.shape[1] and piece % pieces_per_turn == 0:
                for lane in range(live):
                    for site in range(n_sites):
                        at = 2 * site * width + lane
                        amplitude = complex(terms[at], terms[at + width])
                        amplitude *= turns[signal_of[lane], piece // pieces_per_turn, site]
                        terms[at], terms[at + width] = amplitude.real, amplitude.imag
            step = piece // expansion.pieces
            for channel, site in enumerate(qubits):
                for lane in range(live):
                    value = drive[signal_of[lane], step, channel]
                    energies[site * width + lane] = potential[site] + value
            _fill_terms(terms, hops, energies, n_terms, expansion.frequency, lanes)
            while reading < len(stops) and stops[reading] // n_rows == piece:
                _sum(terms, expansion.coefficients, stops[reading] % n_rows, size, summed, lanes)
                for lane in range(live):
                    for site in range(n_sites):
                        at = 2 * site * width + lane
                        amplitude = complex(summed[at], summed[at + width])
                        out[signal_of[lane], reading, site, orbital_of[lane]] = amplitude
                reading += 1
            _sum(terms, expansion.coefficients, n_rows - 1, size, terms, lanes)
    return out


@kernel
def _fill_terms(
    terms: np.ndarray,
    hops: _Hops,
    energies: np.ndarray,
    n_terms: int,
    frequency: float,
    lanes: Lanes,
) -> None:
    start, target, real, imaginary = hops
    n_sites, is_complex = len(start) - 1, len(imaginary) > 0
    size = 2 * n_sites
    for order in range(1, n_terms):
        scale, last = splat((2.0 if order > 1 else 1.0) / frequency, lanes), (order - 1) * size
        for site in range(n_sites):
            at, energy = last + 2 * site, load(energies, site, lanes)
            x, y = energy * load(terms, at, lanes), energy * load(terms, at + 1, lanes)
            for hop in range(start[site], start[site + 1]):
                other = last + 2 * np.int64(target[hop])
                u, v = load(terms, other, lanes), load(terms, other + 1, lanes)
                amplitude = splat(real[hop], lanes)
                x, y = fma(amplitude, u, x), fma(amplitude, v, y)
                if is_complex:
                    amplitude = splat(imaginary[hop], lanes)
                    x, y = x - amplitude * v, fma(amplitude, u, y)
            if order > 1:
                store(terms, at + size, fma(scale, y, load(terms, at - size, lanes)))
                store(terms, at + size + 1, load(terms, at - size + 1, lanes) - scale * x)
            else:
                store(terms, at + size, scale * y)
                store(terms, at + size + 1, splat(0.0, lanes) - scale * x)


@kernel
def _sum(
    terms: np.ndarray, weights: np.ndarray, row: int, size: int, out: np.ndarray, lanes: Lanes
) -> None:
    for at in range(size):
        total = splat(0.0, lanes)
        for order in range(weights.shape[1]):
            weight = splat(weights[row, order], lanes)
            total = fma(weight, load(terms, order * size + at, lanes), total)
        store(out, at, total)


def givens_gates(n_qubits: int, n_particles: int) -> tuple[Rotation, ...]:
    """The gates that prepare a Slater state, with the slots that `givens_angles` fills."""
    reach = n_qubits - n_particles
    moves = [(orbital, step) for orbital in range(n_particles) for step in range(reach)]
    gates = []
    for orbital, step in sorted(moves, key=lambda move: (move[1] - move[0], move[0])):
        qubit, slot = orbital + step, 2 * (orbital * reach + step)
        gates.append(Rotation.at(Kind.HOP, qubit, gain=1.0, slot=slot))
        gates.append(Rotation.at(Kind.PHASE, qubit + 1, gain=1.0, slot=slot + 1))
    return tuple(gates)


def preparation_gates(orbitals: np.ndarray) -> tuple[Rotation, ...]:
    """The `givens_gates`, with the constant angles that prepare these orbitals, (N, k)."""
    (angles,) = givens_angles(orbitals[None].astype(complex)).tolist()
    return tuple(
        replace(g, angle=Angle(angles[g.angle.slot])) for g in givens_gates(*orbitals.shape)
    )


@kernel
def givens_angles(states: np.ndarray) -> np.ndarray:
    """The angles (n_states, 2k(N − k)) that prepare orbitals (n_states, N, k). Hops are ≤ π."""
    n_states, n_qubits, n_particles = states.shape
    reach = n_qubits - n_particles
    angles = np.empty((n_states, 2 * n_particles * reach))
    for state in range(n_states):
        orbitals = states[state].copy()
        # Mixing orbitals leaves the state as it is, and confines orbital i to qubits ≤ i + reach.
        for qubit in range(n_qubits - 1, reach, -1):
            for orbital in range(qubit - reach):
                _empty(orbitals[:, orbital + 1], orbitals[:, orbital], qubit)
        for orbital in range(n_particles):
            for step in range(reach - 1, -1, -1):
                qubit, slot = orbital + step, 2 * (orbital * reach + step)
                hop, phase = _empty(orbitals[qubit], orbitals[qubit + 1], orbital)
                angles[state, slot], angles[state, slot + 1] = hop, phase
    return angles


@kernel
def _empty(kept: np.ndarray, emptied: np.ndarray, at: int) -> tuple[float, float]:
    """Undo a phase and a hop on two vectors, so that emptied[at] is 0; return their angles."""
    half = np.arctan2(abs(emptied[at]), abs(kept[at]))
    phase = np.angle(-1j * kept[at] * np.conj(emptied[at]))
    c, s, turn = np.cos(half), 1j * np.sin(half), np.exp(1j * phase)
    for index in range(len(kept)):
        x, y = kept[index], turn * emptied[index]
        kept[index], emptied[index] = c * x + s * y, s * x + c * y
    return 2 * half, phase
