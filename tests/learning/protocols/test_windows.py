import numpy as np
import pytest

import qrc_hw as qrc
from tests import oracle

SMALL = qrc.Reservoir.aah(3, hold=0.2, n_nodes=2)


def transform(signals, protocol):
    return qrc.ReservoirFeatures(SMALL, protocol, input_scaling=None).fit_transform(signals)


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


@pytest.mark.parametrize("length", [1, 2, 3, 24])
def test_default_windows_suit_short_series(length):
    assert transform(oracle.signals(2, length), qrc.Windows()).std(axis=0).max() > 1e-4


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
