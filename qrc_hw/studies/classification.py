"""An experiment's accuracy, beside the exact engine's and the classical baselines'."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.engines.base import Engine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.simulator import Simulator
from qrc_hw.learning.protocols import protocol_to_dict
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.saved_model import Model
from qrc_hw.sampling.plan import Plan
from qrc_hw.studies.aer_check import AerCheck, check_against_aer
from qrc_hw.studies.experiment import Experiment


@dataclass(frozen=True, eq=False)
class Scored:
    """Features of every signal, and the test accuracy that they give on each split."""

    features: list[np.ndarray]
    accuracies: np.ndarray

    @classmethod
    def of(cls, experiment: Experiment, features: list[np.ndarray]) -> "Scored":
        return cls(features, experiment.accuracies(features))


@dataclass(frozen=True, eq=False)
class Classification:
    """`runs` maps each engine's name to its result: the main one first, and "exact" last.

    A device's run lacks "exact" if the model is too large for that engine.
    """

    experiment: Experiment
    runs: dict[str, Scored]
    baselines: dict[str, np.ndarray]
    aer_check: AerCheck | None = None
    cost: dict[str, Any] = field(default_factory=dict)

    def model(self, engine: Engine) -> Model:
        """Trained on the training set if there is a test set, and otherwise on all signals."""
        experiment, features = self.experiment, next(iter(self.runs.values())).features[0]
        train = experiment.splits[0][0] if len(experiment.splits) == 1 else slice(None)
        readout = ridge_classifier(experiment.setup.readout).fit(
            features[train], experiment.labels[train]
        )
        return Model.of(experiment.feature_maps[0], engine, readout)

    def feature_errors(self) -> dict[str, float]:
        if "exact" not in self.runs:
            return {}
        exact = np.array(self.runs["exact"].features)
        return {
            name: float(np.sqrt(((run.features - exact) ** 2).mean()))
            for name, run in self.runs.items()
            if name != "exact"
        }

    def summary(self) -> dict[str, Any]:
        experiment, (name, main) = self.experiment, next(iter(self.runs.items()))
        exact = self.runs.get("exact")
        return {
            "accuracy": float(main.accuracies.mean()),
            "exact_accuracy": float(exact.accuracies.mean()) if exact else None,
            "baselines": {name: float(scores.mean()) for name, scores in self.baselines.items()},
            "split_accuracies": {name: run.accuracies.tolist() for name, run in self.runs.items()},
            "feature_rms_error": self.feature_errors(),
            "engine": name,
            "data": experiment.source,
            "n_signals": len(experiment.signals),
            "n_classes": len(np.unique(experiment.labels)),
            "n_splits": len(experiment.splits),
            "n_features": main.features[0].shape[1],
            "reservoir": asdict(experiment.setup.reservoir),
            "protocol": protocol_to_dict(experiment.feature_maps[0].protocol),
            "aer_check": asdict(self.aer_check) if self.aer_check else None,
            **self.cost,
        }


def classify(experiment: Experiment, engine: Engine) -> Classification:
    """Score the engine. A sample of an emulated run is first checked against Aer."""
    experiment.check_engines(engine, ExactEngine())
    check = check_against_aer(experiment, engine) if isinstance(engine, EmulatorEngine) else None
    runs = {engine.name: Scored.of(experiment, experiment.features(engine))}
    if "exact" not in runs:
        runs["exact"] = Scored.of(experiment, experiment.features(ExactEngine()))
    cost = {}
    if isinstance(engine, Simulator):
        cost = circuit_cost(experiment, engine.plan(experiment.setup.reservoir))
    return Classification(experiment, runs, experiment.baseline_accuracies(), check, cost)


def prediction_table(
    predicted: np.ndarray, labels: np.ndarray | None, names: list[str] | None = None
) -> pd.DataFrame:
    columns = {"signal": names or range(1, len(predicted) + 1), "predicted": predicted.astype(str)}
    return pd.DataFrame(columns if labels is None else columns | {"label": labels.astype(str)})


def circuit_cost(experiment: Experiment, plan: Plan) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    for feature_map in experiment.feature_maps:
        for reading, count in feature_map.count_readings(experiment.signals).items():
            counts[plan.circuits.n_blocks(plan.reservoir, reading)] += count
    return plan.cost(counts, experiment.feature_maps[0].n_channels)
