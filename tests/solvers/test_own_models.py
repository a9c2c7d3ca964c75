"""A user's own models on every engine, against QuTiP."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.learning.statistics import log_slope
from tests import oracle
from tests.own import models
from tests.own.models import OBSERVABLES

EXACT = qrc.ExactEngine()
KINDS = {
    "hopping": models.hopping(),
    "paulis": models.paulis(),
    "conserving": models.conserving_paulis(),
}
RATES = {
    "closed": None,
    "dephasing": qrc.Dissipation([0.5, 0.0, 0.1, 0.9], 0.0),
    "even loss": qrc.Dissipation([0.5, 0.0, 0.1, 0.9], 0.3, 0.4),
    "even nbar": models.uneven("fermionic", nbar=0.4),
    "fermionic": models.uneven("fermionic"),
    "qubit": models.uneven("qubit"),
}


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_exact_engine_matches_qutip(kind, rates):
    case = KINDS[kind].changed(dissipation=RATES[rates])
    signals = case.signals()
    expected = case.solved(signals)
    assert_close(EXACT.run(case.reservoir, signals).values, expected, 1e-8)
    singles = EXACT.run(case.reservoir, signals, observables="occupations")
    assert_close(singles.values, expected[..., :4], 1e-8)
    outcomes = EXACT.run(case.reservoir, signals, observables="outcomes").values
    assert_close(outcomes[..., 1::2].sum(axis=-1), expected[..., 0], 1e-8)
    trace = EXACT.run(case.reservoir, signals, observables=OBSERVABLES)
    assert_close(trace.values, case.solved(signals, OBSERVABLES), 1e-8)


@given(st.integers(0, 10**6), st.sampled_from([3, 5]), st.booleans(), st.booleans())
@settings(max_examples=8)
def test_random_models_match_qutip(seed, n, is_hopping, has_strings):
    case = (models.hopping if is_hopping else models.paulis)(seed, n)
    case = case.changed(dissipation=models.uneven("fermionic" if has_strings else "qubit", n))
    signals = case.signals(n_steps=2)
    assert_close(EXACT.run(case.reservoir, signals).values, case.solved(signals), 1e-8)


@pytest.mark.parametrize(
    ("kind", "rates"), [("hopping", "fermionic"), ("paulis", "qubit"), ("paulis", "closed")]
)
def test_the_pulse_level_engine_matches_qutip(kind, rates):
    case = KINDS[kind].changed(dissipation=RATES[rates])
    signals = case.signals()
    trace = qrc.DynamicsEngine().run(case.reservoir, signals, observables=OBSERVABLES)
    assert_close(trace.values, case.solved(signals, OBSERVABLES), 1e-6)


@pytest.mark.parametrize(
    ("order", "rates"), [(1, "qubit"), (2, "qubit"), (2, "closed"), (4, "closed")]
)
@pytest.mark.parametrize("kind", ["hopping", "paulis"])
def test_aer_converges_at_the_slope_of_the_order(kind, order, rates):
    case = KINDS[kind].changed(dissipation=RATES[rates])
    signals, dts, errors = case.signals(n_steps=2), [0.05, 0.025], []
    expected = case.solved(signals)
    for dt in dts:
        aer = qrc.AerEngine(qrc.Trotter(order, dt), shots=None)
        errors.append(np.abs(aer.run(case.reservoir, signals).values - expected).max())
    assert log_slope(dts, errors) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "rates"),
    [
        *((kind, rates) for kind in KINDS for rates in ("closed", "dephasing", "qubit")),
        ("hopping", "even loss"),
    ],
)
def test_circuits_measure_any_basis(kind, rates):
    case = KINDS[kind].changed(dissipation=RATES[rates])
    signals = case.signals(n_steps=2)
    fine = qrc.EmulatorEngine(qrc.Trotter(2, 0.002), None)
    found = fine.run(case.reservoir, signals, observables=OBSERVABLES).values
    assert_close(found, case.solved(signals, OBSERVABLES), 5e-5)
    ours, aers = (
        engine(qrc.Trotter(2, None), None).run(case.reservoir, signals, observables=OBSERVABLES)
        for engine in (qrc.EmulatorEngine, qrc.AerEngine)
    )
    assert_close(ours.values, aers.values, 1e-10)


@pytest.mark.parametrize("state", ["1101", "ground"])
@pytest.mark.parametrize("rates", [None, qrc.Dissipation(0.0, 0.3, 0.4)])
def test_a_hopping_matrix_has_exact_compressed_circuits(rates, state):
    case = KINDS["hopping"].changed(dissipation=rates, initial_state=state)
    signals, engine = case.signals(), qrc.EmulatorEngine(qrc.Compressed(), None)
    assert_close(engine.run(case.reservoir, signals).values, case.solved(signals), 1e-9)
    found = engine.run(case.reservoir, signals, observables=OBSERVABLES).values
    assert_close(found, case.solved(signals, OBSERVABLES), 1e-9)


def test_compressed_circuits_dephase_each_site_at_its_own_rate():
    case = KINDS["hopping"].changed(dissipation=qrc.Dissipation([3.0, 0.0, 0.5, 1.0], 0.0))
    signals, engine = case.signals(n_steps=2), qrc.EmulatorEngine(qrc.Compressed(3000), None, 0)
    trace = engine.run(case.reservoir, signals, [-1], OBSERVABLES)
    error = np.abs(trace.values - case.solved(signals, OBSERVABLES)[:, -1:])
    assert (error < 4 * trace.stderr + 1e-3).all() and trace.stderr.max() < 0.02


SHAPES = {
    "chain": [(j, j + 1) for j in range(5)],
    "broken chain": [(0, 1), (1, 2), (3, 4), (4, 5)],
    "ring": [*((j, j + 1) for j in range(5)), (0, 5)],
    "ladder": [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)],
    "complete": None,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_trotter_circuits_carry_the_strings_of_any_graph(shape):
    case = models.hopping(1, 6, SHAPES[shape])
    for changes in ({"interaction": 0.8}, {"initial_state": "ground"}):
        own = case.changed(**changes)
        signals = own.signals(n_steps=1)
        expected = own.solved(signals)
        assert_close(EXACT.run(own.reservoir, signals).values, expected, 1e-8)
        for order, dt, tolerance in [(1, 1e-4, 2e-4), (2, 2e-3, 1e-5), (4, 0.02, 1e-6)]:
            for fused in (True, False):
                engine = qrc.EmulatorEngine(qrc.Trotter(order, dt, fused), None)
                assert_close(engine.run(own.reservoir, signals).values, expected, tolerance)


def test_a_dense_matrix_costs_one_swap_network():
    step = qrc.Trotter(2, None).program(models.hopping(n=8).reservoir, 2)
    assert step.gates_per_block == 2 * 28


@pytest.mark.parametrize("rates", [None, qrc.Dissipation(), qrc.Dissipation(jumps="qubit")])
def test_the_chain_written_three_ways_gives_one_trace(rates):
    n, signals = 6, oracle.signals(2, 5)
    energies = 2 * np.cos(np.pi * (5**0.5 - 1) * np.arange(1, n + 1))
    h = np.diag(energies) - np.eye(n, k=1) - np.eye(n, k=-1)
    terms = [(pair, [j, j + 1], -0.5) for j in range(n - 1) for pair in ("XX", "YY")]
    terms += [("Z", [j], -energies[j] / 2) for j in range(n)]
    h0, drive = (SparsePauliOp.from_sparse_list(each, n) for each in (terms, [("Z", [0], -0.5)]))
    chain = qrc.Reservoir.aah(n, dissipation=rates)
    others = [
        qrc.Reservoir.from_hopping(h, dissipation=rates),
        qrc.Reservoir.from_paulis(h0, [drive], dissipation=rates),
    ]
    expected = EXACT.run(chain, signals).values
    for reservoir in others:
        assert_close(EXACT.run(reservoir, signals).values, expected, 1e-9)
    assert all(reservoir.conserves_number for reservoir in others)


def test_a_long_ring_keeps_the_free_solvers():
    """One particle on a ring with a flux, whose plane waves are known."""
    n, flux = 150, 0.3
    shift = np.roll(np.eye(n), 1, axis=0) * np.exp(1j * flux)
    start = "1".ljust(n, "0")
    ring = qrc.Reservoir.from_hopping(
        -shift - shift.conj().T, hold=40, n_nodes=1, initial_state=start, dissipation=None
    )
    energies = -2 * np.cos(2 * np.pi * np.arange(n) / n - flux)
    expected = np.abs(np.fft.ifft(np.exp(-40j * energies))) ** 2
    for engine in (EXACT, qrc.EmulatorEngine(qrc.Compressed(), None)):
        assert_close(
            engine.run(ring, [[0.0]], observables="occupations").values[0, 0], expected, 1e-9
        )


def test_qubit_zero_is_site_one():
    h0 = SparsePauliOp.from_list([("IIX", 0.3), ("YII", 1.1)])
    reservoir = qrc.Reservoir.from_paulis(
        h0, SparsePauliOp("IXI"), kappa=1, hold=1, n_nodes=1, initial_state="100", dissipation=None
    )
    expected = [np.cos(0.3) ** 2, np.sin(0.7) ** 2, np.sin(1.1) ** 2]
    circuits = qrc.Trotter(1, None)
    for engine in (EXACT, qrc.EmulatorEngine(circuits, None), qrc.AerEngine(circuits, None)):
        trace = engine.run(reservoir, [[0.7]], observables="occupations")
        assert_close(trace.values[0, 0], expected, 1e-10)


@pytest.mark.parametrize("graph", ["chain", "ring", "complete"])
def test_the_ising_family(graph):
    reservoir = qrc.Reservoir.ising(5, 1.5, 0.7, graph, seed=3, n_nodes=1)
    terms = dict(reservoir.couplings.h0)
    bonds = [weight for label, weight in terms.items() if label.count("Z") == 2]
    assert len(bonds) == {"chain": 4, "ring": 5, "complete": 10}[graph]
    assert len(set(bonds)) == len(bonds) and max(map(abs, bonds)) <= 1.5
    assert [weight for label, weight in terms.items() if "X" in label] == [0.7] * 5
    assert reservoir != qrc.Reservoir.ising(5, 1.5, 0.7, graph, seed=4, n_nodes=1)
    signals = oracle.signals(1, 3)
    expected = oracle.solve(reservoir, signals[0], h0=oracle.pauli_sum(terms.items()))
    engine = qrc.EmulatorEngine(qrc.Trotter(4, 0.025), None)
    assert_close(engine.run(reservoir, signals).values[0], expected, 1e-6)


def test_a_devices_own_times_become_each_sites_rates():
    device, qubits = qrc.Device.load(), [5, 4, 3]
    rates = device.dissipation(qubits, j_mhz=0.01)
    idle = qrc.Reservoir.from_paulis(
        SparsePauliOp("III"), hold=8, n_nodes=1, initial_state="111", dissipation=rates
    )
    microseconds = 8 / (2 * np.pi * 0.01)
    expected = [np.exp(-microseconds / device.qubits[q].t1_us) for q in qubits]
    assert_close(EXACT.run(idle, [[0.0]], observables="occupations").values[0, 0], expected, 1e-9)
    t2_us = np.array(rates.t2) / (2 * np.pi * 0.01)
    np.testing.assert_allclose(t2_us, [device.qubits[q].t2_us for q in qubits])
