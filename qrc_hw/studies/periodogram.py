"""The Lomb–Scargle periodogram of a series with gaps."""

import numpy as np
from scipy import fft

from qrc_hw.datasets.containers import Series

_OVERSAMPLING = 5


def lomb_scargle(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies up to Nyquist's, and the share of the variance that a sinusoid explains at each.

    On a regular grid the sums are Fourier transforms, so this takes n·log n where SciPy's takes n².
    """
    x, present = series.one_channel(), series.present
    centred = np.where(present, x - np.nanmean(x), 0.0)
    size = fft.next_fast_len(_OVERSAMPLING * len(x))
    bins = np.arange(_OVERSAMPLING, size // 2 - _OVERSAMPLING)
    data, window = fft.fft(centred, size)[bins], fft.fft(present, size)[2 * bins]
    data *= np.exp(-0.5j * np.angle(window))
    n, overlap = present.sum(), np.abs(window).clip(max=present.sum() - 1e-9)
    explained = 2 * (data.real**2 / (n + overlap) + data.imag**2 / (n - overlap))
    return bins / size / series.cadence, explained / (centred**2).sum()
