"""A forecast's features: restart for every window, or read as the series goes by."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, TimeSeriesSplit

from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.forecasting.features import Stretches, window_feeds
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.workflow.experiment import Experiment

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.task import Forecast

STRETCH = 100  # the steps that one circuit with resets reads, by default
_SETTLING_STEPS = 500
_LENGTHS, _READINGS = (1, 2, 3, 4, 6, 8, 12, 16), (1, 2, 4, 8, 12)
_WASHOUTS = (10, 6, 3, 2, 1)  # as the readings get fewer
_USUAL = {
    "lengths": _LENGTHS,
    "readings": _READINGS,
    "washout": _WASHOUTS[0],
    "stretch": STRETCH,
}


class Features(ABC):
    """A way to turn scaled inputs, with NaN in their gaps, into features for some steps.

    Attributes:
        task: with the sizes that it left open filled in.
        reach: how many samples up to a step have to be there.
        sizes: the numbers of leading features among which the readout chooses.
        folds: of the training steps, on which settings are validated. Neighbouring steps are too
            alike for leave-one-out.
    """

    reach: int
    sizes: list[int]
    folds: BaseCrossValidator

    def __init__(self, experiment: Experiment, task: "Forecast", unused: tuple[str, ...]) -> None:
        self.task, self.reservoir = task, experiment.reservoir
        self.observables = observables_of(self.reservoir, experiment.observables)
        for name in unused:
            if getattr(task, name) not in (None, _USUAL[name]):
                raise InputError(f"task.{name} has no effect {_told_apart(self.reservoir)}")

    @property
    def per_step(self) -> int:
        """How many numbers the readings at all nodes of one step have."""
        return len(self.observables) * self.reservoir.n_nodes

    @abstractmethod
    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        """What a device would be fed."""

    @abstractmethod
    def of(
        self, inputs: np.ndarray, steps: np.ndarray, engine: Engine, reservoir: Reservoir
    ) -> np.ndarray:
        """The features of these steps, (n_steps, sizes[-1]). No later input is fed."""


class Restarted(Features):
    """The readings after windows of several lengths, which all end with the step."""

    def __init__(self, experiment: Experiment, task: "Forecast", lengths: Sequence[int]) -> None:
        task = replace(task, lengths=lengths)
        super().__init__(experiment, task, ("readings", "stretch", "washout"))
        self.lengths, self.reach = lengths, lengths[-1]
        self.sizes = [len(self.observables) * len(lengths)]
        self.folds = TimeSeriesSplit(3, gap=self.task.ahead - 1)

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        for length in self.lengths:
            last = np.array([length * self.reservoir.n_nodes - 1])
            yield from window_feeds(inputs, steps - length + 1, length, last, len(self.observables))

    def of(
        self, inputs: np.ndarray, steps: np.ndarray, engine: Engine, reservoir: Reservoir
    ) -> np.ndarray:
        traces = engine.stream(reservoir, self.feeds(inputs, steps), self.observables)
        readings = np.concatenate([trace.values[:, 0] for trace in traces])
        return np.hstack(np.split(readings, len(self.lengths)))


class Streamed(Features):
    """Features from a reservoir whose qubits are read or reset, and so forget.

    They are the step's readings at every node, and then the earlier ones.
    """

    def __init__(
        self, experiment: Experiment, task: "Forecast", readings: Sequence[int], washout: int
    ) -> None:
        task = replace(task, readings=readings, washout=washout)
        is_read_as_it_goes = experiment.reservoir.reads_each_step
        super().__init__(
            experiment, task, ("lengths",) if is_read_as_it_goes else ("lengths", "stretch")
        )
        # If each reading has a circuit of its own, the engine says how far back that starts.
        length = task.stretch if is_read_as_it_goes else MAX_SAMPLES
        self.stretches = Stretches(length, washout, n_nodes=self.reservoir.n_nodes)
        self.n_readings, self.reach = readings[-1], washout + readings[-1]
        self.sizes = [self.per_step * count for count in readings]
        self.folds = KFold(5)  # a short first fold would favour too weak an input

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        return self.stretches.feeds(inputs[: steps[-1] + 1], len(self.observables))

    def of(
        self, inputs: np.ndarray, steps: np.ndarray, engine: Engine, reservoir: Reservoir
    ) -> np.ndarray:
        inputs, stretches = inputs[: steps[-1] + 1], self.stretches
        if isinstance(engine, ExactEngine):  # without noise, any trace of a restart would show
            stretches = replace(stretches, length=len(inputs), settling=_SETTLING_STEPS)
        feeds = stretches.feeds(inputs, len(self.observables))
        traces = engine.stream(reservoir, feeds, self.observables)
        readings = stretches.joined(inputs, (trace.values for trace in traces))
        return readings[steps[:, None] - np.arange(self.n_readings)].reshape(len(steps), -1)


def features_by_reach(experiment: Experiment, task: "Forecast") -> Iterator[Features]:
    """The features that the reservoir calls for, and then shorter ones, if the task allows."""
    reservoir = experiment.reservoir
    if not reservoir.acts_in_mid_circuit:
        for lengths in [task.lengths] if task.lengths else _ever_fewer(_LENGTHS):
            yield Restarted(experiment, task, lengths)
        return
    usual = [
        count for count in _READINGS if count == 1 or count * reservoir.n_nodes <= _READINGS[-1]
    ]
    all_readings = [task.readings] if task.readings else _ever_fewer(usual)
    washouts = _WASHOUTS if task.washout is None else [task.washout]
    for level in range(len(_READINGS)):
        readings = all_readings[min(level, len(all_readings) - 1)]
        yield Streamed(experiment, task, readings, washouts[min(level, len(washouts) - 1)])


def _told_apart(reservoir: Reservoir) -> str:
    """What decides a reservoir's features, for a message."""
    if reservoir.reset_sites or not reservoir.acts_in_mid_circuit:
        return f"{'with' if reservoir.reset_sites else 'without'} reset_sites"
    if reservoir.reads_each_step:
        return "on a reservoir that is read as it goes"
    return "on a reservoir whose qubits are written or reset; its readings go by `rewind`"


def _ever_fewer(sizes: Sequence[int]) -> list[Sequence[int]]:
    return [sizes[:count] for count in range(len(sizes), 0, -1)]
