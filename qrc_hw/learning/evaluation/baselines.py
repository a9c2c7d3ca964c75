"""Classical methods that see the same scaled signals as the reservoir."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
from scipy.signal import periodogram
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols.windows import Continuous
from qrc_hw.learning.readouts import DEFAULT_READOUT, ridge_classifier, ridge_regressor
from qrc_hw.learning.signals import Signals, aligned, scale

DESCRIPTIONS = {
    "std": "standard deviation",
    "spectrum": "ridge on log spectrum",
    "raw": "ridge on raw samples",
    "window_products": "same windows, products of values",
    "window_random": "same windows, random features",
    "mean": "mean of the training set",
}


def baseline_features(
    signals: Signals, feature_map: FeatureMap
) -> Iterator[tuple[str, np.ndarray]]:
    """Each baseline's name and features, one at a time.

    The spectrum and the raw samples need one length and no gaps, so for them signals are
    stretched, and gaps bridged by straight lines.
    """
    signals = [scale(signal, feature_map.input_range) for signal in signals]
    samples = aligned(signals)
    power = periodogram(samples, window="hann", axis=1)[1]
    yield "std", np.array([np.nanstd(signal, axis=0) for signal in signals])
    yield "spectrum", np.log(power + 1e-12).reshape(len(signals), -1)
    yield "raw", samples.reshape(len(signals), -1)
    if not isinstance(feature_map.protocol, Continuous):
        yield "window_products", _pooled(signals, feature_map, _products)
        yield "window_random", random_window_features(signals, feature_map)


def random_window_features(scaled: Signals, feature_map: FeatureMap) -> np.ndarray:
    """The reservoir's windows and pooling, with a random feature for each of its observables."""
    random = partial(_random_features, count=len(feature_map.observables))
    return _pooled(scaled, feature_map, random)


def baseline_classifier(name: str, readout: str) -> BaseEstimator:
    """The readout of the named baseline, beside a reservoir with this kind of readout."""
    if name == "std":  # on one feature, ridge cannot single out a middle class
        # Ten times the scale is a hundredth of the penalty, whose name differs between versions.
        widened = FunctionTransformer(partial(np.multiply, 10.0))
        return make_pipeline(StandardScaler(), widened, LogisticRegression(max_iter=1000))
    return ridge_classifier(_fair(readout))


def baseline_regressor(readout: str) -> BaseEstimator:
    """The readout of any baseline's regression, beside a reservoir with this kind of readout."""
    return ridge_regressor(_fair(readout))


def _fair(readout: str) -> str:
    """The kind of readout that a baseline gets. The paper's penalty suits only its own features."""
    return DEFAULT_READOUT if readout == "paper" else readout


def _pooled(
    signals: Signals, feature_map: FeatureMap, read: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Features from the reservoir's own windows and pooling, with `read` in its place."""

    def features(signal: np.ndarray) -> np.ndarray:
        readings = ((cut, read(feature_map.pieces(cut, signal))) for cut in feature_map.cuts)
        return np.concatenate(
            [cut.pool(signal, values, np.zeros_like(values)) for cut, values in readings]
        )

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
