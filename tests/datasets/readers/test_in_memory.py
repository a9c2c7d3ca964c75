"""A series that is given as an array or a pandas object."""

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, as_series
from tests.datasets.samples import NAN, assert_holds, wave

DAYS = pd.date_range("2025-01-20", periods=40)
LEVELS, OTHERS = wave(40), 3 * wave(41)[1:]


def two_series(heading, names=("north", "south")):
    return pd.DataFrame({heading: np.repeat(names, 20), "ds": np.tile(DAYS[:20], 2), "y": LEVELS})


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
