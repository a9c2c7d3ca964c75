"""The one way into single series, whatever holds them."""

from pathlib import Path

from qrc_hw.datasets.arrays import ARRAY_SUFFIXES, array_table
from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.datasets.fits import FITS_SUFFIXES, read_light_curves
from qrc_hw.datasets.series import Series
from qrc_hw.datasets.series_tables import table_series
from qrc_hw.datasets.ucr import read_arff_table
from qrc_hw.errors import InputError
from qrc_hw.files import suffix_of
from qrc_hw.tables.reading import read_table
from qrc_hw.tables.table import Table


def read_series(*paths: str | Path, choices: Choices | None = None) -> list[Series]:
    """A series for each file, except that the FITS files of one star are stitched into one.

    Each one's `source` says what was read, and its `summary()` gives that as numbers.

    Raises:
        InputError: naming the option that settles it, if a file is ambiguous.
    """
    files, choices = [Path(path) for path in paths], choices or Choices()
    if choices.group_column is not None and not is_none(choices.group_column):
        raise InputError("--group-column applies to a table or arrays of labelled signals")
    fits = [file for file in files if suffix_of(file) in FITS_SUFFIXES]
    if fits == files:
        choices.require_only("FITS files", "columns")
    others = [table_series(_table(file, choices), choices) for file in files if file not in fits]
    return [*others, *read_light_curves(fits, choices.columns)]


def _table(path: Path, choices: Choices) -> Table:
    suffix = suffix_of(path)
    if suffix == ".ts":
        raise InputError(f"{path} holds a set of labelled signals, not one series; use classify")
    if suffix not in (*ARRAY_SUFFIXES, ".arff"):
        return read_table(path, choices.header, choices.sheet)
    choices.require_only(path, "columns", "time_column", "label_column", "layout", "date_order")
    return read_arff_table(path) if suffix == ".arff" else array_table(path)
