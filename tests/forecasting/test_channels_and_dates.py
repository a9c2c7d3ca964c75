"""Which channels are forecast from which, and under which times and names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, Series, as_series, read_series
from tests.forecasting.test_closed_loop import QUICK, SMALL

OPTIONS = ["--sites", 4, "--window", 1, "--kappa", 1]


def driven(length):
    """`load` follows from the `heat` of the same step, which is random."""
    heat = np.random.default_rng(0).uniform(-1, 1, length)
    dates = pd.date_range("2020-01-01", periods=length, freq="h", name="date")
    return pd.DataFrame({"heat": heat, "load": 10 + heat**2}, dates)


def test_a_target_follows_from_another_channel():
    heat, load = driven(200).to_numpy().T
    load = np.roll(load, 1)
    everything = qrc.forecast(np.c_[load, heat], **QUICK)
    assert everything.nmse() == pytest.approx(0.5, abs=0.1)  # the heat cannot be foreseen
    assert everything.future.values[0, 0] == pytest.approx(10 + heat[-1] ** 2, abs=0.01)
    target = qrc.forecast(np.c_[load, heat], target=1, **QUICK)
    assert target.nmse() < 1e-3 and target.nmse("linear") > 0.8
    from_drives = qrc.forecast(Series(load[:, None], drive=np.c_[heat, load]), lengths=[1])
    assert from_drives.nmse() < 1e-3 and from_drives.summary()["known_inputs"] == ["drive"]


def test_a_known_input_is_used_over_the_horizon_and_has_to_be_there(cli):
    table = driven(205)
    truth = table["load"].to_numpy()[-5:].copy()
    table.iloc[-5:, 1] = np.nan
    table.assign(station=7, note="ok").to_csv("a.csv")
    command = ["forecast", "a.csv", "--target", "Load", "--known", "heat", *OPTIONS]
    result = cli.json(*command, "--horizon", 5, "--out", "out")
    assert (result["targets"], result["known_inputs"]) == (["load"], ["heat"])
    assert np.allclose(np.ravel(result["future"]["values"]), truth, 0, 0.01)
    assert result["future"]["times"][0] == "2020-01-09 08:00:00"
    assert cli.json("predict", "out", "a.csv")["future"] == result["future"]
    assert "'heat' must be known for the 6 step(s)" in cli.error(*command, "--horizon", 6)
    assert "--strategy closed_loop" in cli.error(*command, "--horizon", 5, "--strategy", "direct")
    forecaster = qrc.ReservoirForecaster(known=["heat"], **QUICK).fit(table[:150])
    assert np.allclose(forecaster.predict(5, table)["load"], truth, 0, 0.01)
    without_future = qrc.forecast(table[:150], known=["heat"], **QUICK)
    assert "only the known channels go on" in str([*without_future.report()])


def test_the_columns_that_a_forecast_reads(tmp_path):
    table = driven(60).assign(rare=[1.5, 2.5, *[np.nan] * 58], wind=np.sin(np.arange(60)))
    table.to_csv(path := tmp_path / "a.csv")

    def read(**choices):
        (series,) = read_series(path, choices=Choices(**choices), channels=())
        return list(series.channels), series.target

    assert read(label_column="load") == (["heat", "load", "wind"], 1)
    assert read(label_column="load", columns="wind") == (["wind", "load"], 1)
    assert read(columns="load") == (["load"], None)
    with pytest.raises(qrc.InputError, match="could be"):
        read()  # with `rare`, hardly a row would be whole
    table.drop(columns="rare").to_csv(path)
    assert read() == (["heat", "load", "wind"], None)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-03-01", periods=130, freq="15min"),
        pd.date_range("2021-03-23", periods=130, freq="h", tz="Europe/Berlin"),
        pd.date_range("2020-11-22", periods=130, freq="D", tz="Europe/Berlin"),
        pd.date_range("2001-01-01", periods=130, freq="B"),
        pd.date_range("2001-01-07", periods=130, freq="W"),
        pd.date_range("2001-02-01", periods=130, freq="MS"),
        pd.date_range("2001-03-31", periods=130, freq="ME"),
        pd.date_range("1901-01-01", periods=130, freq="YS"),
        pd.date_range("2001-01-01", periods=130, freq="4ms"),
        pd.period_range("1990Q2", periods=130, freq="Q"),
        pd.timedelta_range(0, periods=130, freq="2s"),
        pd.RangeIndex(1000, 1130),
        pd.Index(0.25 * np.arange(130) + 3),
        pd.Index(5 * np.arange(130) + 3),
    ],
    ids=lambda index: f"{index.dtype}-{getattr(index, 'freqstr', '')}",
)
def test_a_forecast_has_the_times_and_names_that_come_next(index):
    whole = pd.Series(np.cos(0.4 * np.arange(130)), index.rename("when"), name="level")
    found = qrc.ReservoirForecaster(**QUICK).fit(whole.head(120)).predict(10)
    assert list(found.columns) == ["level"] and found.index.name == "when"
    assert list(found.index) == list(index[120:])
    assert np.allclose(found["level"], whole.tail(10), 0, 1e-4)


def test_the_times_of_files_go_on(tmp_path):
    def next_time(text, **choices):
        Path(path := tmp_path / "a.csv").write_text(text)
        (series,) = read_series(path, choices=Choices(**choices))
        return str(series.times(np.array([len(series.values)]))[0])

    hours = pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Berlin").tz_localize(None)
    changed = pd.DataFrame({"date": hours, "v": np.sin(np.arange(60))}).to_csv(index=False)
    assert next_time(changed) == "2021-11-01 11:00:00"
    assert (
        next_time("date,v\n2020-01-05,\n2020-01-04,1.5\n2020-01-02,2\n2020-01-01,0.5")
        == "2020-01-05 00:00:00"
    )
    months = "year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n"
    months += "".join(f"{year},1.5,2,3,4,5,6,7,8,9,3,2,1\n" for year in (1999, 2000, 2001))
    assert next_time(months) == "2002-01-01 00:00:00"
    assert next_time("date,v\n2020-01-01,1.5\n2020-01-02,2\n2020-01-09,0.5", spacing="rows") == "3"


def test_gaps_are_left_out_of_training_and_bridged_at_the_end():
    values = np.cos(0.4 * np.arange(305))
    seen = values[:300].copy()
    seen[[40, 41, 150, 230]] = np.nan
    result = qrc.forecast(seen, horizon=5, reservoir=SMALL, lengths=[1, 2], gains=[1])
    assert result.paths.errors().max() < 0.01
    assert np.allclose(result.future.values[:, 0], values[300:], 0, 0.01)
    seen[298] = np.nan
    with pytest.warns(UserWarning, match="gap just before its end"):
        model = result.model
        assert np.isfinite(model.predict(seen, 5)).all()


def test_more_channels_than_sites_get_a_longer_chain():
    waves = np.cos(np.outer(np.arange(153), np.linspace(0.2, 1, 9)))
    forecaster = qrc.ReservoirForecaster(lengths=[1], gains=[1]).fit(as_series(waves[:150]))
    assert np.allclose(forecaster.predict(3), waves[150:], 0, 1e-4)
