"""However a table spells its times, a missing step is a gap and nothing else is."""

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series
from tests.datasets.samples import NAN, SIGNALS, saved, table

WHOLE, GAPPED = [7.5, 2.5, 9.5, 4.5], [7.5, 2.5, 9.5, NAN, NAN, 4.5]


def timed(folder, heading, times):
    rows = [f"{time},{value}" for time, value in zip(times.split(";"), WHOLE, strict=True)]
    return table(folder, " / ".join([f"{heading},level", *rows]))


@pytest.mark.parametrize(
    ("heading", "times", "values", "step"),
    [
        ("Month", "1998 Nov;1998 Dec;1999 Jan;1999 Feb", WHOLE, "1 month(s)"),
        ("date", "Nov 1998;Dec 1998;Jan 1999;Apr 1999", GAPPED, "1 month(s)"),
        ("date", "1998-11-30;1998-12-31;1999-01-31;1999-04-30", GAPPED, "1 month(s)"),
        ("year,month", "1998,11;1998,12;1999,1;1999,4", GAPPED, "1 month(s)"),
        ("Year,Month", "1998,November;1998,December;1999,January;1999,April", GAPPED, "1 month(s)"),
        ("quarter", "1998Q3;1998Q4;1999Q1;1999Q4", GAPPED, "3 month(s)"),
        ("period", "Q3 1998;Q4 1998;Q1 1999;Q4 1999", GAPPED, "3 month(s)"),
        ("period", "1998M11;1998M12;1999M01;1999M04", GAPPED, "1 month(s)"),
        ("week", "2020-W52;2020-W53;2021-W01;2021-W04", GAPPED, "7 d"),
        ("yr,mo", "1998,11;1998,12;1999,1;1999,4", GAPPED, "1 month(s)"),
        ("date", "250227;250228;250301;250304", GAPPED, "1 d"),
        ("at", "20250227T220000;20250227T230000;20250228T000000;20250228T030000", GAPPED, "1 h"),
        ("time", "22:00;23:00;24:00;27:00", GAPPED, "1 h"),
        ("time", "00:59.0;00:59.5;01:00.0;01:01.5", GAPPED, "0.5 s"),
        ("t", "0 days 12:00:00;1 days 00:00:00;1 days 12:00:00;3 days 00:00:00", GAPPED, "12 h"),
        ("time", "23:00;23:30;00:00;00:30", WHOLE, "30 min"),
        ("time", "23:59:58;23:59:59;00:00:00;00:00:03", GAPPED, "1 s"),
        ("date", "2/17/25 6:00;2/17/25 7:00;2/17/25 8:00;2/17/25 11:00", GAPPED, "1 h"),
        (
            "when",
            "02/17/2025 10:00 PM;02/17/2025 11:00 PM;02/18/2025 12:00 AM;02/18/2025 03:00 AM",
            GAPPED,
            "1 h",
        ),
        ("date", "20250227;20250228;20250301;20250302", WHOLE, "1 d"),
        ("Date,Time", "30.04.25,22:00;30.04.25,23:00;01.05.25,00:00;01.05.25,03:00", GAPPED, "1 h"),
        (
            "date",  # the clocks go forward
            "2025-03-30T00:00+01:00;2025-03-30T01:00+01:00;"
            "2025-03-30T03:00+02:00;2025-03-30T04:00+02:00",
            WHOLE,
            "1 h",
        ),
    ],
)
def test_spellings_of_time(tmp_path, heading, times, values, step):
    (series,) = read_series(timed(tmp_path, heading, times))
    np.testing.assert_array_equal(series.values[:, 0], values)
    assert series.summary()["time_step"] == step


def test_dates_that_fit_two_orders_need_the_option(tmp_path):
    path = timed(tmp_path, "date", "01/11/2024;01/12/2024;01/01/2025;01/02/2025")
    assert read_series(path)[0].time_step == "1 month(s)"  # month first would leave 353 holes
    path = timed(tmp_path, "date", "01/01/2025;02/01/2025;03/01/2025;04/01/2025")
    assert read_series(path, choices=Choices(date_order="dmy"))[0].time_step == "1 d"
    assert read_series(path, choices=Choices(date_order="mdy"))[0].time_step == "1 month(s)"


def test_dates_that_cannot_be_read_do_not_close_their_gaps(tmp_path):
    path = timed(tmp_path, "Datum", "1. März 2025;2. März 2025;3. März 2025;6. März 2025")
    with pytest.raises(qrc.InputError, match=r'`Choices\.time_column`.*time_column="none"'):
        read_series(path)
    assert read_series(path, choices=Choices(time_column="none"))[0].values[:, 0].tolist() == WHOLE


def test_a_faulty_date_is_named(tmp_path):
    with pytest.raises(qrc.InputError, match=r"line 4, the times in column 1 .*time_column="):
        read_series(timed(tmp_path, "date", "2025-02-27;2025-02-28;2025-02-30;2025-03-01"))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"])
def test_dates_in_any_spelling_and_order(tmp_path, spelling):
    dates = pd.date_range("2026-01-28", periods=10).delete(4).strftime(spelling)
    (series,) = read_series(
        saved(tmp_path, pd.DataFrame({"when": dates, "level": SIGNALS[0]})[::-1])
    )
    np.testing.assert_array_equal(series.values[:, 0], np.insert(SIGNALS[0], 4, np.nan))
