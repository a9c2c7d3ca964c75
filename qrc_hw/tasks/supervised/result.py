"""The result of a classification or a regression."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from qrc_hw.execution.aer_check import AerCheck
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.learning.evaluation.intervals import Interval
from qrc_hw.learning.saved_model import DeviceRun, Model, Weights
from qrc_hw.learning.statistics import rms
from qrc_hw.settings.base import to_table
from qrc_hw.tasks.predict import prediction_table
from qrc_hw.workflow.data import OF_TEST_SET
from qrc_hw.workflow.result import Report, Result, cost_lines, qpu_score
from qrc_hw.workflow.task import DeviceReadings

if TYPE_CHECKING:
    from qrc_hw.tasks.supervised.task import PreparedSupervised

CONTROLS = {
    "noiseless": "same circuits, without noise",
    "uncoupled": "same circuits, without two-qubit gates",
}


@dataclass(frozen=True, eq=False)
class Scored:
    """A method's predictions for the test signals of each split, and its accuracy or rms error."""

    predictions: list[np.ndarray]
    score: float


@dataclass(frozen=True, eq=False)
class ScoredRun(Scored):
    """An engine's predictions and score, with the features that it gave for every signal."""

    features: np.ndarray
    engine: Engine


@dataclass(frozen=True, eq=False)
class SupervisedResult(Result):
    """The result of a classification or a regression.

    Attributes:
        task: the signals, their labels and splits, and how they became features.
        runs: each engine's result, by its name: the main one first, and "exact" last. That one is
            left out if the model is too large for it.
        baselines: each classical baseline's result.
        controls: beside a device or its rehearsal, the same circuits "noiseless", with neither
            errors nor sampling, and "uncoupled", with their shots but no two-qubit gates.
        aer_check: how far an emulated run was from Aer, on a sample of its circuits.
    """

    task: "PreparedSupervised"
    runs: dict[str, ScoredRun]
    baselines: dict[str, Scored]
    controls: dict[str, ScoredRun]
    aer_check: AerCheck | None = None

    score_name: ClassVar[str]

    @abstractmethod
    def interval(self, scored: Scored) -> Interval | None:
        """The 95% interval of a method's score; None if it is withheld."""

    @abstractmethod
    def own_summary(self) -> dict[str, Any]:
        """The keys of the summary that only this kind of result has."""

    @abstractmethod
    def score_report(self) -> Report:
        """The part of the report that has each method's score."""

    @property
    def main(self) -> ScoredRun:
        """The main engine's `score`, its `predictions` on each split, and its `features`."""
        return next(iter(self.runs.values()))

    def model(self) -> Model:
        """The model to save, trained on the training set, or without a test set on all signals."""
        model = self._model_of(self.main)
        if not isinstance(device := self.main.engine, DeviceReadings):
            return model
        settings, rehearsed = device.settings, None
        if "rehearsal" in self.runs:
            simulated = self._model_of(self.runs["rehearsal"])
            rehearsed = Weights(simulated.offsets.tolist(), simulated.weights.tolist())
        run = DeviceRun(settings.backend, rehearsed, **settings.options)
        return replace(model, engine=device.rehearsal, device_run=run)

    def methods(self) -> dict[str, Scored]:
        """Every run, control and baseline, under its name in words."""
        found: dict[str, Scored] = {f"reservoir, {name}": run for name, run in self.runs.items()}
        found |= {CONTROLS[name]: run for name, run in self.controls.items()}
        if self.controls and "exact" in self.runs:
            found = {k.replace("exact", "exact continuous model"): v for k, v in found.items()}
        return found | {f"baseline: {DESCRIPTIONS[k]}": v for k, v in self.baselines.items()}

    def feature_errors(self, reference: ScoredRun | None = None) -> dict[str, float]:
        """Each other engine's rms distance from these features, by default the exact ones."""
        if (reference := reference or self.runs.get("exact")) is None:
            return {}
        return {
            name: rms(run.features - reference.features)
            for name, run in self.runs.items()
            if name != "exact"
        }

    def scores(self) -> dict[str, float]:
        baselines = {f"baseline_{name}": each.score for name, each in self.baselines.items()}
        return self._reservoir_scores() | baselines | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        task, data, scores = self.task, self.task.data, self._reservoir_scores()
        interval = self.interval(self.main)
        return {
            **scores,
            f"{self.score_name}_interval": interval and list(interval),
            f"exact_{self.score_name}": scores.get(f"exact_{self.score_name}"),
            "baselines": {name: each.score for name, each in self.baselines.items()},
            **self.own_summary(),
            "feature_rms_error": self.feature_errors(),
            "engine": next(iter(self.runs)),
            "data": data.source,
            "n_signals": len(data.signals),
            "n_groups": None if data.groups is None else len(np.unique(data.groups)),
            "n_copies": task.n_copies,
            "n_tests_left_out": task.n_tests_left_out,
            "n_splits": len(data.splits),
            "n_features": task.feature_map.n_features,
            "reservoir": to_table(task.experiment.reservoir),
            "protocol": to_table(task.feature_map.protocol),
            "aer_check": asdict(self.aer_check) if self.aer_check else None,
            **self.cost,
            "read": data.read,
        }

    def report(self) -> Report:
        yield from self._setting_lines()
        yield from self.score_report()
        if (engine := next(iter(self.runs))) == "dynamics":
            pulsed = self.runs[engine].engine
            assert isinstance(pulsed, DynamicsEngine)
            sites = pulsed.transmons or "two-level qubits"
            yield f"{sites}, {pulsed.line}, {pulsed.shots or 'no'} shots"
        yield from cost_lines(self.cost)
        if check := self.aer_check:
            first, last = check.sites
            is_whole = check.n_sites == self.experiment.reservoir.n_sites
            part = f", with the gates among {check.n_sites} of the sites {first} to {last}"
            yield (
                f"Aer check on {check.n_circuits} piece(s) of a signal{'' if is_whole else part}: "
                f"largest difference {check.largest_difference:.1e}, "
                f"mean {check.mean_difference:.1e}"
            )
        elif engine == "emulator":
            yield "No Aer check: the chain is too long for Aer to follow"

    def files(self) -> dict[str, Any]:
        """The usual files, the model and, if there is one test set, the predictions for it."""
        data, model = self.task.data, self.model()
        files = super().files() | {"model.json": model.to_json().encode()}
        if len(data.splits) > 1:
            return files
        ((_, test),) = data.splits
        predicted = model.decide(self.main.features[test])
        names = [data.names[index].removesuffix(OF_TEST_SET) for index in test]
        table = prediction_table(model, predicted, self.task.labels[test], names)
        return files | {"predictions.csv": table}

    def _setting_lines(self) -> Iterator[str]:
        task, data = self.task, self.task.data
        (train, test), n_splits = data.splits[0], len(data.splits)
        line = f"{len(data)} signals"
        if not task.experiment.task.predicts_numbers:
            line += f" in {len(np.unique(task.labels))} classes"
        if data.groups is not None:
            line += f", from {len(np.unique(data.groups))} groups that stay whole"
        line += f"; {len(train)} to train and {len(test)} to test"
        if n_splits > 1:
            line += f", in {'each' if data.groups is None else 'the first'} of {n_splits} splits"
        yield line
        if left_out := task.n_tests_left_out:
            yield f"{left_out} test signal(s) are copies of training signals, and are not scored"
        elif copies := task.n_copies:
            yield f"{copies} signal(s) are copies of others, and stay on their side of a split"
        yield f"{task.feature_map.protocol}: {task.feature_map.n_features} features"

    def _model_of(self, run: ScoredRun) -> Model:
        task, splits = self.task, self.task.data.splits
        train = splits[0][0] if len(splits) == 1 else slice(None)
        readout = task.readout().fit(run.features[train], task.labels[train])
        return Model.of(task.feature_map, run.engine, readout)

    def _reservoir_scores(self) -> dict[str, float]:
        others = {name: self.runs[name] for name in ("rehearsal", "exact") if name in self.runs}
        return {self.score_name: self.main.score} | {
            f"{name}_{self.score_name}": run.score for name, run in (others | self.controls).items()
        }
