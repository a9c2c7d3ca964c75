"""The experiment that a run folder keeps, with its data, so that the folder is all that is needed.

experiment.json   its settings, and a digest of what the device was fed
experiment.npz    its data
experiment.toml   the same settings, for `qrc-hw run`; nothing here reads it
experiment_model.json   for the task predict, a copy of its model
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.learning.saved_model import Model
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
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.loaded import LoadedData, SeriesSet, SignalFacts, SignalSet
from qrc_hw.workflow.prediction import PredictionProblem
from qrc_hw.workflow.problem import Problem
from qrc_hw.workflow.results import EXPERIMENT_FILE, recorded_text
from qrc_hw.workflow.tasks import Forecast, Predict, Supervised

ANALYSIS = ("mitigation", "readout", "observables", "noise")  # these may change after the run
_MODEL_FILE = "experiment_model.json"

Streams = Sequence[Sequence[Feed]]


class _StoredExperiment(Settings):
    """What experiment.json holds. `signals` is None for series, and where it was not kept."""

    settings: SettingsTable
    settings_digest: Digest
    source: str
    input_digest: Digest | None
    signals: SignalFacts | None


def holds_experiment(folder: RunFolder) -> bool:
    return (folder.path / "experiment.json").is_file()


def save_experiment(folder: RunFolder, problem: Problem[Any], streams: Streams) -> None:
    """Unless the folder has one already."""
    if holds_experiment(folder):
        return
    experiment, data = replace(problem.settled(), run_folder=None), problem.data
    if isinstance(problem, PredictionProblem):
        problem.model.save(copy := folder.path / _MODEL_FILE)
        experiment = replace(experiment, task=Predict(os.path.relpath(copy)))
    settings = experiment.settings_in(folder.path)
    write_arrays(folder.path / "experiment.npz", problem.data.arrays())
    text = recorded_text(settings | {"run_folder": "."}, {"data": problem.data.digest()}, [])
    write_atomically(folder.path / EXPERIMENT_FILE, text.encode())
    facts = data.facts() if isinstance(data, SignalSet) else None
    stored = _StoredExperiment(
        settings, digest(settings), data.source, _input_digest(streams), facts
    )
    STORED_EXPERIMENT.write(folder.path / "experiment.json", stored)


def load_experiment(folder: RunFolder) -> Experiment:
    """With its data in memory, and this folder as its `run_folder`."""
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
            data = SeriesSet.from_arrays(arrays, stored.source)
        else:
            is_split, facts = isinstance(experiment.task, Supervised), stored.signals
            has_labels = is_split or bool(facts and facts.has_labels)
            data = SignalSet.from_arrays(arrays, stored.source, has_labels, is_split)
            data = data.with_facts(facts) if facts else data
    return replace(experiment.with_data(data), run_folder=folder.path)


def with_stored_data(experiment: Experiment) -> Experiment:
    """The experiment of its run folder, with this one's analysis.

    Raises:
        InputError: if they differ in anything else.
    """
    assert experiment.run_folder is not None
    stored = load_experiment(RunFolder(experiment.run_folder))
    if isinstance(experiment.task, Forecast) and isinstance(stored.task, Forecast):
        experiment = experiment.changed(
            {"task.remedy": experiment.task.remedy or stored.task.remedy}
        )
    if changed := [key for key in _differences(experiment, stored) if key not in ANALYSIS]:
        raise InputError(
            f"the bits in {experiment.run_folder} were measured with other settings "
            f"({', '.join(changed)}); only {', '.join(ANALYSIS)} can still change. To simulate "
            "instead, add --set run_folder=none and name a snapshot or a profile with --device"
        )
    if missing := [basis for basis in experiment.bases if basis not in stored.bases]:
        raise InputError(
            f"these observables need the basis {describe_bases(missing)}, but the bits in "
            f"{experiment.run_folder} were measured in {describe_bases(stored.bases)}"
        )
    return replace(stored, **{key: getattr(experiment, key) for key in ANALYSIS})


def check_same_experiment(folder: RunFolder, problem: Problem[Any]) -> None:
    """Raise InputError if the folder has an experiment, and it is not this one."""
    if not holds_experiment(folder):
        return
    stored = load_experiment(folder)
    # The data is compared by its contents, wherever its files are now. Tiles are chosen anew.
    free = ["data", "tiles", "run_folder"]
    if isinstance(problem, PredictionProblem) and isinstance(stored.task, Predict):
        is_same_model = Model.load(stored.task.model).to_json() == problem.model.to_json()
        free += ["task"] if is_same_model else []
    changed = [key for key in _differences(problem.settled(), stored) if key not in free]
    ours, theirs = problem.data.arrays(), stored.load_data().arrays()
    if "labels" not in theirs:  # before version 4, only signals that were split kept their labels
        ours.pop("labels", None)
    changed += [name for name in ours if not np.array_equal(ours[name], theirs.get(name, []))]
    if changed:
        raise InputError(
            f"{folder.path} holds another experiment (it differs in: {', '.join(changed)}). Go on "
            f"with it by `qrc-hw ibm submit {folder.path}`, or use a new folder"
        )


def require_same_input(folder: RunFolder, streams: Streams) -> None:
    """Readings are named by their input to the last bit, so other input would be bought again."""
    if not holds_experiment(folder):
        return
    stored = STORED_EXPERIMENT.read(path := folder.path / "experiment.json", _StoredExperiment)
    if stored.input_digest not in (None, _input_digest(streams)):
        raise InputError(
            f"the input that is computed here is not what {path} says the device was fed. Use the "
            f"machine and the package versions that submitted it, which {EXPERIMENT_FILE} lists"
        )


def _input_digest(streams: Streams) -> str:
    """Of the signals alone, so that it does not depend on their feeds and bases."""
    feeds = [feed for stream in streams for feed in stream]
    return digest(*(row for feed in feeds if feed.basis == feeds[0].basis for row in feed.signals))


def _differences(ours: Experiment, theirs: Experiment) -> list[str]:
    a, b = (with_paths(to_table(each), Path.resolve) for each in (ours, theirs))
    return [key for key in a if a[key] != b[key] and key not in ours.task.ignores]
