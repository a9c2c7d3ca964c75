"""Surrogates of a linear Gaussian process, seen directly or through a monotone distortion."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse
from scipy.sparse.linalg import spsolve

from qrc_hw.learning.gaps import whole_window_starts

_AR_ORDER = 15
_MATCHED_SAMPLES = 4
_SMALL_PRIMES = math.lcm(*range(1, 100))  # lengths made of these transform quickly


def fourier_surrogate(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same periodogram, with random phases."""
    spectrum = fft.rfft(series)
    free = slice(1, (len(series) + 1) // 2)
    spectrum[free] *= np.exp(2j * np.pi * rng.random(len(spectrum[free])))
    return fft.irfft(spectrum, len(series))


def iaaft_surrogate(
    series: np.ndarray, rng: np.random.Generator, iterations: int = 200
) -> np.ndarray:
    """The same values, and nearly the same periodogram."""
    amplitudes, values = np.abs(fft.rfft(series)), np.sort(series)
    surrogate, order = rng.permutation(series), np.arange(len(series))
    for _ in range(iterations):
        spectrum = fft.rfft(surrogate)
        spectrum *= amplitudes / np.abs(spectrum).clip(min=1e-300)
        previous, order = order, fft.irfft(spectrum, len(series)).argsort()
        surrogate[order] = values
        if np.array_equal(order, previous):
            break
    return surrogate


def matched_ends(series: np.ndarray) -> slice:
    """The stretch, at least four fifths of the whole, whose end best runs on into its start.

    A Fourier transform joins the ends, and would spread a jump there over the whole surrogate as
    noise. Only lengths that transform quickly are tried.
    """
    spare, snippets = min(1000, len(series) // 5), sliding_window_view(series, _MATCHED_SAMPLES)
    best, least = slice(0, len(series)), np.inf
    for length in range(len(series) - spare, len(snippets)):
        if pow(_SMALL_PRIMES, 20, length) == 0:
            jumps = snippets[length:] - snippets[:-length]
            # Differences too, since a kink is what shows in a smooth series.
            mismatch = sum((np.diff(jumps, n) ** 2).sum(axis=1) for n in range(3))
            mismatch = np.nan_to_num(mismatch, nan=np.inf)
            if mismatch.min() < least:
                best, least = slice(mismatch.argmin(), mismatch.argmin() + length), mismatch.min()
    return best


def bridged(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With each gap drawn from an autoregression of the data, given the samples on both sides.

    Only the making of surrogates sees this. A smooth or straight fill would change the spectrum.
    """
    missing, centre = np.isnan(series), np.nanmean(series)
    if not missing.any():
        return series
    x = np.where(missing, 0.0, series - centre)
    rows = sliding_window_view(x, _AR_ORDER + 1)[whole_window_starts(~missing, _AR_ORDER + 1)]
    taps = np.append(-np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0], 1.0)
    noise = np.sqrt(((rows @ taps) ** 2).sum() / (len(rows) - _AR_ORDER))
    whiten = sparse.diags_array(
        taps, offsets=range(len(taps)), shape=(len(x) - _AR_ORDER, len(x))
    ).tocsc()
    unknown, innovations = whiten[:, missing], rng.normal(0, noise, whiten.shape[0])
    normal = unknown.T @ unknown + 1e-12 * sparse.eye_array(int(missing.sum()))
    x[missing] = spsolve(normal.tocsc(), unknown.T @ (innovations - whiten @ x))
    return x + centre


def rank_test(features: np.ndarray) -> tuple[float, float]:
    """z and p of row 0, by each row's standardised distance from the mean of the others."""
    n, centred = len(features), features - features.mean(axis=0)
    centred = centred[:, centred.std(axis=0) > 1e-12]
    offsets = centred * n / (n - 1)
    variances = ((centred**2).sum(axis=0) - centred * offsets) / (n - 2)
    distances = np.sqrt((offsets**2 / variances.clip(min=1e-30)).sum(axis=1))
    z = (distances[0] - distances[1:].mean()) / max(distances[1:].std(ddof=1), 1e-12)
    return float(z), float((distances >= distances[0]).mean())


def holm(p_values: np.ndarray) -> np.ndarray:
    """Corrected so that the chance of any false rejection among them is at most their level."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)]
