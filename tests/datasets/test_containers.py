"""The same numbers come out of every kind of file, and oversized ones are refused."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt
from scipy.io import savemat

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from qrc_hw.storage.files import MAX_FILE_BYTES
from tests.datasets.samples import NAN, table

LEVELS = [7.5, 2.5, NAN, 9.5, 4.5]
FRAME = pd.DataFrame({"time": np.arange(5) / 4, "Wärme (°C)": LEVELS})
X, Y = np.random.default_rng(0).normal(size=(4, 6)).round(2), ["up", "down", "down", "up"]


def old_excel(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("log")
    for row, cells in enumerate([FRAME.columns, *FRAME.dropna().to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


SAVERS = {
    "windows.csv": lambda path: FRAME.to_csv(path, index=False, encoding="cp1252"),
    "unicode.txt": lambda path: FRAME.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "packed.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "book.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "book.xls": old_excel,
    "vectors.mat": lambda path: savemat(path, {"t": FRAME.time.to_numpy(), "v": LEVELS, "fs": 4}),
    "struct.mat": lambda path: savemat(path, {"log": {"v": LEVELS}}, do_compression=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_one_series(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_series(tmp_path / name)[0].values[:, 0], LEVELS)


@pytest.mark.parametrize("name", [name for name in SAVERS if not name.endswith(("csv", "txt"))])
def test_a_file_cut_short_is_named(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(qrc.InputError, match=name):
        read_series(path)


def test_two_sheets_of_numbers_need_the_option(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="May", index=False)
        (2 * FRAME).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(qrc.InputError, match=r"'May', 'June'; choose with Choices\(sheet="):
        read_series(path)
    (series,) = read_series(path, choices=Choices(sheet="june"))
    assert series.values[0, 0] == 15 and series.left_out == ["the sheet 'May'"]


def test_matlab_signals_with_a_cell_array_of_labels(tmp_path):
    savemat(tmp_path / "a.mat", {"X": X, "y": np.array(Y, object)})
    data = read_signals(tmp_path / "a.mat")
    assert np.array_equal(data.signals, X) and data.labels.tolist() == Y


@pytest.mark.parametrize("place", [0, 6])
def test_arff_declares_where_its_class_is(tmp_path, place):
    attributes = [f"@ATTRIBUTE att{n} NUMERIC" for n in range(6)]
    attributes.insert(place, "@attribute kind {3,5}")
    rows = [
        ",".join(map(str, np.insert(x.astype(object), place, y)))
        for x, y in zip(X, "3553", strict=True)
    ]
    path = table(tmp_path, " / ".join(["@relation r", *attributes, "@data", *rows]), "r_TRAIN.arff")
    data = read_signals(path)
    assert np.array_equal(data.signals, X) and data.labels.tolist() == list("3553")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("@equalLength true / @seriesLength 3", "5,6,8:u / 7,1,?:v"),
        ("@timeStamps true", "(10,5),(20,6),(30,8):u / (10,7),(20,1):v"),
    ],
)
def test_ts_with_padding_or_regular_stamps(tmp_path, header, rows):
    data = read_signals(
        table(tmp_path, f"{header} / @classLabel true u v / @data / {rows}", "a.ts")
    )
    assert [signal.tolist() for signal in data.signals] == [[5, 6, 8], [7, 1]]


def test_labels_in_an_npz(tmp_path):
    np.savez(tmp_path / "hot.npz", X=X, y=np.eye(3)[[2, 0, 1, 2]])
    assert read_signals(tmp_path / "hot.npz").labels.tolist() == list("2012")
    np.savez(tmp_path / "objects.npz", X=X, y=np.array(Y, object))
    with pytest.raises(qrc.InputError, match=r"y\.astype\(str\)"):
        read_signals(tmp_path / "objects.npz")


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
