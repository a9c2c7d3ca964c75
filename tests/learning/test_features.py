import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.learning import features
from qrc_hw.learning.protocols.cuts import pool
from tests import oracle

SMALL = qrc.Reservoir.aah(3, hold=0.2, n_nodes=2)


def transform(signals, protocol, engine=None, scaling=None):
    return qrc.ReservoirFeatures(SMALL, protocol, engine, scaling).fit_transform(signals)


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
