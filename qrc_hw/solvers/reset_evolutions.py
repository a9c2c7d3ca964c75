"""The exact solvers for a reservoir whose sites are read and reset."""

import numpy as np
from scipy.sparse import block_diag, csr_array

from qrc_hw.circuits.orbitals import evolve_orbitals
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import memory_qubits
from qrc_hw.solvers.density_blocks import DensityBlocks
from qrc_hw.solvers.evolutions import Evolution, lanes_for
from qrc_hw.solvers.memory import Step, mean_readings, memory_elements
from qrc_hw.solvers.sectors import pauli_elements, reachable_sectors
from qrc_hw.solvers.starts import Starts

_NUMBERS_AT_ONCE = 2**20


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

        matrix, moments = np.diag(1.0 * bits), []
        signals = feed.signals[:, : feed.read_at[-1] + 1]
        at_once = max(1, _NUMBERS_AT_ONCE // (len(feed) * n * n))
        for first in range(0, signals.shape[1], at_once):
            values = signals[:, first : first + at_once].swapaxes(0, 1)
            alone = Feed(values.reshape(-1, 1, feed.n_channels), np.zeros(1, np.int64))
            for turn in evolve_orbitals(reservoir, alone, np.eye(n)).reshape(-1, len(feed), n, n):
                matrix = turn @ matrix @ turn.conj().swapaxes(1, 2)
                singles = matrix.diagonal(0, 1, 2).real
                products = singles[:, j] * singles[:, k] - np.abs(matrix[:, j, k]) ** 2
                moments.append(np.hstack([singles[:, read], products]))
                matrix = matrix * kept + refilled
        return self.observables.from_moments(np.stack([moments[i] for i in feed.read_at], axis=1))


class MemoryMatrix(Evolution):
    """The memory's density matrix, each of whose steps goes through that of all the sites."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        sectors, read = reachable_sectors(reservoir), list(reservoir.read_qubits)
        self.blocks = DensityBlocks(reservoir, sectors, reservoir.site_rates)
        self.width = lanes_for(self.blocks.size)
        index = np.argsort(sectors.bits @ (1 << np.arange(reservoir.n_sites)))
        initial_bits = 1.0 * np.isin(np.arange(reservoir.n_sites), reservoir.occupied)
        rows, columns, outcomes, refilled, self.start = memory_elements(
            initial_bits, read, reservoir.conserves_number
        )
        self.placed = self.blocks.places(index[rows | refilled], index[columns | refilled])

        # The sums are the memory's next state, which adds up all outcomes, and then the readings.
        traced = [index[(ends[:, None] | outcomes).ravel()] for ends in (rows, columns)]
        tracing = _summing(np.repeat(np.arange(len(rows)), len(outcomes)))
        if self.strings:
            labels = [_on_all(label, read, reservoir.n_sites) for label in self.strings.labels]
            *seen, reading = pauli_elements(labels, sectors.bits)
        else:
            seen = [np.arange(len(index))] * 2
            reading = _summing(sectors.bits[:, read] @ (1 << np.arange(len(read))))
        ends = (np.concatenate(pair) for pair in zip(traced, seen, strict=True))
        self.sums = self.blocks.sums(*ends, block_diag([tracing, reading], "csr"))  # type: ignore[call-arg]
        self.step: Step | None = None

    def prepare(self, feed: Feed) -> None:
        self.blocks.prepare(feed.n_channels)
        frequency = self.blocks.drive_width * self.reservoir.hold
        self.step = self.step or Step(self.start, self._apply, self.sums.n_sums, frequency)

    def numbers_per_reading(self) -> int:
        return max(self.sums.n_sums - len(self.start), len(self.observables))

    def solve(self, feed: Feed) -> np.ndarray:
        assert self.step is not None
        sums = mean_readings(self.step, feed.signals, feed.read_at + 1)
        if self.strings:
            return self.strings.summed(np.moveaxis(sums, -1, 0))
        return self.observables.from_probabilities(sums)

    def _apply(self, states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        alone = Feed(np.ascontiguousarray(inputs[:, None]), np.zeros(1, np.int64))
        return self.blocks.evolve(Starts(self.placed, states), alone, self.sums, self.width)[:, 0]


def _summing(targets: np.ndarray) -> csr_array:
    """The weights that add each element to its target."""
    return csr_array((np.ones(len(targets)), (np.arange(len(targets)), targets)))


def _on_all(label: str, qubits: list[int], n_qubits: int) -> str:
    letters = dict(zip(qubits, reversed(label), strict=True))
    return "".join(letters.get(qubit, "I") for qubit in reversed(range(n_qubits)))
