"""Classical classifiers that see the same scaled signals as the reservoir."""

import numpy as np
from scipy.signal import periodogram
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.learning.gaps import present_steps
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.scaling import Signals

DESCRIPTIONS = {
    "std": "standard deviation",
    "spectrum": "ridge on log spectrum",
    "raw": "ridge on raw samples",
}


def baselines(signals: Signals) -> dict[str, tuple[np.ndarray, BaseEstimator]]:
    """Each baseline's features and its unfitted classifier.

    The spectrum and the raw samples need one length and no gaps, so for them signals are
    stretched, and gaps bridged by straight lines.
    """
    steps = [np.flatnonzero(present_steps(signal)) for signal in signals]
    length = int(np.median([present[-1] + 1 for present in steps]))
    aligned = np.array([_stretched(*pair, length) for pair in zip(signals, steps, strict=True)])
    power = periodogram(aligned, window="hann", axis=1)[1]
    # On one feature, ridge cannot single out a middle class; logistic regression can.
    threshold = make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))
    return {
        "std": (np.array([np.nanstd(signal, axis=0) for signal in signals]), threshold),
        "spectrum": (np.log(power + 1e-12).reshape(len(signals), -1), ridge_classifier()),
        "raw": (aligned.reshape(len(signals), -1), ridge_classifier()),
    }


def _stretched(signal: np.ndarray, present: np.ndarray, length: int) -> np.ndarray:
    grid = np.linspace(0, present[-1], length)
    return np.column_stack([np.interp(grid, present, channel) for channel in signal[present].T])
