"""Kepler, K2 and TESS light curves as MAST serves them."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qrc_hw.datasets.series import Series, regular_series
from qrc_hw.errors import InputError, QrcError
from qrc_hw.tables import require_file

FITS_SUFFIXES = (".fits", ".fit")
# Flags for cadences that are unusable: pointing, safe mode, momentum dumps, manual exclusion and,
# for Kepler, detector anomalies, no fine point, no data and thruster firings.
_BAD_TESS = 1 | 2 | 4 | 8 | 32 | 128
_BAD_KEPLER = 1 | 2 | 4 | 8 | 32 | 256 | 1 << 14 | 1 << 15 | 1 << 16 | 1 << 20


class _Quarter(NamedTuple):
    column: str
    times: np.ndarray
    fluxes: np.ndarray
    n_flagged: int


def read_light_curves(paths: Sequence[Path], columns: Sequence[str]) -> list[Series]:
    """A series for each star. Each file's flux is divided by its own median."""
    stars = defaultdict(list)
    for path in paths:
        star, quarter = _read(path, columns)
        stars[star].append(quarter)
    curves = []
    for star, quarters in stars.items():
        read = (
            f"{quarters[0].column} of {len(quarters)} file(s), each over its median; "
            f"{sum(quarter.n_flagged for quarter in quarters):,} row(s) have a bad quality flag"
        )
        fluxes, times = (
            np.concatenate([getattr(q, part) for q in quarters]) for part in ("fluxes", "times")
        )
        curves.append(regular_series(star, read, fluxes[:, None], times))
    return curves


def _read(path: Path, columns: Sequence[str]) -> tuple[str, _Quarter]:
    try:
        from astropy.io import fits
    except ImportError:
        raise QrcError('FITS files need Astropy: in the clone, pip install ".[fits]"') from None
    require_file(path)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", message=".*truncated.*")
            with path.open("rb") as file, fits.open(file, memmap=False) as units:
                header, table = units[0].header, units[1].data
                names = [name.upper() for name in table.names]
    except (OSError, IndexError, AttributeError, TypeError, ValueError, Warning) as error:
        raise InputError(f"{path} is not a whole FITS light curve: {error}") from error

    wanted = [name.upper() for name in columns] or ["PDCSAP_FLUX", "FLUX", "SAP_FLUX"]
    column = next((name for name in wanted if name in names), None)
    if "TIME" not in names or column is None or table[column].ndim != 1 or len(columns) > 1:
        raise InputError(f"{path} needs TIME and one flux (--column); it has {', '.join(names)}")
    fluxes, flagged = np.array(table[column], float), np.zeros(len(table), bool)
    bad = _BAD_TESS if "TESS" in str(header.get("TELESCOP", "")).upper() else _BAD_KEPLER
    for flags in {"QUALITY", "SAP_QUALITY"} & set(names):
        flagged |= table[flags] & bad != 0
    fluxes[flagged] = np.nan
    if np.isnan(fluxes).all() or not (median := np.nanmedian(fluxes)) > 0:
        raise InputError(f"{path}: {column} has no usable values with a positive median")
    quarter = _Quarter(column, np.array(table["TIME"], float), fluxes / median, int(flagged.sum()))
    return str(header.get("OBJECT") or path.name), quarter
