"""The covariance matrix of Majorana operators, Γ_mn = ⟨−i·γ_m·γ_n⟩, which fixes a Gaussian state.

Qubit q has γ_2q and γ_2q+1, which are its X and its Y behind a Jordan–Wigner string. So its ⟨Z⟩ is
Γ_2q,2q+1. The matrix is antisymmetric, and Γ_mn with m < n is stored at `row_of(n) + m`.

On average, errors only rescale each element, so the matrix's N(2N − 1) numbers obey equations of
their own. That gives every ⟨Z_j⟩ exactly.

For shots, each lane holds one. It draws its own errors, after which its state is still Gaussian.
Pauli errors are never applied. They are kept as a frame, the sign that they give to each qubit's X
and Z, and only change the sense of later rotations and the bits that are read. So all lanes run the
same instructions.
"""

from typing import Any, NamedTuple

import numpy as np

from qrc_hw.random_keys import generator_of, next_uniform
from qrc_hw.simd import Lanes, fma, inlined, kernel, lanes_of, load, splat, store, vectors
from qrc_hw.solvers.gaussian.hop_sequence import N_PAULIS, HopSequence, fill_turns

Vector = Any  # one number in each lane
Turn = tuple[Vector, Vector]  # a cosine and a sine


@inlined
def row_of(majorana: int) -> int:
    """Where the elements between this operator and all lower ones start."""
    return majorana * (majorana - 1) >> 1


@inlined
def z_of(qubit: int) -> int:
    """Where this qubit's ⟨Z⟩ is stored."""
    return row_of(2 * qubit + 1) + 2 * qubit


@kernel
def new_matrix(sequence: HopSequence, lanes: Lanes) -> np.ndarray:
    """Room for a covariance matrix in each lane."""
    return vectors(row_of(2 * len(sequence.start)), lanes)


@inlined
def restart(matrix: np.ndarray, sequence: HopSequence, lanes: Lanes) -> None:
    """Go back to the initial bits."""
    for n in range(2 * len(sequence.start)):
        for m in range(2 * sequence.lowest[n >> 1], n):
            store(matrix, row_of(n) + m, splat(0.0, lanes))
    for qubit, z in enumerate(sequence.start):
        store(matrix, z_of(qubit), splat(z, lanes))


@inlined
def rotate(
    matrix: np.ndarray,
    cone: tuple[int, int, int],
    turns: tuple[Turn, Turn, Turn, Turn],
    lanes: Lanes,
) -> None:
    """A phase on the lower qubit and on the upper one, and then the XX and the YY of a hop.

    Args:
        cone: a row of the sequence's `hops`.
    """
    q, lowest, highest = cone
    r0, r1, r2, r3 = row_of(2 * q), row_of(2 * q + 1), row_of(2 * q + 2), row_of(2 * q + 3)
    for m in range(2 * lowest, 2 * q):
        _rotate_four(matrix, (r0 + m, r1 + m, r2 + m, r3 + m), turns, lanes)
    at = row_of(2 * q + 4) + 2 * q
    for n in range(2 * q + 4, 2 * highest + 2):
        _rotate_four(matrix, (at, at + 1, at + 2, at + 3), turns, lanes)
        at += n

    # Among the pair's own four operators, each rotation turns two pairs of elements.
    r1, r2, r3 = r1 + 2 * q, r2 + 2 * q, r3 + 2 * q
    g01, g02, g12 = load(matrix, r1, lanes), load(matrix, r2, lanes), load(matrix, r2 + 1, lanes)
    g03, g13 = load(matrix, r3, lanes), load(matrix, r3 + 1, lanes)
    g23 = load(matrix, r3 + 2, lanes)
    lower, upper, xx, yy = turns
    (g02, g12), (g03, g13) = _turned(g02, g12, lower), _turned(g03, g13, lower)
    (g02, g03), (g12, g13) = _turned(g02, g03, upper), _turned(g12, g13, upper)
    (g02, g01), (g23, g13) = _turned(g02, g01, xx), _turned(g23, g13, xx)
    (g13, g01), (g23, g02) = _turned(g13, g01, yy), _turned(g23, g02, yy)
    store(matrix, r1, g01)
    store(matrix, r2, g02)
    store(matrix, r2 + 1, g12)
    store(matrix, r3, g03)
    store(matrix, r3 + 1, g13)
    store(matrix, r3 + 2, g23)


@inlined
def _rotate_four(
    matrix: np.ndarray, at: tuple[int, ...], turns: tuple[Turn, Turn, Turn, Turn], lanes: Lanes
) -> None:
    """Rotate the elements between the pair's four operators and one other."""
    lower, upper, xx, yy = turns
    g0, g1 = _turned(load(matrix, at[0], lanes), load(matrix, at[1], lanes), lower)
    g2, g3 = _turned(load(matrix, at[2], lanes), load(matrix, at[3], lanes), upper)
    (g2, g1), (g0, g3) = _turned(g2, g1, xx), _turned(g0, g3, yy)
    store(matrix, at[0], g0)
    store(matrix, at[1], g1)
    store(matrix, at[2], g2)
    store(matrix, at[3], g3)


@inlined
def _turned(x: Vector, y: Vector, turn: Turn) -> tuple[Vector, Vector]:
    cos, sin = turn
    return fma(cos, x, sin * y), fma(cos, y, -(sin * x))


_ONE_LANE = lanes_of(1)


def mean_z(sequence: HopSequence, slots: np.ndarray) -> np.ndarray:
    """Every ⟨Z_j⟩ at the end of each circuit, exactly, (n_circuits, n_qubits)."""
    return _mean_z(sequence, slots, _ONE_LANE)


@kernel
def _mean_z(sequence: HopSequence, slots: np.ndarray, lanes: Lanes) -> np.ndarray:
    hops, n_qubits = sequence.hops, len(sequence.start)
    means = np.empty((len(slots), n_qubits))
    matrix, turns = new_matrix(sequence, lanes), np.empty((len(hops), 3, 2))
    still = splat(1.0, lanes), splat(0.0, lanes)
    for circuit in range(len(slots)):
        fill_turns(sequence, slots[circuit], turns)
        restart(matrix, sequence, lanes)
        strike = 0
        for hop in range(len(hops)):
            cone = hops[hop, 0], hops[hop, 1], hops[hop, 2]
            lower = splat(turns[hop, 0, 0], lanes), splat(turns[hop, 0, 1], lanes)
            upper = splat(turns[hop, 1, 0], lanes), splat(turns[hop, 1, 1], lanes)
            both = splat(turns[hop, 2, 0], lanes), splat(turns[hop, 2, 1], lanes)
            strike = _average_errors(sequence, matrix, strike, 2 * hop)
            rotate(matrix, cone, (lower, upper, still, still), lanes)
            strike = _average_errors(sequence, matrix, strike, 2 * hop + 1)
            rotate(matrix, cone, (still, still, both, both), lanes)
        _average_errors(sequence, matrix, strike, 2 * len(hops))
        for q in range(n_qubits):
            means[circuit, q] = matrix[z_of(q)]
    return means


@kernel
def _average_errors(sequence: HopSequence, matrix: np.ndarray, strike: int, moment: int) -> int:
    """Apply the channels from this strike up to this moment, and return the next strike."""
    channels, lowest = sequence.channels, sequence.lowest
    while strike < len(sequence.strikes) and sequence.strikes[strike, 0] <= moment:
        channel = sequence.strikes[strike, 1]
        q, kept = channels.qubit[channel], channels.kept[channel]
        for n in range(2 * q, 2 * len(lowest)):
            if lowest[n >> 1] > q + 1:
                break
            row, own, first = row_of(n), _pauli_of(n, q), 2 * lowest[n >> 1]
            below = matrix[row + first : row + 2 * q]
            for m in range(len(below)):
                below[m] *= kept[own]
            for m in range(2 * q, min(n, 2 * q + 4)):
                matrix[row + m] *= kept[own ^ _pauli_of(m, q)]
        matrix[z_of(q)] += channels.pull[channel, 0]
        matrix[z_of(q + 1)] += channels.pull[channel, 1]
        strike += 1
    return strike


@inlined
def _pauli_of(majorana: int, q: int) -> int:
    """What an operator from 2q on is on qubits q and q + 1: IX, IY, XZ, YZ, and from there ZZ.

    The index of a product of two Paulis is the exclusive or of theirs.
    """
    return (1, 2, 7, 11, 15)[min(majorana - 2 * q, 4)]


# Single precision leaves about 1e-6 in a probability, which no number of shots in reach can show.
LANES = lanes_of(8, np.float32)
_NEVER = 2**62
_IMPOSSIBLE = 1e-6  # a chance that is only rounding; conditioning on it would divide by nothing


class _Shots(NamedTuple):
    """The state of as many shots as there are lanes."""

    matrix: np.ndarray
    frame: np.ndarray  # the sign of X_q is vector 2q, and that of Z_q is vector 2q + 1
    strike: np.ndarray  # for each lane, the next strike that has an error
    due: np.ndarray  # its moment
    generator: np.ndarray


@kernel
def draw_shots(
    sequence: HopSequence, slots: np.ndarray, n_shots: int, keys: np.ndarray, lanes: Lanes
) -> np.ndarray:
    """Bits, (n_circuits, n_shots, n_qubits), with a key for each circuit."""
    n_qubits, width = len(sequence.start), len(lanes)
    bits = np.empty((len(slots), n_shots, n_qubits), np.uint8)
    shots, turns = _new_shots(sequence, lanes)
    signs, weights = vectors(n_qubits, lanes), vectors(1, lanes)
    for circuit in range(len(slots)):
        fill_turns(sequence, slots[circuit], turns)
        shots.generator[0] = keys[circuit]
        for first in range(0, n_shots, width):
            _evolve(sequence, turns, shots, lanes)
            _measure(sequence, shots, signs, weights, lanes)
            for lane in range(min(width, n_shots - first)):
                for q in range(n_qubits):
                    bits[circuit, first + lane, q] = signs[q * width + lane] < 0
    return bits


@kernel
def mean_over_errors(
    sequence: HopSequence,
    slots: np.ndarray,
    pairs: np.ndarray,
    n_draws: int,
    keys: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    """Each ⟨Z_j⟩, and ⟨Z_j·Z_k⟩ for these pairs, (n_pairs, 2) with j < k, by Wick's theorem.

    Each of the keys, (n_circuits, n_estimates), gives the mean over so many draws of the errors.
    """
    n_qubits, width = len(sequence.start), len(lanes)
    means = np.empty((*keys.shape, n_qubits + len(pairs)))
    shots, turns = _new_shots(sequence, lanes)
    sums = vectors(means.shape[2], lanes)
    for circuit in range(len(slots)):
        fill_turns(sequence, slots[circuit], turns)
        for estimate, key in enumerate(keys[circuit]):
            shots.generator[0] = key
            sums[:] = 0.0
            for _ in range(n_draws // width):
                _evolve(sequence, turns, shots, lanes)
                _add_means(shots, pairs, sums, lanes)
            means[circuit, estimate] = sums.reshape(-1, width).sum(axis=1) / n_draws
    return means


@kernel
def _new_shots(sequence: HopSequence, lanes: Lanes) -> tuple[_Shots, np.ndarray]:
    """Room for a shot in each lane, and for the turns of one circuit."""
    strike, due = np.empty(len(lanes), np.int64), np.empty(len(lanes), np.int64)
    frame = vectors(2 * len(sequence.start), lanes)
    shots = _Shots(new_matrix(sequence, lanes), frame, strike, due, generator_of(np.uint64(0)))
    return shots, np.empty((len(sequence.hops), 3, 2), frame.dtype)


@inlined
def _evolve(sequence: HopSequence, turns: np.ndarray, shots: _Shots, lanes: Lanes) -> None:
    """Run the circuit from its start, with fresh errors."""
    matrix, frame, hops = shots.matrix, shots.frame, sequence.hops
    restart(matrix, sequence, lanes)
    frame[:] = 1.0
    for lane in range(len(lanes)):
        _find_error(sequence, shots, lane, 0.0)
    soonest = 0
    for hop in range(np.uint64(len(hops))):
        q = hops[hop, 0]
        if soonest <= 2 * hop:
            soonest = _strike(sequence, shots, 2 * hop, lanes)
        z_lower, z_upper = load(frame, 2 * q + 1, lanes), load(frame, 2 * q + 3, lanes)
        lower = splat(turns[hop, 0, 0], lanes), splat(turns[hop, 0, 1], lanes) * z_lower
        upper = splat(turns[hop, 1, 0], lanes), splat(turns[hop, 1, 1], lanes) * z_upper
        if soonest <= 2 * hop + 1:
            soonest = _strike(sequence, shots, 2 * hop + 1, lanes)
        cos, sin = splat(turns[hop, 2, 0], lanes), splat(turns[hop, 2, 1], lanes)
        xx = sin * load(frame, 2 * q, lanes) * load(frame, 2 * q + 2, lanes)
        yy = xx * load(frame, 2 * q + 1, lanes) * load(frame, 2 * q + 3, lanes)
        rotate(matrix, (q, hops[hop, 1], hops[hop, 2]), (lower, upper, (cos, xx), (cos, yy)), lanes)
    _strike(sequence, shots, 2 * len(hops), lanes)


@inlined
def _find_error(sequence: HopSequence, shots: _Shots, lane: int, passed: float) -> None:
    """Draw the wait for a lane's next error, from the hazard that has passed. Errors are rare."""
    hazard = passed - np.log(1 - next_uniform(shots.generator))
    strike = np.searchsorted(sequence.hazard, hazard, side="right")
    shots.strike[lane] = strike
    shots.due[lane] = sequence.strikes[strike, 0] if strike < len(sequence.hazard) else _NEVER


@inlined
def _strike(sequence: HopSequence, shots: _Shots, moment: int, lanes: Lanes) -> int:
    """Make the errors that are due by this moment, and return the moment of the next."""
    channels, soonest = sequence.channels, _NEVER
    for lane in range(len(lanes)):
        while shots.due[lane] <= moment:
            channel = sequence.strikes[shots.strike[lane], 1]
            q, event = channels.qubit[channel], 1
            left = next_uniform(shots.generator) * (1 - channels.chances[channel, 0])
            for passed in range(1, N_PAULIS + 1):
                left -= channels.chances[channel, passed]
                event += left >= 0
            if event < N_PAULIS:
                _add_pauli(shots.frame, q, event % 4, lane, lanes)
                _add_pauli(shots.frame, q + 1, event // 4, lane, lanes)
            else:
                side = event - N_PAULIS
                z = np.sign(channels.pull[channel, side])
                _reset(shots, q + side, z, channels.strength[channel, side], lane, lanes)
            _find_error(sequence, shots, lane, sequence.hazard[shots.strike[lane]])
        soonest = min(soonest, shots.due[lane])
    return soonest


@inlined
def _add_pauli(frame: np.ndarray, q: int, letter: int, lane: int, lanes: Lanes) -> None:
    """Add a Pauli error to one lane's frame. The letters are 0 to 3 for I, X, Y and Z."""
    frame[2 * q * len(lanes) + lane] *= -1 if letter >= 2 else 1
    frame[(2 * q + 1) * len(lanes) + lane] *= -1 if 1 <= letter <= 2 else 1


@inlined
def _reset(shots: _Shots, q: int, z: float, strength: float, lane: int, lanes: Lanes) -> None:
    """Damp the mode towards this Z. A whole reset begins with a random X."""
    matrix, frame, width = shots.matrix, shots.frame, len(lanes)
    if strength == 1:
        _add_pauli(frame, q, int(2 * next_uniform(shots.generator)), lane, lanes)
    kept = np.sqrt(1 - strength)
    for own in (2 * q, 2 * q + 1):
        for m in range(own):
            matrix[(row_of(own) + m) * width + lane] *= kept
        for n in range(own + 1, len(frame) // width):
            matrix[(row_of(n) + own) * width + lane] *= kept
    matrix[z_of(q) * width + lane] += strength * z * frame[(2 * q + 1) * width + lane]


@inlined
def _measure(
    sequence: HopSequence, shots: _Shots, signs: np.ndarray, weights: np.ndarray, lanes: Lanes
) -> None:
    """Draw each qubit's Z into `signs`, from the last to the first, given those drawn before."""
    matrix, frame, generator, width = shots.matrix, shots.frame, shots.generator, len(lanes)
    for q in range(len(sequence.start) - 1, -1, -1):
        for lane in range(width):
            mean = matrix[np.uint64(z_of(q) * width + lane)]
            threshold = (2 * next_uniform(generator) - 1) * (1 - 2 * _IMPOSSIBLE)
            z = np.copysign(1.0, mean - threshold)
            signs[np.uint64(q * width + lane)], weights[lane] = z, z / (1 + z * mean)
        store(signs, q, load(signs, q, lanes) * load(frame, 2 * q + 1, lanes))

        # Wick's theorem gives the rest of the matrix, given that outcome.
        a, b, first = row_of(2 * q), row_of(2 * q + 1), 2 * sequence.lowest[q]
        weight = load(weights, 0, lanes)
        for n in range(first, 2 * q, 2):
            even, odd = row_of(n), row_of(n + 1)
            a0, b0 = weight * load(matrix, a + n, lanes), -weight * load(matrix, b + n, lanes)
            a1 = weight * load(matrix, a + n + 1, lanes)
            b1 = -weight * load(matrix, b + n + 1, lanes)
            for m in range(first, n):
                x, y = load(matrix, a + m, lanes), load(matrix, b + m, lanes)
                store(matrix, even + m, fma(a0, y, fma(b0, x, load(matrix, even + m, lanes))))
                store(matrix, odd + m, fma(a1, y, fma(b1, x, load(matrix, odd + m, lanes))))
            x, y = load(matrix, a + n, lanes), load(matrix, b + n, lanes)
            store(matrix, odd + n, fma(a1, y, fma(b1, x, load(matrix, odd + n, lanes))))


@inlined
def _add_means(shots: _Shots, pairs: np.ndarray, sums: np.ndarray, lanes: Lanes) -> None:
    matrix, frame = shots.matrix, shots.frame
    n_qubits = len(frame) // len(lanes) // 2
    for q in range(n_qubits):
        z = load(matrix, z_of(q), lanes)
        store(sums, q, fma(z, load(frame, 2 * q + 1, lanes), load(sums, q, lanes)))
    for pair in range(len(pairs)):
        j, k, at = pairs[pair, 0], pairs[pair, 1], n_qubits + pair
        a, b = row_of(2 * k) + 2 * j, row_of(2 * k + 1) + 2 * j
        zz = load(matrix, z_of(j), lanes) * load(matrix, z_of(k), lanes)
        zz -= load(matrix, a, lanes) * load(matrix, b + 1, lanes)
        zz += load(matrix, b, lanes) * load(matrix, a + 1, lanes)
        sign = load(frame, 2 * j + 1, lanes) * load(frame, 2 * k + 1, lanes)
        store(sums, at, fma(zz, sign, load(sums, at, lanes)))
