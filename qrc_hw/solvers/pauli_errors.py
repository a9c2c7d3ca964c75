"""A program's noise as random events that keep a state of free fermions Gaussian.

An event is a Pauli error or a reset. The Pauli errors are the twirl of each channel. That loses
T1's pull towards |0⟩, so a reset with the same pull takes the place of an equal share of them.
A qubit's reset is taken as a random X, after which its fermionic mode is set. That differs from
the true reset only for operators whose Jordan–Wigner string passes through the qubit.

No string passes through the ends of the chain, which also wait the longest. There a reset needs no
X, and can be partial and more frequent. That comes closer to T1 itself, which dephases only half
as much as a whole reset does.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import GateNoise, Relaxation

N_PAULIS = 16  # on two qubits, in `GateNoise`'s order; the events after them are the two resets
LONE_Z = (3, 12)  # on the lower qubit, and on the upper one

_AT_THE_ENDS = 0.25  # the strength of a reset
_COMMUTES = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
_SIGNS = np.kron(_COMMUTES, _COMMUTES)
_LETTERS = np.array([np.arange(N_PAULIS) % 4, np.arange(N_PAULIS) // 4])  # on each of the qubits


class RandomChannels(NamedTuple):
    """Each acts on a qubit and the next. At most one of its events happens.

    Attributes:
        chances: (n_channels, N_PAULIS + 2), of each event. The first is that of no error.
        kept: (n_channels, N_PAULIS), the share of each Pauli operator that survives on average.
        pull: (n_channels, 2), what the resets add to each ⟨Z⟩. Its sign is the Z that they leave.
        strength: (n_channels, 2), the share of each qubit's ⟨Z⟩ that one reset replaces.
    """

    qubit: np.ndarray
    chances: np.ndarray
    kept: np.ndarray
    pull: np.ndarray
    strength: np.ndarray


def as_events(gates: list[GateNoise | Relaxation], n_qubits: int) -> RandomChannels:
    """The channels that stand for these gates."""
    placed = [_on_two_qubits(gate, n_qubits) for gate in gates]
    diagonal = np.reshape([transfer.diagonal() for _, transfer in placed], (-1, N_PAULIS))
    pull = np.reshape([transfer[LONE_Z, 0] for _, transfer in placed], (-1, 2))
    qubits = np.array([qubit for qubit, _ in placed], np.int64)
    is_end = np.isin(qubits[:, None] + [0, 1], [0, n_qubits - 1])
    strength = np.where(is_end & (np.abs(pull) < _AT_THE_ENDS / 4), _AT_THE_ENDS, 1.0)
    resets = np.abs(pull) / strength

    # The share of each Pauli operator that the resets destroy is left to them.
    left = 1 - strength
    spared = np.stack([np.ones(left.shape), np.sqrt(left), np.sqrt(left), left], axis=-1)
    lost = (resets[..., None] * (1 - spared[:, [[0], [1]], _LETTERS])).sum(axis=1)
    # Where T2 exceeds T1, that can be more than T2 allows, and leaves no Z error to drop.
    paulis = ((diagonal + lost) @ _SIGNS / N_PAULIS).clip(min=0)
    paulis[:, 0] = (1 - paulis[:, 1:].sum(axis=1) - resets.sum(axis=1)).clip(min=0)
    kept = paulis @ _SIGNS + resets.sum(axis=1, keepdims=True) - lost
    return RandomChannels(qubits, np.hstack([paulis, resets]), kept, pull, strength)


def _on_two_qubits(gate: GateNoise | Relaxation, n_qubits: int) -> tuple[int, np.ndarray]:
    if isinstance(gate, GateNoise):
        return gate.qubit, gate.transfer
    if gate.qubit == n_qubits - 1:
        return gate.qubit - 1, np.kron(gate.transfer(), np.eye(4))
    return gate.qubit, np.kron(np.eye(4), gate.transfer())
