"""Default forecasts of series that leave their training range.

`python -m benchmarks.trends [FOLDER]` gives each error over that of the better of the linear model
and persistence. The target is at most 1.5, and 3 across a jump. FOLDER holds the public series.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.datasets import Choices
from qrc_hw.tasks.forecast.result import ForecastResult

SIZES = ((150, 1), (300, 1), (600, 1), (1500, 1), (600, 5))  # samples, and steps ahead
PUBLIC = {
    "co2_mm_mlo_2015.txt": Choices(columns="4", missing=-99.99),
    "ILINet.csv": Choices(columns="% WEIGHTED ILI"),
    "taylor.csv": Choices(),
    "nyc_taxi.csv": Choices(),
    "machine_temperature_system_failure.csv": Choices(repeated_times="keep"),
    "ETTh1.csv": Choices(columns="OT"),
}


def seeded_series(length: int, seed: int) -> dict[str, np.ndarray]:
    rng, steps = np.random.default_rng(seed), np.arange(length)
    noise, share = rng.normal(size=length), steps / length
    season = np.sin(2 * np.pi * steps / rng.uniform(8, 30))
    wave, memory = season + 0.05 * noise, lfilter([1], [1, -0.7], noise)

    def after(when: float) -> np.ndarray:
        return share >= when

    def at(when: float) -> np.ndarray:
        return steps == int(when * length)

    return {
        "line": 50 * share + 0.1 * noise,
        "line and season": 10 * share + wave,
        "parabola and season": 30 * share**2 + wave,
        "growth": np.exp(3 * share) * (1 + 0.1 * wave),
        "late drift": wave + 20 * (share - 0.7).clip(0),
        "late turn": 0.05 * noise - 100 * abs(share - 0.75),
        "growing season": season * (1 + 6 * (share - 0.66).clip(0)) + 0.05 * noise,
        "walk": noise.cumsum(),
        "walk with drift": (noise + 0.3).cumsum(),
        "walk of a price": np.exp((0.03 * noise + 0.003).cumsum()),
        "walk with heavy tails": rng.standard_t(2, length).cumsum(),
        "walk of a speed": noise.cumsum().cumsum(),
        "late outlier": wave + 20 * at(0.8),
        "late outlier in noise": noise + 30 * at(0.8),
        "early outlier": wave + 50 * at(0.3),
        "late jump": wave + 5 * after(0.8),
        "late jump, small": wave + after(0.8),
        "late jump, no noise": season + 5 * after(0.8),
        "late jump in noise": memory + 20 * after(0.85),
        "late jump in a trend": 10 * share + wave - 20 * after(0.75),
        "early jump": wave + 5 * after(0.4),
        "early and late jump": wave + 5 * after(0.4) + 5 * after(0.8),
    }


def over_the_best_baseline(result: ForecastResult) -> float:
    return result.nmse() / min(result.nmse("linear"), result.nmse("persistence"))


def seeded(first_seed: int) -> None:
    ratios: dict[str, list[str]] = {}
    for seed, (length, ahead) in enumerate(SIZES, first_seed):
        for name, series in seeded_series(length, seed).items():
            ratio = over_the_best_baseline(qrc.forecast(series, ahead))
            ratios.setdefault(name, []).append(f"{ratio:.2f}")
    headings = [f"{length}, {ahead} ahead" for length, ahead in SIZES]
    print_table(["series", *headings], [[name, *row] for name, row in ratios.items()])


def public(folder: Path) -> None:
    rows = []
    for name, choices in PUBLIC.items():
        (series,) = qrc.datasets.read_series(folder / name, choices=choices)
        start, result = time.perf_counter(), qrc.forecast(series)
        methods = "reservoir", "without_reservoir", "echo_state", "linear"
        errors = [
            f"{result.relative_error(m):.3g}" if m in result.predictions else "" for m in methods
        ]
        ratio, seconds = over_the_best_baseline(result), time.perf_counter() - start
        rows.append([name, result.remedy, *errors, f"{ratio:.2f}", f"{seconds:.0f}"])
    print_table(["over persistence", "remedy", *methods, "over the best", "s"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        public(Path(sys.argv[1]))
    seeded(first_seed=100)
