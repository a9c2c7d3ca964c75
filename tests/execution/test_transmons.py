from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qrc_hw as qrc
from qrc_hw.learning.statistics import log_slope, rms
from qrc_hw.solvers.pulsed.truncation import transmon_space
from tests import oracle
from tests.execution import transmons as by_qutip

CLOSED = qrc.Reservoir.aah(dissipation=None)
THREE_LEVELS = qrc.Transmons(levels=3)
RINGING = qrc.ImpulseResponse(0.5, [0.2, 1.0, 0.7, 0.1, -0.3, 0.0, 0.15])
RAMPED = qrc.ControlLine(16, 1000, 150, idle_mhz=80, ramp_ns=2)
FAULTY = qrc.Transmons(
    [-220, -190, -250], 3, [0.5, -1, 0], [0.03, -0.05], [0.4, -0.2], 0.04, 0.01, [0.03, 0.02, 0.05]
)
WARM = qrc.Dissipation([0.05, 0.1, 0.02], [0.1, 0.03, 0.06], 0.1, jumps="qubit")
THREE = qrc.Reservoir.aah(3, n_nodes=2, dissipation=WARM, initial_state="110")

# QuTiP gets the same cut in levels, so it need not suffice.
pytestmark = pytest.mark.filterwarnings("ignore:3 levels do not suffice")


def assert_matches_qutip(engine, reservoir, signal, reading=-1, played=None):
    trace = engine.run(reservoir, [signal], [reading], "outcomes")
    outcomes, leakage = by_qutip.solve(
        reservoir, engine.line, engine.transmons, signal, reading, played=played
    )
    np.testing.assert_allclose(trace.values[0, 0], outcomes, atol=1e-6)
    np.testing.assert_allclose(trace.leakage[0, 0], leakage, atol=1e-6)


@settings(max_examples=8)
@given(
    st.integers(2, 4),
    st.sampled_from([2.0, 16.0, 100.0]),
    st.sampled_from([{"bandwidth_mhz": 120}, {"impulse_response": RINGING}]),
    st.integers(0, 2**32),
)
def test_models_with_every_effect_match_qutip(n_sites, j_mhz, response, seed):
    rng = np.random.default_rng(seed)

    def drawn(low, high, size=n_sites):
        return rng.uniform(low, high, size).tolist()

    crosstalk = rng.uniform(-0.05, 0.05, (n_sites, n_sites))
    np.fill_diagonal(crosstalk, 1)
    transmons = qrc.Transmons(
        drawn(-260, -180),
        4 if n_sites == 2 else 3,
        drawn(-1, 1),
        drawn(-0.1, 0.1, n_sites - 1),
        drawn(-0.5, 0.5, n_sites - 1),
        crosstalk.tolist(),
        drawn(0, 0.02),
        drawn(0, 0.05),
    )
    line = qrc.ControlLine(j_mhz, 1000, idle_mhz=drawn(-90, 90), ramp_ns=1.5, **response)
    reservoir = qrc.Reservoir.aah(
        n_sites,
        hold=min(0.25, j_mhz / 50),
        n_nodes=2,
        interaction=rng.uniform(0, 1),
        dissipation=qrc.Dissipation(drawn(0, 0.2), drawn(0, 0.2), drawn(0, 0.3), jumps="qubit"),
        initial_state="1101"[:n_sites],
    )
    engine = qrc.DynamicsEngine(line, transmons=transmons)
    assert_matches_qutip(engine, reservoir, drawn(-1, 1, 2), int(rng.integers(1, 4)))


@pytest.mark.parametrize(
    "line", [qrc.ControlLine(16), qrc.ControlLine(16, 150, 60), qrc.ControlLine(100, 1000, 200)]
)
@pytest.mark.parametrize("dissipation", [None, WARM])
def test_ideal_lines_and_generators_that_skip_values_match_qutip(line, dissipation):
    reservoir = replace(THREE, dissipation=dissipation)
    assert_matches_qutip(
        qrc.DynamicsEngine(line, transmons=FAULTY), reservoir, oracle.signals(1, 6)[0]
    )


def test_qiskit_dynamics_solves_transmons_too():
    engine = qrc.DynamicsEngine(RAMPED, transmons=FAULTY, integrator="qiskit-dynamics")
    assert_matches_qutip(engine, THREE, [0.7, -0.4], 2)


@pytest.mark.parametrize("dissipation", [None, WARM])
def test_a_superposition_is_read_in_other_bases(dissipation):
    reservoir, signal = replace(THREE, dissipation=dissipation, initial_state="+1r"), [0.7, -0.4]
    trace = qrc.DynamicsEngine(RAMPED, transmons=FAULTY).run(reservoir, [signal], [-1], ["ZYX"])
    outcomes, _ = by_qutip.solve(reservoir, RAMPED, FAULTY, signal, basis="XYZ")
    parity = outcomes @ [(-1) ** outcome.bit_count() for outcome in range(8)]
    assert abs(parity) > 0.01 and trace.values[0, 0, 0] == pytest.approx(parity, abs=1e-6)


def test_the_exported_waveform_is_what_was_simulated():
    line = replace(RAMPED, predistort=True, range_mhz=150, mhz_per_volt=[400, -500, 250])
    engine, signal = qrc.DynamicsEngine(line, transmons=FAULTY), [0.7, -0.4, 1.0]
    table = engine.waveforms(THREE, signal)
    played = table[["site1_volts", "site2_volts", "site3_volts"]].to_numpy() * [400, -500, 250]
    assert 80 < np.abs(played).max() <= 150 + 1e-9
    assert_matches_qutip(engine, THREE, signal, played=(table.time_ns.to_numpy(), played))


def error_and_leakage(j_mhz, transmons=THREE_LEVELS):
    signals, arguments = oracle.signals(16, 16), ([-1], "occupations")
    trace = qrc.DynamicsEngine(qrc.ControlLine(j_mhz), transmons=transmons).run(
        CLOSED, signals, *arguments
    )
    exact = qrc.ExactEngine().run(CLOSED, signals, *arguments)
    return rms(trace.values - exact.values), trace.leakage.mean()


@pytest.mark.parametrize(
    ("j_mhz", "error", "leakage"),
    [(100, 0.15, 0.64), (16, 0.11, 0.03), (5, 0.037, 0.003), (2, 0.015, 0.0004)],
)
def test_the_papers_chain_moves_as_an_independent_solution_found(j_mhz, error, leakage):
    found_error, found_leakage = error_and_leakage(j_mhz)
    assert found_error == pytest.approx(error, rel=0.15)
    assert found_leakage == pytest.approx(leakage, rel=0.5)


def test_the_error_falls_as_j_over_alpha():
    couplings = [0.5, 1.0, 2.0]
    errors, leakages = np.transpose([error_and_leakage(j_mhz) for j_mhz in couplings])
    assert log_slope(couplings, errors) == pytest.approx(1, abs=0.05)
    assert log_slope(couplings, leakages) == pytest.approx(2, abs=0.2)
    assert error_and_leakage(4.0, qrc.Transmons(-440, 3))[0] == pytest.approx(errors[-1], rel=1e-4)


def test_levels_are_added_until_one_more_does_not_matter():
    reservoir, signals = qrc.Reservoir.aah(6, dissipation=None), oracle.signals(2, 16)

    def values(levels):
        engine = qrc.DynamicsEngine(qrc.ControlLine(100), transmons=qrc.Transmons(levels=levels))
        return engine.run(reservoir, signals, [-1], "occupations").values

    with pytest.warns(UserWarning, match="3 levels do not suffice"):
        assert rms(values(3) - values(4)) > 0.01
    np.testing.assert_allclose(values(None), values(4), atol=1e-9)


def test_only_states_that_the_excitations_reach_are_kept():
    assert transmon_space(CLOSED, 3, 4.0, 1e-7).block_sizes(8) == [266]
    cold = replace(CLOSED, dissipation=qrc.Dissipation(0.1, 0.1, 0.0, jumps="qubit"))
    assert transmon_space(cold, 3, 4.0, 1e-7).block_sizes(8) == [1, 8, 36, 112, 266]


def test_states_that_heating_hardly_reaches_are_left_out_within_the_tolerance():
    rates = qrc.Dissipation(0.0, 0.1, 0.05, jumps="qubit")
    reservoir, signals = qrc.Reservoir.aah(6, dissipation=rates, initial_state="010000"), [[1, -1]]
    tolerances = 1e-3, 1e-9
    rough, fine = (
        qrc.DynamicsEngine(qrc.ControlLine(50), transmons=replace(THREE_LEVELS, tolerance=each))
        .run(reservoir, signals, [-1], "occupations")
        .values
        for each in tolerances
    )
    fewer, more = (transmon_space(reservoir, 3, 0.5, each).numbers.stop for each in tolerances)
    assert fewer < more and 1e-8 < np.abs(rough - fine).max() < 1e-3


def test_single_precision_stays_within_its_tolerance_on_a_long_signal():
    reservoir = qrc.Reservoir.aah(4, dissipation=qrc.ControlLine(2).dissipation(200, 100))
    rough, fine = (
        qrc.DynamicsEngine(qrc.ControlLine(2), transmons=qrc.Transmons(tolerance=each))
        .run(reservoir, oracle.signals(3, 500), [-1])
        .values
        for each in (5e-5, 1e-8)
    )
    assert 1e-9 < np.abs(rough - fine).max() < 5e-5


def test_pieces_of_input_and_batches_give_what_one_run_does():
    engine = qrc.DynamicsEngine(replace(RAMPED, predistort=True), transmons=FAULTY)
    signals = oracle.signals(11, 5)
    whole, running = engine.run(THREE, signals), engine.start(THREE)
    pieces = [running.step(piece) for piece in np.split(signals, [1, 3], axis=1)]
    for name in ("values", "leakage"):
        joined = np.hstack([getattr(piece, name) for piece in pieces])
        np.testing.assert_allclose(joined, getattr(whole, name), atol=1e-6)
    np.testing.assert_allclose(
        engine.run(THREE, signals[9:10]).values[0], whole.values[9], atol=1e-7
    )


def test_feedback_takes_the_readings_of_transmons():
    plain = qrc.Reservoir.aah(
        3, n_nodes=1, dissipation=None, input_sites=[1, 3], initial_state="110"
    )
    engine, signal = qrc.DynamicsEngine(qrc.ControlLine(30), transmons=FAULTY), [0.3, -0.8, 0.5]
    looped = engine.run(replace(plain, feedback=["IZI"]), [signal], observables=["IZI"])
    fed = np.column_stack([signal, [0, *looped.values[0, :-1, 0]]])
    replayed = engine.run(plain, [fed], observables=["IZI"])
    np.testing.assert_allclose(looped.values, replayed.values, atol=1e-6)
    np.testing.assert_allclose(looped.leakage, replayed.leakage, atol=1e-6)


def test_shots_are_bits_with_the_readout_errors():
    engine = qrc.DynamicsEngine(qrc.ControlLine(100), transmons=FAULTY)
    exact = engine.run(THREE, [[0.5, -0.5]], [-1], "outcomes")
    samples = replace(engine, shots=40_000, seed=0).sample(THREE, [[0.5, -0.5]], [-1])
    counts = samples.bits.get_int_counts()
    assert exact.leakage[0, 0] > 0.1
    np.testing.assert_allclose(
        [counts[k] / 40_000 for k in range(8)], exact.values[0, 0], atol=0.008
    )
    np.testing.assert_allclose(samples.estimate("outcomes").values, exact.values, atol=0.008)
    assert qrc.ExactEngine().run(THREE, [[0.5]]).leakage is None


def test_pauli_terms_on_a_ring_tend_to_their_qubits():
    h0 = [("IXX", 0.5), ("IYY", 0.5), ("XIX", -0.3), ("YIY", -0.3), ("XYI", 0.4), ("YXI", -0.4)]
    h0 += [("ZZI", 0.2), ("IIZ", 0.7)]
    reservoir = qrc.Reservoir.from_paulis(h0, ["IZI"], initial_state="101", dissipation=None)
    signals = oracle.signals(2, 6)
    found = qrc.DynamicsEngine(qrc.ControlLine(0.05), transmons=THREE_LEVELS).run(
        reservoir, signals
    )
    np.testing.assert_allclose(
        found.values, qrc.ExactEngine().run(reservoir, signals).values, atol=1e-3
    )


@pytest.mark.parametrize(
    ("reservoir", "settings", "cause"),
    [
        (qrc.Reservoir.aah(3), {}, 'jumps="qubit"'),
        (qrc.Reservoir.ising(3), {}, "transmons cannot carry"),
        (qrc.Reservoir.from_hopping(np.ones((3, 3)), dissipation=None), {}, "hop past other sites"),
        (qrc.Reservoir.aah(30, dissipation=None), {}, "number of transmons"),
        (qrc.Reservoir.aah(16, dissipation=qrc.Dissipation(jumps="qubit")), {}, "transmons' state"),
        (THREE, {"anharmonicity_mhz": [-200, -210]}, "anharmonicity_mhz"),
        (THREE, {"zz_mhz": [0.1] * 3}, "zz_mhz"),
        (THREE, {"crosstalk": [[0, 1], [1, 0]]}, "1 on its diagonal"),
        (THREE, {"levels": 2}, "levels"),
    ],
)
def test_what_transmons_cannot_do_is_refused(reservoir, settings, cause):
    with pytest.raises(qrc.InputError, match=cause):
        qrc.DynamicsEngine(transmons=qrc.Transmons(**settings)).run(reservoir, [[0.0]])


def test_a_positive_anharmonicity_is_questioned():
    with pytest.warns(UserWarning, match="anharmonicity is negative"):
        qrc.Transmons(220)
