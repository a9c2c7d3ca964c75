"""The UCR archive beside MiniROCKET: `python -m benchmarks.archive FOLDER [--device | --validate]`.

Every NAME_TRAIN.tsv in the folder is scored on its NAME_TEST.tsv, with default settings.

--device     rehearse on fake_kingston instead, within a QPU minute and with three seeds
--validate   score on random parts of the training signals alone, which is how defaults are chosen
"""

import resource
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

import qrc_hw as qrc
from qrc_hw.cli.output import note, print_table
from qrc_hw.datasets import Dataset
from qrc_hw.learning.evaluation.baselines import random_window_features
from qrc_hw.learning.evaluation.splits import split_accuracies
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.signals import scale, signal_list
from qrc_hw.tasks.classify import classification_of

Row = dict[str, float]
SEEDS = (1, 2, 3)


def pairs(folder: Path) -> Iterator[tuple[str, Dataset, Dataset]]:
    for path in sorted(folder.glob("*_TRAIN.tsv")):
        test = path.with_name(path.name.replace("_TRAIN", "_TEST"))
        yield path.stem.removesuffix("_TRAIN"), *map(qrc.datasets.read_signals, (path, test))


def timed_accuracy(name: str, model: object, train: Dataset, test: Dataset) -> Row:
    start = time.perf_counter()
    accuracy = model.fit(train.signals, train.labels).score(test.signals, test.labels)
    return {name: 100 * accuracy, f"{name} (s)": time.perf_counter() - start}


def random_features(model: qrc.ReservoirFeatures, data: Dataset) -> np.ndarray:
    feature_map = model.feature_map_
    scaled = [scale(signal, feature_map.input_range) for signal in signal_list(data.signals)]
    return random_window_features(scaled, feature_map)


def exact_row(train: Dataset, test: Dataset) -> Row:
    from aeon.classification.convolution_based import MiniRocketClassifier

    ours = qrc.ReservoirClassifier()
    row = timed_accuracy("reservoir", ours, train, test)
    row |= timed_accuracy(
        "MiniROCKET", MiniRocketClassifier(random_state=0, n_jobs=-1), train, test
    )
    control = ridge_classifier("signed").fit(random_features(ours, train), train.labels)
    return row | {"random features": 100 * control.score(random_features(ours, test), test.labels)}


def validated_row(train: Dataset, _: Dataset) -> Row:
    """Thirty splits with 60% to train. Scaling and MiniROCKET's biases come from all of them."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    ours, labels = qrc.ReservoirFeatures().fit(train.signals), train.labels
    splits = list(StratifiedShuffleSplit(30, train_size=0.6, random_state=0).split(labels, labels))
    found = {
        "reservoir": (ours.transform(train.signals), "signed"),
        "MiniROCKET": (MiniRocket(random_state=0).fit_transform(train.signals), "cv"),
        "random features": (random_features(ours, train), "signed"),
    }
    return {
        name: 100 * split_accuracies([features], labels, splits, ridge_classifier(readout)).mean()
        for name, (features, readout) in found.items()
    }


def device_row(train: Dataset, test: Dataset) -> Row:
    rows = []
    for seed in SEEDS:
        start = time.perf_counter()
        setup = qrc.Experiment.of(train, qrc.PRESETS["multiscale"], test, seed)
        experiment = qrc.within_budget(setup, 60)
        seconds = time.perf_counter() - start
        task, engine = classification_of(experiment), experiment.engine()
        runs = {"rehearsed": engine, "uncoupled": task.references(engine)["uncoupled"]}
        row = {name: 100 * task.evaluate(each).score for name, each in runs.items()}
        row["random features"] = 100 * task.baselines()["window_random"].score
        rows.append(row | {"QPU s": task.cost_on(engine)["qpu_seconds"], "picking (s)": seconds})
    each_seed = {f"seed {seed}": row["rehearsed"] for seed, row in zip(SEEDS, rows, strict=True)}
    return {key: np.mean([row[key] for row in rows]) for key in rows[0]} | each_seed


def report(folder: Path, row_of: Callable[[Dataset, Dataset], Row]) -> None:
    start, rows = time.perf_counter(), {}
    if row_of is exact_row:  # so that no set is charged for compiling
        _, train, _ = next(pairs(folder))
        exact_row(train, train)
    for name, train, test in pairs(folder):
        rows[name] = row_of(train, test)
        note(f"{name}: {rows[name]}")
    headings = list(rows[name])
    rows["mean"] = {key: np.mean([row[key] for row in rows.values()]) for key in headings}
    lines = [[name, *(f"{value:.1f}" for value in row.values())] for name, row in rows.items()]
    print_table(["% or seconds", *headings], lines)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.perf_counter() - start:.0f} s in all, and at most {peak:.2f} GB")


def memory_against_windows() -> None:
    signals = np.random.default_rng(0).normal(size=(100, 20_000))
    for n_windows in (1000, 10_000):
        model = qrc.ReservoirFeatures(protocol=qrc.Scales(n_windows=n_windows, strides=4))
        tracemalloc.start()
        model.fit_transform(signals)
        print(f"{n_windows:,} windows of a kind: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    kinds = {"": exact_row, "--device": device_row, "--validate": validated_row}
    report(Path(sys.argv[1]), kinds[" ".join(sys.argv[2:])])
    if not sys.argv[2:]:
        memory_against_windows()
