"""What classifying and regressing share: signals with an answer each, split, run and scored."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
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
from qrc_hw.experiments.tasks import Supervised
from qrc_hw.learning.baselines import DESCRIPTIONS, baseline_features
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols import settled_scaling
from qrc_hw.learning.saved_model import Model
from qrc_hw.learning.scales import Scales
from qrc_hw.learning.scaling import depends_on_training_data
from qrc_hw.learning.splits import Split, never_tested, random_splits, split_predictions
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.settings import to_plain

_CONTROLS = {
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
    """The same for an engine, with the features of every signal."""

    features: np.ndarray


@dataclass(frozen=True, eq=False)
class SupervisedResult(ABC):
    """The result of a classification or a regression.

    Attributes:
        runs: each engine's result, by its name: the main one first, and "exact" last. A device's
            run lacks "exact" if the model is too large for that engine.
        baselines: each classical baseline's result.
        controls: beside a device or its rehearsal, the same circuits "noiseless", with neither
            errors nor sampling, and "uncoupled", with their shots but no two-qubit gates.
    """

    problem: "SupervisedProblem[Any]"
    runs: dict[str, ScoredRun]
    baselines: dict[str, Scored]
    controls: dict[str, ScoredRun]
    cost: Cost
    aer_check: AerCheck | None = None

    score_name: ClassVar[str]

    @abstractmethod
    def interval(self, scored: Scored) -> tuple[float, float]:
        """The 95% interval of a method's score."""

    @abstractmethod
    def own_summary(self) -> dict[str, Any]:
        """The keys of the summary that only this kind of result has."""

    @property
    def main(self) -> ScoredRun:
        """The result of the main engine."""
        return next(iter(self.runs.values()))

    def model(self, engine: Engine) -> Model:
        """Trained on the training set if there is a test set, and otherwise on all signals."""
        problem, splits, features = self.problem, self.problem.data.splits, self.main.features
        train = splits[0][0] if len(splits) == 1 else slice(None)
        readout = problem.readout().fit(features[train], problem.labels[train])
        return Model.of(problem.feature_map, engine, readout)

    def methods(self) -> dict[str, Scored]:
        """Every run, control and baseline, under its name in words."""
        found: dict[str, Scored] = {f"reservoir, {name}": run for name, run in self.runs.items()}
        found |= {_CONTROLS[name]: run for name, run in self.controls.items()}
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
        """Its row in a sweep's table."""
        baselines = {f"baseline_{name}": each.score for name, each in self.baselines.items()}
        return self._reservoir_scores() | baselines | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        problem, data, scores = self.problem, self.problem.data, self._reservoir_scores()
        return {
            **scores,
            f"{self.score_name}_interval": list(self.interval(self.main)),
            f"exact_{self.score_name}": scores.get(f"exact_{self.score_name}"),
            "baselines": {name: each.score for name, each in self.baselines.items()},
            **self.own_summary(),
            "feature_rms_error": self.feature_errors(),
            "engine": next(iter(self.runs)),
            "data": data.source,
            "n_signals": len(data.signals),
            "n_groups": None if data.groups is None else len(np.unique(data.groups)),
            "n_splits": len(data.splits),
            "n_features": problem.feature_map.n_features,
            "reservoir": to_plain(problem.experiment.reservoir),
            "protocol": to_plain(problem.feature_map.protocol),
            "aer_check": asdict(self.aer_check) if self.aer_check else None,
            **self.cost,
            "read": data.read,
        }

    def _reservoir_scores(self) -> dict[str, float]:
        others = {name: self.runs[name] for name in ("rehearsal", "exact") if name in self.runs}
        return {self.score_name: self.main.score} | {
            f"{name}_{self.score_name}": run.score for name, run in (others | self.controls).items()
        }


Outcome = TypeVar("Outcome", bound=SupervisedResult)


class SupervisedProblem(Problem[Outcome]):
    """Labelled signals, their splits, and how they become features.

    Attributes:
        labels: each signal's class or number.
        feature_map: for all splits. Its scaling is fitted to the signals that none of them tests.
    """

    data: SignalSet
    result_type: type[Outcome]
    needs_sizes: ClassVar[bool] = False  # whether the answer may lie in how large a signal is

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        data, protocol = experiment.load_signals(), experiment.protocol
        self.labels, signals = self._checked_labels(data), data.signals
        scaling = settled_scaling(experiment.input_scaling, protocol, self.needs_sizes)
        is_fitted = depends_on_training_data(scaling, signals[0].shape[1])
        self.data = replace(data, splits=self._splits(data, is_fitted))
        training = [signals[index] for index in never_tested(self.data.splits)]
        # Other windows have to fit into the shortest signal, also if that is a test signal.
        has_test = len(self.data.splits) == 1
        typical = training if has_test and isinstance(protocol, Scales) else signals
        is_sampled = experiment.uses("shots") and experiment.shots is not None
        self.feature_map = FeatureMap.fit(
            experiment.reservoir,
            protocol.fitted(typical, is_sampled),
            scaling,
            training if is_fitted else signals,
            experiment.observables,
        )
        self.feature_map.check(signals, data.names)

    @abstractmethod
    def readout(self) -> BaseEstimator:
        """The experiment's readout, not yet fitted."""

    @abstractmethod
    def baseline_readout(self, name: str) -> BaseEstimator:
        """The readout of the baseline with this name, not yet fitted."""

    @abstractmethod
    def score(self, predictions: Sequence[np.ndarray]) -> float:
        """Of the predictions for the test signals of each split."""

    @abstractmethod
    def _checked_labels(self, data: SignalSet) -> np.ndarray:
        """Raises InputError if there is nothing to learn from them."""

    @abstractmethod
    def _strata(self) -> np.ndarray:
        """What each split holds in equal shares."""

    def streams(self) -> Iterator[Iterable[Feed]]:
        for number, part in enumerate(self.parts()):
            yield self.feature_map.feeds([self.data.signals[index] for index in part], number == 0)

    def parts(self) -> Sequence[np.ndarray]:
        """A test set is a stream of its own, so that a saved model draws the same shots for it."""
        splits = self.data.splits
        return splits[0] if len(splits) == 1 else [np.arange(len(self.data))]

    def tested_groups(self) -> np.ndarray:
        """The group of each test signal, split after split. Without groups, each is its own."""
        tested = np.concatenate([test for _, test in self.data.splits])
        return tested if self.data.groups is None else self.data.groups[tested]

    def check(self, engine: Engine) -> None:
        self.feature_map.check_engine(engine)

    def check_runnable(self) -> None:
        super().check_runnable()
        self.check(ExactEngine())

    def settled(self) -> Experiment:
        return replace(self.experiment, protocol=self.feature_map.protocol)

    def controls(self, rehearsal: Simulator) -> dict[str, Engine]:
        plan = rehearsal.plan(self.experiment.reservoir)
        return {
            "noiseless": EmulatorEngine(plan.circuits, None, plan.seed),
            "uncoupled": UncoupledEngine(plan.circuits, plan.shots, plan.seed),
        }

    def evaluate(self, engine: Engine) -> ScoredRun:
        features = np.empty((len(self.data), self.feature_map.n_features))
        for number, part in enumerate(self.parts()):
            signals = [self.data.signals[index] for index in part]
            features[part] = self.feature_map.transform(signals, engine, is_training=number == 0)
        scored = self.scored(features, self.readout())
        return ScoredRun(scored.predictions, scored.score, features)

    def scored(self, features: np.ndarray, readout: BaseEstimator) -> Scored:
        """How this readout does on these features."""
        predictions = split_predictions([features], self.labels, self.data.splits, readout)
        return Scored(predictions, self.score(predictions))

    def baselines(self) -> dict[str, Scored]:
        """Each classical baseline, on the same splits."""
        return {
            name: self.scored(features, self.baseline_readout(name))
            for name, features in baseline_features(self.data.signals, self.feature_map)
        }

    def result(self, evaluated: Mapping[str, ScoredRun], cost: Cost) -> Outcome:
        controls = {name: run for name, run in evaluated.items() if name in _CONTROLS}
        runs = {name: run for name, run in evaluated.items() if name not in _CONTROLS}
        return self.result_type(self, runs, self.baselines(), controls, cost)

    def run(self, engine: Engine | None = None) -> Outcome:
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
            check = check_against_aer(self.feature_map, self.data.signals[0], engine)
        runs = {name: self.evaluate(each) for name, each in engines.items()}
        return replace(self.result(runs, self.cost_on(engine)), aer_check=check)

    def _splits(self, data: SignalSet, keeps_some_back: bool) -> list[Split]:
        experiment, task = self.experiment, self.experiment.task
        n_splits = task.n_splits if isinstance(task, Supervised) else Supervised.n_splits
        if experiment.data.test is not None and n_splits != Supervised.n_splits:
            raise InputError("task.n_splits has no effect with a test file")
        return data.splits or random_splits(
            self._strata(), experiment.seed, n_splits, data.groups, keeps_some_back and n_splits > 1
        )
