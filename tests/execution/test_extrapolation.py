from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator
from qiskit_aer.noise import NoiseModel, coherent_unitary_error, depolarizing_error
from qiskit_aer.primitives import SamplerV2

import qrc_hw as qrc
from qrc_hw.circuits.to_qiskit import full_circuit
from qrc_hw.devices.calibration import Qubit
from qrc_hw.execution.engines.emulator import RoughEngine
from qrc_hw.execution.estimation import Averaging
from qrc_hw.execution.extrapolation import extrapolated
from qrc_hw.execution.schedule import Schedule
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
from tests import oracle
from tests.devices.lines import line

COARSE = qrc.Trotter(1, None)
CHAIN = qrc.Reservoir.aah(3, hold=0.6, n_nodes=1, dissipation=None)
RUN = CHAIN, oracle.signals(2, 3), [-1], ["IIZ", "ZII", "IXY", "IYX"]


def error(engine, run=RUN):
    return rms(engine.run(*run).values - qrc.EmulatorEngine(engine.circuits, None).run(*run).values)


@given(st.floats(0, 0.6), st.sampled_from([(1, 3), (1, 1.2, 1.6)]), st.integers(0, 99))
def test_an_exponential_and_a_line_are_undone_exactly(rate, gains, seed):
    truth, by_gain = np.random.default_rng(seed).random((2, 5)), np.array(gains)[:, None, None]
    curve = 0.3 + (truth - 0.3) * np.exp(-rate * by_gain)
    straight = 0.3 + (truth - 0.3) * (1 - rate / 3 * by_gain)
    for values in (curve[None], np.array([curve, straight + 0.1 * rate / 3 * by_gain])):
        found = extrapolated(gains, values, np.zeros(values.shape), [0.3, 0.4][: len(values)], 1.0)
        np.testing.assert_allclose(found.values, truth, atol=1e-10)


def test_noise_is_not_extrapolated_but_a_passing_zero_is():
    first = np.array([[0.4, -0.3], [0.004, -0.003], [0.3, 0.2], [0.05, -0.04], [0.01, 0.01]])
    last = first * np.array([[0.8], [0.8], [0.7], [0.01], [-1]])
    found = extrapolated((1, 3), np.array([[first, last]]), np.full((1, 2, 5, 2), 1e-4), [0], 1)
    assert found.is_lost[:, 0].tolist() == [False, False, False, True, True]
    np.testing.assert_array_equal(found.values[3:], first[3:])
    assert (found.uncertainty[3:] > 0.25).all() and (found.uncertainty[:3] < 0.03).all()


def test_the_measured_values_of_kim_et_al_come_close_to_the_exact_ones(shared):
    def table(name):
        return np.loadtxt(shared / "data" / "kicked_ising" / f"fig3a_{name}.txt", delimiter=",")

    measured, exact = table("experiment_unmit"), table("exact")
    values = measured[:, 1:].reshape(len(measured), 1, 127, 3).transpose(3, 0, 1, 2)
    found = extrapolated((1, 1.2, 1.6), values[None], np.full((1, *values.shape), 1e-5), [0], 2)
    truth = np.interp(measured[:, 0], *exact.T)
    assert (
        rms(found.values.mean(axis=(1, 2)) - truth) < rms(values[0].mean(axis=(1, 2)) - truth) / 5
    )


def test_random_bits_rest_where_counting_says():
    averaging = Averaging(qrc.Reservoir.aah(4, dissipation=None), "zne", False, "")
    resting = averaging.resting(as_observables("all", 4), np.array([0]))
    np.testing.assert_allclose(resting, [[1 / 2] * 4 + [1 / 6] * 3])


@pytest.mark.parametrize(
    ("circuits", "reservoir"),
    [
        (qrc.Trotter(2, None), replace(CHAIN, interaction=1.0, initial_state="ground")),
        (qrc.Compressed(), CHAIN),
        (COARSE, qrc.Reservoir.ising(3, n_nodes=1)),
        (qrc.Fitted(2), qrc.Reservoir.ising(3, n_nodes=1)),
    ],
)
def test_folding_triples_the_gates_and_keeps_the_operator(circuits, reservoir):
    plain = circuits.compile_one(reservoir, [0.3, -0.5, 0.1])
    folded = replace(plain, program=plain.program.folded(3))
    assert Operator(full_circuit(folded)).equiv(Operator(full_circuit(plain)))
    assert folded.program.two_qubit_gates(2) == 3 * plain.program.two_qubit_gates(2)


@pytest.mark.parametrize("kind", [qrc.EmulatorEngine, qrc.AerEngine])
def test_a_simulator_extrapolates_the_noise_away(kind):
    engine = kind(COARSE, None, 0, line(3).realistic(), "zne")
    assert error(engine) < error(replace(engine, mitigation="auto")) / 5


def test_the_stand_in_of_a_search_extrapolates_to_the_ideal_values():
    engine = RoughEngine(COARSE, 10**6, 0, line(3), "zne")
    assert error(engine, (CHAIN, oracle.signals(2, 3), [-1], "occupations")) < 0.005


def test_a_domain_wall_is_not_overshot():
    # Post-selection leaves it only pairs of errors, so a line alone is 0.04 off.
    wall = qrc.Reservoir.aah(6, delta=3, n_nodes=1, dissipation=None, initial_state="domain_wall")
    engine = qrc.EmulatorEngine(COARSE, None, 0, line(6, 0.004), "zne")
    assert error(engine, (wall, oracle.signals(1, 12), [-1], "occupations")) < 0.012


def test_a_sampler_removes_coherent_errors_that_it_is_not_told_of():
    turn, model = QuantumCircuit(2), NoiseModel()
    turn.rz(0.07, 0)
    turn.rx(0.07, 1)
    wrong = coherent_unitary_error(Operator(turn)).compose(depolarizing_error(0.005, 2))
    model.add_all_qubit_quantum_error(wrong, "cx")
    sampler = SamplerV2(options={"backend_options": {"noise_model": model}}, seed=0)
    engine = qrc.SamplerEngine(sampler, None, COARSE, 30_000, 0, "zne")
    run = CHAIN, oracle.signals(1, 4), [2, 3], "occupations"
    assert error(engine, run) < error(replace(engine, mitigation="postselect"), run) / 3


@pytest.mark.parametrize(("shots", "dephasing"), [(600, 0), (6000, 0), (6000, 0.3)])
def test_the_variance_is_that_of_the_values(shots, dephasing):
    flawless = replace(line(3, 0.0), qubits=[Qubit()] * 3)
    chain = replace(CHAIN, dissipation=qrc.Dissipation(dephasing, 0))
    run = chain, oracle.signals(150 if dephasing else 600, 2), [-1], "occupations"
    trace = qrc.EmulatorEngine(COARSE, shots, 0, flawless, "zne").run(*run)
    errors = trace.values - qrc.EmulatorEngine(COARSE, None).run(*run).values
    assert (errors**2).mean() == pytest.approx(trace.variance.mean(), rel=0.2)
    if not dephasing:  # the weights 3/2 and −1/2, on two thirds and a third of the shots
        each = (trace.values * (1 - trace.values)).mean()
        assert trace.variance.mean() == pytest.approx(4.125 * each / shots, rel=0.05)


def test_a_lost_signal_is_said_to_be_lost():
    engine = qrc.EmulatorEngine(COARSE, 3000, 0, line(4, 0.05), "zne")
    with pytest.warns(UserWarning, match="no signal is left in the folded circuits from t = "):
        trace = engine.run(qrc.Reservoir.aah(4, n_nodes=1, dissipation=None), oracle.signals(1, 30))
    assert trace.stderr[0, 0].max() < 0.1 < 0.25 < trace.stderr[0, -1].min()
    assert np.abs(trace.values[0, -1, :4] - 0.5).max() < 0.1


def test_all_gains_of_a_reading_run_on_the_same_tiles():
    engine = qrc.EmulatorEngine(COARSE, 100, 0, line(12), "zne")
    variants = engine.variants(CHAIN, as_observables("all", 3))
    feeds = list(variants.feeds([Feed(oracle.signals(1, 2, 1), np.arange(2))]))
    assert (
        len(engine.plan(CHAIN).tiles) > len(Schedule(engine.plan(CHAIN), [feeds]).plan.tiles) == 1
    )


def test_what_cannot_be_extrapolated_is_named():
    engine = qrc.EmulatorEngine(COARSE, 100, 0, line(3), "zne")
    with pytest.raises(qrc.InputError, match="does not hold with reset_sites"):
        engine.run(replace(CHAIN, reset_sites=[1]), RUN[1])
    with pytest.raises(qrc.InputError, match="combines the shots of several circuits"):
        engine.sample(*RUN[:2])
    with pytest.raises(qrc.InputError, match="combines the shots of several circuits"):
        replace(engine, mitigation="none").sample(*RUN[:2]).estimate(mitigation="zne")
