"""Forecasts that stream, from the library to a device."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.learning.forecasting.features import Stretches
from tests.ibm.small_run import YES

SMALL = {"reservoir.n_sites": 4, "task.readings": [1, 3], "task.stretch": 30, "task.washout": 6}
SMALL |= {"task.gains": [0.25, 1.0], "tiles": 2, "shots": 2000}
STREAMING = qrc.Experiment.preset("streaming", "forecast").changed(SMALL)
OPTIONS = ["--preset", "streaming", "--sites", 4, "--readings", 2, "--tiles", 2, "--length", 160]
OPTIONS += ["--set", "task.stretch=50", "--set", "task.gains=[0.5,1]"]


def henon(length):
    x = [0.1, 0.1]
    while len(x) < length:
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x)


def run(values, experiment=STREAMING):
    return qrc.run(qrc.Experiment.of(qrc.datasets.Series(values[:, None]), experiment))


def test_stretches_cover_a_series_and_avoid_its_gaps():
    inputs, stretches = np.arange(40.0)[:, None], Stretches(length=8, washout=3)
    inputs[[20, 24]] = np.nan
    feeds = list(stretches.feeds(inputs, 1))
    assert [feed.signals.shape[:2] for feed in feeds] == [(2, 11), (1, 4), (1, 11), (1, 7)]
    echoed = stretches.joined(inputs, (feed.signals[:, feed.read_at] for feed in feeds))[:, 0]
    assert np.flatnonzero(echoed == inputs[:, 0]).tolist() == [*range(3, 20), *range(28, 40)]


@pytest.mark.parametrize("engine", ["exact", "emulator"])
def test_it_learns_what_a_linear_model_cannot_and_sees_no_future(engine):
    experiment, values = STREAMING.changed({"engine": engine}), henon(450)
    values[100:103] = np.nan
    result = run(values, experiment)
    assert result.nmse() < 0.15 and result.nmse("linear") > 0.5 > 10 * result.nmse("echo_state")
    changed = run(np.r_[values[:370], 3 * values[370:][::-1]], experiment)
    assert (changed.gain, changed.hold, changed.n_readings) == (
        result.gain,
        result.hold,
        result.n_readings,
    )
    known = result.steps <= 370
    for method, predicted in result.predictions.items():
        np.testing.assert_allclose(changed.predictions[method][known], predicted[known], atol=1e-6)
    assert np.abs(changed.predictions["reservoir"] - result.predictions["reservoir"]).max() > 0.1


def test_the_equalisation_channel():
    clean, noisy = (qrc.datasets.equalisation(5000, 1, snr) for snr in (300, 20))
    symbols = clean.values[1:, 0]  # each has just arrived
    echoed = np.convolve(symbols, [1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01], "valid")
    np.testing.assert_allclose(
        clean.drive[7:-1], np.polyval([-0.01, 0.06, 1, 0], echoed), atol=1e-9
    )
    assert (noisy.drive - clean.drive).std() == pytest.approx(0.1, rel=0.05)
    result = qrc.run(
        STREAMING.changed({"engine": "exact", "data.source": "equalisation", "data.length": 1500})
    )
    assert (
        result.summary()["symbol_error"] < 0.05 and 0.7 < result.symbol_error("persistence") < 0.8
    )


def test_the_cost_counts_each_steps_duration():
    device = qrc.Device.load()
    slow = replace(device, qubits=[replace(q, reset_ns=q.reset_ns + 10_000) for q in device.qubits])
    settled = STREAMING.changed({"task.gains": [1.0], "task.holds": [1.0], "shots": 20_000})
    usual, longer = (run(henon(126), replace(settled, device=d)).cost for d in (device, slow))
    assert (usual["circuits"], usual["tiles"]) == (4, 2)
    steps = 3 * 36 + 35
    assert longer["qpu_seconds"] - usual["qpu_seconds"] == pytest.approx(10_000 * steps * 10e-6)


def test_from_a_budget_to_a_device_and_back(cli, server):
    result = cli.json("forecast", "mackey-glass", *OPTIONS, "--max-qpu-seconds", 17, "--out", "out")
    assert result["max_qpu_seconds"] == 17 and result["noise"] == "realistic"
    assert result["baselines"].keys() == {"persistence", "linear", "echo_state", "next_generation"}
    assert cli.json("run", "out/experiment.toml")["nmse"] == result["nmse"]
    planned = cli.json("ibm", "plan", "out/experiment.toml")
    assert (planned["shots"], planned["qpu_seconds"]) == (result["shots"], result["qpu_seconds"])

    options = ["--device", "ibm_kingston", "--shots", 400, "--out", "run", *YES]
    cli.text("ibm", "submit", "out/experiment.toml", *options)
    cli.text("ibm", "submit", "out/experiment.toml", *options)
    collected = cli.json("ibm", "collect", "run")
    assert len(server.jobs) == 1 and collected["circuits"] == 3
    assert 0.4 < collected["nmse"] / collected["rehearsal_nmse"] < 2.5 and collected["nmse"] < 0.5
    assert collected["billed_seconds"] == pytest.approx(collected["qpu_seconds"], rel=0.05)


def test_tuning_fits_the_budget_and_ignores_the_test_part(cli):
    found = []
    for name, factor in (("a", 1), ("b", -2)):
        np.save(f"{name}.npy", np.r_[henon(120), factor * henon(160)[120:]])
        options = [*OPTIONS, "--trials", 4, "--max-qpu-seconds", 15, "--out", name]
        found.append(cli.json("tune", f"{name}.npy", *options))
    assert found[0]["curve"] == found[1]["curve"] and found[0]["max_qpu_seconds"] <= 15
    assert Path("a/tune.png").is_file()
    result = cli.json("run", "a/experiment.toml")
    assert result["qpu_seconds"] == pytest.approx(found[0]["qpu_seconds"])


def test_other_commands_take_resets(cli):
    model = ["--preset", "streaming", "--sites", 4]
    windows = ["--window", 3, "--n-windows", 4, "--n-per-class", 4, "--tiles", 2, "--shots", 50]
    assert cli.json("classify", "logistic", *model, *windows, "--out", "out")["aer_check"]
    assert qrc.Model.load("out").feature_map.reservoir.reset_sites == (1, 3, 4)
    compared = cli.json(
        "compare", *model, "--steps", 3, "--dt", 0.05, "--device", "none", "--shots", 0
    )
    assert compared["engines"]["aer"]["max_error"] < 0.05
    cli.text("export", *model, "--steps", 2, "--device", "fake_kingston", "--out", "files")
    assert next(Path("files").glob("*.qasm")).read_text().count("reset ") == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--preset streaming --window 3", "task.lengths has no effect with reset_sites"),
        ("--readings 3", "task.readings has no effect without reset_sites"),
        ("--max-qpu-seconds 9", "only on a device or its rehearsal"),
        ("--preset streaming --max-qpu-seconds 9 --shots 10", "leave out --shots"),
        ("--preset streaming --max-qpu-seconds 1", "cannot pay for this series"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(cli, options, message):
    assert message in cli.error("forecast", "narma", *options.split())
