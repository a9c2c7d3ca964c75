"""scikit-learn estimators.

X is (n_signals, n_steps[, n_channels]), or a list of any lengths. NaN or a masked value is a gap.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols import Protocol, Windows
from qrc_hw.learning.readouts import require_classes, ridge_classifier, ridge_regressor
from qrc_hw.learning.scaling import (
    DEFAULT_SCALING,
    InputScaling,
    Signals,
    depends_on_training_data,
    signal_list,
)
from qrc_hw.model.feed import as_real_array
from qrc_hw.model.observable_choice import DEFAULT_OBSERVABLES, ObservableChoice
from qrc_hw.model.reservoir import Reservoir

DEFAULT_RESERVOIR = Reservoir.aah(delta=0.5, dissipation=None)
_DEFAULTS: dict[str, Any] = {
    "reservoir": DEFAULT_RESERVOIR,
    "protocol": Windows(),
    "engine": ExactEngine(),
}


class _ReservoirEstimator(BaseEstimator):
    def __init__(
        self,
        reservoir: Reservoir | None = None,
        protocol: Protocol | None = None,
        engine: Engine | None = None,
        input_scaling: InputScaling = DEFAULT_SCALING,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
    ) -> None:
        self.reservoir = reservoir
        self.protocol = protocol
        self.engine = engine
        self.input_scaling = input_scaling
        self.observables = observables

    def set_params(self, **params: Any) -> Self:
        """Also takes fields of the parts, such as `protocol__n_windows` or `engine__shots`."""
        nested: dict[str, dict[str, Any]] = {}
        for key in list(params):
            part, _, name = key.partition("__")
            if name and part in _DEFAULTS:
                nested.setdefault(part, {})[name] = params.pop(key)
        super().set_params(**params)
        for part, changes in nested.items():
            value = self._part(part)
            known = [field.name for field in fields(value)] if is_dataclass(value) else []
            for name in changes:
                check_choice(f"a parameter of {part}", name, known)
            setattr(self, part, replace(value, **changes))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _part(self, name: str) -> Any:
        return _DEFAULTS[name] if getattr(self, name) is None else getattr(self, name)

    def _fit_features(self, signals: Signals) -> None:
        if getattr(self.engine, "costs_qpu_time", False):
            _require_same_circuits_in_every_fold(
                self._part("protocol"), self.input_scaling, signals
            )
        feature_map = FeatureMap.fit(
            self._part("reservoir"),
            self._part("protocol"),
            self.input_scaling,
            signals,
            self.observables,
        )
        feature_map.check(signals)
        self.feature_map_ = feature_map

    def _features(self, X: ArrayLike | Signals) -> np.ndarray:
        check_is_fitted(self)
        return self.feature_map_.transform(signal_list(X), self._part("engine"))


class ReservoirFeatures(TransformerMixin, _ReservoirEstimator):
    """The mean and standard deviation of every observable, over a signal's readings.

    Args:
        reservoir: by default a closed AAH chain of 8 sites with Δ = 0.5.
        protocol: `Windows()` by default, or `Continuous()`.
        engine: `ExactEngine()` by default.
        input_scaling: what is mapped to [−1, 1]. "per_signal": each channel of each signal, as in
            the paper. "per_channel": each channel's range in the training data. (low, high): that
            range. None: signals are used as given. "auto": per signal for one channel, and per
            channel for several.
        observables: as for `Engine.run`.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the scaling and the default windows to these signals. No circuit runs yet."""
        self._fit_features(signal_list(X))
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Run the signals through the engine, and return (n_signals, n_features)."""
        return self._features(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each feature: its window, segment, statistic, node and observable."""
        check_is_fitted(self)
        return np.array(self.feature_map_.names(), dtype=object)


class _Predictor(_ReservoirEstimator):
    def __init__(
        self,
        reservoir: Reservoir | None = None,
        protocol: Protocol | None = None,
        engine: Engine | None = None,
        input_scaling: InputScaling = DEFAULT_SCALING,
        readout: BaseEstimator | None = None,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
    ) -> None:
        super().__init__(reservoir, protocol, engine, input_scaling, observables)
        self.readout = readout

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Run the signals through the engine, and return the readout's answer for each."""
        features = self._features(X)
        return self.readout_.predict(features)

    def _fit(self, X: ArrayLike, targets: np.ndarray, default: BaseEstimator) -> None:
        signals = signal_list(X)
        if len(signals) != len(targets):
            raise InputError(f"X holds {len(signals)} signals, but y has {len(targets)} values")
        readout = clone(default if self.readout is None else self.readout)
        self._fit_features(signals)
        self.readout_ = readout.fit(self._features(signals), targets)


class ReservoirClassifier(ClassifierMixin, _Predictor):
    """Tells classes of signals apart by their `ReservoirFeatures`, whose arguments it takes.

    Args:
        readout: any scikit-learn classifier. By default ridge on standardised features, with its
            penalty chosen by leave-one-out on the training signals.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the signals through the engine, and train the readout on their labels."""
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        require_classes(labels)
        self._fit(X, labels, ridge_classifier())
        self.classes_ = self.readout_.classes_
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The readout's score for each class or, with two classes, for the second one."""
        features = self._features(X)
        return self.readout_.decision_function(features)


class ReservoirRegressor(RegressorMixin, _Predictor):
    """Predicts numbers from each signal's `ReservoirFeatures`, whose arguments it takes.

    Args:
        readout: any scikit-learn regressor. By default ridge on standardised features, with its
            penalty chosen by leave-one-out on the training signals.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the signals through the engine, and train the readout on their targets."""
        targets = as_real_array(y, "y")
        if targets.ndim not in (1, 2) or not np.isfinite(targets).all():
            raise InputError("y must hold a finite number, or a row of them, for each signal")
        self._fit(X, targets, ridge_regressor())
        return self


def _require_same_circuits_in_every_fold(
    protocol: Protocol, scaling: InputScaling, signals: Signals
) -> None:
    again = "would differ between folds, so a signal would be paid for again in each"
    if depends_on_training_data(scaling, signals[0].shape[1]):
        raise InputError(
            f'scaling fitted to the training data {again}; set input_scaling to "per_signal" or '
            "to a range (low, high)"
        )
    if len({protocol.fitted([signal]) for signal in signals}) > 1:
        raise InputError(
            f"these signals differ in length, and the default windows {again}; give Windows its "
            "lengths, stride and n_segments"
        )
