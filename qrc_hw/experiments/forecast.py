"""Predicting a series some steps ahead."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.datasets.series import Series, as_series
from qrc_hw.engines.base import Engine, SamplingEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.rough import RoughEngine
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError
from qrc_hw.experiments import tasks
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.forecast_features import Restarted, Streamed, features_for
from qrc_hw.experiments.forecast_result import ForecastResult
from qrc_hw.experiments.loaded import SeriesSet
from qrc_hw.experiments.problem import Cost, Problem
from qrc_hw.experiments.shortening import what_shortens
from qrc_hw.learning.default_reservoirs import DEFAULT_RESERVOIR
from qrc_hw.learning.echo_state import MOST_UNITS, echo_states
from qrc_hw.learning.gaps import whole_window_starts
from qrc_hw.learning.probes import require_response
from qrc_hw.learning.readouts import best_penalty, ridge_with
from qrc_hw.learning.scaling import scale
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.plan import device_circuits

_FEWEST_TO_TRAIN, _FEWEST_TO_TEST = 40, 10
_WORTH_OF_A_SHOT = 0.5  # on a device, in ideal ones. No choice may depend on the day's errors


class Validated(NamedTuple):
    """A readout's settings, and the NMSE that they gave within the training part."""

    nmse: float
    n_features: int
    penalty: float


class Predicted(NamedTuple):
    """A readout's predictions for the test part."""

    values: np.ndarray
    readout: Validated


class ForecastProblem(Problem[ForecastResult]):
    """A series, the steps from which it is predicted, and which of those are for training."""

    data: SeriesSet

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        assert isinstance(experiment.task, tasks.Forecast)
        self.task, self.data = experiment.task, experiment.load_series()
        if len(self.data.series) > 1:
            raise InputError(
                f"these files hold {len(self.data.series)} series, and a forecast takes one"
            )
        self.features = features_for(experiment)
        (series,), ahead, reach = self.data.series, self.task.ahead, self.features.reach
        values = series.one_channel()
        cut = round(self.task.train_fraction * len(values))

        now = whole_window_starts(series.present, reach) + reach - 1
        now = now[now + ahead < len(values)]
        self.now = now[series.present[now + ahead]]
        self.train, self.test = self.now + ahead < cut, self.now >= cut - 1
        fewest = _FEWEST_TO_TRAIN + ahead * 4
        if self.train.sum() < fewest or self.test.sum() < _FEWEST_TO_TEST:
            raise InputError(
                f"{series.name} is too short: windows of {reach} and {ahead} step(s) ahead leave "
                f"{self.train.sum()} steps to train on and {self.test.sum()} to test, where "
                f"{fewest} and {_FEWEST_TO_TEST} are needed"
            )
        self.targets = values[self.now + ahead]
        if np.ptp(self.targets[self.train]) == 0 or np.ptp(self.targets[self.test]) == 0:
            raise InputError(f"{series.name} is constant over its training or its test part")
        per_step = 48 * (self.features.sizes[-1] + reach)
        advice = "Use --length."
        require_memory("the features", lambda n: n * per_step, len(self.now), "steps", advice)

        inputs = values if series.drive is None else series.drive
        self.scaled = scale(inputs, np.array([np.nanmin(inputs[:cut]), np.nanmax(inputs[:cut])]))

    def streams(self) -> Iterator[Iterable[Feed]]:
        gain, _ = self._chosen
        yield self.features.feeds(gain * self.scaled, self.now)

    def check(self, engine: Engine) -> None:
        engine.check(self.experiment.reservoir, self._longest_feed, self.features.observables)

    def require_response(self, engine: Engine) -> None:
        reservoir = self.experiment.reservoir
        require_response(engine, reservoir, self._longest_feed, self.features.observables)

    def seconds(self, engine: Engine) -> float:
        reservoir, observables = self.experiment.reservoir, self.features.observables
        feeds = self.features.feeds(self.scaled, self.now)
        return sum(len(feed) * engine.seconds(reservoir, feed, observables) for feed in feeds)

    def run_seconds(self, engine: Engine | None = None) -> float:
        return super().run_seconds(engine) + self._seconds_to_choose()

    def settled(self) -> Experiment:
        gain, reservoir = self._chosen
        task = replace(self.task, gains=(gain,), holds=(1.0,))
        return replace(self.experiment, task=task, reservoir=reservoir)

    def validate(self, engine: Engine, gain: float, reservoir: Reservoir) -> Validated:
        """The best readout on this engine. Nothing after the training part is fed."""
        features = self._features(engine, gain, reservoir, self.now[self.train])
        return self._validated(features, self.features.sizes)

    def evaluate(self, engine: Engine) -> Predicted:
        return self._predicted(self._features(engine, *self._chosen, self.now), self.features.sizes)

    def baselines(self, n_features: int) -> dict[str, Predicted]:
        """The linear model, and the best echo state network with so many units."""
        reach, n_units = self.features.reach, min(n_features, MOST_UNITS)
        windows = sliding_window_view(self.scaled, reach)[self.now - reach + 1]
        networks = echo_states(self.scaled, n_units, self.experiment.seed)
        tried = (self._predicted(states[self.now], [n_units]) for states in networks)
        return {
            "linear": self._predicted(windows, [reach]),
            "echo_state": min(tried, key=lambda predicted: predicted.readout.nmse),
        }

    def result(self, evaluated: Mapping[str, Predicted], cost: Cost) -> ForecastResult:
        (series,), now, (main, *others) = self.data.series, self.now[self.test], evaluated
        n_features = evaluated[main].readout.n_features
        found = {"reservoir": evaluated[main], **{name: evaluated[name] for name in others}}
        found |= self.baselines(n_features)
        n_readings = n_features // len(self.features.observables)
        gain, reservoir = self._chosen
        return ForecastResult(
            series,
            self.task.ahead,
            gain,
            reservoir.hold,
            int(self.train.sum()),
            now + self.task.ahead,
            {name: each.values for name, each in found.items()}
            | {"persistence": series.one_channel()[now]},
            n_features,
            n_readings if isinstance(self.features, Streamed) else None,
            main,
            cost,
            self.data.read[0],
        )

    @cached_property
    def _longest_feed(self) -> Feed:
        feeds = self.features.feeds(self.scaled, self.now)
        return max((feed[:1] for feed in feeds), key=lambda feed: feed.read_at[-1])

    @cached_property
    def _chosen(self) -> tuple[float, Reservoir]:
        """The gain, and the reservoir with the hold, that validate best on the training part."""
        given, reservoirs = self.experiment.reservoir, []
        for factor in self.task.holds:
            reservoirs.append(replace(given, hold=given.hold * factor, kappa=given.kappa / factor))
        candidates = list(product(self.task.gains, reservoirs))
        if len(candidates) == 1:
            return candidates[0]
        engine = self._judge()
        try:
            with progress.job(self._seconds_to_choose, what_shortens(self.experiment)):
                return min(candidates, key=lambda each: self.validate(engine, *each).nmse)
        except InputError as error:
            raise InputError(
                f"{str(error).rstrip('.')}. That was in choosing among task.gains and task.holds; "
                "give one of each to do without"
            ) from None

    def _seconds_to_choose(self) -> float:
        n_candidates = len(self.task.gains) * len(self.task.holds)
        if n_candidates == 1:
            return 0.0
        return n_candidates * self.task.train_fraction * self.seconds(self._judge())

    def _features(
        self, engine: Engine, gain: float, reservoir: Reservoir, steps: np.ndarray
    ) -> np.ndarray:
        features = features_for(replace(self.experiment, reservoir=reservoir))
        return features.of(gain * self.scaled, steps, engine)

    def _judge(self) -> Engine:
        """What those are chosen on. Streaming circuits are coarse, and so have their own best."""
        experiment = self.experiment
        if isinstance(self.features, Restarted) or not experiment.uses("circuits"):
            return ExactEngine()
        if experiment.shots is None:
            return EmulatorEngine(experiment.circuits, None)
        shots = experiment.shots * (_WORTH_OF_A_SHOT if experiment.device else 1)
        return RoughEngine(experiment.circuits, max(2, round(shots)), experiment.seed)

    def _validated(self, training: np.ndarray, sizes: Sequence[int]) -> Validated:
        targets, tried = self.targets[self.train], []
        for size in sizes:
            error, penalty = best_penalty(training[:, :size], targets, self.features.folds)
            tried.append(Validated(error / targets.var(), size, penalty))
        return min(tried)

    def _predicted(self, features: np.ndarray, sizes: Sequence[int]) -> Predicted:
        best = self._validated(features[self.train], sizes)
        chosen = features[:, : best.n_features]
        readout = ridge_with(best.penalty).fit(chosen[self.train], self.targets[self.train])
        return Predicted(readout.predict(chosen[self.test]), best)


def forecast(
    series: Series | ArrayLike,
    ahead: int = tasks.Forecast.ahead,
    train_fraction: float = tasks.Forecast.train_fraction,
    lengths: Sequence[int] = tasks.Forecast.lengths,
    reservoir: Reservoir = DEFAULT_RESERVOIR,
    engine: Engine | None = None,
    gains: Sequence[float] = tasks.Forecast.gains,
) -> ForecastResult:
    """Train on the start of a series, in which NaN marks a gap, and score on the rest.

    The scaling, the ridge penalty and the best of the `gains` all come from the training part
    alone. Steps whose windows or target meet a gap are left out. The linear baseline sees the same
    samples as the longest window. A reservoir with resets is read as the series goes by; for its
    further settings, use `Experiment.preset("streaming", "forecast")`.

    Args:
        ahead, train_fraction, lengths, gains: as for `qrc.tasks.Forecast`.
        engine: by default the exact one.

    Raises:
        InputError: for a series that is too short or constant, or has several channels.
    """
    task = tasks.Forecast(ahead, train_fraction, lengths, gains)
    experiment = replace(Experiment.preset(task=task.kind), task=task, reservoir=reservoir)
    if isinstance(engine, SamplingEngine):  # with resets, the gain depends on these
        circuits = engine.circuits_for(reservoir) or device_circuits(reservoir)
        experiment = replace(
            experiment, engine_name="emulator", circuits=circuits, shots=engine.shots
        )
    if isinstance(engine, Simulator) and not engine.device:
        experiment = replace(experiment, device=None)
    return ForecastProblem(experiment.with_data(SeriesSet([as_series(series)]))).run(engine)
