"""A trained classifier or regressor as a plain, versioned JSON file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.stored import engine_from_dict, engine_to_dict
from qrc_hw.errors import InputError
from qrc_hw.formats import StoredModel, StoredModelV1
from qrc_hw.learning.estimators import ReservoirClassifier, ReservoirRegressor
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.layout import channel_axis_for, steps_first
from qrc_hw.learning.protocols import Protocol
from qrc_hw.learning.signed_ridge import SignedRidgeClassifier, SignedRidgeRegressor
from qrc_hw.model.observable_choice import plain_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings import from_plain, to_plain
from qrc_hw.storage import document_text, intact, read_document, write_atomically

FORMAT, VERSION = "qrc-hw model", 2
_CLASSIFIERS = (RidgeClassifier, RidgeClassifierCV, SignedRidgeClassifier)
_RIDGES = (*_CLASSIFIERS, Ridge, RidgeCV, SignedRidgeRegressor)


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier or regressor, to save as JSON. Get one from `from_estimator` or `load`.

    A regressor predicts `features @ weights + offsets`, and a classifier the class whose entry of
    that is largest.

    Attributes:
        feature_map: the reservoir, protocol, observables and scaling.
        engine: the one that it was trained with.
        classes: None for a regressor.
        draws_anew: whether new signals get other tiles than its training signals did. Files of
            version 1 predict without that.
    """

    feature_map: FeatureMap
    engine: Engine
    classes: np.ndarray | None
    weights: np.ndarray
    offsets: np.ndarray
    draws_anew: bool = True

    @classmethod
    def of(cls, feature_map: FeatureMap, engine: Engine, readout: BaseEstimator) -> Self:
        """From a fitted ridge readout, which may follow a StandardScaler."""
        *scalers, ridge = (
            [step for _, step in readout.steps] if isinstance(readout, Pipeline) else [readout]
        )
        if not isinstance(ridge, _RIDGES) or not all(
            isinstance(step, StandardScaler) and step.with_mean and step.with_std
            for step in scalers
        ):
            raise InputError(f"only a ridge readout can be saved, got {readout!r}")
        weights, offsets = np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)
        for scaler in reversed(scalers):
            weights = weights / scaler.scale_[:, None]
            offsets = offsets - scaler.mean_ @ weights
        if not isinstance(ridge, _CLASSIFIERS):
            return cls(feature_map, engine, None, weights, offsets)
        if len(ridge.classes_) == 2:
            weights, offsets = weights * [-1, 1], offsets * [-1, 1]
        return cls(feature_map, engine, ridge.classes_, weights, offsets)

    @classmethod
    def from_estimator(cls, estimator: ReservoirClassifier | ReservoirRegressor) -> Self:
        """From a fitted estimator. Raises InputError unless its readout is a ridge."""
        check_is_fitted(estimator)
        return cls.of(estimator.feature_map_, estimator.engine or ExactEngine(), estimator.readout_)

    def predict(self, signals: Any, engine: Engine | None = None) -> np.ndarray:
        """Each signal's class or number, by the engine and seed of its training or another engine.

        The signals may be in either layout, since the number of channels is known.
        """
        checked = steps_first(signals, channel_axis_for(signals, self.feature_map.n_channels))
        engine = engine or self.engine
        features = self.feature_map.transform(checked, engine, is_training=not self.draws_anew)
        return self.decide(features)

    def decide(self, features: np.ndarray) -> np.ndarray:
        """The answer for each row of features."""
        scores = features @ self.weights + self.offsets
        if self.classes is not None:
            return self.classes[scores.argmax(axis=1)]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, in place of any file at this path."""
        write_atomically(Path(path), self.to_json().encode())

    def to_json(self) -> str:
        """The text that `save` writes."""
        ends = self.feature_map.input_range
        document = {
            "reservoir": to_plain(self.feature_map.reservoir),
            "protocol": to_plain(self.feature_map.protocol),
            "observables": self.feature_map.choice,
            "n_channels": self.feature_map.n_channels,
            "input_range": None if ends is None else ends.tolist(),
            "classes": None if self.classes is None else self.classes.tolist(),
            "offsets": self.offsets.tolist(),
            "weights": self.weights.tolist(),
            "engine": engine_to_dict(self.engine),
            "draws_anew": self.draws_anew,
        }
        return document_text(FORMAT, VERSION, document)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From the file, or from the folder that `--out` wrote.

        Raises:
            InputError: naming the file and the cause, if it is damaged or of a newer format.
        """
        file = model_file(Path(path))
        stored, _ = read_document(file, FORMAT, {1: StoredModelV1, VERSION: StoredModel})
        with intact(file):
            feature_map = FeatureMap(
                from_plain(Reservoir, stored["reservoir"]),
                from_plain(Protocol, stored["protocol"]),
                stored["n_channels"],
                _input_range(stored["input_range"], stored["n_channels"]),
                plain_observables(stored.get("observables", "all")),  # version 1 had no choice
            )
            feature_map.reservoir.inputs(feature_map.n_channels)
            classes, offsets, weights = (stored[key] for key in ("classes", "offsets", "weights"))
            if classes is not None and not 2 <= len(set(classes)) == len(classes):
                raise ValueError("it must list two or more classes, each once")
            row_lengths = {len(row) for row in [classes or offsets, offsets, *weights]}
            if len(weights) != feature_map.n_features or len(row_lengths) > 1 or not offsets:
                raise ValueError("its weights and offsets do not fit its features and classes")
            engine = engine_from_dict(stored["engine"])
            classes = None if classes is None else np.array(classes)
            readout = classes, np.array(weights), np.array(offsets)
            return cls(feature_map, engine, *readout, stored.get("draws_anew", False))


def model_file(path: Path) -> Path:
    """The file itself, or the one in the folder that `--out` wrote."""
    return path / "model.json" if path.is_dir() else path


def _input_range(stored: list[list[float]] | None, n_channels: int) -> np.ndarray | None:
    if stored is None:
        return None
    if [len(row) for row in stored] != [n_channels] * 2 or np.greater(stored[0], stored[1]).any():
        raise ValueError("input_range must hold each channel's low end, and then its high end")
    return np.array(stored)
