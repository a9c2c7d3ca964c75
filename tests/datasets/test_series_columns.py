"""Which column of a table is the series, and which rows belong to it."""

import calendar

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, as_series, read_series, read_signals
from tests.datasets.samples import NAN, assert_holds, one, saved, wave, written

DAYS = pd.date_range("2025-01-20", periods=40)
LEVELS, OTHERS = wave(40), 3 * wave(41)[1:]


def test_the_target_is_the_series(tmp_path):
    path = saved(tmp_path, {"date": DAYS, "wind": OTHERS.round(3), "Power": LEVELS})
    assert_holds(one(path, label_column="power"), LEVELS)
    with pytest.raises(qrc.InputError, match="give only one"):
        one(path, label_column="power", columns="wind")


@pytest.mark.parametrize(
    "heading", ["target", "Label", "T", "t", "T (°C)", "T_max", "Time", "year", "day", "Index"]
)
@pytest.mark.parametrize("time", [{"date": DAYS}, {"step": range(40)}])
def test_no_heading_hides_a_column_of_samples(tmp_path, heading, time):
    path = saved(tmp_path, time | {heading: LEVELS, "wind": OTHERS})
    for choices in ({}, {"time_column": "1"}, {"time_column": "none"}):
        with pytest.raises(qrc.InputError, match=r"could be column 2 .*, column 3"):
            one(path, **choices)
    assert_holds(one(path, columns=heading), LEVELS)
    assert_holds(one(saved(tmp_path, time | {heading: LEVELS})), LEVELS)


@pytest.mark.parametrize("time", ["t", "minutes"])
def test_a_temperature_that_only_falls_is_no_time(tmp_path, time):
    cooling = (90 * 0.9 ** np.arange(40)).round(3)
    assert_holds(one(saved(tmp_path, {time: 2 * np.arange(40), "T": cooling})), cooling)


def test_a_lone_temperature_is_no_time(tmp_path):
    assert_holds(one(saved(tmp_path, {"T": LEVELS})), LEVELS)
    with pytest.raises(qrc.InputError, match=r"could be column 1 \('T'\), column 2"):
        one(saved(tmp_path, {"T": LEVELS, "wind": OTHERS}))
    with pytest.raises(qrc.InputError, match=r"could be column 1 \('Time'\), column 2"):
        one(saved(tmp_path, {"Time": LEVELS, "wind": OTHERS}), time_column="none")


def test_what_only_restates_the_time_or_a_class_is_left_out(tmp_path):
    beside = {"year": DAYS.year, "day": DAYS.day_of_week, "t": range(40), "label": LEVELS > 24}
    path = saved(
        tmp_path, pd.DataFrame({"date": DAYS, "v": LEVELS} | beside).astype({"label": int})
    )
    assert_holds(one(path), LEVELS)


def test_a_temperature_is_a_channel_of_a_long_table(tmp_path):
    signal, step = np.divmod(np.arange(40), 10)
    data = read_signals(saved(tmp_path, {"id": signal, "time": step, "T": LEVELS, "p": OTHERS}))
    assert data.channels == ("T", "p") and np.array_equal(data.signals[..., 0].ravel(), LEVELS)


def two_series(heading, names=("north", "south")):
    return pd.DataFrame({heading: np.repeat(names, 20), "ds": np.tile(DAYS[:20], 2), "y": LEVELS})


@pytest.mark.parametrize(
    "frame",
    [
        two_series("unique_id"),
        two_series("city").sort_values("ds", kind="stable"),
        two_series("store", (7, 12)),
        two_series("item_id").assign(ds=DAYS),
        two_series("unique_id").assign(ds=np.tile(range(1, 21), 2)),
        two_series("series").sort_values("ds", kind="stable").drop(columns="ds"),
    ],
)
def test_one_of_several_series_is_chosen(tmp_path, frame):
    path, second = saved(tmp_path, frame), str(frame.iloc[-1, 0])
    with pytest.raises(qrc.InputError, match=rf"2 series .*'{second}'.*series="):
        one(path)
    assert_holds(one(path, series=second.upper(), id_column="1"), LEVELS[20:])
    both = read_series(path, choices=Choices(series="all"))
    assert np.array_equal([series.values[:, 0] for series in both], LEVELS.reshape(2, 20))
    with pytest.raises(qrc.InputError, match="none is 'west'"):
        one(path, series="west")


def test_series_that_two_columns_tell_apart(tmp_path):
    shop, item, day = np.indices((2, 2, 10)).reshape(3, -1)
    path = saved(tmp_path, {"date": DAYS[day], "shop": shop, "item": 5 + item, "sales": LEVELS})
    assert_holds(one(path, series="1/5"), LEVELS[20:30])


def test_parts_of_one_series_are_joined_only_on_request(tmp_path):
    assert_holds(one(saved(tmp_path, two_series("run").assign(ds=DAYS)), id_column="none"), LEVELS)
    with pytest.raises(qrc.InputError, match="2 series"):
        one(saved(tmp_path, two_series("city")), time_column="none")
    with pytest.raises(qrc.InputError, match="does not apply"):
        one(saved(tmp_path, {"v": LEVELS}), series="north")


@pytest.mark.parametrize("names", [calendar.month_abbr[1:], calendar.month_name[1:]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_year_in_each_row(tmp_path, names, order):
    frame = pd.DataFrame(np.r_[LEVELS[:34], NAN, NAN].reshape(3, 12), [1998, 1999, 2001], names)
    text = frame.assign(**{"J-D": 0.5})[::order].to_csv(index_label="Year", na_rep="***")
    path = written(tmp_path, "Means over land\n" + text)
    assert_holds(series := one(path), np.insert(LEVELS[:34], 24, [NAN] * 12))
    assert series.time_step == "1 month(s)" and "column 14 ('J-D')" in series.left_out
    assert_holds(one(path, columns=names[1]), [LEVELS[1], LEVELS[13], NAN, LEVELS[25]])


def test_months_without_headings_need_the_layout(tmp_path):
    frame = pd.DataFrame(wave(72).reshape(6, 12), range(1990, 1996))
    frame.iloc[-1, -2:] = -99.99
    path = saved(tmp_path, frame, index=True, header=False, sep=" ")
    with pytest.raises(qrc.InputError, match='layout="months"'):
        one(path)
    assert_holds(one(path, layout="months", missing=-99.99), wave(70))


@pytest.mark.parametrize(
    ("index", "step"),
    [
        (DAYS, "1 d"),
        (DAYS.astype(str), "1 d"),
        (pd.Index(DAYS.date), "1 d"),
        (pd.bdate_range("2025-03-03", periods=40, tz="Europe/Rome"), "1 d"),
        (pd.date_range("2025-10-25", periods=40, freq="h", tz="Europe/Rome"), "1 h"),
        (pd.date_range("2020-01-01", periods=40, freq="MS", tz="Europe/Rome"), "1 month(s)"),
        (pd.period_range("2020Q1", periods=40, freq="Q"), "3 month(s)"),
        (pd.timedelta_range("-1s", periods=40, freq="250ms"), "0.25 s"),
        (pd.Index(np.arange(40) / 4), "0.25"),
        (pd.Index(range(1950, 1990), name="year"), "1"),
        (
            pd.MultiIndex.from_arrays(
                np.divmod(np.arange(40), 12) + np.c_[[2020, 1]], names=["year", "month"]
            ),
            "1 month(s)",
        ),
    ],
)
def test_a_pandas_index_gives_the_times(index, step):
    given = pd.Series(LEVELS, index).iloc[np.r_[0:10, 13:40]].iloc[::-1]
    for data in (given, given.to_frame("T")):
        assert_holds(series := as_series(data), np.r_[LEVELS[:10], [NAN] * 3, LEVELS[13:]])
        assert series.time_step == step


def test_row_numbers_keep_gaps_but_never_reorder():
    assert_holds(as_series(pd.Series(LEVELS)[::-1]), LEVELS[::-1])
    assert_holds(as_series(pd.Series(LEVELS).drop(4)), np.r_[LEVELS[:4], NAN, LEVELS[5:]])
    assert_holds(as_series(pd.DataFrame({"when": DAYS, "v": LEVELS})[::-1]), LEVELS)
    with pytest.raises(qrc.InputError, match=r"falls from 1989 to 1950.*sort_index"):
        as_series(pd.Series(LEVELS, range(1950, 1990))[::-1])


@pytest.mark.parametrize("index", [[], ["city", "ds"]])
def test_one_of_several_series_in_a_frame(index):
    frame = two_series("city").set_index(index) if index else two_series("city")
    with pytest.raises(qrc.InputError, match="2 series"):
        as_series(frame)
    assert_holds(as_series(frame, Choices(series="south")), LEVELS[20:])


def test_the_advice_for_data_in_memory_works():
    data = pd.Series([1.5, 2.0, 4.0, 2.5, -999, 1.0], DAYS[[0, 1, 1, 2, 3, 4]])
    with pytest.raises(qrc.InputError, match=r'row 5.*missing="-999".*datasets\.as_series'):
        qrc.forecast(data)
    with pytest.raises(qrc.InputError, match=r"row 2 \(2025-01-21\).*repeated_times="):
        as_series(data, Choices(missing=-999))
    settled = as_series(data, Choices(missing=-999, repeated_times="mean"))
    assert_holds(settled, [1.5, 3, 2.5, NAN, 1])
    assert data.iloc[4] == -999


@pytest.mark.parametrize(
    ("name", "choices", "n_samples"),
    [
        ("co2_mm_mlo_2015.txt", {"columns": "4", "missing": -99.99}, 712),
        ("machine_temperature_system_failure.csv", {"repeated_times": "keep"}, 22_695),
        ("ETTh1.csv", {"label_column": "OT"}, 17_420),
        ("ILINet.csv", {"columns": "ILITOTAL"}, 1301),
        ("nyc_taxi.csv", {}, 10_320),
        ("taylor.csv", {}, 4032),
    ],
)
def test_the_real_series(shared, name, choices, n_samples):
    assert one(shared / "data" / "series" / name, **choices).present.sum() == n_samples
