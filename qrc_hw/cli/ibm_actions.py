"""What the `qrc-hw ibm` commands do."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import typer

from qrc_hw import progress
from qrc_hw.cli.classify import REPORT_FILES, print_cost, report_classification
from qrc_hw.cli.ibm import RuntimeOptions, SpendingOptions
from qrc_hw.cli.options import CircuitOptions, DataOptions, LearningOptions, ModelOptions
from qrc_hw.cli.output import OutputFolder, note, print_json, print_table
from qrc_hw.cli.resolve import Summary, experiment_from, given, say_what_was_read, setup_from
from qrc_hw.datasets import Dataset
from qrc_hw.devices.device import DEFAULT_DEVICE, Device
from qrc_hw.engines.ibm.engine import MODES
from qrc_hw.engines.ibm.folder import RunFolder
from qrc_hw.engines.ibm.ledger import Ledger, usage_of
from qrc_hw.engines.ibm.run import Proposal, Run
from qrc_hw.engines.ibm.service import Service
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.engines.ibm.work import Order
from qrc_hw.errors import InputError, QrcError, check_choice, check_non_negative
from qrc_hw.learning.readouts import READOUTS
from qrc_hw.overwriting import check_replaceable
from qrc_hw.sampling.mitigation import MITIGATIONS
from qrc_hw.studies import device_run
from qrc_hw.studies.experiment import Experiment


@dataclass(frozen=True)
class Request:
    source: DataOptions
    model: ModelOptions
    circuit: CircuitOptions
    learning: LearningOptions
    runtime: RuntimeOptions
    preset: str
    seed: int

    def resolve(self, backend: str) -> tuple[Experiment, Summary, RunSettings]:
        """The experiment, what was read for it, and the settings of its run."""
        ideal = replace(self.circuit, device="none")
        setup = setup_from(self.preset, self.model, ideal, self.learning)
        check_choice("--mitigation", setup.mitigation, MITIGATIONS)
        settings = RunSettings(
            backend, setup.reservoir, setup.circuits, setup.shots or 0, **asdict(self.runtime)
        )
        return *experiment_from(self.source, setup, self.seed), settings

    @property
    def has_only_data(self) -> bool:
        groups = (ModelOptions(), CircuitOptions(), LearningOptions(), RuntimeOptions())
        return self == Request(DataOptions(self.source.data), *groups, "hardware", 0)


def plan(request: Request, out: Path | None, force: bool, as_json: bool) -> None:
    name = request.circuit.device or DEFAULT_DEVICE
    folder = OutputFolder(out, ["plan.json"], [*request.source.files, name], force)
    experiment, read, settings = request.resolve(name)
    live = _is_live(name)
    device = Service(name, settings.fractional_gates).device() if live else Device.load(name)
    feeds = device_run.device_feeds(experiment)
    order = Order(settings, device, request.circuit.tiles, request.seed, feeds)
    summary = order.cost() | {"n_signals": len(experiment.signals), "chains": order.plan.tiles}
    summary["read"] = read
    if as_json:
        print_json(summary)
    else:
        print(experiment.feature_maps[0].protocol)
        print_cost(summary)
        budget = summary["max_qpu_seconds"]
        print(
            f"It needs a budget of {budget:,} s (--max-qpu-seconds {budget}), a fifth over the "
            "estimate so that no healthy job is stopped. IBM bills only the time that is used."
        )
    if folder:
        folder.save("plan", summary)


def submit(request: Request, spending: SpendingOptions, out: Path | None, as_json: bool) -> None:
    check_choice("--mode", spending.mode, MODES)
    if spending.max_qpu_seconds is not None:
        check_non_negative("--max-qpu-seconds", spending.max_qpu_seconds)
    elif spending.yes:
        raise InputError("--yes spends QPU time unasked, so it needs --max-qpu-seconds")
    if (folder := RunFolder(request.source.data)).exists():
        if not request.has_only_data or (out and out.resolve() != folder.path.resolve()):
            raise InputError("a run folder brings its own settings; leave the others out")
        (experiment, seed), settings = device_run.load_experiment(folder), folder.header.settings
        read = _stored_signals(experiment)
    else:
        if not _is_live(name := request.circuit.device or DEFAULT_DEVICE):
            raise InputError(
                "submit needs a backend of your account, such as --device ibm_kingston; snapshots "
                "and files serve `ibm plan` and `classify`"
            )
        folder = RunFolder(out or "runs/first")
        if not device_run.holds_experiment(folder):
            check_replaceable(folder.path / "experiment.npz", request.source.files, force=True)
        (experiment, read, settings), seed = request.resolve(name), request.seed

    feeds = device_run.device_feeds(experiment)
    with folder.locked():
        run = Run(folder, settings, Service(settings.backend, settings.fractional_gates))
        device_run.check_same_experiment(folder, experiment)
        proposal = run.propose(feeds, request.circuit.tiles, seed, spending.retry or ())
        if proposal.n_jobs:
            _approve(proposal, spending)
            with progress.shown():
                run.submit(
                    proposal,
                    spending.mode,
                    lambda: device_run.save_experiment(folder, experiment, seed),
                )
            ledger = run.tracker.sync(download=False)
        else:
            device_run.save_experiment(folder, experiment, seed)
            note("nothing new to submit")
            ledger = proposal.ledger
    _print_jobs(ledger, as_json, read=read)


def status(path: Path, as_json: bool) -> None:
    run = _open(path)
    with run.folder.locked():
        try:
            ledger = run.tracker.sync(download=False)
        except QrcError as error:
            ledger = Ledger(run.folder)
            if not ledger.is_finished():
                raise
            note(f"warning: this is what the folder holds, since {error}")
    _print_jobs(ledger, as_json)


def cancel(path: Path, as_json: bool) -> None:
    run = _open(path)
    with run.folder.locked():
        ledger, cancelled = run.tracker.cancel()
    note(f"cancelled {len(cancelled)} job(s)")
    _print_jobs(ledger, as_json)


def collect(
    path: Path,
    wait: bool,
    mitigation: str | None,
    readout: str | None,
    out: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    check_choice("--mitigation", mitigation or "auto", MITIGATIONS)
    check_choice("--readout", readout or "cv", READOUTS)
    run = _open(path)
    experiment, seed = device_run.load_experiment(run.folder)
    experiment = experiment.with_setup(**given(mitigation=mitigation, readout=readout))
    setup = experiment.setup
    # Collecting again needs no flag, so the run folder's own report simply stays.
    keep = REPORT_FILES if out is None and not force else []
    out = out or path / f"report_{setup.mitigation}_{setup.readout}"
    report = OutputFolder(out, REPORT_FILES, [], force, keep)
    records = run.collect(device_run.device_feeds(experiment), wait)
    with progress.shown():
        result = device_run.score_run(run.folder, records, experiment, seed)
    report_classification(result, _stored_signals(experiment), report, as_json)


def _stored_signals(experiment: Experiment) -> Summary:
    return say_what_was_read(Dataset(experiment.signals, experiment.labels, experiment.source))


def _is_live(device: str) -> bool:
    return not (device.lower().startswith("fake_") or Path(device).suffix or device == "none")


def _open(path: Path) -> Run:
    folder = RunFolder(path)
    settings = folder.header.settings
    return Run(folder, settings, Service(settings.backend, settings.fractional_gates))


def _approve(proposal: Proposal, spending: SpendingOptions) -> None:
    if proposal.order.jobs:
        print_cost(proposal.order.cost(), note)
    if spending.max_qpu_seconds is not None:
        proposal.require_budget(spending.max_qpu_seconds, "--max-qpu-seconds ")
    if spending.yes:
        return
    question = (
        f"Submit {proposal.n_jobs} job(s) to {proposal.device.name}, for about "
        f"{proposal.qpu_seconds:,.1f} s of QPU time and at most {proposal.allowance:,} s"
    )
    if proposal.budget_needed > proposal.allowance:
        question += f", which brings the run to at most {proposal.budget_needed:,} s"
    try:
        agreed = typer.confirm(f"{question}?", err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise QrcError("nothing was submitted; to go ahead unasked, add --yes --max-qpu-seconds N")


def _print_jobs(ledger: Ledger, as_json: bool, **more: Summary) -> None:
    """Raises QrcError afterwards if a job's files are damaged, since the totals then lack it."""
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
    if as_json:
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
