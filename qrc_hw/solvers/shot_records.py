"""Whole shots of a circuit with resets. Each shot carries a memory state of its own.

A step gives the memory's state after each outcome, with that outcome's chance as its trace.
Drawing one and keeping its state gives the readings their correlations from step to step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.memory import require_memory
from qrc_hw.simd import Lanes, fma, kernel, lanes_of, load, splat, store, vectors
from qrc_hw.solvers.memory import Step, interpolated, mean_readings

_LANES = lanes_of(8)


@dataclass(frozen=True, eq=False)
class Measurement:
    """A step whose result is a state for each outcome. `trace` gives a state's trace."""

    step: Step
    trace: np.ndarray

    @property
    def n_outcomes(self) -> int:
        return self.step.width // len(self.trace)

    def probabilities(self, signals: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Of each outcome after each stop, (n_signals, n_stops, n_outcomes)."""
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
            _draw(states.ravel(), below.ravel(), moves, rng.random(shots), outcomes[done], _LANES)
        return outcomes[stops - 1]

    @cached_property
    def _averaged(self) -> Step:
        def apply(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            joint = self.step.apply(states, inputs).reshape(len(states), -1, len(self.trace))
            return np.hstack([joint.sum(axis=1), (joint * self.trace).sum(axis=2)])

        return Step(self.step.start, apply, len(self.trace) + self.n_outcomes, self.step.frequency)

    def _matrices(self, signal: np.ndarray, n_steps: int) -> Iterator[np.ndarray]:
        ((amplitude, _),) = by_amplitude(signal[None])
        if (table := self.step.table_for(signal[None], amplitude)) is None:
            yield from map(self.step.matrix, signal[:n_steps])
        else:
            for matrices in interpolated(table, signal[:n_steps, 0] / amplitude):
                yield from matrices


def _padded(array: np.ndarray) -> np.ndarray:
    """With zeros, so that each row is whole vectors."""
    padded = np.zeros((*array.shape[:-1], -(-array.shape[-1] // len(_LANES)) * len(_LANES)))
    padded[..., : array.shape[-1]] = array
    return padded


@kernel
def _draw(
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
