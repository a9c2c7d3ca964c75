"""Ridge on standardised features, for many penalties at the cost of one."""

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
        return features @ self.weights + self.offsets


class RidgePath:
    """The ridges of these features (n_rows, n_features) and targets (n_rows, n_targets).

    Args:
        is_precise: whether penalties below about 1e-8 are to mean anything, which takes longer.
    """

    def __init__(self, features: np.ndarray, targets: np.ndarray, is_precise: bool = False) -> None:
        self._means, self._offsets = features.mean(axis=0), targets.mean(axis=0)
        standard, centred = features - self._means, targets - self._offsets
        deviations = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(standard))
        largest = (np.abs(self._means) + deviations).max(initial=0)
        deviations[deviations <= _CONSTANT * largest] = np.inf
        standard /= deviations
        n_rows, n_features = standard.shape
        with one_blas_thread():
            if is_precise or n_features > n_rows:
                if n_rows > 2 * (n_features + centred.shape[1]):  # the same problem in fewer rows
                    triangle = np.linalg.qr(np.hstack([standard, centred]), mode="r")
                    standard, centred = np.hsplit(triangle[:n_features], [n_features])
                left, values, right = np.linalg.svd(standard, full_matrices=False)
                self._squares, directions = values**2, right.T
                self._projected = values[:, None] * (left.T @ centred)
            else:
                squares, directions = np.linalg.eigh(standard.T @ standard)
                self._squares = squares.clip(min=0)
                self._projected = directions.T @ (standard.T @ centred)
        self._directions = directions / deviations[:, None]

    def fit(self, penalty: float | np.ndarray) -> Linear:
        """The ridge with this penalty, or one for each target, for features as they were given."""
        weights = self._directions @ self._shrunk(penalty)
        return Linear(weights, self._offsets - self._means @ weights)

    def errors(
        self, features: np.ndarray, targets: np.ndarray, penalties: np.ndarray
    ) -> np.ndarray:
        """The mean squared errors on other rows, (n_penalties, n_targets)."""
        with one_blas_thread():
            turned, centred = (features - self._means) @ self._directions, targets - self._offsets
            misses = (turned @ self._shrunk(penalty) - centred for penalty in penalties)
            return np.array([np.square(each).mean(axis=0) for each in misses])

    def _shrunk(self, penalty: float | np.ndarray) -> np.ndarray:
        return self._projected / (self._squares[:, None] + penalty)
