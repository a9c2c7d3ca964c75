"""From many readings to one row of features."""

import numpy as np

SUMMARIES = ("mean", "std", "low", "high", "share", "trend", "bend")
_TAIL = 10  # one reading in so many counts as low, and as many as high
_ROUNDING = 1e-9


def pool(values: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The mean of each column of (n_samples, n_columns), then its standard deviation.

    Shot noise adds each value's `variance` to the spread between samples. Its expected share is
    taken out, and what is left is clipped at zero.
    """
    n_samples = len(values)
    spread = values.var(axis=0) - variance.mean(axis=0) * (n_samples - 1) / n_samples
    return np.concatenate([values.mean(axis=0), np.sqrt(spread.clip(min=0.0))])


def summaries(values: np.ndarray) -> np.ndarray:
    """Each of SUMMARIES for each column of (n_windows, n_columns), whose rows are in time order.

    "low" and "high" are the means below the 10% and above the 90% quantile, which tell whether a
    pattern occurs anywhere, and "share" is that of the readings above the mean. "trend" and "bend"
    tell where it lies: they weigh early against late, and the ends against the middle. Quantiles
    are each signal's own, so nothing has to be fitted.
    """
    n_windows, mean = len(values), values.mean(axis=0)
    deviations, tail = values - mean, max(1, n_windows // _TAIL)
    ordered = np.sort(values.T, axis=1)
    phases = np.pi * (np.arange(n_windows) + 0.5) / n_windows
    return np.concatenate(
        [
            mean,
            np.sqrt(np.square(deviations).mean(axis=0)),
            ordered[:, :tail].mean(axis=1),
            ordered[:, -tail:].mean(axis=1),
            (deviations > _ROUNDING).mean(axis=0),
            np.cos(phases) @ deviations / n_windows,
            np.cos(2 * phases) @ deviations / n_windows,
        ]
    )
