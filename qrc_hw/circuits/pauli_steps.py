"""Trotter steps for Pauli terms.

All undriven terms on one site, or on one pair of sites, act together as one exact gate. A longer or
driven string is a phase between two ladders of CX. The order keeps together the terms whose changes
of the particle number cancel, so a step conserves that number if the model does.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from qiskit.circuit.library import CXGate
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

from qrc_hw.circuits.graphs import Pair, Shape, in_layers
from qrc_hw.circuits.line_routes import Move, routes
from qrc_hw.circuits.merging import SWAP, merged
from qrc_hw.circuits.operations import Kind, Operation, Rotation, Unitary
from qrc_hw.circuits.routing import expense
from qrc_hw.model.hamiltonians import PauliModel
from qrc_hw.model.operators import pauli_operators
from qrc_hw.model.paulis import TO_Z, PauliTerms, qubits_of
from qrc_hw.model.reservoir import Reservoir

_CX = CXGate().to_matrix()
# It moves a bit to the next qubit with two CX, where a swap takes three.
_PASS_ON = _CX @ SWAP @ _CX @ SWAP
_MOST_PAIRS = 2  # for each site, as on a square lattice; no device has more couplers


def pauli_step(
    reservoir: Reservoir,
    n_channels: int,
    time: float,
    is_symmetric: bool,
    fused: bool,
    on_a_line: bool,
) -> list[Operation]:
    """Single sites, the input, long strings and then pairs; if `is_symmetric`, and back again.

    Unless it is `on_a_line`, a sparse graph's gates join their own sites, in layers.
    """
    static, *drives = pauli_operators(reservoir, n_channels)
    local, n_sites = _by_sites(static), reservoir.n_sites
    pairs = _on_pairs(local)
    is_dense = len(pairs) > _MOST_PAIRS * n_sites or 2 * len(pairs) == n_sites * (n_sites - 1)
    on_a_line = on_a_line or is_dense or Shape.of(n_sites, pairs).lies_on_a_line

    outer_time = time / 2 if is_symmetric else time
    factors: list[list[Operation]] = [
        [Unitary.at(sites[0], _evolution(local[sites], outer_time))]
        for sites in sorted(local)
        if len(sites) == 1
    ]
    for channel, drive in enumerate(drives):
        factors += [_string(s, drive[s] * outer_time, channel, on_a_line) for s in _in_order(drive)]
    long = [label for label in _in_order(static) if len(qubits_of(label)) > 2]
    factors += [_string(label, static[label] * outer_time, None, on_a_line) for label in long]

    may_reorder = fused and _commute(pairs)
    if on_a_line:
        factors.append(_along_a_line(n_sites, pairs, time, is_symmetric, may_reorder))
    else:
        factors.append(_layer_by_layer(pairs, time, is_symmetric and not may_reorder))
    if is_symmetric:
        factors += reversed(factors[:-1])
    return merged([gate for factor in factors for gate in factor], n_sites)


def pairs_commute(model: PauliModel) -> bool:
    """Whether the order of its undriven terms on two sites surely makes no difference."""
    return _commute(_on_pairs(_by_sites(model.operators[0])))


def _by_sites(terms: PauliTerms) -> dict[tuple[int, ...], PauliTerms]:
    local: dict[tuple[int, ...], PauliTerms] = defaultdict(dict)
    for label, weight in terms.items():
        local[tuple(qubits_of(label))][label.replace("I", "")] = weight
    return local


def _on_pairs(local: dict[tuple[int, ...], PauliTerms]) -> dict[Pair, PauliTerms]:
    return {(sites[0], sites[1]): terms for sites, terms in local.items() if len(sites) == 2}


def _evolution(terms: PauliTerms, time: float) -> np.ndarray:
    return expm(-1j * time * SparsePauliOp.from_list(sorted(terms.items())).to_matrix())


def _in_order(labels: Iterable[str]) -> list[str]:
    """Strings with X or Y on the same qubits commute if their numbers of Y are both odd or even."""
    return sorted(labels, key=lambda s: (qubits_of(s), qubits_of(s, "XY"), s.count("Y") % 2, s))


def _string(label: str, angle: float, channel: int | None, on_a_line: bool) -> list[Operation]:
    """exp(−i·angle·P), with the angle times this channel's value if there is one."""
    qubits = qubits_of(label)
    ladder = [Unitary.at(qubit, TO_Z[label[-1 - qubit]]) for qubit in qubits]
    for pair in pairwise(range(qubits[0], qubits[-1] + 1) if on_a_line else qubits):
        ladder.append(Unitary.on(pair, _CX if pair[1] in qubits else _PASS_ON))
    turn: Operation = Unitary.at(qubits[-1], np.diag([1, np.exp(2j * angle)]))
    if channel is not None:
        turn = Rotation.at(Kind.PHASE, qubits[-1], gain=-2 * angle, slot=channel)
    return [*ladder, turn, *(gate.inverse() for gate in reversed(ladder))]


def _layer_by_layer(
    pairs: dict[Pair, PauliTerms], time: float, there_and_back: bool
) -> list[Operation]:
    order = [pair for layer in in_layers(pairs) for pair in layer]
    if there_and_back:
        order, time = [*order, *reversed(order)], time / 2
    return [Unitary.on(pair, _evolution(pairs[pair], time)) for pair in order]


def _along_a_line(
    n_sites: int, pairs: dict[Pair, PauliTerms], time: float, is_symmetric: bool, may_reorder: bool
) -> list[Operation]:
    def gates(moves: Sequence[Move], each_time: float) -> list[Operation]:
        found = []
        for qubit, sites in moves:
            matrix = SWAP
            if sites is not None:
                matrix = _evolution(pairs[min(sites), max(sites)], each_time)
                matrix = matrix if sites[0] < sites[1] else SWAP @ matrix @ SWAP
            found.append(Unitary.at(qubit, matrix))
        return merged(found, n_sites)

    candidates = []
    for moves, way_back in routes(n_sites, pairs):
        if not is_symmetric or may_reorder:
            candidates.append(gates([*moves, *way_back], time))
        if is_symmetric:
            candidates.append(gates([*moves, *reversed(moves)], time / 2))
    return min(candidates, key=expense)


def _commute(pairs: dict[Pair, PauliTerms]) -> bool:
    """Whether these terms surely commute: each site has one letter in all, as in an Ising model."""
    seen = {
        (site, letter)
        for sites, terms in pairs.items()
        for label in terms
        for site, letter in zip(sites, reversed(label), strict=True)
    }
    return len(seen) == len({site for site, _ in seen})
