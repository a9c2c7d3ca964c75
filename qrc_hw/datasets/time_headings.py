"""Tells times from the samples that are headed like them, such as a temperature T."""

import numpy as np

from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.storage.tables.cells import plain_name, role_of
from qrc_hw.storage.tables.table import Table

_PARTS = {
    "year": (1000, 2999),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_SHORT_NAMES = {"yr": "year", "mo": "month"}
_ROWS = 10_000  # enough to tell


def date_parts(table: Table, columns: list[int]) -> dict[str, int]:
    """Among these columns, those headed year, month and so on, from the largest part down."""
    names = {column: plain_name(table.names[column]) for column in columns}
    headed = {_SHORT_NAMES.get(name, name): column for column, name in names.items()}
    return {part: headed[part] for part in _PARTS if part in headed}


def samples_among(table: Table, headed: list[int], choices: Choices, has_dates: bool) -> list[int]:
    """Among columns of numbers that are headed like times, those that hold samples.

    A temperature T is one: it is headed like a time, but does not run like one.
    """
    has_time = has_dates or (choices.time_column is not None and not is_none(choices.time_column))
    parts = date_parts(table, list(range(len(table.names))))
    is_whole_date = "year" in parts and "month" in parts and not has_time
    of_date = [
        column
        for part, column in parts.items()
        if is_whole_date or _fits(_top(table, column), part, "month" in parts)
    ]
    others = [c for c in headed if c not in of_date and not _runs_like_a_time(table, c)]
    if has_time or len(others) < len(headed):
        return others
    # Nothing else gives the times, so one of these does, though its rows may be in any order.
    possible = [column for column in headed if _may_be_the_time(table, column, choices)]
    possible.sort(key=lambda c: (_one_way(_top(table, c)) < 0.5, _is_t(table.names[c])))
    return [column for column in headed if column not in possible[:1]]


def _runs_like_a_time(table: Table, column: int) -> bool:
    """Whether a column counts or goes one way. A temperature T may too, and is ruled out."""
    heading, values = table.names[column], _top(table, column)
    if _is_capital_t(heading):
        return False
    return _counts(values) or (_one_way(values) == 1 and not _is_t(heading))


def _may_be_the_time(table: Table, column: int, choices: Choices) -> bool:
    """Whether a column can be the time of a table that has no better one."""
    heading, values = table.names[column], _top(table, column)
    if _counts(values) or (len(set(values)) == len(values) and _counts(np.sort(values))):
        return True
    if _is_capital_t(heading):
        return column == 0 and _one_way(values) > 0.8
    has_ids = choices.id_column is not None or "identifier" in map(role_of, table.names)
    is_doubtful = _is_t(heading) or plain_name(heading) == "ds" or is_none(choices.time_column)
    return has_ids or not is_doubtful or _one_way(values) > 0.3


def _is_t(heading: str) -> bool:
    return plain_name(heading).split()[0] == "t"


def _is_capital_t(heading: str) -> bool:
    return _is_t(heading) and heading.lstrip(" ([_").startswith("T")


def _top(table: Table, column: int) -> np.ndarray:
    """The numbers in a column's first rows."""
    values = table.values[:_ROWS, column]
    return values[np.isfinite(values)]


def _fits(values: np.ndarray, part: str, has_month: bool) -> bool:
    """Whether the values can be this part of a date. Without a month, a day may be anything."""
    low, high = _PARTS[part]
    is_inside = ((low <= values) & (values <= high) & (values % 1 == 0)).all()
    return bool(is_inside) and (part != "day" or has_month)


def _changes(values: np.ndarray) -> np.ndarray:
    steps = np.diff(values)
    return steps[steps != 0]


def _counts(values: np.ndarray) -> bool:
    """Whether the values mostly change by one amount, as a clock or a calendar does."""
    if not (changes := _changes(values)).size:
        return True
    usual = np.quantile(changes, 0.5, method="lower")
    return bool(np.mean(np.abs(changes / usual - 1) < 0.05) >= 0.7)


def _one_way(values: np.ndarray) -> float:
    """1 if the values only rise or only fall, and 0 if they do both equally often."""
    changes = _changes(values)
    return abs(float(np.sign(changes).mean())) if changes.size else 1.0
