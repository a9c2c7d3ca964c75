"""The same numbers come out of every kind of file, and damaged or oversized ones are refused."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt
from scipy.io import savemat

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from qrc_hw.storage import files
from qrc_hw.storage.files import MAX_FILE_BYTES
from qrc_hw.storage.tables import reading
from tests.datasets.samples import NAN, SIGNALS, assert_holds, one, saved, table, wave, written

WARMTH = [7.5, 2.5, NAN, 9.5, 4.5]
LOG = pd.DataFrame({"time": np.arange(5) / 4, "Wärme (°C)": WARMTH})
LEVELS = wave(24)
HOURS = pd.date_range("2025-10-25 20:00", periods=24, freq="h", tz="Europe/Oslo", name="time")


def old_excel(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("log")
    for row, cells in enumerate([LOG.columns, *LOG.dropna().to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


SAVERS = {
    "windows.csv": lambda path: LOG.to_csv(path, index=False, encoding="cp1252"),
    "unicode.txt": lambda path: LOG.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "packed.csv.gz": lambda path: LOG.to_csv(path, index=False),
    "book.xlsx": lambda path: LOG.to_excel(path, index=False),
    "book.xls": old_excel,
    "vectors.mat": lambda path: savemat(path, {"t": LOG.time.to_numpy(), "v": WARMTH, "fs": 4}),
    "struct.mat": lambda path: savemat(path, {"log": {"v": WARMTH}}, do_compression=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_one_series_from_every_kind_of_file(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_series(tmp_path / name)[0].values[:, 0], WARMTH)


@pytest.mark.parametrize("name", [name for name in SAVERS if not name.endswith(("csv", "txt"))])
def test_a_file_cut_short_is_named(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(qrc.InputError, match=name):
        read_series(path)


def test_two_sheets_of_numbers_need_the_option(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        LOG.to_excel(book, sheet_name="May", index=False)
        (2 * LOG).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(qrc.InputError, match=r"'May', 'June'; choose with `Choices\.sheet`"):
        read_series(path)
    (series,) = read_series(path, choices=Choices(sheet="june"))
    assert series.values[0, 0] == 15 and series.left_out == ["the sheet 'May'"]


def test_the_limit_holds_after_unpacking(tmp_path):
    piece, n_pieces = b"1\n" * 2**21, MAX_FILE_BYTES // 2**22 + 1
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(piece) * n_pieces)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
        book.writestr("sheet", "")
        book.filelist[0].file_size = MAX_FILE_BYTES + 1
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(qrc.InputError, match="unpacks to more than the limit of 256 MB"):
            read_series(tmp_path / name)


def test_one_long_row_cannot_make_a_table_huge(tmp_path):
    rows = ["1.5,2.5"] * 5000
    rows[100] = ",".join(["1"] * 20_000)
    with pytest.raises(qrc.InputError, match="5,000 rows of up to 20,000 columns"):
        read_signals(table(tmp_path, " / ".join(rows)))


def test_another_binary_file_gets_one_message(cli, tmp_path):
    (tmp_path / "a.mp3").write_bytes(bytes(range(256)))
    assert cli.error("forecast", "a.mp3").startswith("error: a.mp3 is not text")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"v": LEVELS}, HOURS).drop(HOURS[5])[::-1],
        pd.DataFrame({"at": HOURS.tz_localize(None), "v": LEVELS}).drop(5),
        pd.DataFrame({"month": pd.period_range("2020-01", periods=24, freq="M"), "v": LEVELS}).drop(
            5
        ),
        pd.DataFrame({"t": HOURS - HOURS[0], "v": pd.array(LEVELS, "Float64")}).drop(5),
        pd.DataFrame({"v": LEVELS.astype(str)}).replace(str(LEVELS[5]), "n/a"),
    ],
)
def test_a_series_in_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    assert_holds(one(tmp_path / "a.parquet"), np.where(np.arange(24) == 5, NAN, LEVELS))


@pytest.mark.parametrize("labels", [list("uvuv"), [3, 5, 3, 5], [True, False, True, False]])
def test_signals_in_parquet_are_as_in_csv(tmp_path, labels):
    signal, step = np.divmod(np.arange(24), 6)
    long = {"id": signal, "time": step, "v": LEVELS, "label": pd.Categorical(np.repeat(labels, 6))}
    wide = pd.DataFrame(LEVELS.reshape(4, 6)).add_prefix("t").assign(label=labels)
    for frame in (pd.DataFrame(long), wide):
        frame.to_parquet(tmp_path / "a.parquet")
        data, as_csv = read_signals(tmp_path / "a.parquet"), read_signals(saved(tmp_path, frame))
        assert np.array_equal(data.signals, LEVELS.reshape(4, 6))
        assert data.labels.tolist() == list(map(str, labels)) and data.summary() == as_csv.summary()


def test_parquet_that_is_too_large_or_nested(tmp_path, monkeypatch):
    pd.DataFrame({"v": [[1, 2], [3]]}).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(qrc.InputError, match="'v' has lists"):
        one(path)
    monkeypatch.setattr(reading, "MAX_CELLS", 47)
    pd.DataFrame({"t": range(24), "v": LEVELS}).to_parquet(path)
    with pytest.raises(qrc.InputError, match="24 rows of 2 columns; the limits"):
        one(path)


def labview(folder, x_columns, separator="\t", decimal=".", starts=(0,), stated=12):
    rows = [["LabVIEW Measurement"], ["Separator", {"\t": "Tab", ",": "Comma"}[separator]]]
    rows += [["X_Columns", x_columns], ["***End_of_Header***"]]
    for start, values in zip(starts, LEVELS.reshape(2, 12), strict=False):
        second = ["X_Value"] * (x_columns == "Multi")
        rows += [[""], ["Channels", 2], ["Samples", stated, stated], ["X0", start, start]]
        rows += [["Delta_X", 0.5, 0.5], ["***End_of_Header***"]]
        rows += [["X_Value", "Force", *second, "Strain", "Comment"]]
        for n, value in enumerate(values):
            time = "" if x_columns == "No" else start + n / 2
            rows.append([time, value, *[time] * len(second), -value, *["warm"] * (n == 0)])
    text = "\r\n".join(separator.join(map(str, row)) for row in rows)
    return written(folder, text.replace(".", decimal), "a.lvm")


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
@pytest.mark.parametrize("spelling", ["\t.", "\t,", ",."])
def test_labview(tmp_path, x_columns, spelling):
    path = labview(tmp_path, x_columns, *spelling, starts=(0, 7))
    with pytest.raises(
        qrc.InputError, match=r"could be column 2 \('Force'\), column . \('Strain'\);"
    ):
        one(path)
    assert_holds(series := one(path, columns="strain"), -np.insert(LEVELS, 12, [NAN, NAN]))
    assert series.cadence == 0.5


def test_labview_cut_short(tmp_path):
    with pytest.raises(qrc.InputError, match="cut short: 12 of 30 rows"):
        one(labview(tmp_path, "No", stated=30))
    with pytest.raises(qrc.InputError, match="not a whole LabVIEW file"):
        one(written(tmp_path, "LabVIEW Measurement\nSeparator\tTab\n", "a.lvm"))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "big.tsv", "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(qrc.InputError, match="over the limit"):
        read_signals(tmp_path / "big.tsv")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.csv"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    {"a.npy": np.save, "a.npz": np.savez, "a.csv": lambda p, x: np.savetxt(p, x, delimiter=",")}[
        name
    ](path, SIGNALS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(qrc.InputError, match="cut short"):
        read_signals(path, Choices(layout="rows"))


def test_the_real_files(shared):
    def one(pattern, **choices):
        return read_series(*(shared / "data").glob(pattern), choices=Choices(**choices))[0]

    assert "3,746 samples" in (k2 := one("*/EPIC*")).source and "43 gap(s)" in k2.source
    assert "68 gap(s)" in one("*/st_pic*").source
    assert one("*/0131799991.csv").present.sum() == 13_027
    assert one("*/*.fits").cadence == pytest.approx(0.020434, abs=2e-6)
    assert one("*/F0000CH2.CSV").values[[0, 3], 0].tolist() == [2.88, 2.72]
    assert one("*/DS1102E-B.csv").values[0, 0] == 4.4
    assert one("*/DS1054Z-A.csv", columns=["CH2"]).values[0, 0] == 0.96
    assert one("*/*.npy").values.shape == (10_093, 1)
    with pytest.raises(qrc.InputError, match="no regular cadence"):
        one("*/b21314.dat")
