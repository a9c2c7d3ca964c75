"""Quick checks that intervals hold. `benchmarks/coverage.py` measures many more cases."""

import numpy as np
import pytest
from scipy import stats

import qrc_hw as qrc
from qrc_hw.learning.evaluation import intervals
from tests.devices.lines import line

FAST = ["--engine", "exact", "--sites", 3, "--n-windows", 2, "--window", 3]


def all_tested(n_signals):
    return [(np.arange(0), np.arange(n_signals))]


@pytest.mark.parametrize("right", [0, 1, 28, 40])
def test_single_signals_get_the_exact_binomial_interval(right):
    count = intervals.effective_count(all_tested(40), np.arange(40))
    expected = tuple(stats.binomtest(right, 40).proportion_ci(method="exact"))
    assert intervals.share_interval(right / 40, count) == pytest.approx(expected)


@pytest.mark.parametrize("truth", [0.5, 0.8, 0.95])
def test_an_accuracy_holds_with_very_unequal_groups(truth):
    sizes, rng = np.array([20] * 4 + [1] * 36), np.random.default_rng(0)
    count = intervals.effective_count(all_tested(116), np.repeat(np.arange(40), sizes))
    scores = (rng.random((500, 40)) < truth) @ sizes / 116
    low, high = np.transpose([intervals.share_interval(score, count) for score in scores])
    assert (
        count == pytest.approx(116**2 / 1636) and np.mean((low <= truth) & (truth <= high)) > 0.95
    )


@pytest.mark.parametrize(
    ("sigma", "n_signals", "least_given"),
    [(0, 40, 0.9), (1, 40, 0), (1, 300, 0.9), (0.5, 100, 0.9)],
)
def test_an_rms_error_holds_or_is_withheld(sigma, n_signals, least_given):
    rng, groups, held, ratios = np.random.default_rng(0), np.arange(n_signals), [], []
    shape = stats.lognorm(sigma) if sigma else stats.norm()
    for numbers in shape.rvs((200, n_signals), random_state=rng):
        errors = shape.mean() - numbers
        if not intervals.why_no_error_intervals(numbers, groups, all_tested(n_signals), errors):
            low, high = intervals.error_intervals(errors, numbers, groups).rmse
            held.append(low < shape.std() < high)
            ratios.append(high / low)
    assert len(held) >= 200 * least_given and held.count(False) <= 0.06 * 200
    assert sigma or np.median(ratios) < 2  # the χ² interval, for Gaussian errors alone, has 1.56


def test_a_withheld_interval_comes_with_its_reason(cli):
    rng = np.random.default_rng(0)
    np.savez("skewed.npz", X=rng.normal(size=(50, 12)), y=rng.lognormal(0, 1.5, 50))
    result = cli.json("regress", "skewed.npz", *FAST, "--out", "out")
    assert result["rmse_interval"] is result["r2_interval"] is None
    assert "skewed" in result["interval_withheld"]
    assert result["interval_withheld"] in cli.text("regress", "skewed.npz", *FAST)


def test_a_mean_over_seeds_holds_if_they_are_skewed_or_all_equal():
    draws = np.random.default_rng(0).lognormal(0, 0.8, (1000, 5))
    low, high = np.transpose([intervals.mean_interval(row, 0, np.inf) for row in draws])
    assert np.mean((low < np.exp(0.32)) & (np.exp(0.32) < high)) > 0.93
    assert intervals.mean_interval(np.ones(5), 0, 1, 50) == pytest.approx((0.025 ** (1 / 50), 1))
    assert intervals.mean_interval(np.ones(5), 0, np.inf) is None


@pytest.mark.parametrize("mitigation", ["none", "readout", "auto"])
def test_error_bars_hold_at_few_shots_and_the_variance_stays_unbiased(mitigation):
    localised = qrc.Reservoir.aah(4, delta=4, dissipation=None)
    run = (localised, np.random.default_rng(0).uniform(-1, 1, (3000, 2)), [-1], "pairs")
    truth, trace = (
        qrc.EmulatorEngine(None, shots, 0, line(4), mitigation).run(*run) for shots in (None, 48)
    )
    errors = trace.values - truth.values
    assert (trace.variance < 1e-6).mean() > 0.01 and trace.stderr.min() > 0.01
    assert (np.abs(errors) < 1.96 * trace.stderr).mean(axis=0).min() > 0.92
    assert trace.variance.mean() == pytest.approx((errors**2).mean(), rel=0.04)


def test_pooled_spreads_stay_unbiased_where_shots_often_agree():
    localised, signals = qrc.Reservoir.aah(4, delta=3, dissipation=None), np.random.default_rng(0)
    signals = signals.uniform(-1, 1, (20, 900))
    exact, sampled = (
        qrc.ReservoirFeatures(
            localised, qrc.Windows(6, 800, 1), engine, observables="occupations"
        ).fit_transform(signals)[:, 4]
        for engine in (None, qrc.EmulatorEngine(qrc.Compressed(), 16, 0))
    )
    assert np.mean(sampled**2) == pytest.approx(np.mean(exact**2), rel=0.1)


def test_a_time_average_has_an_error_bar_if_all_shots_agree():
    frozen = qrc.Reservoir.aah(2, hold=1e-4, n_nodes=1, dissipation=None, reset_sites=[1])
    records = qrc.EmulatorEngine(qrc.Trotter(dt=None), 50, 0).sample(frozen, [[0.3] * 4])
    values, stderr, _ = records.time_average()
    assert values.item() == 1 and stderr.item() == pytest.approx(3**0.5 / 50 / 4)
