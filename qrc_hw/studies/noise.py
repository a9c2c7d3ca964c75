"""Accuracy as one kind of device noise grows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import choose_tiles
from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_choice, check_positive, checked_sweep
from qrc_hw.experiments.classification import ClassificationProblem
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.tasks import NoiseStudy
from qrc_hw.learning.statistics import rms

_WORST_ERROR = 0.4  # at 0.5 a gate or a readout carries nothing


def noise_study(
    experiment: Experiment,
    scales: Sequence[float] = NoiseStudy.scales,
    sources: Sequence[str] = NoiseStudy.sources,
    seed: int | None = None,
) -> pd.DataFrame:
    """A row for each source and scale, with and without mitigation, on the same tiles.

    A scale multiplies gate errors, 1/T1 and 1/T2, or readout errors. The device is the
    experiment's, or else fake_kingston, and so is the seed unless one is given.

    Returns:
        `accuracy`, `exact_accuracy`, and `feature_error`, the rms distance from exact features.
    """
    scales = checked_sweep("scale", scales, lambda scale: check_positive("a scale", scale))
    if not sources:
        raise InputError(
            f"the sweep of sources is empty; choose from {', '.join(NoiseStudy.sources)}"
        )
    device = experiment.loaded_device or Device.load()
    tiles = choose_tiles(device, experiment.reservoir.n_sites, experiment.tiles)
    points = list(product(dict.fromkeys(sources), scales))
    devices = [scaled(device, source, scale) for source, scale in points]

    def emulator(on: Device, mitigation: str) -> Engine:
        changed = replace(experiment, device=on, tiles=tiles, mitigation=mitigation)
        return changed.engine("emulator", seed)

    problem = ClassificationProblem(experiment)
    for engine in (emulator(device, "auto"), ExactEngine()):
        problem.check(engine)
    exact, rows = problem.evaluate(ExactEngine()), []
    with progress.task("noise", 2 * len(points)) as advance:
        for (source, scale), noisier in zip(points, devices, strict=True):
            for mitigation in ("auto", "none"):
                run = problem.evaluate(emulator(noisier, mitigation))
                rows.append(
                    {
                        "source": source,
                        "scale": scale,
                        "mitigation": mitigation,
                        "feature_error": rms(np.subtract(run.features, exact.features)),
                        "accuracy": run.accuracies.mean(),
                        "exact_accuracy": exact.accuracies.mean(),
                    }
                )
                advance(1)
    return pd.DataFrame(rows)


def scaled(device: Device, source: str, scale: float) -> Device:
    """Errors stop growing at 0.4, so that every qubit that worked still does."""
    check_choice("a source of noise", source, NoiseStudy.sources)

    def grown(error: float) -> float:
        return min(scale * error, _WORST_ERROR) if error < _WORST_ERROR else error

    qubits, couplers = device.qubits, device.couplers
    if source == "gates":
        qubits = tuple(replace(q, sx_error=grown(q.sx_error)) for q in qubits)
        couplers = tuple(replace(c, error=grown(c.error)) for c in couplers)
    elif source == "relaxation":
        qubits = tuple(replace(q, t1_us=q.t1_us / scale, t2_us=q.t2_us / scale) for q in qubits)
    else:
        qubits = tuple(
            replace(q, read_up=grown(q.read_up), read_down=grown(q.read_down))
            if max(q.read_up, q.read_down) < 0.6
            else q
            for q in qubits
        )
    return replace(device, qubits=qubits, couplers=couplers)
