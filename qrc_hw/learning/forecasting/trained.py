"""A forecaster whose settings are chosen and whose readings are taken, and its held-out errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qrc_hw.learning.forecasting.predictor import Paths, Predictor
from qrc_hw.learning.forecasting.scores import HeldOut
from qrc_hw.learning.forecasting.training import Choice, Design, Penalty, Training


@dataclass(frozen=True, eq=False)
class Trained:
    """The features of a whole series under one choice. Any part of them can train a readout."""

    training: Training
    design: Design

    @classmethod
    def of(cls, training: Training, choice: Choice) -> Self:
        """Take the features of this choice at every step."""
        return cls(training, training.design(choice))

    def for_leads(self, n_leads: int) -> Self:
        """A direct forecaster of so many steps, from the same features."""
        return replace(self, training=replace(self.training, n_leads=n_leads))

    def predictor(self, stop: int) -> Predictor:
        """The forecaster that has learned from the samples before `stop`."""
        design = self.design._replace(choice=self.design.choice._replace(penalty=self._penalty))
        predictor = self.training.predictor(design, stop)
        return self.training.with_stand_in(predictor, design.choice, stop)

    @cached_property
    def final(self) -> Predictor:
        """The forecaster that has learned from the whole series."""
        return self.predictor(len(self.training.values))

    def paths(self, starts: np.ndarray, horizon: int, stop: int) -> Paths:
        """The forecasts from these steps, having learned from the samples before `stop`."""
        return self.training.paths(self.predictor(stop), self.design, starts, horizon)

    def validated(self, spacing: int, horizon: int) -> HeldOut:
        """The errors from starts so far apart among the samples that validate."""
        training = self.training
        starts = training.starts(training.n_fitted - 1, training.n_training - 1, spacing)
        paths = self.paths(starts, horizon, training.n_fitted)
        return HeldOut(starts, paths.values - training.truth(starts, horizon))

    @cached_property
    def _penalty(self) -> Penalty:
        return self.design.choice.penalty or self.training.best_penalty(self.design)[0]
