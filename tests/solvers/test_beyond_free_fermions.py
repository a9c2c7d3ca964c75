from dataclasses import replace

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.model.operators import hamiltonian_matrix, number_sectors
from qrc_hw.solvers.continuous import full_matrix
from tests import oracle

STRONG = {kind: qrc.Dissipation(0.4, 0.3, 0.5, kind) for kind in ("fermionic", "qubit")}
SIGNALS = oracle.signals(1, 4)


def error(engine, reservoir, signals=SIGNALS):
    return np.abs(
        engine.run(reservoir, signals).values[0] - oracle.solve(reservoir, signals[0])
    ).max()


@pytest.mark.parametrize("dissipation", [None, qrc.Dissipation(0.4, 0), *STRONG.values()])
def test_an_interaction_on_every_engine_that_can_run_it(dissipation):
    reservoir = qrc.Reservoir.aah(5, interaction=-1.7, dissipation=dissipation)
    assert error(qrc.ExactEngine(), reservoir) < 1e-8
    for kind in (qrc.EmulatorEngine, qrc.AerEngine):
        engine = kind(qrc.Trotter(2, 0.005), shots=None)
        if dissipation == STRONG["fermionic"]:
            with pytest.raises(qrc.InputError, match="cannot carry fermionic damping"):
                engine.run(reservoir, SIGNALS)
        else:
            assert error(engine, reservoir) < 1e-4
    with pytest.raises(qrc.InputError, match="compressed circuits cannot carry"):
        qrc.EmulatorEngine(qrc.Compressed()).run(reservoir, SIGNALS)


def test_an_interaction_under_device_noise():
    reservoir = qrc.Reservoir.aah(4, interaction=2.0, dissipation=None)
    settings = (qrc.Trotter(), None, 0, qrc.Device.load(), "auto", 1)
    emulated, simulated = (
        kind(*settings).run(reservoir, SIGNALS).values
        for kind in (qrc.EmulatorEngine, qrc.AerEngine)
    )
    assert np.abs(emulated - simulated).mean() < 0.003


@pytest.mark.parametrize("dissipation", [None, *STRONG.values()])
def test_the_ground_state(dissipation):
    reservoir = qrc.Reservoir.aah(5, initial_state="ground", dissipation=dissipation)
    assert error(qrc.ExactEngine(), reservoir) < 1e-8
    if dissipation is None:
        assert error(qrc.EmulatorEngine(qrc.Compressed(), None), reservoir) < 1e-8
    assert error(qrc.EmulatorEngine(qrc.Trotter(2, 0.005), None), reservoir) < 1e-4


@pytest.mark.parametrize("kind", ["gue", "permuted", "sectors"])
@pytest.mark.parametrize("jumps", ["fermionic", "qubit", None])
def test_scrambled_reservoirs(kind, jumps):
    rates = jumps and qrc.Dissipation(jumps=jumps)
    reservoir = qrc.Reservoir.aah(4, scramble=qrc.Scramble(kind), dissipation=rates)
    signals = 1.5 * oracle.signals(1, 12)
    expected, tolerance = oracle.solve(reservoir, signals[0]), 2e-4 if jumps else 1e-9
    for read_at in (np.arange(60), [31, 59]):
        found = qrc.ExactEngine().run(reservoir, signals, read_at).values[0]
        np.testing.assert_allclose(found, expected[read_at], rtol=0, atol=tolerance)
    for circuits in (qrc.Trotter(), qrc.Compressed()):
        with pytest.raises(qrc.InputError, match="cannot carry a scrambled"):
            qrc.EmulatorEngine(circuits).run(reservoir, signals)


def test_a_scrambled_reservoir_is_read_forwards_if_its_observables_do_not_fit(monkeypatch):
    reservoir = qrc.Reservoir.aah(4, scramble=qrc.Scramble("gue"))
    run = reservoir, 7 * oracle.signals(2, 9), [3, 4, 21, 44]
    backwards = qrc.ExactEngine().run(*run).values
    monkeypatch.setattr(full_matrix, "_MOST_OBSERVABLE_BYTES", 0)
    monkeypatch.setattr(full_matrix, "_NUMBERS_AT_ONCE", 512)
    np.testing.assert_allclose(qrc.ExactEngine().run(*run).values, backwards, rtol=0, atol=5e-6)


def test_single_precision_resolves_the_late_signal():
    reservoir = qrc.Reservoir.aah(6, scramble=qrc.Scramble("gue"))
    signals = np.sin(0.3 * np.arange(205))[None]
    expected = oracle.solve(reservoir, signals[0], matrix_form=True, atol=1e-10, rtol=1e-8)[1000:]
    found = qrc.ExactEngine().run(reservoir, signals, np.arange(1000, 1025)).values[0]
    assert np.abs(found - expected).max() < 5e-6 < expected.std(axis=0).mean() / 5


def test_the_pulse_level_runs_a_scrambled_and_an_interacting_model():
    base = qrc.Reservoir.aah(3, dissipation=STRONG["fermionic"])
    for changes in (
        {"scramble": qrc.Scramble("gue"), "initial_state": "000"},
        {"interaction": 1.0},
    ):
        assert error(qrc.DynamicsEngine(), replace(base, **changes)) < 1e-7


def test_each_scramble_keeps_what_it_should():
    chain = qrc.Reservoir.aah(5)
    own = hamiltonian_matrix(chain)
    gue, permuted, sectors = (
        hamiltonian_matrix(replace(chain, scramble=qrc.Scramble(kind)))
        for kind in ("gue", "permuted", "sectors")
    )
    energies = np.linalg.eigvalsh
    np.testing.assert_allclose(energies(permuted), energies(own), atol=1e-10)
    np.testing.assert_allclose(energies(gue)[[0, -1]], energies(own)[[0, -1]])
    for block in (np.ix_(states, states) for states in number_sectors(chain)):
        np.testing.assert_allclose(
            energies(sectors[block])[[0, -1]], energies(own[block])[[0, -1]], atol=1e-10
        )
    assert (np.count_nonzero(gue), np.count_nonzero(sectors[1:-1, 1:-1])) == (1024, 250)


def test_aperiodic_potentials():
    assert qrc.Reservoir.fibonacci(8, 1).potential == (1, -1, 1, 1, -1, 1, -1, 1)
    assert qrc.Reservoir.thue_morse(8, 1).potential == (1, -1, -1, 1, -1, 1, 1, -1)
