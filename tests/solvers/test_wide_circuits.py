"""The solvers of circuits that are too wide for a density matrix: shot trees, and propagation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from scipy.stats import chisquare

import qrc_hw as qrc
from qrc_hw.circuits.graphs import Shape, in_layers
from qrc_hw.devices.device import with_faster_decay
from qrc_hw.devices.noise import as_run_on
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Pairs, numbers_of
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.gates import propagation, shot_variance
from qrc_hw.solvers.gates.shot_trees import ShotTrees
from qrc_hw.solvers.table import solver_of_program
from tests import oracle

KINGSTON = qrc.Device.load("fake_kingston")
SHORT_LIVED = with_faster_decay(KINGSTON.realistic(), 5)
COARSE = qrc.Trotter(dt=None)


def patch(n_sites, device=KINGSTON, **settings):
    usual = {"hold": 0.5, "n_nodes": 1, "input_sites": "spread"}
    return qrc.Reservoir.ising(n_sites, graph=device.patch(n_sites), **usual | settings)


def kicked_ising(bonds):
    """Kim et al.'s step. RZZ(−π/2) is one CZ between phases."""
    n_qubits, angle = np.max(bonds) + 1, Parameter("angle")
    step = QuantumCircuit(n_qubits)
    step.rx(angle, range(n_qubits))
    for layer in in_layers(bonds):
        for bond in layer:
            step.cz(*bond)
            step.sdg(list(bond))
    return qrc.Reservoir.from_circuit(step)


def noisy_circuits(reservoir, n_steps):
    plan = qrc.EmulatorEngine(COARSE, seed=0, device=SHORT_LIVED, tiles=1).plan(reservoir)
    feed = Feed(oracle.signals(1, n_steps)[..., None], np.array([0, n_steps - 1]))
    circuits, (chain,) = plan.compile(feed, plan.seeds(feed, 0)), plan.chains
    return replace(circuits, program=as_run_on(circuits.program, chain)), chain


@pytest.fixture
def always_propagated(monkeypatch):
    def solver(self, program, wanted, n_shots=None):
        return solver_of_program("emulator", program, wanted | {Trait.WIDE_CONES})

    return lambda: monkeypatch.setattr(Simulator, "_solver", solver)


@pytest.mark.parametrize(
    "reservoir",
    [
        patch(7),
        patch(5, encoding="state", input_sites=[2], initial_state="+10r0"),
        qrc.Reservoir.aah(
            6, interaction=1, hold=0.7, n_nodes=1, dissipation=qrc.Dissipation(jumps="qubit")
        ),
    ],
)
def test_both_solvers_match_aer_under_a_devices_noise(reservoir):
    (circuits, chain), n = noisy_circuits(reservoir, 3), reservoir.n_sites
    expected, keys = qrc.AerEngine().execute(circuits, chain), np.array([[1, 2]], np.uint64)
    moments = Moments(n, Pairs(*np.triu_indices(n, 1)))
    assert np.abs(qrc.AerEngine().execute(circuits) - expected).sum(axis=-1).max() > 0.1
    found = propagation.Propagation().moments(circuits, chain, moments.pairs, keys)[:, :, 0]
    np.testing.assert_allclose(found, moments.from_probabilities(expected), atol=1e-7)

    bits = ShotTrees().shots(circuits, chain, 400_000, keys)[0]
    np.testing.assert_allclose(moments.evaluate(bits).mean(axis=1), found[0], atol=0.003)
    for own, chances in zip(bits, expected[0], strict=True):
        counts, is_common = np.bincount(numbers_of(own), minlength=2**n), chances > 2e-5
        shares = chances[is_common] / chances[is_common].sum()
        assert chisquare(counts[is_common], shares * counts[is_common].sum()).pvalue > 1e-4


def test_shots_of_a_long_interacting_chain_match_its_propagated_means():
    chain = qrc.Reservoir.aah(40, interaction=1, hold=0.7, n_nodes=1, dissipation=None)
    engine, signals = qrc.EmulatorEngine(COARSE, 2000, 0, SHORT_LIVED, "none", 1), [[0.5, -1, 0.3]]
    sampled = engine.sample(chain, signals, [-1]).estimate()
    means = replace(engine, shots=None).run(chain, signals, [-1])
    assert means.stderr.max() < 1e-3
    assert 0.7 < np.std((sampled.values - means.values) / sampled.stderr) < 1.3


@pytest.mark.parametrize("mitigation", ["none", "readout", "zne"])
def test_propagation_reads_any_basis_as_the_density_matrix_does(mitigation, always_propagated):
    observables = ["IIIIZ", "XIYIZ", SparsePauliOp(["ZZZZI", "IXXII", "IIIII"], [0.5, 2, 1])]
    engine = qrc.EmulatorEngine(COARSE, None, 0, KINGSTON.realistic(), mitigation, 1)
    arguments = patch(5), oracle.signals(2, 3), [1, 2], observables
    expected = engine.run(*arguments)
    always_propagated()
    np.testing.assert_allclose(engine.run(*arguments).values, expected.values, atol=3e-3)


def test_modelled_shots_scatter_as_real_ones(always_propagated):
    engine = qrc.EmulatorEngine(COARSE, 100, 0, KINGSTON, "readout", 1)
    arguments = patch(5, hold=0.3), np.full((1500, 2), 0.4), [-1], "pairs"
    real = engine.run(*arguments)
    always_propagated()
    modelled = engine.run(*arguments)
    np.testing.assert_allclose(modelled.values.mean(axis=0), real.values.mean(axis=0), atol=0.006)
    np.testing.assert_allclose(modelled.values.std(axis=0), real.values.std(axis=0), rtol=0.15)
    np.testing.assert_allclose(modelled.stderr.mean(axis=0), real.stderr.mean(axis=0), rtol=0.15)
    apart = np.corrcoef(modelled.values[:, 0].T) - np.corrcoef(real.values[:, 0].T)
    assert np.abs(apart).max() < 0.25


def spreading(n_qubits):
    """One qubit's bit is copied along the chain, so all sites are strongly correlated."""
    step = QuantumCircuit(n_qubits)
    step.ry(Parameter("angle"), 0)
    for qubit in range(n_qubits - 1):
        step.cx(qubit, qubit + 1)
    return qrc.Reservoir.from_circuit(step)


def weighted_z(weights):
    terms = [("Z", [qubit], weight) for qubit, weight in enumerate(weights)]
    return SparsePauliOp.from_sparse_list(terms, len(weights))


@pytest.mark.parametrize("device", [None, SHORT_LIVED])
def test_sums_over_correlated_sites_scatter_as_with_real_shots(device, always_propagated):
    both_filled = SparsePauliOp(["IIIIII", "IIIIIZ", "ZIIIII", "ZIIIIZ"], [1, -1, -1, 1]) / 4
    observables = [weighted_z([1] * 6), weighted_z([1, -1] * 3), both_filled, "ZZZZZI"]
    engine = qrc.EmulatorEngine(None, 10**6, 0, device, "readout", 1 if device else None)
    arguments = spreading(6), np.full((200, 1), 1.2), None, observables
    real = engine.run(*arguments)
    always_propagated()
    modelled = engine.run(*arguments)
    scatters = (np.sqrt(each.variance.mean(axis=0)) for each in (modelled, real))
    np.testing.assert_allclose(*scatters, rtol=0.03, atol=1e-9)
    scatters = (each.values.std(axis=0) for each in (modelled, real))
    np.testing.assert_allclose(*scatters, rtol=0.2, atol=1e-9)


@pytest.mark.parametrize("limit", ["_MOST_PAIRED", "_SPARE_WORK"])
def test_correlations_that_cost_too_much_count_in_full(limit, monkeypatch, always_propagated):
    monkeypatch.setattr(shot_variance, "_WORK_RATIO", 0)
    monkeypatch.setattr(shot_variance, limit, 0)
    always_propagated()
    observables = [weighted_z([1] * 6), weighted_z([1, -1] * 3)]
    found = qrc.EmulatorEngine(None, 10**4, 0).run(spreading(6), [[1.2]], None, observables)
    np.testing.assert_allclose(found.stderr, 6 * np.sin(1.2) / 100)


def test_bounds_on_correlations_understate_no_scatter(monkeypatch, always_propagated):
    monkeypatch.setattr(shot_variance, "_NEGLIGIBLE", np.inf)
    ring = kicked_ising([(qubit, (qubit + 1) % 10) for qubit in range(10)])
    observables = [weighted_z([1] * 10), weighted_z([1, -1] * 5)]
    arguments = ring, np.outer([0.2, 0.7, 1.2], np.ones(4)), None
    squares = qrc.ExactEngine().run(*arguments, [(each @ each).simplify() for each in observables])
    variances = squares.values - qrc.ExactEngine().run(*arguments, observables).values ** 2
    always_propagated()
    bounded = qrc.EmulatorEngine(None, 10**6, 0).run(*arguments, observables)
    assert (10**6 * bounded.variance > variances - 1e-9).all()


@settings(max_examples=4)
@given(st.integers(0, 1000), st.floats(0.2, 0.6))
def test_the_stated_error_holds_the_true_one(seed, hold):
    square = patch(14, qrc.Device.load("fake_miami"), seed=seed, hold=hold)
    circuits = COARSE.compile_one(square, np.random.default_rng(seed).uniform(-1, 1, 3))
    exact = 1 - 2 * Moments(14, Pairs(slice(0), slice(0))).from_probabilities(
        qrc.AerEngine().execute(circuits)
    )
    plain = np.multiply.outer([0.0, 1.0], np.ones((1, 1, 14)))
    values, errors = propagation.Propagation().means(circuits, None, [[0], [5], [13]], plain, 0.005)
    assert errors.max() > 0 and (np.abs(values - exact[..., [0, 5, 13]]) <= errors + 1e-9).all()


def test_127_qubits_give_the_closed_forms_of_a_kicked_ising_model():
    bonds = Shape.of(127, [(c.first, c.second) for c in qrc.Device.load("fake_kyiv").couplers])
    z = ["I" * (126 - q) + "Z" + "I" * q for q in (13, 62)]  # with one neighbour, and with three
    found = qrc.EmulatorEngine(shots=None).run(kicked_ising(bonds.pairs), [[0.6, 0.9]], None, z)
    # Each neighbour turns Y into −X·Z, and Z has the mean cos 0.6. X has none.
    np.testing.assert_allclose(found.values[0, 0], np.cos(0.6), atol=1e-9)
    np.testing.assert_allclose(found.values[0, 1], np.cos(0.6) * np.cos(0.9), atol=1e-9)


def test_kim_et_als_exact_values_are_met_within_the_stated_error(shared):
    folder, kyiv = shared / "data" / "kicked_ising", qrc.Device.load("fake_kyiv")
    reservoir = kicked_ising(Shape.of(127, [(c.first, c.second) for c in kyiv.couplers]).pairs)
    mean_z = SparsePauliOp.from_sparse_list([("Z", [q], 1 / 127) for q in range(127)], 127)
    string, angles = (folder / "fig3b_pauli.txt").read_text().strip()[::-1], [0.7, 1.2]
    trace = qrc.EmulatorEngine(shots=None).run(
        reservoir, np.outer(angles, np.ones(5)), [-1], [mean_z, string]
    )
    files = (np.loadtxt(folder / f"fig3{name}_exact.txt", delimiter=",") for name in "ab")
    exact = np.transpose([np.interp(angles, *each.T) for each in files])
    assert (np.abs(trace.values[:, 0] - exact) <= trace.stderr[:, 0] + 1e-6).all()
    assert trace.stderr.max() <= 1e-3


def test_a_circuit_that_does_not_converge_is_refused_with_the_depth_that_does(monkeypatch):
    monkeypatch.setattr(propagation._Backwards.mean, "__defaults__", (2000,))
    square, engine = patch(36, qrc.Device.load("fake_miami")), qrc.EmulatorEngine(COARSE, None)
    signal, middle = oracle.signals(1, 12), ["I" * 35 + "Z"]
    with pytest.raises(qrc.InputError, match=r"for 12 input value.*up to (\d+);") as refusal:
        engine.run(square, signal, [-1], middle)
    deepest = int(str(refusal.value).split("up to ")[1].split(";")[0])
    assert 0 < deepest < 12 and engine.run(square, signal, [deepest - 1], middle).stderr <= 0.01
    with pytest.raises(qrc.InputError, match="does not converge"):
        engine.run(square, signal, [deepest], middle)


def test_what_needs_bits_is_refused_where_there_are_none():
    chain = qrc.Reservoir.aah(60, interaction=1, n_nodes=1, dissipation=None)
    with pytest.raises(qrc.InputError, match="means and no bits"):
        qrc.EmulatorEngine(COARSE).sample(chain, np.zeros((1, 20)), [-1])
    with pytest.raises(qrc.InputError, match="no shots to select"):
        qrc.EmulatorEngine(COARSE, 100, 0, KINGSTON, "postselect", 1).run(
            chain, np.zeros((1, 20)), [-1]
        )


def test_commands_take_a_large_patch(cli):
    model = ("logistic", "--preset", "hardware", "--graph", "fake_kingston", "--sites", 40)
    compared = cli.text(
        "compare", *model, "--steps", 3, "--device", "fake_kingston", "--engine", "emulator"
    )
    assert "shot noise is modelled" in compared
    study = cli.json(
        "study", "trotter", *model, "--steps", 1, "--order", 1, "--dt", 0.7, "--dt", 0.35
    )
    coarse, fine = sorted(study["rows"], key=lambda row: -row["dt"])
    assert coarse["error"] > 1.5 * fine["error"] > 10 * fine["stderr"]
