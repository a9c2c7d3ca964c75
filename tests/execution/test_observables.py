"""Named observables on every engine, and the way from raw bits to their estimates."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
import qutip
from qiskit.primitives import BitArray, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from tests import oracle
from tests.execution.test_conformance import CLOSED, DISSIPATIONS, ENGINES

SIGNALS = oracle.signals(1, 3)
PAULIS = [SparsePauliOp(["IIZZ", "ZIII", "IIII"], [0.5, -2, 1]), SparsePauliOp("ZIIZ")]
CHOICES = {
    "pairs": "pairs",
    "outcomes": "outcomes",
    "two-site Paulis": PAULIS,
    "any Paulis": [*PAULIS, SparsePauliOp("ZIZZ")],
}


@cache
def solved(dissipation):
    """A reservoir, and from QuTiP's last state the values of each choice."""
    rates = DISSIPATIONS[dissipation]
    reservoir = qrc.Reservoir.aah(4, phi0=0.3, initial_state="1101", dissipation=rates)
    h0, (drive,), jumps, (*n, _, _, _), state = oracle.operators(reservoir)
    for value in SIGNALS[0]:
        options = {"atol": 1e-12, "rtol": 1e-11}
        solution = qutip.mesolve(h0 + value * drive, state, [0, 0.25], jumps, options=options)
        state = solution.states[1]
    z = [1 - 2 * count for count in n]
    paulis = [0.5 * z[0] * z[1] - 2 * z[3] + 1, z[0] * z[3], z[0] * z[1] * z[3]]
    return reservoir, {
        "pairs": qutip.expect(n + [a * b for a, b in combinations(n, 2)], state),
        "outcomes": state.permute([3, 2, 1, 0]).diag().real,
        "two-site Paulis": qutip.expect(paulis[:2], state),
        "any Paulis": qutip.expect(paulis, state),
    }


@pytest.mark.parametrize("dissipation", DISSIPATIONS)
@pytest.mark.parametrize("name", ["exact", "emulator"])
def test_each_choice_matches_qutip(name, dissipation):
    (engine, tolerance), (reservoir, expected) = ENGINES[name], solved(dissipation)
    for label, choice in CHOICES.items():
        found = engine.run(reservoir, SIGNALS, [-1], choice).values[0, 0]
        np.testing.assert_allclose(found, expected[label], atol=5 * tolerance, err_msg=label)


@pytest.mark.parametrize("name", ["aer", "dynamics"])
def test_the_slower_engines_give_every_outcome(name):
    (engine, tolerance), (reservoir, expected) = ENGINES[name], solved("fermionic")
    found = engine.run(reservoir, SIGNALS, [-1], "outcomes").values[0, 0]
    np.testing.assert_allclose(found, expected["outcomes"], atol=tolerance)


def test_names_and_the_table():
    def trace(choice):
        return qrc.ExactEngine().run(CLOSED, oracle.signals(2, 1), [0, 3], choice)

    assert trace("all").names == ("n1", "n2", "n3", "n4", "n1n2", "n2n3", "n3n4")
    assert trace("pairs").names[4:8] == ("n1n2", "n1n3", "n1n4", "n2n3")
    assert trace(PAULIS).names == ("0.5*Z1Z2 - 2*Z4 + I", "Z1Z4")
    outcomes = trace("outcomes")
    table = outcomes.to_frame().set_index(["signal", "time", "observable"])
    assert table.value.idxmax()[1:] == (0.05, "p1010")
    assert table.value[1, 0.2, "p0110"] == outcomes.values[1, 1, 0b0110] > 0.01


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        (SparsePauliOp("ZZ"), "acts on 2 qubits"),
        (SparsePauliOp("IIIZ", 1j), "Hermitian"),
        ("ZZQZ", "must be a SparsePauliOp"),
    ],
)
def test_a_faulty_operator_is_named(operator, cause):
    with pytest.raises(qrc.InputError, match=cause):
        qrc.ExactEngine().run(CLOSED, SIGNALS, observables=[operator])


SAMPLING = {
    "emulator": lambda: qrc.EmulatorEngine(shots=320, seed=1),
    "aer": lambda: qrc.AerEngine(shots=320, seed=1),
    "on a device": lambda: qrc.EmulatorEngine(None, 320, 1, qrc.Device.load("fake_manila")),
    "sampler": lambda: qrc.SamplerEngine(StatevectorSampler(seed=1), shots=320, seed=1),
    "dynamics": lambda: qrc.DynamicsEngine(shots=320, seed=1),
}


@pytest.mark.parametrize("name", SAMPLING)
def test_raw_bits_give_the_engines_own_estimates(name):
    engine, (reservoir, _) = SAMPLING[name](), solved("fermionic")
    samples = engine.sample(reservoir, SIGNALS, [-1, 0])
    assert isinstance(samples.bits, BitArray)
    assert (samples.bits.shape, samples.bits.num_shots) == ((1, 2), 320)
    counts = samples.bits.get_counts((0, 1))
    assert max(counts, key=counts.get) == "1011"  # the initial state, with site 1 on the right
    found, expected = samples.estimate("pairs"), engine.run(reservoir, SIGNALS, [-1, 0], "pairs")
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)
    np.testing.assert_allclose(found.stderr, expected.stderr, atol=1e-8)


def test_estimates_from_anyones_bits():
    bits = BitArray.from_counts({"000000001": 60, "100000000": 30, "100000001": 10})
    values, stderr, names = qrc.estimate(bits, "occupations")
    assert (names[0], values[0], values[8]) == ("n1", 0.7, 0.4)
    assert stderr[0] == pytest.approx(np.sqrt(0.7 * 0.3 / 99))
    assert qrc.estimate(bits, n_particles=1).values[0] == pytest.approx(2 / 3)
    readout = qrc.ReadoutErrors([0.1] * 9, [0.1] * 9)
    assert qrc.estimate(bits, readout=readout).values[0] == pytest.approx((0.7 - 0.1) / 0.8)
    z = SparsePauliOp("ZIIIIIIIZ")
    assert qrc.estimate(bits, [z]).values[0] == pytest.approx(bits.expectation_values(z))


def test_a_label_is_an_observable():
    run = (qrc.Reservoir.aah(3, dissipation=None), [[0.3]], [-1])
    occupations = qrc.ExactEngine().run(*run, "occupations").values
    trace = qrc.ExactEngine().run(*run, ["IIZ", "ZII"])
    np.testing.assert_allclose(trace.values, 1 - 2 * occupations[..., [0, 2]])
    assert trace.names == ("Z1", "Z3")
    changed = qrc.Experiment().changed({"observables": ["IIIIIIIZ"]})
    assert changed.observables == ({"IIIIIIIZ": 1.0},)
