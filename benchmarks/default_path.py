"""The speed of the default job: `python -m benchmarks.default_path`."""

import cProfile
import os
import pstats
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from qiskit_aer import AerSimulator

import qrc_hw as qrc
from benchmarks.timing import cpu_seconds
from qrc_hw.cli.output import print_table
from qrc_hw.tasks.classify import classification_of
from tests import aer_peer, oracle

_AER_SETTINGS = [
    {"method": "density_matrix"},
    {"method": "density_matrix", "precision": "single"},
    {
        "method": "density_matrix",
        "precision": "single",
        "fusion_threshold": 1,
        "fusion_max_qubit": 2,
    },
    {"method": "statevector"},
    {"method": "statevector", "precision": "single", "shot_branching_enable": True},
    {"method": "matrix_product_state"},
]
_TRIVIAL = ["classify", "duffing", "--engine", "exact", "--n-per-class", "10"]
_ONE_KERNEL = "from qrc_hw.simd import lanes_of, vectors; vectors(1, lanes_of(8))"


def against_aer(simulate: partial, n_windows: int) -> None:
    """Aer gets finished circuits. Our time runs from the signals to their features."""
    experiment, rows = qrc.PRESETS["hardware"], []
    signals = oracle.signals(32, 7)
    circuits, noise = aer_peer.noisy_circuits(experiment.engine(), experiment.reservoir, signals)
    ours = cpu_seconds(simulate, 3) / n_windows
    for settings in _AER_SETTINGS:
        simulator = AerSimulator(noise_model=noise, max_parallel_threads=1, **settings)
        some = circuits if settings["method"] == "density_matrix" else circuits[:8]
        peer = cpu_seconds(lambda s=simulator, c=some: s.run(c, shots=experiment.shots).result(), 1)
        peer /= len(some)
        rows.append(
            [", ".join(map(str, settings.values())), f"{peer * 1e3:.0f}", f"{peer / ours:,.0f}"]
        )
    print(f"a noisy window of 8 sites takes {ours * 1e6:.1f} µs")
    print_table(["Aer", "ms for a window", "times slower"], rows)


def profile(simulate: partial, n_windows: int) -> None:
    profiler = cProfile.Profile()
    profiler.runcall(simulate)
    own = {name: entry[2] for (*_, name), entry in pstats.Stats(profiler).stats.items()}
    slowest = sorted(own, key=own.get, reverse=True)[:6]
    print_table(["function", "µs"], [[n, f"{own[n] / n_windows * 1e6:.1f}"] for n in slowest])


def start_up() -> None:
    commands = {
        "qrc-hw " + " ".join(_TRIVIAL): ["-m", "qrc_hw", *_TRIVIAL],
        "one compiled kernel, and nothing else": ["-c", _ONE_KERNEL],
        "that, and importing scikit-learn's ridge": [
            "-c",
            f"{_ONE_KERNEL}; import sklearn.linear_model",
        ],
    }
    rows = []
    for name, arguments in commands.items():
        run = partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)
        rows.append([name, f"{min(timeit.repeat(run, number=1, repeat=5)):.1f}"])
    print_table(["start to end", "s"], rows)


def gain_from_cores(work: Callable[[], object]) -> float:
    """The best of seven runs with all cores, and of seven with one, which it leaves set."""
    threads, seconds = os.cpu_count(), np.empty((7, 2))
    for repeat, index in np.ndindex(seconds.shape):
        numba.config.NUMBA_NUM_THREADS = (threads, 1)[index]
        seconds[repeat, index] = timeit.timeit(work, number=1)
    together, alone = seconds.min(axis=0)
    return alone / together


def main() -> None:
    task = classification_of(qrc.PRESETS["hardware"])
    features, signals = task.feature_map, task.data.signals
    engine, feeds = task.experiment.engine(), list(features.feeds(signals))
    simulate, n_windows = partial(features.transform, signals, engine), sum(map(len, feeds))
    alone = gain_from_cores(
        lambda: list(engine.stream(features.reservoir, feeds, features.observables))
    )
    print(
        f"{os.cpu_count()} cores speed up the simulation {alone:.2f} times, and "
        f"{gain_from_cores(simulate):.2f} times with the cutting and pooling of windows"
    )
    against_aer(simulate, n_windows)
    profile(simulate, n_windows)
    start_up()


if __name__ == "__main__":
    main()
