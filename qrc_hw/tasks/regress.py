"""The task regress: one number for each signal, beside classical baselines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor

from qrc_hw.datasets.labels import as_numbers
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.learning.evaluation.baselines import baseline_regressor
from qrc_hw.learning.evaluation.intervals import (
    ErrorIntervals,
    Interval,
    error_intervals,
    why_no_error_intervals,
)
from qrc_hw.learning.readouts import ridge_regressor
from qrc_hw.learning.statistics import r_squared, rms
from qrc_hw.tasks.supervised.result import Scored, SupervisedResult
from qrc_hw.tasks.supervised.task import PreparedSupervised, Supervised
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Rows
from qrc_hw.workflow.runner import run

_FEWEST_SIGNALS = 5


if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Regress(Supervised):
    """Predict one number for each signal, beside the exact engine and classical baselines.

    Attributes:
        n_splits: how many random 70/30 splits to score on, unless there is a test file.
    """

    kind = "regress"
    predicts_numbers = True

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedRegress":
        return PreparedRegress(experiment, data)


class Regression(SupervisedResult):
    """The result of a regression. A method's score is its rms error over all tests."""

    task: "PreparedRegress"
    score_name = "rmse"

    def interval(self, scored: Scored) -> Interval | None:
        """The 95% interval of an rms error; None if it is withheld."""
        found = self._intervals(scored)
        return found and found.rmse

    def why_no_interval(self, scored: Scored) -> str:
        """Why a method's intervals are withheld; empty if they are given."""
        task = self.task
        errors = task.errors(scored.predictions)
        return why_no_error_intervals(task.labels, task.groups, task.scored_splits, errors)

    def r_squared(self, rmse: float) -> float | None:
        """The share of the tested numbers' variance that an error explains; None if it is 0."""
        return r_squared(rmse, self.task.truth())

    def score_report(self) -> Report:
        rows, reasons = [], []
        for method, scored in self.methods().items():
            interval, explained = self.interval(scored), self.r_squared(scored.score)
            ends = "withheld" if interval is None else "{:.3g} to {:.3g}".format(*interval)
            shown = "" if explained is None else f"{explained:.3f}"
            rows.append([method, f"{scored.score:.3g}", ends, shown])
            reasons.append(self.why_no_interval(scored))
        yield Rows(["method", "rms error", "95% interval", "R²"], rows)
        if reason := next(filter(None, reasons), None):
            yield f"Intervals are withheld where {reason}."

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.classification import draw_regression

        return draw_regression(self)

    def own_summary(self) -> dict[str, Any]:
        found = self._intervals(self.main)
        return {
            "r2": self.r_squared(self.main.score),
            "r2_interval": list(found.r2) if found and found.r2 else None,
            "interval_withheld": self.why_no_interval(self.main) or None,
            "mae": float(np.abs(self.task.errors(self.main.predictions)).mean()),
        }

    def _intervals(self, scored: Scored) -> ErrorIntervals | None:
        if self.why_no_interval(scored):
            return None
        task = self.task
        errors = task.errors(scored.predictions)
        return error_intervals(errors, task.truth(), task.groups[task.tested])


class PreparedRegress(PreparedSupervised):
    """Signals whose labels are numbers."""

    result_type = Regression
    needs_sizes = True

    def readout(self) -> BaseEstimator:
        return ridge_regressor(self.experiment.readout)

    def baseline_readout(self, name: str) -> BaseEstimator:
        return baseline_regressor(self.experiment.readout)

    def baselines(self) -> dict[str, Scored]:
        """The classical baselines, among them the mean of the training signals' numbers."""
        mean = self.scored(np.zeros((len(self.data), 1)), DummyRegressor())
        return super().baselines() | {"mean": mean}

    def truth(self) -> np.ndarray:
        """The numbers of the test signals, split after split."""
        return self.labels[self.tested]

    def errors(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """The predicted numbers less the true ones, in the order of `truth`."""
        return np.concatenate(predictions) - self.truth()

    def score(self, predictions: Sequence[np.ndarray]) -> float:
        return rms(self.errors(predictions))

    def targets(self) -> np.ndarray:
        return self.labels[:, None]

    def _checked_labels(self, data: LoadedDataset) -> np.ndarray:
        numbers = as_numbers(data.required_labels(), data.names)
        if len(numbers) < _FEWEST_SIGNALS:
            raise InputError(
                f"there are {len(numbers)} signals, and a regression needs {_FEWEST_SIGNALS}"
            )
        if np.ptp(numbers[data.splits[0][0]] if data.splits else numbers) == 0:
            raise InputError("every training signal has the same number, so none can be learned")
        return numbers

    def _strata(self) -> np.ndarray:
        return np.zeros(len(self.labels))


def regress(experiment: Experiment, engine: Engine | None = None) -> Regression:
    """Train and score a regressor on this engine, beside the exact one and classical baselines.

    It is `run` with the task "regress". The signals' labels are the numbers to predict.

    Args:
        experiment: the signals and the settings. Its own task is replaced.
        engine: in place of the experiment's own, which supplies what this one leaves unset.

    Raises:
        InputError: for a label that is not a number, and as `classify` does.
        QrcError: if the emulator and Aer disagree.
    """
    return run(experiment.changed({"task.kind": Regress.kind}), engine)
