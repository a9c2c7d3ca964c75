"""Noisy chains whose outcomes cannot be listed, through the engine and the commands."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.circuits.graphs import Shape
from qrc_hw.solvers.table import choose_solver
from tests import oracle
from tests.devices.lines import best_chains, line

COARSE = qrc.Trotter(2, None)


def chain(n_sites, **settings):
    driven = {"kappa": 3.0, "hold": 0.7, "n_nodes": 1, "input_sites": "spread"}
    return qrc.Reservoir.aah(n_sites, 0.5, **{"dissipation": None} | driven | settings)


def in_error_bars(trace, other):
    variance = (trace.stderr**2 + other.stderr**2).mean()
    return np.sqrt(((trace.values - other.values) ** 2).mean() / variance)


def test_the_table_draws_shots_one_by_one_where_that_is_faster():
    def state(reservoir, shots):
        return choose_solver("emulator", reservoir, None, COARSE, True, shots).state

    assert "covariance" in state(chain(8), 70) and "covariance" in state(chain(100), 10**6)
    assert "blocks" in state(chain(8), 256) and "blocks" in state(chain(8, interaction=1), 70)
    for changes in ({"interaction": 1}, {"dissipation": qrc.Dissipation(jumps="qubit")}):
        assert "vector of each shot" in state(chain(100, **changes), 70)


@pytest.mark.parametrize(
    ("n_sites", "circuits", "rates", "mitigation"),
    [
        (100, COARSE, None, "none"),
        (40, COARSE, qrc.Dissipation(0.1, 0.2), "readout"),
        (24, qrc.Compressed(), None, "none"),
        (24, qrc.Compressed(10), qrc.Dissipation(0.1, 0.2), "readout"),
        (8, COARSE, None, "readout"),
    ],
)
def test_shots_scatter_around_the_means_by_their_error_bars(n_sites, circuits, rates, mitigation):
    engine = qrc.EmulatorEngine(circuits, 100, 0, line(n_sites), mitigation)
    run = chain(n_sites, dissipation=rates), oracle.signals(800 // n_sites, 3), [1, 2]
    means = replace(engine, shots=None, seed=1).run(*run, "occupations")
    assert in_error_bars(engine.run(*run, "occupations"), means) == pytest.approx(1, abs=0.12)


def test_with_only_readout_errors_mitigation_gives_the_ideal_values():
    qubits = [replace(q, t1_us=np.inf, t2_us=np.inf, sx_error=0.0) for q in line(60).qubits]
    device = replace(line(60, error=0.0), qubits=qubits)
    own = [SparsePauliOp.from_sparse_list([("ZZ", [30, 31], 2.0), ("Z", [5], 1.0)], 60)]
    for observables in ("all", own):
        run = chain(60), oracle.signals(1, 3), [-1], observables
        ideal = qrc.EmulatorEngine(COARSE, None).run(*run).values
        raw, mitigated = (
            qrc.EmulatorEngine(COARSE, None, 0, device, mitigation).run(*run).values
            for mitigation in ("none", "auto")
        )
        assert np.abs(mitigated - ideal).max() < 2e-5 and np.abs(raw - ideal).max() > 0.01


def test_a_dephased_long_chain_follows_the_exact_engine():
    reservoir = qrc.Reservoir.aah(20, 0.5, dissipation=qrc.Dissipation(0.5, 0.2))
    run = reservoir, oracle.signals(1, 4), [-1]
    trace, exact = qrc.EmulatorEngine(shots=None, seed=0).run(*run), qrc.ExactEngine().run(*run)
    assert (np.abs(trace.values - exact.values) < 0.001 + 4 * trace.stderr).all()
    assert trace.stderr[..., :20].max() == 0 and trace.stderr.max() < 0.002


def test_tiles_threads_and_raw_bits_give_one_result(monkeypatch):
    engine = qrc.EmulatorEngine(COARSE, 30, 3, qrc.Device.load().realistic())
    run = chain(32), oracle.signals(24, 3), [0, 2]
    assert len(engine.plan(run[0]).tiles) == 3
    trace = engine.run(*run, "pairs")
    np.testing.assert_array_equal(engine.sample(*run).estimate("pairs").values, trace.values)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    np.testing.assert_array_equal(engine.run(*run, "pairs").stderr, trace.stderr)


def test_long_tiles_are_disjoint_chains():
    device = qrc.Device.load()
    tiles = best_chains(device, 24)
    assert len({qubit for tile in tiles for qubit in tile}) == 24 * len(tiles) == 96
    assert all(device.shape_of(tile).holds(Shape.line(len(tile))) for tile in tiles)


def test_post_selection_is_dropped_where_few_shots_survive():
    def values(n_sites, mitigation, shots):
        device = line(n_sites, error=0.0005 * n_sites, read=(0.001, 0.001))
        engine = qrc.EmulatorEngine(COARSE, shots, 0, device, mitigation)
        return engine.run(chain(n_sites), oracle.signals(3, 3), [-1], "occupations").values

    np.testing.assert_allclose(values(14, "auto", 200).sum(axis=-1), 7)
    np.testing.assert_allclose(values(14, "postselect", None).sum(axis=-1), 7)
    np.testing.assert_array_equal(values(100, "auto", 200), values(100, "readout", 200))
    np.testing.assert_allclose(values(100, "postselect", 400).sum(axis=-1), 50)
    with pytest.warns(UserWarning, match="not post-selected"):
        np.testing.assert_array_equal(values(100, "postselect", 12), values(100, "none", 12))


def test_a_long_chain_is_classified_and_tuned(cli):
    job = ("logistic", "--n-per-class", 6, "--n-windows", 12, "--sites")
    report = cli.json("classify", *job, 100)
    assert (report["qubits"], report["n_features"]) == (100, 2 * 5050)
    first, last = report["aer_check"]["sites"]
    assert last - first == 7 and report["aer_check"]["largest_difference"] < 0.003
    compressed = cli.json("classify", *job, 30, "--preset", "compressed", "--shots", 16)
    assert compressed["aer_check"]["largest_difference"] < 0.003
    tuned = cli.json("tune", *job, 30, "--max-qpu-seconds", 15, "--trials", 3, "--out", "tuned")
    assert tuned["max_qpu_seconds"] <= 15 and tuned["settings"]["interaction"] == 0
