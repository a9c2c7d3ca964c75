"""Which columns of a table are the channels of a series, if the user has not listed them."""

from collections.abc import Sequence

import numpy as np

from qrc_hw.datasets.choices import named
from qrc_hw.datasets.readers.columns import Columns, is_whole
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import find_heading, plain_name
from qrc_hw.storage.tables.table import Table

# What a task wants of a table. None: its one series. Otherwise these headings if it has them, or
# else every column that can be a channel.
Channels = Sequence[str] | None

MOST_CHANNELS = 32
_BRIGHTNESS = ("flux", "pdcsap flux", "sap flux", "mag", "magnitude")
_MOST_CLASSES = 10
_FULL_ENOUGH = 0.95  # the share of a target's rows in which an input has to be there


def has_headings(table: Table, headings: Sequence[str]) -> bool:
    """Whether the table has one column for each of these headings."""
    return all(find_heading(table.names, heading) is not None for heading in headings)


def named_target(columns: Columns) -> int | None:
    """The column that the user has asked to forecast, if any."""
    target = named(columns.choices.label_column)
    return None if target is None else columns.find(target)


def with_its_inputs(columns: Columns, target: int) -> list[int]:
    """A target, and the columns that were chosen or else all that can help to forecast it."""
    if columns.chosen:
        return columns.chosen if target in columns.chosen else [*columns.chosen, target]
    is_there = ~np.isnan(columns.table.values)
    rows = is_there[:, target]
    inputs = [
        column
        for column in _varying(columns, _quantities(columns))
        if (is_there[:, column] & rows).sum() >= _FULL_ENOUGH * rows.sum()
    ]
    return sorted([target, *inputs])


def series_columns(
    columns: Columns, counts: list[int], has_years: bool, channels: Channels
) -> list[int]:
    """The one column that can hold the series or, if the task takes channels, all of them.

    Args:
        counts: the columns that looked like row numbers, which are taken if no other is left.
    """
    table = columns.table
    found = _quantities(columns) or columns.headed("label") or counts
    for brightness in _BRIGHTNESS:
        if bright := [column for column in found if plain_name(table.names[column]) == brightness]:
            found = bright
    if not found:
        raise InputError(
            f"{table.name} has only times, indices or text; name the signal with `Choices.columns`"
        )
    if len(found) == 1:
        return found
    may_be_months = has_years and len(found) >= 12
    if channels is not None and not may_be_months and _are_channels(table, found):
        return _varying(columns, found) or found
    months = ', or give `Choices(layout="months")` if a row is a year and its twelve months'
    raise InputError(
        f"{table.name}: the signal could be {table.describe(*found)}; choose with "
        "`Choices.columns`" + (months if may_be_months else "")
    )


def _are_channels(table: Table, found: list[int]) -> bool:
    """Whether so many columns can be forecast together, and are mostly filled in the same rows."""
    if len(found) > MOST_CHANNELS:
        return False
    is_there = ~np.isnan(table.values[:, found])
    return bool(2 * is_there.all(axis=1).sum() >= is_there.sum(axis=0).max())


def _varying(columns: Columns, found: list[int]) -> list[int]:
    values = columns.table.values
    return [c for c in found if np.nanmax(values[:, c]) > np.nanmin(values[:, c])]


def _quantities(columns: Columns) -> list[int]:
    """The free columns of numbers whose headings give them no other role."""
    return [
        c for c in columns.of_kind("number") if not columns.roles[c] or _is_measured(columns, c)
    ]


def _is_measured(columns: Columns, column: int) -> bool:
    """Whether a column that is headed like labels may be the series, and not a few classes."""
    if columns.roles[column] != "label":
        return False
    is_target = "target" in plain_name(columns.table.names[column])
    is_few = columns.codes(column).max() < _MOST_CLASSES
    return is_target or not (is_few and is_whole(columns.table.values[:, column]))
