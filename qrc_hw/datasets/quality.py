"""The quality flags of Kepler, K2 and TESS light curves, in FITS files and in tables alike."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from qrc_hw.storage.tables.cells import MISSING

# lightkurve 2.6's default masks: pointing, safe mode, momentum dumps, manual exclusion and more.
_UNUSABLE = {"Kepler": 1_130_799, "TESS": 17_087}
_KEPLER_CADENCES = (0.0204336, 0.00068112)  # in days; none of TESS's is within 1% of these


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
