"""Labelled signals, split and turned into features: the work of classifying and regressing."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator

from qrc_hw.errors import InputError
from qrc_hw.execution.aer_check import check_against_aer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, UncoupledEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.learning.evaluation.baselines import baseline_features
from qrc_hw.learning.evaluation.intervals import effective_count
from qrc_hw.learning.evaluation.splits import (
    Split,
    at_most,
    first_copies,
    joined_groups,
    kept_back,
    never_tested,
    split_predictions,
    splits_with_copies,
)
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols.scales import Scales, has_picks, settled_scaling, uses_mean_signal
from qrc_hw.learning.signals import (
    InputScaling,
    Signals,
    depends_on_training_data,
    fit_range,
    scale,
)
from qrc_hw.model.feed import Feed
from qrc_hw.settings.types import Count
from qrc_hw.tasks.supervised.budget import WindowBudget
from qrc_hw.tasks.supervised.result import CONTROLS, Scored, ScoredRun, SupervisedResult
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import MULTISCALE_SHOTS
from qrc_hw.workflow.result_folder import ResultFolder, result_files
from qrc_hw.workflow.task import DeviceReadings, PreparedTask, Task

_KEPT_TO_SCALE, _KEPT_TO_PICK, _MOST_TO_PICK_ON = 8, 60, 100  # signals


class Supervised(Task):
    """Train and score a readout, beside the exact engine and classical baselines.

    Attributes:
        n_splits: how many random 70/30 splits to score on, unless there is a test file.
    """

    n_splits: Annotated[Count, Field(le=1000)] = 10

    is_supervised = True

    def files(self) -> list[str]:
        return [*result_files(self.file_stem, ("json", "png", "pdf")), "model.json"]


class PreparedSupervised(PreparedTask):
    """Labelled signals, their splits, and how they become features.

    Attributes:
        labels: each signal's class or number.
        groups: a number for each signal, which it shares with its group and with its copies.
        n_copies: how many signals repeat an earlier one.
        scored_splits: those of the data, without test signals that are copies of training signals.
        feature_map: for all splits. Its scaling is fitted to the signals that none of them tests.
    """

    data: LoadedDataset
    result_type: type[SupervisedResult]
    needs_sizes: ClassVar[bool] = False  # whether the answer may lie in how large a signal is
    open_shots = MULTISCALE_SHOTS

    def __init__(self, experiment: Experiment, data: LoadedDataset) -> None:
        super().__init__(experiment, data)
        protocol = experiment.protocol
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
        """The score of these predictions for the test signals of each split."""

    @abstractmethod
    def targets(self) -> np.ndarray:
        """The labels as a row of numbers for each signal."""

    @abstractmethod
    def _checked_labels(self, data: LoadedDataset) -> np.ndarray:
        """The signals' labels. Raises InputError if there is nothing to learn from them."""

    @abstractmethod
    def _strata(self) -> np.ndarray:
        """For each signal, the stratum of which each split holds an equal share."""

    def streams(self) -> Iterator[Iterable[Feed]]:
        for number, part in enumerate(self.parts()):
            yield self.feature_map.feeds([self.data.signals[index] for index in part], number == 0)

    def parts(self) -> Sequence[np.ndarray]:
        """The signals of each stream. A test set has its own, as for a saved model."""
        splits = self.data.splits
        return splits[0] if len(splits) == 1 else [np.arange(len(self.data))]

    def signals_to_pick_on(self) -> np.ndarray:
        """Some signals that are never tested once the protocol has picks, whatever the seed."""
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

    def seconds(self, engine: Engine) -> float:
        return self.feature_map.seconds(self.data.signals, engine)

    def settled(self) -> Experiment:
        return replace(self.experiment, protocol=self.feature_map.protocol)

    def references(self, main: Engine) -> dict[str, Engine]:
        """The exact engine and, on a device, controls that show what its errors and coupling do."""
        references = super().references(main) | {"exact": ExactEngine()}
        if isinstance(main, DeviceReadings):
            emulator = main.rehearsal
        elif isinstance(main, Simulator) and main.device:
            emulator = main
        else:
            return references
        circuits = emulator.circuits_for(self.reservoir)
        return references | {
            "noiseless": EmulatorEngine(circuits, None, emulator.seed),
            "uncoupled": UncoupledEngine(circuits, emulator.shots, emulator.seed),
        }

    @property
    def takes_default_budget(self) -> bool:
        experiment, protocol = self.experiment, self.experiment.protocol
        is_open = isinstance(protocol, Scales) and protocol.n_windows is None
        return is_open and experiment.samples_a_device

    def budget(self, seconds: float) -> WindowBudget:
        return WindowBudget.of(self, seconds)

    def reserve(self, folder: ResultFolder) -> None:
        predictions = ["predictions.csv"] if len(self.data.splits) == 1 else []
        folder.reserve([*self.experiment.task.files(), *predictions])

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

    def result(self, evaluated: Mapping[str, ScoredRun]) -> SupervisedResult:
        """The result. Raises QrcError if a sample of an emulated run differs on Aer."""
        controls = {name: run for name, run in evaluated.items() if name in CONTROLS}
        runs = {name: run for name, run in evaluated.items() if name not in CONTROLS}
        main, check = next(iter(runs.values())).engine, None
        if isinstance(main, EmulatorEngine):
            features = self.feature_map
            signal = scale(self.data.signals[0], features.input_range)
            cuts = features.cuts_of_each_length
            feeds = [Feed(features.pieces(cut, signal), np.array(cut.read_at)) for cut in cuts]
            check = check_against_aer(main, self.reservoir, feeds, features.observables)
        return self.result_type(self, runs, self.baselines(), controls, check)

    def _splits(self, data: LoadedDataset, copy_of: np.ndarray, is_fitted: bool) -> list[Split]:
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
    """The signals to find copies among. If each is scaled by itself, its unit does not count."""
    if fit_range(scaling, signals[:1]) is not None:
        return signals
    return (scale(signal, None).round(9) for signal in signals)
