"""Small files for the readers' tests."""

import numpy as np
import pandas as pd
from astropy.io import fits
from astropy.table import Table

from qrc_hw.datasets import Choices, read_series

NAN = np.nan
SIGNALS = np.random.default_rng(0).normal(size=(6, 9)).round(3)
LABELS = ["up", "down"] * 3
SECONDS = (0.5 + 0.25 * np.arange(9)).round(2)


def wave(length):
    """Samples that neither rise nor repeat."""
    return (20 + 5 * np.sin(0.7 * np.arange(length))).round(3)


def saved(folder, columns, name="a.csv", **options):
    pd.DataFrame(columns).to_csv(folder / name, **{"index": False} | options)
    return folder / name


def one(path, **choices):
    (series,) = read_series(path, choices=Choices(**choices))
    return series


def assert_holds(series, expected):
    np.testing.assert_array_equal(series.values[:, 0], expected)


def written(folder, text, name="a.csv"):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    (folder / name).write_text(text)
    return folder / name


def table(folder, rows, name="a.csv"):
    """`rows` has a slash between spaces for each line end."""
    return written(folder, rows.replace(" / ", "\n") + "\n", name)


def light_curve(path, columns, star="star", telescope="TESS"):
    primary = fits.PrimaryHDU(header=fits.Header({"OBJECT": star, "TELESCOP": telescope}))
    path.parent.mkdir(exist_ok=True, parents=True)
    fits.HDUList([primary, fits.table_to_hdu(Table(columns))]).writeto(path)
    return path
