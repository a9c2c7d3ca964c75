"""scikit-learn estimators.

X is (n_signals, n_steps[, n_channels]), aeon's (n_signals, n_channels, n_steps), or a list of
signals of any lengths. NaN or a masked value is a gap.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
    is_classifier,
)
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, require_engine
from qrc_hw.learning.estimator_parts import HasReservoir, with_fields
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.other_engines import Trained, source_of, warn_of_unknown_noise
from qrc_hw.learning.protocols.cuts import Protocol
from qrc_hw.learning.protocols.scales import (
    USUAL_SITES,
    Scales,
    scales_reservoir,
    settled_scaling,
    uses_mean_signal,
)
from qrc_hw.learning.protocols.windows import DEFAULT_RESERVOIR, TIME_SCALE_SETTINGS, Windows
from qrc_hw.learning.readouts import require_classes, ridge_classifier, ridge_regressor
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.signals import (
    DEFAULT_SCALING,
    MIDDLE,
    InputScaling,
    Signals,
    channel_axis_of,
    depends_on_training_data,
    steps_first,
)
from qrc_hw.model.feed import as_real_array
from qrc_hw.model.observables import DEFAULT_OBSERVABLES, ObservableChoice
from qrc_hw.model.reservoir import Reservoir


class _ReservoirEstimator(HasReservoir):
    """What all three estimators share: their parts, and the features of signals."""

    _parts = ("engine", "protocol", "reservoir")  # each one's default follows from the one before
    _needs_sizes = False  # whether the answer may lie in how large a signal is

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        protocol: Protocol | None = None,
        engine: Engine | None = None,
        input_scaling: InputScaling = DEFAULT_SCALING,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
        channel_axis: int | None = None,
    ) -> None:
        """Keep the settings, which `fit` checks.

        Args:
            reservoir: by default a closed AAH chain of 8 sites that suits the protocol. For
                `Scales` it has a site for each channel, if those are more.
            protocol: `Scales`, `Windows` or `Continuous`. By default `Scales()`, except on an
                `IBMEngine` or a `SamplerEngine`, where it is the far cheaper `Windows()`.
            engine: `ExactEngine()` by default.
            input_scaling: what is mapped to [−1, 1]. "per_signal": each channel of each signal, as
                in the paper. "per_channel": each channel's range in the training data. (low, high):
                that range. None: signals are used as given. "auto": per channel for `Scales`, a
                regression or several channels, and otherwise per signal.
            observables: as for `Engine.run`.
            channel_axis: 2 for (signals, steps, channels), or 1 for aeon's (signals, channels,
                steps). By default it follows from the shape, and a shape that could be either is
                refused.
        """
        self.reservoir = reservoir
        self.protocol = protocol
        self.engine = engine
        self.input_scaling = input_scaling
        self.observables = observables
        self.channel_axis = channel_axis

    def _changed_part(self, part: str, changes: dict[str, Any]) -> Any:
        if part != "protocol":
            return super()._changed_part(part, changes)
        asks_for_windows = self.protocol is None and not TIME_SCALE_SETTINGS.isdisjoint(changes)
        return with_fields(part, Windows() if asks_for_windows else self._protocol(), changes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "feature_map_")

    def _protocol(self) -> Protocol:
        if self.protocol is not None:
            return self.protocol
        # Scales take many times the circuits, so nobody pays for them unasked.
        return Windows() if getattr(self.engine, "runs_elsewhere", False) else Scales()

    def _reservoir(self, n_channels: int = 1) -> Reservoir:
        if self.reservoir is not None:
            return self.reservoir
        is_scales = isinstance(self._protocol(), Scales)
        return scales_reservoir(n_channels) if is_scales else DEFAULT_RESERVOIR

    def _fit_features(self, X: Any) -> Signals:
        """Fit `feature_map_` to these signals, and return them checked."""
        X = _checked_array(X)
        axis = self.channel_axis
        if axis is None:
            axis = channel_axis_of(X, getattr(self.reservoir, "n_sites", USUAL_SITES))
        signals, protocol = steps_first(X, axis), self._protocol()
        scaling = settled_scaling(self.input_scaling, protocol, self._needs_sizes)
        require_engine(engine := self._engine())
        if engine.keeps_readings:
            _require_same_circuits_in_every_fold(protocol, scaling, signals)
        feature_map = FeatureMap.fit(
            self._reservoir(signals[0].shape[1]),
            protocol,
            scaling,
            signals,
            self.observables,
            getattr(engine, "shots", None) is not None,
        )
        if axis != MIDDLE:
            feature_map = replace(feature_map, recording=Recording.of(X))
        feature_map.check(signals)
        feature_map.require_response(engine)
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if _is_table(signals):
            validate_data(self, _as_table(X, signals), skip_check_array=True)
        self.feature_map_, self.channel_axis_ = feature_map, axis
        return signals

    def _features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = _checked_array(X)
        signals = self.feature_map_.new_signals(X, self.channel_axis_)
        if _is_table(signals) and hasattr(self, "n_features_in_"):
            # Another length is fine, unless one of the two does not even fill a window.
            lengths = {len(signals[0]), self.n_features_in_}
            if len(lengths) == 1 or min(lengths) < self.feature_map_.cuts[0].length:
                validate_data(self, _as_table(X, signals), reset=False, skip_check_array=True)
        return self.feature_map_.transform(signals, self._engine_for(signals))

    def _engine_for(self, signals: Signals) -> Engine:
        return self._engine()


class ReservoirFeatures(TransformerMixin, _ReservoirEstimator):
    """Each signal's readings from a reservoir, pooled into one row of features."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the scaling and the default windows to these signals. No circuit runs yet.

        Args:
            X: the signals, in any of the shapes that docs/estimators.md lists.
            y: not used; scikit-learn's pipelines pass it.
        """
        self._fit_features(X)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Run the signals through the engine, and return (n_signals, n_features).

        Args:
            X: signals with the same channels as in `fit`. Their length may differ.
        """
        return self._features(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each feature: its kind of window, statistic, node and observable.

        Args:
            input_features: not used; scikit-learn's pipelines pass it.
        """
        check_is_fitted(self)
        return np.array(self.feature_map_.names(), dtype=object)


class _Predictor(_ReservoirEstimator):
    """What the classifier and the regressor share: a readout that is trained on the features."""

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        protocol: Protocol | None = None,
        engine: Engine | None = None,
        input_scaling: InputScaling = DEFAULT_SCALING,
        readout: BaseEstimator | None = None,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
        channel_axis: int | None = None,
    ) -> None:
        super().__init__(reservoir, protocol, engine, input_scaling, observables, channel_axis)
        self.readout = readout

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Run the signals through the engine, and return the readout's answer for each.

        Args:
            X: signals with the same channels as in `fit`. Their length may differ.
        """
        features = self._features(X)
        return self.readout_.predict(features)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "readout_")

    def _fit(self, X: ArrayLike, targets: np.ndarray, default: BaseEstimator) -> None:
        readout = clone(default if self.readout is None else self.readout)
        self.__dict__.pop("readout_", None)  # a fit that fails must not leave it with new features
        signals = self._fit_features(X)
        if len(signals) != len(targets):
            raise InputError(f"X holds {len(signals)} signals, but y has {len(targets)} values")
        self.engine_ = self._engine()
        features = self.feature_map_.transform(signals, self.engine_, is_training=True)
        self.readout_ = readout.fit(features, targets)

    def _engine_for(self, signals: Signals) -> Engine:
        """The engine to predict with, checked, since it may have been changed after training."""
        trained = Trained(
            self.feature_map_, self.engine_, self.readout_.predict, is_classifier(self)
        )
        engine = trained.engine_for(self._engine(), signals)
        warn_of_unknown_noise(source_of(self.engine_), source_of(engine))
        return engine


def _readout_has(method: str) -> Callable[[_Predictor], bool]:
    return lambda model: model.readout is None or hasattr(model.readout, method)


class ReservoirClassifier(ClassifierMixin, _Predictor):
    """Tells classes of signals apart by their `ReservoirFeatures`.

    Args:
        readout: any scikit-learn classifier. By default ridge on standardised features. Its
            penalty and its probabilities come from leave-one-out on the training signals.

    Attributes:
        classes_: after `fit`, the labels in sorted order.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the signals through the engine, and train the readout on their labels.

        Args:
            X: the signals, in any of the shapes that docs/estimators.md lists.
            y: each signal's class.
        """
        labels = column_or_1d(_checked_y(y), warn=True)
        check_classification_targets(labels)
        require_classes(labels)
        self._fit(X, labels, ridge_classifier("signed"))
        self.classes_ = self.readout_.classes_
        return self

    @available_if(_readout_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The readout's score for each class or, with two classes, for the second one.

        Args:
            X: signals with the same channels as in `fit`. Their length may differ.
        """
        features = self._features(X)
        return self.readout_.decision_function(features)

    @available_if(_readout_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, in the order of `classes_`.

        Args:
            X: signals with the same channels as in `fit`. Their length may differ.
        """
        features = self._features(X)
        return self.readout_.predict_proba(features)


class ReservoirRegressor(RegressorMixin, _Predictor):
    """Predicts numbers from each signal's `ReservoirFeatures`.

    Args:
        readout: any scikit-learn regressor. By default ridge on standardised features, with its
            penalty chosen by leave-one-out on the training signals.
    """

    _needs_sizes = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the signals through the engine, and train the readout on their targets.

        Args:
            X: the signals, in any of the shapes that docs/estimators.md lists.
            y: a number for each signal, or a row of them.
        """
        targets = as_real_array(_checked_y(y), "y")
        if targets.ndim not in (1, 2) or not np.isfinite(targets).all():
            raise InputError("y must hold a finite number, or a row of them, for each signal")
        self._fit(X, targets, ridge_regressor("signed"))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _is_table(signals: Signals) -> bool:
    """Whether the signals form a table, whose columns scikit-learn counts as features."""
    return {signal.shape for signal in signals} == {(len(signals[0]), 1)}


def _as_table(X: Any, signals: Signals) -> Any:
    """The signals as scikit-learn's checks take them. A data frame stays one, for its headings."""
    return X if hasattr(X, "columns") else [signal[:, 0] for signal in signals]


def _require_same_circuits_in_every_fold(
    protocol: Protocol, scaling: InputScaling, signals: Signals
) -> None:
    again = "would differ between folds, so a signal would be paid for again in each"
    if depends_on_training_data(scaling, signals[0].shape[1]):
        raise InputError(
            f'scaling fitted to the training data {again}; set `input_scaling` to "per_signal" or '
            "to a range (low, high)"
        )
    if uses_mean_signal(protocol):
        raise InputError(f'the view "deviation" {again}; leave it out')
    if len({protocol.fitted([signal]) for signal in signals}) > 1:
        raise InputError(
            f"these signals differ in length, and the default windows {again}; give Windows its "
            "lengths, stride and n_segments, or Scales its strides"
        )


def _checked_array(X: Any) -> Any:
    """X as floats, if it is a plain array. Lists, data frames and masked arrays pass unchanged."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    if type(X) is np.ndarray and X.dtype == object:
        return X if X.ndim == 1 else _checked(np.where(pd.isna(X), np.nan, X), dtype=float)
    return _checked(X, dtype=float) if type(X) is np.ndarray or issparse(X) else X


def _checked_y(y: Any) -> np.ndarray:
    """y as an array. Raises InputError if it is missing, empty or complex."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    return _checked(y, dtype=None, ensure_2d=False, input_name="y")


def _checked(values: Any, **options: Any) -> np.ndarray:
    """An array that has passed scikit-learn's own check, whose messages its users know."""
    try:
        return check_array(values, allow_nd=True, ensure_all_finite=False, **options)
    except ValueError as error:
        raise InputError(str(error)) from error
