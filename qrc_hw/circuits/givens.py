"""Any Slater state of k particles, from |1…10…0⟩, by k(N − k) hops, each followed by a phase.

Orbital i starts on qubit i and is spread over the next N − k qubits, one hop at a time. The last
orbital goes first, and each of the others follows one layer behind.
"""

import numpy as np

from qrc_hw.circuits.program import Kind, Rotation
from qrc_hw.simd import kernel


def givens_gates(n_qubits: int, n_particles: int) -> tuple[Rotation, ...]:
    """The gates, layer by layer, with the slots that `givens_angles` fills."""
    reach = n_qubits - n_particles
    moves = [(orbital, step) for orbital in range(n_particles) for step in range(reach)]
    gates = []
    for orbital, step in sorted(moves, key=lambda move: (move[1] - move[0], move[0])):
        qubit, slot = orbital + step, 2 * (orbital * reach + step)
        gates.append(Rotation(Kind.HOP, qubit, gain=1.0, slot=slot))
        gates.append(Rotation(Kind.PHASE, qubit + 1, gain=1.0, slot=slot + 1))
    return tuple(gates)


def preparation_gates(orbitals: np.ndarray) -> tuple[Rotation, ...]:
    """The same gates, with the constant angles that prepare these orbitals, (N, k)."""
    (angles,) = givens_angles(orbitals[None].astype(complex)).tolist()
    return tuple(Rotation(g.kind, g.qubit, angles[g.slot]) for g in givens_gates(*orbitals.shape))


@kernel
def givens_angles(states: np.ndarray) -> np.ndarray:
    """From orbitals (n_states, N, k) to angles (n_states, 2k(N − k)); hops lie in [0, π]."""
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
