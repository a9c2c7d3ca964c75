"""The search for a classification's windows, reservoir and shots, and the range of each."""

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
from qrc_hw.learning.signals import Signals, longest_run, present_steps
from qrc_hw.tasks.classify import Classify, PreparedClassify
from qrc_hw.tasks.supervised.budget import WindowBudget, fewest_windows
from qrc_hw.tasks.tune.reservoirs import ReservoirSpace, steps_of
from qrc_hw.tasks.tune.search import Search, require_rehearsal
from qrc_hw.workflow.budget import FEWEST_SHOTS
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.saved_runs import Scores

_MOST_SIGNALS = 200  # that trials are validated on
_MOST_CIRCUITS = 30_000  # that one trial simulates, which bounds its time whatever the budget
_LONGEST_WINDOW = 14  # in steps; today's devices keep almost nothing of a longer one
# The default drive is strong and brief, which suits clean signals. This one suits noisy ones.
_GENTLE_DRIVE = {"step": 0.4, "gain": 2.8, "input sites": "every fourth"}
_GENTLE_LENGTH = 11


class WindowSpace:
    """Experiments around a starting one, each of which fits the budget.

    Args:
        fixed: the dotted keys of the settings that stay as they are.
        training: the signals that trials run on.
        shortest: the fewest samples in a row that any signal has, so that every window fits all.
    """

    def __init__(
        self,
        start: Experiment,
        fixed: Collection[str],
        budget: WindowBudget,
        training: Signals,
        shortest: int,
    ) -> None:
        assert isinstance(start.protocol, Windows)
        self.start, self.budget, self._training = start, budget, training
        self._room = max(1, shortest * 2 // 3)  # the most samples in a window
        self._widest_stride = max(1, self._room // 6)
        self._reservoirs = ReservoirSpace(start, fixed, budget.n_channels)
        self._is_free = self._reservoirs.is_free

    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        """The starting reservoir and a gentler one at many strides: the time scale matters most."""
        shortest, longest = self._lengths()
        windows = self.start.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        point = self._reservoirs.first_point() | {
            "length": int(np.clip(np.max(windows.lengths or 1), shortest, longest)),
            "share of the most windows": 0.6,
        }
        n_strides = min(20, max(1, n_trials // 3)) if self._is_free("protocol.stride") else 1
        strides = np.geomspace(1, self._widest_stride, n_strides)
        gentle = point | _GENTLE_DRIVE | {"length": min(_GENTLE_LENGTH, longest)}
        return [
            each | {"stride": stride}
            for stride in sorted({round(s) for s in strides})
            for each in (point, gentle)
        ]

    def suggested(self, trial: Trial) -> Experiment | None:
        """The experiment at the trial's point; None if it cannot fit the budget."""
        reservoir = self._reservoirs.changes(trial, steps_of(self.start))
        experiment = self.start.changed(reservoir | self._windows(trial))
        share = 1.0
        if self._is_free("shots") and self._is_free("protocol.n_windows"):
            share = trial.suggest_float("share of the most windows", 0.15, 1, log=True)
        return self.fitted(experiment, share)

    def fitted(self, experiment: Experiment, share: float) -> Experiment | None:
        """The experiment with windows and shots that use up the budget, as far as they are free.

        Args:
            share: of the most windows that could be bought, with few shots each.
        """
        windows = experiment.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        fitting: Experiment | None = replace(experiment, protocol=windows)
        if fitting and self._is_free("protocol.n_windows"):
            fitting = self._with_share_of_windows(fitting, share)
        if fitting and self._is_free("shots"):
            fitting = self.budget.with_most_shots(fitting)
        return fitting if fitting and self.budget.needed(fitting) <= self.budget.seconds else None

    def _with_share_of_windows(self, experiment: Experiment, share: float) -> Experiment | None:
        """The experiment with this share of the most windows that fit; None if too few do."""
        windows = experiment.protocol
        assert isinstance(windows, Windows)
        spans = [cut.span for cut in windows.cuts(1)]
        n_places = max(map(len, self._training)) - min(spans) + 1
        most = min(n_places, _MOST_CIRCUITS // len(self._training) // len(spans))
        if self._is_free("shots"):
            experiment = replace(experiment, shots=2 * FEWEST_SHOTS)
        fullest = self.budget.with_most_windows(experiment, max(most, windows.n_segments or 1))
        if fullest is None:
            return None
        assert isinstance(fullest.protocol, Windows) and fullest.protocol.n_windows
        n_bought = fullest.protocol.n_windows
        count = max(min(n_bought, fewest_windows(windows)), round(share * n_bought))
        return replace(experiment, protocol=replace(windows, n_windows=count))

    def _windows(self, trial: Trial) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        windows = self.start.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        length = int(np.max(windows.lengths or 1))
        if self._is_free("protocol.lengths"):
            changes["protocol.lengths"] = length = trial.suggest_int("length", *self._lengths())
        if self._is_free("protocol.stride"):
            stride = trial.suggest_int("stride", 1, self._widest_stride, log=True)
            changes["protocol.stride"] = max(1, min(stride, self._room // length))
        return changes

    def _lengths(self) -> tuple[int, int]:
        assert isinstance(self.start.protocol, Windows)
        stride = 1 if self._is_free("protocol.stride") else self.start.protocol.stride or 1
        longest = max(1, min(_LONGEST_WINDOW, self._room // stride))
        return min(3, longest), longest


def shortest_run(signals: Signals) -> int:
    """The fewest samples in a row, without a gap, that any of these signals offers."""
    return min(longest_run(present_steps(signal)) for signal in signals)


class WindowSearch(Search):
    """The search for a classification. Beside its loaded data, it takes the arguments of `tune`."""

    score = "accuracy"
    budget: WindowBudget

    def __init__(
        self,
        experiment: Experiment,
        data: LoadedDataset,
        max_qpu_seconds: float,
        fixed: Collection[str],
        folder: Path | None,
    ) -> None:
        keeps_protocol = any(key.partition(".")[0] == "protocol" for key in fixed)
        if isinstance(experiment.protocol, Scales) and not keeps_protocol:
            experiment = replace(experiment, protocol=Windows(stride=None))
        if not isinstance(experiment.protocol, Windows):
            raise InputError("tuning needs windows at one time scale, as in the preset hardware")
        require_rehearsal(experiment)
        if not data.splits:
            experiment = replace(experiment, task=Classify(n_splits=1))
        self.task = task = PreparedClassify(experiment, data)
        super().__init__(experiment, data, folder)
        ((train, _),) = task.data.splits
        chosen = train[at_most(_MOST_SIGNALS, task.labels[train], experiment.seed)]
        self._signals = [task.data.signals[index] for index in chosen]
        self._labels, self.n_validated = task.labels[chosen], len(chosen)
        groups = task.groups[chosen]
        self._groups = groups if len(np.unique(groups)) < len(groups) else None
        self.n_tests = effective_count([(chosen[:0], chosen)], task.groups)

        start = replace(experiment, device=experiment.rehearsed_device)
        engine = start.engine()
        assert isinstance(engine, EmulatorEngine)
        task.check(engine)
        self.budget = budget = task.budget(max_qpu_seconds)
        shortest = shortest_run(task.data.signals)
        self._space = WindowSpace(start, fixed, budget, self._signals, shortest)
        settled = replace(start, protocol=task.feature_map.protocol)
        fits = budget.needed(settled) <= budget.seconds
        if not (untuned := settled if fits else self._space.fitted(settled, 1 / 2)):
            raise InputError(
                f"{max_qpu_seconds:g} s cannot pay for {len(task.data):,} signals with these "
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
        """The winner with fewer windows and fewer shots alike."""
        windows = best.protocol
        assert isinstance(windows, Windows) and windows.n_windows and best.shots
        fewer_shots = replace(best, shots=max(FEWEST_SHOTS, round(best.shots * share**0.5)))
        smaller = self.budget.for_share_of(best, share)
        return smaller.with_most_windows(fewer_shots, windows.n_windows)

    def baselines(self, best: Experiment, scores: Scores) -> dict[str, float]:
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
