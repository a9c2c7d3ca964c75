"""The model by itself: its rates, energies and operators, and what it refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrc_hw as qrc
from tests import oracle


def test_the_papers_rates_as_t1_and_t2():
    rates = qrc.Dissipation()
    assert (rates.t1, rates.t2) == pytest.approx((45.4545, 27.7778), abs=1e-4)
    assert rates.excited_population == pytest.approx(1 / 11)


@given(st.floats(0, 5), st.floats(1e-3, 5), st.floats(0, 5))
def test_times_convert_back_to_rates(dephasing, damping, nbar):
    rates = qrc.Dissipation(dephasing, damping, nbar)
    back = qrc.Dissipation.from_times(rates.t1, rates.t2, rates.excited_population)
    assert (back.dephasing, back.damping, back.nbar) == pytest.approx((dephasing, damping, nbar))


def test_the_aah_potential_counts_sites_from_one():
    assert qrc.Reservoir.aah(3, 2.0, beta=0.25).potential == pytest.approx((0, -2, 0))
    assert qrc.Reservoir.aah(5).initial_state == "10101"


def test_disorder_is_seeded_and_bounded():
    chain = qrc.Reservoir.disordered(200, delta=1.5, seed=4)
    assert chain == qrc.Reservoir.disordered(200, 1.5, 4) != qrc.Reservoir.disordered(200, 1.5, 5)
    assert -1.5 <= min(chain.potential) < -1.4 and 1.4 < max(chain.potential) <= 1.5


@given(oracle.reservoirs())
def test_the_jordan_wigner_image_matches_qutips_fermions(reservoir):
    def in_qiskit_order(operator):
        return operator.permute(list(range(reservoir.n_sites))[::-1]).full()

    h0, (drive,), jumps, _, _ = oracle.operators(reservoir)
    ours = qrc.qubit_hamiltonian(reservoir, 0.7).to_matrix()
    np.testing.assert_allclose(ours, in_qiskit_order(h0 + 0.7 * drive), atol=1e-12)
    expected = [in_qiskit_order(jump) for jump in jumps if jump.full().any()]
    for jump, matrix in zip(qrc.jump_operators(reservoir), expected, strict=True):
        np.testing.assert_allclose(jump.to_matrix(), matrix, atol=1e-12)


@pytest.mark.parametrize("state", ["0000", "1111", "vacuum", "mixed", "steady"])
def test_states_that_ignore_the_input_are_refused(state):
    with pytest.raises(qrc.InputError, match="cannot respond to input"):
        qrc.Reservoir.aah(4, initial_state=state)


@pytest.mark.parametrize("state", ["000", "111"])
def test_resets_against_loss_and_gain_let_an_even_state_respond(state):
    settings = {"initial_state": state, "n_nodes": 1, "hold": 1, "reset_sites": [1]}
    reservoir = qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0, 0.3, 1, "qubit"), **settings)
    for engine in (qrc.ExactEngine(), qrc.EmulatorEngine(shots=None)):
        up, down = engine.run(reservoir, [[1.0] * 3, [-1.0] * 3]).values
        assert np.abs(up - down).max() > 0.01
    with pytest.raises(qrc.InputError, match="cannot respond to input"):
        qrc.Reservoir.aah(3, dissipation=None, **settings)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qrc.Dissipation(dephasing=-0.1), "dephasing must not be negative"),
        (lambda: qrc.Dissipation(nbar=np.nan), "nbar must be a finite"),
        (lambda: qrc.Dissipation(jumps="spin"), "jumps must be one of"),
        (lambda: qrc.Dissipation.from_times(1, 3), "cannot exceed"),
        (lambda: qrc.Dissipation.from_times("long", 1), "t1 must be a number"),
        (lambda: qrc.Dissipation.from_times(1, [[1, 2]]), "t2 must be a number"),
        (lambda: qrc.ControlLine().dissipation(10, 50), "t1=10.0 and t2=50.0"),
        (lambda: qrc.qubit_hamiltonian(qrc.Reservoir.aah(2), 1j), "value must be a finite"),
        (lambda: qrc.qubit_hamiltonian(qrc.Reservoir.aah(2), []), "number of channels"),
        (lambda: qrc.Compressed().circuit(qrc.Reservoir.aah(2), [0], seed=-1), "seed must be"),
        (lambda: qrc.Reservoir.aah(4, initial_state="101"), "4 characters"),
        (lambda: qrc.Reservoir.aah(1), "n_sites must be at least 2"),
        (lambda: qrc.Reservoir.aah(10**9), "limited to"),
        (lambda: qrc.Reservoir.aah(hold=0), "hold must be positive"),
        (lambda: qrc.Reservoir.aah(input_sites=[0]), r"input_sites\[0\] must be at least 1"),
        (lambda: qrc.Reservoir([0, np.inf]), r"potential\[1\] must be a finite"),
    ],
)
def test_bad_models_are_named(build, message):
    with pytest.raises(qrc.InputError, match=message):
        build()
