"""Which column of a table is what."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from qrc_hw.datasets.series import grid_steps
from qrc_hw.errors import InputError, check_choice
from qrc_hw.tables import MISSING, Table, plain_name

_TIME = re.compile(r"(t|times?|timestamp|date|datetime|seconds?|days?|year|[bhm]?[kt]?jd)( .*)?")
_INDEX = re.compile(
    r"(.* )?(id|index|idx)|unnamed( \d+)?|row|sample|step|cadenceno|name|file(name)?"
)
_MISREAD = re.compile(r"[+-]?\d{1,3}([ ,.']\d{3})*([.,]\d+)?")
_LABEL = re.compile(r"(.* )?(labels?|class(es)?|target|category)( (id|name|val|value))?|group")


@dataclass(frozen=True)
class Choices:
    """What settles an ambiguous file. A column is a heading, or a number counted from 1.

    Args:
        columns: the column that holds a series, or one for each channel; or an .npz's array.
        time_column, label_column: "none" if there is none.
        layout: "rows" or "columns": where a table has its signals.
    """

    columns: Sequence[str] = ()
    time_column: str | None = None
    label_column: str | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        check_choice("--layout", self.layout or "rows", ("rows", "columns"))


def find_column(table: Table, wanted: str) -> int:
    names = [plain_name(name) for name in table.names]
    if names.count(plain_name(wanted)) == 1:
        return names.index(plain_name(wanted))
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise InputError(
        f"{table.path} has no single column {wanted!r}; it has {listed(table, range(len(names)))}"
    )


def listed(table: Table, columns: Sequence[int]) -> str:
    return ", ".join(map(table.describe, columns[:12])) + ", …" * (len(columns) > 12)


def named(table: Table, role: str) -> list[int]:
    """The columns whose heading says "time", "index" or "label"."""
    pattern = {"time": _TIME, "index": _INDEX, "label": _LABEL}[role]
    found = [c for c, name in enumerate(table.names) if pattern.fullmatch(plain_name(name))]
    return (
        found if len(found) <= 4 else []
    )  # many, such as "t 1", "t 2", …, head a signal's samples


def word_columns(table: Table) -> list[int]:
    """Those that mostly hold text, unless it is numbers that could not be read, such as 1 234."""
    texts = np.flatnonzero(
        table.is_text.sum(axis=0) > (~np.isnan(table.values)).sum(axis=0)
    ).tolist()
    cells = {c: table.text(c, 20) for c in texts}
    return [c for c in texts if not all(_MISREAD.fullmatch(cell) for cell in cells[c] if cell)]


def is_tektronix(table: Table) -> bool:
    """Its first three columns hold the scope's settings, starting with the record length."""
    return [plain_name(cell) for cell in table.text(0, 1)] == ["record length"]


def numeric_columns(table: Table) -> list[int]:
    """Without those that hold words, or only a few notes beside the data."""
    counts = (table.is_text | ~np.isnan(table.values)).sum(axis=0)
    is_named = np.array([bool(name) for name in table.names])
    enough = (counts > counts.max() / 10) | (is_named & (counts > 0))
    enough[:3] &= not is_tektronix(table)
    return sorted(set(np.flatnonzero(enough).tolist()) - set(word_columns(table)))


def is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return (
        len(steps) >= 2
        and bool((steps >= 0).all() or (steps <= 0).all())
        and steps.astype(bool).mean() > 0.9
    )


def is_counter(values: np.ndarray) -> bool:
    return len(values) >= 4 and bool((np.diff(values) == 1).all()) and values[0].is_integer()


def time_column(table: Table, choice: str | None) -> int | None:
    """Named as a time; or dates; or else the first numbers, if they only rise or only fall."""
    if choice is not None:
        return None if choice.lower() == "none" else find_column(table, choice)
    numeric = numeric_columns(table)
    dated = [c for c in word_columns(table)[:5] if _date_formats(table.text(c, 20))]
    for column in [*named(table, "time"), *dated]:
        if column in numeric or column in dated:
            return column
    rising = [column for column in numeric[:2] if is_monotonic(table.values[:, column])]
    if len(numeric) > 1 and rising[:1] == numeric[:1]:
        skip_index = (
            len(numeric) > 2 and len(rising) == 2 and is_counter(table.values[:, rising[0]])
        )
        return rising[skip_index]
    return None


def read_times(table: Table, column: int) -> np.ndarray:
    """Numbers as they are, and dates in days."""
    if table.is_text[:, column].mean() <= 0.5:
        return table.numbers([column])[:, 0]
    cells = table.text(column)
    if (beside := table.names[column + 1 : column + 2]) and plain_name(beside[0]) == "time":
        clock = table.text(column + 1)
        cells = (
            [f"{d} {t}" for d, t in zip(cells, clock, strict=True)] if ":" in clock[0] else cells
        )
    readings = []
    for spelling in _date_formats(cells):
        with suppress(ValueError):
            known = [None if cell.casefold() in MISSING else cell for cell in cells]
            dates = pd.to_datetime(known, format=spelling, utc=True)
            readings.append(((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy())
    if not readings:
        raise InputError(
            f"{table.path}, {table.describe(column)}: not every cell is a date spelled like "
            f"{cells[0][:40]!r}; write them as 2026-12-31, or pass --time-column none"
        )
    # Of day first and month first, the right one leaves the fewer holes.
    return min(readings, key=_grid_size)


def _grid_size(times: np.ndarray) -> float:
    with suppress(InputError):
        return int(grid_steps("", np.sort(times[np.isfinite(times)]))[0][-1])
    return np.inf


def _date_formats(cells: list[str]) -> list[str]:
    first = next((cell for cell in cells if cell.casefold() not in MISSING), "")[:60]
    if re.fullmatch(r"\d{4}-\d\d-\d\d([T ].*)?", first):
        return ["ISO8601"]
    if re.fullmatch(r"\d\d?:[0-5]\d(:\d\d(\.\d+)?)?", first):
        return ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f"]
    if re.fullmatch(r"\d\d?([./-])\d\d?\1\d\d", first):
        mark = first[-3]
        return [f"%d{mark}%m{mark}%y", f"%m{mark}%d{mark}%y"]
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(first, dayfirst=order) for order in (True, False)}
    return sorted(guess for guess in guesses if guess)
