from dataclasses import replace

import numpy as np
import pytest
from qiskit import transpile
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qrc_hw as qrc
from qrc_hw.circuits.to_qiskit import block_circuit, bound
from qrc_hw.devices.native import native_block
from qrc_hw.tasks.export import exportable_circuit
from tests import oracle
from tests.devices.lines import line

CLOSED = qrc.Reservoir.aah(8, delta=0.5, dissipation=None)
SHORT = qrc.Reservoir.aah(4, delta=0.5, dissipation=None)


def ends(engine, reservoir, signals):
    return engine.run(reservoir, signals, [-1], "occupations").values


@pytest.mark.parametrize("gate", ["cz", "ecr", "cx"])
@pytest.mark.parametrize(
    ("circuits", "interaction"),
    [(qrc.Compressed(), 0), (qrc.Trotter(), 2), (qrc.Trotter(fused=False), 2)],
)
def test_native_gates_make_the_same_unitary(gate, circuits, interaction):
    program = circuits.program(replace(SHORT, interaction=interaction))
    angles = np.random.default_rng(0).normal(size=program.n_slots)
    native = native_block(program, line(4, gate=gate))
    assert native.count_ops()[gate] == program.gates_per_block
    ideal = bound(block_circuit(program), angles)
    assert Operator(bound(native, angles)).equiv(ideal, atol=1e-10)


@pytest.mark.parametrize(
    ("reservoir", "circuits", "n_steps"),
    [(CLOSED, qrc.Compressed(), 48), (qrc.Reservoir.aah(4), qrc.Trotter(), 4)],
)
def test_the_emulator_follows_aers_native_gate_noise(reservoir, circuits, n_steps):
    signals, settings = oracle.signals(10, n_steps), (circuits, None, 0, qrc.Device.load(), "none")
    emulated = ends(qrc.EmulatorEngine(*settings), reservoir, signals)
    simulated = ends(qrc.AerEngine(*settings), reservoir, signals)
    assert np.abs(simulated - ends(qrc.ExactEngine(), reservoir, signals)).mean() > 0.007
    assert np.abs(emulated - simulated).mean() < 0.002


def test_our_noise_is_that_of_aers_own_device_model():
    backend, signals = FakeManilaV2(), oracle.signals(1, 12)
    device = qrc.Device.load(backend)
    circuit = exportable_circuit(SHORT, qrc.Compressed(), signals[0], device)
    scheduled = transpile(circuit, backend, optimization_level=0, scheduling_method="alap")
    counts = AerSimulator.from_backend(backend).run(scheduled, shots=10**6, seed_simulator=0)
    counts = counts.result().get_counts()
    theirs = sum(n * np.array(list(key[::-1]), int) for key, n in counts.items()) / 10**6
    # Aer reads one readout error for both directions from a backend.
    even = [
        replace(q, read_up=(e := (q.read_up + q.read_down) / 2), read_down=e) for q in device.qubits
    ]
    engine = qrc.AerEngine(None, None, 0, replace(device, qubits=even), "none", 1)
    assert np.abs(theirs - ends(qrc.ExactEngine(), SHORT, signals)).mean() > 0.015
    assert np.abs(theirs - ends(engine, SHORT, signals)).mean() < 0.003


def test_calibration_converts_a_step_to_rates_and_predicts_the_loss_of_signal():
    device = line(4)
    calibrate = qrc.Experiment.preset(task="calibrate")
    found = qrc.run(calibrate.changed({"device": device, "task.n_sites": 4})).noise
    assert found.step_ns == 2 * (2 * 68 + 4 * 32)
    assert found.damping == pytest.approx(0.528 / 0.05 / 200)

    signals = oracle.signals(30, found.steps_until_lost // 5)
    noisy = ends(qrc.EmulatorEngine(qrc.Trotter(), None, 0, device, "readout"), SHORT, signals)
    kept = noisy.std(axis=0).mean() / ends(qrc.ExactEngine(), SHORT, signals).std(axis=0).mean()
    assert 0.02 < kept < 0.2
