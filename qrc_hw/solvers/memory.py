"""A reservoir with resets, as a linear map on the state of the qubits that keep its memory.

That state is a short real vector. With one channel, the map is a smooth function of one number, so
a long signal interpolates it from a table instead of simulating every step.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.sites import memory_qubits
from qrc_hw.simd import kernel

_FEWEST_STEPS = 24  # of a signal for which a table pays
_MOST_NODES, _MOST_ENTRIES = 256, 2**23
_ENTRIES_AT_ONCE = 2**19


class Elements(NamedTuple):
    """The elements ρ_ab of the memory's density matrix that can differ from zero.

    Attributes:
        rows, columns: a and b, as bit masks over all the qubits.
        outcomes: the mask of each outcome of the reset qubits.
        refilled: that of their initial bits.
        start: the initial state.
    """

    rows: np.ndarray
    columns: np.ndarray
    outcomes: np.ndarray
    refilled: int
    start: np.ndarray


def memory_elements(chances: np.ndarray, resets: Sequence[int], conserves_number: bool) -> Elements:
    """With a conserved number, there is no coherence between different numbers.

    Args:
        chances: that each qubit starts in 1. It is above zero for those whose initial bit is 1.
    """
    memory = memory_qubits(len(chances), resets)
    states, outcomes = masks_of(memory), masks_of(resets)
    numbers = np.bitwise_count(states) if conserves_number else np.zeros(len(states))
    rows, columns = (states[index] for index in np.nonzero(numbers[:, None] == numbers))
    start = 1.0 * (rows == columns)
    for qubit in memory:
        start *= np.where(rows >> qubit & 1, chances[qubit], 1 - chances[qubit])
    refilled = sum(1 << qubit for qubit in resets if chances[qubit])
    return Elements(rows, columns, outcomes, refilled, start)


def masks_of(qubits: Sequence[int]) -> np.ndarray:
    """Every pattern of ones on these qubits, in Qiskit's order."""
    return all_outcomes(len(qubits)) @ (1 << np.array(qubits, np.int64))


@dataclass(frozen=True, eq=False)
class Step:
    """What one input value does.

    Attributes:
        start: the memory's initial state.
        apply: from states (n, len(start)) and their inputs (n, n_channels), to results (n, width).
            It is linear in the states.
        frequency: how fast at most a result oscillates as the input grows.
    """

    start: np.ndarray
    apply: Callable[[np.ndarray, np.ndarray], np.ndarray]
    width: int
    frequency: float
    _tables: dict[float, np.ndarray] = field(default_factory=dict)

    def matrix(self, inputs: np.ndarray) -> np.ndarray:
        """The result (len(start), width) of each unit vector, for one step's inputs."""
        size = len(self.start)
        return self.apply(np.eye(size), np.tile(inputs, (size, 1)))

    def table_for(self, signals: np.ndarray, amplitude: float) -> np.ndarray | None:
        """Chebyshev coefficients of `matrix` over ±amplitude, if they pay for these signals."""
        phase = self.frequency * amplitude
        n_nodes = math.ceil(phase + 10 * phase ** (1 / 3)) + 4  # good to about 1e-13
        is_large = n_nodes * len(self.start) * self.width > _MOST_ENTRIES or n_nodes > _MOST_NODES
        if is_large or signals.shape[1] < _FEWEST_STEPS or signals.shape[2] > 1:
            return None
        if amplitude not in self._tables:
            nodes, size = chebpts1(n_nodes), len(self.start)
            inputs = np.repeat(amplitude * nodes, size)[:, None]
            values = self.apply(np.tile(np.eye(size), (n_nodes, 1)), inputs).reshape(n_nodes, -1)
            fit = np.linalg.inv(chebvander(nodes, n_nodes - 1))
            self._tables[amplitude] = (fit @ values).reshape(n_nodes, size, self.width)
        return self._tables[amplitude]


def interpolated(table: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    """The table's matrices at these points of [−1, 1], some at a time."""
    at_once = max(1, _ENTRIES_AT_ONCE // table[0].size)
    for first in range(0, len(positions), at_once):
        yield np.tensordot(chebvander(positions[first : first + at_once], len(table) - 1), table, 1)


def mean_readings(step: Step, signals: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """For a step whose result is the next state and then some readings: those, after each stop.

    Args:
        signals: (n_signals, n_steps, n_channels).
        stops: numbers of steps, ascending.
    """
    size = len(step.start)
    readings = np.empty((len(signals), len(stops), step.width - size))
    for amplitude, rows in by_amplitude(signals):
        own, table = signals[rows, : stops[-1]], step.table_for(signals, amplitude)
        if table is not None:
            for row, signal in zip(rows, own, strict=True):
                matrices = interpolated(table, signal[:, 0] / amplitude)
                readings[row] = _from_matrices(step.start, matrices)[stops - 1]
            continue
        states, stop = np.tile(step.start, (len(rows), 1)), 0
        for done in range(1, stops[-1] + 1):
            results = step.apply(states, own[:, done - 1])
            states = np.ascontiguousarray(results[:, :size])
            if done == stops[stop]:
                readings[rows, stop], stop = results[:, size:], stop + 1
    return readings


def _from_matrices(start: np.ndarray, groups: Iterator[np.ndarray]) -> np.ndarray:
    state = start.copy()
    return np.concatenate([_chained(state, matrices) for matrices in groups])


@kernel
def _chained(state: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The readings after each matrix. It moves the state on, in place."""
    results = np.zeros((len(matrices), matrices.shape[2]))
    for step, result in enumerate(results):
        for index, weight in enumerate(state):
            for column in range(len(result)):
                result[column] += weight * matrices[step, index, column]
        state[:] = result[: len(state)]
    return results[:, len(state) :]
