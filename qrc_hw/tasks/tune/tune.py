"""Tuning an experiment within a QPU budget."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from qrc_hw.errors import InputError, check_positive
from qrc_hw.tasks.classify import Classify
from qrc_hw.tasks.forecast.task import Forecast
from qrc_hw.tasks.tune.result import Tuning
from qrc_hw.tasks.tune.search import Search
from qrc_hw.tasks.tune.streaming import StreamingSearch
from qrc_hw.tasks.tune.windows import WindowSearch
from qrc_hw.workflow.budget import DEFAULT_SECONDS
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import load

DEFAULT_TRIALS = 200


def search_for(
    experiment: Experiment,
    data: Any,
    max_qpu_seconds: float,
    fixed: Collection[str],
    folder: Path | None,
) -> Search:
    """The search that `tune` would run on this loaded data, with its arguments checked."""
    if not isinstance(experiment.task, Classify | Forecast):
        raise InputError("tuning needs the task classify or forecast")
    kind = WindowSearch if isinstance(experiment.task, Classify) else StreamingSearch
    return kind(
        experiment, data, check_positive("`max_qpu_seconds`", max_qpu_seconds), fixed, folder
    )


def tune(
    experiment: Experiment,
    max_qpu_seconds: float = DEFAULT_SECONDS,
    fixed: Collection[str] = (),
    n_trials: int = DEFAULT_TRIALS,
    folder: str | Path | None = None,
) -> Tuning:
    """Search the settings of a classification or a streaming forecast, under a rehearsal's noise.

    Only training data is used. Without a test set, 30% of the signals are set aside as one.

    Args:
        experiment: the data, and the settings to start from.
        max_qpu_seconds: the budget that the whole experiment, test signals included, has to fit.
        fixed: settings that stay as they are, such as "reservoir.interaction".
        n_trials: how many settings to try.
        folder: keeps each finished trial, so that a search that was cut short resumes.

    Returns:
        Its `experiment` is the best one, and `curve()` its score against QPU seconds.

    Raises:
        InputError: if the experiment rehearses neither windows nor resets, or the budget is too
            small.
    """
    path = None if folder is None else Path(folder)
    return search_for(*load(experiment, fixed), max_qpu_seconds, fixed, path).run(n_trials)
