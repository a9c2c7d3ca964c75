"""Tables that hold one series, or a few: logs, scope captures and light curves."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.datasets.grid import Times, on_grid
from qrc_hw.datasets.months import are_years, month_columns, monthly
from qrc_hw.datasets.quality import flagged_rows, written_flags
from qrc_hw.datasets.roles import Columns, is_monotonic, is_whole
from qrc_hw.datasets.series import Series, regular_series
from qrc_hw.datasets.several import series_rows, take_series_identifiers
from qrc_hw.datasets.times import backwards, read_times, unused_times
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, plain_name, value_of
from qrc_hw.storage.tables.table import Table

_BRIGHTNESS = ("flux", "pdcsap flux", "sap flux", "mag", "magnitude")
_MOST_CLASSES = 10


def table_series(table: Table, choices: Choices) -> list[Series]:
    """The series in a table. Raises InputError if several columns could hold them."""
    name, columns = Path(table.name).name, Columns(table, choices)
    if columns.is_tektronix and len(table.values) < (stated := table.values[0, 1:2].sum()):
        raise InputError(f"{table.name} is cut short: {len(table.values):,} of {stated:,.0f} rows")
    time = columns.take_named_time()
    if len(table.values) == 1 and not (time or columns.chosen):
        choices.refuse(f"{table.name}, which has one row", "series")
        values, notes = columns.samples(columns.free, are_steps=True)
        return [
            regular_series(
                name, "its one row", values.T, None, choices, left_out=table.left_out, notes=notes
            )
        ]
    if choices.layout in ("rows", "long"):
        raise InputError(
            f'`Choices(layout="{choices.layout}")` applies to a set of signals; of several series '
            f"in {table.name}, choose one with `Choices.id_column` and `Choices.series`"
        )
    indices, headed = columns.take_indices(), columns.take_identifiers()
    times = _times(columns, time, [*indices, *headed], restarts=bool(headed))
    unused = None
    if is_none(choices.time_column):
        unused = unused_times(table, columns.named_times(), choices.date_order)
    identifiers = take_series_identifiers(columns, headed, times or unused)
    rows_of, months = series_rows(columns, identifiers), month_columns(columns, times)
    if times and not (columns.chosen or months) and len(columns.of_kind("number")) > 1:
        rows = next(iter(rows_of.values()))  # if they are irregular, no choice of column helps
        on_grid(name, table.values[rows, :1], times.take(rows), choices)

    counts = [
        c for c in [*indices, *headed] if times and c > times.columns[0] and c not in identifiers
    ]
    chosen = months or columns.chosen or [_signal_column(columns, counts, are_years(times))]
    read = "a month in each of twelve columns" if months else table.describe(*chosen)
    if times:
        read += f", against {table.describe(*times.columns)}"
    flags, dropped = _drop_flagged(table, chosen, times)
    left_out = [
        *columns.left_out([*chosen, *flags, *identifiers, *(times.columns if times else ())]),
        *dropped,
    ]
    reversal = backwards(table, unused)

    def series(own_name: str, rows: np.ndarray | slice) -> Series:
        values, notes = columns.samples(chosen, rows, are_steps=bool(months))
        when = times.take(rows) if times else None
        if when and months:
            values, when = values.reshape(-1, 1), monthly(when)
        found = regular_series(
            f"{name}, {own_name}" if own_name else name,
            f"{read}, by {table.describe(*identifiers)}" if identifiers else read,
            values,
            when,
            choices,
            left_out=left_out,
            notes=[*notes, *reversal],
        )
        return replace(found, channels=None if months else table.headings_of(chosen))

    return [series(own_name, rows) for own_name, rows in rows_of.items()]


def _times(columns: Columns, time: list[int], counts: list[int], restarts: bool) -> Times | None:
    """A table's times: from the columns `time`, or else from any column that can serve.

    The last resort is one of `counts`, the columns that looked like row numbers.
    """
    table, choices = columns.table, columns.choices
    if not time and not is_none(choices.time_column):
        # Beside an index, a rising column is the time only if a signal is left over.
        time = (
            columns.take_rising_time()
            or [c for c in columns.of_kind("word") if _has_years(table.text(c))][:1]
            or [c for c in counts if is_monotonic(table.values[:, c])][:1]
        )
    if not time:
        return None
    times = read_times(table, time, choices.date_order, restarts)
    # Some Rigol scopes count samples, and give their interval under the heading Increment.
    if is_number(increment := table.units.get("increment", "")):
        return replace(times, values=times.values * value_of(increment))
    return times


def _drop_flagged(
    table: Table, chosen: list[int], times: Times | None
) -> tuple[list[int], list[str]]:
    """Empty the fluxes that have a bad quality flag. Returns the flags' columns, and a remark."""
    headings = [plain_name(heading) for heading in table.names]
    flags = [c for c, heading in enumerate(headings) if heading in ("quality", "sap quality")]
    if not (flags and any("flux" in headings[column] for column in chosen)):
        return [], []
    if (is_infinite := np.isinf(table.numbers(flags)).any(axis=1)).any():
        raise InputError(
            f"{table.name}, {table.place(is_infinite.argmax())}: a quality flag is infinite"
        )
    by_name = {headings[column]: written_flags(table.text(column)) for column in flags}
    flagged, remarks = flagged_rows(by_name, times.values if times else np.zeros(1))
    table.values[np.flatnonzero(flagged)[:, None], chosen] = np.nan
    return flags, remarks


def _has_years(cells: np.ndarray) -> bool:
    """Whether cells look like dates in an unknown spelling.

    Those must be refused, since to leave them out would close their gaps.
    """
    some = cells[:20]
    return len(set(some)) == len(some) and all(re.search(r"(19|20)\d\d", cell) for cell in some)


def _signal_column(columns: Columns, counts: list[int], has_years: bool) -> int:
    """The one column that can hold the series.

    `counts` are the columns that looked like row numbers, which are taken if no other is left.
    """
    table, numbers = columns.table, columns.of_kind("number")
    found = (
        [c for c in numbers if not columns.roles[c] or _is_quantity(columns, c)]
        or columns.headed("label")
        or counts
    )
    for brightness in _BRIGHTNESS:
        if named := [column for column in found if plain_name(table.names[column]) == brightness]:
            found = named
    if not found:
        raise InputError(
            f"{table.name} has only times, indices or text; name the signal with `Choices.columns`"
        )
    if len(found) > 1:
        months = ', or give `Choices(layout="months")` if a row is a year and its twelve months'
        raise InputError(
            f"{table.name}: the signal could be {table.describe(*found)}; choose with "
            "`Choices.columns`" + (months if has_years and len(found) >= 12 else "")
        )
    return found[0]


def _is_quantity(columns: Columns, column: int) -> bool:
    """Whether a column that is headed like labels may be the series, and not a few classes."""
    if columns.roles[column] != "label":
        return False
    is_target = "target" in plain_name(columns.table.names[column])
    is_few = columns.codes(column).max() < _MOST_CLASSES
    return is_target or not (is_few and is_whole(columns.table.values[:, column]))
