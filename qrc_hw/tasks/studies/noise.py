"""The study of noise: accuracy as one kind of a device's errors grows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from qrc_hw.devices.device import (
    DEFAULT_DEVICE,
    Device,
    with_faster_decay,
    with_worse_gates,
    with_worse_readout,
)
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.layout import tiles_for
from qrc_hw.execution.mitigation import Mitigation
from qrc_hw.learning.statistics import rms
from qrc_hw.settings.types import Listed, Positive, Tried
from qrc_hw.tasks.classify import PreparedClassify, classification_of
from qrc_hw.tasks.studies.accuracy import (
    SIGNALS_PER_CLASS,
    baseline_accuracies,
    fewer_windows,
    reference_lines,
)
from qrc_hw.tasks.supervised.result import ScoredRun
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import TableResult
from qrc_hw.workflow.runner import evaluate_all
from qrc_hw.workflow.task import CIRCUIT_KEYS, ENGINE_KEYS, Evaluation, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NoiseSource = Literal["gates", "relaxation", "readout"]
_MITIGATIONS: tuple[Mitigation, ...] = ("auto", "none")


class NoiseStudy(Task):
    """Accuracy as one source of a device's noise after another is multiplied.

    Attributes:
        scales: the factors on each source.
        sources: "gates" for gate errors, "relaxation" for 1/T1 and 1/T2, and "readout".
    """

    scales: Tried[Positive] = (1.0, 3.0, 10.0, 30.0)
    sources: Annotated[Listed[NoiseSource], Field(min_length=1)] = get_args(NoiseSource)

    kind = "noise_study"
    ignores = ENGINE_KEYS - CIRCUIT_KEYS | {"mitigation"}
    signals_per_class = SIGNALS_PER_CLASS
    shortened_by = ("fewer `scales` and `sources`",)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return fewer_windows(preset)

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedNoiseStudy":
        return PreparedNoiseStudy(experiment, PreparedClassify(experiment, data))


class PreparedNoiseStudy(PreparedTask):
    """One classification on the same tiles under each noise, with and without mitigation.

    Args:
        seed: of the shots, if it is not the experiment's.
    """

    def __init__(
        self, experiment: Experiment, classified: PreparedClassify, seed: int | None = None
    ) -> None:
        super().__init__(experiment, classified.loaded)
        if experiment.device is None:
            raise InputError("this study scales a device's noise, so it needs a `device`")
        task = experiment.task
        assert isinstance(task, NoiseStudy)
        self._points = list(product(dict.fromkeys(task.sources), task.scales, _MITIGATIONS))
        self._classify, self._seed = classified, seed

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        experiment, device = self.experiment, self.experiment.rehearsed_device
        assert device is not None
        tiles = tiles_for(self.reservoir, experiment.circuits, device, experiment.tiles)
        # Coarse circuits are far from the exact chain, and that distance would hide the noise.
        runs: dict[Hashable, Experiment] = {
            "noiseless": replace(experiment, device=None, tiles=None, shots=None)
        }
        for source, scale, mitigation in self._points:
            noisier = scaled(device, source, scale)
            runs[source, scale, mitigation] = replace(
                experiment, device=noisier, tiles=tiles, mitigation=mitigation
            )
        return {"exact": Evaluation(self._classify, ExactEngine(), is_reference=True)} | {
            key: Evaluation(self._classify, run.engine("emulator", self._seed))
            for key, run in runs.items()
        }

    def table(self, evaluated: Mapping[Any, ScoredRun]) -> pd.DataFrame:
        """The table of `noise_study`."""
        exact, noiseless = evaluated.get("exact"), evaluated["noiseless"]
        rows = []
        for source, scale, mitigation in self._points:
            run = evaluated[source, scale, mitigation]
            low, high = self._classify.interval(run.score)
            rows.append(
                {
                    "source": source,
                    "scale": scale,
                    "mitigation": mitigation,
                    "feature_error": rms(run.features - noiseless.features),
                    "accuracy": run.score,
                    "accuracy_low": low,
                    "accuracy_high": high,
                    "exact_accuracy": exact.score if exact else np.nan,
                }
            )
        return pd.DataFrame(rows)

    def result(self, evaluated: Mapping[Any, ScoredRun]) -> TableResult:
        table, baselines = self.table(evaluated), baseline_accuracies(self._classify)
        mitigated = table[table.mitigation == "auto"]
        scores = {"accuracy": float(mitigated.accuracy.mean())}
        scores |= {f"accuracy_{r.source}_{r.scale:g}": r.accuracy for r in mitigated.itertuples()}
        scores |= {f"baseline_{name}": accuracy for name, accuracy in baselines.items()}

        def draw() -> "Figure":
            from qrc_hw.studies.figures.studies import draw_noise

            return draw_noise(table, baselines)

        findings = {"reference_accuracies": baselines, "read": self.data.read}
        return TableResult(table, scores, findings, reference_lines(baselines), draw=draw)


def noise_study(
    experiment: Experiment,
    scales: Sequence[float] = NoiseStudy.scales,
    sources: Sequence[NoiseSource] = NoiseStudy.sources,
    seed: int | None = None,
) -> pd.DataFrame:
    """A row for each source and scale, with and without mitigation, on the same tiles.

    Args:
        experiment: the classification to run. Without a device, it gets fake_kingston.
        scales: the factors on each source, on top of the experiment's `noise`.
        sources: "gates" for gate errors, "relaxation" for 1/T1 and 1/T2, and "readout".
        seed: of the shots; by default the experiment's.

    Returns:
        `accuracy`, with its 95% interval from `accuracy_low` to `accuracy_high`; `exact_accuracy`;
        and `feature_error`, the rms distance from the features of the same circuits without noise.
    """
    task, device = NoiseStudy(scales, sources), experiment.device or DEFAULT_DEVICE
    study = PreparedNoiseStudy(
        replace(experiment, task=task, device=device), classification_of(experiment), seed
    )
    return study.table(evaluate_all(study).values)


def scaled(device: Device, source: NoiseSource, scale: float) -> Device:
    """The device with one source of noise multiplied."""
    if source == "gates":
        return with_worse_gates(device, scale)
    if source == "relaxation":
        return with_faster_decay(device, scale)
    return with_worse_readout(device, [scale] * len(device.qubits))
