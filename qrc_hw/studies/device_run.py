"""An experiment on a device: kept in its run folder, and scored from the bits there."""

import warnings
from typing import Any

import numpy as np

from qrc_hw.engines.base import Engine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.ibm.folder import RunFolder
from qrc_hw.engines.ibm.ledger import Ledger, usage_of
from qrc_hw.engines.ibm.records import JobRecord
from qrc_hw.engines.ibm.results import stored_traces
from qrc_hw.engines.ibm.work import check_reading_count
from qrc_hw.errors import InputError
from qrc_hw.formats import StoredExperiment
from qrc_hw.learning.protocols import protocol_from_dict, protocol_to_dict
from qrc_hw.learning.scaling import Signals
from qrc_hw.model.feed import Feed
from qrc_hw.sampling.plan import Plan
from qrc_hw.storage import (
    checked_array,
    intact,
    read_arrays,
    read_document,
    write_arrays,
    write_document,
)
from qrc_hw.studies.classification import Classification, Scored, circuit_cost
from qrc_hw.studies.experiment import Experiment, Split
from qrc_hw.studies.presets import Setup

FORMAT, VERSION = "qrc-hw experiment", 2
_SCHEMAS = {1: StoredExperiment, VERSION: StoredExperiment}  # version 2 adds the array of gaps
_MOST_REHEARSED_SITES = 10


def device_feeds(experiment: Experiment) -> list[Feed]:
    if len(experiment.feature_maps) > 1:
        raise InputError(
            "scaling fitted to training data differs between the splits, so every signal would be "
            "paid for once in each; give --scaling per_signal or a range LOW:HIGH, or use --test"
        )
    (feature_map,) = experiment.feature_maps
    check_reading_count(feature_map.count_readings(experiment.signals).total())
    return list(feature_map.feeds(experiment.signals))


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
    settings = folder.header.settings
    if not holds_experiment(folder):
        raise InputError(
            f"{folder.path} holds no experiment: nothing was submitted, or it belongs to an "
            "IBMEngine, whose script collects it when run again"
        )
    stored, version = read_document(folder.path / "experiment.json", FORMAT, _SCHEMAS)
    signals, labels, splits = _stored_data(folder, has_gaps=version > 1)
    with intact(folder.path / "experiment.json"):
        setup = Setup(
            settings.reservoir,
            protocol_from_dict(stored["protocol"]),
            stored["input_scaling"],
            stored["readout"],
            settings.circuits,
            settings.shots,
            mitigation=stored["mitigation"],
        )
        experiment = Experiment(signals, labels, splits, setup, stored["source"])
        experiment.feature_maps[0].check(signals)
        return experiment, stored["seed"]


def _stored_data(folder: RunFolder, has_gaps: bool) -> tuple[Signals, np.ndarray, list[Split]]:
    with intact(folder.path / "experiment.npz") as path:
        arrays = read_arrays(path)
        lengths = checked_array(arrays, "lengths", "iu", (None,))
        samples = checked_array(arrays, "samples", "f", (int(lengths.sum()), None))
        if has_gaps:
            samples[checked_array(arrays, "gaps", "b", samples.shape)] = np.nan
        labels = checked_array(arrays, "labels", "biufU", lengths.shape)
        train = checked_array(arrays, "train", "iu", (None, None))
        test = checked_array(arrays, "test", "iu", (len(train), None))
        indices = np.hstack([train, test])
        if lengths.min() < 1 or indices.min() < 0 or indices.max() >= len(labels):
            raise ValueError("its lengths or splits do not fit its signals")
    return np.split(samples, np.cumsum(lengths)[:-1]), labels, list(zip(train, test, strict=True))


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
    """The device's result, beside its rehearsal and the exact engine where those can be had."""
    setup, (feature_map,) = experiment.setup, experiment.feature_maps
    traces = stored_traces(folder, records, device_feeds(experiment), setup.mitigation)
    runs = {"device": Scored.of(experiment, [feature_map.pool(experiment.signals, traces)])}
    plan, engines = _plan_as_run(folder, records), dict[str, Engine]()
    if plan.device and setup.reservoir.n_sites <= _MOST_REHEARSED_SITES:
        engines["rehearsal"] = EmulatorEngine(
            setup.circuits, setup.shots, seed, plan.device, setup.mitigation, plan.tiles
        )
    engines["exact"] = ExactEngine()
    for name, engine in engines.items():
        try:
            runs[name] = Scored.of(experiment, experiment.features(engine))
        except InputError as error:  # too large to simulate, which must not cost the paid result
            warnings.warn(f"there is no {name} result to compare with: {error}", stacklevel=1)
    cost = circuit_cost(experiment, plan)
    cost.pop("max_qpu_seconds", None)
    cost |= usage_of(list(Ledger(folder).records.values())) | {
        "circuits": len(set().union(*(folder.job(record).keys() for record in records))),
        "jobs": len(records),
        "qpu_seconds": sum(record.qpu_seconds for record in records),
        "longest_job_seconds": max(record.qpu_seconds for record in records),
        "job_ids": [record.collected_from for record in records],
        "mitigation": setup.mitigation,
    }
    return Classification(experiment, runs, experiment.baseline_accuracies(), cost=cost)


def _plan_as_run(folder: RunFolder, records: list[JobRecord]) -> Plan:
    """On the largest job's tiles, with the latest calibration in which they work, if any."""
    settings, largest = folder.header.settings, max(records, key=lambda record: record.qpu_seconds)
    for name in (largest.start_calibration, largest.calibration):
        if name in folder.calibration_names():
            device = folder.calibration(name)
            if all(map(device.has_chain, largest.tiles)):
                return settings.plan(device, tuple(map(tuple, largest.tiles)))
    return settings.plan()


def _contents(experiment: Experiment) -> tuple[dict[str, Any], dict[str, Any]]:
    document = {
        "protocol": protocol_to_dict(experiment.feature_maps[0].protocol),
        "input_scaling": experiment.setup.input_scaling,
    }
    samples = np.concatenate(experiment.signals)
    arrays = {
        "samples": np.nan_to_num(samples),  # so that a NaN in the file can only be damage
        "gaps": np.isnan(samples),
        "lengths": [len(signal) for signal in experiment.signals],
        "labels": experiment.labels,
        "train": [train for train, _ in experiment.splits],
        "test": [test for _, test in experiment.splits],
    }
    return document, arrays
