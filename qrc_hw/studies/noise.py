"""Accuracy as one kind of device noise grows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.devices.device import (
    DEFAULT_DEVICE,
    Device,
    with_faster_decay,
    with_worse_gates,
    with_worse_readout,
)
from qrc_hw.devices.tiling import choose_tiles
from qrc_hw.errors import InputError, check_choice, check_positive, checked_sweep
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.statistics import rms
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.shortening import what_shortens
from qrc_hw.workflow.tasks import NoiseStudy


def noise_study(
    experiment: Experiment,
    scales: Sequence[float] = NoiseStudy.scales,
    sources: Sequence[str] = NoiseStudy.sources,
    seed: int | None = None,
) -> pd.DataFrame:
    """A row for each source and scale, with and without mitigation, on the same tiles.

    A scale multiplies gate errors, 1/T1 and 1/T2, or readout errors, on top of the
    experiment's `noise`. The device is the experiment's, or else fake_kingston. The seed is the
    experiment's unless one is given.

    Returns:
        `accuracy`, `exact_accuracy`, and `feature_error`, the rms distance from the features of
        the same circuits without noise.
    """
    scales = checked_sweep("scale", scales, lambda scale: check_positive("a scale", scale))
    if not sources:
        raise InputError(
            f"the sweep of sources is empty; choose from {', '.join(NoiseStudy.sources)}"
        )
    device = replace(experiment, device=experiment.device or DEFAULT_DEVICE).rehearsed_device
    assert device is not None
    tiles = choose_tiles(device, experiment.reservoir.n_sites, experiment.tiles)
    points = list(product(dict.fromkeys(sources), scales))
    devices = [scaled(device, source, scale) for source, scale in points]

    def emulator(on: Device, mitigation: str) -> Engine:
        changed = replace(experiment, device=on, tiles=tiles, mitigation=mitigation)
        return changed.engine("emulator", seed)

    problem = ClassificationProblem(experiment)
    # Coarse circuits are far from the exact chain, and that distance would hide the noise.
    ideal = replace(experiment, device=None, tiles=None, shots=None).engine("emulator", seed)
    for engine in (emulator(device, "auto"), ideal, ExactEngine()):
        problem.check(engine)
    rows, advice = [], what_shortens(experiment, "fewer values of --scale and --of")
    with (
        progress.job(lambda: 2 * len(points) * problem.seconds(emulator(device, "auto")), advice),
        progress.task("noise", 2 * len(points)) as advance,
    ):
        problem.require_response(ExactEngine())
        exact, noiseless = problem.evaluate(ExactEngine()), problem.evaluate(ideal)
        for (source, scale), noisier in zip(points, devices, strict=True):
            for mitigation in ("auto", "none"):
                run = problem.evaluate(emulator(noisier, mitigation))
                rows.append(
                    {
                        "source": source,
                        "scale": scale,
                        "mitigation": mitigation,
                        "feature_error": rms(np.subtract(run.features, noiseless.features)),
                        "accuracy": run.score,
                        "exact_accuracy": exact.score,
                    }
                )
                advance(1)
    return pd.DataFrame(rows)


def scaled(device: Device, source: str, scale: float) -> Device:
    """The device with one source of noise multiplied."""
    check_choice("a source of noise", source, NoiseStudy.sources)
    if source == "gates":
        return with_worse_gates(device, scale)
    if source == "relaxation":
        return with_faster_decay(device, scale)
    return with_worse_readout(device, [scale] * len(device.qubits))
