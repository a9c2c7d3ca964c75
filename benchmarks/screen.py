"""False alarms and power of the screen: `python -m benchmarks.screen [N_SERIES]`.

Series have 1,500 samples. With 20 surrogates, an exact test rejects 1 linear series in 21.
"""

import sys
from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

import qrc_hw as qrc
from qrc_hw.learning.evaluation.intervals import share_interval

LENGTH = 1500
Family = Callable[[np.random.Generator], np.ndarray]


def autoregression(poles: list[float], rng: np.random.Generator) -> np.ndarray:
    x = lfilter([1], poles, rng.normal(size=LENGTH + 10_000))[-LENGTH:]
    return x / x.std()


def resonance(radius: float, rng: np.random.Generator, period: float = 25.8) -> np.ndarray:
    return autoregression([1, -2 * radius * np.cos(2 * np.pi / period), radius**2], rng)


def sharp_lines(rng: np.random.Generator) -> np.ndarray:
    """One to three, each half as strong as the last, that keep their phase for 1,000 samples."""
    periods = rng.uniform(6, 40, rng.integers(1, 4))
    return sum(resonance(0.999, rng, period) / 2**k for k, period in enumerate(periods))


def red_noise(rng: np.random.Generator) -> np.ndarray:
    """With a memory of 100 samples."""
    return autoregression([1, -0.99], rng)


def both(rng: np.random.Generator) -> np.ndarray:
    return sharp_lines(rng) + red_noise(rng)


def with_gaps(rng: np.random.Generator) -> np.ndarray:
    """One of those three, without 2% of its samples and two stretches of 25 and 60."""
    x = rng.choice([sharp_lines, red_noise, both])(rng)
    x[rng.random(LENGTH) < 0.02] = np.nan
    for length in (25, 60):
        x[rng.integers(LENGTH - length) :][:length] = np.nan
    return x


def distorted(rng: np.random.Generator) -> np.ndarray:
    """exp(x/2) of one of those four, or of a broad resonance."""
    family = rng.choice([sharp_lines, red_noise, both, with_gaps, lambda rng: resonance(0.6, rng)])
    return np.exp(family(rng) / 2)


def rounded(rng: np.random.Generator) -> np.ndarray:
    """A resonance, in steps of half its standard deviation."""
    return np.round(2 * resonance(0.9, rng))


def henon(rng: np.random.Generator) -> np.ndarray:
    x = list(rng.uniform(0, 0.1, 2))
    for _ in range(LENGTH + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-LENGTH:])


def is_rejected(family: Family, null: str, preset: str, seed: int) -> bool:
    series = family(np.random.default_rng([seed, *family.__name__.encode()]))
    (result,) = qrc.screen([series], n_surrogates=20, preset=preset, nulls=[null], seed=seed)
    return result.scores[f"p_{null}"] <= 0.05


def report(family: Family, null: str, n_series: int, preset: str = qrc.tasks.Screen.preset) -> None:
    jobs = (delayed(is_rejected)(family, null, preset, seed) for seed in range(n_series))
    share = float(np.mean(Parallel(n_jobs=-1)(jobs)))
    low, high = share_interval(share, n_series)
    what = f"{family.__name__}, {null}, preset {preset}"
    print(f"{what}: {share:.1%} of {n_series} ({low:.1%} to {high:.1%})", flush=True)


def main() -> None:
    n_series = int(sys.argv[1]) if sys.argv[1:] else 1000
    for family in (sharp_lines, red_noise, both, with_gaps):
        report(family, "ft", n_series)
        report(family, "iaaft", n_series)
    for family in (distorted, rounded):
        report(family, "iaaft", n_series)
    report(henon, "iaaft", n_series // 10)
    report(henon, "iaaft", n_series // 10, "paper")


if __name__ == "__main__":
    main()
