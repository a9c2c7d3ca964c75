"""What `tune` finds: `python -m benchmarks.tuning [--random]`.

First on the Duffing signals, then on sets of two classes that differ in their dynamics, sampled
some times finer than those. With --random, a random search with as many trials runs on these too.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import optuna
from scipy.signal import lfilter, resample

import qrc_hw as qrc
from benchmarks.accuracy import RANDOM_PHASE, sampled_row, seeded
from qrc_hw.cli.output import print_table
from qrc_hw.tasks.tune.tune import DEFAULT_TRIALS
from qrc_hw.tasks.tune.windows import WindowSearch
from qrc_hw.workflow.budget import DEFAULT_SECONDS

N_STEPS = 150  # of the dynamics, in each signal


def henon(label: int, rng: np.random.Generator) -> np.ndarray:
    """Two chaotic maps."""
    x = list(rng.uniform(0, 0.1, 2))
    for _ in range(N_STEPS + 100):
        x.append(1 - (1.4, 1.2)[label] * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-N_STEPS:])


def resonance(label: int, rng: np.random.Generator) -> np.ndarray:
    """Noise through a resonance at one of two frequencies."""
    poles = [1, -1.7 * np.cos((1.0, 1.25)[label]), 0.85**2]
    return lfilter([1], poles, rng.normal(size=N_STEPS + 100))[-N_STEPS:]


def signals(dynamics, finer: int, seed: int) -> qrc.datasets.Dataset:
    """With measurement noise of a third of the signal's standard deviation."""
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], 50)
    smooth = np.array([resample(dynamics(label, rng), N_STEPS * finer) for label in labels])
    noise = rng.normal(size=smooth.shape) * smooth.std(axis=1, keepdims=True) / 3
    return qrc.datasets.Dataset(smooth + noise, labels, dynamics.__name__)


class RandomSearch(WindowSearch):
    def sampler(self, n_trials: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.RandomSampler(0)


def on_duffing() -> None:
    """Tuned on one data seed, and scored on five others."""
    start, rows = RANDOM_PHASE.changed({"seed": 100}), []
    for fixed, budget in [({"reservoir.interaction": 1.0}, 60), ({}, 22)]:
        began = time.perf_counter()
        tuned = qrc.tune(start.changed(fixed), budget, fixed).experiment
        seconds = time.perf_counter() - began
        scored = sampled_row(seeded(replace(tuned, task=start.task)))
        name = f"V = {tuned.reservoir.interaction:.2g}, within {budget} s"
        rows.append([name, *scored, f"{seconds:.0f} s"])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print_table(["duffing --random-phase", "%", "QPU seconds", "search"], rows)


def on_unknown_time_scales() -> None:
    searches, rows = [WindowSearch, RandomSearch] if "--random" in sys.argv else [WindowSearch], []
    for dynamics, finer in [(henon, 1), (resonance, 3), (henon, 10), (resonance, 30)]:
        train, test = signals(dynamics, finer, 0), signals(dynamics, finer, 1)
        start = qrc.Experiment.of(train, qrc.PRESETS["hardware"], test)
        untuned = qrc.run(start).summary()
        row = [f"{dynamics.__name__}, {finer}×", f"{untuned['accuracy']:.0%}"]
        row.append(f"{max(untuned['baselines'].values()):.0%}")
        for search in searches:
            began = time.perf_counter()
            found = search(start, start.load_data(), DEFAULT_SECONDS, (), None).run(DEFAULT_TRIALS)
            seconds, loss = time.perf_counter() - began, found.table.loss.iloc[-1]
            accuracy = qrc.run(replace(found.experiment, seed=7)).summary()["accuracy"]
            stride = found.experiment.protocol.stride
            row.append(f"{accuracy:.0%}, loss {loss:.3f}, stride {stride}, {seconds:.0f} s")
        rows.append(row)
        print(*row, sep=" | ", file=sys.stderr)
    print_table(["signals", "default", "best baseline", "tuned", "random search"][: len(row)], rows)


def main() -> None:
    on_duffing()
    on_unknown_time_scales()


if __name__ == "__main__":
    main()
