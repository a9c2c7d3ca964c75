"""Files that version 0.3.0 wrote open whole.

`expected.json` has what that version itself made of them. The bits came from the stand-in.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.workflow.saved_runs import SavedScores
from tests.ibm.small_run import COLLECT
from tests.released.samples import assert_close, assert_kept, restore_jobs, scores_without_shots

SAMPLES = Path(__file__).with_name("0.3.0")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def stored(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def test_a_profile_opens(tmp_path):
    qrc.Device.load(SAMPLES / "profile.json").save(saved := tmp_path / "saved.json")
    assert_kept(stored("profile"), json.loads(saved.read_text()))


@pytest.mark.parametrize("kind", ["scales", "circuit", "written_state", "device", "transmons"])
def test_a_model_gives_the_same_scores(kind):
    model = qrc.Model.load(SAMPLES / f"model_{kind}.json")
    scores = scores_without_shots(model, np.load(SAMPLES / "signals.npz")["X"])
    assert scores == pytest.approx(EXPECTED[f"model_{kind}"], abs=1e-5)
    assert_kept(stored(f"model_{kind}"), json.loads(model.to_json()))


def test_a_forecaster_predicts_the_same():
    model = qrc.ForecastModel.load(SAMPLES / "forecaster.json")
    predicted = model.predict(np.load(SAMPLES / "series.npy"), 3)
    np.testing.assert_allclose(predicted, EXPECTED["forecaster"], rtol=0, atol=1e-5)
    assert_kept(stored("forecaster"), json.loads(model.to_json()))


def test_an_experiment_file_gives_the_same():
    summary = qrc.run(qrc.Experiment.load(SAMPLES / "experiment.toml")).summary()
    assert_close(summary, EXPECTED["experiment"])


def test_a_sweeps_saved_scores_open(tmp_path):
    (tmp_path / "runs").mkdir()
    shutil.copy(SAMPLES / "scores.json", tmp_path / "runs")
    assert SavedScores(tmp_path)["scores"] == stored("scores")["scores"]


@pytest.mark.parametrize("name", ["collected", "unfinished", "faithful", "forecast"])
def test_a_run_gives_the_same(cli, server, name):
    shutil.copytree(SAMPLES / f"run_{name}", "run")
    if name == "unfinished":
        restore_jobs(server, SAMPLES)
        name = "collected"
    assert_close(cli.json(*COLLECT), EXPECTED[f"run_{name}"])
