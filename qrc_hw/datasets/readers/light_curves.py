"""Kepler, K2 and TESS light curves: FITS files, and the quality flags that tables have too."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import Times, regular_series
from qrc_hw.datasets.readers.samples import checked_samples
from qrc_hw.errors import InputError, QrcError
from qrc_hw.storage.files import read_bytes
from qrc_hw.storage.tables.cells import MISSING, plain_name

FITS_SUFFIXES = (".fits", ".fit", ".fts")

# lightkurve 2.6's default masks: pointing, safe mode, momentum dumps, manual exclusion and more.
_UNUSABLE = {"Kepler": 1_130_799, "TESS": 17_087}
_KEPLER_CADENCES = (0.0204336, 0.00068112)  # in days; none of TESS's is within 1% of these


class _Quarter(NamedTuple):
    """The light curve of one file: a Kepler quarter, a K2 campaign or a TESS sector."""

    path: Path
    read: str
    times: np.ndarray
    fluxes: np.ndarray
    left_out: list[str]
    notes: list[str]


def read_light_curves(paths: Sequence[Path], choices: Choices) -> list[Series]:
    """Read FITS files, and stitch those of each star into one series.

    A flux that is not centred on 0 is divided by its file's median.
    """
    stars = defaultdict(list)
    for path in paths:
        star, quarter = _read(path, choices)
        stars[star].append(quarter)
    return [_stitched(star, quarters, choices) for star, quarters in stars.items()]


def _stitched(star: str, quarters: list[_Quarter], choices: Choices) -> Series:
    """One star's quarters as one series."""
    quarters.sort(key=lambda quarter: np.nanmin(quarter.times))
    for earlier, later in pairwise(quarters):
        if np.nanmin(later.times) <= np.nanmax(earlier.times):
            raise InputError(
                f"{later.path} repeats times of {star} that {earlier.path} has too, as the same "
                "sector or quarter twice would; leave one of them out"
            )
    kinds = {quarter.read: quarter.path for quarter in quarters}
    if len({read.endswith("median") for read in kinds}) > 1:
        listed = "; ".join(f"{path} has {read}" for read, path in kinds.items())
        raise InputError(f"the files of {star} are on different scales: {listed}")
    fluxes = np.concatenate([quarter.fluxes for quarter in quarters])
    times = np.concatenate([quarter.times for quarter in quarters])
    read = f"{' and '.join(kinds)}, from {len(quarters)} file(s)"
    left_out = [remark for quarter in quarters for remark in quarter.left_out]
    notes = [note for quarter in quarters for note in quarter.notes]
    when = Times(times, place=lambda row: f"row {row + 1:,} ({times[row]:.12g})")
    return regular_series(
        star, read, fluxes[:, None], when, choices, left_out=left_out, notes=notes
    )


def _read(path: Path, choices: Choices) -> tuple[str, _Quarter]:
    """The name of a FITS file's star, and its light curve."""
    (header, table), columns = _first_table(path), choices.columns
    wanted = [plain_name(name) for name in columns] or ["pdcsap flux", "flux", "sap flux"]
    flux = next((name for name in wanted if name in table and table[name].ndim == 1), None)
    if "time" not in table or flux is None or len(columns) > 1:
        raise InputError(
            f"{path} needs a time and one flux (`Choices.columns`); it has {', '.join(table)}"
        )
    # Astropy keeps a time in two parts, whose sum is the Julian date.
    times = table["time"].astype(float).reshape(len(table[flux]), -1).sum(axis=1)
    fluxes, read, left_out = table[flux].astype(float), flux.upper().replace(" ", "_"), list[str]()
    if names := {"quality", "sap quality"} & table.keys():
        flags = {name: np.nan_to_num(table[name]).astype(np.int64) for name in names}
        flagged, left_out = flagged_rows(flags, times, header.get("TELESCOP", ""))
        fluxes[flagged] = np.nan
    marked, notes = checked_samples(fluxes[:, None], choices, lambda n, _: f"{path}, row {n + 1:,}")
    fluxes = marked[:, 0]
    if not (np.isfinite(fluxes) & np.isfinite(times)).any():
        raise InputError(f"{path}: {read} has no usable values")
    if np.nanquantile(fluxes, 0.1) > 0:
        fluxes, read = fluxes / np.nanmedian(fluxes), f"{read} over its median"
    return header.get("OBJECT") or path.name, _Quarter(path, read, times, fluxes, left_out, notes)


def _first_table(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    """A FITS file's star and telescope, and its columns of numbers by their plain names."""
    try:
        from astropy.io import fits
    except ImportError:
        raise QrcError('FITS files need Astropy: in the clone, pip install ".[fits]"') from None
    data = read_bytes(path)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", message=".*truncated.*")
            with fits.open(io.BytesIO(data)) as units:
                unit = next(u for u in units if isinstance(u, fits.BinTableHDU | fits.TableHDU))
                cards = {**unit.header, **units[0].header}
                table = {plain_name(name): np.array(unit.data[name]) for name in unit.data.names}
    except (OSError, StopIteration, AttributeError, TypeError, ValueError, Warning) as error:
        raise InputError(
            f"{path} is not a whole FITS light curve: {str(error) or 'it has no table'}"
        ) from error
    header = {key: str(cards[key]) for key in ("OBJECT", "TELESCOP") if cards.get(key)}
    return header, {name: a for name, a in table.items() if a.size and a.dtype.kind in "biuf"}


def flagged_rows(
    flags: Mapping[str, np.ndarray], times: np.ndarray, telescope: str = ""
) -> tuple[np.ndarray, list[str]]:
    """Which rows of a light curve have a bad quality flag, and a remark if there are any.

    Args:
        flags: the columns "quality" and "sap quality", as whole numbers, as far as there are any.
        telescope: as a FITS header names it. Without it, the cadence tells the missions apart.
    """
    if telescope:
        mission = "TESS" if "TESS" in telescope.upper() else "Kepler"
    else:
        cadence = np.median(np.diff(np.sort(times[np.isfinite(times)])).tolist() or [0])
        is_kepler = "sap quality" in flags or np.isclose(cadence, _KEPLER_CADENCES, 0.005).any()
        mission = "Kepler" if is_kepler else "TESS"
    flagged = np.any([bits & _UNUSABLE[mission] for bits in flags.values()], axis=0)
    if not flagged.any():
        return flagged, []
    return flagged, [f"{flagged.sum():,} row(s) with a bad {mission} quality flag"]


def written_flags(cells: np.ndarray) -> np.ndarray:
    """The quality flags in a column of text. lightkurve spells them in binary: 10000 is 16."""
    codes, distinct = pd.factorize(cells)
    spellings = [re.sub(r"[.,]0*$", "", cell.strip()) for cell in distinct]
    spellings = ["0" if cell.casefold() in MISSING else cell for cell in spellings]
    if not all(spelling.isdecimal() for spelling in spellings):
        spellings = [f"{abs(float(cell.replace(',', '.'))):.0f}" for cell in spellings]
    base = 2 if all(set(spelling) <= {"0", "1"} for spelling in spellings) else 10
    return np.array([int(spelling, base) % 2**32 for spelling in spellings])[codes]
