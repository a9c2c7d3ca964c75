"""A user's own models and observables, with shots and noise."""

import numpy as np
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qrc_hw as qrc
from qrc_hw.execution.estimation import measured_parts
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
from tests import oracle
from tests.own import models
from tests.own.models import OBSERVABLES

COARSE = qrc.Trotter(2, None)
IDEAL = qrc.EmulatorEngine(COARSE, None)
HOPPING, PAULIS, CONSERVING = models.hopping(), models.paulis(), models.conserving_paulis()
LOSSY = HOPPING.changed(dissipation=qrc.Dissipation([0.5, 0.0, 0.1, 0.9], 0.6, 0.4))


@pytest.fixture(scope="module")
def device():
    return qrc.Device.load()


def assert_within_error_bars(engine, case, n_signals=24):
    signals = case.signals(n_signals, 1)
    trace = engine.run(case.reservoir, signals, observables=OBSERVABLES)
    expected = IDEAL.run(case.reservoir, signals, observables=OBSERVABLES).values
    assert trace.stderr.mean() < 0.2 * expected.std()
    ratio = np.sqrt(((trace.values - expected) ** 2).mean() / (trace.stderr**2).mean())
    assert 0.8 < ratio < 1.2


@pytest.mark.parametrize("case", [PAULIS, LOSSY], ids=["paulis", "hopping"])
def test_the_emulators_error_bars_are_honest(case):
    assert_within_error_bars(qrc.EmulatorEngine(COARSE, 1024, 0), case, 100)


def test_a_qiskit_sampler_runs_pauli_terms():
    engine = qrc.SamplerEngine(StatevectorSampler(seed=0), circuits=COARSE, shots=512, seed=0)
    assert_within_error_bars(engine, CONSERVING, 12)


@pytest.mark.parametrize(
    ("case", "fractional"), [(PAULIS, False), (CONSERVING, True), (LOSSY, True)]
)
def test_an_ibm_run_measures_each_basis_once(server, tmp_path, case, fractional):
    engine = qrc.IBMEngine(
        "ibm_fractional" if fractional else "ibm_small",
        tmp_path / "run",
        max_qpu_seconds=100,
        circuits=COARSE,
        shots=1024,
        seed=0,
        fractional_gates=fractional,
        allow_too_deep=True,  # the stand-in's gates have no errors
    )
    n_signals = 6 if case is LOSSY else 16  # each reading then has 32 circuits
    assert_within_error_bars(engine, case, n_signals)
    n_jobs = len(server.jobs)
    assert_within_error_bars(engine, case, n_signals)
    assert len(server.jobs) == n_jobs


@pytest.mark.parametrize(("case", "observables"), [(PAULIS, "all"), (CONSERVING, OBSERVABLES)])
def test_impossible_post_selection_is_refused_before_any_job(server, tmp_path, case, observables):
    engines = [
        qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=100, mitigation="postselect"),
        qrc.SamplerEngine(StatevectorSampler(), mitigation="postselect"),
        qrc.EmulatorEngine(mitigation="postselect"),
    ]
    for engine in engines:
        with pytest.raises(qrc.InputError, match="post-selection needs a fixed particle number"):
            engine.run(case.reservoir, case.signals(), observables=observables)
    assert not server.jobs


def test_post_selection_applies_where_the_terms_conserve_the_number(device):
    def error(case, mitigation):
        engine = qrc.EmulatorEngine(COARSE, None, 0, device, mitigation, 1)
        signals = case.signals(4, 2)
        found, ideal = (each.run(case.reservoir, signals).values for each in (engine, IDEAL))
        return np.abs(found - ideal).mean()

    assert error(CONSERVING, "auto") < 0.7 * error(CONSERVING, "readout")
    assert error(PAULIS, "auto") == error(PAULIS, "readout")


@pytest.mark.parametrize("case", [PAULIS, HOPPING], ids=["paulis", "hopping"])
def test_the_emulator_has_aers_device_noise(device, case):
    signals, strings = case.signals(2, 1), OBSERVABLES[2:5]
    ours, aers, ideal = (
        engine.run(case.reservoir, signals, observables=strings).values
        for engine in (
            qrc.EmulatorEngine(COARSE, None, 0, device.realistic(), "none", 1),
            qrc.AerEngine(COARSE, None, 0, device.realistic(), "none", 1),
            IDEAL,
        )
    )
    assert np.abs(ours - aers).max() < 1e-10 and np.abs(ours - ideal).max() > 0.01


def test_a_noise_model_acts_on_pauli_circuits():
    reservoir = qrc.Reservoir.from_paulis(
        SparsePauliOp("XX", 0.5), hold=1, n_nodes=1, initial_state="10", dissipation=None
    )
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), ["cz"])
    engine = qrc.AerEngine(COARSE, None, noise_model=model)
    trace = engine.run(reservoir, [[0.0]], observables=[SparsePauliOp("XY"), SparsePauliOp("IZ")])
    np.testing.assert_allclose(trace.values[0, 0], 0.9**2 * np.array([np.sin(1), -np.cos(1)]))


def test_strings_that_agree_share_a_basis():
    singles = [SparsePauliOp.from_sparse_list([(p, [q], 1)], 6) for p in "XYZ" for q in range(6)]
    pairs = [
        SparsePauliOp.from_sparse_list([(2 * p, [q, q + 1], 1)], 6) for p in "XZ" for q in (0, 3)
    ]
    reservoir = qrc.Reservoir.ising(6)
    assert set(measured_parts(reservoir, as_observables(singles + pairs, 6))) == {
        "",
        "X" * 6,
        "Y" * 6,
    }
    assert list(measured_parts(reservoir, as_observables([singles[0], singles[7]], 6))) == [
        "XYZZZZ"
    ]


def test_cutting_the_feeds_changes_no_shot(device):
    engine, signals = qrc.EmulatorEngine(COARSE, 64, 0, device, tiles=3), PAULIS.signals(5, 1)
    whole = engine.run(PAULIS.reservoir, signals, [1], OBSERVABLES).values
    feeds = [Feed(signals[rows], np.array([1])) for rows in (slice(2), slice(2, None))]
    traces = engine.stream(PAULIS.reservoir, feeds, as_observables(OBSERVABLES, 4))
    np.testing.assert_array_equal(np.concatenate([trace.values for trace in traces]), whole)


def test_raw_shots_in_another_basis():
    engine, signals = qrc.EmulatorEngine(COARSE, 20_000, 0), PAULIS.signals(2, 1)
    samples, string = engine.sample(PAULIS.reservoir, signals, basis="YXZZ"), [OBSERVABLES[2]]
    expected = IDEAL.run(PAULIS.reservoir, signals, observables=string).values
    for found in (samples.estimate(string), qrc.estimate(samples.bits, string, basis="YXZZ")):
        assert np.abs(found.values - expected).max() < 4 * found.stderr.max() < 0.03
    with pytest.raises(qrc.InputError, match=r"measured in the basis YXZZ, and the obs.* need Z$"):
        samples.estimate()
    with pytest.raises(qrc.InputError, match="measured in the basis Z"):
        qrc.estimate(samples.bits, string)


def test_a_saved_model_keeps_its_reservoir(tmp_path):
    signals, labels = oracle.signals(12, 12, 2), np.arange(12) % 2
    for case in (PAULIS.changed(dissipation=models.uneven("qubit")), LOSSY):
        setup = qrc.Experiment(
            reservoir=case.reservoir, protocol=qrc.Windows(3, 4, 1), observables=OBSERVABLES
        )
        experiment = qrc.Experiment.of(qrc.datasets.Dataset(signals, labels), setup)
        model = qrc.classify(experiment, qrc.ExactEngine()).model()
        model.save(tmp_path / "model.json")
        loaded = qrc.Model.load(tmp_path / "model.json")
        assert loaded.feature_map.reservoir == case.reservoir
        np.testing.assert_array_equal(loaded.predict(signals), model.predict(signals))
