from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import HGate, PauliEvolutionGate, RYGate
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, random_statevector
from qiskit_aer.noise import amplitude_damping_error
from qiskit_aer.primitives import SamplerV2

import qrc_hw as qrc
from qrc_hw.circuits import routing
from qrc_hw.circuits.graphs import Shape
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.model.own_circuit import circuit as own
from qrc_hw.settings.base import from_table, to_table
from tests.field.plain import circuit_readings, layered_step, random_step

SIGNAL = np.random.default_rng(1).uniform(-1, 1, (4, 2))
ENGINES = [qrc.ExactEngine(), qrc.EmulatorEngine(shots=None), qrc.AerEngine(shots=None)]
s = Parameter("s")


def read_anew(reservoir):
    """The reservoir as a file would give it back, from its OpenQASM alone."""
    own._last_written.clear()
    return from_table(qrc.Reservoir, to_table(reservoir))


def outcomes(engine, reservoir, signal=SIGNAL):
    return engine.run(reservoir, signal[None], observables="outcomes").values[0]


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_agree_with_qiskits_density_matrix(seed):
    step, inputs = random_step(seed, 2 + seed % 3, n_bits=3 if seed % 4 else 0)
    reservoir = qrc.Reservoir.from_circuit(step, inputs)
    expected = circuit_readings(step, inputs, SIGNAL)
    for engine in ENGINES:
        np.testing.assert_allclose(outcomes(engine, reservoir), expected, atol=1e-10)
    stored = read_anew(reservoir)
    assert stored == reservoir and stored.circuit.instructions is not reservoir.circuit.instructions
    np.testing.assert_allclose(outcomes(ENGINES[0], stored), expected, atol=1e-10)

    circuits = Verbatim().compile_one(reservoir, SIGNAL)
    routed = replace(
        circuits, program=routing.routed(circuits.program, Shape.line(circuits.program.n_qubits))
    )
    assert all(np.ptp(gate.qubits) == 1 for gate in routed.program.entangling_gates)
    np.testing.assert_allclose(ENGINES[1].execute(routed)[0, 0], expected[-1], atol=1e-10)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_whole_shots_of_random_circuits_have_the_right_chances(seed):
    step, inputs = random_step(seed)
    reservoir = qrc.Reservoir.from_circuit(step, inputs)
    found = outcomes(qrc.EmulatorEngine(shots=20_000, seed=0), reservoir)
    np.testing.assert_allclose(found, circuit_readings(step, inputs, SIGNAL), atol=0.015)


def test_a_bit_that_is_measured_and_left_alone_is_found_again():
    step = QuantumCircuit(2, 1)
    step.ry(s, 0)
    step.measure(0, 0)
    records = qrc.EmulatorEngine(shots=500, seed=0).sample(
        qrc.Reservoir.from_circuit(step), [[np.pi / 2, 0, np.pi]]
    )
    first, second, third = records.bits.array[0, :, :, 0]
    assert 0.4 < first.mean() < 0.6 and (first == second).all() and (first != third).all()


def test_observables_in_any_basis_from_any_state():
    step, inputs = random_step(0, n_bits=0)
    start, labels = random_statevector(8, seed=1), ["XYZ", "IIX", "YYI"]
    reservoir = qrc.Reservoir.from_circuit(step, inputs, initial_state=start)
    expected = circuit_readings(step, inputs, SIGNAL, start, labels)
    for engine in ENGINES:
        found = engine.run(reservoir, SIGNAL[None], observables=labels).values[0]
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_gates_may_wait_for_a_bit_of_the_same_step():
    step = QuantumCircuit(3, 2)
    step.ry(s, 0)
    step.h(1)
    step.cx(1, 2)
    step.measure(0, 0)
    with step.if_test((step.clbits[0], 1)) as otherwise:
        step.rx(2 * s, 1)
        step.cx(1, 2)
    with otherwise:
        step.t(1)
        step.h(1)
    with step.if_test((step.clbits[0], 1)):
        step.x(0)
    step.measure(1, 1)
    reservoir = qrc.Reservoir.from_circuit(step)
    expected = circuit_readings(step, [s], SIGNAL[:, 0])
    np.testing.assert_allclose(outcomes(ENGINES[0], reservoir, SIGNAL[:, 0]), expected, atol=1e-10)


def test_loops_modifiers_and_wide_gates_are_written_out():
    step, plain = QuantumCircuit(3), QuantumCircuit(3)
    with step.for_loop([1, 2]) as index:
        step.rx(index * s, 0)
        step.cx(0, 1)
    for index in (1, 2):
        plain.rx(index * s, 0)
        plain.cx(0, 1)
    for circuit, annotated in ((step, True), (plain, False)):
        circuit.append(HGate().control(2, ctrl_state=1, annotated=annotated), [0, 1, 2])
        circuit.append(RYGate(s).control(1, ctrl_state=0, annotated=False), [2, 0])
        circuit.append(PauliEvolutionGate(SparsePauliOp(["XZY", "ZXI"]), s), range(3))
    found = outcomes(ENGINES[0], qrc.Reservoir.from_circuit(step), SIGNAL[:, 0])
    np.testing.assert_allclose(found, circuit_readings(plain, [s], SIGNAL[:, 0]), atol=1e-10)
    step.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), s), [0])
    with pytest.warns(UserWarning, match="product formula"):
        qrc.Reservoir.from_circuit(step)


def test_dissipation_acts_after_each_step():
    step, s, _ = layered_step(resets=())
    damping = qrc.Dissipation(0, 0.3, 0, "qubit")
    noisy = step.copy()
    for qubit in range(3):
        noisy.append(amplitude_damping_error(1 - np.exp(-0.6)).to_quantumchannel(), [qubit])
    reservoir = qrc.Reservoir.from_circuit(step, dissipation=damping, hold=2.0)
    expected = circuit_readings(noisy, [s], SIGNAL[:, 0])
    np.testing.assert_allclose(outcomes(ENGINES[0], reservoir, SIGNAL[:, 0]), expected, atol=1e-10)


@pytest.mark.parametrize("seed", [0, 3])
def test_a_devices_noise_is_the_same_on_aer(seed):
    reservoir = qrc.Reservoir.from_circuit(*random_step(seed, n_bits=seed))
    device = qrc.Device.load().realistic()
    ours, theirs = (
        outcomes(engine(None, None, 0, device, "none", 1), reservoir)
        for engine in (qrc.EmulatorEngine, qrc.AerEngine)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert 0.003 < np.abs(ours - outcomes(ENGINES[0], reservoir)).max() < 0.4


def test_a_sampler_runs_a_qubit_that_gives_two_bits():
    step = QuantumCircuit(2, 3)
    step.ry(s, 0)
    step.measure(0, 2)
    step.h(1)
    step.cx(1, 0)
    step.measure([0, 1], [0, 1])
    reservoir = qrc.Reservoir.from_circuit(step)
    engine = qrc.SamplerEngine(SamplerV2(seed=1), shots=3000, mitigation="readout")
    expected = circuit_readings(step, [s], SIGNAL[:, 0])
    np.testing.assert_allclose(outcomes(engine, reservoir, SIGNAL[:, 0]), expected, atol=0.035)


def test_each_users_gate_is_kept_for_a_device_and_one_input_has_one_slot():
    step = QuantumCircuit(2)
    step.rx(2 * s + 1, [0, 1])
    step.cx([0, 0], [1, 1])
    step.rz(-s / 3, 1)
    program = Verbatim().program(qrc.Reservoir.from_circuit(step))
    assert (program.n_slots, program.gates_per_block) == (1, 2)


def test_an_input_beyond_an_angles_range_never_becomes_nan():
    step = QuantumCircuit(2)
    step.ry(s.arccos(), 0)
    with pytest.warns(UserWarning, match="count as −1"):
        found = outcomes(ENGINES[0], qrc.Reservoir.from_circuit(step), np.array([-3.0]))
    np.testing.assert_allclose(found, [[0, 1, 0, 0]], atol=1e-12)
    step.ry(s**0.5, 1)
    with pytest.raises(qrc.InputError, match=r"has no value for the input -0.5.*\(1 \+ s\)/2"):
        outcomes(ENGINES[1], qrc.Reservoir.from_circuit(step), np.array([0.5, -0.5]))


QASM = """OPENQASM 3.0;
include "stdgates.inc";
input float v;
input float[64] a;
gate write(w) r { ry(2 * arcsin(sqrt((1 + w) / 2))) r; }
qubit[2] q;
reset q[0];
write(v) q[0];
ctrl @ rx(a * a + 1/2 + v * a ** 3) q[0], q[1];
"""


def test_a_file_by_hand_is_found_beside_its_experiment(tmp_path):
    (tmp_path / "step.qasm").write_text(QASM.replace("\n", "\r\n"), encoding="utf-8-sig")
    (tmp_path / "e.toml").write_text('[reservoir]\nkind = "circuit"\nqasm = "step.qasm"')
    experiment = qrc.Experiment.load(tmp_path / "e.toml")
    y, a, step = Parameter("y"), Parameter("a"), QuantumCircuit(2)
    step.reset(0)
    step.ry((-y).arccos(), 0)
    step.crx(a**2 + 0.5 + y * a**3, 0, 1)
    expected = circuit_readings(step, [y, a], SIGNAL)
    np.testing.assert_allclose(outcomes(ENGINES[0], experiment.reservoir), expected, atol=1e-10)
    experiment.save(tmp_path / "again.toml")
    (tmp_path / "step.qasm").unlink()
    assert qrc.Experiment.load(tmp_path / "again.toml") == experiment
    assert experiment.changed({"reservoir.kind": "aah"}).circuits == qrc.Experiment().circuits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QASM.replace("reset q[0];", "reset q[0]"), "line 8"),
        (QASM.replace("sqrt", "cosh"), "no function cosh"),
        (QASM.replace("write(v) q", "wrote(v) q"), "wrote"),
        (QASM.replace("q[0], q[1]", "q[0], q[7]"), "cannot be read"),
        (QASM.replace("qubit[2]", "qubit[2000000000]"), "limited to"),
        (QASM + "for int i in [0:2000000000] { }", "limited to"),
        (QASM + "input float unused;", "input 3"),
        (QASM + "delay[10ns] q[0];", "instruction delay"),
        (QASM + "input float s;", "s is the name of a gate"),
        ("\n", "not valid"),
    ],
    ids=lambda value: value[-12:],
)
def test_faulty_openqasm_is_refused_with_its_cause(text, message, capsys):
    with pytest.raises(qrc.InputError, match=message):
        qrc.Experiment().changed({"reservoir.kind": "circuit", "reservoir.qasm": text})
    assert not capsys.readouterr().err


def test_what_a_circuit_cannot_have_is_refused_with_its_cause():
    step, s, f = layered_step(feedback=True)
    measuring = qrc.Reservoir.from_circuit(layered_step(measures=True)[0])
    late = layered_step(measures=True)[0]
    with late.if_test((late.clbits[0], 1)):
        late.x(1)
    for message, call in {
        "parameter f": lambda: qrc.Reservoir.from_circuit(step, [s]),
        "each Parameter once": lambda: qrc.Reservoir.from_circuit(step, [s, f], {f: "IIZ"}),
        "input 3": lambda: qrc.Reservoir.from_circuit(step, [s, f, Parameter("idle")]),
        "kappa belongs": lambda: qrc.Reservoir.from_circuit(step, kappa=3),
        "n_nodes belongs": lambda: qrc.Reservoir.from_circuit(step, n_nodes=3),
        "no fermions": lambda: qrc.Reservoir.from_circuit(step, dissipation=qrc.Dissipation()),
        "before any gate or reset": lambda: qrc.Reservoir.from_circuit(late),
        "has 1 input": lambda: ENGINES[0].run(measuring, SIGNAL[None]),
        "X or Y": lambda: ENGINES[0].run(measuring, [[0.1]], observables=["IIX"]),
        "leave out `circuits`": lambda: qrc.AerEngine(qrc.Trotter()).run(measuring, [[0.1]]),
        "cannot carry a circuit.*ExactEngine": lambda: qrc.DynamicsEngine().run(measuring, [[0.1]]),
        "mixed initial state": lambda: ENGINES[1].run(
            replace(measuring, initial_state=DensityMatrix(np.eye(8) / 8)), [[0.1]]
        ),
    }.items():
        with pytest.raises(qrc.InputError, match=message):
            call()
