import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import read_signals
from qrc_hw.storage import files

HEADER = "# about\n@problemName x\n@classLabel true Up down\n@data\n"


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_signals(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "1\t0.5\t-1.25\t3\n2\t4\t5.5\t6e-1\n",
        "   1.0000000e+00   0.5  -1.25 3\n   2.0000000e+00   4 5.5  0.6",
        "\ufeff1,0.5,-1.25,3\r\n\r\n,,,\r\n2,4,5.5,0.6\r\n",
        "1;0,5;-1,25;3\n2;4;5,5;0,6\n",
        'My data,,,\n\n"class","a","b","c"\n"1","0.5","-1.25","3"\n"2","4","5.5","0.6"\n',
        "# note\n1, 0.5, -1.25, 3,\n2, 4, 5.5, 0.6,\n",
    ],
)
def test_label_first_tables_however_they_are_saved(tmp_path, text):
    data = read(tmp_path, "set.txt", text)
    assert data.signals.tolist() == [[0.5, -1.25, 3], [4, 5.5, 0.6]]
    assert data.labels.tolist() == ["1", "2"]


def test_ts_with_channels_and_unequal_lengths(tmp_path):
    data = read(tmp_path, "set.TS", HEADER + "1,2:3,4:up\n\n5,6,7:8,9,0:down\n")
    assert [s.tolist() for s in data.signals] == [[[1, 3], [2, 4]], [[5, 8], [6, 9], [7, 0]]]
    assert data.labels.tolist() == ["Up", "down"]


def test_trailing_nan_is_padding(tmp_path):
    data = read(tmp_path, "set_TRAIN.tsv", "1\t1\t2\tNaN\n2\t3\t4\t5\n")
    assert [s.tolist() for s in data.signals] == [[1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ts", HEADER + "1,x,3:Up\n", "line 5: 'x' is not a number"),
        ("a.ts", HEADER + "1,2:Up\n1,2", "line 6: no label"),
        ("a.ts", HEADER + "1,2:left\n", "'left' is not among"),
        ("a.ts", "@equalLength true\n" + HEADER + "1,2:Up\n1:down\n", "line 7: 1 samples"),
        ("a.ts", HEADER, "no signals"),
        ("a_TEST.tsv", "1\t1\toops\t3\n2\t1\t2\t3\n", "line 1, column 3: 'oops'"),
        ("a_TEST.tsv", "cat\t1\t2\nCat\t1\t2\n", "differ only in letter case"),
        ("a_TEST.csv", "1;0,5;2.180\n2;0,25;3.140\n", "'2.180' is not a number"),
        ("a_TEST.tsv", "1\t0.5\t2,180\n2\t0.25\t3,140\n", "'2,180' is not a number"),
        ("a_TEST.tsv", "\n\n", "is empty"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, name, text, message):
    with pytest.raises(qrc.InputError, match=message):
        read(tmp_path, name, text)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "big.tsv", "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(qrc.InputError, match="over the limit"):
        read_signals(tmp_path / "big.tsv")


def test_the_archives_own_files(shared):
    folder = shared / "data" / "ucr"
    ts, tsv = (read_signals(folder / f"GunPoint_TRAIN.{suffix}") for suffix in ("ts", "tsv"))
    assert np.array_equal(ts.signals, tsv.signals) and np.array_equal(ts.labels, tsv.labels)
    coffee = read_signals(folder / "Coffee_TRAIN.txt")
    assert np.array_equal(coffee.signals, np.loadtxt(folder / "Coffee_TRAIN.txt")[:, 1:])
    assert read_signals(folder / "BasicMotions_TRAIN.ts").signals.shape == (40, 100, 6)
    assert min(map(len, read_signals(folder / "PickupGestureWiimoteZ_TRAIN.ts").signals)) == 29
