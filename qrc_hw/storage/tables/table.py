"""A table's cells. Its columns get their roles later."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from qrc_hw.errors import InputError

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
