"""The linear model from which the screen draws whatever a series does not show."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrc_hw.learning.gaps import whole_window_starts

ORDER = 15


class Autoregression(NamedTuple):
    """The linear model from which surrogates draw whatever a series does not show.

    Attributes:
        taps: turn a run of ORDER + 1 samples into the innovation of its last one.
        noise: the standard deviation of the innovations.
    """

    taps: np.ndarray
    noise: float

    @classmethod
    def fit(cls, centred: np.ndarray) -> Self:
        """Fit by least squares, to every run of ORDER + 1 samples that has no NaN."""
        starts = whole_window_starts(np.isfinite(centred), ORDER + 1)
        runs = sliding_window_view(centred, ORDER + 1)[starts]
        taps = np.append(-np.linalg.lstsq(runs[:, :-1], runs[:, -1], rcond=None)[0], 1.0)
        return cls(taps, float(np.sqrt(((runs @ taps) ** 2).sum() / (len(runs) - ORDER))))
