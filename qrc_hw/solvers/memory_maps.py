"""A block that ends by reading and resetting some qubits, as a linear map on the others.

Those others keep the memory, whose state is a short real vector. With one slot, the map is a smooth
function of one number, so a long signal interpolates it from a table instead of simulating every
block.

For whole shots, a map gives the memory's state after each outcome, with that outcome's chance as
its trace. Drawing one and keeping its state gives a shot's readings their correlations.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Past
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.sites import memory_qubits
from qrc_hw.simd import Lanes, fma, kernel, lanes_of, load, splat, store, vectors

_FEWEST_STEPS = 24  # of a signal for which a table pays
_MOST_NODES, _MOST_ENTRIES = 256, 2**23
_ENTRIES_AT_ONCE = 2**19
_LANES = lanes_of(8)


class Elements(NamedTuple):
    """The elements ρ_ab of the memory's density matrix that can differ from zero.

    Attributes:
        rows, columns: a and b, as bit masks over all the qubits.
        outcomes: the mask of each outcome of the reset qubits.
        refilled: the mask of the reset qubits' initial bits.
        start: the initial state.
    """

    rows: np.ndarray
    columns: np.ndarray
    outcomes: np.ndarray
    refilled: int
    start: np.ndarray


def memory_elements(chances: np.ndarray, resets: Sequence[int], conserves_number: bool) -> Elements:
    """The elements of the memory. With a conserved number, none joins different numbers.

    Args:
        chances: that each qubit starts in 1. It is above zero for those whose initial bit is 1.
    """
    memory = memory_qubits(len(chances), resets)
    states, outcomes = masks_of(memory), masks_of(resets)
    numbers = np.bitwise_count(states) if conserves_number else np.zeros(len(states))
    rows, columns = (states[index] for index in np.nonzero(numbers[:, None] == numbers))
    start = (rows == columns).astype(float)
    for qubit in memory:
        start *= np.where(rows >> qubit & 1, chances[qubit], 1 - chances[qubit])
    refilled = sum(1 << qubit for qubit in resets if chances[qubit])
    return Elements(rows, columns, outcomes, refilled, start)


def masks_of(qubits: Sequence[int]) -> np.ndarray:
    """Every pattern of ones on these qubits, in Qiskit's order."""
    return all_outcomes(len(qubits)) @ (1 << np.array(qubits, np.int64))


@dataclass(frozen=True, eq=False)
class MemoryMap:
    """What one block, or one input value, does to the memory.

    Attributes:
        start: the memory's initial state.
        apply: from states (n, len(start)) and their slots (n, n_slots), to results (n, width).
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


def mean_readings(
    step: MemoryMap, signals: np.ndarray, stops: np.ndarray, past: Past | None = None
) -> np.ndarray:
    """The readings after each stop, of a map whose result is the next state and then those.

    Args:
        signals: (n_signals, n_steps, n_channels).
        stops: numbers of steps, ascending.
        past: for signals that go on from kept states.
    """
    size, kept = len(step.start), past.states(step) if past else None
    states = np.tile(step.start, (len(signals), 1)) if kept is None else kept
    readings = np.empty((len(signals), len(stops), step.width - size))
    for amplitude, rows in by_amplitude(signals):
        own, table = signals[rows, : stops[-1]], step.table_for(signals, amplitude)
        if table is not None:
            for row, signal in zip(rows, own, strict=True):
                groups = interpolated(table, signal[:, 0] / amplitude)
                found = [_chained(states[row], matrices) for matrices in groups]
                readings[row] = np.concatenate(found)[stops - 1]
            continue
        stop = 0
        for done in range(1, stops[-1] + 1):
            results = step.apply(states[rows], own[:, done - 1])
            states[rows] = results[:, :size]
            if done == stops[stop]:
                readings[rows, stop], stop = results[:, size:], stop + 1
    if past:
        past.keep(step, states)
    return readings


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


@dataclass(frozen=True, eq=False)
class ReadingMap:
    """A memory map whose result is a state for each outcome. `trace` gives a state's trace."""

    step: MemoryMap
    trace: np.ndarray

    @property
    def n_outcomes(self) -> int:
        return self.step.width // len(self.trace)

    def probabilities(self, signals: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The probability of each outcome after each stop, (n_signals, n_stops, n_outcomes)."""
        return mean_readings(self._averaged, signals, stops)

    def records(
        self, signal: np.ndarray, stops: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Each shot's outcome after each stop, (n_stops, shots)."""
        size = len(self.trace)
        require_memory("the shots' memory states", lambda n: n * 32 * size, shots, "shots")
        states = np.tile(_padded(self.step.start), (shots, 1))
        outcomes = np.empty((stops[-1], shots), np.uint16)
        for done, matrix in enumerate(self._matrices(signal, stops[-1])):
            joint = matrix.reshape(size, -1, size)
            below = _padded(np.cumsum(joint @ self.trace, axis=1))
            moves = _padded(joint.swapaxes(0, 1))
            _draw_outcomes(
                states.ravel(), below.ravel(), moves, rng.random(shots), outcomes[done], _LANES
            )
        return outcomes[stops - 1]

    @cached_property
    def _averaged(self) -> MemoryMap:
        def apply(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            joint = self.step.apply(states, inputs).reshape(len(states), -1, len(self.trace))
            return np.hstack([joint.sum(axis=1), (joint * self.trace).sum(axis=2)])

        return MemoryMap(
            self.step.start, apply, len(self.trace) + self.n_outcomes, self.step.frequency
        )

    def _matrices(self, signal: np.ndarray, n_steps: int) -> Iterator[np.ndarray]:
        ((amplitude, _),) = by_amplitude(signal[None])
        if (table := self.step.table_for(signal[None], amplitude)) is None:
            yield from map(self.step.matrix, signal[:n_steps])
        else:
            for matrices in interpolated(table, signal[:n_steps, 0] / amplitude):
                yield from matrices


def _padded(array: np.ndarray) -> np.ndarray:
    """The array with zeros added, so that each row is whole vectors."""
    padded = np.zeros((*array.shape[:-1], -(-array.shape[-1] // len(_LANES)) * len(_LANES)))
    padded[..., : array.shape[-1]] = array
    return padded


@kernel
def _draw_outcomes(
    states: np.ndarray,
    below: np.ndarray,
    moves: np.ndarray,
    draws: np.ndarray,
    outcomes: np.ndarray,
    lanes: Lanes,
) -> None:
    """One step of every shot. Here the lanes hold neighbouring elements of one state.

    Args:
        below: a state times this is the chance of each outcome or a lower one.
        moves: for each outcome, a state times this is the next one.
    """
    n_outcomes, size, padded = moves.shape
    n_parts, n_groups = padded // len(lanes), len(below) // size // len(lanes)
    flat = moves.ravel()
    sums, moved = vectors(n_groups, lanes), vectors(n_parts, lanes)
    for shot in range(len(draws)):
        at = np.uint64(shot * padded)
        for group in range(n_groups):
            total = splat(0.0, lanes)
            for index in range(size):
                weight = splat(states[at + np.uint64(index)], lanes)
                total = fma(weight, load(below, index * n_groups + group, lanes), total)
            store(sums, group, total)
        level, outcome = draws[shot] * sums[n_outcomes - 1], 0
        for lower in range(n_outcomes - 1):
            outcome += sums[lower] < level
        outcomes[shot] = outcome
        for part in range(n_parts):
            total, corner = splat(0.0, lanes), outcome * size * n_parts + part
            for index in range(size):
                weight = splat(states[at + np.uint64(index)], lanes)
                total = fma(weight, load(flat, corner + index * n_parts, lanes), total)
            store(moved, part, total)
        scale = splat(1 / (sums[outcome] - (sums[outcome - 1] if outcome else 0.0)), lanes)
        for part in range(n_parts):
            store(states, shot * n_parts + part, scale * load(moved, part, lanes))
