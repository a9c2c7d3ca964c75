"""A forecast's scores, its saved model, and its run on a device."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit.primitives import StatevectorSampler
from scipy.signal import lfilter

import qrc_hw as qrc
from qrc_hw.learning.forecasting.scores import HeldOut, valid_steps
from tests.forecasting.test_closed_loop import QUICK, SMALL, WITH_RESETS, logistic_map
from tests.ibm.small_run import COLLECT

KEPT = Path(__file__).with_name("forecaster.json")
HENON = ["henon", "--length", 240, "--sites", 4, "--window", 1]


def autoregression(length):
    return lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal(length))


@pytest.mark.parametrize("strategy", ["closed_loop", "direct"])
def test_errors_and_intervals_are_those_of_an_autoregression(strategy):
    values = autoregression(4000)
    result = qrc.forecast(values, horizon=6, strategy=strategy, **QUICK)
    unexplained = 1 - 0.64 ** np.arange(1, 7)
    assert result.paths.errors() == pytest.approx(unexplained, rel=0.15)
    assert result.paths.errors("persistence")[0] == pytest.approx(0.4, rel=0.15)
    assert 0.88 < result.paths.coverage() < 0.92
    assert np.allclose(result.future.values[:, 0], values[-1] * 0.8 ** np.arange(1, 7), 0, 0.3)
    half_widths = 1.645 * np.sqrt(unexplained / 0.36)
    assert result.future.half_widths[:, 0] == pytest.approx(half_widths, rel=0.25)
    forecaster = qrc.ReservoirForecaster(strategy=strategy, **QUICK).fit(values)
    lower, upper = forecaster.predict_interval(6, coverage=0.5)
    assert (upper - lower)[:, 0] / 2 == pytest.approx(half_widths * 0.674 / 1.645, rel=0.3)
    with pytest.raises(qrc.InputError, match=r"too few errors|too short"):
        forecaster.predict_interval(1000)


def test_the_report_credits_a_longer_valid_time_where_the_mean_error_hides_it():
    result = qrc.forecast(logistic_map(900), horizon=150, **QUICK)
    assert result.paths.mean_error() > result.paths.mean_error("without_reservoir")
    assert f"makes it last {result.paths.valid_steps():g} steps" in str([*result.report()])


def test_intervals_follow_errors_that_grow():
    starts = np.arange(2000)
    misses = (
        np.random.default_rng(0).standard_normal((2000, 1, 1)) * np.exp(starts / 700)[:, None, None]
    )
    half_widths = HeldOut(starts, misses).half_widths(starts[500:], 0.9)
    assert 0.88 < np.mean(np.abs(misses[500:]) <= half_widths) < 0.92


def test_the_valid_time_ends_at_the_first_large_error():
    misses = np.zeros((2, 5, 2))
    misses[0, 1:4, 1] = 1.1, 1.2, 0.0  # over two channels, 1.13 of a deviation of 2 is the limit
    assert valid_steps(misses, np.array([1.0, 2.0])).tolist() == [2, 5]


@pytest.mark.parametrize("strategy", ["closed_loop", "direct"])
def test_a_late_value_moves_no_earlier_forecast(strategy):
    values = qrc.datasets.henon(300).values + np.random.default_rng(0).normal(0, 0.01, (300, 2))
    changed = values.copy()
    changed[260] += 50
    first, second = (
        qrc.forecast(each, horizon=8, strategy=strategy, reservoir=SMALL).paths
        for each in (values, changed)
    )
    is_earlier = first.starts < 260
    for method in first.paths.keys() - {"without_reservoir"}:
        assert (first.paths[method][is_earlier] == second.paths[method][is_earlier]).all()
        assert (first.paths[method][~is_earlier] != second.paths[method][~is_earlier]).any()
    assert (first.half_widths[is_earlier] == second.half_widths[is_earlier]).all()


def test_the_command_scores_draws_and_keeps_a_model(cli, rendered_figures):
    result = cli.json("forecast", *HENON, "--kappa", 0.5, "--horizon", 40, "--out", "out")
    against = result["against_horizon"]
    assert result["valid_time"] == pytest.approx(0.4192 * result["valid_steps"])
    assert against["next_generation"]["valid_steps"] > 30 > 3 > against["linear"]["valid_steps"]
    assert result["valid_steps"] > 8 and len(against["echo_state"]["nmse"]) == 40
    truth = qrc.datasets.henon(243).values[240:]
    future = pd.read_csv("out/future.csv")
    assert list(future.time[:2]) == [240, 241] and (future["x lower"] < future["x upper"]).all()
    assert np.allclose(future[["x", "y"]][:3], truth, 0, 0.01)
    assert len(pd.read_csv("out/errors.csv")) == 40 and Path("out/forecast.png").stat().st_size

    other = qrc.datasets.henon(53, seed=7).values
    new = pd.DataFrame({"t": range(50), "Y": other[:50, 1], "X": other[:50, 0], "more": np.nan})
    new.to_csv("new.csv", index=False)
    continued = cli.json("predict", "out", "new.csv", "--horizon", 3)["future"]
    assert np.allclose(continued["values"], other[50:], 0, 0.01) and continued["times"][0] == 50
    new.assign(t=2 * new.t).to_csv("slow.csv", index=False)
    assert "time step" in cli.error("predict", "out", "slow.csv")
    new[["t", "X"]].to_csv("one.csv", index=False)
    assert "matched by name" in cli.error("predict", "out", "one.csv")
    with pytest.raises(qrc.InputError, match="holds a forecaster"):
        qrc.Model.load("out")


@pytest.mark.parametrize("remedy", ["off", "levels", "linear", "changes"])
def test_a_forecast_of_one_lead_goes_past_the_end_too(remedy, tmp_path):
    values = np.cos(0.4 * np.arange(212)) + 3
    result = qrc.forecast(values[:200], 5, lengths=[1, 2, 4], reservoir=SMALL, remedy=remedy)
    assert list(result.future.times) == [200, 201, 202, 203, 204]
    assert np.allclose(result.future.values[:, 0], values[200:205], 0, 1e-3)
    result.model.save(path := tmp_path / "model.json")
    assert np.allclose(
        qrc.ForecastModel.load(path).predict(values[:200], 12)[:, 0], values[200:], 0, 0.01
    )


@pytest.mark.parametrize(
    "settings",
    [
        QUICK | {"strategy": "direct"},
        {"reservoir": WITH_RESETS, "gains": [1], "remedy": "changes"},
        QUICK | {"engine": qrc.EmulatorEngine(shots=500, device=qrc.Device.load("fake_manila"))},
    ],
    ids=["direct", "resets", "device"],
)
def test_a_saved_model_forecasts_as_it_did(settings, tmp_path):
    values = logistic_map(200)
    model = qrc.ReservoirForecaster(**settings).fit(values).model_
    model.save(path := tmp_path / "model.json")
    assert (qrc.ForecastModel.load(path).predict(values, 4) == model.predict(values, 4)).all()


def test_a_kept_model_opens_and_a_damaged_one_is_named(tmp_path):
    values, path = np.cos(0.3 * np.arange(53) + 1), tmp_path / "model.json"
    assert np.allclose(
        qrc.ForecastModel.load(KEPT).predict(values[:50], 3)[:, 0], values[50:], 0, 1e-5
    )
    whole = json.loads(KEPT.read_text())
    faults = [{"n_channels": 2}, {"target": 1}, {"windows": None}, {"half_widths": [[1, 2]]}]
    for fault in [*faults, {"version": 2}, {"windows": {"lengths": [1, 2], "n_read": 1}}]:
        path.write_text(json.dumps(whole | fault))
        with pytest.raises(qrc.InputError, match=r"model\.json"):
            qrc.ForecastModel.load(path)


def test_a_sampler_is_run_once_for_every_horizon():
    class Counting(StatevectorSampler):
        n_runs = 0

        def run(self, *arguments, **options):
            Counting.n_runs += 1
            return super().run(*arguments, **options)

    reservoir = qrc.Reservoir.aah(2, kappa=2, hold=1, n_nodes=1, dissipation=None)
    settings = QUICK | {"reservoir": reservoir, "engine": qrc.SamplerEngine(Counting(), shots=50)}
    values = np.cos(0.4 * np.arange(109))
    forecaster = qrc.ReservoirForecaster(**settings).fit(values[:100])
    n_runs = Counting.n_runs
    assert np.allclose(forecaster.predict(9)[:, 0], values[100:], 0, 1e-3)
    forecaster.predict_interval(2)
    assert Counting.n_runs == n_runs


def test_a_device_forecasts_directly_within_its_budget(cli, server):
    options = [*HENON, "--preset", "free_running", "--horizon", 3, "--device", "ibm_small"]
    refusal = cli.error("ibm", "plan", *options, "--strategy", "closed_loop")
    assert "a job for each step" in refusal and "--strategy direct" in refusal
    cli.text("ibm", "plan", *options, "--max-qpu-seconds", 200, "--out", "planned")
    cli.text(
        "ibm",
        "submit",
        "planned/experiment.toml",
        "--device",
        "ibm_small",
        "--yes",
        "--max-qpu-seconds",
        200,
        "--out",
        "run",
    )
    result = cli.json(*COLLECT, "--wait", "--out", "report")
    assert result["strategy"] == "direct" and result["future"]["channels"] == ["x", "y"]
    errors = {method: each["nmse"][0] for method, each in result["against_horizon"].items()}
    assert errors["exact"] < errors["reservoir"] < 0.3 * errors["linear"]
    assert errors["reservoir"] == pytest.approx(errors["rehearsal"], rel=0.7)
    assert result["future"]["values"][0] == pytest.approx(
        qrc.datasets.henon(241).values[-1], abs=0.5
    )
    assert qrc.ForecastModel.load("report").engine.device is not None


def test_a_horizon_is_swept_and_not_tuned(cli):
    cli.text("forecast", *HENON, "--kappa", 0.5, "--horizon", 4, "--out", "out")
    cli.text(
        "sweep", "out/experiment.toml", "--over", "task.horizon=2,12", "--seeds", 1, "--out", "s"
    )
    short, long = pd.read_csv("s/sweep.csv")["horizon_nmse"]
    assert short < long
    assert "Tune that" in cli.error("tune", "henon", "--preset", "streaming", "--length", 300)
    assert "--coverage has no effect" in cli.error("forecast", "narma", "--coverage", 0.5)
