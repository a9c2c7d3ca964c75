"""Forecasts beside their baselines: `python -m benchmarks.forecast [SANTA FE .npy]`."""

import sys

import numpy as np

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.tasks.forecast.result import ForecastResult
from qrc_hw.workflow.budget import DEFAULT_SECONDS

STREAMING = qrc.Experiment.preset("streaming", "forecast")
BASELINES = ("echo_state", "linear", "persistence")
SEEDS = range(5, 10)


def restarted(tasks: dict) -> None:
    rows = []
    for name, (series, ahead) in tasks.items():
        exact = qrc.forecast(series, ahead)
        engines = [qrc.EmulatorEngine(qrc.Compressed(), shots, 0) for shots in (16_384, 256)]
        sampled = [
            qrc.forecast(series, ahead, engine=e, gains=[exact.gain]).nmse() for e in engines
        ]
        scores = (exact.nmse(), *sampled, *map(exact.nmse, BASELINES))
        rows.append([name, *(f"{nmse:.2g}" for nmse in scores)])
    print_table(["NMSE", "exact", "16,384 shots", "256 shots", *BASELINES], rows)


def within_a_minute(experiment: qrc.Experiment) -> ForecastResult:
    return qrc.run(qrc.within_budget(experiment, DEFAULT_SECONDS))


def row(name: str, results: list[ForecastResult], score=ForecastResult.nmse) -> list[str]:
    """Means over the results, and the range of ours."""
    ours, cost = [score(result, "reservoir") for result in results], results[0].cost
    others = [np.mean([score(result, method) for result in results]) for method in BASELINES]
    spread = f" ({min(ours):.2g} to {max(ours):.2g})" if len(ours) > 1 else ""
    spent = f"{cost['shots']:,} in {cost['qpu_seconds']:.0f} s" if cost else ""
    return [name, f"{np.mean(ours):.2g}{spread}", *(f"{each:.2g}" for each in others), spent]


def streamed(laser: np.ndarray | None) -> None:
    exact, rows = STREAMING.changed({"engine": "exact"}), []
    for n_sites in (8, 16):
        runs = [qrc.run(exact.changed({"reservoir.n_sites": n_sites, "seed": s})) for s in SEEDS]
        rows.append(row(f"NARMA-10, exact, {n_sites} sites", runs))
    current = {"data.source": "equalisation", "task.readings": [1], "shots": 19_500}
    runs = [qrc.run(STREAMING.changed(current | {"seed": seed})) for seed in SEEDS]
    rows.append(row("equalisation, rehearsed: symbol error", runs, ForecastResult.symbol_error))
    for first in () if laser is None else range(0, 10_000, 2000):
        data = qrc.datasets.Series(laser[first : first + 2000].reshape(-1, 1))
        own = [
            qrc.Experiment.of(data, each.changed({"task.train_fraction": 0.7}))
            for each in (exact, STREAMING)
        ]
        rows.append(row(f"laser from {first}, exact", [qrc.run(own[0])]))
        rows.append(row(f"laser from {first}, rehearsed", [within_a_minute(own[1])]))
    print_table(["streaming", "reservoir", *BASELINES, "shots"], rows)


def main() -> None:
    laser = np.load(sys.argv[1]).ravel().astype(float) if sys.argv[1:] else None
    streamed(laser)
    tasks = {
        "NARMA-10": (qrc.datasets.narma(), 1),
        "Mackey–Glass, 17 ahead": (qrc.datasets.mackey_glass(), 17),
    }
    restarted(tasks if laser is None else tasks | {"Santa Fe laser": (laser[:3000], 1)})


if __name__ == "__main__":
    main()
