"""The task continuation: a saved forecaster's values past the end of a new series."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from qrc_hw.datasets.containers import Series
from qrc_hw.execution.engines.base import Engine
from qrc_hw.tasks.forecast.future import Future
from qrc_hw.tasks.forecast.model import ForecastModel
from qrc_hw.tasks.forecast.task import StepCount, require_one_series
from qrc_hw.tasks.predict import UsesModel
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result
from qrc_hw.workflow.task import ENGINE_KEYS, LEARNING_KEYS, Evaluation, PreparedTask

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Continuation(UsesModel):
    """Continue a series with a saved forecaster, which brings its own settings and engine.

    Args:
        model: a forecast's model.json, or the folder that holds it.
        horizon: how many steps; by default as many as the model was scored on.
    """

    horizon: StepCount | None = None

    kind = "continuation"
    ignores = LEARNING_KEYS | ENGINE_KEYS | {"reservoir", "sweep"}
    reads_series = True
    shortened_by = ("a shorter `horizon`",)

    @property
    def file_stem(self) -> str:
        return "predictions"

    def channels_to_read(self) -> Sequence[str]:
        return ForecastModel.load(self.model).recording.channels or ()

    def prepare(self, experiment: Experiment, data: LoadedSeries) -> "PreparedContinuation":
        return PreparedContinuation(experiment, data)


@dataclass(frozen=True, eq=False)
class Continued(Result):
    """A series, and its future by a saved forecaster.

    Attributes:
        series: the one that was continued, with the model's channels.
        targets: the indices of the channels that were forecast.
        future: the values past its end.
        read: what was read, as the JSON's field of that name has it.
    """

    series: Series
    targets: list[int]
    future: Future
    read: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        return {"future": self.future.summary(), "read": self.read}

    def report(self) -> Report:
        return self.future.report()

    def frame(self) -> pd.DataFrame:
        return self.future.frame()

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.series import draw_future

        return draw_future(self.series, self.targets, self.future)


class PreparedContinuation(PreparedTask):
    """A new series, with the channels that a saved forecaster learned from."""

    data: LoadedSeries

    def __init__(self, experiment: Experiment, data: LoadedSeries) -> None:
        super().__init__(experiment, data)
        assert isinstance(experiment.task, Continuation)
        self.model = model = ForecastModel.load(experiment.task.model)
        self.series = model.matched(require_one_series(data))
        n_scored = 0 if model.half_widths is None else len(model.half_widths)
        self.horizon = experiment.task.horizon or max(n_scored, int(model.predictor.leads[-1]))
        model.require_horizon(self.horizon)

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        return {self.model.engine.name: Evaluation(self, self.model.engine)}

    def evaluate(self, engine: Engine) -> Future:
        return self.model.future(self.series, self.horizon)

    def result(self, evaluated: Mapping[str, Future]) -> Continued:
        (future,) = evaluated.values()
        return Continued(self.series, self.model.predictor.roles.targets, future, self.data.read[0])
