"""The built-in data follow their equations."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import qrc_hw as qrc
from qrc_hw.datasets.built_in import duffing_orbit, logistic_orbit

PHI = (5**0.5 - 1) / 2


def test_a_duffing_orbit_and_its_exponent_match_scipy():
    def flow(t, y):
        force = 0.3 * np.cos(t) + 0.5 * np.cos(PHI * t)
        return [
            y[1],
            force - 0.2 * y[1] + y[0] - y[0] ** 3,
            y[3],
            -0.2 * y[3] + (1 - 3 * y[0] ** 2) * y[2],
        ]

    times = 3 + 0.25 * np.arange(500, 8501)
    y = solve_ivp(flow, (3, times[-1]), [0.1, 0.2, 1, 0], "DOP853", times, rtol=1e-9, atol=1e-90).y
    signal = np.empty(400)
    exponent = duffing_orbit(0.5, 0.1, 0.2, 3.0, 500, signal)
    np.testing.assert_allclose(signal, y[0, :400], atol=0.02)
    # On a strange attractor two integrators part now and then, so the exponents differ a little.
    assert exponent == pytest.approx(
        np.log(np.hypot(*y[2:, -1]) / np.hypot(*y[2:, 0])) / 2000, abs=5e-3
    )


def test_the_unforced_logistic_map_has_the_exponent_of_its_two_cycle():
    expected = np.log(abs(4 + 2 * 3.277 - 3.277**2)) / 2
    assert logistic_orbit(0.0, 0.3, 0.0, np.empty(4)) == pytest.approx(expected)


@pytest.mark.parametrize("make", [qrc.datasets.duffing, qrc.datasets.logistic])
def test_sets_are_seeded_and_their_classes_differ_in_exponent(make):
    data = make(n_per_class=6, seed=1)
    assert data.signals.shape == (12, 1500) and data.labels.tolist() == [0] * 6 + [1] * 6
    assert np.median(data.lyapunov[:6]) < 0 < np.median(data.lyapunov[6:])
    assert np.array_equal(data.signals, make(n_per_class=6, seed=1).signals)
    assert not np.array_equal(data.signals, make(n_per_class=6, seed=2).signals)


def test_a_logistic_signal_of_the_wrong_class_is_drawn_again(monkeypatch):
    either = (0.01, 0.28)  # in the real ranges, a wrong sign is too rare to test
    monkeypatch.setattr("qrc_hw.datasets.built_in._LOGISTIC_RANGES", (either, either))
    data, rng = qrc.datasets.logistic(n_per_class=5, length=8), np.random.default_rng(0)
    for label, signal, forcing in zip(data.labels, data.signals, data.forcing, strict=True):
        expected, is_chaotic = np.empty(8), None
        while is_chaotic != label:
            epsilon, x, theta = rng.uniform(*either), rng.uniform(0.1, 0.9), rng.uniform()
            is_chaotic = logistic_orbit(epsilon, x, theta, expected) > 0
        assert forcing == epsilon and np.array_equal(signal, expected)


def test_a_random_phase_removes_the_common_waveform():
    def locking(random_phase):
        signals = qrc.datasets.duffing(30, random_phase).signals
        tone = signals @ np.exp(1j * PHI * 0.25 * np.arange(1500))
        return abs((tone / abs(tone)).mean())

    assert locking(False) > 0.9 and locking(True) < 0.3


@pytest.mark.parametrize("seed", [-1, 0.5, None])
@pytest.mark.parametrize(
    "name", ["narma", "parity", "equalisation", "mackey_glass", "lorenz", "rossler", "henon"]
)
def test_a_faulty_seed_of_a_series_is_named(name, seed):
    with pytest.raises(qrc.InputError, match="seed must be a whole number"):
        getattr(qrc.datasets, name)(10, seed)


def test_narma_follows_its_recurrence():
    series = qrc.datasets.narma(60)
    y, u = series.one_channel(), series.drive
    for t in range(9, 59):
        memory = 0.3 * y[t] + 0.05 * y[t] * y[t - 9 : t + 1].sum()
        assert y[t + 1] == pytest.approx(memory + 1.5 * u[t - 9] * u[t] + 0.1)


def test_mackey_glass_follows_its_equation():
    x = qrc.datasets.mackey_glass(300).one_channel()
    slopes = (0.2 * x[:-17] / (1 + x[:-17] ** 10) - 0.1 * x[17:])[1:-1]
    np.testing.assert_allclose((x[19:] - x[17:-2]) / 2, slopes, atol=0.02 * np.ptp(slopes))
