"""Accuracy with default settings: `python -m benchmarks.accuracy [FOLDER OF UCR FILES]`.

The defaults were chosen on data seeds 100 to 119. These are other seeds.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.tasks.classify import classification_of

SEEDS = range(5, 10)
HARDWARE = qrc.PRESETS["hardware"]
RANDOM_PHASE = HARDWARE.changed({"data.random_phase": True})
COLUMNS = {
    "accuracy": "sampled",
    "noiseless_accuracy": "noiseless",
    "exact_accuracy": "continuous",
    "uncoupled_accuracy": "uncoupled",
    "baseline_window_products": "products",
    "baseline_window_random": "random",
    "baseline_std": "std",
    "baseline_spectrum": "spectrum",
    "baseline_raw": "raw",
}


def in_percent(accuracies: list[float]) -> str:
    spread = f" ± {100 * np.std(accuracies, ddof=1):.1f}" if len(accuracies) > 1 else ""
    return f"{100 * np.mean(accuracies):.1f}{spread}"


def whole_row(experiments: list[qrc.Experiment]) -> list[str]:
    runs = [qrc.run(experiment).scores() for experiment in experiments]
    return [in_percent([run[key] for run in runs]) if key in runs[0] else "" for key in COLUMNS]


def sampled_row(experiments: list[qrc.Experiment]) -> list[str]:
    """The accuracy and the QPU seconds, without controls."""
    tasks = [classification_of(experiment) for experiment in experiments]
    accuracies = [p.evaluate(p.experiment.engine()).score for p in tasks]
    seconds = tasks[0].cost_on(experiments[0].engine())["qpu_seconds"]
    return [in_percent(accuracies), f"{seconds:.0f}"]


def seeded(experiment: qrc.Experiment) -> list[qrc.Experiment]:
    return [experiment.changed({"seed": seed}) for seed in SEEDS]


def beside_controls() -> None:
    built_in = {
        "duffing": HARDWARE,
        "duffing --random-phase": RANDOM_PHASE,
        "logistic": HARDWARE.changed({"data.source": "logistic"}),
        "duffing --preset compressed": qrc.PRESETS["compressed"],
        "duffing --preset paper": qrc.PRESETS["paper"],
    }
    rows = [[name, *whole_row(seeded(experiment))] for name, experiment in built_in.items()]
    print_table(["%", *COLUMNS.values()], rows)


def uneven_signals(folder: Path) -> None:
    """One set with six channels, and one with signals of unequal lengths."""
    rows = []
    for name in ("BasicMotions", "PickupGestureWiimoteZ"):
        files = {
            "data.source": folder / f"{name}_TRAIN.ts",
            "data.test": folder / f"{name}_TEST.ts",
        }
        rows.append([name, *whole_row([qrc.PRESETS["multiscale"].changed(files)])])
    print_table(["%", *COLUMNS.values()], rows)


def regressions() -> None:
    """On the random-phase signals."""
    columns = {}
    for target in ("lyapunov", "forcing"):
        settings = {"task.kind": "regress", "data.choices.label_column": target}
        results = [qrc.run(experiment) for experiment in seeded(RANDOM_PHASE.changed(settings))]
        columns[target] = pd.DataFrame(
            {name: result.r_squared(each.score) for name, each in result.methods().items()}
            for result in results
        ).apply(lambda values: f"{values.mean():.2f} ± {values.std():.2f}")
    print_table(["R²", *columns], pd.DataFrame(columns).itertuples())


def under_other_conditions() -> None:
    """On the random-phase signals."""
    device = qrc.Device.load()
    conditions = {
        "calibrated noise": seeded(replace(RANDOM_PHASE, noise="calibrated")),
        "three times the calibrated errors": [
            replace(each, device=device.realistic(3, each.seed)) for each in seeded(RANDOM_PHASE)
        ],
        "fake_boston": seeded(replace(RANDOM_PHASE, device="fake_boston")),
        "fake_torino": seeded(replace(RANDOM_PHASE, device="fake_torino")),
        "--n-windows 60 --shots 31": seeded(
            RANDOM_PHASE.changed({"protocol.n_windows": 60, "shots": 31})
        ),
    }
    rows = [[name, *sampled_row(experiments)] for name, experiments in conditions.items()]
    print_table(["duffing --random-phase", "%", "QPU seconds"], rows)


def main() -> None:
    under_other_conditions()
    beside_controls()
    regressions()
    if sys.argv[1:]:
        uneven_signals(Path(sys.argv[1]))


if __name__ == "__main__":
    main()
