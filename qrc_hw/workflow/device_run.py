"""An experiment on a device: laid out for IBM, and scored from the bits that come back."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.estimation import check_selection
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger, usage_of
from qrc_hw.execution.ibm.records import JobRecord
from qrc_hw.execution.ibm.results import SavedBitsEngine
from qrc_hw.execution.ibm.run import Run
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import circuit_readings
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import check_reading_count
from qrc_hw.model.feed import Feed
from qrc_hw.workflow import stored_run
from qrc_hw.workflow.comparison import ComparisonProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.problem import Cost, Problem
from qrc_hw.workflow.problems import problem_of
from qrc_hw.workflow.supervised import SupervisedResult
from qrc_hw.workflow.tasks import Compare


def rehearsed(experiment: Experiment) -> Experiment:
    """The experiment on the emulator, which follows the plan that a device would."""
    if isinstance(experiment.task, Compare):
        experiment = experiment.changed({"task.engines": [EmulatorEngine.name]})
    return replace(experiment, engine_name=EmulatorEngine.name, run_folder=None)


def run_settings(experiment: Experiment, backend: str) -> RunSettings:
    """Raises InputError if a device cannot run the experiment's model or take its shots."""
    if experiment.shots is None:
        raise InputError("a device always samples, so it needs a number of shots")
    options = experiment.ibm.options
    return RunSettings(
        backend, experiment.reservoir, experiment.circuits, experiment.shots, **options
    )


def device_streams(problem: Problem[Any]) -> list[list[Feed]]:
    """All that a problem feeds, once it is clear that this is worth paying for."""
    if isinstance(problem, ComparisonProblem):  # it has no result without the exact one
        problem.check(ExactEngine())
    experiment, n_readings = problem.for_device(), 0
    check_selection(experiment.mitigation, experiment.reservoir, problem.bases)
    for stream in problem.device_feeds():  # first without keeping any: there may be far too many
        for feed in stream:
            n_readings += len(feed) * len(circuit_readings(feed, experiment.reservoir).read_at)
            check_reading_count(n_readings)
    return [list(stream) for stream in problem.device_feeds()]


def why_not_rehearsed(problem: Problem[Any], plan: Plan) -> str | None:
    """The reason, if the device's result will have no rehearsal beside it."""
    try:
        engine = problem.beside_device(_rehearsal(problem, plan))["rehearsal"]
        problem.check(engine)
        progress.bearable(problem.seconds(engine))
    except InputError as error:
        return str(error)
    return None


def _rehearsal(problem: Problem[Any], plan: Plan) -> EmulatorEngine:
    on_its_tiles = replace(problem.for_device(), device=plan.device, tiles=plan.tiles or None)
    rehearsal = on_its_tiles.engine(EmulatorEngine.name)
    assert isinstance(rehearsal, EmulatorEngine)
    return rehearsal


def collect(experiment: Experiment, wait: bool = False) -> Any:
    """Download what is missing from the experiment's run folder, and score it. Nothing is bought.

    Raises:
        InputError: if the experiment differs from the folder's in more than its analysis.
        QrcError: if a job has not finished, or needs the user.
    """
    assert experiment.run_folder is not None
    folder = RunFolder(experiment.run_folder)
    problem = problem_of(stored_run.with_stored_data(experiment))
    streams = device_streams(problem)
    stored_run.require_same_input(folder, streams)
    records = Run(folder).collect([feed for stream in streams for feed in stream], wait)
    return score_run(problem, folder, records)


def score_run(problem: Problem[Any], folder: RunFolder, records: list[JobRecord]) -> Any:
    """The device's result, beside its rehearsal and the exact engine's where those can be had."""
    experiment = problem.for_device()
    evaluated = {
        "device": problem.evaluate(SavedBitsEngine(folder, records, experiment.mitigation))
    }
    plan = _plan_as_run(folder, records, experiment.seed)
    rehearsal = _rehearsal(problem, plan)
    engines = problem.beside_device(rehearsal)
    if plan.device is None:
        del engines["rehearsal"]
    evaluated |= _comparisons(problem, engines)
    if "rehearsal" in evaluated:
        plan = replace(plan, device=rehearsal.device)  # the report then names its noise
    cost = problem.cost(plan) | _usage(folder, records) | {"mitigation": experiment.mitigation}
    for key in ("max_qpu_seconds", "estimated_from"):
        cost.pop(key, None)
    if "rehearsal" not in evaluated and "noise" in cost:
        cost["noise"] = None
    result = problem.result(evaluated, cost)
    if isinstance(result, SupervisedResult):
        return replace(result, device_run=(folder.header.settings, rehearsal))
    return result


def _comparisons(problem: Problem[Any], engines: dict[str, Engine]) -> dict[str, Any]:
    """What each engine gives. One that is too large or too slow must not cost the paid result."""
    seconds, evaluated = {}, {}
    for name, engine in engines.items():
        with _left_out_if_refused(name):
            seconds[name] = progress.bearable(problem.seconds(engine))
    advice = "The device's bits are saved, and this time goes into the simulations beside them."
    with progress.job(lambda: sum(seconds.values()), advice):
        for name in seconds:
            with _left_out_if_refused(name):
                evaluated[name] = problem.evaluate(engines[name])
    return evaluated


@contextmanager
def _left_out_if_refused(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        warnings.warn(f"there is no {name} result to compare with: {error}", stacklevel=1)


def _plan_as_run(folder: RunFolder, records: list[JobRecord], seed: int) -> Plan:
    """On the largest job's tiles, with the latest calibration in which they work, if any."""
    settings, largest = folder.header.settings, max(records, key=lambda record: record.qpu_seconds)
    for name in (largest.start_calibration, largest.calibration):
        if name in folder.calibration_names():
            device = folder.calibration(name)
            if all(map(device.has_chain, largest.tiles)):
                return settings.plan(device, largest.tiles, seed)
    return settings.plan(seed=seed)


def _usage(folder: RunFolder, records: list[JobRecord]) -> Cost:
    """The figures of the jobs that ran. Bills count every job of the folder."""
    return usage_of(list(Ledger(folder).records.values())) | {
        "circuits": len(set().union(*(folder.job(record).keys() for record in records))),
        "jobs": len(records),
        "qpu_seconds": sum(record.qpu_seconds for record in records),
        "longest_job_seconds": max(record.qpu_seconds for record in records),
        "job_ids": [record.collected_from for record in records],
    }
