"""Ridge on standardised features, for many penalties at the cost of one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from qrc_hw.parallel import one_blas_thread

_CONSTANT = 1e-13  # of the largest feature: one that varies less holds only rounding errors


class Linear(NamedTuple):
    """A fitted ridge, with a row of `weights` for each feature and a column for each target."""

    weights: np.ndarray
    offsets: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The prediction for each row of features."""
        with one_blas_thread():
            return features @ self.weights + self.offsets


class _Decomposed(NamedTuple):
    """A least-squares problem along its principal directions, in which a penalty is a division."""

    directions: np.ndarray
    squares: np.ndarray
    projected: np.ndarray

    def shrunk(self, penalty: float | np.ndarray) -> np.ndarray:
        """The weight of each direction in each target, under this penalty."""
        return self.projected / (self.squares[:, None] + penalty)


class RidgePath:
    """The ridges of these features (n_rows, n_features) and targets (n_rows, n_targets).

    Args:
        is_precise: whether penalties below about 1e-8 are to mean anything, which takes longer.
    """

    def __init__(self, features: np.ndarray, targets: np.ndarray, is_precise: bool = False) -> None:
        self._means, self._offsets = features.mean(axis=0), targets.mean(axis=0)
        standard = features - self._means
        deviations = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(standard))
        largest = (np.abs(self._means) + deviations).max(initial=0)
        deviations[deviations <= _CONSTANT * largest] = np.inf
        standard /= deviations
        self._standard, self._deviations = standard, deviations
        self._centred, self._is_precise = targets - self._offsets, is_precise

    def fit(self, penalty: float | np.ndarray) -> Linear:
        """The ridge with this penalty, or one for each target, for features as they were given."""
        with one_blas_thread():
            weights = self._whole.directions @ self._whole.shrunk(penalty)
            return Linear(weights, self._offsets - self._means @ weights)

    def errors(
        self, features: np.ndarray, targets: np.ndarray, penalties: np.ndarray
    ) -> np.ndarray:
        """The mean squared errors on other rows, (n_penalties, n_targets).

        Rows with fewer features get the ridges of so many leading ones, which share the work.
        """
        size, centred = features.shape[1], targets - self._offsets
        with one_blas_thread():
            problem = self._decomposed(size)
            turned = (features - self._means[:size]) @ problem.directions
            misses = (turned @ problem.shrunk(penalty) - centred for penalty in penalties)
            return np.array([np.square(each).mean(axis=0) for each in misses])

    @cached_property
    def _whole(self) -> _Decomposed:
        return self._decomposed(len(self._means))

    @cached_property
    def _gram(self) -> np.ndarray:
        """The products of the features, as far as there are at least as many rows."""
        leading = self._standard[:, : len(self._standard)]
        return leading.T @ leading

    def _decomposed(self, size: int) -> _Decomposed:
        """The problem of so many leading features."""
        standard, centred = self._standard[:, :size], self._centred
        if self._is_precise or size > len(standard):
            if len(standard) > 2 * (size + centred.shape[1]):  # the same problem in fewer rows
                triangle = np.linalg.qr(np.hstack([standard, centred]), mode="r")
                standard, centred = np.hsplit(triangle[:size], [size])
            left, values, right = np.linalg.svd(standard, full_matrices=False)
            squares, directions = values**2, right.T
            projected = values[:, None] * (left.T @ centred)
        else:
            squares, directions = np.linalg.eigh(self._gram[:size, :size])
            squares, projected = squares.clip(min=0), directions.T @ (standard.T @ centred)
        return _Decomposed(directions / self._deviations[:size, None], squares, projected)
