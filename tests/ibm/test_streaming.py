"""What a streaming run sends: its size, its instructions and its timing."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis
from qiskit_ibm_runtime import QiskitRuntimeService

import qrc_hw as qrc
from tests import oracle

RESERVOIR = qrc.Reservoir.aah(4, hold=1, n_nodes=1, dissipation=None, reset_sites=[1, 3, 4])
COARSE, SIGNALS = qrc.Trotter(1, None, steps=2), oracle.signals(3, 5)
INSTRUCTIONS = {"reset_2": (0, 1800), "measure_reset_2": (1, 1800)}


@pytest.fixture
def engine(server, tmp_path):
    server.readout_scale = 0.0
    settings = {"circuits": COARSE, "shots": 900, "tiles": 3, "seed": 0}
    return qrc.IBMEngine("ibm_kingston", tmp_path / "run", max_qpu_seconds=60, **settings)


def sent(server):
    return server.jobs["job0"]["_program"].circuits.to_python()[0]


def live_device():
    return qrc.Device.load(QiskitRuntimeService().backend("ibm_kingston"))


def test_a_long_series_has_circuits_and_results_of_the_stated_sizes(cli, server):
    options = ["mackey-glass", "--length", 2000, "--preset", "streaming", "--kappa", 2]
    options += ["--remedy", "off"]
    fitted = ["--device", "ibm_kingston", "--max-qpu-seconds", 60]
    plan = cli.json("ibm", "plan", *options, "--set", "task.holds=[1]", *fitted, "--out", "plan")
    server.holding = True
    cli.text("ibm", "submit", "plan/experiment.toml", *fitted, "--yes", "--out", "run")
    jobs = server.jobs.values()
    assert 150_000 < len(sent(server).data) < 250_000
    assert 5e6 < max(job["_result_bytes"] for job in jobs) <= plan["largest_result_bytes"] <= 1e7
    assert sum(job["cost"] for job in jobs) == plan["max_qpu_seconds"] <= 60
    assert len(jobs) == plan["jobs"] == 2


def test_a_rehearsal_leaves_out_the_tiles_that_a_device_would():
    device, signal = qrc.Device.load("fake_kingston"), oracle.signals(1, 600)
    engine = qrc.EmulatorEngine(COARSE, None, 0, device, "none")
    tiles = engine.plan(RESERVOIR).tiles  # 12 gates a step make 7,200 on each, so two fit
    found, best_two, best_three = (
        replace(engine, tiles=each).run(RESERVOIR, signal).values
        for each in (None, tiles[:2], tiles[:3])
    )
    assert np.array_equal(found, best_two) and not np.allclose(found, best_three, atol=1e-5)


@pytest.mark.parametrize(
    ("offered", "expected"),
    [(["reset_2"], {"measure_2", "reset_2"}), (INSTRUCTIONS, {"measure_reset_2"})],
)
def test_the_shortest_reading_and_reset_are_used(server, engine, offered, expected):
    for name in offered:
        server.add_instruction("ibm_kingston", name, *INSTRUCTIONS[name])
    signals = oracle.signals(25, 5)
    trace = engine.run(RESERVOIR, signals)
    ideal = qrc.EmulatorEngine(COARSE, None).run(RESERVOIR, signals)
    assert 0.75 < ((trace.values - ideal.values) ** 2).mean() / (trace.stderr**2).mean() < 1.3
    assert {name for name in sent(server).count_ops() if "se" in name or "meas" in name} == expected


def test_a_rehearsal_waits_only_for_the_joint_reading(server):
    """Only the memory's decay differs, so a device with a reset that short gives the same."""
    usual = live_device()
    server.add_instruction("ibm_kingston", "measure_reset_2", 1, 1800)
    joint = live_device()
    short = replace(usual, qubits=[replace(q, reset_ns=1800 - q.mid_read_ns) for q in usual.qubits])
    found = [
        qrc.EmulatorEngine(COARSE, None, 0, device, "none", 1).run(RESERVOIR, SIGNALS).values
        for device in (joint, short, usual)
    ]
    assert np.allclose(found[0], found[1], atol=1e-12) and abs(found[0] - found[2]).max() > 3e-4


@pytest.mark.parametrize("decoupled", [False, True])
def test_no_gate_runs_while_a_qubit_is_read(server, engine, decoupled):
    for gate in server.documents["ibm_kingston", "properties"]["gates"]:
        if gate["gate"] == "cz":  # so that the tiles would soon drift apart
            gate["parameters"][1]["value"] = 68 + 40 * (min(gate["qubits"]) % 7)
    replace(engine, dynamical_decoupling=decoupled).run(RESERVOIR, SIGNALS)
    circuit, target = sent(server), QiskitRuntimeService().backend("ibm_kingston").target
    schedule, durations = PassManager([ALAPScheduleAnalysis(target=target)]), target.durations()
    schedule.run(circuit)
    spans = {"cz": [], "measure_2": [], "reset": [], "x": []}
    for node, start in schedule.property_set["node_start_time"].items():
        if node.name in spans:
            qubits = [circuit.find_bit(qubit).index for qubit in node.qargs]
            spans[node.name].append((start, start + durations.get(node.name, qubits), qubits[0]))

    def during_readings(name):
        readings = spans["measure_2"] + spans["reset"]
        return [
            q for a, b, q in spans[name] if any(a < end and start < b for start, end, _ in readings)
        ]

    assert len(spans["cz"]) == 3 * 5 * 12 and not during_readings("cz")
    used = {circuit.find_bit(q).index for s in circuit.data if s.name == "cz" for q in s.qubits}
    memory = used - {qubit for *_, qubit in spans["reset"]}
    assert {qubit for *_, qubit in spans["x"]} <= used
    assert (memory <= set(during_readings("x"))) == decoupled
