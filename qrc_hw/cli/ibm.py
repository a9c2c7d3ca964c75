"""`qrc-hw ibm`: its options. The work is in ibm_actions, which loads slowly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from qrc_hw.cli import options

app = typer.Typer(help="Run an experiment on an IBM device.", no_args_is_help=True)

Folder = Annotated[Path, Argument(metavar="RUN_FOLDER")]


@dataclass(frozen=True)
class RuntimeOptions:
    twirling: Annotated[bool, Option("--twirling", help="Twirl gates and readout.")] = False
    dynamical_decoupling: Annotated[
        bool, Option("--dynamical-decoupling", help="Pulse the qubits that wait.")
    ] = False
    fractional_gates: Annotated[
        bool, Option("--fractional-gates", help="Use RZZ in place of CZ.")
    ] = False


@dataclass(frozen=True)
class SpendingOptions:
    yes: Annotated[bool, Option("--yes", help="Do not ask; needs --max-qpu-seconds.")] = False
    max_qpu_seconds: Annotated[
        float | None, Option(help="The most that IBM may bill for the whole run folder.")
    ] = None
    mode: Annotated[str, Option(help="job or batch.")] = "job"
    retry: Annotated[
        list[str] | None,
        Option(metavar="JOB", help="Pay for a job again; `all` for every failed or cancelled one."),
    ] = None


@app.command()
@options.with_groups
def plan(
    source: options.DataOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    learning: options.LearningOptions,
    runtime: RuntimeOptions,
    preset: options.Preset = "hardware",
    seed: options.Seed = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Give an experiment's cost, and the budget for it. A snapshot or profile needs no account."""
    from qrc_hw.cli import ibm_actions

    request = ibm_actions.Request(source, model, circuit, learning, runtime, preset, seed)
    ibm_actions.plan(request, out, force, as_json)


@app.command()
@options.with_groups
def submit(
    source: options.DataOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    learning: options.LearningOptions,
    runtime: RuntimeOptions,
    spending: SpendingOptions,
    preset: options.Preset = "hardware",
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder; by default runs/first.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check, ask, and submit to the backend named by --device. Repeating it pays nothing twice.

    DATA may also be a run folder, to go on with it.
    """
    from qrc_hw.cli import ibm_actions

    request = ibm_actions.Request(source, model, circuit, learning, runtime, preset, seed)
    ibm_actions.submit(request, spending, out, as_json)


@app.command()
def status(folder: Folder, as_json: options.Json = False) -> None:
    """Show each job's state and bill, and cancel any that IBM holds twice."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.status(folder, as_json)


@app.command()
def collect(
    folder: Folder,
    wait: Annotated[bool, Option("--wait", help="Wait for queued and running jobs.")] = False,
    mitigation: Annotated[str | None, Option(help="auto, readout, postselect or none.")] = None,
    readout: Annotated[str | None, Option(help="cv or paper.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the report; by default the run folder.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Download what has finished, and score it. Once all is saved, this works offline."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.collect(folder, wait, mitigation, readout, out, force, as_json)


@app.command()
def cancel(folder: Folder, as_json: options.Json = False) -> None:
    """Cancel the jobs that have not finished. Finished ones are saved."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.cancel(folder, as_json)
