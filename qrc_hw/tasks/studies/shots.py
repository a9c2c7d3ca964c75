"""The study of shots: what they buy, and what they cost."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, check_choice
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.plan import Plan, Shots
from qrc_hw.learning.statistics import log_slope, rms
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.reservoir_table import ReservoirSetting
from qrc_hw.settings.types import Count, NonNegative, Tried
from qrc_hw.tasks.classify import PreparedClassify, classification_of
from qrc_hw.tasks.studies.accuracy import (
    SIGNALS_PER_CLASS,
    WINDOWS,
    baseline_accuracies,
    reference_lines,
)
from qrc_hw.tasks.supervised.result import ScoredRun
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import PRESET_CHANGES
from qrc_hw.workflow.result import TableResult
from qrc_hw.workflow.runner import evaluate_all
from qrc_hw.workflow.task import CIRCUIT_KEYS, ENGINE_KEYS, Evaluation, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShotsStudy(Task):
    """Feature error and accuracy against shots.

    Attributes:
        shots: the numbers of shots for each circuit.
        within: the distance from the exact accuracy that counts as enough, as a fraction.
        repeats: independent runs to average.
        presets: "hardware" or "compressed" runs the experiment's own settings, which start from
            that preset. "paper" runs that preset, on ideal gates and with `paper_reservoir`.
        paper_reservoir: the reservoir of the preset "paper".
    """

    shots: Tried[Shots] = (4, 16, 64, 256, 1024, 4096, 16_384, 65_536)
    within: NonNegative = 0.02
    repeats: Annotated[Count, Field(le=1000)] = 2
    presets: Tried[Literal["hardware", "compressed", "paper"]] = ("hardware", "paper")
    paper_reservoir: ReservoirSetting = Reservoir.aah()

    kind = "shots_study"
    ignores = ENGINE_KEYS - CIRCUIT_KEYS | {"shots"}
    signals_per_class = SIGNALS_PER_CLASS
    shortened_by = ("fewer `repeats`",)

    def __post_init__(self) -> None:
        if {"hardware", "compressed"} <= set(self.presets):
            raise InputError("one study takes the preset hardware or compressed, and not both")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        check_choice("the preset of this study", preset, ["hardware", "compressed"])
        return {"protocol.n_windows": WINDOWS, "task.presets": [preset, "paper"]}

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedShotsStudy":
        """The study of the experiments that the `presets` name, each known by its protocol."""
        studied = {}
        if set(self.presets) != {"paper"}:
            studied[experiment.protocol.kind] = experiment
        if "paper" in self.presets:
            paper = replace(experiment, **PRESET_CHANGES["paper"])
            paper = replace(paper, reservoir=self.paper_reservoir, tiles=None)
            studied["paper" if paper.protocol.kind in studied else paper.protocol.kind] = paper
        classified = {name: PreparedClassify(each, data) for name, each in studied.items()}
        return PreparedShotsStudy(experiment, data, classified)


class PreparedShotsStudy(PreparedTask):
    """Some classifications, each with every number of shots and without sampling, repeatedly."""

    def __init__(
        self, experiment: Experiment, data: Any, classified: Mapping[str, PreparedClassify]
    ) -> None:
        super().__init__(experiment, data)
        assert isinstance(experiment.task, ShotsStudy)
        self._task, self._classified = experiment.task, classified
        self._device = experiment.loaded_device or Device.load()
        self._plans = {name: self._plan(each.experiment) for name, each in classified.items()}

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        found: dict[Hashable, Evaluation] = {}
        for name, task in self._classified.items():
            found[f"exact {name}"] = Evaluation(task, ExactEngine(), is_reference=True)
            own = task.experiment
            on_its_device = replace(own, device=own.rehearsed_device)
            for shots, repeat in product([None, *self._task.shots], range(self._task.repeats)):
                sampled = replace(on_its_device, shots=shots)
                emulator = sampled.engine("emulator", self.experiment.seed + repeat)
                found[name, shots, repeat] = Evaluation(task, emulator)
        return found

    def table(self, evaluated: Mapping[Any, ScoredRun]) -> pd.DataFrame:
        """The table of `shots_study`."""
        rows, repeats = [], range(self._task.repeats)
        for name, shots in product(self._classified, self._task.shots):
            runs = [evaluated[name, shots, i] for i in repeats]
            exact = evaluated.get(f"exact {name}")
            limits = [evaluated[name, None, i].features for i in repeats]
            cost = self._classified[name].cost(replace(self._plans[name], shots=shots))
            accuracy = float(np.mean([run.score for run in runs]))
            low, high = self._classified[name].interval(accuracy)  # repeats test the same signals
            rows.append(
                {
                    "protocol": name,
                    "shots": shots,
                    "qpu_seconds": cost.get("qpu_seconds", np.nan),
                    "feature_error": rms(np.subtract([run.features for run in runs], limits)),
                    "accuracy": accuracy,
                    "accuracy_low": low,
                    "accuracy_high": high,
                    "exact_accuracy": exact.score if exact else np.nan,
                }
            )
        return pd.DataFrame(rows)

    def result(self, evaluated: Mapping[Any, ScoredRun]) -> TableResult:
        table, within = self.table(evaluated), self._task.within
        first_name, first = next(iter(self._classified.items()))
        baselines = baseline_accuracies(first)
        budgets, slopes = smallest_budgets(table, within), error_slopes(table)
        lines = reference_lines(baselines)
        lines += [f"{name}: error ∝ shots^{slope:.2f}" for name, slope in slopes.items() if slope]
        for name, budget in budgets.items():
            cost = "not reached"
            if budget:
                seconds = f"{budget['qpu_seconds']:,.0f} s on {self._device.name}"
                cost = f"{budget['shots']:,} shots, {seconds}"
            lines.append(f"{name}, within {within:g} of exact: {cost}")
        scores = {"accuracy": float(table[table.protocol == first_name].accuracy.mean())}
        scores |= {f"accuracy_{r.protocol}_{r.shots}": r.accuracy for r in table.itertuples()}
        scores |= {f"baseline_{name}": accuracy for name, accuracy in baselines.items()}

        def draw() -> "Figure":
            from qrc_hw.studies.figures.studies import draw_shots

            return draw_shots(table, slopes, baselines)

        findings = {"slopes": slopes, "budgets": budgets, "reference_accuracies": baselines}
        return TableResult(table, scores, findings | {"read": self.data.read}, lines, draw=draw)

    def _plan(self, studied: Experiment) -> Plan:
        """What the device would run; for ideal gates, compressed circuits if there are any."""
        circuits = studied.circuits
        if studied.device is None and Compressed().carries(studied.reservoir):
            circuits = Compressed()
        plan = Plan(studied.reservoir, circuits, None, self.experiment.seed)
        return plan.on(self._device, studied.tiles)


def shots_study(
    experiments: Mapping[str, Experiment],
    shots: Sequence[int] = ShotsStudy.shots,
    device: Device | None = None,
    repeats: int = ShotsStudy.repeats,
    seed: int = Experiment.seed,
) -> pd.DataFrame:
    """A row for each named experiment and number of shots, on the emulator.

    Args:
        experiments: the classifications to run, by the names that the column `protocol` gets.
        shots: the numbers of shots for each circuit.
        device: the one whose QPU time is given; by default fake_kingston.
        repeats: independent runs to average.
        seed: of the first repeat's shots.

    Returns:
        `feature_error`, the rms distance from the same run without sampling; `accuracy`, with its
        95% interval from `accuracy_low` to `accuracy_high`; `exact_accuracy`; and `qpu_seconds`.
        For an experiment on ideal gates, those are of compressed circuits, if the model has any.
    """
    task = ShotsStudy(shots, repeats=repeats)
    if not experiments:
        raise InputError("the study needs at least one experiment")
    classified = {name: classification_of(each) for name, each in experiments.items()}
    first = next(iter(experiments.values()))
    study = PreparedShotsStudy(
        replace(first, task=task, device=device, seed=seed), None, classified
    )
    return study.table(evaluate_all(study).values)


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
