"""Light curves, in FITS files and in tables."""

import shutil

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time

import qrc_hw as qrc
from qrc_hw.datasets import read_series, read_signals
from tests.datasets.samples import NAN, SECONDS, SIGNALS, light_curve, saved

TIMES, FLUX = 1400 + np.arange(7) / 720, np.array([40.0, 44, 36, 42, 38, 40, 40])


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize("kind", ["f8", "i2", "u4"])
def test_flags_of_any_type(tmp_path, kind, name):
    flags = np.array([0, 0, 8, 64, 0, 0, 0], kind)  # 64, a cosmic ray, does no harm
    path = light_curve(tmp_path / name, {"TIME": TIMES, "FLUX": FLUX, "QUALITY": flags})
    np.testing.assert_allclose(read_series(path)[0].values[:, 0], [1, 1.1, NAN, 1.05, 0.95, 1, 1])


def test_astropys_times_in_two_parts(tmp_path):
    times = Time(2_460_000.4 + 0.05 * np.arange(7), format="jd")
    Table({"time": times, "flux": FLUX}).write(tmp_path / "a.fits")
    (series,) = read_series(tmp_path / "a.fits")
    np.testing.assert_allclose(series.values[:, 0], FLUX / 40)
    assert series.cadence == pytest.approx(0.05)


def test_a_flux_around_zero_is_not_divided(tmp_path):
    path = light_curve(tmp_path / "a.fits", {"TIME": TIMES, "FLUX": FLUX - 40})
    assert np.array_equal(read_series(path)[0].values[:, 0], FLUX - 40)


@pytest.mark.parametrize("spelling", ["{:d}", "{:b}"])
def test_fits_and_lightkurves_csv_give_the_same_samples(tmp_path, spelling):
    flags, flux = [0, 64, 512, 1024, 16_384, 0, 0], FLUX / 40
    path = light_curve(tmp_path / "a.fits", {"TIME": TIMES, "FLUX": flux, "QUALITY": flags})
    columns = {"time": TIMES, "flux": flux, "flux_err": 0.01 * flux}
    frame = pd.DataFrame(columns | {"quality": map(spelling.format, flags)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for series in read_series(path, tmp_path / "a.csv"):
        np.testing.assert_allclose(series.values[:, 0], [1, 1.1, NAN, 1.05, NAN, 1, 1])


def test_the_same_sector_twice_is_named(tmp_path):
    first = light_curve(tmp_path / "dim" / "a.fits", {"TIME": TIMES, "FLUX": FLUX})
    second = shutil.copy(first, first.with_name("copy.fits"))
    with pytest.raises(qrc.InputError, match=r"copy.fits repeats times of star that .*a.fits"):
        read_series(first, second)
    with pytest.raises(qrc.InputError, match=r"copy.fits repeats the light curve in .*a.fits"):
        read_signals(tmp_path)


def test_missing_and_flagged_values_stay_gaps(tmp_path):
    flux = np.where(np.arange(9) == 2, np.nan, SIGNALS[0])
    frame = pd.DataFrame(
        {
            "time": SECONDS,
            "flux": flux,
            "flux_err": SIGNALS[1],
            "sap_flux": SIGNALS[2],
            "quality": np.eye(9)[5],
        }
    )
    (series,) = read_series(saved(tmp_path, frame))
    assert np.flatnonzero(~series.present).tolist() == [2, 5] and "2 gap(s)" in series.source


@pytest.mark.parametrize(
    ("mission", "flags", "gaps"),
    [("Kepler", "SAP_QUALITY", [1, 10]), ("TESS", "QUALITY", [1, 3, 10, 12])],
)
def test_fits_quarters_are_flagged_normalised_and_stitched(tmp_path, mission, flags, gaps):
    for quarter, level in enumerate((100, 7000)):
        columns = {
            "TIME": SECONDS + 2.25 * quarter,
            "PDCSAP_FLUX": level * (9 + SIGNALS[0]),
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


def test_an_image_is_refused_for_having_no_table(tmp_path):
    fits.PrimaryHDU(np.ones((4, 4))).writeto(tmp_path / "image.fits")
    with pytest.raises(qrc.InputError, match="light curve: it has no table"):
        read_series(tmp_path / "image.fits")
