"""Forecasts of many steps, by default settings: `python -m benchmarks.horizon [FOLDER]`.

The targets are 10 Lyapunov times on Lorenz's system, a coverage of 85 to 95%, at most 1.1 times the
linear model's error on ETTh1, and at most 3 times reservoirpy's time for a step. FOLDER holds the
public series.
"""

import sys
import time
from pathlib import Path

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge
from scipy.integrate import solve_ivp

import qrc_hw as qrc
from benchmarks.forecast import within_a_minute
from benchmarks.timing import wall_seconds
from benchmarks.trends import PUBLIC
from qrc_hw.cli.output import print_table
from tests.forecasting.test_closed_loop import off_the_return_map

N_TRAINING = 2000
METHODS = ("reservoir", "next_generation", "echo_state", "linear", "persistence")
FREE_RUNNING = qrc.Experiment.preset("free_running", "forecast")


def chen(_, state):
    x, y, z = state
    return 35 * (y - x), -7 * x - x * z + 28 * y, x * y - 3 * z


def halvorsen(_, state):
    following, last = np.roll(state, -1), np.roll(state, -2)
    return -1.27 * state - 4 * following - 4 * last - following**2


def thomas(_, state):
    return np.sin(np.roll(state, -1)) - 0.18 * state


def lorenz_96(_, state):
    return (np.roll(state, -1) - np.roll(state, 2)) * np.roll(state, 1) - state + 8


def flow(rule, n_channels: int, dt: float, length: int) -> tuple[np.ndarray, float]:
    """Samples of an attractor, and its exponent per step from a neighbour that is kept close."""

    def after(state: np.ndarray, times: np.ndarray) -> np.ndarray:
        return solve_ivp(rule, (0, times[-1]), state, "DOP853", times, rtol=1e-12, atol=1e-12).y.T

    start = np.random.default_rng(0).uniform(-1, 1, n_channels)
    values = after(start, dt * np.arange(1000, 1000 + length))
    gap, growth = np.ones(n_channels) / np.sqrt(n_channels), []
    for here, there in zip(values[:-20:20], values[20::20], strict=True):
        gap = (after(here + 1e-6 * gap, np.array([20 * dt]))[0] - there) / 1e-6
        growth.append(np.log(np.linalg.norm(gap)) / 20)
        gap /= np.linalg.norm(gap)
    return values, float(np.mean(growth))


def with_exponent(series: qrc.datasets.Series) -> tuple[np.ndarray, float]:
    return series.values, series.lyapunov * series.cadence


def experiment_on(
    values: np.ndarray, exponent: float, horizon: int, changes: dict | None = None
) -> qrc.Experiment:
    task = {"task.horizon": horizon, "task.lyapunov": exponent}
    task["task.train_fraction"] = N_TRAINING / len(values)
    setup = FREE_RUNNING.changed(task | (changes or {}))
    return qrc.Experiment.of(qrc.datasets.as_series(values), setup)


def valid_times(name: str, result) -> list[str]:
    paths = result.paths
    cells = [
        f"{'≥ ' if paths.valid_steps(each) >= paths.horizon else ''}{paths.valid_time(each):.3g}"
        for each in METHODS
    ]
    return [name, *cells, str(len(paths.starts)), str(paths.n_diverged)]


def chaotic_systems() -> None:
    length, datasets = 8000, qrc.datasets
    lorenz, exponent = with_exponent(datasets.lorenz(length, seed=11))
    noise = np.random.default_rng(0).normal(0, 0.01 * lorenz.std(axis=0), lorenz.shape)
    systems = {
        "Lorenz": (lorenz, exponent),
        "Lorenz, dt = 0.1": with_exponent(datasets.lorenz(length, 11, 0.1)),
        "Lorenz, x alone": (lorenz[:, :1], exponent),
        "Lorenz, 1% noise": (lorenz + noise, exponent),
        "Rössler": with_exponent(datasets.rossler(length, seed=11)),
        "Hénon": with_exponent(datasets.henon(length, seed=11)),
        "Chen": flow(chen, 3, 0.01, length),
        "Halvorsen": flow(halvorsen, 3, 0.03, length),
        "Thomas": flow(thomas, 3, 0.5, length),
        "Lorenz-96, 5 sites": flow(lorenz_96, 5, 0.04, length),
    }
    rows = []
    for name, (values, per_step) in systems.items():
        horizon = round((40 if name == "Hénon" else 25) / per_step)
        rows.append(valid_times(name, qrc.run(experiment_on(values, per_step, horizon))))
    print_table(["Lyapunov times", *METHODS, "starts", "diverged"], rows)


def against_noise() -> None:
    lorenz, exponent = with_exponent(qrc.datasets.lorenz(3000, seed=11))
    rows = []
    for shots in (10**9, 10**7, 10**5, 10**3):
        ideal_gates = {"engine": "emulator", "device": "none", "shots": shots}
        rows.append(
            valid_times(
                f"{shots:,} shots", qrc.run(experiment_on(lorenz, exponent, 400, ideal_gates))
            )
        )
    result = within_a_minute(experiment_on(lorenz, exponent, 400, {"engine": "emulator"}))
    rows.append(valid_times(f"rehearsed, direct, {result.cost['shots']:,} shots", result))
    print_table(["Lyapunov times", *METHODS, "starts", "diverged"], rows)


def free_runs() -> None:
    rows = []
    for seed in range(20, 25):
        whole = qrc.datasets.lorenz(N_TRAINING + 50_000, seed).values
        forecaster = qrc.ReservoirForecaster().fit(whole[:N_TRAINING])
        run = forecaster.predict(50_000)
        another = qrc.datasets.lorenz(50_000, seed + 100).values
        spread = np.abs(run.std(axis=0) / whole.std(axis=0) - 1).max()
        misses = (f"{off_the_return_map(each[:, 2], whole[:, 2]):.3f}" for each in (run, another))
        rows.append([str(seed), str(forecaster.diverged_at_), f"{spread:.1%}", *misses])
    print_table(["seed", "diverged at", "error of σ", "off the map", "a true orbit's"], rows)


def step_against_reservoirpy(n_steps: int = 5000) -> None:
    values, rows = qrc.datasets.lorenz(N_TRAINING, seed=11).values, []
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    for lengths in (None, [1, 2, 3, 4, 6, 8, 12, 16]):
        forecaster = qrc.ReservoirForecaster(lengths=lengths).fit(values)
        size = forecaster.model_.readings.sizes[-1]
        network = Reservoir(size, sr=0.9, input_scaling=0.3, seed=0) >> Ridge(1e-6)
        network.fit(scaled[:-1], scaled[1:], warmup=100)

        def peer(network=network) -> None:
            latest = scaled[-1]
            for _ in range(n_steps):
                latest = network.step(latest)

        ours = wall_seconds(lambda forecaster=forecaster: forecaster.predict(n_steps), 3)
        theirs = wall_seconds(peer, 3)
        assert forecaster.diverged_at_ is None, "a run that diverges stops early"
        times = (f"{each / n_steps * 1e6:.0f}" for each in (ours, theirs))
        rows.append([str(size), *times, f"{ours / theirs:.2f}"])
    print_table(["features", "µs for a step", "reservoirpy", "ratio"], rows)


def public(folder: Path) -> None:
    rows = []
    for name, choices in PUBLIC.items():
        (series,) = qrc.datasets.read_series(folder / name, choices=choices)
        start, paths = time.perf_counter(), qrc.forecast(series, horizon=24).paths
        errors = (f"{paths.errors(each)[-1]:.3g}" for each in METHODS)
        rows.append(
            [name, *errors, f"{paths.coverage():.1%}", f"{time.perf_counter() - start:.0f}"]
        )
    print_table(["NMSE, 24 ahead", *METHODS, "coverage", "s"], rows)


if __name__ == "__main__":
    step_against_reservoirpy()
    if sys.argv[1:]:
        public(Path(sys.argv[1]))
    free_runs()
    chaotic_systems()
    against_noise()
