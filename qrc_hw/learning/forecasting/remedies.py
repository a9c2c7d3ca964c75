"""Forecasting a series that leaves its training range.

A reservoir's response is bounded, so by itself it cannot follow a level that it has not seen. A
*remedy* is for what the training part shows, such as a trend. *Stand-ins* are for what it does not
show, such as a later jump: they are classical forecasts that take over for a while. A *shock* is
a change that is far larger than usual, as at a jump or an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from qrc_hw.learning.forecasting.classical import NoFeatures
from qrc_hw.learning.forecasting.features import Features
from qrc_hw.learning.forecasting.predictor import OwnPast, Predictor, Roles
from qrc_hw.learning.forecasting.ridge import Linear
from qrc_hw.learning.forecasting.scaling import Scaling, changes_of
from qrc_hw.learning.forecasting.steps import StepReadout, Steps

Remedy = Literal["off", "levels", "linear", "changes"]
OFF, LEVELS, LINEAR, CHANGES = get_args(Remedy)
REMEDIES = {
    OFF: "the reservoir alone",
    LEVELS: "the reservoir alone, while the series is in its training range",
    LINEAR: "the reservoir corrects a linear model of the raw samples",
    CHANGES: "the reservoir is fed the changes, and corrects a linear model of the raw changes",
}

_SHOCK = 2.0  # times the largest usual change
_FEWEST_UNUSUAL, _UNUSUAL_SHARE = 4, 0.005  # of the training part's changes; an outlier makes two
_USUAL_STEPS, _USUAL_SHARE = 21, 0.9  # all but the two largest, so that steady growth is usual
_HALF_LIFE = 10  # in rows, of the errors by which forecasts are compared
_LEAD = 1.2  # by which factor a stand-in has to have done better


@dataclass(frozen=True, eq=False)
class Remedies:
    """What each remedy feeds to a reservoir, and which classical forecasts go with it.

    Attributes:
        inputs: what a forecast sees: the series itself or, for one with a drive, that drive. Only
            a drive can have several channels, and it takes the remedy "off".
        folds: on which the classical models choose their penalties.
    """

    steps: Steps
    inputs: np.ndarray
    folds: BaseCrossValidator

    def fed(self, remedy: str) -> np.ndarray:
        """The reservoir's input (n_steps, n_channels), which spans [−1, 1] in the training part."""
        return self.scaling(remedy).scaled(self._channels)

    def scaling(self, remedy: str, gain: float = 1.0) -> Scaling:
        """How the inputs are scaled under this remedy. Shocks do not widen their range."""
        training = self._channels[: self.steps.n_training]
        is_usual = None if remedy == OFF else ~self._is_shock[: len(training)]
        return Scaling.of(training, remedy == CHANGES, gain, is_usual, is_cut=remedy != OFF)

    def predictor(
        self, remedy: str, gain: float, readout: StepReadout, features: Features
    ) -> Predictor:
        """What forecasts as this readout does, once it has learned from the test part too."""
        rows = np.arange(len(self.steps.now))
        if remedy != OFF:
            rows = np.union1d(self._calm_rows, rows[~(self._is_shaken | self._is_surprised)])
        scaling, leads = self.scaling(remedy, gain), np.array([self.steps.ahead])

        def made_of(own: OwnPast, features: Features, ridge: Linear) -> Predictor:
            return Predictor(features, scaling, Roles(1), leads, own, 0, ridge)

        weights, offsets = self._linear_in_changes.fit(rows)
        own = in_changes = OwnPast.of_changes(weights[1:, None], offsets[None])
        if remedy == LINEAR:
            weights, offsets = self._linear.fit(rows)
            own = OwnPast(weights[:, None], offsets[None])
        elif remedy != CHANGES:
            own = OwnPast.nothing(1, 1)
        ours = made_of(own, features, readout.fit(rows))
        stand_in = made_of(in_changes, NoFeatures(), Linear(np.zeros((0, 1)), np.zeros(1)))
        return ours if remedy == OFF else replace(ours, stand_in=stand_in)

    def readout(self, remedy: str, features: np.ndarray, sizes: Sequence[int] = ()) -> StepReadout:
        """The readout for the reservoir's features under this remedy; see `StepReadout`."""
        train = self.steps.train if remedy == OFF else self._calm_rows
        base = self.classical(remedy).forecasts if remedy in (LINEAR, CHANGES) else None
        return StepReadout(self.steps, features, train, self.folds, sizes, base)

    def classical(self, remedy: str) -> StepReadout:
        """The linear model of what this remedy feeds. For "off" it is the plain baseline."""
        if remedy == OFF:
            return self.readout(OFF, self.steps.windows(self.fed(OFF)))
        return self._linear_in_changes if remedy == CHANGES else self._linear

    def guarded(self, forecasts: np.ndarray, remedy: str) -> tuple[np.ndarray, np.ndarray]:
        """These forecasts for every row, with stand-ins where they cannot be trusted.

        That is where a row has a shock in its window, or where a stand-in has lately done clearly
        better. Only errors that are known at a row's step have a say.

        Returns:
            The forecasts, and for each row whether it is a stand-in's.
        """
        if remedy == OFF:
            return forecasts, np.zeros(len(forecasts), bool)
        steps, stand_ins = self.steps, self._stand_ins
        is_outside = np.abs(self.fed(remedy)[:, 0]) > 1 + 1e-9
        has_moved = (is_outside & ~self._is_shock)[steps.now]
        # A shock's own errors say nothing of what follows it, unless the level has moved for good.
        counts = ~self._is_surprised & (has_moved | ~self._is_shaken)
        errors = self._recent_errors(np.column_stack([forecasts, stand_ins]), counts)
        errors[self._is_shaken, :2] = np.inf  # ours and the linear model ring with a shock
        is_replaced = errors[:, 0] > _LEAD * errors[:, 1:].min(axis=1)
        if remedy == LEVELS:  # in range, a poor engine is to show as poor
            is_replaced &= steps.windows(is_outside).any(axis=1) | self._is_shaken
        best = stand_ins[np.arange(len(stand_ins)), errors[:, 1:].argmin(axis=1)]
        return np.where(is_replaced, best - self._doubt, forecasts), is_replaced

    @property
    def _channels(self) -> np.ndarray:
        return self.inputs.reshape(len(self.inputs), -1)

    @cached_property
    def _leaps(self) -> np.ndarray:
        """The change into each sample from the last one present, also across a gap."""
        return pd.Series(self.inputs).ffill().diff().fillna(0).to_numpy()

    @cached_property
    def _is_shock(self) -> np.ndarray:
        """For each sample, whether it leapt far more than is usual, in training and of late."""
        sizes = np.abs(self._leaps)
        lately = pd.Series(sizes).rolling(_USUAL_STEPS, 1).quantile(_USUAL_SHARE).to_numpy()
        trained = np.sort(sizes[: self.steps.n_training])[::-1]
        n_unusual = _FEWEST_UNUSUAL + round(_UNUSUAL_SHARE * len(trained))
        return sizes > _SHOCK * lately.clip(min=trained[n_unusual] or trained[0])

    @cached_property
    def _is_shaken(self) -> np.ndarray:
        """For each row, whether its window has a shock."""
        return np.asarray(self.steps.windows(self._is_shock).any(axis=1))

    @cached_property
    def _is_surprised(self) -> np.ndarray:
        """For each row, whether a shock lies between its step and its target."""
        n_shocks, now = np.cumsum(self._is_shock), self.steps.now
        return n_shocks[now + self.steps.ahead] > n_shocks[now]

    @cached_property
    def _calm_rows(self) -> np.ndarray:
        """The training rows that meet no shock, unless those are few: one would rule a fit."""
        train = self.steps.train
        calm = train[~(self._is_shaken | self._is_surprised)[train]]
        are_enough = len(calm) >= max(len(train) / 2, self.steps.fewest_to_train)
        return calm if are_enough and np.ptp(self.steps.targets[calm]) else train

    @cached_property
    def _doubt(self) -> np.ndarray:
        """For each row, half of a new shock at its step: that may be a jump, or an outlier."""
        now, is_shock = self.steps.now, self._is_shock
        return np.where(is_shock[now] & ~is_shock[now - 1], self._leaps[now] / 2, 0.0)

    @cached_property
    def _linear(self) -> StepReadout:
        """The linear model of the raw samples."""
        return StepReadout(self.steps, self.steps.windows(self.inputs), self._calm_rows, self.folds)

    @cached_property
    def _linear_in_changes(self) -> StepReadout:
        """The linear model of the raw changes, which adds to the latest sample."""
        windows = self.steps.windows(
            np.where(self._is_shock, 0.0, changes_of(self._channels)[:, 0])
        )
        windows[:, 0] = 0  # it would reach back a sample further than the others do
        return StepReadout(
            self.steps, windows, self._calm_rows, self.folds, base=lambda _: self._latest
        )

    @cached_property
    def _latest(self) -> np.ndarray:
        return self.inputs[self.steps.now]

    @cached_property
    def _stand_ins(self) -> np.ndarray:
        """A column each for the linear model, that of the changes, and persistence."""
        linear = [self._linear.forecasts(), self._linear_in_changes.forecasts()]
        return np.column_stack([*linear, self._latest])

    def _recent_errors(self, forecasts: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """At each row, a running mean of each column's squared errors that are known by then."""
        steps = self.steps
        errors = np.where(counts[:, None], np.square(forecasts - steps.targets[:, None]), 0.0)
        means = pd.DataFrame(errors).ewm(halflife=_HALF_LIFE).mean().to_numpy()
        n_known = np.searchsorted(steps.now + steps.ahead, steps.now, side="right")
        return np.vstack([np.zeros_like(means[:1]), means])[n_known]
