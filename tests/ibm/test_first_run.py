"""A new user's first run: `plan` tells the truth, and what it passes arrives whole."""

import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeMiami

import qrc_hw as qrc
from tests import oracle
from tests.ibm.small_run import COLLECT, YES, job_records, says

FEW = ["logistic", "--n-per-class", 3]
STREAM = ["mackey-glass", "--preset", "streaming", "--length", 160, "--shots", 60, "--sites", 4]
STREAM += ["--kappa", 2, "--set", "task.holds=[1]", "--remedy", "off"]  # nothing is left to choose
HENON = ["henon", "--horizon", 3, "--length", 90]
RUNNABLE = {
    "hardware": [*FEW, "--n-windows", 8],
    "multiscale": [*FEW, "--n-windows", 2],
    "compressed": [*FEW, "--n-windows", 8],
    "streaming": [STREAM[0], *STREAM[3:], "--tiles", 2],
    "free_running": [*HENON, "--sites", 3, "--window", 1, "--shots", 99],
    "faithful": ["logistic", "--sites", 3, "--steps", 2, "--shots", 2304, "--tiles", 2],
}
CHAIN = qrc.Reservoir.aah(4, dissipation=None)


@pytest.mark.parametrize("preset", sorted(qrc.PRESETS.keys() - {"paper"}))
def test_every_preset_goes_from_plan_to_collect_at_the_first_attempt(cli, server, preset):
    server.miscount, server.bills_in_seconds, server.shots_per_sub_job = 3, False, 2000
    server.usage = {"usage_limit_ru": 10, "usage_consumed_ru": 1}
    options = [*RUNNABLE[preset], "--preset", preset, "--device", "ibm_kingston"]
    plan = cli.json("ibm", "plan", *options)
    budget = ["--yes", "--max-qpu-seconds", plan["max_qpu_seconds"]]
    cli.text("ibm", "submit", *options, *budget, "--out", "run")
    result = cli.json(*COLLECT, "--wait")
    assert server.states() == ["Completed"] * plan["jobs"]
    assert result["circuits"] == plan["circuits"]
    assert plan["qpu_seconds"] + 1.5 < result["billed_seconds"] <= plan["max_qpu_seconds"]


@pytest.mark.parametrize("is_broken", [False, True])
def test_the_check_that_the_guide_starts_with_tells_whether_all_works(cli, server, is_broken):
    guide = (Path(__file__).parents[2] / "docs" / "ibm.md").read_text()
    block = guide.split("```sh")[1].split("```")[0]
    *first, last = (shlex.split(line)[1:] for line in block.strip().splitlines())
    server.scrambles = is_broken
    for command in first:
        cli.text(*command)
    result = cli.json(*last)
    assert result["billed_seconds"] < 5
    assert (result["engines"]["device"]["rms_error"] > 0.1) == is_broken


@pytest.mark.parametrize(
    ("options", "backend", "message"),
    [
        (STREAM, "miami", "cannot reset a qubit"),
        ([*FEW, "--fractional-gates"], "miami", "no fractional RZZ gate; do without"),
        ([*FEW, "--preset", "paper"], "kingston", "after 17,506 two-qubit gates"),
        ([*STREAM, "--set", "task.stretch=2000", "--length", 2000], "kingston", "limit of 20,000"),
        ([*STREAM, "--shots", 400_000], "kingston", "limit of 10 MB"),
        (
            [*FEW, "--fractional-gates", "--order", 1, "--set", "reservoir.hold=2"],
            "kingston",
            "RZZ needs",
        ),
    ],
)
def test_plan_refuses_what_submit_does(cli, server, options, backend, message):
    server.offer("ibm_miami", FakeMiami)
    server.documents["ibm_kingston", "configuration"]["basis_gates"] += ["rzz"]
    live = [*options, "--device", f"ibm_{backend}"]
    for command in (
        ["plan", *options, "--device", f"fake_{backend}"],
        ["plan", *live],
        ["submit", *live, "--yes", "--max-qpu-seconds", 10**6],
    ):
        refusal = cli.error("ibm", *command)
        assert message in refusal
        assert says(refusal, "--allow-too-deep") == ("paper" in options)
    assert not server.jobs


def test_circuits_that_are_too_deep_are_paid_for_only_on_request(cli, server, tmp_path):
    deep = ["ibm", "submit", *FEW, "--sites", 4, "--n-windows", 2, "--dt", 0.1, *YES]
    refusal = cli.error(*deep, "--device", "ibm_small")
    assert "too deep" in refusal and says(refusal, "--allow-too-deep")
    engine = qrc.IBMEngine("ibm_small", tmp_path / "e", max_qpu_seconds=60, circuits=qrc.Trotter())
    with pytest.raises(qrc.InputError, match="allow_too_deep=True"):
        engine.run(CHAIN, oracle.signals(1, 9), [-1])
    assert not server.jobs
    cli.text(*deep, "--device", "ibm_small", "--allow-too-deep")
    assert server.states() == ["Completed"]


def test_plan_says_when_there_is_no_rehearsal(cli):
    plan = ["ibm", "plan", *FEW, "--n-windows", 2, "--interaction", 1, "--tiles", 1]
    too_slow = [*plan, "--sites", 24, "--shots", 4000, "--window", 24]
    text = cli.text(*too_slow)
    assert "No rehearsal will say" in text and "Noise:" not in text
    assert cli.json(*too_slow)["noise"] is None
    assert "Noise: realistic" in cli.text(*plan, "--sites", 4)


@pytest.mark.parametrize("graph", ["fake_kingston", "complete"])
def test_a_graph_that_fits_or_is_routed_gives_its_ideal_values_on_the_device(cli, server, graph):
    model = ["logistic", "--preset", "hardware", "--graph", graph, "--sites", 6, "--steps", 2]
    cli.text("compare", *model, "--engine", "emulator", "--out", "check")
    options = ["check/experiment.toml", "--tiles", 2, "--device", "ibm_kingston"]
    cli.text("ibm", "submit", *options, *YES, "--out", "run")
    errors = cli.json(*COLLECT, "--wait")["engines"]["device"]
    assert errors["device_error"] < 0.02 < errors["formula_error"]


def test_fractional_gates_are_counted_and_placed_as_they_are_sent(cli, server):
    server.documents["ibm_kingston", "configuration"]["basis_gates"] += ["rzz"]
    ising = qrc.Reservoir.ising(4, n_nodes=1, hold=0.5)
    changes = {
        "data.source": "logistic",
        "data.n_per_class": 3,
        "protocol.n_windows": 2,
        "tiles": 1,
    }
    replace(qrc.PRESETS["hardware"], reservoir=ising).changed(changes).save("ising.toml")
    options = ["ising.toml", "--device", "ibm_kingston"]
    with_cz = cli.json("ibm", "plan", *options)
    before = cli.json("ibm", "plan", *options, "--fractional-gates")
    for gate in server.documents["ibm_kingston", "properties"]["gates"]:
        if gate["gate"] == "rzz" and set(gate["qubits"]) == set(before["chains"][0][1:3]):
            gate["parameters"][0]["value"] = 0.1
    plan = cli.json("ibm", "plan", *options, "--fractional-gates")
    assert plan["chains"] != before["chains"]
    assert cli.json("ibm", "plan", *options)["chains"] == with_cz["chains"]

    cli.text("ibm", "submit", *options, "--fractional-gates", *YES, "--out", "run")
    sent = server.jobs["job0"]["_program"].circuits.to_python()[0].count_ops()
    assert plan["two_qubit_gates"] == sent["rzz"] == with_cz["two_qubit_gates"] / 2
    (record,) = job_records()
    assert record["tiles"] == plan["chains"]


def test_a_rehearsal_refuses_missing_fractional_gates_before_any_work(monkeypatch):
    monkeypatch.setattr("qiskit_aer.AerSimulator.run", None)
    changes = {"data.n_per_class": 3, "device": "fake_miami", "ibm.fractional_gates": True}
    with pytest.raises(qrc.InputError, match="no fractional RZZ gate"):
        qrc.run(qrc.PRESETS["hardware"].changed(changes))


def test_a_folder_refuses_its_signals_with_groups_that_it_lacks(cli, server):
    """The splits are the same, since the test file decides them."""
    signals, labels = oracle.signals(8, 60), [0, 1] * 4
    np.savez("train.npz", X=signals[:4], y=labels[:4])
    np.savez("test.npz", X=signals[4:], y=labels[4:])
    options = ["--test", "test.npz", "--sites", 4, "--window", 4, "--preset", "compressed"]
    submit = ["ibm", "submit", "train.npz", *options, "--n-windows", 4, "--device", "ibm_small"]
    cli.text(*submit, *YES, "--out", "run")
    np.savez("train.npz", X=signals[:4], y=labels[:4], groups=list("abcd"))
    np.savez("test.npz", X=signals[4:], y=labels[4:], groups=list("efgh"))
    grouped = [*submit, "--group-column", "groups"]
    assert "it differs in: groups" in cli.error(*grouped, *YES, "--out", "run")


def test_a_backend_is_reloaded_with_its_fractional_gates(server, tmp_path):
    backend = QiskitRuntimeService().backend("ibm_fractional")
    engine = qrc.IBMEngine(backend, tmp_path / "run", max_qpu_seconds=20, fractional_gates=True)
    engine.run(CHAIN, oracle.signals(2, 2), [-1])
    assert "rzz" in server.jobs["job0"]["_program"].circuits.to_python()[0].count_ops()


@pytest.mark.parametrize(("shots", "n_twirls", "billed"), [(257, 6, 258), (3, 3, 3), (256, 8, 256)])
def test_any_number_of_shots_is_twirled(server, tmp_path, shots, n_twirls, billed):
    engine = qrc.IBMEngine(
        "ibm_small", tmp_path / "run", max_qpu_seconds=40, shots=shots, twirling=True
    )
    samples = engine.sample(CHAIN, oracle.signals(2, 2), [-1])
    program = server.jobs["job0"]["_program"]
    assert program.items[0].shape[0] == n_twirls and n_twirls * program.shots == billed
    assert samples.bits.num_shots == shots
    (record,) = job_records(engine.run_dir)
    assert record["qpu_seconds"] == pytest.approx(server.jobs["job0"]["_billed"], rel=0.02)


def test_decoupling_leaves_unused_qubits_alone(server, tmp_path):
    engine = qrc.IBMEngine(
        "ibm_kingston", tmp_path / "run", max_qpu_seconds=20, tiles=1, dynamical_decoupling=True
    )
    engine.run(CHAIN, oracle.signals(2, 2), [-1])
    circuit = server.jobs["job0"]["_program"].circuits.to_python()[0]
    pulsed = Counter(step.qubits[0] for step in circuit.data if step.name in ("x", "sx"))
    assert len(pulsed) == 4


def test_a_run_keeps_its_calibration_id(server, tmp_path):
    account, signals = QiskitRuntimeService(), oracle.signals(3, 2)
    backend = account.backend("ibm_small", calibration_id="own")
    engine = qrc.IBMEngine(backend, tmp_path / "run", max_qpu_seconds=60)
    engine.run(CHAIN, signals[:1], [-1])
    replace(engine, backend="ibm_small").run(CHAIN, signals[:2], [-1])
    assert [job["calibration_id"] for job in server.jobs.values()] == ["own", "own"]
    with pytest.raises(qrc.InputError, match="with the calibration_id 'own'"):
        replace(engine, backend=account.backend("ibm_small")).run(CHAIN, signals, [-1])
