"""The one runner: every task is checked, estimated, evaluated and scored here."""

import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.solvers.table import WHO_CAN
from qrc_hw.workflow.budget import within_default_budget
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import prepare
from qrc_hw.workflow.result import Cost
from qrc_hw.workflow.task import DeviceReadings, Evaluation, PreparedTask, Task

Evaluations = dict[Hashable, Evaluation]


class Evaluated(NamedTuple):
    """What a task's evaluations gave, by their keys, beside `Result`'s `cost` and `left_out`."""

    values: dict[Any, Any]
    cost: Cost
    left_out: dict[str, str]


def run(experiment: Experiment, engine: Engine | None = None, wait: bool = False) -> Any:
    """Do what the experiment's task says, whichever task that is.

    No file is written; the result's `save` does that. A reference engine that cannot hold the
    model, or would take far too long, is left out with a warning. On a device or its rehearsal,
    `Scales` that leave their number of windows open are first fitted to a QPU minute, as by
    `within_budget`.

    Args:
        experiment: every setting of the run.
        engine: in place of the experiment's own, such as a `SamplerEngine`. What it leaves unset,
            such as its circuits, shots and device, it takes from the experiment.
        wait: for an experiment with a run folder, whether to wait for jobs that have not finished.

    Returns:
        The task's `Result`.

    Raises:
        InputError: for faulty data, a model that the engine cannot run, or an engine for a task
            that has its own.
        QrcError: if it takes its readings from a run folder whose jobs have not all finished.
    """
    if experiment.sweep is not None:
        raise InputError("this experiment is a sweep; run it with qrc.sweep")
    if engine is not None and experiment.run_folder is not None:
        raise InputError(
            f"this experiment takes its readings from {experiment.run_folder}, so it takes no "
            "engine; to use one, set its run_folder to None"
        )
    if engine is not None:
        require_choice_of_engine(experiment)
    return run_prepared(prepare(experiment), engine, wait)


def require_choice_of_engine(experiment: Experiment) -> None:
    """Raise InputError if the experiment's task has engines of its own."""
    if not experiment.task.takes_engine:
        able = sorted(k for k, task in Task.kinds().items() if "run_folder" not in task.ignores)
        raise InputError(
            f"the task {experiment.task.kind} has engines of its own; for another engine or a "
            f"device, the task must be one of {', '.join(able)}"
        )


def run_prepared(
    task: PreparedTask,
    engine: Engine | None = None,
    wait: bool = False,
    fixed: Collection[str] = (),
) -> Any:
    """`run`, for a task that is prepared. `fixed` are the settings that the user gave."""
    if task.experiment.run_folder is not None:
        from qrc_hw.workflow.device_run import collected  # only here: IBM's client loads slowly

        return result_on(task, collected(task, wait))
    if engine is None or task.completed(engine).stands_for_a_device:
        task = within_default_budget(task, fixed)
    return result_on(task, None if engine is None else task.completed(engine))


def result_on(task: PreparedTask, engine: Engine | None = None) -> Any:
    """The task's result on this very engine; by default on its own."""
    values, cost, left_out = evaluate_all(task, engine)
    experiment, is_its_own = task.experiment, engine is None or isinstance(engine, DeviceReadings)
    digests = experiment.digests(task.loaded) if is_its_own and experiment.data.sources else None
    result = task.result(values)
    return replace(result, experiment=experiment, cost=cost, left_out=left_out, digests=digests)


def evaluate_all(task: PreparedTask, engine: Engine | None = None) -> Evaluated:
    """Do all of a task's work that needs an engine. Every engine is checked before any runs."""
    evaluations, left_out = runnable(task, engine)
    _tell_of(left_out)  # now, before anything is paid for
    is_paid = isinstance(engine, DeviceReadings)
    advice = task.experiment.what_shortens()
    if is_paid:
        advice = "The device's bits are saved, and this time goes into the simulations beside them."
    values, refused_later = {}, dict[str, str]()
    with progress.job(lambda: seconds_for(task, evaluations), advice):
        if not is_paid:  # a result that has been paid for is never withheld
            require_response(evaluations)
        cost = _cost(task, evaluations)  # first, since it may be refused
        with _bar(task, len(evaluations)) as advance:
            for key, evaluation in evaluations.items():
                with _left_out_if_refused(key, evaluation, refused_later):
                    values[key] = evaluation.task.evaluate(evaluation.engine)
                advance(1)
    _tell_of(refused_later)
    return Evaluated(values, cost, left_out | refused_later)


def runnable(
    task: PreparedTask, engine: Engine | None = None
) -> tuple[Evaluations, dict[str, str]]:
    """The task's evaluations that can run, and for each other reference the reason why not.

    Raises:
        InputError: if an engine that is no mere reference cannot run the task.
    """
    evaluations, left_out = task.evaluations(engine), dict[str, str]()
    needed = {key: each for key, each in evaluations.items() if not each.is_reference}
    for key, each in evaluations.items():
        with _left_out_if_refused(key, each, left_out):
            each.task.check(each.engine)
            if each.is_reference:
                progress.bearable(each.task.seconds(each.engine), lambda: seconds_for(task, needed))
    return {key: each for key, each in evaluations.items() if str(key) not in left_out}, left_out


def require_response(evaluations: Evaluations) -> None:
    """Raise InputError if no input can change a score. Each task is tried on its first engine."""
    first_engines = {each.task: each.engine for each in reversed(evaluations.values())}
    for task, engine in first_engines.items():
        task.require_response(engine)


def seconds_for(task: PreparedTask, evaluations: Evaluations) -> float:
    """Roughly how long these evaluations of a task take."""
    seconds = sum(each.task.seconds(each.engine) for each in evaluations.values())
    return seconds + task.seconds_to_settle()


def _tell_of(left_out: Mapping[str, str]) -> None:
    for name, reason in left_out.items():
        warnings.warn(f"there is no {name} result to compare with: {reason}", stacklevel=1)


def _cost(task: PreparedTask, evaluations: Evaluations) -> Cost:
    if not task.experiment.task.takes_engine:
        return {}
    main = next(iter(evaluations.values())).engine
    if isinstance(main, DeviceReadings):
        return main.cost(task, "rehearsal" in evaluations)
    return task.cost_on(main)


def _bar(task: PreparedTask, total: int) -> AbstractContextManager[Callable[[int], None]]:
    """A bar over a study's evaluations, which are alike. Other tasks show their own bars."""
    if task.experiment.task.takes_engine or not total:
        return nullcontext(lambda done: None)
    return progress.bar(task.experiment.task.file_stem, total)


@contextmanager
def _left_out_if_refused(
    key: Hashable, evaluation: Evaluation, left_out: dict[str, str]
) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not evaluation.is_reference:
            raise
        # The run has its engine already, so the advice to take another does not apply.
        left_out[str(key)] = str(error).partition(f" {WHO_CAN}")[0]
