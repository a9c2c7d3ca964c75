"""How well an experiment predicts one number for each signal, beside classical baselines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor

from qrc_hw.datasets.labels import as_numbers
from qrc_hw.errors import InputError
from qrc_hw.learning.evaluation.baselines import baseline_regressor
from qrc_hw.learning.evaluation.intervals import (
    ErrorIntervals,
    Interval,
    error_intervals,
    why_no_error_intervals,
)
from qrc_hw.learning.readouts import ridge_regressor
from qrc_hw.learning.statistics import r_squared, rms
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.supervised import Scored, SupervisedProblem, SupervisedResult

_FEWEST_SIGNALS = 5


class Regression(SupervisedResult):
    """The result of a regression. A method's score is its rms error over all tests."""

    problem: "RegressionProblem"
    score_name = "rmse"

    def interval(self, scored: Scored) -> Interval | None:
        """The 95% interval of an rms error; None if it is withheld."""
        found = self._intervals(scored)
        return found and found.rmse

    def why_no_interval(self, scored: Scored) -> str:
        """Why a method's intervals are withheld; empty if they are given."""
        problem = self.problem
        errors = problem.errors(scored.predictions)
        return why_no_error_intervals(problem.labels, problem.groups, problem.scored_splits, errors)

    def r_squared(self, rmse: float) -> float | None:
        """The share of the tested numbers' variance that an error explains; None if it is 0."""
        return r_squared(rmse, self.problem.truth())

    def own_summary(self) -> dict[str, Any]:
        found = self._intervals(self.main)
        return {
            "r2": self.r_squared(self.main.score),
            "r2_interval": list(found.r2) if found and found.r2 else None,
            "interval_withheld": self.why_no_interval(self.main) or None,
            "mae": float(np.abs(self.problem.errors(self.main.predictions)).mean()),
        }

    def _intervals(self, scored: Scored) -> ErrorIntervals | None:
        if self.why_no_interval(scored):
            return None
        problem = self.problem
        errors = problem.errors(scored.predictions)
        return error_intervals(errors, problem.truth(), problem.groups[problem.tested])


class RegressionProblem(SupervisedProblem[Regression]):
    """Signals whose labels are numbers."""

    result_type = Regression
    needs_sizes = True

    def readout(self) -> BaseEstimator:
        return ridge_regressor(self.experiment.readout)

    def baseline_readout(self, name: str) -> BaseEstimator:
        return baseline_regressor(self.experiment.readout)

    def baselines(self) -> dict[str, Scored]:
        """Also the mean of the training signals' numbers."""
        mean = self.scored(np.zeros((len(self.data), 1)), DummyRegressor())
        return super().baselines() | {"mean": mean}

    def truth(self) -> np.ndarray:
        """The numbers of the test signals, split after split."""
        return self.labels[self.tested]

    def errors(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """Predicted less true, in the order of `truth`."""
        return np.concatenate(predictions) - self.truth()

    def score(self, predictions: Sequence[np.ndarray]) -> float:
        return rms(self.errors(predictions))

    def targets(self) -> np.ndarray:
        return self.labels[:, None]

    def _checked_labels(self, data: SignalSet) -> np.ndarray:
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
