"""A device runs what its rehearsal ran, for any task, and gives the same kind of result."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

import qrc_hw as qrc
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger
from qrc_hw.execution.ibm.run import Run
from tests.ibm.small_run import COLLECT, YES

SUBMIT = ["ibm", "submit", "rehearsal/experiment.toml", "--out", "run", *YES, "--device"]
SMALL = ["--sites", 3, "--device", "fake_manila", "--engine", "emulator", "--out", "rehearsal"]


@pytest.mark.parametrize("circuits", ["compressed", "trotter"])
def test_the_rehearsals_plan_is_the_submitted_one(cli, server, monkeypatch, circuits):
    qrc.Device.load(QiskitRuntimeService().backend("ibm_kingston")).save("today.json")
    experiment = qrc.Experiment().changed(
        {"data.n_per_class": 3, "protocol.lengths": 2, "protocol.n_windows": 7, "seed": 5}
        | {"reservoir.n_sites": 4, "circuits.kind": circuits, "device": "today.json", "tiles": 4}
    )
    experiment.save("rehearsal/experiment.toml")

    rehearsed, solver_for = Counter(), qrc.EmulatorEngine.solver_for

    def listing(*arguments):
        solver = solver_for(*arguments)

        def run(circuits, chain):
            if chain:
                rehearsed.update((chain.qubits, angles.tobytes()) for angles in circuits.slots)
            return solver.run(circuits, chain)

        return replace(solver, run=run)

    with monkeypatch.context() as patch:
        patch.setattr(qrc.EmulatorEngine, "solver_for", listing)
        patch.setattr("qrc_hw.tasks.supervised.task.check_against_aer", lambda *_: None)
        cost = qrc.run(experiment).cost

    plans, submit = [], Run.submit
    monkeypatch.setattr(Run, "submit", lambda *a: (plans.append(a[1].schedule.plan), submit(*a)))
    sent = cli.json(*SUBMIT, "ibm_kingston")
    plan = experiment.engine().plan(experiment.reservoir)
    assert plans == [replace(plan, device=plan.device.as_published())]
    assert sent["qpu_seconds"] == cost["qpu_seconds"]

    folder = RunFolder("run")
    (record,) = Ledger(folder).records.values()
    (pub,) = folder.job(record).pubs
    submitted = Counter(
        (plan.chains[tile].qubits, pub.parameters[round_, 0, tile].tobytes())
        for round_, tile in np.argwhere(pub.readings >= 0)
    )
    assert submitted == rehearsed and submitted.total() == 42


def rehearse_and_collect(cli, *command):
    """Both results, once it is clear that their folders hold the same files."""
    rehearsal = cli.json(*command, *SMALL)
    planned = cli.json("ibm", "plan", "rehearsal/experiment.toml")
    sent = cli.json(*SUBMIT, "ibm_small")
    collected = cli.json(*COLLECT, "--out", "device")
    assert sent["qpu_seconds"] == pytest.approx(planned["qpu_seconds"])
    files = [{path.name for path in Path(name).iterdir()} for name in ("rehearsal", "device")]
    assert files[0] - {"future.csv"} == files[1]  # a device gives that only with a horizon
    assert cli.json("run", "device/experiment.toml") == collected
    return rehearsal, collected


def test_a_classification(cli, server):
    rehearsal, device = rehearse_and_collect(
        cli, "classify", "logistic", "--n-per-class", 5, "--window", 5, "--n-windows", 8
    )
    assert device["rehearsal_accuracy"] == rehearsal["accuracy"]
    assert device["feature_rms_error"]["rehearsal"] == rehearsal["feature_rms_error"]["emulator"]
    assert "were measured with other settings (seed)" in cli.error(*COLLECT, "--set", "seed=1")
    assert cli.json(*COLLECT, "--set", "observables=outcomes")["n_features"] == 2 * 8


def test_a_forecast(cli, server):
    one_long_step = ["--window", 1, "--set", "reservoir.hold=1.5"]
    rehearsal, device = rehearse_and_collect(
        cli, "forecast", "mackey-glass", "--length", 150, *one_long_step
    )
    assert device["rehearsal_nmse"] == rehearsal["nmse"]
    assert device["exact_nmse"] < device["nmse"] < 1.5 * rehearsal["nmse"] < 0.75
    assert "rehearsal" in Path("device/forecast.csv").read_text().splitlines()[0]


def test_a_comparison(cli, server):
    rehearsal, device = rehearse_and_collect(
        cli, "compare", "logistic", "--steps", 3, "--jumps", "none"
    )
    assert device["engines"]["rehearsal"] == rehearsal["engines"]["emulator"]
    assert device["engines"]["device"]["rms_error"] < 0.01


def test_a_screen_is_planned_and_a_study_is_not(cli):
    np.savetxt("x.txt", np.random.default_rng(0).normal(size=150))
    Path("a.toml").write_text('task = { kind = "screen", surrogates = 20 }\ndata.source = "x.txt"')
    plan = cli.json("ibm", "plan", "a.toml", "--sites", 3)
    assert plan["task"] == "screen" and plan["circuits"] > 41 * 100 * 3
    Path("a.toml").write_text('task.kind = "noise_study"')
    assert "has engines of its own" in cli.error("ibm", "plan", "a.toml")
