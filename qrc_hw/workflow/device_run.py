"""An experiment on a device: laid out for IBM, and scored from the bits that come back."""

from copy import copy
from dataclasses import replace

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.estimation import check_selection
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger, usage_of
from qrc_hw.execution.ibm.records import JobRecord
from qrc_hw.execution.ibm.results import SavedBitsEngine
from qrc_hw.execution.ibm.run import Run
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import check_reading_count
from qrc_hw.model.feed import Feed
from qrc_hw.workflow import stored_run
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Cost
from qrc_hw.workflow.task import DeviceReadings, PreparedTask


def rehearsed(experiment: Experiment) -> Experiment:
    """The experiment on the emulator, which follows the plan that a device would."""
    task = experiment.task.on_the_emulator()
    return replace(experiment, task=task, engine_name="emulator", run_folder=None)


def run_settings(experiment: Experiment, backend: str) -> RunSettings:
    """What a run folder is bound to. Raises InputError if a device cannot run the experiment."""
    if experiment.shots is None:
        raise InputError("a device always samples, so it needs a number of shots")
    return RunSettings(
        backend,
        experiment.reservoir,
        experiment.circuits,
        experiment.shots,
        experiment.mitigation,
        **experiment.ibm.options,
    )


def device_streams(task: PreparedTask, settings: RunSettings) -> list[list[Feed]]:
    """All that a task feeds in a run with these settings, once that is worth paying for."""
    task.require_open_loop()
    plan = settings.plan()
    check_selection(task.for_device().mitigation, plan.reservoir, task.variants(plan).parts)
    check_reading_count(task.count_circuits(plan))
    return [list(stream) for stream in task.device_feeds(plan)]


def why_not_rehearsed(task: PreparedTask, plan: Plan) -> str | None:
    """The reason, if the device's result will have no rehearsal beside it."""
    try:
        engine = task.rehearsal(_rehearsal(task, plan))
        task.check(engine)
        progress.bearable(task.seconds(engine))
    except InputError as error:
        return str(error)
    return None


def _rehearsal(task: PreparedTask, plan: Plan) -> EmulatorEngine:
    on_its_tiles = replace(task.for_device(), device=plan.device, tiles=plan.tiles or None)
    rehearsal = on_its_tiles.engine(EmulatorEngine.name)
    assert isinstance(rehearsal, EmulatorEngine)
    return rehearsal


def collected(task: PreparedTask, wait: bool) -> DeviceReadings:
    """The bits of the task's run folder, after downloading any that it lacks. Nothing is bought.

    Raises:
        InputError: if the task feeds other input than the device got.
        QrcError: if a job has not finished, or needs the user.
    """
    assert task.experiment.run_folder is not None
    folder = RunFolder(task.experiment.run_folder)
    streams = device_streams(task, folder.header.settings)
    stored_run.require_same_input(folder, streams)
    records = Run(folder).collect([feed for stream in streams for feed in stream], wait)
    return _CollectedJobs(task, folder, records)


class _CollectedJobs(SavedBitsEngine, DeviceReadings):
    def __init__(self, task: PreparedTask, folder: RunFolder, records: list[JobRecord]) -> None:
        experiment = task.for_device()
        super().__init__(folder, records, experiment.mitigation)
        self._as_run = _plan_as_run(folder, records, experiment.seed)
        self._usage = _usage(folder, records) | {"mitigation": experiment.mitigation}
        self.settings, self.rehearsal = folder.header.settings, _rehearsal(task, self._as_run)

    def unmitigated(self) -> Engine:
        raw = copy(self)
        raw.mitigation = "none"
        return raw

    def cost(self, task: PreparedTask, is_rehearsed: bool) -> Cost:
        plan = self._as_run
        if is_rehearsed:
            plan = replace(plan, device=self.rehearsal.device)  # the report then names its noise
        cost = task.cost(plan) | self._usage
        for key in ("max_qpu_seconds", "estimated_from"):
            cost.pop(key, None)
        return cost | {"noise": None} if "noise" in cost and not is_rehearsed else cost


def _plan_as_run(folder: RunFolder, records: list[JobRecord], seed: int) -> Plan:
    """The plan on the largest job's tiles, with the latest calibration in which they work."""
    settings, largest = folder.header.settings, max(records, key=lambda record: record.qpu_seconds)
    for name in (largest.start_calibration, largest.calibration):
        if name in folder.calibration_names():
            device = folder.calibration(name)
            if folder.has_working_tiles(largest, device):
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
