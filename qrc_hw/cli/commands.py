"""The commands that run one task each. They import the library only when they run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from qrc_hw.cli import options
from qrc_hw.cli.options import Given, Option, data_argument, takes, writing_to
from qrc_hw.errors import InputError

_ENGINE_OPTIONS = [*options.MODEL, *options.CIRCUITS, *options.PULSE]
_START = [options.PRESET, options.SEED]
_SUPERVISED = [
    *options.LABELLED,
    *_ENGINE_OPTIONS,
    *options.LEARNING,
    options.BUDGET,
    *_START,
    options.ENGINE,
    *options.COMMON,
    options.SCHEDULER,
]
_PARTS = (
    "What to recompute: leads, device, spectra, horizon, size, lyapunov, memory, dissipation, "
    "amplitude, ablation, interventions, logistic, controls, shots or question; by default all."
)
_DEVICES = "a snapshot such as fake_kingston, or a calibration file"


def perform(kind: str, given: Given, implied: dict[str, Any] | None = None) -> None:
    """Run a task's preset with what was typed. `implied` settings give way to typed ones."""
    from qrc_hw.cli.request import for_task
    from qrc_hw.cli.session import Session

    Session(for_task(kind, given, implied), given, given.get("out")).perform()


@takes(data_argument("The signals: duffing, logistic, a file or a folder."), _SUPERVISED)
def classify(given: Given) -> None:
    """Train and score a classifier, beside the exact engine and classical baselines."""
    perform("classify", given)


@takes(data_argument("The signals: duffing, logistic or a file."), _SUPERVISED)
def regress(given: Given) -> None:
    """Predict one number for each signal, beside the exact engine and classical baselines."""
    perform("regress", given)


@takes(
    Option(
        "model",
        Path,
        "A model.json, or the folder that classify, regress or forecast wrote.",
        "task.model",
        argument="MODEL",
        is_required=True,
    ),
    data_argument("A file or folder of signals, or a series to continue.", Path),
    options.READING,
    options.GROUP_COLUMN,
    options.HORIZON,
    Option("engine", str, "exact, to use it in place of the model's own engine.", "task.engine"),
    options.COMMON,
    options.SCHEDULER,
)
def predict(given: Given) -> None:
    """Apply a saved model to new data, and score it if the data has labels."""
    from qrc_hw.learning.saved_model import is_forecaster, model_file
    from qrc_hw.storage.documents import intact, read_json

    with intact(model_file(given.get("model"))) as file:
        kind = "continuation" if is_forecaster(read_json(file)) else "predict"
    unused = "engine" if kind == "continuation" else "horizon"
    if unused in given.values:
        raise InputError(f"--{unused} does not apply to this kind of model; leave it out")
    perform(kind, given)


@takes(
    data_argument(
        "The series: narma, narma20, parity3, mackey-glass, equalisation, lorenz, rossler, henon, "
        "a file, or one star's FITS files.",
        list[str],
    ),
    options.READING,
    _ENGINE_OPTIONS,
    replace(options.HORIZON, panel="Forecast"),
    options.FORECAST,
    Option(
        "max_qpu_seconds",
        float,
        "On a device, take the shots that this QPU time buys; by default 60.",
    ),
    replace(options.FORECAST_WINDOW, panel="Forecast"),
    _START,
    options.ENGINE,
    options.COMMON,
    options.SCHEDULER,
)
def forecast(given: Given) -> None:
    """Forecast a series, and score that beside persistence and classical models."""
    perform("forecast", given)


@takes(
    data_argument("Files of series. One star's FITS files are stitched.", list[Path]),
    options.READING,
    options.MODEL,
    options.CIRCUITS,
    Option(
        "surrogates",
        int,
        "How many of each kind; by default 99, or 20 per series if that is more.",
        "task.surrogates",
    ),
    _START,
    options.ENGINE,
    options.COMMON,
    options.SCHEDULER,
)
def screen(given: Given) -> None:
    """Test series for nonlinear structure, against Fourier and IAAFT surrogates."""
    perform("screen", given)


@takes(
    options.OPTIONAL_SIGNALS,
    options.ONE_SIGNAL,
    options.READING,
    _ENGINE_OPTIONS,
    Option(
        "engine",
        list[str],
        "An engine to set beside the exact one: aer, emulator or dynamics; may be repeated.",
        "task.engines",
    ),
    replace(
        options.BUDGET, help="Choose the shots, tiles and fitted depth that this QPU time buys."
    ),
    _START,
    writing_to("results"),
)
def compare(given: Given) -> None:
    """Run one signal through several engines, and plot them against the exact solution.

    By default: the paper's chain as Trotter circuits on Aer, with T1 and T2 from γ in every step.
    With --preset faithful: a rehearsed device, in fitted steps and with mitigation.
    """
    compresses = given.get("circuits") == "compressed"  # which cannot carry qubit jumps
    implied = {"reservoir.dissipation.jumps": "fermionic"} if compresses else None
    perform("compare", given, implied)


@takes(
    Option("parts", list[str], _PARTS, "task.parts", argument="PART"),
    Option("full", bool, "Run at the paper's own size, which takes hours."),
    Option(
        "n_per_class",
        int,
        "Signals per class, where only free fermions run.",
        "task.sizes.free.n_per_class",
    ),
    Option("seeds", int, "Seeds, where only free fermions run.", "task.sizes.free.n_seeds"),
    Option(
        "horizon",
        int,
        "The longest horizon, where only free fermions run.",
        "task.sizes.free.horizon",
    ),
    Option(
        "dense_sites", int, "Sites, where other reservoirs run too.", "task.sizes.mixed.n_sites"
    ),
    Option(
        "dense_per_class",
        int,
        "Signals per class, where others run too.",
        "task.sizes.mixed.n_per_class",
    ),
    Option("dense_seeds", int, "Seeds, where others run too.", "task.sizes.mixed.n_seeds"),
    Option(
        "dense_horizon",
        int,
        "The longest horizon, where others run too.",
        "task.sizes.mixed.horizon",
    ),
    writing_to("results/paper"),
    options.SCHEDULER,
)
def reproduce(given: Given) -> None:
    """Recompute the paper's results, and set each of its numbers beside ours."""
    from qrc_hw.tasks.paper.sizes import FULL

    perform("reproduce", given, {"task.sizes": FULL} if given.get("full") else None)


@takes(
    replace(
        options.DEVICE,
        help="A snapshot (by default fake_kingston), IBM's calibration CSV, or a profile.",
        argument="DEVICE",
    ),
    Option("sites", int, "The number of sites.", "task.n_sites"),
    Option(
        "graph",
        str,
        "The sites' graph: chain or, for an Ising model, ring, complete or patch.",
        "task.graph",
    ),
    options.FORMULA,
    options.TILES,
    writing_to("calibration"),
)
def calibrate(given: Given) -> None:
    """Write a device's profile and map, and say what its noise amounts to."""
    perform("calibrate", given)


@takes(
    options.OPTIONAL_SIGNALS,
    options.ONE_SIGNAL,
    options.READING,
    options.MODEL,
    Option(
        "circuits",
        str,
        "Their kind: compressed, trotter or fitted; by default the first two.",
        "task.circuits",
    ),
    options.FORMULA,
    replace(options.DEVICE, help=f"Use the gates and best qubits of {_DEVICES}."),
    _START,
    writing_to("circuits"),
)
def export(given: Given) -> None:
    """Write the circuit for one signal as OpenQASM 3 and QPY."""
    perform("export", given)


study_app = typer.Typer(
    help="Study a reservoir's errors (Trotter, shots, noise, pulses) or its capacity.",
    no_args_is_help=True,
)

_STUDY_OPTIONS = [
    options.OPTIONAL_SIGNALS,
    *options.LABELLED,
    *options.MODEL,
    options.NOISE,
    options.SEED,
    *writing_to("results"),
    options.SCHEDULER,
]
_DEVICE = replace(options.DEVICE, help=f"The device to rehearse on: {_DEVICES}.")


@study_app.command()
@takes(
    _STUDY_OPTIONS,
    Option("order", list[int], "A Trotter order; may be repeated.", "task.orders"),
    Option(
        "dt",
        list[float],
        "A Trotter step that divides the time for which an input value is held; may be repeated.",
        "task.dts",
    ),
    Option(
        "span",
        list[int],
        "Add fitted steps of so many input values; may be repeated.",
        "task.spans",
    ),
    Option("layers", int, "Layers of gates in the fitted steps.", "task.layers"),
    Option("size", list[int], "A further number of sites; may be repeated.", "task.sizes"),
    Option(
        "observable",
        list[str],
        "What to take the error of: occupations, all, pairs or outcomes; or a Pauli string such as "
        "IZXX, which may be repeated.",
        in_python="observables",
    ),
    Option("steps", int, "How many input values to follow.", "task.steps"),
    Option(
        "tolerance", float, "Name the cheapest formula with at most this error.", "task.tolerance"
    ),
    replace(options.DEVICE, help=f"Find the best dt under the noise of {_DEVICES}."),
    options.MITIGATION,
    Option(
        "accuracy",
        bool | None,
        "Classify with each formula; by default for short closed chains.",
        "task.accuracy",
    ),
    options.PRESET,
)
def trotter(given: Given) -> None:
    """The error of Trotter and fitted steps, against dt, time, size and gates."""
    listed = given.get("observable") or []
    chosen = listed[0] if len(listed) == 1 and listed[0].islower() else listed
    perform("trotter_study", given, {"observables": chosen} if chosen else None)


@study_app.command()
@takes(
    _STUDY_OPTIONS,
    Option("shots", list[int], "A number of shots; may be repeated.", "task.shots"),
    Option(
        "within",
        float,
        "How near the exact accuracy is enough, as a fraction; by default 0.02.",
        "task.within",
    ),
    options.N_WINDOWS,
    Option("repeats", int, "Independent runs to average.", "task.repeats"),
    Option(
        "preset",
        list[str],
        "The settings to study: hardware or compressed, and paper; may be repeated.",
        "task.presets",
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
    Session(applied(start.changed(both), given), given, given.get("out")).perform()


@study_app.command()
@takes(
    _STUDY_OPTIONS,
    Option("scale", list[float], "A factor on the noise; may be repeated.", "task.scales"),
    Option(
        "of",
        list[str],
        "The noise to scale: gates, relaxation or readout; by default each in turn.",
        "task.sources",
    ),
    options.N_WINDOWS,
    options.SHOTS,
    _DEVICE,
    options.PRESET,
)
def noise(given: Given) -> None:
    """Accuracy against scaled gate error, T1 and T2, and readout error."""
    perform("noise_study", given)


_OF_THE_TRANSMONS = [
    Option("j_mhz", list[float], "A hopping J/2π to try; may be repeated.", "task.j_mhz"),
    Option("t1_us", float, "The transmons' T1; by default 20.", "task.t1_us"),
    Option("t2_us", float, "The transmons' T2; by default 10.", "task.t2_us"),
    Option(
        "excited_population",
        float,
        "The share of level 1 that heating gives.",
        "task.excited_population",
    ),
]
_OF_RATES = {"jumps", "dephasing", "damping", "rates_from", *(o.name for o in _OF_THE_TRANSMONS)}


@study_app.command()
@takes(
    [each for each in _STUDY_OPTIONS if each.name not in {*_OF_RATES, options.NOISE.name}],
    _OF_THE_TRANSMONS,
    [replace(each, panel="Pulse level") for each in options.PULSE],
    Option("steps", int, "After how many input values to take the error.", "task.steps"),
    Option(
        "accuracy",
        bool | None,
        "Classify at the best J; by default if there are labels.",
        "task.accuracy",
    ),
    options.N_WINDOWS,
    options.SHOTS,
    options.PRESET,
)
def pulse(given: Given) -> None:
    """The error on transmons against J/2π, by its cause, and the accuracy at the best J."""
    # Here J, T1 and T2 are the task's own settings, and must not set the reservoir's rates.
    others = {name: value for name, value in given.values.items() if name not in _OF_RATES}
    perform("pulse_study", replace(given, values=others))


@study_app.command()
@takes(
    options.MODEL,
    Option("delays", int, "How many steps back to test the memory.", "task.delays"),
    Option("degree", int, "The highest degree of a product of past inputs.", "task.degree"),
    Option("runs", int, "How many steps of random input are read.", "task.runs"),
    Option("shots", list[int], "A number of shots; may be repeated.", "task.shots"),
    Option(
        "parity",
        list[int],
        "A number of bits whose parity to compute; may be repeated.",
        "task.parity",
    ),
    Option("narma", list[int], "An order of NARMA to follow; may be repeated.", "task.narma"),
    options.DEVICE,
    options.NOISE,
    options.PRESET,
    options.SEED,
    writing_to("results"),
    options.SCHEDULER,
)
def capacity(given: Given) -> None:
    """What a reservoir remembers and computes, beside one whose sites are uncoupled."""
    perform("capacity_study", given)
