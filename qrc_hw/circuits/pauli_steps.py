"""Trotter steps for Pauli terms, on a line of qubits.

All undriven terms on one site, or on one pair of sites, act together as one exact gate. A longer or
driven string is a phase between two ladders of CX. The order keeps together the terms whose changes
of the particle number cancel, so a step conserves that number if the model does.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby

import numpy as np
from qiskit.circuit.library import CXGate, SwapGate
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

from qrc_hw.circuits.operations import Kind, Operation, Rotation, Unitary
from qrc_hw.circuits.routing import Move, expense, in_pairs, routes
from qrc_hw.model.operators import pauli_operators
from qrc_hw.model.paulis import TO_Z, PauliTerms, qubits_of
from qrc_hw.model.reservoir import Reservoir

_CX, _SWAP = CXGate().to_matrix(), SwapGate().to_matrix()
# It moves a bit to the next qubit with two CX, where a swap takes three.
_PASS_ON = _CX @ _SWAP @ _CX @ _SWAP

Piece = Unitary | Rotation


def pauli_step(
    reservoir: Reservoir, n_channels: int, time: float, is_symmetric: bool, fused: bool
) -> list[Operation]:
    """Single sites, the input, long strings and then pairs; if `is_symmetric`, and back again."""
    static, *drives = pauli_operators(reservoir, n_channels)
    local: dict[tuple[int, ...], PauliTerms] = defaultdict(dict)
    for label, weight in static.items():
        local[tuple(qubits_of(label))][label.replace("I", "")] = weight

    outer_time = time / 2 if is_symmetric else time
    factors: list[list[Piece]] = [
        [Unitary.at(sites[0], _evolution(local[sites], outer_time))]
        for sites in sorted(local)
        if len(sites) == 1
    ]
    for channel, drive in enumerate(drives):
        factors += [_string(s, drive[s] * outer_time, channel) for s in _in_order(drive)]
    long = [label for label in _in_order(static) if len(qubits_of(label)) > 2]
    factors += [_string(label, static[label] * outer_time, None) for label in long]

    pairs = {(sites[0], sites[1]): terms for sites, terms in local.items() if len(sites) == 2}
    factors.append(_pair_gates(reservoir.n_sites, pairs, time, is_symmetric, fused))
    if is_symmetric:
        factors += reversed(factors[:-1])
    return list(_merged([piece for factor in factors for piece in factor], reservoir.n_sites))


def _evolution(terms: PauliTerms, time: float) -> np.ndarray:
    return expm(-1j * time * SparsePauliOp.from_list(sorted(terms.items())).to_matrix())


def _in_order(labels: Iterable[str]) -> list[str]:
    """Strings with X or Y on the same qubits commute if their numbers of Y are both odd or even."""
    return sorted(labels, key=lambda s: (qubits_of(s), qubits_of(s, "XY"), s.count("Y") % 2, s))


def _string(label: str, angle: float, channel: int | None) -> list[Piece]:
    """exp(−i·angle·P), with the angle times this channel's value if there is one."""
    qubits = qubits_of(label)
    ladder = [Unitary.at(qubit, TO_Z[label[-1 - qubit]]) for qubit in qubits]
    for qubit in range(qubits[0], qubits[-1]):
        ladder.append(Unitary.at(qubit, _CX if qubit + 1 in qubits else _PASS_ON))
    turn: Piece = Unitary.at(qubits[-1], np.diag([1, np.exp(2j * angle)]))
    if channel is not None:
        turn = Rotation.at(Kind.PHASE, qubits[-1], gain=-2 * angle, slot=channel)
    undone = [Unitary.at(gate.qubits[0], gate.matrix.conj().T) for gate in reversed(ladder)]
    return [*ladder, turn, *undone]


def _pair_gates(
    n_sites: int,
    pairs: dict[tuple[int, int], PauliTerms],
    time: float,
    is_symmetric: bool,
    fused: bool,
) -> list[Piece]:
    def gates(moves: Sequence[Move], each_time: float) -> list[Piece]:
        pieces: list[Piece] = []
        for qubit, sites in moves:
            matrix = _SWAP
            if sites is not None:
                matrix = _evolution(pairs[min(sites), max(sites)], each_time)
                matrix = matrix if sites[0] < sites[1] else _SWAP @ matrix @ _SWAP
            pieces.append(Unitary.at(qubit, matrix))
        return _merged(pieces, n_sites)

    candidates = []
    for moves, way_back in routes(n_sites, pairs):
        if not is_symmetric or (fused and _commute(pairs)):
            candidates.append(gates([*moves, *way_back], time))
        if is_symmetric:
            candidates.append(gates([*moves, *reversed(moves)], time / 2))
    return min(candidates, key=lambda own: expense((g.qubits[0], g.two_qubit_gates) for g in own))


def _commute(pairs: dict[tuple[int, int], PauliTerms]) -> bool:
    """Whether these terms surely commute: each site has one letter in all, as in an Ising model."""
    seen = {
        (site, letter)
        for sites, terms in pairs.items()
        for label in terms
        for site, letter in zip(sites, reversed(label), strict=True)
    }
    return len(seen) == len({site for site, _ in seen})


def _merged(pieces: list[Piece], n_sites: int) -> list[Piece]:
    """Constant gates multiplied together wherever they stay on one pair of qubits."""
    while True:  # gates that cancel can bring others together
        shorter: list[Piece] = []
        for (qubit, _), run in in_pairs(((piece.qubits, piece) for piece in pieces), n_sites):
            for is_constant, same in groupby(run, lambda piece: isinstance(piece, Unitary)):
                gates: list = list(same)
                shorter += _product(qubit, gates) if is_constant else gates
        if len(shorter) == len(pieces):
            return shorter
        pieces = shorter


def _product(lower: int, gates: list[Unitary]) -> list[Unitary]:
    """One gate on the pair, or else one on each qubit; none that does nothing."""
    if any(len(gate.qubits) == 2 for gate in gates):
        factors = {lower: [_on_pair(gate, lower) for gate in gates]}
    else:
        factors = {
            q: [gate.matrix for gate in gates if gate.qubits[0] == q] for q in (lower, lower + 1)
        }
    products = {q: reduce(np.matmul, reversed(own)) for q, own in factors.items() if own}
    return [
        Unitary.at(qubit, matrix)
        for qubit, matrix in products.items()
        if np.abs(matrix - matrix[0, 0] * np.eye(len(matrix))).max() > 1e-14
    ]


def _on_pair(gate: Unitary, lower: int) -> np.ndarray:
    if len(gate.qubits) == 2:
        return gate.matrix
    return (
        np.kron(np.eye(2), gate.matrix)
        if gate.qubits[0] == lower
        else np.kron(gate.matrix, np.eye(2))
    )
