import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.learning import features
from qrc_hw.learning.protocols.cuts import pool
from tests import oracle

SMALL = qrc.Reservoir.aah(3, hold=0.2, n_nodes=2)


def transform(signals, protocol, engine=None, scaling=None):
    return qrc.ReservoirFeatures(SMALL, protocol, engine, scaling).fit_transform(signals)


def test_continuous_pools_each_node_after_the_washout():
    signals = oracle.signals(1, 9)
    steps = oracle.solve(SMALL, signals[0, :7]).reshape(7, 10)[3:]
    found = transform(signals, qrc.Continuous(washout=3, horizon=4))[0]
    np.testing.assert_allclose(found, [*steps.mean(axis=0), *steps.std(axis=0)], atol=1e-8)


def test_windows_restart_and_span_the_whole_signal():
    signal, expected = oracle.signals(1, 10)[0], []
    for length, segments in [(4, [(0, 2), (4, 6)]), (1, [(0, 3), (6, 9)])]:
        for starts in segments:
            ends = np.array([oracle.solve(SMALL, signal[s : s + length])[-1] for s in starts])
            expected += [*ends.mean(axis=0), *ends.std(axis=0)]
    found = transform([signal], qrc.Windows((4, 1), n_windows=4, n_segments=2))[0]
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_shot_noise_does_not_inflate_the_pooled_spread():
    rng = np.random.default_rng(0)
    truth = np.array([0.45, 0.55] * 100)[:, None]
    sampled = rng.binomial(50, truth, (200, 2000)) / 50
    spread = pool(sampled, sampled * (1 - sampled) / 49)[2000:]
    assert sampled.std(axis=0).mean() > 0.08
    assert np.sqrt((spread**2).mean()) == pytest.approx(0.05, abs=5e-4)


@pytest.mark.parametrize("engine", [None, qrc.EmulatorEngine(shots=20, seed=0)])
@pytest.mark.parametrize("scaling", ["per_signal", "per_channel"])
def test_a_constant_signal_gives_finite_features(engine, scaling):
    assert np.isfinite(transform(np.full((2, 30), 7.0), qrc.Windows(), engine, scaling)).all()


def test_batching_changes_nothing_even_with_shots(monkeypatch):
    signals, engine = oracle.signals(7, 30), qrc.EmulatorEngine(shots=20, seed=0)
    whole = transform(signals, qrc.Windows(), engine)
    monkeypatch.setattr(features, "BATCH_NUMBERS", 1)
    assert np.array_equal(transform(signals, qrc.Windows(), engine), whole)


def test_signals_may_differ_in_length():
    signals, protocol = [oracle.signals(1, n)[0] for n in (12, 40, 9)], qrc.Windows(5, 8, 2)
    alone = [transform([signal], protocol)[0] for signal in signals]
    assert np.array_equal(transform(signals, protocol), alone)


@pytest.mark.parametrize("length", [1, 2, 3, 24])
def test_default_windows_suit_short_series(length):
    assert transform(oracle.signals(2, length), qrc.Windows()).std(axis=0).max() > 1e-4


def test_scaling_is_fitted_on_training_data_only():
    train, test = np.array([[0.0, 10.0, 5.0]]), np.array([[5.0, 20.0, 0.0]])
    protocol = qrc.Windows(2)
    for scaling, scaled in [
        ("per_channel", [0, 3, -1]),
        ("per_signal", [-0.5, 1, -1]),
        ((0, 40), [-0.75, 0, -1]),
    ]:
        fitted = qrc.ReservoirFeatures(SMALL, protocol, input_scaling=scaling).fit(train)
        np.testing.assert_allclose(fitted.transform(test), transform([scaled], protocol))


@pytest.mark.parametrize("protocol", [qrc.Continuous(), qrc.Windows(250)])
def test_a_short_signal_is_named(protocol):
    with pytest.raises(
        qrc.InputError, match=r"signal 1 is too short: it has 100 samples, but .* need 250"
    ):
        transform([np.zeros(300), np.zeros(100)], protocol)


@pytest.mark.parametrize("period_in_spacings", [1, 2, 0.5, 1.003])
def test_windows_do_not_lock_to_a_period(period_in_spacings):
    times, spacing = np.arange(1000), (1000 - 4) / 49
    signals = np.sin(2 * np.pi * times / (period_in_spacings * spacing) + np.arange(3)[:, None])

    def features(**settings):
        windows = qrc.Windows(lengths=4, **settings)
        return qrc.ReservoirFeatures(qrc.Reservoir.aah(3), windows).fit_transform(signals)

    everywhere = features(n_windows=1000)
    locked = np.abs(features(n_windows=50, dodges_periods=False) - everywhere).max()
    assert np.abs(features(n_windows=50) - everywhere).max() < locked / 5
