"""A trained classifier or regressor as a plain, versioned JSON file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from qrc_hw.devices.device import profile_table, profile_text
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, KnowsUnset, require_engine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.engines.stored import StoredEngine, storable
from qrc_hw.execution.ibm.settings import IBMOptions
from qrc_hw.learning.estimators import ReservoirClassifier, ReservoirRegressor
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.other_engines import Trained, source_of, warn_of_unknown_noise
from qrc_hw.learning.protocols.cuts import Protocol
from qrc_hw.learning.protocols.scales import uses_mean_signal
from qrc_hw.learning.readouts import LeaveOneOutClassifier, LeaveOneOutRegressor
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.signals import Signals
from qrc_hw.model.observables import ObservablesSetting, plain_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings, SettingsTable, from_table, to_table
from qrc_hw.settings.types import Count, Finite, Flag, Listed, Whole
from qrc_hw.storage.documents import intact, read_json, write_atomically
from qrc_hw.storage.formats import FORECASTER, MODEL

_CLASSIFIERS = (RidgeClassifier, RidgeClassifierCV, LeaveOneOutClassifier)
_RIDGES = (*_CLASSIFIERS, Ridge, RidgeCV, LeaveOneOutRegressor)

_Rows = Listed[Listed[Finite]]


class Weights(Settings):
    """A trained linear readout: a row of `weights` for each feature, a column for each answer."""

    offsets: Annotated[Listed[Finite], Field(min_length=1)]
    weights: _Rows

    def require_shape(self, n_features: int, n_answers: int) -> None:
        """Raise InputError unless the weights have these numbers of rows and columns."""
        row_lengths = {len(row) for row in [self.offsets, *self.weights]}
        if len(self.weights) != n_features or row_lengths != {n_answers}:
            raise InputError("its weights and offsets do not fit its features and classes")


class DeviceRun(IBMOptions):
    """The run on a device that trained a model.

    Attributes:
        rehearsed: what the run's rehearsal trained, for the features of that simulation; None if
            it could not be rehearsed.
    """

    backend: str
    rehearsed: Weights | None


class _ModelFile(Weights):
    """What model.json holds.

    Attributes:
        keeps_all_tiles: whether it was trained on every tile of its engine, also where a circuit
            with resets would be given fewer. On opening, the engine then lists them.
    """

    reservoir: Reservoir
    protocol: Protocol
    observables: ObservablesSetting
    n_channels: Count
    recording: Recording
    input_range: _Rows | None
    mean_signal: _Rows | None
    classes: Listed[str] | Listed[Whole] | Listed[Finite] | Listed[Flag] | None
    engine: StoredEngine
    device_run: DeviceRun | None
    keeps_all_tiles: Flag = False

    def __post_init__(self) -> None:
        self.reservoir.inputs(self.n_channels)
        if len(self.recording.channels or ()) not in (0, self.n_channels):
            raise InputError("it must name each of its channels, or none")
        if self.classes is not None and not 2 <= len(set(self.classes)) == len(self.classes):
            raise InputError("it must list two or more classes, each once")
        if (ends := self.input_range) is not None and (
            [len(row) for row in ends] != [self.n_channels] * 2
            or np.greater(ends[0], ends[1]).any()
        ):
            raise InputError("input_range must hold each channel's low end, and then its high end")
        has_mean = self.mean_signal is not None or uses_mean_signal(self.protocol)
        if has_mean and {len(row) for row in self.mean_signal or ()} != {self.n_channels}:
            raise InputError(
                "mean_signal must hold a row for each step, with a value for each channel"
            )


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier or regressor, to save as JSON. Get one from `from_estimator` or `load`.

    A regressor predicts `features @ weights + offsets`, and a classifier the class whose entry of
    that is largest.

    Attributes:
        feature_map: the reservoir, protocol, observables and scaling, and the channels' names and
            the time step of the training signals.
        engine: the one that it was trained with or, if that was a device, the device's rehearsal.
        classes: the labels, in the order of the weights' columns; None for a regressor.
        weights: a row for each feature, and a column for each class or predicted number.
        offsets: one for each column of the weights.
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
        """Make a model of a fitted ridge readout, which may follow a StandardScaler."""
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
        """Make a model of a fitted estimator.

        Args:
            estimator: a `ReservoirClassifier` or a `ReservoirRegressor`.

        Raises:
            InputError: unless its readout is a ridge.
        """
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
            engine = engine.completed(run.options)
        if isinstance(engine, IBMOptions):
            self.require_same_options(engine)
        warn_of_unknown_noise(run.backend, source_of(engine))
        return replace(self, engine=self._trained().engine_for(engine, signals))

    def require_same_options(self, options: IBMOptions) -> None:
        """Raise InputError if a device trained the model under other options than these."""
        trained = self.device_run.options if self.device_run else options.options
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
        """Write the model as JSON, in place of any file at this path.

        Args:
            path: the file to write.
        """
        write_atomically(Path(path), self.to_json().encode())

    def to_json(self) -> str:
        """The text that `save` writes."""
        features = self.feature_map
        contents = to_table(
            _ModelFile(
                self.offsets.tolist(),
                self.weights.tolist(),
                features.reservoir,
                features.protocol,
                features.choice,
                features.n_channels,
                features.recording,
                _as_lists(features.input_range),
                _as_lists(features.mean_signal),
                _as_lists(self.classes),
                storable(self.engine),
                self.device_run,
            )
        )
        return MODEL.text(with_profile_written(contents, self.engine))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model from its file, or from a result folder that holds one.

        Args:
            path: the file or the folder.

        Raises:
            InputError: naming the file and the cause, if it is damaged or of a newer format.
        """
        with intact(model_file(Path(path))) as file:
            if is_forecaster(document := read_json(file)):
                raise InputError(
                    "it holds a forecaster, which `qrc.ForecastModel` loads, and the task "
                    '"continuation" applies on its own simulator'
                )
            contents = with_profile_read(MODEL.current(document, file), file)
            stored = from_table(_ModelFile, contents)
            feature_map = FeatureMap(
                stored.reservoir,
                stored.protocol,
                stored.n_channels,
                _as_array(stored.input_range),
                plain_observables(stored.observables),
                stored.recording,
                _as_array(stored.mean_signal),
            )
            shape = feature_map.n_features, len(stored.classes or stored.offsets)
            stored.require_shape(*shape)
            if stored.device_run and stored.device_run.rehearsed:
                stored.device_run.rehearsed.require_shape(*shape)
        engine = stored.engine
        return cls(
            feature_map,
            _on_all_its_tiles(engine, feature_map) if stored.keeps_all_tiles else engine,
            _as_array(stored.classes),
            np.array(stored.weights),
            np.array(stored.offsets),
            stored.device_run,
        )

    def _as_simulated(self) -> Self:
        """The model with the weights for its own engine: for a device run, the rehearsal's."""
        if self.device_run is None:
            return self
        if self.device_run.rehearsed is None:
            raise InputError(
                f"the model was trained on {self.device_run.backend}, and could not be "
                "rehearsed, so it holds for no simulator. Predict on that device, by an IBMEngine "
                'or by `qrc-hw ibm submit` of an experiment whose task is "predict"'
            )
        rehearsed = self.device_run.rehearsed
        weights, offsets = np.array(rehearsed.weights), np.array(rehearsed.offsets)
        return replace(self, weights=weights, offsets=offsets, device_run=None)

    def _trained(self) -> Trained:
        return Trained(self.feature_map, self.engine, self.decide, self.classes is not None)


def _on_all_its_tiles(engine: Engine, feature_map: FeatureMap) -> Engine:
    """The engine, with its tiles listed if it would otherwise leave some of them out."""
    reservoir = feature_map.reservoir
    if not (isinstance(engine, Simulator) and engine.device and reservoir.reads_each_step):
        return engine
    plan = engine.plan(reservoir)
    last = max(cut.read_at[-1] for cut in feature_map.protocol.cuts(reservoir.n_nodes))
    sized = plan.sized_for(plan.circuits.n_blocks(reservoir, last), feature_map.n_channels)
    return engine if sized.tiles == plan.tiles else replace(engine, tiles=plan.tiles)


def with_profile_written(contents: SettingsTable, engine: Engine) -> SettingsTable:
    """A model's contents, with its engine's device as a profile, which has a version of its own."""
    if device := getattr(engine, "device", None):
        contents["engine"]["device"] = json.loads(profile_text(device))
    return contents


def with_profile_read(contents: SettingsTable, file: Path) -> SettingsTable:
    """A model's contents, with its device's profile read as settings. Call it inside `intact`."""
    if (profile := contents["engine"].get("device")) is not None:
        contents["engine"]["device"] = profile_table(profile, file)
    return contents


def is_forecaster(document: Any) -> bool:
    """Whether a model's JSON is that of a forecaster."""
    return isinstance(document, dict) and document.get("format") == FORECASTER.name


def model_file(path: Path) -> Path:
    """The model's file: this path itself, or model.json if the path is a result folder."""
    return path / "model.json" if path.is_dir() else path


def _as_lists(array: np.ndarray | None) -> Any:
    return None if array is None else array.tolist()


def _as_array(lists: Any) -> np.ndarray | None:
    return None if lists is None else np.array(lists)
