"""Classical classifiers that see the same scaled signals as the reservoir."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy.signal import periodogram
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.learning.features import FeatureMap, pool_signal
from qrc_hw.learning.gaps import present_steps
from qrc_hw.learning.protocols import Windows
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.scaling import Signals, scale

DESCRIPTIONS = {
    "std": "standard deviation",
    "spectrum": "ridge on log spectrum",
    "raw": "ridge on raw samples",
    "window_products": "same windows, products of values",
    "window_random": "same windows, random features",
}


def baselines(
    signals: Signals, feature_map: FeatureMap
) -> dict[str, tuple[np.ndarray, BaseEstimator]]:
    """Each baseline's features and its unfitted classifier.

    The spectrum and the raw samples need one length and no gaps, so for them signals are
    stretched, and gaps bridged by straight lines.
    """
    signals = [scale(signal, feature_map.input_range) for signal in signals]
    steps = [np.flatnonzero(present_steps(signal)) for signal in signals]
    length = int(np.median([present[-1] + 1 for present in steps]))
    aligned = np.array([_stretched(*pair, length) for pair in zip(signals, steps, strict=True)])
    power = periodogram(aligned, window="hann", axis=1)[1]
    # On one feature, ridge cannot single out a middle class; logistic regression can.
    threshold = make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))
    found = {
        "std": (np.array([np.nanstd(signal, axis=0) for signal in signals]), threshold),
        "spectrum": (np.log(power + 1e-12).reshape(len(signals), -1), ridge_classifier()),
        "raw": (aligned.reshape(len(signals), -1), ridge_classifier()),
    }
    if isinstance(feature_map.protocol, Windows):
        random = partial(_random_features, count=len(feature_map.observables))
        found["window_products"] = _pooled(signals, feature_map, _products), ridge_classifier()
        found["window_random"] = _pooled(signals, feature_map, random), ridge_classifier()
    return found


def _pooled(
    signals: Signals, feature_map: FeatureMap, read: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Features from the reservoir's own windows and pooling, with `read` in its place."""

    def features(signal: np.ndarray) -> np.ndarray:
        readings = [(cut, read(cut.pieces(signal))) for cut in feature_map.cuts]
        return np.concatenate([pool_signal(cut, values, 0 * values) for cut, values in readings])

    return np.array([features(signal) for signal in signals])


def _products(windows: np.ndarray) -> np.ndarray:
    """Each input value, and its product with the first one of its channel."""
    return np.hstack([windows, windows * windows[:, :1]]).reshape(len(windows), -1)


def _random_features(windows: np.ndarray, count: int) -> np.ndarray:
    """Cosines of fixed random sums of the input values."""
    values = windows.reshape(len(windows), -1)
    weights, phases = _random_weights(values.shape[1], count)
    return np.cos(values @ weights + phases)


@lru_cache(maxsize=16)
def _random_weights(n_values: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.normal(0, 3 / n_values**0.5, (n_values, count)), rng.uniform(0, 2 * np.pi, count)


def _stretched(signal: np.ndarray, present: np.ndarray, length: int) -> np.ndarray:
    grid = np.linspace(0, present[-1], length)
    return np.column_stack([np.interp(grid, present, channel) for channel in signal[present].T])
