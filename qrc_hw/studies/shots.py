"""What shots buy, and what they cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, check_integer, checked_sweep
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.plan import Plan
from qrc_hw.learning.statistics import log_slope, rms
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import PRESET_CHANGES
from qrc_hw.workflow.shortening import what_shortens
from qrc_hw.workflow.supervised import ScoredRun
from qrc_hw.workflow.tasks import ShotsStudy


def shots_study(
    experiments: Mapping[str, Experiment],
    shots: Sequence[int] = ShotsStudy.shots,
    device: Device | None = None,
    repeats: int = ShotsStudy.repeats,
    seed: int = Experiment.seed,
) -> pd.DataFrame:
    """A row for each named experiment and number of shots, on the emulator.

    Returns:
        `feature_error`, the rms distance from the same run without sampling; `accuracy` and
        `exact_accuracy`; and `qpu_seconds` on `device` (by default fake_kingston). For an
        experiment on ideal gates, those are of compressed circuits, if the model has any. Sampled
        figures are means over `repeats`.
    """
    shots = checked_sweep("shots", shots, lambda count: EmulatorEngine(shots=count))
    check_integer("repeats", repeats, 1, 1000)
    if not experiments:
        raise InputError("the study needs at least one experiment")
    device, plans, rows = device or Device.load(), {}, []
    problems = {name: ClassificationProblem(each) for name, each in experiments.items()}
    for name, experiment in experiments.items():
        reservoir = experiment.reservoir
        circuits = experiment.circuits
        if experiment.device is None and Compressed().carries(reservoir):
            circuits = Compressed()
        plans[name] = Plan(reservoir, circuits, None, seed).on(device, experiment.tiles)
        for engine in (replace(experiment, shots=shots[-1]).engine("emulator"), ExactEngine()):
            problems[name].check(engine)

    def repeated(problem: ClassificationProblem, count: int | None) -> list[ScoredRun]:
        sampled = replace(problem.experiment, shots=count)
        return [problem.evaluate(sampled.engine("emulator", seed + i)) for i in range(repeats)]

    def seconds() -> float:
        return repeats * sum(
            problem.seconds(replace(problem.experiment, shots=count).engine("emulator"))
            for problem in problems.values()
            for count in [None, *shots]
        )

    advice = what_shortens(next(iter(experiments.values())), "fewer --repeats")
    with (
        progress.job(seconds, advice),
        progress.task("shots", len(experiments) * len(shots)) as advance,
    ):
        for problem in problems.values():
            problem.require_response(ExactEngine())
        for name, problem in problems.items():
            exact = problem.evaluate(ExactEngine()).score
            limits = [run.features for run in repeated(problem, None)]
            for count in shots:
                runs = repeated(problem, count)
                cost = problem.cost(replace(plans[name], shots=count))
                rows.append(
                    {
                        "protocol": name,
                        "shots": count,
                        "qpu_seconds": cost.get("qpu_seconds", np.nan),
                        "feature_error": rms(np.subtract([run.features for run in runs], limits)),
                        "accuracy": np.mean([run.score for run in runs]),
                        "exact_accuracy": exact,
                    }
                )
                advance(1)
    return pd.DataFrame(rows)


def studied_experiments(experiment: Experiment) -> dict[str, Experiment]:
    """The experiments that the task `ShotsStudy` sets side by side, named for their protocols."""
    task, found = experiment.task, {}
    assert isinstance(task, ShotsStudy)
    if set(task.presets) != {"paper"}:
        found[experiment.protocol.kind] = experiment
    if "paper" in task.presets:
        paper = replace(experiment, **PRESET_CHANGES["paper"])
        paper = replace(paper, reservoir=task.paper_reservoir, tiles=None)
        found["paper" if paper.protocol.kind in found else paper.protocol.kind] = paper
    return found


def error_slopes(table: pd.DataFrame) -> dict[str, float | None]:
    """For each protocol, the power of the shots with which the feature error falls."""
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
