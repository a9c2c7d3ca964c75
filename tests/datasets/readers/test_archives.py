"""The files of the UCR/UEA and Monash archives."""

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from tests.datasets.samples import NAN, assert_holds, one, table

HEADER = "# about\n@problemName x\n@classLabel true Up down\n@data\n"
X, Y = np.random.default_rng(0).normal(size=(4, 6)).round(2), ["up", "down", "down", "up"]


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


def test_the_archives_own_files(shared):
    folder = shared / "data" / "ucr"
    ts, tsv = (read_signals(folder / f"GunPoint_TRAIN.{suffix}") for suffix in ("ts", "tsv"))
    assert np.array_equal(ts.signals, tsv.signals) and np.array_equal(ts.labels, tsv.labels)
    coffee = read_signals(folder / "Coffee_TRAIN.txt")
    assert np.array_equal(coffee.signals, np.loadtxt(folder / "Coffee_TRAIN.txt")[:, 1:])
    assert read_signals(folder / "BasicMotions_TRAIN.ts").signals.shape == (40, 100, 6)
    assert min(map(len, read_signals(folder / "PickupGestureWiimoteZ_TRAIN.ts").signals)) == 29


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


@pytest.mark.parametrize(
    ("frequency", "step"),
    [("half_hourly", "30 min"), ("10_minutes", "10 min"), ("quarterly", "3 month(s)")],
)
def test_the_monash_archive(tmp_path, frequency, step):
    header = f"# made up / @attribute name string / @attribute start date / @frequency {frequency}"
    rows = "P:2001-01-01 00-00-00:4,7,1 / Q:2003-01-01 00-00-00:2.5,?,8,3"
    path = table(tmp_path, f"{header} / @data / {rows}", "a.tsf")
    with pytest.raises(qrc.InputError, match=r"2 series \('P', 'Q'\)"):
        one(path)
    assert_holds(series := one(path, series="Q"), [2.5, NAN, 8, 3])
    assert series.time_step == step
    assert len(read_series(path, choices=Choices(series="all"))) == 2
