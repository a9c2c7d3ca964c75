"""How often each printed 95% interval holds the truth: `python -m benchmarks.coverage`.

An interval has to hold at least 92% of the time, unless it is withheld. Scores come from the
product's own splits and readout, on features that are drawn directly, so that a large fresh sample
gives each trained readout's true score.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.learning.evaluation import intervals
from qrc_hw.learning.evaluation.splits import random_splits
from qrc_hw.learning.readouts import leave_one_out_ridge
from qrc_hw.learning.statistics import rms, t_interval
from qrc_hw.parallel import one_blas_thread

TARGET = 0.92
N_FEATURES, N_FRESH = 8, 200_000
Trial = Callable[[np.random.Generator], dict[str, bool | None]]  # None is a withheld interval
GROUPS = {
    "100 single signals": [1] * 100,
    "24 single signals": [1] * 24,
    "25 groups of 4": [4] * 25,
    "6 groups of 10": [10] * 6,
    "4 groups of 20 and 36 of one": [20] * 4 + [1] * 36,
    "groups of 60, 20, 10 and 30 of one": [60, 20, 10] + [1] * 30,
}
SHAPES = {
    "Gaussian": lambda z: z,
    "lognormal, σ = 0.5": lambda z: np.exp(z / 2),
    "lognormal, σ = 1": np.exp,
    "lognormal, σ = 1.5": lambda z: np.exp(1.5 * z),
}


class Row(NamedTuple):
    interval: str
    case: str
    given: float
    held: float  # of those that were given
    missed: float  # of all


def draw(rng, sizes, noise):
    """Features, the quantity behind them, and groups whose members are nearly alike."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shared = rng.normal(size=(len(sizes), N_FEATURES + 1))[groups]
    values = 0.9**0.5 * shared + 0.1**0.5 * rng.normal(size=shared.shape)
    hidden = (values[:, 0] + noise * values[:, -1]) / np.hypot(1, noise)
    return values[:, :-1], hidden, groups


def predictions(features, targets, splits, fresh):
    """For the test signals of each split, and for the fresh ones."""
    fits = [leave_one_out_ridge(features[train], targets[train, None]) for train, _ in splits]
    tested = [
        features[test] @ f.weights + f.offsets for f, (_, test) in zip(fits, splits, strict=True)
    ]
    weights, offsets = np.hstack([f.weights for f in fits]), np.hstack([f.offsets for f in fits])
    return np.concatenate(tested)[:, 0], fresh @ weights + offsets


def splits_for(rng, strata, groups, n_test):
    """Ten random ones, or one whose last signals are a test file."""
    if n_test:
        return [(np.arange(len(strata) - n_test), np.arange(len(strata) - n_test, len(strata)))]
    return random_splits(strata, int(rng.integers(2**31)), 10, groups)


def holds(interval, truth):
    return None if interval is None else bool(interval[0] <= truth <= interval[1])


def accuracy(rng, fresh, sizes, noise, n_test=0):
    features, hidden, groups = draw(rng, sizes, noise)
    labels = np.sign(hidden)
    try:
        splits = splits_for(rng, labels, groups, n_test)
    except qrc.InputError:  # a class has only one group
        return {}
    tested, beyond = predictions(features, labels, splits, fresh[0][:20_000])
    tests = np.concatenate([test for _, test in splits])
    weights = np.concatenate([np.full(len(test), 1 / len(test)) for _, test in splits])
    score = np.average(np.sign(tested) == labels[tests], weights=weights)
    interval = intervals.share_interval(score, intervals.effective_count(splits, groups))
    return {"accuracy": holds(interval, np.mean(beyond * fresh[1][:20_000, None] > 0))}


def regression(rng, fresh, sizes, noise, shape, n_test=0):
    features, hidden, groups = draw(rng, sizes, noise)
    numbers, all_numbers = shape(hidden), shape(fresh[1])
    splits = splits_for(rng, np.zeros(len(numbers)), groups, n_test)
    tested, beyond = predictions(features, numbers, splits, fresh[0])
    tests = np.concatenate([test for _, test in splits])
    errors = tested - numbers[tests]
    if intervals.why_no_error_intervals(numbers, groups, splits, errors):
        return {"rms error": None, "R²": None}
    found = intervals.error_intervals(errors, numbers[tests], groups[tests])
    true_error = rms(beyond - all_numbers[:, None])
    true_r2 = 1 - true_error**2 / all_numbers.var()
    return {"rms error": holds(found.rmse, true_error), "R²": holds(found.r2, true_r2)}


def tuned(rng, n_signals, best):
    """The best of 200 settings that are nearly as good, each with errors of its own."""
    truths = best - 0.03 * rng.random(200)
    scores = rng.binomial(n_signals, truths) / n_signals
    interval = intervals.share_interval(scores.max(), n_signals, len(truths))
    return {"tune's accuracy": holds(interval, truths[scores.argmax()])}


def swept(rng, n_seeds, sigma):
    errors = np.exp(sigma * rng.normal(size=n_seeds))
    return {
        "a sweep's mean": holds(intervals.mean_interval(errors, 0, np.inf), np.exp(sigma**2 / 2))
    }


def swept_accuracy(rng, n_seeds, truth):
    scores = rng.binomial(100, truth, n_seeds) / 100
    interval = intervals.mean_interval(scores, 0, 1, n_tests=100)
    return {"a sweep's mean": holds(interval, truth)}


def reproduced(rng, n_seeds):
    scores = rng.beta(85, 15, n_seeds)  # as much scatter as the paper's accuracies have
    return {"reproduce, ±": holds(t_interval(scores), 0.85)}


def score_cases() -> Iterator[tuple[str, Trial, int]]:
    """Each with a factor on the number of repeats."""
    for noise in (0.1, 0.6, 100):
        fresh = draw(np.random.default_rng(0), [1] * N_FRESH, noise)
        level = {0.1: "easy", 0.6: "hard", 100: "no signal"}[noise]
        for name, sizes in GROUPS.items():
            yield f"{name}; {level}", partial(accuracy, fresh=fresh, sizes=sizes, noise=noise), 1
        for n_test in (5, 15):
            case = partial(accuracy, fresh=fresh, sizes=[1] * 100, noise=noise, n_test=n_test)
            yield f"a test file of {n_test}; {level}", case, 1
        for shape_name, shape in SHAPES.items():
            regress = partial(regression, fresh=fresh, noise=noise, shape=shape)
            sets = GROUPS | {"400 single signals": [1] * 400}
            for name, sizes in sets.items():
                if shape_name == "Gaussian" or set(sizes) == {1} or noise == 0.6:
                    yield f"{shape_name}; {name}; {level}", partial(regress, sizes=sizes), 1
            for n_test in (5, 15):
                case = partial(regress, sizes=[1] * 100, n_test=n_test)
                yield f"{shape_name}; a test file of {n_test}; {level}", case, 1
    for n_signals in (30, 200):
        for best in (0.7, 0.97):
            yield (
                f"{n_signals} signals at {best:.0%}",
                partial(tuned, n_signals=n_signals, best=best),
                10,
            )
    for n_seeds in (2, 3, 5, 16):
        for sigma in (0.1, 0.3, 0.7, 1.0):
            yield (
                f"{n_seeds} seeds; lognormal, σ = {sigma}",
                partial(swept, n_seeds=n_seeds, sigma=sigma),
                10,
            )
        for truth in (0.8, 0.995):
            case = partial(swept_accuracy, n_seeds=n_seeds, truth=truth)
            yield f"{n_seeds} seeds; accuracy of {truth:.1%}", case, 10
        yield f"{n_seeds} seeds", partial(reproduced, n_seeds=n_seeds), 10


def score_rows(repeats: int) -> Iterator[Row]:
    for number, (case, trial, factor) in enumerate(score_cases()):
        rng = np.random.default_rng([1, number])
        found = [trial(rng) for _ in range(factor * repeats)]
        for name in dict.fromkeys(name for each in found for name in each):
            results = [each[name] for each in found if name in each]
            held, missed = results.count(True), results.count(False)
            share = held / (held + missed) if held + missed else np.nan
            yield Row(name, case, (held + missed) / len(results), share, missed / len(results))


def error_bar_rows() -> Iterator[Row]:
    """Against the same circuits and noise without sampling."""
    preset, device = qrc.PRESETS["hardware"], qrc.Device.load("fake_kingston")
    windows = np.random.default_rng(0).uniform(-1, 1, (600, 7))
    strings = [SparsePauliOp(["IIIIIIZZ", "IIIIXXII", "ZIIIIIII"], [1, 0.5, 2])]
    streaming = qrc.PRESETS["streaming"]
    localised = qrc.Reservoir.aah(delta=3, dissipation=None)
    cases = {
        "the default circuits": (preset.reservoir, preset.circuits, "pairs", None, "none"),
        "a localised chain": (localised, qrc.Compressed(), "pairs", None, "none"),
        "the paper's dissipation": (qrc.Reservoir.aah(), qrc.Compressed(), "all", None, "none"),
        "Pauli sums": (localised, qrc.Compressed(), strings, None, "none"),
        "outcomes": (localised, qrc.Compressed(), "outcomes", None, "none"),
        "resets": (streaming.reservoir, streaming.circuits, "pairs", None, "none"),
        **{
            f"a localised chain on a device, {how}": (
                localised,
                qrc.Compressed(),
                "pairs",
                device,
                how,
            )
            for how in ("none", "readout", "postselect", "auto")
        },
    }
    for case, (reservoir, circuits, observables, on, how) in cases.items():
        run = (reservoir, windows, [-1], observables)
        if reservoir.is_closed:
            truth = qrc.EmulatorEngine(circuits, None, 0, on, how).run(*run)
        else:  # whose circuits are random
            truth = qrc.ExactEngine().run(*run)
        for shots in (8, 48, 256):
            trace = qrc.EmulatorEngine(circuits, shots, 0, on, how).run(*run)
            held = np.mean(np.abs(trace.values - truth.values) <= 1.96 * trace.stderr)
            yield Row("1.96 × stderr", f"{shots} shots; {case}", 1.0, held, 1 - held)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    with one_blas_thread():
        rows = [*score_rows(parser.parse_args().repeats), *error_bar_rows()]
    print_table(
        ["interval", "case", "given", "of those, held", "given and wrong"],
        [
            [row.interval, row.case, *(f"{share:.1%}".replace("nan%", "") for share in row[2:])]
            for row in rows
        ],
    )
    if failures := [row for row in rows if row.missed > 1 - TARGET]:
        sys.exit(f"{len(failures)} interval(s) are wrong more than {1 - TARGET:.0%} of the time")


if __name__ == "__main__":
    main()
