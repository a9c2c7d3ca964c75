"""Reset sites on every engine, against a plain density matrix."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error, pauli_error
from qiskit_aer.primitives import SamplerV2
from scipy.stats import chisquare

import qrc_hw as qrc
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.model.observables import all_outcomes
from qrc_hw.solvers.table import choose_solver
from tests import oracle
from tests.execution import plain
from tests.own import models

EXACT, COARSE = qrc.ExactEngine(), qrc.Trotter(2, None)
IDEAL = qrc.EmulatorEngine(COARSE, None)
CHAIN = models.hopping(2, 4, [(0, 1), (1, 2), (2, 3)])
KINDS = {"chain": CHAIN, "hopping": models.hopping(), "paulis": models.paulis()}
PLACES = {"left": [1], "right": [3, 4], "ends": [1, 4], "middle": [2], "apart": [1, 3]}


def reset(case, sites, **settings):
    return case.changed(**{"reset_sites": sites, "n_nodes": 1, "hold": 0.9} | settings)


def one_channel(case):
    reservoir = replace(case.reservoir, input_sites=[[1, 3]])
    return replace(case, reservoir=reservoir, drives=case.drives[:1])


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def outcomes(engine, case, signals):
    return engine.run(case.reservoir, signals, observables="outcomes")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", KINDS)
def test_closed_models(kind, place):
    case = reset(KINDS[kind], PLACES[place])
    signals = case.signals(1, 5)
    expected = plain.probabilities(case, signals[0])
    assert_close(outcomes(EXACT, case, signals).values[0], expected, 1e-9)
    bits = all_outcomes(len(PLACES[place]))
    moments = np.column_stack([bits, bits.prod(axis=1)])[:, : 2 * bits.shape[1] - 1]
    assert_close(
        EXACT.run(case.reservoir, signals, None, "pairs").values[0], expected @ moments, 1e-9
    )
    fine = qrc.EmulatorEngine(qrc.Trotter(4, 0.03), None)
    assert_close(outcomes(fine, case, signals).values[0], expected, 1e-5)
    aer = qrc.AerEngine(COARSE, None)
    assert_close(outcomes(aer, case, signals).values, outcomes(IDEAL, case, signals).values, 1e-10)


def test_the_correlation_matrix_serves_only_an_unbroken_memory():
    def state(sites):
        return choose_solver("exact", reset(CHAIN, sites).reservoir).state

    assert {state(sites) for sites in ([1], [3, 4], [1, 4])} == {"the correlation matrix"}
    assert "density matrix" in state([2]) and "density matrix" in state([1, 3])
    long = qrc.Reservoir.aah(80, reset_sites=[1, 2, 80], n_nodes=1, dissipation=None)
    trace = EXACT.run(long, oracle.signals(1, 3))
    assert trace.names == ("n1", "n2", "n80", "n1n2")
    short = replace(long, potential=long.potential[:9], initial_state="neel", reset_sites=[1, 2])
    near = EXACT.run(short, oracle.signals(1, 3), observables="outcomes").values
    assert_close(trace.values[..., 3], near[..., 3], 1e-8)  # nothing from afar has arrived yet


@pytest.mark.parametrize(
    ("kind", "jumps"), [("chain", "fermionic"), ("hopping", "qubit"), ("paulis", "qubit")]
)
def test_dissipation_and_any_basis(kind, jumps):
    case = reset(KINDS[kind], [2, 4], dissipation=models.uneven(jumps))
    signals = case.signals(1, 3)
    strings = [SparsePauliOp(label) for label in ("XIYI", "YIYI", "IIXI", "ZIII")]
    expected = plain.probabilities(case, signals[0], strings)
    trace = EXACT.run(case.reservoir, signals, observables=strings)
    assert trace.names == ("Y2X4", "Y2Y4", "X2", "Z4")
    assert_close(trace.values[0], expected, 1e-8)
    if jumps == "qubit":
        fine = qrc.EmulatorEngine(qrc.Trotter(2, 0.01), None)
        assert_close(fine.run(case.reservoir, signals, None, strings).values[0], expected, 2e-4)


def test_a_chains_phases_show_in_another_basis():
    case = reset(CHAIN, [3, 4])
    signals, strings = case.signals(1, 3), [SparsePauliOp("XYII"), SparsePauliOp("XXII")]
    found = qrc.EmulatorEngine(qrc.Trotter(4, 0.05), None).run(
        case.reservoir, signals, None, strings
    )
    assert_close(found.values[0], plain.probabilities(case, signals[0], strings), 1e-5)


@pytest.mark.parametrize("settings", [{"interaction": 0.8}, {"scramble": qrc.Scramble("gue")}])
def test_beyond_free_fermions(settings):
    reservoir = qrc.Reservoir.aah(4, dissipation=None, **settings)
    case = reset(models.Case(reservoir, None, [oracle.operators(reservoir)[1][0] / 2]), [2, 3])
    signals = case.signals(1, 4)
    assert_close(
        outcomes(EXACT, case, signals).values[0], plain.probabilities(case, signals[0]), 1e-8
    )


@given(st.integers(0, 1000), st.sets(st.integers(1, 4), min_size=1), st.sampled_from([0.5, 3.0]))
@settings(max_examples=8)
def test_long_signals_from_the_table(seed, sites, amplitude):
    case = one_channel(reset(models.hopping(seed), sorted(sites)))
    signals = amplitude * case.signals(1, 30)
    assert_close(
        outcomes(EXACT, case, signals).values[0], plain.probabilities(case, signals[0]), 1e-8
    )
    whole, start = (outcomes(IDEAL, case, each).values for each in (signals, signals[:, :20]))
    assert_close(whole[:, :20], start, 1e-10)


def test_the_memory_fades_and_the_response_does_not():
    signals, traces = oracle.signals(1, 400), []
    for state in ("101010", "110100"):
        reservoir = qrc.Reservoir.aah(
            6,
            0.5,
            hold=1,
            n_nodes=1,
            reset_sites=[1, 6],
            input_sites=[3],
            initial_state=state,
            dissipation=None,
        )
        traces.append(EXACT.run(reservoir, signals).values[0])
    apart = np.abs(traces[0] - traces[1]).max(axis=1)
    assert apart[0] > 0.1 and apart[-1] < 1e-8 and traces[0][300:].std(axis=0).max() > 0.02


def records_of(samples):
    """Each shot of the first signal as one number, with the first step as the slowest digit."""
    readings = samples.bits.array[0, :, :, 0].astype(int)
    return np.ravel_multi_index(readings, [2**samples.bits.num_bits] * len(readings))


FINE = qrc.Trotter(4, 0.15)
RECORDERS = {
    "emulator": qrc.EmulatorEngine(FINE, 40_000, 0),
    "aer": qrc.AerEngine(FINE, 3000, 0),
    "sampler": qrc.SamplerEngine(SamplerV2(seed=0), None, FINE, 2000, 0),
}


@pytest.mark.parametrize("kind", ["chain", "paulis"])
@pytest.mark.parametrize("engine", RECORDERS)
def test_whole_records_have_the_right_distribution(engine, kind):
    case = reset(KINDS[kind], [2])
    signals = case.signals(1, 4)
    expected = plain.record_probabilities(case, signals[0])
    counts = np.bincount(records_of(RECORDERS[engine].sample(case.reservoir, signals)), None, 16)
    is_seen = expected > 1e-9
    assert not counts[~is_seen].any()
    assert chisquare(counts[is_seen], counts.sum() * expected[is_seen]).pvalue > 1e-3
    if engine == "emulator":
        steps = plain.probabilities(case, signals[0])
        independent = np.einsum("a,b,c,d->abcd", *steps).ravel()
        assert chisquare(counts, counts.sum() * independent).pvalue < 1e-9


def test_every_way_of_drawing_gives_the_same_shots(monkeypatch):
    case, engine = one_channel(reset(CHAIN, [2, 4])), qrc.EmulatorEngine(COARSE, 50, 0)
    signals = case.signals(1, 30)
    from_table = engine.sample(case.reservoir, signals).bits.array
    assert (engine.sample(case.reservoir, signals[:, :20]).bits.array == from_table[:, :20]).all()
    monkeypatch.setattr("qrc_hw.solvers.gates.readings._SMALL_MEMORY", 0)
    assert (engine.sample(case.reservoir, signals[:, :20]).bits.array == from_table[:, :20]).all()
    monkeypatch.setattr("qrc_hw.solvers.gates.shot_vectors._NUMBERS_AT_ONCE", 60)
    assert (engine.sample(case.reservoir, signals[:, :20]).bits.array == from_table[:, :20]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_state_vectors_draw_the_models_jumps(monkeypatch, kind):
    monkeypatch.setattr("qrc_hw.solvers.gates.readings._SMALL_MEMORY", 0)
    case = reset(KINDS[kind], [2], dissipation=models.uneven("qubit"))
    signals, engine = case.signals(1, 3), qrc.EmulatorEngine(qrc.Trotter(2, 0.05), 30_001, 0)
    counts = np.bincount(records_of(engine.sample(case.reservoir, signals)), None, 8)
    expected = plain.record_probabilities(case, signals[0])
    closed = plain.record_probabilities(case.changed(dissipation=None), signals[0])
    assert chisquare(counts, counts.sum() * expected).pvalue > 1e-3
    assert np.abs(closed - expected).max() > 0.02


@pytest.mark.parametrize(
    ("kind", "tolerance", "shots"), [("chain", 1e-3, 100_000), ("paulis", 1e-10, 15_000)]
)
def test_means_and_state_vectors_on_a_poor_device(monkeypatch, kind, tolerance, shots):
    """The T1 is so short that a jump depends on the state, and that setting a bit often fails."""
    monkeypatch.setattr("qrc_hw.solvers.gates.readings._SMALL_MEMORY", 0)
    qubits = [Qubit(t1_us=t1, t2_us=1.2 * t1, sx_ns=30, read_ns=300) for t1 in (4, 9, 3, 6)]
    device = qrc.Device("line", qubits, [Coupler(q, q + 1, 0.03, 70) for q in range(3)])
    case = reset(KINDS[kind], [1, 3], initial_state="1110")
    options = (0, device, "none", [[0, 1, 2, 3]])
    signals = case.signals(1, 4)
    expected = outcomes(qrc.AerEngine(COARSE, None, *options), case, signals).values
    assert np.abs(expected - outcomes(IDEAL, case, signals).values).max() > 0.1
    means = outcomes(qrc.EmulatorEngine(COARSE, None, *options), case, signals).values
    assert_close(means, expected, tolerance)
    sampled = outcomes(qrc.EmulatorEngine(COARSE, shots, *options), case, signals)
    assert (np.abs(sampled.values - expected) < 4 * sampled.stderr).all()


def test_error_bars_count_the_correlations_within_a_shot():
    case = one_channel(reset(CHAIN, [4], hold=0.5))
    signals, engine = np.tile(case.signals(1, 40), (300, 1, 1)), qrc.EmulatorEngine(COARSE, 200, 0)
    truth = IDEAL.run(case.reservoir, signals[:1]).values
    records = engine.sample(case.reservoir, signals)
    trace, average = records.estimate(), records.time_average()
    np.testing.assert_array_equal(trace.values, engine.run(case.reservoir, signals).values)
    assert ((trace.values - truth) ** 2).mean() == pytest.approx(trace.variance.mean(), rel=0.1)
    actual = (average.values - truth.mean(axis=1)).std()
    assert average.stderr.mean() == pytest.approx(actual, rel=0.12)
    assert np.sqrt(trace.variance.sum(axis=1)).mean() / 40 > 1.5 * actual


def line(*qubits, n_tiles=1):
    couplers = [Coupler(q, q + 1) for q in range(n_tiles * len(qubits) - 1)]
    return qrc.Device("line", qubits * n_tiles, couplers)


def test_the_memory_decays_while_the_others_are_read():
    """A swap in every step reads what the memory was given one step before."""
    swap = qrc.Reservoir([0, 0], 0, np.pi / 2, 1, "01", None, reset_sites=[2])
    memory = Qubit(t1_us=10, t2_us=10)
    read = Qubit(read_ns=5000, mid_read_ns=1000, mid_read_error=0.02, reset_ns=2000)
    device = line(memory, read)
    kept = 0.98 * np.exp(-0.3)
    expected = [0.02, *[0.02 + 0.96 * kept] * 2]
    for engine in (qrc.EmulatorEngine, qrc.AerEngine):
        exact = engine(COARSE, None, 0, device, "none", [[0, 1]])
        assert_close(exact.run(swap, [[0.0] * 3]).values[0, :, 0], expected, 1e-9)
        sampled = replace(exact, shots=4000, mitigation="readout").run(swap, [[0.0] * 3])
        assert (
            np.abs(sampled.values[0, :, 0] - [0, kept, kept]) < 4 * sampled.stderr[0, :, 0]
        ).all()


@pytest.mark.parametrize("kind", ["chain", "paulis"])
def test_device_noise_agrees_with_aer(kind):
    case, device = reset(KINDS[kind], [3, 4]), qrc.Device.load().realistic()
    signals, options = case.signals(1, 4), (0, device, "none", 2)
    ours = outcomes(qrc.EmulatorEngine(COARSE, None, *options), case, signals).values
    assert np.abs(ours - outcomes(IDEAL, case, signals).values).max() > 0.03
    assert_close(outcomes(qrc.AerEngine(COARSE, None, *options), case, signals).values, ours, 3e-3)
    for engine in (
        qrc.EmulatorEngine(COARSE, 20_001, *options),
        qrc.AerEngine(COARSE, 801, *options),
    ):
        sampled = outcomes(engine, case, signals)
        assert (np.abs(sampled.values - ours) < 4 * sampled.stderr + 2 / engine.shots).all()


def test_each_tile_is_corrected_by_its_own_readout():
    good, bad = [Qubit()] * 4, [Qubit(read_up=0.2)] * 4
    case, device = reset(CHAIN, [3, 4]), line(*good, *bad)
    engine = qrc.EmulatorEngine(COARSE, 40_000, 0, device, "readout", [[0, 1, 2, 3], [4, 5, 6, 7]])
    signals = case.signals(1, 3)
    records = engine.sample(case.reservoir, signals)
    expected = replace(engine, shots=None).run(case.reservoir, signals).values
    assert records.bits.num_shots == 40_000
    assert_close(records.estimate().values, expected, 0.012)
    assert_close(records.time_average().values, records.estimate().values.mean(axis=1), 1e-12)
    assert np.abs(records.estimate(mitigation="none").values - expected).max() > 0.04


def test_a_noise_model_acts_on_each_reading_and_reset():
    idle = qrc.Reservoir.from_paulis(
        SparsePauliOp("ZZ", 0.3), n_nodes=1, initial_state="10", dissipation=None, reset_sites=[2]
    )
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.0001, 2), "cz")
    model.add_all_qubit_quantum_error(pauli_error([("X", 0.2), ("I", 0.8)]), "reset")
    model.add_readout_error(ReadoutError([[0.9, 0.1], [0, 1]]), [1])
    for shots, tolerance in ((None, 1e-3), (4000, 0.03)):
        engine = qrc.AerEngine(COARSE, shots, 0, noise_model=model)
        assert_close(engine.run(idle, [[0.0] * 3]).values[0, :, 0], [0.1, 0.28, 0.28], tolerance)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: qrc.Reservoir.aah(reset_sites=[1]), "give n_nodes=1"),
        (lambda: reset(CHAIN, [5]), "a reset site is limited to 4"),
        (lambda: reset(CHAIN, [2, 2]), "lists a site twice"),
        (lambda: reset(CHAIN, [2], initial_state="ground"), '"ground" has none'),
        (lambda: run(EXACT, [SparsePauliOp("IIIZ")]), "site 1, but only the reset_sites are read"),
        (lambda: run(qrc.DynamicsEngine()), "cannot carry reset sites.*ExactEngine"),
        (lambda: run(qrc.EmulatorEngine(qrc.Compressed())), "cannot carry reset sites.*Trotter"),
        (lambda: run(qrc.EmulatorEngine(mitigation="postselect")), "under resets"),
        (lambda: run(qrc.SamplerEngine(StatevectorSampler())), "cannot measure in mid-circuit"),
    ],
)
def test_what_cannot_work_is_named(work, message):
    with pytest.raises(qrc.InputError, match=message):
        work()


def run(engine, observables="all"):
    return engine.run(reset(CHAIN, [3, 4]).reservoir, CHAIN.signals(), None, observables)


@pytest.mark.parametrize(
    ("backend", "tiles", "options", "measurement"),
    [
        ("ibm_kingston", 3, {}, "measure_2"),
        ("ibm_kingston", 2, {"dynamical_decoupling": True}, "measure_2"),
        ("ibm_small", 1, {}, "measure"),
        ("ibm_fractional", 1, {"fractional_gates": True}, "measure"),
    ],
)
def test_an_ibm_run(server, tmp_path, backend, tiles, options, measurement):
    case = reset(CHAIN, [1, 2, 4])
    server.readout_scale = 0.0
    engine = qrc.IBMEngine(
        backend,
        tmp_path / "run",
        max_qpu_seconds=20,
        circuits=COARSE,
        shots=1000,
        tiles=tiles,
        **options,
    )
    signals = case.signals(4, 5)
    trace, expected = (each.run(case.reservoir, signals, [1, 2, 4]) for each in (engine, IDEAL))
    ratio = ((trace.values - expected.values) ** 2).mean() / (trace.stderr**2).mean()
    assert 0.5 < ratio < 1.7 and trace.stderr.mean() < 0.02
    records = engine.sample(case.reservoir, signals)  # all steps were read, so these cost nothing
    assert records.bits.shape == (4, 5) and records.bits.num_shots == 1000 and len(server.jobs) == 1
    counts = server.jobs["job0"]["_program"].circuits.to_python()[0].count_ops()
    assert (counts[measurement], counts["reset"]) == (tiles * 3 * 5, tiles * 3 * 5)


def test_dephasing_on_a_device_shares_its_phases_between_the_tiles(server, tmp_path):
    case = reset(CHAIN, [1, 4], dissipation=qrc.Dissipation([0, 3.0, 3.0, 0], 0.0))
    server.readout_scale, signals = 0.0, case.signals(3, 4)
    engine = qrc.IBMEngine(
        "ibm_kingston", tmp_path / "run", max_qpu_seconds=20, circuits=COARSE, shots=1600, tiles=2
    )
    fine = qrc.Trotter(2, None, steps=2)  # so that phases also come between the hops
    engines = [replace(each, circuits=fine) for each in (engine, IDEAL)]
    trace, expected = (each.run(case.reservoir, signals) for each in engines)
    assert 0.4 < ((trace.values - expected.values) ** 2).mean() / (trace.stderr**2).mean() < 2
    undephased = engines[1].run(replace(case.reservoir, dissipation=None), signals)
    assert np.abs(expected.values - undephased.values).max() > 4 * trace.stderr.mean()


def test_twirling_is_refused_before_any_job(server, tmp_path):
    with pytest.raises(qrc.InputError, match="cannot twirl"):
        run(qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=20, twirling=True))
    assert not server.jobs
