"""Shots from a dense reservoir, which no short circuit can run. It is spared all gate errors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import expm
from scipy.special import jv

from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.operators import drive_operators, hamiltonian_matrix, state_vector
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map

_ERROR_PER_STEP = 3e-5  # over a window, that stays far below the noise of the shots


@dataclass(frozen=True)
class DenseShots(Engine):
    """Shots of a closed reservoir that has no circuits, read at the end of each window.

    The exact engine would take hundreds of times longer, since it holds their density matrices.
    """

    shots: int
    seed: int

    name = "dense shots"

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        rng = np.random.default_rng(self.seed)
        for feed in feeds:
            assert feed.read_at.tolist() == [feed.signals.shape[1] * reservoir.n_nodes - 1]
            counts = rng.multinomial(self.shots, final_probabilities(reservoir, feed.signals))
            values = observables.from_probabilities(counts[:, None] / self.shots).clip(0, 1)
            stderr = np.sqrt(values * (1 - values) / (self.shots - 1))
            yield Trace(values, stderr, reservoir.reading_times(feed.read_at), observables.names)


def final_probabilities(reservoir: Reservoir, windows: np.ndarray) -> np.ndarray:
    """The probability of each outcome after each window, (n_windows, 2^N)."""
    amplitude = max(1.0, np.abs(windows).max())
    series, start = _step_series(reservoir, amplitude), state_vector(reservoir)

    def evolve(inputs: np.ndarray) -> np.ndarray:
        states = np.tile(start.astype(np.complex64), (len(inputs), 1))
        for values in inputs.T:
            terms = chebyshev.chebvander(values / amplitude, len(series) - 1).astype(np.float32)
            weighted = terms[:, :, None] * states[:, None, :]
            states = weighted.reshape(len(states), -1) @ series.reshape(-1, len(start))
        return np.abs(states).astype(float) ** 2

    jobs = [(windows[rows, :, 0],) for rows in chunks(len(windows), 256)]
    found = np.concatenate(list(parallel_map(evolve, jobs, DenseShots.name)))
    return found / found.sum(axis=1, keepdims=True)


def _step_series(reservoir: Reservoir, amplitude: float) -> np.ndarray:
    """The transpose of one step's unitary, as a Chebyshev series in the input over `amplitude`."""
    (operator,) = drive_operators(reservoir, 1)
    drive = amplitude * operator.to_matrix(sparse=True).diagonal().real
    drive -= (drive.max() + drive.min()) / 2  # only a global phase, but the series gets shorter
    left_out = 2 * np.abs(jv(np.arange(100), drive.max() * reservoir.hold))
    points = chebyshev.chebpts1(np.flatnonzero(left_out > _ERROR_PER_STEP)[-1] + 1)
    undriven = hamiltonian_matrix(reservoir)
    unitaries = [expm(-1j * reservoir.hold * (undriven + np.diag(x * drive))).T for x in points]
    fit = np.linalg.inv(chebyshev.chebvander(points, len(points) - 1))
    return np.tensordot(fit, unitaries, 1).astype(np.complex64)
