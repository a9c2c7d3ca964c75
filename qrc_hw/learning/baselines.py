"""Classical classifiers that see the same scaled signals as the reservoir."""

import numpy as np
from scipy.signal import periodogram
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.scaling import Signals

DESCRIPTIONS = {
    "std": "standard deviation",
    "spectrum": "ridge on log spectrum",
    "raw": "ridge on raw samples",
}


def baselines(signals: Signals) -> dict[str, tuple[np.ndarray, BaseEstimator]]:
    """Each baseline's features and its unfitted classifier. Unequal lengths are stretched."""
    length = int(np.median([len(signal) for signal in signals]))
    aligned = np.array([_stretched(signal, length) for signal in signals])
    power = periodogram(aligned, window="hann", axis=1)[1]
    # On one feature, ridge cannot single out a middle class; logistic regression can.
    threshold = make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))
    return {
        "std": (np.array([signal.std(axis=0) for signal in signals]), threshold),
        "spectrum": (np.log(power + 1e-12).reshape(len(signals), -1), ridge_classifier()),
        "raw": (aligned.reshape(len(signals), -1), ridge_classifier()),
    }


def _stretched(signal: np.ndarray, length: int) -> np.ndarray:
    grid, samples = np.linspace(0, len(signal) - 1, length), np.arange(len(signal))
    return np.column_stack([np.interp(grid, samples, channel) for channel in signal.T])
