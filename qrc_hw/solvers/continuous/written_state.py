"""The exact solver for a closed system whose input is written into the state of some sites.

Only the other sites keep a memory σ. With U the evolution over a hold and |ψ⟩ the written state, a
step is σ → Σ_b K_b·σ·K_b†, where K_b = ⟨b|U|ψ⟩. The observables are carried back to the start of
the hold once for all, so that the readings of every node are one matrix product.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.memory import fits_in_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, all_outcomes
from qrc_hw.model.operators import hamiltonian_matrix, initial_amplitudes
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import memory_qubits, written_angles
from qrc_hw.simd import kernel
from qrc_hw.solvers.continuous.evolutions import Evolution
from qrc_hw.solvers.continuous.interrupted import MemoryMatrix, written_amplitudes
from qrc_hw.solvers.memory_maps import masks_of

_MOST_TABLE_BYTES = 2**30
_NUMBERS_AT_ONCE = 2**21


def written_evolution(reservoir: Reservoir, observables: Observables) -> Evolution:
    """`WrittenState`, unless its table of observables would be too large."""
    size = 6 * 4**reservoir.n_sites * reservoir.n_nodes * len(observables)
    fits = size <= _MOST_TABLE_BYTES and fits_in_memory(size)
    return (WrittenState if fits else MemoryMatrix)(reservoir, observables)


class WrittenState(Evolution):
    """The memory's density matrix, under the whole evolution as one matrix."""

    _n_channels = 0

    def prepare(self, feed: Feed) -> None:
        if feed.n_channels == self._n_channels:
            return
        reservoir, n = self.reservoir, self.reservoir.n_sites
        self._channels, written = (each.tolist() for each in reservoir.inputs(feed.n_channels))
        patterns, memory = masks_of(written), masks_of(memory_qubits(n, written))
        states, shape = (patterns[:, None] | memory).ravel(), (len(patterns), len(memory))
        self._pairs = np.array(list(combinations_with_replacement(range(len(patterns)), 2))).T

        vectors = initial_amplitudes(reservoir, all_outcomes(n))[:, states].reshape(-1, len(memory))
        self._start = vectors.T @ vectors.conj()
        energies, basis = np.linalg.eigh(hamiltonian_matrix(reservoir))
        self._table = np.empty(
            (reservoir.n_nodes, len(self.observables), self._pairs.shape[1], len(memory) ** 2)
        )
        for node, time in enumerate(reservoir.reading_times(np.arange(reservoir.n_nodes))):
            unitary = basis * np.exp(-1j * time * energies) @ basis.conj().T[:, states]
            for index, seen in enumerate(self._observed(unitary)):
                self._table[node, index] = self._by_pair(
                    (unitary.conj().T @ seen).reshape(shape * 2)
                )
        self._kraus = np.ascontiguousarray(unitary[states].reshape(shape * 2).transpose(2, 0, 1, 3))
        self._n_channels = feed.n_channels

    def numbers_per_reading(self) -> int:
        return len(self.observables)

    def solve(self, feed: Feed) -> np.ndarray:
        n_nodes, past = self.reservoir.n_nodes, feed.past
        steps, step_of = np.unique(feed.read_at // n_nodes, return_inverse=True)
        kept = past.states(self) if past else None
        memories = np.tile(self._start, (len(feed), 1, 1)) if kept is None else kept
        angles = written_angles(feed.signals[:, : steps[-1] + 1, self._channels])
        table = self._table.reshape(-1, self._start.size)
        at_once = max(1, _NUMBERS_AT_ONCE // max(table.shape))
        means = np.empty((len(feed), len(steps), n_nodes, len(self.observables)))
        for own, memory, written in zip(means, memories, written_amplitudes(angles), strict=True):
            done = 0
            for first in range(0, len(steps), at_once):
                some = steps[first : first + at_once]
                before = _memories_before(memory, self._kraus, written[done:], some - done)
                by_pair = (before @ table.T).reshape(len(some), -1, self._pairs.shape[1])
                weights = written[some][:, self._pairs].prod(axis=1)
                own[first : first + at_once] = (by_pair @ weights[..., None]).reshape(
                    -1, *own.shape[1:]
                )
                done = some[-1] + 1
        if past:
            past.keep(self, memories)
        return means[:, step_of, feed.read_at % n_nodes]

    def _observed(self, unitary: np.ndarray) -> Iterator[np.ndarray]:
        """Each observable times this matrix."""
        if self.strings:
            sums = (SparsePauliOp.from_list(terms.items()) for terms in self.strings.sums)
            return (each.to_matrix(sparse=True) @ unitary for each in sums)
        diagonals = self.observables.evaluate(1.0 * all_outcomes(self.reservoir.n_sites))
        return (diagonal[:, None] * unitary for diagonal in diagonals.T)

    def _by_pair(self, observable: np.ndarray) -> np.ndarray:
        """What multiplies ψ_a·ψ_b for each pair a ≤ b, as Re + Im of a Hermitian matrix.

        The trace of two such matrices' product is the scalar product of their real forms.
        """
        first, second = self._pairs
        blocks = observable[first, :, second] + observable[second, :, first]
        blocks[first == second] /= 2
        return (blocks.real + blocks.imag).reshape(len(blocks), -1)


@kernel
def _memories_before(
    memory: np.ndarray, kraus: np.ndarray, written: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Re + Im of the memory before each of these steps. It ends as the last one leaves it.

    Args:
        kraus: ⟨b|U|a⟩, by a and then b.
        written: each step's amplitudes ψ_a.
    """
    n_patterns, size = len(kraus), len(memory)
    out, flat = np.empty((len(steps), size * size)), memory.reshape(-1)
    terms = kraus.reshape(n_patterns, -1).view(np.float64)
    forwards = np.empty((n_patterns, size, size), np.complex128)
    backwards, applied = np.empty_like(forwards), np.empty_like(forwards)
    part, reading = np.empty_like(memory), 0
    for step in range(steps[-1] + 1):
        if step == steps[reading]:
            for at in range(len(flat)):
                out[reading, at] = flat[at].real + flat[at].imag
            reading += 1
        operators, conjugates = forwards.reshape(-1), backwards.reshape(-1)
        np.dot(written[step], terms, operators.view(np.float64))
        for at in range(len(operators)):
            conjugates[at] = np.conj(operators[at])
        np.dot(forwards.reshape(-1, size), memory, applied.reshape(-1, size))
        np.dot(applied[0], backwards[0].T, memory)
        for pattern in range(1, n_patterns):
            np.dot(applied[pattern], backwards[pattern].T, part)
            memory += part
    return out
