"""Working days, clock changes, repeated times and rounded times."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrc_hw as qrc
from qrc_hw.datasets import Choices, as_series, read_signals
from tests.datasets.samples import NAN, assert_holds, one, saved, table, wave

WEEKDAYS = pd.bdate_range("2025-02-24", periods=45)


def dated(folder, times, order=1):
    return saved(folder, pd.DataFrame({"date": times, "level": wave(len(times))})[::order])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "dates",
    [
        WEEKDAYS,
        WEEKDAYS.strftime("%m/%d/%Y"),
        WEEKDAYS.strftime("%Y%m%d"),
        WEEKDAYS + pd.Timedelta(hours=16),
        WEEKDAYS - pd.Timedelta(days=1),  # from Sunday to Thursday
        WEEKDAYS.tz_localize("America/New_York"),
        WEEKDAYS.tz_localize("Asia/Tokyo"),
        (WEEKDAYS + pd.Timedelta(hours=16)).tz_localize("America/New_York"),
    ],
)
def test_working_days_are_equal_steps(tmp_path, dates, order):
    assert_holds(series := one(dated(tmp_path, dates, order)), wave(45))
    assert series.time_step == "1 d" and "working days" in series.summary()["notes"][0]


def test_a_holiday_is_a_gap_unless_each_row_is_a_step(tmp_path):
    path = dated(tmp_path, WEEKDAYS.delete(12), -1)
    assert_holds(one(path), np.insert(wave(44), 12, NAN))
    assert_holds(series := one(path, spacing="rows"), wave(44))
    assert series.time_step == "1 d"
    assert one(path, spacing="times").summary()["missing_samples"] == 1 + 2 * 8


def test_one_absent_weekend_is_a_gap(tmp_path):
    path = dated(tmp_path, pd.date_range("2025-02-24", periods=30).delete([5, 6]))
    assert_holds(one(path), np.insert(wave(28), 5, [NAN, NAN]))


def test_bars_within_days_join_only_on_request(tmp_path):
    bars = [day + pd.Timedelta(hours=9.5 + hour) for day in WEEKDAYS[:20] for hour in range(7)]
    path = dated(tmp_path, bars, -1)
    assert one(path).summary()["gaps"] == 19
    assert_holds(series := one(path, spacing="rows"), wave(140))
    assert series.time_step == "1 h"


def test_working_days_in_a_set_of_signals(tmp_path):
    columns = {"id": np.repeat(["p", "q"], 45), "date": np.tile(WEEKDAYS, 2), "close": wave(90)}
    assert np.array_equal(read_signals(saved(tmp_path, columns)).signals, wave(90).reshape(2, 45))


def test_the_order_of_the_rows_does_not_run_backwards_silently(tmp_path):
    with pytest.warns(UserWarning, match="dates in column 1 .* fall"):
        series = one(dated(tmp_path, WEEKDAYS, -1), time_column="none")
    assert_holds(series, wave(45)[::-1])
    assert "backwards" in series.source


def around(day, zone, step):
    return pd.date_range(pd.Timestamp(day, tz=zone) - pd.Timedelta(days=1), periods=200, freq=step)


@given(
    change=st.sampled_from(
        [
            ("2023-10-29", "Europe/Paris"),
            ("2023-03-26", "Europe/Paris"),
            ("2023-10-29", "Europe/Lisbon"),
            ("2023-10-29", "Europe/Athens"),
            ("2023-11-05", "America/Chicago"),
            ("2023-03-12", "America/Denver"),
            ("2004-10-31", "America/Toronto"),
            ("2023-04-02", "Australia/Melbourne"),
        ]
    ),
    step=st.sampled_from(["1h", "30min", "15min"]),
    spelling=st.sampled_from(
        ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M%z"]
    ),
    order=st.sampled_from([1, -1]),
)
def test_a_clock_change_leaves_no_mark(tmp_path_factory, change, step, spelling, order):
    path = dated(tmp_path_factory.mktemp("clock"), around(*change, step).strftime(spelling), order)
    assert_holds(series := one(path), wave(200))
    assert series.cadence == pytest.approx(pd.Timedelta(step) / pd.Timedelta(days=1))
    assert (f"clock changes on {change[0]}" in series.source) == ("%z" not in spelling)


def test_both_changes_of_a_year_whose_hours_are_named_by_their_ends(tmp_path):
    starts = pd.date_range("2022-01-01", periods=8760, freq="h", tz="America/New_York")
    ends = starts.tz_localize(None) + pd.Timedelta(hours=1)
    assert_holds(one(dated(tmp_path, ends.delete(50))), np.insert(wave(8759), 50, NAN))


def test_a_file_sorted_by_its_local_times(tmp_path):
    local = around("2023-10-29", "Europe/Paris", "15min").tz_localize(None)
    frame = pd.DataFrame({"time": local, "level": wave(200)}).sort_values("time", kind="stable")
    assert_holds(one(saved(tmp_path, frame)), wave(200))


@pytest.mark.parametrize(("day", "zone"), [("2023-10-22", ""), ("2023-10-29", "Z")])
def test_an_hour_that_no_clock_change_repeats_is_named(tmp_path, day, zone):
    hours = [f"{day}T{hour:02}:00{zone}" for hour in (0, 1, 2, 2, 3, 4)]
    with pytest.raises(qrc.InputError, match=rf"line 4 \({day}T02:00.*line 5.*repeated_times="):
        one(dated(tmp_path, hours))


def test_another_repeat_beside_a_clock_change_is_the_one_named(tmp_path):
    local = around("2023-10-29", "Europe/Paris", "h").tz_localize(None)
    with pytest.raises(qrc.InputError, match=r"line 102 \(2023-11-01 03:00.* 1 row"):
        one(dated(tmp_path, local.insert(100, local[100])))


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("first", [1, 2, 4, 9, NAN, 5]),
        ("last", [1, 6, 8, 9, NAN, 5]),
        ("mean", [1, 4, 6, 9, NAN, 5]),
        ("keep", [1, 2, 4, 6, 8, 9, NAN, 5]),
    ],
)
def test_repeated_times_are_settled(tmp_path, how, expected):
    path = table(tmp_path, "t,v / 1,1 / 2,2 / 3,4 / 2,6 / 3,8 / 4,9 / 6,5")
    assert_holds(series := one(path, repeated_times=how), expected)
    assert "2 row(s)" in series.summary()["notes"][0]


def test_repeats_in_a_file_that_starts_with_the_newest(tmp_path):
    path = table(tmp_path, "t,v / 4,9 / 3,8 / 3,6 / 2,2 / 1,1")
    assert_holds(one(path, repeated_times="first"), [1, 2, 8, 9])
    assert_holds(one(path, repeated_times="keep"), [1, 2, 6, 8, 9])


def test_rows_out_of_order_cannot_be_kept(tmp_path):
    with pytest.raises(qrc.InputError, match=r"line 5 \(2\) is out of order"):
        one(table(tmp_path, "t,v / 1,1 / 3,2 / 3,4 / 2,6 / 4,8 / 5,3"), repeated_times="keep")


def test_a_clock_too_coarse_for_its_rows(tmp_path):
    series = one(saved(tmp_path, {"t": np.arange(400) // 4, "v": wave(400)}), repeated_times="keep")
    assert_holds(series, wave(400))
    assert series.cadence == pytest.approx(0.25, 0.01)


@pytest.mark.parametrize("choice", [{"repeated_times": "mean"}, {"spacing": "rows"}])
def test_options_for_times_need_times(tmp_path, choice):
    with pytest.raises(qrc.InputError, match=rf"`Choices\.{next(iter(choice))}` does not apply"):
        one(saved(tmp_path, {"v": wave(9)}), **choice)


@pytest.mark.parametrize(
    ("rate", "digits"), [(360, 3), (256, 3), (400, 3), (512, 3), (30, 2), (44_100, 5), (48_000, 5)]
)
def test_rounded_times_give_their_rate(tmp_path, rate, digits):
    series = one(saved(tmp_path, {"time": (np.arange(300) / rate).round(digits), "v": wave(300)}))
    assert_holds(series, wave(300))
    assert series.cadence == pytest.approx(1 / rate, 1e-9)


@given(st.floats(2.1, 12), st.floats(0, 1000), st.integers(30, 150))
def test_rounded_times_keep_a_gap(units, start, lost):
    times, values = ((start + units * np.arange(200)) / 1000).round(3), wave(200)
    values[lost : lost + 3] = NAN
    series = as_series(pd.Series(values, times).dropna())
    assert_holds(series, values)
    assert series.cadence == pytest.approx(units / 1000, 0.03)


def test_rounding_that_looks_like_gaps_is_asked_about(tmp_path):
    path = saved(tmp_path, {"time": (np.arange(90) / 60).round(2), "v": wave(90)})
    with pytest.raises(qrc.InputError, match=r'line 3.*spacing="rows".*spacing="times"'):
        one(path)
    assert_holds(series := one(path, spacing="rows"), wave(90))
    assert series.cadence == pytest.approx(1 / 60, 0.01)
    assert one(path, spacing="times").cadence == pytest.approx(0.01)


def test_a_count_that_skips_at_regular_turns_has_gaps(tmp_path):
    steps = np.flatnonzero(np.arange(95) % 10 < 9)
    assert one(saved(tmp_path, {"step": steps, "v": wave(86)})).summary()["gaps"] == 9


def test_uneven_times_are_named_and_the_advice_keeps_their_order(tmp_path):
    times = np.random.default_rng(0).choice([2, 3], 200).cumsum()
    path = saved(tmp_path, pd.DataFrame({"time": times, "v": wave(200)})[::-1])
    with pytest.raises(qrc.InputError, match=r'no regular cadence.*line \d+.*spacing="rows"'):
        one(path)
    assert_holds(one(path, spacing="rows"), wave(200))


def test_a_folder_takes_the_same_options(tmp_path):
    table(tmp_path, "t,v / 1,1 / 2,2 / 2,4 / 3,9", "u/a.csv")
    assert read_signals(tmp_path, Choices(repeated_times="mean")).signals.tolist() == [[1, 3, 9]]
