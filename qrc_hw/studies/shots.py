"""What shots buy, and what they cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.devices.device import Device
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_integer
from qrc_hw.studies.classification import circuit_cost
from qrc_hw.studies.experiment import Experiment
from qrc_hw.studies.sweep import checked_sweep, log_slope, rms

SHOTS = (4, 16, 64, 256, 1024, 4096, 16_384, 65_536)


def shots_study(
    experiments: Mapping[str, Experiment],
    shots: Sequence[int] = SHOTS,
    device: Device | None = None,
    repeats: int = 2,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each named experiment and number of shots, run as its setup says.

    Returns:
        `feature_error`, the rms distance from the same run without sampling; `accuracy` and
        `exact_accuracy`; and `qpu_seconds` on `device` (by default fake_kingston), with compressed
        circuits wherever the model allows them. Sampled figures are means over `repeats`.
    """
    shots = checked_sweep("shots", shots, lambda count: EmulatorEngine(shots=count))
    check_integer("repeats", repeats, 1, 1000)
    if not experiments:
        raise InputError("the study needs at least one experiment")
    device, plans, rows = device or Device.load(), {}, []
    for name, experiment in experiments.items():
        setup = experiment.setup
        circuits = Compressed() if setup.reservoir.compresses else setup.circuits
        plans[name] = EmulatorEngine(circuits, device=device, tiles=setup.tiles).plan(
            setup.reservoir
        )
        sampled = replace(setup, shots=shots[-1]).engine("emulator", seed)
        experiment.check_engines(sampled, ExactEngine())

    with progress.task("shots", len(experiments) * len(shots)) as advance:
        for name, experiment in experiments.items():

            def features(
                count: int | None, seed: int, on: Experiment = experiment
            ) -> list[np.ndarray]:
                return on.features(replace(on.setup, shots=count).engine("emulator", seed))

            exact = experiment.accuracies(experiment.features(ExactEngine())).mean()
            limits = [features(None, seed + repeat) for repeat in range(repeats)]
            for count in shots:
                runs = [features(count, seed + repeat) for repeat in range(repeats)]
                cost = circuit_cost(experiment, replace(plans[name], shots=count))
                rows.append(
                    {
                        "protocol": name,
                        "shots": count,
                        "qpu_seconds": cost["qpu_seconds"],
                        "feature_error": rms(np.subtract(runs, limits)),
                        "accuracy": np.mean([experiment.accuracies(run) for run in runs]),
                        "exact_accuracy": exact,
                    }
                )
                advance(1)
    return pd.DataFrame(rows)


def error_slopes(table: pd.DataFrame) -> dict[str, float | None]:
    groups = table.groupby("protocol", sort=False)
    return {str(name): log_slope(rows.shots, rows.feature_error) for name, rows in groups}


def smallest_budgets(table: pd.DataFrame, distance: float) -> dict[str, dict[str, float] | None]:
    """The fewest shots from which on accuracy stays within `distance` of the exact engine's."""
    budgets: dict[str, dict[str, float] | None] = {}
    for name, rows in table.groupby("protocol", sort=False):
        close = rows.accuracy >= rows.exact_accuracy - distance - 1e-12
        enough = rows[close[::-1].cummin()[::-1]][["shots", "qpu_seconds"]].to_dict("records")
        budgets[str(name)] = enough[0] if enough else None
    return budgets
