"""`qrc-hw study`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.options import CircuitOptions, LearningOptions, ModelOptions
from qrc_hw.cli.output import OutputFolder, print_frame, print_json, records, result_files
from qrc_hw.overwriting import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from qrc_hw.studies.experiment import Experiment
    from qrc_hw.studies.presets import Setup

app = typer.Typer(help="Where the error comes from, and what removes it.", no_args_is_help=True)

Device = Annotated[str, Option(metavar="NAME|FILE", help="A snapshot or a calibration file.")]
Windows = Annotated[int, Option(help="Windows of each length, per signal.")]


@dataclass(frozen=True)
class StudyData(options.DataOptions):
    data: Annotated[
        str, Argument(metavar="DATA", help="duffing or logistic (50 per class), or a file.")
    ] = "duffing"

    def experiment(self, setup: "Setup", seed: int) -> tuple["Experiment", dict[str, Any]]:
        """Also what was read."""
        from qrc_hw.cli.resolve import BUILT_IN, experiment_from

        smaller = self.n_per_class is None and self.data in BUILT_IN
        return experiment_from(replace(self, n_per_class=50) if smaller else self, setup, seed)


@app.command()
@options.on_cluster
@options.with_groups
def trotter(
    source: StudyData,
    model: ModelOptions,
    order: Annotated[list[int] | None, Option(help="May be repeated; by default 1, 2, 4.")] = None,
    dt: Annotated[list[float] | None, Option(help="Must divide 0.25; may be repeated.")] = None,
    steps: Annotated[
        int | None, Option(min=1, max=10_000, help="Input steps to follow (16).")
    ] = None,
    tolerance: Annotated[
        float | None, Option(help="Name the cheapest formula with at most this error.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Add its noise, and find the best dt.")
    ] = None,
    accuracy: Annotated[
        bool | None, Option(help="Classify with each formula; by default for short closed chains.")
    ] = None,
    preset: options.Preset = "hardware",
    seed: options.Seed = 0,
    out: options.Out = Path("results"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Trotter error against dt, order and time, with its cost in gates."""
    import qrc_hw as qrc
    from qrc_hw import progress
    from qrc_hw.cli.resolve import first_steps, setup_from
    from qrc_hw.errors import check_positive
    from qrc_hw.learning.scaling import scale
    from qrc_hw.studies import trotter as study
    from qrc_hw.studies.figures.studies import draw_trotter

    if tolerance is not None:
        check_positive("--tolerance", tolerance)
    learning = LearningOptions(n_windows=48 if preset == "hardware" else None)
    setup = setup_from(preset, model, CircuitOptions(device="none"), learning)
    setup = replace(setup, reservoir=replace(setup.reservoir, n_nodes=1))
    folder = _study_folder("trotter", out, [*source.files, device], force)
    target = qrc.Device.load(device) if device else None
    (experiment, read), reservoir = source.experiment(setup, seed), setup.reservoir
    if accuracy is None:
        accuracy = reservoir.n_sites <= 10 and reservoir.dissipation is None and reservoir.is_free
    spread = [scale(s, None) for s in experiment.signals[:: -(-len(experiment.signals) // 4)]]
    length = min(len(first_steps(signal, steps, 16)) for signal in spread)
    signals = [first_steps(signal, length, length) for signal in spread]
    with progress.shown():
        scored = experiment if accuracy else None
        table = study.trotter_study(
            reservoir, signals, order or study.ORDERS, dt or None, target, scored
        )
        references = {}
        if accuracy:
            exact = experiment.accuracies(experiment.features(qrc.ExactEngine())).mean()
            references = {"exact": float(exact), **_baselines(experiment)}

    worst, slopes = study.worst_over_time(table), study.fitted_slopes(table)
    summary: dict[str, Any] = {"slopes": slopes, "reference_accuracies": references, "read": read}
    lines = [f"order {p}: slope {slope:.2f}" for p, slope in slopes.items() if slope is not None]
    if tolerance is not None:
        found = study.cheapest(table, tolerance)
        summary["cheapest"] = found and vars(found)
        lines.append(
            f"cheapest within {tolerance:g}: {found or 'none of these; add a smaller --dt'}"
        )
    if target:
        summary["best_on_device"] = vars(best := study.best_on_device(table))
        lines.append(f"least error on {target.name}: {best}, with {worst.device_error.min():.2g}")
        if reservoir.compresses:
            lines.append(f"the compressed circuit has {worst.compressed_error.max():.2g}")
    _report(
        "trotter", summary, table, worst, lines, draw_trotter(table, references), folder, as_json
    )


@app.command()
@options.on_cluster
@options.with_groups
def shots(
    source: StudyData,
    model: ModelOptions,
    shots: Annotated[
        list[int] | None, Option(help="May be repeated; by default 4 to 65,536.")
    ] = None,
    within: Annotated[
        float, Option(help="Distance from the exact accuracy, as a fraction.")
    ] = 0.02,
    n_windows: Windows = 96,
    repeats: Annotated[int, Option(help="Independent runs to average.")] = 2,
    preset: Annotated[str | None, Option(help="hardware or paper; by default both.")] = None,
    device: Device = "fake_kingston",
    seed: options.Seed = 0,
    out: options.Out = Path("results"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Feature error and accuracy against shots, and the smallest budget that is enough.

    Windows run with the device's noise, and the paper's continuous protocol on ideal gates.
    """
    import qrc_hw as qrc
    from qrc_hw import progress
    from qrc_hw.cli.resolve import setup_from
    from qrc_hw.errors import check_choice, check_non_negative
    from qrc_hw.studies import shots as study
    from qrc_hw.studies.figures.studies import draw_shots

    check_choice("--preset", preset or "paper", ("hardware", "paper"))
    check_non_negative("--within", within)
    folder = _study_folder("shots", out, [*source.files, device], force)
    target, setups = qrc.Device.load(device), {}
    if preset != "paper":
        learning = LearningOptions(n_windows=n_windows)
        setups["windows"] = setup_from("hardware", model, CircuitOptions(device=device), learning)
    if preset != "hardware":
        setups["continuous"] = setup_from("paper", model, CircuitOptions())
    first, read = source.experiment(next(iter(setups.values())), seed)
    experiments = {name: replace(first, setup=setup) for name, setup in setups.items()}
    with progress.shown():
        table = study.shots_study(experiments, shots or study.SHOTS, target, repeats, seed)

    baselines, budgets = (
        _baselines(next(iter(experiments.values()))),
        study.smallest_budgets(table, within),
    )
    slopes = study.error_slopes(table)
    lines = [f"{name}: error ∝ shots^{slope:.2f}" for name, slope in slopes.items() if slope]
    for name, budget in budgets.items():
        cost = (
            budget and f"{budget['shots']:,} shots, {budget['qpu_seconds']:,.0f} s on {target.name}"
        )
        lines.append(f"{name}, within {within:g} of exact: {cost or 'not reached'}")
    summary = {
        "slopes": slopes,
        "budgets": budgets,
        "reference_accuracies": baselines,
        "read": read,
    }
    _report("shots", summary, table, table, lines, draw_shots(table, baselines), folder, as_json)


@app.command()
@options.on_cluster
@options.with_groups
def noise(
    source: StudyData,
    model: ModelOptions,
    scale: Annotated[
        list[float] | None, Option(help="A factor on the noise; may be repeated.")
    ] = None,
    of: Annotated[
        list[str] | None, Option(help="gates, relaxation or readout; by default each in turn.")
    ] = None,
    n_windows: Windows = 96,
    shots: Annotated[int, Option(help="Shots per circuit; 0 for no sampling.")] = 256,
    device: Device = "fake_kingston",
    seed: options.Seed = 0,
    out: options.Out = Path("results"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Accuracy against scaled gate error, T1 and T2, and readout error."""
    from qrc_hw import progress
    from qrc_hw.cli.resolve import setup_from
    from qrc_hw.studies import noise as study
    from qrc_hw.studies.figures.studies import draw_noise

    circuits, learning = (
        CircuitOptions(shots=shots, device=device),
        LearningOptions(n_windows=n_windows),
    )
    folder = _study_folder("noise", out, [*source.files, device], force)
    experiment, read = source.experiment(setup_from("hardware", model, circuits, learning), seed)
    with progress.shown():
        table = study.noise_study(experiment, scale or study.SCALES, of or study.SOURCES, seed)
    summary = {"reference_accuracies": (baselines := _baselines(experiment)), "read": read}
    _report("noise", summary, table, table, [], draw_noise(table, baselines), folder, as_json)


def _study_folder(name: str, out: Path | None, inputs: list[Source], force: bool) -> OutputFolder:
    return OutputFolder(
        out, result_files(name, summary=True, table=True, figure=True), inputs, force
    )


def _baselines(experiment: "Experiment") -> dict[str, float]:
    return {name: float(s.mean()) for name, s in experiment.baseline_accuracies().items()}


def _report(
    name: str,
    summary: dict[str, Any],
    table: "DataFrame",
    shown: "DataFrame",
    lines: list[str],
    figure: "Figure",
    folder: OutputFolder,
    as_json: bool,
) -> None:
    if as_json:
        print_json(summary | {"rows": records(shown)})
    else:
        print_frame(shown)
        if accuracies := summary["reference_accuracies"]:
            print("accuracy beside it: " + ", ".join(f"{k} {v:.3f}" for k, v in accuracies.items()))
        for line in lines:
            print(line)
    folder.save(name, summary, table, figure)
