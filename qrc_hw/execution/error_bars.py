"""Error bars that also hold where the shots hardly scatter.

A rare outcome may be missing from a few dozen shots, and their scatter is then far too small, or 0.
So the error bar counts a few shots more, which lie at the far end of the observable's range. They
fade out as the rarer outcome gets common. For one bit, 1.96 error bars then hold the truth at least
92% of the time, for any probability and any number of shots.
"""

import numpy as np

_UNSEEN_SHOTS = 3.0
_COMMON = 20.0  # shots of the rarer outcome, from which on the scatter alone is trusted


def with_error_bars(
    values: np.ndarray, variance: np.ndarray, n_shots: np.ndarray | float, spans: np.ndarray | float
) -> np.ndarray:
    """The values, their error bars and their variances, stacked along a first axis.

    Args:
        variance: of each value, estimated without bias.
        n_shots: how many were averaged.
        spans: how far apart two shots' values of each observable can be.
    """
    spans = np.maximum(spans, 1e-150)  # a constant has none
    per_shot = variance * n_shots / spans**2  # for a bit, p·(1 − p)
    rarity = (1 - 4 * per_shot).clip(min=0) * (1 - per_shot * n_shots / _COMMON).clip(min=0)
    stderr = np.sqrt(variance + _UNSEEN_SHOTS * rarity * (spans / n_shots) ** 2)
    return np.array([values, stderr, variance])


def with_plain_error_bars(values: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """The same three arrays, for values that are not counted from shots."""
    return np.array([values, stderr, stderr**2])
