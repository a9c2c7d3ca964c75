"""Forecasts that feed on themselves, against the rules that made the series."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import qrc_hw as qrc
from qrc_hw.learning.forecasting.features import Restarted, Streamed, windows_up_to
from qrc_hw.learning.forecasting.predictor import OwnPast
from qrc_hw.learning.forecasting.ridge import RidgePath

SMALL = qrc.Reservoir.aah(4, 0.5, kappa=1, hold=2, n_nodes=2, dissipation=None)
QUICK = {"reservoir": SMALL, "lengths": [1], "gains": [1]}
WITH_RESETS = replace(SMALL, n_nodes=1, reset_sites=[1, 4])
WRITTEN = qrc.Reservoir.ising(3, hold=3, n_nodes=2, encoding="state")


def logistic_map(length):
    values = [0.3]
    while len(values) < length:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def lorenz_flow(time, state):
    x, y, z = state
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3


def return_map(z):
    peaks = z[1:-1][(z[1:-1] > z[:-2]) & (z[1:-1] > z[2:])]
    return peaks[:-1], peaks[1:]


def off_the_return_map(z, true_z):
    """The median distance of z's maxima from those that the true ones before them lead to."""
    (ours, our_next), (true, true_next) = return_map(z), return_map(true_z)
    order = np.argsort(true)
    return np.median(np.abs(np.interp(ours, true[order], true_next[order]) - our_next))


def test_lorenz_is_followed_for_ten_lyapunov_times_and_its_attractor_for_good():
    whole = qrc.datasets.lorenz(22_000, seed=4).values
    forecaster = qrc.ReservoirForecaster().fit(whole[:2000])
    run = forecaster.predict(20_000)
    errors = np.sqrt(np.square((run - whole[2000:]) / whole.std(axis=0)).mean(axis=1))
    assert run.shape == (20_000, 3) and (errors > 0.4).argmax() * 0.02 * 0.9056 > 10
    assert off_the_return_map(run[:, 2], whole[:, 2]) < 0.15
    assert run.std(axis=0) == pytest.approx(whole.std(axis=0), rel=0.03)
    assert np.allclose(forecaster.predict(7), run[:7], 0, 1e-9)


@pytest.mark.parametrize(
    ("series", "rule"),
    [
        (qrc.datasets.lorenz(50), lorenz_flow),
        (
            qrc.datasets.rossler(50),
            lambda t, v: (-v[1] - v[2], v[0] + v[1] / 5, 0.2 + v[2] * (v[0] - 5.7)),
        ),
    ],
)
def test_the_built_in_flows_obey_their_equations(series, rule):
    times = series.times(np.arange(50)).to_numpy()
    solved = solve_ivp(
        rule, times[[0, -1]], series.values[0], "DOP853", times, rtol=1e-12, atol=1e-12
    )
    assert np.abs(solved.y.T - series.values).max() < 1e-8


def test_henon_has_the_stated_exponent():
    series, tangent, growth = qrc.datasets.henon(20_000), np.ones(2), 0.0
    for x, _ in series.values:
        tangent = np.array([-2.8 * x * tangent[0] + tangent[1], 0.3 * tangent[0]])
        growth += np.log(size := np.hypot(*tangent))
        tangent /= size
    assert growth / 20_000 == pytest.approx(series.lyapunov, abs=0.01)


@pytest.mark.parametrize(
    "features",
    [
        Restarted(SMALL, "pairs", qrc.ExactEngine(), [1, 3, 4], 2),
        Restarted(replace(SMALL, interaction=1.0), "all", qrc.ExactEngine(), [2]),
        Restarted(SMALL, "pairs", qrc.EmulatorEngine(qrc.Trotter(), None), [1, 2], 2),
        Streamed(WITH_RESETS, "pairs", qrc.ExactEngine(), [3], 4),
        Streamed(WRITTEN, "all", qrc.ExactEngine(), [2], 4),
    ],
)
@pytest.mark.parametrize("n_runs", [1, 3])
def test_a_loop_has_the_features_of_training(features, n_runs):
    inputs, run_up = np.random.default_rng(0).uniform(-1, 1, (230, 1)), features.run_up
    starts = 210 + 4 * np.arange(n_runs)
    loop = features.loop(np.ones((n_runs, run_up, 1)))
    for step in range(4):
        found = loop(windows_up_to(inputs, starts + step, run_up))
        assert np.abs(found - features.of(inputs, starts + step)).max() < 1e-6


def test_every_step_of_a_loop_draws_new_shots():
    features = Restarted(SMALL, "pairs", qrc.EmulatorEngine(shots=200, seed=1), [1])
    loop, latest = features.loop(np.ones((1, 1, 1))), np.full((1, 1, 1), 0.3)
    found = np.vstack([loop(latest) for _ in range(30)])
    exact = qrc.ExactEngine().run(SMALL, latest, [-1], "pairs").values[0, 0]
    assert found.std(axis=0)[0] == pytest.approx(np.sqrt(exact[0] * (1 - exact[0]) / 200), rel=0.4)


def test_an_engine_that_keeps_no_state_is_never_fed_more_than_a_stretch(monkeypatch):
    lengths, stream = [], qrc.EmulatorEngine.stream

    def counting(engine, reservoir, feeds, observables):
        lengths.extend(feed.signals.shape[1] for feed in feeds)
        return stream(engine, reservoir, feeds, observables)

    monkeypatch.setattr(qrc.EmulatorEngine, "stream", counting)
    monkeypatch.setattr(qrc.EmulatorEngine, "stepper", qrc.Engine.stepper)
    loop = Streamed(WITH_RESETS, "pairs", qrc.EmulatorEngine(shots=9), [1], 2, 4).loop(
        np.ones((1, 3, 1))
    )
    for _ in range(12):
        loop(np.zeros((1, 3, 1)))
    assert lengths == [3, 4, 5, 6, 7] * 2 + [3, 4]


@pytest.mark.parametrize(
    "settings",
    [
        QUICK | {"remedy": "off"},
        QUICK | {"engine": qrc.EmulatorEngine(qrc.Trotter(1, 0.5), None)},
        QUICK | {"engine": qrc.EmulatorEngine(shots=10**6, seed=0), "gains": [2]},
        {"reservoir": WITH_RESETS, "gains": [0.5], "remedy": "linear"},
        {"reservoir": WRITTEN, "gains": [1], "remedy": "linear"},
    ],
    ids=["alone", "circuits", "shots", "resets", "written"],
)
def test_any_reservoir_and_engine_follow_a_map(settings):
    values = logistic_map(412)
    forecaster = qrc.ReservoirForecaster(**settings).fit(values[:400])
    firsts = [forecaster.predict(2, values[:stop])[0, 0] for stop in range(400, 412)]
    assert np.mean(np.square(firsts - values[400:])) < 0.1 * values.var()  # no line follows it


def test_a_run_that_diverges_says_so_and_stays_finite():
    steps = np.arange(200)
    forecaster = qrc.ReservoirForecaster(**QUICK).fit(1.02**steps * np.cos(steps))
    with pytest.warns(UserWarning, match="diverged at step"):
        run = forecaster.predict(60_000)[:, 0]
    sound = forecaster.diverged_at_ - 1
    later = np.arange(200, 200 + sound)
    assert 60 < sound < 120 and np.allclose(run[:sound], 1.02**later * np.cos(later), 0, 0.01)
    assert (run[sound:] == run[sound - 1]).all()


def test_a_level_that_it_has_not_seen_is_left_to_a_linear_model():
    values = logistic_map(300)
    forecaster = qrc.ReservoirForecaster(**QUICK).fit(values)
    with pytest.warns(UserWarning, match="stood in"):
        assert np.abs(forecaster.predict(5, values + 100) - 100.6).max() < 1


def test_it_clones_pickles_and_reaches_into_its_parts():
    values, forecaster = logistic_map(200), qrc.ReservoirForecaster(lengths=[1], gains=[1])
    with pytest.raises(NotFittedError):
        forecaster.predict(1)
    forecaster.set_params(reservoir__n_sites=4).fit(values)
    assert forecaster.model_.readings.reservoir.n_sites == 4
    for copy in (clone(forecaster).fit(values), pickle.loads(pickle.dumps(forecaster))):
        assert (copy.predict(9) == forecaster.predict(9)).all()


@pytest.mark.parametrize(
    ("settings", "series", "horizon", "message"),
    [
        ({}, np.arange(20.0), 1, "too short"),
        ({}, np.ones(200), 1, "is constant"),
        ({}, np.ones((3, 200)), 1, "200 channels"),
        ({"target": "z"}, logistic_map(200), 1, "no single channel 'z'"),
        ({"known": [1]}, logistic_map(200), 1, "cannot be among"),
        ({}, qrc.datasets.narma(200), 1, "from its drive alone"),
        ({}, logistic_map(200), 0, "horizon"),
        ({}, logistic_map(200), None, "horizon"),
        ({}, logistic_map(200), 10**12, "horizon"),
        ({"strategy": "direct"}, logistic_map(200), 100, "too short to learn 100"),
    ],
)
def test_what_cannot_be_forecast_is_refused(settings, series, horizon, message):
    with pytest.raises(qrc.InputError, match=message), warnings.catch_warnings(action="error"):
        qrc.ReservoirForecaster(**QUICK, **settings).fit(series).predict(horizon)


@given(st.integers(0, 99), st.sampled_from([(40, 3), (9, 8), (6, 20)]), st.booleans())
def test_the_ridge_solves_its_normal_equations(seed, shape, is_precise):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(3, 2, shape), rng.normal(size=(shape[0], 2))
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    weights = np.linalg.solve(standard.T @ standard + 0.3 * np.eye(shape[1]), standard.T @ targets)
    found = RidgePath(features, targets, is_precise).fit(0.3)(features)
    assert np.allclose(found, standard @ weights + targets.mean(axis=0), 0, 1e-10)


@pytest.mark.parametrize("size", [1, 6, 9])
def test_leading_features_validate_as_they_do_alone(size):
    features, targets = np.hsplit(np.random.default_rng(0).normal(size=(12, 11)), [9])
    ridge = RidgePath(features[:6, :size], targets[:6]).fit(0.3)
    expected = np.square(ridge(features[6:, :size]) - targets[6:]).mean(axis=0)
    found = RidgePath(features[:6], targets[:6]).errors(features[6:, :size], targets[6:], [0.3])
    assert np.allclose(found, expected, 1e-10, 0)


@given(st.integers(0, 99), st.integers(0, 5))
def test_a_model_of_the_changes_is_one_of_the_samples(seed, n_lags):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=9), rng.normal(size=n_lags)
    own = OwnPast.of_changes(weights[:, None, None], np.ones((1, 1)))
    expected = values[-1] + np.diff(values)[8 - n_lags :] @ weights + 1
    assert own.at(values[:, None], np.array([8])).item() == pytest.approx(expected)
