"""False alarms and power of the screen: `python -m benchmarks.screen [LIGHT CURVE] [N_SERIES]`.

Series have 1,500 samples and, where stated, the light curve's first gaps. With 20 surrogates, a
valid test rejects 1 in 21.
"""

import sys
from itertools import product

import numpy as np
from scipy.signal import lfilter

import qrc_hw as qrc

LENGTH = 1500


def linear(radius: float, rng: np.random.Generator) -> np.ndarray:
    """AR(2) with a period of 25.8 samples."""
    poles = [1, -2 * radius * np.cos(2 * np.pi / 25.8), radius**2]
    x = lfilter([1], poles, rng.normal(size=LENGTH + 10_000))[-LENGTH:]
    return x / x.std()


def henon(rng: np.random.Generator) -> np.ndarray:
    x = list(rng.uniform(0, 0.1, 2))
    for _ in range(LENGTH + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-LENGTH:])


def rejected(series: list[np.ndarray], null: str, preset: str = "hardware") -> str:
    results = [
        qrc.screen([x], n_surrogates=20, preset=preset, nulls=[null], seed=seed)[0]
        for seed, x in enumerate(series)
    ]
    return f"{np.mean([result.scores[f'p_{null}'] <= 0.05 for result in results]):.1%}"


def main() -> None:
    n_series, rng = int(sys.argv[2]) if sys.argv[2:] else 200, np.random.default_rng(0)
    masks = {"no gaps": np.ones(LENGTH)}
    if sys.argv[1:]:
        masks["gaps"] = np.where(qrc.datasets.read_series(sys.argv[1])[0].present, 1, np.nan)[
            :LENGTH
        ]
    for (kind, radius), gaps in product({"broad-band": 0.6, "star-like": 0.999}.items(), masks):
        series = [linear(radius, rng) * masks[gaps] for _ in range(n_series)]
        distorted = [np.exp(x / 2) for x in series]
        found = rejected(series, "ft"), rejected(distorted, "iaaft")
        print(f"{kind}, {gaps}: Fourier {found[0]}, IAAFT on exp(x/2) {found[1]}", flush=True)
    series = [henon(rng) for _ in range(n_series // 4)]
    print(f"Hénon, IAAFT: {rejected(series, 'iaaft')}", flush=True)
    print(f"Hénon, IAAFT, the paper's recipe: {rejected(series, 'iaaft', 'paper')}")


if __name__ == "__main__":
    main()
