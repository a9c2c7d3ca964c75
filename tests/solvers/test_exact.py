from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

import qrc_hw as qrc
from tests import oracle
from tests.solvers import references

ENGINE = qrc.ExactEngine()
KINDS = [None, qrc.Dissipation(), qrc.Dissipation(jumps="qubit")]


@pytest.mark.parametrize("jumps", references.JUMPS)
@pytest.mark.parametrize("n_sites", [5, 8])
def test_matches_the_reference_solutions(n_sites, jumps):
    trace = ENGINE.run(references.chain(n_sites, jumps), [references.SIGNAL])
    expected = references.solution(n_sites, jumps)
    np.testing.assert_allclose(trace.values[0], expected, rtol=0, atol=1e-9)


@settings(max_examples=40)
@given(oracle.reservoirs(), st.sampled_from([1, 7, 40]), st.integers(0, 99))
def test_matches_qutip_on_random_models(reservoir, amplitude, seed):
    signals = amplitude * oracle.signals(1, 3, seed=seed)
    expected = oracle.solve(reservoir, signals[0])
    np.testing.assert_allclose(
        ENGINE.run(reservoir, signals).values[0], expected, rtol=0, atol=1e-8
    )


@pytest.mark.parametrize("dissipation", KINDS[1:])
def test_several_channels_with_dissipation(dissipation):
    reservoir, signals = qrc.Reservoir.aah(5, dissipation=dissipation), oracle.signals(1, 3, 3)
    expected = oracle.solve(reservoir, signals[0], sites=(1, 3, 5))
    np.testing.assert_allclose(
        ENGINE.run(reservoir, signals).values[0], expected, rtol=0, atol=1e-9
    )


def test_errors_do_not_pile_up_over_a_long_signal():
    signals = oracle.signals(1, 1500)
    orbitals = ENGINE.run(qrc.Reservoir.aah(dissipation=None), signals)
    blocks = ENGINE.run(qrc.Reservoir.aah(dissipation=qrc.Dissipation(1e-16, 0)), signals)
    np.testing.assert_allclose(blocks.values, orbitals.values, rtol=0, atol=1e-8)


@pytest.mark.parametrize("dissipation", KINDS)
def test_a_signal_does_not_depend_on_its_batch(dissipation):
    reservoir, signals = qrc.Reservoir.aah(6, dissipation=dissipation), oracle.signals(21, 6)
    signals[3] *= 30
    together = ENGINE.run(reservoir, signals).values
    for index in (0, 3, 20):
        assert np.array_equal(ENGINE.run(reservoir, signals[[index]]).values[0], together[index])


@pytest.mark.parametrize("encoding", ["ZIIII", "IIYIX"])
def test_one_signal_has_the_bits_of_a_batch_under_every_kind_of_term(encoding):
    """A lone signal takes another sweep over the density matrix than a batch does."""
    terms = SparsePauliOp(["XXIII", "IXYII", "IIZZI", "IIIXZ", "YIIII"], [1, 0.7, -0.4, 0.9, 0.3])
    rates = qrc.Dissipation(
        0.1, [0.1, 0, 0.3, 0.2, 0.1], 0.4, "qubit", [SparsePauliOp("IXIYI", 0.2)]
    )
    reservoir = qrc.Reservoir.from_paulis(terms, [SparsePauliOp(encoding)], dissipation=rates)
    signals, observables = oracle.signals(32, 3), ["XIIYI", "IZIIZ"]
    together = ENGINE.run(reservoir, signals, observables=observables).values
    alone = ENGINE.run(reservoir, signals[[9]], observables=observables).values
    assert np.abs(alone).max() > 0.01 and np.array_equal(alone[0], together[9])


@pytest.mark.parametrize("n_sites", [2, 3, 6])
@pytest.mark.parametrize("model", [qrc.Reservoir.ising, partial(qrc.Reservoir.aah, interaction=1)])
def test_a_state_vector_depends_on_neither_its_batch_nor_the_other_readings(model, n_sites):
    reservoir, signals = model(n_sites, dissipation=None), oracle.signals(11, 4)
    together = ENGINE.run(reservoir, signals).values
    alone = ENGINE.run(reservoir, signals[[9]], [1, 3, 17]).values[0]
    np.testing.assert_allclose(alone, together[9, [1, 3, 17]], rtol=0, atol=1e-14)


@pytest.mark.parametrize("amplitude", [0.01, 3, 60, 2000])
@pytest.mark.parametrize("n_sites", [3, 8, 13, 17])
def test_closed_chains_follow_the_matrix_exponential(n_sites, amplitude):
    """Small chains take a table, unless the input is too large for one, and others a series."""
    rng = np.random.default_rng(n_sites)
    h = np.diag(rng.normal(size=n_sites - 1) + 1j * rng.normal(size=n_sites - 1), 1)
    h = h + h.conj().T + np.diag(rng.normal(size=n_sites))
    reservoir = qrc.Reservoir.from_hopping(h, kappa=-3, n_nodes=4, dissipation=None)
    (signal,) = amplitude * oracle.signals(1, 5)
    orbitals, expected = reservoir.initial_orbitals(), []
    for value in signal.repeat(2):
        driven = h + np.diag(reservoir.kappa * value * (np.arange(n_sites) == 0))
        orbitals = expm(-0.5j * reservoir.hold * driven) @ orbitals
        expected.append(np.square(np.abs(orbitals)).sum(axis=1))
    found = ENGINE.run(reservoir, [signal], range(1, 20, 2), "occupations").values[0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def test_unscaled_input_is_refused_instead_of_running_for_ever():
    with pytest.raises(qrc.InputError, match="scale signals"):
        ENGINE.run(qrc.Reservoir.aah(), [[1e300]])
