from dataclasses import replace

import numpy as np
import pytest
import rustworkx
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.circuits.graphs import Shape, in_layers
from qrc_hw.circuits.routing import expense, shape_of
from qrc_hw.execution import aer_check
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
from tests import oracle

KINGSTON, MIAMI = qrc.Device.load("fake_kingston"), qrc.Device.load("fake_miami")
COARSE = qrc.Trotter(dt=None)
LADDER = [(0, 1), (2, 3), (4, 5), (0, 2), (2, 4), (1, 3), (3, 5)]
FORK = [(0, 1), (0, 2), (0, 3), (3, 4)]


def spins(bonds, letters="XYZ"):
    n, rng = np.max(bonds) + 1, np.random.default_rng(0)
    terms = [(2 * c, bond, rng.uniform(0.5, 1)) for bond in bonds for c in letters]
    terms += [("X", [q], 0.7) for q in range(n)]
    h0 = SparsePauliOp.from_sparse_list(terms, n)
    return qrc.Reservoir.from_paulis(h0, n_nodes=1, dissipation=None)


def planned(reservoir, device, circuits=COARSE, tiles=None):
    return qrc.EmulatorEngine(circuits, device=device, tiles=tiles).plan(reservoir)


def without_errors(device):
    ideal = {"t1_us": np.inf, "t2_us": np.inf, "sx_error": 0, "read_up": 0, "read_down": 0}
    qubits = [replace(q, **ideal) if q.usable else q for q in device.qubits]
    couplers = [replace(c, error=0.0) if c.usable else c for c in device.couplers]
    return replace(device, qubits=qubits, couplers=couplers)


@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(lambda p: p[0] < p[1])))
def test_layers_hold_each_pair_once_and_are_fewest_without_odd_loops(pairs):
    layers, graph = in_layers(pairs), Shape.of(10, pairs).graph()
    assert sorted(pair for layer in layers for pair in layer) == sorted(pairs)
    assert all(len(np.unique(layer)) == 2 * len(layer) for layer in layers)
    if rustworkx.is_bipartite(graph):
        assert len(layers) == max(map(graph.degree, range(10)))


@pytest.mark.parametrize(
    ("device", "n_sites", "degree"),
    [(KINGSTON, 20, 3), (KINGSTON, 50, 3), (KINGSTON, 100, 3), (MIAMI, 25, 4)],
)
def test_a_patch_takes_two_cz_a_bond_in_the_layers_of_its_colouring(device, n_sites, degree):
    bonds = device.patch(n_sites)
    plan = planned(qrc.Reservoir.ising(n_sites, graph=bonds, n_nodes=1), device.realistic())
    block = plan.program(1).block
    assert plan.program(1).gates_per_block == 2 * len(bonds) >= 2 * n_sites - 2
    assert expense(block) == 2 * len(bonds) * 2 * degree
    assert len(np.unique(plan.tiles)) == np.size(plan.tiles) >= 60 // n_sites * n_sites
    assert all((t[j - 1], t[k - 1]) in device.links for t in plan.tiles for j, k in bonds)


def test_the_best_tile_avoids_a_poor_coupler():
    fork = spins(FORK, "Z")
    (tile,) = planned(fork, KINGSTON, tiles=1).tiles
    poor = KINGSTON.links[tile[:2]]
    couplers = [replace(c, error=0.05) if c == poor else c for c in KINGSTON.couplers]
    (other,) = planned(fork, replace(KINGSTON, couplers=couplers), tiles=1).tiles
    assert not set(tile[:2]) <= set(other)


@pytest.mark.parametrize("order", [1, 2])
def test_terms_that_do_not_commute_keep_their_order_of_error(order):
    ladder, signals = spins(LADDER), oracle.signals(1, 2)
    exact = qrc.ExactEngine().run(ladder, signals).values
    coarse, fine = (
        np.abs(
            qrc.EmulatorEngine(qrc.Trotter(order, dt), None).run(ladder, signals).values - exact
        ).max()
        for dt in (0.025, 0.0125)
    )
    assert coarse / fine == pytest.approx(2**order, rel=0.1)
    assert planned(ladder, MIAMI, qrc.Trotter(1, None)).program(1).gates_per_block == 3 * 7


@pytest.mark.parametrize(
    "reservoir",
    [
        spins(LADDER),
        spins([*FORK, (1, 2)], "XY"),
        spins([(0, 2), (1, 3), (3, 4)], "Z"),
        qrc.Reservoir.ising(6, graph="ring", n_nodes=1),
    ],
)
def test_swaps_change_nothing_but_the_noise(reservoir):
    signals = oracle.signals(2, 3)
    ideal = qrc.EmulatorEngine(COARSE, None).run(reservoir, signals, observables="pairs")
    engine = qrc.EmulatorEngine(COARSE, None, 0, without_errors(KINGSTON), "none", 1)
    np.testing.assert_allclose(
        engine.run(reservoir, signals, None, "pairs").values, ideal.values, atol=1e-9
    )


def test_a_graph_that_does_not_fit_takes_the_cheaper_of_a_line_and_the_devices_graph():
    def gates(reservoir, circuits):
        return planned(reservoir, KINGSTON, circuits, 1).program(1).gates_per_block

    on_a_line, bonds = replace(COARSE, on_a_line=True), KINGSTON.patch(30)
    nearly = qrc.Reservoir.ising(30, graph=[*bonds, (2, 3)], n_nodes=1)
    assert gates(nearly, COARSE) < gates(nearly, on_a_line) / 2
    ring = qrc.Reservoir.ising(8, graph="ring", n_nodes=1)
    assert gates(ring, COARSE) <= gates(ring, on_a_line) == 48
    assert gates(qrc.Reservoir.ising(12, graph="ring", n_nodes=1), COARSE) == 24


def test_listed_tiles_may_have_any_shape_that_hangs_together():
    fork, line = spins(FORK, "Z"), planned(qrc.Reservoir.aah(5), KINGSTON, tiles=1).tiles
    assert planned(fork, KINGSTON, tiles=line).program(1).gates_per_block > 8
    own = planned(fork, KINGSTON, tiles=2).tiles
    assert planned(fork, KINGSTON, tiles=own).program(1).gates_per_block == 8
    with pytest.raises(qrc.InputError, match="must join the qubits of each tile"):
        planned(fork, KINGSTON, tiles=[[0, 2, 4, 6, 8]])


def test_an_experiment_takes_a_patch_by_the_devices_name_and_keeps_its_bonds(tmp_path):
    named = {"reservoir.kind": "ising", "reservoir.n_sites": 12, "reservoir.graph": "fake_miami"}
    experiment = qrc.Experiment().changed(named)
    experiment.save(tmp_path / "patch.toml")
    assert "fake_miami" not in (tmp_path / "patch.toml").read_text()
    patch = qrc.Reservoir.ising(12, graph=MIAMI.patch(12))
    assert qrc.Experiment.load(tmp_path / "patch.toml").reservoir.couplings == patch.couplings
    with pytest.raises(qrc.InputError, match="give the graph again"):
        experiment.changed({"reservoir.n_sites": 13})
    with pytest.raises(qrc.InputError, match="chain, ring, complete, bonds or a device"):
        experiment.changed({"reservoir.graph": "rnig"})
    with pytest.raises(qrc.InputError, match="cannot hold 170 coupled sites"):
        KINGSTON.patch(170)


def test_a_plan_draws_its_tiles(cli, tmp_path, rendered_figures):
    arguments = "logistic --graph fake_kingston --sites 30 --n-per-class 3 --n-windows 2 --window 3"
    plan = cli.json("ibm", "plan", *arguments.split(), "--out", "plan")
    assert plan["two_qubit_gates"] % (2 * len(KINGSTON.patch(30))) == 0
    assert "no_rehearsal" not in plan and (tmp_path / "plan" / "plan_map.png").is_file()


def test_calibrate_counts_the_gates_of_a_patch(cli):
    noise = cli.json("calibrate", "fake_kingston", "--graph", "patch", "--sites", 20)
    assert noise["gates_per_step"] == 2 * len(noise["bonds"]) == 40
    for tile in noise["tiles"]:
        assert all(KINGSTON.graph().has_edge(tile[a], tile[b]) for a, b in noise["bonds"])


@pytest.mark.parametrize("device", [KINGSTON, None])
def test_the_aer_check_of_a_patch_takes_sites_that_hang_together(device, monkeypatch):
    programs, execute = [], qrc.AerEngine.execute

    def noted(engine, circuits, chain):
        programs.append(circuits.program)
        return execute(engine, circuits, chain)

    monkeypatch.setattr(qrc.AerEngine, "execute", noted)
    patch = qrc.Reservoir.ising(30, graph=KINGSTON.patch(30), n_nodes=1)
    emulator = qrc.EmulatorEngine(COARSE, None, 0, device, tiles=device and 1)
    feed, observables = Feed(np.ones((1, 2, 1)), np.array([1])), as_observables("occupations", 30)
    check = aer_check.check_against_aer(emulator, patch, [feed], observables)
    assert check.n_sites == 8 < check.sites[1] - check.sites[0]
    assert rustworkx.is_connected(shape_of(programs[0]).graph())
