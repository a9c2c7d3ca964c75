"""Tables that have a year in each row, and a month in each column."""

import numpy as np

from qrc_hw.datasets.cadence import DAYS_PER_MONTH
from qrc_hw.datasets.grid import Times
from qrc_hw.datasets.roles import Columns, is_whole
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import month_of


def month_columns(columns: Columns, times: Times | None) -> list[int]:
    """The twelve columns of a table with a year in each row, in order of time; else none."""
    table, choices = columns.table, columns.choices
    if choices.layout == "months":
        choices.refuse('`Choices(layout="months")`, which reads all twelve columns', "columns")
    elif choices.layout or columns.chosen:
        return []
    months = {column: month for column in columns.free if (month := month_of(table.names[column]))}
    if sorted(months.values()) == list(range(1, 13)):
        # A hydrological year runs from October, say. Any other order is that of an alphabet.
        runs_on = (np.diff(list(months.values())) % 12 == 1).all()
        found = list(months) if runs_on else sorted(months, key=months.__getitem__)
    elif choices.layout == "months":
        after = max(times.columns) if times else -1
        found = list(range(after + 1, len(table.names)))[:12]
    else:
        return []
    if len(found) < 12 or not are_years(times):
        raise InputError(
            f"{table.name} is read as a year in each row, so it needs a column of years and twelve "
            "columns of months after it. Name the years with `Choices.time_column`, or read one "
            "column with `Choices.columns`"
        )
    return found


def are_years(times: Times | None) -> bool:
    """Whether the times are whole numbers that could be years."""
    if times is None or times.are_dates or not is_whole(times.values):
        return False
    return bool(np.nanmin(times.values) >= 0 and np.nanmax(times.values) < 3000)


def monthly(years: Times) -> Times:
    """The times of the twelve months of each of these years."""
    months = (12 * years.values[:, None] + np.arange(12)).ravel()
    return Times(months * DAYS_PER_MONTH, True, years.columns, lambda row: years.place(row // 12))
