"""A forecast of one channel, a fixed number of steps ahead, from every step of its test part."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.forecasting.classical import echo_states_to_try, products_to_try
from qrc_hw.learning.forecasting.features import Features, Readings, Streamed
from qrc_hw.learning.forecasting.remedies import CHANGES, LEVELS, LINEAR, OFF, Remedies, Remedy
from qrc_hw.learning.forecasting.steps import StepReadout, Steps
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.signals import present_steps
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.tasks.forecast.features import features_by_reach, settings_of
from qrc_hw.tasks.forecast.model import ForecastModel
from qrc_hw.tasks.forecast.prepared import FEWEST_TO_TEST, PreparedForecast
from qrc_hw.tasks.forecast.result import WITHOUT_RESERVOIR, ForecastResult
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment

_CLEAR_WIN = 0.5  # of the classical models' error: the reservoir then needs no raw samples


class Drive(NamedTuple):
    """How a series is fed: under which remedy, how strongly, and to which reservoir."""

    remedy: Remedy
    gain: float
    reservoir: Reservoir


class _Evaluated(NamedTuple):
    engine: Engine
    readout: StepReadout


class PreparedLead(PreparedForecast):
    """A series of one channel, and the steps from which it is predicted."""

    def __init__(self, experiment: Experiment, data: LoadedSeries) -> None:
        super().__init__(experiment, data)
        series = self.series
        if series.drive is not None:
            self._check_drive()
            self.task = replace(self.task, remedy=OFF)
        self.features, self.steps = self._longest_that_fit()
        self.task, steps = replace(self.task, **settings_of(self.features)), self.steps
        if np.ptp(steps.targets[steps.train]) == 0 or np.ptp(steps.targets[steps.test]) == 0:
            raise InputError(f"{series.name} is constant over its training or its test part")
        self.require_room(len(steps.now), steps.reach * series.inputs.shape[1])
        # With resets, a short first fold would favour too weak an input.
        folds = KFold(5) if isinstance(self.features, Streamed) else steps.forward_folds
        inputs = steps.values if series.drive is None else series.inputs
        self.remedies = Remedies(steps, inputs, folds)

    def streams(self) -> Iterator[Iterable[Feed]]:
        remedy, gain, _ = self._chosen
        yield self.features.feeds(gain * self.remedies.fed(remedy), self.steps.now)

    def sized_feeds(self) -> Iterator[Feed]:
        return self.features.feeds(self.remedies.fed(OFF), self.steps.now)

    def settled(self) -> Experiment:
        remedy, gain, reservoir = self._chosen
        task = replace(self.task, remedy=remedy, gains=(gain,), holds=(1.0,))
        return replace(self.experiment, task=task, reservoir=reservoir)

    def readout(self, engine: Engine, drive: Drive, rows: np.ndarray | slice) -> StepReadout:
        """The readout on this engine's features of these steps. No later sample is fed."""
        features = replace(self.features, reservoir=drive.reservoir, engine=engine)
        found = features.of(drive.gain * self.remedies.fed(drive.remedy), self.steps.now[rows])
        return self.remedies.readout(drive.remedy, found, features.sizes)

    def evaluate(self, engine: Engine) -> _Evaluated:
        return _Evaluated(engine, self.readout(engine, self._chosen, slice(None)))

    def baselines(self, n_features: int) -> dict[str, StepReadout]:
        """The linear model, and with our remedy the best products and echo state network."""
        remedy = self._chosen.remedy
        fed, n_channels = self.remedies.fed(remedy), self.series.inputs.shape[1]

        def best(tried: Iterable[Features]) -> StepReadout:
            found = (self.remedies.readout(remedy, each.of(fed, self.steps.now)) for each in tried)
            return min(found, key=lambda readout: readout.validated.nmse)

        return {
            "linear": self.remedies.classical(OFF),
            "echo_state": best(echo_states_to_try(n_features, n_channels, self.experiment.seed)),
            "next_generation": best(products_to_try(self.steps.reach, n_channels)),
        }

    def result(self, evaluated: Mapping[str, _Evaluated]) -> ForecastResult:
        steps, (remedy, gain, reservoir), (main, *others) = self.steps, self._chosen, evaluated

        def guarded(readout: StepReadout) -> tuple[np.ndarray, np.ndarray]:
            forecasts, is_stand_in = self.remedies.guarded(readout.forecasts(), remedy)
            return forecasts[steps.test], is_stand_in[steps.test]

        readout = evaluated[main].readout
        n_features, (ours, is_stand_in) = readout.validated.n_features, guarded(readout)
        predictions = {"reservoir": ours}
        predictions |= {name: guarded(evaluated[name].readout)[0] for name in others}
        if readout.base or is_stand_in.any():
            predictions[WITHOUT_RESERVOIR], _ = guarded(self.remedies.classical(remedy))
        baselines = self.baselines(n_features)
        predictions["linear"] = baselines.pop("linear").forecasts()[steps.test]
        predictions |= {name: guarded(each)[0] for name, each in baselines.items()}
        predictions["persistence"] = steps.values[steps.now[steps.test]]
        features = self.features
        return ForecastResult(
            series=self.series,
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
            n_readings=n_features // features.per_step if isinstance(features, Streamed) else None,
            engine=main,
            read=self.data.read[0],
            model=self._model(evaluated.get("rehearsal", evaluated[main])),
        )

    def seconds_to_settle(self) -> float:
        n_remedies = 1 if self.task.remedy else 2  # one or three are tried
        n_candidates = n_remedies * len(self.task.gains) * len(self.task.holds)
        if n_candidates == 1:
            return 0.0
        return n_candidates * self.task.train_fraction * self.seconds(self._judge)

    def _model(self, evaluated: _Evaluated) -> ForecastModel | None:
        """The model of a simulator's readout. A device's would cost QPU time with every use."""
        (engine, readout), (remedy, gain, reservoir) = evaluated, self._chosen
        if self.series.drive is not None or self.is_a_device(engine):
            return None
        features = replace(self.features, reservoir=reservoir, engine=engine)
        if isinstance(features, Streamed):
            n_readings = readout.validated.n_features // features.per_step
            features = replace(features, readings=(n_readings,))
        predictor = self.remedies.predictor(remedy, gain, readout, features)
        return ForecastModel(predictor, Recording(self.series.channels, self.series.time_step))

    def _check_drive(self) -> None:
        series = self.series
        if self.task.remedy not in (None, OFF):
            raise InputError(
                f"{series.name} is predicted from its drive alone, so it takes no remedy"
            )
        if len(series.inputs) != len(series.values):
            raise InputError(
                f"{series.name} has {len(series.values):,} steps, and its drive "
                f"{len(series.inputs):,}; it needs a value, or a row of them, for each"
            )

    def _longest_that_fit(self) -> tuple[Readings, Steps]:
        """The first features that leave enough steps, and half of those that the last leave."""
        task, candidates = self.task, list(features_by_reach(self.experiment, self.task))
        values = np.where(present_steps(self.series.inputs), self.series.one_channel(), np.nan)
        n_training = round(task.train_fraction * len(values))
        all_steps = [Steps(values, each.reach, task.ahead, n_training) for each in candidates]
        most = all_steps[-1]
        for features, steps in zip(candidates, all_steps, strict=True):
            are_enough = (
                len(steps.train) >= steps.fewest_to_train and len(steps.test) >= FEWEST_TO_TEST
            )
            if are_enough and 2 * len(steps.now) >= len(most.now):
                return features, steps
        raise self.too_short(
            f"windows of {most.reach} and {task.ahead} step(s) ahead leave {len(most.train)} steps "
            f"to train on and {len(most.test)} to test, where {most.fewest_to_train} and "
            f"{FEWEST_TO_TEST} are needed"
        )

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
        engine, train = self._judge, self.steps.train
        tried = ((drive, self.readout(engine, drive, train)) for drive in self._drives(remedy))
        return min(tried, key=lambda pair: pair[1].validated.nmse)

    def _drives(self, remedy: Remedy) -> list[Drive]:
        return [Drive(remedy, *pair) for pair in product(self.task.gains, self.held_reservoirs())]

    @cached_property
    def _judge(self) -> Engine:
        """The engine that drives are chosen on. Coarse streaming circuits have their own best."""
        if isinstance(self.features, Streamed):
            return self.rough_engine()
        try:
            self.check(ExactEngine())
        except InputError:  # the model is too large for it
            return self.rough_engine()
        return ExactEngine()


def _error(readout: StepReadout, folds: BaseCrossValidator) -> float:
    return replace(readout, folds=folds).validated.nmse
