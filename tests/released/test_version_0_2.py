"""Files that version 0.2.0 wrote open whole.

`expected.json` has what that version itself made of them. The bits came from the stand-in.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from tests.ibm.small_run import COLLECT
from tests.released.samples import answers_without_shots, assert_kept, restore_jobs

SAMPLES = Path(__file__).with_name("0.2.0")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def test_a_profile_opens(tmp_path):
    stored, saved = SAMPLES / "profile.json", tmp_path / "saved.json"
    qrc.Device.load(stored).save(saved)
    assert_kept(json.loads(stored.read_text()), json.loads(saved.read_text()))


@pytest.mark.parametrize("name", ["model_scales", "model_device", "model_paulis"])
def test_a_model_predicts_the_same(name):
    stored = SAMPLES / f"{name}.json"
    model = qrc.Model.load(stored)
    predicted = answers_without_shots(model, np.load(SAMPLES / "signals.npz")["X"])
    assert predicted == pytest.approx(EXPECTED[name], abs=1e-5)
    assert_kept(json.loads(stored.read_text()), json.loads(model.to_json()))


def test_a_model_of_a_ring_keeps_its_circuits_on_a_line(cli):
    """Today its gates would come in another order, which gives other features."""
    options = ["--graph", "ring", "--sites", 4, "--n-per-class", 4, "--n-windows", 2, "--tiles", 1]
    cli.json("classify", "logistic", *options, "--out", "out")
    stored = json.loads(Path("out/model.json").read_text())
    del stored["recording"], stored["device_run"], stored["mean_signal"], stored["keeps_all_tiles"]
    assert stored["engine"]["circuits"].pop("on_a_line") is False
    Path("old.json").write_text(json.dumps(stored | {"version": 2, "draws_anew": True}))
    assert qrc.Model.load("old.json").engine.circuits.on_a_line


def test_a_deep_streaming_model_keeps_all_its_tiles(cli):
    """Today it would be trained on six of them, which give other features."""
    options = ["--preset", "streaming", "--sites", 6, "--n-per-class", 4, "--shots", 40]
    assert cli.json("classify", "logistic", *options, "--out", "out")["tiles"] == 6
    stored = json.loads(Path("out/model.json").read_text())
    del stored["recording"], stored["device_run"], stored["mean_signal"], stored["keeps_all_tiles"]
    Path("old.json").write_text(json.dumps(stored | {"version": 2, "draws_anew": True}))
    qrc.Model.load("old.json").save("again.json")
    assert len(qrc.Model.load("again.json").engine.tiles) == 20
    assert qrc.Model.load("out").engine.tiles is None


def test_an_experiment_file_gives_the_same():
    summary = qrc.run(qrc.Experiment.load(SAMPLES / "experiment.toml")).summary()
    for key, expected in EXPECTED["experiment"].items():
        assert summary[key] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["run_collected", "run_unfinished"])
def test_a_run_gives_the_same(cli, server, name):
    shutil.copytree(SAMPLES / name, "run")
    if name == "run_unfinished":
        restore_jobs(server, SAMPLES)
    result, expected = cli.json(*COLLECT), EXPECTED["run_collected"]
    for key in ("accuracy", "circuits", "job_ids"):
        assert result[key] == expected[key]
    found, stored = (each["feature_rms_error"]["device"] for each in (result, expected))
    assert found == pytest.approx(stored, rel=1e-6)


@pytest.mark.parametrize("command", [COLLECT, ["run", "run/experiment.toml"]])
def test_a_forecast_of_a_trend_keeps_its_input_and_its_score(cli, command):
    shutil.copytree(SAMPLES / "run_forecast", "run")
    result = cli.json(*command)
    assert result["remedy"] == "off"
    for key, expected in EXPECTED["run_forecast"].items():
        assert result[key] == pytest.approx(expected, rel=1e-5)
