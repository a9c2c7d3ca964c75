"""Surrogates of a linear Gaussian process, seen directly or through a monotone distortion."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from qrc_hw.learning.distortion import Distortion
from qrc_hw.learning.rings import Ring
from qrc_hw.parallel import parallel_map

_AT_ONCE = 16
_MOST_ITERATIONS = 200


def many(
    series: np.ndarray, null: str, count: int, seed: np.random.SeedSequence, as_it_comes: bool
) -> Iterator[list[np.ndarray]]:
    """Standardised surrogates with the series' gaps, a few at a time.

    Each is made from a ring of its own, so that they also differ in what the series does not show.

    Args:
        null: "ft" or "iaaft". The latter is made of the series with its distortion undone.
        as_it_comes: make them of the series itself, as the paper does. It then has no gaps.
    """
    rng, seeds = np.random.default_rng(seed), seed.spawn(count)
    make = fourier_surrogate if null == "ft" else iaaft_surrogate
    distortion = Distortion(series, rng) if null == "iaaft" and not as_it_comes else None
    ring = None if as_it_comes else Ring(distortion.undone if distortion else series, rng)
    for start in range(0, count, _AT_ONCE):
        jobs = [
            (ring.draw(rng) if ring else series, np.random.default_rng(own))
            for own in seeds[start : start + _AT_ONCE]
        ]
        made = np.array([whole[: len(series)] for whole in parallel_map(make, jobs, null)])
        if distortion:
            made = distortion.applied(made)
        made[:, np.isnan(series)] = np.nan
        yield [(one - np.nanmean(one)) / max(np.nanstd(one), 1e-12) for one in made]


def fourier_surrogate(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A surrogate with the series' periodogram, and random phases."""
    spectrum = fft.rfft(series)
    free = slice(1, (len(series) + 1) // 2)
    spectrum[free] *= np.exp(2j * np.pi * rng.random(len(spectrum[free])))
    return fft.irfft(spectrum, len(series))


def iaaft_surrogate(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A surrogate with the series' values, and nearly its periodogram."""
    amplitudes, values = np.abs(fft.rfft(series)), np.sort(series)
    surrogate, order = rng.permutation(series), np.arange(len(series))
    for _ in range(_MOST_ITERATIONS):
        spectrum = fft.rfft(surrogate)
        spectrum *= amplitudes / np.abs(spectrum).clip(min=1e-300)
        previous, order = order, fft.irfft(spectrum, len(series)).argsort()
        surrogate[order] = values
        if np.array_equal(order, previous):
            break
    return surrogate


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
    """Holm's corrected p-values, whose level bounds the chance of any false rejection."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)]
