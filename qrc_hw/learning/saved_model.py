"""A trained classifier or regressor as a plain, versioned JSON file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from qrc_hw.engines.base import Engine, require_engine
from qrc_hw.engines.ibm.settings import IBMOptions
from qrc_hw.engines.simulator import Simulator
from qrc_hw.engines.stored import engine_from_dict, engine_to_dict
from qrc_hw.engines.unset import KnowsUnset
from qrc_hw.errors import InputError
from qrc_hw.formats import StoredModel, StoredModelV1, StoredModelV2
from qrc_hw.learning.estimators import ReservoirClassifier, ReservoirRegressor
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.other_engines import Trained, source_of, warn_of_unknown_noise
from qrc_hw.learning.protocols import Protocol, uses_mean_signal
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.scaling import Signals
from qrc_hw.learning.signed_ridge import SignedRidgeClassifier, SignedRidgeRegressor
from qrc_hw.model.observable_choice import plain_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings import from_plain, to_plain
from qrc_hw.storage import Schemas, document_text, intact, read_document, write_atomically

FORMAT, VERSION = "qrc-hw model", 3
_SCHEMAS: Schemas = {1: StoredModelV1, 2: StoredModelV2, VERSION: StoredModel}
# What older versions lack: the first had no choice of observables.
_BEFORE_THEY_WERE_STORED: dict[str, Any] = {
    "observables": "all",
    "recording": {},
    "device_run": None,
    "mean_signal": None,
}
_CLASSIFIERS = (RidgeClassifier, RidgeClassifierCV, SignedRidgeClassifier)
_RIDGES = (*_CLASSIFIERS, Ridge, RidgeCV, SignedRidgeRegressor)


class DeviceRun(NamedTuple):
    """The run on a device that trained a model.

    Attributes:
        rehearsed: the weights and offsets that the run's rehearsal trained, for the features of
            that simulation; None if it could not be rehearsed.
    """

    backend: str
    options: IBMOptions
    rehearsed: tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier or regressor, to save as JSON. Get one from `from_estimator` or `load`.

    A regressor predicts `features @ weights + offsets`, and a classifier the class whose entry of
    that is largest.

    Attributes:
        feature_map: the reservoir, protocol, observables and scaling, and the channels' names and
            the time step of the training signals.
        engine: the one that it was trained with or, if that was a device, the device's rehearsal.
        classes: None for a regressor.
        device_run: None unless the weights are from a device's features.
    """

    feature_map: FeatureMap
    engine: Engine
    classes: np.ndarray | None
    weights: np.ndarray
    offsets: np.ndarray
    device_run: DeviceRun | None = None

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
        return cls.of(estimator.feature_map_, estimator.engine_, estimator.readout_)

    def predict(self, signals: Any, engine: Engine | None = None) -> np.ndarray:
        """Each signal's class or number. It depends on no other signal.

        Args:
            signals: in either layout, since the number of channels is known. The channels of a
                `Dataset`, or of a list of data frames, are matched by name.
            engine: by default the one of its training, with the same seed. Another takes from that
                one what you left unset.

        Raises:
            InputError: before any QPU time is spent, for other channels or another time step than
                the training signals had, or an engine whose features the weights do not hold for.
        """
        checked = self.feature_map.new_signals(signals)
        model = self.prepared_for(engine, checked)
        return model.decide(model.feature_map.transform(checked, model.engine))

    def prepared_for(self, engine: Engine | None, signals: Signals) -> Self:
        """The model with the engine that `predict` would take, and the weights for that one."""
        if engine is not None:
            require_engine(engine)
        run = self.device_run
        if run is None or engine is None or not engine.runs_elsewhere:
            model = self._as_simulated()
            engine = model._trained().engine_for(engine, signals)
            warn_of_unknown_noise(source_of(model.engine), source_of(engine))
            return replace(model, engine=engine)
        if isinstance(engine, KnowsUnset):
            engine = engine.completed(run.options.options)
        if isinstance(engine, IBMOptions):
            self.require_same_options(engine)
        warn_of_unknown_noise(run.backend, source_of(engine))
        return replace(self, engine=self._trained().engine_for(engine, signals))

    def require_same_options(self, options: IBMOptions) -> None:
        """Raise InputError if a device trained it, and treated its circuits otherwise."""
        trained = self.device_run.options.options if self.device_run else options.options
        if other := [f"{k}={v}" for k, v in trained.items() if options.options[k] != v]:
            raise InputError(
                f"the model was trained with {', '.join(other)}, and the device's errors, and so "
                "the features, depend on that; leave it as it was"
            )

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
        ends, run, device_run = self.feature_map.input_range, self.device_run, None
        mean_signal = self.feature_map.mean_signal
        if run is not None:
            rehearsed = run.rehearsed and _readout_to_dict(*run.rehearsed)
            device_run = {"backend": run.backend, **run.options.options, "rehearsed": rehearsed}
        document = {
            "reservoir": to_plain(self.feature_map.reservoir),
            "protocol": to_plain(self.feature_map.protocol),
            "observables": self.feature_map.choice,
            "n_channels": self.feature_map.n_channels,
            "recording": to_plain(self.feature_map.recording),
            "input_range": None if ends is None else ends.tolist(),
            "mean_signal": None if mean_signal is None else mean_signal.tolist(),
            "classes": None if self.classes is None else self.classes.tolist(),
            **_readout_to_dict(self.weights, self.offsets),
            "engine": engine_to_dict(self.engine),
            "device_run": device_run,
        }
        return document_text(FORMAT, VERSION, document)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From the file, or from the folder that `--out` wrote.

        Raises:
            InputError: naming the file and the cause, if it is damaged or of a newer format.
        """
        file = model_file(Path(path))
        stored, version = read_document(file, FORMAT, _SCHEMAS)
        stored = _BEFORE_THEY_WERE_STORED | stored
        with intact(file):
            protocol = from_plain(Protocol, stored["protocol"])
            feature_map = FeatureMap(
                from_plain(Reservoir, stored["reservoir"]),
                protocol,
                stored["n_channels"],
                _input_range(stored["input_range"], stored["n_channels"]),
                plain_observables(stored["observables"]),
                from_plain(Recording, stored["recording"]),
                _mean_signal(stored["mean_signal"], protocol, stored["n_channels"]),
            )
            feature_map.reservoir.inputs(feature_map.n_channels)
            if len(feature_map.recording.channels or ()) not in (0, feature_map.n_channels):
                raise ValueError("it must name each of its channels, or none")
            classes = stored["classes"]
            if classes is not None and not 2 <= len(set(classes)) == len(classes):
                raise ValueError("it must list two or more classes, each once")
            shape = feature_map.n_features, len(classes or stored["offsets"])
            engine = engine_from_dict(stored["engine"])
            return cls(
                feature_map,
                _on_all_its_tiles(engine, feature_map) if version < 3 else engine,
                None if classes is None else np.array(classes),
                *_readout_from_dict(stored, shape),
                _device_run_from_dict(stored["device_run"], shape),
            )

    def _as_simulated(self) -> Self:
        """With the weights for its own engine's features."""
        if self.device_run is None:
            return self
        if self.device_run.rehearsed is None:
            raise InputError(
                f"the model was trained on {self.device_run.backend}, and could not be "
                "rehearsed, so it holds for no simulator. Predict on that device, by an IBMEngine "
                'or by `qrc-hw ibm submit` of an experiment whose task is "predict"'
            )
        weights, offsets = self.device_run.rehearsed
        return replace(self, weights=weights, offsets=offsets, device_run=None)

    def _trained(self) -> Trained:
        return Trained(self.feature_map, self.engine, self.decide, self.classes is not None)


def _on_all_its_tiles(engine: Engine, feature_map: FeatureMap) -> Engine:
    """Before version 3, a circuit with resets ran on every tile, however large it was."""
    reservoir = feature_map.reservoir
    if not (isinstance(engine, Simulator) and engine.device and reservoir.reset_sites):
        return engine
    plan = engine.plan(reservoir)
    last = max(cut.read_at[-1] for cut in feature_map.protocol.cuts(reservoir.n_nodes))
    sized = plan.sized_for(plan.circuits.n_blocks(reservoir, last), feature_map.n_channels)
    return engine if sized.tiles == plan.tiles else replace(engine, tiles=plan.tiles)


def model_file(path: Path) -> Path:
    """The file itself, or the one in the folder that `--out` wrote."""
    return path / "model.json" if path.is_dir() else path


def _input_range(stored: list[list[float]] | None, n_channels: int) -> np.ndarray | None:
    if stored is None:
        return None
    if [len(row) for row in stored] != [n_channels] * 2 or np.greater(stored[0], stored[1]).any():
        raise ValueError("input_range must hold each channel's low end, and then its high end")
    return np.array(stored)


def _mean_signal(
    stored: list[list[float]] | None, protocol: Protocol, n_channels: int
) -> np.ndarray | None:
    if stored is None and not uses_mean_signal(protocol):
        return None
    if {len(row) for row in stored or ()} != {n_channels}:
        raise ValueError("mean_signal must hold a row for each step, with a value for each channel")
    return np.array(stored)


def _readout_to_dict(weights: np.ndarray, offsets: np.ndarray) -> dict[str, Any]:
    return {"offsets": offsets.tolist(), "weights": weights.tolist()}


def _readout_from_dict(
    stored: dict[str, Any], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, which must have this shape, and the offsets."""
    weights, offsets = stored["weights"], stored["offsets"]
    row_lengths = {len(row) for row in [offsets, *weights]}
    if len(weights) != shape[0] or row_lengths != {shape[1]} or not offsets:
        raise ValueError("its weights and offsets do not fit its features and classes")
    return np.array(weights), np.array(offsets)


def _device_run_from_dict(
    stored: dict[str, Any] | None, shape: tuple[int, int]
) -> DeviceRun | None:
    if stored is None:
        return None
    options = IBMOptions(**{name: stored[name] for name in IBMOptions().options})
    rehearsed = stored["rehearsed"] and _readout_from_dict(stored["rehearsed"], shape)
    return DeviceRun(stored["backend"], options, rehearsed)
