"""An experiment's accuracy, beside the exact engine's and the classical baselines'."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from qrc_hw.engines.base import Engine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.simulator import Simulator
from qrc_hw.engines.uncoupled import UncoupledEngine
from qrc_hw.errors import InputError
from qrc_hw.experiments.aer_check import AerCheck, check_against_aer
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.loaded import SignalSet
from qrc_hw.experiments.problem import Cost, Problem, qpu_score
from qrc_hw.experiments.tasks import Classify
from qrc_hw.learning.baselines import DESCRIPTIONS, baselines
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.readouts import require_classes, ridge_classifier
from qrc_hw.learning.saved_model import Model
from qrc_hw.learning.scaling import depends_on_training_data
from qrc_hw.learning.splits import Split, random_splits, split_accuracies
from qrc_hw.learning.statistics import rms, wilson_interval
from qrc_hw.model.feed import Feed
from qrc_hw.settings import to_plain

_CONTROLS = {
    "noiseless": "same circuits, without noise",
    "uncoupled": "same circuits, without two-qubit gates",
}


@dataclass(frozen=True, eq=False)
class Scored:
    """Features of every signal, and the test accuracy that they give on each split."""

    features: list[np.ndarray]
    accuracies: np.ndarray


@dataclass(frozen=True, eq=False)
class Classification:
    """The result of a classification.

    Attributes:
        runs: each engine's result, by its name: the main one first, and "exact" last. A device's
            run lacks "exact" if the model is too large for that engine.
        baselines: each classical baseline's accuracy on each split.
        controls: beside a device or its rehearsal, the same circuits "noiseless", with neither
            errors nor sampling, and "uncoupled", with their shots but no two-qubit gates.
    """

    problem: "ClassificationProblem"
    runs: dict[str, Scored]
    baselines: dict[str, np.ndarray]
    controls: dict[str, Scored]
    cost: Cost
    aer_check: AerCheck | None = None

    @property
    def main(self) -> Scored:
        """The result of the main engine."""
        return next(iter(self.runs.values()))

    def model(self, engine: Engine) -> Model:
        """Trained on the training set if there is a test set, and otherwise on all signals."""
        problem, splits = self.problem, self.problem.data.splits
        train = splits[0][0] if len(splits) == 1 else slice(None)
        readout = ridge_classifier(problem.experiment.readout)
        readout.fit(self.main.features[0][train], problem.labels[train])
        return Model.of(problem.feature_maps[0], engine, readout)

    def methods(self) -> dict[str, np.ndarray]:
        """The accuracies of every run, control and baseline, under its name in words."""
        runs = {f"reservoir, {name}": run for name, run in self.runs.items()}
        runs |= {_CONTROLS[name]: run for name, run in self.controls.items()}
        found = {name: run.accuracies for name, run in runs.items()}
        if self.controls and "exact" in self.runs:
            found = {k.replace("exact", "exact continuous model"): v for k, v in found.items()}
        return found | {f"baseline: {DESCRIPTIONS[k]}": v for k, v in self.baselines.items()}

    def interval(self, accuracies: np.ndarray) -> tuple[float, float]:
        """The 95% interval of a mean accuracy. Each signal that was tested counts once."""
        tested = np.unique(np.concatenate([test for _, test in self.problem.data.splits]))
        return wilson_interval(float(accuracies.mean()), len(tested))

    def feature_errors(self, reference: Scored | None = None) -> dict[str, float]:
        """Each other engine's rms distance from these features, by default the exact ones."""
        if (reference := reference or self.runs.get("exact")) is None:
            return {}
        return {
            name: rms(np.subtract(run.features, reference.features))
            for name, run in self.runs.items()
            if name != "exact"
        }

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table."""
        others = {name: self.runs[name] for name in ("rehearsal", "exact") if name in self.runs}
        scores = {"accuracy": self.main.accuracies}
        scores |= {
            f"{name}_accuracy": run.accuracies for name, run in (others | self.controls).items()
        }
        scores |= {f"baseline_{name}": values for name, values in self.baselines.items()}
        return {name: float(each.mean()) for name, each in scores.items()} | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        problem, data = self.problem, self.problem.data
        accuracies = {k: v for k, v in self.scores().items() if k.endswith("accuracy")}
        return {
            **accuracies,
            "accuracy_interval": list(self.interval(self.main.accuracies)),
            "exact_accuracy": accuracies.get("exact_accuracy"),
            "baselines": {name: float(scores.mean()) for name, scores in self.baselines.items()},
            "split_accuracies": {name: run.accuracies.tolist() for name, run in self.runs.items()},
            "feature_rms_error": self.feature_errors(),
            "engine": next(iter(self.runs)),
            "data": data.source,
            "n_signals": len(data.signals),
            "n_classes": len(np.unique(problem.labels)),
            "n_splits": len(data.splits),
            "n_features": self.main.features[0].shape[1],
            "reservoir": to_plain(problem.experiment.reservoir),
            "protocol": to_plain(problem.feature_maps[0].protocol),
            "aer_check": asdict(self.aer_check) if self.aer_check else None,
            **self.cost,
            "read": data.read,
        }


class ClassificationProblem(Problem[Classification]):
    """Labelled signals, their splits, and how they become features.

    Attributes:
        feature_maps: one for all splits, or one for each if the scaling is fitted to training data.
    """

    data: SignalSet

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        data = experiment.data.load_signals(experiment.seed, experiment.task.signals_per_class)
        self.labels, signals = data.required_labels(), data.signals
        require_classes(self.labels)
        self.data = replace(data, splits=_splits(experiment, data))

        training_sets = [signals]
        if depends_on_training_data(experiment.input_scaling, signals[0].shape[1]):
            training_sets = [[signals[index] for index in train] for train, _ in self.data.splits]
        settings = (
            experiment.reservoir,
            experiment.protocol.fitted(signals),
            experiment.input_scaling,
        )
        self.feature_maps = [
            FeatureMap.fit(*settings, training, experiment.observables)
            for training in training_sets
        ]
        self.feature_maps[0].check(signals, data.names)

    def streams(self) -> Iterator[Iterable[Feed]]:
        for feature_map in self.feature_maps:
            for part in self._parts():
                yield feature_map.feeds([self.data.signals[index] for index in part])

    def check(self, engine: Engine) -> None:
        self.feature_maps[0].check_engine(engine)

    def check_runnable(self) -> None:
        super().check_runnable()
        self.check(ExactEngine())

    def settled(self) -> Experiment:
        return replace(self.experiment, protocol=self.feature_maps[0].protocol)

    def controls(self, rehearsal: Simulator) -> dict[str, Engine]:
        plan = rehearsal.plan(self.experiment.reservoir)
        return {
            "noiseless": EmulatorEngine(plan.circuits, None, plan.seed),
            "uncoupled": UncoupledEngine(plan.circuits, plan.shots, plan.seed),
        }

    def evaluate(self, engine: Engine) -> Scored:
        features = []
        for feature_map in self.feature_maps:
            features.append(np.empty((len(self.data), feature_map.n_features)))
            for part in self._parts():
                signals = [self.data.signals[index] for index in part]
                features[-1][part] = feature_map.transform(signals, engine)
        return Scored(features, self.accuracies(features))

    def result(self, evaluated: Mapping[str, Scored], cost: Cost) -> Classification:
        controls = {name: run for name, run in evaluated.items() if name in _CONTROLS}
        runs = {name: run for name, run in evaluated.items() if name not in _CONTROLS}
        return Classification(self, runs, self.baseline_accuracies(), controls, cost)

    def run(self, engine: Engine | None = None) -> Classification:
        """Also on the exact engine. A sample of an emulated run is first checked against Aer."""
        engine = engine or self.experiment.engine()
        self.check(engine)  # first, since its controls are derived from it
        others: dict[str, Engine] = {} if engine.name == "exact" else {"exact": ExactEngine()}
        if isinstance(engine, Simulator) and engine.device:
            others |= self.controls(engine)
        for other in others.values():
            self.check(other)
        engines = {engine.name: engine} | others
        check = None
        if isinstance(engine, EmulatorEngine):
            check = check_against_aer(self.feature_maps[0], self.data.signals[0], engine)
        runs = {name: self.evaluate(each) for name, each in engines.items()}
        return replace(self.result(runs, self.cost_on(engine)), aer_check=check)

    def accuracies(
        self, features: Sequence[np.ndarray], classifier: BaseEstimator | None = None
    ) -> np.ndarray:
        """The test accuracy of each split; by default with the experiment's readout."""
        model = ridge_classifier(self.experiment.readout) if classifier is None else classifier
        return split_accuracies(features, self.labels, self.data.splits, model)

    def baseline_accuracies(self) -> dict[str, np.ndarray]:
        """Each classical baseline's test accuracy on each split."""
        per_map = [baselines(self.data.signals, feature_map) for feature_map in self.feature_maps]
        return {
            name: self.accuracies([found[name][0] for found in per_map], classifier)
            for name, (_, classifier) in per_map[0].items()
        }

    def _parts(self) -> Sequence[np.ndarray]:
        """A test set is a stream of its own, so that a saved model draws the same shots for it."""
        splits = self.data.splits
        return splits[0] if len(splits) == 1 else [np.arange(len(self.data))]


def _splits(experiment: Experiment, data: SignalSet) -> list[Split]:
    task = experiment.task if isinstance(experiment.task, Classify) else Classify()
    if experiment.data.test is not None and task.n_splits != Classify.n_splits:
        raise InputError("task.n_splits has no effect with a test file")
    return data.splits or random_splits(data.required_labels(), experiment.seed, task.n_splits)


def classify(experiment: Experiment, engine: Engine | None = None) -> Classification:
    """Train and score a classifier on this engine, beside the exact one and classical baselines.

    A sample of an emulated run is first checked against Aer.

    Args:
        engine: by default the experiment's own.

    Raises:
        InputError: for signals without labels or too short for the protocol, or a model that one of
            the two engines cannot run.
        QrcError: if the emulator and Aer disagree.
    """
    return ClassificationProblem(experiment).run(engine)


def prediction_table(
    predicted: np.ndarray, labels: np.ndarray | None, names: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row for each signal, with its predicted class and its label if it has one."""
    columns = {"signal": names or range(1, len(predicted) + 1), "predicted": predicted.astype(str)}
    return pd.DataFrame(columns if labels is None else columns | {"label": labels.astype(str)})
