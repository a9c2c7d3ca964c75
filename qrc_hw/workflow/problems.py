"""The tasks that an engine can run, and so a device too."""

from typing import Any

from qrc_hw.errors import InputError
from qrc_hw.workflow import tasks
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.comparison import ComparisonProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.forecast import ForecastProblem
from qrc_hw.workflow.prediction import PredictionProblem
from qrc_hw.workflow.problem import Problem
from qrc_hw.workflow.regression import RegressionProblem
from qrc_hw.workflow.screen import ScreenProblem

PROBLEMS: dict[type[tasks.Task], type[Problem[Any]]] = {
    tasks.Classify: ClassificationProblem,
    tasks.Regress: RegressionProblem,
    tasks.Predict: PredictionProblem,
    tasks.Forecast: ForecastProblem,
    tasks.Screen: ScreenProblem,
    tasks.Compare: ComparisonProblem,
}


def require_problem(experiment: Experiment) -> None:
    """Raise InputError unless the experiment's task is one of these."""
    if type(experiment.task) not in PROBLEMS:
        raise InputError(
            f"the task {experiment.task.kind} has engines of its own, so only `qrc-hw run` takes "
            f"it; here the task must be one of {', '.join(task.kind for task in PROBLEMS)}"
        )


def problem_of(experiment: Experiment) -> Problem[Any]:
    """The experiment with its data loaded and checked."""
    require_problem(experiment)
    return PROBLEMS[type(experiment.task)](experiment)
