"""The experiment that a run folder keeps, with its data, so that the folder is all that is needed.

experiment.json   its settings, and a digest of what the device was fed
experiment.npz    its data
experiment.toml   the same settings, for `qrc-hw run`; nothing here reads it
experiment_model.json   for the task predict, a copy of its model
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.model.feed import Feed
from qrc_hw.model.paulis import describe_bases
from qrc_hw.settings.base import Settings, SettingsTable, to_table, updated, with_paths
from qrc_hw.settings.types import Digest
from qrc_hw.storage.arrays import write_arrays
from qrc_hw.storage.documents import (
    digest,
    intact,
    write_atomically,
)
from qrc_hw.storage.formats import STORED_EXPERIMENT, read_experiment_arrays
from qrc_hw.workflow.data import LoadedData, LoadedDataset, LoadedSeries, SeriesFacts, SignalFacts
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result_folder import EXPERIMENT_FILE, recorded_text
from qrc_hw.workflow.task import PreparedTask

ANALYSIS = ("mitigation", "readout", "observables", "noise")  # these may change after the run

Streams = Sequence[Sequence[Feed]]


class _StoredExperiment(Settings):
    """What experiment.json holds. `signals` and `series` are None for other data, or not kept."""

    settings: SettingsTable
    settings_digest: Digest
    source: str
    input_digest: Digest | None
    signals: SignalFacts | None
    series: SeriesFacts | None


def holds_experiment(folder: RunFolder) -> bool:
    """Whether the run folder keeps an experiment, as one from `qrc-hw ibm submit` does."""
    return (folder.path / "experiment.json").is_file()


def save_experiment(folder: RunFolder, task: PreparedTask, streams: Streams) -> None:
    """Keep a task's experiment and data in the folder, unless that has an experiment already."""
    if holds_experiment(folder):
        return
    experiment, data = replace(task.stored_in(folder.path), run_folder=None), task.data
    settings = experiment.settings_in(folder.path)
    write_arrays(folder.path / "experiment.npz", data.arrays())
    text = recorded_text(settings | {"run_folder": "."}, {"data": data.digest()}, [])
    write_atomically(folder.path / EXPERIMENT_FILE, text.encode())
    facts = (data.facts(), None) if isinstance(data, LoadedDataset) else (None, data.facts())
    stored = _StoredExperiment(
        settings, digest(settings), data.source, _input_digest(streams), *facts
    )
    STORED_EXPERIMENT.write(folder.path / "experiment.json", stored)


def load_experiment(folder: RunFolder) -> tuple[Experiment, LoadedData]:
    """The folder's experiment, which has this folder as its `run_folder`, and its data."""
    settings = folder.header.settings
    if not holds_experiment(folder):
        raise InputError(
            f"{folder.path} holds no experiment: nothing was submitted, or it belongs to an "
            "IBMEngine, whose script collects it when run again"
        )
    with intact(folder.path / "experiment.json") as path:
        stored = STORED_EXPERIMENT.read(path, _StoredExperiment)
        if digest(stored.settings) != stored.settings_digest:
            raise ValueError("its settings have been changed")
        experiment = updated(Experiment(), stored.settings).found_in(folder.path)
        is_its_own = (
            experiment.reservoir == settings.reservoir and experiment.shots == settings.shots
        )
        if experiment.uses("reservoir") and not is_its_own:
            raise ValueError("it does not belong to the run that run.json describes")
    with intact(folder.path / "experiment.npz") as path:
        arrays = read_experiment_arrays(path)
        data: LoadedData
        if experiment.task.reads_series:
            data = LoadedSeries.from_arrays(arrays, stored.source)
            data = data.with_facts(stored.series) if stored.series else data
        else:
            is_split, facts = experiment.task.is_supervised, stored.signals
            has_labels = is_split or bool(facts and facts.has_labels)
            data = LoadedDataset.from_arrays(arrays, stored.source, has_labels, is_split)
            data = data.with_facts(facts) if facts else data
    return replace(experiment, run_folder=folder.path), data


def as_stored(experiment: Experiment) -> tuple[Experiment, LoadedData]:
    """The experiment of this one's run folder, with this one's analysis, and its data.

    Raises:
        InputError: if they differ in anything else.
    """
    assert experiment.run_folder is not None
    stored, data = load_experiment(RunFolder(experiment.run_folder))
    if type(experiment.task) is type(stored.task):  # what it leaves open is as the run has it
        left_open = [key for key, value in to_table(experiment.task).items() if value is None]
        experiment = experiment.changed({f"task.{k}": getattr(stored.task, k) for k in left_open})
    if changed := [key for key in _differences(experiment, stored) if key not in ANALYSIS]:
        raise InputError(
            f"the bits in {experiment.run_folder} were measured with other settings "
            f"({', '.join(changed)}); only {', '.join(ANALYSIS)} can still change. To simulate "
            "instead, give `run_folder=None`, and a snapshot or a profile as the `device`"
        )
    if missing := [basis for basis in experiment.bases if basis not in stored.bases]:
        raise InputError(
            f"these observables need the basis {describe_bases(missing)}, but the bits in "
            f"{experiment.run_folder} were measured in {describe_bases(stored.bases)}"
        )
    return replace(stored, **{key: getattr(experiment, key) for key in ANALYSIS}), data


def check_same_experiment(folder: RunFolder, task: PreparedTask) -> None:
    """Raise InputError if the folder has an experiment, and it is not this one."""
    if not holds_experiment(folder):
        return
    stored, stored_data = load_experiment(folder)
    # The data is compared by its contents, wherever its files are now. Tiles are chosen anew.
    free = ["data", "tiles", "run_folder"]
    if task.is_stored_as(stored.task):
        free.append("task")
    changed = [key for key in _differences(task.settled(), stored) if key not in free]
    ours, theirs = task.data.arrays(), stored_data.arrays()
    if "labels" not in theirs:  # the circuits do not depend on labels that it has not kept
        ours.pop("labels", None)
    changed += [name for name in ours if not np.array_equal(ours[name], theirs.get(name, []))]
    if changed:
        raise InputError(
            f"{folder.path} holds another experiment (it differs in: {', '.join(changed)}). Go on "
            f"with it by `qrc-hw ibm submit {folder.path}`, or use a new folder"
        )


def require_same_input(folder: RunFolder, streams: Streams) -> None:
    """Raise InputError unless the device got this very input; other input would cost again."""
    if not holds_experiment(folder):
        return
    stored = STORED_EXPERIMENT.read(path := folder.path / "experiment.json", _StoredExperiment)
    if stored.input_digest not in (None, _input_digest(streams)):
        raise InputError(
            f"the input that is computed here is not what {path} says the device was fed. Use the "
            f"machine and the package versions that submitted it, which {EXPERIMENT_FILE} lists"
        )


def _input_digest(streams: Streams) -> str:
    """A SHA-256 of the signals alone, which does not depend on their feeds and bases."""
    feeds = [feed for stream in streams for feed in stream]
    return digest(*(row for feed in feeds if feed.basis == feeds[0].basis for row in feed.signals))


def _differences(ours: Experiment, theirs: Experiment) -> list[str]:
    a, b = (with_paths(to_table(each), Path.resolve) for each in (ours, theirs))
    return [key for key in a if a[key] != b[key] and key not in ours.task.ignores]
