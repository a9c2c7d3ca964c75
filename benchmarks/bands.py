"""Steady signals from a file, within a QPU minute: `python -m benchmarks.bands`."""

import time

import numpy as np

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.datasets import Dataset

SEEDS = range(30, 35)


def weak_band(
    frequency: float, n_signals: int, length: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Two channels of noise whose power falls as f^-1.5. One class has 9 times that in a band."""
    rng, frequencies = np.random.default_rng(seed), np.fft.rfftfreq(length)
    labels, in_band = np.arange(n_signals) % 2, np.abs(frequencies - frequency) <= 0.03
    power = frequencies.clip(min=frequencies[1]) ** -1.5 * (1 + 8 * np.outer(labels, in_band))
    amplitudes = rng.normal(size=(*power.shape, 2, 2)) @ [1, 1j]
    return np.fft.irfft(np.sqrt(power)[..., None] * amplitudes, length, axis=1), labels


def signal_sets(seed: int) -> dict[str, Dataset]:
    duffing = qrc.datasets.duffing(seed=seed, random_phase=True)
    bands = {f"band at {f}": Dataset(*weak_band(f, 60, 100, seed)) for f in (0.2, 0.45)}
    return {"random-phase Duffing": Dataset(duffing.signals, duffing.labels), **bands}


def main() -> None:
    rows: dict[str, list[list[float]]] = {}
    for seed in SEEDS:
        for name, data in signal_sets(seed).items():
            setup = qrc.Experiment.of(data, qrc.PRESETS["multiscale"], seed=seed)
            start, experiment = time.perf_counter(), qrc.within_budget(setup, 60)
            seconds, result = time.perf_counter() - start, qrc.run(experiment)
            scores = result.scores()
            others = scores["baseline_window_random"], scores["baseline_spectrum"]
            exact = qrc.run(setup.changed({"engine": "exact"}))
            row = 100 * np.array([result.main.score, exact.main.score, *others])
            rows.setdefault(name, []).append([*row, seconds])
    headings = ["rehearsed", "exact, all windows", "random features", "log spectrum", "picking (s)"]
    lines = [
        [
            name,
            *(f"{m:.1f} ± {s:.1f}" for m, s in zip(np.mean(own, 0), np.std(own, 0), strict=True)),
        ]
        for name, own in rows.items()
    ]
    print_table(["% or seconds", *headings], lines)


if __name__ == "__main__":
    main()
