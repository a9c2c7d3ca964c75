"""Running an experiment."""

from typing import Any

from qrc_hw.engines.base import Engine
from qrc_hw.errors import InputError
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.problems import problem_of


def run(experiment: Experiment, engine: Engine | None = None, wait: bool = False) -> Any:
    """Classify, regress, forecast, screen or compare, as the experiment says. No file is written.

    Args:
        engine: in place of the experiment's own, such as a `SamplerEngine`.
        wait: for an experiment with a run folder, whether to wait for jobs that have not finished.

    Returns:
        The task's result. Its `summary()` is what the command prints with --json, or for a
        comparison the field `engines` of that.

    Raises:
        InputError: for faulty data, a model that the engine cannot run, or another task.
        QrcError: if it takes its readings from a run folder whose jobs have not all finished.
    """
    if experiment.sweep is not None:
        raise InputError("this experiment is a sweep; run it with qrc.sweep")
    if experiment.run_folder is None or engine is not None:
        return problem_of(experiment).run(engine)
    from qrc_hw.experiments import device_run  # only here, since IBM's client loads slowly

    return device_run.collect(experiment, wait)
