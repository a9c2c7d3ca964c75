"""`qrc-hw study`."""

from dataclasses import replace
from pathlib import Path

import typer

from qrc_hw.cli import options
from qrc_hw.cli.commands import perform, writing_to
from qrc_hw.cli.options import Given, Option, data_argument, takes

app = typer.Typer(help="Where the error comes from, and what removes it.", no_args_is_help=True)

_OUT = "results"
_SHARED = [
    data_argument("duffing or logistic, or a file.", is_required=False),
    *options.LABELLED,
    *options.MODEL,
    options.NOISE,
    options.SEED,
    *writing_to(_OUT),
    options.SCHEDULER,
]
_DEVICE = replace(options.DEVICE, help="A snapshot or a calibration file.")


@app.command()
@takes(
    _SHARED,
    Option("order", list[int], "A Trotter order; may be repeated.", "task.orders"),
    Option("dt", list[float], "Must divide the hold; may be repeated.", "task.dts"),
    Option("steps", int, "Input steps to follow.", "task.steps"),
    Option(
        "tolerance", float, "Name the cheapest formula with at most this error.", "task.tolerance"
    ),
    replace(options.DEVICE, help="Add its noise, and find the best dt."),
    Option(
        "accuracy",
        bool | None,
        "Classify with each formula; by default for short closed chains.",
        "task.accuracy",
    ),
    options.PRESET,
)
def trotter(given: Given) -> None:
    """Trotter error against dt, order and time, with its cost in gates."""
    perform("trotter_study", given, _OUT)


@app.command()
@takes(
    _SHARED,
    Option("shots", list[int], "A number of shots; may be repeated.", "task.shots"),
    Option("within", float, "Distance from the exact accuracy, as a fraction.", "task.within"),
    options.N_WINDOWS,
    Option("repeats", int, "Independent runs to average.", "task.repeats"),
    Option(
        "preset", list[str], "hardware or compressed, and paper; may be repeated.", "task.presets"
    ),
    _DEVICE,
)
def shots(given: Given) -> None:
    """Feature error and accuracy against shots, and the smallest budget that is enough.

    Windows run with the device's noise, and the paper's continuous protocol on ideal gates.
    """
    from qrc_hw.cli.request import applied, changes_of
    from qrc_hw.cli.session import Session
    from qrc_hw.workflow.experiment import Experiment

    compresses = "compressed" in (given.get("preset") or [])
    start = Experiment.preset("compressed" if compresses else None, "shots_study")
    changes = changes_of(start, given)
    # A change to the reservoir applies to that of the paper's protocol too.
    both = {f"task.paper_{k}": v for k, v in changes.items() if k.startswith("reservoir.")}
    Session(applied(start.changed(both), given), given, given.get("out") or Path(_OUT)).perform()


@app.command()
@takes(
    _SHARED,
    Option("scale", list[float], "A factor on the noise; may be repeated.", "task.scales"),
    Option(
        "of", list[str], "gates, relaxation or readout; by default each in turn.", "task.sources"
    ),
    options.N_WINDOWS,
    options.SHOTS,
    _DEVICE,
    options.PRESET,
)
def noise(given: Given) -> None:
    """Accuracy against scaled gate error, T1 and T2, and readout error."""
    perform("noise_study", given, _OUT)


@app.command()
@takes(
    options.MODEL,
    Option("delays", int, "The furthest step back.", "task.delays"),
    Option("degree", int, "The highest degree of a product of past inputs.", "task.degree"),
    Option("runs", int, "Independent runs with random input.", "task.runs"),
    Option("shots", list[int], "A number of shots; may be repeated.", "task.shots"),
    options.PRESET,
    options.SEED,
    writing_to(_OUT),
    options.SCHEDULER,
)
def capacity(given: Given) -> None:
    """Memory by delay, processing capacity by degree, and how fast the start is forgotten."""
    perform("capacity_study", given, _OUT)
