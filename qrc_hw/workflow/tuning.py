"""Tuning an experiment within a QPU budget."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from qrc_hw.errors import InputError
from qrc_hw.workflow.budget import DEFAULT_SECONDS
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.search import Search, Tuning
from qrc_hw.workflow.sites import with_enough_sites
from qrc_hw.workflow.stream_search import StreamSearch
from qrc_hw.workflow.tasks import Classify, Forecast
from qrc_hw.workflow.window_search import WindowSearch

DEFAULT_TRIALS = 200


def search_for(
    experiment: Experiment, max_qpu_seconds: float, fixed: Collection[str], folder: Path | None
) -> Search:
    """The search that `tune` would run, with its arguments checked."""
    if not isinstance(experiment.task, Classify | Forecast):
        raise InputError("tuning needs the task classify or forecast")
    kind = WindowSearch if isinstance(experiment.task, Classify) else StreamSearch
    return kind(with_enough_sites(experiment, fixed), max_qpu_seconds, fixed, folder)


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
    found = search_for(experiment, max_qpu_seconds, fixed, path).run(n_trials)
    return replace(found, experiment=replace(found.experiment, data=experiment.data))
