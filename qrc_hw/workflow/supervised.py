"""What classifying and regressing share: signals with an answer each, split, run and scored."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from qrc_hw.errors import InputError
from qrc_hw.execution.aer_check import AerCheck, check_against_aer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, UncoupledEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.learning.baselines import DESCRIPTIONS, baseline_features
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.intervals import Interval, effective_count
from qrc_hw.learning.protocols import has_picks, settled_scaling, uses_mean_signal
from qrc_hw.learning.saved_model import DeviceRun, Model, Weights
from qrc_hw.learning.scales import Scales
from qrc_hw.learning.scaling import (
    InputScaling,
    Signals,
    depends_on_training_data,
    fit_range,
    scale,
)
from qrc_hw.learning.splits import (
    Split,
    at_most,
    first_copies,
    joined_groups,
    kept_back,
    never_tested,
    split_predictions,
    splits_with_copies,
)
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.settings.base import to_table
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.problem import Cost, Problem, qpu_score
from qrc_hw.workflow.tasks import Supervised

_KEPT_TO_SCALE, _KEPT_TO_PICK, _MOST_TO_PICK_ON = 8, 60, 100  # signals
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
    """An engine's predictions and score, with the features that it gave for every signal."""

    features: np.ndarray
    engine: Engine


@dataclass(frozen=True, eq=False)
class SupervisedResult(ABC):
    """The result of a classification or a regression.

    Attributes:
        runs: each engine's result, by its name: the main one first, and "exact" last. A device's
            run lacks "exact" if the model is too large for that engine.
        baselines: each classical baseline's result.
        controls: beside a device or its rehearsal, the same circuits "noiseless", with neither
            errors nor sampling, and "uncoupled", with their shots but no two-qubit gates.
        device_run: for a run on a device, its settings and the engine that rehearses it.
    """

    problem: "SupervisedProblem[Any]"
    runs: dict[str, ScoredRun]
    baselines: dict[str, Scored]
    controls: dict[str, ScoredRun]
    cost: Cost
    aer_check: AerCheck | None = None
    device_run: tuple[RunSettings, Engine] | None = None

    score_name: ClassVar[str]

    @abstractmethod
    def interval(self, scored: Scored) -> Interval | None:
        """The 95% interval of a method's score; None if it is withheld."""

    @abstractmethod
    def own_summary(self) -> dict[str, Any]:
        """The keys of the summary that only this kind of result has."""

    @property
    def main(self) -> ScoredRun:
        """The result of the main engine."""
        return next(iter(self.runs.values()))

    def model(self) -> Model:
        """Trained on the training set if there is a test set, and otherwise on all signals."""
        model = self._model_of(self.main)
        if self.device_run is None:
            return model
        (settings, rehearsal), rehearsed = self.device_run, None
        if "rehearsal" in self.runs:
            simulated = self._model_of(self.runs["rehearsal"])
            rehearsed = Weights(simulated.offsets.tolist(), simulated.weights.tolist())
        run = DeviceRun(settings.backend, rehearsed, **settings.options)
        return replace(model, engine=rehearsal, device_run=run)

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
            "n_copies": problem.n_copies,
            "n_tests_left_out": problem.n_tests_left_out,
            "n_splits": len(data.splits),
            "n_features": problem.feature_map.n_features,
            "reservoir": to_table(problem.experiment.reservoir),
            "protocol": to_table(problem.feature_map.protocol),
            "aer_check": asdict(self.aer_check) if self.aer_check else None,
            **self.cost,
            "read": data.read,
        }

    def _model_of(self, run: ScoredRun) -> Model:
        problem, splits = self.problem, self.problem.data.splits
        train = splits[0][0] if len(splits) == 1 else slice(None)
        readout = problem.readout().fit(run.features[train], problem.labels[train])
        return Model.of(problem.feature_map, run.engine, readout)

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
        groups: a number for each signal, which it shares with its group and with its copies.
        n_copies: how many signals repeat an earlier one.
        scored_splits: those of the data, without test signals that are copies of training signals.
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
        is_fitted |= uses_mean_signal(protocol)
        copy_of = first_copies(_as_told_apart(signals, scaling))
        self.groups = joined_groups(data.groups, copy_of)
        self.n_copies = len(copy_of) - len(np.unique(copy_of))
        self._comes_split = bool(data.splits)
        self.data = replace(data, splits=self._splits(data, copy_of, is_fitted))
        self.scored_splits = [
            (train, test[~np.isin(copy_of[test], copy_of[train])])
            for train, test in self.data.splits
        ]
        self._tell_of_shared_signals()
        training = [signals[index] for index in never_tested(self.data.splits)]
        # Other windows have to fit into the shortest signal, also if that is a test signal.
        has_test = len(self.data.splits) == 1
        typical = training if has_test and isinstance(protocol, Scales) else signals
        is_sampled = experiment.uses("shots") and experiment.shots is not None
        feature_map = FeatureMap.fit(
            experiment.reservoir,
            protocol.fitted(typical, is_sampled),
            scaling,
            training if is_fitted else signals,
            experiment.observables,
        )
        self.feature_map = replace(feature_map, recording=data.recording)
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
    def targets(self) -> np.ndarray:
        """The labels as a row of numbers for each signal."""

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

    def signals_to_pick_on(self) -> np.ndarray:
        """Some that are never tested once the protocol has picks, whatever the seed."""
        strata = self._strata()
        if self._comes_split:
            pool = never_tested(self.data.splits)
        else:
            pool = np.flatnonzero(kept_back(strata, self.groups, _KEPT_TO_PICK))
        return pool[at_most(_MOST_TO_PICK_ON, strata[pool], 0)]

    @cached_property
    def tested(self) -> np.ndarray:
        """The signals that are scored, split after split."""
        return np.concatenate([test for _, test in self.scored_splits])

    @cached_property
    def n_independent_tests(self) -> float:
        """How many independent tests a score is worth."""
        return effective_count(self.scored_splits, self.groups)

    @property
    def n_tests_left_out(self) -> int:
        """How many tests are not scored, since a copy of their signal was trained on."""
        return sum(len(test) for _, test in self.data.splits) - len(self.tested)

    def check(self, engine: Engine) -> None:
        self.feature_map.check_engine(engine)

    def require_response(self, engine: Engine) -> None:
        self.feature_map.require_response(engine)

    def check_runnable(self) -> None:
        self.check(ExactEngine())
        super().check_runnable()

    def seconds(self, engine: Engine) -> float:
        return self.feature_map.seconds(self.data.signals, engine)

    def run_seconds(self, engine: Engine | None = None) -> float:
        return sum(map(self.seconds, self._engines(engine).values()))

    def settled(self) -> Experiment:
        return replace(self.experiment, protocol=self.feature_map.protocol)

    def beside_device(self, rehearsal: Simulator) -> dict[str, Engine]:
        return super().beside_device(rehearsal) | self.controls(rehearsal)

    def controls(self, rehearsal: Simulator) -> dict[str, Engine]:
        """The engines, by name, that show what a device's errors and its coupling amount to."""
        circuits = rehearsal.circuits_for(self.experiment.reservoir)
        return {
            "noiseless": EmulatorEngine(circuits, None, rehearsal.seed),
            "uncoupled": UncoupledEngine(circuits, rehearsal.shots, rehearsal.seed),
        }

    def evaluate(self, engine: Engine) -> ScoredRun:
        features = np.empty((len(self.data), self.feature_map.n_features))
        for number, part in enumerate(self.parts()):
            signals = [self.data.signals[index] for index in part]
            features[part] = self.feature_map.transform(signals, engine, is_training=number == 0)
        scored = self.scored(features, self.readout())
        return ScoredRun(scored.predictions, scored.score, features, engine)

    def scored(self, features: np.ndarray, readout: BaseEstimator) -> Scored:
        """How this readout does on these features."""
        predictions = split_predictions([features], self.labels, self.scored_splits, readout)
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

    def _run(self, engine: Engine | None) -> Outcome:
        """Also on the exact engine. A sample of an emulated run is first checked against Aer."""
        engines = self._engines(engine)
        for each in engines.values():
            self.check(each)
        main, check = next(iter(engines.values())), None
        self.require_response(main)
        cost = self.cost_on(main)  # first, since it may be refused
        if isinstance(main, EmulatorEngine):
            features = self.feature_map
            signal = scale(self.data.signals[0], features.input_range)
            feeds = [
                Feed(features.pieces(cut, signal), np.array(cut.read_at))
                for cut in features.cuts_of_each_length
            ]
            check = check_against_aer(main, features.reservoir, feeds, features.observables)
        runs = {name: self.evaluate(each) for name, each in engines.items()}
        return replace(self.result(runs, cost), aer_check=check)

    def _engines(self, main: Engine | None) -> dict[str, Engine]:
        """The main one, by default the experiment's own, and then those that stand beside it."""
        main = main or self.experiment.engine()
        engines = {main.name: main}
        engines.setdefault("exact", ExactEngine())
        if isinstance(main, Simulator) and main.device:
            engines |= self.controls(main)
        return engines

    def _splits(self, data: SignalSet, copy_of: np.ndarray, is_fitted: bool) -> list[Split]:
        experiment, task = self.experiment, self.experiment.task
        n_splits = task.n_splits if isinstance(task, Supervised) else Supervised.n_splits
        if experiment.data.test is not None and n_splits != Supervised.n_splits:
            raise InputError("task.n_splits has no effect with a test file")
        if data.splits:
            return data.splits
        strata, kept = self._strata(), None
        if has_picks(experiment.protocol):
            kept = kept_back(strata, self.groups, _KEPT_TO_PICK)
        elif is_fitted and n_splits > 1:
            kept = kept_back(strata, self.groups, _KEPT_TO_SCALE)
        return splits_with_copies(strata, copy_of, data.groups, experiment.seed, n_splits, kept)

    def _tell_of_shared_signals(self) -> None:
        n_tests = self.n_tests_left_out + len(self.tested)
        if not all(len(test) for _, test in self.scored_splits):
            raise InputError(
                "every test signal is a copy of a training signal, so a score would show only what "
                "was memorised; test on other signals"
            )
        if self.n_tests_left_out:
            warnings.warn(
                f"{self.n_tests_left_out:,} of the {n_tests:,} test signals are copies of training "
                "signals. They are predicted, but left out of every score",
                stacklevel=1,
            )


def _as_told_apart(signals: Signals, scaling: InputScaling) -> Iterable[np.ndarray]:
    """If each signal is scaled by itself, one that differs only in its unit is a copy too."""
    if fit_range(scaling, signals[:1]) is not None:
        return signals
    return (scale(signal, None).round(9) for signal in signals)
