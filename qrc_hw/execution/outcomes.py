"""What was measured, as the outcomes that occurred and how often."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.model.observables import all_outcomes
from qrc_hw.simd import kernel


@dataclass(frozen=True)
class Outcomes:
    """What was measured for some readings, each of which has `n_realisations` rows of weights.

    Attributes:
        bits: (n_outcomes, n_qubits).
        weights: (n_rows, n_outcomes): counts or, where `row_total` is None, probabilities. Being
            sparse, their products round the same way in any batch.
        row_total: the number of shots that each row counts.
    """

    bits: np.ndarray
    weights: csr_array
    row_total: int | None
    n_realisations: int = 1

    @classmethod
    def of_shots(cls, packed: np.ndarray, n_qubits: int) -> Self:
        """Count shots (n_readings, n_realisations, shots, n_bytes), with qubit 0 lowest."""
        _, n_realisations, shots, n_bytes = packed.shape
        flat = np.ascontiguousarray(packed).reshape(-1, n_bytes)
        if n_bytes == 1:
            arrays = _count_rows(flat.reshape(-1, shots), 2**n_qubits)
            counts = csr_array(arrays, (len(flat) // shots, 2**n_qubits))
            return cls(all_outcomes(n_qubits), counts, shots, n_realisations)
        if n_bytes == 2:
            numbers = flat.view("u2").ravel()
            _, first, which = np.unique(numbers, return_index=True, return_inverse=True)
        else:  # longer shots hardly ever repeat, so each is an outcome of its own
            first = which = np.arange(len(flat))
        bits = np.unpackbits(flat[first], axis=1, count=n_qubits, bitorder="little")
        counts = csr_array((np.ones(len(flat)), (np.arange(len(flat)) // shots, which)))
        return cls(bits, counts, shots, n_realisations)

    @classmethod
    def of_weights(cls, weights: np.ndarray, row_total: int | None) -> Self:
        """The outcomes that have these weights, (…, n_realisations, 2^n_qubits)."""
        *_, n_realisations, n_outcomes = weights.shape
        rows = csr_array(weights.reshape(-1, n_outcomes))
        return cls(all_outcomes(n_outcomes.bit_length() - 1), rows, row_total, n_realisations)

    def __len__(self) -> int:
        """The number of readings."""
        return int(self.weights.shape[0]) // self.n_realisations

    def only(self, is_wanted: np.ndarray) -> Self:
        """The outcomes of some of the readings."""
        if is_wanted.all():
            return self
        rows = self.weights[np.repeat(is_wanted, self.n_realisations)]
        seen = np.flatnonzero(np.bincount(rows.indices))
        return replace(self, bits=self.bits[seen], weights=rows[:, seen])

    def share_with(self, n_particles: int) -> np.ndarray:
        """For each reading, the share of its shots that show so many particles."""
        rows = self.weights @ (self.bits.sum(axis=1) == n_particles) / (self.row_total or 1)
        return rows.reshape(len(self), -1).mean(axis=1)

    def to_shots(self) -> np.ndarray:
        """The inverse of `of_shots`, except that equal shots follow each other."""
        packed = np.packbits(self.bits, axis=1, bitorder="little")
        which = np.repeat(self.weights.indices, self.weights.data.astype(np.int64))
        assert self.row_total is not None
        return packed[which].reshape(-1, self.n_realisations, self.row_total, packed.shape[1])


@kernel
def _count_rows(rows: np.ndarray, n_outcomes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How often each outcome occurs in each row, as the three arrays of a sparse matrix."""
    room = len(rows) * min(rows.shape[1], n_outcomes) + 1
    counts, outcomes = np.empty(room), np.empty(room, np.int64)
    ends, tally, filled = np.zeros(len(rows) + 1, np.int64), np.zeros(n_outcomes, np.int64), 0
    for row in range(len(rows)):
        for outcome in rows[row]:
            tally[outcome] += 1
        for outcome in range(n_outcomes):
            counts[filled], outcomes[filled] = tally[outcome], outcome
            filled += tally[outcome] > 0
        tally[:], ends[row + 1] = 0, filled
    return counts[:filled], outcomes[:filled], ends
