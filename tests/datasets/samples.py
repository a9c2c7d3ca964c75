"""Small files for the readers' tests."""

import numpy as np
from astropy.io import fits
from astropy.table import Table

NAN = np.nan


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
