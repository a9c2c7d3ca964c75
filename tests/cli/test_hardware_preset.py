"""The default job, and its report."""

from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from tests.cli.test_classify import write_tones

SMALL = ("classify", "duffing", "--n-per-class", 5, "--n-windows", 6, "--sites", 4)


def test_it_fits_a_qpu_minute(cli):
    plan = cli.json("ibm", "plan", "duffing")
    assert plan["max_qpu_seconds"] <= 60 and plan["n_signals"] == 200
    assert (plan["two_qubit_gates"], plan["compiler"][:7]) == (7 * 14 + 6, "Trotter")


def test_the_report_sets_controls_and_baselines_beside_the_result(cli):
    result = cli.json(*SMALL)
    low, high = result["accuracy_interval"]
    assert low < result["accuracy"] <= high and result["noise"] == "realistic"
    assert result["not_rehearsed"] == ["fractional gates", "crosstalk", "leakage"]
    assert {"window_products", "window_random"} <= set(result["baselines"])
    ideal = cli.json(*SMALL, "--device", "none", "--shots", 0)
    assert result["noiseless_accuracy"] == ideal["accuracy"]
    assert result["exact_accuracy"] == ideal["exact_accuracy"]
    text = cli.text(*SMALL, "--noise", "calibrated")
    for expected in ("without noise", "continuous model", "without two-qubit gates", "calibrated"):
        assert expected in text
    assert "no effect without a device" in cli.error(
        *SMALL, "--device", "none", "--noise", "realistic"
    )


def test_realistic_noise_is_the_larger():
    small = qrc.Experiment().changed(
        {"data.n_per_class": 2, "reservoir.n_sites": 4, "protocol.n_windows": 30, "shots": None}
    )
    errors = []
    for noise in ("calibrated", "realistic"):
        result = qrc.run(small.changed({"noise": noise}))
        errors.append(result.feature_errors(result.controls["noiseless"])["emulator"])
    assert 1.5 < errors[1] / errors[0] < 2.5


def test_a_saved_model_keeps_its_stride_and_its_noise(cli):
    train, test = (write_tones(Path(f"{n}.tsv"), n) for n in (0, 1))
    few = ("--sites", 3, "--stride", 3, "--window", 3, "--n-windows", 2, "--shots", 2)
    trained = cli.json("classify", train, "--test", test, *few, "--out", "a")
    cli.text("predict", "a", test, "--out", "b")
    assert Path("a/predictions.csv").read_text() == Path("b/predictions.csv").read_text()
    assert trained["accuracy"] < 1 and qrc.Model.load("a").engine.device.noise == "realistic"


def test_an_input_value_is_the_mean_of_a_block():
    signal = np.random.default_rng(0).uniform(-1, 1, 25)
    signal[12] = np.nan
    means = [signal[:12].reshape(4, 3).mean(1), signal[13:].reshape(4, 3).mean(1)]
    reservoir = qrc.Reservoir.aah(3, dissipation=None)
    readings = qrc.ExactEngine().run(reservoir, means, [-1]).values[:, 0]
    features = qrc.ReservoirFeatures(reservoir, qrc.Windows(4, 9, 1, stride=3), None, None)
    expected = np.r_[readings.mean(0), readings.std(0)]
    np.testing.assert_allclose(features.fit_transform([signal])[0], expected, atol=1e-12)
    with pytest.raises(qrc.InputError, match=r"at most 12 samples between gaps.*need 16"):
        features.set_params(protocol__stride=4).fit([signal])


@pytest.mark.parametrize(
    ("n_samples", "length", "stride"), [(2, 1, 1), (24, 7, 1), (150, 7, 7), (1500, 7, 9)]
)
def test_windows_adapt_to_the_signals_length(n_samples, length, stride):
    windows = qrc.PRESETS["hardware"].protocol.fitted([np.ones((n_samples, 1))])
    assert (windows.lengths, windows.stride) == ((length,), stride)
