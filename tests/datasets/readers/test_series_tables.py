"""Which column of a table is the series, and which rows belong to it."""

import calendar

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from tests.datasets.samples import (
    LABELS,
    NAN,
    SECONDS,
    SIGNALS,
    assert_holds,
    one,
    saved,
    table,
    wave,
    written,
)

DAYS = pd.date_range("2025-01-20", periods=40)
LEVELS, OTHERS = wave(40), 3 * wave(41)[1:]
WHOLE, GAPPED = [7.5, 2.5, 9.5, 4.5], [7.5, 2.5, 9.5, NAN, NAN, 4.5]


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


def tektronix(values, stated=9):
    notes = [f"Record Length,{stated:e}", "Source,CH2", *[","] * 20]
    return "".join(
        f"{n},,{t:12.6f},{v},\n" for n, t, v in zip(notes, SECONDS, values, strict=False)
    )


def test_a_folder_of_scope_captures(tmp_path):
    for index, (x, y) in enumerate(zip(SIGNALS, LABELS, strict=True)):
        written(tmp_path, tektronix(x), f"{y}/F{index}.CSV")
    written(tmp_path, "notes", "README.txt")
    data = read_signals(tmp_path)
    assert np.array_equal(
        data.signals, [*SIGNALS[1::2], *SIGNALS[::2]]
    ) and data.labels.tolist() == sorted(LABELS)
    written(tmp_path, tektronix(SIGNALS[0], 2500), "up/short.csv")
    with pytest.raises(qrc.InputError, match="cut short: 9 of 2,500"):
        read_signals(tmp_path)


def test_rigol_counts_samples_and_states_their_interval(tmp_path):
    rows = "".join(f"{i},{a},{b},\n" for i, (a, b) in enumerate(zip(*SIGNALS[:2], strict=True)))
    path = written(tmp_path, "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-3e-07,5e-10\n" + rows)
    with pytest.raises(qrc.InputError, match=r"'CH1'.*'CH2'.*`Choices\.columns`"):
        read_series(path)
    (series,) = read_series(path, choices=Choices(["ch2"]))
    assert series.values[:, 0].tolist() == SIGNALS[1].tolist() and series.cadence == pytest.approx(
        5e-10
    )


@pytest.mark.parametrize("first", ["2026-01-01,oops", "1,oops", "#DIV/0!,4", "1,#NAME?"])
def test_a_faulty_first_row_is_not_lost_as_a_heading_or_comment(tmp_path, first):
    rows = [f"{'2026-01-0' * ('-' in first)}{day},{day % 3}.5" for day in range(2, 9)]
    with pytest.raises(qrc.InputError, match=r"line 2, .* is not a number"):
        read_series(written(tmp_path, "\n".join(["time,level", first, *rows])))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": SECONDS**3, "x": SIGNALS[0]}, "no regular cadence"),
        ({"t": np.sort([*SECONDS[1:], 1.0]), "x": SIGNALS[0]}, "occurs more than once"),
        ({"time": SECONDS}, "only times"),
        ({"a": np.arange(9)}, "only times"),
    ],
)
def test_unusable_series_are_named(tmp_path, columns, message):
    with pytest.raises(qrc.InputError, match=message):
        read_series(saved(tmp_path, pd.DataFrame(columns)))


@pytest.mark.parametrize("cell", ['""', "", "NaN", "#N/A"])
def test_an_empty_cell_of_a_lone_column_is_a_gap(tmp_path, cell):
    (series,) = read_series(table(tmp_path, f"level / 7.5 / 2.5 / {cell} / 9.5 / 4.5"))
    np.testing.assert_array_equal(series.values[:, 0], [7.5, 2.5, NAN, 9.5, 4.5])
    assert "1 gap(s)" in series.source


def test_a_heading_that_is_a_number_needs_the_option(tmp_path):
    path = table(tmp_path, "0 / 7.5 / 2.5 / 9.5 / 4.5")
    with pytest.raises(qrc.InputError, match=r'header="yes".*header="no"'):
        read_series(path)
    assert read_series(path, choices=Choices(header="yes"))[0].values[:, 0].tolist() == WHOLE
    assert read_series(path, choices=Choices(header="no"))[0].values[:, 0].tolist() == [0, *WHOLE]


def test_a_pandas_series_of_whole_numbers(tmp_path):
    (series,) = read_series(table(tmp_path, ",0 / 1821,310 / 1822,125 / 1823,871 / 1824,475"))
    assert series.values[:, 0].tolist() == [310, 125, 871, 475] and series.cadence == 1


def test_settings_above_a_scopes_data_are_reported(tmp_path):
    settings = '"Offset =",0.5,2 / "Probe","A","B" / "Range =",5,20 / "Time (s)","Volts","Volts"'
    rows = " / ".join(f"{5 * n}E-7,{value},{n % 2}" for n, value in enumerate(WHOLE))
    (series,) = read_series(table(tmp_path, f"{settings} / {rows}"), choices=Choices(["2"]))
    assert series.values[:, 0].tolist() == WHOLE and series.cadence == pytest.approx(5e-7)
    assert series.left_out == ["the title or settings down to line 3", "column 3 ('Volts')"]
