import ffsim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import transpile
from qiskit.quantum_info import Statevector
from scipy.linalg import expm

import qrc_hw as qrc
from qrc_hw.circuits.orbitals import givens_angles
from qrc_hw.circuits.program import Circuits
from qrc_hw.solvers.gaussian.slater import circuit_orbitals
from tests import oracle

CLOSED = qrc.Reservoir.aah(dissipation=None)


@pytest.mark.parametrize("state", ["10101010", "01000", "110111", "01"])
def test_the_circuit_prepares_the_state_that_ffsim_evolves(state):
    n, k = len(state), state.count("1")
    reservoir, signal = qrc.Reservoir.aah(n, initial_state=state, dissipation=None), [0.3, -1, 0.8]
    vector = ffsim.slater_determinant(n, [j for j in range(n) if state[j] == "1"])
    for value in signal:
        h = np.diag(reservoir.potential) - np.eye(n, k=1) - np.eye(n, k=-1)
        h[0, 0] += 2 * value
        vector = ffsim.apply_orbital_rotation(vector, expm(-0.25j * h), n, k)
    ours = Statevector(qrc.Compressed().circuit(reservoir, signal, measure=False)).data
    overlap = np.vdot(ffsim.qiskit.ffsim_vec_to_qiskit_vec(vector, n, k), ours)
    assert abs(overlap) == pytest.approx(1, abs=1e-12)


@given(st.integers(2, 12), st.data())
def test_any_slater_state_is_reached_even_a_basis_state(n, data):
    k, rng = data.draw(st.integers(1, n - 1)), np.random.default_rng(data.draw(st.integers(0, 99)))
    dense = np.linalg.qr(rng.normal(size=(n, k)) + 1j * rng.normal(size=(n, k)))[0]
    states = np.array([dense, np.eye(n)[:, rng.permutation(n)[:k]]])
    chain = qrc.Reservoir.aah(n, initial_state=("1" * k).ljust(n, "0"))
    circuits = Circuits(
        qrc.Compressed().program(chain), givens_angles(states)[:, None], np.array([1])
    )
    for wanted, reached in zip(states, circuit_orbitals(circuits)[:, 0], strict=True):
        assert abs(np.linalg.det(wanted.conj().T @ reached)) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("n_steps", [10, 10_000])
def test_depth_and_error_do_not_grow_with_the_input(n_steps):
    signals = oracle.signals(1, n_steps)
    circuit = qrc.Compressed().circuit(CLOSED, signals[0])
    native = transpile(circuit, basis_gates=["cz", "sx", "x", "rz"], optimization_level=1)
    assert native.count_ops()["cz"] <= 32
    assert circuit.depth(lambda gate: gate.name == "xx_plus_yy") == 7
    exact = qrc.ExactEngine().run(CLOSED, signals, [-1]).values
    found = qrc.AerEngine(qrc.Compressed(), shots=None).run(CLOSED, signals, [-1]).values
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-9)


def test_random_phases_and_flips_average_to_the_master_equation():
    reservoir = qrc.Reservoir.aah(4, dissipation=qrc.Dissipation(0.4, 0.3, 0.5))
    signals, engine = oracle.signals(1, 6), qrc.EmulatorEngine(qrc.Compressed(20_000), None, 0)
    trace = engine.run(reservoir, signals, [12, 29])
    assert 0 < trace.stderr.max() < 0.0015
    expected = oracle.solve(reservoir, signals[0])[[12, 29]]
    assert (np.abs(trace.values[0] - expected) < 4 * trace.stderr[0]).all()


@pytest.mark.parametrize("shots", [None, 4096])
def test_error_bars_count_the_random_phases(shots):
    reservoir = qrc.Reservoir.aah(4, dissipation=qrc.Dissipation(0.3, 0.0))
    signals, read_at = oracle.signals(400, 6), [28, 29]
    trace = qrc.EmulatorEngine(qrc.Compressed(), shots, 0).run(reservoir, signals, read_at)
    z = (trace.values - qrc.ExactEngine().run(reservoir, signals, read_at).values) / trace.stderr
    assert 0.92 < (np.abs(z[..., :4]) < 1.96).mean() < 0.97
    assert abs(np.corrcoef(z[:, 0].ravel(), z[:, 1].ravel())[0, 1]) < 0.1


def test_qubit_jumps_are_refused_with_a_pointer_to_trotter():
    reservoir = qrc.Reservoir.aah(dissipation=qrc.Dissipation(jumps="qubit"))
    with pytest.raises(qrc.InputError, match=r"cannot carry damping by qubit jumps.*Trotter"):
        qrc.EmulatorEngine(qrc.Compressed()).run(reservoir, [[0.0]])
