"""Predicting a series some steps ahead, from the windows that end at each step."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from qrc_hw.datasets.series import Series, as_series
from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError
from qrc_hw.experiments import tasks
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.loaded import SeriesSet
from qrc_hw.experiments.problem import Cost, Problem, qpu_score
from qrc_hw.learning.estimators import DEFAULT_RESERVOIR
from qrc_hw.learning.gaps import whole_window_starts
from qrc_hw.learning.readouts import forward_ridge
from qrc_hw.learning.scaling import scale
from qrc_hw.learning.sliding import window_feeds
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observable_choice import as_observables
from qrc_hw.model.reservoir import Reservoir

BASELINES = ("persistence", "linear")
_FEWEST_TO_TRAIN, _FEWEST_TO_TEST = 40, 10


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """Predictions for the later part of a series.

    Attributes:
        gain: the factor on the input that was chosen.
        steps: the samples that are predicted.
        predictions: by method: "reservoir", "persistence" and "linear". Beside a device's stand
            those of its "rehearsal" and of the "exact" engine.
        engine: the name of the one that gave "reservoir".
        read: what was read, as the JSON's field of that name has it.
    """

    series: Series
    ahead: int
    gain: float
    n_train: int
    steps: np.ndarray
    predictions: dict[str, np.ndarray]
    engine: str = "exact"
    cost: Cost = field(default_factory=dict)
    read: dict[str, Any] = field(default_factory=dict)

    @property
    def truth(self) -> np.ndarray:
        """The series at `steps`."""
        return self.series.values[self.steps, 0]

    def nmse(self, method: str = "reservoir") -> float:
        """The mean squared error over the variance of the truth."""
        return float(np.mean((self.predictions[method] - self.truth) ** 2) / self.truth.var())

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table."""
        scores = {"nmse": self.nmse()}
        scores |= {
            f"{m}_nmse": self.nmse(m) for m in ("rehearsal", "exact") if m in self.predictions
        }
        scores |= {f"baseline_{method}": self.nmse(method) for method in BASELINES}
        return scores | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        return {
            **{name: score for name, score in self.scores().items() if name.endswith("nmse")},
            "baselines": {method: self.nmse(method) for method in BASELINES},
            "engine": self.engine,
            "data": self.series.source,
            "ahead": self.ahead,
            "input_gain": self.gain,
            "n_train": self.n_train,
            "n_test": len(self.steps),
            **self.cost,
            "read": self.read,
        }


class ForecastProblem(Problem[ForecastResult]):
    """A series, the steps from which it is predicted, and which of those are for training."""

    data: SeriesSet

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        assert isinstance(experiment.task, tasks.Forecast)
        self.task, self.data = experiment.task, experiment.data.load_series(experiment.seed)
        if len(self.data.series) > 1:
            raise InputError(
                f"these files hold {len(self.data.series)} series, and a forecast takes one"
            )
        (series,), ahead, reach = self.data.series, self.task.ahead, self.task.lengths[-1]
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
        self.observables = as_observables(experiment.observables, experiment.reservoir.n_sites)
        per_step = 48 * (len(self.observables) * len(self.task.lengths) + reach)
        advice = "Use --length."
        require_memory("the features", lambda n: n * per_step, len(self.now), "steps", advice)

        inputs = values if series.drive is None else series.drive
        self.scaled = scale(inputs, np.array([np.nanmin(inputs[:cut]), np.nanmax(inputs[:cut])]))

    @property
    def gain(self) -> float:
        """The gain that validates best on the training part, with the exact engine."""
        return self._chosen[0]

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield self._feeds(self.gain, self.now)

    def check(self, engine: Engine) -> None:
        reservoir, reach = self.experiment.reservoir, self.task.lengths[-1]
        longest = Feed(np.zeros((1, reach, 1)), np.array([reach * reservoir.n_nodes - 1]))
        engine.check(reservoir, longest, self.observables)

    def settled(self) -> Experiment:
        return replace(self.experiment, task=replace(self.task, gains=(self.gain,)))

    def evaluate(self, engine: Engine) -> np.ndarray:
        gain, known = self._chosen
        if known is None or not isinstance(engine, ExactEngine):
            return self._predicted(self._features(gain, self.now, engine))
        later = self._features(gain, self.now[~self.train], engine)
        return self._predicted(np.vstack([known, later]))

    def result(self, evaluated: Mapping[str, np.ndarray], cost: Cost) -> ForecastResult:
        (series,), reach, now = self.data.series, self.task.lengths[-1], self.now
        main, *others = evaluated
        predictions = {"reservoir": evaluated[main], **{name: evaluated[name] for name in others}}
        predictions["linear"] = self._predicted(
            sliding_window_view(self.scaled, reach)[now - reach + 1]
        )
        predictions["persistence"] = series.one_channel()[now[self.test]]
        return ForecastResult(
            series,
            self.task.ahead,
            self.gain,
            int(self.train.sum()),
            now[self.test] + self.task.ahead,
            predictions,
            main,
            cost,
            self.data.read[0],
        )

    @cached_property
    def _chosen(self) -> tuple[float, np.ndarray | None]:
        """The gain, with its exact features of the training steps if they were needed."""
        if len(self.task.gains) == 1:
            return self.task.gains[0], None

        def validated(candidate: tuple[float, np.ndarray]) -> float:
            search = forward_ridge(self.task.ahead).fit(candidate[1], self.targets[self.train])
            return float(search.best_score_)

        steps = self.now[self.train]
        candidates = ((g, self._features(g, steps, ExactEngine())) for g in self.task.gains)
        return max(candidates, key=validated)

    def _feeds(self, gain: float, steps: np.ndarray) -> Iterator[Feed]:
        """For each length in turn, the windows that end with these steps."""
        inputs, n_nodes = gain * self.scaled, self.experiment.reservoir.n_nodes
        for length in self.task.lengths:
            last = np.array([length * n_nodes - 1])
            yield from window_feeds(inputs, steps - length + 1, length, last, len(self.observables))

    def _features(self, gain: float, steps: np.ndarray, engine: Engine) -> np.ndarray:
        traces = engine.stream(
            self.experiment.reservoir, self._feeds(gain, steps), self.observables
        )
        readings = np.concatenate([trace.values[:, 0] for trace in traces])
        return np.hstack(np.split(readings, len(self.task.lengths)))

    def _predicted(self, features: np.ndarray) -> np.ndarray:
        readout = forward_ridge(self.task.ahead).fit(features[self.train], self.targets[self.train])
        return readout.predict(features[self.test])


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

    The scaling, the ridge penalty and, on the exact engine, the best of the `gains` all come from
    the training part alone. Steps whose windows or target meet a gap are left out. The linear
    baseline sees the same samples as the longest window.

    Args:
        ahead, train_fraction, lengths, gains: as for `qrc.tasks.Forecast`.
        engine: by default the exact one.

    Raises:
        InputError: for a series that is too short or constant, or has several channels.
    """
    task = tasks.Forecast(ahead, train_fraction, lengths, gains)
    experiment = replace(Experiment.preset(task=task.kind), task=task, reservoir=reservoir)
    return ForecastProblem(experiment.with_data(SeriesSet([as_series(series)]))).run(engine)
