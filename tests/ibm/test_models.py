"""A device runs a model's or an experiment's own circuits, and nothing is paid for any others."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from tests.cli.test_classify import write_tones
from tests.devices.lines import line
from tests.ibm.small_run import COLLECT, RESUME, YES

FEW = ["--preset", "hardware", "--stride", 1, "--window", 4, "--n-windows", 4, "--segments", 1]
FEW += ["--shots", 100]
EXPERIMENT = qrc.PRESETS["hardware"].changed(
    {"data.n_per_class": 3, "reservoir.n_sites": 4, "protocol.n_windows": 2, "shots": 33}
)


def device(**settings):
    return qrc.IBMEngine("ibm_small", "run", max_qpu_seconds=60, **settings)


def stored_settings():
    return json.loads(Path("run/run.json").read_text())["settings"]


@pytest.fixture
def new_signals(cli, server):
    """With a model in `trained`, and its prediction of them in `predicted`."""
    train, new = (write_tones(Path(f"{seed}.tsv"), seed) for seed in (0, 1))
    # The stand-in's gates are ideal, so a rehearsal of it has hardly any errors.
    line(5, error=1e-4).save("quiet.json")
    noise = ["--device", "quiet.json", "--noise", "calibrated"]
    cli.text("classify", train, *FEW, "--sites", 4, *noise, "--out", "trained")
    cli.text("predict", "trained", new, "--out", "predicted")
    return qrc.datasets.read_signals(new)


def test_a_model_is_run_with_its_own_circuits_and_shots(server, new_signals):
    model = qrc.Model.load("trained")
    for conflict in ({"circuits": qrc.Compressed()}, {"shots": 2}):
        with pytest.raises(qrc.InputError, match="Leave the engine out"):
            model.predict(new_signals, device(**conflict))
    assert not server.jobs
    with pytest.warns(UserWarning, match="trained on a simulation, whose errors are not those of"):
        predicted = model.predict(new_signals, device())
    settings = stored_settings()
    assert EXPERIMENT.changed({"circuits": settings["circuits"]}).circuits == qrc.Trotter(2, None)
    assert settings["shots"] == 100
    assert np.mean(predicted == new_signals.labels) >= 0.9


def test_an_experiment_is_run_with_its_own_circuits_shots_and_options(cli, server):
    experiment = EXPERIMENT.changed({"ibm.twirling": True})
    with pytest.raises(qrc.InputError, match=r"would pay for Compressed"):
        qrc.run(experiment, device(circuits=qrc.Compressed()))
    assert not server.jobs
    qrc.run(experiment, device())
    settings = stored_settings()
    assert experiment.changed({"circuits": settings["circuits"]}) == experiment
    assert (settings["shots"], settings["twirling"]) == (33, True)


def test_the_task_predict_is_planned_submitted_and_collected(cli, server, new_signals):
    file = "predicted/experiment.toml"
    plan = cli.json("ibm", "plan", file)
    assert (plan["compiler"], plan["shots"]) == ("Trotter(order=2, dt=None)", 100)
    assert (plan["task"], plan["circuits"], plan["device"]) == ("predict", 80, "line")
    submit = ["ibm", "submit", file, "--device", "ibm_small", "--out", "run", *YES]
    assert "plays no part" in cli.error(*submit, "--shots", 8) and not server.jobs
    cli.text(*submit)
    cli.text(*submit)
    shutil.rmtree("trained")  # the run folder has all that it needs
    Path("1.tsv").unlink()
    cli.text(*RESUME, *YES)
    result = cli.json(*COLLECT, "--out", "report")
    assert len(server.jobs) == 1 and result["qpu_seconds"] == pytest.approx(
        plan["qpu_seconds"], 0.05
    )
    assert result["accuracy"] >= 0.9 and result["against_rehearsal"]["accuracy"] >= 0.9
    rehearsed = pd.read_csv("predicted/predictions.csv")
    assert result["rehearsal_accuracy"] == (rehearsed.predicted == rehearsed.label).mean()
    assert pd.read_csv("report/predictions.csv").label.equals(rehearsed.label)
    assert cli.json("run", "run/experiment.toml") == result


def test_a_model_of_the_exact_engine_is_not_sent(cli, server):
    cli.text("classify", write_tones(Path("a.tsv"), 0), "--engine", "exact", "--out", "trained")
    cli.text("predict", "trained", "a.tsv", "--out", "predicted")
    assert "not trained on shots" in cli.error("ibm", "plan", "predicted/experiment.toml")


def collected(cli, n_sites, *options):
    train, test = (write_tones(Path(f"{seed}.tsv"), seed) for seed in (0, 1))
    data = [train, "--test", test, *FEW, "--sites", n_sites, *options]
    cli.text("ibm", "submit", *data, "--out", "run", *YES)
    return cli.json(*COLLECT, "--out", "report")


def test_a_long_chain_from_a_device_is_rehearsed_and_predicts(cli, server):
    result = collected(cli, 11, "--device", "ibm_kingston", "--tiles", 2, "--shots", 400)
    assert result["accuracy"] >= 0.9 and result["noise"] == "realistic"
    assert json.loads(Path("report/model.json").read_text())["engine"]["name"] == "emulator"
    assert cli.json("predict", "report", "1.tsv")["accuracy"] == result["rehearsal_accuracy"] >= 0.9


def test_a_model_that_was_not_rehearsed_predicts_on_its_device_alone(cli, server, monkeypatch):
    monkeypatch.setattr("qrc_hw.progress._BEARABLE_SECONDS", 0.0)
    result = collected(cli, 4, "--device", "ibm_small", "--twirling")
    assert "could not be rehearsed" in cli.error("predict", "report", "1.tsv")
    model, signals = qrc.Model.load("report"), qrc.datasets.read_signals("1.tsv")
    with pytest.raises(qrc.InputError, match="trained with twirling=True"):
        model.predict(signals, device(twirling=False))
    n_jobs = len(server.jobs)  # the folder has these readings, and the model their weights
    assert np.mean(model.predict(signals, device()) == signals.labels) == result["accuracy"]
    assert len(server.jobs) == n_jobs


def test_classify_takes_its_readings_from_the_run_folder(cli, server):
    result = collected(cli, 4, "--device", "ibm_small")
    experiment = qrc.Experiment.load("run/experiment.toml")
    assert qrc.classify(experiment).summary()["job_ids"] == result["job_ids"]
    with pytest.raises(qrc.InputError, match="takes no engine"):
        qrc.classify(experiment, qrc.ExactEngine())
    with pytest.raises(qrc.InputError, match=r"other settings \(task\)"):
        qrc.regress(experiment)


def test_a_reservoir_that_ignores_its_input_is_not_paid_for(cli, server):
    deaf = ["logistic", "--n-per-class", 3, "--kappa", 0, "--sites", 4]
    for command in (["plan"], ["submit", "--device", "ibm_small", *YES]):
        assert "cannot change these observables" in cli.error("ibm", *command, *deaf)
    assert not server.jobs
