"""Every ⟨Z_j⟩ of noisy free fermions, exactly. On average the errors only rescale each element of
the covariance matrix, so its N(2N − 1) numbers obey equations of their own.
"""

import numpy as np

from qrc_hw.simd import Lanes, inlined, kernel, lanes_of, splat
from qrc_hw.solvers.covariance import new_matrix, restart, rotate, row_of, z_of
from qrc_hw.solvers.hop_sequence import HopSequence, fill_turns

_ONE_LANE = lanes_of(1)


def mean_z(sequence: HopSequence, parameters: np.ndarray) -> np.ndarray:
    """(n_circuits, n_qubits)."""
    return _mean_z(sequence, parameters, _ONE_LANE)


@kernel
def _mean_z(sequence: HopSequence, parameters: np.ndarray, lanes: Lanes) -> np.ndarray:
    hops, n_qubits = sequence.hops, len(sequence.start)
    means = np.empty((len(parameters), n_qubits))
    matrix, turns = new_matrix(sequence, lanes), np.empty((len(hops), 3, 2))
    still = splat(1.0, lanes), splat(0.0, lanes)
    for circuit in range(len(parameters)):
        fill_turns(sequence, parameters[circuit], turns)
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
