"""The rehearsal's averages, against random twirls and real pulses on Aer."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import RZGate
from qiskit.quantum_info import Clifford, Operator, random_pauli
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, coherent_unitary_error

import qrc_hw as qrc
from qrc_hw.circuits.to_qiskit import bound, measured, repeated_circuit
from qrc_hw.circuits.twirls import Twirls
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.devices.native import Basis, gates_circuit, translated
from qrc_hw.model.observables import all_outcomes
from tests.devices.lines import line

CHAIN = qrc.Reservoir.aah(3, hold=0.6, n_nodes=1, dissipation=None)
STEPS, SIGNAL = qrc.Trotter(1, None), [0.3, -0.8, 0.5]
CIRCUITS = STEPS.compile_one(CHAIN, SIGNAL)


def decaying(phases=(0, 0, 0), sx_ns=0.0):
    """A device whose errors are far from their twirl: all of them are T1 or coherent."""
    qubits = [Qubit(8.0, 16.0, 0.0, sx_ns, stray_phase=phase) for phase in phases]
    return qrc.Device("decaying", qubits, [Coupler(q, q + 1, 0.0, 100.0) for q in range(2)])


def occupations(kind, device=None, **options):
    engine = kind(STEPS, None, 0, device, "none", device and [[0, 1, 2]], **options)
    return engine.run(CHAIN, [SIGNAL], [-1], "occupations").values[0, 0]


def averaged(circuits, noise):
    for circuit in circuits:
        circuit.save_probabilities()
    result = AerSimulator(method="density_matrix", noise_model=noise).run(circuits).result()
    each = [result.data(k)["probabilities"] @ all_outcomes(3) for k in range(len(circuits))]
    return np.mean(each, axis=0), np.std(each, axis=0) / len(each) ** 0.5


def randomly_twirled(device, rng):
    """The device's own circuit, with a random Pauli frame around each of its errors."""
    circuit = QuantumCircuit(3)
    circuit.x(CIRCUITS.program.occupied)

    def in_a_frame(operation, qubits):
        before = after = random_pauli(len(qubits), seed=rng)
        if operation.name == "cz":
            after = before.evolve(Clifford(operation), frame="s")
        circuit.pauli(before.to_label(), qubits)
        circuit.append(operation, qubits)
        circuit.pauli(after.to_label().lstrip("-"), qubits)

    for row in CIRCUITS.slots[0]:
        for layer in CIRCUITS.program.layers():
            native = bound(idling_block(CIRCUITS.program.part(layer), device), row)
            for step in native.data:
                qubits = [native.find_bit(qubit).index for qubit in step.qubits]
                is_exact = step.name in ("rz", "sx", "x", "barrier", "delay")
                (circuit.append if is_exact else in_a_frame)(step.operation, qubits)
            for index, qubit in enumerate(device.qubits):
                in_a_frame(RZGate(-qubit.stray_phase), [index])
    return circuit


def test_the_emulator_gives_the_mean_of_random_twirls():
    device, rng = decaying(phases=(0.15, -0.1, 0.05)), np.random.default_rng(0)
    mean, stderr = averaged([randomly_twirled(device, rng) for _ in range(100)], gate_noise(device))
    for kind in (qrc.EmulatorEngine, qrc.AerEngine):
        assert (np.abs(occupations(kind, device, twirling=True) - mean) < 3 * stderr).all()
    assert (np.abs(occupations(qrc.EmulatorEngine, device) - mean) > 10 * stderr).any()


def test_a_noise_model_is_averaged_as_ibms_own_twirls_do():
    model = NoiseModel()
    turn = QuantumCircuit(2)
    turn.rzz(0.15, 0, 1)
    turn.rx(0.1, 0)
    model.add_all_qubit_quantum_error(coherent_unitary_error(Operator(turn)), "cz")
    circuit = repeated_circuit(CIRCUITS.program, gates_circuit, 3)
    twirls = Twirls(measured(translated(circuit, Basis(("cz", "rz", "sx", "x"), ()))))
    angles = twirls.angles(CIRCUITS.slots.reshape(1, -1), 200, np.random.default_rng(0))
    template = twirls.template.remove_final_measurements(inplace=False)
    mean, stderr = averaged([template.assign_parameters(row) for row in angles], model)
    twirled, plain = (
        occupations(qrc.AerEngine, noise_model=model, twirling=t) for t in (True, False)
    )
    assert (np.abs(twirled - mean) < 3 * stderr).all() and (
        np.abs(plain - mean) > 10 * stderr
    ).any()


def test_decoupling_has_the_effect_of_real_pulses():
    device = decaying(sx_ns=20.0)
    ours, aer = (
        occupations(kind, device, dynamical_decoupling=True) - occupations(kind, device)
        for kind in (qrc.EmulatorEngine, qrc.AerEngine)
    )
    assert idling_block(CIRCUITS.program, device.with_decoupling()).count_ops()["x"] == 4
    assert np.abs(ours - aer).max() < 3e-4 and np.abs(aer).min() > 0.02


def test_decoupling_spares_a_waiting_qubit_its_stray_phase():
    def drifting(phase):
        return replace(line(3, 0.0), qubits=[Qubit(stray_phase=phase), Qubit(), Qubit()])

    # The first qubit waits in one of each step's two layers.
    shielded = occupations(qrc.EmulatorEngine, drifting(0.4), dynamical_decoupling=True)
    np.testing.assert_allclose(shielded, occupations(qrc.EmulatorEngine, drifting(0.2)), atol=1e-9)


def test_a_twirled_readout_errs_evenly():
    device = replace(line(3, 0.0), qubits=[Qubit(read_up=0.0, read_down=0.2)] * 3)
    twirled = occupations(qrc.EmulatorEngine, device, twirling=True)
    assert twirled == pytest.approx(0.1 + 0.8 * occupations(qrc.EmulatorEngine))


def test_an_experiments_options_reach_its_rehearsal_and_its_cost():
    plain = qrc.PRESETS["faithful"].changed(
        {"device": line(3), "reservoir.n_sites": 3, "task.steps": 2, "circuits.span": 2}
        | {"shots": 800, "mitigation": "none"}
    )
    usual, twirled = qrc.run(plain), qrc.run(plain.changed({"ibm.twirling": True}))
    assert twirled.engine.twirling and not usual.engine.twirling
    # Two readings and two patterns of three sets, each with seven more frames of 2 ms.
    assert twirled.cost["qpu_seconds"] - usual.cost["qpu_seconds"] == pytest.approx(8 * 7 * 0.002)
