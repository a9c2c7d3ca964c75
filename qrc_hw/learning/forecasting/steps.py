"""The steps from which a series is forecast, and a ridge readout with a row for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator, TimeSeriesSplit

from qrc_hw.learning.forecasting.features import windows_up_to
from qrc_hw.learning.forecasting.ridge import Linear, RidgePath
from qrc_hw.learning.signals import whole_window_starts

_PENALTIES = np.logspace(-7, 8, 16)  # the largest turns useless features off

# Takes the rows to fit to, and returns a forecast for every row.
Base = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps from which a series can be forecast, each of which is a row of a readout.

    Such a step has `reach` samples up to it without a gap, and a target `ahead` steps later.

    Attributes:
        values: the series, with NaN in its gaps.
        n_training: how many of its samples the training part has.
    """

    values: np.ndarray
    reach: int
    ahead: int
    n_training: int

    @cached_property
    def now(self) -> np.ndarray:
        """The index of each row's latest sample."""
        present = ~np.isnan(self.values)
        now = whole_window_starts(present, self.reach) + self.reach - 1
        now = now[now + self.ahead < len(present)]
        return now[present[now + self.ahead]]

    @cached_property
    def train(self) -> np.ndarray:
        """The rows whose targets lie in the training part. They are the first ones."""
        return np.flatnonzero(self.now + self.ahead < self.n_training)

    @cached_property
    def test(self) -> np.ndarray:
        """The rows that forecast from the end of the training part, or later."""
        return np.flatnonzero(self.now >= self.n_training - 1)

    @cached_property
    def targets(self) -> np.ndarray:
        """The value that each row predicts."""
        return self.values[self.now + self.ahead]

    @property
    def fewest_to_train(self) -> int:
        """How many training rows it takes to fit a readout, and to validate it."""
        return 24 + min(self.reach, 16) + 4 * self.ahead

    @property
    def forward_folds(self) -> BaseCrossValidator:
        """Folds of the training rows, each of which is tested on later ones."""
        return TimeSeriesSplit(3, gap=self.ahead - 1)

    def windows(self, series: np.ndarray) -> np.ndarray:
        """For each row, the `reach` values of each channel of this series up to its step."""
        return windows_up_to(series, self.now, self.reach).reshape(len(self.now), -1)


class Validated(NamedTuple):
    """A readout's settings, and the NMSE that they gave within the training part."""

    nmse: float
    n_features: int
    penalty: float


@dataclass(frozen=True, eq=False)
class StepReadout:
    """The readout of a forecast: ridge on standardised features, with a row for each step.

    Attributes:
        features: a row for each step. To validate, those of the training rows are enough.
        train: the rows that it learns from.
        folds: divide those rows to validate, since neighbours are too alike for leave-one-out.
        sizes: the numbers of leading features to choose among; by default all are used.
        base: a forecast of which the ridge learns only the error.
    """

    steps: Steps
    features: np.ndarray
    train: np.ndarray
    folds: BaseCrossValidator
    sizes: Sequence[int] = ()
    base: Base | None = None

    @cached_property
    def validated(self) -> Validated:
        """The number of features and the penalty with the least error over the folds."""
        steps, sizes = self.steps, self.sizes or [self.features.shape[1]]
        errors = np.zeros((len(sizes), len(_PENALTIES)))
        for fold in self.folds.split(self.train):
            fitted, tested = (self.train[part] for part in fold)
            left = (steps.targets - self._based(fitted))[:, None]
            path = RidgePath(self.features[fitted, : max(sizes)], left[fitted])
            for error, size in zip(errors, sizes, strict=True):
                found = path.errors(self.features[tested, :size], left[tested], _PENALTIES)
                error += found[:, 0] / self.folds.get_n_splits()
        size, penalty = np.unravel_index(errors.argmin(), errors.shape)
        nmse = errors.min() / steps.targets[self.train].var()
        return Validated(float(nmse), sizes[int(size)], float(_PENALTIES[penalty]))

    def forecasts(self, fitted: np.ndarray | None = None) -> np.ndarray:
        """The forecast of every row, from a fit to the rows `fitted`, or by default to `train`."""
        fitted = self.train if fitted is None else fitted
        based, chosen = self._based(fitted), self.features[:, : self.validated.n_features]
        return based + self._fit(fitted, based)(chosen)[:, 0]

    def fit(self, fitted: np.ndarray) -> Linear:
        """The ridge on the chosen features, from these rows. It adds to the `base`."""
        return self._fit(fitted, self._based(fitted))

    def _fit(self, fitted: np.ndarray, based: np.ndarray) -> Linear:
        _, n_features, penalty = self.validated
        left = (self.steps.targets - based)[fitted, None]
        return RidgePath(self.features[fitted, :n_features], left).fit(penalty)

    def _based(self, fitted: np.ndarray) -> np.ndarray:
        """The forecast of `base` from a fit to these rows; 0 if there is no base."""
        return self.base(fitted) if self.base else np.zeros(len(self.steps.now))
