"""A forecast's features: restart for every window, or read as the series goes by."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, TimeSeriesSplit

from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.tasks import Forecast
from qrc_hw.learning.sliding import window_feeds
from qrc_hw.learning.stretches import Stretches
from qrc_hw.model.feed import Feed
from qrc_hw.model.observable_choice import observables_of

_SETTLING_STEPS = 500


class Features(ABC):
    """From scaled inputs, with NaN in their gaps, to a row of features for each of some steps.

    Attributes:
        reach: how many samples up to a step have to be there.
        sizes: the numbers of leading features among which the readout chooses.
        folds: of the training steps, on which settings are validated. Neighbouring steps are too
            alike for leave-one-out.
    """

    reach: int
    sizes: list[int]
    folds: BaseCrossValidator

    def __init__(self, experiment: Experiment, unused: tuple[str, ...]) -> None:
        assert isinstance(experiment.task, Forecast)
        self.task, self.reservoir = experiment.task, experiment.reservoir
        self.observables = observables_of(self.reservoir, experiment.observables)
        for setting in fields(Forecast):
            if setting.name in unused and getattr(self.task, setting.name) != setting.default:
                has = "with" if self.reservoir.reset_sites else "without"
                raise InputError(f"task.{setting.name} has no effect {has} reset_sites")

    @abstractmethod
    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        """What a device would be fed."""

    @abstractmethod
    def of(self, inputs: np.ndarray, steps: np.ndarray, engine: Engine) -> np.ndarray:
        """(n_steps, sizes[-1]). No input after the last of the steps is fed."""


class Restarted(Features):
    """The readings after windows of several lengths, which all end with the step."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, ("readings", "stretch", "washout"))
        self.reach = self.task.lengths[-1]
        self.sizes = [len(self.observables) * len(self.task.lengths)]
        self.folds = TimeSeriesSplit(3, gap=self.task.ahead - 1)

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        for length in self.task.lengths:
            last = np.array([length * self.reservoir.n_nodes - 1])
            yield from window_feeds(inputs, steps - length + 1, length, last, len(self.observables))

    def of(self, inputs: np.ndarray, steps: np.ndarray, engine: Engine) -> np.ndarray:
        traces = engine.stream(self.reservoir, self.feeds(inputs, steps), self.observables)
        readings = np.concatenate([trace.values[:, 0] for trace in traces])
        return np.hstack(np.split(readings, len(self.task.lengths)))


class Streamed(Features):
    """The step's own reading, then that of the step before, and so on."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, ("lengths",))
        self.stretches = Stretches(self.task.stretch, self.task.washout)
        self.reach = self.task.washout + self.task.readings[-1]
        self.sizes = [len(self.observables) * count for count in self.task.readings]
        self.folds = KFold(5)  # a short first fold would favour too weak an input

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        return self.stretches.feeds(inputs[: steps[-1] + 1], len(self.observables))

    def of(self, inputs: np.ndarray, steps: np.ndarray, engine: Engine) -> np.ndarray:
        inputs, stretches = inputs[: steps[-1] + 1], self.stretches
        if isinstance(engine, ExactEngine):  # without noise, any trace of a restart would show
            stretches = Stretches(len(inputs), stretches.washout, _SETTLING_STEPS)
        feeds = stretches.feeds(inputs, len(self.observables))
        traces = engine.stream(self.reservoir, feeds, self.observables)
        readings = stretches.joined(inputs, (trace.values for trace in traces))
        return readings[steps[:, None] - np.arange(self.task.readings[-1])].reshape(len(steps), -1)


def features_for(experiment: Experiment) -> Features:
    """The kind that its reservoir calls for."""
    return Streamed(experiment) if experiment.reservoir.reset_sites else Restarted(experiment)
