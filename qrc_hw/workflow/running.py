"""Running an experiment."""

from typing import Any

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.workflow.budget import takes_default_budget, within_default_budget
from qrc_hw.workflow.classification import Classification
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.problems import problem_of
from qrc_hw.workflow.regression import Regression
from qrc_hw.workflow.sites import with_enough_sites
from qrc_hw.workflow.tasks import Classify, Regress


def run(experiment: Experiment, engine: Engine | None = None, wait: bool = False) -> Any:
    """Classify, regress, predict, forecast, screen or compare, as the experiment says.

    No file is written. On a device or its rehearsal, `Scales` that leave their number of windows
    open are first fitted to a QPU minute, as by `within_budget`.

    Args:
        engine: in place of the experiment's own, such as a `SamplerEngine`. What it leaves unset,
            such as its circuits, shots and device, it takes from the experiment.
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
    if experiment.run_folder is None:
        experiment = with_enough_sites(experiment)
        if takes_default_budget(experiment) and _stands_for_a_device(experiment, engine):
            experiment = within_default_budget(experiment)
        problem = problem_of(experiment)
        return problem.run(None if engine is None else problem.completed(engine))
    if engine is not None:
        raise InputError(
            f"this experiment takes its readings from {experiment.run_folder}, so it takes no "
            "engine; to use one, set its run_folder to None"
        )
    from qrc_hw.workflow import device_run  # only here, since IBM's client loads slowly

    return device_run.collect(experiment, wait)


def _stands_for_a_device(experiment: Experiment, engine: Engine | None) -> bool:
    if engine is None:
        return True
    engine = experiment.completed(engine)
    return engine.runs_elsewhere or getattr(engine, "device", None) is not None


def classify(experiment: Experiment, engine: Engine | None = None) -> Classification:
    """Train and score a classifier on this engine, beside the exact one and classical baselines.

    It is `run` with the task "classify". A sample of an emulated run is first checked against Aer.

    Raises:
        InputError: for signals without labels or too short for the protocol, or a model that one of
            the two engines cannot run, or that no input can change.
        QrcError: if the emulator and Aer disagree.
    """
    return run(experiment.changed({"task.kind": Classify.kind}), engine)


def regress(experiment: Experiment, engine: Engine | None = None) -> Regression:
    """Train and score a regressor on this engine, beside the exact one and classical baselines.

    It is `run` with the task "regress". The signals' labels are the numbers to predict.

    Raises:
        InputError: for a label that is not a number, and as `classify` does.
        QrcError: if the emulator and Aer disagree.
    """
    return run(experiment.changed({"task.kind": Regress.kind}), engine)
