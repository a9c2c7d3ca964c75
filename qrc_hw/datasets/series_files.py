"""Files that hold one series: tables, scope captures and light curves."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qrc_hw.datasets import columns
from qrc_hw.datasets.arrays import load_arrays
from qrc_hw.datasets.columns import Choices
from qrc_hw.datasets.fits import FITS_SUFFIXES, read_light_curves
from qrc_hw.datasets.series import Series, grid_steps, regular_series
from qrc_hw.errors import InputError
from qrc_hw.tables import Table, is_number, plain_name, read_table

_BRIGHTNESS = ("flux", "pdcsap flux", "sap flux", "mag", "magnitude")
_NOT_A_SIGNAL = re.compile(r"(.* )?(err|error|sigma|uncertainty|quality|flags?)")


def read_series(*paths: str | Path, choices: Choices | None = None) -> list[Series]:
    """A series for each file, except that the FITS files of one star are stitched into one.

    Raises:
        InputError: naming the option that settles it, if a file is ambiguous.
    """
    files, choices = [Path(path) for path in paths], choices or Choices()
    fits = [file for file in files if file.name.lower().endswith(FITS_SUFFIXES)]
    tables = (_as_table(file, choices) for file in files if file not in fits)
    return [*(table_series(*table) for table in tables), *read_light_curves(fits, choices.columns)]


def _as_table(path: Path, choices: Choices) -> tuple[Table, Choices]:
    if path.suffix.lower() == ".ts":
        raise InputError(f"{path} holds a set of labelled signals, not one series; use classify")
    if path.suffix.lower() not in (".npy", ".npz"):
        return read_table(path), choices
    arrays = load_arrays(path)
    if all(array.ndim == 1 for array in arrays.values()) and len({*map(len, arrays.values())}) == 1:
        names, values = [list(arrays)], np.column_stack(list(arrays.values()))
    elif len(arrays) == 1 and (values := next(iter(arrays.values()))).ndim == 2:
        names, values = [], values.T if len(values) < values.shape[1] else values
    else:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path} does not hold one series; it has {shapes}")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{path} must hold real numbers only")
    lines, is_text = np.arange(1, len(values) + 1), np.zeros(values.shape, bool)
    return Table(path, names, lines, values.astype(float), is_text, b"", ","), choices


def table_series(table: Table, choices: Choices) -> Series:
    name, time = table.path.name, columns.time_column(table, choices.time_column)
    _check_record_length(table)
    times = None if time is None else columns.read_times(table, time) * _increment(table)
    if times is not None:  # an irregular series is refused whichever column is meant
        grid_steps(name, np.sort(times[np.isfinite(times)]))
    elif len(table.values) == 1 and not choices.columns:
        row = table.numbers(list(range(table.values.shape[1])))
        return regular_series(name, "its one row", row.T, None)

    chosen = [columns.find_column(table, wanted) for wanted in choices.columns]
    chosen = chosen or [_signal_column(table, time)]
    values = table.numbers(chosen)
    read = columns.listed(table, chosen) + (
        "" if time is None else f", against {table.describe(time)}"
    )
    for column, heading in enumerate(table.names):
        if plain_name(heading) in ("quality", "sap quality") and column not in chosen:
            flagged = np.nan_to_num(table.numbers([column])[:, 0]) != 0
            values[flagged] = np.nan
            read += f"; {flagged.sum():,} row(s) have a quality flag"
    return regular_series(name, read, values, times)


def _signal_column(table: Table, time: int | None) -> int:
    names = [plain_name(name) for name in table.names]
    axes = {time, *columns.named(table, "time"), *columns.named(table, "index")}
    candidates = [
        column
        for column in columns.numeric_columns(table)
        if column not in axes
        and not _NOT_A_SIGNAL.fullmatch(names[column])
        and not columns.is_counter(table.values[:, column])
    ]
    for brightness in _BRIGHTNESS:
        if found := [column for column in candidates if names[column] == brightness]:
            return _only(table, found)
    return _only(table, candidates)


def _only(table: Table, candidates: Sequence[int]) -> int:
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(
            f"{table.path} has only times, indices or text; name the signal with --column"
        )
    raise InputError(
        f"{table.path}: the signal could be {columns.listed(table, candidates)}; "
        "choose with --column"
    )


def _increment(table: Table) -> float:
    """Some Rigol scopes count samples, and give their interval under the heading Increment."""
    if len(table.headings) == 2:
        units = dict(zip(map(plain_name, table.headings[0]), table.headings[1], strict=False))
        if is_number(increment := units.get("increment", "")):
            return float(increment.replace(",", "."))
    return 1.0


def _check_record_length(table: Table) -> None:
    if columns.is_tektronix(table) and len(table.values) < (stated := table.values[0, 1:2].sum()):
        raise InputError(f"{table.path} is cut short: {len(table.values):,} of {stated:,.0f} rows")
