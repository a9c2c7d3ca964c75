"""Forecasts of series that leave their training range, or have scattered gaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qrc_hw as qrc
from benchmarks.screen import henon
from benchmarks.trends import over_the_best_baseline, seeded_series

SERIES = seeded_series(300, 7)
HENON = henon(np.random.default_rng(0))[:500]
SMALL = qrc.Reservoir.aah(4, 0.5, dissipation=None)
QUICK = {"reservoir": SMALL, "gains": [1.0]}
WAVE = np.sin(0.4 * np.arange(300))


@pytest.mark.parametrize("name", SERIES)
def test_a_series_that_leaves_its_range_is_forecast_about_as_well_as_by_a_baseline(name):
    limit = 3 if "jump" in name else 1.5
    assert over_the_best_baseline(qrc.forecast(SERIES[name], **QUICK)) < limit


def test_fast_growth_is_no_shock():
    assert over_the_best_baseline(qrc.forecast(seeded_series(120, 200)["growth"], **QUICK)) < 1.5


def test_without_a_remedy_a_trend_is_lost():
    result = qrc.forecast(SERIES["growth"], remedy="off", **QUICK)
    assert over_the_best_baseline(result) > 100
    assert not result.uses_raw_samples and not result.is_stand_in.any()


def test_a_reservoir_that_wins_alone_gets_no_raw_samples():
    found, alone = (qrc.forecast(HENON, lengths=[1, 2, 3], remedy=r) for r in (None, "off"))
    assert found.remedy == "levels" and not found.uses_raw_samples
    assert found.predictions["reservoir"] == pytest.approx(alone.predictions["reservoir"], abs=1e-9)


def test_the_reservoir_learns_chaotic_changes_of_a_rising_level():
    result = qrc.forecast((HENON + 2).cumsum(), lengths=[1, 2, 3])
    assert result.remedy == "changes"
    assert result.nmse() < 0.01 * result.nmse("without_reservoir")


def test_after_a_jump_the_reservoir_takes_over_again():
    series = (HENON + 2).cumsum() + 1000 * (np.arange(500) >= 400)
    result = qrc.forecast(series, lengths=[1, 2, 3])
    assert result.steps[result.is_stand_in][:3].tolist() == [401, 402, 403]
    assert np.abs(result.predictions["reservoir"] - result.truth)[result.steps > 450].max() < 0.1


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from(["late drift", "late jump", "walk with heavy tails"]),
    st.sampled_from([None, "levels", "linear", "changes"]),
    st.integers(1, 4),
    st.integers(200, 290),
)
def test_no_later_sample_reaches_a_remedy_or_a_stand_in(name, remedy, ahead, change_from):
    changed = np.where(np.arange(300) < change_from, SERIES[name], 90 - 7 * SERIES[name][::-1])
    a, b = (
        qrc.forecast(x, ahead, lengths=[1, 4], remedy=remedy, **QUICK)
        for x in (SERIES[name], changed)
    )
    made_before = a.steps - ahead < change_from
    for method in ("reservoir", "echo_state"):
        assert a.predictions[method][made_before] == pytest.approx(
            b.predictions[method][made_before], rel=1e-9
        )


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_series_does_not_matter(unit):
    series = SERIES["late jump in a trend"]
    found, expected = (qrc.forecast(x, **QUICK) for x in (unit * series, series))
    assert found.nmse() == pytest.approx(expected.nmse(), rel=1e-4)


def test_the_report_says_that_raw_samples_are_used(cli):
    np.savetxt("rising.txt", series := (HENON + 2).cumsum())
    command = ["forecast", "rising.txt", "--window", 1, "--window", 3, "--kappa", 2]
    text, result = cli.text(*command, "--out", "out"), cli.json(*command)
    assert "Raw samples reach this forecast" in text and "the same without the reservoir" in text
    table = pd.read_csv("out/forecast.csv")
    persistence = np.mean(np.diff(series)[table.step - 1] ** 2)
    assert result["relative_error"] == pytest.approx(
        np.mean((table.reservoir - table.truth) ** 2) / persistence
    )
    assert result["uses_raw_samples"] and result["nmse"] < result["nmse_without_reservoir"]
    assert "Raw samples" not in cli.text(*command, "--remedy", "off")


def test_a_series_with_a_drive_takes_no_remedy(cli):
    assert cli.json("forecast", "narma", "--length", 200, "--kappa", 1)["remedy"] == "off"
    assert "from its drive alone" in cli.error("forecast", "narma", "--remedy", "changes")


@pytest.mark.parametrize("share", [0.08, 0.25])
def test_scattered_gaps_shorten_the_windows(share):
    gappy = np.where(np.random.default_rng(0).random(300) < share, np.nan, WAVE)
    result = qrc.forecast(gappy, **QUICK)
    assert 2 <= result.reach <= 8 and result.nmse() < 1e-6
    with pytest.raises(qrc.InputError, match=r"windows of 40 .* gaps leave at most \d+ samples"):
        qrc.forecast(gappy, lengths=[1, 40])


def test_one_gap_leaves_the_windows_whole():
    assert qrc.forecast(np.where(np.arange(300) == 50, np.nan, WAVE), **QUICK).reach == 16


def test_a_streaming_forecast_follows_a_trend_through_gaps():
    series = np.where(np.arange(300) % 13 == 5, np.nan, SERIES["line and season"])
    experiment = qrc.Experiment.preset("streaming", "forecast").changed(
        {"device": None, "shots": 2000, "task.gains": [0.5], "task.holds": [1.0]}
    )
    result = qrc.run(qrc.Experiment.of(qrc.datasets.Series(series[:, None]), experiment))
    assert result.reach < 12 and over_the_best_baseline(result) < 1.5


def test_a_run_on_a_device_keeps_its_remedy(cli, server):
    np.savetxt("rising.txt", SERIES["walk with drift"][:120])
    Path("a.toml").write_text(
        'task = { kind = "forecast", lengths = [1, 2] }\ndata.source = "rising.txt"\n'
        'engine = "emulator"\nshots = 64\nreservoir.n_sites = 4\ndevice = "ibm_small"\n'
    )
    cli.text("ibm", "submit", "a.toml", "--out", "run", "--yes", "--max-qpu-seconds", 60)
    result = cli.json("ibm", "collect", "run")
    assert result["remedy"] == qrc.Experiment.load("run/experiment.toml").task.remedy
    assert result["uses_raw_samples"] and result["relative_error"] < 1.5
