"""What every forecast shares: its one series, its features, and what those cost."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, RoughEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.forecasting.features import Readings
from qrc_hw.learning.probes import require_response
from qrc_hw.learning.signals import longest_run
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.tasks.forecast.budget import ShotBudget
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.task import DeviceReadings, PreparedTask

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.task import Forecast

FEWEST_TO_TEST = 10
_WORTH_OF_A_SHOT = 0.5  # on a device, in ideal ones. No choice may depend on the day's errors


class PreparedForecast(PreparedTask):
    """A series, and how its steps become features.

    Attributes:
        task: with the sizes that it left open filled in.
        features: the largest that it may take, on the exact engine.
    """

    data: LoadedSeries
    features: Readings

    def __init__(self, experiment: Experiment, data: LoadedSeries) -> None:
        super().__init__(experiment, data)
        (self.series,) = data.series
        self.task = _suited(cast("Forecast", experiment.task), self.reservoir)

    @abstractmethod
    def sized_feeds(self) -> Iterator[Feed]:
        """Feeds of the sizes of those in `streams`, for which nothing has to be chosen."""

    def check(self, engine: Engine) -> None:
        engine.check(self.reservoir, self._longest_feed, self.observables)

    def require_response(self, engine: Engine) -> None:
        require_response(engine, self.reservoir, self._longest_feed, self.observables)

    def seconds(self, engine: Engine) -> float:
        return sum(
            len(feed) * engine.seconds(self.reservoir, feed, self.observables)
            for feed in self.sized_feeds()
        )

    def budget(self, seconds: float) -> ShotBudget:
        return ShotBudget.of(self, seconds)

    def held_reservoirs(self) -> list[Reservoir]:
        """The reservoir with each of the task's factors on its hold."""
        given, found = self.reservoir, []
        for factor in self.task.holds:
            kappa = given.kappa / factor if given.is_driven_by_field else given.kappa
            found.append(replace(given, hold=given.hold * factor, kappa=kappa))
        return found

    def rough_engine(self) -> Engine:
        """A quick engine with the experiment's circuits, and about as much noise as its own."""
        experiment = self.experiment
        if not experiment.uses("circuits"):
            return ExactEngine()
        if experiment.shots is None:
            return EmulatorEngine(experiment.circuits, None)
        shots = experiment.shots * (_WORTH_OF_A_SHOT if experiment.device else 1)
        return RoughEngine(experiment.circuits, max(2, round(shots)), experiment.seed)

    @staticmethod
    def is_a_device(engine: Engine) -> bool:
        """Whether this engine's readings cost QPU time, or did."""
        return engine.may_be_billed or isinstance(engine, DeviceReadings)

    def require_room(self, n_steps: int, n_further: int) -> None:
        """Raise InputError unless the features of so many steps, and further numbers, fit."""
        per_step = 48 * (self.features.sizes[-1] + n_further)
        advice = "Use less of the series, with `length`."
        require_memory("the features", lambda n: n * per_step, n_steps, "steps", advice)

    def too_short(self, reason: str) -> InputError:
        """The error for a series that leaves too few steps, with advice on any gaps."""
        present, advice = self.series.present, ""
        if not present.all():
            advice = (
                f". Its gaps leave at most {longest_run(present):,} samples in a row; if they "
                'are only nights or holidays, give `Choices(spacing="rows")`'
            )
        return InputError(f"{self.series.name} is too short: {reason}{advice}")

    @cached_property
    def _longest_feed(self) -> Feed:
        return max((feed[:1] for feed in self.sized_feeds()), key=lambda feed: feed.read_at[-1])


def _suited(task: "Forecast", reservoir: Reservoir) -> "Forecast":
    """The task without gains that would leave an encoding's range, and holds that do nothing."""
    if reservoir.is_bounded:
        if task.gains[0] > 1:
            raise InputError("task.gains above 1 would leave the range of this reservoir's input")
        task = replace(task, gains=[gain for gain in task.gains if gain <= 1])
    return replace(task, holds=[1.0]) if reservoir.circuit and reservoir.is_closed else task
