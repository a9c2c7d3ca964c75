"""A scored experiment: labelled signals, their splits, and how they become features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedShuffleSplit

from qrc_hw.datasets.dataset import Dataset
from qrc_hw.datasets.labels import as_classes
from qrc_hw.engines.base import Engine
from qrc_hw.errors import InputError
from qrc_hw.learning.baselines import baselines
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.readouts import require_classes, ridge_classifier
from qrc_hw.learning.scaling import Signals, depends_on_training_data, scale, signal_list
from qrc_hw.parallel import one_blas_thread
from qrc_hw.studies.presets import Setup

Split = tuple[np.ndarray, np.ndarray]  # indices of the training and of the test signals


@dataclass(frozen=True, eq=False)
class Experiment:
    signals: Signals
    labels: np.ndarray
    splits: list[Split]
    setup: Setup
    source: str = ""
    names: Sequence[str] | None = None  # of the signals, for messages

    @classmethod
    def of(
        cls, data: Dataset, setup: Setup, test: Dataset | None = None, seed: int = 0
    ) -> "Experiment":
        """Scored on `test`, or else on ten stratified 70/30 splits of `data`."""
        signals, labels = signal_list(data.signals), data.required_labels()
        require_classes(labels)
        if test is None:
            return cls(
                signals,
                labels,
                random_splits(labels, seed),
                setup,
                data.source,
                data.signal_names(),
            )
        test_labels = as_classes(test.required_labels(), np.unique(labels))
        unseen = sorted(set(test_labels.tolist()) - set(labels.tolist()))
        if unseen:
            raise InputError(
                f"the test set has the label {unseen[0]!r}, which no training signal has; the "
                f"training labels are {', '.join(map(repr, np.unique(labels)[:20].tolist()))}"
            )
        both = signal_list([*signals, *test.signals])
        split = np.arange(len(signals)), np.arange(len(signals), len(both))
        source = f"{data.source}\ntested on {test.source}"
        names = [*data.signal_names(), *(f"{name} of the test set" for name in test.signal_names())]
        return cls(both, np.concatenate([labels, test_labels]), [split], setup, source, names)

    @cached_property
    def feature_maps(self) -> list[FeatureMap]:
        """One for all splits, or one for each where the scaling is fitted to training signals."""
        setup = self.setup
        protocol = setup.protocol.fitted(self.signals)
        fitted = depends_on_training_data(setup.input_scaling, self.signals[0].shape[1])
        maps = [
            FeatureMap.fit(setup.reservoir, protocol, setup.input_scaling, training)
            for train, _ in (self.splits if fitted else [(range(len(self.signals)), None)])
            for training in [[self.signals[index] for index in train]]
        ]
        maps[0].check(self.signals, self.names)
        return maps

    def with_setup(self, **changes: object) -> "Experiment":
        return replace(self, setup=replace(self.setup, **changes))  # type: ignore[arg-type]

    def check_engines(self, *engines: Engine) -> None:
        """Raise InputError, before any work, if one of them cannot run this experiment."""
        for engine in engines:
            self.feature_maps[0].check_engine(engine)

    def features(self, engine: Engine) -> list[np.ndarray]:
        """A test set is a run of its own, so that a saved model draws the same shots for it."""
        cut = len(self.splits[0][0]) if len(self.splits) == 1 else len(self.signals)
        runs = [run for run in (self.signals[:cut], self.signals[cut:]) if run]
        return [
            np.vstack([each.transform(run, engine) for run in runs]) for each in self.feature_maps
        ]

    def accuracies(
        self, features: Sequence[np.ndarray], classifier: BaseEstimator | None = None
    ) -> np.ndarray:
        """The test accuracy of each split."""
        model = ridge_classifier(self.setup.readout) if classifier is None else classifier
        return split_accuracies(features, self.labels, self.splits, model)

    def baseline_accuracies(self) -> dict[str, np.ndarray]:
        per_map = [
            baselines([scale(signal, feature_map.input_range) for signal in self.signals])
            for feature_map in self.feature_maps
        ]
        return {
            name: self.accuracies([found[name][0] for found in per_map], classifier)
            for name, (_, classifier) in per_map[0].items()
        }


def split_accuracies(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    splits: Sequence[Split],
    model: BaseEstimator,
) -> np.ndarray:
    """The test accuracy of each split, from one set of features, or one for each split."""
    with one_blas_thread():
        scores = [
            clone(model).fit(x[train], labels[train]).score(x[test], labels[test])
            for (train, test), x in zip(splits, cycle(features))
        ]
    return np.array(scores)


def random_splits(labels: np.ndarray, seed: int, n_splits: int = 10) -> list[Split]:
    classes, counts = np.unique(labels, return_counts=True)
    if counts.min() < 2:
        raise InputError(
            f"only one signal has the label {classes[counts.argmin()].item()!r}, so it cannot be "
            "both trained on and tested; every class needs at least two"
        )
    n_test = max(len(classes), round(0.3 * len(labels)))
    splitter = StratifiedShuffleSplit(n_splits, test_size=n_test, random_state=seed % 2**32)
    return list(splitter.split(labels, labels))
