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
from qrc_hw.experiments.aer_check import AerCheck, check_against_aer
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.loaded import SignalSet
from qrc_hw.experiments.problem import Cost, Problem, qpu_score
from qrc_hw.learning.baselines import baselines
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.readouts import require_classes, ridge_classifier
from qrc_hw.learning.saved_model import Model
from qrc_hw.learning.scaling import Signals, depends_on_training_data, scale
from qrc_hw.learning.splits import random_splits, split_accuracies
from qrc_hw.model.feed import Feed
from qrc_hw.settings import to_plain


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
    """

    problem: "ClassificationProblem"
    runs: dict[str, Scored]
    baselines: dict[str, np.ndarray]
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

    def feature_errors(self) -> dict[str, float]:
        """Each other engine's rms distance from the exact features."""
        if "exact" not in self.runs:
            return {}
        exact = np.array(self.runs["exact"].features)
        return {
            name: float(np.sqrt(((run.features - exact) ** 2).mean()))
            for name, run in self.runs.items()
            if name != "exact"
        }

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table."""
        scores = {"accuracy": self.main.accuracies}
        scores |= {
            f"{n}_accuracy": self.runs[n].accuracies
            for n in ("rehearsal", "exact")
            if n in self.runs
        }
        scores |= {f"baseline_{name}": values for name, values in self.baselines.items()}
        return {name: float(each.mean()) for name, each in scores.items()} | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        problem, data = self.problem, self.problem.data
        accuracies = {k: v for k, v in self.scores().items() if k.endswith("accuracy")}
        return {
            **accuracies,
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
        self.data = replace(data, splits=data.splits or random_splits(self.labels, experiment.seed))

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
            yield from map(feature_map.feeds, self._parts())

    def check(self, engine: Engine) -> None:
        self.feature_maps[0].check_engine(engine)

    def check_runnable(self) -> None:
        super().check_runnable()
        self.check(ExactEngine())

    def settled(self) -> Experiment:
        return replace(self.experiment, protocol=self.feature_maps[0].protocol)

    def evaluate(self, engine: Engine) -> Scored:
        features = [
            np.vstack([feature_map.transform(part, engine) for part in self._parts()])
            for feature_map in self.feature_maps
        ]
        return Scored(features, self.accuracies(features))

    def result(self, evaluated: Mapping[str, Scored], cost: Cost) -> Classification:
        return Classification(self, dict(evaluated), self.baseline_accuracies(), cost)

    def run(self, engine: Engine | None = None) -> Classification:
        """Also on the exact engine. A sample of an emulated run is first checked against Aer."""
        engine = engine or self.experiment.engine()
        engines = {engine.name: engine}
        engines.setdefault("exact", ExactEngine())
        for each in engines.values():
            self.check(each)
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
        per_map = [
            baselines([scale(signal, feature_map.input_range) for signal in self.data.signals])
            for feature_map in self.feature_maps
        ]
        return {
            name: self.accuracies([found[name][0] for found in per_map], classifier)
            for name, (_, classifier) in per_map[0].items()
        }

    def _parts(self) -> list[Signals]:
        """A test set is a stream of its own, so that a saved model draws the same shots for it."""
        signals, splits = self.data.signals, self.data.splits
        if len(splits) > 1:
            return [signals]
        n_train = len(splits[0][0])
        return [signals[:n_train], signals[n_train:]]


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
