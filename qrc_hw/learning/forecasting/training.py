"""Training a forecaster for many steps ahead, and validating it on the paths that it then takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from qrc_hw.learning.forecasting.classical import NoFeatures
from qrc_hw.learning.forecasting.features import Features, windows_up_to
from qrc_hw.learning.forecasting.predictor import (
    OwnPast,
    Paths,
    Predictor,
    Roles,
    bridged,
    with_raw,
)
from qrc_hw.learning.forecasting.remedies import CHANGES, LINEAR, OFF, Remedy
from qrc_hw.learning.forecasting.ridge import Linear, RidgePath
from qrc_hw.learning.forecasting.scaling import Scaling
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.learning.signals import present_steps, whole_window_starts

_PENALTIES = 10.0 ** np.arange(-22, 9)  # the largest turns useless features off
NO_RIDGE = (float(_PENALTIES[-1]),)
_LEAST_NOISY_PENALTY = 1e-7
_FEWEST_TO_FIT, _FEWEST_TO_VALIDATE = 20, 6
_FITTED_SHARE = 0.75  # of the training part; the rest validates
_MOST_SEARCHED = 8000  # samples
_MOST_RAW = 16
_OWN_PENALTY = 1e-7
_VALIDATED_STEPS, _VALIDATED_STARTS = 48, 96
_LONG_RUNS, _LONG_STEPS = 8, 500
_ROUNDING = 1e-28  # of a variance

Penalty = tuple[float, ...]


class Choice(NamedTuple):
    """The settings of a forecaster.

    Attributes:
        n_lags: of the linear model of each channel's own past. Without any, it is persistence.
        jitter: the noise on the training inputs, in units of each channel's standard deviation. It
            teaches a closed loop to come back from its own errors.
        penalty: of the ridge, for each output or for all. None stands for those that validate best
            without feeding anything back.
    """

    features: Features
    remedy: Remedy
    gain: float = 1.0
    n_lags: int = 0
    jitter: float = 0.0
    penalty: Penalty | None = None


class Design(NamedTuple):
    """A choice, with the samples that it learns from and its features at `Training.steps`."""

    choice: Choice
    values: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Training:
    """A series whose first part trains forecasters. The end of that part validates them.

    Attributes:
        values: the series, `aligned`, with NaN in its gaps.
        n_training: how many of its samples the training part has.
        reach: how many samples up to a step have to be there.
        n_leads: of a direct forecast; None for a closed loop.
    """

    values: np.ndarray
    roles: Roles
    n_training: int
    reach: int
    n_leads: int | None = None
    _own_pasts: dict[object, OwnPast] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_direct(self) -> bool:
        """Whether every step ahead has a readout of its own."""
        return self.n_leads is not None

    @property
    def n_fitted(self) -> int:
        """How many samples come before those that validate."""
        return round(_FITTED_SHARE * self.n_training)

    @cached_property
    def inputs(self) -> np.ndarray:
        """The series, with any gap just before its end bridged, so that it can be continued."""
        return np.vstack([self.values[: -self.reach], self._bridged[-self.reach :]])

    @cached_property
    def steps(self) -> np.ndarray:
        """The steps that have features."""
        return whole_window_starts(present_steps(self.inputs), self.reach) + self.reach - 1

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each channel's standard deviation in the training part."""
        return np.nanstd(self.values[: self.n_training], axis=0)

    def starts(self, first: int, stop: int, spacing: int) -> np.ndarray:
        """Some of the `steps` from `first` to before `stop`, about so far apart."""
        return self.steps[(self.steps >= first) & (self.steps < stop)][::spacing]

    def searched(self) -> Self:
        """The latest samples of the training part alone, on which settings are chosen."""
        values = self.values[: self.n_training][-max(_MOST_SEARCHED, 8 * len(self._leads)) :]
        return replace(self, values=values, n_training=len(values))

    def scaling(self, choice: Choice) -> Scaling:
        """The scaling of the training part under this choice."""
        return Scaling.of(self.values[: self.n_training], choice.remedy == CHANGES, choice.gain)

    def design(self, choice: Choice) -> Design:
        """Find this choice's features at every step. This is where an engine runs."""
        values = self.inputs
        if choice.jitter:
            noise = np.random.default_rng(0).standard_normal(values.shape)
            values = values + choice.jitter * self.deviations * noise
        rows = choice.features.of(self.scaling(choice).fed(values), self.steps)
        return Design(choice, bridged(values), rows)

    def learned(self, stop: int) -> np.ndarray:
        """For each of the `steps`, whether it can be learned from the samples before `stop`."""
        is_learned = self.steps + self._leads[-1] < stop
        is_learned[is_learned] = present_steps(self.values)[self.steps[is_learned] + 1]
        return is_learned

    def predictor(self, design: Design, stop: int) -> Predictor:
        """The forecaster that has learned from the samples before `stop`."""
        assert design.choice.penalty is not None
        return self.predictors(design, stop, [design.choice.penalty])[0]

    def predictors(self, design: Design, stop: int, penalties: list[Penalty]) -> list[Predictor]:
        """For each penalty, the forecaster that has learned from the samples before `stop`."""
        choice, is_precise = design.choice, np.min(penalties) < _LEAST_NOISY_PENALTY
        path = RidgePath(*self._problem(design, stop, self.learned(stop)), is_precise)
        own_past = self._own_past(design, stop)
        parts = self.scaling(choice), self.roles, self._leads, own_past, _n_raw(choice)
        of_outputs = np.broadcast_to(penalties, (len(penalties), len(self._outputs)))
        ridges = map(path.fit, of_outputs.repeat(len(self._leads), axis=1))
        return [Predictor(choice.features, *parts, ridge, self.is_direct) for ridge in ridges]

    def with_stand_in(self, predictor: Predictor, choice: Choice, stop: int) -> Predictor:
        """The predictor, with a linear model of the changes for what lies outside its range."""
        if choice.remedy == OFF:
            return predictor
        n_lags = choice.n_lags or min(_MOST_RAW, self.reach)
        linear = Choice(NoFeatures(), CHANGES, n_lags=n_lags, penalty=NO_RIDGE)
        return replace(predictor, stand_in=self.predictor(self.design(linear), stop))

    def paths(
        self, predictor: Predictor, design: Design, starts: np.ndarray, horizon: int
    ) -> Paths:
        """The forecasts from some of the `steps`. A direct one needs no further readings."""
        rows = design.rows[np.searchsorted(self.steps, starts)] if self.is_direct else None
        return predictor.paths(self._bridged, starts, horizon, rows)

    def truth(self, starts: np.ndarray, horizon: int) -> np.ndarray:
        """The targets after each start, (n_starts, horizon, n_targets); NaN past the end."""
        padded = np.pad(
            self.values[:, self.roles.targets], [(0, 1), (0, 0)], constant_values=np.nan
        )
        return windows_up_to(padded, starts + horizon, horizon)

    def best_penalty(self, design: Design, is_precise: bool = False) -> tuple[Penalty, float]:
        """The penalties that validate best with nothing fed back, and the targets' rms error."""
        stop = self.n_fitted
        penalties = _PENALTIES if is_precise else _PENALTIES[_PENALTIES >= _LEAST_NOISY_PENALTY]
        path = RidgePath(*self._problem(design, stop, self.learned(stop)), is_precise)
        errors = path.errors(*self._problem(design, stop, self.is_validated), penalties)
        variances = np.where(self.deviations, self.deviations, 1)[self._outputs, None] ** 2
        losses = _log_mean(errors.reshape(len(penalties), len(self._outputs), -1) / variances)
        least = losses.min(axis=0)[np.isin(self._outputs, self.roles.targets)]
        return tuple(penalties[losses.argmin(axis=0)].tolist()), float(np.exp(least.mean() / 2))

    def losses(self, predictor: Predictor, design: Design) -> np.ndarray:
        """For each third of the validating samples, the mean log NMSE over leads and targets."""
        starts, horizon = self._validated_paths
        misses = self.paths(predictor, design, starts, horizon).values - self.truth(starts, horizon)
        squares = np.nan_to_num(np.square(misses / self.deviations[self.roles.targets]))
        parts = np.array_split(squares, min(3, len(squares)))
        return np.array([_log_mean(part.mean(axis=0).T).mean() for part in parts])

    def diverges(self, predictor: Predictor, design: Design) -> bool:
        """Whether any of a few long closed loops from the validating samples diverges."""
        starts = spread(self._validated_paths[0], _LONG_RUNS)
        return bool(self.paths(predictor, design, starts, _LONG_STEPS).has_diverged.any())

    @cached_property
    def is_validated(self) -> np.ndarray:
        """For each of the `steps`, whether its forecasts lie in the validating samples."""
        return self.learned(self.n_training) & (self.steps >= self.n_fitted - 1)

    @property
    def has_enough(self) -> bool:
        """Whether enough steps are left to fit a forecaster, and to validate it."""
        n_fitted, n_validated = self.learned(self.n_fitted).sum(), self.is_validated.sum()
        return bool(n_fitted >= _FEWEST_TO_FIT + self.reach and n_validated >= _FEWEST_TO_VALIDATE)

    @cached_property
    def _validated_paths(self) -> tuple[np.ndarray, int]:
        starts = self.steps[self.is_validated]
        if self.n_leads is not None:
            return spread(starts, 8 * _VALIDATED_STARTS), self.n_leads
        horizon = min(_VALIDATED_STEPS, max(1, (self.n_training - starts[0]) // 3))
        return spread(starts[starts + horizon < self.n_training], _VALIDATED_STARTS), horizon

    @cached_property
    def _bridged(self) -> np.ndarray:
        return bridged(self.values)

    @property
    def _leads(self) -> np.ndarray:
        return 1 + np.arange(self.n_leads or 1)

    @property
    def _outputs(self) -> list[int]:
        return self.roles.outputs(self.is_direct)

    def _later(self, steps: np.ndarray) -> np.ndarray:
        """What is to be forecast from these steps, (n_steps, n_outputs, n_leads)."""
        return self._bridged[:, self._outputs][steps[:, None] + self._leads].swapaxes(1, 2)

    def _problem(
        self, design: Design, stop: int, is_used: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the ridge sees at some of the `steps`, and what the own past leaves to it there."""
        choice, own_past = design.choice, self._own_past(design, stop)
        is_used = is_used & (self.steps >= choice.n_lags)
        steps, fed = self.steps[is_used], self.scaling(choice).fed(design.values)
        left = self._later(steps) - own_past.at(design.values[:, self._outputs], steps)
        seen = with_raw(fed, steps, _n_raw(choice), design.rows[is_used])
        return seen, left.reshape(len(steps), -1)

    def _own_past(self, design: Design, stop: int) -> OwnPast:
        choice = design.choice
        key = choice.remedy, choice.n_lags, choice.jitter, stop
        if key not in self._own_pasts:
            self._own_pasts[key] = self._fit_own_past(design, stop)
        return self._own_pasts[key]

    def _fit_own_past(self, design: Design, stop: int) -> OwnPast:
        remedy, n_lags = design.choice.remedy, design.choice.n_lags
        nothing = OwnPast.nothing(len(self._outputs), len(self._leads))
        if remedy not in (LINEAR, CHANGES):
            return nothing
        if not n_lags:
            return OwnPast.of_changes(*nothing)
        steps, fits = self.steps[self.learned(stop) & (self.steps >= n_lags)], list[Linear]()
        for channel, later in zip(self._outputs, self._later(steps).swapaxes(0, 1), strict=True):
            past = windows_up_to(design.values[:, channel], steps, n_lags + 1)
            if remedy == CHANGES:
                path = RidgePath(np.diff(past), later - past[:, -1:])
            else:
                path = RidgePath(past[:, 1:], later)
            fits.append(path.fit(_OWN_PENALTY))
        weights = np.stack([fit.weights for fit in fits], axis=1)
        offsets = np.stack([fit.offsets for fit in fits])
        return (
            OwnPast.of_changes(weights, offsets) if remedy == CHANGES else OwnPast(weights, offsets)
        )


def _n_raw(choice: Choice) -> int:
    """How many of the latest inputs reach the ridge directly."""
    return min(_MOST_RAW, choice.features.reach) if choice.remedy in (LINEAR, CHANGES) else 0


def _log_mean(errors: np.ndarray) -> np.ndarray:
    """The mean logarithm along a last axis of leads, in which each octave of them counts alike."""
    return np.average(np.log(errors + _ROUNDING), -1, 1 / (1 + np.arange(errors.shape[-1])))
