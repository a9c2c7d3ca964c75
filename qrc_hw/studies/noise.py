"""Accuracy as one kind of device noise grows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import choose_tiles
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_choice, check_positive
from qrc_hw.studies.experiment import Experiment
from qrc_hw.studies.sweep import checked_sweep, rms

SCALES = (1.0, 3.0, 10.0, 30.0)
SOURCES = ("gates", "relaxation", "readout")
_WORST_ERROR = 0.4  # at 0.5 a gate or a readout carries nothing


def noise_study(
    experiment: Experiment,
    scales: Sequence[float] = SCALES,
    sources: Sequence[str] = SOURCES,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each source and scale, with and without mitigation, on the same tiles.

    A scale multiplies gate errors, 1/T1 and 1/T2, or readout errors. The device is the
    experiment's, or else fake_kingston.

    Returns:
        `accuracy`, `exact_accuracy`, and `feature_error`, the rms distance from exact features.
    """
    scales = checked_sweep("scale", scales, lambda scale: check_positive("a scale", scale))
    if not sources:
        raise InputError(f"the sweep of sources is empty; choose from {', '.join(SOURCES)}")
    device = experiment.setup.device or Device.load()
    tiles = choose_tiles(device, experiment.setup.reservoir.n_sites, experiment.setup.tiles)
    points = list(product(dict.fromkeys(sources), scales))
    devices = [scaled(device, source, scale) for source, scale in points]
    rehearsal = replace(experiment.setup, device=device, tiles=tiles, mitigation="auto")
    experiment.check_engines(rehearsal.engine("emulator", seed), ExactEngine())

    exact, rows = experiment.features(ExactEngine()), []
    exact_accuracy = experiment.accuracies(exact).mean()
    with progress.task("noise", 2 * len(points)) as advance:
        for (source, scale), noisier in zip(points, devices, strict=True):
            for mitigation in ("auto", "none"):
                setup = replace(
                    experiment.setup, device=noisier, tiles=tiles, mitigation=mitigation
                )
                features = experiment.features(setup.engine("emulator", seed))
                rows.append(
                    {
                        "source": source,
                        "scale": scale,
                        "mitigation": mitigation,
                        "feature_error": rms(np.subtract(features, exact)),
                        "accuracy": experiment.accuracies(features).mean(),
                        "exact_accuracy": exact_accuracy,
                    }
                )
                advance(1)
    return pd.DataFrame(rows)


def scaled(device: Device, source: str, scale: float) -> Device:
    """Errors stop growing at 0.4, so that every qubit that worked still does."""
    check_choice("a source of noise", source, SOURCES)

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
