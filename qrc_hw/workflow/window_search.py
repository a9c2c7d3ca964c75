"""The search for a classification's settings."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from optuna import Trial

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.learning.evaluation.baselines import baseline_classifier, baseline_features
from qrc_hw.learning.evaluation.intervals import effective_count
from qrc_hw.learning.evaluation.splits import at_most, cross_validated
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols.scales import Scales
from qrc_hw.learning.protocols.windows import Windows
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.workflow.budget import FEWEST_SHOTS, WindowBudget, fewest_windows
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.saved_scores import Scores
from qrc_hw.workflow.search import Search, require_rehearsal
from qrc_hw.workflow.tasks import Classify
from qrc_hw.workflow.window_space import WindowSpace, shortest_run

_MOST_SIGNALS = 200


class WindowSearch(Search):
    """Its arguments are those of `tune`."""

    score = "accuracy"
    budget: WindowBudget

    def __init__(
        self,
        experiment: Experiment,
        max_qpu_seconds: float,
        fixed: Collection[str],
        folder: Path | None,
    ) -> None:
        keeps_protocol = any(key.partition(".")[0] == "protocol" for key in fixed)
        if isinstance(experiment.protocol, Scales) and not keeps_protocol:
            experiment = replace(experiment, protocol=Windows(stride=None))
        if not isinstance(experiment.protocol, Windows):
            raise InputError("tuning needs windows at one time scale, as in --preset hardware")
        require_rehearsal(experiment)
        experiment = experiment.with_data()
        if not experiment.load_signals().splits:
            experiment = replace(experiment, task=Classify(n_splits=1))
        self.problem = problem = ClassificationProblem(experiment)
        super().__init__(experiment, folder)
        ((train, _),) = problem.data.splits
        chosen = train[at_most(_MOST_SIGNALS, problem.labels[train], experiment.seed)]
        self._signals = [problem.data.signals[index] for index in chosen]
        self._labels, self.n_validated = problem.labels[chosen], len(chosen)
        groups = problem.groups[chosen]
        self._groups = groups if len(np.unique(groups)) < len(groups) else None
        self.n_tests = effective_count([(chosen[:0], chosen)], problem.groups)

        start = replace(experiment, device=experiment.rehearsed_device)
        engine = start.engine()
        assert isinstance(engine, EmulatorEngine)
        problem.check(engine)
        self.budget = budget = WindowBudget.of(problem, max_qpu_seconds)
        shortest = shortest_run(problem.data.signals)
        self._space = WindowSpace(start, fixed, budget, self._signals, shortest)
        settled = replace(start, protocol=problem.feature_map.protocol)
        fits = budget.needed(settled) <= budget.seconds
        if not (untuned := settled if fits else self._space.fitted(settled, 1 / 2)):
            raise InputError(
                f"{max_qpu_seconds:g} s cannot pay for {len(problem.data):,} signals with these "
                f"settings; that needs at least {self._least_budget(settled, fixed):,} s"
            )
        self.untuned = untuned

    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        return self._space.first_points(n_trials)

    def suggested(self, trial: Trial) -> Experiment | None:
        return self._space.suggested(trial)

    def validate(self, experiment: Experiment, engine: Engine) -> Scores:
        features = self._feature_map(experiment).transform(self._signals, engine, is_training=True)
        return self._validated(features, ridge_classifier(experiment.readout))

    def seconds(self, engine: Engine) -> float:
        return self._feature_map(self.untuned).seconds(self._signals, engine)

    def cheaper(self, best: Experiment, share: float) -> Experiment | None:
        """With fewer windows and fewer shots alike."""
        windows = best.protocol
        assert isinstance(windows, Windows) and windows.n_windows and best.shots
        fewer_shots = replace(best, shots=max(FEWEST_SHOTS, round(best.shots * share**0.5)))
        smaller = self.budget.for_share_of(best, share)
        return smaller.with_most_windows(fewer_shots, windows.n_windows)

    def baselines(self, best: Experiment) -> dict[str, float]:
        return {
            name: self._validated(features, baseline_classifier(name, best.readout))["accuracy"]
            for name, features in baseline_features(self._signals, self._feature_map(best))
        }

    def _feature_map(self, experiment: Experiment) -> FeatureMap:
        settings = (experiment.reservoir, experiment.protocol, experiment.input_scaling)
        return FeatureMap.fit(*settings, self._signals, experiment.observables)

    def _validated(self, features: np.ndarray, classifier: Any) -> Scores:
        accuracy, loss = cross_validated(
            features, self._labels, classifier, self._start.seed, self._groups
        )
        return {"accuracy": accuracy, "loss": loss}

    def _least_budget(self, settled: Experiment, fixed: Collection[str]) -> int:
        windows = settled.protocol
        assert isinstance(windows, Windows)
        least = {"shots": 2 * FEWEST_SHOTS, "protocol.n_windows": fewest_windows(windows)}
        smallest = settled.changed({key: n for key, n in least.items() if key not in fixed})
        return self.budget.needed(smallest)
