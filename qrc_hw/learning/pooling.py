"""From many readings to one row of features."""

import numpy as np


def pool(values: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """The mean of each column of (n_samples, n_columns), then its standard deviation.

    Shot noise adds to the spread between samples, so its expected share is taken out of the
    variance, which is then clipped at zero.
    """
    n_samples = len(values)
    variance = values.var(axis=0) - (stderr**2).mean(axis=0) * (n_samples - 1) / n_samples
    return np.concatenate([values.mean(axis=0), np.sqrt(variance.clip(min=0.0))])
