import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from tests.datasets.samples import saved, written

X = np.random.default_rng(0).normal(size=(6, 9)).round(3)
Y = ["up", "down"] * 3
TIMES = (0.5 + 0.25 * np.arange(9)).round(2)
FRAME = pd.DataFrame(X, columns=[f"t_{i}" for i in range(9)])
SPELLINGS = [
    {},
    {"sep": ";", "decimal": ","},
    {"sep": "\t", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (FRAME.assign(Label=Y), {}),
        (FRAME.assign(CLASS=Y).set_axis([5, 3, 0, 9, 1, 2]), {"index": True}),
        (pd.DataFrame(X).assign(kind=Y), {"index": True}),
        (FRAME.assign(y=Y), {"header": False}),
        (FRAME.assign(y=Y), {"header": False, "index": True}),
        (FRAME.assign(label=Y, id=[7, 7, 8, 8, 9, 9]), {}),
        (
            pd.DataFrame(
                {"Time (s)": TIMES}
                | {f"{y}_{i}": x for i, (x, y) in enumerate(zip(X, Y, strict=True))}
            ),
            {},
        ),
    ],
)
def test_labelled_tables(tmp_path, frame, options, spelling):
    data = read_signals(saved(tmp_path, frame, **options, **spelling))
    assert np.array_equal(data.signals, X) and data.labels.tolist() == Y
    assert "6 signal(s) of 9 samples" in data.source


def test_an_index_is_neither_label_nor_sample(tmp_path):
    data = read_signals(
        saved(tmp_path, FRAME.assign(y=[1, 1, 1, 2, 2, 2]), header=False, index=True)
    )
    assert np.array_equal(data.signals, X) and data.labels.tolist() == list("111222")


def test_ambiguous_tables_name_the_option_that_settles_them(tmp_path):
    bare = saved(tmp_path, FRAME, header=False)
    with pytest.raises(qrc.InputError, match=r'layout="rows".*layout="columns"'):
        read_signals(bare)
    assert np.array_equal(read_signals(bare, Choices(layout="columns")).signals, X.T)
    with pytest.raises(qrc.InputError, match="no labels were found"):
        read_signals(bare, Choices(layout="rows")).required_labels()
    both = saved(tmp_path, FRAME.assign(t_0=[1, 2] * 3, y=[0, 0, 0, 1, 1, 1]), header=False)
    with pytest.raises(qrc.InputError, match=r"column 1, column 10; choose with .*label_column="):
        read_signals(both)
    assert read_signals(both, Choices(label_column="10")).labels.tolist() == list("000111")


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y)
    data = read_signals(tmp_path / "a.npz")
    assert np.array_equal(data.signals, X) and data.labels.tolist() == Y
    np.savez(tmp_path / "b.npz", time=TIMES, volts=X[0])
    assert read_series(tmp_path / "b.npz")[0].values[:, 0].tolist() == X[0].tolist()
    np.save(tmp_path / "c.npy", X.reshape(3, 2, 9))
    with pytest.raises(qrc.InputError, match="layout="):
        read_signals(tmp_path / "c.npy")
    assert read_signals(tmp_path / "c.npy", Choices(layout="columns")).signals.shape == (3, 9, 2)
    np.save(tmp_path / "d.npy", np.array([{}]))
    with pytest.raises(qrc.InputError, match="never loaded"):
        read_signals(tmp_path / "d.npy")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.csv"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    {"a.npy": np.save, "a.npz": np.savez, "a.csv": lambda p, x: np.savetxt(p, x, delimiter=",")}[
        name
    ](path, X)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(qrc.InputError, match="cut short"):
        read_signals(path, Choices(layout="rows"))


def tektronix(values, stated=9):
    notes = [f"Record Length,{stated:e}", "Source,CH2", *[","] * 20]
    return "".join(f"{n},,{t:12.6f},{v},\n" for n, t, v in zip(notes, TIMES, values, strict=False))


def test_a_folder_of_scope_captures(tmp_path):
    for index, (x, y) in enumerate(zip(X, Y, strict=True)):
        written(tmp_path, tektronix(x), f"{y}/F{index}.CSV")
    written(tmp_path, "notes", "README.txt")
    data = read_signals(tmp_path)
    assert np.array_equal(data.signals, [*X[1::2], *X[::2]]) and data.labels.tolist() == sorted(Y)
    written(tmp_path, tektronix(X[0], 2500), "up/short.csv")
    with pytest.raises(qrc.InputError, match="cut short: 9 of 2,500"):
        read_signals(tmp_path)


def test_rigol_counts_samples_and_states_their_interval(tmp_path):
    rows = "".join(f"{i},{a},{b},\n" for i, (a, b) in enumerate(zip(*X[:2], strict=True)))
    path = written(tmp_path, "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-3e-07,5e-10\n" + rows)
    with pytest.raises(qrc.InputError, match=r"'CH1'.*'CH2'.*columns="):
        read_series(path)
    (series,) = read_series(path, choices=Choices(["ch2"]))
    assert series.values[:, 0].tolist() == X[1].tolist() and series.cadence == pytest.approx(5e-10)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"])
def test_dates_in_any_spelling_and_order(tmp_path, spelling):
    dates = pd.date_range("2026-01-28", periods=10).delete(4).strftime(spelling)
    (series,) = read_series(saved(tmp_path, pd.DataFrame({"when": dates, "level": X[0]})[::-1]))
    np.testing.assert_array_equal(series.values[:, 0], np.insert(X[0], 4, np.nan))


@pytest.mark.parametrize("first", ["2026-01-01,oops", "1,oops", "#DIV/0!,4", "1,#NAME?"])
def test_a_faulty_first_row_is_not_lost_as_a_heading_or_comment(tmp_path, first):
    rows = [f"{'2026-01-0' * ('-' in first)}{day},{day % 3}.5" for day in range(2, 9)]
    with pytest.raises(qrc.InputError, match=r"line 2, .* is not a number"):
        read_series(written(tmp_path, "\n".join(["time,level", first, *rows])))


def test_missing_and_flagged_values_stay_gaps(tmp_path):
    flux = np.where(np.arange(9) == 2, np.nan, X[0])
    frame = pd.DataFrame(
        {"time": TIMES, "flux": flux, "flux_err": X[1], "sap_flux": X[2], "quality": np.eye(9)[5]}
    )
    (series,) = read_series(saved(tmp_path, frame))
    assert np.flatnonzero(~series.present).tolist() == [2, 5] and "2 gap(s)" in series.source


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": TIMES**3, "x": X[0]}, "no regular cadence"),
        ({"t": np.sort([*TIMES[1:], 1.0]), "x": X[0]}, "occurs more than once"),
        ({"time": TIMES}, "only times"),
        ({"a": np.arange(9)}, "only times"),
    ],
)
def test_unusable_series_are_named(tmp_path, columns, message):
    with pytest.raises(qrc.InputError, match=message):
        read_series(saved(tmp_path, pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("mission", "flags", "gaps"),
    [("Kepler", "SAP_QUALITY", [1, 10]), ("TESS", "QUALITY", [1, 3, 10, 12])],
)
def test_fits_quarters_are_flagged_normalised_and_stitched(tmp_path, mission, flags, gaps):
    for quarter, level in enumerate((100, 7000)):
        columns = {
            "TIME": TIMES + 2.25 * quarter,
            "PDCSAP_FLUX": level * (9 + X[0]),
            flags: np.array([0, 32, 0, 128, *[0] * 5]),
        }
        table = fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), names=list(columns)))
        primary = fits.PrimaryHDU(header=fits.Header({"OBJECT": "star", "TELESCOP": mission}))
        fits.HDUList([primary, table]).writeto(tmp_path / f"{quarter}.fits")
    (series,) = read_series(tmp_path / "1.fits", tmp_path / "0.fits")
    assert np.flatnonzero(~series.present).tolist() == gaps
    np.testing.assert_allclose(series.values[:9], series.values[9:])
    assert np.nanmedian(series.values) == pytest.approx(1)
    (tmp_path / "0.fits").write_bytes((tmp_path / "0.fits").read_bytes()[:5800])
    with pytest.raises(qrc.InputError, match="not a whole FITS"):
        read_series(tmp_path / "0.fits")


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
