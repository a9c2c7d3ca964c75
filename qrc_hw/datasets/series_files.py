"""The one way into single series, whatever holds them."""

from dataclasses import replace
from pathlib import Path

from qrc_hw.datasets.arrays import ARRAY_SUFFIXES, array_table
from qrc_hw.datasets.choices import OF_SAMPLES, Choices, is_none
from qrc_hw.datasets.fits import FITS_SUFFIXES, read_light_curves
from qrc_hw.datasets.series import Series
from qrc_hw.datasets.series_tables import table_series
from qrc_hw.datasets.tsf import read_tsf
from qrc_hw.datasets.ucr import read_arff_table
from qrc_hw.datasets.wav import WAV_SUFFIXES, read_wav
from qrc_hw.errors import InputError
from qrc_hw.storage.files import suffix_of
from qrc_hw.storage.tables.cells import plain_name
from qrc_hw.storage.tables.reading import read_table


def read_series(*paths: str | Path, choices: Choices | None = None) -> list[Series]:
    """Read a series from each file. The FITS files of one star are stitched into one.

    Of a file that holds several series, `choices.series` takes one, or all. Each one's `source`
    says what was read, and its `summary()` gives that as numbers.

    Raises:
        InputError: naming the choice that settles it, if a file is ambiguous.
    """
    return series_in([Path(path) for path in paths], _with_target(choices or Choices()))


def series_in(files: list[Path], choices: Choices) -> list[Series]:
    """The series in these files. Unlike `read_series`, this leaves a column of labels out."""
    if choices.group_column is not None and not is_none(choices.group_column):
        raise InputError("`Choices.group_column` applies to a table or arrays of labelled signals")
    fits = [file for file in files if suffix_of(file) in FITS_SUFFIXES]
    if fits == files:
        choices.require_only("FITS files", "columns", *OF_SAMPLES)
        choices.refuse_words("a FITS file")
    others = [series for file in files if file not in fits for series in _read(file, choices)]
    return [*others, *read_light_curves(fits, choices)]


def _with_target(choices: Choices) -> Choices:
    """The choices with a target as the column to read, since a series is its own target."""
    if (target := choices.label_column) is None or is_none(target):
        return choices
    if any(plain_name(column) != plain_name(target) for column in choices.columns):
        raise InputError(
            "for a series, the target (`Choices.label_column`) and `Choices.columns` both name the "
            "column that holds it, and here they differ; give only one of them"
        )
    return replace(choices, columns=[target], label_column=None)


def _read(path: Path, choices: Choices) -> list[Series]:
    """Read the series in one file, with the reader that suits its suffix."""
    suffix = suffix_of(path)
    if suffix == ".ts":
        raise InputError(f"{path} holds a set of labelled signals, not one series; use classify")
    if suffix == ".tsf":
        return read_tsf(path, choices)
    if suffix in WAV_SUFFIXES:
        return [read_wav(path, choices)]
    if suffix not in (*ARRAY_SUFFIXES, ".arff"):
        table = read_table(path, choices.header, choices.sheet, missing=choices.missing_words)
    else:
        choices.refuse(path, "header", "sheet")
        table = read_arff_table(path, choices) if suffix == ".arff" else array_table(path, choices)
    return table_series(table, choices)
