"""What the `qrc-hw ibm` commands do."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import typer

from qrc_hw import progress
from qrc_hw.cli.classify import print_cost, report_classification
from qrc_hw.cli.ibm import RuntimeOptions, SpendingOptions
from qrc_hw.cli.options import CircuitOptions, DataOptions, LearningOptions, ModelOptions
from qrc_hw.cli.output import OutputFolder, note, print_json, print_table
from qrc_hw.cli.resolve import experiment_from, given, setup_from
from qrc_hw.devices.device import DEFAULT_DEVICE, Device
from qrc_hw.devices.mitigation import MITIGATIONS
from qrc_hw.engines.ibm.engine import MODES, wait_for
from qrc_hw.engines.ibm.folder import RunFolder
from qrc_hw.engines.ibm.run import Proposal, Run
from qrc_hw.engines.ibm.service import Service
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.engines.ibm.work import Order
from qrc_hw.errors import InputError, QrcError, check_choice, check_non_negative
from qrc_hw.learning.readouts import READOUTS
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

    def resolve(self, backend: str) -> tuple[Experiment, RunSettings]:
        ideal = replace(self.circuit, device="none")
        setup = setup_from(self.preset, self.model, ideal, self.learning)
        check_choice("--mitigation", setup.mitigation, MITIGATIONS)
        settings = RunSettings(
            backend, setup.reservoir, setup.circuits, setup.shots or 0, **asdict(self.runtime)
        )
        return experiment_from(self.source, setup, self.seed), settings

    @property
    def has_only_data(self) -> bool:
        groups = (ModelOptions(), CircuitOptions(), LearningOptions(), RuntimeOptions())
        return self == Request(DataOptions(self.source.data), *groups, "hardware", 0)


def plan(request: Request, out: Path | None, as_json: bool) -> None:
    name, folder = request.circuit.device or DEFAULT_DEVICE, OutputFolder(out)
    experiment, settings = request.resolve(name)
    live = _is_live(name)
    device = Service(name, settings.fractional_gates).device() if live else Device.load(name)
    feeds = device_run.device_feeds(experiment)
    order = Order(settings, device, request.circuit.tiles, request.seed, feeds)
    summary = order.cost() | {"n_signals": len(experiment.signals), "chains": order.plan.tiles}
    if as_json:
        print_json(summary)
    else:
        print(f"{experiment.source}: {len(experiment.signals)} signals")
        print(experiment.feature_maps[0].protocol)
        print_cost(summary)
    if folder:
        folder.save("plan", summary)


def submit(request: Request, spending: SpendingOptions, out: Path, as_json: bool) -> None:
    check_choice("--mode", spending.mode, MODES)
    if spending.max_qpu_seconds is not None:
        check_non_negative("--max-qpu-seconds", spending.max_qpu_seconds)
    elif spending.yes:
        raise InputError("--yes spends QPU time unasked, so it needs --max-qpu-seconds")
    if (folder := RunFolder(request.source.data)).exists():
        if not request.has_only_data:
            raise InputError("a run folder brings its own settings; leave the others out")
        (experiment, seed), settings = device_run.load_experiment(folder), folder.header()[1]
    else:
        if not _is_live(name := request.circuit.device or DEFAULT_DEVICE):
            raise InputError(
                "submit needs a backend of your account, such as --device ibm_kingston; snapshots "
                "and files serve `ibm plan` and `classify`"
            )
        (experiment, settings), seed, folder = request.resolve(name), request.seed, RunFolder(out)

    feeds = device_run.device_feeds(experiment)
    with folder.locked():
        run = Run(folder, settings, Service(settings.backend, settings.fractional_gates))
        device_run.check_same_experiment(folder, experiment)
        run.sync(download=False)
        proposal = run.propose(feeds, request.circuit.tiles, seed, spending.retry or ())
        if proposal.n_jobs:
            _approve(proposal, spending)
            with progress.shown():
                run.submit(
                    proposal,
                    spending.mode,
                    lambda: device_run.save_experiment(folder, experiment, seed),
                )
        else:
            device_run.save_experiment(folder, experiment, seed)
            note("nothing new to submit")
    _print_jobs(run, as_json)


def status(path: Path, as_json: bool) -> None:
    run = _open(path)
    with run.folder.locked():
        run.sync(download=False)
    _print_jobs(run, as_json)


def cancel(path: Path, as_json: bool) -> None:
    run = _open(path)
    with run.folder.locked():
        note(f"cancelled {len(run.cancel())} job(s)")
    _print_jobs(run, as_json)


def collect(
    path: Path,
    wait: bool,
    mitigation: str | None,
    readout: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    check_choice("--mitigation", mitigation or "auto", MITIGATIONS)
    check_choice("--readout", readout or "cv", READOUTS)
    run = _open(path)
    experiment, seed = device_run.load_experiment(run.folder)
    experiment = experiment.with_setup(**given(mitigation=mitigation, readout=readout))
    records = wait_for(run, device_run.device_feeds(experiment), wait)
    setup = experiment.setup
    report = OutputFolder(out or path / f"report_{setup.mitigation}_{setup.readout}")
    with progress.shown():
        result = device_run.score_run(run.folder, records, experiment, seed)
    report_classification(result, report, as_json)


def _is_live(device: str) -> bool:
    return not (device.lower().startswith("fake_") or Path(device).suffix or device == "none")


def _open(path: Path) -> Run:
    folder = RunFolder(path)
    _, settings = folder.header()
    return Run(folder, settings, Service(settings.backend, settings.fractional_gates))


def _approve(proposal: Proposal, spending: SpendingOptions) -> None:
    if proposal.order.jobs:
        print_cost(proposal.order.cost(), note)
    what = f"{proposal.n_jobs} job(s), about {proposal.qpu_seconds:,.1f} s of QPU time"
    if spending.max_qpu_seconds is not None and proposal.qpu_seconds > spending.max_qpu_seconds:
        raise QrcError(
            f"this is {what}, over --max-qpu-seconds {spending.max_qpu_seconds:g}; nothing was "
            "submitted"
        )
    if spending.yes:
        return
    try:
        agreed = typer.confirm(f"Submit {what}, to {proposal.device.name}?", err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise QrcError("nothing was submitted; to go ahead unasked, add --yes --max-qpu-seconds N")


def _print_jobs(run: Run, as_json: bool) -> None:
    records = run.folder.records()
    jobs = [
        {
            "name": record.name,
            "id": record.collected_from or record.best or next(reversed(record.attempts), None),
            "state": run.state(record),
            "qpu_seconds": record.qpu_seconds,
            "attempts": record.attempts,
        }
        for record in records
    ]
    if as_json:
        print_json({"run_folder": str(run.folder.path), "jobs": jobs, "qpu_seconds": run.spent()})
    else:
        print_table(
            ["job", "IBM's id", "state", "QPU seconds, estimated"],
            [[j["name"], j["id"] or "", j["state"], f"{j['qpu_seconds']:,.1f}"] for j in jobs],
        )
    note(run.trouble(records) or f"next: qrc-hw ibm collect {run.folder.path} --wait")
