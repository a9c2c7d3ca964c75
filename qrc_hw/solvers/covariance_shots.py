"""Noisy free fermions shot by shot, with one shot in each lane.

Each shot draws its own errors, after which its state is still Gaussian. Pauli errors are never
applied. They are kept as a frame, the sign that they give to each qubit's X and Z, and only change
the sense of later rotations and the bits that are read. So all lanes run the same instructions.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import Lanes, fma, inlined, kernel, lanes_of, load, splat, store, vectors
from qrc_hw.solvers.covariance import new_matrix, restart, rotate, row_of, z_of
from qrc_hw.solvers.hop_sequence import HopSequence, fill_turns
from qrc_hw.solvers.pauli_errors import N_PAULIS
from qrc_hw.streams import next_uniform, stream_of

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
    stream: np.ndarray


@kernel
def draw_shots(
    sequence: HopSequence, parameters: np.ndarray, n_shots: int, keys: np.ndarray, lanes: Lanes
) -> np.ndarray:
    """Bits, (n_circuits, n_shots, n_qubits), with a key for each circuit."""
    n_qubits, width = len(sequence.start), len(lanes)
    bits = np.empty((len(parameters), n_shots, n_qubits), np.uint8)
    shots, turns = _new_shots(sequence, lanes)
    signs, weights = vectors(n_qubits, lanes), vectors(1, lanes)
    for circuit in range(len(parameters)):
        fill_turns(sequence, parameters[circuit], turns)
        shots.stream[0] = keys[circuit]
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
    parameters: np.ndarray,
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
    for circuit in range(len(parameters)):
        fill_turns(sequence, parameters[circuit], turns)
        for estimate, key in enumerate(keys[circuit]):
            shots.stream[0] = key
            sums[:] = 0.0
            for _ in range(n_draws // width):
                _evolve(sequence, turns, shots, lanes)
                _add_means(shots, pairs, sums, lanes)
            means[circuit, estimate] = sums.reshape(-1, width).sum(axis=1) / n_draws
    return means


@kernel
def _new_shots(sequence: HopSequence, lanes: Lanes) -> tuple[_Shots, np.ndarray]:
    """Also room for the turns of one circuit."""
    strike, due = np.empty(len(lanes), np.int64), np.empty(len(lanes), np.int64)
    frame = vectors(2 * len(sequence.start), lanes)
    shots = _Shots(new_matrix(sequence, lanes), frame, strike, due, stream_of(np.uint64(0)))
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
    """Errors are rare, so the wait for the next is drawn, from the hazard that has passed."""
    hazard = passed - np.log(1 - next_uniform(shots.stream))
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
            left = next_uniform(shots.stream) * (1 - channels.chances[channel, 0])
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
    """The letters are 0 to 3 for I, X, Y and Z."""
    frame[2 * q * len(lanes) + lane] *= -1 if letter >= 2 else 1
    frame[(2 * q + 1) * len(lanes) + lane] *= -1 if 1 <= letter <= 2 else 1


@inlined
def _reset(shots: _Shots, q: int, z: float, strength: float, lane: int, lanes: Lanes) -> None:
    """Damp the mode towards this Z. A whole reset begins with a random X."""
    matrix, frame, width = shots.matrix, shots.frame, len(lanes)
    if strength == 1:
        _add_pauli(frame, q, int(2 * next_uniform(shots.stream)), lane, lanes)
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
    matrix, frame, stream, width = shots.matrix, shots.frame, shots.stream, len(lanes)
    for q in range(len(sequence.start) - 1, -1, -1):
        for lane in range(width):
            mean = matrix[np.uint64(z_of(q) * width + lane)]
            threshold = (2 * next_uniform(stream) - 1) * (1 - 2 * _IMPOSSIBLE)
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
