"""Forecasts beside an echo-state network: `python -m benchmarks.forecast [SANTA FE .npy]`.

The network has as many units as we have features. Its settings are chosen, like ours, on the
training part.
"""

import sys
from itertools import product

import numpy as np
from reservoirpy.nodes import Reservoir

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.experiments.forecast import ForecastResult
from qrc_hw.learning.readouts import forward_ridge


def echo_state_nmse(ours: ForecastResult) -> float:
    values, ahead = ours.series.values[:, 0], ours.ahead
    inputs = values if ours.series.drive is None else ours.series.drive
    test = ours.steps - ahead
    train = np.arange(100, test[0] + 1 - ahead)
    inputs = 2 * (inputs - inputs[train].min()) / np.ptp(inputs[train]) - 1
    fits = []
    for radius, scaling in product((0.7, 0.95), (0.1, 0.5, 2.0)):
        states = Reservoir(120, sr=radius, input_scaling=scaling, bias=0.1, seed=0).run(
            inputs[:, None]
        )
        readout = forward_ridge(ahead).fit(states[train], values[train + ahead])
        fits.append((readout.best_score_, readout.predict(states[test])))
    _, predicted = max(fits, key=lambda fit: fit[0])
    return float(np.mean((predicted - ours.truth) ** 2) / ours.truth.var())


def main() -> None:
    tasks = {
        "NARMA-10": (qrc.datasets.narma(), 1),
        "Mackey–Glass, 17 ahead": (qrc.datasets.mackey_glass(), 17),
    }
    if sys.argv[1:]:
        tasks["Santa Fe laser"] = np.load(sys.argv[1])[:3000], 1
    rows = []
    for name, (series, ahead) in tasks.items():
        exact = qrc.forecast(series, ahead)
        engines = [qrc.EmulatorEngine(qrc.Compressed(), shots, 0) for shots in (16_384, 256)]
        sampled = [
            qrc.forecast(series, ahead, engine=e, gains=[exact.gain]).nmse() for e in engines
        ]
        others = echo_state_nmse(exact), exact.nmse("linear"), exact.nmse("persistence")
        rows.append([name, *(f"{nmse:.2g}" for nmse in (exact.nmse(), *sampled, *others))])
    print_table(
        ["NMSE", "exact", "16,384 shots", "256 shots", "echo state", "linear", "persistence"], rows
    )


if __name__ == "__main__":
    main()
