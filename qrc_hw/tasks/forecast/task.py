"""The task forecast: its settings, and the choice of a drive on the training part."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.model_selection import BaseCrossValidator

from qrc_hw import progress
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.datasets.readers.in_memory import as_series
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, SamplingEngine
from qrc_hw.execution.engines.emulator import EmulatorEngine, RoughEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.plan import device_circuits
from qrc_hw.learning.forecasting.features import MOST_UNITS, echo_states
from qrc_hw.learning.forecasting.remedies import CHANGES, LEVELS, LINEAR, OFF, Remedies, Remedy
from qrc_hw.learning.forecasting.steps import StepReadout, Steps
from qrc_hw.learning.probes import require_response
from qrc_hw.learning.protocols.windows import DEFAULT_RESERVOIR
from qrc_hw.learning.signals import longest_run
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Natural, Positive, Tried
from qrc_hw.tasks.forecast.budget import StretchBudget
from qrc_hw.tasks.forecast.features import STRETCH, Features, Restarted, Streamed, features_by_reach
from qrc_hw.tasks.forecast.result import WITHOUT_RESERVOIR, ForecastResult
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import prepare
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import LEARNING_KEYS, PreparedTask, Task

_FEWEST_TO_TEST = 10
_WORTH_OF_A_SHOT = 0.5  # on a device, in ideal ones. No choice may depend on the day's errors
_CLEAR_WIN = 0.5  # of the classical models' error: the reservoir then needs no raw samples


StepCount = Annotated[Count, Field(le=MAX_SAMPLES)]


class Forecast(Task):
    """Predict a series from the windows that end at each step or, with resets, as it goes by.

    Args:
        ahead: how many steps ahead to predict.
        train_fraction: the share to train on; the rest is scored.
        lengths: of the windows; by default eight, from 1 to 16.
        gains: factors on the input, of which the best on the training part is used. Those above 1
            are left out if the input has a range, as with the encoding "state".
        holds: factors on the hold at a fixed kappa·hold; again the best.
        readings: with resets, how many of the latest readings the readout sees; again the best.
            By default 1 to 12, counting each node. Any reset or reading in mid-circuit counts, as
            with the encoding "state".
        stretch, washout: with resets, the steps that one circuit reads, and those before them,
            which are 10 by default. Scattered gaps shorten the default lengths, readings and
            washout.
        remedy: for a series that leaves its training range: "levels", "linear" or "changes", or
            "off" for the reservoir alone. By default the best on the training part.
    """

    ahead: StepCount = 1
    train_fraction: Annotated[Positive, Field(lt=1)] = 2 / 3
    lengths: Tried[StepCount] | None = None
    gains: Tried[Positive] = (0.5, 1.0, 2.0, 4.0)
    holds: Tried[Positive] = (1.0,)
    readings: Tried[Annotated[Count, Field(le=10_000)]] | None = None
    stretch: StepCount = STRETCH
    washout: Annotated[Natural, Field(le=MAX_SAMPLES)] | None = None
    remedy: Remedy | None = None

    kind = "forecast"
    ignores = LEARNING_KEYS - {"observables"}
    preset = "compressed"
    reads_series = True
    shortened_by = ("a smaller `length`",)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "streaming":
            gains = [0.05, 0.125, 0.25, 0.5, 1.0, 1.5]
            return {"data.source": "narma", "task.gains": gains, "task.holds": [1.0, 1.4]}
        return {"engine": "exact", "data.source": "narma"}

    @staticmethod
    def without_choices(fixed: Iterable[str]) -> dict[str, Any]:
        """The changes that stop it from varying the settings with these dotted keys."""
        factors = {
            "reservoir.kappa": "task.gains",
            "reservoir.hold": "task.holds",
            "circuits.dt": "task.holds",  # which it has to divide
        }
        return {factors[key]: [1.0] for key in fixed if key in factors}

    def prepare(self, experiment: Experiment, data: LoadedSeries) -> "PreparedForecast":
        return PreparedForecast(experiment, data)


class Drive(NamedTuple):
    """How a series is fed: under which remedy, how strongly, and to which reservoir."""

    remedy: Remedy
    gain: float
    reservoir: Reservoir


class PreparedForecast(PreparedTask):
    """A series, the steps from which it is predicted, and how those become features."""

    data: LoadedSeries

    def __init__(self, experiment: Experiment, data: LoadedSeries) -> None:
        super().__init__(experiment, data)
        if len(self.data.series) > 1:
            raise InputError(
                f"these files hold {len(self.data.series)} series, and a forecast takes one"
            )
        (series,) = self.data.series
        assert isinstance(experiment.task, Forecast)
        candidates = list(features_by_reach(experiment, _suited(experiment.task, self.reservoir)))
        self.features, self.steps = _longest_that_fit(series, candidates)
        self.task, steps = self.features.task, self.steps
        if np.ptp(steps.targets[steps.train]) == 0 or np.ptp(steps.targets[steps.test]) == 0:
            raise InputError(f"{series.name} is constant over its training or its test part")
        per_step = 48 * (self.features.sizes[-1] + steps.reach)
        advice = "Use less of the series, with `length`."
        require_memory("the features", lambda n: n * per_step, len(steps.now), "steps", advice)

        if series.drive is not None:
            if self.task.remedy not in (None, OFF):
                raise InputError(
                    f"{series.name} is predicted from its drive alone, so it takes no remedy"
                )
            self.task = replace(self.task, remedy=OFF)
        inputs = steps.values if series.drive is None else series.drive
        self.remedies = Remedies(steps, inputs, self.features.folds)

    def streams(self) -> Iterator[Iterable[Feed]]:
        remedy, gain, _ = self._chosen
        yield self.features.feeds(gain * self.remedies.fed(remedy), self.steps.now)

    def sized_feeds(self) -> Iterator[Feed]:
        """Feeds of the sizes of those in `streams`, for which nothing has to be chosen."""
        return self.features.feeds(self.remedies.fed(OFF), self.steps.now)

    def check(self, engine: Engine) -> None:
        engine.check(self.experiment.reservoir, self._longest_feed, self.features.observables)

    def require_response(self, engine: Engine) -> None:
        reservoir = self.experiment.reservoir
        require_response(engine, reservoir, self._longest_feed, self.features.observables)

    def seconds(self, engine: Engine) -> float:
        reservoir, observables = self.experiment.reservoir, self.features.observables
        feeds = self.sized_feeds()
        return sum(len(feed) * engine.seconds(reservoir, feed, observables) for feed in feeds)

    def budget(self, seconds: float) -> StretchBudget:
        return StretchBudget.of(self, seconds)

    def settled(self) -> Experiment:
        remedy, gain, reservoir = self._chosen
        task = replace(self.task, remedy=remedy, gains=(gain,), holds=(1.0,))
        return replace(self.experiment, task=task, reservoir=reservoir)

    def readout(self, engine: Engine, drive: Drive, rows: np.ndarray | slice) -> StepReadout:
        """The readout on this engine's features of these steps. No later sample is fed."""
        inputs = drive.gain * self.remedies.fed(drive.remedy)
        features = self.features.of(inputs, self.steps.now[rows], engine, drive.reservoir)
        return self.remedies.readout(drive.remedy, features, self.features.sizes)

    def evaluate(self, engine: Engine) -> StepReadout:
        return self.readout(engine, self._chosen, slice(None))

    def baselines(self, n_features: int) -> dict[str, StepReadout]:
        """The linear model, and the best echo state network with so many units and our remedy."""
        remedy, n_units = self._chosen.remedy, min(n_features, MOST_UNITS)
        networks = echo_states(self.remedies.fed(remedy), n_units, self.experiment.seed)
        tried = (self.remedies.readout(remedy, states[self.steps.now]) for states in networks)
        return {
            "linear": self.remedies.classical(OFF),
            "echo_state": min(tried, key=lambda readout: readout.validated.nmse),
        }

    def result(self, evaluated: Mapping[str, StepReadout]) -> ForecastResult:
        steps, (remedy, gain, reservoir), (main, *others) = self.steps, self._chosen, evaluated

        def guarded(readout: StepReadout) -> tuple[np.ndarray, np.ndarray]:
            forecasts, is_stand_in = self.remedies.guarded(readout.forecasts(), remedy)
            return forecasts[steps.test], is_stand_in[steps.test]

        n_features = evaluated[main].validated.n_features
        baselines, (ours, is_stand_in) = self.baselines(n_features), guarded(evaluated[main])
        predictions = {"reservoir": ours} | {name: guarded(evaluated[name])[0] for name in others}
        if evaluated[main].base or is_stand_in.any():
            predictions[WITHOUT_RESERVOIR], _ = guarded(self.remedies.classical(remedy))
        predictions["linear"] = baselines["linear"].forecasts()[steps.test]
        predictions["echo_state"], _ = guarded(baselines["echo_state"])
        predictions["persistence"] = steps.values[steps.now[steps.test]]
        is_streamed = isinstance(self.features, Streamed)
        return ForecastResult(
            series=self.data.series[0],
            ahead=steps.ahead,
            remedy=remedy,
            gain=gain,
            hold=reservoir.hold,
            reach=steps.reach,
            n_train=len(steps.train),
            steps=steps.now[steps.test] + steps.ahead,
            predictions=predictions,
            is_stand_in=is_stand_in,
            n_features=n_features,
            n_readings=n_features // self.features.per_step if is_streamed else None,
            engine=main,
            read=self.data.read[0],
        )

    @cached_property
    def _longest_feed(self) -> Feed:
        return max((feed[:1] for feed in self.sized_feeds()), key=lambda feed: feed.read_at[-1])

    @cached_property
    def _chosen(self) -> Drive:
        """The drive that validates best on the training part."""
        remedy = self.task.remedy
        if remedy and len(drives := self._drives(remedy)) == 1:
            return drives[0]
        try:
            with progress.job(self.seconds_to_settle, self.experiment.what_shortens()):
                return self._best_under(remedy)[0] if remedy else self._best_of_all()
        except InputError as error:
            raise InputError(
                f"{str(error).rstrip('.')}. That was in choosing among task.gains and task.holds, "
                "and a task.remedy; give one of each to do without"
            ) from None

    def _best_of_all(self) -> Drive:
        """The best drive under any remedy. They are compared forward in time, to show trends."""
        folds = self.steps.forward_folds
        classical = min(_error(self.remedies.classical(each), folds) for each in (LINEAR, CHANGES))
        drive, readout = self._best_under(LEVELS)
        errors = {LEVELS: _error(readout, folds)}
        if errors[LEVELS] < _CLEAR_WIN * classical:
            return drive
        drives = {LEVELS: drive}
        for remedy in (LINEAR, CHANGES):
            drives[remedy], readout = self._best_under(remedy)
            errors[remedy] = _error(readout, folds)
        return drives[min(errors, key=errors.__getitem__)]

    def _best_under(self, remedy: Remedy) -> tuple[Drive, StepReadout]:
        engine, train = self._judge(), self.steps.train
        tried = ((drive, self.readout(engine, drive, train)) for drive in self._drives(remedy))
        return min(tried, key=lambda pair: pair[1].validated.nmse)

    def _drives(self, remedy: Remedy) -> list[Drive]:
        given, reservoirs = self.experiment.reservoir, []
        for factor in self.task.holds:
            kappa = given.kappa / factor if given.is_driven_by_field else given.kappa
            reservoirs.append(replace(given, hold=given.hold * factor, kappa=kappa))
        return [Drive(remedy, *pair) for pair in product(self.task.gains, reservoirs)]

    def seconds_to_settle(self) -> float:
        n_remedies = 1 if self.task.remedy else 2  # one or three are tried
        n_candidates = n_remedies * len(self.task.gains) * len(self.task.holds)
        if n_candidates == 1:
            return 0.0
        return n_candidates * self.task.train_fraction * self.seconds(self._judge())

    def _judge(self) -> Engine:
        """The engine that drives are chosen on. Coarse streaming circuits have their own best."""
        experiment = self.experiment
        if isinstance(self.features, Restarted) or not experiment.uses("circuits"):
            return ExactEngine()
        if experiment.shots is None:
            return EmulatorEngine(experiment.circuits, None)
        shots = experiment.shots * (_WORTH_OF_A_SHOT if experiment.device else 1)
        return RoughEngine(experiment.circuits, max(2, round(shots)), experiment.seed)


def _suited(task: Forecast, reservoir: Reservoir) -> Forecast:
    """The task without gains that would leave an encoding's range, and holds that do nothing."""
    if reservoir.is_bounded:
        if task.gains[0] > 1:
            raise InputError("task.gains above 1 would leave the range of this reservoir's input")
        task = replace(task, gains=[gain for gain in task.gains if gain <= 1])
    return replace(task, holds=[1.0]) if reservoir.circuit and reservoir.is_closed else task


def _error(readout: StepReadout, folds: BaseCrossValidator) -> float:
    return replace(readout, folds=folds).validated.nmse


def _longest_that_fit(series: Series, candidates: Sequence[Features]) -> tuple[Features, Steps]:
    """The first features whose windows leave enough steps, and half of those that the last leave.

    Raises:
        InputError: if even the last leave too few.
    """
    values, task = series.one_channel(), candidates[0].task
    n_training = round(task.train_fraction * len(values))
    all_steps = [Steps(values, features.reach, task.ahead, n_training) for features in candidates]
    most = all_steps[-1]
    for features, steps in zip(candidates, all_steps, strict=True):
        are_enough = (
            len(steps.train) >= steps.fewest_to_train and len(steps.test) >= _FEWEST_TO_TEST
        )
        if are_enough and 2 * len(steps.now) >= len(most.now):
            return features, steps
    advice = ""
    if not series.present.all():
        advice = (
            f". Its gaps leave at most {longest_run(series.present):,} samples in a row; if they "
            'are only nights or holidays, give `Choices(spacing="rows")`'
        )
    raise InputError(
        f"{series.name} is too short: windows of {most.reach} and {task.ahead} step(s) ahead leave "
        f"{len(most.train)} steps to train on and {len(most.test)} to test, where "
        f"{most.fewest_to_train} and {_FEWEST_TO_TEST} are needed{advice}"
    )


def forecast(
    series: Series | ArrayLike,
    ahead: int = Forecast.ahead,
    train_fraction: float = Forecast.train_fraction,
    lengths: Sequence[int] | None = None,
    reservoir: Reservoir = DEFAULT_RESERVOIR,
    engine: Engine | None = None,
    gains: Sequence[float] = Forecast.gains,
    remedy: Remedy | None = None,
) -> ForecastResult:
    """Train on the start of a series, in which NaN marks a gap, and score on the rest.

    The scaling, the ridge penalty, the best of the `gains` and the `remedy` for a trend all come
    from the training part alone. Steps whose windows or target meet a gap are left out. The linear
    baseline sees the same samples as the longest window. A reservoir with resets is read as the
    series goes by; for its further settings, use `Experiment.preset("streaming", "forecast")`.

    Args:
        ahead, train_fraction, lengths, gains, remedy: as for `qrc.tasks.Forecast`.
        engine: by default the exact one.

    Raises:
        InputError: for a series that is too short or constant, or has several channels.
    """
    task = Forecast(ahead, train_fraction, lengths, gains, remedy=remedy)
    experiment = replace(Experiment.preset(task=task.kind), task=task, reservoir=reservoir)
    if isinstance(engine, SamplingEngine):  # with resets, the gain depends on these
        circuits = engine.circuits_for(reservoir) or device_circuits(reservoir)
        experiment = replace(
            experiment, engine_name="emulator", circuits=circuits, shots=engine.shots
        )
    if isinstance(engine, Simulator) and not engine.device:
        experiment = replace(experiment, device=None)
    return result_on(prepare(Experiment.of(as_series(series), experiment)), engine)
