import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.workflow.result_folder import as_spreadsheet_text
from tests import oracle
from tests.cli.test_classify import write_tones


def test_a_new_process_repeats_the_predictions_shot_for_shot(cli, tmp_path):
    train, test = (write_tones(tmp_path / f"{n}.tsv", n, ("=1+1", "b")) for n in (0, 1))
    noisy = ("--sites", 4, "--window", 3, "--n-windows", 4, "--shots", 2, "--device", "fake_manila")
    accuracy = cli.json("classify", train, "--test", test, *noisy, "--out", "trained")["accuracy"]
    assert accuracy < 0.9  # so the predictions hang on the shots drawn
    command = [
        sys.executable,
        "-m",
        "qrc_hw",
        "predict",
        "trained",
        test,
        "--json",
        "--out",
        "again",
    ]
    assert json.loads(subprocess.check_output(command, timeout=120))["accuracy"] == accuracy
    first, second = (
        pd.read_csv(tmp_path / name / "predictions.csv") for name in ("trained", "again")
    )
    assert first.equals(second) and set(first.label) == {"'=1+1", "b"}


@pytest.mark.parametrize("labels", [[3, 7] * 6, ["a", "b", "c"] * 4])
def test_a_saved_estimator_decides_as_the_estimator_does(tmp_path, labels):
    reservoir = qrc.Reservoir.aah(4, interaction=0.5, dissipation=None)
    fitted = qrc.ReservoirClassifier(reservoir).fit(oracle.signals(12, 10, 2), labels)
    qrc.Model.from_estimator(fitted).save(tmp_path / "model.json")
    new = oracle.signals(50, 10, 2, seed=1)
    assert np.array_equal(qrc.Model.load(tmp_path).predict(new), fitted.predict(new))


def test_text_stays_text_in_a_spreadsheet():
    risky = ["=A1", "+1", "-x", "@sum", "\t=1", "007", "1e5", "3-4", "1/2"]
    assert [as_spreadsheet_text(cell) for cell in risky] == [f"'{cell}" for cell in risky]
    assert [as_spreadsheet_text(cell) for cell in ("walk", "12", "-1", -0.5)] == [
        "walk",
        "12",
        "-1",
        -0.5,
    ]
