"""Runs of operations that stay on one pair of qubits, and constant gates multiplied together."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import groupby
from typing import TypeVar

import numpy as np
from qiskit.circuit.library import SwapGate

from qrc_hw.circuits.graphs import Pair
from qrc_hw.circuits.operations import Operation, Unitary

SWAP = SwapGate().to_matrix()
Item = TypeVar("Item")


def in_pairs(
    items: Iterable[tuple[Sequence[int], Item]],
    n_qubits: int,
    partners: Mapping[int, int] | None = None,
) -> list[tuple[Pair, list[Item]]]:
    """Gather operations, each given with its one or two qubits, into runs that stay on one pair.

    Each run comes with its pair, the lower qubit first. The runs, one after the other, do what the
    operations do in their own order.

    Args:
        partners: whom to pair a qubit with that meets no other; by default the next one.
    """
    runs: list[tuple[Pair, list[Item]]] = []
    # What each qubit's next operation would join: its last run, or those that wait for its first.
    latest: list[list[Item]] = [[] for _ in range(n_qubits)]
    has_run = [False] * n_qubits
    for qubits, item in items:
        lower, upper = min(qubits), max(qubits)
        if latest[lower] is not latest[upper]:
            run = [each for q in (lower, upper) if not has_run[q] for each in latest[q]]
            latest[lower] = latest[upper] = run
            has_run[lower] = has_run[upper] = True
            runs.append(((lower, upper), run))
        latest[lower].append(item)
    for qubit in range(n_qubits):
        if latest[qubit] and not has_run[qubit]:
            partner = (partners or {}).get(qubit, qubit + 1 if qubit + 1 < n_qubits else qubit - 1)
            runs.append(((min(qubit, partner), max(qubit, partner)), latest[qubit]))
    return runs


def merged(operations: Sequence[Operation], n_qubits: int) -> list[Operation]:
    """The operations, with constant gates multiplied together wherever they stay on one pair."""
    while True:  # gates that cancel can bring others together
        shorter: list[Operation] = []
        for pair, run in in_pairs(((each.qubits, each) for each in operations), n_qubits):
            for is_constant, same in groupby(run, lambda each: isinstance(each, Unitary)):
                gates: list = list(same)
                shorter += _product(pair, gates) if is_constant else gates
        if len(shorter) == len(operations):
            return shorter
        operations = shorter


def _product(pair: Pair, gates: list[Unitary]) -> list[Unitary]:
    """One gate on the pair, or else one on each qubit; none that does nothing."""
    factors: dict[tuple[int, ...], list[np.ndarray]]
    if any(len(gate.qubits) == 2 for gate in gates):
        factors = {pair: [_on_pair(gate, pair) for gate in gates]}
    else:
        factors = {(q,): [gate.matrix for gate in gates if gate.qubits == (q,)] for q in pair}
    products = {q: reduce(np.matmul, reversed(own)) for q, own in factors.items() if own}
    return [
        Unitary.on(qubits, matrix)
        for qubits, matrix in products.items()
        if np.abs(matrix - matrix[0, 0] * np.eye(len(matrix))).max() > 1e-14
    ]


def _on_pair(gate: Unitary, pair: Pair) -> np.ndarray:
    if len(gate.qubits) == 2:
        return gate.matrix if gate.qubits == pair else SWAP @ gate.matrix @ SWAP
    factors = [np.eye(2), gate.matrix]
    return np.kron(*(factors if gate.qubits[0] == pair[0] else factors[::-1]))
