"""Each hop joined with the errors around it, so that a kernel applies all three in one pass.

A channel on two qubits is a matrix on their elements ρ_ab, numbered 4·a + b, in the gauge of
`blocks.py`, where it is real. Its average over a common Z rotation only mixes elements in which a
has equally many particles more than b. That leaves a 6 × 6 matrix, a 4 × 4 one and a number.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import pauli_basis

from qrc_hw.circuits.operations import GateNoise, Kind, Operation, Relaxation, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.solvers.gates.loop import GateArrays, gate_arrays
from qrc_hw.solvers.gates.passes import ANGLES, FIT

_GROUPS = ([0, 5, 10, 15, 6, 9], [1, 2, 7, 11], [3])
N_ENTRIES = sum(len(group) ** 2 for group in _GROUPS)

_GAUGE = np.diag([1, 1, 1j, 1j])
_PAULIS = (_GAUGE @ pauli_basis(2).to_matrix(array=True) @ _GAUGE.conj()).reshape(16, 16)
_SURPLUS = np.subtract.outer([0, 1, 1, 2], [0, 1, 1, 2]).ravel()
_ENTRIES = [16 * row + column for group in _GROUPS for row in group for column in group]


def _hop_channel(angle: float) -> np.ndarray:
    c, s = np.cos(angle / 2), np.sin(angle / 2)
    hop = np.array([[1, 0, 0, 0], [0, c, -s, 0], [0, s, c, 0], [0, 0, 0, 1]])
    return np.kron(hop, hop)


_HOPS = np.array([_hop_channel(angle) for angle in ANGLES])


class Channels(NamedTuple):
    """For each gate: whether it is a noisy hop, and then its five matrices, (5, N_ENTRIES).

    They are summed with the weights 1, cos θ/2, sin θ/2, cos θ and sin θ.
    """

    is_noisy: np.ndarray
    terms: np.ndarray


@lru_cache(maxsize=64)
def joined(program: Program) -> tuple[GateArrays, Channels]:
    """The program without its gate noise, and the channels that take the place of its hops."""
    parts = [list(_joined(part.block)) for part in program.parts]
    opening, _, block, closing = (tuple(gate for gate, _ in part) for part in parts)
    plain = Program(program.n_qubits, (), block, program.n_slots, opening, closing)
    found = [terms for part in parts for _, terms in part]
    channels = Channels(
        np.array([terms is not None for terms in found]),
        np.array([np.zeros((5, N_ENTRIES)) if terms is None else terms for terms in found]),
    )
    return gate_arrays(plain), channels


def _joined(gates: tuple[Operation, ...]) -> Iterator[tuple[Operation, np.ndarray | None]]:
    """Each operation, with its five matrices if it is a noisy hop.

    Decay commutes with phases, so it waits for its qubit's next noisy hop, and joins that.
    """
    if not any(isinstance(gate, GateNoise) for gate in gates):
        yield from ((gate, None) for gate in gates)
        return
    waiting: list[Relaxation] = []
    remaining = iter(gates)
    for gate in remaining:
        if isinstance(gate, Relaxation):
            waiting.append(gate)
        elif isinstance(gate, Rotation):
            yield gate, None
        else:
            assert isinstance(gate, GateNoise)
            q, before, rotation, after = gate.qubit, gate.transfer, next(remaining), next(remaining)
            assert isinstance(rotation, Rotation) and isinstance(after, GateNoise)
            lower, upper = np.eye(4), np.eye(4)
            for decay in waiting:
                if decay.qubit == q:
                    lower = decay.transfer() @ lower
                elif decay.qubit == q + 1:
                    upper = decay.transfer() @ upper
            before = before @ np.kron(upper, lower)
            waiting = [decay for decay in waiting if decay.qubit not in (q, q + 1)]
            if rotation.kind == Kind.HOP:
                yield rotation, _terms(before, after.transfer, rotation.pair)
            else:
                yield Rotation.at(Kind.HOP, q), _terms(before, np.eye(16))
                yield rotation, None
                yield Rotation.at(Kind.HOP, q), _terms(np.eye(16), after.transfer)
    yield from ((decay, None) for decay in waiting)


def _terms(before: np.ndarray, after: np.ndarray, pair: float = 0.0) -> np.ndarray:
    """The five matrices of a hop between these errors.

    The kernel applies the interaction last, so the errors after it are moved in front of it.
    """
    turn = np.array([1, 1, 1, np.exp(-1j * pair)])
    phases = np.outer(turn, turn.conj()).ravel()
    first, last = _channel(before).real, (phases.conj()[:, None] * _channel(after) * phases).real
    return FIT @ (last @ _HOPS @ first).reshape(len(ANGLES), -1)[:, _ENTRIES]


def _channel(transfer: np.ndarray) -> np.ndarray:
    return (_PAULIS.T @ transfer @ _PAULIS.conj()) / 4 * np.equal.outer(_SURPLUS, _SURPLUS)
