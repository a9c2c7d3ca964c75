"""`qrc-hw ibm`: its options. The work is in ibm_actions, which loads slowly."""

from dataclasses import replace
from pathlib import Path

import typer

from qrc_hw.cli import options
from qrc_hw.cli.options import Given, Option, out_option, takes

app = typer.Typer(help="Run an experiment on an IBM device.", no_args_is_help=True)

_FOLDER = Option(
    "folder", Path, "The folder that submit wrote.", argument="RUN_FOLDER", is_required=True
)
_ON_A_DEVICE = {  # the help of the options that mean something else in a rehearsal
    "device": "A backend of your account, such as ibm_kingston. To plan, a snapshot or a "
    "calibration file will do too.",
    "shots": "Shots per circuit.",
}
_EXPERIMENT = [
    options.FILE_OR_DATA,
    *options.LABELLED,
    *options.MODEL,
    *(replace(each, help=_ON_A_DEVICE.get(each.name, each.help)) for each in options.CIRCUITS),
    Option(
        "fractional_gates",
        bool,
        "Use RZZ gates in place of CZ.",
        "ibm.fractional_gates",
        "Circuits",
    ),
    *options.LEARNING,
    *options.FORECAST,
    *(replace(each, panel="Comparison (--preset faithful)") for each in options.ONE_SIGNAL),
    options.PRESET,
    options.SEED,
]
_RISKS = [
    Option(
        "margin_seconds", float, "The seconds that a job may bill over its estimate; at least 10."
    ),
    Option("allow_too_deep", bool, "Pay even for circuits that no signal survives."),
]


@app.command()
@takes(_EXPERIMENT, options.BUDGET, _RISKS, options.COMMON)
def plan(given: Given) -> None:
    """Check an experiment and give its cost, without submitting it.

    With a snapshot or a calibration file as --device, this needs no account.
    """
    from qrc_hw.cli import ibm_actions

    ibm_actions.plan(given)


@app.command()
@takes(
    _EXPERIMENT,
    Option("yes", bool, "Submit without asking; needs --max-qpu-seconds."),
    Option("max_qpu_seconds", float, "The most that IBM may bill for the whole run folder."),
    _RISKS,
    Option("mode", str, "How IBM runs the jobs: job (the default) or batch."),
    Option(
        "retry",
        list[str],
        "Pay for this job again, or with all for every failed or cancelled one; may be repeated.",
        metavar="JOB",
    ),
    options.SET,
    out_option("The run folder; by default runs/first."),
    options.JSON,
)
def submit(given: Given) -> None:
    """Check an experiment, ask you, and submit it to --device. This spends QPU time.

    Repeating the command pays for nothing twice. The argument may also be a run folder, to go on
    with it.
    """
    from qrc_hw.cli import ibm_actions

    ibm_actions.submit(given)


@app.command()
@takes(_FOLDER, options.JSON)
def status(given: Given) -> None:
    """Show each job's state and bill, and cancel any that IBM holds twice."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.status(given)


@app.command()
@takes(
    _FOLDER,
    Option("wait", bool, "Wait for queued and running jobs."),
    options.NOISE,
    options.MITIGATION,
    options.READOUT,
    options.SET,
    out_option("Write the report here; by default in a sub-folder of the run folder."),
    options.FORCE,
    options.JSON,
)
def collect(given: Given) -> None:
    """Download what has finished, and score it. Once all is saved, this works offline."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.collect(given)


@app.command()
@takes(_FOLDER, options.JSON)
def cancel(given: Given) -> None:
    """Cancel the jobs that have not finished. Finished ones are saved."""
    from qrc_hw.cli import ibm_actions

    ibm_actions.cancel(given)
