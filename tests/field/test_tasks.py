"""The field's reservoirs through the tasks, saved models and IBM's stand-in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qrc_hw as qrc
from tests.field.plain import layered_step

STEP, S, F = layered_step(feedback=True)
RESERVOIRS = {
    "resetting": qrc.Reservoir.from_circuit(layered_step()[0]),
    "measuring": qrc.Reservoir.from_circuit(layered_step(resets=(0, 1), measures=True)[0]),
    "feedback": qrc.Reservoir.from_circuit(STEP, [S], {F: "ZII"}),
    "written": qrc.Reservoir.ising(3, encoding="state", hold=1.0, n_nodes=2, initial_state="0+r"),
    "ancillas": qrc.Reservoir.ising(
        2, encoding="state", hold=1.0, n_nodes=1, ancillas=qrc.Ancillas(0.8, [2])
    ),
}
SMALL = {"data.n_per_class": 6, "protocol.n_windows": 4, "task.n_splits": 2, "tiles": 2}


@pytest.mark.parametrize("name", RESERVOIRS)
def test_a_rehearsed_classification_keeps_its_model_and_repeats(name, cli):
    qrc.Experiment().changed({"reservoir": RESERVOIRS[name], **SMALL}).save("e.toml")
    result = cli.json("run", "e.toml", "--out", "out")
    assert {
        "noiseless_accuracy",
        "uncoupled_accuracy",
    } <= result.keys() and "left_out" not in result
    assert ("qpu_seconds" in result) != (name == "feedback")
    model = qrc.Model.load("out/model.json")
    assert model.feature_map.reservoir == RESERVOIRS[name]
    assert len(model.predict(qrc.datasets.duffing(1).signals)) == 2


@pytest.mark.parametrize("name", ["resetting", "measuring", "written", "ancillas"])
def test_a_device_reads_what_its_rehearsal_does(name, server, tmp_path):
    server.readout_scale = 0.0
    reservoir = RESERVOIRS[name]
    reservoir = reservoir if reservoir.reads_each_step else replace(reservoir, rewind=2)
    circuits = None if reservoir.circuit else qrc.Trotter(1, None)
    signals = np.random.default_rng(0).uniform(-1, 1, (1, 4))
    settings = {"circuits": circuits, "shots": 1500, "tiles": 2, "seed": 0}
    engine = qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=60, **settings)
    found = engine.run(reservoir, signals)
    expected = qrc.EmulatorEngine(circuits, None).run(reservoir, signals)
    assert (np.abs(found.values - expected.values) < 4 * found.stderr + 0.01).all()
    assert np.array_equal(engine.run(reservoir, signals).values, found.values)
    assert len(server.jobs) == 1


def test_a_forecast_is_rewound_from_plan_to_collect(cli, server):
    Path("step.qasm").write_text(RESERVOIRS["resetting"].circuit.qasm)
    options = ["narma2", "--length", 130, "--preset", "streaming", "--circuit", "step.qasm"]
    options += ["--set", "task.gains=[1]", "--set", "reservoir.rewind=3", "--readings", 1]
    options += ["--shots", 100, "--device", "ibm_small"]
    plan = cli.json("ibm", "plan", *options)
    assert plan["rewind"] == 3 and 0.002 < plan["rewind_error"] < 0.5
    assert plan["two_qubit_gates"] == 3 * 9  # of a ring of three CX, one of which needs two swaps
    cli.text("ibm", "submit", *options, "--yes", "--max-qpu-seconds", 60, "--out", "run")
    text = cli.text("ibm", "collect", "run")
    assert "restarts from 3 input values back" in text and "rehearsal" in text


def test_feedback_is_refused_on_a_device_with_its_cost(cli, server):
    qrc.Experiment().changed({"reservoir": RESERVOIRS["feedback"], **SMALL}).save("e.toml")
    submit = ["submit", "e.toml", "--yes", "--max-qpu-seconds", 60, "--out", "run"]
    for action in (["plan", "e.toml"], submit):
        assert "18 s for these 7 steps" in cli.error("ibm", *action, "--device", "ibm_small")
    assert not server.jobs


def test_a_forecast_reads_every_node_and_stays_in_the_encodings_range():
    spins = qrc.Reservoir.ising(4, graph="complete", encoding="state", hold=4.0, n_nodes=5)
    result = qrc.forecast(qrc.datasets.narma(900, order=2), reservoir=spins)
    assert result.gain <= 1 and result.n_features % (5 * 7) == 0
    assert result.nmse() < result.nmse("linear") / 2
    trend = np.linspace(0, 9, 300) + np.sin(np.arange(300))
    assert np.isfinite(
        qrc.forecast(trend, reservoir=spins, remedy="off").predictions["reservoir"]
    ).all()


@pytest.mark.parametrize("name", ["measuring", "ancillas"])
def test_a_streaming_forecast_is_tuned(name):
    changes = {"reservoir": RESERVOIRS[name], "data.length": 150, "tiles": 1, "shots": 50}
    changes |= {"task.gains": [0.5], "task.holds": [1], "task.readings": [1]}
    start = qrc.Experiment.preset("streaming", "forecast").changed(changes)
    tuning = qrc.tune(start, fixed=["shots"], n_trials=2)
    assert tuning.experiment.task.gains == (0.5,) and tuning.figure()
    assert tuning.experiment.reservoir.kappa == RESERVOIRS[name].kappa


def test_options_without_an_effect_are_refused(cli):
    Path("step.qasm").write_text(RESERVOIRS["resetting"].circuit.qasm)
    own = ["duffing", "--circuit", "step.qasm"]
    assert "as it was written" in cli.error("classify", *own, "--order", 1)
    assert "no effect on a circuit" in cli.error("classify", *own, "--kappa", 3)
    assert "no Trotter error" in cli.error("study", "trotter", *own)
    assert "plays no part" in cli.error("classify", "duffing", "--encoding", "state", "--kappa", 3)
    assert "absent.qasm" in cli.error("classify", "duffing", "--circuit", "absent.qasm")


def test_narma_of_any_order_and_parity_follow_their_rules():
    y, u = (series := qrc.datasets.narma(200, order=25)).values[:, 0], series.drive
    t = 100
    expected = 0.3 * y[t] + 0.05 * y[t] * y[t - 24 : t + 1].sum() + 1.5 * u[t - 24] * u[t] + 0.1
    assert y[t + 1] == pytest.approx(np.tanh(expected))
    (series,) = qrc.Data("parity4", length=50).load_series(0).series
    assert all(series.values[t + 1] == series.drive[t - 3 : t + 1].sum() % 2 for t in range(3, 49))


def test_a_circuit_that_responds_only_through_noise_is_refused_only_without_it():
    step = QuantumCircuit(2)
    step.rx(S + 1, [0, 1])
    step.rzz(S + 1, 0, 1)
    natural = qrc.Reservoir.from_circuit(step, initial_state="++")
    experiment = qrc.Experiment().changed(
        {"reservoir": natural, "observables": "occupations", **SMALL}
    )
    assert qrc.run(experiment).summary()["qpu_seconds"] > 0
    with pytest.raises(qrc.InputError, match="cannot change these observables"):
        qrc.run(experiment.changed({"device": None, "tiles": None}))
