"""The task predict: a saved model's answers for new signals, simulated or from a device."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.labels import as_classes, as_numbers
from qrc_hw.devices.device import DEFAULT_DEVICE
from qrc_hw.errors import InputError, check_choice
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.engines.stored import EngineName
from qrc_hw.execution.ibm.settings import IBMOptions
from qrc_hw.learning.other_engines import SIMULATION, warn_of_unknown_noise
from qrc_hw.learning.saved_model import Model, model_file
from qrc_hw.learning.statistics import r_squared, rms
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import FilePath
from qrc_hw.storage.documents import digest
from qrc_hw.storage.files import read_text
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Cost, Report, Result, Rows, cost_lines
from qrc_hw.workflow.task import (
    ENGINE_KEYS,
    LEARNING_KEYS,
    DeviceReadings,
    Evaluation,
    PreparedTask,
    Task,
)

_MODEL_IN_A_RUN_FOLDER = "experiment_model.json"


class UsesModel(Task):
    """A task that applies a saved model."""

    model: FilePath = Path("model.json")

    def input_files(self) -> list[Path]:
        return [model_file(Path(self.model))]  # of a model's folder, only that file is read

    def input_digests(self) -> dict[str, str]:
        return {"model": digest(read_text(model_file(Path(self.model))))}


class Predict(UsesModel):
    """Apply a saved model, which brings its own settings.

    Attributes:
        model: a model.json, or the folder that holds it.
        engine: "exact", in place of the engine that the model was trained on. It is refused unless
            that leaves the answers as they are.
    """

    engine: EngineName | None = None

    kind = "predict"
    ignores = (
        LEARNING_KEYS
        | ENGINE_KEYS - {"device", "tiles", "ibm", "run_folder"}
        | {"reservoir", "seed", "sweep"}
    )
    shortened_by = ("fewer signals", "a smaller model")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None}  # the model's own

    def files(self) -> list[str]:
        return ["predictions.csv"]

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedPredict":
        return PreparedPredict(experiment, data)


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    """A model's answers.

    Attributes:
        labels: the right answers, if the signals came with any.
        answers: by engine, the main one first. Beside a device's stand those of the model's
            "rehearsal", if that can be simulated.
    """

    model: Model
    data: LoadedDataset
    labels: np.ndarray | None
    answers: dict[str, np.ndarray]

    @property
    def predicted(self) -> np.ndarray:
        """The main engine's answers."""
        return next(iter(self.answers.values()))

    def table(self) -> pd.DataFrame:
        """A row for each signal."""
        return prediction_table(self.model, self.predicted, self.labels, self.data.names)

    def scores(self) -> dict[str, Any]:
        """The accuracy, or the rms error and R². Each is None without labels."""
        scores: dict[str, Any] = self._scores_of(self.predicted, self.labels)
        if "rehearsal" in self.answers:
            simulated = self.answers["rehearsal"]
            scores |= {
                f"rehearsal_{k}": v for k, v in self._scores_of(simulated, self.labels).items()
            }
            scores["against_rehearsal"] = self._scores_of(self.predicted, simulated)
        return scores

    def summary(self) -> dict[str, Any]:
        return {
            "predictions": self.predicted.tolist(),
            **self.scores(),
            "n_signals": len(self.data),
            **self.cost,
            "read": self.data.read,
        }

    def frame(self) -> pd.DataFrame:
        return self.table()

    def files(self) -> dict[str, Any]:
        return {"predictions.csv": self.table()}

    def report(self) -> Report:
        table = self.table()
        scores, is_classifier = self.scores(), self.model.classes is not None
        yield Rows.of(table)
        if "label" in table and is_classifier:
            commonest = table.label.value_counts(normalize=True).max()
            share = scores["accuracy"]
            yield f"accuracy {share:.1%}; the commonest label alone gives {commonest:.1%}"
        elif "label" in table:
            spread = table.label.std(ddof=0)
            yield f"rms error {scores['rmse']:.3g}; the labels' own mean gives {spread:.3g}"
        if (against := scores.get("against_rehearsal")) and is_classifier:
            yield f"The model's rehearsal gives the same answer for {against['accuracy']:.1%}."
        elif against:
            yield f"The answers of the model's rehearsal differ by {against['rmse']:.3g} rms."
        yield from cost_lines(self.cost)

    def _scores_of(self, answers: np.ndarray, truth: np.ndarray | None) -> dict[str, float | None]:
        if truth is None:
            return dict.fromkeys(["rmse", "r2"] if self.model.classes is None else ["accuracy"])
        if self.model.classes is not None:
            return {"accuracy": float(np.mean(answers.astype(str) == truth.astype(str)))}
        return {"rmse": (error := rms(answers - truth)), "r2": r_squared(error, truth)}


class PreparedPredict(PreparedTask):
    """New signals, with the channels of a saved model's training signals."""

    data: LoadedDataset

    def __init__(self, experiment: Experiment, data: LoadedDataset) -> None:
        super().__init__(experiment, data)
        assert isinstance(experiment.task, Predict)
        self.task, self.model = experiment.task, Model.load(Path(experiment.task.model))
        model, feature_map = self.model, self.model.feature_map
        if model.classes is None and len(model.offsets) > 1:
            raise InputError("this model gives several numbers for a signal; use qrc.Model.predict")
        engines = dict.fromkeys([ExactEngine.name, model.engine.name])
        check_choice("`task.engine`", self.task.engine or ExactEngine.name, engines)
        recording = feature_map.recording
        signals = recording.matched(data.signals, data.recording, "the new signals")
        feature_map.check(signals, data.names)
        self.data, self.labels = replace(data, signals=signals, recording=recording), data.labels
        if data.labels is not None and model.classes is None:
            self.labels = as_numbers(data.labels, data.names)
        elif data.labels is not None and model.classes is not None:
            self.labels = as_classes(data.labels, model.classes)

    def for_device(self) -> Experiment:
        """The experiment with the model's circuits, shots and mitigation, as its weights need."""
        experiment, model, own = self.experiment, self.model, self.model.engine
        if not isinstance(own, Simulator) or own.shots is None:
            raise InputError(
                "the model was not trained on shots from circuits, which is all that a device "
                "gives. Train it on a rehearsal, as `qrc-hw classify` does by default"
            )
        if self.task.engine == ExactEngine.name:
            raise InputError("the device takes the place of the engine, so leave out task.engine")
        run, options = model.device_run, experiment.ibm
        if run and options == IBMOptions():
            options = IBMOptions(**run.options)
        elif options == IBMOptions():
            options = IBMOptions(
                twirling=own.twirling, dynamical_decoupling=own.dynamical_decoupling
            )
        model.require_same_options(options)
        device = experiment.device or own.device or DEFAULT_DEVICE
        return replace(
            experiment,
            reservoir=model.feature_map.reservoir,
            circuits=own.circuits_for(model.feature_map.reservoir),
            shots=own.shots,
            mitigation=own.mitigation,
            seed=own.seed or 0,
            device=device,
            noise=own.device.noise if own.device else experiment.noise,
            tiles=experiment.tiles or own.tiles,
            ibm=options,
        )

    def require_fit_for(self, backend: str) -> None:
        run = self.model.device_run
        warn_of_unknown_noise(run.backend if run else SIMULATION, backend)

    @property
    def reservoir(self) -> Reservoir:
        return self.model.feature_map.reservoir

    @cached_property
    def observables(self) -> Observables:
        return self.model.feature_map.observables

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield self.model.feature_map.feeds(self.data.signals)

    def check(self, engine: Engine) -> None:
        self.model.feature_map.check_engine(engine)

    def completed(self, engine: Engine) -> Engine:
        """The engine as it is, since the model gives what it leaves unset."""
        return engine

    def seconds(self, engine: Engine) -> float:
        return self.model.feature_map.seconds(self.data.signals, engine)

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        if not isinstance(engine, DeviceReadings):
            given = engine or self._named_engine()
            engine = self.model.prepared_for(given, self.data.signals).engine
            return {engine.name: Evaluation(self, engine)}
        rehearsal = Evaluation(self, self.model.engine, is_reference=True)
        return {engine.name: Evaluation(self, engine), "rehearsal": rehearsal}

    def rehearsal(self, emulator: Simulator) -> Engine:
        return self.model.engine

    def evaluate(self, engine: Engine) -> np.ndarray:
        """The answers. A model from a device has weights for devices, and others for simulators."""
        model, signals = self.model, self.data.signals
        if not (isinstance(engine, DeviceReadings) or engine.runs_elsewhere):
            model = model.prepared_for(None, signals)
        return model.decide(model.feature_map.transform(signals, engine))

    def result(self, evaluated: Mapping[str, np.ndarray]) -> Prediction:
        return Prediction(self.model, self.data, self.labels, dict(evaluated))

    def cost_on(self, engine: Engine) -> Cost:
        return {}

    def stored_in(self, folder: Path) -> Experiment:
        self.model.save(copy := folder / _MODEL_IN_A_RUN_FOLDER)
        return replace(self.experiment, task=Predict(os.path.relpath(copy)))

    def is_stored_as(self, task: Task) -> bool:
        return (
            isinstance(task, Predict) and Model.load(task.model).to_json() == self.model.to_json()
        )

    def _named_engine(self) -> Engine | None:
        """The engine that the experiment asks for in place of the model's own, if any."""
        experiment, named = self.experiment, dict[str, Any]()
        if experiment.device is not None:
            named["device"] = experiment.rehearsed_device
        if experiment.tiles is not None:
            named["tiles"] = experiment.tiles
        if self.task.engine == ExactEngine.name:
            if named:
                raise InputError("the exact engine has neither a device nor tiles; leave them out")
            return ExactEngine()
        if "tiles" in named:
            named.setdefault("device", getattr(self.model.engine, "device", None))
        return EmulatorEngine(**named) if named else None


def prediction_table(
    model: Model, predicted: np.ndarray, labels: np.ndarray | None, names: Sequence[str]
) -> pd.DataFrame:
    """A row for each signal, with its predicted class or number, and its label if it has one."""
    kind = float if model.classes is None else str
    columns = {"signal": names, "predicted": predicted.astype(kind)}
    return pd.DataFrame(columns if labels is None else columns | {"label": labels.astype(kind)})
