from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from qiskit.quantum_info import SparsePauliOp, Statevector

import qrc_hw as qrc
from qrc_hw.circuits.brickwork import Brickwork
from qrc_hw.learning.statistics import rms
from tests import oracle
from tests.devices.lines import line

FINE = qrc.Fitted(span=2, layers=13)
CHAIN = qrc.Reservoir.aah(6, n_nodes=1, dissipation=None)
TERMS = [("IXY", 0.6), ("ZZI", -0.5), ("YII", 0.4), ("IIX", 0.3), ("XZI", 0.2)]
XXZ = [(p.format(s), w) for s, w in [("XX", 0.5), ("YY", 0.5), ("ZZ", 0.3)] for p in ("I{}", "{}I")]


def values(circuits, reservoir, signals):
    engine = qrc.EmulatorEngine(circuits, None) if circuits else qrc.ExactEngine()
    return engine.run(reservoir, signals, observables="occupations").values


@settings(max_examples=8)
@given(oracle.reservoirs())
def test_every_reading_follows_qutip(reservoir):
    (signal,) = oracle.signals(1, 5)
    found = qrc.EmulatorEngine(FINE, None).run(reservoir, [signal]).values[0]
    np.testing.assert_allclose(found, oracle.solve(reservoir, signal), atol=2e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"interaction": 1.5},
        {"interaction": -1.0, "initial_state": "ground"},
        {"interaction": 1.0, "dissipation": qrc.Dissipation(0.3, 0.2, 0.1, "qubit")},
        {"input_sites": [2, 4]},
    ],
    ids=str,
)
def test_interactions_channels_and_readings_inside_a_block_follow_qutip(changes):
    reservoir = qrc.Reservoir.aah(4, **{"n_nodes": 2, "dissipation": None} | changes)
    sites = changes.get("input_sites", [1])
    (signal,) = oracle.signals(1, 5, len(sites))
    exact = oracle.solve(reservoir, signal, sites)
    if reservoir.initial_state == "ground":  # which is that of the chain without its interaction
        exact = qrc.ExactEngine().run(reservoir, [signal]).values[0]
    found = qrc.EmulatorEngine(FINE, None).run(reservoir, [signal]).values[0]
    np.testing.assert_allclose(found, exact, atol=2e-3)


@pytest.mark.parametrize(
    ("h0", "drive", "gates"),
    [(TERMS, [("IXX", 1.0)], 3), (XXZ, [("IIZ", 0.5)], 3), (XXZ[:4], [("IIZ", 0.5)], 2)],
)
def test_pauli_terms_follow_qutip_in_any_basis(h0, drive, gates):
    operators = map(SparsePauliOp.from_list, (h0, drive))
    reservoir = qrc.Reservoir.from_paulis(*operators, n_nodes=1, dissipation=None)
    (signal,), labels = oracle.signals(1, 5), ["IIZ", "IXY", "YZI"]
    wanted = [oracle.pauli_sum([(label, 1)]) for label in labels]
    h0, drive = oracle.pauli_sum(h0), oracle.pauli_sum(drive)
    exact = oracle.solve(reservoir, signal, h0=h0, drives=[drive], observables=wanted)
    found = qrc.EmulatorEngine(FINE, None).run(reservoir, [signal], observables=labels)
    np.testing.assert_allclose(found.values[0], exact, atol=2e-3)
    assert {gate.two_qubit_gates for gate in FINE.program(reservoir).entangling_gates} == {gates}


def test_complex_hopping_keeps_its_phases():
    h = (
        np.diag([0.3, -1.0, 0.5])
        + np.diag([0.8j, -0.6 + 0.5j], 1)
        + np.diag([-0.8j, -0.6 - 0.5j], -1)
    )
    run = (
        qrc.Reservoir.from_hopping(h, dissipation=None),
        oracle.signals(1, 3),
        None,
        ["IXY", "XXI"],
    )
    found, exact = qrc.EmulatorEngine(FINE, None).run(*run), qrc.ExactEngine().run(*run)
    np.testing.assert_allclose(found.values, exact.values, atol=1e-3)


@pytest.mark.parametrize(("n_sites", "interaction"), [(8, 0), (24, 0), (60, 0), (12, 1)])
def test_half_the_gates_of_order_2_give_less_error(n_sites, interaction):
    reservoir = qrc.Reservoir.aah(n_sites, interaction=interaction, n_nodes=1, dissipation=None)
    signals, both = [np.sin(0.3 * np.arange(16))], (qrc.Fitted(), qrc.Trotter(2, None))
    exact = values(None, reservoir, signals)
    fitted, trotter = (rms(values(each, reservoir, signals) - exact) for each in both)
    assert fitted < trotter * (0.95 if interaction else 0.4)
    fitted, trotter = (each.program(reservoir).gates_per_block for each in both)
    assert fitted / 4 == trotter / 2


@pytest.mark.parametrize("interaction", [0, 1])
def test_no_angle_depends_on_the_state_or_on_distant_input(interaction):
    reservoir, (signal,) = replace(CHAIN, interaction=interaction), oracle.signals(1, 20)

    def slots(reservoir, signal, read_at=17):
        return qrc.Fitted().compile_one(reservoir, signal, read_at).slots[0]

    usual, moved = slots(reservoir, signal), signal + (np.arange(20) == 5)
    np.testing.assert_array_equal(slots(replace(reservoir, initial_state="000010"), signal), usual)
    assert (slots(reservoir, moved) != usual).any(axis=1).tolist() == [False, True, True, False]
    np.testing.assert_array_equal(slots(reservoir, signal + (np.arange(20) > 17)), usual)


def test_a_reading_is_the_same_alone_in_a_batch_and_in_its_own_circuit():
    reservoir, signals = replace(CHAIN, interaction=0.5), oracle.signals(3, 7)
    together, engine = (
        values(qrc.Fitted(3), reservoir, signals),
        qrc.EmulatorEngine(qrc.Fitted(3), None),
    )
    for reading in (0, 2, 4):
        alone = engine.run(reservoir, signals[1:2], [reading], "occupations").values[0, 0]
        np.testing.assert_allclose(alone, together[1, reading], atol=1e-13)
        state = Statevector(qrc.Fitted(3).circuit(reservoir, signals[1], reading, measure=False))
        np.testing.assert_allclose(
            [state.probabilities([q])[1] for q in range(6)], alone, atol=1e-9
        )


def test_the_number_of_fits_is_linear_in_the_signal(monkeypatch):
    counts, gates = [], Brickwork.gates
    monkeypatch.setattr(Brickwork, "gates", lambda *a: counts.append(len(a[1])) or gates(*a))
    values(qrc.Fitted(), CHAIN, oracle.signals(1, 400))
    assert 400 <= sum(counts) <= 2 * 400


@pytest.mark.parametrize("interaction", [0, 1])
def test_the_emulator_has_aers_noise(interaction):
    run = qrc.Reservoir.aah(4, interaction=interaction, n_nodes=1), oracle.signals(1, 3), [0, 2]
    run = (replace(run[0], dissipation=qrc.Dissipation(damping=0)), *run[1:])
    ours, aer, ideal = (
        kind(qrc.Fitted(2), None, 0, device, "none").run(*run).values
        for kind, device in [
            (qrc.EmulatorEngine, line(4, read=(0, 0))),
            (qrc.AerEngine, line(4, read=(0, 0))),
            (qrc.EmulatorEngine, None),
        ]
    )
    assert np.abs(ours - aer).max() < 0.0015 and np.abs(aer - ideal).max() > 0.02


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: qrc.Fitted(layers=4), "odd number"),
        (lambda: qrc.Fitted(span=0), "span"),
        (lambda: values(FINE, qrc.Reservoir.ising(4, graph="ring"), [[0.0]]), "sites 1, 4"),
        (lambda: values(FINE, replace(CHAIN, reset_sites=[1]), [[0.0]]), "cannot carry reset"),
        (lambda: values(FINE, CHAIN, [[1e12]]), "too fast to fit"),
    ],
)
def test_what_cannot_be_fitted_is_named(make, cause):
    with pytest.raises(qrc.InputError, match=cause):
        make()
