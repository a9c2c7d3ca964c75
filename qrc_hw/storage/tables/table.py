"""A table of cells, and how to make one of arrays or pandas columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import numbers_in

MAX_CELLS, MAX_COLUMNS = 50 * 10**6, 100_000


@dataclass(frozen=True, eq=False)
class Table:
    """The cells below a table's headings. Columns count from 0 here, and from 1 in messages.

    Attributes:
        name: the file or data that it came from, for messages.
        names: each column's heading, or "" for none.
        lines: the line on which each row stands in the file.
        values: (n_rows, n_columns), NaN where a cell is missing or is not a number.
        is_text: where a cell is neither a number nor missing.
        text: gives a column's cells as they are written.
        units: what stands below each heading, by its plain name, if there is a row of units.
        left_out: the lines that are neither headings nor data, in words.
        row_word: what `lines` counts; a file that is not text has only rows.
    """

    name: str
    names: list[str]
    lines: np.ndarray
    values: np.ndarray
    is_text: np.ndarray
    text: Callable[[int], np.ndarray]
    units: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    row_word: str = "line"

    def place(self, row: int) -> str:
        """Where this row stands in the file."""
        return f"{self.row_word} {self.lines[row]}"

    def headings_of(self, columns: Sequence[int]) -> tuple[str, ...] | None:
        """The headings of these columns; None unless each has one."""
        headings = tuple(self.names[column] for column in columns)
        return headings if all(headings) else None

    def describe(self, *columns: int) -> str:
        """These columns as a message names them, such as "column 2 ('level')"."""
        named = [f"column {c + 1} ({self.names[c]!r})".removesuffix(" ('')") for c in columns[:12]]
        return ", ".join([*named, "…"] if len(columns) > 12 else named)

    def is_filled(self, columns: int | slice) -> np.ndarray:
        """Which cells of these columns hold a number or text."""
        return self.is_text[:, columns] | ~np.isnan(self.values[:, columns])

    def filled_rows(self) -> np.ndarray:
        """For each row, whether any of its cells holds a number or text."""
        return np.asarray(self.is_filled(slice(None)).any(axis=1))

    def numbers(
        self, columns: Sequence[int], rows: np.ndarray | slice = slice(None), advice: str = ""
    ) -> np.ndarray:
        """The values of these columns, NaN where missing. Raises InputError if a cell is text.

        Args:
            rows: by default all.
            advice: ends that refusal, with the cell in place of {}.
        """
        is_run = len(columns) and (np.diff(columns) == 1).all()
        chosen = slice(columns[0], columns[-1] + 1) if is_run else columns  # a slice is no copy
        if (is_text := self.is_text[rows][:, chosen]).any():
            row, at = np.argwhere(is_text)[0]
            row = np.arange(len(self.lines))[rows][row]
            cell = self.text(columns[at])[row].strip()[:40]
            raise InputError(
                f"{self.name}, {self.place(row)}, {self.describe(columns[at])}: {cell!r} is not a "
                f"number{advice.format(cell)}"
            )
        return self.values[rows][:, chosen]


def typed_table(
    name: str, names: Sequence[str], columns: Sequence[Any], missing: Sequence[str] = ()
) -> Table:
    """A table of arrays or pandas columns. `missing` are words that mark a missing cell."""
    values = np.full((len(columns[0]), len(columns)), np.nan, order="F")
    is_text = np.zeros(values.shape, bool, "F")
    text = cache(lambda index: _as_text(columns[index]))
    for index, column in enumerate(columns):
        if column.dtype.kind in "biuf":
            values[:, index] = pd.Series(column, copy=False).to_numpy(float, na_value=np.nan)
        elif column.dtype.kind in "Mm":
            is_text[:, index] = pd.notna(column)
        elif column.dtype.kind in "USO":
            cells = np.where(text(index) == "", np.nan, text(index))
            values[:, index], is_text[:, index] = numbers_in(cells, ".", missing)
        else:
            raise InputError(f"{name} must hold real numbers, text or dates, not {column.dtype}")
    lines = np.arange(1, len(values) + 1)
    return Table(name, list(names), lines, values, is_text, text, row_word="row")


def index_columns(index: pd.Index) -> list[tuple[Any, pd.Index]]:
    """The name and the cells of each level of a pandas index."""
    return [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]


def _as_text(column: Any) -> np.ndarray:
    """The cells as a CSV file would have them, with "" for a missing one."""
    cells = pd.Index(column.astype(str) if column.dtype.kind == "S" else column)
    if isinstance(cells, pd.PeriodIndex):
        cells = cells.to_timestamp()
    if isinstance(cells, pd.DatetimeIndex):
        is_zoned = cells.tz is not None and not cells.is_normalized  # midnights stand for days
        moments = cells.tz_convert(None) if is_zoned else cells.tz_localize(None)
        written = np.datetime_as_string(moments.to_numpy(), "auto", "UTC" if is_zoned else "naive")
        return np.where(cells.isna(), "", written).astype(object)
    codes, distinct = pd.factorize(cells)
    spelled = list(map(str, distinct.to_numpy() if cells.dtype.kind == "f" else distinct))
    if cells.dtype.kind == "f":
        spelled = [cell.removesuffix(".0") for cell in spelled]
    return np.array([*spelled, ""], object)[codes]
