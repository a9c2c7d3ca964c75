"""An experiment on a device: kept in its run folder, and scored from the bits there."""

from typing import Any

import numpy as np

from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.ibm.folder import JobRecord, RunFolder
from qrc_hw.engines.ibm.results import stored_traces
from qrc_hw.errors import InputError
from qrc_hw.learning.protocols import protocol_from_dict, protocol_to_dict
from qrc_hw.model.feed import Feed
from qrc_hw.storage import intact, read_arrays, read_document, write_arrays, write_document
from qrc_hw.studies.classification import Classification, Scored, circuit_cost
from qrc_hw.studies.experiment import Experiment
from qrc_hw.studies.presets import Setup

FORMAT, VERSION = "qrc-hw experiment", 1
_MOST_REHEARSED_SITES = 10


def device_feeds(experiment: Experiment) -> list[Feed]:
    if len(experiment.feature_maps) > 1:
        raise InputError(
            "scaling fitted to training data differs between the splits, so every signal would be "
            "paid for once in each; give --scaling per_signal or a range LOW:HIGH, or use --test"
        )
    return list(experiment.feature_maps[0].feeds(experiment.signals))


def holds_experiment(folder: RunFolder) -> bool:
    return (folder.path / "experiment.json").is_file()


def save_experiment(folder: RunFolder, experiment: Experiment, seed: int) -> None:
    if not holds_experiment(folder):
        document, arrays = _contents(experiment)
        write_arrays(folder.path / "experiment.npz", arrays)
        document |= {
            "source": experiment.source,
            "seed": seed,
            "readout": experiment.setup.readout,
            "mitigation": experiment.setup.mitigation,
        }
        write_document(folder.path / "experiment.json", FORMAT, VERSION, document)


def load_experiment(folder: RunFolder) -> tuple[Experiment, int]:
    """The experiment and its seed."""
    _, settings = folder.header()
    if not holds_experiment(folder):
        raise InputError(
            f"{folder.path} holds no experiment: nothing was submitted, or it belongs to an "
            "IBMEngine, whose script collects it when run again"
        )
    arrays = read_arrays(folder.path / "experiment.npz")
    with intact(folder.path / "experiment.json") as path:
        stored = read_document(path, FORMAT, VERSION)
        setup = Setup(
            settings.reservoir,
            protocol_from_dict(stored["protocol"]),
            stored["input_scaling"],
            stored["readout"],
            settings.circuits,
            settings.shots,
            mitigation=stored["mitigation"],
        )
        signals = np.split(arrays["samples"], np.cumsum(arrays["lengths"])[:-1])
        splits = list(zip(arrays["train"], arrays["test"], strict=True))
        return Experiment(signals, arrays["labels"], splits, setup, stored["source"]), stored[
            "seed"
        ]


def check_same_experiment(folder: RunFolder, experiment: Experiment) -> None:
    if not holds_experiment(folder):
        return
    ours, theirs = ({**d, **a} for d, a in map(_contents, (experiment, load_experiment(folder)[0])))
    if changed := [name for name in ours if not np.array_equal(ours[name], theirs[name])]:
        raise InputError(
            f"{folder.path} holds another experiment (it differs in: {', '.join(changed)}). Go on "
            f"with it by `qrc-hw ibm submit {folder.path}`, or use a new folder"
        )


def score_run(
    folder: RunFolder, records: list[JobRecord], experiment: Experiment, seed: int
) -> Classification:
    """The device's result, beside its rehearsal on the same calibration and the exact engine."""
    setup, (feature_map,) = experiment.setup, experiment.feature_maps
    traces = stored_traces(folder, records, device_feeds(experiment), setup.mitigation)
    runs = {"device": Scored.of(experiment, [feature_map.pool(experiment.signals, traces)])}
    first = max(records, key=lambda record: record.qpu_seconds)
    plan = folder.header()[1].plan(folder.calibration(first), tuple(map(tuple, first.tiles)))
    if setup.reservoir.n_sites <= _MOST_REHEARSED_SITES:
        rehearsal = EmulatorEngine(
            setup.circuits, setup.shots, seed, plan.device, setup.mitigation, plan.tiles
        )
        runs["rehearsal"] = Scored.of(experiment, experiment.features(rehearsal))
    runs["exact"] = Scored.of(experiment, experiment.features(ExactEngine()))
    cost = circuit_cost(experiment, plan) | {
        "circuits": sum(len(folder.keys(record)) for record in records),
        "jobs": len(records),
        "qpu_seconds": sum(record.qpu_seconds for record in records),
        "job_ids": [record.collected_from for record in records],
        "mitigation": setup.mitigation,
    }
    return Classification(experiment, runs, experiment.baseline_accuracies(), cost=cost)


def _contents(experiment: Experiment) -> tuple[dict[str, Any], dict[str, Any]]:
    document = {
        "protocol": protocol_to_dict(experiment.feature_maps[0].protocol),
        "input_scaling": experiment.setup.input_scaling,
    }
    arrays = {
        "samples": np.concatenate(experiment.signals),
        "lengths": [len(signal) for signal in experiment.signals],
        "labels": experiment.labels,
        "train": [train for train, _ in experiment.splits],
        "test": [test for _, test in experiment.splits],
    }
    return document, arrays
