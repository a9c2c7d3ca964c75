"""Accuracy with default settings: `python -m benchmarks.accuracy [FOLDER OF UCR FILES]`.

The defaults were chosen on data seeds 100 to 105 and on the UCR training sets. These are other
seeds, and the test sets.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.experiments.classification import ClassificationProblem

SEEDS = range(5)


def scores(experiment: qrc.Experiment) -> list[float]:
    problem = ClassificationProblem(experiment)
    engines = [
        experiment.engine(),
        replace(experiment, mitigation="none").engine(),
        qrc.ExactEngine(),
    ]
    if experiment.device is None:  # there is nothing to mitigate
        engines[1] = engines[0]
    found = map(cache(lambda engine: problem.evaluate(engine).accuracies), engines)
    return [100 * s.mean() for s in [*found, *problem.baseline_accuracies().values()]]


def main() -> None:
    hardware = replace(qrc.PRESETS["hardware"], device=qrc.Device.load())
    built_in = {
        "duffing": (qrc.datasets.duffing, hardware),
        "duffing --random-phase": (lambda seed: qrc.datasets.duffing(100, True, seed), hardware),
        "logistic": (qrc.datasets.logistic, hardware),
        "duffing --preset paper": (qrc.datasets.duffing, qrc.PRESETS["paper"]),
    }
    rows = []
    for name, (make, setup) in built_in.items():
        runs = np.array([scores(qrc.Experiment.of(make(seed=s), setup, seed=s)) for s in SEEDS])
        rows.append([name, *(f"{x.mean():.1f} ± {x.std(ddof=1):.1f}" for x in runs.T)])
    for train in sorted(Path(sys.argv[1]).glob("*_TRAIN.t[sx]*")) if sys.argv[1:] else []:
        if (test := train.with_name(train.name.replace("TRAIN", "TEST"))).exists():
            sets = qrc.datasets.read_signals(train), qrc.datasets.read_signals(test)
            found = scores(qrc.Experiment.of(sets[0], hardware, sets[1]))
            rows.append([train.stem.removesuffix("_TRAIN"), *(f"{x:.1f}" for x in found)])
    print_table(["%", "sampled", "unmitigated", "exact", "std", "spectrum", "raw"], rows)


if __name__ == "__main__":
    main()
