"""Noisy programs on a density matrix's blocks of equal particle number.

Every gate and channel commutes with a common Z rotation, so no other elements ever appear. A block
is kept as the real matrix R = Re ρ + Im ρ, in the gauge c_j → i^j·c_j, where a hop is a real
rotation. Gates that only rescale elements are gathered, and applied in one pass when due.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.operations import Kind
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_device_noise
from qrc_hw.simd import (
    Lanes,
    Starts,
    fma,
    kernel,
    lanes_of,
    load,
    load_starts,
    splat,
    store,
    vectors,
)
from qrc_hw.solvers.gates.loop import (
    GateArrays,
    Span,
    by_lane,
    copy_array,
    copy_watched,
    run_blocks,
)
from qrc_hw.solvers.gates.noisy_hops import N_ENTRIES, Channels, joined

WIDTH = 8  # circuits at once
_WIDE_ELEMENTS = 3_000_000  # larger states take one circuit at a time, to spare memory

Ends = tuple[np.ndarray, np.ndarray]  # the states a and b of some elements ρ_ab


class _Basis(NamedTuple):
    """The blocks' layout. States are bit masks; element (a, b) is at row[a] + column[b]."""

    states: np.ndarray  # block after block
    first: np.ndarray  # where each block starts in `states`, and where the last ends
    row: np.ndarray
    column: np.ndarray
    size: int
    n_qubits: int


class _Pending(NamedTuple):
    """Diagonal gates that have not been applied yet."""

    phases: np.ndarray  # (n_qubits, lanes)
    pair_phases: np.ndarray  # (n_qubits,)
    coherence: np.ndarray  # (n_qubits,)
    due: np.ndarray  # (n_qubits,): whether a hop on this qubit must wait for them


_State = tuple[np.ndarray, _Pending]


def state_bytes(n_elements: int) -> int:
    """The memory for blocks with so many elements in all."""
    return 8 * n_elements * _width(n_elements)


def _width(n_elements: int) -> int:
    return WIDTH if n_elements <= _WIDE_ELEMENTS else 1


def block_probabilities(circuits: Circuits, chain: Device | None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    program = circuits.program if chain is None else with_device_noise(circuits.program, chain)
    k = len(program.occupied)
    sectors = range(k, k + 1) if program.conserves_number else range(program.n_qubits + 1)
    basis = _basis(program.n_qubits, sectors)
    bits = np.array([sum(1 << qubit for qubit in program.occupied)])
    start = Starts(_places(basis, bits, bits), np.ones((1, 1)))
    diagonal, lanes = _places(basis, basis.states, basis.states), lanes_of(_width(basis.size))
    probabilities = np.zeros((len(circuits), len(circuits.stops), 2**program.n_qubits))
    probabilities[..., basis.states] = _run(
        basis, start, diagonal, False, *joined(program), circuits.slots, circuits.stops, lanes
    )
    return probabilities


def one_block(
    program: Program, chain: Device | None, placed: Ends, watched: Ends
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The function from rows of the placed elements and of slots, to the watched elements."""
    gates = joined(program if chain is None else with_device_noise(program, chain))
    basis = _basis(program.n_qubits, range(program.n_qubits + 1))
    places, seen = _places(basis, *placed), _places(basis, *watched)
    once, lanes = np.ones(1, np.int64), lanes_of(_width(basis.size))

    def run(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        starts, slots = Starts(places, values), np.ascontiguousarray(rows[:, None])
        return _run(basis, starts, seen, True, *gates, slots, once, lanes)[:, 0]

    return run


def _places(basis: _Basis, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return basis.row[rows] + basis.column[columns]


@lru_cache(maxsize=4)
def _basis(n_qubits: int, sectors: range) -> _Basis:
    weights = np.bitwise_count(np.arange(2**n_qubits))
    blocks = [np.flatnonzero(weights == k) for k in sectors]
    row, column, size = np.zeros(2**n_qubits, np.int64), np.zeros(2**n_qubits, np.int64), 0
    for block in blocks:
        column[block] = np.arange(len(block))
        row[block] = size + column[block] * len(block)
        size += len(block) ** 2
    first = np.cumsum([0, *map(len, blocks)])
    return _Basis(np.concatenate(blocks), first, row, column, size, n_qubits)


@kernel
def _run(
    basis: _Basis,
    starts: Starts,
    watched: np.ndarray,
    watches_coherences: bool,
    gates: GateArrays,
    channels: Channels,
    slots: np.ndarray,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    width, parts = len(lanes), gates.parts
    out = np.empty((len(slots), len(stops), len(watched)))
    context = basis, gates, channels, watched, watches_coherences, lanes
    state = spare = vectors(basis.size, lanes), _new_pending(basis, lanes)
    if len(stops) > 1 and parts.closing[0] < parts.closing[1]:
        spare = vectors(basis.size, lanes), _new_pending(basis, lanes)
    for first in range(0, len(slots), width):
        load_starts(state[0], starts, first, len(lanes))
        _clear(state[1])
        own, found = by_lane(slots, first, lanes), by_lane(out, first, lanes)
        run_blocks(_apply, _copy, _observe, context, state, spare, parts, own, stops, found)
    return out


@kernel
def _new_pending(basis: _Basis, lanes: Lanes) -> _Pending:
    n = basis.n_qubits
    return _Pending(np.zeros((n, len(lanes))), np.zeros(n), np.ones(n), np.zeros(n, np.bool_))


@kernel
def _clear(pending: _Pending) -> None:
    pending.phases[:] = 0.0
    pending.pair_phases[:] = 0.0
    pending.coherence[:] = 1.0
    pending.due[:] = False


@kernel
def _copy(state: _State, spare: _State) -> None:
    copy_array(state[0], spare[0])
    copy_array(state[1].phases, spare[1].phases)
    copy_array(state[1].pair_phases, spare[1].pair_phases)
    copy_array(state[1].coherence, spare[1].coherence)
    copy_array(state[1].due, spare[1].due)


@kernel
def _observe(context: tuple, state: _State, out: np.ndarray) -> None:
    (basis, _, _, watched, watches_coherences, lanes), (rho, pending) = context, state
    if watches_coherences:
        _flush(basis, rho, pending, vectors(2 << basis.n_qubits, lanes), lanes)
    copy_watched(rho, watched, out, lanes)


@kernel
def _apply(context: tuple, state: _State, span: Span, rows: np.ndarray) -> None:
    """Apply some of the gates, with a row of slots for each lane that is in use."""
    (basis, gates, channels, _, _, lanes), (rho, pending) = context, state
    width, matrix = len(lanes), vectors(N_ENTRIES, lanes)
    turn, factors = vectors(2, lanes), vectors(2 << basis.n_qubits, lanes)
    angles, scratch = np.zeros(width), np.empty((2, len(basis.states) + 1), np.uint64)
    for gate in range(*span):
        kind, q, numbers = gates.kind[gate], gates.qubit[gate], gates.numbers[gate]
        angles[:] = numbers[0]
        if gates.slot[gate] >= 0:
            for lane in range(len(rows)):
                angles[lane] += numbers[1] * rows[lane, gates.slot[gate]]

        if kind == Kind.PHASE.value:
            pending.phases[q] += angles
            pending.due[q] = True
        elif kind == Kind.PAIR.value:
            pending.pair_phases[q] += numbers[0]
            pending.due[q : q + 2] = True
        elif kind == Kind.RELAX.value:
            if numbers[0] or numbers[1]:
                # Changing an occupation does not commute with an interaction.
                if pending.pair_phases[max(0, q - 1) : q + 1].any():
                    _flush(basis, rho, pending, factors, lanes)
                _relax(basis, rho, q, numbers[0], numbers[1], scratch, lanes)
            pending.coherence[q] *= numbers[2]
            pending.due[q] = True
        else:
            if pending.due[q] or pending.due[q + 1]:
                _flush(basis, rho, pending, factors, lanes)
            for lane in range(width):
                turn[lane], turn[width + lane] = np.cos(angles[lane] / 2), np.sin(angles[lane] / 2)
            if channels.is_noisy[gate]:
                _sum_terms(channels.terms[gate], turn, matrix, lanes)
                _mix(basis, rho, q, matrix, scratch, lanes)
            else:
                _hop(basis, rho, q, turn, scratch, lanes)
            if numbers[2]:
                pending.pair_phases[q] += numbers[2]
                pending.due[q : q + 2] = True


@kernel
def _flush(
    basis: _Basis, rho: np.ndarray, pending: _Pending, factors: np.ndarray, lanes: Lanes
) -> None:
    """Multiply ρ_ab by the phases of a and b, and by the coherence kept where they differ."""
    width = len(lanes)
    kept = np.empty(1 << basis.n_qubits)
    kept[0] = 1.0
    store(factors, 0, splat(1.0, lanes))
    store(factors, 1, splat(0.0, lanes))
    for q in range(basis.n_qubits):
        bit = 1 << q
        for lower in range(bit):
            if lower == 0 or lower == bit >> 1:  # from here on, qubit q − 1 is occupied too
                extra = pending.pair_phases[q - 1] if lower else 0.0
                for lane in range(width):
                    angle, at = pending.phases[q, lane] + extra, 2 * (bit | lower) * width + lane
                    factors[at], factors[at + width] = np.cos(angle), np.sin(angle)
                c = load(factors, 2 * (bit | lower), lanes)
                s = load(factors, 2 * (bit | lower) + 1, lanes)
            x, y = load(factors, 2 * lower, lanes), load(factors, 2 * lower + 1, lanes)
            store(factors, 2 * (bit | lower), c * x - s * y)
            store(factors, 2 * (bit | lower) + 1, c * y + s * x)
            kept[bit | lower] = kept[lower] * pending.coherence[q]

    for block in range(len(basis.first) - 1):
        states = basis.states[basis.first[block] : basis.first[block + 1]]
        corner, size = basis.row[states[0]], len(states)
        for i in range(size):
            a = states[i]
            cos_a, sin_a = load(factors, 2 * a, lanes), load(factors, 2 * a + 1, lanes)
            for j in range(i, size):
                b = states[j]
                cos_b, sin_b = load(factors, 2 * b, lanes), load(factors, 2 * b + 1, lanes)
                factor = splat(kept[np.uint64(a ^ b)], lanes)
                c = factor * fma(cos_a, cos_b, sin_a * sin_b)
                s = factor * (sin_a * cos_b - cos_a * sin_b)
                ab, ba = corner + i * size + j, corner + j * size + i
                x, y = load(rho, ab, lanes), load(rho, ba, lanes)
                store(rho, ab, c * x - s * y)
                store(rho, ba, fma(s, x, c * y))
    _clear(pending)


@kernel
def _select(basis: _Basis, block: int, bits: int, pattern: int, into: np.ndarray) -> np.ndarray:
    """The states of a block that show this pattern on these bits."""
    count = 0
    for state in basis.states[basis.first[block] : basis.first[block + 1]]:
        into[count] = state
        count += state & bits == pattern
    return into[:count]


@kernel
def _hop(
    basis: _Basis, rho: np.ndarray, q: int, turn: np.ndarray, scratch: np.ndarray, lanes: Lanes
) -> None:
    """R → O·R·Oᵀ, where O mixes each state that has a particle on q with its twin on q + 1."""
    c, s = load(turn, 0, lanes), load(turn, 1, lanes)
    row, column, bond = basis.row, basis.column, np.uint64(3 << q)
    for block in range(len(basis.first) - 1):
        movers = _select(basis, block, 3 << q, 1 << q, scratch[0])
        n_empty = len(_select(basis, block, 3 << q, 0, scratch[1]))
        n_full = len(_select(basis, block, 3 << q, 3 << q, scratch[1, n_empty:]))
        resting = scratch[1, : n_empty + n_full]
        for a in movers:
            top, bottom = row[a], row[a ^ bond]
            for b in movers:
                left, right = column[b], column[b ^ bond]
                w, x = load(rho, top + left, lanes), load(rho, top + right, lanes)
                y, z = load(rho, bottom + left, lanes), load(rho, bottom + right, lanes)
                w, x, y, z = c * w - s * y, c * x - s * z, fma(s, w, c * y), fma(s, x, c * z)
                store(rho, top + left, c * w - s * x)
                store(rho, top + right, fma(s, w, c * x))
                store(rho, bottom + left, c * y - s * z)
                store(rho, bottom + right, fma(s, y, c * z))
            for b in resting:
                x, y = load(rho, top + column[b], lanes), load(rho, bottom + column[b], lanes)
                store(rho, top + column[b], c * x - s * y)
                store(rho, bottom + column[b], fma(s, x, c * y))
        for a in resting:
            for b in movers:
                left, right = row[a] + column[b], row[a] + column[b ^ bond]
                x, y = load(rho, left, lanes), load(rho, right, lanes)
                store(rho, left, c * x - s * y)
                store(rho, right, fma(s, x, c * y))


@kernel
def _relax(
    basis: _Basis,
    rho: np.ndarray,
    q: int,
    up: float,
    down: float,
    scratch: np.ndarray,
    lanes: Lanes,
) -> None:
    """Move weight between the elements with q empty on both sides and those with it full."""
    row, column, bit = basis.row, basis.column, np.uint64(1 << q)
    for block in range(len(basis.first) - 1):
        states = _select(basis, block, 1 << q, 0, scratch[0])
        for a in states:
            empty_row, full_row = row[a], row[a | bit]
            for b in states:
                empty, full = empty_row + column[b], full_row + column[b | bit]
                x, y = load(rho, empty, lanes), load(rho, full, lanes)
                flow = splat(down, lanes) * y - splat(up, lanes) * x
                store(rho, empty, x + flow)
                store(rho, full, y - flow)


@kernel
def _sum_terms(terms: np.ndarray, turn: np.ndarray, matrix: np.ndarray, lanes: Lanes) -> None:
    """Fill in each lane's noisy hop, from the cosine and sine of half its angle."""
    c, s = load(turn, 0, lanes), load(turn, 1, lanes)
    factors = (splat(1.0, lanes), c, s, c * c - s * s, c * s + c * s)
    for entry in range(N_ENTRIES):
        total = splat(0.0, lanes)
        for term in range(5):
            total = fma(splat(terms[term, entry], lanes), factors[term], total)
        store(matrix, entry, total)


@kernel
def _mix(
    basis: _Basis, rho: np.ndarray, q: int, matrix: np.ndarray, scratch: np.ndarray, lanes: Lanes
) -> None:
    """Apply a noisy hop to qubits q and q + 1.

    Their elements mix in groups, by how many more particles the row has there than the column.
    """
    row, column = basis.row, basis.column
    low, high, both = np.uint64(1 << q), np.uint64(2 << q), np.uint64(3 << q)
    kept = load(matrix, N_ENTRIES - 1, lanes)
    for block in range(len(basis.first) - 3):
        rests = _select(basis, block, 3 << q, 0, scratch[0])
        for a in rests:
            r0, r1, r2, r3 = row[a], row[a | low], row[a | high], row[a | both]
            for b in rests:
                c0, c1, c2, c3 = column[b], column[b | low], column[b | high], column[b | both]
                _mix_six(rho, (r0 + c0, r1 + c1, r2 + c2, r3 + c3, r1 + c2, r2 + c1), matrix, lanes)
        fuller = _select(basis, block + 1, 3 << q, 0, scratch[1])
        for a in fuller:
            r0, r1, r2 = row[a], row[a | low], row[a | high]
            for b in rests:
                c1, c2, c3 = column[b | low], column[b | high], column[b | both]
                _mix_four(rho, (r0 + c1, r0 + c2, r1 + c3, r2 + c3), matrix, lanes)
        for a in rests:
            r1, r2, r3 = row[a | low], row[a | high], row[a | both]
            for b in fuller:
                c0, c1, c2 = column[b], column[b | low], column[b | high]
                _mix_four(rho, (r1 + c0, r2 + c0, r3 + c1, r3 + c2), matrix, lanes)
        for a in _select(basis, block + 2, 3 << q, 0, scratch[1]):
            for b in rests:
                ab, ba = row[a] + column[b | both], row[b | both] + column[a]
                store(rho, ab, kept * load(rho, ab, lanes))
                store(rho, ba, kept * load(rho, ba, lanes))


@kernel
def _mix_six(rho: np.ndarray, at: tuple[int, ...], matrix: np.ndarray, lanes: Lanes) -> None:
    u, v, w = load(rho, at[0], lanes), load(rho, at[1], lanes), load(rho, at[2], lanes)
    x, y, z = load(rho, at[3], lanes), load(rho, at[4], lanes), load(rho, at[5], lanes)
    for i in range(6):
        total = load(matrix, 6 * i, lanes) * u
        total = fma(load(matrix, 6 * i + 1, lanes), v, total)
        total = fma(load(matrix, 6 * i + 2, lanes), w, total)
        total = fma(load(matrix, 6 * i + 3, lanes), x, total)
        total = fma(load(matrix, 6 * i + 4, lanes), y, total)
        store(rho, at[i], fma(load(matrix, 6 * i + 5, lanes), z, total))


@kernel
def _mix_four(rho: np.ndarray, at: tuple[int, ...], matrix: np.ndarray, lanes: Lanes) -> None:
    w, x = load(rho, at[0], lanes), load(rho, at[1], lanes)
    y, z = load(rho, at[2], lanes), load(rho, at[3], lanes)
    for i in range(4):
        total = load(matrix, 36 + 4 * i, lanes) * w
        total = fma(load(matrix, 37 + 4 * i, lanes), x, total)
        total = fma(load(matrix, 38 + 4 * i, lanes), y, total)
        store(rho, at[i], fma(load(matrix, 39 + 4 * i, lanes), z, total))
