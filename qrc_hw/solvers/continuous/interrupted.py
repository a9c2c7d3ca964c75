"""The exact solvers for a Hamiltonian whose sites are written, read or reset between the holds."""

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.circuits.orbitals import evolve_orbitals
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import BitStrings, Observables, all_outcomes, numbers_of
from qrc_hw.model.operators import initial_amplitudes
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import memory_qubits, written_angles
from qrc_hw.simd import Starts
from qrc_hw.solvers.continuous.density_blocks import DensityBlocks
from qrc_hw.solvers.continuous.evolutions import Evolution, summing
from qrc_hw.solvers.continuous.sectors import pauli_elements, reachable_sectors
from qrc_hw.solvers.memory_maps import MemoryMap, masks_of, mean_readings, memory_elements

_CORRELATIONS_AT_ONCE = 2**20
_NUMBERS_AT_ONCE = 2**22


class Correlations(Evolution):
    """The matrix ⟨c†_k c_j⟩, and then Wick's theorem.

    The state of closed, free fermions stays Gaussian only if the memory is one unbroken stretch.
    """

    def numbers_per_reading(self) -> int:
        return self.reservoir.n_sites**2 // 8

    def solve(self, feed: Feed) -> np.ndarray:
        assert self.moments is not None
        reservoir, n = self.reservoir, self.reservoir.n_sites
        read, pairs = np.array(reservoir.read_qubits), self.moments.pairs
        is_kept = np.isin(np.arange(n), memory_qubits(n, reservoir.read_qubits))
        bits = np.isin(np.arange(n), reservoir.occupied)
        kept, refilled = np.outer(is_kept, is_kept), np.diag(1.0 * (bits & ~is_kept))
        j, k = read[pairs.first], read[pairs.second]

        earlier = feed.past.states(self) if feed.past else None
        matrix, moments = np.diag(1.0 * bits) if earlier is None else earlier, []
        signals = feed.signals[:, : feed.read_at[-1] + 1]
        at_once = max(1, _CORRELATIONS_AT_ONCE // (len(feed) * n * n))
        for first in range(0, signals.shape[1], at_once):
            values = signals[:, first : first + at_once].swapaxes(0, 1)
            alone = Feed(values.reshape(-1, 1, feed.n_channels), np.zeros(1, np.int64))
            for turn in evolve_orbitals(reservoir, alone, np.eye(n)).reshape(-1, len(feed), n, n):
                matrix = turn @ matrix @ turn.conj().swapaxes(1, 2)
                singles = matrix.diagonal(0, 1, 2).real
                products = singles[:, j] * singles[:, k] - np.abs(matrix[:, j, k]) ** 2
                moments.append(np.hstack([singles[:, read], products]))
                matrix = matrix * kept + refilled
        if feed.past:
            feed.past.keep(self, matrix)
        return self.observables.from_moments(np.stack([moments[i] for i in feed.read_at], axis=1))


class MemoryMatrix(Evolution):
    """The memory's density matrix, each of whose steps goes through that of all the sites.

    The memory is the sites that are neither written nor reset. Ancillas only dephase their sites.
    """

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        sectors, read = reachable_sectors(reservoir), list(reservoir.read_qubits)
        self._blocks = DensityBlocks(reservoir, sectors, reservoir.site_rates)
        self.width, self._n_channels = self._blocks.layout.together(), 0
        self._index = np.argsort(numbers_of(sectors.bits))
        diagonal, bits = np.arange(len(sectors.bits)), sectors.bits[:, read]
        if self.strings:
            labels = [_on_all(label, read, reservoir.n_sites) for label in self.strings.labels]
            self._sums = self._blocks.sums(*pauli_elements(labels, sectors.bits))
        elif self.moments:
            self._sums = self._blocks.sums(diagonal, diagonal, self.moments.evaluate(bits))
        else:
            outcomes = summing(numbers_of(bits))
            self._sums = self._blocks.sums(diagonal, diagonal, outcomes)

    def prepare(self, feed: Feed) -> None:
        if feed.n_channels == self._n_channels:
            return
        reservoir, n = self.reservoir, self.reservoir.n_sites
        self._blocks.prepare(feed.n_channels)
        self._channels, written = (each.tolist() for each in reservoir.inputs(feed.n_channels))
        frequency = len(written) * np.pi / 2
        if reservoir.is_driven_by_field:
            frequency, written = self._blocks.drive_width * reservoir.hold, []
        reset = [q for q in reservoir.read_qubits if reservoir.reset_sites and q not in written]
        initial_bits = 1.0 * np.isin(np.arange(n), np.intersect1d(reservoir.occupied, reset))
        rows, columns, lost, refilled, _ = memory_elements(
            initial_bits, [*reset, *written], reservoir.conserves_number
        )
        patterns = masks_of(written) | refilled
        self._placed = self._places(patterns[:, None, None] | rows, patterns[:, None] | columns)

        weights = np.ones(len(rows))
        if reservoir.ancillas:
            n_dephased = np.bitwise_count((rows ^ columns) & masks_of(reservoir.read_qubits)[-1])
            weights = reservoir.ancillas.coherence ** n_dephased.astype(float)
        traced = self._places(lost[:, None] | rows, lost[:, None] | columns)
        links = np.tile(weights, len(lost)), (traced, np.tile(np.arange(len(rows)), len(lost)))
        self._tracing = csr_array(links, (self._blocks.size, len(rows)))

        vectors = initial_amplitudes(reservoir, all_outcomes(n))
        kept = masks_of(memory_qubits(n, [*reset, *written]))
        amplitudes = vectors[:, lost[:, None] | kept].reshape(-1, len(kept))
        start = (amplitudes.T @ amplitudes.conj())[
            kept.searchsorted(rows), kept.searchsorted(columns)
        ]
        width = len(rows) + reservoir.n_nodes * self._sums.n_sums
        self._step = MemoryMap(start.real + start.imag, self._apply, width, frequency)
        self._n_channels = feed.n_channels

    def numbers_per_reading(self) -> int:
        return max(self._sums.n_sums, len(self.observables))

    def signals_per_chunk(self, feed: Feed) -> int:
        at_once = max(self.width, _NUMBERS_AT_ONCE // self._blocks.size)
        return min(super().signals_per_chunk(feed), at_once)

    def solve(self, feed: Feed) -> np.ndarray:
        n_nodes, inputs = self.reservoir.n_nodes, feed.signals
        if not self.reservoir.is_driven_by_field:  # a step is a smooth function of these angles
            inputs = written_angles(inputs) / (np.pi / 2) - 1
        steps, step_of = np.unique(feed.read_at // n_nodes, return_inverse=True)
        by_step = mean_readings(self._step, inputs, steps + 1, feed.past)
        sums = by_step.reshape(len(feed), len(steps), n_nodes, -1)[
            :, step_of, feed.read_at % n_nodes
        ]
        if self.strings:
            return self.strings.summed(np.moveaxis(sums, -1, 0))
        if self.moments:
            return self.observables.from_moments(sums)
        return self.observables.from_probabilities(sums)

    def _places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the elements between these states, which are bit masks, are stored."""
        return self._blocks.layout.places(self._index[rows], self._index[columns]).ravel()

    def _apply(self, states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if not self.reservoir.is_driven_by_field:
            written = written_amplitudes((inputs[:, self._channels] + 1) * np.pi / 2)
            states = np.einsum("sa,sb,se->sabe", written, written, states).reshape(len(states), -1)
        alone = Feed(np.ascontiguousarray(inputs[:, None]), np.arange(self.reservoir.n_nodes))
        starts, ends = Starts(self._placed, states), np.empty((len(states), self._blocks.size))
        sums = self._blocks.advance(starts, alone, self._sums, ends)
        return np.hstack([ends @ self._tracing, sums.reshape(len(states), -1)])


def written_amplitudes(angles: np.ndarray) -> np.ndarray:
    """The amplitudes (…, 2^k) of k sites, each of which is |0⟩ turned about Y by its angle."""
    return np.sqrt(BitStrings(angles.shape[-1]).evaluate(np.sin(angles / 2) ** 2))


def _on_all(label: str, qubits: list[int], n_qubits: int) -> str:
    letters = dict(zip(qubits, reversed(label), strict=True))
    return "".join(letters.get(qubit, "I") for qubit in reversed(range(n_qubits)))
