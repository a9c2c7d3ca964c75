"""The solver for long noisy chains, on chains that Aer can follow."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import qrc_hw as qrc
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.devices.noise import with_stray_phases
from qrc_hw.model.observables import as_observables, numbers_of
from qrc_hw.solvers.gaussian.covariance import Covariance
from tests import aer_peer, oracle

KEY = np.array([[7]], np.uint64)
COARSE = qrc.Trotter(2, None)
DRIVEN = {"kappa": 3.0, "hold": 0.7, "n_nodes": 1, "input_sites": "spread"}
CHAIN = qrc.Reservoir.aah(5, 0.8, dissipation=None, **DRIVEN)


def uneven_line(n, t1_us=math.inf, t2_us=60.0):
    """Its first qubit is the worst."""
    qubits = [
        Qubit(t1_us * (1 + q), t2_us * (1 + q % 2), 4e-4 * (1 + q), 32.0, stray_phase=0.1 * q)
        for q in range(n)
    ]
    couplers = [Coupler(q, q + 1, 0.002 * 2**q, 68.0) for q in range(n - 1)]
    return qrc.Device("line", qubits, couplers)


def on_chain(compiler, reservoir, chain):
    circuits = compiler.compile_one(reservoir, oracle.signals(1, 4)[0])
    return replace(circuits, program=with_stray_phases(circuits.program, chain))


def counts_of(circuits, chain, n_shots):
    bits = Covariance().shots(circuits, chain, n_shots, KEY)[0, 0]
    return np.bincount(numbers_of(bits), minlength=2 ** bits.shape[1])


@pytest.mark.parametrize(
    ("compiler", "reservoir"),
    [
        (COARSE, CHAIN),
        (qrc.Trotter(1, None), replace(CHAIN, dissipation=qrc.Dissipation(0.2, 0.0))),
        (COARSE, replace(CHAIN, initial_state="ground")),
        (COARSE, qrc.Reservoir.from_hopping(1 - np.eye(4), dissipation=None, **DRIVEN)),
        (qrc.Compressed(), CHAIN),
    ],
)
def test_without_t1_means_and_whole_shots_are_aers(compiler, reservoir):
    n, chain = reservoir.n_sites, uneven_line(reservoir.n_sites)
    circuits, pairs = on_chain(compiler, reservoir, chain), as_observables("pairs", n)
    expected = qrc.AerEngine().execute(circuits, chain)[0, 0]
    means = pairs.from_probabilities(expected)
    ideal = pairs.from_probabilities(qrc.AerEngine().execute(circuits)[0, 0])
    assert np.abs(means - ideal).max() > 0.02

    estimates = Covariance().moments(circuits, chain, pairs.pairs, KEY)[0, 0]
    errors, stderr = np.abs(estimates.mean(axis=0) - means), estimates.std(axis=0) / 15**0.5
    assert errors[:n].max() < 3e-4
    assert (errors[n:] < 5 * stderr[n:]).all() and stderr.max() < 0.002
    counts = counts_of(circuits, chain, 400_000)
    assert chisquare(counts, 400_000 * expected / expected.sum()).pvalue > 0.001


@pytest.mark.parametrize("t2_over_t1", [0.5, 2.0])
def test_t1_pulls_shots_and_means_as_on_aer(t2_over_t1):
    # The first qubit waits for half of the time, and lives for only five times the whole circuit.
    chain = uneven_line(5, 12.0, 12.0 * t2_over_t1)
    circuits, sites = on_chain(COARSE, CHAIN, chain), as_observables("occupations", 5)
    expected = sites.from_probabilities(qrc.AerEngine().execute(circuits, chain)[0, 0])
    means = Covariance().moments(circuits, chain, sites.pairs, KEY)[0, 0, 0]
    no_pull = uneven_line(5, math.inf, 12.0 * t2_over_t1)
    without = Covariance().moments(circuits, no_pull, sites.pairs, KEY)[0, 0, 0]
    assert np.abs(means - expected).max() < 0.003 < np.abs(without - expected).max() / 4
    sampled = sites.from_probabilities(counts_of(circuits, chain, 10**6) / 10**6)
    np.testing.assert_allclose(sampled, means, rtol=0, atol=0.002)


@given(oracle.reservoirs(jumps=(None,), most_sites=6), st.sampled_from([1, 2, 4]))
def test_with_ideal_gates_it_is_exact(reservoir, order):
    circuits = qrc.Trotter(order, None).compile_one(reservoir, [0.4, -0.9])
    pairs = as_observables("pairs", reservoir.n_sites)
    expected = pairs.from_probabilities(qrc.AerEngine().execute(circuits)[0, 0])
    found = Covariance().moments(circuits, None, pairs.pairs, KEY)[0, 0]
    np.testing.assert_allclose(found.mean(axis=0), expected, rtol=0, atol=2e-5)
    bits = Covariance().shots(circuits, None, 2000, KEY)
    assert (bits.sum(axis=-1) == reservoir.n_particles).all()


def test_a_long_chain_at_clifford_angles_follows_aers_stabiliser_method():
    deviations, effect_of_noise = aer_peer.clifford_deviations(30, 3, 1200)
    assert np.sqrt((deviations**2).mean()) < 1.35 and effect_of_noise > 5
