"""The scikit-learn estimator that forecasts a series."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from qrc_hw import progress
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.datasets.readers.in_memory import as_series
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.engines.base import Engine, require_engine
from qrc_hw.learning.estimator_parts import HasReservoir
from qrc_hw.learning.forecasting.remedies import Remedy
from qrc_hw.learning.forecasting.scores import spacing_of_starts
from qrc_hw.learning.forecasting.trained import Trained
from qrc_hw.model.observables import ObservableChoice, plain_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.tasks.forecast.future import Future
from qrc_hw.tasks.forecast.horizon import PreparedHorizon
from qrc_hw.tasks.forecast.model import DEFAULT_COVERAGE, ForecastModel, in_the_form_of
from qrc_hw.tasks.forecast.task import FREE_RUNNING, Forecast, Strategy, experiment_on
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import load

_VALIDATED_LEADS = 24  # on which a direct forecaster's settings are chosen
_SAMPLES_PER_LEAD = 20


class ReservoirForecaster(HasReservoir):
    """Forecasts a series past its end, in one or several channels.

    `fit` chooses the windows, the gain, a remedy for trends and the ridge penalty by the forecasts
    that they give on the last quarter of the series, and then learns from all of it.

    Args:
        reservoir: by default that of the preset "free_running": a closed AAH chain of 8 sites, or
            with a site for each channel if those are more.
        engine: `ExactEngine()` by default.
        observables: as for `Engine.run`; by default "pairs".
        target: the one channel to forecast, by its heading or its number from 1. The others are
            then only inputs. By default all are forecast.
        known: channels whose future you will give, by heading or number.
        strategy: "closed_loop" feeds each forecast back. "direct" has a readout for each step
            ahead, all from one set of readings. That is the default on a device or its rehearsal.
        lengths: of the windows that the reservoir is fed; by default they are chosen.
        gains: factors on the input, of which the best on the training part is used.
        remedy: for a series that leaves its training range: "levels", "linear" or "changes", or
            "off" for the reservoir alone. By default it is chosen.

    Attributes:
        model_: the fitted `ForecastModel`, which can be saved.
        diverged_at_: after `predict`, the step, from 1, at which the run diverged; None if it did
            not.
    """

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        engine: Engine | None = None,
        observables: ObservableChoice = "pairs",
        target: str | int | None = None,
        known: Sequence[str | int] = (),
        strategy: Strategy | None = None,
        lengths: Sequence[int] | None = None,
        gains: Sequence[float] | None = None,
        remedy: Remedy | None = None,
    ) -> None:
        self.reservoir = reservoir
        self.engine = engine
        self.observables = observables
        self.target = target
        self.known = known
        self.strategy = strategy
        self.lengths = lengths
        self.gains = gains
        self.remedy = remedy

    def fit(self, series: Any, y: None = None) -> Self:
        """Run the series through the engine, and train on it.

        Args:
            series: an array (n_steps,) or (n_steps, n_channels), a pandas Series or DataFrame, or a
                `qrc.datasets.Series`. NaN or an absent time is a gap.
            y: None, since a series is its own target.

        Raises:
            InputError: for a series that is too short or constant, or a closed loop on an engine
                that may be billed.
        """
        if y is not None:
            raise InputError("a series is its own target, so leave out y, or name a `target`")
        self.__dict__.pop("model_", None)  # a fit that fails must not leave an older model
        require_engine(engine := self._engine())
        task = PreparedHorizon(*load(self._experiment(as_series(series), engine)), keeps_test=False)
        task.check(engine)
        task.require_response(engine)
        with progress.job(task.seconds_to_settle, task.experiment.what_shortens()):
            self._trained = task.trained_on(engine.with_fixed_seed())
        self._series, self._form = task.series, _form_of(series)
        self.model_ = task.model_of(self._trained)
        return self

    def predict(self, horizon: int, series: Any = None) -> np.ndarray | pd.DataFrame:
        """The values past the end, (horizon, n_targets); for pandas data, as a data frame.

        If the run diverges, it warns, and repeats the last value before that.

        Args:
            horizon: how many steps to forecast.
            series: one to continue in place of the one that was fitted, with the same channels. Any
                `known` ones go on in further rows, in which the other channels are NaN.

        Raises:
            InputError: for other channels or another time step, or if known channels end too soon.
        """
        future = self._future(self._model_for(horizon), horizon, series)
        return in_the_form_of(self._form_for(series), future, future.values, warns=True)

    def predict_interval(
        self, horizon: int, series: Any = None, coverage: float = DEFAULT_COVERAGE
    ) -> tuple[Any, Any]:
        """The lower and the upper ends of prediction intervals, each in the form of `predict`.

        They come from the errors of forecasts within the last quarter of the fitted series, by a
        readout that had not learned from it.

        Args:
            horizon: how many steps to forecast.
            series: one to continue in place of the one that was fitted, as for `predict`.
            coverage: the share of the values that they are meant to hold.

        Raises:
            InputError: as `predict` does, and if that quarter is too short for the horizon.
        """
        coverage = Forecast(coverage=coverage).coverage  # checked as the task checks it
        model, trained = self._model_for(horizon), self._trained_for(horizon)
        training = trained.training
        n_held_out = training.n_training - training.n_fitted
        half_widths = np.zeros((0, 0))
        if horizon < n_held_out:
            is_quick = training.is_direct or not getattr(model.engine, "shots", None)
            spacing = spacing_of_starts(n_held_out - horizon, horizon, is_quick)
            held_out = trained.validated(spacing, horizon)
            half_widths = held_out.latest_half_widths(training.n_training - 1, coverage)
        if len(half_widths) < horizon:
            raise InputError(
                f"the {n_held_out:,} held-out samples give too few errors for intervals "
                f"{horizon:,} steps ahead; fit a longer series, or shorten the `horizon`"
            )
        future = self._future(replace(model, half_widths=half_widths), horizon, series)
        form = self._form_for(series)
        lower = in_the_form_of(form, future, future.lower, warns=True)
        return lower, in_the_form_of(form, future, future.upper)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _reservoir(self, n_channels: int = 1) -> Reservoir:
        usual = Experiment.preset(FREE_RUNNING, Forecast.kind).reservoir
        return usual if self.reservoir is None else self.reservoir

    def _experiment(self, series: Series, engine: Engine) -> Experiment:
        n_leads = min(_VALIDATED_LEADS, max(1, len(series.values) // _SAMPLES_PER_LEAD))
        task = {"horizon": 1 if self.known else n_leads, "known": self.known}
        task |= {name: getattr(self, name) for name in ("strategy", "lengths", "gains", "remedy")}
        experiment = experiment_on(series, task, self.reservoir, engine, self.target)
        return replace(experiment, observables=plain_observables(self.observables))

    def _trained_for(self, horizon: int) -> Trained:
        """The fitted forecaster or, if it is a direct one, the same for this horizon."""
        if not self._trained.training.is_direct:
            return self._trained
        self._trained.training.roles.require_closed_loop(True, horizon)
        trained = self._trained.for_leads(max(horizon, len(self.model_.predictor.leads)))
        if not trained.training.has_enough:
            raise InputError(
                f"the series is too short to learn {horizon:,} steps ahead directly; shorten the "
                '`horizon`, or give `strategy="closed_loop"` on a simulator'
            )
        return trained

    def _model_for(self, horizon: int) -> ForecastModel:
        check_is_fitted(self)
        check_integer("`horizon`", horizon, 1, MAX_SAMPLES)
        if horizon <= len(self.model_.predictor.leads) or not self.model_.predictor.is_direct:
            return self.model_
        return replace(self.model_, predictor=self._trained_for(horizon).final)

    def _future(self, model: ForecastModel, horizon: int, series: Any) -> Future:
        if series is not None:
            future = model.future(model.matched(as_series(series)), horizon)
        else:
            future = model.future(self._series, horizon, self._trained.design.rows[-1:])
        self.diverged_at_ = future.diverged_at
        return future

    def _form_for(self, series: Any) -> Any:
        return self._form if series is None else series


def _form_of(series: Any) -> Any:
    """As much of pandas data as shows its kind of index and its labels; None for other data."""
    return series.iloc[:1].copy() if isinstance(series, pd.Series | pd.DataFrame) else None
