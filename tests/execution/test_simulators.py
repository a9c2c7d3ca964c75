import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrc_hw as qrc
from qrc_hw.circuits.operations import Kind, Relaxation, Rotation
from qrc_hw.circuits.program import Circuits, Program
from tests import oracle

STRONG = {kind: qrc.Dissipation(0.4, 0.3, 0.5, kind) for kind in ("fermionic", "qubit")}


@given(oracle.reservoirs(most_sites=5), st.sampled_from([1, 2, 4]))
def test_emulator_equals_aer(reservoir, order):
    circuits = qrc.Trotter(order, reservoir.hold / reservoir.n_nodes / 2)
    emulated, simulated = (
        kind(circuits, shots=None).run(reservoir, oracle.signals(2, 2)).values
        for kind in (qrc.EmulatorEngine, qrc.AerEngine)
    )
    np.testing.assert_allclose(emulated, simulated, rtol=0, atol=1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_emulator_equals_aer_on_any_program(seed):
    rng = np.random.default_rng(seed)
    makers = [
        lambda q: Rotation.at(Kind.HOP, q, rng.normal(), rng.normal(), rng.integers(2)),
        lambda q: Rotation.at(
            Kind.PHASE, q + rng.integers(2), rng.normal(), 1.0, rng.integers(-1, 2)
        ),
        lambda q: Rotation.at(Kind.PAIR, q, rng.normal()),
        lambda q: Relaxation(q + rng.integers(2), 0.2, 1.0, rng.uniform(0.3, 2), rng.uniform()),
    ]
    kinds = rng.choice(4, 30, p=[0.35, 0.3, 0.15, 0.2])
    program = Program(4, (0, 2), tuple(makers[k](int(rng.integers(3))) for k in kinds), 2)
    circuits = Circuits(program, rng.normal(size=(3, 2, 2)), np.array([1, 2]))
    np.testing.assert_allclose(
        qrc.EmulatorEngine().execute(circuits), qrc.AerEngine().execute(circuits), atol=1e-12
    )


@pytest.mark.parametrize(
    ("order", "jumps"), [(1, "fermionic"), (1, "qubit"), (2, "fermionic"), (2, "qubit"), (4, None)]
)
def test_aers_error_falls_at_the_formulas_order(order, jumps):
    reservoir, signals = qrc.Reservoir.aah(4, dissipation=STRONG.get(jumps)), oracle.signals(1, 4)
    exact = qrc.ExactEngine().run(reservoir, signals).values
    coarse, fine = (
        np.abs(qrc.AerEngine(qrc.Trotter(order, dt), None).run(reservoir, signals).values - exact)
        for dt in (0.025, 0.0125)
    )
    assert np.log2(coarse.max() / fine.max()) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("kind", [qrc.EmulatorEngine, qrc.AerEngine])
def test_intervals_cover_and_errors_are_independent(kind):
    reservoir = qrc.Reservoir.aah(4, dissipation=STRONG["fermionic"])
    signals, read_at = np.repeat(oracle.signals(1, 30), 4, axis=0), np.arange(10, 150)
    truth = qrc.EmulatorEngine(shots=None).run(reservoir, signals, read_at).values
    traces = [kind(shots=2000, seed=seed).run(reservoir, signals, read_at) for seed in (5, 6)]
    z = np.array([(trace.values - truth) / trace.stderr for trace in traces])
    assert 0.93 < (np.abs(z) < 1.96).mean() < 0.97
    for a, b in [(z[0], z[1]), (z[:, 1:], z[:, :-1]), (z[:, :, 1:], z[:, :, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.08


def test_one_seed_gives_independent_errors_for_different_signals():
    reservoir, signals = qrc.Reservoir.aah(4), oracle.signals(8, 30)
    truth = qrc.EmulatorEngine(shots=None).run(reservoir, signals).values
    engine = qrc.EmulatorEngine(shots=500, seed=1)
    a, b = (engine.run(reservoir, signals + shift).values - truth for shift in (0, 1e-9))
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.08


def test_one_seed_gives_independent_errors_for_models_that_differ_in_any_setting():
    def errors(**settings):
        run = qrc.Reservoir.aah(4, **settings), oracle.signals(8, 30)
        sampled = qrc.EmulatorEngine(shots=500, seed=1).run(*run).values
        return (sampled - qrc.EmulatorEngine(shots=None).run(*run).values).ravel()

    a, b = (errors(dissipation=None, interaction=size) for size in (1e-9, 2e-9))
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.08


def test_singles_and_pairs_come_from_the_same_shots():
    reservoir = qrc.Reservoir.aah(3, initial_state="110", dissipation=None)
    values = qrc.EmulatorEngine(shots=17, seed=0).run(reservoir, oracle.signals(2, 9)).values
    np.testing.assert_allclose(values[..., :3].sum(axis=-1), 2)
    np.testing.assert_allclose(values[..., 3], 1 - values[..., 2], atol=1e-12)


def test_a_seeded_result_depends_on_neither_threads_nor_chunks(monkeypatch):
    def run(seed):
        engine = qrc.EmulatorEngine(shots=100, seed=seed)
        return engine.run(qrc.Reservoir.aah(4), oracle.signals(37, 5)).values

    first = run(3)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    monkeypatch.setattr(qrc.EmulatorEngine, "chunk_bytes", 1)
    assert np.array_equal(run(3), first)
    assert not np.array_equal(run(None), run(None))


@pytest.mark.parametrize("settings", [{"shots": 0}, {"shots": 2.5}, {"seed": -1}, {"circuits": 2}])
def test_bad_settings_are_named(settings):
    with pytest.raises(qrc.InputError, match=next(iter(settings))):
        qrc.AerEngine(**settings)
