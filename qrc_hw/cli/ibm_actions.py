"""What the `qrc-hw ibm` commands do."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from qrc_hw import progress
from qrc_hw.cli.options import Given
from qrc_hw.cli.output import note, print_json, print_table
from qrc_hw.cli.request import applied, changes_of, file_or_data, within_typed_budget
from qrc_hw.cli.session import Session
from qrc_hw.devices.cost import Pricing, checked_margin
from qrc_hw.devices.device import DEFAULT_DEVICE, Device
from qrc_hw.errors import InputError, QrcError, check_choice, check_non_negative
from qrc_hw.execution.ibm.engine import MODES
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger, usage_of
from qrc_hw.execution.ibm.run import Run
from qrc_hw.execution.ibm.service import Service
from qrc_hw.execution.ibm.submission import Submission
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import Schedule
from qrc_hw.storage.documents import digest
from qrc_hw.storage.overwriting import check_replaceable
from qrc_hw.tasks.predict import Predict
from qrc_hw.workflow import device_run, stored_run
from qrc_hw.workflow.budget import DEFAULT_SECONDS, within_default_budget
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import load
from qrc_hw.workflow.result import Cost, Report, Result, cost_lines
from qrc_hw.workflow.result_folder import check_record
from qrc_hw.workflow.runner import require_choice_of_engine
from qrc_hw.workflow.task import PreparedTask

_MAPS = ("plan_map.png", "plan_map.pdf")
_SPENDING = {
    "what",
    "yes",
    "max_qpu_seconds",
    "margin_seconds",
    "allow_too_deep",
    "mode",
    "retry",
    "out",
    "json",
}


def plan(given: Given) -> None:
    """Check an experiment as `submit` would, and report its cost without sending anything."""
    requested, file = _requested(given)
    backend, pricing = _live_backend(requested), Pricing(_margin(given))
    device_run.run_settings(requested, backend or "")  # refuses before any work
    service = Service(backend, requested.ibm.fractional_gates) if backend else None
    if service:  # today's calibration goes into experiment.toml, which can then rehearse on it
        requested = replace(requested, device=service.device())
    session = Session(requested, given, given.get("out"), file)
    session.folder.reserve(["plan.json", *_MAPS])
    experiment, data = session.load(says_notes=False)
    asked = experiment.task.prepare(experiment, data)
    default = DEFAULT_SECONDS if asked.takes_default_budget else math.inf
    with progress.shown(note):
        task, submission = _planned(asked, session.fixed, given, service, pricing)
        is_over = submission.allowance > given.values.get("max_qpu_seconds", default)
        if is_over and submission.pricing != pricing:  # IBM's quote has corrected the price
            task, submission = _planned(asked, session.fixed, given, service, submission.pricing)
    if service:
        submission.require_quota(service)
    experiment = task.for_device()
    summary = _cost(submission, task) | {
        "task": experiment.task.kind,
        "n_signals": len(task.data),
        "chains": submission.schedule.plan.tiles,
        "read": task.data.read,
    }

    heading = str(experiment.protocol if experiment.task.is_supervised else experiment.task)
    session.finish(_Plan(summary, heading, submission.schedule.plan, experiment=task.experiment))


@dataclass(frozen=True, eq=False)
class _Plan(Result):
    """What `submit` would send, and what that would cost."""

    figures: dict[str, Any]
    heading: str
    plan: Plan

    @property
    def file_stem(self) -> str:
        return "plan"

    def files(self) -> dict[str, Any]:
        from qrc_hw.studies.figures.device_map import draw_device

        assert self.plan.device and self.plan.shape
        figure = draw_device(self.plan.device.as_published(), self.plan.tiles, self.plan.shape)
        return super().files() | dict.fromkeys(_MAPS, figure)

    def summary(self) -> dict[str, Any]:
        return self.figures

    def report(self) -> Report:
        needed = self.figures["max_qpu_seconds"]
        yield self.heading
        yield from cost_lines(self.figures)
        yield (
            f"It needs a budget of {needed:,} s (--max-qpu-seconds {needed}), with a margin so "
            "that no healthy job is stopped. IBM bills only the time that is used."
        )


def _planned(
    asked: PreparedTask,
    fixed: Collection[str],
    given: Given,
    service: Service | None,
    pricing: Pricing,
) -> tuple[PreparedTask, Submission]:
    """What `submit` would send to a new folder, once it has passed the same checks."""
    task = within_typed_budget(asked, given, fixed, pricing=pricing)
    task = within_default_budget(task, fixed, pricing)
    experiment = task.for_device()
    device = experiment.rehearsed_device
    assert isinstance(device, Device)
    settings = device_run.run_settings(experiment, device.name)
    streams = device_run.device_streams(task, settings)
    schedule = Schedule(settings.plan(seed=experiment.seed).on(device, experiment.tiles), streams)
    submission = Submission(settings, device, schedule, streams, pricing)
    task.require_fit_for(device.name)
    _require_signal(submission, given)
    submission.check_circuits(service)
    return task, submission.quoted(service) if service else submission


def submit(given: Given) -> None:
    """Send the jobs that the run folder lacks, once the user or a budget has agreed."""
    mode, margin_seconds = given.values.get("mode", MODES[0]), _margin(given)
    check_choice("--mode", mode, MODES)
    if given.get("max_qpu_seconds") is not None:
        check_non_negative("--max-qpu-seconds", given.get("max_qpu_seconds"))
    elif given.get("yes"):
        raise InputError("--yes spends QPU time unasked, so it needs --max-qpu-seconds")
    folder, task = _folder_and_task(given)
    note(task.data.source)
    experiment = task.for_device()
    settings = device_run.run_settings(experiment, str(experiment.device))
    streams = device_run.device_streams(task, settings)
    task.require_fit_for(settings.backend)

    def save() -> None:
        stored_run.save_experiment(folder, task, streams)

    with folder.locked():
        run = Run(folder, settings)
        stored_run.check_same_experiment(folder, task)
        stored_run.require_same_input(folder, streams)
        submission = run.propose(
            streams, experiment.tiles, experiment.seed, given.get("retry") or (), margin_seconds
        )
        if submission.n_jobs:
            _require_signal(submission, given)
            with progress.shown(note):
                submission = submission.quoted(run.service)
            _approve(submission, task, given)
            with progress.shown(note):
                run.submit(submission, mode, save)
            ledger = run.tracker.sync(download=False)
        else:
            save()
            note("nothing new to submit")
            ledger = Ledger(folder)
    _print_jobs(ledger, given, read=task.data.read)


def status(given: Given) -> None:
    """Ask IBM about the run's jobs, and list them."""
    run = Run(RunFolder(given.get("folder")))
    with run.folder.locked():
        try:
            ledger = run.tracker.sync(download=False)
        except QrcError as error:
            ledger = Ledger(run.folder)
            if not ledger.is_finished():
                raise
            note(f"warning: this is what the folder holds, since {error}")
    _print_jobs(ledger, given)


def cancel(given: Given) -> None:
    """Cancel the run's unfinished jobs, and list all of them."""
    run = Run(RunFolder(given.get("folder")))
    with run.folder.locked():
        ledger, cancelled = run.tracker.cancel()
    note(f"cancelled {len(cancelled)} job(s)")
    _print_jobs(ledger, given)


def collect(given: Given) -> None:
    """Score a run folder's bits, with any changes to their analysis."""
    stored, _ = stored_run.load_experiment(RunFolder(path := given.get("folder")))
    experiment = applied(stored, given)
    name = f"report_{experiment.mitigation}_{experiment.readout}"
    if experiment.noise != stored.noise:
        name += f"_{experiment.noise}"
    if experiment.observables != stored.observables:
        choice = experiment.observables
        name += f"_{choice if isinstance(choice, str) else digest(choice)[:8]}"
    session = Session(experiment, given, given.get("out") or path / name)
    # Collecting again needs no flag, so the run folder's own report simply stays.
    session.folder.keeps_results = not (given.get("out") or given.get("force"))
    session.perform()


def _requested(given: Given) -> tuple[Experiment, Path | None]:
    """The experiment that the argument and the options describe, and its file if it has one."""
    start, file = file_or_data(given)
    require_choice_of_engine(start)
    experiment = applied(device_run.rehearsed(start), given)
    require_choice_of_engine(experiment)
    if experiment.sweep is not None:
        raise InputError("a device runs one experiment, and not a sweep; add --set sweep=none")
    if list(experiment.engine_names) != ["emulator"]:
        raise InputError("the device takes the place of the engine, so that cannot be set here")
    has_model = isinstance(experiment.task, Predict)  # which brings its own device
    if experiment.device is None and not has_model:
        experiment = replace(experiment, device=DEFAULT_DEVICE)
    return experiment, file


def _folder_and_task(given: Given) -> tuple[RunFolder, PreparedTask]:
    out = given.get("out")
    if (folder := RunFolder(given.get("what"))).exists():
        if given.values.keys() - _SPENDING or (out and out.resolve() != folder.path.resolve()):
            raise InputError("a run folder brings its own settings; leave the others out")
        experiment, stored_data = stored_run.load_experiment(folder)
        return folder, experiment.task.prepare(experiment, stored_data)
    experiment, file = _requested(given)
    if not _live_backend(experiment):
        raise InputError(
            "submit needs a backend of your account, such as --device ibm_kingston; snapshots "
            "and files serve `ibm plan` and `classify`"
        )
    folder = RunFolder(out or "runs/first")
    if not stored_run.holds_experiment(folder):
        for name in ("experiment.npz", "experiment.toml"):
            inputs = [*experiment.input_files(), *([file] if file else [])]
            check_replaceable(folder.path / name, inputs, force=True)
    device_run.run_settings(experiment, str(experiment.device))  # refuses before any work
    fixed = list(changes_of(experiment, given))
    experiment, data = load(experiment, fixed)
    if file:
        check_record(file, experiment, {"data": data.digest()})
    task = experiment.task.prepare(experiment, data)
    if task.takes_default_budget:
        task = task.with_experiment(_within_a_minute(task, folder, fixed, _margin(given)))
    return folder, task


def _within_a_minute(
    task: PreparedTask, folder: RunFolder, fixed: Collection[str], margin_seconds: float | None
) -> Experiment:
    """The experiment fitted on today's calibration. A folder keeps its first choices."""
    experiment = task.experiment
    if stored_run.holds_experiment(folder):
        fitted, _ = stored_run.load_experiment(folder)
    else:
        device = Service(str(experiment.device), experiment.ibm.fractional_gates).device()
        with progress.shown(note):
            on_it = task.with_experiment(replace(experiment, device=device))
            fitted = within_default_budget(on_it, fixed, Pricing(margin_seconds)).experiment
    shots = experiment.shots if "shots" in fixed else fitted.shots
    return task.with_choices_of(replace(fitted, shots=shots))


def _live_backend(experiment: Experiment) -> str | None:
    """The name of the device, unless that is a snapshot, a file or a calibration."""
    name = experiment.device
    return name if isinstance(name, str) and not name.lower().startswith("fake_") else None


def _margin(given: Given) -> float | None:
    return checked_margin(given.get("margin_seconds"))


def _require_signal(submission: Submission, given: Given) -> None:
    if not given.get("allow_too_deep"):
        submission.schedule.require_signal()


def _cost(submission: Submission, task: PreparedTask) -> Cost:
    cost = submission.schedule.cost(submission.pricing) | {"noise": task.for_device().noise}
    cost |= task.rewinding(on_a_device=True)
    if reason := device_run.why_not_rehearsed(task, submission.schedule.plan):
        cost |= {"noise": None, "no_rehearsal": reason}
    return cost


def _approve(submission: Submission, task: PreparedTask, given: Given) -> None:
    if submission.schedule.shares:
        note("\n".join(cost_lines(_cost(submission, task))))
    if given.get("max_qpu_seconds") is not None:
        submission.require_budget(given.get("max_qpu_seconds"))
    if given.get("yes"):
        return
    question = (
        f"Submit {submission.n_jobs} job(s) to {submission.device.name}, for about "
        f"{submission.qpu_seconds:,.1f} s of QPU time and at most {submission.allowance:,} s"
    )
    if submission.budget_needed > submission.allowance:
        question += f", which brings the run to at most {submission.budget_needed:,} s"
    try:
        agreed = typer.confirm(f"{question}?", err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise QrcError("nothing was submitted; to go ahead unasked, add --yes --max-qpu-seconds N")


def _print_jobs(ledger: Ledger, given: Given, **more: Any) -> None:
    """List the jobs. Then raise QrcError if one's files are damaged, since the totals lack it."""
    records, replaced = list(ledger.records.values()), ledger.replaced()
    jobs = [
        {
            "name": record.name,
            "id": record.job_id,
            "state": "replaced" if record.name in replaced else ledger.state(record),
            **usage_of([record]),
            "allowance_seconds": record.allowance,
            "attempts": {job_id: attempt.state for job_id, attempt in record.attempts.items()},
        }
        for record in records
    ]
    total = usage_of(records)
    if given.get("json"):
        print_json({"run_folder": str(ledger.folder.path), "jobs": jobs, **total, **more})
    else:
        print_table(
            ["job", "IBM's id", "state", "estimate (s)", "allowance (s)", "billed"],
            [
                [
                    job["name"],
                    job["id"] or "",
                    job["state"],
                    f"{job['qpu_seconds']:,.1f}",
                    job["allowance_seconds"],
                    _bill(job),
                ]
                for job in jobs
            ],
        )
        print(f"{total['committed_seconds']:,.1f} s count against the budget")
    trouble = ledger.trouble([record for record in records if record.name not in replaced])
    if ledger.damaged:
        raise QrcError("\n".join(trouble))
    note("\n".join(trouble) or f"next: qrc-hw ibm collect {ledger.folder.path} --wait")


def _bill(usage: dict[str, Any]) -> str:
    parts = []
    if usage["billed_seconds"] is not None:
        parts.append(f"{usage['billed_seconds']:,.1f} s")
    if usage["billed_units"] is not None:
        parts.append(f"{usage['billed_units']:,.1f} resource units")
    if usage["pending_bills"]:
        parts.append("pending")
    return ", ".join(parts)
